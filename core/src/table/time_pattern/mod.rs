//! `strftime` patterns, with which jiff parses a column's times and formats new times in the same way.

mod infer;
mod month_names;
mod range;

use std::borrow::Cow;

use jiff::{
    SignedDuration,
    civil::{Date, DateTime, date},
    fmt::strtime::BrokenDownTime,
    tz::Offset,
};
use serde::{Deserialize, Serialize};

use self::{
    month_names::MonthNames,
    range::{BARE_SEPARATORS, RangeEnd, SPACED_SEPARATORS, infer_range},
};
use crate::data::{NANOS_PER_UNIT, TimeValue};

pub const NANOS_PER_DAY: TimeValue = 86_400 * NANOS_PER_UNIT;
const MAX_TIME_BYTES: usize = 96;
const UNIX_EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// The order of the numbers in a date that does not start with a four-digit year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
    /// Year, month, day
    Ymd,
}

pub const DATE_ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

#[derive(Clone, Default)]
pub struct TimePattern {
    /// The `strftime` format string. For a range, it is that of the start.
    pub format: String,
    pub has_date: bool,
    pub has_time_of_day: bool,
    /// Whether the format depends on the [`DateOrder`].
    pub depends_on_order: bool,
    /// Whether midnight is written as `24:00` of the previous day.
    pub has_hour_24: bool,
    /// The offset in seconds that a zone abbreviation implies. Only its change under daylight saving is significant.
    pub abbreviation_offset: Option<i32>,
    month_word: Option<MonthWord>,
    /// The names in which months are written. `None` stands for English.
    month_names: Option<MonthNames>,
    pub range_end: Option<Box<RangeEnd>>,
}

/// The month's name in the text from which a pattern was inferred. Unless it is English, it is a literal of the format.
#[derive(Clone)]
struct MonthWord {
    text: String,
    month: i8,
    is_english: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ParsedTime {
    /// The wall-clock time.
    pub local: TimeValue,
    /// The UTC offset in seconds, if the text specifies one.
    pub offset: Option<i32>,
}

/// Returns whether `text` is a date, a time of day or a range of them under any [`DateOrder`].
pub fn is_date_or_time(text: &[u8]) -> bool {
    // Inference is slow, and a wrong candidate separator passes whole lines, so those are rejected first.
    text.iter().filter(|byte| b",;|\t".contains(byte)).count() <= 4
        && DATE_ORDERS.iter().any(|&order| TimePattern::infer(text, order).is_some())
}

/// Converts a civil date to the wall-clock time of its midnight.
pub fn convert_date(date: Date) -> TimeValue {
    date.duration_since(UNIX_EPOCH.date()).as_nanos()
}

/// Returns `None` if the wall-clock time `local` is outside the calendar's range.
pub fn convert_to_datetime(local: TimeValue) -> Option<DateTime> {
    UNIX_EPOCH.checked_add(SignedDuration::try_from_nanos_i128(local)?).ok()
}

impl TimePattern {
    /// Returns the pattern of `text`, if `text` is a valid time or range under `order`.
    pub fn infer(text: &[u8], order: DateOrder) -> Option<Self> {
        if text.len() > MAX_TIME_BYTES || !text.iter().any(u8::is_ascii_digit) {
            return None;
        }
        infer_range(text, order, SPACED_SEPARATORS)
            .or_else(|| Self::infer_instant(text, order).map(|(pattern, _)| pattern))
            .or_else(|| Self::infer_bare_range(text, order))
    }

    /// Returns the pattern of a range without spaces, even if its end could be a UTC offset, as in `04:00-05:00`.
    pub fn infer_bare_range(text: &[u8], order: DateOrder) -> Option<Self> {
        infer_range(text, order, BARE_SEPARATORS)
    }

    fn infer_instant(text: &[u8], order: DateOrder) -> Option<(Self, ParsedTime)> {
        let pattern = infer::infer_pattern(text, order)?;
        pattern.parse_time(text).map(|time| (pattern, time))
    }

    pub fn parse_time(&self, text: &[u8]) -> Option<ParsedTime> {
        self.parse_start(self.range_end.as_ref().map_or(Some(text), |end| end.strip_from(text))?)
    }

    fn parse_start(&self, text: &[u8]) -> Option<ParsedTime> {
        let fields = BrokenDownTime::parse(&self.format, text).ok()?;
        let date = if self.has_date {
            let year = fields.year().filter(|&year| year >= 1000)?;
            let month = fields.month().or(self.month_word.as_ref().map(|word| word.month))?;
            Date::new(year, month, fields.day().unwrap_or(1)).ok()?
        } else {
            UNIX_EPOCH.date()
        };
        let since_midnight = if self.has_hour_24 {
            SignedDuration::from_hours(24) + SignedDuration::from_mins(fields.minute().unwrap_or(0).into())
        } else {
            fields.to_time().ok()?.duration_since(UNIX_EPOCH.time())
        };
        let local = convert_date(date) + since_midnight.as_nanos();
        Some(ParsedTime { local, offset: fields.offset().map(Offset::seconds).or(self.abbreviation_offset) })
    }

    /// Formats `time`, and also returns the UTC offset that the text specifies. Returns `None` unless the text parses
    /// back to the same wall-clock time.
    pub fn format_time(&self, time: ParsedTime) -> Option<(String, Option<i32>)> {
        let datetime = convert_to_datetime(time.local - if self.has_hour_24 { NANOS_PER_DAY } else { 0 })?;
        let pattern = self.select_month(datetime.month());
        let mut fields = BrokenDownTime::from(datetime);
        fields.set_offset(time.offset.and_then(|offset| Offset::from_seconds(offset).ok()));
        let mut text = fields.to_string(&pattern.format).ok()?;
        let parsed = pattern.parse_start(text.as_bytes())?;
        if let Some(end) = &self.range_end {
            text += &end.format_end(time)?;
        }
        let difference = parsed.local - time.local;
        (difference == 0 || !self.has_date && difference % NANOS_PER_DAY == 0).then_some((text, parsed.offset))
    }

    /// Returns this pattern with the name of `month` as a literal, unless the names are English.
    fn select_month(&self, month: i8) -> Cow<'_, Self> {
        let (Some(word), Some(names)) = (&self.month_word, self.month_names) else { return Cow::Borrowed(self) };
        let format = self.format.replace("%B", &word.text).replace("%b", &word.text);
        let (old_name, name) = (format!("{}.", word.text), names.format_name(month, &word.text));
        // In French, some abbreviations have a point and others do not.
        let has_point = names.has_point(word.month) && format.contains(&old_name);
        let keeps_points = has_point || !names.has_point(word.month) && format.contains(&format!("{} ", word.text));
        let point = if keeps_points && names.has_point(month) { "." } else { "" };
        let format = format.replace(if has_point { &old_name } else { &word.text }, &format!("{name}{point}"));
        Cow::Owned(Self {
            format,
            month_word: Some(MonthWord { text: name, month, is_english: false }),
            ..self.clone()
        })
    }

    /// Adopts the unpadded fields and the month names of `column_patterns`, which a single text may not reveal.
    pub fn adopt_column_style(mut self, column_patterns: &[Self]) -> Self {
        let is_used = |specifier: &str| column_patterns.iter().any(|pattern| pattern.format.contains(specifier));
        for padded in ["%d", "%m", "%H", "%I", "%M", "%S"] {
            let unpadded = padded.replace('%', "%-");
            if is_used(&unpadded) {
                self.format = self.format.replace(padded, &unpadded);
            }
        }
        // "May" is both a full and an abbreviated month name.
        if is_used("%B") {
            self.format = self.format.replace("%b", "%B");
        }
        let words = column_patterns.iter().flat_map(|pattern| &pattern.month_word).chain(&self.month_word);
        if words.clone().any(|word| !word.is_english) {
            self.month_names = MonthNames::from_words(words.map(|word| &word.text[..]));
        }
        if let Some(end) = &mut self.range_end {
            end.pattern = end.pattern.clone().adopt_column_style(column_patterns);
        }
        self
    }

    /// Returns this pattern with `specifier` in place of the seconds, or after the minutes if it has no seconds.
    pub fn with_seconds(&self, specifier: &str) -> Self {
        Self { format: self.format.replace(":%S", "").replace("%M", &format!("%M:{specifier}")), ..self.clone() }
    }

    /// Returns the time zone of an RFC 9557 suffix, such as `[Europe/Berlin]`.
    pub fn get_zone_name(&self) -> Option<&str> {
        let (name, _) = self.format.split_once('[')?.1.split_once(']')?;
        Some(name.trim_prefix('!')).filter(|name| name.contains('/') && !name.contains('%'))
    }
}
