//! Daylight saving time (DST) in times that have no UTC offset.
//!
//! A file rarely declares its time zone, so the zone is inferred from hours that are skipped or repeated exactly at the
//! transitions of a known rule.

use std::{collections::HashMap, ops::RangeInclusive};

use jiff::{
    Timestamp,
    tz::{Offset, TimeZone},
};

use crate::{
    data::{LocalTime, NANOS_PER_UNIT, OffsetPeriod, TimeValue},
    error::{Error, Result},
    table::time_pattern::NANOS_PER_DAY,
};
use gapweave_compute::sort;

/// A region's daylight saving rule.
pub struct DstRule {
    pub region: &'static str,
    /// The transitions, as in a POSIX time zone.
    transitions: &'static str,
    /// The UTC offsets of the region's standard times, in hours.
    pub standard_offsets: RangeInclusive<i32>,
}

pub const DST_RULES: [DstRule; 7] = [
    DstRule { region: "North America", transitions: "M3.2.0,M11.1.0", standard_offsets: -10..=-3 },
    DstRule { region: "Central Europe", transitions: "M3.5.0,M10.5.0/3", standard_offsets: 1..=1 },
    DstRule { region: "Western Europe", transitions: "M3.5.0/1,M10.5.0", standard_offsets: 0..=0 },
    DstRule { region: "Eastern Europe", transitions: "M3.5.0/3,M10.5.0/4", standard_offsets: 2..=2 },
    DstRule { region: "Australia", transitions: "M10.1.0,M4.1.0/3", standard_offsets: 9..=11 },
    DstRule { region: "New Zealand", transitions: "M9.5.0,M4.1.0/3", standard_offsets: 12..=12 },
    DstRule { region: "North America before 2007", transitions: "M4.1.0,M10.5.0", standard_offsets: -10..=-3 },
];

impl DstRule {
    /// Creates the time zone whose standard time is `offset` seconds ahead of UTC.
    pub fn create_zone(&self, offset: i32) -> Option<TimeZone> {
        let (sign, minutes) = (if offset > 0 { "-" } else { "" }, offset.abs() / 60);
        TimeZone::posix(&format!("STD{sign}{}:{:02}DST,{}", minutes / 60, minutes % 60, self.transitions)).ok()
    }
}

/// Transitions are listed up to this long after the last row, so that forecasts follow them.
const FORECAST_HORIZON: TimeValue = 3 * 365 * NANOS_PER_DAY;

/// The mapping from DST-free time to the file's local time. The two are equal before the first transition.
#[derive(Default)]
pub struct DstTransitions {
    pub zone_name: Option<String>,
    pub local_time: LocalTime,
    /// Whether each row's UTC offset is that of the frame's wall clock, so that inserted rows take its offset too.
    pub has_zone_offsets: bool,
}

/// The local times `start..end` are skipped or, in a backward transition, occur twice.
#[derive(Clone, Copy)]
struct Transition {
    start: TimeValue,
    end: TimeValue,
    is_backward: bool,
}

struct Zone<'a> {
    name: &'a str,
    transitions: Vec<Transition>,
}

impl DstTransitions {
    /// Converts local `times` to DST-free times. `series` is each row's series, or empty if there is only one.
    /// `zone_option` is an IANA name, a POSIX rule or `none`; without it, the zone is detected.
    pub fn remove_from(times: &mut [TimeValue], series: &[u32], zone_option: Option<&str>) -> Result<Self> {
        let mut sorted_times = times.to_vec();
        sort::sort_ascending(&mut sorted_times);
        let zone = match zone_option {
            Some(name) if name.eq_ignore_ascii_case("none") => None,
            Some(name) => Some(Zone { name, transitions: list_transitions(&load_time_zone(name)?, &sorted_times) }),
            None => detect_zone(&sorted_times),
        };
        let Some(Zone { name, mut transitions }) = zone else { return Ok(Self::default()) };

        let Repeats { is_second_occurrence, is_transition_repeated } = find_repeats(times, series, &transitions);
        // If the file has a repeated hour only once, the transition is dropped, so that no rows are inserted for it.
        let mut is_repeated = is_transition_repeated.into_iter();
        transitions.retain(|transition| {
            is_repeated.next() == Some(true)
                || !transition.is_backward
                || select_range(&sorted_times, transition.start, transition.end).is_empty()
        });

        let offsets = accumulate_offsets(&transitions);
        for (time, is_second) in times.iter_mut().zip(is_second_occurrence) {
            let past_count = transitions.partition_point(|transition| transition.end <= *time) + usize::from(is_second);
            *time -= past_count.checked_sub(1).map_or(0, |last| offsets[last].offset);
        }
        Ok(Self {
            zone_name: Some(name.into()),
            local_time: LocalTime { offsets, has_utc_offsets: false },
            has_zone_offsets: false,
        })
    }
}

/// Returns the wall clock of times in UTC, from the first of which `zone` applies.
pub fn list_zone_offsets(zone: &TimeZone, times: &[TimeValue]) -> Vec<OffsetPeriod> {
    let (start, end) = (times.iter().min().map_or(0, |&time| time), times.iter().max().map_or(0, |&time| time));
    // A period of up to a year may start before the first row.
    let Ok(start) = Timestamp::from_nanosecond(start - 366 * NANOS_PER_DAY) else { return vec![] };
    let create_period =
        |start, offset: Offset| OffsetPeriod { start, offset: TimeValue::from(offset.seconds()) * NANOS_PER_UNIT };
    let transitions = zone
        .following(start)
        .map(|transition| create_period(transition.timestamp().as_nanosecond(), transition.offset()));
    let first = create_period(TimeValue::MIN, zone.to_offset(start));
    [first].into_iter().chain(transitions.take_while(|period| period.start < end + FORECAST_HORIZON)).collect()
}

pub fn load_time_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).or_else(|_| TimeZone::posix(name)).map_err(|_| {
        let message = format!("`zone` must be a time zone such as Europe/Berlin, a POSIX rule or `none`, got {name:?}");
        Error::invalid_option(message).with_option("zone")
    })
}

/// Returns the rule with the most observed transitions, if it has any. A tie is resolved in favour of the first rule.
fn detect_zone(sorted_times: &[TimeValue]) -> Option<Zone<'static>> {
    let score_rule = |rule: DstRule| {
        // Only the local times of the transitions are significant here.
        let (name, transitions) = (rule.region, list_transitions(&rule.create_zone(0)?, sorted_times));
        let observed_count: Option<usize> =
            transitions.iter().map(|&transition| is_observed(transition, sorted_times).map(usize::from)).sum();
        Some((observed_count?, Zone { name, transitions }))
    };
    let (observed_count, zone) = DST_RULES.into_iter().rev().filter_map(score_rule).max_by_key(|&(count, _)| count)?;
    (observed_count > 0).then_some(zone)
}

fn list_transitions(zone: &TimeZone, sorted_times: &[TimeValue]) -> Vec<Transition> {
    let Ok(search_start) = Timestamp::from_nanosecond(sorted_times[0] - NANOS_PER_DAY) else { return vec![] };
    let search_end = sorted_times[sorted_times.len() - 1] + FORECAST_HORIZON;
    let mut previous_offset = zone.to_offset(search_start);
    let convert = |transition: jiff::tz::TimeZoneTransition| {
        let instant = transition.timestamp().as_nanosecond();
        let to_local = |offset: Offset| instant + TimeValue::from(offset.seconds()) * NANOS_PER_UNIT;
        let before = to_local(std::mem::replace(&mut previous_offset, transition.offset()));
        let after = to_local(transition.offset());
        Transition { start: before.min(after), end: before.max(after), is_backward: after < before }
    };
    zone.following(search_start).map(convert).take_while(|transition| transition.start < search_end).collect()
}

/// Returns whether the times show `transition`, or `None` if one of them contradicts it by being in a skipped hour.
fn is_observed(Transition { start, end, is_backward }: Transition, sorted_times: &[TimeValue]) -> Option<bool> {
    let length = end - start;
    let select_hour = |index: TimeValue| select_range(sorted_times, start + index * length, end + index * length);
    let (count_before, within, count_after) = (select_hour(-1).len(), select_hour(0), select_hour(1).len());
    let has_neighbors = count_before > 0 && count_after > 0;
    if is_backward {
        let is_doubled = 2 * within.len() >= 3 * count_before.max(count_after);
        Some(has_neighbors && is_doubled && (within.array_windows().any(|[a, b]| a == b) || count_before > 10))
    } else {
        // Rows that are two hours apart can skip the hour by chance.
        let is_dense = !select_hour(-2).is_empty() || !select_hour(2).is_empty();
        within.is_empty().then_some(has_neighbors && is_dense)
    }
}

/// Returns the times in `start..end`.
fn select_range(sorted_times: &[TimeValue], start: TimeValue, end: TimeValue) -> &[TimeValue] {
    &sorted_times[sorted_times.partition_point(|&time| time < start)..sorted_times.partition_point(|&time| time < end)]
}

struct Repeats {
    /// Whether each row is in the second occurrence of a repeated hour.
    is_second_occurrence: Vec<bool>,
    /// Whether each transition has such a row.
    is_transition_repeated: Vec<bool>,
}

/// A row is in the second occurrence of an hour if its series already has an equal or later time in that hour.
fn find_repeats(times: &[TimeValue], series: &[u32], transitions: &[Transition]) -> Repeats {
    let is_descending = 2 * times.array_windows().filter(|[a, b]| b < a).count() > times.len();
    let mut latest_times = HashMap::new();
    let mut is_second_occurrence = vec![false; times.len()];
    let mut is_transition_repeated = vec![false; transitions.len()];
    for row in (0..times.len()).map(|row| if is_descending { times.len() - 1 - row } else { row }) {
        let time = times[row];
        let index = transitions.partition_point(|transition| transition.end <= time);
        if transitions.get(index).is_some_and(|transition| transition.is_backward && transition.start <= time) {
            let latest_time = latest_times.entry((index, series.get(row))).or_insert(TimeValue::MIN);
            is_second_occurrence[row] = time <= *latest_time;
            is_transition_repeated[index] |= is_second_occurrence[row];
            *latest_time = time.max(*latest_time);
        }
    }
    Repeats { is_second_occurrence, is_transition_repeated }
}

/// Returns the cumulative offset after each of `transitions`.
fn accumulate_offsets(transitions: &[Transition]) -> Vec<OffsetPeriod> {
    let (mut periods, mut offset) = (vec![], 0);
    for &Transition { start, end, is_backward } in transitions {
        let period_start = if is_backward { end } else { start } - offset;
        offset += if is_backward { start - end } else { end - start };
        periods.push(OffsetPeriod { start: period_start, offset });
    }
    periods
}
