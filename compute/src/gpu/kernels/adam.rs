//! The host side of `adam_input.wgsl` and `adam_weights.wgsl`.

use gapweave_shaders::{adam_input, adam_weights, shared::adam::AdamCoefficients};

use super::{DispatchContext, GpuKernel};
use crate::{
    Result, StepParams,
    gpu::{
        binder::{Binder, BoundPipeline},
        dispatch::{DispatchQueue, Grid},
        weights::OptimizerState,
    },
    kernel::AdamInput,
};

impl GpuKernel for AdamInput {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        Ok(binder.bind(adam_input::Bindings {
            gradients: self.gradients.into(),
            values: self.values.into(),
            first_moments: self.first_moments.into(),
            second_moments: self.second_moments.into(),
            update_mask: self.update_mask.into(),
        }))
    }

    fn dispatch(&self, queue: &mut DispatchQueue, &DispatchContext { pipeline, chunk, step, .. }: &DispatchContext) {
        let params = adam_input::Params { adam: compute_coefficients(step), stride: self.values.stride as u32 };
        queue.push(pipeline, Grid::for_elements(chunk.row_count * self.values.stride), chunk, params);
    }
}

pub fn bind_weight_update(binder: &Binder, optimizer: &OptimizerState) -> BoundPipeline {
    binder.bind(adam_weights::Bindings {
        gradients: (&optimizer.partial_gradients).into(),
        values: (&binder.weights.values).into(),
        first_moments: (&optimizer.first_moments).into(),
        second_moments: (&optimizer.second_moments).into(),
        transpose_indices: (&optimizer.transpose_indices).into(),
        transposed: (&binder.weights.transposed).into(),
    })
}

/// Updates every trainable weight with the sum of the first `slice_count` slices of its gradient.
pub fn dispatch_weight_update(queue: &mut DispatchQueue, context: &DispatchContext, slice_count: usize) {
    let &DispatchContext { pipeline, chunk, weights, step, .. } = context;
    let params = adam_weights::Params {
        adam: compute_coefficients(step),
        weight_count: weights.trainable_count as u32,
        slice_count: slice_count as u32,
    };
    queue.push(pipeline, Grid::for_elements(weights.trainable_count), chunk, params);
}

fn compute_coefficients(step: &StepParams) -> AdamCoefficients {
    let adam = step.compute_adam_coefficients();
    AdamCoefficients {
        step_size: adam.step_size,
        epsilon: adam.epsilon,
        decay_factor: adam.decay_factor,
        l2_penalty: adam.l2_penalty,
        loss_scale: adam.loss_scale,
        beta1: adam.beta1,
        beta2: adam.beta2,
        is_first_step: adam.is_first_step.into(),
    }
}
