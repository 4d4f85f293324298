//! Queued dispatches and their uniforms.

use bytemuck::NoUninit;
use gapweave_shaders::shared::chunk::{self as shader, CHUNK_OFFSET, ELEMENT_WORKGROUP_SIZE, PARAMS_OFFSET};

use super::{
    binder::BoundPipeline,
    chunk::Chunk,
    limits::{MAX_WORKGROUPS_PER_AXIS, UNIFORM_SLOT_BYTES},
};
use crate::kernel::View;

/// The number of workgroups on each axis.
#[derive(Clone, Copy)]
pub struct Grid {
    pub x: usize,
    pub y: usize,
    pub z: usize,
}

impl Grid {
    /// Creates the grid of a kernel that has one invocation per element, and calls `get_element_index`.
    pub fn for_elements(element_count: usize) -> Self {
        let workgroup_count = element_count.div_ceil(ELEMENT_WORKGROUP_SIZE as usize);
        let y = workgroup_count.div_ceil(MAX_WORKGROUPS_PER_AXIS);
        Self { x: workgroup_count.div_ceil(y), y, z: 1 }
    }
}

pub struct Dispatch {
    pub pipeline: BoundPipeline,
    pub grid: Grid,
}

/// The dispatches of one submission, before they are encoded.
#[derive(Default)]
pub struct DispatchQueue {
    pub dispatches: Vec<Dispatch>,
    /// The shaders' `Uniforms` for each dispatch, [`UNIFORM_SLOT_BYTES`] apart.
    pub uniform_bytes: Vec<u8>,
}

impl DispatchQueue {
    /// Queues a dispatch. `params` must be the generated `Params` struct of the pipeline's shader.
    pub fn push<P: NoUninit>(&mut self, pipeline: &BoundPipeline, grid: Grid, chunk: &Chunk, params: P) {
        const { assert!(PARAMS_OFFSET + size_of::<P>() <= UNIFORM_SLOT_BYTES) };
        self.dispatches.push(Dispatch { pipeline: pipeline.clone(), grid });
        let slot_start = self.uniform_bytes.len();
        self.uniform_bytes.resize(slot_start + UNIFORM_SLOT_BYTES, 0);
        self.write_uniform(slot_start + CHUNK_OFFSET, chunk.to_uniforms());
        self.write_uniform(slot_start + PARAMS_OFFSET, params);
    }

    fn write_uniform(&mut self, offset: usize, value: impl NoUninit) {
        let bytes = bytemuck::bytes_of(&value);
        self.uniform_bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl View {
    /// Converts to the shaders' `View`. A wrapped offset is truncated, and therefore also wraps in 32 bits.
    pub(super) fn to_uniform(self) -> shader::View {
        let Self { offset, stride, width, pitch, .. } = self;
        shader::View { offset: offset as u32, stride: stride as u32, width: width as u32, pitch: pitch as u32 }
    }
}

/// Converts `None` to a view of width 0, which the shaders treat as absent.
pub fn to_optional_uniform(view: Option<View>) -> shader::View {
    view.unwrap_or_default().to_uniform()
}
