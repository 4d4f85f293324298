//! Adapts a saved model to a sensor whose gain or offset has changed since training.

use super::masks::Pass;
use crate::{
    data::{Imputation, Kind, RawSequences, Sensor, SeriesScale, with_channel_offsets},
    models::var::{Tolerance, VarModel},
    pipeline::aligned::AlignedFrame,
};

/// The number of sensors that are tried, starting with the one whose distribution has changed most.
const MAX_CANDIDATE_COUNT: usize = 4;
/// A change must lower the sum of the sensors' log errors by this much, and the sensor's own by half as much.
const MIN_LOG_ERROR_GAIN: f64 = 0.3;
/// A gain is estimated only if the prediction from the other sensors has this correlation with the readings.
const MIN_CORRELATION: f64 = 0.5;

/// Replaces the scalers that make the VAR model impute the masked readings of `pass` clearly better. Returns the
/// indices of their sensors.
pub fn rescale_sensors(var: &VarModel, aligned: &mut AlignedFrame, pass: &Pass) -> Vec<usize> {
    let (truth, masked) = (aligned.select(&pass.windows), pass.select_masked(aligned, &pass.windows));
    let sensors = &mut aligned.schema.sensors;
    let mut changes: Vec<_> = (0..sensors.len())
        .filter(|&index| {
            sensors[index].kind == Kind::Continuous
                && !sensors[index].is_action
                && sensors[index].series_prior.is_none()
        })
        .map(|index| (index, measure_distribution_change(&sensors[index], &truth.columns[index])))
        .filter(|(_, change)| change.is_finite())
        .collect();
    gapweave_compute::sort::sort_by(&mut changes, |a, b| b.1.total_cmp(&a.1));
    let (mut log_errors, mut rescaled) = (compute_log_errors(var, sensors, &truth, &masked), vec![]);
    for (index, _) in changes.into_iter().take(MAX_CANDIDATE_COUNT) {
        let mut candidate = sensors.clone();
        let Some((gain, offset)) = estimate_response(var, sensors, &truth, index) else { continue };
        candidate[index].scaler = sensors[index].scaler.rescale(gain, offset);
        let new_log_errors = compute_log_errors(var, &candidate, &truth, &masked);
        let total_gain = log_errors.iter().sum::<f64>() - new_log_errors.iter().sum::<f64>();
        if total_gain > MIN_LOG_ERROR_GAIN && log_errors[index] - new_log_errors[index] > 0.5 * MIN_LOG_ERROR_GAIN {
            (*sensors, log_errors) = (candidate, new_log_errors);
            rescaled.push(index);
        }
    }
    rescaled
}

/// Returns the absolute mean plus the absolute log standard deviation of the standardised `readings`.
fn measure_distribution_change(sensor: &Sensor, readings: &[f64]) -> f64 {
    let values = readings.iter().map(|&reading| f64::from(sensor.scaler.standardize(reading)));
    let moments = PairMoments::new(values.map(|value| (value, value)));
    moments.x_mean.abs() + 0.5 * moments.x_variance.ln().abs()
}

/// Regresses a sensor's readings on their prediction from the other sensors, and returns the gain and the offset.
fn estimate_response(var: &VarModel, sensors: &[Sensor], truth: &RawSequences, index: usize) -> Option<(f64, f64)> {
    let mut without_sensor = truth.clone();
    without_sensor.columns[index].fill(f64::NAN);
    let predictions = impute_sensors(var, sensors, &without_sensor).swap_remove(index);
    let PairMoments { x_mean, y_mean, x_variance, y_variance, covariance } =
        PairMoments::new(predictions.into_iter().zip(truth.columns[index].iter().copied()));
    let is_correlated = covariance > MIN_CORRELATION * (x_variance * y_variance).sqrt();
    let gain = if is_correlated { covariance / x_variance } else { 1.0 };
    Some((gain, y_mean - gain * x_mean)).filter(|(_, offset)| offset.is_finite())
}

/// Returns the log of each sensor's summed absolute error.
fn compute_log_errors(var: &VarModel, sensors: &[Sensor], truth: &RawSequences, masked: &RawSequences) -> Vec<f64> {
    let compute_log_error = |(index, predictions): (usize, Vec<f64>)| {
        let pairs = predictions.into_iter().zip(&truth.columns[index]);
        let errors = pairs.map(|(prediction, &truth)| sensors[index].compute_difference(prediction, truth).abs());
        let sum: f64 = errors.filter(|error| error.is_finite()).sum();
        if sum > 0.0 { sum.ln() } else { 0.0 }
    };
    impute_sensors(var, sensors, masked).into_iter().enumerate().map(compute_log_error).collect()
}

/// Returns each sensor's column with the VAR model's fills, and NaN for each reading.
fn impute_sensors(var: &VarModel, sensors: &[Sensor], raw: &RawSequences) -> Vec<Vec<f64>> {
    let batch = raw.standardize(sensors);
    let mut values = var.compute_posterior(&batch, Tolerance::Coarse).means;
    raw.convert_units(sensors, &mut values, SeriesScale::to_pooled_value);
    let imputation = Imputation { channel_count: batch.channel_count, values, scales: vec![] };
    let impute_column = |((sensor, first_channel), column): ((&Sensor, usize), &Vec<f64>)| {
        let mut fills = vec![f64::NAN; column.len()];
        for estimate in sensor.estimate_gaps(column, &raw.sequences, &imputation, first_channel) {
            fills[estimate.row] = sensor.decode_value(&estimate);
        }
        fills
    };
    with_channel_offsets(sensors).zip(&raw.columns).map(impute_column).collect()
}

struct PairMoments {
    x_mean: f64,
    y_mean: f64,
    x_variance: f64,
    y_variance: f64,
    covariance: f64,
}

impl PairMoments {
    /// Ignores the pairs with a NaN.
    fn new(pairs: impl Iterator<Item = (f64, f64)>) -> Self {
        let pairs: Vec<_> = pairs.filter(|(x, y)| !(x + y).is_nan()).collect();
        let compute_mean = |get_value: &dyn Fn(f64, f64) -> f64| {
            pairs.iter().map(|&(x, y)| get_value(x, y)).sum::<f64>() / pairs.len() as f64
        };
        let (x_mean, y_mean) = (compute_mean(&|x, _| x), compute_mean(&|_, y| y));
        Self {
            x_mean,
            y_mean,
            x_variance: compute_mean(&|x, _| (x - x_mean).powi(2)),
            y_variance: compute_mean(&|_, y| (y - y_mean).powi(2)),
            covariance: compute_mean(&|x, y| (x - x_mean) * (y - y_mean)),
        }
    }
}
