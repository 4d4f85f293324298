//! Fixed-point times, and arithmetic on time steps.

use jiff::{Timestamp, ToSpan, tz::Offset};
use serde::{Deserialize, Serialize};

/// A time or a duration in fixed point: nanoseconds (since 1970 UTC, for a time), or billionths of a step number.
pub type TimeValue = i128;
/// The [`TimeValue`] of one second, or of one step number.
pub const NANOS_PER_UNIT: TimeValue = 1_000_000_000;
pub(super) const MICROSECOND: TimeValue = 1000;
pub(super) const MILLISECOND: TimeValue = 1_000_000;
pub(super) const MINUTE: TimeValue = 60 * NANOS_PER_UNIT;
pub(super) const HOUR: TimeValue = 60 * MINUTE;
pub(super) const DAY: TimeValue = 24 * HOUR;
/// The mean length of a Gregorian month.
pub const MEAN_MONTH: TimeValue = 2_629_746 * NANOS_PER_UNIT;

/// The meaning of a table's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum TimeKind {
    /// Step numbers: unitless values, or the row indices.
    Steps,
    /// Dates, with or without a time of day.
    Timestamps,
}

impl TimeKind {
    /// Formats a time step. A timestamp's step takes the largest unit that divides it, as in `10 min`.
    pub fn format_step(self, step: TimeValue) -> String {
        let unit_count = step as f64 / NANOS_PER_UNIT as f64;
        let largest_unit = [(MEAN_MONTH, "mo"), (DAY, "d"), (HOUR, "h"), (MINUTE, "min")]
            .map(|(duration, symbol)| ((duration / NANOS_PER_UNIT) as f64, symbol))
            .into_iter()
            .find(|(seconds, _)| unit_count % seconds == 0.0);
        match (self, largest_unit) {
            (Self::Steps, _) => unit_count.to_string(),
            (Self::Timestamps, Some((seconds, symbol))) => format!("{} {symbol}", unit_count / seconds),
            (Self::Timestamps, None) => format!("{unit_count} s"),
        }
    }
}

/// Converts milliseconds since 1970, or a step number, to a [`TimeValue`]. Returns `None` if `number` is NaN or its
/// magnitude is 1e20 or more.
pub fn time_from_number(number: f64, time_kind: TimeKind) -> Option<TimeValue> {
    let unit = get_number_unit(time_kind);
    // The integer part is scaled separately, because an f64 cannot represent the product exactly.
    (number.abs() < 1e20)
        .then(|| number.trunc() as TimeValue * unit + (number.fract() * unit as f64).round() as TimeValue)
}

/// Converts a [`TimeValue`] to milliseconds since 1970, or to a step number. It inverts [`time_from_number`].
pub fn time_to_number(time: TimeValue, time_kind: TimeKind) -> f64 {
    let unit = get_number_unit(time_kind);
    (time / unit) as f64 + (time % unit) as f64 / unit as f64
}

/// Returns the [`TimeValue`] of the number 1.
fn get_number_unit(time_kind: TimeKind) -> TimeValue {
    match time_kind {
        TimeKind::Steps => NANOS_PER_UNIT,
        TimeKind::Timestamps => MILLISECOND,
    }
}

/// Returns `difference / step`, rounded to the nearest integer.
pub fn count_steps(difference: TimeValue, step: TimeValue) -> TimeValue {
    if difference == step { 1 } else { (difference + step / 2) / step }
}

/// Returns the number of calendar months in `step`, if it is within two days of a whole number of them. That tolerance
/// excludes a step of four weeks.
pub(super) fn count_whole_months(step: TimeValue, time_kind: TimeKind) -> Option<TimeValue> {
    let month_count = count_steps(step, MEAN_MONTH);
    let is_whole = month_count > 0 && (step - month_count * MEAN_MONTH).abs() <= 2 * DAY;
    (time_kind == TimeKind::Timestamps && is_whole).then_some(month_count)
}

/// Returns the time `step_count` steps after `time`. A step of whole months preserves the day of the month, and maps
/// the last day of a month to the last day of another.
pub fn add_steps(time: TimeValue, step_count: TimeValue, step: TimeValue, time_kind: TimeKind) -> TimeValue {
    count_whole_months(step, time_kind)
        .and_then(|months_per_step| add_calendar_months(time, months_per_step * step_count))
        .unwrap_or(time + step_count * step)
}

/// Returns `None` if `time` or the result is outside the calendar's range.
fn add_calendar_months(time: TimeValue, month_count: TimeValue) -> Option<TimeValue> {
    let start = Offset::UTC.to_datetime(Timestamp::from_nanosecond(time).ok()?);
    let end = start.checked_add(0.months().try_months(i64::try_from(month_count).ok()?).ok()?).ok()?;
    let end = if start == start.last_of_month() { end.last_of_month() } else { end };
    Some(time + end.duration_since(start).as_nanos())
}
