//! The container of model files and checkpoints: named tensors and JSON metadata in a safetensors file, with a
//! checksum.

mod container;
mod json;
mod tensors;

pub use container::Container;
pub use json::{MAX_DIMENSION, check_dimension, check_field, decode_record, encode_record};
pub use tensors::{Precision, StoredTensor, TensorStore};
