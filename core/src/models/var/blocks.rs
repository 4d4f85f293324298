//! Block-diagonal models for wide tables.
//!
//! A channel is coupled only to the channels of its own block, so the cost is linear in the channel count instead of
//! quadratic. A [`VarModel`] still stores dense matrices, with zeros between the blocks.

use std::ops::Range;

use faer::MatRef;

use super::{
    lags::VarLags,
    model::{VarCoefficients, VarModel},
};
use crate::data::SequenceBatch;
use gapweave_compute::LinearWeights;

/// One block of a wide model, as an independent model.
pub(super) struct VarBlock {
    /// The block's channels in the wide model.
    pub channel_range: Range<usize>,
    /// The model of those channels.
    pub model: VarModel,
}

impl VarLags {
    /// Lists the channel range of each block, or returns `None` if the model has no blocks.
    pub(super) fn list_block_ranges(&self, channel_count: usize) -> Option<Vec<Range<usize>>> {
        let width = self.block_width?;
        Some((0..channel_count).step_by(width).map(|start| start..channel_count.min(start + width)).collect())
    }

    /// Returns the lags that apply within one block.
    pub(super) fn to_block_lags(&self) -> Self {
        Self { block_width: None, ..self.clone() }
    }
}

impl VarModel {
    /// Splits the model into its blocks, or returns `None` if it has none.
    pub(super) fn split_into_blocks(&self) -> Option<Vec<VarBlock>> {
        let channel_ranges = self.lags.list_block_ranges(self.channel_count())?;
        Some(channel_ranges.into_iter().map(|channel_range| self.extract_block(channel_range)).collect())
    }

    fn extract_block(&self, channel_range: Range<usize>) -> VarBlock {
        let channel_count = self.channel_count();
        let extract_coefficients = |coefficients: &VarCoefficients| VarCoefficients {
            diagonal: select_columns(&coefficients.diagonal, channel_count, &channel_range),
            full: select_diagonal_blocks(&coefficients.full, channel_count, &channel_range),
            whitening: select_diagonal_blocks(&coefficients.whitening, channel_count, &channel_range),
        };
        let coefficients = self.coefficients.iter().map(extract_coefficients).collect();
        let baseline = LinearWeights {
            output_size: channel_range.len(),
            values: select_columns(&self.baseline.values, channel_count, &channel_range),
            ..self.baseline
        };
        VarBlock { channel_range, model: Self { lags: self.lags.to_block_lags(), baseline, coefficients } }
    }
}

/// Copies the channels in `channel_range` into a new batch.
pub(super) fn select_channels(batch: &SequenceBatch, channel_range: &Range<usize>) -> SequenceBatch {
    SequenceBatch {
        channel_count: channel_range.len(),
        sequences: batch.sequences.clone(),
        values: select_columns(&batch.values, batch.channel_count, channel_range),
        time_features: batch.time_features.clone(),
    }
}

/// Copies the columns in `column_range` from a row-major matrix with `column_count` columns.
pub(super) fn select_columns(matrix: &[f32], column_count: usize, column_range: &Range<usize>) -> Vec<f32> {
    matrix.chunks_exact(column_count).flat_map(|row| &row[column_range.clone()]).copied().collect()
}

/// Copies the rows and columns in `range` from each of several concatenated `size` by `size` matrices.
fn select_diagonal_blocks(matrices: &[f32], size: usize, range: &Range<usize>) -> Vec<f32> {
    let block_rows = matrices.chunks(size * size).flat_map(|matrix| &matrix[range.start * size..range.end * size]);
    select_columns(&block_rows.copied().collect::<Vec<_>>(), size, range)
}

/// Concatenates row-major matrices with equal row counts horizontally. `column_counts` has an entry for each matrix.
pub(super) fn concat_columns<'a>(matrices: impl Iterator<Item = &'a Vec<f32>>, column_counts: &[usize]) -> Vec<f32> {
    let views: Vec<_> = (matrices.zip(column_counts))
        .map(|(matrix, &column_count)| MatRef::from_row_major_slice(matrix, matrix.len() / column_count, column_count))
        .collect();
    (0..views[0].nrows()).flat_map(|row| views.iter().flat_map(move |view| view.row(row).iter())).copied().collect()
}
