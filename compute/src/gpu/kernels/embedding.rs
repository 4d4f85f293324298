//! The host side of `embedding.wgsl`.

use gapweave_shaders::embedding::{Bindings, Params};

use super::{DispatchContext, GpuKernel};
use crate::{
    Result,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid},
        limits::LANE_COUNT,
    },
    kernel::Embedding,
};

impl GpuKernel for Embedding {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let weights = (&binder.weights.values).into();
        Ok(binder.bind(Bindings { indices: self.indices.into(), weights, result: self.result.into() }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, weights, .. }: &DispatchContext) {
        let layout = weights.layouts[self.matrix_index];
        let params = Params {
            indices: self.indices.to_uniform(),
            weights: layout.view.to_uniform(),
            result: self.result.to_uniform(),
            bias_row: layout.inner_dim as u32,
        };
        queue.push(pipeline, Grid::for_elements(chunk.row_count * self.result.pitch / LANE_COUNT), chunk, params);
    }
}
