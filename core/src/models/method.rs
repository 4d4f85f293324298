//! What a method's module gives to the registry.

use std::sync::Arc;

use serde_json::Value;

use super::imputer::Imputer;
use crate::{data::Schema, error::Result, storage::TensorStore};

/// Reads the record and the tensors that [`Imputer::save`] wrote.
pub type ImputerLoader = fn(record: Value, schema: &Schema, tensors: &mut TensorStore) -> Result<Arc<dyn Imputer>>;

pub struct MethodSpec {
    /// The key of the method's record in model files, and the prefix of its tensors. It must never change.
    pub id: &'static str,
    /// Whether the method optimises at inference time. It is then slow, and takes the `iterations` option.
    pub is_iterative: bool,
    pub load: ImputerLoader,
    #[cfg(feature = "train")]
    pub estimator: &'static dyn super::estimator::Estimator,
}
