//! Tests of chunking, host inputs and snapshots on the GPU.

use std::ops::Range;

use pollster::block_on;

use super::{assert_close, get_gpu, limit_chunk_rows, network::TestNetwork};
use crate::{Batch, Device, Engine, Graph, Mode, StepParams, create_span, run_concurrently};

#[test]
fn a_training_step_with_several_chunks_is_one_submission() {
    let network = TestNetwork { dropout_rate: 0.2, ..TestNetwork::generate(4, 12, 2, &[30, 9, 14, 22, 40, 3], 4) };
    let mut engine = limit_chunk_rows(network.create_trainer(&get_gpu()), 45);
    let expected = network.compute_loss_curve(&mut network.create_trainer(&Device::cpu()), 5);
    assert_close(&network.compute_loss_curve(&mut engine, 5), &expected, 1e-5, "loss");
    assert_eq!(engine.get_gpu_counters().unwrap().submission_count, 5);
}

#[test]
fn a_sequence_longer_than_a_chunk_is_rejected() {
    let network = TestNetwork::generate(4, 12, 0, &[46], 4);
    let mut engine = limit_chunk_rows(network.create_trainer(&get_gpu()), 45);
    let error = engine.run(&network.create_batch(), &[]).unwrap_err();
    assert_eq!(error.to_string(), "the sequence length 46 exceeds the GPU's maximum of 45; use the CPU");
}

#[test]
fn an_input_that_exceeds_its_buffer_is_uploaded_per_chunk() {
    let network = TestNetwork::generate(5, 12, 0, &[118], 4);
    let [mut cpu_engine, mut gpu_engine] = [Device::cpu(), get_gpu()].map(|device| {
        let mut graph = Graph::default();
        let [wide_input, narrow_input] = [5, 1].map(|width| graph.input(width));
        let concatenated = graph.concat(&[wide_input.tensor, narrow_input.tensor]);
        let delayed = graph.delay(concatenated);
        let mut engine = Engine::new(&device, graph, Mode::Evaluate(delayed)).unwrap();
        if let Engine::Gpu(gpu_engine) = &mut engine {
            gpu_engine.max_chunk_row_count = 45;
            gpu_engine.max_resident_float_count = 200;
        }
        engine.load(wide_input, &network.x).unwrap();
        engine.load(narrow_input, &network.loss_weights[..118]).unwrap();
        engine.run(&[create_span(70, 30), create_span(0, 9), create_span(20, 40), create_span(3, 22)], &[]).unwrap();
        engine
    });
    assert_eq!(block_on(gpu_engine.take_output()).unwrap(), block_on(cpu_engine.take_output()).unwrap());
    assert_eq!(gpu_engine.get_gpu_counters().unwrap().submission_count, 3);
}

fn create_batches(network: &TestNetwork, step_range: Range<u32>) -> Vec<Batch> {
    let create_step = |step_count| StepParams { step_count, learning_rate: 0.01, ..StepParams::NO_UPDATE };
    step_range.map(|step_count| (network.create_batch(), Some(create_step(step_count)))).collect()
}

fn read_flat_weights(engine: &Engine) -> Vec<f32> {
    block_on(engine.read_weights()).unwrap().into_iter().flat_map(|matrix| matrix.values).collect()
}

#[test]
fn concurrent_training_resumes_from_a_snapshot_on_any_device() {
    let network = TestNetwork::generate(3, 20, 1, &[30, 9, 14], 6).into_lstm();
    let mut uninterrupted = network.create_trainer(&Device::cpu());
    run_concurrently([(&mut uninterrupted, create_batches(&network, 1..7))]).unwrap();
    let expected = read_flat_weights(&uninterrupted);

    let mut interrupted = [Device::cpu(), Device::cpu(), get_gpu()].map(|device| network.create_trainer(&device));
    run_concurrently(interrupted.iter_mut().map(|engine| (engine, create_batches(&network, 1..4)))).unwrap();
    let mut resumed = [Device::cpu(), get_gpu(), Device::cpu()].map(|device| network.create_trainer(&device));
    for (engine, source) in resumed.iter_mut().zip(&interrupted) {
        engine.restore_snapshot(&block_on(source.take_snapshot()).unwrap());
    }
    run_concurrently(resumed.iter_mut().map(|engine| (engine, create_batches(&network, 4..7)))).unwrap();
    assert_eq!(read_flat_weights(&resumed[0]), expected);
    resumed[1..].iter().for_each(|engine| assert_close(&read_flat_weights(engine), &expected, 1e-3, "weights"));
}
