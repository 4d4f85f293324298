//! Selects the scale of each skewed sensor's asinh transform. A transform stabilises the sensor's own variance, but
//! makes its linear relations to the others nonlinear, so the choice is made by validation.

use crate::{
    data::{AsinhTransform, Imputation, RawSequences, Scaler, Sensor, SeriesScale, with_channel_offsets},
    models::var::{Tolerance, VarModel},
    training::MaskSampler,
};
use gapweave_compute::{Span, parallel};

use super::subsample::subsample_rows;

/// The scales to try, in the sensor's standard deviations. `None` is no transform, and a small scale is nearly a log.
const CANDIDATE_SCALES: [Option<f64>; 3] = [None, Some(1.5), Some(0.4)];
/// The first two of those are mild. Any later candidate must lower their error by this fraction, because it compresses
/// the peaks that a sample rarely has, or was itself selected on that sample.
const MILD_CANDIDATE_COUNT: usize = 2;
const MIN_GAIN_OVER_MILD: f64 = 0.02;
/// The validation uses about this many cells, and at least this many rows.
const VALIDATION_CELL_COUNT: usize = 50_000;
const MIN_VALIDATION_ROW_COUNT: usize = 500;
const MASKED_FRACTION: f64 = 0.2;
const OBSERVED_GAP_FRACTION: f64 = 0.5;

/// A setting of all sensors, with each sensor's error under it.
struct Candidate {
    sensors: Vec<Sensor>,
    errors: Vec<f64>,
}

/// Gives each sensor that has a transform the scale under which the VAR model imputes it best, or gives all of them
/// the same scale if that is better in total.
pub fn select_transforms(
    sensors: &mut [Sensor],
    raw: &RawSequences,
    season_length: Option<usize>,
    rng: &mut fastrand::Rng,
) {
    if sensors.iter().all(|sensor| sensor.scaler.transform.is_none()) {
        return;
    }
    let row_budget = (VALIDATION_CELL_COUNT / sensors.len()).max(MIN_VALIDATION_ROW_COUNT);
    let truth = raw.select(&subsample_rows(&raw.columns, &raw.sequences, row_budget));
    let mut masked = truth.clone();
    let mask_rows = |sensor: usize, rows: Span| masked.columns[sensor][rows].fill(f64::NAN);
    MaskSampler::from_observed_gaps(&truth, OBSERVED_GAP_FRACTION).sample_mask(
        &truth.sequences,
        MASKED_FRACTION,
        rng,
        mask_rows,
    );
    let seed = rng.u64(..);
    let evaluate = |sensors: Vec<Sensor>| Candidate {
        errors: compute_errors(&sensors, &truth, &masked, season_length, seed),
        sensors,
    };

    let mut candidates = parallel::map(CANDIDATE_SCALES, |relative_scale| {
        let mut sensors = sensors.to_vec();
        for (Sensor { scaler, .. }, column) in sensors.iter_mut().zip(&raw.columns) {
            if let Some(transform) = scaler.transform {
                *scaler = Scaler::fit(
                    column,
                    relative_scale.map(|scale| AsinhTransform { scale: scale * scaler.raw_std, ..transform }),
                );
            }
        }
        evaluate(sensors)
    });
    let individually_best: Vec<_> =
        (0..sensors.len()).map(|index| find_best(&candidates, |errors| errors[index]).sensors[index].clone()).collect();
    if candidates.iter().all(|candidate| candidate.sensors != individually_best) {
        candidates.push(evaluate(individually_best));
    }
    for candidate in &mut candidates[..MILD_CANDIDATE_COUNT] {
        candidate.errors.iter_mut().for_each(|error| *error *= 1.0 - MIN_GAIN_OVER_MILD);
    }
    sensors.clone_from_slice(&find_best(&candidates, |errors| errors.iter().sum()).sensors);
}

fn find_best(candidates: &[Candidate], get_error: impl Fn(&[f64]) -> f64) -> &Candidate {
    candidates
        .iter()
        .min_by(|a, b| get_error(&a.errors).total_cmp(&get_error(&b.errors)))
        .expect("there is a candidate")
}

/// Fits a VAR model on `masked`, and returns each sensor's summed absolute error in its standard deviations.
fn compute_errors(
    sensors: &[Sensor],
    truth: &RawSequences,
    masked: &RawSequences,
    season_length: Option<usize>,
    seed: u64,
) -> Vec<f64> {
    let batch = masked.standardize(sensors);
    let var = VarModel::fit(&batch, season_length, 1, &mut fastrand::Rng::with_seed(seed)).model;
    let mut values = var.compute_posterior(&batch, Tolerance::Coarse).means;
    masked.convert_units(sensors, &mut values, SeriesScale::to_pooled_value);
    let imputation = Imputation { channel_count: batch.channel_count, values, scales: vec![] };
    let compute_error = |(index, (sensor, first_channel)): (usize, (&Sensor, usize))| {
        let estimates = sensor.estimate_gaps(&masked.columns[index], &batch.sequences, &imputation, first_channel);
        let errors = estimates.iter().map(|estimate| {
            sensor.compute_difference(sensor.decode_value(estimate), truth.columns[index][estimate.row]).abs()
        });
        errors.filter(|error| error.is_finite()).sum::<f64>() / sensor.scaler.raw_std.max(f64::MIN_POSITIVE)
    };
    with_channel_offsets(sensors).enumerate().map(compute_error).collect()
}
