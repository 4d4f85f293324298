//! The training loop of every model, and the steps around it for networks: search, restarts and resumption.

use crate::{
    data::NetworkSummary,
    error::{Error, ErrorKind, Result},
    nn::NamedParameters,
    runtime::{Stage, TaskContext},
};
use gapweave_compute::{Device, sort};

use super::{Checkpoint, NetworkJob, Objective, Run, checkpoint::RunSnapshot, search::search_hyperparameters};

/// The number of restarts that are in memory at a time.
const CONCURRENT_RESTART_COUNT: usize = 8;
/// Restarts are compared after the maximum number of epochs divided by this.
const RESTART_EPOCH_DIVISOR: usize = 10;
/// A training step costs one forward pass and two products of the same size in the backward pass.
pub const STEP_COST_PER_FORWARD_PASS: f64 = 3.0;

/// An optimisation that advances by epochs: gradient descent on some networks, or expectation-maximisation.
pub trait EpochOptimizer {
    fn epoch_count(&self) -> usize;

    fn max_epoch_count(&self) -> usize;

    fn is_finished(&self) -> bool;

    async fn run_epoch(&mut self) -> Result<()>;

    /// Returns the state for a checkpoint, or `None` if the optimisation cannot be resumed from this epoch.
    async fn take_snapshots(&self) -> Result<Option<Vec<RunSnapshot>>> {
        Ok(None)
    }
}

/// Runs epochs until `optimizer` is finished. It reports progress, and saves checkpoints under `model_name`.
pub async fn run_training_loop(
    optimizer: &mut impl EpochOptimizer,
    model_name: &str,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<()> {
    while !optimizer.is_finished() {
        optimizer.run_epoch().await?;
        if (checkpoint.should_save() || optimizer.is_finished() && checkpoint.has_store())
            && let Some(snapshots) = optimizer.take_snapshots().await?
        {
            checkpoint.get_model_state(model_name).runs = snapshots;
            checkpoint.save()?;
        }
        context.report_progress(optimizer.epoch_count(), optimizer.max_epoch_count())?;
    }
    Ok(())
}

/// The members of an ensemble, trained concurrently.
impl<O: Objective> EpochOptimizer for Vec<Run<'_, O>> {
    fn epoch_count(&self) -> usize {
        self.iter().map(|run| run.state.epoch_count).max().unwrap_or(0)
    }

    fn max_epoch_count(&self) -> usize {
        self[0].hyperparameters.max_epoch_count
    }

    fn is_finished(&self) -> bool {
        !self.iter().any(Run::is_active)
    }

    async fn run_epoch(&mut self) -> Result<()> {
        Run::run_epoch(self).await?;
        // A finite loss may still recover before the last epoch.
        let is_finished = self.is_finished();
        let diverged = self.iter().find(|run| run.has_diverged() && (is_finished || !run.has_finite_loss()));
        diverged.map_or(Ok(()), |run| Err(report_divergence(run.state.epoch_count)))
    }

    async fn take_snapshots(&self) -> Result<Option<Vec<RunSnapshot>>> {
        if !self.iter().all(Run::can_take_snapshot) {
            return Ok(None);
        }
        let mut snapshots = vec![];
        for run in self {
            snapshots.push(run.take_snapshot().await?);
        }
        Ok(Some(snapshots))
    }
}

pub struct TrainedNetworks {
    /// The hidden size, which a search may have changed.
    pub hidden_size: usize,
    pub members: Vec<NamedParameters>,
    pub summary: NetworkSummary,
}

/// Runs the hyperparameter search if there is one, selects the best restarts, and trains them to the end.
pub async fn train_networks<O: Objective>(
    mut job: NetworkJob<'_, O>,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<TrainedNetworks> {
    let steps_per_epoch = job.window_count.div_ceil(job.hyperparameters.batch_size);
    let step_cost = STEP_COST_PER_FORWARD_PASS * job.row_cost as f64 * (job.row_count / steps_per_epoch) as f64;
    // Pruning stops the average trial after about a third of its epochs.
    let full_run_count = job.member_count + job.options.trials.unwrap_or(0) / 3;
    let step_count = steps_per_epoch.saturating_mul(job.hyperparameters.max_epoch_count.saturating_mul(full_run_count));
    let device = context.devices.select(step_cost, step_count).await;
    let mut rng = context.rng.fork();
    if job.options.trials.is_some() {
        job.hyperparameters = search_hyperparameters(&job, &device, rng.u64(..), checkpoint, context).await?;
    }

    context.begin_stage(Stage::GENERATIVE)?;
    let mut runs = vec![];
    if checkpoint.get_model_state(job.name).runs.len() == job.member_count {
        // The checkpoint replaces these runs' state, so their seed is irrelevant.
        for _ in 0..job.member_count {
            runs.push(Run::start(job.objective, job.hyperparameters, &device, &mut rng).await?);
        }
    } else {
        runs = select_best_restarts(&job, &device, &mut rng, context).await?;
    }
    train_runs(runs, job.name, checkpoint, context).await
}

/// Trains `runs` to the end, from the checkpoint's state of `model_name` if it has one.
pub async fn train_runs<O: Objective>(
    mut runs: Vec<Run<'_, O>>,
    model_name: &'static str,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<TrainedNetworks> {
    for (run, snapshot) in runs.iter_mut().zip(&checkpoint.get_model_state(model_name).runs) {
        run.restore_snapshot(snapshot)?;
    }
    run_training_loop(&mut runs, model_name, checkpoint, context).await?;

    let mut members = vec![];
    for run in &runs {
        let parameters = run.read_parameters().await?.filter(|_| !run.has_diverged());
        members.push(parameters.ok_or_else(|| report_divergence(run.state.epoch_count))?);
    }
    let (state, kept_epoch) = (runs[0].state, runs[0].get_kept_epoch());
    let summary = NetworkSummary {
        name: model_name.into(),
        parameter_count: members.iter().map(NamedParameters::parameter_count).sum(),
        epoch_count: state.epoch_count,
        best_epoch: kept_epoch.map_or(state.epoch_count, |best| best.epoch),
        rollback_count: state.rollback_count.into(),
        loss: state.loss,
        validation_loss: kept_epoch.map(|best| best.validation_loss),
        trials: checkpoint.get_model_state(model_name).trials.clone(),
    };
    Ok(TrainedNetworks { hidden_size: runs[0].hyperparameters.hidden_size, members, summary })
}

/// Returns one run for each member: the restarts with the lowest loss after a tenth of the epochs.
async fn select_best_restarts<'a, O: Objective>(
    job: &NetworkJob<'a, O>,
    device: &Device,
    rng: &mut fastrand::Rng,
    context: &mut TaskContext<'_>,
) -> Result<Vec<Run<'a, O>>> {
    let (max_epoch_count, restart_count) = (job.hyperparameters.max_epoch_count, job.options.restarts.unwrap_or(1));
    let run_count = job.member_count * restart_count;
    let epoch_count = if restart_count > 1 { max_epoch_count.div_ceil(RESTART_EPOCH_DIVISOR) } else { 0 };
    let mut best_runs = vec![];
    for first_index in (0..run_count).step_by(CONCURRENT_RESTART_COUNT) {
        let mut runs = vec![];
        for _ in (first_index..run_count).take(CONCURRENT_RESTART_COUNT) {
            let mut run_rng = fastrand::Rng::with_seed(rng.u64(..));
            runs.push(Run::start(job.objective, job.hyperparameters, device, &mut run_rng).await?);
        }
        for epoch in 0..epoch_count {
            Run::run_epoch(&mut runs).await?;
            context.report_progress((first_index * epoch_count + runs.len() * epoch) / run_count, max_epoch_count)?;
        }
        best_runs.extend(runs);
        sort::sort_by(&mut best_runs, |a, b| a.best_loss().total_cmp(&b.best_loss()));
        best_runs.truncate(job.member_count);
    }
    Ok(best_runs)
}

fn report_divergence(epoch: usize) -> Error {
    Error::new(ErrorKind::Diverged, format!("training diverged in epoch {epoch}; lower the learning rate"))
}
