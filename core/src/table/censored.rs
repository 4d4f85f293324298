//! Censored readings, such as `<0.5`, `T` for a trace or `Low`. They stay as typed, and a model gets a substitute.

use super::number::parse_number;

const BELOW_SIGNS: [&str; 3] = ["<=", "<", "≤"];
const ABOVE_SIGNS: [&str; 3] = [">=", ">", "≥"];
const TRACE_WORDS: &str = "t tr trace";
const BELOW_RANGE_WORDS: &str = "low lo bdl <dl <lod <loq <mdl <rl";
const ABOVE_RANGE_WORDS: &str = "high hi";

#[derive(Clone, Copy)]
pub enum CensoredReading {
    /// The value is at most this limit.
    Below(f64),
    /// The value is at least this limit.
    Above(f64),
    /// The value is positive, but rounds to zero.
    Trace,
    /// The value is outside the instrument's range, which the cell does not state.
    BelowRange,
    AboveRange,
}

/// Returns the number after an inequality sign, and whether it is an upper limit.
pub fn split_limit(text: &[u8]) -> Option<(&[u8], bool)> {
    let strip_sign = |signs: [&str; 3]| signs.iter().find_map(|sign| text.strip_prefix(sign.as_bytes()));
    let (limit, is_upper) =
        strip_sign(BELOW_SIGNS).map(|rest| (rest, true)).or_else(|| Some((strip_sign(ABOVE_SIGNS)?, false)))?;
    Some((limit.trim_ascii_start(), is_upper))
}

impl CensoredReading {
    /// `convert_limit` converts a limit with a unit to the column's unit.
    pub fn parse(
        text: &[u8],
        decimal_separator: u8,
        convert_limit: impl Fn(f64, &[u8]) -> Option<f64>,
    ) -> Option<Self> {
        let is_in = |words: &str| words.split(' ').any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
        let words =
            [(TRACE_WORDS, Self::Trace), (BELOW_RANGE_WORDS, Self::BelowRange), (ABOVE_RANGE_WORDS, Self::AboveRange)];
        words.into_iter().find(|(words, _)| is_in(words)).map(|(_, reading)| reading).or_else(|| {
            let (limit, is_upper) = split_limit(text)?;
            let number = parse_number(limit, decimal_separator)?;
            convert_limit(number.value, number.unit).map(if is_upper { Self::Below } else { Self::Above })
        })
    }

    /// Returns the value that a model gets, given the extremes of the column's other readings, which may be NaN.
    pub fn compute_substitute(self, min: f64, max: f64) -> f64 {
        match self {
            // A quantity that is never negative lies between zero and the limit.
            Self::Below(limit) if limit > 0.0 && min.min(0.0) == 0.0 => 0.5 * limit,
            Self::Below(limit) | Self::Above(limit) => limit,
            Self::Trace => 0.0,
            Self::BelowRange => min,
            Self::AboveRange => max,
        }
    }
}
