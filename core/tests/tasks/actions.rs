//! Actions (control inputs), and forecasts under a plan for them.

use std::f64::consts::TAU;

use fastrand::Rng;
use gapweave_core::*;
use pollster::block_on;

use crate::{assertions::*, fixtures::*, metrics::*, runners::*};

/// Simulates a room whose temperature (`c0`) decays by 10% per hour, and rises by 1 while the heater (`c1`) is on.
///
/// A thermostat switches the heater on below 5, except during random manual overrides. The heater is therefore
/// correlated with low temperatures, although its causal effect is positive.
fn simulate_thermostat(row_count: usize) -> Frame {
    let (mut rng, mut temperature, mut manual_override) = (Rng::with_seed(4), 5.0, None);
    let (mut readings, mut heater_states) = (vec![], vec![]);
    for _ in 0..row_count {
        let reading = *readings.push_mut(temperature + 0.1 * sample_normal(&mut rng));
        if rng.f64() < 0.12 {
            manual_override = (rng.f64() < 0.6).then(|| rng.bool());
        }
        let heater_state = *heater_states.push_mut(f64::from(manual_override.unwrap_or(reading < 5.0)));
        temperature += heater_state - 0.1 * temperature + 0.2 * sample_normal(&mut rng);
    }
    create_frame(&[readings, heater_states])
}

/// After 300 rows of [`simulate_thermostat`] the heater stays on, so the temperature converges to 10.
fn simulate_constant_heating(row_count: usize) -> Frame {
    let prefix = simulate_thermostat(300);
    let (mut readings, mut heater_states) = (prefix.columns[0].values.clone(), prefix.columns[1].values.clone());
    let (mut temperature, mut rng) = (readings[299], Rng::with_seed(5));
    while readings.len() < row_count {
        temperature += heater_states[heater_states.len() - 1] - 0.1 * temperature + 0.2 * sample_normal(&mut rng);
        readings.push(temperature + 0.1 * sample_normal(&mut rng));
        heater_states.push(1.0);
    }
    create_frame(&[readings, heater_states])
}

/// Forecasts 9 rows for each of `plans`.
fn forecast_with_plans(frame: &Frame, model: Option<&Model>, plans: &[&str]) -> Result<Output> {
    let plans = plans.iter().map(|plan| plan.parse().unwrap()).collect();
    let options = ForecastOptions { steps: 9, intervals: Some(0.9), plans, ..ForecastOptions::default() };
    Ok(block_on(forecast(frame, model, &options, &RunOptions::default(), &mut |_| {}))?.0)
}

/// Trains a model in which `c1` is an action.
fn train_with_action(frame: &Frame, options: &TrainOptions) -> Result<Model> {
    let run_options = RunOptions { actions: vec!["c1".into()], ..RunOptions::default() };
    Ok(Model::fit(frame, options, &run_options)?.0)
}

/// Masks the action in every row in which it equals the previous row's.
fn mask_repeated_actions(frame: &Frame) -> Frame {
    let (mut sparse_frame, actions) = (frame.clone(), &frame.columns[1].values);
    for row in (1..actions.len()).filter(|&row| actions[row] == actions[row - 1]) {
        sparse_frame.columns[1].values[row] = MISSING;
    }
    sparse_frame
}

#[test]
fn forecast_recovers_the_causal_effect_of_an_action() {
    let frame = simulate_thermostat(4000);
    for model in [Some(train_with_action(&frame, &options_with_family(Family::Kalman, 60)).unwrap()), None] {
        let output = forecast_with_plans(&frame, model.as_ref(), &["c1=0", "c1=1"]).unwrap();
        assert_eq!(output.extra_columns, [("plan".into(), [[1.0; 9], [2.0; 9]].concat())]);
        assert_eq!(output.columns[1].values, [[0.0; 9], [1.0; 9]].concat());
        let (unheated, heated) = output.columns[0].values.split_at(9);
        for hour in 0..9 {
            let (actual, expected) = (heated[hour] - unheated[hour], 10.0 * (1.0 - 0.9_f64.powi(hour as i32)));
            assert!((actual - expected).abs() <= 0.1 * expected, "hour {hour}: got {actual}, expected {expected}");
        }
    }
}

#[test]
fn plan_is_forward_filled_and_equals_trailing_rows_with_only_the_action() {
    let frame = simulate_thermostat(600);
    let model = train_with_action(&frame, &options_with_family(Family::Kalman, 5)).unwrap();
    let output = forecast_with_plans(&frame, Some(&model), &["C1 = 1x2, 0.5, 0"]).unwrap();
    let expected_actions = [1.0, 1.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    assert_eq!(output.columns[1].values, expected_actions);
    let extended_frame = create_frame(&[
        [&frame.columns[0].values[..], &[MISSING; 4]].concat(),
        [&frame.columns[1].values, &expected_actions[..4]].concat(),
    ]);
    let extended_output = forecast_with_plans(&extended_frame, Some(&model), &[]).unwrap();
    assert_eq!(extended_output.columns[0].values, output.columns[0].values);

    assert_rejected(
        forecast_with_plans(&extended_frame, Some(&model), &["c1=1"]),
        ExpectedError::invalid_option("plan", r#"last rows already give "c1""#).with_column("c1"),
    );
}

#[test]
fn invalid_plans_and_actions_are_rejected() {
    let frame = simulate_thermostat(600);
    let model = train_with_action(&frame, &options_with_family(Family::Kalman, 5)).unwrap();
    assert_rejected(
        forecast_with_plans(&frame, Some(&model), &["c1=7"]),
        ExpectedError::invalid_option("plan", "to 7, and the model was trained only on 0 to 1").with_column("c1"),
    );
    assert_rejected(
        forecast_with_plans(&frame, Some(&model), &["c0=1"]),
        ExpectedError::invalid_option("plan", "not one of the model's actions").with_column("c0"),
    );
    assert_rejected(
        train_with_action(&frame, &TrainOptions::default()),
        ExpectedError::invalid_option("actions", "is not a state-space family"),
    );
    let constant_action_frame = create_frame(&[frame.columns[0].values.clone(), vec![1.0; 600]]);
    assert_rejected(
        train_with_action(&constant_action_frame, &options_with_family(Family::Dmm, 1)),
        ExpectedError::new(ErrorKind::InvalidTable, "never changes").with_column("c1"),
    );
}

/// 4,200 rows exceed both one chunk and the history that sampling conditions on.
#[test]
fn sparse_and_dense_actions_give_equal_results() {
    #[derive(PartialEq)]
    struct TaskResults {
        forecasts: Vec<f64>,
        samples: Vec<f64>,
        log_likelihoods: Option<Vec<f64>>,
        evaluation: String,
    }

    let (dense_frame, run_options) = (simulate_constant_heating(4200), RunOptions::default());
    let sparse_frame = mask_repeated_actions(&dense_frame);
    for options in [options_with_family(Family::Kalman, 30), options_with_family(Family::Dmm, 2)] {
        let model = train_with_action(&dense_frame, &options).unwrap();
        assert_eq!(train_with_action(&sparse_frame, &options).unwrap(), model);
        let run_tasks = |frame: &Frame| {
            let mut forecasts = forecast_with_plans(frame, Some(&model), &[]).unwrap();
            let sample_options = SampleOptions { count: Some(20), steps: Some(9), fresh: false };
            let (mut samples, _) = model.sample(frame, &sample_options, &run_options).unwrap();
            if options.family == Family::Kalman {
                for output in [&forecasts, &samples] {
                    assert!(output.columns[1].values.iter().all(|&heater_state| heater_state == 1.0));
                    assert!((compute_mean(output.columns[0].values.iter().copied()) - 10.0).abs() < 0.8);
                }
            }
            TaskResults {
                forecasts: forecasts.columns.remove(0).values,
                samples: samples.columns.remove(0).values,
                log_likelihoods: score_frame(frame, Some(&model)).0.log_likelihood,
                evaluation: format!("{:?}", evaluate_model(frame, &model, &run_options).unwrap()),
            }
        };
        assert!(run_tasks(&sparse_frame) == run_tasks(&dense_frame), "{:?}", options.family);
    }
}

#[test]
fn action_is_forward_filled_across_a_discontinuity_but_not_across_series() {
    let model = train_with_action(&simulate_thermostat(600), &options_with_family(Family::Kalman, 5)).unwrap();
    let mut actions = vec![MISSING; 9];
    (actions[0], actions[7]) = (1.0, 0.0);
    let mut frame = create_frame(&[vec![5.0; 9], actions]);
    frame.times = [0, 1, 2, 5000, 5001, 5002, 0, 1, 2].map(|hour| hour * HOUR).into();
    frame.series = vec![0, 0, 0, 0, 0, 0, 1, 1, 1];
    let (output, summary) =
        fill_and_check(&frame, Some(&model), &FillOptions::default(), &RunOptions::default()).unwrap();
    let heater_states = &output.columns[1].values;
    assert_eq!(summary.sampling.discontinuity_count, 1);
    assert_eq!(heater_states[..6], [1.0; 6]);
    assert!(heater_states[6] < 0.9);
    assert_eq!(heater_states[7..], [0.0; 2]);
}

/// An action has no density, a binary column has a probability, an angle's density is that of its sine and cosine, and
/// a counter's first reading has none. The scale factors are powers of two, so they cause no rounding. They also
/// preserve the order of the standard deviations, by which a model sorts its channels.
#[test]
fn evaluation_is_invariant_to_the_units_of_every_column_kind() {
    let (thermostat_frame, noise) = (simulate_thermostat(600), generate_ar1(600, 0.5, 1));
    let evaluate_in_units = |scale: f64, angle_period: f64| {
        let frame = create_frame(&[
            thermostat_frame.columns[0].values.iter().map(|value| scale * value).collect(),
            thermostat_frame.columns[1].values.iter().map(|value| scale * value).collect(),
            noise.iter().map(|&value| scale * f64::from(value > 0.0)).collect(),
            (0..600).map(|row| scale * (row as f64 + 0.1 * noise[row].tanh() + 1.0)).collect(),
            noise.iter().map(|value| angle_period * (0.08 * value).rem_euclid(1.0)).collect(),
        ]);
        let model = train_with_action(&frame, &options_with_family(Family::Rnn, 3)).unwrap();
        let mut kinds: Vec<_> = model.schema().sensors.iter().map(Sensor::describe).collect();
        kinds.retain(|kind| ["action", "2 levels", "counter", "angle"].contains(&kind.as_str()));
        assert_eq!(kinds.len(), 4, "{kinds:?}");
        evaluate_model(&frame, &model, &RunOptions::default()).unwrap()
    };
    let (expected, actual) = (evaluate_in_units(1.0 / 1024.0, 360.0), evaluate_in_units(1.0 / 16.0, TAU));
    assert_eq!(actual.columns, ["c0", "c2", "c3", "c4"]);
    for (actual, expected) in actual.results.iter().zip(&expected.results).skip(1) {
        let difference = actual.log_likelihood.unwrap() - expected.log_likelihood.unwrap();
        assert!(difference.abs() < 0.02, "{}: {difference}", actual.name);
        assert!((actual.trajectory.mae - expected.trajectory.mae).abs() < 0.01, "{}", actual.name);
    }
}
