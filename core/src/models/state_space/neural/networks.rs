//! The networks of each neural family: the encoder, the transition, the approximate posterior and the emission.
//!
//! `history` is everything that is known of a row before it is read: the previous state, the previous row's controls
//! and, in some families, its values, and the time features.

use crate::{
    models::state_space::config::NADE_HIDDEN_SIZE,
    options::{Family, Inference},
};
use gapweave_compute::{ElementwiseOp, Tensor};

use super::{
    NeuralConfig,
    distribution::Distribution,
    layers::{Initializer, NetworkBuilder},
};

const NEAR_ZERO: Initializer = Initializer::NearZero { bias: 0.0 };

/// The current row as the networks read it; see [`crate::models::state_space::inputs::Inputs`].
#[derive(Clone, Copy)]
pub struct Observation {
    pub values: Tensor,
    pub mask: Tensor,
    pub encoder_input: Tensor,
}

/// What the emission's heads read.
pub struct DecoderOutput {
    /// The last layer's output if the family has a layer, and then that layer's input.
    pub features: Vec<Tensor>,
    /// The recurrent layer, if the family has one.
    pub recurrent_layer: Option<Tensor>,
}

/// The emission of some consecutive output channels.
pub struct Emission {
    pub distribution: Distribution,
    /// Each cell's negative log-likelihood, which is zero for a missing cell.
    pub losses: Tensor,
    /// The readings, with a sample in each missing cell if that was requested.
    pub values: Tensor,
}

impl NetworkBuilder<'_> {
    /// Runs the inference network over whole sequences, in a family that has one.
    pub fn encode_sequence(&mut self, encoder_input: Tensor) -> Option<Tensor> {
        let (inference, cell) = (self.config.inference?, self.config.cell);
        let forward = (inference != Inference::Dks).then(|| {
            let weights = self.get_recurrent_weights("inference.forward", encoder_input);
            self.graph.recurrent(cell, encoder_input, weights.each_ref(), None)
        });
        let backward = (!matches!(inference, Inference::MfL | Inference::StL)).then(|| {
            let weights = self.get_recurrent_weights("inference.backward", encoder_input);
            self.graph.recurrent_reversed(cell, encoder_input, weights.each_ref())
        });
        match forward.zip(backward) {
            Some((forward, backward)) if inference.is_structured() => Some(self.graph.add(forward, backward)),
            Some((forward, backward)) => Some(self.graph.concat(&[forward, backward])),
            None => forward.or(backward),
        }
    }

    /// Builds the transition. In a Deep Markov Model, a gate interpolates between a linear map, which starts as the
    /// identity, and a nonlinear proposal.
    pub fn build_prior(&mut self, history: Tensor) -> Distribution {
        let state_size = self.config.state_size;
        match self.config.family {
            Family::Storn => Distribution::Gaussian {
                mean: self.graph.constant(state_size, 0.0),
                scale: self.graph.constant(state_size, 1.0),
            },
            Family::Tsbn | Family::Hmsbn => {
                Distribution::Bernoulli { logit: self.affine("transition", &[history], state_size, NEAR_ZERO) }
            }
            _ => {
                let hidden = self.affine_relu("transition.hidden", history, self.config.transition_hidden_size);
                let hidden = self.dropout(hidden);
                let linear = self.affine("transition.linear", &[history], state_size, Initializer::Identity);
                let gate_logit = self.affine("transition.gate", &[hidden], state_size, Initializer::Uniform);
                let proposal = self.affine("transition.proposal", &[hidden], state_size, Initializer::Uniform);
                let gate = self.graph.elementwise(ElementwiseOp::Sigmoid, &[gate_logit]);
                let mean = self.graph.elementwise(ElementwiseOp::Lerp, &[linear, proposal, gate]);
                Distribution::Gaussian {
                    mean,
                    scale: self.affine_softplus("transition.scale", hidden, state_size, 0.0),
                }
            }
        }
    }

    /// Builds the approximate posterior of a row's state. `prior` is set only for a model with a prior gate.
    pub fn build_posterior(
        &mut self,
        history: Tensor,
        encoding: Option<Tensor>,
        Observation { values, mask, encoder_input }: Observation,
        prior: Option<Distribution>,
    ) -> Distribution {
        let state_size = self.config.state_size;
        let Some((inference, mut features)) = self.config.inference.zip(encoding) else {
            let logit = self.affine("posterior", &[encoder_input, history], state_size, Initializer::Uniform);
            return Distribution::Bernoulli { logit };
        };
        if inference.is_structured() {
            let projection =
                self.affine("posterior.combiner", &[history], self.config.hidden_size, Initializer::Uniform);
            features = self.graph.elementwise(ElementwiseOp::TanhAverage, &[projection, features]);
        }
        // With a prior gate, a prediction from the history replaces each missing cell.
        let row = prior.map_or(encoder_input, |_| {
            let imputed = self.affine("posterior.input_imputation", &[history], self.layout.output_size(), NEAR_ZERO);
            self.graph.elementwise(ElementwiseOp::Lerp, &[imputed, values, mask])
        });
        let mean = self.affine("posterior.mean", &[row, features], state_size, Initializer::Uniform);
        let scale = self.affine_softplus("posterior.scale", features, state_size, -1.0);
        let posterior = Distribution::Gaussian { mean, scale };
        let Some(prior) = prior else { return posterior };
        // Where the rows are uninformative, the gate selects the prior, so the combiner need not learn it again.
        let gate_logit = self.affine("posterior.gate", &[features], state_size, Initializer::NearZero { bias: -2.0 });
        let gate = self.graph.elementwise(ElementwiseOp::Sigmoid, &[gate_logit]);
        posterior.interpolate_parameters(&mut self.graph, prior, gate)
    }

    /// Builds the layers between the state and the emission's heads. A recurrent layer starts from `decoder_state`.
    pub fn build_decoder(
        &mut self,
        state: Option<Tensor>,
        previous_row: Tensor,
        time_features: Tensor,
        decoder_state: Option<Tensor>,
    ) -> DecoderOutput {
        let NeuralConfig { family, cell, emission_hidden_size, .. } = self.config;
        let previous_row = family.conditions_on_previous_row().then_some(previous_row);
        let inputs =
            self.graph.concat(&state.into_iter().chain(previous_row).chain([time_features]).collect::<Vec<_>>());
        let layer = match family {
            Family::Tsbn | Family::Hmsbn => return DecoderOutput { features: vec![inputs], recurrent_layer: None },
            Family::Rnn | Family::Storn => {
                let weights = self.get_recurrent_weights("decoder", inputs);
                self.graph.recurrent(cell, inputs, weights.each_ref(), decoder_state)
            }
            _ => {
                let hidden = self.affine_relu("emission.hidden.0", inputs, emission_hidden_size);
                self.affine_relu("emission.hidden.1", hidden, emission_hidden_size)
            }
        };
        let recurrent_layer = family.has_recurrent_decoder().then_some(layer);
        DecoderOutput { features: vec![self.dropout(layer), inputs], recurrent_layer }
    }

    /// Builds the emission of the Gaussian channels, and then of the Bernoulli channels. In a NADE, each channel also
    /// conditions on the channels before it:
    ///
    /// ```text
    /// a[0] = features U      a[i + 1] = a[i] + x[i] W[i]      location[i] += relu(a[i]) V[i]
    /// ```
    pub fn build_emissions(
        &mut self,
        features: &[Tensor],
        observation: Observation,
        samples_gaps: bool,
    ) -> Vec<Emission> {
        let (gaussian_count, output_size) = (self.layout.gaussian_channels.len(), self.layout.output_size());
        let locations = self.affine("emission.location", features, output_size, Initializer::DataBias);
        let scales =
            (gaussian_count > 0).then(|| self.affine_softplus("emission.scale", features[0], gaussian_count, -1.0));
        let is_nade = self.config.family == Family::DmmAug;
        let mut nade_activations =
            is_nade.then(|| self.affine("nade.initial", features, NADE_HIDDEN_SIZE, Initializer::Uniform));
        let column_ranges = if is_nade {
            (0..output_size).map(|column| column..column + 1).collect()
        } else {
            vec![0..gaussian_count, gaussian_count..output_size]
        };
        let mut emissions = vec![];
        for columns in column_ranges.into_iter().filter(|columns| !columns.is_empty()) {
            let [mut location, readings, mask] = [locations, observation.values, observation.mask]
                .map(|tensor| self.graph.columns(tensor, columns.clone()));
            if let Some(activations) = nade_activations {
                let hidden = self.graph.elementwise(ElementwiseOp::Relu, &[activations]);
                let shift = self.affine(&format!("nade.output.{}", columns.start), &[hidden], 1, Initializer::Uniform);
                location = self.graph.add(location, shift);
            }
            let distribution = match scales.filter(|_| columns.start < gaussian_count) {
                Some(scales) => {
                    Distribution::Gaussian { mean: location, scale: self.graph.columns(scales, columns.clone()) }
                }
                None => Distribution::Bernoulli { logit: location },
            };
            let sample = samples_gaps.then(|| distribution.sample(&mut self.graph));
            let values = sample
                .map_or(readings, |sample| self.graph.elementwise(ElementwiseOp::Lerp, &[sample, readings, mask]));
            if let Some(activations) = nade_activations.as_mut().filter(|_| columns.end < output_size) {
                let update =
                    self.affine(&format!("nade.input.{}", columns.start), &[values], NADE_HIDDEN_SIZE, NEAR_ZERO);
                *activations = self.graph.add(*activations, update);
            }
            let losses = distribution.build_nll(&mut self.graph, readings, Some(mask));
            emissions.push(Emission { distribution, losses, values });
        }
        emissions
    }
}
