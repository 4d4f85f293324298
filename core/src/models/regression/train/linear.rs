//! Selects each channel's predictors by forward selection, and fits a ridge regression on them.

use faer::Mat;

use crate::{
    data::SequenceBatch,
    math::{add_scaled, solve_cholesky_or_zero},
    models::regression::{
        config::{COVARIANCE_ROW_COUNT, MAX_INPUT, MAX_PREDICTOR_COUNT, MIN_RESIDUAL_SCALE, MIN_RIDGE},
        network::LinearRegression,
    },
};
use gapweave_compute::parallel;

/// Fits each channel of `batch` on `rows` of `imputed`.
pub fn fit_linear_regressions(batch: &SequenceBatch, imputed: &[f32], rows: &[usize]) -> Vec<LinearRegression> {
    let channel_count = batch.channel_count;
    let rows: Vec<_> = rows.iter().step_by(rows.len().div_ceil(COVARIANCE_ROW_COUNT)).collect();
    let mut values = Mat::from_fn(rows.len(), channel_count, |index, channel| {
        f64::from(imputed[rows[index] * channel_count + channel].clamp(-2.0 * MAX_INPUT, 2.0 * MAX_INPUT))
    });
    let center_column = |channel| {
        let column = values.col_as_slice_mut(channel);
        let mean = column.iter().sum::<f64>() / column.len() as f64;
        column.iter_mut().for_each(|value| *value -= mean);
        mean
    };
    let means: Vec<_> = (0..channel_count).map(center_column).collect();
    let ridge = MIN_RIDGE + (rows.len() as f64).recip();
    let covariance =
        values.transpose() * &values / rows.len() as f64 + Mat::<f64>::identity(channel_count, channel_count) * ridge;

    parallel::map(0..channel_count, |channel| {
        let predictors = select_predictors(&covariance, channel);
        let count = predictors.len();
        let solution = solve_cholesky_or_zero(
            &Mat::from_fn(count, count, |i, j| covariance[(predictors[i], predictors[j])]),
            Mat::from_fn(count, 1, |i, _| covariance[(predictors[i], channel)]).as_ref(),
        );
        let (mut residuals, mut intercept) = (values.col_as_slice(channel).to_vec(), means[channel]);
        for (&predictor, &coefficient) in predictors.iter().zip(solution.col_as_slice(0)) {
            add_scaled(&mut residuals, -coefficient, values.col_as_slice(predictor));
            intercept -= coefficient * means[predictor];
        }
        let mean_absolute_residual = residuals.iter().map(|residual| residual.abs()).sum::<f64>() / rows.len() as f64;
        // Sparse readings may come from a few hours of the day, and a network's error at the others would be untested.
        let has_network = batch.count_sparse_readings(channel).is_none();
        LinearRegression {
            predictors,
            coefficients: solution.col_as_slice(0).iter().map(|&coefficient| coefficient as f32).collect(),
            intercept: intercept as f32,
            residual_scale: if has_network { (mean_absolute_residual as f32).max(MIN_RESIDUAL_SCALE) } else { 0.0 },
        }
    })
}

/// Adds the channel that most lowers the residual variance of `target`, by extending a pivoted Cholesky factorisation.
fn select_predictors(covariance: &Mat<f64>, target: usize) -> Vec<usize> {
    let channel_count = covariance.nrows();
    // Both are conditional on the selected channels.
    let mut variances: Vec<_> = (0..channel_count).map(|channel| covariance[(channel, channel)]).collect();
    let mut target_covariances = covariance.col_as_slice(target).to_vec();
    let (mut predictors, mut factors) = (vec![], Vec::<Vec<f64>>::new());
    for _ in 0..MAX_PREDICTOR_COUNT.min(channel_count - 1) {
        let compute_gain = |channel: usize| target_covariances[channel].powi(2) / variances[channel];
        let candidates = (0..channel_count).filter(|channel| *channel != target && !predictors.contains(channel));
        let best =
            candidates.max_by(|&a, &b| compute_gain(a).total_cmp(&compute_gain(b))).expect("a candidate remains");
        let mut factor = covariance.col_as_slice(best).to_vec();
        factors.iter().for_each(|earlier| add_scaled(&mut factor, -earlier[best], earlier));
        let pivot = variances[best].sqrt();
        factor.iter_mut().for_each(|value| *value /= pivot);
        add_scaled(&mut target_covariances, -factor[target], &factor);
        variances.iter_mut().zip(&factor).for_each(|(variance, value)| *variance -= value * value);
        predictors.push(best);
        factors.push(factor);
    }
    predictors
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::sample_normal;
    use gapweave_compute::pack_spans;

    #[test]
    fn forward_selection_prefers_a_weak_new_predictor_to_a_redundant_one() {
        let (mut rng, mut values) = (fastrand::Rng::with_seed(0), vec![]);
        for _ in 0..4000 {
            let [a, b, noise] = std::array::from_fn(|_| sample_normal(&mut rng) as f32);
            values.extend([1.0 + 2.0 * a - 0.5 * b, a + 0.3 * noise, b, a]);
        }
        let batch = SequenceBatch { channel_count: 4, sequences: pack_spans([4000]), values, time_features: vec![] };
        let actual = fit_linear_regressions(&batch, &batch.values, &Vec::from_iter(0..4000)).swap_remove(0);
        assert_eq!(actual.predictors, [3, 2, 1]);
        for (actual, expected) in actual.coefficients.iter().chain([&actual.intercept]).zip([2.0, -0.5, 0.0, 1.0]) {
            assert!((actual - expected).abs() < 0.02, "expected {expected}, got {actual}");
        }
    }
}
