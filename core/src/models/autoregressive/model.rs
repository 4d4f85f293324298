//! The network together with its optional VAR model, and the forward pass over complete rows.

use crate::{
    data::{SequenceBatch, batch_chunks, split_into_chunks},
    error::Result,
    models::{density::WARMUP_ROWS, var::VarModel},
    runtime::TaskContext,
};
use faer::Mat;
use gapweave_compute::{Engine, Graph, Mode, create_span};

use super::{
    config::{DEVICE_BATCH_VALUES, FORWARD_CORE_ROWS},
    network::{AutoregressiveNetwork, RowTensors},
    predictive::PredictiveDistribution,
};

/// A network, with the VAR model whose whitened residuals it predicts. Without one, it predicts the rows.
#[derive(Clone, Copy)]
pub struct AutoregressiveModel<'a> {
    pub network: &'a AutoregressiveNetwork,
    pub var: Option<&'a VarModel>,
}

/// The change of variables from residuals to channels, for each order of the VAR model.
pub struct Unwhitening<'a> {
    var: Option<&'a VarModel>,
    noise_choleskys: Vec<Mat<f64>>,
    /// What whitening adds to a log-density.
    log_determinants: Vec<f64>,
}

impl Unwhitening<'_> {
    /// Returns the noise's Cholesky factor and the whitening's log-determinant, at `position` in a sequence.
    pub fn get(&self, position: usize) -> (&Mat<f64>, f64) {
        let index = self.var.map_or(0, |var| var.find_order_index(position));
        (&self.noise_choleskys[index], self.log_determinants[index])
    }
}

impl<'a> AutoregressiveModel<'a> {
    /// The number of previous rows that a prediction depends on.
    pub(super) fn context_row_count(self) -> usize {
        self.var.map_or(0, |var| var.lags.max_lag()) + WARMUP_ROWS
    }

    /// Only the channels that are set in `channel_mask` contribute to the log-determinants.
    pub(super) fn compute_unwhitening(self, channel_mask: &[bool]) -> Unwhitening<'a> {
        let count = channel_mask.len();
        let noise_choleskys = match self.var {
            Some(var) => {
                var.coefficients.iter().map(|coefficients| coefficients.compute_noise_cholesky(count)).collect()
            }
            None => vec![Mat::identity(count, count)],
        };
        let compute_log_determinant = |factor: &Mat<f64>| {
            (0..count).filter(|&channel| channel_mask[channel]).map(|channel| -factor[(channel, channel)].ln()).sum()
        };
        let log_determinants = noise_choleskys.iter().map(compute_log_determinant).collect();
        Unwhitening { var: self.var, noise_choleskys, log_determinants }
    }

    /// Runs the network over `imputed`, which is `batch` with its gaps filled. Calls `visit` for each row in order,
    /// with its position in its sequence, its predictive distribution, and the values that this distribution is over.
    pub(super) async fn for_each_predictive(
        self,
        batch: &SequenceBatch,
        imputed: &[f32],
        context: &mut TaskContext<'_>,
        mut visit: impl FnMut(usize, &PredictiveDistribution, &[f64]),
    ) -> Result<()> {
        let Self { network, var } = self;
        let (channel_count, time_feature_count) = (batch.channel_count, batch.time_feature_count());
        let residuals = var.map(|var| var.compute_residuals(batch, imputed));
        let targets = residuals.as_deref().unwrap_or(imputed);

        let mut graph = Graph::default();
        let [value_input, residual_input, time_input] =
            [channel_count, channel_count, time_feature_count].map(|width| graph.input(width));
        let rows = match var {
            Some(_) => {
                RowTensors::from_residuals(&mut graph, value_input.tensor, residual_input.tensor, time_input.tensor)
            }
            None => RowTensors::from_values(value_input.tensor),
        };
        let (previous_inputs, mut heads) = (graph.delay(rows.inputs), vec![]);
        for member in &network.members {
            heads.extend(
                network.config.build_forward_pass(&mut graph, member, previous_inputs, &[], 0.0).0.into_tensors(),
            );
        }
        let output = graph.concat(&heads);
        let cost = network.config.parameter_count() as f64 * (network.members.len() * batch.row_count()) as f64;
        let mut engine = Engine::new(&context.devices.select(cost, 1).await, graph, Mode::Evaluate(output))?;

        let (chunks, width) =
            (split_into_chunks(&batch.sequences, FORWARD_CORE_ROWS, WARMUP_ROWS), network.output_size());
        for chunk_batch in batch_chunks(&chunks, DEVICE_BATCH_VALUES / width) {
            engine.load(value_input, &chunk_batch.gather(imputed, channel_count))?;
            engine.load(residual_input, &chunk_batch.gather(targets, channel_count))?;
            engine.load(time_input, &chunk_batch.gather(&batch.time_features, time_feature_count))?;
            engine.run(&chunk_batch.packed_spans, &[])?;
            let output = engine.take_output().await?;
            for (core, range) in chunk_batch.iter_core_ranges(width) {
                let sequence_start = batch.find_sequence(core.start).start;
                for (row, heads) in core.into_iter().zip(output[range].chunks_exact(width)) {
                    let targets: Vec<_> =
                        targets[batch.cell_range(create_span(row, 1))].iter().copied().map(f64::from).collect();
                    visit(row - sequence_start, &PredictiveDistribution::new(network, heads), &targets);
                }
                context.report_progress(core.end, batch.row_count())?;
            }
        }
        Ok(())
    }
}
