//! A bidirectional GRU over the rows of a table. It is a [residual network](super::residual).

mod config;
mod network;
mod record;
#[cfg(feature = "train")]
mod train;

use crate::models::method::MethodSpec;

pub const METHOD: MethodSpec = MethodSpec {
    id: record::ID,
    is_iterative: false,
    load: |record, schema, tensors| Ok(std::sync::Arc::new(network::BiGru::load(record, schema, tensors)?)),
    #[cfg(feature = "train")]
    estimator: &train::BiGruEstimator,
};
