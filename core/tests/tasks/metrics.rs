//! Statistics that compare a task's output with the ground truth.

use std::f64::consts::{E, TAU};

use gapweave_core::*;

pub fn find_filled_rows(column: &OutputColumn) -> impl Iterator<Item = usize> {
    (0..column.statuses.len()).filter(|&row| column.statuses[row] == CellStatus::Filled)
}

pub fn compute_mean(values: impl Iterator<Item = f64>) -> f64 {
    let values: Vec<_> = values.collect();
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns the mean absolute error of the filled cells of `column`. Panics if any of its values is not finite.
pub fn compute_mae(column: &OutputColumn, truth: &[f64]) -> f64 {
    assert!(column.values.iter().all(|value| value.is_finite()));
    compute_mean(find_filled_rows(column).map(|row| (column.values[row] - truth[row]).abs()))
}

/// Returns the differential entropy of a Gaussian with `variance`, in nats.
pub fn compute_gaussian_entropy(variance: f64) -> f64 {
    0.5 * (TAU * E * variance).ln()
}
