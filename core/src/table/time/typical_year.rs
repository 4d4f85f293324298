//! Typical meteorological years, in which each month is taken from another year.

use crate::{
    data::TimeValue,
    table::time_pattern::{NANOS_PER_DAY, convert_date, convert_to_datetime},
};

/// A longer difference between consecutive rows is a change of the source year.
const MIN_JUMP: TimeValue = 300 * NANOS_PER_DAY;
/// Without their years, the rows on either side of such a change are at most this far apart.
const MAX_SEAM: TimeValue = 45 * NANOS_PER_DAY;

/// Returns `times` as one continuous year, if they rise within the calendar while their years both rise and fall.
pub fn join_typical_year(times: &[TimeValue]) -> Option<Vec<TimeValue>> {
    let differences = || times.array_windows().map(|[previous, next]| next - previous);
    if !differences().any(|difference| difference < -MIN_JUMP) || !differences().any(|difference| difference > MIN_JUMP)
    {
        return None;
    }
    let mut joined = vec![times[0]];
    for &[previous, next] in times.array_windows() {
        let difference =
            if (next - previous).abs() > MIN_JUMP { measure_seam(previous, next)? } else { next - previous };
        joined.push(joined[joined.len() - 1] + Some(difference).filter(|seam| (1..=MAX_SEAM).contains(seam))?);
    }
    (joined[joined.len() - 1] - joined[0] <= 366 * NANOS_PER_DAY).then_some(joined)
}

/// Returns the time from `previous` to the date and time of `next` in the same year. A typical year has no leap day.
fn measure_seam(previous: TimeValue, next: TimeValue) -> Option<TimeValue> {
    let (start, end) = (convert_to_datetime(previous)?, convert_to_datetime(next)?);
    let seam =
        convert_date(end.date().with().year(start.year()).build().ok()?) + next.rem_euclid(NANOS_PER_DAY) - previous;
    let skips_leap_day = start.in_leap_year() && start.month() == 2 && end.month() == 3 && seam > NANOS_PER_DAY;
    Some(seam - if skips_leap_day { NANOS_PER_DAY } else { 0 })
}
