//! Combines imputation methods by stacking, and calibrates prediction intervals, both from a backtest. It uses the
//! methods only through their traits.

#[cfg(feature = "train")]
mod backtest;
mod calibration;
#[cfg(feature = "train")]
mod folds;
mod methods;
mod outputs;
mod report;
#[cfg(feature = "train")]
mod stacking;
mod weights;

#[cfg(feature = "train")]
pub use backtest::{GapHistogram, evaluate_method, fit_snap_tolerances};
pub use calibration::{Calibration, GapFactors, IntervalMultipliers, Quantiles};
#[cfg(feature = "train")]
pub use folds::{BacktestFold, ContextRows, FoldSampler};
pub use methods::MethodSet;
pub use outputs::{MAE_PER_STD_DEV, MethodOutputs};
pub use report::{Backtest, MethodReport};
#[cfg(feature = "train")]
pub use stacking::{CrossFittedWeights, StackingOptions};
pub use weights::{EnsembleWeights, WeightsByGapLength};
