//! The sizes that WebGPU's default limits and the shaders impose.

use gapweave_shaders::shared::chunk;

use crate::{Error, Result};

pub const FLOAT_BYTES: usize = size_of::<f32>();
/// The number of columns that a shader reads at once.
pub const LANE_COUNT: usize = chunk::VECTOR_WIDTH as usize;
/// The number of floats in the largest storage binding that WebGPU allows by default.
pub const MAX_BINDING_FLOATS: usize = (128 << 20) / FLOAT_BYTES;
/// The size of one dispatch's uniforms, which is WebGPU's default alignment of dynamic offsets.
pub const UNIFORM_SLOT_BYTES: usize = 256;
pub const MAX_WORKGROUPS_PER_AXIS: usize = 65_535;
/// The limit on one invocation's loop iterations. Mesa's software driver silently ends an invocation after 65,535, and
/// short dispatches also keep a desktop responsive.
pub const MAX_LOOP_ITERATIONS: usize = 32_768;

/// Fails with [`Error::TooLargeForGpu`] if `actual` exceeds `maximum`.
pub fn check_limit(quantity: &'static str, actual: usize, maximum: usize) -> Result<()> {
    if actual > maximum { Err(Error::TooLargeForGpu { quantity, actual, maximum }) } else { Ok(()) }
}
