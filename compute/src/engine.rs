//! The common interface of the CPU and GPU back ends.

use crate::{
    CpuEngine, Device, GpuCounters, Graph, Input, LinearWeights, Mode, Result, Span, StepParams, gpu::GpuEngine,
};

/// A graph that is compiled for a device.
///
/// Load the inputs, and then run batches. A run may only queue its work: the output rows stay on the device until
/// [`Self::take_output`] reads them.
pub enum Engine {
    /// An engine on the CPU.
    Cpu(Box<CpuEngine>),
    /// An engine on a GPU.
    Gpu(Box<GpuEngine>),
}

impl Engine {
    /// Compiles `graph` for `device`. Fails if the weights exceed a GPU's buffer limit.
    pub fn new(device: &Device, graph: Graph, mode: Mode) -> Result<Self> {
        Ok(match device {
            Device::Cpu(level) => Self::Cpu(Box::new(CpuEngine::with_level(*level, graph, mode))),
            Device::Gpu(gpu) => Self::Gpu(GpuEngine::new(gpu, graph, mode).map(Box::new)?),
        })
    }

    /// Replaces the resident rows of `input` with the row-major `values`.
    pub fn load(&mut self, input: Input, values: &[f32]) -> Result<()> {
        match self {
            Self::Cpu(engine) => engine.load(input, values),
            Self::Gpu(engine) => engine.load(input, values)?,
        }
        Ok(())
    }

    /// Gathers the rows of `batch` and runs each of `steps` on them. If `steps` is empty, only the forward pass runs.
    ///
    /// # Panics
    ///
    /// Panics if an engine in [`Mode::Train`] gets more than one step.
    pub fn run(&mut self, batch: &[Span], steps: &[StepParams]) -> Result<()> {
        match self {
            Self::Cpu(engine) => engine.run(batch, steps),
            Self::Gpu(engine) => engine.run(batch, steps)?,
        }
        Ok(())
    }

    /// Returns the output rows of every run since the previous call, in order.
    pub async fn take_output(&mut self) -> Result<Vec<f32>> {
        match self {
            Self::Cpu(engine) => Ok(engine.take_output()),
            Self::Gpu(engine) => engine.take_output().await,
        }
    }

    /// Returns the work submitted so far, or `None` on the CPU.
    pub fn get_gpu_counters(&self) -> Option<GpuCounters> {
        match self {
            Self::Cpu(_) => None,
            Self::Gpu(engine) => Some(engine.get_counters()),
        }
    }

    /// Returns the trainable matrices, in the order in which they were added to the graph.
    pub async fn read_weights(&self) -> Result<Vec<LinearWeights>> {
        match self {
            Self::Cpu(engine) => Ok(engine.read_weights()),
            Self::Gpu(engine) => engine.read_weights().await,
        }
    }

    /// Returns the training state: the weights as in [`Self::read_weights`], then AdamW's first and second moments.
    pub async fn take_snapshot(&self) -> Result<[Vec<LinearWeights>; 3]> {
        match self {
            Self::Cpu(engine) => Ok(engine.take_snapshot()),
            Self::Gpu(engine) => engine.take_snapshot().await,
        }
    }

    /// Restores a [`Self::take_snapshot`] of the same graph, which may come from any device.
    pub fn restore_snapshot(&mut self, snapshot: &[Vec<LinearWeights>; 3]) {
        match self {
            Self::Cpu(engine) => engine.restore_snapshot(snapshot),
            Self::Gpu(engine) => engine.restore_snapshot(snapshot),
        }
    }

    /// Returns the gradients of the last training step, in the order of [`Self::read_weights`].
    #[cfg(test)]
    pub(crate) async fn read_gradients(&self) -> Result<Vec<LinearWeights>> {
        match self {
            Self::Cpu(engine) => Ok(engine.read_gradients()),
            Self::Gpu(engine) => engine.read_gradients().await,
        }
    }
}
