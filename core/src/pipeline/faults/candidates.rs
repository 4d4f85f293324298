//! Finds the readings that may be spikes, stuck or dropouts, from each sensor's own readings.

use crate::{
    data::{FaultKind, Kind, Sensor},
    math::select_quantile,
    pipeline::aligned::AlignedFrame,
    screening::RejectionCause,
};
use gapweave_compute::{Span, create_span, parallel, sort};

/// A spike is compared with the median of this many readings on each side.
const NEIGHBOR_COUNT: usize = 3;
/// A spike's height exceeds a jump, which is the 90th percentile of the sensor's changes, by this factor.
const MIN_SPIKE_RATIO: f64 = 2.0;
/// It also exceeds, by this factor, the third largest change among this many readings on each side. Sunshine under
/// passing clouds has real peaks.
const MIN_LOCAL_SPIKE_RATIO: f64 = 1.4;
const LOCAL_READING_COUNT: usize = 9;
const MIN_STUCK_LENGTH: usize = 6;
/// A stuck run is at least this many times as long as the 99th percentile of the sensor's runs.
const STUCK_LENGTH_RATIO: usize = 3;
/// The expected number of runs of its length is below this, if repeats are independent.
const MAX_EXPECTED_RUN_COUNT: f64 = 1e-4;
/// A value with this many long runs, such as no rain or full power, is a normal resting value.
const RESTING_RUN_COUNT: usize = 5;

pub struct Candidate {
    pub sensor: usize,
    pub slots: Span,
    pub kind: FaultKind,
    /// The reading of each of `slots`, or NaN.
    pub readings: Vec<f64>,
    /// Whether it is a fault whatever the model predicts.
    pub is_certain: bool,
    /// Whether it is a peak of a volatile period. That is never a fault, but would widen the intervals that test others.
    pub is_volatile: bool,
}

#[derive(Clone, Copy)]
struct Reading {
    slot: usize,
    value: f64,
}

/// Removes the candidates of the sensors that `is_selected` accepts from `aligned`, and returns them by sensor. They
/// include the gross outliers and the false drops that screening has removed already.
pub fn mask_candidates(aligned: &mut AlignedFrame, is_selected: &(dyn Fn(usize) -> bool + Sync)) -> Vec<Candidate> {
    let AlignedFrame { frame, grid, schema, column_indices, readings, rejections, .. } = aligned;
    let candidates = parallel::map(readings.iter_mut().enumerate(), |(index, column)| {
        let (sensor, mut candidates) = (&schema.sensors[index], vec![]);
        let Some(column_index) = column_indices[index].filter(|_| is_selected(index) && !sensor.is_action) else {
            return candidates;
        };
        for rejection in &rejections[column_index] {
            let kind = match rejection.cause {
                RejectionCause::GrossOutlier if frame.columns[column_index].values[rejection.row] != 0.0 => {
                    FaultKind::Spike
                }
                RejectionCause::GrossOutlier | RejectionCause::FalseDrop => FaultKind::Dropout,
                RejectionCause::QualityCode => continue,
            };
            let slots = create_span(grid.slot_indices[rejection.row] as usize, 1);
            let readings = vec![frame.columns[column_index].values[rejection.row]];
            candidates.push(Candidate { sensor: index, slots, kind, readings, is_certain: true, is_volatile: false });
        }
        for kind in [FaultKind::Dropout, FaultKind::Stuck, FaultKind::Spike] {
            let list_readings = |&slots: &Span| {
                let readings = slots.into_iter().map(|slot| Reading { slot, value: column[slot] });
                readings.filter(|reading| !reading.value.is_nan()).collect()
            };
            let sequences: Vec<Vec<_>> = grid.sequences.iter().map(list_readings).collect();
            let mut volatile_slots = vec![];
            let spans = match (kind, &sensor.kind) {
                (FaultKind::Dropout, Kind::Continuous) => find_dropouts(sensor, &sequences),
                (FaultKind::Stuck, Kind::Continuous | Kind::Angle { .. }) => find_stuck_runs(&sequences),
                (FaultKind::Spike, Kind::Continuous) => find_spikes(sensor, &sequences, &mut volatile_slots),
                _ => vec![],
            };
            for slots in spans {
                candidates.push(Candidate {
                    sensor: index,
                    slots,
                    kind,
                    readings: column[slots].to_vec(),
                    is_certain: false,
                    is_volatile: volatile_slots.binary_search(&slots.start).is_ok(),
                });
                column[slots].fill(f64::NAN);
            }
        }
        sort::sort_by_key(&mut candidates, |candidate| candidate.slots.start);
        candidates
    });
    candidates.into_iter().flatten().collect()
}

fn get_slots(run: &[Reading]) -> Span {
    Span { start: run[0].slot, end: run[run.len() - 1].slot + 1 }
}

/// Returns the size above which a change is a jump.
fn compute_min_jump(sensor: &Sensor, sequences: &[Vec<Reading>]) -> f64 {
    let pairs = sequences.iter().flat_map(|readings| readings.array_windows());
    let mut changes: Vec<_> = pairs.map(|[a, b]| (b.value - a.value).abs()).filter(|&change| change > 0.0).collect();
    if changes.is_empty() { sensor.scaler.raw_std } else { select_quantile(&mut changes, 0.9) }
}

/// Finds the readings that are far outside the medians of their neighbours on both sides. A level shift is no spike.
/// Those that do not stand out from the nearby changes are also appended to `volatile_slots`.
fn find_spikes(sensor: &Sensor, sequences: &[Vec<Reading>], volatile_slots: &mut Vec<usize>) -> Vec<Span> {
    // An intermittent sensor, such as a rain gauge, has real isolated peaks.
    let is_intermittent = sensor.is_intermittent(sequences.iter().flatten().map(|reading| reading.value));
    let (min_height, mut spikes) = (MIN_SPIKE_RATIO * compute_min_jump(sensor, sequences), vec![]);
    for readings in sequences.iter().filter(|readings| !is_intermittent && readings.len() > 2 * NEIGHBOR_COUNT) {
        for (index, &Reading { slot, value }) in readings.iter().enumerate() {
            let before = compute_median(&readings[index.saturating_sub(NEIGHBOR_COUNT)..index]);
            let after = compute_median(&readings[index + 1..readings.len().min(index + 1 + NEIGHBOR_COUNT)]);
            let [before, after] = [before.or(after), after.or(before)].map(|median| median.unwrap_or(value));
            let height = (value - value.clamp(before.min(after), before.max(after))).abs();
            if height > min_height {
                let is_volatile = height <= MIN_LOCAL_SPIKE_RATIO * compute_local_jump(readings, index);
                volatile_slots.extend(is_volatile.then_some(slot));
                spikes.push(create_span(slot, 1));
            }
        }
    }
    spikes
}

/// Returns the third largest change around the reading at `index`. One other spike accounts for the two larger ones.
fn compute_local_jump(readings: &[Reading], index: usize) -> f64 {
    let before = &readings[index.saturating_sub(LOCAL_READING_COUNT)..index];
    let after = &readings[index + 1..readings.len().min(index + 1 + LOCAL_READING_COUNT)];
    let pairs = before.array_windows().chain(after.array_windows());
    let mut changes: Vec<_> = pairs.map(|[a, b]| (b.value - a.value).abs()).collect();
    sort::sort_by(&mut changes, |a, b| b.total_cmp(a));
    changes.get(2).copied().unwrap_or(0.0)
}

fn compute_median(readings: &[Reading]) -> Option<f64> {
    let mut values = [0.0; NEIGHBOR_COUNT];
    values.iter_mut().zip(readings).for_each(|(value, reading)| *value = reading.value);
    (!readings.is_empty()).then(|| select_quantile(&mut values[..readings.len()], 0.5))
}

/// Finds the runs of zeros that start and end with a jump.
fn find_dropouts(sensor: &Sensor, sequences: &[Vec<Reading>]) -> Vec<Span> {
    let (min_jump, mut dropouts, mut gradual_count) = (compute_min_jump(sensor, sequences), vec![], 0);
    for readings in sequences {
        let runs: Vec<_> = readings.chunk_by(|a, b| (a.value == 0.0) == (b.value == 0.0)).collect();
        for [before, run, after] in runs.array_windows().filter(|[_, run, _]| run[0].value == 0.0) {
            match before[before.len() - 1].value.abs().min(after[0].value.abs()) > min_jump {
                true => dropouts.push(get_slots(run)),
                false => gradual_count += 1,
            }
        }
    }
    // In a sensor that often reaches zero gradually, one reading of zero is no more than a spike.
    dropouts.retain(|slots| gradual_count < RESTING_RUN_COUNT || slots.end - slots.start > 1);
    dropouts
}

/// Finds all but the first reading of each run of one value that is far longer than the sensor's other runs make
/// likely.
fn find_stuck_runs(sequences: &[Vec<Reading>]) -> Vec<Span> {
    let mut runs: Vec<_> = sequences.iter().flat_map(|readings| readings.chunk_by(|a, b| a.value == b.value)).collect();
    sort::sort_by_key(&mut runs, |run| run.len());
    let typical_runs = &runs[..runs.len() * 99 / 100];
    let Some(max_typical_length) = typical_runs.last().map(|run| run.len()) else { return vec![] };
    let repeat_probability =
        1.0 - typical_runs.len() as f64 / typical_runs.iter().map(|run| run.len()).sum::<usize>() as f64;
    let long_runs = &runs[runs.partition_point(|run| run.len() < MIN_STUCK_LENGTH)..];
    let is_stuck = |run: &&&[Reading]| {
        let runs_at_same_value = long_runs.iter().filter(|other| other[0].value == run[0].value);
        run.len() >= STUCK_LENGTH_RATIO * max_typical_length
            && runs.len() as f64 * repeat_probability.powf(run.len() as f64 - 1.0) < MAX_EXPECTED_RUN_COUNT
            && runs_at_same_value.take(RESTING_RUN_COUNT).count() < RESTING_RUN_COUNT
    };
    long_runs.iter().filter(is_stuck).map(|run| get_slots(&run[1..])).collect()
}
