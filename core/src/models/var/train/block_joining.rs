//! Assembles the separately fitted blocks of a wide table into one block-diagonal model.

use crate::models::var::{
    blocks::concat_columns,
    lags::VarLags,
    model::{VarCoefficients, VarModel},
};
use gapweave_compute::{LinearWeights, parallel};

/// Joins the models of consecutive channel ranges. This is the inverse of [`VarModel::split_into_blocks`].
pub(super) fn join_blocks(block_models: &[VarModel], lags: VarLags) -> VarModel {
    let block_widths: Vec<_> = block_models.iter().map(VarModel::channel_count).collect();
    let baseline = LinearWeights {
        output_size: block_widths.iter().sum(),
        values: concat_columns(block_models.iter().map(|model| &model.baseline.values), &block_widths),
        ..block_models[0].baseline
    };
    let coefficients =
        parallel::map(0..lags.orders.len(), |order_index| join_coefficients(block_models, &block_widths, order_index));
    VarModel { lags, baseline, coefficients }
}

fn join_coefficients(block_models: &[VarModel], block_widths: &[usize], order_index: usize) -> VarCoefficients {
    let blocks = block_models.iter().map(|model| &model.coefficients[order_index]);
    VarCoefficients {
        diagonal: concat_columns(blocks.clone().map(|block| &block.diagonal), block_widths),
        full: build_block_diagonal(blocks.clone().map(|block| &block.full), block_widths),
        whitening: build_block_diagonal(blocks.map(|block| &block.whitening), block_widths),
    }
}

/// Builds concatenated block-diagonal matrices. Each item of `blocks` holds one block's square of every matrix.
fn build_block_diagonal<'a>(blocks: impl Iterator<Item = &'a Vec<f32>>, block_widths: &[usize]) -> Vec<f32> {
    let blocks: Vec<_> = blocks.collect();
    let size = block_widths.iter().sum::<usize>();
    let matrix_count = blocks[0].len() / block_widths[0].pow(2);
    let mut matrices = vec![0.0; matrix_count * size * size];
    let mut block_start = 0;
    for (block, &width) in blocks.iter().zip(block_widths) {
        for (index, block_row) in block.chunks(width).enumerate() {
            let (matrix_index, row) = (index / width, block_start + index % width);
            matrices[(matrix_index * size + row) * size + block_start..][..width].copy_from_slice(block_row);
        }
        block_start += width;
    }
    matrices
}
