//! The host side of each shader: its bindings, its parameters and its grid.
//!
//! Each file corresponds to the file of the same name in `cpu/kernels/`. `gapweave_shaders` generates the `Bindings`
//! and `Params` structs and the constants from the WGSL. The CPU back end must build without that crate, so it declares
//! the constants that it needs, and the files here assert at compile time that both declarations are equal.

pub mod adam;
mod aggregation;
mod density;
mod elementwise;
mod embedding;
pub mod gather;
mod lag_filter;
mod layer_norm;
mod matmul;
mod mixture;
mod recurrence;
pub mod weight_gradient;

use super::{
    binder::{Binder, BoundPipeline},
    chunk::Chunk,
    dispatch::DispatchQueue,
    weights::DeviceWeights,
};
use crate::{Result, StepParams, kernel::Kernel, plan::Plan};

/// The side of the square tile that a workgroup of a matrix product computes.
pub const TILE_SIZE: usize = gapweave_shaders::shared::tile::TILE_SIZE as usize;

/// The state from which a kernel computes its parameters and its grid.
pub struct DispatchContext<'a> {
    pub pipeline: &'a BoundPipeline,
    pub chunk: &'a Chunk,
    pub plan: &'a Plan,
    pub weights: &'a DeviceWeights,
    pub step: &'a StepParams,
}

/// A [`Kernel`] on the GPU.
pub trait GpuKernel {
    /// Binds the kernel's buffers to its shader. The result is reused until the buffers are reallocated.
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline>;

    /// Queues the kernel's dispatches for one chunk in one step.
    fn dispatch(&self, queue: &mut DispatchQueue, context: &DispatchContext);
}

pub fn get_gpu_kernel(kernel: &Kernel) -> &dyn GpuKernel {
    match kernel {
        Kernel::MatMul(kernel) => kernel,
        Kernel::Embedding(kernel) => kernel,
        Kernel::LayerNorm(kernel) => kernel,
        Kernel::Aggregation(kernel) => kernel,
        Kernel::AggregationGradient(kernel) => kernel,
        Kernel::Recurrence(kernel) => kernel,
        Kernel::RecurrenceGradient(kernel) => kernel,
        Kernel::LagFilter(kernel) => kernel,
        Kernel::Elementwise(kernel) => kernel,
        Kernel::Density(kernel) => kernel,
        Kernel::DensityGradient(kernel) => kernel,
        Kernel::Mixture(kernel) => kernel,
        Kernel::AdamInput(kernel) => kernel,
    }
}
