//! Estimates the cells of a counter's gap from its predicted increments.

use super::{cell_estimate::CellEstimate, counter_cycle::CounterCycle, gaps::Gap};

/// Within this many scales of its modulus, a wrapping counter may be at either end of its range.
const WRAP_AMBIGUITY_SCALES: f64 = 2.0;

/// The moments of a counter's increment over one or more rows, in raw units.
#[derive(Clone, Copy, Default)]
pub(super) struct Increment {
    pub mean: f64,
    pub variance: f64,
}

impl std::ops::Add for Increment {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { mean: self.mean + other.mean, variance: self.variance + other.variance }
    }
}

/// Missing rows with no scheduled reset between them. An unknown value on either side is NaN.
struct Segment {
    rows: std::ops::Range<usize>,
    previous_value: f64,
    next_value: f64,
}

/// Appends the estimates of `gap`: the cumulative predicted increments, rescaled so that they end at the next reading.
pub(super) fn interpolate_counter(
    gap: Gap,
    column: &[f64],
    cycle: &CounterCycle,
    predict_increment: &dyn Fn(usize) -> Increment,
    estimates: &mut Vec<CellEstimate>,
) {
    let [mut previous_value, next_value] = [gap.before, gap.after].map(|row| row.map_or(f64::NAN, |row| column[row]));
    let mut start = gap.rows.start;
    if let CounterCycle::Schedule(reset_rows) = cycle {
        let later_resets = &reset_rows[reset_rows.partition_point(|&row| row < start)..];
        for &end in later_resets.iter().take_while(|&&row| row <= gap.after.unwrap_or(gap.rows.end - 1)) {
            let segment = Segment { rows: start..end, previous_value, next_value: f64::NAN };
            estimate_segment(segment, None, predict_increment, estimates);
            (start, previous_value) = (end, 0.0);
        }
    }
    let modulus = if let &CounterCycle::Wrap(modulus) = cycle { Some(modulus) } else { None };
    let segment = Segment { rows: start..gap.rows.end, previous_value, next_value };
    estimate_segment(segment, modulus, predict_increment, estimates);
}

fn estimate_segment(
    Segment { rows, previous_value, mut next_value }: Segment,
    modulus: Option<f64>,
    predict_increment: &dyn Fn(usize) -> Increment,
    estimates: &mut Vec<CellEstimate>,
) {
    let increment_rows = rows.start..rows.end + usize::from(!next_value.is_nan());
    let total = increment_rows.map(predict_increment).fold(Increment::default(), |sum, increment| sum + increment);
    if let Some(modulus) = modulus.filter(|_| !previous_value.is_nan()) {
        let min_wrap_count = f64::from(next_value < previous_value);
        next_value += modulus * ((previous_value + total.mean - next_value) / modulus).round().max(min_wrap_count);
    }
    let mut cumulative = Increment::default();
    for row in rows {
        cumulative = cumulative + predict_increment(row);
        let backward_estimate = next_value - (total.mean - cumulative.mean);
        let create_estimate = |location, variance: f64, min, max| CellEstimate {
            row,
            location,
            scale: variance.max(0.0).sqrt(),
            min,
            max,
        };
        let estimate = if previous_value <= next_value {
            let location = previous_value + (next_value - previous_value) * cumulative.mean / total.mean;
            let variance = cumulative.variance * (1.0 - cumulative.variance / total.variance.max(f64::MIN_POSITIVE));
            create_estimate(location, variance, previous_value, next_value)
        } else if previous_value.is_nan() || backward_estimate >= 0.0 {
            // In a gap with a reset, the rows whose backward estimate is non-negative follow the reset.
            create_estimate(backward_estimate, total.variance - cumulative.variance, f64::MIN, next_value)
        } else {
            create_estimate(previous_value + cumulative.mean, cumulative.variance, previous_value, f64::MAX)
        };
        estimates.push(modulus.map_or(estimate, |modulus| wrap_estimate(estimate, modulus)));
    }
}

fn wrap_estimate(estimate: CellEstimate, modulus: f64) -> CellEstimate {
    // The tolerance keeps a value that is a rounding error below the modulus from remaining unwrapped.
    let offset = modulus * (estimate.location / modulus + 1e-6).floor();
    let (location, min, max) = (estimate.location - offset, estimate.min - offset, estimate.max - offset);
    let margin = WRAP_AMBIGUITY_SCALES * estimate.scale;
    let is_ambiguous = min < 0.0 && location < margin || max > modulus && modulus - location < margin;
    let scale = if is_ambiguous { modulus } else { estimate.scale };
    CellEstimate { location, scale, min: min.max(0.0), max: max.min(modulus), ..estimate }
}
