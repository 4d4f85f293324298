//! Runs EM on the linear-Gaussian model until it converges.

use crate::{
    data::{NetworkSummary, split_spans},
    error::Result,
    models::{
        estimator::TrainingData,
        state_space::{
            config::{EM_SEQUENCE_ROWS, EM_TOLERANCE, select_linear_state_size, select_max_em_iterations},
            inputs::{ChannelLayout, InputTables},
            linear_gaussian::LinearGaussianSsm,
        },
    },
    runtime::{Stage, TaskContext},
    training::{Checkpoint, EpochOptimizer, run_training_loop},
};
use gapweave_compute::Span;

const MODEL_NAME: &str = "linear-Gaussian";

/// One epoch is one EM iteration.
struct EmOptimizer {
    model: LinearGaussianSsm,
    inputs: InputTables,
    sequences: Vec<Span>,
    cell_count: f64,
    iteration_count: usize,
    max_iteration_count: usize,
    /// The negative log-likelihood per reading before the last iteration.
    loss: f64,
    /// The decrease of the loss at which EM stops. There is none if the user set the number of iterations.
    tolerance: Option<f64>,
    has_converged: bool,
}

impl EpochOptimizer for EmOptimizer {
    fn epoch_count(&self) -> usize {
        self.iteration_count
    }

    fn max_epoch_count(&self) -> usize {
        self.max_iteration_count
    }

    fn is_finished(&self) -> bool {
        self.has_converged || self.iteration_count == self.max_iteration_count
    }

    async fn run_epoch(&mut self) -> Result<()> {
        let loss = -self.model.run_em_iteration(&self.inputs, &self.sequences) / self.cell_count;
        self.has_converged = self.tolerance.is_some_and(|tolerance| self.loss - loss < tolerance);
        self.loss = loss;
        self.iteration_count += 1;
        Ok(())
    }
}

pub async fn fit_linear_gaussian(
    data: &TrainingData<'_>,
    layout: &ChannelLayout,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<(LinearGaussianSsm, NetworkSummary)> {
    context.begin_stage(Stage::GENERATIVE)?;
    let TrainingData { options, batch, split, .. } = *data;
    let mut optimizer = EmOptimizer {
        model: LinearGaussianSsm::initialize(layout, select_linear_state_size(layout, options), &mut context.rng),
        inputs: InputTables::new(layout, batch),
        sequences: split_spans(&split.training, EM_SEQUENCE_ROWS),
        cell_count: layout.count_readings_in_spans(batch, &split.training) as f64,
        iteration_count: 0,
        max_iteration_count: options.epochs.unwrap_or(select_max_em_iterations(context.effort)),
        loss: f64::MAX,
        tolerance: options.epochs.is_none().then_some(EM_TOLERANCE),
        has_converged: false,
    };
    run_training_loop(&mut optimizer, MODEL_NAME, checkpoint, context).await?;

    let EmOptimizer { mut model, inputs, iteration_count, loss, .. } = optimizer;
    let validation_cell_count = layout.count_readings_in_spans(batch, &split.validation);
    let validation_loss = (validation_cell_count > 0).then(|| {
        -model.compute_log_likelihood(&inputs, &split_spans(&split.validation, EM_SEQUENCE_ROWS))
            / validation_cell_count as f64
    });
    model.round_to_f32();
    let summary = NetworkSummary {
        name: MODEL_NAME.into(),
        parameter_count: model.parameter_count(),
        epoch_count: iteration_count,
        best_epoch: iteration_count,
        rollback_count: 0,
        loss,
        validation_loss,
        trials: vec![],
    };
    Ok((model, summary))
}
