//! The product of one-hot rows and a matrix, and the gradient of that matrix.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::weight_gradient::Inputs;
use crate::{
    cpu::{
        math::{load, store},
        panel::Panel,
    },
    kernel::{Embedding, WeightGradient},
};

/// Runs `kernel` on the first `row_count` rows.
#[simd]
pub fn run<S: Simd>(
    simd: S,
    kernel: &Embedding,
    panels: &[Panel],
    row_count: usize,
    indices: &[f32],
    result: &mut [f32],
) {
    for panel in panels {
        let (values, width) = (&*panel.values, panel.width);
        for row in 0..row_count {
            let weights = &values[indices[kernel.indices.row_start(row)] as usize * width..][..width];
            let target = &mut result[kernel.result.row_start(row) + panel.target_offset..][..width];
            for column in (0..width).step_by(S::f32s::LEN) {
                store(
                    simd,
                    target,
                    column,
                    load(simd, weights, column) + load(simd, values, panel.bias_offset + column),
                );
            }
        }
    }
}

/// For each row in order, adds its output gradient to the gradients of its index's weights and of the bias.
#[simd]
pub fn accumulate_gradients<S: Simd>(
    simd: S,
    kernel: &WeightGradient,
    panel: &Panel,
    inputs: Inputs,
    gradients: &mut [f32],
) {
    for row in 0..inputs.row_count {
        let weight_offset = inputs.source[kernel.source.row_start(row)] as usize * panel.width;
        let output_gradient = &inputs.output_gradient[kernel.output_gradient.row_start(row) + panel.target_offset..];
        for column in (0..panel.width).step_by(S::f32s::LEN) {
            let gradient = load(simd, output_gradient, column);
            for index in [weight_offset + column, panel.bias_offset + column] {
                store(simd, gradients, index, load(simd, gradients, index) + gradient);
            }
        }
    }
}
