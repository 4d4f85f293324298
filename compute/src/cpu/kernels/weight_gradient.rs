//! The gradient of one panel of a matrix.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    cpu::{
        aligned::AlignedBuffer,
        math::{load, store},
        panel::Panel,
        tile::{self, TileParams},
    },
    kernel::WeightGradient,
};

/// The number of output gradient rows that are packed together. They stay in the L1 cache while every tile reads them.
const ROW_BLOCK_SIZE: usize = 128;

/// One shard's buffers of a [`WeightGradient`].
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub source: &'a [f32],
    pub output_gradient: &'a [f32],
    pub row_count: usize,
}

/// For each row in order, computes `gradients[k][n] += source[row][k] * output_gradient[row][n]`, and adds
/// `output_gradient[row][n]` to the bias gradient.
#[simd]
pub fn accumulate<S: Simd>(
    simd: S,
    kernel: &WeightGradient,
    panel: &Panel,
    inputs: Inputs,
    packing_buffer: &mut AlignedBuffer,
    gradients: &mut [f32],
) {
    let width = panel.width;
    packing_buffer.grow_to(ROW_BLOCK_SIZE * width);
    let packed = &mut **packing_buffer;
    for first_row in (0..inputs.row_count).step_by(ROW_BLOCK_SIZE) {
        let block_row_count = ROW_BLOCK_SIZE.min(inputs.row_count - first_row);
        for column in (0..width).step_by(S::f32s::LEN) {
            let mut bias_gradient = load(simd, gradients, panel.bias_offset + column);
            for row in 0..block_row_count {
                let index = kernel.output_gradient.row_start(first_row + row) + panel.target_offset + column;
                let vector = load(simd, inputs.output_gradient, index);
                store(simd, packed, row * width + column, vector);
                bias_gradient += vector;
            }
            store(simd, gradients, panel.bias_offset + column, bias_gradient);
        }
        let params = TileParams {
            a_stride: kernel.source.stride,
            b: packed,
            inner_dim: block_row_count,
            width,
            c_stride: width,
            accumulate: true,
            bias: None,
            apply_relu: false,
        };
        let source = &inputs.source[kernel.source.row_start(first_row) + panel.source_offset..];
        tile::multiply::<S, true>(simd, panel.inner_dim, source, gradients, &params);
    }
}
