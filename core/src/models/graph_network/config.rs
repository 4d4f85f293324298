//! The hyperparameters of the graph network. `docs/models.md` explains them.

use crate::models::residual::ChunkSize;

pub const INFERENCE_CHUNK_SIZE: ChunkSize = ChunkSize { core_rows: 48, context_rows: 4 };

#[cfg(feature = "train")]
pub use training::*;

#[cfg(feature = "train")]
mod training {
    use crate::{
        models::{graph_network::network::LayerSizes, residual::TrainingPlan},
        nn::{CosineSchedule, Warmup},
        options::{Effort, TrainOptions},
        training::{Hyperparameters, Optimizer, PlateauAction},
    };

    /// A step has whole clusters, so small ones give more steps, with more independent windows in each.
    pub const MAX_CLUSTER_SIZE: usize = 32;
    pub const MAX_NEIGHBOR_COUNT: usize = 8;
    /// Neighbours are ranked by the sum of the partial correlations of their differences over these numbers of rows.
    pub const CORRELATION_LAGS: [usize; 2] = [1, 8];
    /// The Euclidean norm of each head's initial edge weights.
    pub const EDGE_INIT_NORM: f32 = 0.7;

    const WINDOW_ROWS: usize = 24;
    const MAX_EPOCH_CELL_COUNT: usize = 1 << 18;

    /// What one effort allows.
    struct Budget {
        sizes: LayerSizes,
        /// Training reads the table at most this many times, and at most this many cells.
        max_pass_count: usize,
        max_cell_count: usize,
        step_cell_count: usize,
    }

    const DEFAULT_BUDGET: Budget = Budget {
        sizes: LayerSizes { block_count: 1, hidden_size: 32, recurrent_size: 16, mlp_size: 64 },
        max_pass_count: 24,
        max_cell_count: 10_000_000,
        step_cell_count: 1000,
    };
    const THOROUGH_BUDGET: Budget = Budget {
        sizes: LayerSizes { block_count: 2, hidden_size: 32, recurrent_size: 32, mlp_size: 64 },
        max_pass_count: 48,
        max_cell_count: 50_000_000,
        step_cell_count: 2500,
    };

    /// The sizes and the optimiser for one table.
    pub struct GraphNetworkPlan {
        pub sizes: LayerSizes,
        pub training: TrainingPlan,
    }

    impl GraphNetworkPlan {
        /// Of `options`, only `epochs` applies. The others configure the generative model.
        pub fn new(cell_count: usize, cluster_size: usize, options: &TrainOptions, effort: Effort) -> Self {
            let budget = if effort == Effort::Thorough { THOROUGH_BUDGET } else { DEFAULT_BUDGET };
            let epoch_cell_count = cell_count.min(MAX_EPOCH_CELL_COUNT);
            let total_cell_count = cell_count.saturating_mul(budget.max_pass_count).min(budget.max_cell_count);
            let max_epoch_count = options.epochs.unwrap_or(total_cell_count.div_ceil(epoch_cell_count));
            let hyperparameters = Hyperparameters {
                hidden_size: budget.sizes.hidden_size,
                dropout: 0.0,
                max_epoch_count,
                early_stopping_epochs: max_epoch_count.div_ceil(4),
                on_plateau: PlateauAction::Anneal,
                rolls_back_on_divergence: false,
                is_stochastic: false,
                // An even number of clusters keeps two threads busy.
                batch_size: (budget.step_cell_count / (WINDOW_ROWS * cluster_size)).max(1).next_multiple_of(2),
                optimizer: Optimizer::AdamW,
                schedule: CosineSchedule {
                    warmup: Warmup::Fraction(0.05),
                    duration: max_epoch_count as f32,
                    final_multiplier: 0.0,
                },
                learning_rate: 6e-3,
                weight_decay: 0.05,
            };
            let training =
                TrainingPlan { name: "graph network", epoch_cell_count, window_rows: WINDOW_ROWS, hyperparameters };
            Self { sizes: budget.sizes, training }
        }
    }
}
