//! Descriptions of devices, and counters of their work.

use serde::Serialize;

/// The type of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// A hardware GPU.
    Gpu,
    /// A GPU that the CPU emulates. It runs the shaders correctly, but slowly.
    SoftwareGpu,
}

/// A device's type and name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "tsify", derive(tsify::Tsify))]
pub struct DeviceInfo {
    /// The type of the device.
    pub kind: DeviceKind,
    /// A CPU's instruction set and thread count, or a GPU's adapter name and graphics API.
    pub name: String,
}

/// The work that an engine has submitted to its GPU.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GpuCounters {
    /// The number of kernel dispatches.
    pub dispatch_count: usize,
    /// The number of queue submissions.
    pub submission_count: usize,
    /// The number of output bytes copied for the host to read.
    pub bytes_read: usize,
}
