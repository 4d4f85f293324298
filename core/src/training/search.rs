//! Hyperparameter search over the space of Dong et al. (2023), by a tree-structured Parzen estimator (TPE) with
//! pruning.

use std::ops::Range;

use crate::{
    data::Trial,
    error::{Error, Result},
    options::TrainOptions,
    runtime::{Stage, TaskContext},
};
use gapweave_compute::{Device, sort};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use tpe::TpeOptimizerBuilder;

use super::{Checkpoint, Hyperparameters, NetworkJob, Objective, Run};

/// The number of trials that run together. It is a constant, so that the thread count does not change the result.
const CONCURRENT_TRIAL_COUNT: usize = 4;
/// The number of initial trials that are sampled uniformly.
const RANDOM_TRIAL_COUNT: usize = 8;
/// After these fractions of the epochs, a trial is pruned unless it is in the best third of the previous trials.
const PRUNING_FRACTIONS: [f64; 3] = [0.15, 0.3, 0.6];
const MAX_HIDDEN_SIZE: usize = 1000;
const DROPOUT_RANGE: Range<f64> = 0.0..0.4;
const LEARNING_RATE_RANGE: Range<f64> = 1e-4..5e-2;
const WEIGHT_DECAY_RANGE: Range<f64> = 1e-4..1.0;
/// The fraction of the trials that TPE treats as good.
const TPE_GAMMA: f64 = 0.25;
/// With TPE's default of 24 candidates, the best one is often in a corner that no trial has visited.
const TPE_CANDIDATE_COUNT: usize = 4;

/// Returns the hyperparameters of the best trial. Trials that `checkpoint` already has are not repeated.
pub async fn search_hyperparameters<O: Objective>(
    job: &NetworkJob<'_, O>,
    device: &Device,
    seed: u64,
    checkpoint: &mut Checkpoint<'_>,
    context: &mut TaskContext<'_>,
) -> Result<Hyperparameters> {
    if job.objective.get_validation_rows().sequences.is_empty() {
        let message = "--trials needs validation rows; use a longer table and a holdout above 0";
        return Err(Error::invalid_option(message).with_option("trials"));
    }
    context.begin_stage(Stage::TUNING)?;
    let (trial_count, max_epoch_count) = (job.options.trials.unwrap_or(0), job.hyperparameters.max_epoch_count);
    while let finished = checkpoint.get_model_state(job.name).trials.clone()
        && finished.len() < trial_count
    {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed.wrapping_add(finished.len() as u64));
        let (mut runs, mut trials) = (vec![], vec![]);
        for _ in (finished.len()..trial_count).take(CONCURRENT_TRIAL_COUNT) {
            // Pending trials have an infinite loss, which keeps the next proposal away from them.
            let history = if finished.len() < RANDOM_TRIAL_COUNT { vec![] } else { [&finished[..], &trials].concat() };
            let trial = trials.push_mut(propose_trial(&history, job.channel_count, job.options, &mut rng));
            let mut run_rng = fastrand::Rng::with_seed(rng.random());
            runs.push(Run::start(job.objective, job.hyperparameters.with_trial(trial), device, &mut run_rng).await?);
        }
        for epoch in 1..=max_epoch_count {
            Run::run_epoch(&mut runs).await?;
            context.report_progress(
                finished.len() * max_epoch_count + runs.len() * epoch,
                trial_count * max_epoch_count,
            )?;
            let is_at_epoch = |fraction: &f64| (fraction * max_epoch_count as f64).ceil() as usize == epoch;
            if let Some(pruning_index) = PRUNING_FRACTIONS.iter().position(is_at_epoch) {
                prune_trials(&mut runs, &mut trials, &finished, pruning_index, epoch);
            }
        }
        for (run, trial) in runs.iter().zip(&mut trials) {
            trial.epoch_count = run.state.epoch_count;
            trial.losses.push(run.best_loss());
            trial.losses.retain(|_| !run.has_diverged());
        }
        checkpoint.get_model_state(job.name).trials.extend(trials);
        checkpoint.save()?;
    }
    let trials = &checkpoint.get_model_state(job.name).trials;
    let best_trial = trials
        .iter()
        .min_by(|a, b| a.get_final_loss().total_cmp(&b.get_final_loss()))
        .expect("there is at least one trial");
    Ok(job.hyperparameters.with_trial(best_trial))
}

/// Records each active run's loss at a pruning point, and stops the runs that are outside the best third of `finished`.
fn prune_trials<O: Objective>(
    runs: &mut [Run<O>],
    trials: &mut [Trial],
    finished: &[Trial],
    pruning_index: usize,
    epoch: usize,
) {
    let get_loss = |trial: &Trial| trial.losses.split_last()?.1.get(pruning_index).copied();
    let mut previous_losses: Vec<_> = finished.iter().filter_map(get_loss).collect();
    sort::sort_floats(&mut previous_losses);
    for (run, trial) in runs.iter_mut().zip(trials).filter(|(run, _)| run.state.epoch_count == epoch) {
        trial.losses.resize(pruning_index + 1, run.best_loss());
        if previous_losses.len() >= CONCURRENT_TRIAL_COUNT
            && run.best_loss() > previous_losses[previous_losses.len() / 3]
        {
            run.hyperparameters.max_epoch_count = epoch;
        }
    }
}

/// Proposes the hidden size and the dropout on a linear scale, and the learning rate and the weight decay on a log
/// scale. Values that `options` sets are kept.
fn propose_trial(
    history: &[Trial],
    channel_count: usize,
    options: &TrainOptions,
    rng: &mut Xoshiro256PlusPlus,
) -> Trial {
    let max_hidden_size = (8 * channel_count).min(MAX_HIDDEN_SIZE);
    let hidden_range = (2 * channel_count).min(max_hidden_size) as f64..max_hidden_size as f64 + 1.0;
    let to_log_range = |range: Range<f64>| range.start.ln()..range.end.ln();
    let hidden_size = propose_value(history, hidden_range, |trial| trial.hidden as f32 + 0.5, rng);
    let dropout = propose_value(history, DROPOUT_RANGE, |trial| trial.dropout, rng);
    let log_rate = propose_value(history, to_log_range(LEARNING_RATE_RANGE), |trial| trial.learning_rate.ln(), rng);
    let log_decay = propose_value(history, to_log_range(WEIGHT_DECAY_RANGE), |trial| trial.weight_decay.ln(), rng);
    let (hidden_size, dropout) = if options.family.has_hidden_layer() { (hidden_size, dropout) } else { (0.0, 0.0) };
    Trial {
        hidden: options.hidden.unwrap_or(hidden_size as usize),
        dropout: options.dropout.unwrap_or(dropout as f32),
        learning_rate: options.learning_rate.unwrap_or(log_rate.exp() as f32),
        weight_decay: options.weight_decay.unwrap_or(log_decay.exp() as f32),
        epoch_count: 0,
        losses: vec![],
    }
}

/// Proposes one coordinate in `range`: uniformly if `history` is empty, and otherwise by TPE.
fn propose_value(
    history: &[Trial],
    range: Range<f64>,
    get_coordinate: fn(&Trial) -> f32,
    rng: &mut Xoshiro256PlusPlus,
) -> f64 {
    if history.is_empty() {
        return rng.random_range(range);
    }
    let range = tpe::range(range.start, range.end).expect("the range is not empty");
    let mut optimizer = TpeOptimizerBuilder::new()
        .gamma(TPE_GAMMA)
        .candidates(TPE_CANDIDATE_COUNT)
        .build(tpe::parzen_estimator(), range)
        .expect("the TPE settings are valid");
    // `tell` rejects a value that the user set outside the range. Such a value is not searched anyway.
    history.iter().for_each(|trial| _ = optimizer.tell(get_coordinate(trial).into(), trial.get_final_loss()));
    let Ok(value) = optimizer.ask(rng);
    value
}
