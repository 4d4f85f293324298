//! The negative ELBO, with KL annealing and masked epochs.

use std::ops::Range;

use crate::{
    data::{SequenceBatch, spans_contain, split_spans, with_channel_offsets},
    models::{
        estimator::TrainingData,
        state_space::{
            config::{
                ANNEALING_FRACTION, INITIAL_KL_WEIGHT, MASKED_EPOCH_PERIOD, MASKED_FRACTION, MAX_VALIDATION_REPEATS,
                VALIDATION_CELL_COUNT, VALIDATION_ROWS,
            },
            inputs::ChannelLayout,
            neural::{ElboGraph, ElboInputs, NeuralConfig},
        },
    },
    training::{EpochData, Hyperparameters, Objective, TrainingGraph, WeightedRows, sample_windows},
};

pub struct ElboObjective<'a> {
    data: &'a TrainingData<'a>,
    layout: &'a ChannelLayout,
    config: NeuralConfig,
    window_rows: usize,
    max_epoch_count: usize,
    training_cell_count: f64,
}

impl<'a> ElboObjective<'a> {
    pub fn new(
        data: &'a TrainingData,
        layout: &'a ChannelLayout,
        config: NeuralConfig,
        window_rows: usize,
        max_epoch_count: usize,
    ) -> Self {
        let training_cell_count = layout.count_readings_in_spans(data.batch, &data.split.training) as f64;
        Self { data, layout, config, window_rows, max_epoch_count, training_cell_count }
    }

    fn sample_training_rows(&self, rng: &mut fastrand::Rng) -> WeightedRows {
        let sequences = sample_windows(&self.data.split.training, Some(self.window_rows), rng);
        WeightedRows { sequences, cell_count: self.training_cell_count }
    }

    /// The smoothed log-odds of a Bernoulli channel. If a rare one started at even odds, the latent state would be
    /// spent on learning its frequency.
    fn compute_log_odds(&self, channel: usize) -> f32 {
        let TrainingData { batch, split, .. } = self.data;
        let values =
            split.training.iter().flat_map(|&rows| rows).map(|row| batch.values[row * batch.channel_count + channel]);
        let count_level = |level: f32| values.clone().filter(|&value| value == level).count() as f32 + 0.5;
        (count_level(1.0) / count_level(0.0)).ln()
    }

    /// The last epoch is never masked, so that training ends on the real data.
    fn is_masked_epoch(&self, epoch: usize) -> bool {
        epoch % MASKED_EPOCH_PERIOD == 1 && epoch + 1 < self.max_epoch_count && self.config.inference.is_some()
    }

    /// Masks some readings of the training rows. Actions are never masked.
    fn mask_readings(&self, rng: &mut fastrand::Rng) -> SequenceBatch {
        let TrainingData { batch, sensors, split, mask_sampler, .. } = *self.data;
        let (mut masked, sensors) = (batch.clone(), with_channel_offsets(sensors).collect::<Vec<_>>());
        mask_sampler.sample_mask(&batch.sequences, MASKED_FRACTION, rng, |sensor_index, rows| {
            let (sensor, first_channel) = sensors[sensor_index];
            for row in rows.into_iter().filter(|&row| !sensor.is_action && spans_contain(&split.training, row)) {
                masked.values[row * batch.channel_count + first_channel..][..sensor.channel_count()].fill(f32::NAN);
            }
        });
        masked
    }

    fn prepare_epoch(&self, inputs: &ElboInputs, epoch: usize, rng: &mut fastrand::Rng) -> EpochData {
        let batch = self.data.batch;
        let mut updates = vec![];
        if self.is_masked_epoch(epoch) {
            updates.extend(inputs.bind_tables(self.layout, &self.mask_readings(rng)));
        } else if epoch > 0 && self.is_masked_epoch(epoch - 1) {
            updates.extend(inputs.bind_tables(self.layout, batch));
        }
        let increase = (1.0 - INITIAL_KL_WEIGHT) * epoch as f32 / (ANNEALING_FRACTION * self.max_epoch_count as f32);
        // The validation rows keep a weight of 1, so that their losses are comparable across epochs.
        let mut kl_weights = vec![1.0; batch.row_count()];
        self.data
            .split
            .training
            .iter()
            .for_each(|&rows| kl_weights[rows].fill((INITIAL_KL_WEIGHT + increase).min(1.0)));
        updates.push((inputs.kl_weights, kl_weights));
        EpochData { updates, rows: self.sample_training_rows(rng) }
    }
}

impl Objective for ElboObjective<'_> {
    type Inputs = ElboInputs;

    fn build_graph(&self, hyperparameters: &Hyperparameters, rng: &mut fastrand::Rng) -> TrainingGraph<ElboInputs> {
        let config = NeuralConfig { hidden_size: hyperparameters.hidden_size, ..self.config };
        let mut output_biases = vec![0.0; self.layout.gaussian_channels.len()];
        output_biases.extend(self.layout.bernoulli_channels.iter().map(|&channel| self.compute_log_odds(channel)));
        let ElboGraph { graph, loss, inputs, initial_parameters } =
            ElboGraph::initialize(config, self.layout, &output_biases, hyperparameters.dropout, rng);
        TrainingGraph { graph, loss, inputs, parameters: initial_parameters }
    }

    fn prepare_initial_pass(&self, inputs: &ElboInputs, rng: &mut fastrand::Rng) -> Option<EpochData> {
        Some(EpochData {
            updates: inputs.bind_batch(self.layout, self.data.batch),
            rows: self.sample_training_rows(rng),
        })
    }

    fn prepare_epochs(&self, inputs: &ElboInputs, epochs: Range<usize>, rng: &mut fastrand::Rng) -> Vec<EpochData> {
        epochs.map(|epoch| self.prepare_epoch(inputs, epoch, rng)).collect()
    }

    fn get_validation_rows(&self) -> WeightedRows {
        let spans = &self.data.split.validation;
        let cell_count = self.layout.count_readings_in_spans(self.data.batch, spans) as f64;
        let target_count = VALIDATION_CELL_COUNT.min(self.training_cell_count);
        let repeat_count = (target_count / cell_count.max(1.0)).clamp(1.0, MAX_VALIDATION_REPEATS).floor();
        let sequences = split_spans(spans, VALIDATION_ROWS).repeat(repeat_count as usize);
        WeightedRows { sequences, cell_count: repeat_count * cell_count }
    }
}
