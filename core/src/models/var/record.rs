//! A VAR model in a model file of format 2. The keys and the tensors' names and layouts are frozen.

use crate::{
    data::Schema,
    error::Result,
    limits::MAX_MODEL_BYTES,
    storage::{MAX_DIMENSION, TensorStore, check_field, decode_record, encode_record},
};
use gapweave_compute::LinearWeights;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{VarCoefficients, VarLags, VarModel};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct VarRecord {
    diagonal_lags: Vec<usize>,
    full_lags: Vec<usize>,
    orders: Vec<usize>,
    block_width: Option<usize>,
}

impl VarModel {
    /// Adds the model's tensors under `prefix`, and returns its record.
    pub fn save(&self, prefix: &str, tensors: &mut TensorStore) -> Value {
        let LinearWeights { input_size, output_size: channel_count, ref values, .. } = self.baseline;
        let layout = BlockLayout::new(channel_count, self.lags.block_width);
        tensors.insert(format!("{prefix}.baseline"), vec![1, input_size + 1, channel_count], values.clone());
        for (&order, coefficients) in self.lags.orders.iter().zip(&self.coefficients) {
            let lag_counts = self.lags.count_lags_within(order);
            let mut insert = |name, shape, values| tensors.insert(format!("{prefix}.{order}.{name}"), shape, values);
            insert("diagonal", vec![lag_counts.diagonal, channel_count], coefficients.diagonal.clone());
            insert("full", vec![lag_counts.full, channel_count, layout.width], layout.pack(&coefficients.full));
            insert("whitening", vec![channel_count, layout.width], layout.pack(&coefficients.whitening));
        }
        let VarLags { diagonal_lags, full_lags, orders, block_width } = self.lags.clone();
        encode_record(&VarRecord { diagonal_lags, full_lags, orders, block_width })
    }

    /// The inverse of [`Self::save`].
    pub fn load(prefix: &str, record: Value, schema: &Schema, tensors: &mut TensorStore) -> Result<Self> {
        let VarRecord { diagonal_lags, full_lags, orders, block_width } = decode_record(record, prefix)?;
        let lags = VarLags { diagonal_lags, full_lags, orders, block_width };
        let (channel_count, input_size) = (schema.channel_count(), schema.time_features.feature_count());
        validate_lags(&lags, prefix, channel_count)?;

        let layout = BlockLayout::new(channel_count, block_width);
        let values = tensors.take(&format!("{prefix}.baseline"), &[1, input_size + 1, channel_count])?;
        let baseline = LinearWeights { group_count: 1, input_size, output_size: channel_count, values };
        let mut coefficients = vec![];
        for &order in &lags.orders {
            let lag_counts = lags.count_lags_within(order);
            let mut take = |name, shape: &[usize]| tensors.take(&format!("{prefix}.{order}.{name}"), shape);
            coefficients.push(VarCoefficients {
                diagonal: take("diagonal", &[lag_counts.diagonal, channel_count])?,
                full: layout.unpack(&take("full", &[lag_counts.full, channel_count, layout.width])?),
                whitening: layout.unpack(&take("whitening", &[channel_count, layout.width])?),
            });
        }
        Ok(Self { lags, baseline, coefficients })
    }

    pub fn describe(&self) -> String {
        let blocks = self.lags.block_width.map_or_default(|width| format!(", in blocks of {width} channels"));
        let VarLags { diagonal_lags, full_lags, .. } = &self.lags;
        format!(
            "VAR model: {} lags up to {}, of which {} are across channels{blocks}.",
            diagonal_lags.len(),
            self.lags.max_lag(),
            full_lags.len()
        )
    }
}

fn validate_lags(lags: &VarLags, prefix: &str, channel_count: usize) -> Result<()> {
    let VarLags { diagonal_lags, full_lags, orders, block_width } = lags;
    let check = |is_valid, key, value: &dyn std::fmt::Debug, expected| {
        check_field(is_valid, &format!("{prefix}.{key}"), value, expected)
    };
    let is_ascending = |lags: &[usize]| lags.is_sorted_by(|a, b| a < b);
    let is_valid = is_ascending(diagonal_lags) && diagonal_lags.iter().all(|lag| (1..MAX_DIMENSION).contains(lag));
    check(is_valid, "diagonal_lags", diagonal_lags, "ascending positive lags")?;
    let is_valid = is_ascending(full_lags) && full_lags.iter().all(|lag| diagonal_lags.binary_search(lag).is_ok());
    check(is_valid, "full_lags", full_lags, "an ascending subset of the diagonal lags")?;
    let is_valid = is_ascending(orders) && orders.first() == Some(&0) && orders.last() == Some(&lags.max_lag());
    check(is_valid, "orders", orders, "ascending orders from 0 to the maximum lag")?;
    let is_valid = block_width.is_none_or(|width| (1..=channel_count).contains(&width));
    check(is_valid, "block_width", block_width, "at most the channel count")?;
    // Blocks are dense matrices in memory, so a small file could otherwise allocate without limit.
    let matrix_count: u64 = orders.iter().map(|&order| 1 + lags.count_lags_within(order).full as u64).sum();
    let byte_count = matrix_count.saturating_mul((size_of::<f32>() * channel_count * channel_count) as u64);
    check(byte_count <= MAX_MODEL_BYTES, "orders", orders, "few enough orders for the limit on a model's size")
}

/// The storage of block-diagonal square matrices: each row keeps only the columns of its own block, and the rows of a
/// narrower last block are padded with zeros.
pub struct BlockLayout {
    channel_count: usize,
    pub width: usize,
}

impl BlockLayout {
    pub fn new(channel_count: usize, block_width: Option<usize>) -> Self {
        Self { channel_count, width: block_width.unwrap_or(channel_count) }
    }

    /// The columns of the block that contains `row`. Rows are counted across consecutive matrices.
    fn find_columns(&self, row: usize) -> std::ops::Range<usize> {
        let start = row % self.channel_count / self.width * self.width;
        start..self.channel_count.min(start + self.width)
    }

    pub fn pack(&self, dense: &[f32]) -> Vec<f32> {
        let mut packed = vec![];
        for (row, values) in dense.chunks_exact(self.channel_count).enumerate() {
            packed.extend(&values[self.find_columns(row)]);
            packed.resize((row + 1) * self.width, 0.0);
        }
        packed
    }

    pub fn unpack(&self, packed: &[f32]) -> Vec<f32> {
        let mut dense = vec![0.0; packed.len() / self.width * self.channel_count];
        for (row, (target, values)) in dense.chunks_mut(self.channel_count).zip(packed.chunks(self.width)).enumerate() {
            let columns = self.find_columns(row);
            target[columns.clone()].copy_from_slice(&values[..columns.len()]);
        }
        dense
    }
}
