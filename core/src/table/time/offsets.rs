//! The wall clock of times that denote instants: times with a UTC offset, and Unix times.

use jiff::tz::TimeZone;

use super::{
    dst::{DST_RULES, list_zone_offsets, load_time_zone},
    fields::NANOS_PER_HOUR,
};
use crate::{
    data::{LocalTime, NANOS_PER_UNIT, OffsetPeriod, TimeValue},
    error::Result,
    table::{row_groups::RowGroups, time_pattern::NANOS_PER_DAY},
};
use gapweave_compute::sort;

/// Fewer times could be local midnights by chance.
const MIN_MIDNIGHT_COUNT: usize = 6;

pub struct WallClock {
    /// The name of a detected zone or region.
    pub zone_name: Option<String>,
    pub local_time: LocalTime,
    /// Whether each row is written with this clock's UTC offset.
    pub has_row_offsets: bool,
}

impl WallClock {
    fn from_zone(zone_name: Option<&str>, zone: &TimeZone, times: &[TimeValue]) -> Self {
        let local_time = LocalTime { offsets: list_zone_offsets(zone, times), has_utc_offsets: true };
        Self { zone_name: zone_name.map(String::from), local_time, has_row_offsets: false }
    }

    fn matches_offsets(&self, times: &[TimeValue], utc_offsets: &[i32]) -> bool {
        let mut rows = times.iter().zip(utc_offsets);
        rows.all(|(&time, &offset)| self.local_time.get_offset(time) == TimeValue::from(offset) * NANOS_PER_UNIT)
    }
}

/// Returns the clock of the `zone` option, of the zone in an RFC 9557 `annotation`, of a daylight saving rule that
/// explains the rows, or else of the rows' own offsets. `utc_offsets` is in seconds, and is not empty.
pub fn select_wall_clock(
    times: &[TimeValue],
    utc_offsets: &[i32],
    groups: &RowGroups,
    zone_option: Option<&str>,
    annotation: Option<&str>,
) -> Result<WallClock> {
    let (min_offset, max_offset) =
        utc_offsets.iter().fold((i32::MAX, i32::MIN), |(min, max), &offset| (min.min(offset), max.max(offset)));
    let matches_offsets = |clock: &WallClock| clock.matches_offsets(times, utc_offsets);
    // A build without a time zone database does not know the annotation's zone.
    let load_annotation = || Some(WallClock::from_zone(annotation, &TimeZone::get(annotation?).ok()?, times));
    let zone_clock = match zone_option {
        Some(name) if name.eq_ignore_ascii_case("none") => None,
        Some(name) => Some(WallClock::from_zone(None, &load_time_zone(name)?, times)),
        None => load_annotation().or_else(|| match max_offset - min_offset {
            0 => detect_midnight_zone(times, min_offset),
            3600 => iter_rule_clocks(min_offset, times).find(matches_offsets),
            _ => None,
        }),
    };
    let clock = zone_clock.unwrap_or_else(|| {
        let offsets = list_row_offsets(times, utc_offsets, groups, min_offset == max_offset);
        WallClock { zone_name: None, local_time: LocalTime { offsets, has_utc_offsets: true }, has_row_offsets: false }
    });
    Ok(WallClock { has_row_offsets: matches_offsets(&clock), ..clock })
}

/// Yields the clock of each daylight saving rule whose region has the standard time `standard_offset`, in seconds.
fn iter_rule_clocks(standard_offset: i32, times: &[TimeValue]) -> impl Iterator<Item = WallClock> {
    let rules = DST_RULES.into_iter().filter(move |rule| rule.standard_offsets.contains(&(standard_offset / 3600)));
    rules.filter_map(move |rule| {
        Some(WallClock::from_zone(Some(rule.region), &rule.create_zone(standard_offset)?, times))
    })
}

/// Detects local days or months that are written in UTC: times that move by an hour exactly when a rule's midnight
/// does. `written_offset` is the UTC offset of every row, in seconds.
pub fn detect_midnight_zone(times: &[TimeValue], written_offset: i32) -> Option<WallClock> {
    let mut times_of_day = times.iter().map(|time| time.rem_euclid(NANOS_PER_DAY));
    let first = times_of_day.next().filter(|_| written_offset == 0 && times.len() >= MIN_MIDNIGHT_COUNT)?;
    let second = times_of_day.find(|&time_of_day| time_of_day != first)?;
    let standard_midnight = match (second - first).rem_euclid(NANOS_PER_DAY) {
        NANOS_PER_HOUR => second,
        difference if difference == NANOS_PER_DAY - NANOS_PER_HOUR => first,
        _ => return None,
    };
    if times_of_day.any(|time_of_day| time_of_day != first && time_of_day != second) {
        return None;
    }
    let standard_offset = if standard_midnight < 11 * NANOS_PER_HOUR { 0 } else { NANOS_PER_DAY } - standard_midnight;
    iter_rule_clocks((standard_offset / NANOS_PER_UNIT) as i32, times)
        .find(|clock| times.iter().all(|&time| clock.local_time.to_local(time) % NANOS_PER_DAY == 0))
}

/// Returns the changes of the UTC offset in the first row's group.
fn list_row_offsets(
    times: &[TimeValue],
    utc_offsets: &[i32],
    groups: &RowGroups,
    is_constant: bool,
) -> Vec<OffsetPeriod> {
    let create_period =
        |row: usize| OffsetPeriod { start: times[row], offset: TimeValue::from(utc_offsets[row]) * NANOS_PER_UNIT };
    let rows = (0..if is_constant { 1 } else { times.len() }).filter(|&row| groups.get_id(row) == groups.get_id(0));
    let mut periods: Vec<_> = rows.map(create_period).collect();
    sort::sort_by_key(&mut periods, |period| period.start);
    periods.dedup_by_key(|period| period.offset);
    periods[0].start = TimeValue::MIN;
    periods
}
