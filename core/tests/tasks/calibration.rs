//! Intervals and printed errors hold on gaps that a fit's backtest does not have, and on data that a model has not seen.

use gapweave_core::*;

use crate::{fixtures::*, metrics::*, runners::*};

fn compute_coverage(column: &OutputColumn, truth: &[f64]) -> f64 {
    let [lower, upper] = column.intervals.as_ref().unwrap();
    compute_mean(find_filled_rows(column).map(|row| f64::from((lower[row]..=upper[row]).contains(&truth[row]))))
}

fn fill_with_fast_effort(columns: &[Vec<f64>]) -> (Output, Summary) {
    fill_and_check(&create_frame(columns), None, &options_with_intervals(), &options_with_fast_effort()).unwrap()
}

/// Returns the coverage, the MAE and the reported MAE on a table with three outages in each column.
fn evaluate_long_outages(seed: u64) -> [f64; 3] {
    // Each channel has a slow component of its own, which gaps of up to 128 rows barely show.
    let (row_count, mut truth) = (12_000, generate_correlated(12_000, 6, seed));
    for (seed, column) in (50 * seed..).zip(&mut truth) {
        column.iter_mut().zip(generate_ar1(row_count, 0.998, seed)).for_each(|(value, slow)| *value += 0.15 * slow);
    }
    let mask_outages = |(index, column): (usize, &Vec<f64>)| {
        (0..3)
            .map(|outage| 200 + 620 * (index + 6 * outage))
            .fold(column.clone(), |column, start| mask_rows(&column, start..start + 600))
    };
    let (output, summary) = fill_with_fast_effort(&truth.iter().enumerate().map(mask_outages).collect::<Vec<_>>());
    assert!(summary.columns.iter().all(|column| column.backtest.unwrap().source == BacktestSource::Table));
    [
        compute_mean(output.columns.iter().zip(&truth).map(|(column, truth)| compute_coverage(column, truth))),
        compute_mean(output.columns.iter().zip(&truth).map(|(column, truth)| compute_mae(column, truth))),
        compute_mean(summary.columns.iter().map(|column| column.backtest.unwrap().mae)),
    ]
}

#[test]
fn long_outages_are_covered_and_their_error_is_reported() {
    // One table has only 18 independent outages.
    let results: Vec<_> = (1..=6).map(evaluate_long_outages).collect();
    let [coverage, mae, reported_mae] = std::array::from_fn(|i| compute_mean(results.iter().map(|result| result[i])));
    assert!((0.83..0.96).contains(&coverage), "{results:?}");
    assert!((reported_mae / mae).ln().abs() < 1.3_f64.ln(), "{results:?}");
}

#[test]
fn untestable_sampling_patterns_get_wide_intervals_and_extrapolated_figures() {
    let truth = generate_correlated(2400, 3, 4);
    let patterns: [fn(usize) -> bool; 3] = [|row| row % 6 == 0, |row| row % 24 == 0, |row| row >= 2352];
    for (index, is_observed) in patterns.into_iter().enumerate() {
        let mut columns = truth.clone();
        (0..2400).filter(|&row| !is_observed(row)).for_each(|row| columns[0][row] = MISSING);
        let (output, summary) = fill_with_fast_effort(&columns);
        let coverage = compute_coverage(&output.columns[0], &truth[0]);
        assert!(coverage >= 0.8, "pattern {index}: {coverage}");
        assert_eq!(summary.columns[0].backtest.unwrap().source, BacktestSource::Extrapolated, "pattern {index}");
    }
}

#[test]
fn saved_model_adapts_to_a_sensor_with_a_new_gain_and_offset() {
    let model = train_model(&create_frame(&generate_correlated(2400, 3, 5)), &options_with_epochs(2));
    let fill_new_data = |gain: f64, offset: f64| {
        let mut truth = generate_correlated(2400, 3, 6);
        truth[1].iter_mut().for_each(|value| *value = gain * *value + offset);
        let mut columns = truth.clone();
        (0..2400).filter(|row| row % 100 >= 80 && row % 100 < 98).for_each(|row| columns[1][row] = MISSING);
        let (output, mut summary) =
            fill_and_check(&create_frame(&columns), Some(&model), &options_with_intervals(), &RunOptions::default())
                .unwrap();
        (
            compute_mae(&output.columns[1], &truth[1]),
            compute_coverage(&output.columns[1], &truth[1]),
            summary.columns.swap_remove(1),
        )
    };
    let (unchanged_mae, _, unchanged) = fill_new_data(1.0, 0.0);
    let (mae, coverage, changed) = fill_new_data(0.5, 10.0);
    assert!(!unchanged.is_rescaled && changed.is_rescaled);
    assert!(mae < 0.6 * unchanged_mae && coverage > 0.82, "MAE {mae} against {unchanged_mae}; coverage {coverage}");
    let metrics = changed.backtest.unwrap();
    assert!(metrics.source == BacktestSource::Table && (metrics.mae / mae).ln().abs() < 1.3_f64.ln(), "{metrics:?}");
}

#[test]
fn short_table_gets_the_training_figures_and_weights_that_sum_to_one() {
    let model = train_model(&create_frame(&generate_correlated(600, 2, 5)), &options_with_epochs(1));
    let frame = create_frame(&mask_randomly(&generate_correlated(100, 2, 6), 0.1, 3));
    let (_, summary) = model.fill(&frame, &FillOptions::default(), &RunOptions::default()).unwrap();
    for column in summary.columns {
        assert_eq!(column.backtest.unwrap().source, BacktestSource::Training);
        assert!((column.methods.iter().map(|method| method.weight).sum::<f64>() - 1.0).abs() < 0.005);
    }
}
