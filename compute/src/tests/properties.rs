//! Finite-difference checks, and identities that the ops must satisfy.

use pollster::block_on;

use super::{
    assert_close, list_test_devices,
    network::{DROPOUT_STEP, TestNetwork},
};
use crate::*;

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Evaluates the tensor that `build_output` computes from one input, which holds `values`.
fn evaluate_graph(
    device: &Device,
    values: &[f32],
    batch: &[Span],
    steps: &[StepParams],
    build_output: impl FnOnce(&mut Graph, Tensor) -> Tensor,
) -> Vec<f32> {
    let mut graph = Graph::default();
    let input = graph.input(values.len() / sum_lengths(batch));
    let output = build_output(&mut graph, input.tensor);
    let mut engine = Engine::new(device, graph, Mode::Evaluate(output)).unwrap();
    engine.load(input, values).unwrap();
    engine.run(batch, steps).unwrap();
    block_on(engine.take_output()).unwrap()
}

/// Computes the loss after adding `distance * direction` to a matrix, or to `x` if `index` is the matrix count.
fn compute_perturbed_loss(network: &TestNetwork, index: usize, direction: &[f32], distance: f32) -> f64 {
    let mut perturbed = network.clone();
    let values = perturbed.weights.get_mut(index).map_or(&mut perturbed.x, |matrix| &mut matrix.values);
    values.iter_mut().zip(direction).for_each(|(value, component)| *value += distance * component);
    perturbed.compute_losses_and_gradients(&Device::cpu()).losses.into_iter().map(f64::from).sum()
}

#[test]
fn gradients_match_finite_differences() {
    let device = Device::cpu();
    for seed in 0..8 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let lengths = [rng.usize(5..9), rng.usize(1..9)];
        let network = TestNetwork::generate(rng.usize(1..7), rng.usize(2..20), rng.usize(0..3), &lengths, seed);
        let network =
            TestNetwork { dropout_rate: 0.2, ..if seed % 2 == 0 { network } else { network.into_bidirectional() } };
        let gradients = network.compute_losses_and_gradients(&device).gradients.into_iter().map(|matrix| matrix.values);
        for (index, gradient) in gradients.chain([network.compute_input_gradient(&device)]).enumerate() {
            // Along the gradient's signs, every element contributes to the derivative and none cancels another.
            let direction: Vec<_> =
                gradient.iter().map(|value| value.signum() / (gradient.len() as f32).sqrt()).collect();
            let compute_loss = |distance| compute_perturbed_loss(&network, index, &direction, distance);
            let (numerical, analytic) = ((compute_loss(0.02) - compute_loss(-0.02)) / 0.04, dot(&gradient, &direction));
            assert!(
                (numerical - analytic).abs() < 0.005 * analytic + 2e-4,
                "seed {seed}, tensor {index}: the numerical derivative is {numerical}, the analytic one {analytic}"
            );
        }
    }
}

#[test]
fn scales_get_no_gradient_without_learn_scale() {
    let mut network = TestNetwork::generate(3, 5, 1, &[8], 0);
    network.likelihood.learn_scale = false;
    for device in list_test_devices() {
        let heads = &network.compute_losses_and_gradients(&device).gradients[network.get_head_output_index()];
        assert!(heads.get_row(0, heads.input_size).iter().all(|&gradient| gradient != 0.0));
        assert!((0..=heads.input_size).flat_map(|input| heads.get_row(1, input)).all(|&gradient| gradient == 0.0));
    }
}

#[test]
fn the_adjoint_filter_is_the_transpose() {
    let [a, b] = [0, 1].map(|seed| TestNetwork::generate(7, 1, 0, &[300, 2, 5], seed));
    let (batch, taps) = (a.create_batch(), a.create_taps());
    for device in list_test_devices() {
        let forward = evaluate_graph(&device, &a.x, &batch, &[], |graph, x| graph.lag_filter(x, &taps));
        let adjoint = evaluate_graph(&device, &b.x, &batch, &[], |graph, x| graph.adjoint_lag_filter(x, &taps));
        assert!((dot(&forward, &b.x) - dot(&a.x, &adjoint)).abs() < 1e-4);
    }
}

#[test]
fn dropout_preserves_the_mean_and_is_disabled_without_a_seed() {
    let (ones, batch) = (vec![1.0; 50_000], [create_span(0, 1000)]);
    for device in list_test_devices() {
        let output = evaluate_graph(&device, &ones, &batch, &[DROPOUT_STEP], |graph, x| graph.dropout(x, 0.2));
        assert!(output.iter().all(|&value| value == 0.0 || value == 1.25));
        assert!((dot(&output, &ones) / 50_000.0 - 1.0).abs() < 0.01);
        assert_eq!(evaluate_graph(&device, &ones, &batch, &[], |graph, x| graph.dropout(x, 0.2)), ones);
    }
}

/// The channel count and the hidden size of the layer that [`run_layer`] runs.
const LAYER_WIDTH: usize = 9;

/// Runs the network's second layer on the rows of `x` from `first_row`, in the mode that `get_mode` returns for the
/// graph, the input and the layer. If `first_row` is positive, the layer starts from the previous row of `states`.
fn run_layer(
    network: &TestNetwork,
    device: &Device,
    first_row: usize,
    states: &[f32],
    get_mode: fn(&mut Graph, Input, Tensor) -> Mode,
) -> Vec<f32> {
    let (cell, mut graph) = (network.get_cell(), Graph::default());
    let x = graph.input(LAYER_WIDTH);
    let initial_state = (first_row > 0).then(|| graph.input(cell.state_count() * LAYER_WIDTH));
    let layer = graph.recurrent(cell, x.tensor, network.get_layer_matrices(1), initial_state.map(|input| input.tensor));
    let mode = get_mode(&mut graph, x, layer);
    let mut engine = Engine::new(device, graph, mode).unwrap();
    // With an initial state, `x` is loaded without its first row, so that row `t` of `states` precedes its row `t`.
    let skipped_row_count = usize::from(initial_state.is_some());
    engine.load(x, &network.x[skipped_row_count * LAYER_WIDTH..]).unwrap();
    if let Some(input) = initial_state {
        engine.load(input, states).unwrap();
    }
    let rows = create_span(first_row - skipped_row_count, network.lengths[0] - first_row);
    engine.run(&[rows], &[StepParams::NO_UPDATE]).unwrap();
    block_on(engine.take_output()).unwrap()
}

fn evaluate_states(graph: &mut Graph, _: Input, layer: Tensor) -> Mode {
    Mode::Evaluate(graph.recurrent_state(layer))
}

fn differentiate_density(graph: &mut Graph, input: Input, layer: Tensor) -> Mode {
    let identity = LinearWeights::from_fn(2, LAYER_WIDTH, LAYER_WIDTH, |_, row, column| f32::from(row == column));
    let (heads, ones) = (graph.affine(layer, &identity), graph.constant(LAYER_WIDTH, 1.0));
    let likelihood = Likelihood { noise: Noise::Gaussian, log_scale_range: [-9.0, 9.0], learn_scale: true };
    Mode::Differentiate { loss: graph.density(ones, heads, None, ones, likelihood), input }
}

#[test]
fn a_layer_resumes_from_an_initial_state() {
    let (gru, first_row) = (TestNetwork::generate(LAYER_WIDTH, LAYER_WIDTH, 0, &[12], 0), 5);
    for network in [&gru, &gru.clone().into_lstm()] {
        let state_width = network.get_cell().state_count() * LAYER_WIDTH;
        for device in &list_test_devices() {
            let states = run_layer(network, device, 0, &[], evaluate_states);
            let resumed_states = run_layer(network, device, first_row, &states, evaluate_states);
            assert_close(&resumed_states, &states[first_row * state_width..], 1e-6, "states");

            let gradients = run_layer(network, device, 0, &[], differentiate_density);
            let resumed_gradients = run_layer(network, device, first_row, &states, differentiate_density);
            assert_close(&resumed_gradients, &gradients[first_row * LAYER_WIDTH..], 1e-5, "gradients");
        }
    }
}

#[test]
fn large_inputs_saturate_a_gru() {
    let network = TestNetwork::generate(9, 9, 0, &[12], 0);
    let large_inputs: Vec<_> = network.x.iter().map(|value| value * 1e6).collect();
    for device in list_test_devices() {
        let build_layer =
            |graph: &mut Graph, x| graph.recurrent(RecurrentCell::Gru, x, network.get_layer_matrices(1), None);
        let outputs = evaluate_graph(&device, &large_inputs, &network.create_batch(), &[], build_layer);
        assert!(outputs.iter().all(|output| output.abs() < 1.000_01));
    }
}
