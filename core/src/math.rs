//! Numerical routines that several models share.

use std::f64::consts::TAU;

use faer::{Mat, MatRef, Side, linalg::solvers::Solve};

/// Computes the dot product over the length of the shorter slice. The compiler may reorder the additions.
#[inline(always)]
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(left, &right)| left.algebraic_mul(right)).fold(0.0, f64::algebraic_add)
}

/// Computes `sums[i] += scale * terms[i]` over the length of the shorter slice.
pub fn add_scaled(sums: &mut [f64], scale: f64, terms: &[impl Copy + Into<f64>]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += scale * term.into());
}

/// Shuffles `items` equally on every target. `Rng::shuffle` draws other numbers where `usize` has 32 bits.
pub fn shuffle<T>(items: &mut [T], rng: &mut fastrand::Rng) {
    (1..items.len()).for_each(|index| items.swap(index, rng.u64(..=index as u64) as usize));
}

/// Computes `ln(sum(exp(log_values)))` without overflow.
pub fn log_sum_exp(log_values: &[f64]) -> f64 {
    let max = log_values.iter().copied().fold(f64::MIN, f64::max);
    max + log_values.iter().map(|log_value| (log_value - max).exp()).sum::<f64>().ln()
}

/// Samples by the inverse CDF: returns the first index at which the cumulative sum of `probabilities` exceeds
/// `uniform_sample`, or the last index if it never does.
pub fn sample_categorical(probabilities: impl Iterator<Item = f64>, uniform_sample: f64) -> usize {
    let (mut sampled_index, mut remainder) = (0, uniform_sample);
    for (index, probability) in probabilities.enumerate() {
        sampled_index = index;
        remainder -= probability;
        if remainder < 0.0 {
            break;
        }
    }
    sampled_index
}

/// Samples a standard normal variable by the Box-Muller transform.
pub fn sample_normal(rng: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

/// Solves `matrix * x = rhs` by Cholesky factorisation, or returns zeros if `matrix` is not positive definite.
///
/// A ridge penalty keeps normal equations positive definite. If rounding error undoes that, the zero solution leaves
/// the regressors unused.
pub fn solve_cholesky_or_zero(matrix: &Mat<f64>, rhs: MatRef<f64>) -> Mat<f64> {
    matrix.llt(Side::Lower).map_or_else(|_| Mat::zeros(rhs.nrows(), rhs.ncols()), |factor| factor.solve(rhs))
}

/// Returns the `probability` quantile of `values`, which it reorders, or NaN if there are none.
pub fn select_quantile(values: &mut [f64], probability: f64) -> f64 {
    let Some(last_rank) = values.len().checked_sub(1) else { return f64::NAN };
    *values.select_nth_unstable_by(((probability * values.len() as f64) as usize).min(last_rank), f64::total_cmp).1
}

/// The CDF of the standard normal distribution.
pub fn compute_normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * std::f64::consts::FRAC_1_SQRT_2)
}

/// The `probability` quantile of the standard normal distribution, by bisection.
pub fn compute_normal_quantile(probability: f64) -> f64 {
    (0..40).fold(0.0, |z, i| z + (8.0 * 0.5_f64.powi(i)).copysign(probability - compute_normal_cdf(z)))
}
