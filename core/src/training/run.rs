//! Gradient descent on one network from one initialisation, with early stopping and rollback.

use std::collections::VecDeque;

use crate::{error::Result, nn::NamedParameters};
use gapweave_compute::{Batch, Device, Engine, LinearWeights, Mode, StepParams, run_concurrently, sum_lengths};

use super::{
    EpochData, Hyperparameters, Objective, PlateauAction, TrainingGraph, WeightedRows,
    checkpoint::{BestEpoch, RunSnapshot, TrainingState, reject_checkpoint},
};

/// A loss that rises by this many nats per cell has diverged.
const DIVERGENCE_THRESHOLD: f64 = 1.0;
/// Each rollback multiplies the learning rate by this factor.
const LR_BACKOFF_FACTOR: f32 = 0.6;
/// A run with more rollbacks has diverged.
const MAX_ROLLBACK_COUNT: u16 = 8;
/// The value of [`TrainingState::loss`] for a loss that is not finite. JSON has no infinity.
const NON_FINITE_LOSS: f64 = f64::MAX;

pub struct Run<'a, O: Objective> {
    pub(super) hyperparameters: Hyperparameters,
    pub(super) state: TrainingState,
    objective: &'a O,
    inputs: O::Inputs,
    engine: Engine,
    validation: WeightedRows,
    prepared_epochs: VecDeque<EpochData>,
    parameter_names: Vec<String>,
    /// The weights of the best epoch; until there is one, the initial weights.
    best_weights: Vec<LinearWeights>,
    /// The weights that a rollback restores.
    rollback_weights: Vec<LinearWeights>,
}

impl<'a, O: Objective> Run<'a, O> {
    /// Initialises the weights from `rng`. The epochs continue its sequence, unless [`Self::with_seed`] is called.
    pub async fn start(
        objective: &'a O,
        hyperparameters: Hyperparameters,
        device: &Device,
        rng: &mut fastrand::Rng,
    ) -> Result<Self> {
        let TrainingGraph { graph, loss, inputs, parameters } = objective.build_graph(&hyperparameters, rng);
        let (parameter_names, best_weights) = parameters.0.into_iter().unzip();
        let mut run = Self {
            hyperparameters,
            state: TrainingState::default(),
            objective,
            inputs,
            engine: Engine::new(device, graph, Mode::Train { loss })?,
            validation: objective.get_validation_rows(),
            prepared_epochs: VecDeque::new(),
            parameter_names,
            best_weights,
            rollback_weights: vec![],
        };
        if let Some(EpochData { updates, rows }) = objective.prepare_initial_pass(&run.inputs, rng) {
            updates.into_iter().try_for_each(|(input, values)| run.engine.load(input, &values))?;
            run.engine.run(&rows.sequences, &[])?;
            run.engine.run(&run.validation.sequences, &[])?;
            run.finish_epoch(&rows).await?;
            run.state.initial_loss = Some(run.state.loss);
        }
        Ok(run.with_seed(rng.get_seed()))
    }

    /// Sets the seed of the epochs' random numbers.
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.state.seed = seed;
        self
    }

    /// Runs one epoch of every active run, concurrently.
    pub(super) async fn run_epoch(runs: &mut [Self]) -> Result<()> {
        let mut active: Vec<_> = runs.iter_mut().filter(|run| run.is_active()).collect();
        let (batches, rows): (Vec<_>, Vec<_>) =
            active.iter_mut().map(|run| run.begin_epoch()).collect::<Result<_>>()?;
        run_concurrently(active.iter_mut().map(|run| &mut run.engine).zip(batches))?;
        for (run, rows) in active.into_iter().zip(rows) {
            run.finish_epoch(&rows).await?;
        }
        Ok(())
    }

    /// Whether the run has epochs left, has a finite loss, and has not stopped early.
    pub(super) fn is_active(&self) -> bool {
        self.state.epoch_count < self.hyperparameters.count_epochs(self.state.plateau_epoch)
            && self.has_finite_loss()
            && !(self.hyperparameters.on_plateau == PlateauAction::Stop && self.is_on_plateau())
    }

    fn is_on_plateau(&self) -> bool {
        let TrainingState { epoch_count, best, .. } = self.state;
        best.is_some_and(|best| epoch_count >= best.epoch + self.hyperparameters.early_stopping_epochs)
    }

    pub(super) fn has_finite_loss(&self) -> bool {
        self.state.loss < NON_FINITE_LOSS
    }

    /// Loads the next epoch's inputs. Returns its training batches followed by the validation batch, and its rows.
    fn begin_epoch(&mut self) -> Result<(Vec<Batch>, WeightedRows)> {
        let (hyperparameters, state) = (&self.hyperparameters, &mut self.state);
        let mut rng = fastrand::Rng::with_seed(state.seed);
        if self.prepared_epochs.is_empty() {
            let end =
                (state.epoch_count + O::EPOCHS_PER_PREPARATION).min(hyperparameters.count_epochs(state.plateau_epoch));
            self.prepared_epochs = self.objective.prepare_epochs(&self.inputs, state.epoch_count..end, &mut rng).into();
        }
        let EpochData { updates, rows } = self.prepared_epochs.pop_front().expect("an epoch has been prepared");
        updates.into_iter().try_for_each(|(input, values)| self.engine.load(input, &values))?;

        let batch_count = rows.sequences.len().div_ceil(hyperparameters.batch_size);
        let mut batches = vec![];
        for (index, sequences) in rows.sequences.chunks(hyperparameters.batch_size).enumerate() {
            state.step_count += 1;
            let epoch = state.epoch_count as f32 + (index + 1) as f32 / batch_count as f32;
            let step = hyperparameters.create_step(epoch, state.plateau_epoch, sum_lengths(sequences), &mut rng);
            let learning_rate = step.learning_rate * LR_BACKOFF_FACTOR.powi(state.rollback_count.into());
            batches
                .push((sequences.to_vec(), Some(StepParams { step_count: state.step_count, learning_rate, ..step })));
        }
        if !self.validation.sequences.is_empty() {
            batches.push((self.validation.sequences.clone(), None));
        }
        state.seed = rng.get_seed();
        state.epoch_count += 1;
        Ok((batches, rows))
    }

    /// Reads the epoch's losses, and saves the weights if the validation loss is the lowest so far.
    async fn finish_epoch(&mut self, training: &WeightedRows) -> Result<()> {
        let row_losses = self.engine.take_output().await?;
        // An epoch that masked no reading has no training rows, and no loss to record.
        if training.sequences.is_empty() {
            return Ok(());
        }
        let (training_losses, validation_losses) = row_losses.split_at(sum_lengths(&training.sequences));
        let sum_losses = |losses: &[f32]| losses.iter().copied().map(f64::from).sum::<f64>();
        let loss = sum_losses(training_losses) / training.cell_count;
        let loss = if loss.is_finite() { loss } else { NON_FINITE_LOSS };
        let validation_loss = sum_losses(validation_losses) / self.validation.cell_count;
        if self.hyperparameters.rolls_back_on_divergence && self.handle_loss_spike(loss, validation_loss).await? {
            return Ok(());
        }
        self.state.loss = loss;
        if validation_loss.is_finite() && self.state.best.is_none_or(|best| validation_loss < best.validation_loss) {
            self.state.best = Some(BestEpoch { epoch: self.state.epoch_count, validation_loss });
            self.best_weights = self.engine.read_weights().await?;
        }
        if self.hyperparameters.on_plateau == PlateauAction::Anneal && self.is_on_plateau() {
            self.state.plateau_epoch.get_or_insert(self.state.epoch_count);
        }
        Ok(())
    }

    /// If the training `loss` spiked, resets the optimiser and rolls the weights back. Returns whether it spiked.
    async fn handle_loss_spike(&mut self, loss: f64, validation_loss: f64) -> Result<bool> {
        let weights = self.engine.read_weights().await?;
        let is_finite = are_finite(&weights);
        if self.state.epoch_count == 0 || is_finite && loss < self.state.loss + DIVERGENCE_THRESHOLD {
            self.rollback_weights = weights;
            return Ok(false);
        }
        // An epoch with masked readings can spike while the network learns to handle gaps. If it were rolled back, the
        // next such epoch would spike too, so its weights stay unless the validation loss has also diverged.
        let is_near_best = |best: BestEpoch| validation_loss < best.validation_loss + DIVERGENCE_THRESHOLD;
        if is_finite && self.state.best.is_some_and(is_near_best) {
            self.rollback_weights = weights;
        } else {
            self.state.rollback_count += 1;
        }
        // Step 1 clears AdamW's moments, which one huge gradient would otherwise dominate for the rest of the run.
        self.engine.restore_snapshot(&[(); 3].map(|()| self.rollback_weights.clone()));
        self.state.step_count = 0;
        if self.state.rollback_count > MAX_ROLLBACK_COUNT {
            (self.state.loss, self.state.best) = (NON_FINITE_LOSS, None);
        }
        Ok(true)
    }

    /// Whether no epoch has improved the validation loss, and the training loss is far above the initial one.
    pub(super) fn has_diverged(&self) -> bool {
        let TrainingState { initial_loss, loss, best, .. } = self.state;
        let has_risen = initial_loss.is_some_and(|initial_loss| loss > initial_loss + DIVERGENCE_THRESHOLD);
        best.is_none_or(|best| best.epoch == 0) && (!self.has_finite_loss() || has_risen)
    }

    /// The best validation loss or, without validation rows, the last training loss.
    pub(super) fn best_loss(&self) -> f64 {
        self.state.best.map_or(self.state.loss, |best| best.validation_loss)
    }

    /// Returns the best epoch if its weights are the result. A run that anneals, or that has no validation rows, keeps
    /// its last epoch's.
    pub(super) fn get_kept_epoch(&self) -> Option<BestEpoch> {
        self.state.best.filter(|_| self.hyperparameters.on_plateau == PlateauAction::Stop)
    }

    /// Returns the trained weights, or `None` if any is not finite.
    pub(super) async fn read_parameters(&self) -> Result<Option<NamedParameters>> {
        let weights = if self.get_kept_epoch().is_some() {
            self.best_weights.clone()
        } else {
            self.engine.read_weights().await?
        };
        Ok(are_finite(&weights).then(|| NamedParameters(self.parameter_names.iter().cloned().zip(weights).collect())))
    }

    /// Whether [`Self::take_snapshot`] captures the whole state. Prepared epochs are not saved.
    pub(super) fn can_take_snapshot(&self) -> bool {
        self.prepared_epochs.is_empty()
    }

    pub(super) async fn take_snapshot(&self) -> Result<RunSnapshot> {
        let optimizer_state = self.engine.take_snapshot().await?;
        let layers = optimizer_state.iter().flatten().chain(&self.best_weights);
        Ok(RunSnapshot { state: self.state, values: layers.flat_map(|layer| &layer.values).copied().collect() })
    }

    pub(super) fn restore_snapshot(&mut self, snapshot: &RunSnapshot) -> Result<()> {
        let expected_count = 4 * self.best_weights.iter().map(|layer| layer.values.len()).sum::<usize>();
        if snapshot.values.len() != expected_count {
            let count = snapshot.values.len();
            return Err(reject_checkpoint(&format!("a network has {count} values, expected {expected_count}")));
        }
        let mut values = snapshot.values.iter().copied();
        let mut read_layer = |layer: &LinearWeights| LinearWeights {
            values: values.by_ref().take(layer.values.len()).collect(),
            ..*layer
        };
        let [weights, first_moments, second_moments, best_weights]: [Vec<_>; 4] =
            std::array::from_fn(|_| self.best_weights.iter().map(&mut read_layer).collect());
        self.rollback_weights.clone_from(&weights);
        self.engine.restore_snapshot(&[weights, first_moments, second_moments]);
        (self.state, self.best_weights) = (snapshot.state, best_weights);
        Ok(())
    }
}

fn are_finite(weights: &[LinearWeights]) -> bool {
    weights.iter().flat_map(|layer| &layer.values).all(|weight| weight.is_finite())
}
