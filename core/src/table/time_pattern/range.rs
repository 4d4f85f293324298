//! Time ranges in one cell, such as `10.01.2021 00:00 - 10.01.2021 01:00`. The start of a range is its row's time.

use super::{DateOrder, NANOS_PER_DAY, ParsedTime, TimePattern};
use crate::data::{MEAN_MONTH, TimeKind, TimeValue, add_steps};

/// These rarely occur within one time.
pub const SPACED_SEPARATORS: &[&str] = &[" - ", " – ", " / ", " to ", " bis ", "--"];
/// These also separate the numbers of a date, and a hyphen also starts a UTC offset.
pub const BARE_SEPARATORS: &[&str] = &["/", "-", "–"];

/// The part of a range's pattern that follows the start.
#[derive(Clone)]
pub struct RangeEnd {
    separator: &'static str,
    pub pattern: TimePattern,
    /// The wall-clock times of the range from which the pattern was inferred. `end` may be a time of day.
    start: TimeValue,
    end: TimeValue,
}

/// Yields the texts before and after each occurrence of `separator`.
fn split_at_each<'a>(text: &'a str, separator: &'a str) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let bytes = text.as_bytes();
    text.rmatch_indices(separator).map(move |(index, _)| (&bytes[..index], &bytes[index + separator.len()..]))
}

/// Returns the pattern of `text`, if it is two times with one of `separators` between them.
pub fn infer_range(text: &[u8], order: DateOrder, separators: &[&'static str]) -> Option<TimePattern> {
    let text = str::from_utf8(text).ok()?;
    let infer_parts = |separator, (start_text, end_text)| {
        let (pattern, end) = TimePattern::infer_instant(end_text, order)?;
        let (start_pattern, start) = TimePattern::infer_instant(start_text, order)?;
        let is_range = !start_text.ends_with(b" ")
            && start_pattern.has_time_of_day == pattern.has_time_of_day
            && (!pattern.has_date || start_pattern.has_date && start.local <= end.local + NANOS_PER_DAY / 24);
        let range_end = Some(Box::new(RangeEnd { separator, pattern, start: start.local, end: end.local }));
        is_range.then_some(TimePattern { range_end, ..start_pattern })
    };
    (separators.iter())
        .find_map(|&separator| split_at_each(text, separator).find_map(|parts| infer_parts(separator, parts)))
}

impl RangeEnd {
    /// Returns the length of the range without its whole days.
    pub fn get_length_within_day(&self) -> TimeValue {
        (self.end - self.start).rem_euclid(NANOS_PER_DAY)
    }

    /// Returns the text of the start, if the rest of `text` is the separator and a valid end.
    pub fn strip_from<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let mut parts = split_at_each(str::from_utf8(text).ok()?, self.separator);
        parts.find(|(_, end)| self.pattern.parse_time(end).is_some()).map(|(start, _)| start)
    }

    /// Formats the separator and the end of an equally long range from `start`.
    pub fn format_end(&self, start: ParsedTime) -> Option<String> {
        let month_count = (start.local - self.start + MEAN_MONTH / 2).div_euclid(MEAN_MONTH);
        let add_months = |time| add_steps(time, month_count, MEAN_MONTH, TimeKind::Timestamps);
        let is_monthly = self.end - self.start >= 27 * NANOS_PER_DAY && add_months(self.start) == start.local;
        let local = if is_monthly { add_months(self.end) } else { self.end + start.local - self.start };
        let (text, _) = self.pattern.format_time(ParsedTime { local, ..start })?;
        Some(format!("{}{text}", self.separator))
    }
}
