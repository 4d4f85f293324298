//! Finds drifts and shifts: periods in which a sensor's level departs from what the other sensors predict.
//!
//! Each sensor is regressed on its most correlated neighbours. The residuals are reduced to one median for each day,
//! and a fault is a run of days that are outliers among those medians.

use super::confirm::SlotFault;
use crate::{
    data::{FaultKind, Kind, TimeFeatureSpec, split_spans},
    math::select_quantile,
    pipeline::aligned::AlignedFrame,
    screening::{regress_column, select_regressors},
};
use gapweave_compute::{Span, get_length, parallel};

/// A block is one season, such as a day, within these limits.
const BLOCK_ROW_RANGE: [usize; 2] = [24, 288];
const MIN_BLOCK_COUNT: usize = 16;
/// A fault has this many blocks with a z-score above the first threshold, and extends while they are above the second.
const MIN_FAULT_BLOCK_COUNT: usize = 2;
const MIN_PEAK_Z_SCORE: f64 = 5.0;
const MIN_EXTENT_Z_SCORE: f64 = 2.5;
/// The medians' standard deviation is at least this fraction of the sensor's.
const MIN_RELATIVE_STD_DEV: f64 = 0.1;
/// The regression is fitted this often, each time without the blocks that the previous fit found to be outliers.
const FIT_COUNT: usize = 3;
/// A shift reaches this fraction of its peak level in one step.
const MIN_STEP_FRACTION: f64 = 0.55;
/// A step is measured between the medians of this many rows on each side.
const STEP_ROW_COUNT: usize = 6;
/// The standard deviation of a normal distribution, per median absolute deviation.
const STD_DEV_PER_MAD: f64 = 1.4826;

/// A fault, and the sensors that its prediction depends on.
struct Departure {
    fault: SlotFault,
    regressors: Vec<usize>,
}

pub fn find_level_changes(aligned: &AlignedFrame) -> Vec<SlotFault> {
    let [min_rows, max_rows] = BLOCK_ROW_RANGE;
    let block_rows = TimeFeatureSpec::get_season_length(&aligned.grid).unwrap_or(min_rows).clamp(min_rows, max_rows);
    let blocks = split_spans(&aligned.grid.sequences, block_rows);
    let is_level = |index: usize| aligned.schema.sensors[index].kind == Kind::Continuous;
    let missing = vec![f64::NAN; aligned.grid.slots.len()];
    let columns: Vec<_> = (0..aligned.readings.len())
        .map(|index| if is_level(index) { &aligned.readings[index][..] } else { &missing })
        .collect();
    let targets = (0..columns.len()).filter(|&index| is_level(index) && !aligned.schema.sensors[index].is_action);
    let departures = parallel::map(targets, |index| find_departures(aligned, &columns, index, &blocks));
    let departures: Vec<_> = departures.into_iter().flatten().collect();
    // A faulty sensor also moves the predictions that depend on it, but by less than its own residual.
    let is_explained = |departure: &Departure| {
        let SlotFault { slots, z_score, .. } = departure.fault;
        departures.iter().any(|Departure { fault: other, .. }| {
            let overlap = other.slots.end.min(slots.end).saturating_sub(other.slots.start.max(slots.start));
            departure.regressors.contains(&other.sensor) && other.z_score > z_score && 2 * overlap > get_length(slots)
        })
    };
    departures.iter().filter(|departure| !is_explained(departure)).map(|departure| departure.fault).collect()
}

fn find_departures(aligned: &AlignedFrame, columns: &[&[f64]], sensor: usize, blocks: &[Span]) -> Vec<Departure> {
    let readings = columns[sensor];
    let observed_slots = |block: &Span| (block.start..block.end).filter(|&slot| !readings[slot].is_nan());
    let mut training_slots: Vec<_> = blocks.iter().flat_map(observed_slots).collect();
    let regressors = select_regressors(columns, sensor, &training_slots);
    let regressor_columns: Vec<_> = regressors.iter().map(|&other| columns[other]).collect();
    let (mut residuals, mut z_scores) = (vec![], vec![]);
    for _ in 0..FIT_COUNT {
        residuals = regress_column(readings, &regressor_columns, &training_slots);
        residuals.iter_mut().zip(readings).for_each(|(residual, reading)| *residual = reading - *residual);
        let medians: Vec<_> = blocks.iter().map(|&block| compute_median(&residuals[block])).collect();
        if medians.iter().filter(|median| !median.is_nan()).count() < MIN_BLOCK_COUNT {
            return vec![];
        }
        let center = compute_median(&medians);
        let mad = compute_median(&medians.iter().map(|median| (median - center).abs()).collect::<Vec<_>>());
        let std_dev =
            (STD_DEV_PER_MAD * mad).hypot(MIN_RELATIVE_STD_DEV * aligned.schema.sensors[sensor].scaler.raw_std);
        residuals.iter_mut().for_each(|residual| *residual = (*residual - center) / std_dev);
        z_scores = medians.iter().map(|median| (median - center) / std_dev).collect();
        let inliers = blocks.iter().zip(&z_scores).filter(|(_, z_score)| z_score.abs() < MIN_EXTENT_Z_SCORE);
        training_slots = inliers.flat_map(|(block, _)| observed_slots(block)).collect();
    }

    let get_sequence = |block: &Span| crate::data::find_span_index(&aligned.grid.sequences, block.start);
    let get_side = |z_score: f64| if z_score.abs() > MIN_EXTENT_Z_SCORE { z_score.signum() } else { 0.0 };
    let scored: Vec<_> = blocks.iter().zip(z_scores).filter(|(_, z_score)| !z_score.is_nan()).collect();
    let runs = scored.chunk_by(|a, b| get_side(a.1) == get_side(b.1) && get_sequence(a.0) == get_sequence(b.0));
    let mut departures = vec![];
    for run in runs.filter(|run| {
        run.iter().filter(|(_, z_score)| z_score.abs() > MIN_PEAK_Z_SCORE).count() >= MIN_FAULT_BLOCK_COUNT
    }) {
        let (first, last, side) = (*run[0].0, *run[run.len() - 1].0, get_side(run[0].1));
        let z_score = run.iter().map(|(_, z_score)| z_score.abs()).fold(0.0, f64::max);
        let sequence = aligned.grid.sequences[get_sequence(&first)];
        let (onset, step) = find_largest_step(&residuals, sequence, first.start, get_length(first), side);
        let (recovery, recovery_step) = find_largest_step(&residuals, sequence, last.end, get_length(last), -side);
        let is_shift = step > MIN_STEP_FRACTION * z_score;
        let start = if is_shift { onset } else { first.start };
        let end = if recovery_step > MIN_STEP_FRACTION * z_score && recovery > start { recovery } else { last.end };
        let kind = if is_shift { FaultKind::Shift } else { FaultKind::Drift };
        let fault = SlotFault { sensor, slots: Span { start, end }, kind, z_score };
        departures.push(Departure { fault, regressors: regressors.clone() });
    }
    departures
}

/// Returns the slot within `radius` of `center` at which the `residuals` step most towards `side`, and the step's size.
fn find_largest_step(residuals: &[f64], sequence: Span, center: usize, radius: usize, side: f64) -> (usize, f64) {
    let measure_step = |slot: usize| {
        let before = compute_median(&residuals[slot.saturating_sub(STEP_ROW_COUNT).max(sequence.start)..slot]);
        let step = side * (compute_median(&residuals[slot..(slot + STEP_ROW_COUNT).min(sequence.end)]) - before);
        // The medians are equal at several slots around a step, so the change between adjacent rows locates it.
        (slot, step, step + side * (residuals[slot] - residuals[slot - 1]))
    };
    let slots = center.saturating_sub(radius).max(sequence.start + 1)..(center + radius).min(sequence.end);
    let steps = slots.map(measure_step).filter(|(_, _, sharpness)| !sharpness.is_nan());
    steps.max_by(|a, b| a.2.total_cmp(&b.2)).map_or((center, 0.0), |(slot, step, _)| (slot, step))
}

/// Returns NaN if more than two thirds of `values` are NaN.
fn compute_median(values: &[f64]) -> f64 {
    let mut observed: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    if 3 * observed.len() < values.len() { f64::NAN } else { select_quantile(&mut observed, 0.5) }
}
