//! Parses and formats numbers with a decimal separator, thousands separators, a currency symbol and a unit.

use super::labels::LabelScale;

/// The thousands separators, in addition to whichever of the point and the comma is not the decimal separator.
const THOUSANDS_SEPARATORS: [&[u8]; 6] = [b" ", b"'", b"\xC2\xA0", b"\xA0", "\u{202F}".as_bytes(), "’".as_bytes()];
const CURRENCY_SYMBOLS: [&str; 4] = ["$", "€", "£", "¥"];
const MAX_NUMBER_BYTES: usize = 64;
const MAX_UNIT_BYTES: usize = 16;

/// A number, with the format of the text that it was parsed from.
#[derive(Clone, Copy)]
pub struct ParsedNumber<'a> {
    pub value: f64,
    pub decimal_count: u8,
    pub has_exponent: bool,
    /// The currency symbol before the digits, or an empty slice.
    pub currency: &'a [u8],
    /// An empty slice if the digits are not grouped.
    pub thousands_separator: &'a [u8],
    /// The unit after the digits, including any space before it.
    pub unit: &'a [u8],
}

pub fn parse_number(text: &[u8], decimal_separator: u8) -> Option<ParsedNumber<'_>> {
    // The number is copied to `normalized` in the only syntax that the float parser accepts.
    let (mut normalized, mut length) = ([b'+'; MAX_NUMBER_BYTES], 1);
    let mut rest = text;
    if let Some(unsigned) = text.strip_prefix(b"-").or_else(|| text.strip_prefix("−".as_bytes())) {
        (normalized[0], rest) = (b'-', unsigned);
    } else if let [b'+', unsigned @ ..] = text {
        rest = unsigned;
    }
    let is_next = |symbol: &&str| !rest.first().is_some_and(u8::is_ascii_digit) && rest.starts_with(symbol.as_bytes());
    let currency = rest.split_off(..CURRENCY_SYMBOLS.into_iter().find(is_next).map_or(0, str::len))?;
    let mut append = |bytes: &[u8]| {
        normalized.get_mut(length..length + bytes.len())?.copy_from_slice(bytes);
        length += bytes.len();
        Some(())
    };

    let (first_group, mut thousands_separator) = (take_digits(&mut rest), &b""[..]);
    append(first_group)?;
    while matches!(first_group, [b'1'..=b'9', tail @ ..] if tail.len() < 3)
        && rest.len() > 3
        && rest[0] != decimal_separator
    {
        let point_or_comma: &[u8] = if decimal_separator == b'.' { b"," } else { b"." };
        let mut separators = [point_or_comma].into_iter().chain(THOUSANDS_SEPARATORS);
        let Some(separator) = separators.find(|separator| rest.starts_with(separator)) else { break };
        let mut after_group = &rest[separator.len()..];
        let group @ [_, _, _] = take_digits(&mut after_group) else { break };
        append(group)?;
        (thousands_separator, rest) = (separator, after_group);
    }
    // Text that is longer than a sign and four groups of digits is a list of numbers.
    if !thousands_separator.is_empty() && text.len() - rest.len() > 13 + 3 * thousands_separator.len() {
        return None;
    }
    let mut decimal_count = 0;
    if rest.first() == Some(&decimal_separator) {
        rest = &rest[1..];
        let fraction = take_digits(&mut rest);
        decimal_count = fraction.len() as u8;
        append(b".").and(append(fraction))?;
    }
    let has_exponent = matches!(rest, [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]);
    if has_exponent {
        append(rest.split_off(..2)?).and(append(take_digits(&mut rest)))?;
    }
    let value = fast_float2::parse(&normalized[..length]).ok()?;
    let number = ParsedNumber { value, decimal_count, has_exponent, currency, thousands_separator, unit: rest };
    (rest.is_empty() || is_unit(rest.trim_ascii())).then_some(number)
}

/// Parses `text` with a decimal point or, if that fails, with a decimal comma.
pub fn parse_with_either_separator(text: &[u8]) -> Option<ParsedNumber<'_>> {
    parse_number(text, b'.').or_else(|| parse_number(text, b','))
}

/// Removes and returns the leading digits of `text`.
fn take_digits<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let digits;
    (digits, *text) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    digits
}

/// Returns whether `text` has the syntax of a unit, such as `°C`, `%` or `m3/s`.
fn is_unit(text: &[u8]) -> bool {
    matches!(text, [b'a'..=b'z' | b'A'..=b'Z' | b'%' | 0x80.., ..])
        && text.len() <= MAX_UNIT_BYTES
        && text.iter().filter(|byte| byte.is_ascii_digit()).count() <= 1
        && !text.iter().any(|byte| b",;|\t".contains(byte))
}

/// The format in which a column's numbers are written.
#[derive(Clone, Default)]
pub struct NumberFormat {
    pub decimal_separator: u8,
    /// The fraction is padded with zeros to this length.
    pub min_decimal_count: u8,
    pub currency: Vec<u8>,
    pub thousands_separator: Vec<u8>,
    pub unit: Vec<u8>,
    /// The words that replace the numbers, in a column of words.
    pub labels: Option<LabelScale>,
}

impl NumberFormat {
    /// Creates a format without padding, grouping, currency or unit.
    pub fn new(decimal_separator: u8) -> Self {
        Self { decimal_separator, ..Self::default() }
    }

    /// Appends to `text` the shortest representation that parses to `value`.
    pub fn write_number(&self, value: f64, text: &mut Vec<u8>) {
        if let Some(labels) = &self.labels {
            return text.extend(labels.format(value).bytes());
        }
        let mut buffer = zmij::Buffer::new();
        text.extend((value < 0.0).then_some(b'-').iter().chain(&self.currency));
        let magnitude = value.abs();
        let shortest = buffer.format(magnitude);
        // Outside this range, the column's existing readings have exponents too.
        let positional = (shortest.contains('e') && (1e-12..1e21).contains(&magnitude)).then(|| magnitude.to_string());
        let digits = positional.as_deref().unwrap_or(shortest);
        let (integer, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = if fraction == "0" { "" } else { fraction };
        let has_exponent = digits.contains('e');
        for (remaining_count, digit) in (0..integer.len()).rev().zip(integer.bytes()) {
            text.push(digit);
            if remaining_count > 0 && remaining_count % 3 == 0 && !has_exponent {
                text.extend(&self.thousands_separator);
            }
        }
        let zero_count =
            if has_exponent { 0 } else { usize::from(self.min_decimal_count).saturating_sub(fraction.len()) };
        if fraction.len() + zero_count > 0 {
            text.push(self.decimal_separator);
            text.extend(fraction.bytes().chain(std::iter::repeat_n(b'0', zero_count)));
        }
        text.extend(&self.unit);
    }
}
