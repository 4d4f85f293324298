//! Each state-space family learns the structure that it is designed for.

use std::f64::consts::{LN_2, TAU};

use fastrand::Rng;
use gapweave_core::*;

use crate::{assertions::*, fixtures::*, metrics::*, runners::*};

fn score_with_particles(frame: &Frame, model: &Model) -> (Output, Summary) {
    model.score(frame, &options_with_particles(model, 100), &RunOptions::default()).unwrap()
}

fn compute_mean_log_likelihood(frame: &Frame, model: &Model) -> f64 {
    score_with_particles(frame, model).1.log_likelihood.unwrap()
}

fn compute_row_log_likelihoods(frame: &Frame, model: &Model) -> Vec<f64> {
    score_with_particles(frame, model).0.log_likelihood.unwrap()
}

/// Generates two noisy observations of the latent state `generate_ar1(row_count, 0.9, seed)`.
fn generate_linear_gaussian(row_count: usize, seed: u64) -> Vec<Vec<f64>> {
    let states = generate_ar1(row_count, 0.9, seed);
    let generate_channel = |channel: u64| {
        let noise = generate_ar1(row_count, 0.0, 10 * seed + channel);
        states.iter().zip(noise).map(|(state, noise)| state + noise).collect()
    };
    vec![generate_channel(1), generate_channel(2)]
}

/// Returns the posterior mean of a one-dimensional latent state in each row.
fn infer_states(frame: &Frame, model: &Model) -> Vec<f64> {
    let output = fill_with_model(frame, model, &FillOptions { states: true, ..options_with_intervals() });
    let [(name, states)] = &output.extra_columns[..] else {
        panic!("expected 1 state column, got {}", output.extra_columns.len())
    };
    assert_eq!(name, "state_1");
    states.clone()
}

fn compute_covariance(left: &[f64], right: &[f64]) -> f64 {
    compute_mean(left.iter().zip(right).map(|(left, right)| left * right))
        - compute_mean(left.iter().copied()) * compute_mean(right.iter().copied())
}

/// Returns `1 - R^2` for the linear regression of `actual` on `expected`.
fn compute_unexplained_variance(actual: &[f64], expected: &[f64]) -> f64 {
    let variance_product = compute_covariance(actual, actual) * compute_covariance(expected, expected);
    1.0 - compute_covariance(actual, expected).powi(2) / variance_product
}

#[test]
fn variational_posterior_approaches_the_kalman_smoother_and_the_elbo_bounds_the_likelihood() {
    let training_frame = create_multi_series_frame(&generate_linear_gaussian(8000, 1), 40);
    let test_frame = create_multi_series_frame(&generate_linear_gaussian(2000, 2), 40);
    let train_family = |family, inference, epoch_count| {
        let options = options_with_family(family, epoch_count);
        train_model(&training_frame, &TrainOptions { inference, states: Some(1), holdout: Some(0.0), ..options })
    };
    let kalman_model = train_family(Family::Kalman, None, 40);
    let smoothed_states = infer_states(&test_frame, &kalman_model);
    let compute_state_error =
        |model: &Model| compute_unexplained_variance(&infer_states(&test_frame, model), &smoothed_states);
    let dks_model = train_family(Family::Dmm, Some(Inference::Dks), 80);
    let dks_error = compute_state_error(&dks_model);
    let one_epoch_error = compute_state_error(&train_family(Family::Dmm, Some(Inference::Dks), 1));
    let causal_error = compute_state_error(&train_family(Family::Dmm, Some(Inference::StL), 80));
    // The exact Kalman filter, which is causal, has an error of 0.012.
    assert!(
        dks_error < 0.005 && dks_error < 0.5 * one_epoch_error.min(causal_error),
        "DKS: {dks_error}, DKS after one epoch: {one_epoch_error}, ST-L: {causal_error}"
    );

    let exact = compute_mean_log_likelihood(&test_frame, &kalman_model);
    let (_, summary) = score_with_particles(&test_frame, &dks_model);
    let (estimate, elbo) = (summary.log_likelihood.unwrap(), summary.elbo.unwrap());
    assert!(elbo < exact && exact - elbo < 0.1, "ELBO: {elbo}, exact: {exact}");
    assert!((exact - estimate).abs() < 0.03, "estimate: {estimate}, exact: {exact}");
}

/// Generates two copies of a binary Markov chain with a flip probability of 0.1, a column of zeros, and white noise.
fn generate_binary_channels(row_count: usize, seed: u64) -> Vec<Vec<f64>> {
    let (mut rng, mut is_on) = (Rng::with_seed(seed), false);
    let generate_state = |_| {
        is_on ^= rng.f64() < 0.1;
        f64::from(is_on)
    };
    let chain: Vec<_> = (0..row_count).map(generate_state).collect();
    vec![chain.clone(), chain, vec![0.0; row_count], generate_ar1(row_count, 0.0, seed + 100)]
}

#[test]
fn every_family_approaches_the_entropy_that_its_structure_allows_and_round_trips() {
    let training_frame = create_multi_series_frame(&generate_binary_channels(4000, 1), 25);
    let truth = generate_binary_channels(1000, 2);
    let chain_entropy = -(0.1 * 0.1_f64.ln() + 0.9 * 0.9_f64.ln());
    let noise_nll = compute_mean(truth[3].iter().map(|value| 0.5 * (value * value + TAU.ln())));
    let create_dmm_options =
        |inference| TrainOptions { inference: Some(inference), ..options_with_family(Family::Dmm, 60) };
    // The ranges are the binary channels' negative log-likelihood, in multiples of `chain_entropy`. Without a shared
    // latent state, the second copy costs as much as the first.
    for (options, expected_range) in [
        (options_with_family(Family::Rnn, 40), 1.7..2.5),
        (options_with_family(Family::DmmAug, 40), 0.85..1.4),
        (options_with_family(Family::Storn, 60), 0.85..2.5),
        (options_with_family(Family::Tsbn, 60), 0.85..2.6),
        (options_with_family(Family::Hmsbn, 120), 0.85..2.6),
        (create_dmm_options(Inference::MfL), 0.85..1.7),
        (create_dmm_options(Inference::MfLr), 0.85..1.7),
        (create_dmm_options(Inference::StLr), 0.85..1.7),
    ] {
        let model = train_model(&training_frame, &options);
        let nll = -compute_mean_log_likelihood(&create_multi_series_frame(&truth, 25), &model);
        let relative_nll = (nll - noise_nll) / chain_entropy;
        assert!(
            expected_range.contains(&relative_nll),
            "{:?}, {:?}: {relative_nll}",
            options.family,
            options.inference
        );
        assert_round_trips(&model);

        // A value of 1 in the channel that was always 0 in training has a low but finite log-likelihood.
        let mut columns = mask_randomly(&truth, 0.1, 3);
        columns[2][7] = 1.0;
        let frame = create_multi_series_frame(&columns, 25);
        let log_likelihood = compute_row_log_likelihoods(&frame, &model)[7];
        assert!(log_likelihood < -4.0 && log_likelihood.is_finite());

        let sample_options = SampleOptions { count: Some(2), ..SampleOptions::default() };
        let (samples, _) = model.sample(&frame, &sample_options, &RunOptions::default()).unwrap();
        for output in [samples, fill_with_model(&frame, &model, &options_with_intervals())] {
            let mut binary_values = output.columns[..3].iter().flat_map(|column| &column.values);
            assert!(binary_values.all(|&value| value == 0.0 || value == 1.0));
        }
    }
}

/// Six copies of one Bernoulli(0.5) variable cost 1 bit if a latent state encodes the variable, and 6 bits otherwise.
#[test]
fn latent_state_captures_the_dependence_between_the_channels_of_a_row() {
    let generate_frame = |row_count, seed| {
        let bits: Vec<_> = generate_ar1(row_count, 0.0, seed).into_iter().map(|noise| f64::from(noise > 0.0)).collect();
        create_multi_series_frame(&vec![bits; 6], 25)
    };
    let (training_frame, test_frame) = (generate_frame(3000, 1), generate_frame(500, 2));
    for (family, expected_range) in
        [(Family::Rnn, 5.9..6.3), (Family::Storn, 0.95..2.0), (Family::Tsbn, 0.95..3.0), (Family::Hmsbn, 0.95..3.0)]
    {
        let model = train_model(&training_frame, &options_with_family(family, 40));
        let bits_per_row = -compute_mean_log_likelihood(&test_frame, &model) / LN_2;
        assert!(expected_range.contains(&bits_per_row), "{family:?}: {bits_per_row}");
    }
}

/// A Wiener process at irregular times, in series of 20 rows. An increment's variance equals its time delta.
struct WienerProcess {
    frame: Frame,
    /// The hours since the previous row: about 0.15 or about 3.
    time_deltas: Vec<f64>,
}

fn generate_wiener_process(seed: u64) -> WienerProcess {
    let (mut rng, mut elapsed_hours, mut state) = (Rng::with_seed(seed), 0.0, 0.0);
    let time_deltas: Vec<_> =
        (0..4000).map(|_| if rng.bool() { 0.1 + 0.1 * rng.f64() } else { 2.0 + 2.0 * rng.f64() }).collect();
    let (mut times, mut values) = (vec![], vec![]);
    for (row, time_delta) in time_deltas.iter().enumerate() {
        state = if row % 20 == 0 { 0.0 } else { state + time_delta.sqrt() * sample_normal(&mut rng) };
        elapsed_hours += time_delta;
        times.push((elapsed_hours * HOUR as f64) as TimeValue);
        values.push(state);
    }
    WienerProcess { frame: Frame { times, ..create_multi_series_frame(&[values], 20) }, time_deltas }
}

#[test]
fn transition_conditions_on_the_time_delta() {
    let model = train_model(&generate_wiener_process(1).frame, &options_with_family(Family::Dmm, 150));
    let WienerProcess { frame, time_deltas } = generate_wiener_process(2);
    let log_likelihoods = compute_row_log_likelihoods(&frame, &model);
    let compute_group_mean = |is_long_delta: bool| {
        let rows = (0..4000).filter(|&row| row % 20 > 0 && (time_deltas[row] > 1.0) == is_long_delta);
        compute_mean(rows.map(|row| log_likelihoods[row]))
    };
    let (short_delta_mean, long_delta_mean) = (compute_group_mean(false), compute_group_mean(true));
    // A model that ignored the time delta would have an error of 0.7 after the short ones.
    assert!((short_delta_mean + compute_gaussian_entropy(0.15)).abs() < 0.3, "{short_delta_mean}");
    assert!((long_delta_mean + compute_gaussian_entropy(3.0)).abs() < 0.2, "{long_delta_mean}");
}

/// The series spans several chunks. The smoother's steady-state error variance is 0.30, and the state's variance 5.26.
#[test]
fn inferred_state_tracks_the_true_state() {
    let frame = create_frame(&generate_linear_gaussian(9000, 3));
    let model = train_model(&frame, &TrainOptions { states: Some(1), ..options_with_family(Family::Kalman, 20) });
    let unexplained_fraction = compute_unexplained_variance(&infer_states(&frame, &model), &generate_ar1(9000, 0.9, 3));
    assert!((unexplained_fraction - 0.30 / 5.26).abs() < 0.012, "{unexplained_fraction}");
}

#[test]
fn divergence_lowers_the_learning_rate_and_persistent_divergence_is_an_error() {
    let frame = create_multi_series_frame(&generate_linear_gaussian(3200, 5), 160);
    let train_with_learning_rate = |rate| {
        let options =
            TrainOptions { learning_rate: Some(rate), batch: Some(2), ..options_with_family(Family::Dmm, 40) };
        Model::fit(&frame, &options, &options_with_fast_effort())
    };
    let (model, summary) = train_with_learning_rate(0.2).unwrap();
    let network = &summary.networks[0];
    assert!(network.rollback_count > 0 && network.best_epoch > 20, "{network:?}");
    // The true model's log-likelihood is -3.56.
    assert!(compute_mean_log_likelihood(&frame, &model) > -3.8, "{network:?}");
    assert_rejected(
        train_with_learning_rate(1e6),
        ExpectedError::new(ErrorKind::Diverged, "training diverged in epoch"),
    );
}
