//! The hyperparameters of the bidirectional GRU. `docs/models.md` explains them.

use crate::models::residual::ChunkSize;

pub const INFERENCE_CHUNK_SIZE: ChunkSize = ChunkSize { core_rows: 512, context_rows: 32 };

#[cfg(feature = "train")]
pub use training::*;

#[cfg(feature = "train")]
mod training {
    use crate::{
        data::is_narrow_table,
        models::residual::TrainingPlan,
        nn::{CosineSchedule, Warmup},
        options::{Effort, TrainOptions},
        training::{Hyperparameters, Optimizer, PlateauAction},
    };

    /// With one channel in each pass, an epoch reads at most this many cells.
    const MAX_EPOCH_CELLS: usize = 1 << 18;
    /// Training then reads the table at most this many times, and at most this many cells.
    const MAX_PASS_COUNT: usize = 40;
    const MAX_CELL_COUNT: usize = 1_200_000;
    const THOROUGH_BUDGET_FACTOR: usize = 8;
    /// With fewer rows, a network that reads all channels is small.
    const MIN_ROWS_FOR_LARGE_NETWORK: usize = 6000;

    /// The sizes and the optimiser for one table.
    pub struct BiGruPlan {
        pub channels_per_pass: usize,
        pub training: TrainingPlan,
    }

    impl BiGruPlan {
        /// Of `options`, only `epochs` applies. The others configure the generative model.
        pub fn new(row_count: usize, channel_count: usize, options: &TrainOptions, effort: Effort) -> Self {
            let channels_per_pass = if is_narrow_table(row_count, channel_count) { channel_count } else { 1 };
            let is_thorough = effort == Effort::Thorough;
            let (epoch_cell_count, window_rows, batch_size, hidden_size, default_epoch_count, learning_rate);
            if channels_per_pass < channel_count {
                let cell_count = row_count * channel_count;
                let cell_budget = cell_count.saturating_mul(MAX_PASS_COUNT).min(MAX_CELL_COUNT)
                    * if is_thorough { THOROUGH_BUDGET_FACTOR } else { 1 };
                (epoch_cell_count, window_rows, batch_size) = (cell_count.min(MAX_EPOCH_CELLS), 48, 16);
                default_epoch_count = cell_budget.div_ceil(epoch_cell_count);
                (hidden_size, learning_rate) = if is_thorough { (48, 5e-3) } else { (24, 1e-2) };
            } else {
                (epoch_cell_count, window_rows, batch_size) = (usize::MAX, 96, 8);
                (hidden_size, default_epoch_count, learning_rate) =
                    match (row_count >= MIN_ROWS_FOR_LARGE_NETWORK, is_thorough) {
                        (false, false) => (32, 40, 5e-3),
                        (false, true) => (32, 320, 5e-3),
                        (true, false) => (64, 28, 8e-3),
                        (true, true) => (96, 320, 5e-3),
                    };
            }
            let max_epoch_count = options.epochs.unwrap_or(default_epoch_count);
            let hyperparameters = Hyperparameters {
                hidden_size,
                dropout: 0.0,
                max_epoch_count,
                // Every epoch has new masks, so only a long run can overfit. A short one has no validation rows.
                early_stopping_epochs: max_epoch_count.div_ceil(4),
                on_plateau: if is_thorough { PlateauAction::Anneal } else { PlateauAction::Stop },
                rolls_back_on_divergence: false,
                is_stochastic: false,
                batch_size,
                optimizer: Optimizer::AdamW,
                schedule: CosineSchedule {
                    warmup: Warmup::Fraction(0.1),
                    duration: max_epoch_count as f32,
                    final_multiplier: 0.0,
                },
                learning_rate,
                weight_decay: 0.05,
            };
            let training = TrainingPlan { name: "bidirectional GRU", epoch_cell_count, window_rows, hyperparameters };
            Self { channels_per_pass, training }
        }
    }
}
