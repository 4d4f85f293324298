//! Compares the Kalman filter with a dense joint Gaussian, and the particle filter and the ELBO with closed forms.

use crate::{
    data::SequenceBatch,
    math::sample_normal,
    options::{Family, Inference},
};
use faer::{Col, Mat, Side, linalg::solvers::Solve};
use gapweave_compute::{CpuEngine, LinearWeights, Mode, RecurrentCell, StepParams, create_span};

use super::{
    inputs::{ChannelLayout, InputTables},
    linear_gaussian::{Gaussian, KalmanSolver, LinearGaussianSsm},
    neural::{ElboGraph, EncoderGraph, NeuralConfig, NeuralSsm, ParticleFilter},
    solver::{Sequence, SequenceSolver},
};

const ROW_COUNT: usize = 30;
const TRANSITION: [[f64; 2]; 2] = [[0.8, 0.3], [-0.2, 0.7]];
const ACTION_EFFECT: [f64; 2] = [0.5, -0.4];
const LOADINGS: [[f64; 2]; 3] = [[1.0, 0.2], [-0.5, 0.9], [0.3, 0.3]];
const PROCESS_STD: f64 = 0.5;
const OBSERVATION_STD: f64 = 0.7;

fn create_layout() -> ChannelLayout {
    ChannelLayout {
        gaussian_channels: vec![0, 1, 2],
        bernoulli_channels: vec![],
        action_channels: vec![3],
        time_feature_count: 1,
    }
}

fn create_linear_model() -> LinearGaussianSsm {
    let process_covariance = Mat::<f64>::identity(2, 2) * PROCESS_STD.powi(2);
    LinearGaussianSsm {
        initial_state: Gaussian { mean: Col::zeros(2), covariance: process_covariance.clone() },
        transition: Mat::from_fn(2, 4, |i, j| [TRANSITION[i][0], TRANSITION[i][1], 0.0, ACTION_EFFECT[i]][j]),
        process_covariance,
        emission: Mat::from_fn(3, 3, |i, j| LOADINGS[i].get(j).copied().unwrap_or(0.0)),
        observation_variances: Col::from_fn(3, |_| OBSERVATION_STD.powi(2)),
    }
}

/// Generates three channels with gaps and two blank rows, and an action.
fn generate_batch() -> SequenceBatch {
    let mut rng = fastrand::Rng::with_seed(0);
    let sample_cell = |cell: usize| {
        let is_missing = cell % 4 < 3 && (rng.f32() < 0.25 || (10..12).contains(&(cell / 4)));
        if is_missing { f32::NAN } else { sample_normal(&mut rng) as f32 }
    };
    let values = (0..4 * ROW_COUNT).map(sample_cell).collect();
    SequenceBatch {
        channel_count: 4,
        sequences: vec![create_span(0, ROW_COUNT)],
        values,
        time_features: vec![1.0; ROW_COUNT],
    }
}

fn create_sequence<'a>(inputs: &'a InputTables, encoding: &'a [f32]) -> Sequence<'a> {
    Sequence { inputs, rows: create_span(0, ROW_COUNT), forecast_start: ROW_COUNT, encoding }
}

struct ExactPosterior {
    /// The mean and the variance of each emitted cell, given the readings.
    moments: Vec<(f64, f64)>,
    log_likelihood: f64,
}

/// Conditions the joint Gaussian of all cells on the readings.
fn solve_dense(batch: &SequenceBatch) -> ExactPosterior {
    let (transition, loadings) =
        (Mat::from_fn(2, 2, |i, j| TRANSITION[i][j]), Mat::from_fn(3, 2, |i, j| LOADINGS[i][j]));
    // Each row's state is its mean plus `state_response` times the unit process noise of all rows.
    let (mut state_mean, mut state_response) = (Col::<f64>::zeros(2), Mat::<f64>::zeros(2, 2 * ROW_COUNT));
    let (mut means, mut response) = (Col::<f64>::zeros(3 * ROW_COUNT), Mat::<f64>::zeros(3 * ROW_COUNT, 2 * ROW_COUNT));
    for row in 0..ROW_COUNT {
        (0..2).for_each(|state| state_response[(state, 2 * row + state)] = PROCESS_STD);
        means.subrows_mut(3 * row, 3).copy_from(&loadings * &state_mean);
        response.subrows_mut(3 * row, 3).copy_from(&loadings * &state_response);
        let action = f64::from(batch.values[4 * row + 3]);
        state_mean = &transition * &state_mean + Col::from_fn(2, |state| ACTION_EFFECT[state] * action);
        state_response = &transition * &state_response;
    }
    let noise = Mat::<f64>::identity(3 * ROW_COUNT, 3 * ROW_COUNT) * OBSERVATION_STD.powi(2);
    let covariance = &response * response.transpose() + noise;
    let get_value = |cell: usize| f64::from(batch.values[cell / 3 * 4 + cell % 3]);
    let observed: Vec<_> = (0..3 * ROW_COUNT).filter(|&cell| !get_value(cell).is_nan()).collect();
    let count = observed.len();
    let factor = Mat::from_fn(count, count, |i, j| covariance[(observed[i], observed[j])]).llt(Side::Lower).unwrap();
    let errors = Col::from_fn(count, |i| get_value(observed[i]) - means[observed[i]]);
    let condition_cell = |cell: usize| {
        let cross_covariance = Col::from_fn(count, |i| covariance[(observed[i], cell)]);
        let weights = factor.solve(&cross_covariance);
        (
            means[cell] + weights.transpose() * &errors,
            covariance[(cell, cell)] - weights.transpose() * &cross_covariance,
        )
    };
    let half_log_determinant: f64 = factor.L().diagonal().column_vector().iter().map(|value| value.ln()).sum();
    let quadratic_form: f64 = errors.transpose() * factor.solve(&errors);
    ExactPosterior {
        moments: (0..3 * ROW_COUNT).map(condition_cell).collect(),
        log_likelihood: -0.5 * (quadratic_form + count as f64 * std::f64::consts::TAU.ln()) - half_log_determinant,
    }
}

#[test]
fn the_filter_the_smoother_and_their_samples_match_the_joint_gaussian() {
    let batch = generate_batch();
    let (inputs, expected) = (InputTables::new(&create_layout(), &batch), solve_dense(&batch));
    let sequence = create_sequence(&inputs, &[]);
    let mut solver = KalmanSolver { model: &create_linear_model(), rng: fastrand::Rng::with_seed(1) };
    assert!((solver.score(sequence, 1).log_densities.iter().sum::<f64>() - expected.log_likelihood).abs() < 1e-9);

    let (posterior, samples) = (solver.compute_posterior(sequence), solver.sample(sequence, 4000));
    for (cell, (mean, variance)) in
        expected.moments.into_iter().enumerate().filter(|&(cell, _)| inputs.tables.mask[cell] == 0.0)
    {
        assert!((f64::from(posterior.means[cell]) - mean).abs() < 1e-6, "{cell}");
        assert!((f64::from(posterior.variances[cell]) - variance).abs() < 1e-6, "{cell}");
        let compute_moment =
            |power| samples.iter().map(|sample| (f64::from(sample[cell]) - mean).powi(power)).sum::<f64>() / 4000.0;
        assert!(compute_moment(1).abs() < 0.07 && (compute_moment(2) / variance - 1.0).abs() < 0.1, "{cell}");
    }
}

#[test]
fn each_em_iteration_increases_the_likelihood() {
    let (layout, batch) = (create_layout(), generate_batch());
    let mut model = LinearGaussianSsm::initialize(&layout, 2, &mut fastrand::Rng::with_seed(0));
    let inputs = InputTables::new(&layout, &batch);
    let log_likelihoods: Vec<_> = (0..12).map(|_| model.run_em_iteration(&inputs, &batch.sequences)).collect();
    assert!(log_likelihoods.is_sorted(), "{log_likelihoods:?}");
}

/// Returns the input at which a scale layer gives `scale`.
fn invert_softplus(scale: f64) -> f64 {
    (scale - 1e-3).exp_m1().ln()
}

/// Sets each weight of `weights` to `get_value(input, output, current value)`. The input of a bias is `None`.
fn set_weights(weights: &mut LinearWeights, get_value: impl Fn(Option<usize>, usize, f64) -> f64) {
    *weights =
        LinearWeights::from_fn(weights.group_count, weights.input_size, weights.output_size, |group, input, output| {
            get_value(
                (input < weights.input_size).then_some(input),
                output,
                weights.get_row(group, input)[output].into(),
            ) as f32
        });
}

/// Creates a Deep Markov Model that equals the linear model, with an untrained inference network.
fn create_linear_dmm() -> NeuralSsm {
    let config = NeuralConfig {
        family: Family::Dmm,
        inference: Some(Inference::Dks),
        has_prior_gate: true,
        cell: RecurrentCell::Gru,
        state_size: 2,
        hidden_size: 4,
        transition_hidden_size: 4,
        emission_hidden_size: 4,
    };
    let mut parameters =
        ElboGraph::initialize(config, &create_layout(), &[], 0.0, &mut fastrand::Rng::with_seed(2)).initial_parameters;
    for (name, weights) in &mut parameters.0 {
        set_weights(weights, |input, output, value| match (&name[..], input) {
            ("transition.linear.0", Some(input)) => {
                [TRANSITION[output][0], TRANSITION[output][1], 0.0, ACTION_EFFECT[output], 0.0][input]
            }
            ("transition.gate.0", None) => -40.0,
            ("transition.scale.0", None) => invert_softplus(PROCESS_STD),
            ("emission.location.1", Some(input)) => LOADINGS[output].get(input).copied().unwrap_or(0.0),
            ("emission.scale.0", None) => invert_softplus(OBSERVATION_STD),
            ("posterior.scale.0", None) => invert_softplus(2.0),
            _ if name.starts_with("inference") || name.starts_with("posterior") => value,
            _ => 0.0,
        });
    }
    NeuralSsm { config, parameters }
}

#[test]
fn the_particle_filter_estimates_the_exact_likelihood() {
    let (model, layout, batch) = (create_linear_dmm(), create_layout(), generate_batch());
    let inputs = InputTables::new(&layout, &batch);
    let encoder = EncoderGraph::new(&model, &layout).unwrap();
    let mut engine = CpuEngine::new(encoder.graph, Mode::Evaluate(encoder.output));
    engine.load(encoder.input, &inputs.tables.encoder_input);
    engine.run(&batch.sequences, &[]);
    let mut filter = ParticleFilter::new(&model, &layout, fastrand::Rng::with_seed(3));
    let actual: f64 = filter.score(create_sequence(&inputs, &engine.take_output()), 40_000).log_densities.iter().sum();
    let expected = solve_dense(&batch).log_likelihood;
    assert!((actual - expected).abs() < 0.3, "expected {expected}, got {actual}");
}

/// With the same Gaussian `q` for every state, each term of the ELBO is a Gaussian expectation in closed form.
#[test]
fn the_elbo_of_a_fixed_posterior_equals_its_closed_form() {
    const MEAN: [f64; 2] = [0.3, -0.2];
    const SCALE: f64 = 0.4;
    let (mut model, layout, batch) = (create_linear_dmm(), create_layout(), generate_batch());
    for (name, weights) in model.parameters.0.iter_mut().filter(|(name, _)| name.starts_with("posterior")) {
        set_weights(weights, |input, output, _| match (&name[..], input) {
            ("posterior.mean.0", None) => MEAN[output],
            ("posterior.scale.0", None) => invert_softplus(SCALE),
            ("posterior.gate.0", None) => -40.0,
            _ => 0.0,
        });
    }
    // Returns the mean and the variance of `weights . z` under `q`.
    let project = |[a, b]: [f64; 2]| (a * MEAN[0] + b * MEAN[1], SCALE.powi(2) * (a * a + b * b));
    let mut expected = 0.0;
    for row in 0..ROW_COUNT {
        for channel in (0..3).filter(|channel| !batch.values[4 * row + channel].is_nan()) {
            let (mean, variance) = project(LOADINGS[channel]);
            let mean_square = (f64::from(batch.values[4 * row + channel]) - mean).powi(2) + variance;
            expected -=
                0.5 * (mean_square / OBSERVATION_STD.powi(2) + (std::f64::consts::TAU * OBSERVATION_STD.powi(2)).ln());
        }
        for state in 0..2 {
            let (mean, variance) = if row == 0 { (0.0, 0.0) } else { project(TRANSITION[state]) };
            let action = if row == 0 { 0.0 } else { f64::from(batch.values[4 * row - 1]) };
            let mean_square = (MEAN[state] - mean - ACTION_EFFECT[state] * action).powi(2) + variance + SCALE.powi(2);
            expected -= (PROCESS_STD / SCALE).ln() + 0.5 * mean_square / PROCESS_STD.powi(2) - 0.5;
        }
    }

    let ElboGraph { graph, loss, inputs, .. } = ElboGraph::from_model(&model, &layout);
    let mut engine = CpuEngine::new(graph, Mode::Evaluate(loss));
    inputs.bind_batch(&layout, &batch).into_iter().for_each(|(input, table)| engine.load(input, &table));
    engine.run(&batch.sequences.repeat(4000), &[StepParams::NO_UPDATE]);
    let actual = -engine.take_output().into_iter().map(f64::from).sum::<f64>() / 4000.0;
    assert!(
        (actual - expected).abs() < 0.6 && actual < solve_dense(&batch).log_likelihood,
        "expected {expected}, got {actual}"
    );
}
