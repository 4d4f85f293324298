//! The hyperparameters of the state-space models, for inference and for training. `docs/state-space.md` explains them.

/// Inference splits a long sequence into cores of this many rows, with context on both sides.
pub const INFERENCE_CORE_ROWS: usize = 4096;
pub const INFERENCE_CONTEXT_ROWS: usize = 64;
/// The ELBO has shorter cores, because a scan on a GPU makes dispatches for every row of the longest one.
pub const ELBO_CORE_ROWS: usize = 512;
/// The number of rows whose inputs are in memory at a time, and the number that one thread takes at a time.
pub const INFERENCE_BATCH_ROWS: usize = 1 << 15;
pub const THREAD_GROUP_ROWS: usize = 256;

/// A fill is the mean over this many particles.
pub const FILL_PARTICLE_COUNT: usize = 96;
/// The default particle count of a score is this budget divided by the row count, within this range.
pub const SCORE_PARTICLE_BUDGET: usize = 2_500_000;
pub const SCORE_PARTICLE_COUNTS: std::ops::RangeInclusive<usize> = 16..=500;
/// The number of additional particles that are sampled from the prior, to estimate each row's predictive moments.
pub const PREDICTIVE_PARTICLE_COUNT: usize = 24;
/// The reported ELBO is the mean over this many samples.
pub const ELBO_SAMPLE_COUNT: u32 = 4;

/// The number of hidden units that the channels of a neural autoregressive distribution estimator (NADE) share.
pub const NADE_HIDDEN_SIZE: usize = 48;
/// The hidden size of the network that predicts the baseline of the score-function gradient.
pub const BASELINE_HIDDEN_SIZE: usize = 64;

#[cfg(feature = "train")]
pub use training::*;

#[cfg(feature = "train")]
mod training {
    use gapweave_compute::RecurrentCell;

    use crate::{
        models::state_space::{inputs::ChannelLayout, neural::NeuralConfig},
        nn::{CosineSchedule, Warmup},
        options::{Effort, Family, Inference, Preset, TrainOptions},
        training::{Hyperparameters, Optimizer, PlateauAction},
    };

    /// The length of a training window. It is doubled for a set of short sequences, so that most stay whole.
    pub const WINDOW_ROWS: usize = 40;
    /// The maximum length of a validation sequence. A GPU makes dispatches for every row of the longest one.
    pub const VALIDATION_ROWS: usize = 4 * WINDOW_ROWS;
    /// The validation rows are repeated up to this often, to reach this many cells. With one sample of few cells,
    /// the best epoch would be chosen by noise.
    pub const MAX_VALIDATION_REPEATS: f64 = 8.0;
    pub const VALIDATION_CELL_COUNT: f64 = 50_000.0;
    /// The weight of the KL term rises linearly from its initial value to 1, over this fraction of the epochs.
    pub const ANNEALING_FRACTION: f32 = 0.3;
    pub const INITIAL_KL_WEIGHT: f32 = 0.01;
    /// One epoch in this many masks a fraction of the readings, so that the inference network learns to handle gaps.
    pub const MASKED_EPOCH_PERIOD: usize = 3;
    pub const MASKED_FRACTION: f64 = 0.15;

    /// Expectation-maximisation (EM) reads sequences of at most this many rows.
    pub const EM_SEQUENCE_ROWS: usize = 1024;
    /// EM stops when an iteration gains fewer nats per reading.
    pub const EM_TOLERANCE: f64 = 2e-5;
    /// The floor of every variance, and the ridge penalty of the M-step's regressions.
    pub const EM_MIN_VARIANCE: f64 = 1e-6;
    pub const EM_RIDGE: f64 = 1e-4;

    pub fn select_max_em_iterations(effort: Effort) -> usize {
        match effort {
            Effort::Fast => 10,
            Effort::Default => 60,
            Effort::Thorough => 400,
        }
    }

    pub fn select_linear_state_size(layout: &ChannelLayout, options: &TrainOptions) -> usize {
        options.states.unwrap_or((2 * layout.output_size()).clamp(3, 16))
    }

    /// The `paper` preset has the sizes of Krishnan et al. (2017). The default ones grow with the channel count.
    pub fn select_neural_config(layout: &ChannelLayout, options: &TrainOptions) -> NeuralConfig {
        let (family, is_paper_preset) = (options.family, options.preset == Preset::Paper);
        let default_inference = if family == Family::Storn { Inference::MfL } else { Inference::Dks };
        let inference = family.has_inference_network().then(|| options.inference.unwrap_or(default_inference));
        let state_size = if is_paper_preset { 100 } else { (2 * layout.output_size()).next_multiple_of(8).min(48) };
        let layer_size = (8 * layout.output_size()).next_multiple_of(16).clamp(32, 128);
        NeuralConfig {
            family,
            inference,
            has_prior_gate: !is_paper_preset
                && family != Family::Storn
                && inference.is_some_and(Inference::is_structured),
            cell: options.cell.unwrap_or(RecurrentCell::Gru),
            state_size: if family.has_latent_state() { options.states.unwrap_or(state_size) } else { 0 },
            hidden_size: options.hidden.unwrap_or(if is_paper_preset { 600 } else { layer_size.min(64) }),
            transition_hidden_size: if is_paper_preset { 200 } else { layer_size },
            emission_hidden_size: if is_paper_preset { 100 } else { layer_size },
        }
    }

    pub fn select_hyperparameters(
        config: &NeuralConfig,
        layout: &ChannelLayout,
        row_count: usize,
        options: &TrainOptions,
        effort: Effort,
    ) -> Hyperparameters {
        let is_paper_preset = options.preset == Preset::Paper;
        let max_epoch_count =
            options.epochs.unwrap_or_else(|| select_max_epoch_count(config.family, layout, row_count, effort));
        // Dropout blurs Gaussian channels, and only a long training overfits.
        let dropout = (max_epoch_count as f32 / 2000.0).min(0.15) * layout.bernoulli_channels.len() as f32
            / layout.output_size() as f32;
        let duration = max_epoch_count as f32;
        Hyperparameters {
            hidden_size: config.hidden_size,
            dropout: options.dropout.unwrap_or(dropout),
            max_epoch_count,
            early_stopping_epochs: (max_epoch_count / 2).max(30),
            // A recurrent state grows without limit as soon as its transition is slightly unstable.
            on_plateau: PlateauAction::Stop,
            rolls_back_on_divergence: true,
            is_stochastic: true,
            batch_size: options.batch.unwrap_or(if is_paper_preset { 20 } else { 8 }),
            optimizer: Optimizer::AdamW,
            schedule: CosineSchedule { warmup: Warmup::Absolute(0.05 * duration), duration, final_multiplier: 0.1 },
            learning_rate: options.learning_rate.unwrap_or(if is_paper_preset { 8e-4 } else { 1e-2 }),
            weight_decay: options.weight_decay.unwrap_or(0.05),
        }
    }

    /// Wider tables get more epochs. On binary data, a family that conditions on the previous row overfits sooner.
    fn select_max_epoch_count(family: Family, layout: &ChannelLayout, row_count: usize, effort: Effort) -> usize {
        let row_budget = (2e5 * layout.output_size() as f64).clamp(1.5e6, 1.2e7);
        let family_multiplier = match family {
            _ if layout.bernoulli_channels.is_empty() => 1.0,
            Family::DmmAug | Family::Rnn => 0.125,
            Family::Storn => 0.5,
            _ => 1.0,
        };
        let effort_multiplier = match effort {
            Effort::Fast => 0.1,
            Effort::Default => 1.0,
            Effort::Thorough => 4.0,
        };
        (((row_budget / row_count as f64).min(400.0) * family_multiplier * effort_multiplier) as usize).max(4)
    }
}
