//! The model file. `docs/model-file.md` specifies it.
//!
//! Each format has a frozen description of its own, so no change to the live structs can change a file. An older
//! format is migrated to the next one as plain JSON and tensors, and only the newest format is decoded.

mod v1;
mod v2;

use serde_json::Value;

use crate::{
    error::{Error, Result},
    model::Model,
    storage::{Container, Precision, TensorStore},
};

const METADATA_KEY: &str = "gapweave";

impl Model {
    /// Serialises the model as a safetensors file. Equal models give equal bytes.
    pub fn to_bytes(&self, precision: Precision) -> Vec<u8> {
        let mut tensors = TensorStore::new(precision);
        let metadata = v2::encode_model(self, &mut tensors);
        Container::write(METADATA_KEY, metadata.to_string(), &tensors)
    }

    /// Returns the JSON metadata that [`Self::to_bytes`] writes, which is everything but the weights.
    pub fn metadata(&self) -> Value {
        v2::encode_model(self, &mut TensorStore::default())
    }

    /// Reads a model file of this or any earlier release.
    ///
    /// # Errors
    ///
    /// [`crate::ErrorKind::InvalidModel`] if the file is corrupt, has an unknown key or tensor, or has a newer format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut container = Container::parse(bytes, METADATA_KEY).map_err(Error::invalid_model)?;
        let metadata: Value = serde_json::from_str(&container.metadata)
            .map_err(|error| Error::invalid_model(format!("the metadata is not valid JSON ({error})")))?;
        let (metadata, mut tensors) = match metadata["format"].as_u64() {
            Some(v1::FORMAT) => v1::migrate(metadata, container.decode_tensors().map_err(Error::invalid_model)?)?,
            Some(v2::FORMAT) => {
                container.verify_checksum().map_err(Error::invalid_model)?;
                (metadata, container.decode_tensors().map_err(Error::invalid_model)?)
            }
            _ => {
                let (format, max_format) = (&metadata["format"], v2::FORMAT);
                let problem =
                    format!("`format` is {format:.20}, and this version reads 1..={max_format}; upgrade Gapweave");
                return Err(Error::invalid_model(problem));
            }
        };
        let model = v2::decode_model(metadata, &mut tensors)?;
        tensors.check_all_used()?;
        Ok(model)
    }
}
