//! Tests of a scan, and of the element-wise ops that the test network does not use.
//!
//! `compute/fixtures/make_scan_fixture.py` defines the same graph in PyTorch.

use pollster::block_on;

use super::{assert_close, list_test_devices, pytorch::Fixture, run_step, run_with_threads};
use crate::{ElementwiseOp::*, *};

const STEP: StepParams = StepParams { noise_seed: 5, ..StepParams::NO_UPDATE };

/// The node indices of the two sampling ops select their random streams, so they must match the fixture's.
fn create_trainer(device: &Device, weights: &[LinearWeights], values: &[f32]) -> Engine {
    let (mut graph, width) = (Graph::default(), weights[0].output_size);
    let input = graph.input(width);
    let x = input.tensor;

    let previous_state = graph.begin_scan(width);
    let features = graph.concat(&[previous_state, x]);
    let hidden = graph.affine_relu(features, &weights[0]);
    let [proposal, gate_logits] = [1, 2].map(|index| graph.affine(hidden, &weights[index]));
    let gate = graph.elementwise(Sigmoid, &[gate_logits]);
    let prior_mean = graph.elementwise(Lerp, &[previous_state, proposal, gate]);
    let prior_scale = graph.elementwise(Softplus, &[hidden]);
    let projected_state = graph.affine(previous_state, &weights[3]);
    let combined = graph.elementwise(TanhAverage, &[projected_state, x]);
    let encoder_mean = graph.add(combined, x);
    let raw_encoder_scale = graph.affine(combined, &weights[4]);
    let encoder_scale = graph.elementwise(Softplus, &[raw_encoder_scale]);
    let mean = graph.elementwise(Lerp, &[encoder_mean, prior_mean, gate]);
    let scale = graph.elementwise(Lerp, &[encoder_scale, prior_scale, gate]);
    let kl = graph.elementwise(GaussianKl, &[mean, scale, prior_mean, prior_scale]);
    let kl_weight = graph.constant(width, 0.5);
    let weighted_kl = graph.elementwise(Mul, &[kl, kl_weight]);
    let state = graph.elementwise(SampleGaussian, &[mean, scale]);
    graph.end_scan(previous_state, state);

    let logits = graph.affine(state, &weights[5]);
    let emission_scale = graph.elementwise(Softplus, &[logits]);
    let mask = graph.elementwise(SampleBernoulli, &[logits]);
    let mask_nll = graph.elementwise(BernoulliNll, &[logits, mask]);
    let emission_nll = graph.elementwise(GaussianNll, &[state, emission_scale, x, mask]);
    let surrogate = graph.elementwise(ScoreFunction, &[mask_nll, emission_nll, state]);
    let product = graph.elementwise(Mul, &[state, logits]);
    let sliced = graph.columns(product, 2..5);
    let rectified = graph.elementwise(Relu, &[sliced]);
    let loss = graph.weighted_row_sums(&[emission_nll, weighted_kl, surrogate, rectified].map(|term| (term, 1.0)));

    let mut engine = Engine::new(device, graph, Mode::Train { loss }).unwrap();
    engine.load(input, values).unwrap();
    engine
}

#[test]
fn values_and_gradients_match_pytorch() {
    let fixture = Fixture::parse(include_bytes!("../../fixtures/scan.safetensors"));
    let (weights, x) = (fixture.read_weights(), fixture.read_floats("x"));
    for device in list_test_devices() {
        let actual = run_step(create_trainer(&device, &weights, &x), &fixture.read_lengths(), STEP);
        fixture.assert_step_matches(&actual, &device);
    }
}

#[test]
fn results_are_independent_of_threads_and_chunks() {
    let (mut rng, width) = (fastrand::Rng::with_seed(1), 70);
    let lengths = Vec::from_iter((0..70).map(|index| 1 + index * 13 % 40));
    let row_count: usize = lengths.iter().sum();
    let weights = [2 * width, width, width, width, width, width]
        .map(|input_size| LinearWeights::sample_uniform([1, input_size, width], 0.1, &mut rng));
    let x: Vec<_> = (0..row_count * width).map(|_| rng.f32() - 0.5).collect();
    let run_on_cpu = || run_step(create_trainer(&Device::cpu(), &weights, &x), &lengths, STEP);
    let expected = run_with_threads(1, run_on_cpu);
    assert!(run_with_threads(3, run_on_cpu) == expected);

    #[cfg(feature = "gpu")]
    {
        let engine = super::limit_chunk_rows(create_trainer(&super::get_gpu(), &weights, &x), row_count - 50);
        for (index, (actual, expected)) in run_step(engine, &lengths, STEP).iter().zip(&expected).enumerate() {
            assert_close(actual, expected, 1e-3, &format!("result {index}"));
        }
    }
}

#[test]
fn gaussian_samples_are_standard_normal_and_uncorrelated() {
    for device in list_test_devices() {
        let mut graph = Graph::default();
        let means = graph.input(100);
        let samples = graph.elementwise(SampleGaussian, &[means.tensor]);
        let mut engine = Engine::new(&device, graph, Mode::Evaluate(samples)).unwrap();
        engine.load(means, &vec![0.0; 200_000]).unwrap();
        engine.run(&[create_span(0, 2000)], &[STEP]).unwrap();
        let samples = block_on(engine.take_output()).unwrap();
        let average_pairs = |statistic: fn(f64, f64) -> f64| {
            samples.array_windows().map(|&[a, b]| statistic(a.into(), b.into())).sum::<f64>() / 2e5
        };
        // Each tolerance is four standard errors.
        assert!(average_pairs(|a, _| a).abs() < 0.009);
        assert!(average_pairs(|a, b| a * b).abs() < 0.009);
        assert!((average_pairs(|a, _| a * a) - 1.0).abs() < 0.013);
        assert!((average_pairs(|a, _| a.powi(4)) - 3.0).abs() < 0.09);
    }
}
