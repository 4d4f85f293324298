//! Compares the back ends with each other, and each with itself under different partitions of the work.

use pollster::block_on;

use super::{assert_close, list_cpu_levels, list_test_devices, network::TestNetwork, run_with_threads};
use crate::{Device, Likelihood, Noise};

const RAGGED_LENGTHS: [usize; 6] = [7, 1, 23, 2, 16, 23];

/// Returns each matrix's gradient, then the losses, the input's gradient and the optimised input.
fn compute_results(network: &TestNetwork, device: &Device) -> Vec<Vec<f32>> {
    let training = network.compute_losses_and_gradients(device);
    let other_results = [training.losses, network.compute_input_gradient(device), network.optimize_input(device, 2)];
    training.gradients.into_iter().map(|gradient| gradient.values).chain(other_results).collect()
}

fn assert_devices_agree(network: &TestNetwork) {
    let expected = compute_results(network, &Device::cpu());
    for device in &list_test_devices()[1..] {
        let label = format!("{}, {} x {}", device.get_info().name, network.channel_count, network.hidden_size());
        for (index, (actual, expected)) in compute_results(network, device).iter().zip(&expected).enumerate() {
            assert_close(actual, expected, 1e-4, &format!("{label}: result {index}"));
        }
    }
}

#[test]
fn devices_agree_on_odd_sizes_and_ragged_lengths() {
    let sizes = [1, 3, 50, 129];
    for (index, (channel_count, hidden_size)) in sizes.into_iter().flat_map(|a| sizes.map(|b| (a, b))).enumerate() {
        let mut network = TestNetwork::generate(channel_count, hidden_size, index % 3, &RAGGED_LENGTHS, index as u64);
        network.dropout_rate = 0.25;
        network.likelihood.learn_scale = index % 5 > 0;
        if index % 2 == 0 {
            network.likelihood.noise = Noise::Gaussian;
        }
        assert_devices_agree(&network);
        if index % 5 == 0 {
            network.likelihood = Likelihood { noise: Noise::Absolute, learn_scale: true, ..network.likelihood };
            assert_devices_agree(&network.into_bidirectional());
        }
    }
}

#[test]
fn devices_agree_on_odd_batch_sizes() {
    for sequence_count in [1, 3, 50, 129] {
        let lengths: Vec<_> = (0..sequence_count).map(|index| 1 + index * 7 % 11).collect();
        assert_devices_agree(&TestNetwork::generate(3, 20, 1, &lengths, 1));
    }
}

/// Mesa's software driver silently ends an invocation after 65,535 loop iterations; one dispatch would need 260,000.
#[test]
fn devices_agree_on_two_thousand_steps() {
    assert_devices_agree(&TestNetwork::generate(3, 129, 2, &[2000, 600], 2).into_bidirectional());
}

#[test]
fn devices_agree_on_a_layer_wider_than_one_workgroup() {
    assert_devices_agree(&TestNetwork::generate(3, 300, 1, &[5, 9, 1, 4, 9], 3).into_bidirectional());
}

#[test]
fn devices_agree_on_lstm_cells_and_mixtures() {
    assert_devices_agree(&TestNetwork::generate(1, 3, 0, &RAGGED_LENGTHS, 1).into_lstm().into_mixture(2));
    assert_devices_agree(&TestNetwork::generate(50, 50, 2, &RAGGED_LENGTHS, 2).into_mixture(5));
    assert_devices_agree(&TestNetwork::generate(3, 129, 1, &[700, 9], 3).into_lstm().into_bidirectional());
    assert_devices_agree(&TestNetwork::generate(3, 200, 1, &[5, 9, 1, 4, 9], 4).into_lstm());
}

#[test]
fn results_are_bit_identical_for_any_thread_count() {
    let lengths: Vec<_> = (0..37).map(|index| 20 + index * 13 % 90).collect();
    let network = TestNetwork { dropout_rate: 0.1, ..TestNetwork::generate(5, 24, 2, &lengths, 5) };
    for device in list_cpu_levels().into_iter().map(Device::Cpu) {
        let train_and_optimize = || {
            let mut engine = network.create_trainer(&device);
            let loss_curve = network.compute_loss_curve(&mut engine, 3);
            (loss_curve, block_on(engine.read_weights()).unwrap(), network.optimize_input(&device, 3))
        };
        let expected = run_with_threads(1, train_and_optimize);
        for thread_count in [2, 5] {
            let actual = run_with_threads(thread_count, train_and_optimize);
            assert!(actual == expected, "{}: results differ with {thread_count} threads", device.get_info().name);
        }
    }
}
