//! The host side of `matmul.wgsl`.

use gapweave_shaders::matmul::{Bindings, Params};

use super::{DispatchContext, GpuKernel, TILE_SIZE};
use crate::{
    Result,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid},
    },
    kernel::MatMul,
};

impl GpuKernel for MatMul {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let weights = if self.is_transposed { &binder.weights.transposed } else { &binder.weights.values };
        Ok(binder.bind(Bindings {
            source: self.source.into(),
            weights: weights.into(),
            result: self.target.view.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, weights, .. }: &DispatchContext) {
        let layouts = if self.is_transposed { &weights.transposed_layouts } else { &weights.layouts };
        let layout = layouts[self.matrix_index];
        let grid = Grid {
            x: chunk.max_active_row_count().div_ceil(TILE_SIZE),
            y: layout.column_count.div_ceil(TILE_SIZE),
            z: layout.block_count,
        };
        let params = Params {
            source: self.source.to_uniform(),
            result: self.target.view.to_uniform(),
            weights: layout.view.to_uniform(),
            inner_dim: layout.inner_dim as u32,
            column_count: layout.column_count as u32,
            has_bias: (!self.is_transposed).into(),
            apply_relu: self.apply_relu.into(),
            accumulate: self.target.accumulate.into(),
        };
        queue.push(pipeline, grid, chunk, params);
    }
}
