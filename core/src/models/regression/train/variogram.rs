//! Fits the variances of the residual's processes to its empirical variogram.

use crate::{
    data::SequenceBatch,
    math::dot,
    models::regression::{
        config::{RESIDUAL_TIME_CONSTANTS, VARIOGRAM_LAGS},
        smoother::ResidualVariances,
    },
};
use gapweave_compute::parallel;

const SWEEP_COUNT: usize = 200;
/// A lag with fewer pairs of residuals is not used.
const MIN_PAIR_COUNT: usize = 30;
/// The variogram is the square of the mean absolute difference, which is robust to outliers. At an infinite lag it is
/// this multiple of the squared mean absolute residual, for a normal distribution.
const SILL_FACTOR: f64 = 2.0;

/// Returns the variances of each channel of `batch`, whose cells have the `predictions`.
pub fn fit_residual_variances(batch: &SequenceBatch, predictions: &[f32]) -> Vec<ResidualVariances> {
    parallel::map(0..batch.channel_count, |channel| {
        let cells = (channel..predictions.len()).step_by(batch.channel_count);
        let residuals: Vec<_> = cells.map(|cell| batch.values[cell] - predictions[cell]).collect();
        let measure_lag = |lag: usize| {
            let sequences = batch.sequences.iter().map(|&rows| &residuals[rows]);
            let differences = sequences.flat_map(|values| values.windows(lag + 1).map(move |pair| pair[lag] - pair[0]));
            Some((lag as f64, compute_mean_magnitude(differences)?.powi(2)))
        };
        let sill =
            compute_mean_magnitude(residuals.iter().copied()).map(|mean| (f64::INFINITY, SILL_FACTOR * mean * mean));
        fit_variogram(&VARIOGRAM_LAGS.into_iter().filter_map(measure_lag).chain(sill).collect::<Vec<_>>())
    })
}

fn compute_mean_magnitude(values: impl Iterator<Item = f32>) -> Option<f64> {
    let observed = values.filter(|value| !value.is_nan());
    let (count, sum) = observed.fold((0, 0.0), |(count, sum), value| (count + 1, sum + f64::from(value.abs())));
    (count >= MIN_PAIR_COUNT && sum > 0.0).then(|| sum / count as f64)
}

/// Minimises the relative errors at the `(lag, value)` `points` by non-negative least squares.
fn fit_variogram(points: &[(f64, f64)]) -> ResidualVariances {
    let regressors = RESIDUAL_TIME_CONSTANTS
        .map(|rows| points.iter().map(|(lag, value)| -(-lag / f64::from(rows)).exp_m1() / value).collect::<Vec<_>>());
    let (mut variances, mut errors) = (RESIDUAL_TIME_CONSTANTS.map(|_| 0.0), vec![1.0; points.len()]);
    for _ in 0..SWEEP_COUNT {
        for (variance, regressor) in variances.iter_mut().zip(&regressors) {
            let step = (dot(regressor, &errors) / dot(regressor, regressor)).max(-*variance);
            *variance += step;
            crate::math::add_scaled(&mut errors, -step, regressor);
        }
    }
    let total: f64 = variances.iter().sum();
    variances.map(|variance| if total > 0.0 { variance / total } else { (variances.len() as f64).recip() } as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_variogram_gives_its_variances() {
        let expected = [0.2, 0.0, 0.5, 0.3];
        let compute_point = |lag: usize| {
            let terms = expected.iter().zip(RESIDUAL_TIME_CONSTANTS);
            (
                lag as f64,
                terms.map(|(variance, rows)| f64::from(7.0 * variance * (1.0 - (-(lag as f32) / rows).exp()))).sum(),
            )
        };
        let actual = fit_variogram(&VARIOGRAM_LAGS.map(compute_point));
        assert!(actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 0.02), "{actual:?}");
    }
}
