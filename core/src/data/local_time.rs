//! The mapping from a frame's continuous times to wall-clock times, and the calendar periods of those times.

use jiff::{Timestamp, civil::DateTime, tz::Offset};

use super::time::{DAY, NANOS_PER_UNIT, TimeValue};

/// 1970-01-05, from which weeks are counted.
const FIRST_MONDAY: TimeValue = 4 * DAY;

/// The wall clock of a frame. The default is the identity, which is UTC.
#[derive(Clone, Debug, Default, Hash)]
pub struct LocalTime {
    /// In ascending order. Before the first, the offset is zero.
    pub(crate) offsets: Vec<OffsetPeriod>,
    /// Whether the frame's times are in UTC, so that each offset is a UTC offset.
    pub(crate) has_utc_offsets: bool,
}

#[derive(Clone, Copy, Debug, Hash)]
pub struct OffsetPeriod {
    /// The frame's time from which `offset` applies.
    pub start: TimeValue,
    /// The local time minus the frame's time.
    pub offset: TimeValue,
}

impl LocalTime {
    /// Converts a frame's `time` to wall-clock time.
    pub fn to_local(&self, time: TimeValue) -> TimeValue {
        time + self.get_offset(time)
    }

    /// Returns the frame's time at which the wall clock shows `local`. A repeated hour resolves to the occurrence of
    /// `nearby_time`.
    pub(crate) fn to_frame_time(&self, local: TimeValue, nearby_time: TimeValue) -> TimeValue {
        let first_estimate = local - self.get_offset(nearby_time);
        let time = local - self.get_offset(first_estimate);
        // A skipped hour has no exact solution, and resolves to the instant after it.
        if self.to_local(time) == local { time } else { time.max(first_estimate) }
    }

    pub(crate) fn get_offset(&self, time: TimeValue) -> TimeValue {
        let past_count = self.offsets.partition_point(|period| period.start <= time);
        self.offsets[..past_count].last().map_or(0, |period| period.offset)
    }

    /// Formats a frame's `time` as wall-clock time in ISO 8601, with its UTC offset if the input has offsets.
    pub fn format_timestamp(&self, time: TimeValue) -> String {
        let minutes = self.get_offset(time) / (60 * NANOS_PER_UNIT);
        let suffix = match minutes {
            _ if !self.has_utc_offsets => String::new(),
            0 => "Z".into(),
            _ => format!("{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60),
        };
        to_datetime(self.to_local(time)).map_or_default(|datetime| format!("{datetime}{suffix}"))
    }
}

/// A partition of wall-clock time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CalendarPeriod {
    /// Multiples of this duration since 1970. Weeks start on a Monday.
    Fixed(TimeValue),
    /// Multiples of this many calendar months, aligned to January.
    Months(TimeValue),
}

impl CalendarPeriod {
    /// Returns the start of the period that is `shift` periods after the one that contains `local`.
    pub fn find_start(self, local: TimeValue, shift: TimeValue) -> TimeValue {
        match self {
            Self::Fixed(duration) => {
                let origin = if duration % (7 * DAY) == 0 { FIRST_MONDAY } else { 0 };
                origin + ((local - origin).div_euclid(duration) + shift) * duration
            }
            Self::Months(count) => find_month_start(local, count, shift).unwrap_or(local + shift),
        }
    }
}

/// Returns `None` outside the calendar's range.
fn find_month_start(local: TimeValue, month_count: TimeValue, shift: TimeValue) -> Option<TimeValue> {
    let datetime = to_datetime(local)?;
    let month = 12 * TimeValue::from(datetime.year()) + TimeValue::from(datetime.month()) - 1;
    let month = (month.div_euclid(month_count) + shift) * month_count;
    let start = DateTime::new(month.div_euclid(12).try_into().ok()?, month.rem_euclid(12) as i8 + 1, 1, 0, 0, 0, 0);
    Some(Offset::UTC.to_timestamp(start.ok()?).ok()?.as_nanosecond())
}

fn to_datetime(local: TimeValue) -> Option<DateTime> {
    Timestamp::from_nanosecond(local).ok().map(|timestamp| Offset::UTC.to_datetime(timestamp))
}
