//! Sequential Monte Carlo. In each row, every particle samples its state and then the row's missing cells.
//!
//! Up to the last reading the proposal is the approximate posterior, and after it the prior. Resampling moves states
//! between particles, so this runs on the CPU.

use std::ops::Range;

use crate::{
    data::MAX_STANDARDIZED_VALUE,
    models::{
        density::RowScores,
        state_space::{
            config::{FILL_PARTICLE_COUNT, PREDICTIVE_PARTICLE_COUNT},
            inputs::ChannelLayout,
            solver::{Sequence, SequencePosterior, SequenceSolver},
        },
    },
    nn::ParticleWeights,
};
use gapweave_compute::{CpuEngine, Graph, Input, Mode, StepParams, Tensor, pack_spans};

use super::{NeuralSsm, layers::NetworkBuilder, networks::Observation};

/// The graph of the inference network, whose output is [`Sequence::encoding`].
pub struct EncoderGraph {
    pub graph: Graph,
    pub input: Input,
    pub output: Tensor,
    pub output_size: usize,
}

impl EncoderGraph {
    /// Returns `None` for a family without a recurrent inference network.
    pub fn new(model: &NeuralSsm, layout: &ChannelLayout) -> Option<Self> {
        let mut builder = NetworkBuilder::from_model(model, layout);
        let input = builder.graph.input(layout.input_widths().encoder_input);
        let output = builder.encode_sequence(input.tensor)?;
        Some(Self { output_size: builder.graph.get_width(output), graph: builder.graph, input, output })
    }
}

/// A graph input with one row for each particle.
struct ParticleInput {
    input: Input,
    /// If it is 0, the input is one column that nothing reads.
    width: usize,
    table: Vec<f32>,
}

impl ParticleInput {
    fn new(graph: &mut Graph, width: usize) -> Self {
        Self { input: graph.input(width.max(1)), width, table: vec![] }
    }

    fn tensor(&self) -> Tensor {
        self.input.tensor
    }

    /// Copies as many of `values` as fit into the row of `particle`, from column `offset` on.
    fn write(&mut self, particle: usize, offset: usize, values: &[f32]) {
        let limit = MAX_STANDARDIZED_VALUE as f32;
        let cells = self.table[particle * self.width..][..self.width].iter_mut().skip(offset);
        cells.zip(values).for_each(|(cell, value)| *cell = value.clamp(-limit, limit));
    }
}

/// The inputs of one step.
struct StepInputs {
    previous_state: ParticleInput,
    decoder_state: ParticleInput,
    /// The previous row's controls and, in some families, its values.
    previous_row: ParticleInput,
    time_features: ParticleInput,
    values: ParticleInput,
    mask: ParticleInput,
    encoding: ParticleInput,
    encoder_input: ParticleInput,
    /// 1 for each state that is sampled from the prior.
    uses_prior: ParticleInput,
}

impl StepInputs {
    fn iter_mut(&mut self) -> impl Iterator<Item = &mut ParticleInput> {
        let Self {
            previous_state,
            decoder_state,
            previous_row,
            time_features,
            values,
            mask,
            encoding,
            encoder_input,
            uses_prior,
        } = self;
        [previous_state, decoder_state, previous_row, time_features, values, mask, encoding, encoder_input, uses_prior]
            .into_iter()
    }
}

/// The output of the last step, with one row for each particle.
struct StepOutput {
    table: Vec<f32>,
    state_size: usize,
    decoder_state_size: usize,
    output_size: usize,
}

/// One particle after a step.
struct Particle<'a> {
    state: &'a [f32],
    decoder_state: &'a [f32],
    /// The readings, with a sample in each missing cell.
    values: &'a [f32],
    /// The emission's moments.
    means: &'a [f32],
    variances: &'a [f32],
    /// `log q(z) - log p(z) - log p(readings | z)`
    negative_log_weight: f32,
}

impl StepOutput {
    fn get_particle(&self, index: usize) -> Particle<'_> {
        let Self { state_size, decoder_state_size, output_size, .. } = *self;
        let widths = [state_size, decoder_state_size, output_size, output_size, output_size, 1];
        let mut row = &self.table[index * widths.iter().sum::<usize>()..];
        let [state, decoder_state, values, means, variances, weight] =
            widths.map(|width| row.split_off(..width).expect("each particle has a whole row"));
        Particle { state, decoder_state, values, means, variances, negative_log_weight: weight[0] }
    }

    /// Computes each channel's mean and variance under the mixture of the emissions of `particles`.
    fn compute_moments(&self, particles: Range<usize>) -> (Vec<f32>, Vec<f32>) {
        let means = self.average(particles.clone(), self.output_size, |particle, column| particle.means[column]);
        let variances = self.average(particles, self.output_size, |particle, column| {
            particle.variances[column] + (particle.means[column] - means[column]).powi(2)
        });
        (means, variances)
    }

    fn average(&self, particles: Range<usize>, width: usize, get_value: impl Fn(&Particle, usize) -> f32) -> Vec<f32> {
        let (mut means, weight) = (vec![0.0; width], (particles.len() as f32).recip());
        for particle in particles.map(|index| self.get_particle(index)) {
            means.iter_mut().enumerate().for_each(|(column, mean)| *mean += weight * get_value(&particle, column));
        }
        means
    }
}

pub struct ParticleFilter {
    engine: CpuEngine,
    inputs: StepInputs,
    output: StepOutput,
    rng: fastrand::Rng,
}

impl ParticleFilter {
    pub fn new(model: &NeuralSsm, layout: &ChannelLayout, rng: fastrand::Rng) -> Self {
        let (config, widths) = (model.config, layout.input_widths());
        let decoder_state_size =
            if config.family.has_recurrent_decoder() { config.cell.state_count() * config.hidden_size } else { 0 };
        let previous_value_count = if config.family.conditions_on_previous_row() { widths.values } else { 0 };
        let mut builder = NetworkBuilder::from_model(model, layout);
        let mut create_input = |width| ParticleInput::new(&mut builder.graph, width);
        let inputs = StepInputs {
            previous_state: create_input(config.state_size),
            decoder_state: create_input(decoder_state_size),
            previous_row: create_input(widths.controls + previous_value_count),
            time_features: create_input(widths.time_features),
            values: create_input(widths.values),
            mask: create_input(widths.mask),
            encoding: create_input(EncoderGraph::new(model, layout).map_or(0, |encoder| encoder.output_size)),
            encoder_input: create_input(widths.encoder_input),
            uses_prior: create_input(config.state_size),
        };
        let step_output = build_step(&mut builder, &inputs);
        let mut engine = CpuEngine::new(builder.graph, Mode::Evaluate(step_output));
        engine.set_single_threaded(true);
        let output =
            StepOutput { table: vec![], state_size: config.state_size, decoder_state_size, output_size: widths.values };
        Self { engine, inputs, output, rng }
    }

    /// Advances one child of each of `ancestors` through `row`. They are followed by one child of each of
    /// `predictive_ancestors`, which does not observe the row.
    fn advance(&mut self, sequence: Sequence, row: usize, ancestors: &[usize], predictive_ancestors: &[usize]) {
        let (inputs, position) = (&mut self.inputs, row - sequence.rows.start);
        let current = sequence.inputs.get_row(row);
        let previous_controls = (position > 0).then(|| sequence.inputs.get_row(row - 1).controls);
        let encoding =
            sequence.encoding.get(position * inputs.encoding.width..).filter(|_| row < sequence.forecast_start);
        let (particle_count, ones) = (ancestors.len() + predictive_ancestors.len(), vec![1.0; self.output.state_size]);
        inputs.iter_mut().for_each(|input| input.table = vec![0.0; particle_count * input.width.max(1)]);
        for (index, &ancestor) in ancestors.iter().chain(predictive_ancestors).enumerate() {
            if let Some(controls) = previous_controls {
                let ancestor = self.output.get_particle(ancestor);
                inputs.previous_state.write(index, 0, ancestor.state);
                inputs.decoder_state.write(index, 0, ancestor.decoder_state);
                inputs.previous_row.write(index, 0, controls);
                inputs.previous_row.write(index, controls.len(), ancestor.values);
            }
            inputs.time_features.write(index, 0, current.time_features);
            if let Some(encoding) = encoding.filter(|_| index < ancestors.len()) {
                inputs.values.write(index, 0, current.values);
                inputs.mask.write(index, 0, current.mask);
                inputs.encoding.write(index, 0, encoding);
                inputs.encoder_input.write(index, 0, current.encoder_input);
            } else {
                inputs.uses_prior.write(index, 0, &ones);
            }
        }
        inputs.iter_mut().for_each(|input| self.engine.load(input.input, &input.table));
        let step = StepParams { noise_seed: self.rng.u32(..), ..StepParams::NO_UPDATE };
        self.engine.run(&pack_spans(std::iter::repeat_n(1, particle_count)), &[step]);
        self.output.table = self.engine.take_output();
    }
}

/// Builds one step. Each output row has the fields of [`Particle`], in order.
fn build_step(builder: &mut NetworkBuilder, inputs: &StepInputs) -> Tensor {
    let (previous_row, time_features) = (inputs.previous_row.tensor(), inputs.time_features.tensor());
    let observation = Observation {
        values: inputs.values.tensor(),
        mask: inputs.mask.tensor(),
        encoder_input: inputs.encoder_input.tensor(),
    };
    let mut weight_terms = vec![];
    let state = (builder.config.state_size > 0).then(|| {
        let history = builder.graph.concat(&[inputs.previous_state.tensor(), previous_row, time_features]);
        let prior = builder.build_prior(history);
        let gated_prior = builder.config.has_prior_gate.then_some(prior);
        let posterior = builder.build_posterior(history, Some(inputs.encoding.tensor()), observation, gated_prior);
        let graph = &mut builder.graph;
        let proposal = posterior.interpolate_parameters(graph, prior, inputs.uses_prior.tensor());
        let state = proposal.sample(graph);
        weight_terms
            .extend([(prior.build_nll(graph, state, None), 1.0), (proposal.build_nll(graph, state, None), -1.0)]);
        state
    });
    let decoder = builder.build_decoder(state, previous_row, time_features, Some(inputs.decoder_state.tensor()));
    let (emissions, graph) = (builder.build_emissions(&decoder.features, observation, true), &mut builder.graph);
    weight_terms.extend(emissions.iter().map(|emission| (emission.losses, 1.0)));
    let (means, variances): (Vec<_>, Vec<_>) =
        emissions.iter().map(|emission| emission.distribution.build_moments(graph)).unzip();
    let mut fields: Vec<_> =
        state.into_iter().chain(decoder.recurrent_layer.map(|layer| graph.recurrent_state(layer))).collect();
    fields.extend(emissions.iter().map(|emission| emission.values).chain(means).chain(variances));
    fields.push(graph.weighted_row_sums(&weight_terms));
    graph.concat(&fields)
}

impl SequenceSolver for ParticleFilter {
    /// Averages independent trajectories of the proposal, without weights.
    fn compute_posterior(&mut self, sequence: Sequence) -> SequencePosterior {
        let (mut posterior, particles) = (SequencePosterior::default(), 0..FILL_PARTICLE_COUNT);
        let ancestors = Vec::from_iter(particles.clone());
        for row in sequence.rows {
            self.advance(sequence, row, &ancestors, &[]);
            let (means, variances) = self.output.compute_moments(particles.clone());
            posterior.means.extend(means);
            posterior.variances.extend(variances);
            let state_size = self.output.state_size;
            posterior
                .state_means
                .extend(self.output.average(particles.clone(), state_size, |particle, column| particle.state[column]));
        }
        posterior
    }

    fn sample(&mut self, sequence: Sequence, sample_count: usize) -> Vec<Vec<f32>> {
        let (mut samples, ancestors) = (vec![vec![]; sample_count], Vec::from_iter(0..sample_count));
        for row in sequence.rows {
            self.advance(sequence, row, &ancestors, &[]);
            samples
                .iter_mut()
                .enumerate()
                .for_each(|(index, sample)| sample.extend(self.output.get_particle(index).values));
        }
        samples
    }

    /// The product of the rows' mean weights is an unbiased estimate of the likelihood.
    fn score(&mut self, sequence: Sequence, particle_count: usize) -> RowScores {
        let (mut scores, mut weights) = (RowScores::default(), ParticleWeights::new_uniform(particle_count));
        for row in sequence.rows {
            let predictive_ancestors = weights.sample_systematic(PREDICTIVE_PARTICLE_COUNT, &mut self.rng);
            let ancestors = weights.resample_if_low_ess(&mut self.rng).unwrap_or_else(|| (0..particle_count).collect());
            self.advance(sequence, row, &ancestors, &predictive_ancestors);
            let increments =
                (0..particle_count).map(|index| -f64::from(self.output.get_particle(index).negative_log_weight));
            scores.log_densities.push(weights.update(increments));
            let (means, variances) =
                self.output.compute_moments(particle_count..particle_count + PREDICTIVE_PARTICLE_COUNT);
            for ((value, mean), variance) in sequence.inputs.get_row(row).values.iter().zip(means).zip(variances) {
                scores.z_scores.push((value - mean).abs() / variance.max(1e-12).sqrt());
            }
        }
        scores
    }
}
