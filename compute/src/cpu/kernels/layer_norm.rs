//! Layer normalisation and its gradient. `shaders/wgsl/layer_norm.wgsl` has the equations.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    cpu::{
        aligned::AlignedBuffer,
        math::{load, splat, store},
    },
    kernel::{LAYER_NORM_EPSILON, LayerNorm},
};

/// The statistics of this many rows are computed together, so that their long dependency chains overlap.
const ROW_BLOCK_SIZE: usize = 16;

/// Runs `kernel` on the first `row_count` rows.
#[simd]
pub fn run<S: Simd>(simd: S, kernel: &LayerNorm, row_count: usize, buffers: &[AlignedBuffer], target: &mut [f32]) {
    let (view, zero) = (kernel.source, splat(simd, 0.0));
    let (source, inverse_width) = (&*buffers[view.buffer_index], 1.0 / view.width as f32);
    let output_gradient = kernel.output_gradient.map(|view| (view, &*buffers[view.buffer_index]));
    let lane_indices = S::u32s::from_fn(simd, |lane| lane as u32);
    let columns = (0..view.width).step_by(S::f32s::LEN);
    for first_row in (0..row_count).step_by(ROW_BLOCK_SIZE) {
        let rows = first_row..row_count.min(first_row + ROW_BLOCK_SIZE);
        let [mut means, mut inverse_std_devs, mut gradient_means, mut covariances] = [[0.0; ROW_BLOCK_SIZE]; 4];
        for (row, mean) in rows.clone().zip(&mut means) {
            let mut sum = zero;
            for column in columns.clone() {
                sum += load(simd, source, view.row_start(row) + column);
            }
            *mean = sum.reduce_sum() * inverse_width;
        }
        for (index, row) in rows.clone().enumerate() {
            let [mut square_sum, mut gradient_sum, mut product_sum] = [zero; 3];
            for column in columns.clone() {
                let is_inside = lane_indices.simd_lt((view.width - column) as u32);
                let centered = is_inside.select(load(simd, source, view.row_start(row) + column) - means[index], zero);
                square_sum = centered.mul_add(centered, square_sum);
                if let Some((view, buffer)) = output_gradient {
                    let gradient = load(simd, buffer, view.row_start(row) + column);
                    gradient_sum += gradient;
                    product_sum = gradient.mul_add(centered, product_sum);
                }
            }
            inverse_std_devs[index] = square_sum.reduce_sum() * inverse_width;
            if output_gradient.is_some() {
                gradient_means[index] = gradient_sum.reduce_sum() * inverse_width;
                covariances[index] = product_sum.reduce_sum() * inverse_width;
            }
        }
        for value in &mut inverse_std_devs {
            *value = (*value + LAYER_NORM_EPSILON).sqrt().recip();
        }
        for (index, row) in rows.enumerate() {
            let inverse_std_dev = inverse_std_devs[index];
            for column in columns.clone() {
                let mut result = (load(simd, source, view.row_start(row) + column) - means[index]) * inverse_std_dev;
                if let Some((view, buffer)) = output_gradient {
                    let centered = load(simd, buffer, view.row_start(row) + column) - gradient_means[index];
                    result = result.mul_add(-covariances[index] * inverse_std_dev, centered) * inverse_std_dev;
                }
                let target_index = kernel.target.view.row_start(row) + column;
                if kernel.target.accumulate {
                    result += load(simd, target, target_index);
                }
                let is_inside = lane_indices.simd_lt((view.width - column) as u32);
                store(simd, target, target_index, is_inside.select(result, zero));
            }
        }
    }
}
