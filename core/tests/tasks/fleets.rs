//! Each series gets its own level and scale, so that one model serves devices of any size.

use std::sync::LazyLock;

use gapweave_core::*;
use pollster::block_on;

use crate::{assertions::assert_round_trips, fixtures::*, metrics::compute_mean, runners::*};

const SERIES_LENGTH: usize = 600;
const WEEK_LENGTH: usize = 168;

/// Generates a device's readings. In units of `size`, their mean is 20 and their innovations are standard normal.
fn generate_device(size: f64, seed: u64) -> Vec<f64> {
    generate_ar1(SERIES_LENGTH, 0.8, seed).iter().map(|value| size * (20.0 + value)).collect()
}

fn train_fast_model(frame: &Frame) -> Model {
    Model::fit(frame, &options_with_epochs(2), &options_with_fast_effort()).unwrap().0
}

static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let readings = (0..8).flat_map(|index| generate_device(3_f64.powi(index), index as u64 + 1)).collect();
    train_fast_model(&create_multi_series_frame(&[readings], SERIES_LENGTH))
});

/// Returns the truth and the readings of a device that the model has not seen. Every third reading is missing.
fn create_unseen_device(size: f64) -> (Vec<f64>, Frame) {
    let truth = generate_device(size, 100);
    let readings = truth.iter().enumerate().map(|(row, &value)| if row % 3 == 1 { MISSING } else { value }).collect();
    (truth, create_frame(&[readings]))
}

/// Asserts that the `[lower, value, upper]` of the missing rows have the error of an estimate with `expected_std_dev`.
#[track_caller]
fn assert_calibrated(truth: &[f64], expected_std_dev: f64, get_interval: impl Fn(usize) -> [f64; 3]) {
    let rows = (1..SERIES_LENGTH).step_by(3);
    let mae = compute_mean(rows.clone().map(|row| (get_interval(row)[1] - truth[row]).abs()));
    let coverage =
        compute_mean(rows.map(|row| f64::from((get_interval(row)[0]..=get_interval(row)[2]).contains(&truth[row]))));
    let expected_mae = expected_std_dev * std::f64::consts::FRAC_2_PI.sqrt();
    assert!((mae / expected_mae - 1.0).abs() < 0.2, "the MAE is {mae}, expected {expected_mae}");
    // The upper end allows for a stream's calibration, which rests on about 50 one-step forecasts.
    assert!((0.83..0.99).contains(&coverage), "the coverage is {coverage}");
}

#[test]
fn fills_of_an_unseen_device_are_optimal_at_any_size() {
    assert_round_trips(&MODEL);
    for size in [0.5, 1e4] {
        let (truth, frame) = create_unseen_device(size);
        let column = fill_with_model(&frame, &MODEL, &options_with_intervals()).columns.remove(0);
        let [lower, upper] = column.intervals.unwrap();
        // Given both neighbours, an AR(1) value has the variance 1 / (1 + coefficient^2).
        assert_calibrated(&truth, size / 1.64_f64.sqrt(), |row| [lower[row], column.values[row], upper[row]]);
    }
}

#[test]
fn a_stream_learns_the_size_of_its_device() {
    for size in [0.5, 1e4] {
        let (truth, frame) = create_unseen_device(size);
        let mut stream = Stream::new(&MODEL, &StreamOptions::default()).unwrap();
        let push_row = |(&time, &reading)| stream.push(Some(time), &[reading]).unwrap().intervals[0];
        let intervals: Vec<_> = frame.times.iter().zip(&frame.columns[0].values).map(push_row).collect();
        assert_calibrated(&truth, size, |row| [intervals[row].lower, intervals[row].value, intervals[row].upper]);
    }
}

#[test]
fn scores_and_samples_are_in_the_units_of_each_device() {
    for size in [0.5, 1e4] {
        let frame = create_frame(&[generate_device(size, 100)]);
        let log_likelihood = score_frame(&frame, Some(&MODEL)).1.log_likelihood.unwrap();
        let expected = -0.5 * (std::f64::consts::TAU.ln() + 1.0) - size.ln();
        assert!(
            (log_likelihood - expected).abs() < 0.15,
            "the log-likelihood is {log_likelihood}, expected {expected}"
        );

        let options = SampleOptions { steps: Some(1), count: Some(400), ..SampleOptions::default() };
        let (output, _) =
            block_on(sample(&frame, Some(&MODEL), &options, &RunOptions::default(), &mut |_| {})).unwrap();
        let expected_mean = 20.0 + 0.8 * (frame.columns[0].values[SERIES_LENGTH - 1] / size - 20.0);
        // The samples have Student's t noise, whose variance is above the normal's with the same central half.
        let is_central = |value: &f64| (value / size - expected_mean).abs() < 0.674;
        let central_fraction = compute_mean(output.columns[0].values.iter().map(|value| f64::from(is_central(value))));
        assert!(
            (central_fraction - 0.5).abs() < 0.12,
            "{central_fraction} of the samples are in the true central half"
        );
    }
}

#[test]
fn a_device_without_a_reading_of_a_sensor_gets_an_interval_that_spans_the_fleet() {
    let sizes = [1.0, 3.0, 9.0, 27.0];
    let column: Vec<_> = (1..).zip(sizes).flat_map(|(seed, size)| generate_device(size, seed)).collect();
    let model = train_fast_model(&create_multi_series_frame(&[column.clone(), column], SERIES_LENGTH));
    let frame = create_frame(&[vec![MISSING; SERIES_LENGTH], generate_device(1.0, 100)]);
    let [lower, upper] =
        fill_with_model(&frame, &model, &options_with_intervals()).columns.remove(0).intervals.unwrap();
    assert!(lower[300] < 20.0 && upper[300] > 400.0, "the interval is {} to {}", lower[300], upper[300]);
}

#[test]
fn means_of_small_and_idle_devices_do_not_depend_on_large_ones() {
    let sizes = [0.0, 1.0, 10.0, 1000.0];
    let truth: Vec<_> = (1..).zip(sizes).flat_map(|(seed, size)| generate_device(size, seed)).collect();
    let frame = create_multi_series_frame(&mask_randomly(std::slice::from_ref(&truth), 0.2, 4), SERIES_LENGTH);
    let options = FillOptions { estimate: FillEstimate::Mean, ..FillOptions::default() };
    let (output, _) = fill_and_check(&frame, None, &options, &options_with_fast_effort()).unwrap();
    let series = output.columns[0].values.chunks(SERIES_LENGTH).zip(truth.chunks(SERIES_LENGTH));
    for ((values, truth), size) in series.zip(sizes) {
        let bias = compute_mean(values.iter().zip(truth).map(|(value, truth)| value - truth));
        // The standard error of that mean is about 0.03 times the size.
        assert!(bias.abs() < 0.1 * size + 0.01, "the bias at size {size} is {bias}");
    }
}

#[test]
fn forecasts_repeat_a_weekly_pattern_of_each_series() {
    // Each device has its own pattern, so neither the shared baseline nor the short lags can predict it.
    let generate_series = |seed: u64| {
        let pattern = generate_ar1(WEEK_LENGTH, 0.0, seed);
        (0..6 * WEEK_LENGTH).map(move |row| pattern[row % WEEK_LENGTH])
    };
    let truth: Vec<_> = (1..=3).flat_map(generate_series).collect();
    let frame = create_multi_series_frame(std::slice::from_ref(&truth), 6 * WEEK_LENGTH);
    let model = train_fast_model(&frame);
    for method in [Method::SeasonalNaive, Method::Auto] {
        let options = ForecastOptions { steps: 200, method, ..ForecastOptions::default() };
        let (output, _) =
            block_on(forecast(&frame, Some(&model), &options, &RunOptions::default(), &mut |_| {})).unwrap();
        let mae = compute_mean(output.columns[0].values[..200].iter().zip(&truth).map(|(a, b)| (a - b).abs()));
        assert!(mae < if method == Method::Auto { 0.02 } else { 1e-5 }, "{method:?}: {mae}");
    }
}
