//! The input features of each cell.

use std::sync::LazyLock;

use crate::{
    data::SequenceBatch,
    error::Result,
    models::{
        imputer::RowEstimates,
        var::{VarModel, VarPosterior},
    },
    storage::check_field,
};
use gapweave_compute::Span;

/// The number of features of each cell. [`Features::append_rows`] lists them.
const BASE_FEATURE_COUNT: usize = 9;
/// The number of further features from a row model.
const ROW_FEATURE_COUNT: usize = 7;
/// The number of further features from the VAR model's baseline.
const BASELINE_FEATURE_COUNT: usize = 3;

/// The feature for each distance, in rows, to an observed cell.
static LOG_DISTANCES: LazyLock<[f32; 256]> = LazyLock::new(|| std::array::from_fn(|rows| 0.4 * (rows as f32).ln_1p()));

/// The inputs that a network reads.
#[derive(Clone, Debug, PartialEq)]
pub struct FeatureSpec {
    pub time_feature_count: usize,
    /// Whether the inputs and the alternatives include the row model's estimates.
    pub reads_row_model: bool,
    /// Whether the inputs include each cell's seasonal baseline.
    pub reads_baseline: bool,
    /// Each channel's mean absolute first difference in the training data, which is the unit of its differences.
    pub mean_abs_diffs: Vec<f32>,
}

impl FeatureSpec {
    /// Returns the number of inputs in a row of `channel_count` cells.
    pub fn count_inputs(&self, channel_count: usize) -> usize {
        let feature_count = BASE_FEATURE_COUNT
            + usize::from(self.reads_row_model) * ROW_FEATURE_COUNT
            + usize::from(self.reads_baseline) * BASELINE_FEATURE_COUNT;
        feature_count * channel_count + self.time_feature_count
    }

    pub fn alternative_count(&self) -> usize {
        if self.reads_row_model { 3 } else { 1 }
    }

    /// Validates the fields of the record `id` in a model file.
    pub fn validate(&self, id: &str, channel_count: usize) -> Result<()> {
        let diffs = &self.mean_abs_diffs;
        let is_valid = diffs.len() == channel_count && diffs.iter().all(|&value| value > 0.0);
        check_field(is_valid, &format!("{id}.mean_abs_diffs"), diffs, &format!("{channel_count} positive values"))
    }
}

/// The rows and the channels of one sequence that a network reads.
#[derive(Clone, Copy)]
pub struct Window {
    pub rows: Span,
    pub channels: Span,
}

impl Window {
    /// Yields the index of each cell in a table of `channel_count` channels, row by row.
    pub fn iter_cells(self, channel_count: usize) -> impl Iterator<Item = usize> {
        let Self { rows, channels } = self;
        rows.into_iter().flat_map(move |row| channels.into_iter().map(move |channel| row * channel_count + channel))
    }
}

/// The distances in rows from a missing cell to the nearest observed ones. They saturate at `u8::MAX`, which also
/// means that there is none.
#[derive(Clone, Copy, Default)]
struct ObservationDistances {
    previous: u8,
    next: u8,
}

pub struct Features<'a> {
    batch: &'a SequenceBatch,
    posterior: &'a VarPosterior,
    mean_abs_diffs: &'a [f32],
    /// The posterior means minus the seasonal baseline, if the network reads them.
    anomalies: Option<Vec<f32>>,
    interpolated: Vec<f32>,
    row_estimates: Option<&'a RowEstimates>,
    /// The whitened VAR residuals of the posterior mean.
    residuals: Vec<f32>,
    distances: Vec<ObservationDistances>,
}

impl<'a> Features<'a> {
    pub fn new(
        batch: &'a SequenceBatch,
        var: &VarModel,
        posterior: &'a VarPosterior,
        row_estimates: Option<&'a RowEstimates>,
        spec: &'a FeatureSpec,
    ) -> Self {
        let mut distances = vec![ObservationDistances::default(); batch.values.len()];
        for channel in 0..batch.channel_count {
            for gap in batch.find_gaps(channel) {
                for row in gap.rows {
                    let measure = |observed: Option<usize>| observed.map_or(255, |other| other.abs_diff(row).min(255));
                    distances[row * batch.channel_count + channel] =
                        ObservationDistances { previous: measure(gap.before) as u8, next: measure(gap.after) as u8 };
                }
            }
        }
        let residuals = var.compute_residuals(batch, &posterior.means);
        Self {
            batch,
            posterior,
            mean_abs_diffs: &spec.mean_abs_diffs,
            anomalies: spec.reads_baseline.then(|| var.center_values(batch, &posterior.means)),
            interpolated: batch.interpolate_linear(),
            row_estimates,
            residuals,
            distances,
        }
    }

    /// Returns the estimates that the gates lead towards.
    pub fn list_alternatives(&self) -> Vec<&[f32]> {
        let row_tables =
            self.row_estimates.into_iter().flat_map(|estimates| [&estimates.predictions, &estimates.fills]);
        [&self.interpolated].into_iter().chain(row_tables).map(Vec::as_slice).collect()
    }

    /// Returns the input rows of `windows`.
    pub fn compute_rows(&self, windows: impl Iterator<Item = Window>) -> Vec<f32> {
        let mut inputs = vec![];
        windows.for_each(|window| self.append_rows(window, &mut inputs));
        inputs
    }

    /// Appends one row to `inputs` for each row of `window`: the features of its cells, then its time features.
    pub fn append_rows(&self, window: Window, inputs: &mut Vec<f32>) {
        let Self { batch, posterior: VarPosterior { means, std_devs }, interpolated, residuals, distances, .. } = self;
        let sequence = batch.find_sequence(window.rows.start);
        let log_distances = &*LOG_DISTANCES;
        for row in window.rows {
            let previous_offset = if row > sequence.start { batch.channel_count } else { 0 };
            let next_offset = if row + 1 < sequence.end { batch.channel_count } else { 0 };
            for channel in window.channels {
                let (cell, gain) = (row * batch.channel_count + channel, 0.5 / self.mean_abs_diffs[channel]);
                let ObservationDistances { previous, next } = distances[cell];
                let features: [f32; BASE_FEATURE_COUNT] = [
                    compress(means[cell]),
                    compress((means[cell] - means[cell - previous_offset]) * gain),
                    compress((means[cell + next_offset] - means[cell]) * gain),
                    compress((interpolated[cell] - means[cell]) * gain),
                    f32::from(previous > 0),
                    log_distances[usize::from(previous)],
                    log_distances[usize::from(next)],
                    (std_devs[cell] * gain).sqrt().min(4.0),
                    compress(residuals[cell]),
                ];
                inputs.extend(features);
                if let Some(anomalies) = &self.anomalies {
                    let get_baseline = |cell: usize| means[cell] - anomalies[cell];
                    let slope = get_baseline(cell + next_offset) - get_baseline(cell - previous_offset);
                    let features: [f32; BASELINE_FEATURE_COUNT] =
                        [compress(get_baseline(cell)), compress(anomalies[cell]), compress(slope * gain)];
                    inputs.extend(features);
                }
                let Some(RowEstimates { predictions, fills, missing_fractions }) = self.row_estimates else { continue };
                let features: [f32; ROW_FEATURE_COUNT] = [
                    compress(predictions[cell]),
                    compress((predictions[cell] - means[cell]) * gain),
                    compress((fills[cell] - means[cell]) * gain),
                    compress((fills[cell] - predictions[cell]) * gain),
                    compress((predictions[cell] - predictions[cell - previous_offset]) * gain),
                    missing_fractions[cell],
                    gain.recip().sqrt().min(4.0),
                ];
                inputs.extend(features);
            }
            inputs.extend(batch.get_time_features(row));
        }
    }
}

/// Compresses large magnitudes: linear near zero, and like a square root far from it.
fn compress(x: f32) -> f32 {
    x / (1.0 + 0.25 * x.abs()).sqrt()
}
