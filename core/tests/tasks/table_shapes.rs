//! Tables of every shape are filled, at least as accurately as by linear interpolation.

use fastrand::Rng;
use gapweave_core::*;
use pollster::block_on;

use crate::{fixtures::*, metrics::*, runners::*};

/// Returns the MAE of the default fill divided by that of linear interpolation, over the columns that have gaps.
fn compute_relative_mae(frame: &Frame, truth: &[Vec<f64>]) -> f64 {
    let compute_method_mae = |method, run_options: RunOptions| {
        let options = FillOptions { method, ..options_with_intervals() };
        let (output, _) = fill_and_check(frame, None, &options, &run_options).unwrap();
        let filled_columns =
            output.columns.iter().zip(truth).filter(|(column, _)| find_filled_rows(column).next().is_some());
        compute_mean(filled_columns.map(|(column, truth)| compute_mae(column, truth)))
    };
    compute_method_mae(Method::Auto, RunOptions::default())
        / compute_method_mae(Method::Interpolation, options_with_fast_effort())
}

fn mask_and_compute_relative_mae(truth: &[Vec<f64>], missing_fraction: f64, max_gap_length: usize) -> f64 {
    compute_relative_mae(&create_frame(&mask_randomly(truth, missing_fraction, max_gap_length)), truth)
}

#[test]
fn fills_a_single_channel() {
    assert!(mask_and_compute_relative_mae(&generate_correlated(1500, 1, 1), 0.2, 20) < 0.75);
}

/// Linear interpolation is the optimal imputation of a random walk.
#[test]
fn fills_a_random_walk_as_accurately_as_interpolation() {
    assert!(mask_and_compute_relative_mae(&[generate_ar1(3000, 1.0, 2)], 0.2, 20) < 1.04);
}

#[test]
fn fills_a_table_of_30_rows() {
    let relative_maes = (0..10).map(|seed| mask_and_compute_relative_mae(&generate_correlated(30, 3, seed), 0.15, 2));
    assert!(compute_mean(relative_maes) < 1.0);
}

#[test]
fn fills_120_channels() {
    assert!(mask_and_compute_relative_mae(&generate_correlated(450, 120, 3), 0.1, 10) < 0.4);
}

#[test]
fn fills_a_table_with_90_percent_of_cells_missing() {
    assert!(mask_and_compute_relative_mae(&generate_correlated(3000, 4, 4), 0.9, 1) < 0.7);
}

#[test]
fn fills_2000_short_series() {
    let truth = generate_correlated(16_000, 3, 5);
    let mut frame = create_multi_series_frame(&mask_randomly(&truth, 0.15, 2), 8);
    frame.times = (0..16_000).map(|row| row % 8 * HOUR).collect();
    assert!(compute_relative_mae(&frame, &truth) < 0.6);
}

#[test]
fn fills_time_steps_from_a_second_to_a_day() {
    for step_seconds in [1, 600, 86_400] {
        let truth = generate_correlated(600, 2, 6);
        let mut frame = create_frame(&mask_randomly(&truth, 0.2, 10));
        frame.times = (0..600).map(|row| row * step_seconds * NANOS_PER_UNIT).collect();
        assert!(compute_relative_mae(&frame, &truth) < 0.6, "{step_seconds} s");
    }
}

#[test]
fn fills_a_trend_with_level_shifts() {
    let mut truth = generate_correlated(1500, 2, 7);
    for (row, value) in truth.iter_mut().flat_map(|column| column.iter_mut().enumerate()) {
        *value += 0.2 * row as f64 + [0.0, 80.0, -60.0][row / 500];
    }
    assert!(mask_and_compute_relative_mae(&truth, 0.2, 10) < 0.8);
}

#[test]
fn fills_channels_with_different_sampling_rates() {
    let truth = generate_correlated(1800, 2, 8);
    let downsampled = (0..1800).map(|row| if row % 6 == 0 { truth[1][row] } else { MISSING }).collect();
    assert!(compute_relative_mae(&create_frame(&[truth[0].clone(), downsampled]), &truth) < 0.8);
}

#[test]
fn table_without_gaps_is_returned_without_training() {
    let (frame, mut progress_events) = (create_frame(&generate_correlated(2000, 2, 9)), vec![]);
    let mut record_progress = |progress| progress_events.push(progress);
    let (output, _) =
        block_on(fill(&frame, None, &options_with_intervals(), &RunOptions::default(), &mut record_progress)).unwrap();
    let [lower, _] = output.columns[1].intervals.as_ref().unwrap();
    assert!(progress_events.is_empty(), "{progress_events:?}");
    assert_eq!(lower, &frame.columns[1].values);
}

/// Generates fewer than 24 rows with a random scale and missing fraction. Each column is constant, binary, linear or
/// Gaussian. A `series_count` of 0 is the same as 1.
fn generate_tiny_frame(column_count: usize, series_count: usize, rng: &mut Rng) -> Frame {
    let (row_count, scale, missing_fraction) = (rng.usize(1..24), 10.0_f64.powi(rng.i32(-30..30)), rng.f64());
    let generate_column = |_| {
        let column_type = rng.u8(..4);
        let generate_cell = |row: usize| match column_type {
            _ if rng.f64() < missing_fraction => MISSING,
            0 => scale,
            1 => f64::from(rng.bool()),
            2 => scale * row as f64,
            _ => scale * sample_normal(rng),
        };
        (0..row_count).map(generate_cell).collect()
    };
    let columns: Vec<_> = (0..column_count).map(generate_column).collect();
    Frame {
        series: (0..row_count).map(|row| (row * series_count / row_count) as u32).collect(),
        ..create_frame(&columns)
    }
}

/// Asserts that `output` preserves the readings of `frame`, and that its other cells are finite. The exception is a
/// series with no reading of the column, in which the level of a counter or a constant is unidentifiable.
fn assert_readings_preserved_and_gaps_finite(frame: &Frame, output: &Output, case: usize) {
    for (input_column, column) in frame.columns.iter().zip(&output.columns) {
        let has_reading_in_series = |series_index: u32| {
            let mut cells = frame.series.iter().zip(&input_column.values);
            cells.any(|(&index, value)| index == series_index && !value.is_nan())
        };
        for (row, &value) in output.rows.iter().zip(&column.values) {
            let reading = if row.is_inserted { MISSING } else { input_column.values[row.source] };
            if reading.is_nan() {
                assert!(value.is_finite() || !has_reading_in_series(frame.series[row.source]), "case {case}");
            } else {
                assert_eq!(value, reading, "case {case}");
            }
        }
    }
}

#[test]
fn every_task_handles_random_tiny_tables() {
    let methods = [
        Method::Auto,
        Method::Interpolation,
        Method::Var,
        Method::SeasonalAr,
        Method::Map,
        Method::Regression,
        Method::BiGru,
        Method::GraphNetwork,
        Method::SeasonalNaive,
    ];
    let (mut rng, run_options) = (Rng::with_seed(0), RunOptions::default());
    for case in 0..400 {
        let series_count = case % 4;
        let frame = generate_tiny_frame(1 + case % 3, series_count, &mut rng);
        if frame.columns.iter().all(|column| column.values.iter().all(|value| value.is_nan())) {
            continue;
        }
        let method = methods[case / 4 % methods.len()];
        let options = FillOptions { method, repair: case % 5 == 0, ..options_with_intervals() };
        let (output, summary) = fill_and_check(&frame, None, &options, &options_with_fast_effort())
            .unwrap_or_else(|error| panic!("case {case}: {error}"));
        for (column, column_summary) in output.columns.iter().zip(&summary.columns) {
            let is_complete = column.values.iter().all(|value| value.is_finite());
            assert!(is_complete || column_summary.reading_count == 0 || series_count > 1, "case {case}: {frame:?}");
        }

        let bytes = train_model(&frame, &options_with_epochs(1)).to_bytes(Precision::F32);
        let model = Model::from_bytes(&bytes).unwrap_or_else(|error| panic!("case {case}: {error}"));

        let options = ForecastOptions { steps: 3, intervals: Some(0.9), ..ForecastOptions::default() };
        let (forecasts, _) = model.forecast(&frame, &options, &run_options).unwrap();
        assert_eq!(forecasts.rows.len(), 3 * summary.sampling.series_count, "case {case}");
        assert_readings_preserved_and_gaps_finite(&frame, &forecasts, case);
        for column in &forecasts.columns {
            for row in find_filled_rows(column) {
                let [lower, upper] = column.intervals.as_ref().unwrap();
                assert!((lower[row]..=upper[row]).contains(&column.values[row]), "case {case}");
            }
        }

        let options = SampleOptions { count: Some(2), ..SampleOptions::default() };
        let (samples, _) = model.sample(&frame, &options, &run_options).unwrap();
        assert_eq!(samples.rows.len(), 2 * frame.times.len(), "case {case}");
        assert_readings_preserved_and_gaps_finite(&frame, &samples, case);

        let (scores, _) = score_frame(&frame, Some(&model));
        for (row, log_likelihood) in scores.log_likelihood.unwrap().into_iter().enumerate() {
            let has_reading = frame.columns.iter().any(|column| !column.values[row].is_nan());
            assert_eq!(log_likelihood.is_finite(), has_reading, "case {case}");
        }
    }
}
