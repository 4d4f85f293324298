//! Reads and writes the safetensors container.

use std::collections::HashMap;

use half::f16;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use super::{Precision, StoredTensor, TensorStore};

/// The tensor that holds the checksum. It is not a metadata entry, because safetensors writes several of those in a
/// random order, and equal models must give equal bytes.
const CHECKSUM_TENSOR: &str = "checksum";

/// A parsed file. Errors are descriptions of the problem, which the caller wraps in its own error kind.
pub struct Container<'a> {
    /// The JSON text of the file's only metadata entry.
    pub metadata: String,
    /// Sorted by name.
    views: Vec<(String, TensorView<'a>)>,
}

impl<'a> Container<'a> {
    /// Serialises `tensors` and their checksum, with `metadata` under `metadata_key`.
    pub fn write(metadata_key: &str, metadata: String, tensors: &TensorStore) -> Vec<u8> {
        let encoded: Vec<_> = tensors.iter().map(|(name, tensor)| (name, tensor, encode_values(tensor))).collect();
        let mut views = vec![];
        for (name, tensor, bytes) in &encoded {
            let dtype = if tensor.precision == Precision::F16 { Dtype::F16 } else { Dtype::F32 };
            let view = TensorView::new(dtype, tensor.shape.clone(), bytes).expect("a tensor has its shape's size");
            views.push((name.to_string(), view));
        }
        let checksum = compute_checksum(&metadata, &views).to_le_bytes();
        let checksum_view = TensorView::new(Dtype::U32, vec![1], &checksum).expect("a checksum has four bytes");
        views.push((CHECKSUM_TENSOR.into(), checksum_view));
        safetensors::serialize(views, Some(HashMap::from([(metadata_key.into(), metadata)])))
            .expect("the tensors are valid")
    }

    /// Parses the header. It does not verify the checksum, which model files of format 1 lack.
    pub fn parse(bytes: &'a [u8], metadata_key: &str) -> Result<Self, String> {
        let describe_error = |error| format!("the file is corrupt or is not a safetensors file ({error})");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(describe_error)?;
        let mut entries = header.metadata().clone().unwrap_or_default();
        let metadata = entries
            .remove(metadata_key)
            .ok_or_else(|| format!("the safetensors metadata has no key {metadata_key:?}"))?;
        if let Some(key) = entries.keys().min() {
            return Err(format!("the safetensors metadata has the unknown key {key:?}"));
        }
        let mut views = SafeTensors::deserialize(bytes).map_err(describe_error)?.tensors();
        gapweave_compute::sort::sort_by(&mut views, |a, b| a.0.cmp(&b.0));
        Ok(Self { metadata, views })
    }

    /// Compares the stored checksum with that of the contents, and removes it from the tensors.
    pub fn verify_checksum(&mut self) -> Result<(), String> {
        let is_checksum = |(name, view): &(String, TensorView)| name == CHECKSUM_TENSOR && view.dtype() == Dtype::U32;
        let index = self.views.iter().position(is_checksum).ok_or("the file is corrupt: it has no checksum")?;
        let (_, stored) = self.views.remove(index);
        if stored.data() != compute_checksum(&self.metadata, &self.views).to_le_bytes() {
            return Err("the file is corrupt: its checksum does not match its contents".into());
        }
        Ok(())
    }

    pub fn decode_tensors(&self) -> Result<TensorStore, String> {
        let mut tensors = TensorStore::default();
        for (name, view) in &self.views {
            let values = match view.dtype() {
                Dtype::F32 => view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
                Dtype::F16 => view.data().as_chunks().0.iter().map(|&bytes| f16::from_le_bytes(bytes).into()).collect(),
                other => return Err(format!("tensor {name:?} has the type {other}, expected F32 or F16")),
            };
            tensors.insert(name.clone(), view.shape().to_vec(), values);
        }
        Ok(tensors)
    }
}

fn encode_values(tensor: &StoredTensor) -> Vec<u8> {
    let values = tensor.values.iter();
    match tensor.precision {
        Precision::F32 => values.flat_map(|value| value.to_le_bytes()).collect(),
        Precision::F16 => {
            values.flat_map(|&value| f16::from_f32(value).clamp(f16::MIN, f16::MAX).to_le_bytes()).collect()
        }
    }
}

/// The CRC-32 that `docs/model-file.md` specifies. `views` are sorted by name.
fn compute_checksum(metadata: &str, views: &[(String, TensorView)]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(metadata.as_bytes());
    for (name, view) in views {
        hasher.update(name.as_bytes());
        hasher.update(view.dtype().to_string().as_bytes());
        view.shape().iter().for_each(|&size| hasher.update(&(size as u64).to_le_bytes()));
        hasher.update(view.data());
    }
    hasher.finalize()
}
