//! What the networks that correct the VAR model's imputation share: their inputs, heads, training and inference.
//!
//! ```text
//! fill  = var_mean + var_std * bias + sum over k of gate[k] * (alternative[k] - var_mean)
//! scale = var_std * exp(log_scale)
//! ```
//!
//! The alternatives are the linear interpolation and, if the ensemble has a row model, its prediction and its fill.
//! The heads are in units of the VAR posterior's standard deviation, so smooth and noisy channels have the same range.

mod config;
mod features;
mod infer;
mod network;
#[cfg(feature = "train")]
mod train;

pub use features::FeatureSpec;
pub use infer::{ChunkSize, correct_var_mean};
pub use network::{Layout, NetworkGraph, ResidualNetwork};
#[cfg(feature = "train")]
pub use train::{TrainingPlan, train_residual_network};
