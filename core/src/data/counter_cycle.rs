//! Detects whether a counter resets on a schedule, or wraps around at a fixed value.

use super::{
    grid::Grid,
    local_time::{CalendarPeriod, LocalTime},
    time::{DAY, HOUR, TimeKind, TimeValue},
};
use gapweave_compute::{Span, sort};

const SCHEDULES: [CalendarPeriod; 5] = [
    CalendarPeriod::Months(12),
    CalendarPeriod::Months(1),
    CalendarPeriod::Fixed(7 * DAY),
    CalendarPeriod::Fixed(DAY),
    CalendarPeriod::Fixed(HOUR),
];
/// A cycle requires this many resets between adjacent readings. One suffices at the start of a day or a longer period.
const MIN_RESET_COUNT: usize = 2;

/// The regularity of a counter's decreases in one table.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum CounterCycle {
    /// The counter resets at unpredictable times, or never.
    #[default]
    None,
    /// The counter wraps from this value to zero.
    Wrap(f64),
    /// The counter restarts from zero at each of these rows, which are in ascending order.
    Schedule(Vec<usize>),
}

/// Two consecutive readings.
#[derive(Clone, Copy)]
struct Transition {
    start_slot: usize,
    end_slot: usize,
    start_value: f64,
    end_value: f64,
}

impl Transition {
    fn is_adjacent(&self) -> bool {
        self.end_slot == self.start_slot + 1
    }

    fn is_decrease(&self) -> bool {
        self.end_value < self.start_value
    }
}

impl CounterCycle {
    /// Returns the same cycle for a copy of some of the rows, in which a schedule's resets are where `readings` decrease.
    pub fn transfer(&self, readings: &[f64], sequences: &[Span]) -> Self {
        let Self::Schedule(_) = self else { return self.clone() };
        Self::Schedule(
            list_transitions(readings, sequences)
                .iter()
                .filter(|step| step.is_decrease())
                .map(|step| step.end_slot)
                .collect(),
        )
    }

    /// `readings` are a counter's, by slot.
    pub fn detect(readings: &[f64], grid: &Grid, local_time: &LocalTime) -> Self {
        let transitions = list_transitions(readings, &grid.sequences);
        let resets: Vec<_> =
            transitions.iter().copied().filter(|step| step.is_decrease() && step.is_adjacent()).collect();
        if resets.is_empty() {
            return Self::None;
        }
        let schedules = SCHEDULES.into_iter().filter(|_| grid.time_kind == TimeKind::Timestamps);
        (schedules.filter_map(|period| match_schedule(period, &transitions, &resets, grid, local_time)).next())
            .map(Self::Schedule)
            .or_else(|| detect_modulus(&transitions, &resets).map(Self::Wrap))
            .unwrap_or_default()
    }
}

fn list_transitions(readings: &[f64], sequences: &[Span]) -> Vec<Transition> {
    let mut transitions = vec![];
    for &sequence in sequences {
        let slots: Vec<_> = sequence.into_iter().filter(|&slot| !readings[slot].is_nan()).collect();
        transitions.extend(slots.array_windows().map(|&[start_slot, end_slot]| Transition {
            start_slot,
            end_slot,
            start_value: readings[start_slot],
            end_value: readings[end_slot],
        }));
    }
    transitions
}

/// Returns the slots at which `period` restarts, if the counter decreases only there, and does so whenever it can.
fn match_schedule(
    period: CalendarPeriod,
    transitions: &[Transition],
    resets: &[Transition],
    grid: &Grid,
    local_time: &LocalTime,
) -> Option<Vec<usize>> {
    let get_local_time = |slot: usize| local_time.to_local(grid.slots[slot].time);
    // The phase is rounded down to a step, so that jitter does not move a reset to the next row.
    let first_reset = get_local_time(resets[0].end_slot);
    let phase = (first_reset - period.find_start(first_reset, 0)) / grid.step * grid.step;
    let find_start = |slot: usize| -> TimeValue { period.find_start(get_local_time(slot) - phase + grid.step / 4, 0) };
    let crosses_start = |transition: &Transition| find_start(transition.start_slot) != find_start(transition.end_slot);
    let is_calendar_start = phase == 0 && period != CalendarPeriod::Fixed(HOUR);
    if resets.len() < MIN_RESET_COUNT && !is_calendar_start || !resets.iter().all(crosses_start) {
        return None;
    }
    let max_increment = find_max_increment(transitions);
    let is_consistent = |transition: &Transition| match crosses_start(transition) {
        true => transition.is_decrease() || !transition.is_adjacent() || transition.end_value <= max_increment,
        false => !transition.is_decrease(),
    };
    transitions.iter().all(is_consistent).then(|| {
        let slots = grid.sequences.iter().flat_map(|sequence| sequence.start + 1..sequence.end);
        slots.filter(|&slot| find_start(slot) != find_start(slot - 1)).collect()
    })
}

/// Returns the modulus, if every reset is an ordinary increment past one value that no reading reaches.
fn detect_modulus(transitions: &[Transition], resets: &[Transition]) -> Option<f64> {
    let max_reading = transitions.iter().map(|transition| transition.start_value).fold(0.0, f64::max);
    let max_increment = find_max_increment(transitions);
    let mut increments: Vec<_> = iter_increments(transitions).collect();
    sort::sort_floats(&mut increments);
    let median_increment = *increments.get(increments.len() / 2)?;
    let mut moduli: Vec<_> =
        resets.iter().map(|reset| reset.start_value + median_increment - reset.end_value).collect();
    sort::sort_floats(&mut moduli);
    let is_near_maximum = |reset: &Transition| max_reading - reset.start_value + reset.end_value <= 1.5 * max_increment;
    let is_wrap = resets.len() >= MIN_RESET_COUNT && resets.iter().all(is_near_maximum);
    is_wrap.then(|| moduli[moduli.len() / 2].max(max_reading.next_up()))
}

fn iter_increments(transitions: &[Transition]) -> impl Iterator<Item = f64> {
    let increases = transitions.iter().filter(|transition| transition.is_adjacent() && !transition.is_decrease());
    increases.map(|transition| transition.end_value - transition.start_value)
}

fn find_max_increment(transitions: &[Transition]) -> f64 {
    iter_increments(transitions).fold(0.0, f64::max)
}
