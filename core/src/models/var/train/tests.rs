//! Compares fitted VAR models with processes whose parameters are known, and their posteriors with dense algebra.

use faer::{Mat, Side, linalg::solvers::DenseSolveCore};

use crate::{
    data::SequenceBatch,
    models::var::{
        model::VarModel,
        posterior::{Tolerance, sample_normal_vector},
    },
};
use gapweave_compute::pack_spans;

const SEASON_LENGTH: usize = 17;

/// The exact posterior marginal of one missing cell.
struct ExpectedMarginal {
    cell: usize,
    mean: f64,
    std_dev: f64,
}

/// Generates `a[t] = 0.8 a[t-1] + 0.5 noise` and `b[t] = 0.5 a[t-1] + season + 0.25 noise`, and masks random cells.
fn generate_batch(sequence_lengths: &[usize], season_amplitude: f32, missing_fraction: f32) -> SequenceBatch {
    let mut rng = fastrand::Rng::with_seed(1);
    let row_count = sequence_lengths.iter().sum();
    let mut values = sample_normal_vector(2 * row_count, &mut rng);
    for t in 1..row_count {
        let season = season_amplitude * f32::from(t % SEASON_LENGTH < 6);
        values[2 * t] = 0.8 * values[2 * t - 2] + 0.5 * values[2 * t];
        values[2 * t + 1] = 0.5 * values[2 * t - 2] + season + 0.25 * values[2 * t + 1];
    }
    values.iter_mut().filter(|_| rng.f32() < missing_fraction).for_each(|value| *value = f32::NAN);
    SequenceBatch {
        channel_count: 2,
        sequences: pack_spans(sequence_lengths.iter().copied()),
        values,
        time_features: vec![1.0; row_count],
    }
}

fn fit_model(batch: &SequenceBatch) -> VarModel {
    VarModel::fit(batch, None, 4, &mut fastrand::Rng::with_seed(2)).model
}

/// Computes the posterior of each missing cell by dense least squares.
fn compute_dense_posterior(model: &VarModel, batch: &SequenceBatch) -> Vec<ExpectedMarginal> {
    let missing_cells: Vec<_> = (0..batch.values.len()).filter(|&cell| batch.values[cell].is_nan()).collect();
    // The missing cells are 0, except that `unit_cell` is 1.
    let compute_residuals = |unit_cell: Option<usize>| {
        let mut imputed: Vec<_> = batch.values.iter().map(|&value| if value.is_nan() { 0.0 } else { value }).collect();
        if let Some(cell) = unit_cell {
            imputed[cell] = 1.0;
        }
        model.compute_residuals(batch, &imputed)
    };
    let base_residuals = compute_residuals(None);
    let perturbed_residuals: Vec<_> = missing_cells.iter().map(|&cell| compute_residuals(Some(cell))).collect();
    let jacobian = Mat::from_fn(base_residuals.len(), missing_cells.len(), |cell, index| {
        f64::from(perturbed_residuals[index][cell] - base_residuals[cell])
    });
    let rhs = jacobian.transpose() * Mat::from_fn(base_residuals.len(), 1, |cell, _| -f64::from(base_residuals[cell]));
    let covariance = (jacobian.transpose() * &jacobian).llt(Side::Lower).unwrap().inverse();
    let means = &covariance * rhs;
    (missing_cells.into_iter().enumerate())
        .map(|(index, cell)| ExpectedMarginal {
            cell,
            mean: means[(index, 0)],
            std_dev: covariance[(index, index)].sqrt(),
        })
        .collect()
}

#[test]
fn fit_recovers_coefficients_from_data_with_gaps() {
    let model = fit_model(&generate_batch(&[20_000], 0.0, 0.25));
    let coefficients = model.coefficients.last().unwrap();
    let cases = [
        ("weight of a[t-1] in a[t]", coefficients.diagonal[0] + coefficients.full[0], 0.8),
        ("weight of a[t-1] in b[t]", coefficients.full[1], 0.5),
        ("weight of b[t-1] in a[t]", coefficients.full[2], 0.0),
        ("noise standard deviation of a", 1.0 / coefficients.whitening[0], 0.5),
        ("noise standard deviation of b", 1.0 / coefficients.whitening[3], 0.25),
    ];
    for (parameter, actual, expected) in cases {
        assert!((actual - expected).abs() < 0.04, "{parameter}: expected {expected}, got {actual}");
    }
}

#[test]
fn fit_selects_seasonal_lags_only_for_seasonal_data() {
    assert!(fit_model(&generate_batch(&[5000], 2.0, 0.1)).lags.full_lags.contains(&SEASON_LENGTH));
    assert_eq!(fit_model(&generate_batch(&[5000], 0.0, 0.1)).lags.max_lag(), 12);
}

#[test]
fn posterior_means_match_dense_solution_with_seasonal_lags() {
    let model = fit_model(&generate_batch(&[3000], 2.0, 0.0));
    let batch = generate_batch(&[150, 2, 40], 2.0, 0.3);
    let posterior = model.compute_posterior(&batch, Tolerance::Fine);
    for ExpectedMarginal { cell, mean: expected, .. } in compute_dense_posterior(&model, &batch) {
        let actual = f64::from(posterior.means[cell]);
        assert!((actual - expected).abs() < 5e-3, "cell {cell}: expected {expected}, got {actual}");
    }
}

#[test]
fn posterior_std_devs_match_dense_solution_with_short_lags() {
    let model = fit_model(&generate_batch(&[9; 300], 0.0, 0.0));
    assert_eq!(model.lags.max_lag(), 3);
    let batch = generate_batch(&[60, 2, 30], 0.0, 0.4);
    let posterior = model.compute_posterior(&batch, Tolerance::Fine);
    for ExpectedMarginal { cell, std_dev: expected, .. } in compute_dense_posterior(&model, &batch) {
        let actual = f64::from(posterior.std_devs[cell]);
        assert!((actual / expected - 1.0).abs() < 1e-3, "cell {cell}: expected {expected}, got {actual}");
    }
}
