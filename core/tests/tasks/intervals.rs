//! Prediction intervals are calibrated, and the backtest estimates the true error.

use gapweave_core::*;

use crate::{fixtures::*, metrics::*, runners::*};

#[test]
fn intervals_have_their_nominal_coverage_and_the_backtest_estimates_the_mae() {
    let truth = generate_correlated(8000, 3, 1);
    let frame = create_frame(&mask_randomly(&truth, 0.25, 6));
    for (nominal_coverage, effort) in [(0.5, Effort::Fast), (0.9, Effort::Default), (0.99, Effort::Fast)] {
        let options = FillOptions { intervals: Some(nominal_coverage), ..FillOptions::default() };
        let run_options = RunOptions { effort, ..RunOptions::default() };
        let (output, summary) = fill_and_check(&frame, None, &options, &run_options).unwrap();
        let tolerance = 0.13 * (nominal_coverage * (1.0 - nominal_coverage)).sqrt() + 0.005;
        for ((column, truth), column_summary) in output.columns.iter().zip(&truth).zip(summary.columns) {
            let [lower, upper] = column.intervals.as_ref().unwrap();
            let is_covered = |row: usize| (lower[row]..=upper[row]).contains(&truth[row]);
            let coverage = compute_mean(find_filled_rows(column).map(is_covered).map(f64::from));
            assert!((coverage - nominal_coverage).abs() < tolerance, "got {coverage}, expected {nominal_coverage}");
            let backtest = column_summary.backtest.unwrap();
            assert!((backtest.mae / compute_mae(column, truth) - 1.0).abs() < 0.25, "{backtest:?}");
        }
    }
}

/// Between two readings of a random walk that are `n` rows apart, the variance at offset `k` is `k (n - k) / n`.
#[test]
fn interval_width_follows_a_brownian_bridge() {
    let frame = create_frame(&[mask_rows(&generate_ar1(20_000, 1.0, 2), 1001..1040)]);
    let (output, _) = fill_and_check(&frame, None, &options_with_intervals(), &options_with_fast_effort()).unwrap();
    let [lower, upper] = output.columns[0].intervals.as_ref().unwrap();
    for offset in [1, 5, 20, 39] {
        let expected = 2.0 * 1.645 * ((offset * (40 - offset)) as f64 / 40.0).sqrt();
        let actual = upper[1000 + offset] - lower[1000 + offset];
        assert!((actual / expected - 1.0).abs() < 0.2, "offset {offset}: got {actual}, expected {expected}");
    }
}

#[test]
fn bounds_that_exclude_readings_do_not_widen_other_columns() {
    let frame = create_frame(&mask_randomly(&generate_correlated(600, 3, 1), 0.1, 5));
    let [free_width, bounded_width] = [vec![], vec!["c0=:0".parse().unwrap()]].map(|bounds| {
        let run_options = RunOptions { bounds, ..options_with_fast_effort() };
        let column = &fill_and_check(&frame, None, &options_with_intervals(), &run_options).unwrap().0.columns[1];
        let [lower, upper] = column.intervals.as_ref().unwrap();
        compute_mean(find_filled_rows(column).map(|row| upper[row] - lower[row]))
    });
    assert!((bounded_width / free_width - 1.0).abs() < 0.2, "{free_width} and {bounded_width}");
}

#[test]
fn intervals_hold_in_a_short_table_of_nearly_equal_columns() {
    let mut is_covered = vec![];
    for seed in 0..4 {
        let generate_column = |index: u64| {
            let (common, noise) =
                (generate_ar1(500, 0.9, 10 * seed + index % 5), generate_ar1(500, 0.0, 100 * seed + 50 + index));
            common.iter().zip(noise).map(|(value, noise)| value + 0.05 * noise).collect()
        };
        let truth: Vec<Vec<_>> = (0..15).map(generate_column).collect();
        let frame = create_frame(&mask_randomly(&truth, 0.07, 14));
        let (output, _) = fill_and_check(&frame, None, &options_with_intervals(), &options_with_fast_effort()).unwrap();
        for (column, truth) in output.columns.iter().zip(&truth) {
            let [lower, upper] = column.intervals.as_ref().unwrap();
            is_covered
                .extend(find_filled_rows(column).map(|row| f64::from((lower[row]..=upper[row]).contains(&truth[row]))));
        }
    }
    let coverage = compute_mean(is_covered.into_iter());
    assert!((0.84..0.95).contains(&coverage), "{coverage}");
}

#[test]
fn bounds_of_a_skewed_sensor_stay_near_its_readings() {
    // The sensor rests near zero, and sometimes at 45 or 90.
    let (state, noise) = (generate_ar1(6000, 0.95, 1), generate_ar1(6000, 0.0, 2));
    let compute_value = |(state, noise): (&f64, f64)| 45.0 * (0.4 * state).floor().clamp(0.0, 2.0) + 0.02 * noise;
    let masked = mask_randomly(&[state.iter().zip(noise).map(compute_value).collect()], 0.2, 30);
    let options = FillOptions { intervals: Some(0.999), ..FillOptions::default() };
    let (output, _) = fill_and_check(&create_frame(&masked), None, &options, &options_with_fast_effort()).unwrap();
    let bounds = output.columns[0].intervals.as_ref().unwrap().concat();
    let max_magnitude = bounds.into_iter().map(f64::abs).fold(0.0, f64::max);
    assert!((90.0..500.0).contains(&max_magnitude), "{max_magnitude}");
}
