//! The factorised evidence lower bound (ELBO), which training maximises. Each row's loss is
//!
//! ```text
//! -log p(x[t] | z[t]) + kl_weight KL(q(z[t] | z[t-1], x) || p(z[t] | z[t-1]))        with z sampled from q
//! ```

use crate::{
    data::SequenceBatch,
    models::state_space::{
        config::BASELINE_HIDDEN_SIZE,
        inputs::{ChannelLayout, InputTables, Inputs},
    },
    nn::{NamedParameters, ParameterSpec},
};
use gapweave_compute::{ElementwiseOp, Graph, Input, Tap, TapWeights, Tensor};

use super::{
    NeuralConfig, NeuralSsm,
    distribution::Distribution,
    layers::{Initializer, NetworkBuilder},
    networks::Observation,
};

pub struct ElboGraph {
    pub graph: Graph,
    /// Each row's negative ELBO.
    pub loss: Tensor,
    pub inputs: ElboInputs,
    /// The initial weights. It is empty in the graph of a trained model.
    pub initial_parameters: NamedParameters,
}

pub struct ElboInputs {
    tables: Inputs<Input>,
    /// Each row's weight of the KL term.
    pub kl_weights: Input,
}

/// The latent state of each row, and the distributions around it.
struct LatentPath {
    state: Tensor,
    history: Tensor,
    prior: Distribution,
    posterior: Distribution,
}

impl ElboInputs {
    /// Returns each input but the KL weights, with its contents for `batch`.
    pub fn bind_tables(
        &self,
        layout: &ChannelLayout,
        batch: &SequenceBatch,
    ) -> impl Iterator<Item = (Input, Vec<f32>)> + use<> {
        self.tables.zip(InputTables::new(layout, batch).tables).into_iter()
    }

    /// Returns every input with its contents for `batch`, at a KL weight of 1.
    pub fn bind_batch(&self, layout: &ChannelLayout, batch: &SequenceBatch) -> Vec<(Input, Vec<f32>)> {
        self.bind_tables(layout, batch).chain([(self.kl_weights, vec![1.0; batch.row_count()])]).collect()
    }
}

impl ElboGraph {
    /// Builds the graph with random weights. `output_biases` has each emitted channel's initial mean or logit.
    pub fn initialize(
        config: NeuralConfig,
        layout: &ChannelLayout,
        output_biases: &[f32],
        dropout: f32,
        rng: &mut fastrand::Rng,
    ) -> Self {
        Self::build(NetworkBuilder::for_training(config, layout, output_biases, dropout, rng.fork()))
    }

    pub fn from_model(model: &NeuralSsm, layout: &ChannelLayout) -> Self {
        Self::build(NetworkBuilder::from_model(model, layout))
    }

    pub fn list_parameters(config: &NeuralConfig, layout: &ChannelLayout) -> Vec<ParameterSpec> {
        Self::initialize(*config, layout, &[], 0.0, &mut fastrand::Rng::with_seed(0)).initial_parameters.list_specs()
    }

    fn build(mut builder: NetworkBuilder) -> Self {
        let (config, graph) = (builder.config, &mut builder.graph);
        let tables = builder.layout.input_widths().map(|width| graph.input(width));
        let kl_weights = graph.input(1);
        let Inputs { values, mask, encoder_input, controls, time_features } = tables.map(|input| input.tensor);
        let observation = Observation { values, mask, encoder_input };
        let row = if config.family.conditions_on_previous_row() { graph.concat(&[controls, values]) } else { controls };
        let previous_row = graph.delay(row);

        let path =
            (config.state_size > 0).then(|| sample_latent_path(&mut builder, observation, previous_row, time_features));
        let decoder = builder.build_decoder(path.as_ref().map(|path| path.state), previous_row, time_features, None);
        let emissions = builder.build_emissions(&decoder.features, observation, false);
        let mut terms: Vec<_> = emissions.iter().map(|emission| (emission.losses, 1.0)).collect();
        if let Some(LatentPath { state, history, prior, posterior }) = path {
            let graph = &mut builder.graph;
            if let Distribution::Gaussian { mean, scale } = posterior
                && let Distribution::Gaussian { mean: prior_mean, scale: prior_scale } = prior
            {
                let kl_terms = graph.elementwise(ElementwiseOp::GaussianKl, &[mean, scale, prior_mean, prior_scale]);
                let kl = graph.row_sums(kl_terms);
                terms.push((graph.elementwise(ElementwiseOp::Mul, &[kl, kl_weights.tensor]), 1.0));
            } else {
                terms.push((prior.build_nll(graph, state, None), 1.0));
                let posterior_nll = posterior.build_nll(graph, state, None);
                terms.push((
                    build_score_function_term(&mut builder, &terms, posterior_nll, history, encoder_input),
                    1.0,
                ));
            }
        }
        let loss = builder.graph.weighted_row_sums(&terms);
        let inputs = ElboInputs { tables, kl_weights };
        Self { graph: builder.graph, loss, inputs, initial_parameters: builder.initialized }
    }
}

/// Builds the scan that samples each row's state from the approximate posterior.
fn sample_latent_path(
    builder: &mut NetworkBuilder,
    observation: Observation,
    previous_row: Tensor,
    time_features: Tensor,
) -> LatentPath {
    let encoding = builder.encode_sequence(observation.encoder_input);
    let previous_state = builder.graph.begin_scan(builder.config.state_size);
    let history = builder.graph.concat(&[previous_state, previous_row, time_features]);
    let gated_prior = builder.config.has_prior_gate.then(|| builder.build_prior(history));
    let posterior = builder.build_posterior(history, encoding, observation, gated_prior);
    let state = posterior.sample(&mut builder.graph);
    builder.graph.end_scan(previous_state, state);
    // If the posterior does not need the prior, the prior runs after the scan, on all rows at once.
    let prior = gated_prior.unwrap_or_else(|| builder.build_prior(history));
    LatentPath { state, history, prior, posterior }
}

/// Builds `log q` of binary states, with the score-function (REINFORCE) gradient. The cost of a sample is that of the
/// two rows whose `terms` read it, minus a learned baseline. Later rows would add far more variance than signal.
fn build_score_function_term(
    builder: &mut NetworkBuilder,
    terms: &[(Tensor, f32)],
    posterior_nll: Tensor,
    history: Tensor,
    encoder_input: Tensor,
) -> Tensor {
    let graph = &mut builder.graph;
    let row_cost = graph.weighted_row_sums(&[terms, &[(posterior_nll, -1.0)]].concat());
    let cost = sum_future_rows(graph, row_cost, 0..=1);
    let next_encoder_input = sum_future_rows(graph, encoder_input, 1..=1);
    let row_nll = graph.row_sums(posterior_nll);
    let baseline_input = graph.concat(&[history, encoder_input, next_encoder_input]);
    let hidden = builder.affine_relu("baseline.hidden", baseline_input, BASELINE_HIDDEN_SIZE);
    let baseline = builder.affine("baseline", &[hidden], 1, Initializer::Uniform);
    builder.graph.elementwise(ElementwiseOp::ScoreFunction, &[row_nll, cost, baseline])
}

/// `y[t]` is the sum of `x[t + offset]` over `offsets`.
fn sum_future_rows(graph: &mut Graph, x: Tensor, offsets: std::ops::RangeInclusive<usize>) -> Tensor {
    let create_tap =
        |lag| Tap { lag, positions: lag..usize::MAX, weights: TapWeights::Diagonal(vec![1.0; graph.get_width(x)]) };
    let taps: Vec<_> = offsets.map(create_tap).collect();
    graph.adjoint_lag_filter(x, &taps)
}
