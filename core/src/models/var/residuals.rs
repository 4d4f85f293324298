//! The VAR model as a linear filter on the compute engine, from values `x` to whitened residuals `e`.

use super::model::VarModel;
use crate::data::{SequenceBatch, batch_chunks, split_into_chunks};
use gapweave_compute::{CpuEngine, Graph, LinearWeights, Mode, Tap, TapWeights, Tensor};

/// A chunk's core may have this many rows for each row of the maximum lag, which keeps the overlap small.
const CHUNK_ROWS_PER_LAG: usize = 16;
/// The lower bound of the limit on a chunk's core rows.
const MIN_CHUNK_ROW_LIMIT: usize = 1024;

/// The two lag filters whose composition `F` maps `c` to `e`. They are separate so that a diagonal lag costs one
/// multiplication per channel.
pub(super) struct ResidualFilter {
    /// The filter from `c` to `r`.
    error_taps: Vec<Tap>,
    /// The filter from `r` to `e`.
    whitening_taps: Vec<Tap>,
}

impl ResidualFilter {
    /// Creates the taps of every order, each limited to the positions at which its order applies.
    pub(super) fn new(model: &VarModel) -> Self {
        let (lags, channel_count) = (&model.lags, model.channel_count());
        let to_full_weights = |matrix: &[f32], sign: f32| {
            TapWeights::Full(LinearWeights::without_bias(channel_count, channel_count, |input, output| {
                sign * matrix[input * channel_count + output]
            }))
        };
        let identity = TapWeights::Diagonal(vec![1.0; channel_count]);
        let mut error_taps = vec![Tap { lag: 0, positions: 0..usize::MAX, weights: identity }];
        let mut whitening_taps = vec![];
        for (order_index, coefficients) in model.coefficients.iter().enumerate() {
            let positions = lags.orders[order_index]..lags.orders.get(order_index + 1).copied().unwrap_or(usize::MAX);
            let mut push_error_tap = |lag, weights| error_taps.push(Tap { lag, positions: positions.clone(), weights });
            for (&lag, weights) in lags.diagonal_lags.iter().zip(coefficients.diagonal.chunks(channel_count)) {
                push_error_tap(lag, TapWeights::Diagonal(weights.iter().map(|weight| -weight).collect()));
            }
            for (&lag, matrix) in lags.full_lags.iter().zip(coefficients.full.chunks(channel_count * channel_count)) {
                push_error_tap(lag, to_full_weights(matrix, -1.0));
            }
            whitening_taps.push(Tap { lag: 0, positions, weights: to_full_weights(&coefficients.whitening, 1.0) });
        }
        Self { error_taps, whitening_taps }
    }

    /// Adds `F input` to `graph`.
    pub(super) fn build_forward(&self, graph: &mut Graph, input: Tensor) -> Tensor {
        let errors = graph.lag_filter(input, &self.error_taps);
        graph.lag_filter(errors, &self.whitening_taps)
    }

    /// Adds `F^T input` to `graph`.
    pub(super) fn build_adjoint(&self, graph: &mut Graph, input: Tensor) -> Tensor {
        let weighted_errors = graph.adjoint_lag_filter(input, &self.whitening_taps);
        graph.adjoint_lag_filter(weighted_errors, &self.error_taps)
    }
}

impl VarModel {
    /// Adds the whitened residuals `e` of `values` to `graph`.
    pub fn build_residuals(&self, graph: &mut Graph, values: Tensor, time_features: Tensor) -> Tensor {
        if let Some(blocks) = self.split_into_blocks() {
            let mut block_residuals = vec![];
            for block in blocks {
                let block_values = graph.columns(values, block.channel_range);
                block_residuals.push(block.model.build_residuals(graph, block_values, time_features));
            }
            return graph.concat(&block_residuals);
        }
        let negated_weights = self.baseline.values.iter().map(|weight| -weight).collect();
        let negated_baseline =
            graph.fixed_affine(time_features, &LinearWeights { values: negated_weights, ..self.baseline });
        let centered = graph.add(values, negated_baseline);
        ResidualFilter::new(self).build_forward(graph, centered)
    }

    /// Computes the whitened residuals `e` of `imputed`, which is `batch.values` with every missing cell imputed.
    pub fn compute_residuals(&self, batch: &SequenceBatch, imputed: &[f32]) -> Vec<f32> {
        let mut graph = Graph::default();
        let values = graph.input(batch.channel_count);
        let time_features = graph.input(batch.time_feature_count());
        let residuals = self.build_residuals(&mut graph, values.tensor, time_features.tensor);
        let mut engine = CpuEngine::new(graph, Mode::Evaluate(residuals));
        engine.load(values, imputed);
        engine.load(time_features, &batch.time_features);
        run_filter_chunked(&mut engine, batch, self.lags.max_lag())
    }
}

/// Runs the filter in `engine` over every sequence of `batch`, in chunks that threads process in parallel. Each chunk
/// has `max_lag` context rows on both sides, so the result is exact.
pub(super) fn run_filter_chunked(engine: &mut CpuEngine, batch: &SequenceBatch, max_lag: usize) -> Vec<f32> {
    let max_core_rows = (CHUNK_ROWS_PER_LAG * max_lag).max(MIN_CHUNK_ROW_LIMIT);
    let chunks = split_into_chunks(&batch.sequences, max_core_rows, max_lag);
    let mut output = vec![];
    if let Some(all_chunks) = batch_chunks(&chunks, usize::MAX).pop() {
        engine.run(&all_chunks.source_spans, &[]);
        output = engine.take_output();
        // The cores are compacted in place, because the solver calls this in every iteration.
        for (core, range) in all_chunks.iter_core_ranges(batch.channel_count) {
            output.copy_within(range, core.start * batch.channel_count);
        }
    }
    output.truncate(batch.values.len());
    output
}
