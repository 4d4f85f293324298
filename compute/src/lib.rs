//! Gapweave's compute engine: differentiable ops, lowered to a static plan that runs on a CPU or a GPU.
//!
//! A [`Graph`] describes a computation. A plan assigns its tensors to buffers, and lists the kernels of the forward and
//! backward passes. An [`Engine`] runs those kernels over batches of sequences. This crate contains no models.
//!
//! # Features
//!
//! - `gpu` (default) adds the GPU back end. Without it the API is the same, [`list_devices`] lists only the CPU, and
//!   [`DeviceChoice::Gpu`] gives [`Error::NoGpu`].
//! - `clap` and `tsify` derive those crates' traits for the enums that appear in options and summaries.

#![warn(missing_docs)]

mod concurrent;
mod cpu;
mod device;
mod device_info;
mod elementwise_op;
mod engine;
mod error;
#[cfg_attr(not(feature = "gpu"), path = "gpu_disabled.rs")]
mod gpu;
mod graph;
mod kernel;
mod linear_weights;
pub mod parallel;
mod plan;
pub mod sort;
mod span;
mod step;
#[cfg(test)]
mod tests;

pub use concurrent::{Batch, run_concurrently};
pub use cpu::{CpuEngine, run_vectorized};
pub use device::{Device, DeviceChoice, DeviceSelector, list_devices};
pub use device_info::{DeviceInfo, DeviceKind, GpuCounters};
pub use elementwise_op::{ElementwiseOp, MIN_SCALE};
pub use engine::Engine;
pub use error::{Error, Result};
pub use graph::{
    Adjacency, Graph, HEAD_COUNT, Input, Likelihood, MIN_MIXTURE_WEIGHT, Noise, RecurrentCell, Tap, TapWeights, Tensor,
};
pub use linear_weights::LinearWeights;
pub use plan::Mode;
pub use span::{Span, create_span, get_length, pack_spans, sum_lengths};
pub use step::StepParams;
