//! Compares each candidate with the model's prediction for it.

use super::candidates::Candidate;
use crate::{
    data::{FaultKind, Sensor, find_span_index},
    math::select_quantile,
    pipeline::{
        aligned::AlignedFrame,
        calibration::{MissingCell, REFERENCE_Z_SCORE},
        estimates::GapEstimates,
    },
};
use gapweave_compute::Span;

/// A spike is this many standard deviations from its prediction, and so is the median reading of a dropout.
const MIN_SPIKE_Z_SCORE: f64 = 5.0;
const MIN_DROPOUT_Z_SCORE: f64 = 3.0;
/// A prediction's standard deviation is at least this fraction of the sensor's. A smooth sensor has real excursions
/// that are many times its usual error.
const MIN_RELATIVE_STD_DEV: f64 = 0.3;
/// A constant run is stuck only if its prediction departs from it by this many standard deviations somewhere, with this
/// smaller floor. Soil under snow really is constant.
const MIN_STUCK_Z_SCORE: f64 = 2.5;
const MIN_RELATIVE_STUCK_STD_DEV: f64 = 0.03;

/// A fault on the grid.
#[derive(Clone, Copy)]
pub struct SlotFault {
    pub sensor: usize,
    pub slots: Span,
    pub kind: FaultKind,
    pub z_score: f64,
}

/// Returns the confirmed `candidates`, with adjacent ones merged, and restores the readings of the others.
pub fn confirm_candidates(
    candidates: &[Candidate],
    aligned: &mut AlignedFrame,
    estimates: &GapEstimates,
) -> Vec<SlotFault> {
    let mut faults: Vec<SlotFault> = vec![];
    let multipliers = &estimates.get_calibration().expect("the model has intervals").multipliers;
    for candidates in candidates.chunk_by(|a, b| a.sensor == b.sensor) {
        let index = candidates[0].sensor;
        let cells = estimates.estimate_sensor(index, &aligned.readings[index]);
        for &Candidate { sensor, slots, kind, ref readings, is_certain, is_volatile } in candidates {
            let first_cell = cells.partition_point(|cell| cell.estimate.row < slots.start);
            let series_gain =
                aligned.series_scales.get(index, find_span_index(&aligned.grid.sequences, slots.start)).gain;
            let mut z_scores: Vec<_> = (cells[first_cell..].iter().zip(readings))
                .map(|(cell, &reading)| {
                    compute_z_score(
                        &estimates.sensors[index],
                        cell,
                        multipliers.get(index, cell.gap_class),
                        reading,
                        kind,
                        series_gain,
                    )
                })
                .filter(|z_score| z_score.is_finite())
                .collect();
            let is_confirmed = match kind {
                FaultKind::Stuck => select_quantile(&mut z_scores, 1.0) >= MIN_STUCK_Z_SCORE,
                FaultKind::Dropout => select_quantile(&mut z_scores, 0.5) >= MIN_DROPOUT_Z_SCORE,
                _ => select_quantile(&mut z_scores, 0.5) >= MIN_SPIKE_Z_SCORE,
            };
            if is_volatile || !(is_certain || is_confirmed) {
                aligned.readings[index][slots].copy_from_slice(readings);
                continue;
            }
            let z_score = z_scores.into_iter().fold(0.0, f64::max);
            match faults.last_mut() {
                Some(last) if (last.sensor, last.kind) == (sensor, kind) && last.slots.end >= slots.start => {
                    (last.slots.end, last.z_score) = (last.slots.end.max(slots.end), last.z_score.max(z_score));
                }
                _ => faults.push(SlotFault { sensor, slots, kind, z_score }),
            }
        }
    }
    faults
}

fn compute_z_score(
    sensor: &Sensor,
    cell: &MissingCell,
    multiplier: f32,
    reading: f64,
    kind: FaultKind,
    series_gain: f64,
) -> f64 {
    let [lower, value, upper] = sensor.decode_interval(&cell.estimate, multiplier);
    let error = sensor.compute_difference(value, reading);
    let std_dev = if error < 0.0 { value - lower } else { upper - value } / REFERENCE_Z_SCORE;
    let floor = if kind == FaultKind::Stuck { MIN_RELATIVE_STUCK_STD_DEV } else { MIN_RELATIVE_STD_DEV };
    error.abs() / std_dev.hypot(floor * series_gain * sensor.scaler.raw_std)
}
