//! Parses the durations in options.

use super::local_time::CalendarPeriod;
use super::time::{MEAN_MONTH, TimeKind, TimeValue, add_steps, time_from_number};
use crate::error::{Error, Result};

/// A positive duration. Its calendar months, whose length varies, are stored separately from its fixed part.
#[derive(Clone, Copy)]
pub struct CalendarDuration {
    time_kind: TimeKind,
    month_count: TimeValue,
    fixed_part: TimeValue,
}

impl CalendarDuration {
    /// Parses `6h`, `10 min`, `1d 12h` or `2mo` for timestamps, and a unitless number for step numbers. Fails unless
    /// the duration is positive.
    pub fn parse(text: &str, time_kind: TimeKind) -> Result<Self> {
        let (duration, expected_format) = match time_kind {
            TimeKind::Steps => (Self::parse_number(text), "a positive number, because the times are step numbers"),
            TimeKind::Timestamps => (Self::parse_with_units(text), "a positive duration such as 30s, 10min or 6h"),
        };
        (duration.filter(|duration| duration.to_mean_duration() > 0))
            .ok_or_else(|| Error::invalid_option(format!("invalid duration {text:?}: expected {expected_format}")))
    }

    fn parse_number(text: &str) -> Option<Self> {
        let fixed_part = time_from_number(fast_float2::parse(text.trim()).ok()?, TimeKind::Steps)?;
        Some(Self { time_kind: TimeKind::Steps, month_count: 0, fixed_part })
    }

    fn parse_with_units(text: &str) -> Option<Self> {
        let span = text.parse::<jiff::Span>().ok()?;
        let fixed_part = span.years(0).months(0).to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
        let month_count = 12 * TimeValue::from(span.get_years()) + TimeValue::from(span.get_months());
        Some(Self { time_kind: TimeKind::Timestamps, month_count, fixed_part: fixed_part.as_nanos() })
    }

    /// Converts the duration to a [`TimeValue`], with each month at its mean length.
    pub fn to_mean_duration(self) -> TimeValue {
        self.month_count * MEAN_MONTH + self.fixed_part
    }

    /// Returns the calendar periods of this length, or `None` if it has both months and a fixed part.
    pub fn to_period(self) -> Option<CalendarPeriod> {
        match (self.month_count, self.fixed_part) {
            (0, duration) => Some(CalendarPeriod::Fixed(duration)),
            (month_count, 0) => Some(CalendarPeriod::Months(month_count)),
            _ => None,
        }
    }

    /// Adds the duration to `start`, with each month at its calendar length.
    pub fn add_to(self, start: TimeValue) -> TimeValue {
        add_steps(start, self.month_count, MEAN_MONTH, self.time_kind) + self.fixed_part
    }
}

impl TimeKind {
    /// Parses a positive duration: `6h`, `10 min` or `1d 12h` for timestamps, and a unitless number for step numbers.
    pub fn parse_duration(self, text: &str) -> Result<TimeValue> {
        CalendarDuration::parse(text, self).map(CalendarDuration::to_mean_duration)
    }
}
