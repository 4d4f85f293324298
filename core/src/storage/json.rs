//! Conversion and validation of the JSON records in a model file's metadata.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::error::{Error, Result};

/// The exclusive limit of a size in a model file. No real model comes near it, and a product of three such sizes fits
/// in 64 bits.
pub const MAX_DIMENSION: usize = 1 << 20;

/// Converts `record` to JSON. It goes through text, which keeps each `f32` at its shortest decimal form.
pub fn encode_record(record: &impl Serialize) -> Value {
    serde_json::from_str(&serde_json::to_string(record).expect("a record is plain data")).expect("the text is JSON")
}

/// Parses the record at `path` in the metadata.
pub fn decode_record<T: DeserializeOwned>(value: Value, path: &str) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Error::invalid_model(format!("invalid metadata in `{path}`: {error}")))
}

/// Unless `is_valid`, fails with the `path` and the `value` of a metadata field and with what was `expected`.
pub fn check_field(is_valid: bool, path: &str, value: &dyn Debug, expected: &str) -> Result<()> {
    if is_valid {
        return Ok(());
    }
    Err(Error::invalid_model(format!(
        "invalid metadata: `{path}` is {:.80}, expected {expected}",
        format!("{value:?}")
    )))
}

/// Checks that the size at `path` is positive and below [`MAX_DIMENSION`].
pub fn check_dimension(path: &str, size: usize) -> Result<()> {
    check_field((1..MAX_DIMENSION).contains(&size), path, &size, &format!("1..{MAX_DIMENSION}"))
}
