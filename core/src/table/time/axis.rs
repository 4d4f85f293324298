//! Converts parsed times to a continuous time axis.

use super::{
    columns::{CELL_DELIMITER, TimeColumns, TimeEncoding},
    dst::DstTransitions,
    offsets::{WallClock, detect_midnight_zone, select_wall_clock},
    typical_year::join_typical_year,
};
use crate::{
    data::{LocalTime, NANOS_PER_UNIT, TimeKind, TimeValue},
    error::{Error, Result},
    table::{
        options::ReadOptions,
        row_groups::RowGroups,
        sheet::Sheet,
        time_pattern::{NANOS_PER_DAY, ParsedTime},
    },
};

/// The primary time of each row, before any correction that depends on the row's series.
pub struct RowTimes {
    /// Times with a UTC offset are converted to UTC. The list is empty if there is no time column.
    pub values: Vec<TimeValue>,
    /// Each row's UTC offset in seconds. The list is empty if no row has one.
    utc_offsets: Vec<i32>,
}

/// Parses the primary time, and resolves the date order of each of `time_columns`.
pub fn parse_times(sheet: &Sheet, time_columns: &mut [TimeColumns]) -> Result<RowTimes> {
    let Some((primary, secondaries)) = time_columns.split_first_mut() else {
        return Ok(RowTimes { values: vec![], utc_offsets: vec![] });
    };
    let parsed = primary.parse_and_resolve_order(sheet)?;
    let has_utc_offsets = parsed.iter().any(|time| time.offset.is_some());
    let utc_offsets = parsed.iter().filter(|_| has_utc_offsets).map(|time| time.offset.unwrap_or(0)).collect();
    let to_utc = |time: ParsedTime| time.local - TimeValue::from(time.offset.unwrap_or(0)) * NANOS_PER_UNIT;
    let values = parsed.into_iter().map(to_utc).collect();
    // Secondary times are only written, each in its own date order, so their values and errors are discarded.
    for secondary in secondaries.iter_mut().filter(|time| time.has_unresolved_order()) {
        _ = secondary.parse_and_resolve_order(sheet);
    }
    Ok(RowTimes { values, utc_offsets })
}

pub struct TimeAxis {
    pub kind: TimeKind,
    /// The time of each row, without the discontinuities of daylight saving and midnight.
    pub times: Vec<TimeValue>,
    /// The value of the `step` option.
    pub step: Option<TimeValue>,
    pub dst_transitions: DstTransitions,
    pub local_time: LocalTime,
    /// A `strftime` pattern or, for numeric times, a description.
    pub format: String,
}

impl TimeAxis {
    /// `groups` partitions the rows by series and, in a long table, by sensor.
    pub fn build(
        sheet: &Sheet,
        primary: Option<&TimeColumns>,
        row_times: RowTimes,
        groups: &RowGroups,
        options: &ReadOptions,
    ) -> Result<Self> {
        let pattern = primary.and_then(|primary| primary.infer_first_pattern(sheet));
        let (mut times, mut dst_transitions) = (row_times.values, DstTransitions::default());
        let fields = primary.and_then(|primary| primary.fields.as_ref());
        let period = match (fields, &pattern) {
            (Some(fields), _) => fields.get_period(),
            (None, pattern) => pattern.as_ref().filter(|pattern| !pattern.has_date).map(|_| NANOS_PER_DAY),
        };
        let (zone_option, mut wall_clock) = (options.zone.as_deref(), None);
        match (primary.map(TimeColumns::get_kind), period) {
            (None, _) => times = number_rows(sheet.rows.len(), groups),
            (Some(TimeKind::Steps), _) => {}
            (_, Some(period)) => unwrap_times(&mut times, period, groups),
            _ if let Some(joined) = join_typical_year(&times) => times = joined,
            _ if row_times.utc_offsets.is_empty() => {
                wall_clock = zone_option.is_none().then(|| detect_midnight_zone(&times, 0)).flatten();
                if wall_clock.is_none() {
                    dst_transitions = DstTransitions::remove_from(&mut times, &groups.ids, zone_option)?;
                }
            }
            _ => {}
        }
        if !row_times.utc_offsets.is_empty() {
            let annotation = pattern.as_ref().and_then(|pattern| pattern.get_zone_name());
            wall_clock = Some(select_wall_clock(&times, &row_times.utc_offsets, groups, zone_option, annotation)?);
        }
        let local_time = match wall_clock {
            Some(WallClock { zone_name, local_time, has_row_offsets }) => {
                (dst_transitions.zone_name, dst_transitions.has_zone_offsets) = (zone_name, has_row_offsets);
                local_time
            }
            None => dst_transitions.local_time.clone(),
        };

        let kind = primary.map_or(TimeKind::Steps, TimeColumns::get_kind);
        let step = options.step.as_ref().map(|text| kind.parse_duration(text)).transpose();
        let step = step.map_err(|error| error.with_option("step"))?;
        if let (Some(text), None) = (&options.step, primary) {
            let message = format!("`step` is {text:?}, but the table has no time column; select one with --time");
            return Err(Error::invalid_option(message).with_option("step"));
        }

        let format = match (pattern, primary.map(|primary| primary.encoding)) {
            (pattern, _) if let Some(fields) = fields => fields.describe(&pattern.unwrap_or_default().format),
            (Some(pattern), _) => pattern.format.replace(char::from(CELL_DELIMITER), " "),
            (None, Some(TimeEncoding::Unix { nanos_per_unit })) => {
                format!("{} since 1970", ["ns", "µs", "ms", "s"][nanos_per_unit.ilog10() as usize / 3])
            }
            _ => "step numbers".into(),
        };
        Ok(Self { kind, times, step, dst_transitions, local_time, format })
    }
}

/// Returns each row's zero-based index within its group, as a step number.
fn number_rows(row_count: usize, groups: &RowGroups) -> Vec<TimeValue> {
    let mut last_times = vec![-NANOS_PER_UNIT; groups.count.max(1)];
    let take_next_time = |row: usize| {
        let time = &mut last_times[groups.get_id(row)];
        *time += NANOS_PER_UNIT;
        *time
    };
    (0..row_count).map(take_next_time).collect()
}

/// Adds to each time the number of periods that brings it nearest to the previous time of its group. The period is a
/// day for times without a date, and a year for dates without a year.
fn unwrap_times(times: &mut [TimeValue], period: TimeValue, groups: &RowGroups) {
    let mut last_times: Vec<Option<TimeValue>> = vec![None; groups.count.max(1)];
    for (row, time) in times.iter_mut().enumerate() {
        let last_time = &mut last_times[groups.get_id(row)];
        *time += last_time.map_or(0, |last| (last - *time + period / 2).div_euclid(period) * period);
        *last_time = Some(*time);
    }
}
