//! The parameters of a VAR model, and its one-step prediction.

use faer::{Mat, MatRef};

use super::lags::VarLags;
use crate::{data::SequenceBatch, math::add_scaled};
use gapweave_compute::LinearWeights;

/// A fitted vector autoregression. The [module documentation](super) defines `c`, `r` and `e`.
#[derive(Clone, Debug, PartialEq)]
pub struct VarModel {
    /// The lag structure.
    pub lags: VarLags,
    /// The linear map from a row's time features to its channels.
    pub baseline: LinearWeights,
    /// The coefficients for each of [`VarLags::orders`].
    pub coefficients: Vec<VarCoefficients>,
}

/// The coefficients of one order.
#[derive(Clone, Debug, PartialEq)]
pub struct VarCoefficients {
    /// The weights of the diagonal lags, with shape `[lag][channel]`.
    pub diagonal: Vec<f32>,
    /// The weights of the full lags, with shape `[lag][input channel][output channel]`.
    pub full: Vec<f32>,
    /// The transposed inverse of the noise covariance's lower Cholesky factor. It is upper triangular, with shape
    /// `[input channel][output channel]`.
    pub whitening: Vec<f32>,
}

impl VarCoefficients {
    /// Computes the inverse of `whitening`: the upper Cholesky factor that maps unit noise `e` to the errors `r`.
    pub fn compute_noise_cholesky(&self, channel_count: usize) -> Mat<f64> {
        let whitening = MatRef::from_row_major_slice(&self.whitening, channel_count, channel_count);
        let mut inverse = Mat::identity(channel_count, channel_count);
        whitening.map(|&weight| f64::from(weight)).solve_upper_triangular_in_place(&mut inverse);
        inverse
    }
}

impl VarModel {
    /// Returns the number of channels.
    pub(super) fn channel_count(&self) -> usize {
        self.baseline.output_size
    }

    /// Computes each channel's baseline from one row's time features.
    pub fn compute_baseline(&self, time_features: &[f32]) -> Vec<f64> {
        let mut baseline = vec![0.0; self.channel_count()];
        for (&feature, weights) in time_features.iter().zip(self.baseline.values.chunks(self.channel_count())) {
            add_scaled(&mut baseline, feature.into(), weights);
        }
        baseline
    }

    /// Returns `values`, which has the shape of `batch.values`, minus the baseline.
    pub fn center_values(&self, batch: &SequenceBatch, values: &[f32]) -> Vec<f32> {
        subtract_baseline(&self.baseline, batch, values)
    }

    /// Predicts the mean of `c` at `position` in a sequence. `get_lagged_value(lag, channel)` returns an earlier `c`.
    pub fn predict_mean(&self, position: usize, get_lagged_value: impl Fn(usize, usize) -> f64) -> Vec<f64> {
        let coefficients = &self.coefficients[self.find_order_index(position)];
        let channel_count = self.channel_count();
        let mut means = vec![0.0; channel_count];
        for (&lag, weights) in self.lags.diagonal_lags.iter().zip(coefficients.diagonal.chunks(channel_count)) {
            for (channel, (mean, &weight)) in means.iter_mut().zip(weights).enumerate() {
                *mean += f64::from(weight) * get_lagged_value(lag, channel);
            }
        }
        for (&lag, matrix) in self.lags.full_lags.iter().zip(coefficients.full.chunks(channel_count * channel_count)) {
            for (channel, weights) in matrix.chunks(channel_count).enumerate() {
                add_scaled(&mut means, get_lagged_value(lag, channel), weights);
            }
        }
        means
    }

    /// Returns the index, in [`VarLags::orders`] and `coefficients`, of the order that applies at `position` in a
    /// sequence.
    pub fn find_order_index(&self, position: usize) -> usize {
        self.lags.orders.partition_point(|&order| order <= position) - 1
    }
}

/// Returns the centred values `c`: `values`, which has the shape of `batch.values`, minus the baseline.
pub(super) fn subtract_baseline(baseline: &LinearWeights, batch: &SequenceBatch, values: &[f32]) -> Vec<f32> {
    let mut centered = values.to_vec();
    let feature_rows = batch.time_features.chunks_exact(baseline.input_size);
    for (row, time_features) in centered.chunks_exact_mut(batch.channel_count).zip(feature_rows) {
        for (feature, weights) in time_features.iter().zip(baseline.values.chunks_exact(batch.channel_count)) {
            row.iter_mut().zip(weights).for_each(|(value, weight)| *value -= feature * weight);
        }
    }
    centered
}
