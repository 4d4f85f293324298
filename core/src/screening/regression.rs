//! Linear regression of one column on other columns of the same row.

use faer::Mat;

use crate::math::solve_cholesky_or_zero;

const MAX_REGRESSOR_COUNT: usize = 8;
const CORRELATION_SAMPLE_SIZE: usize = 2048;
const REGRESSION_SAMPLE_SIZE: usize = 16_384;
/// The ridge penalty, relative to each regressor's variance.
const RIDGE: f64 = 1e-3;

/// Returns the indices of the `columns` that are most correlated with the one at `target` in `rows`. A column that
/// lacks a quarter of those rows is excluded.
pub fn select_regressors(columns: &[&[f64]], target: usize, rows: &[usize]) -> Vec<usize> {
    let sample: Vec<_> = rows.iter().step_by(rows.len().div_ceil(CORRELATION_SAMPLE_SIZE).max(1)).collect();
    let compute_squared_correlation = |other: usize| {
        let pairs = sample.iter().map(|&&row| (columns[other][row], columns[target][row])).filter(|(x, _)| !x.is_nan());
        let count = pairs.clone().count();
        let (x_sum, y_sum) = pairs.clone().fold((0.0, 0.0), |(x_sum, y_sum), (x, y)| (x_sum + x, y_sum + y));
        let centered = pairs.map(|(x, y)| (x - x_sum / count as f64, y - y_sum / count as f64));
        let [xx, xy, yy] = centered.fold([0.0; 3], |[xx, xy, yy], (x, y)| [xx + x * x, xy + x * y, yy + y * y]);
        Some(xy / xx * xy / yy).filter(|value| other != target && value.is_finite() && 4 * count >= 3 * sample.len())
    };
    let mut ranking: Vec<_> =
        (0..columns.len()).filter_map(|other| Some((other, compute_squared_correlation(other)?))).collect();
    gapweave_compute::sort::sort_by(&mut ranking, |a, b| b.1.total_cmp(&a.1));
    ranking.into_iter().take(MAX_REGRESSOR_COUNT).map(|(other, _)| other).collect()
}

/// Fits `target` on the complete ones of `training_rows`, and predicts every row. A row with a missing regressor is NaN.
pub fn regress_column(target: &[f64], regressors: &[&[f64]], training_rows: &[usize]) -> Vec<f64> {
    let is_complete = |&row: &usize| regressors.iter().all(|values| !values[row].is_nan());
    let stride = training_rows.len().div_ceil(REGRESSION_SAMPLE_SIZE).max(1);
    let rows: Vec<_> = training_rows.iter().copied().step_by(stride).filter(is_complete).collect();
    let compute_mean = |values: &[f64]| rows.iter().map(|&row| values[row]).sum::<f64>() / rows.len() as f64;
    let (target_mean, means): (_, Vec<_>) =
        (compute_mean(target), regressors.iter().map(|values| compute_mean(values)).collect());
    let design = Mat::from_fn(rows.len(), regressors.len(), |i, j| regressors[j][rows[i]] - means[j]);
    let mut normal_matrix = design.transpose() * &design;
    for j in 0..regressors.len() {
        normal_matrix[(j, j)] = (1.0 + RIDGE) * normal_matrix[(j, j)] + 1e-100;
    }
    let rhs = design.transpose() * Mat::from_fn(rows.len(), 1, |i, _| target[rows[i]] - target_mean);
    let weights = solve_cholesky_or_zero(&normal_matrix, rhs.as_ref());
    let mut predictions = vec![target_mean; target.len()];
    for (j, values) in regressors.iter().enumerate() {
        predictions.iter_mut().zip(*values).for_each(|(sum, value)| *sum += weights[(j, 0)] * (value - means[j]));
    }
    predictions
}
