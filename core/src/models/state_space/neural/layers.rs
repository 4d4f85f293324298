//! A graph builder with named layers. It either looks each layer's weights up or initialises them, so that the
//! networks' code is the only list of the parameters.

use crate::{
    models::state_space::inputs::ChannelLayout,
    nn::{NamedParameters, ParameterSpec},
};
use gapweave_compute::{ElementwiseOp, Graph, LinearWeights, Tensor};

use super::{NeuralConfig, NeuralSsm};

/// The initial weights of every initialiser but the uniform ones are scaled by this.
const NEAR_ZERO_GAIN: f32 = 0.01;

#[derive(Clone, Copy)]
pub enum Initializer {
    /// Uniform within the inverse square root of the fan-in.
    Uniform,
    /// Uniform, with [`NetworkBuilder::output_biases`] added to the bias.
    DataBias,
    NearZero {
        bias: f32,
    },
    /// Near the identity on the first inputs.
    Identity,
}

pub struct NetworkBuilder<'a> {
    pub graph: Graph,
    pub config: NeuralConfig,
    pub layout: &'a ChannelLayout,
    /// The weights that have been initialised so far.
    pub initialized: NamedParameters,
    trained: Option<&'a NamedParameters>,
    /// The initial mean or logit of each emitted channel. A channel past its end starts at zero.
    output_biases: &'a [f32],
    dropout: f32,
    rng: fastrand::Rng,
}

impl<'a> NetworkBuilder<'a> {
    /// Creates a builder that initialises every layer.
    pub fn for_training(
        config: NeuralConfig,
        layout: &'a ChannelLayout,
        output_biases: &'a [f32],
        dropout: f32,
        rng: fastrand::Rng,
    ) -> Self {
        let (graph, initialized) = Default::default();
        Self { graph, config, layout, initialized, trained: None, output_biases, dropout, rng }
    }

    /// Creates a builder that uses the weights of `model`.
    pub fn from_model(model: &'a NeuralSsm, layout: &'a ChannelLayout) -> Self {
        let builder = Self::for_training(model.config, layout, &[], 0.0, fastrand::Rng::with_seed(0));
        Self { trained: Some(&model.parameters), ..builder }
    }

    /// An affine map of the concatenated `inputs`. `initializer` is for the first input; the others start near zero.
    pub fn affine(&mut self, name: &str, inputs: &[Tensor], output_size: usize, initializer: Initializer) -> Tensor {
        let mut weights = vec![];
        for (index, &input) in inputs.iter().enumerate() {
            let spec = ParameterSpec::new(format!("{name}.{index}"), 1, self.graph.get_width(input), output_size);
            let initializer = if index == 0 { initializer } else { Initializer::NearZero { bias: 0.0 } };
            weights.push(self.get_or_init_weights(&spec, spec.input_size, initializer));
        }
        self.graph.affine_sum(&inputs.iter().copied().zip(&weights).collect::<Vec<_>>())
    }

    /// A standard deviation that starts near `softplus(bias)`.
    pub fn affine_softplus(&mut self, name: &str, input: Tensor, output_size: usize, bias: f32) -> Tensor {
        let raw_scale = self.affine(name, &[input], output_size, Initializer::NearZero { bias });
        self.graph.elementwise(ElementwiseOp::Softplus, &[raw_scale])
    }

    pub fn affine_relu(&mut self, name: &str, input: Tensor, output_size: usize) -> Tensor {
        let spec = ParameterSpec::new(name, 1, self.graph.get_width(input), output_size);
        let weights = self.get_or_init_weights(&spec, spec.input_size, Initializer::Uniform);
        self.graph.affine_relu(input, &weights)
    }

    pub fn dropout(&mut self, input: Tensor) -> Tensor {
        self.graph.dropout(input, self.dropout)
    }

    /// Returns the input and the hidden weights of a recurrent layer over `input`.
    pub fn get_recurrent_weights(&mut self, name: &str, input: Tensor) -> [LinearWeights; 2] {
        let (gate_count, hidden_size) = (self.config.cell.gate_count(), self.config.hidden_size);
        [("input", self.graph.get_width(input)), ("hidden", hidden_size)].map(|(suffix, input_size)| {
            let spec = ParameterSpec::new(format!("{name}.{suffix}"), gate_count, input_size, hidden_size);
            self.get_or_init_weights(&spec, hidden_size, Initializer::Uniform)
        })
    }

    fn get_or_init_weights(&mut self, spec: &ParameterSpec, fan: usize, initializer: Initializer) -> LinearWeights {
        if let Some(parameters) = self.trained {
            return parameters.get(&spec.name).clone();
        }
        let is_uniform = matches!(initializer, Initializer::Uniform | Initializer::DataBias);
        let bound = if is_uniform { 1.0 } else { NEAR_ZERO_GAIN } / (fan as f32).sqrt();
        let weights =
            LinearWeights::from_fn(spec.group_count, spec.input_size, spec.output_size, |_, input, output| {
                let is_bias = input == spec.input_size;
                let center = match initializer {
                    Initializer::NearZero { bias } if is_bias => bias,
                    Initializer::DataBias if is_bias => self.output_biases.get(output).copied().unwrap_or(0.0),
                    Initializer::Identity if input == output => 1.0,
                    _ => 0.0,
                };
                center + bound * (2.0 * self.rng.f32() - 1.0)
            });
        self.initialized.0.push((spec.name.clone(), weights.clone()));
        weights
    }
}
