//! A graph neural network whose nodes are the channels. It is a [residual network](super::residual).
//!
//! All channels share the layers, and each has its own embedding and edge weights. A channel has a fixed number of
//! neighbours, so the cost is linear in the channel count.

mod config;
mod network;
mod record;
#[cfg(feature = "train")]
mod train;

use crate::models::method::MethodSpec;

pub const METHOD: MethodSpec = MethodSpec {
    id: record::ID,
    is_iterative: false,
    load: |record, schema, tensors| Ok(std::sync::Arc::new(network::GraphNetwork::load(record, schema, tensors)?)),
    #[cfg(feature = "train")]
    estimator: &train::GraphNetworkEstimator,
};
