//! Fills satisfy the constraints of each column kind.

use gapweave_core::*;

use crate::{fixtures::*, metrics::*, runners::*};

struct FilledColumn {
    truth: Vec<f64>,
    column: OutputColumn,
    kind: String,
}

/// Applies `transform` to one of two correlated channels, masks both, and fills them. Returns the transformed one.
fn fill_transformed_column(transform: impl Fn(f64) -> f64) -> FilledColumn {
    let [source, covariate] = generate_correlated(900, 2, 1).try_into().unwrap();
    let truth: Vec<_> = source.into_iter().map(transform).collect();
    let (mut output, mut summary) = fill_columns(&mask_randomly(&[truth.clone(), covariate], 0.2, 12));
    FilledColumn { truth, column: output.columns.swap_remove(0), kind: summary.columns.swap_remove(0).kind }
}

fn iter_values_and_interval_ends(column: &OutputColumn) -> impl Iterator<Item = f64> {
    column.values.iter().chain(column.intervals.iter().flatten().flatten()).copied()
}

#[test]
fn fills_and_intervals_respect_detected_limits() {
    let humidity = fill_transformed_column(|value| (90.0 + 6.0 * value).min(100.0));
    assert_eq!(humidity.kind, "0 to 100");
    assert_eq!(iter_values_and_interval_ends(&humidity.column).fold(0.0, f64::max), 100.0);
    let log_normal = fill_transformed_column(f64::exp);
    assert!(iter_values_and_interval_ends(&log_normal.column).all(|value| value >= 0.0));
}

#[test]
fn zero_inflated_column_is_mostly_filled_with_exact_zeros() {
    let FilledColumn { truth, column, .. } = fill_transformed_column(|value| (value - 4.0).max(0.0));
    let zero_rows = find_filled_rows(&column).filter(|&row| truth[row] == 0.0);
    assert!(compute_mean(zero_rows.map(|row| f64::from(column.values[row] == 0.0))) > 0.9);
}

#[test]
fn angle_wraps_around() {
    let FilledColumn { truth, column, kind } = fill_transformed_column(|value| (8.0 * value).rem_euclid(360.0));
    assert_eq!(kind, "angle");
    for row in find_filled_rows(&column) {
        assert!((0.0..=360.0).contains(&column.values[row]));
        assert!(((column.values[row] - truth[row] + 540.0) % 360.0 - 180.0).abs() < 60.0, "row {row}");
    }
    let mut frame = create_frame(&[vec![350.0, MISSING, 10.0]]);
    frame.columns[0].name = "Wind direction".into();
    let (output, _) = fill_and_check(&frame, None, &options_with_intervals(), &options_with_fast_effort()).unwrap();
    let midpoint = output.columns[0].values[1];
    assert!(midpoint.min(360.0 - midpoint) < 1.0, "{midpoint}");
}

#[test]
fn discrete_columns_are_filled_with_their_levels() {
    let binary = fill_transformed_column(|value| f64::from(value > 0.0));
    assert!(iter_values_and_interval_ends(&binary.column).all(|value| [0.0, 1.0].contains(&value)));
    assert!(compute_mae(&binary.column, &binary.truth) < 0.2);
    let levels = [2.5, 10.0, 40.0];
    let ternary = fill_transformed_column(|value| levels[usize::from(value > -2.0) + usize::from(value > 2.0)]);
    assert!(iter_values_and_interval_ends(&ternary.column).all(|value| levels.contains(&value)));
}

#[test]
fn counter_is_monotonic_except_at_its_reset_and_keeps_its_precision() {
    let increments =
        generate_correlated(900, 1, 2).remove(0).into_iter().map(|value| (value + 9.0).max(0.0).round() / 4.0);
    let mut truth: Vec<_> =
        increments.scan(40_000_000.25, |sum, increment| Some(std::mem::replace(sum, *sum + increment))).collect();
    let value_at_reset = truth[600];
    truth[600..].iter_mut().for_each(|value| *value -= value_at_reset);
    let mut frame = create_frame(&mask_randomly(&[mask_rows(&truth, 595..606)], 0.2, 12));
    frame.columns[0].decimals = Some(2);
    let (output, summary) = fill_and_check(&frame, None, &options_with_intervals(), &RunOptions::default()).unwrap();
    let counter = &output.columns[0];
    assert_eq!(summary.columns[0].kind, "counter");
    assert_eq!(counter.values.array_windows().filter(|[previous, next]| next < previous).count(), 1);
    for row in find_filled_rows(counter).filter(|row| !(595..606).contains(row)) {
        assert!((counter.values[row] - truth[row]).abs() < 8.0, "row {row}");
    }
    assert!(find_filled_rows(counter).any(|row| counter.values[row] > 4e7 && counter.values[row].fract() != 0.0));
}

#[test]
fn constant_column_stays_constant_and_empty_column_is_skipped() {
    let columns = [vec![7.125; 500], vec![MISSING; 500], generate_ar1(500, 0.9, 3)];
    let (output, summary) = fill_columns(&mask_randomly(&columns, 0.2, 5));
    assert!(iter_values_and_interval_ends(&output.columns[0]).all(|value| value == 7.125));
    assert!(output.columns[1].values.iter().all(|value| value.is_nan()));
    assert_eq!(summary.columns[1].skip_reason, Some(SkipReason::NoReading));
}

#[test]
fn bounds_and_kind_options_override_detection() {
    let angles: Vec<_> = (0..200).map(|row| f64::from(row * 7 % 360)).collect();
    let frame = create_frame(&[mask_rows(&angles, 50..54), mask_rows(&generate_correlated(200, 1, 4)[0], 20..80)]);
    let run_options = RunOptions {
        bounds: vec!["c1=-1:0.5".parse().unwrap()],
        kinds: vec!["C0=continuous".parse().unwrap()],
        ..options_with_fast_effort()
    };
    let (output, summary) = fill_and_check(&frame, None, &options_with_intervals(), &run_options).unwrap();
    assert_eq!([&summary.columns[0].kind, &summary.columns[1].kind], ["from 0", "-1 to 0.5"]);
    assert!(output.columns[1].values[20..80].iter().all(|value| (-1.0..=0.5).contains(value)));
}
