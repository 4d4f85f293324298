//! The inputs and the layers of each channel's regression.

use crate::{
    data::SequenceBatch,
    nn::{NamedParameters, ParameterSpec},
};
use gapweave_compute::{Graph, Input, Tensor};

use super::{
    config::{CONTEXT_ROWS, MAX_CONTEXT_PREDICTOR_COUNT, MAX_INPUT},
    smoother::ResidualVariances,
};

/// One channel's linear regression on other channels.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearRegression {
    /// In order of importance. Every channel has equally many.
    pub predictors: Vec<usize>,
    pub coefficients: Vec<f32>,
    pub intercept: f32,
    /// The unit of the network's output. Zero leaves the linear prediction uncorrected.
    pub residual_scale: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RegressionConfig {
    pub channels: Vec<LinearRegression>,
    pub time_feature_count: usize,
    pub hidden_size: usize,
}

#[derive(Debug, PartialEq)]
pub struct Regression {
    pub config: RegressionConfig,
    pub parameters: NamedParameters,
    /// One for each channel.
    pub residual_variances: Vec<ResidualVariances>,
}

/// The graph's inputs.
#[derive(Clone, Copy)]
pub struct NetworkInputs {
    pub features: Input,
    pub time_features: Input,
}

/// The values of [`NetworkInputs`] for some rows, and their linear predictions as `[row][channel]`.
#[derive(Default)]
pub struct InputRows {
    pub features: Vec<f32>,
    pub time_features: Vec<f32>,
    pub linear_predictions: Vec<f32>,
}

impl RegressionConfig {
    /// The number of inputs of one channel.
    fn feature_count(&self) -> usize {
        let predictor_count = self.channels[0].predictors.len();
        1 + predictor_count + 2 * predictor_count.min(MAX_CONTEXT_PREDICTOR_COUNT)
    }

    pub fn list_parameters(&self) -> Vec<ParameterSpec> {
        let (channel_count, hidden_size) = (self.channels.len(), self.hidden_size);
        vec![
            ParameterSpec::new("input.features", channel_count, self.feature_count(), hidden_size),
            ParameterSpec::new("input.time", channel_count, self.time_feature_count, hidden_size),
            ParameterSpec::new("hidden", channel_count, hidden_size, hidden_size),
            ParameterSpec::new("output", channel_count, hidden_size, 1),
        ]
    }

    /// Builds each row's corrections of the linear predictions, in units of the residual scales.
    pub fn build_corrections(&self, graph: &mut Graph, parameters: &NamedParameters) -> (NetworkInputs, Tensor) {
        let channel_count = self.channels.len();
        let features = graph.input(channel_count * self.feature_count());
        let time_features = graph.input(self.time_feature_count);
        let channel_features = graph.split(features.tensor, channel_count);
        let hidden = graph.affine_sum_relu(&[
            (channel_features, parameters.get("input.features")),
            (time_features.tensor, parameters.get("input.time")),
        ]);
        let hidden = graph.affine_relu(hidden, parameters.get("hidden"));
        let corrections = graph.affine(hidden, parameters.get("output"));
        (NetworkInputs { features, time_features }, graph.concat(&[corrections]))
    }

    /// Computes the inputs of `rows`. `imputed` is the values of `batch` with every missing cell imputed.
    pub fn gather_inputs(&self, batch: &SequenceBatch, imputed: &[f32], rows: &[usize]) -> InputRows {
        let (channel_count, feature_count) = (batch.channel_count, self.feature_count());
        let get_row = |row: usize| &imputed[row * channel_count..][..channel_count];
        let mut inputs =
            InputRows { features: vec![0.0; rows.len() * channel_count * feature_count], ..Default::default() };
        let mut channel_features = inputs.features.chunks_exact_mut(feature_count);
        let mut changes = vec![[0.0; 2]; channel_count];
        for &row in rows {
            let (sequence, values) = (batch.find_sequence(row), get_row(row));
            changes.fill([0.0; 2]);
            for distance in 1..=CONTEXT_ROWS {
                let previous = get_row(row.saturating_sub(distance).max(sequence.start));
                let next = get_row((row + distance).min(sequence.end - 1));
                for (change, (value, (previous, next))) in
                    changes.iter_mut().zip(values.iter().zip(previous.iter().zip(next)))
                {
                    *change = [change[0] + previous - value, change[1] + next - value];
                }
            }
            for (regression, features) in self.channels.iter().zip(&mut channel_features) {
                let (levels, context) = features[1..].split_at_mut(regression.predictors.len());
                let mut prediction = regression.intercept;
                for ((level, &predictor), coefficient) in
                    levels.iter_mut().zip(&regression.predictors).zip(&regression.coefficients)
                {
                    *level = values[predictor];
                    prediction += coefficient * *level;
                }
                for (pair, &predictor) in context.as_chunks_mut().0.iter_mut().zip(&regression.predictors) {
                    *pair = changes[predictor].map(|sum| sum / CONTEXT_ROWS as f32);
                }
                features[0] = prediction;
                inputs.linear_predictions.push(prediction);
            }
            inputs.time_features.extend(batch.get_time_features(row));
        }
        inputs.features.iter_mut().for_each(|feature| *feature = feature.clamp(-MAX_INPUT, MAX_INPUT));
        inputs
    }
}
