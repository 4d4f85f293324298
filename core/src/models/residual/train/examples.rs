//! Masks readings, and computes a network's inputs and targets around them.

use std::borrow::Cow;

use crate::{
    data::{SequenceBatch, group_by_size, sensors_by_channel, with_channel_offsets},
    math::shuffle,
    models::{
        estimator::TrainingData,
        residual::{
            config::{
                BLACKOUT_WEIGHT, MASKED_FRACTION, MAX_OUTAGE_ROWS, SEGMENT_ROWS, SPARSE_EPOCH_PERIOD,
                SPARSE_MASKED_FRACTION, SPARSE_MAX_POINT_FRACTION, SPARSE_WINDOW_ROWS, VALIDATION_FRACTION,
            },
            features::Features,
            network::ResidualNetwork,
        },
        var::{Tolerance, VarModel},
    },
    training::{MaskSampler, WeightedRows, sample_windows},
};
use gapweave_compute::{Span, create_span, get_length, sum_lengths};

/// The rows of a network's inputs.
#[derive(Clone, Default)]
pub struct Examples {
    pub features: Vec<f32>,
    pub nodes: Vec<f32>,
    /// The true value and the alternatives, as distances from the VAR mean in its standard deviations.
    pub targets: Vec<f32>,
    pub offsets: Vec<f32>,
    /// Zero for a cell that is not masked.
    pub loss_weights: Vec<f32>,
    pub rows: WeightedRows,
}

pub struct ExampleSampler<'a> {
    network: &'a dyn ResidualNetwork,
    data: &'a TrainingData<'a>,
    var: &'a VarModel,
    mask_sampler: MaskSampler,
    /// The number of the table's rows in an epoch, if that is fewer than the training rows.
    epoch_row_count: Option<usize>,
    window_rows: usize,
}

impl<'a> ExampleSampler<'a> {
    pub fn new(
        network: &'a dyn ResidualNetwork,
        data: &'a TrainingData,
        var: &'a VarModel,
        epoch_cell_count: usize,
        window_rows: usize,
    ) -> Self {
        let epoch_row_count = Some((epoch_cell_count / data.batch.channel_count).max(SEGMENT_ROWS))
            .filter(|&row_count| row_count < sum_lengths(&data.split.training));
        let mask_sampler =
            data.mask_sampler.with_max_outage_length(epoch_row_count.map_or(MAX_OUTAGE_ROWS, |_| SEGMENT_ROWS));
        Self { network, data, var, mask_sampler, epoch_row_count, window_rows }
    }

    pub fn append_training_examples(&self, epoch: usize, examples: &mut Examples, rng: &mut fastrand::Rng) {
        let is_sparse = self.data.is_reusable && epoch % SPARSE_EPOCH_PERIOD == 1;
        let (truth, rows) = self.select_rows(is_sparse, rng);
        self.append_examples(&truth, &rows, is_sparse, examples, rng);
    }

    /// Samples examples from the held-out rows. There are none without a holdout.
    pub fn sample_validation_examples(&self, rng: &mut fastrand::Rng) -> Examples {
        let (mut examples, mut blocks) = (Examples::default(), self.data.split.validation.clone());
        shuffle(&mut blocks, rng);
        let row_budget = self.epoch_row_count.map_or(usize::MAX, |count| (VALIDATION_FRACTION * count as f64) as usize);
        if let Some(blocks) = group_by_size(&blocks, row_budget, |&rows| get_length(rows)).first() {
            let truth = self.data.batch.select(blocks);
            self.append_examples(&truth, &truth.sequences, false, &mut examples, rng);
        }
        examples
    }

    /// Masks `truth`, and appends the windows of `spans` that have a masked reading.
    fn append_examples(
        &self,
        truth: &SequenceBatch,
        spans: &[Span],
        is_sparse: bool,
        examples: &mut Examples,
        rng: &mut fastrand::Rng,
    ) {
        let (layout, channel_count) = (self.network.get_layout(), truth.channel_count);
        let masked = self.mask_readings(truth, is_sparse, rng);
        let posterior = self.var.compute_posterior(&masked, Tolerance::Coarse);
        let row_estimates = self.data.row_model.map(|model| model.estimate_cells(&masked, &posterior.means));
        let features =
            Features::new(&masked, self.var, &posterior, row_estimates.as_ref(), self.network.get_features());
        let is_masked = |cell: usize| masked.values[cell].is_nan() && !truth.values[cell].is_nan();
        let windows: Vec<_> = (sample_windows(spans, Some(self.window_rows), rng).into_iter())
            .flat_map(|rows| layout.iter_clusters(rows))
            .filter(|&window| layout.iter_cells(window, channel_count).any(is_masked))
            .collect();

        let Examples { features: feature_rows, nodes, targets, offsets, loss_weights, rows } = examples;
        let (width, alternatives) = (layout.channels_per_node, features.list_alternatives());
        let (first_index, mut row_count) = (targets.len(), nodes.len());
        nodes.extend(layout.list_row_nodes(&windows));
        feature_rows.reserve_exact((nodes.len() - row_count) * self.network.input_size());
        for &window in &windows {
            layout.iter_nodes(window).for_each(|node| features.append_rows(node, feature_rows));
            row_count =
                rows.sequences.push_mut(create_span(row_count, get_length(window.rows) * layout.cluster_size)).end;
        }
        targets.resize(row_count * width, 0.0);
        loss_weights.resize(targets.len(), 0.0);
        offsets.resize(targets.len() * alternatives.len(), 0.0);
        let sensors = sensors_by_channel(self.data.sensors);
        let row_weights: Vec<_> = masked.values.chunks(channel_count).map(compute_row_weight).collect();
        let cells = windows.iter().flat_map(|&window| layout.iter_cells(window, channel_count));
        for (index, cell) in (first_index..).zip(cells).filter(|&(_, cell)| is_masked(cell)) {
            let (mean, std_dev) = (posterior.means[cell], posterior.std_devs[cell]);
            targets[index] = (truth.values[cell] - mean) / std_dev;
            let first_offset = index / width * alternatives.len() * width + index % width;
            for (offset, table) in offsets[first_offset..].iter_mut().step_by(width).zip(&alternatives) {
                *offset = (table[cell] - mean) / std_dev;
            }
            // Uncertain cells weigh less than they do in the absolute error. That lowers the noise of the gradient, and
            // each cell's optimum is still its median.
            let weight = std_dev.sqrt() * row_weights[cell / channel_count];
            loss_weights[index] = weight * sensors[cell % channel_count].compute_loss_weight(mean);
            rows.cell_count += 1.0;
        }
    }

    /// Returns the sequences to mask in one epoch, and the rows among them to train on.
    fn select_rows(&self, is_sparse: bool, rng: &mut fastrand::Rng) -> (Cow<'_, SequenceBatch>, Vec<Span>) {
        let (batch, training_rows) = (self.data.batch, &self.data.split.training);
        if !is_sparse && self.epoch_row_count.is_none() {
            return (Cow::Borrowed(batch), training_rows.clone());
        }
        let window_rows = if is_sparse { rng.u32(SPARSE_WINDOW_ROWS) as usize } else { SEGMENT_ROWS };
        let windows = sample_windows(training_rows, Some(window_rows), rng);
        let row_budget = self.epoch_row_count.unwrap_or(usize::MAX);
        let selected = batch.select(group_by_size(&windows, row_budget, |&rows| get_length(rows))[0]);
        let sequences = selected.sequences.clone();
        (Cow::Owned(selected), sequences)
    }

    fn mask_readings(&self, truth: &SequenceBatch, is_sparse: bool, rng: &mut fastrand::Rng) -> SequenceBatch {
        let sensor_channels: Vec<_> = with_channel_offsets(self.data.sensors)
            .map(|(sensor, first)| create_span(first, sensor.channel_count()))
            .collect();
        let mut masked = truth.clone();
        let mut mask_rows = |sensor: usize, rows: Span| {
            for row in rows {
                masked.values[row * truth.channel_count..][sensor_channels[sensor]].fill(f32::NAN);
            }
        };
        let fraction = if is_sparse { SPARSE_MASKED_FRACTION } else { MASKED_FRACTION };
        self.mask_sampler.sample_mask(&truth.sequences, fraction, rng, &mut mask_rows);
        for &rows in truth.sequences.iter().filter(|_| is_sparse) {
            let point_fraction = SPARSE_MAX_POINT_FRACTION * rng.f32();
            for row in rows {
                let sensors = (0..sensor_channels.len()).filter(|_| rng.f32() < point_fraction);
                sensors.for_each(|sensor| mask_rows(sensor, create_span(row, 1)));
            }
        }
        masked
    }
}

/// Returns 1 for a complete `row`, and falls to [`BLACKOUT_WEIGHT`] for a row with no reading.
fn compute_row_weight(row: &[f32]) -> f32 {
    let missing_fraction = row.iter().filter(|value| value.is_nan()).count() as f32 / row.len() as f32;
    1.0 - (1.0 - BLACKOUT_WEIGHT) * missing_fraction.powi(2)
}
