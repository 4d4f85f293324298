//! A plan whose buffers are allocated, and whose kernels are bound to them.

use super::{
    binder::{Binder, BoundPipeline},
    context::Gpu,
    kernels::{adam, gather, get_gpu_kernel, weight_gradient},
    weights::DeviceWeights,
};
use crate::{Result, plan::Plan};

pub struct BoundPlan {
    /// The number of rows in each buffer.
    pub row_capacity: usize,
    pub inputs: Vec<BoundInput>,
    /// One pipeline for each of [`Plan::kernels`].
    pub kernels: Vec<BoundPipeline>,
    /// One pipeline for each of [`Plan::weight_gradients`].
    pub weight_gradients: Vec<BoundPipeline>,
    /// This is `None` if the plan trains no matrix.
    pub adam_weights: Option<BoundPipeline>,
    pub output: wgpu::Buffer,
}

pub struct BoundInput {
    pub gather: BoundPipeline,
    /// The buffer that `gather` writes.
    pub buffer: wgpu::Buffer,
}

impl BoundPlan {
    pub fn new<'a>(
        gpu: &Gpu,
        plan: &Plan,
        weights: &DeviceWeights,
        resident_inputs: impl Iterator<Item = &'a wgpu::Buffer>,
        row_capacity: usize,
    ) -> Result<Self> {
        let binder = &Binder::new(gpu, plan, weights, row_capacity)?;
        let bind_input = |(&view, resident_input)| BoundInput {
            gather: gather::bind(binder, resident_input, view),
            buffer: binder.get_buffer(view).clone(),
        };
        Ok(Self {
            row_capacity,
            inputs: plan.inputs.iter().zip(resident_inputs).map(bind_input).collect(),
            kernels: plan.kernels.iter().map(|kernel| get_gpu_kernel(kernel).bind(binder)).collect::<Result<_>>()?,
            weight_gradients: plan
                .weight_gradients
                .iter()
                .map(|kernel| weight_gradient::bind(binder, kernel))
                .collect(),
            adam_weights: weights.optimizer.as_ref().map(|optimizer| adam::bind_weight_update(binder, optimizer)),
            output: binder.get_buffer(plan.output).clone(),
        })
    }
}
