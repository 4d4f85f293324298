//! Log-likelihoods, z-scores and the repair of outliers.

use gapweave_core::*;

use crate::{fixtures::*, metrics::*, runners::*};

fn get_z_scores(output: &Output, column_index: usize) -> &[f64] {
    output.columns[column_index].z_scores.as_ref().unwrap()
}

/// A Student-t density with 5 degrees of freedom loses 0.02 nats per channel on Gaussian noise.
#[test]
fn log_likelihood_is_the_negative_entropy_in_the_input_units() {
    let generate_column =
        |scale: f64, seed| generate_ar1(6000, 0.8, seed).iter().map(|value| scale * value).collect::<Vec<_>>();
    let (output, summary) = score_frame(&create_frame(&[generate_column(0.01, 1), generate_column(500.0, 2)]), None);
    let entropy = compute_gaussian_entropy(0.01 * 0.01) + compute_gaussian_entropy(500.0 * 500.0);
    assert!((summary.log_likelihood.unwrap() + entropy + 0.04).abs() < 0.05, "{summary:?}");
    let mean_squared_z_score = compute_mean(get_z_scores(&output, 1).iter().map(|z_score| z_score * z_score));
    assert!((0.7..1.1).contains(&mean_squared_z_score), "{mean_squared_z_score}");
}

#[test]
fn z_score_identifies_the_anomalous_column() {
    let mut columns = generate_correlated(1000, 3, 3);
    columns[1][700] += 12.0;
    columns[0][300] = MISSING;
    let (output, _) = score_frame(&create_frame(&columns), None);
    assert!(get_z_scores(&output, 1)[700] > 6.0);
    assert!(get_z_scores(&output, 0)[700] < 4.0 && get_z_scores(&output, 2)[700] < 4.0);
    assert!(get_z_scores(&output, 0)[300].is_nan());
    let log_likelihoods = output.log_likelihood.unwrap();
    assert!(log_likelihoods.iter().all(|&value| value >= log_likelihoods[700].min(log_likelihoods[701])));
}

#[test]
fn repair_replaces_only_spikes_and_stuck_readings() {
    let truth = generate_correlated(1500, 3, 4);
    let mut corrupted = truth.clone();
    (corrupted[0][200], corrupted[0][900], corrupted[2][40]) = (80.0, -900.0, 45.0);
    corrupted[1][500..540].fill(truth[1][500]);
    let options = FillOptions { repair: true, ..options_with_intervals() };
    let (output, _) = fill_and_check(&create_frame(&corrupted), None, &options, &RunOptions::default()).unwrap();
    let expected_rows_by_column = [vec![200, 900], (501..540).collect(), vec![40]];
    for ((column, truth), expected_rows) in output.columns.iter().zip(&truth).zip(expected_rows_by_column) {
        let repaired_rows: Vec<_> = (0..1500).filter(|&row| column.statuses[row] == CellStatus::Repaired).collect();
        assert_eq!(repaired_rows, expected_rows);
        assert!(repaired_rows.iter().all(|&row| (column.values[row] - truth[row]).abs() < 2.0));
    }
}

#[test]
fn reading_without_a_predictive_distribution_has_a_nan_z_score() {
    let counter: Vec<_> =
        generate_ar1(500, 0.0, 1).iter().enumerate().map(|(row, noise)| 10.0 * row as f64 + noise + 9.0).collect();
    let mut columns = [counter, vec![7.0; 500], generate_ar1(500, 0.5, 2)];
    let model = train_model(&create_frame(&columns), &options_with_epochs(1));
    // A gap in the counter, a reset of the counter, and a change in the constant.
    (columns[0][100], columns[0][200], columns[1][300]) = (MISSING, 3.0, 9000.0);
    let (output, _) = score_frame(&create_frame(&columns), Some(&model));
    let (counter_z_scores, constant_z_scores) = (get_z_scores(&output, 0), get_z_scores(&output, 1));
    assert!(counter_z_scores[101].is_nan() && counter_z_scores[200].is_nan() && constant_z_scores[300].is_nan());
    assert!(counter_z_scores[102] < 4.0 && constant_z_scores[299] == 0.0);
}
