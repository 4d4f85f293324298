//! The host side of `weight_gradient.wgsl`.

use gapweave_shaders::weight_gradient::{Bindings, Params};

use super::{DispatchContext, TILE_SIZE};
use crate::{
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid},
    },
    kernel::WeightGradient,
};

pub fn bind(binder: &Binder, kernel: &WeightGradient) -> BoundPipeline {
    binder.bind(Bindings {
        source: kernel.source.into(),
        output_gradient: kernel.output_gradient.into(),
        partial_gradients: (&binder.weights.get_optimizer().partial_gradients).into(),
    })
}

/// Splits the chunk's rows into `slice_count` slices. The first chunk overwrites the gradients, and later ones add.
pub fn dispatch(queue: &mut DispatchQueue, context: &DispatchContext, kernel: &WeightGradient, slice_count: usize) {
    let &DispatchContext { pipeline, chunk, weights, .. } = context;
    let layout = weights.layouts[kernel.matrix_index];
    let grid = Grid {
        x: (layout.inner_dim + 1).div_ceil(TILE_SIZE),
        y: layout.column_count.div_ceil(TILE_SIZE),
        z: slice_count * layout.block_count,
    };
    let params = Params {
        source: kernel.source.to_uniform(),
        output_gradient: kernel.output_gradient.to_uniform(),
        weights: layout.view.to_uniform(),
        input_size: layout.inner_dim as u32,
        column_count: layout.column_count as u32,
        slice_count: slice_count as u32,
        slice_stride: weights.trainable_count as u32,
        is_one_hot: kernel.is_one_hot.into(),
        accumulate: (chunk.first_row > 0).into(),
    };
    queue.push(pipeline, grid, chunk, params);
}
