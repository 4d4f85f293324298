//! Splits each series into calendar periods of its wall clock.

use crate::{
    data::{CalendarDuration, CalendarPeriod, Frame, Grid, PeriodRow, TimeValue},
    error::{Error, Result},
};
use gapweave_compute::{Span, create_span};

/// A period that is at most this long is distinct from its repetition when daylight saving ends.
const MAX_REPEATABLE_DURATION: TimeValue = 3600 * crate::data::NANOS_PER_UNIT;

pub struct Period {
    pub row: PeriodRow,
    pub slots: Span,
}

/// Returns the periods that have a slot, by series and then by time. `every` is a duration or `all`.
pub fn split_into_periods(frame: &Frame, grid: &Grid, every: &str) -> Result<Vec<Period>> {
    let period = parse_period(grid, every).map_err(|error| error.with_option("every"))?;
    let local_time = &frame.local_time;
    let find_range = |time: TimeValue, period: CalendarPeriod| {
        let start = period.find_start(local_time.to_local(time), 0);
        if let CalendarPeriod::Fixed(duration @ ..=MAX_REPEATABLE_DURATION) = period {
            let start = start - local_time.get_offset(time);
            return start..start + duration;
        }
        local_time.to_frame_time(start, time)..local_time.to_frame_time(period.find_start(start, 1), time).max(time + 1)
    };
    let (mut periods, mut start_slot) = (vec![], 0);
    for series_end in grid.last_sequence_indices.iter().map(|&index| grid.sequences[index].end) {
        let series_end_time = grid.get_period(create_span(series_end - 1, 1)).end;
        while start_slot < series_end {
            let time = grid.slots[start_slot].time;
            let range = period.map_or(time..series_end_time, |period| find_range(time, period));
            let slot_count = grid.slots[start_slot..series_end].partition_point(|slot| { slot.time } < range.end);
            let slots = create_span(start_slot, slot_count);
            let covered: TimeValue = (grid.sequences[crate::data::find_span_index(&grid.sequences, slots.start)..]
                .iter())
            .take_while(|sequence| sequence.start < slots.end)
            .map(|sequence| {
                grid.get_period(Span { start: sequence.start.max(slots.start), end: sequence.end.min(slots.end) })
            })
            .map(|times| times.end - times.start)
            .sum();
            let coverage = (1e4 * covered as f64 / (range.end - range.start) as f64).round().min(1e4) / 1e4;
            let source_row = grid.resolve_row(frame, grid.get_row_ref(start_slot)).source;
            periods.push(Period { row: PeriodRow { start: range.start, source_row, coverage }, slots });
            start_slot = slots.end;
        }
    }
    Ok(periods)
}

/// Returns `None` for `all`.
fn parse_period(grid: &Grid, every: &str) -> Result<Option<CalendarPeriod>> {
    if every.trim().eq_ignore_ascii_case("all") {
        return Ok(None);
    }
    let duration = CalendarDuration::parse(every, grid.time_kind)?;
    if duration.to_mean_duration() < grid.step {
        let step = grid.time_kind.format_step(grid.step);
        return Err(Error::invalid_option(format!("--every must be at least the time step of {step}, got {every:?}")));
    }
    let message = || format!("--every must be whole months or a fixed duration, got {every:?}");
    duration.to_period().map(Some).ok_or_else(|| Error::invalid_option(message()))
}
