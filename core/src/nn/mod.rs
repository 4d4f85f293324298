//! Building blocks that several neural models share.

mod parameters;
mod resampling;
mod schedule;

pub use parameters::{NamedParameters, ParameterSpec};
pub use resampling::ParticleWeights;
pub use schedule::{CosineSchedule, Warmup};
