//! The layers of the autoregressive network.

use crate::{
    nn::{NamedParameters, ParameterSpec},
    options::Family,
};
use gapweave_compute::{Graph, Noise, RecurrentCell, Tensor};

use super::{
    gbn::Gbn,
    mixture::{COMPONENT_HEADS, Heads, MIXTURE_WEIGHT_HEADS, Mixture},
};

#[derive(Clone, Debug, PartialEq)]
pub struct AutoregressiveConfig {
    pub family: Family,
    /// The number of values that the network reads in each row.
    pub input_size: usize,
    /// Without a cell, each layer is a ReLU layer, and the network reads only the previous row.
    pub cell: Option<RecurrentCell>,
    pub hidden_size: usize,
    pub layer_count: usize,
    pub head_hidden_size: usize,
    pub density: Mixture,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AutoregressiveNetwork {
    pub config: AutoregressiveConfig,
    /// The ensemble members, whose densities are mixed with equal weights.
    pub members: Vec<NamedParameters>,
}

/// What the network reads and predicts in each row.
#[derive(Clone, Copy)]
pub struct RowTensors {
    /// The input that each row gives to the next step.
    pub inputs: Tensor,
    /// The values that the density is over.
    pub targets: Tensor,
}

impl RowTensors {
    /// For a network that reads and predicts the standardised rows.
    pub fn from_values(values: Tensor) -> Self {
        Self { inputs: values, targets: values }
    }

    /// For a network that predicts whitened VAR `residuals`. [`super::decoder::Decoder::commit_row`] builds the same
    /// inputs on the host.
    pub fn from_residuals(graph: &mut Graph, values: Tensor, residuals: Tensor, time_features: Tensor) -> Self {
        let compressed_residuals = graph.asinh(residuals);
        Self { inputs: graph.concat(&[values, compressed_residuals, time_features]), targets: residuals }
    }
}

/// The width of [`RowTensors::inputs`].
pub fn compute_input_size(channel_count: usize, time_feature_count: usize, has_var_model: bool) -> usize {
    if has_var_model { 2 * channel_count + time_feature_count } else { channel_count }
}

impl AutoregressiveConfig {
    /// Lists one member's parameters.
    pub fn list_parameters(&self) -> Vec<ParameterSpec> {
        let Self { hidden_size, head_hidden_size, .. } = *self;
        let gate_count = self.cell.map_or(1, RecurrentCell::gate_count);
        let mut specs = vec![];
        for layer in 0..self.layer_count {
            let input_size = if layer == 0 { self.input_size } else { hidden_size };
            specs.push(ParameterSpec::new(format!("layer.{layer}.input"), gate_count, input_size, hidden_size));
            if self.cell.is_some() {
                specs.push(ParameterSpec::new(format!("layer.{layer}.hidden"), gate_count, hidden_size, hidden_size));
            }
        }
        for head in self.density.list_heads() {
            let (name, group_count) = (head.name, head.group_count);
            specs.push(ParameterSpec::new(format!("{name}.hidden"), group_count, hidden_size, head_hidden_size));
            specs.push(ParameterSpec::new(format!("{name}.output"), group_count, head_hidden_size, head.output_size));
        }
        specs
    }

    /// The number of parameters of one member, which is also the multiply-adds of one row's forward pass.
    pub fn parameter_count(&self) -> usize {
        self.list_parameters().iter().map(ParameterSpec::parameter_count).sum()
    }

    /// Yields the size of each recurrent state of one member.
    pub fn iter_state_sizes(&self) -> impl Iterator<Item = usize> + use<> {
        std::iter::repeat_n(self.cell.map(|cell| cell.state_count() * self.hidden_size), self.layer_count).flatten()
    }

    /// Initialises one member as PyTorch does, with the output layers scaled by `output_gain`.
    pub fn init_parameters(&self, output_gain: f32, rng: &mut fastrand::Rng) -> NamedParameters {
        NamedParameters::from_specs(&self.list_parameters(), |spec| {
            let is_recurrent = spec.name.starts_with("layer") && self.cell.is_some();
            let fan = if is_recurrent { spec.output_size } else { spec.input_size };
            let head_name = spec.name.strip_suffix(".output");
            let gain = if head_name.is_some() { output_gain } else { 1.0 };
            let mut weights = spec.sample_uniform(gain / (fan as f32).sqrt(), rng);
            if let Some(head_name) = head_name {
                self.density.init_component_biases(head_name, &mut weights);
            }
            weights
        })
    }

    /// Builds one member's heads from the inputs of the previous row. Also returns each layer's output.
    ///
    /// `initial_states` has one tensor for each recurrent layer, or is empty for zeros.
    pub fn build_forward_pass(
        &self,
        graph: &mut Graph,
        parameters: &NamedParameters,
        previous_inputs: Tensor,
        initial_states: &[Tensor],
        dropout: f32,
    ) -> (Heads, Vec<Tensor>) {
        let (mut features, mut layer_outputs) = (previous_inputs, vec![]);
        for layer in 0..self.layer_count {
            let output = match self.cell {
                Some(cell) => {
                    let weights = parameters.get_recurrent(&format!("layer.{layer}"));
                    graph.recurrent(cell, features, weights, initial_states.get(layer).copied())
                }
                None => graph.affine_relu(features, parameters.get(&format!("layer.{layer}.input"))),
            };
            layer_outputs.push(output);
            // As in PyTorch, dropout is applied between layers. A single layer has it before the heads.
            features = if layer + 1 < self.layer_count.max(2) { graph.dropout(output, dropout) } else { output };
        }
        let mut build_head = |name: &str| {
            let hidden = graph.affine_relu(features, parameters.get(&format!("{name}.hidden")));
            graph.affine(hidden, parameters.get(&format!("{name}.output")))
        };
        let components = build_head(COMPONENT_HEADS);
        let mixture_weights = (self.density.component_count > 1).then(|| build_head(MIXTURE_WEIGHT_HEADS));
        (Heads { components, mixture_weights }, layer_outputs)
    }
}

impl AutoregressiveNetwork {
    /// A network on VAR residuals that always predicts a standard normal. With it, the density is the VAR model's.
    pub fn standard_normal(channel_count: usize, time_feature_count: usize) -> Self {
        let component = Gbn { parents: vec![vec![]; channel_count], noise: Noise::Gaussian, log_scale_range: [0.0; 2] };
        let config = AutoregressiveConfig {
            family: Family::Point,
            input_size: compute_input_size(channel_count, time_feature_count, true),
            cell: None,
            hidden_size: 1,
            layer_count: 1,
            head_hidden_size: 1,
            density: Mixture { component_count: 1, component },
        };
        let create_zeros = |spec: &ParameterSpec| spec.with_values(vec![0.0; spec.parameter_count()]);
        Self { members: vec![NamedParameters::from_specs(&config.list_parameters(), create_zeros)], config }
    }

    /// The number of values in one row of all members' heads.
    pub fn output_size(&self) -> usize {
        self.members.len() * self.config.density.output_size()
    }
}
