//! Builds a [`Grid`]: selects the time step, assigns the rows to slots, and adds slots for the absent rows.

use super::{
    Grid, Slot, SlotKind, mark_idle_slots,
    regularity::{StepAgreement, follows_wall_clock},
    schedule::Schedule,
};
use crate::{
    data::{
        frame::Frame,
        step_detection::{detect_local_steps, detect_step, is_within_jitter},
        time::{
            DAY, HOUR, MEAN_MONTH, MICROSECOND, MILLISECOND, MINUTE, NANOS_PER_UNIT, TimeKind, TimeValue, count_steps,
            count_whole_months,
        },
    },
    error::{Error, Result},
    limits,
};
use gapweave_compute::{Span, sort};

/// The maximum number of steps that represent the distance between two irregular times.
const MAX_IRREGULAR_STEP_COUNT: TimeValue = 8;
/// A difference of at most this many steps is always a gap, never a discontinuity.
const MIN_GAP_STEP_LIMIT: TimeValue = 200;
/// With a detected step, a gap may have this many steps for each row of its series, up to [`MAX_GAP_STEP_LIMIT`].
const GAP_STEPS_PER_ROW: TimeValue = 10;
/// With a detected step, a difference of more steps than this is always a discontinuity.
const MAX_GAP_STEP_LIMIT: TimeValue = 20_000;
/// With a step that the user set, a difference of more steps than this is always a discontinuity.
const USER_STEP_GAP_LIMIT: TimeValue = 100_000;
/// Between timestamps, a longer difference is a discontinuity if it also exceeds [`MIN_GAP_STEP_LIMIT`] steps.
const MAX_GAP_DURATION: TimeValue = 45 * DAY;
/// In a table with at most this many rows, all differences may be multiples of the model's step by chance.
const MAX_SPARSE_TABLE_ROW_COUNT: usize = 10;
/// The fraction of the time differences that are multiples of the step in a regular table.
const MIN_REGULAR_FRACTION: f64 = 0.75;
/// In a regular table, a series with a smaller fraction consists of events.
const MIN_SERIES_REGULAR_FRACTION: f64 = 0.5;

/// How the gaps of one series become slots.
struct GapRules {
    is_regular: bool,
    /// With a resolution, the new times divide a gap evenly and are rounded to it.
    jitter_resolution: Option<TimeValue>,
    schedule: Option<Schedule>,
}

/// The rows of one series.
struct SeriesRows<'a> {
    /// The frame's row indices, in time order.
    rows: &'a [u32],
    /// The time differences between consecutive `rows`.
    differences: Vec<TimeValue>,
}

impl<'a> SeriesRows<'a> {
    fn new(rows: &'a [u32], get_time: impl Fn(u32) -> TimeValue) -> Self {
        let differences = rows.array_windows().map(|&[earlier, later]| get_time(later) - get_time(earlier)).collect();
        Self { rows, differences }
    }
}

impl Grid {
    /// Builds the grid of `frame`.
    ///
    /// With a model's time kind and step in `model_sampling`, the grid takes that step, and a frame that is
    /// incompatible with it is an error. Otherwise the step is `frame.step`, or is detected from the times.
    pub fn new(frame: &Frame, model_sampling: Option<(TimeKind, TimeValue)>) -> Result<Self> {
        frame.validate()?;
        let mut sorted_rows: Vec<_> = (0..frame.times.len() as u32).collect();
        let get_series = |&row: &u32| frame.series.get(row as usize);
        // In a table with descending times, the first of several rows with equal times is the latest.
        if is_descending(frame) {
            sorted_rows.reverse();
        }
        sort::sort_by_key(&mut sorted_rows, |row| (get_series(row), frame.times[*row as usize]));
        let mut all_series: Vec<_> = (sorted_rows.chunk_by(|a, b| get_series(a) == get_series(b)))
            .map(|rows| SeriesRows::new(rows, |row| frame.times[row as usize]))
            .collect();

        let table_step = (frame.step.or_else(|| detect_step(chain_differences(&all_series))))
            .map(|step| count_whole_months(step, frame.time_kind).map_or(step, |month_count| month_count * MEAN_MONTH));
        let step = match model_sampling {
            Some((model_time_kind, model_step)) => {
                check_time_kind(frame.time_kind, model_time_kind)?;
                table_step.map_or(Ok(()), |table_step| check_step(frame, &all_series, table_step, model_step))?;
                model_step
            }
            None => table_step.unwrap_or(NANOS_PER_UNIT),
        };
        let row_pairs = all_series.iter().flat_map(|series| series.rows.array_windows().copied());
        let follows_wall_clock = follows_wall_clock(frame, step, row_pairs);
        for series in all_series.iter_mut().filter(|_| follows_wall_clock) {
            *series = SeriesRows::new(series.rows, |row| frame.local_time.to_local(frame.times[row as usize]));
        }
        let mut grid = Self {
            time_kind: frame.time_kind,
            step,
            is_regular: frame.step.is_some() || are_times_regular(&all_series, step, frame.time_kind),
            sequences: vec![],
            slots: Vec::with_capacity(sorted_rows.len()),
            slot_indices: vec![0; sorted_rows.len()],
            steps: vec![],
            last_sequence_indices: vec![],
            sorted_rows: None,
            local_time: frame.local_time.clone(),
            follows_wall_clock,
            has_schedule: false,
        };
        for series in &all_series {
            grid.append_series(frame, series)?;
        }
        grid.sorted_rows = (grid.count_slots(SlotKind::Observed) < sorted_rows.len()).then_some(sorted_rows);
        Ok(grid)
    }

    /// Appends the slots and sequences of one series.
    fn append_series(&mut self, frame: &Frame, SeriesRows { rows, differences }: &SeriesRows) -> Result<()> {
        let is_step_user_set = frame.step.is_some();
        let is_series_regular = || {
            StepAgreement::default()
                .add_series(differences, self.step)
                .is_regular(MIN_SERIES_REGULAR_FRACTION, self.time_kind)
        };
        let is_regular =
            self.is_regular && (is_step_user_set || rows.len() == frame.times.len() || is_series_regular());
        let local_steps = match is_regular && !is_step_user_set {
            true => detect_local_steps(differences, self.step),
            false => vec![self.step; differences.len()],
        };
        let mut rules = GapRules { is_regular, jitter_resolution: None, schedule: None };
        if !is_step_user_set {
            rules.jitter_resolution = detect_jitter_resolution(differences, &local_steps, self.step);
            if is_regular && self.time_kind == TimeKind::Timestamps {
                let local_times = rows.iter().map(|&row| frame.local_time.to_local(frame.times[row as usize]));
                rules.schedule = Schedule::detect(local_times, local_steps.iter().copied().max().unwrap_or(self.step));
            }
        }
        self.has_schedule |= rules.schedule.is_some();

        let mut step = local_steps.first().copied().unwrap_or(self.step);
        for (index, &row) in rows.iter().enumerate() {
            let slot = Slot { time: self.compute_slot_time(frame, row), source_row: row, kind: SlotKind::Observed };
            if index > 0 {
                let previous_index = self.slots.len() - 1;
                let previous_slot = self.slots[previous_index];
                let previous_step = std::mem::replace(&mut step, local_steps[index - 1]);
                let step_count = count_slot_steps(
                    self.to_step_clock(slot.time) - self.to_step_clock(previous_slot.time),
                    step,
                    is_regular,
                );
                if step_count == 0 {
                    self.slots[previous_index].source_row = row.max(previous_slot.source_row);
                    self.slot_indices[row as usize] = previous_index as u32;
                    continue;
                }
                if step != previous_step || self.is_discontinuity(step_count, step, rows.len(), is_step_user_set) {
                    self.end_sequence(previous_step);
                } else {
                    limits::check_slot_count(
                        self.slots.len() + step_count as usize,
                        frame.times.len(),
                        frame.columns.len(),
                    )?;
                    self.append_gap_slots(slot, step_count, step, &rules);
                }
            }
            self.slot_indices[row as usize] = self.slots.len() as u32;
            self.slots.push(slot);
        }
        self.last_sequence_indices.push(self.sequences.len());
        self.end_sequence(step);
        Ok(())
    }

    /// Records the slots after the previous sequence as a sequence with the given `step`.
    fn end_sequence(&mut self, step: TimeValue) {
        let start = self.sequences.last().map_or(0, |sequence| sequence.end);
        self.sequences.push(Span { start, end: self.slots.len() });
        self.steps.push(step);
    }

    /// Returns the time of `row`, rounded to a multiple of the step if the user set one. The multiples count from
    /// midnight, so inserted rows get round times.
    fn compute_slot_time(&self, frame: &Frame, row: u32) -> TimeValue {
        let time = frame.times[row as usize];
        match frame.step {
            Some(step) if step < MEAN_MONTH => {
                self.to_frame_time((self.to_step_clock(time) + step / 2).div_euclid(step) * step, time)
            }
            _ => time,
        }
    }

    /// Appends the slots between the last slot and `next_slot`, which is `step_count` steps later.
    fn append_gap_slots(&mut self, next_slot: Slot, step_count: TimeValue, step: TimeValue, rules: &GapRules) {
        let (gap_start, previous_slot) = (self.slots.len(), self.slots[self.slots.len() - 1]);
        let gap_duration = next_slot.time - previous_slot.time;
        let kind = if rules.is_regular { SlotKind::Inserted } else { SlotKind::Padding };
        let source_row = next_slot.source_row.min(previous_slot.source_row);
        for offset in 1..step_count {
            let time = match rules.jitter_resolution.filter(|_| count_whole_months(step, self.time_kind).is_none()) {
                Some(resolution) => {
                    previous_slot.time + count_steps(gap_duration * offset / step_count, resolution) * resolution
                }
                None => self.advance(previous_slot.time, offset, step),
            };
            self.slots.push(Slot { time, source_row, kind });
        }
        if let Some(schedule) = &rules.schedule {
            mark_idle_slots(&mut self.slots[gap_start..], schedule, &self.local_time, true);
        }
    }

    /// Returns whether `step_count` steps in a series of `row_count` rows are too long to be a gap. Such a difference
    /// comes from an interruption of the recording or from an erroneous time.
    fn is_discontinuity(
        &self,
        step_count: TimeValue,
        step: TimeValue,
        row_count: usize,
        is_step_user_set: bool,
    ) -> bool {
        let exceeds_max_duration = self.time_kind == TimeKind::Timestamps && step_count * step > MAX_GAP_DURATION;
        let max_step_count = match is_step_user_set {
            true => USER_STEP_GAP_LIMIT,
            false => (GAP_STEPS_PER_ROW * row_count as TimeValue).clamp(MIN_GAP_STEP_LIMIT, MAX_GAP_STEP_LIMIT),
        };
        exceeds_max_duration && step_count > MIN_GAP_STEP_LIMIT || step_count > max_step_count
    }
}

fn chain_differences(all_series: &[SeriesRows]) -> impl Iterator<Item = TimeValue> {
    all_series.iter().flat_map(|series| &series.differences).copied()
}

/// Returns the number of slots that a time `difference` advances. Distinct irregular times never share a slot.
fn count_slot_steps(difference: TimeValue, step: TimeValue, is_regular: bool) -> TimeValue {
    let step_count = count_steps(difference, step).max(0);
    if is_regular { step_count } else { step_count.clamp((difference > 0).into(), MAX_IRREGULAR_STEP_COUNT) }
}

/// Returns the unit to which jittered times are rounded, or `None` if at least 80% of the `differences` are exact
/// multiples of their `local_steps`.
fn detect_jitter_resolution(
    differences: &[TimeValue],
    local_steps: &[TimeValue],
    nominal_step: TimeValue,
) -> Option<TimeValue> {
    let exact_count = differences.iter().zip(local_steps).filter(|&(difference, step)| difference % step == 0).count();
    (5 * exact_count < 4 * differences.len()).then(|| {
        ([DAY, HOUR, MINUTE, NANOS_PER_UNIT, MILLISECOND, MICROSECOND].into_iter())
            .find(|&unit| unit < nominal_step && differences.iter().all(|difference| difference % unit == 0))
            .unwrap_or(1)
    })
}

fn are_times_regular(all_series: &[SeriesRows], nominal_step: TimeValue, time_kind: TimeKind) -> bool {
    let add_series = |sum: StepAgreement, series: &SeriesRows| sum.add_series(&series.differences, nominal_step);
    all_series.iter().fold(StepAgreement::default(), add_series).is_regular(MIN_REGULAR_FRACTION, time_kind)
}

/// Returns whether the time decreases between adjacent rows of one series more often than it increases.
fn is_descending(frame: &Frame) -> bool {
    let rows = (1..frame.times.len()).filter(|&row| frame.get_series_index(row) == frame.get_series_index(row - 1));
    let sign_sum: TimeValue = rows.map(|row| (frame.times[row] - frame.times[row - 1]).signum()).sum();
    // If the series are interleaved, no adjacent rows share a series, so the first and last times decide.
    sign_sum < 0 || sign_sum == 0 && frame.times[0] > frame.times[frame.times.len() - 1]
}

fn check_time_kind(table_time_kind: TimeKind, model_time_kind: TimeKind) -> Result<()> {
    if table_time_kind == model_time_kind {
        return Ok(());
    }
    let [actual, expected] = [table_time_kind, model_time_kind].map(|time_kind| match time_kind {
        TimeKind::Steps => "step numbers",
        TimeKind::Timestamps => "timestamps",
    });
    Err(Error::schema_mismatch(format!("the table's times are {actual}, expected {expected}")))
}

/// Fails unless the table, whose own step is `table_step`, can be placed on a grid with `model_step`.
fn check_step(frame: &Frame, all_series: &[SeriesRows], table_step: TimeValue, model_step: TimeValue) -> Result<()> {
    let is_compatible = match frame.step {
        Some(_) => table_step == model_step,
        // A few rows may be several steps apart by chance; a larger table of such rows has a different step.
        None if table_step % model_step == 0 => {
            table_step == model_step
                || frame.times.len() <= MAX_SPARSE_TABLE_ROW_COUNT
                || chain_differences(all_series).any(|difference| difference == model_step)
        }
        None if are_times_regular(all_series, table_step, frame.time_kind) => is_within_jitter(table_step, model_step),
        None => (model_step / 4..model_step * 4).contains(&table_step),
    };
    if is_compatible {
        return Ok(());
    }
    let [actual, expected] = [table_step, model_step].map(|step| frame.time_kind.format_step(step));
    let error = Error::schema_mismatch(format!("the table's time step is {actual}, expected {expected}"));
    Err(if frame.step.is_some() { error.with_option("step") } else { error })
}
