//! Device discovery and selection.

use fearless_simd::Level;
use serde::{Deserialize, Serialize};

use crate::{DeviceInfo, DeviceKind, Result, gpu::Gpu, parallel};

/// Below this number of multiply-adds per step, dispatch latency exceeds the time that a GPU saves.
const MIN_GPU_STEP_COST: f64 = 2e8;
/// Below this number of multiply-adds per job, a CPU finishes before a GPU has started and compiled its shaders.
const MIN_GPU_JOB_COST: f64 = 2e11;

/// The device that the user requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "lowercase")]
pub enum DeviceChoice {
    /// A hardware GPU for large jobs, and otherwise the CPU.
    #[default]
    Auto,
    /// Always the CPU.
    #[cfg_attr(feature = "clap", value(help = None))]
    Cpu,
    /// Always a GPU, which may be a software one.
    #[cfg_attr(feature = "clap", value(help = None))]
    Gpu,
}

/// An open device, on which an [`Engine`](crate::Engine) can run.
#[derive(Clone)]
pub enum Device {
    /// The CPU, with the SIMD instruction set to use.
    Cpu(Level),
    /// A GPU. Only a [`DeviceSelector`] opens one.
    Gpu(Gpu),
}

impl Device {
    /// Returns the CPU with its best SIMD instruction set.
    pub fn cpu() -> Self {
        Self::Cpu(Level::new())
    }

    /// Returns the device's type and name.
    pub fn get_info(&self) -> DeviceInfo {
        match self {
            Self::Gpu(gpu) => gpu.get_info().clone(),
            Self::Cpu(level) => {
                let level = format!("{level:?}");
                let instruction_set = level.split('(').next().unwrap_or_default().to_uppercase();
                let thread_count = parallel::get_thread_count();
                let plural_suffix = if thread_count == 1 { "" } else { "s" };
                let name = format!("{instruction_set}, {thread_count} thread{plural_suffix}");
                DeviceInfo { kind: DeviceKind::Cpu, name }
            }
        }
    }
}

/// Selects a device for each stage of a job, and opens the GPU at most once.
pub struct DeviceSelector {
    choice: DeviceChoice,
    gpu: Option<Gpu>,
}

impl DeviceSelector {
    /// Creates a selector. With [`DeviceChoice::Gpu`] it opens the GPU immediately, and fails if it cannot.
    pub async fn new(choice: DeviceChoice) -> Result<Self> {
        Ok(Self { choice, gpu: if choice == DeviceChoice::Gpu { Some(Gpu::open().await?) } else { None } })
    }

    /// Selects the device for `step_count` steps of `step_cost` multiply-adds each.
    pub async fn select(&mut self, step_cost: f64, step_count: usize) -> Device {
        let is_large = step_cost >= MIN_GPU_STEP_COST && step_cost * step_count as f64 >= MIN_GPU_JOB_COST;
        if self.choice == DeviceChoice::Auto && is_large && self.gpu.is_none() {
            self.gpu = Gpu::open().await.ok().filter(|gpu| gpu.get_info().kind == DeviceKind::Gpu);
            if self.gpu.is_none() {
                self.choice = DeviceChoice::Cpu;
            }
        }
        self.gpu.clone().filter(|_| is_large || self.choice == DeviceChoice::Gpu).map_or_else(Device::cpu, Device::Gpu)
    }

    /// Switches permanently to the CPU if [`DeviceChoice::Auto`] has selected a GPU. Returns whether it switched.
    pub fn fall_back_to_cpu(&mut self) -> bool {
        let can_fall_back = self.choice == DeviceChoice::Auto && self.gpu.is_some();
        if can_fall_back {
            *self = Self { choice: DeviceChoice::Cpu, gpu: None };
        }
        can_fall_back
    }

    /// Describes the GPU if any stage selected it, and otherwise the CPU.
    pub fn get_used_device(&self) -> DeviceInfo {
        self.gpu.as_ref().map_or_else(|| Device::cpu().get_info(), |gpu| gpu.get_info().clone())
    }
}

/// Lists the CPU, and then every GPU adapter.
pub async fn list_devices() -> Vec<DeviceInfo> {
    [Device::cpu().get_info()].into_iter().chain(Gpu::list_adapters().await).collect()
}
