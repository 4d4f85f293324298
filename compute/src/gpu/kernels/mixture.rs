//! The host side of `mixture.wgsl`.

use gapweave_shaders::mixture::{self as shader, Bindings, Params};

use super::{DispatchContext, GpuKernel};
use crate::{
    MIN_MIXTURE_WEIGHT, Result,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid, to_optional_uniform},
    },
    kernel::Mixture,
};

const _: () = assert!(MIN_MIXTURE_WEIGHT == shader::MIN_MIXTURE_WEIGHT);

impl GpuKernel for Mixture {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        Ok(binder.bind(Bindings {
            losses: self.losses.into(),
            raw_weights: self.raw_weights.into(),
            result: self.result.into(),
            loss_gradients: self.loss_gradients.into(),
            weight_gradients: self.weight_gradients.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, .. }: &DispatchContext) {
        let params = Params {
            losses: self.losses.to_uniform(),
            raw_weights: self.raw_weights.to_uniform(),
            result: to_optional_uniform(self.result),
            has_loss_gradient: self.loss_gradients.is_some().into(),
            has_weight_gradient: self.weight_gradients.is_some().into(),
        };
        queue.push(pipeline, Grid::for_elements(chunk.row_count), chunk, params);
    }
}
