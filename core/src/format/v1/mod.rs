//! Migrates format 1 to format 2. The strings here are those of the released files, and must never change.

mod metadata;
mod tensors;

use serde_json::Value;

use crate::{error::Result, storage::TensorStore};

pub const FORMAT: u64 = 1;

/// Returns the metadata and the tensors of the same model in format 2. The result has yet to be validated.
pub fn migrate(metadata: Value, tensors: TensorStore) -> Result<(Value, TensorStore)> {
    let metadata = metadata::migrate_metadata(metadata)?;
    let tensors = tensors::migrate_tensors(tensors, &metadata)?;
    Ok((metadata, tensors))
}
