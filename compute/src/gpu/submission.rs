//! Encodes queued dispatches and output copies, and submits them to the GPU.

use std::ops::Range;

use gapweave_shaders::shared::chunk::Sequence;

use super::{
    context::Gpu,
    dispatch::{Dispatch, DispatchQueue},
    limits::{FLOAT_BYTES, UNIFORM_SLOT_BYTES},
    readback::Readback,
};
use crate::{GpuCounters, Result};

/// The work of one queue submission.
#[derive(Default)]
pub struct Submission {
    pub queue: DispatchQueue,
    output_copies: Vec<OutputCopy>,
}

struct OutputCopy {
    /// The number of dispatches that run before the copy.
    dispatch_count: usize,
    byte_count: usize,
}

impl Submission {
    /// Queues a copy of the first `float_count` floats of the output buffer, after the dispatches queued so far.
    pub fn push_output_copy(&mut self, float_count: usize) {
        let (dispatch_count, byte_count) = (self.queue.dispatches.len(), float_count * FLOAT_BYTES);
        self.output_copies.push(OutputCopy { dispatch_count, byte_count });
    }
}

/// The state that an engine reuses between submissions.
#[derive(Default)]
pub struct Submitter {
    /// It is created for the first submission, and again when one of its buffers is too small.
    shared_group: Option<SharedBindGroup>,
    pub readback: Readback,
    pub counters: GpuCounters,
}

impl Submitter {
    pub fn submit(
        &mut self,
        gpu: &Gpu,
        submission: Submission,
        sequence_table: &[Sequence],
        output: &wgpu::Buffer,
    ) -> Result<()> {
        let DispatchQueue { dispatches, uniform_bytes } = &submission.queue;
        let shared_group = match self.shared_group.take() {
            Some(group) if group.has_capacity(uniform_bytes, sequence_table) => group,
            _ => SharedBindGroup::new(gpu, uniform_bytes, sequence_table)?,
        };
        gpu.write_buffer(&shared_group.uniforms, uniform_bytes);
        gpu.write_buffer(&shared_group.sequence_table, sequence_table);

        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let mut encoded_count = 0;
        for OutputCopy { dispatch_count, byte_count } in submission.output_copies {
            encode_pass(&mut encoder, &shared_group.bind_group, dispatches, encoded_count..dispatch_count);
            encoded_count = dispatch_count;
            self.readback.append(gpu, &mut encoder, output, byte_count);
            self.counters.bytes_read += byte_count;
        }
        encode_pass(&mut encoder, &shared_group.bind_group, dispatches, encoded_count..dispatches.len());
        gpu.queue.submit([encoder.finish()]);
        self.shared_group = Some(shared_group);
        self.counters.dispatch_count += dispatches.len();
        self.counters.submission_count += 1;
        Ok(())
    }
}

/// Encodes `dispatches[index_range]` as one compute pass, unless the range is empty.
fn encode_pass(
    encoder: &mut wgpu::CommandEncoder,
    shared_group: &wgpu::BindGroup,
    dispatches: &[Dispatch],
    index_range: Range<usize>,
) {
    if index_range.is_empty() {
        return;
    }
    let mut pass = encoder.begin_compute_pass(&Default::default());
    for index in index_range {
        let Dispatch { pipeline, grid } = &dispatches[index];
        pass.set_pipeline(&pipeline.pipeline);
        pass.set_bind_group(0, shared_group, &[(index * UNIFORM_SLOT_BYTES) as u32]);
        pass.set_bind_group(1, &pipeline.bind_group, &[]);
        pass.dispatch_workgroups(grid.x as u32, grid.y as u32, grid.z as u32);
    }
}

/// Bind group 0 and its buffers.
struct SharedBindGroup {
    bind_group: wgpu::BindGroup,
    uniforms: wgpu::Buffer,
    sequence_table: wgpu::Buffer,
}

impl SharedBindGroup {
    /// Allocates buffers that are twice as large as these contents, so that later submissions can reuse them.
    fn new(gpu: &Gpu, uniform_bytes: &[u8], sequences: &[Sequence]) -> Result<Self> {
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let uniforms = gpu.create_buffer(2 * uniform_bytes.len(), usage);
        let sequence_table = gpu.create_storage(2 * size_of_val(sequences) / FLOAT_BYTES)?;
        let size = wgpu::BufferSize::new(UNIFORM_SLOT_BYTES as u64);
        let uniform_slot = wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &uniforms, offset: 0, size });
        let bind_group = gpu.create_bind_group(&gpu.shared_layout, [uniform_slot, sequence_table.as_entire_binding()]);
        Ok(Self { bind_group, uniforms, sequence_table })
    }

    fn has_capacity(&self, uniform_bytes: &[u8], sequences: &[Sequence]) -> bool {
        self.uniforms.size() >= uniform_bytes.len() as u64
            && self.sequence_table.size() >= size_of_val(sequences) as u64
    }
}
