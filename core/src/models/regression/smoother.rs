//! Interpolates a channel's residuals with a Kalman smoother, as a sum of AR(1) processes.

use super::config::{RESIDUAL_NOISE_FRACTION, RESIDUAL_TIME_CONSTANTS};

const STATE_COUNT: usize = RESIDUAL_TIME_CONSTANTS.len();
type State = [f32; STATE_COUNT];

/// The stationary variance of each process. They sum to 1.
pub type ResidualVariances = State;

/// Returns the posterior mean of the processes' sum in each row, given the `residuals` that are not NaN.
pub fn smooth_residuals(residuals: &[f32], variances: &ResidualVariances) -> Vec<f32> {
    let decays = RESIDUAL_TIME_CONSTANTS.map(|rows| (-rows.recip()).exp());
    // The filter gives each observation's gain, and its innovation over the innovation's variance.
    let mut mean = [0.0; STATE_COUNT];
    let mut covariance: [State; STATE_COUNT] =
        std::array::from_fn(|i| std::array::from_fn(|j| if i == j { variances[i] } else { 0.0 }));
    let mut updates = vec![([0.0; STATE_COUNT], 0.0); residuals.len()];
    for (&residual, (gain, scaled_innovation)) in residuals.iter().zip(&mut updates) {
        let cross_covariance: State = covariance.map(|row| row.iter().sum());
        if !residual.is_nan() {
            let precision = (cross_covariance.iter().sum::<f32>() + RESIDUAL_NOISE_FRACTION).recip();
            *gain = cross_covariance.map(|value| value * precision);
            *scaled_innovation = (residual - mean.iter().sum::<f32>()) * precision;
        }
        for (i, row) in covariance.iter_mut().enumerate() {
            mean[i] = flush_to_zero(decays[i] * (mean[i] + cross_covariance[i] * *scaled_innovation));
            *row = std::array::from_fn(|j| {
                flush_to_zero(decays[i] * decays[j] * (row[j] - cross_covariance[i] * gain[j]))
            });
            row[i] += (1.0 - decays[i] * decays[i]) * variances[i];
        }
    }

    // The backward pass solves `K weights = residuals` for the prior covariance `K` of the observations. The mean is
    // the covariance with each observation times its weight, which is one exponential sum in each direction.
    let decay =
        |sums: &mut State, weight: f32| *sums = std::array::from_fn(|i| flush_to_zero(decays[i] * (sums[i] + weight)));
    let dot = |a: &State, b: &State| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let (mut smoothed, mut later_sums) = (vec![0.0; residuals.len()], [0.0; STATE_COUNT]);
    for ((gain, weight), smoothed) in updates.iter_mut().zip(&mut smoothed).rev() {
        *weight -= dot(gain, &later_sums);
        *smoothed = dot(variances, &later_sums) + *weight;
        decay(&mut later_sums, *weight);
    }
    let mut earlier_sums = [0.0; STATE_COUNT];
    for (&(_, weight), smoothed) in updates.iter().zip(&mut smoothed) {
        *smoothed += dot(variances, &earlier_sums);
        decay(&mut earlier_sums, weight);
    }
    smoothed
}

/// In a long gap the values would decay to subnormal numbers, which are slow.
fn flush_to_zero(value: f32) -> f32 {
    if value.abs() < 1e-15 { 0.0 } else { value }
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::*;
    use crate::math::solve_cholesky_or_zero;

    #[test]
    fn smoother_equals_gaussian_process_regression() {
        let (mut rng, variances) = (fastrand::Rng::with_seed(0), [0.4, 0.1, 0.3, 0.2]);
        let sample_residual = |row| if (40..140).contains(&row) || rng.f32() < 0.3 { f32::NAN } else { rng.f32() };
        let residuals: Vec<_> = (0..200).map(sample_residual).collect();
        let rows: Vec<_> = (0..200).filter(|&row| !residuals[row].is_nan()).collect();
        let compute_covariance = |a: usize, b: usize| {
            let terms = variances.iter().zip(RESIDUAL_TIME_CONSTANTS);
            terms.map(|(variance, rows)| f64::from(variance * (-(a.abs_diff(b) as f32) / rows).exp())).sum::<f64>()
        };
        let noise = Mat::<f64>::identity(rows.len(), rows.len()) * f64::from(RESIDUAL_NOISE_FRACTION);
        let covariance = Mat::from_fn(rows.len(), rows.len(), |i, j| compute_covariance(rows[i], rows[j])) + noise;
        let observations = Mat::from_fn(rows.len(), 1, |i, _| f64::from(residuals[rows[i]]));
        let weights = solve_cholesky_or_zero(&covariance, observations.as_ref());
        for (row, actual) in smooth_residuals(&residuals, &variances).into_iter().enumerate() {
            let expected: f64 = (0..rows.len()).map(|i| compute_covariance(row, rows[i]) * weights[(i, 0)]).sum();
            assert!((f64::from(actual) - expected).abs() < 1e-3, "row {row}: expected {expected}, got {actual}");
        }
    }
}
