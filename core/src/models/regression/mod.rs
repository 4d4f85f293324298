//! A nonlinear regression of each channel on the other channels of the same row, plus its smoothed residual.
//!
//! ```text
//! prediction = linear(predictors) + residual_scale * mlp(linear, predictors, their local changes, time features)
//! fill       = prediction + E[residual | the channel's other residuals]
//! ```
//!
//! Each channel has its own weights. Far from a reading the residual decays to zero, so the level in a long outage comes
//! from the other sensors. A missing predictor takes the VAR model's imputation.

mod config;
mod infer;
mod network;
mod record;
mod smoother;
#[cfg(feature = "train")]
mod train;

use crate::models::method::MethodSpec;

pub const METHOD: MethodSpec = MethodSpec {
    id: record::ID,
    is_iterative: false,
    load: |record, schema, tensors| Ok(std::sync::Arc::new(network::Regression::load(record, schema, tensors)?)),
    #[cfg(feature = "train")]
    estimator: &train::RegressionEstimator,
};
