//! The hyperparameters of gradient descent, and the optimiser step that they give.

use crate::{data::Trial, nn::CosineSchedule};
use gapweave_compute::StepParams;

/// Scales the summed loss for AdamW, which is invariant to it apart from its epsilon.
const ADAMW_LOSS_SCALE: f32 = 1e-3;
/// After a plateau, annealing takes one epoch for this many earlier ones.
const EPOCHS_PER_ANNEALING_EPOCH: usize = 2;

#[derive(Clone, Copy)]
pub struct Hyperparameters {
    pub hidden_size: usize,
    pub dropout: f32,
    pub max_epoch_count: usize,
    /// This many epochs without a lower validation loss are a plateau.
    pub early_stopping_epochs: usize,
    pub on_plateau: PlateauAction,
    /// Whether an epoch whose loss spikes is undone, after which training continues at a lower learning rate.
    pub rolls_back_on_divergence: bool,
    /// Whether the graph has dropout or sampling ops, which need a new seed in every step.
    pub is_stochastic: bool,
    /// The number of sequences in a step.
    pub batch_size: usize,
    pub optimizer: Optimizer,
    /// In epochs.
    pub schedule: CosineSchedule,
    /// The peak learning rate.
    pub learning_rate: f32,
    pub weight_decay: f32,
}

/// What a run does when its validation loss stops falling.
#[derive(Clone, Copy, PartialEq)]
pub enum PlateauAction {
    Stop,
    /// Runs the rest of the learning-rate schedule in a few epochs, and then stops.
    Anneal,
}

#[derive(Clone, Copy)]
pub enum Optimizer {
    /// Adam with decoupled weight decay.
    AdamW,
    /// Adam with an L2 penalty, as in Dong et al. (2023).
    AdamL2,
}

impl Hyperparameters {
    pub(super) fn with_trial(&self, trial: &Trial) -> Self {
        let Trial { hidden, dropout, learning_rate, weight_decay, .. } = *trial;
        Self { hidden_size: hidden, dropout, learning_rate, weight_decay, ..*self }
    }

    /// Returns the length of a run that starts to anneal after `plateau_epoch` epochs.
    pub(super) fn count_epochs(&self, plateau_epoch: Option<usize>) -> usize {
        let add_annealing = |epoch: usize| epoch + epoch.div_ceil(EPOCHS_PER_ANNEALING_EPOCH);
        plateau_epoch.map_or(usize::MAX, add_annealing).min(self.max_epoch_count)
    }

    /// Returns the step on a batch of `row_count` rows that ends at the fractional epoch `epoch`.
    pub(super) fn create_step(
        &self,
        mut epoch: f32,
        plateau_epoch: Option<usize>,
        row_count: usize,
        rng: &mut fastrand::Rng,
    ) -> StepParams {
        if let Some(start) = plateau_epoch {
            let speedup = (self.max_epoch_count - start) as f32 / (self.count_epochs(plateau_epoch) - start) as f32;
            epoch = start as f32 + speedup * (epoch - start as f32);
        }
        let seed = self.is_stochastic.then(|| rng.u32(..));
        let step = StepParams {
            learning_rate: self.schedule.compute_multiplier(epoch) * self.learning_rate,
            dropout_seed: seed,
            noise_seed: seed.unwrap_or(0),
            ..StepParams::NO_UPDATE
        };
        match self.optimizer {
            Optimizer::AdamW => StepParams { weight_decay: self.weight_decay, loss_scale: ADAMW_LOSS_SCALE, ..step },
            // The penalty is relative to the mean loss per row. Next to the summed loss it would have no effect.
            Optimizer::AdamL2 => {
                StepParams { l2_penalty: self.weight_decay, loss_scale: 1.0 / row_count as f32, ..step }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nn::Warmup;

    #[test]
    fn a_plateau_compresses_the_rest_of_the_schedule() {
        let hyperparameters = Hyperparameters {
            hidden_size: 1,
            dropout: 0.0,
            max_epoch_count: 100,
            early_stopping_epochs: 5,
            on_plateau: PlateauAction::Anneal,
            rolls_back_on_divergence: false,
            is_stochastic: false,
            batch_size: 1,
            optimizer: Optimizer::AdamW,
            schedule: CosineSchedule { warmup: Warmup::Absolute(0.0), duration: 100.0, final_multiplier: 0.0 },
            learning_rate: 1.0,
            weight_decay: 0.0,
        };
        assert_eq!([None, Some(20), Some(90)].map(|epoch| hyperparameters.count_epochs(epoch)), [100, 30, 100]);
        let get_rate = |epoch, plateau_epoch| {
            hyperparameters.create_step(epoch, plateau_epoch, 1, &mut fastrand::Rng::with_seed(0)).learning_rate
        };
        for (epoch, original_epoch) in [(20.0, 20.0), (25.0, 60.0), (30.0, 100.0)] {
            assert_eq!(get_rate(epoch, Some(20)), get_rate(original_epoch, None));
        }
    }
}
