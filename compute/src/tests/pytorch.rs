//! Compares every back end with PyTorch in f64.

use safetensors::SafeTensors;

use super::{
    assert_close, list_test_devices,
    network::{LossesAndGradients, TestNetwork},
};
use crate::{Device, Likelihood, LinearWeights, Noise};

const STUDENT_T: Noise = Noise::StudentT { degrees_of_freedom: 5.0 };
/// The number of optimiser steps in a fixture.
const STEP_COUNT: u32 = 10;

/// A file of reference tensors from `compute/fixtures/`.
pub struct Fixture(SafeTensors<'static>);

impl Fixture {
    pub fn parse(bytes: &'static [u8]) -> Self {
        Self(SafeTensors::deserialize(bytes).unwrap())
    }

    pub fn read_floats(&self, name: &str) -> Vec<f32> {
        let tensor = self.0.tensor(name).unwrap();
        tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes) as f32).collect()
    }

    pub fn read_lengths(&self) -> Vec<usize> {
        self.read_floats("lengths").into_iter().map(|length| length as usize).collect()
    }

    pub fn read_weights(&self) -> Vec<LinearWeights> {
        let matrix_count = self.0.names().iter().filter(|name| name.starts_with("weights.")).count();
        (0..matrix_count).map(|index| self.read_matrix(&format!("weights.{index}"))).collect()
    }

    /// Compares the result of [`super::run_step`] with the fixture's losses and gradients.
    pub fn assert_step_matches(&self, actual: &[Vec<f32>], device: &Device) {
        assert_eq!(actual.len(), 1 + self.read_weights().len());
        let names = ["losses".into()].into_iter().chain((0..).map(|index| format!("gradients.{index}")));
        for (actual, name) in actual.iter().zip(names) {
            assert_close(actual, &self.read_floats(&name), 3e-5, &format!("{}: {name}", device.get_info().name));
        }
    }

    fn read_matrix(&self, name: &str) -> LinearWeights {
        let &[group_count, row_count, output_size] = self.0.tensor(name).unwrap().shape() else {
            panic!("tensor `{name}` must have 3 dimensions")
        };
        LinearWeights { group_count, input_size: row_count - 1, output_size, values: self.read_floats(name) }
    }
}

fn assert_matches_fixture(bytes: &'static [u8], noise: Noise) {
    let fixture = Fixture::parse(bytes);
    let diagonal_taps = fixture.read_floats("own");
    let network = TestNetwork {
        channel_count: diagonal_taps.len() / 2,
        lengths: fixture.read_lengths(),
        x: fixture.read_floats("x"),
        loss_weights: fixture.read_floats("cell_weights"),
        diagonal_taps,
        full_taps: fixture.read_floats("cross"),
        weights: fixture.read_weights(),
        likelihood: Likelihood { noise, log_scale_range: [-0.3, 0.3], learn_scale: true },
        dropout_rate: 0.0,
        is_bidirectional: noise == Noise::Absolute,
    };
    for device in list_test_devices() {
        let assert_matches = |actual: &[f32], name: &str| {
            assert_close(actual, &fixture.read_floats(name), 2e-5, &format!("{}: {name}", device.get_info().name));
        };
        let LossesAndGradients { losses, gradients } = network.compute_losses_and_gradients(&device);
        assert_matches(&losses, "losses");
        assert_eq!(gradients.len(), network.weights.len());
        for (index, gradient) in gradients.iter().enumerate() {
            assert_matches(&gradient.values, &format!("gradients.{index}"));
        }
        assert_matches(&network.compute_input_gradient(&device), "input_gradient");
        assert_matches(&network.optimize_input(&device, STEP_COUNT), "descended");
        assert_matches(&network.compute_loss_curve(&mut network.create_trainer(&device), STEP_COUNT), "loss_curve");
    }
}

#[test]
fn independent_gaussians_match_pytorch() {
    assert_matches_fixture(include_bytes!("../../fixtures/gaussian.safetensors"), Noise::Gaussian);
}

#[test]
fn a_gaussian_bayesian_network_matches_pytorch() {
    assert_matches_fixture(include_bytes!("../../fixtures/gbn.safetensors"), Noise::Gaussian);
}

#[test]
fn a_student_t_bayesian_network_matches_pytorch() {
    assert_matches_fixture(include_bytes!("../../fixtures/student-gbn.safetensors"), STUDENT_T);
}

#[test]
fn a_bidirectional_gru_with_absolute_error_matches_pytorch() {
    assert_matches_fixture(include_bytes!("../../fixtures/bidirectional.safetensors"), Noise::Absolute);
}

#[test]
fn lstm_cells_match_pytorch() {
    assert_matches_fixture(include_bytes!("../../fixtures/lstm.safetensors"), Noise::Gaussian);
}

#[test]
fn a_mixture_of_bayesian_networks_matches_pytorch() {
    assert_matches_fixture(include_bytes!("../../fixtures/mixture.safetensors"), STUDENT_T);
}
