//! Forecasts continue each series, and condition on known future readings.

use gapweave_core::*;
use pollster::block_on;

use crate::{fixtures::*, metrics::*, runners::*};

fn forecast_rows(frame: &Frame, step_count: usize) -> Output {
    let options = ForecastOptions { steps: step_count, intervals: Some(0.9), ..ForecastOptions::default() };
    block_on(forecast(frame, None, &options, &options_with_fast_effort(), &mut |_| {})).unwrap().0
}

#[test]
fn forecast_preserves_seasonality_and_equals_the_fill_of_trailing_rows() {
    let add_seasonality = |(row, noise): (usize, f64)| 10.0 * f64::from(row % 24 < 8) + 0.3 * noise;
    let truth: Vec<_> = generate_ar1(1548, 0.3, 1).into_iter().enumerate().map(add_seasonality).collect();
    let output = forecast_rows(&create_frame(&[truth[..1500].to_vec()]), 48);
    assert!(output.rows.iter().map(|row| row.time).eq((1500..1548).map(|row| row * HOUR)));
    assert!(compute_mae(&output.columns[0], &truth[1500..]) < 0.5);

    let masked_frame = create_frame(&[mask_rows(&truth, 1500..1548)]);
    let (fill_output, _) =
        fill_and_check(&masked_frame, None, &options_with_intervals(), &options_with_fast_effort()).unwrap();
    assert_eq!(fill_output.columns[0].values[1500..], output.columns[0].values);
}

#[test]
fn forecast_conditions_on_the_future_readings_of_a_covariate() {
    let (covariate, noise) = (generate_ar1(1024, 0.8, 2), generate_ar1(1024, 0.0, 3));
    let response: Vec<_> = covariate.iter().zip(noise).map(|(value, noise)| 2.0 * value + 0.1 * noise).collect();
    let output = forecast_rows(&create_frame(&[covariate.clone(), mask_rows(&response, 1000..1024)]), 24);
    assert_eq!(output.rows[0].time, 1000 * HOUR);
    assert_eq!(output.columns[0].values, covariate[1000..]);
    assert!(compute_mae(&output.columns[1], &response[1000..]) < 0.3);
}

#[test]
fn forecast_starts_after_the_last_row_of_each_series() {
    let mut frame = create_frame(&generate_correlated(100, 1, 4));
    frame.series = (0..100).map(|row| u32::from(row >= 40)).collect();
    let rows = forecast_rows(&frame, 2).rows;
    assert_eq!(rows.iter().map(|row| frame.series[row.source]).collect::<Vec<_>>(), [0, 0, 1, 1]);
    assert_eq!(rows.iter().map(|row| row.time / HOUR).collect::<Vec<_>>(), [40, 41, 100, 101]);
}
