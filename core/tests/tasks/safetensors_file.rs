//! Reads, edits and writes model files without the crate's own reader and writer.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::Path,
};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};

pub const METADATA_KEY: &str = "gapweave";
pub const CHECKSUM_TENSOR: &str = "checksum";
/// The size in bytes of the header length, with which a safetensors file starts.
pub const LENGTH_PREFIX_SIZE: usize = 8;

/// A serialised model, with a name for failure messages.
pub struct NamedFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// Reads the models in `tests/models/format-1`, sorted by name.
pub fn read_format_1_fixtures() -> Vec<NamedFile> {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/models/format-1");
    let mut files: Vec<_> = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "safetensors"))
        .map(|path| NamedFile {
            name: path.file_stem().unwrap().to_str().unwrap().into(),
            bytes: fs::read(path).unwrap(),
        })
        .collect();
    files.sort_by(|left, right| left.name.cmp(&right.name));
    assert!(files.len() >= 15, "expected at least 15 fixtures, got {}", files.len());
    files
}

/// Returns the offset of the tensor data, which follows the JSON header.
pub fn get_data_offset(bytes: &[u8]) -> usize {
    LENGTH_PREFIX_SIZE + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize
}

#[derive(Clone)]
pub struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub data: Vec<u8>,
}

#[derive(Clone)]
pub struct SafetensorsFile {
    pub metadata_entries: HashMap<String, String>,
    pub tensors: BTreeMap<String, Tensor>,
}

impl SafetensorsFile {
    /// Returns `None` unless `bytes` are a valid safetensors file with the entry [`METADATA_KEY`].
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (_, header) = SafeTensors::read_metadata(bytes).ok()?;
        let metadata_entries = header.metadata().clone().filter(|entries| entries.contains_key(METADATA_KEY))?;
        let views = SafeTensors::deserialize(bytes).ok()?.tensors();
        let tensors = views.into_iter().map(|(name, view)| {
            (name, Tensor { dtype: view.dtype(), shape: view.shape().to_vec(), data: view.data().to_vec() })
        });
        Some(Self { metadata_entries, tensors: tensors.collect() })
    }

    /// Computes the CRC-32 of the metadata text, followed by the name, the type name, the dimensions (as
    /// little-endian `u64`) and the data of each tensor but the checksum, in the order of their names.
    pub fn compute_checksum(&self) -> u32 {
        let mut input = self.metadata_entries[METADATA_KEY].as_bytes().to_vec();
        for (name, tensor) in self.tensors.iter().filter(|(name, _)| *name != CHECKSUM_TENSOR) {
            input.extend(name.bytes());
            input.extend(format!("{:?}", tensor.dtype).bytes());
            input.extend(tensor.shape.iter().flat_map(|&size| (size as u64).to_le_bytes()));
            input.extend(&tensor.data);
        }
        crc32fast::hash(&input)
    }

    /// Serialises the file. If it has a checksum, that is recomputed.
    pub fn to_bytes(&self) -> Vec<u8> {
        let views = self.tensors.iter().map(|(name, tensor)| {
            (name.as_str(), TensorView::new(tensor.dtype, tensor.shape.clone(), &tensor.data).unwrap())
        });
        let mut bytes = safetensors::serialize(views, Some(self.metadata_entries.clone())).unwrap();
        update_checksum(&mut bytes);
        bytes
    }
}

/// Overwrites the stored checksum with that of the contents. It does nothing if `bytes` cannot be parsed, or have no
/// checksum of four bytes.
pub fn update_checksum(bytes: &mut [u8]) {
    let Ok((_, header)) = SafeTensors::read_metadata(bytes) else { return };
    let Some((start, end)) = header.info(CHECKSUM_TENSOR).map(|info| info.data_offsets) else { return };
    if end - start == size_of::<u32>()
        && let Some(file) = SafetensorsFile::parse(bytes)
    {
        let data_offset = get_data_offset(bytes);
        bytes[data_offset..][start..end].copy_from_slice(&file.compute_checksum().to_le_bytes());
    }
}
