//! The time grid of a frame: one slot for each time step of each series, including the steps that have no row.

mod build;
mod regularity;
mod row_order;
mod schedule;

use std::ops::Range;

pub use row_order::{Row, RowRef};

use self::schedule::Schedule;
use super::{
    aggregation::Aggregation,
    find_span_index,
    local_time::LocalTime,
    time::{DAY, TimeKind, TimeValue, add_steps},
};
use crate::error::Result;
use gapweave_compute::{Span, create_span, get_length};

/// The mapping between a frame's rows and time steps.
#[derive(Clone)]
pub struct Grid {
    /// Whether the times are timestamps or step numbers.
    pub time_kind: TimeKind,
    /// The nominal time step. A sequence may have another; see `steps`.
    pub step: TimeValue,
    /// Whether the times are multiples of a step, or the user set the step. An irregular grid inserts no rows.
    pub is_regular: bool,
    /// The consecutive slot ranges of the sequences. A new series, a discontinuity or a change of step starts one.
    pub sequences: Vec<Span>,
    /// The slots, by series and then by time.
    pub slots: Vec<Slot>,
    /// The slot index of each of the frame's rows. Rows of one series and time step share a slot.
    pub slot_indices: Vec<u32>,
    /// The time step of each sequence.
    pub steps: Vec<TimeValue>,
    /// The index of the last sequence of each series.
    pub last_sequence_indices: Vec<usize>,
    /// The frame's row indices, sorted by series and time. They are stored only if some rows share a slot.
    sorted_rows: Option<Vec<u32>>,
    /// The frame's wall clock, which defines nights and weekends.
    local_time: LocalTime,
    /// Whether steps are counted on that clock, so that a step of a day may last 23 or 25 hours.
    follows_wall_clock: bool,
    /// Whether some series is idle at recurring times, such as nights or weekends, at which it gains no rows.
    pub has_schedule: bool,
}

/// One time step of one series. The layout is packed because there is a slot for every row.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct Slot {
    /// The time of the slot.
    pub time: TimeValue,
    /// The frame's last row in this slot or, if there is none, the row that precedes the slot in the file.
    source_row: u32,
    /// The origin of the slot.
    pub kind: SlotKind,
}

/// The origin of a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotKind {
    /// The frame has at least one row at this time step.
    Observed,
    /// The frame has no row at this time step, and the output gets one.
    Inserted,
    /// The slot represents the distance between irregular times or an idle period, and never becomes an output row.
    Padding,
}

impl Grid {
    /// Removes the padding slots, for a model that has time-delta features.
    pub fn without_padding(mut self) -> Self {
        let is_retained = |slot: &Slot| slot.kind != SlotKind::Padding;
        let cumulative_counts = self.slots.iter().scan(0, |retained_count, slot| {
            *retained_count += usize::from(is_retained(slot));
            Some(*retained_count)
        });
        let new_indices: Vec<_> = [0].into_iter().chain(cumulative_counts).collect();
        self.slots.retain(is_retained);
        self.slot_indices.iter_mut().for_each(|index| *index = new_indices[*index as usize] as u32);
        for sequence in &mut self.sequences {
            *sequence = Span { start: new_indices[sequence.start], end: new_indices[sequence.end] };
        }
        self
    }

    /// Appends `row_counts[series]` inserted slots to each series, with padding for the idle periods between them.
    /// `check_slot_count` limits the total number of slots.
    pub fn extend(&mut self, row_counts: &[usize], check_slot_count: impl Fn(usize) -> Result<()>) -> Result<()> {
        let (mut slots, mut sequences, mut new_indices, mut series_start) = (vec![], vec![], vec![], 0);
        let mut extensions = self.last_sequence_indices.iter().zip(row_counts).peekable();
        for (sequence_index, &sequence) in self.sequences.iter().enumerate() {
            let (new_start, last_slot) = (slots.len(), self.slots[sequence.end - 1]);
            new_indices.extend(new_start as u32..(new_start + get_length(sequence)) as u32);
            slots.extend(&self.slots[sequence]);
            if let Some((_, &row_count)) = extensions.next_if(|&(&last_index, _)| last_index == sequence_index) {
                let step = self.steps[sequence_index];
                let series_slots = &self.slots[std::mem::replace(&mut series_start, sequence.end)..sequence.end];
                let observed_times = (series_slots.iter().filter(|slot| slot.kind == SlotKind::Observed))
                    .map(|slot| self.local_time.to_local(slot.time));
                let schedule = self.has_schedule.then(|| Schedule::detect(observed_times, step)).flatten();
                let check_count = |count: usize| check_slot_count(slots.len() + count);
                let future_slots = self.list_future_slots(last_slot, step, row_count, schedule, check_count)?;
                slots.extend(future_slots);
            }
            sequences.push(create_span(new_start, slots.len() - new_start));
        }
        (self.slots, self.sequences) = (slots, sequences);
        self.slot_indices.iter_mut().for_each(|index| *index = new_indices[*index as usize]);
        Ok(())
    }

    /// Returns the slots after `last_slot`, up to the one that is the `row_count`th row.
    fn list_future_slots(
        &self,
        last_slot: Slot,
        step: TimeValue,
        row_count: usize,
        schedule: Option<Schedule>,
        check_slot_count: impl Fn(usize) -> Result<()>,
    ) -> Result<Vec<Slot>> {
        let list_slots = |count: usize| -> Result<Vec<_>> {
            check_slot_count(count)?;
            let times = (1..=count as TimeValue).map(|step_count| self.advance(last_slot.time, step_count, step));
            Ok(times.map(|time| Slot { time, kind: SlotKind::Inserted, ..last_slot }).collect())
        };
        let Some(schedule) = schedule.filter(|_| row_count > 0) else { return list_slots(row_count) };
        let mut slot_count = row_count;
        loop {
            let mut slots = list_slots(slot_count)?;
            mark_idle_slots(&mut slots, &schedule, &self.local_time, false);
            let mut row_indices = (0..slot_count).filter(|&index| slots[index].kind == SlotKind::Inserted).peekable();
            // The last weeks have too few rows to show a usual time.
            if row_indices.peek().is_none() && slot_count as TimeValue * step > 14 * DAY {
                return list_slots(row_count);
            }
            if let Some(last_index) = row_indices.nth(row_count - 1) {
                slots.truncate(last_index + 1);
                return Ok(slots);
            }
            slot_count *= 2;
        }
    }

    /// Converts a frame's `time` to the clock on which steps are counted.
    fn to_step_clock(&self, time: TimeValue) -> TimeValue {
        if self.follows_wall_clock { self.local_time.to_local(time) } else { time }
    }

    /// Reverses [`Self::to_step_clock`] for a time close to the frame's `nearby_time`.
    fn to_frame_time(&self, time: TimeValue, nearby_time: TimeValue) -> TimeValue {
        if self.follows_wall_clock { self.local_time.to_frame_time(time, nearby_time) } else { time }
    }

    /// Returns the frame's time `step_count` steps after `time`.
    fn advance(&self, time: TimeValue, step_count: TimeValue, step: TimeValue) -> TimeValue {
        self.to_frame_time(add_steps(self.to_step_clock(time), step_count, step, self.time_kind), time)
    }

    /// Reduces a frame column's `values` to one value per slot, which is NaN if the slot has no reading.
    pub fn aggregate(&self, values: &[f64], aggregation: Aggregation) -> Vec<f64> {
        let mut slot_values = vec![f64::NAN; self.slots.len()];
        let Some(sorted_rows) = &self.sorted_rows else {
            self.slot_indices.iter().zip(values).for_each(|(&slot, &value)| slot_values[slot as usize] = value);
            return slot_values;
        };
        for rows in sorted_rows.chunk_by(|&a, &b| self.slot_indices[a as usize] == self.slot_indices[b as usize]) {
            let readings = rows.iter().map(|&row| values[row as usize]).filter(|value| !value.is_nan());
            slot_values[self.slot_indices[rows[0] as usize] as usize] = aggregation.reduce(readings);
        }
        slot_values
    }

    /// Sorts a frame column's `values` by series and time, or returns `None` if no rows share a slot.
    pub(super) fn sort_unaggregated(&self, values: &[f64]) -> Option<UnaggregatedColumn> {
        let sorted_rows = self.sorted_rows.as_ref()?;
        let count_rows_before =
            |slot| sorted_rows.partition_point(|&row| (self.slot_indices[row as usize] as usize) < slot);
        let to_row_range =
            |slots: &Span| Span { start: count_rows_before(slots.start), end: count_rows_before(slots.end) };
        Some(UnaggregatedColumn {
            values: sorted_rows.iter().map(|&row| values[row as usize]).collect(),
            sequences: self.sequences.iter().map(to_row_range).collect(),
        })
    }

    /// Carries each of `slot_values` forward over the NaN slots after it, across the sequences of one series.
    pub fn forward_fill(&self, slot_values: &[f64]) -> Vec<f64> {
        let (mut filled, mut series_start) = (slot_values.to_vec(), 0);
        for series_end in self.last_sequence_indices.iter().map(|&index| self.sequences[index].end) {
            for slot in (series_start + 1..series_end).filter(|&slot| slot_values[slot].is_nan()) {
                filled[slot] = filled[slot - 1];
            }
            series_start = series_end;
        }
        filled
    }

    /// Returns the time range of consecutive slots of one sequence. Each slot lasts one step, regardless of jitter.
    pub fn get_period(&self, slot_range: Span) -> Range<TimeValue> {
        let start_time = self.slots[slot_range.start].time;
        let step = self.steps[find_span_index(&self.sequences, slot_range.start)];
        match self.is_regular {
            true => start_time..add_steps(start_time, get_length(slot_range) as TimeValue, step, self.time_kind),
            false => start_time..self.slots[slot_range.end - 1].time + step,
        }
    }

    /// Counts the slots of the given `kind`.
    pub fn count_slots(&self, kind: SlotKind) -> usize {
        self.slots.iter().filter(|slot| slot.kind == kind).count()
    }
}

/// Turns the consecutive `slots` after a row into padding where `schedule` has no row.
fn mark_idle_slots(slots: &mut [Slot], schedule: &Schedule, clock: &LocalTime, ends_at_row: bool) {
    let times: Vec<_> = slots.iter().map(|slot| clock.to_local(slot.time)).collect();
    let idle_slots = slots.iter_mut().zip(schedule.select_rows(&times, ends_at_row)).filter(|(_, is_row)| !is_row);
    idle_slots.for_each(|(slot, _)| slot.kind = SlotKind::Padding);
}

/// Every row of a column, including the rows that share a slot.
pub(super) struct UnaggregatedColumn {
    /// The values, sorted by series and time.
    pub values: Vec<f64>,
    /// The range of each of the grid's sequences in `values`.
    pub sequences: Vec<Span>,
}
