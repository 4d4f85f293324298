//! The `gpu` module of a build without the `gpu` feature.
//!
//! Its types are uninhabited. `Device` and `Engine` therefore keep their variants, but no GPU code is compiled.

use crate::{DeviceInfo, Error, GpuCounters, Graph, Input, LinearWeights, Mode, Result, Span, StepParams};

/// A GPU, which this build cannot open.
#[derive(Clone)]
pub enum Gpu {}

impl Gpu {
    pub(crate) async fn list_adapters() -> Vec<DeviceInfo> {
        vec![]
    }

    pub(crate) async fn open() -> Result<Self> {
        Err(Error::NoGpu)
    }

    pub(crate) fn get_info(&self) -> &DeviceInfo {
        match *self {}
    }
}

/// A GPU engine, which this build cannot create.
pub enum GpuEngine {}

impl GpuEngine {
    pub(crate) fn new(gpu: &Gpu, _: Graph, _: Mode) -> Result<Self> {
        match *gpu {}
    }

    pub(crate) fn load(&mut self, _: Input, _: &[f32]) -> Result<()> {
        match *self {}
    }

    pub(crate) fn run(&mut self, _: &[Span], _: &[StepParams]) -> Result<()> {
        match *self {}
    }

    pub(crate) async fn take_output(&mut self) -> Result<Vec<f32>> {
        match *self {}
    }

    pub(crate) fn get_counters(&self) -> GpuCounters {
        match *self {}
    }

    pub(crate) async fn read_weights(&self) -> Result<Vec<LinearWeights>> {
        match *self {}
    }

    pub(crate) async fn take_snapshot(&self) -> Result<[Vec<LinearWeights>; 3]> {
        match *self {}
    }

    pub(crate) fn restore_snapshot(&mut self, _: &[Vec<LinearWeights>; 3]) {
        match *self {}
    }

    #[cfg(test)]
    pub(crate) async fn read_gradients(&self) -> Result<Vec<LinearWeights>> {
        match *self {}
    }
}
