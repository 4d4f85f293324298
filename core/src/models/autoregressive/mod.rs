//! The autoregressive network of Dong et al. (2023): recurrent layers read the past, and grouped heads turn their
//! state into a density over the next row. `docs/models.md` has the equations.
//!
//! In an ensemble it models the whitened residuals of the VAR model. With the `paper` preset it models the rows.

mod config;
mod decoder;
mod gbn;
mod infer;
mod map;
mod mixture;
mod model;
mod network;
mod particle_filter;
mod predictive;
mod record;
mod rollout;
mod sample;
mod score;
#[cfg(all(test, feature = "train"))]
mod tests;
#[cfg(feature = "train")]
mod train;

pub use infer::create_var_density;
pub use network::AutoregressiveNetwork;
#[cfg(feature = "train")]
pub use train::{BenchmarkNetwork, train_network};

use crate::models::method::MethodSpec;

pub const METHOD: MethodSpec = MethodSpec {
    id: record::ID,
    is_iterative: true,
    load: |record, schema, tensors| {
        Ok(std::sync::Arc::new(AutoregressiveNetwork::load(record, schema, true, tensors)?))
    },
    #[cfg(feature = "train")]
    estimator: &train::AutoregressiveEstimator,
};
