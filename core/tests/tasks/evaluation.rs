//! The evaluation of models on masked test series.

use std::f64::consts::PI;

use gapweave_core::*;
use pollster::block_on;

use crate::{assertions::*, fixtures::*, metrics::*, runners::*};

/// Trains the reference models on `frame` for `epoch_count` epochs, and evaluates them.
fn evaluate_reference_models(frame: &Frame, epoch_count: usize, run_options: &RunOptions) -> Evaluation {
    let options = EvaluateOptions { epochs: Some(epoch_count), ..EvaluateOptions::default() };
    block_on(evaluate(frame, None, &[], &options, run_options, &mut |_| {})).unwrap()
}

/// For `x[t] = 0.8 x[t - 1] + noise`, standardised, the forecast MAE at horizon `k` is `sqrt(2 / pi (1 - 0.64^k))`.
#[test]
fn evaluation_recovers_the_mae_and_entropy_of_an_ar1_process_in_standardised_units() {
    let columns = [1, 2].map(|seed| generate_ar1(24_000, 0.8, seed).iter().map(|value| 50.0 * value + 7.0).collect());
    let frame = create_multi_series_frame(&columns, 24);
    let evaluation = evaluate_reference_models(&frame, 12, &options_with_fast_effort());
    assert_eq!(evaluation.series_count, 300);
    let [interpolation, var, markov, point, gbn, mixture, default] = &evaluation.results[..] else {
        panic!("expected 7 results, got {}", evaluation.results.len())
    };
    assert!(interpolation.log_likelihood.is_none() && point.log_likelihood.is_none());
    let expected_mae = compute_mean((1..=3).map(|horizon| (2.0 / PI * (1.0 - 0.64_f64.powi(horizon))).sqrt()));
    // Each of the two channels has the variance 1 in the first row of a series, and 0.36 given the previous row.
    let entropy = 2.0 * (compute_gaussian_entropy(1.0) + 23.0 * compute_gaussian_entropy(0.36)) / 24.0;
    for ModelResult { name, trajectory, completion, log_likelihood } in [var, markov, point, gbn, mixture, default] {
        assert!((trajectory.mae - expected_mae).abs() < 0.04, "{name}: {}", trajectory.mae);
        assert!(trajectory.mae < interpolation.trajectory.mae, "{name}: {}", trajectory.mae);
        assert!(completion.mae < trajectory.mae && completion.mrec > trajectory.mrec, "{name}");
        assert!(name == "paper point" || (log_likelihood.unwrap() + entropy).abs() < 0.1, "{name}: {log_likelihood:?}");
    }
}

/// Linear interpolation forecasts the last reading. For a constant rotation of 47 degrees per row, its errors over
/// three rows are 47, 94 and 141 degrees.
#[test]
fn evaluation_measures_errors_by_the_overridden_column_kind() {
    let frame = create_multi_series_frame(&[(0..1440).map(|row| f64::from(row * 47 % 360)).collect()], 24);
    let compute_mae_in_degrees = |kind_override: &str| {
        let run_options = RunOptions { kinds: vec![kind_override.parse().unwrap()], ..options_with_fast_effort() };
        evaluate_reference_models(&frame, 1, &run_options).results[0].trajectory.mae * 360.0 / 12_f64.sqrt()
    };
    let (angle_mae, continuous_mae) = (compute_mae_in_degrees("c0=angle"), compute_mae_in_degrees("c0=continuous"));
    assert!((angle_mae - 94.0).abs() < 2.0 && continuous_mae > 110.0, "{angle_mae}, {continuous_mae}");
}

#[test]
fn evaluation_with_no_reading_to_mask_is_rejected() {
    let mut frame = create_multi_series_frame(&generate_correlated(400, 2, 1), 20);
    let model = train_model(&frame, &options_with_family(Family::Gbn, 1));
    for column in &mut frame.columns {
        column.values.chunks_mut(20).for_each(|series| series[17..].fill(MISSING));
    }
    let expected = ExpectedError::new(ErrorKind::InvalidTable, "no reading to test on in the last 3 rows");
    assert_rejected(evaluate_model(&frame, &model, &RunOptions::default()), expected);
}

#[test]
fn kind_override_for_an_unknown_column_is_rejected() {
    let frame = create_frame(&generate_correlated(200, 2, 1));
    let model = train_model(&frame, &options_with_epochs(1));
    let run_options = RunOptions { kinds: vec!["c9=angle".parse().unwrap()], ..RunOptions::default() };
    let expected = ExpectedError::invalid_option("kind", r#"no column is named "c9""#).with_column("c9");
    assert_rejected(evaluate_model(&frame, &model, &run_options), expected);
}
