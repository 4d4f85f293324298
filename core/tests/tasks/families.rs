//! Each autoregressive family learns the structure that it is designed for.

use std::f64::consts::LN_2;

use fastrand::Rng;
use gapweave_core::*;

use crate::{assertions::*, fixtures::*, metrics::*, runners::*};

fn compute_log_likelihood(frame: &Frame, model: &Model) -> f64 {
    score_frame(frame, Some(model)).1.log_likelihood.unwrap()
}

#[test]
fn every_family_and_cell_outperforms_interpolation_under_both_presets_and_round_trips() {
    let training_frame = create_multi_series_frame(&generate_correlated(3000, 3, 1), 30);
    let truth = generate_correlated(600, 3, 2);
    let test_frame = create_multi_series_frame(&mask_randomly(&truth, 0.2, 8), 30);
    let compute_test_mae = |model: &Model, method| {
        let output = fill_with_model(&test_frame, model, &options_with_method(method));
        compute_mean(output.columns.iter().zip(&truth).map(|(column, truth)| compute_mae(column, truth)))
    };
    let defaults = TrainOptions { layers: Some(2), ..TrainOptions::default() };
    for architecture in [
        TrainOptions { family: Family::Gbn, cell: Some(RecurrentCell::Lstm), members: Some(2), ..defaults.clone() },
        TrainOptions { family: Family::Mixture, ..defaults.clone() },
        TrainOptions { family: Family::GbnMixture, cell: Some(RecurrentCell::Lstm), ..defaults.clone() },
        TrainOptions { family: Family::Markov, members: Some(2), ..defaults.clone() },
        TrainOptions { family: Family::Point, ..defaults.clone() },
    ] {
        for (preset, epoch_count) in [(Preset::Paper, 40), (Preset::Default, 4)] {
            let options = TrainOptions { preset, epochs: Some(epoch_count), ..architecture.clone() };
            let run_options = if preset == Preset::Paper { RunOptions::default() } else { options_with_fast_effort() };
            let (model, _) = Model::fit(&training_frame, &options, &run_options).unwrap();
            let mae_ratio = compute_test_mae(&model, Method::Map) / compute_test_mae(&model, Method::Interpolation);
            // The point model of the paper preset does not condition on the reading after a gap.
            let max_ratio = if options.family == Family::Point && preset == Preset::Paper { 1.5 } else { 0.75 };
            assert!(mae_ratio < max_ratio, "{:?}, {preset:?}: {mae_ratio}", options.family);
            assert_round_trips(&model);
        }
    }
}

/// The data is -1 or 1 with equal probability, plus Gaussian noise with a variance of 0.04.
#[test]
fn mixture_fits_a_bimodal_distribution_that_a_gaussian_cannot() {
    let mut rng = Rng::with_seed(0);
    let sample_bimodal = |_| if rng.bool() { 1.0 } else { -1.0 } + 0.2 * sample_normal(&mut rng);
    let frame = create_multi_series_frame(&[(0..4000).map(sample_bimodal).collect()], 20);
    let train_and_score =
        |family| compute_log_likelihood(&frame, &train_model(&frame, &options_with_paper_preset(family, 40)));
    let (mixture_score, gaussian_score) = (train_and_score(Family::Mixture), train_and_score(Family::Gbn));
    let entropy = LN_2 + compute_gaussian_entropy(0.04);
    assert!((mixture_score + entropy).abs() < 0.06, "got {mixture_score}, expected {}", -entropy);
    assert!(gaussian_score < mixture_score - 0.8, "Gaussian: {gaussian_score}, mixture: {mixture_score}");
}

/// `k` rows after a reading, a unit random walk has the variance `k`. Treating imputed values as readings would
/// understate it.
#[test]
fn score_marginalises_the_gap_before_a_reading() {
    let truth = generate_ar1(12_000, 1.0, 3);
    let training_frame = create_frame(std::slice::from_ref(&truth));
    let (model, _) =
        Model::fit(&training_frame, &options_with_family(Family::Point, 1), &options_with_fast_effort()).unwrap();
    let sparse_values = (0..6000).map(|row| if row % 4 == 0 { truth[row] } else { MISSING }).collect();
    let actual = compute_log_likelihood(&create_frame(&[sparse_values]), &model);
    let expected = -compute_gaussian_entropy(4.0);
    assert!((actual - expected).abs() < 0.12, "got {actual}, expected {expected}");
}

/// Backpropagation stops at a series' first gap, so the rows before it are computed only once. A gap in row 0 disables
/// that optimisation, which must not change the other fills.
#[test]
fn map_imputation_is_unchanged_by_caching_the_rows_before_the_first_gap() {
    let truth = generate_correlated(1200, 3, 4);
    for cell in [RecurrentCell::Gru, RecurrentCell::Lstm] {
        let options = TrainOptions { cell: Some(cell), ..options_with_paper_preset(Family::Gbn, 10) };
        let model = train_model(&create_multi_series_frame(&truth, 30), &options);
        let mut columns: Vec<_> = truth.iter().map(|column| column[..30].to_vec()).collect();
        (columns[0][0], columns[1][4], columns[2][5]) = (MISSING, MISSING, MISSING);
        let options = FillOptions { iterations: Some(1500), ..FillOptions::default() };
        let uncached = fill_with_model(&create_frame(&columns), &model, &options).columns;
        columns[0][0] = uncached[0].values[0];
        let cached = fill_with_model(&create_frame(&columns), &model, &options).columns;
        for (column, row) in [(1, 4), (2, 5)] {
            assert!((uncached[column].values[row] - cached[column].values[row]).abs() < 0.03, "{cell:?}, row {row}");
        }
    }
}
