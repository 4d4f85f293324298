//! Maximum-likelihood training of the autoregressive network.

pub(super) mod objective;
mod parents;

use crate::{
    data::{NetworkSummary, are_many_and_short},
    error::Result,
    models::{
        estimator::{Estimator, FittedMethod, Requirements, TrainingData},
        var::VarModel,
    },
    options::{Effort, Family},
    runtime::{LocalBoxFuture, TaskContext},
    training::{Checkpoint, NetworkJob, train_networks},
};
use gapweave_compute::{RecurrentCell, sum_lengths};
pub use objective::BenchmarkNetwork;

use self::{objective::NextStepObjective, parents::select_parents};
use super::{
    config::{DEFAULT_COMPONENT_COUNT, Defaults, WINDOW_ROWS},
    gbn::Gbn,
    mixture::Mixture,
    network::{AutoregressiveConfig, AutoregressiveNetwork, compute_input_size},
};

pub struct AutoregressiveEstimator;

impl Estimator for AutoregressiveEstimator {
    fn is_needed(&self, requirements: Requirements) -> bool {
        requirements.density || requirements.ensemble_networks && requirements.allows_iterative
    }

    fn fit<'a>(
        &'a self,
        data: &'a TrainingData,
        var: &'a VarModel,
        checkpoint: &'a mut Checkpoint,
        context: &'a mut TaskContext,
    ) -> LocalBoxFuture<'a, Result<FittedMethod>> {
        Box::pin(async {
            let (network, summary) = train_network(data, Some(var), checkpoint, context).await?;
            Ok(FittedMethod::new(network, Some(summary)))
        })
    }
}

/// Trains on the residuals of `var` or, without one, on the rows with the settings of Dong et al. (2023).
pub async fn train_network(
    data: &TrainingData<'_>,
    var: Option<&VarModel>,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<(AutoregressiveNetwork, NetworkSummary)> {
    data.check_training_rows()?;
    let TrainingData { options, batch, .. } = *data;
    let family = options.family;
    let component_count = if family.is_mixture() { options.components.unwrap_or(DEFAULT_COMPONENT_COUNT) } else { 1 };
    let defaults = if var.is_none() {
        // Dong et al. do not specify a point model's head. One ReLU for each output would be too few.
        Defaults::for_paper_preset(batch, if family == Family::Point { 4 } else { component_count })
    } else if context.effort != Effort::Fast && data.needs_density && are_many_and_short(&batch.sequences) {
        Defaults::for_short_sequences(batch)
    } else {
        Defaults::for_long_log(batch, context.effort)
    };
    let hyperparameters = defaults.resolve_hyperparameters(options);
    let parents = select_parents(data.imputed, batch.channel_count);
    let gbn = Gbn { parents, noise: defaults.noise, log_scale_range: defaults.log_scale_range };
    let config = AutoregressiveConfig {
        family,
        input_size: compute_input_size(batch.channel_count, batch.time_feature_count(), var.is_some()),
        cell: family.is_recurrent().then(|| options.cell.unwrap_or(RecurrentCell::Gru)),
        hidden_size: hyperparameters.hidden_size,
        layer_count: options.layers.unwrap_or(defaults.layer_count),
        head_hidden_size: defaults.head_hidden_size,
        density: Mixture::for_family(family, gbn, component_count),
    };

    let window_rows = (!data.keeps_sequences_whole).then_some(WINDOW_ROWS);
    let row_count = sum_lengths(&data.split.training);
    let job = NetworkJob {
        name: "autoregressive",
        objective: &NextStepObjective::new(data, var, &config, window_rows),
        hyperparameters,
        options,
        member_count: options.members.unwrap_or(defaults.member_count),
        channel_count: batch.channel_count,
        row_cost: config.parameter_count(),
        row_count,
        window_count: window_rows.map_or(0, |window_rows| row_count / window_rows).max(data.split.training.len()),
    };
    let trained = train_networks(job, checkpoint, context).await?;
    let config = AutoregressiveConfig { hidden_size: trained.hidden_size, ..config };
    Ok((AutoregressiveNetwork { config, members: trained.members }, trained.summary))
}
