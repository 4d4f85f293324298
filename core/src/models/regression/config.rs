//! The hyperparameters of the row regression. `docs/models.md` explains them.

/// The first this many predictors of a channel also give their changes before and after the row.
pub const MAX_CONTEXT_PREDICTOR_COUNT: usize = 8;
/// Such a change is relative to the mean of this many rows.
pub const CONTEXT_ROWS: usize = 3;
/// Inputs are clipped at this many standard deviations, so that the network does not extrapolate far.
pub const MAX_INPUT: f32 = 6.0;
/// The residual is a sum of AR(1) processes with these time constants, in rows, and of white noise.
pub const RESIDUAL_TIME_CONSTANTS: [f32; 4] = [2.0, 10.0, 60.0, 800.0];
/// The variance of the white noise, as a fraction of the processes' total.
pub const RESIDUAL_NOISE_FRACTION: f32 = 0.02;
/// The number of cells that go to the engine at a time.
pub const INFERENCE_BATCH_CELLS: usize = 1 << 15;
/// The rows are independent, and the engine gets them in spans of this many.
pub const SPAN_ROWS: usize = 32;

#[cfg(feature = "train")]
pub use training::*;

#[cfg(feature = "train")]
mod training {
    use super::SPAN_ROWS;
    use crate::{
        nn::{CosineSchedule, Warmup},
        options::{Effort, TrainOptions},
        training::{Hyperparameters, Optimizer, PlateauAction},
    };

    pub const MAX_PREDICTOR_COUNT: usize = 15;
    /// The predictors are selected on a sample of at most this many rows.
    pub const COVARIANCE_ROW_COUNT: usize = 8192;
    /// The ridge penalty of the linear regression is this plus the reciprocal of the row count, in standard units.
    pub const MIN_RIDGE: f64 = 1e-4;
    pub const MIN_RESIDUAL_SCALE: f32 = 1e-3;
    /// The initial output weights are scaled by this, so that training starts at the linear regression.
    pub const HEAD_INIT_GAIN: f32 = 0.01;
    /// The residual's variogram is measured at these lags.
    pub const VARIOGRAM_LAGS: [usize; 12] = [1, 2, 3, 5, 9, 16, 30, 55, 100, 200, 400, 800];

    const BATCH_ROWS: usize = 128;
    /// An epoch has at most this many cells, which bounds its memory.
    const MAX_EPOCH_CELLS: usize = 1 << 18;

    pub struct RegressionPlan {
        pub epoch_row_count: usize,
        pub hyperparameters: Hyperparameters,
    }

    impl RegressionPlan {
        /// Of `options`, only `epochs` applies. The others configure the generative model.
        pub fn new(row_count: usize, channel_count: usize, options: &TrainOptions, effort: Effort) -> Self {
            let (pass_count, max_cell_count) = match effort {
                Effort::Thorough => (40, 80_000_000),
                _ => (16, 10_000_000),
            };
            let total_row_count = (pass_count * row_count).min(max_cell_count / channel_count);
            let epoch_row_count = row_count.min((MAX_EPOCH_CELLS / channel_count).max(BATCH_ROWS));
            let max_epoch_count = options.epochs.unwrap_or(total_row_count.div_ceil(epoch_row_count));
            let hyperparameters = Hyperparameters {
                hidden_size: 32,
                dropout: 0.0,
                max_epoch_count,
                // The holdout is left to the backtest, so there are no validation rows.
                early_stopping_epochs: max_epoch_count,
                on_plateau: PlateauAction::Stop,
                rolls_back_on_divergence: false,
                is_stochastic: false,
                batch_size: BATCH_ROWS / SPAN_ROWS,
                optimizer: Optimizer::AdamW,
                schedule: CosineSchedule {
                    warmup: Warmup::Fraction(0.05),
                    duration: max_epoch_count as f32,
                    final_multiplier: 0.0,
                },
                learning_rate: 1e-2,
                weight_decay: 0.1,
            };
            Self { epoch_row_count, hyperparameters }
        }
    }
}
