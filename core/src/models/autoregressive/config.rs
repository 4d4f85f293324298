//! The hyperparameters of the autoregressive network, for inference and for training. `docs/models.md` explains them.

/// The number of values of a table that go to the device at a time.
pub const DEVICE_BATCH_VALUES: usize = 1 << 22;
/// The forward pass reads a long sequence in cores of this many rows.
pub const FORWARD_CORE_ROWS: usize = 4096;

/// The number of sequences that one thread decodes together.
pub const DECODER_GROUP_SIZE: usize = 32;
/// A VAR model is close to a random walk, and integrates a small persistent bias of the network into a drift of many
/// standard deviations. In rows with no reading, a moving average of that bias over this many rows is subtracted.
pub const BIAS_EMA_ROWS: f64 = 24.0;

/// The number of rows after a gap that the particle filter scores. After those, the gap counts at its imputed value.
pub const POST_GAP_FILTER_ROWS: usize = 48;
/// The particle filter reads a long run of gaps in cores of this many rows, after this many rows of context.
pub const FILTER_CORE_ROWS: usize = 1024;
pub const FILTER_CONTEXT_ROWS: usize = 16;
/// The default particle count is this many cells divided by those that are filtered, within this range.
pub const FILTER_CELL_BUDGET: usize = 8_000_000;
pub const DEFAULT_PARTICLE_COUNTS: std::ops::RangeInclusive<usize> = 4..=32;

/// The rows of context around a chunk of MAP imputation, in addition to the VAR model's maximum lag.
pub const MAP_CONTEXT_ROWS: usize = 32;
/// A chunk's core has this many rows for each row of context on one side.
pub const MAP_CORE_ROWS_PER_CONTEXT_ROW: usize = 6;

/// Adam's settings for one use of MAP imputation.
pub struct MapConfig {
    pub iteration_count: u32,
    pub learning_rate: f32,
    /// With a small epsilon, Adam takes full steps on gradients that are only rounding error, and devices diverge.
    pub epsilon: f32,
    /// Whether the learning rate has cosine decay.
    pub decays: bool,
    /// Whether the gradient passes through the scales and the mixture weights. If it does, the fills drift to where
    /// the predicted variance is low.
    pub differentiates_scales: bool,
}

impl MapConfig {
    /// Algorithm 1 of Dong et al. (2023).
    pub const STANDALONE: Self =
        Self { iteration_count: 50, learning_rate: 0.01, epsilon: 1e-3, decays: false, differentiates_scales: true };
    /// Their point model uses only the past, so its greedy rollout is final.
    pub const STANDALONE_POINT: Self = Self { iteration_count: 0, ..Self::STANDALONE };
    /// Starting from the VAR model's posterior mean.
    pub const FROM_VAR_MEAN: Self =
        Self { iteration_count: 30, learning_rate: 0.1, epsilon: 3.0, decays: true, differentiates_scales: false };
    /// The mean over three or more members makes up for fewer iterations.
    pub const FROM_VAR_MEAN_AVERAGED: Self = Self { iteration_count: 15, ..Self::FROM_VAR_MEAN };
    /// Perturb-and-MAP sampling, which may start far from its mode.
    pub const PERTURBED: Self = Self { iteration_count: 100, learning_rate: 0.3, epsilon: 0.3, ..Self::FROM_VAR_MEAN };
}

#[cfg(feature = "train")]
pub use training::*;

#[cfg(feature = "train")]
mod training {
    use gapweave_compute::Noise;

    use crate::{
        data::SequenceBatch,
        nn::{CosineSchedule, Warmup},
        options::{Effort, TrainOptions},
        training::{Hyperparameters, Optimizer, PlateauAction},
    };

    pub const WINDOW_ROWS: usize = 48;
    pub const DEFAULT_COMPONENT_COUNT: usize = 3;
    pub const MAX_PARENT_COUNT: usize = 5;
    /// On VAR residuals, the initial weights of the output layers are scaled by this, so that the initial density is
    /// close to independent unit noise.
    pub const RESIDUAL_HEAD_INIT_GAIN: f32 = 0.01;
    const EARLY_STOPPING_EPOCHS: usize = 15;

    /// The values of the hyperparameters that the user does not set.
    pub struct Defaults {
        pub noise: Noise,
        pub log_scale_range: [f32; 2],
        pub hidden_size: usize,
        pub layer_count: usize,
        pub head_hidden_size: usize,
        pub member_count: usize,
        dropout: f32,
        max_epoch_count: usize,
        batch_size: usize,
        optimizer: Optimizer,
        learning_rate: f32,
        weight_decay: f32,
    }

    impl Defaults {
        /// The settings of Dong et al. (2023). A head has `head_units_per_channel` hidden units for each channel.
        pub fn for_paper_preset(batch: &SequenceBatch, head_units_per_channel: usize) -> Self {
            Self {
                noise: Noise::Gaussian,
                // The precision ranges from 0.01 to 100.
                log_scale_range: [-(10.0_f32.ln()), 10.0_f32.ln()],
                hidden_size: (8 * batch.channel_count).min(1000),
                layer_count: 2,
                // Their narrowest table has six channels. With fewer units, all ReLUs of a head often die.
                head_hidden_size: (head_units_per_channel * batch.channel_count).max(6),
                member_count: 1,
                dropout: 0.03,
                max_epoch_count: 120,
                batch_size: (batch.sequences.len() / 75 + 1).max(10),
                optimizer: Optimizer::AdamL2,
                learning_rate: 5e-3,
                weight_decay: 0.02,
            }
        }

        /// A small network, for a table on which the other methods do most of the work.
        pub fn for_long_log(batch: &SequenceBatch, effort: Effort) -> Self {
            Self {
                noise: Noise::StudentT { degrees_of_freedom: 5.0 },
                log_scale_range: [-3.0, 3.0],
                hidden_size: 32,
                layer_count: 1,
                head_hidden_size: batch.channel_count.clamp(16, 32),
                member_count: 1,
                dropout: 0.1,
                max_epoch_count: if effort == Effort::Fast { 4 } else { 24 },
                batch_size: 16,
                optimizer: Optimizer::AdamW,
                learning_rate: 5e-3,
                weight_decay: 0.05,
            }
        }

        /// A larger network. Short sequences have no season, so their forecasts and scores depend on it.
        pub fn for_short_sequences(batch: &SequenceBatch) -> Self {
            Self {
                log_scale_range: [-5.0, 5.0],
                hidden_size: 48,
                layer_count: 2,
                head_hidden_size: 48,
                member_count: if batch.row_count() <= 50_000 { 4 } else { 2 },
                max_epoch_count: (3_000_000 / batch.row_count()).clamp(24, 60),
                batch_size: 8,
                learning_rate: 8e-3,
                weight_decay: 0.3,
                ..Self::for_long_log(batch, Effort::Default)
            }
        }

        pub fn resolve_hyperparameters(&self, options: &TrainOptions) -> Hyperparameters {
            let max_epoch_count = options.epochs.unwrap_or(self.max_epoch_count);
            let duration = max_epoch_count as f32;
            let warmup_epochs = match self.optimizer {
                Optimizer::AdamW => 0.05 * duration,
                Optimizer::AdamL2 => 5.0_f32.min(0.5 * duration),
            };
            Hyperparameters {
                hidden_size: options.hidden.unwrap_or(self.hidden_size),
                dropout: options.dropout.unwrap_or(self.dropout),
                max_epoch_count,
                early_stopping_epochs: EARLY_STOPPING_EPOCHS,
                on_plateau: PlateauAction::Stop,
                rolls_back_on_divergence: false,
                is_stochastic: true,
                batch_size: options.batch.unwrap_or(self.batch_size),
                optimizer: self.optimizer,
                schedule: CosineSchedule { warmup: Warmup::Absolute(warmup_epochs), duration, final_multiplier: 0.1 },
                learning_rate: options.learning_rate.unwrap_or(self.learning_rate),
                weight_decay: options.weight_decay.unwrap_or(self.weight_decay),
            }
        }
    }
}
