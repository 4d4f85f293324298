//! The host side of `layer_norm.wgsl`.

use gapweave_shaders::layer_norm::{self as shader, Bindings, Params};

use super::{DispatchContext, GpuKernel};
use crate::{
    Result,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid, to_optional_uniform},
    },
    kernel::{LAYER_NORM_EPSILON, LayerNorm},
};

const _: () = assert!(LAYER_NORM_EPSILON == shader::EPSILON);

impl GpuKernel for LayerNorm {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        Ok(binder.bind(Bindings {
            source: self.source.into(),
            output_gradient: self.output_gradient.into(),
            result: self.target.view.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, .. }: &DispatchContext) {
        let params = Params {
            source: self.source.to_uniform(),
            output_gradient: to_optional_uniform(self.output_gradient),
            result: self.target.view.to_uniform(),
            accumulate: self.target.accumulate.into(),
        };
        queue.push(pipeline, Grid::for_elements(chunk.row_count), chunk, params);
    }
}
