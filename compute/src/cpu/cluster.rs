//! Runs a plan that has an adjacency on one cluster.
//!
//! A cluster's buffers are many times the size of the L2 cache. Its sequences are therefore split into small shards,
//! and each [`Segment`] runs on one shard after another. The shards take turns with the segment's local buffers, and
//! the weight gradients are summed while those are in the cache.

use std::mem;

use fearless_simd::dispatch;

use super::{
    aligned::AlignedBuffer,
    executor::Executor,
    kernels::aggregation::{self, Cluster},
    optimizer::accumulate_gradients,
    shard::Shard,
};
use crate::{Span, StepParams, get_length, kernel::Kernel, plan::Segment};

/// The number of sequences in a shard. It is the height of AVX2's tile, which the recurrent kernels then fill.
const SHARD_SEQUENCE_COUNT: usize = 6;

/// One thread's buffers.
#[derive(Default)]
pub struct ClusterWorker {
    shards: Vec<Shard>,
    /// The local buffers of every segment, by buffer index.
    local_buffers: Vec<AlignedBuffer>,
    packing_buffer: AlignedBuffer,
    /// The gradients of the last cluster, in the layout of each panel.
    pub gradients: Vec<AlignedBuffer>,
}

/// One span of a batch, and its slice of the output.
pub struct ClusterJob<'a> {
    pub span: Span,
    /// The number of the batch's rows in earlier spans.
    pub first_row: usize,
    pub output: &'a mut [f32],
}

impl ClusterWorker {
    /// Runs the whole plan or, without a `step`, only its forward pass.
    pub fn run(&mut self, executor: &Executor, segments: &[Segment], job: ClusterJob, step: Option<&StepParams>) {
        let (plan, panels) = (&executor.plan, &executor.weights.panels);
        let sequences: Vec<_> = plan.split_span(job.span).collect();
        let shard_row_count = SHARD_SEQUENCE_COUNT * get_length(sequences[0]);
        let mut is_local = vec![false; plan.buffer_strides.len()];
        segments.iter().flat_map(|segment| &segment.local_buffers).for_each(|&index| is_local[index] = true);
        Shard::grow_buffers(&mut self.local_buffers, plan, shard_row_count, |index| is_local[index]);
        self.shards.resize_with(sequences.len().div_ceil(SHARD_SEQUENCE_COUNT), Shard::default);
        for (index, (shard, sequences)) in
            self.shards.iter_mut().zip(sequences.chunks(SHARD_SEQUENCE_COUNT)).enumerate()
        {
            Shard::grow_buffers(&mut shard.buffers, plan, shard_row_count, |index| !is_local[index]);
            shard.gather(plan, &executor.resident_inputs, sequences, job.first_row + index * shard_row_count);
        }
        if step.is_some() {
            self.gradients.resize_with(panels.len(), AlignedBuffer::default);
            for (gradients, panel) in self.gradients.iter_mut().zip(panels) {
                gradients.grow_to(panel.values.len());
                gradients.fill(0.0);
            }
        }

        let kernel_count = if step.is_some() { plan.kernels.len() } else { plan.forward_kernel_count };
        for segment in segments.iter().filter(|segment| segment.kernel_range.start < kernel_count) {
            let kernels = &plan.kernels[segment.kernel_range.start..segment.kernel_range.end.min(kernel_count)];
            for index in 0..self.shards.len() {
                self.swap_local_buffers(segment, index);
                kernels.iter().for_each(|kernel| self.run_kernel(executor, kernel, index, step));
                if step.is_some() {
                    self.accumulate_gradients(executor, segment, index);
                }
                self.swap_local_buffers(segment, index);
            }
        }
        for (shard, output) in self.shards.iter().zip(job.output.chunks_mut(shard_row_count * plan.output.width)) {
            shard.copy_output(plan.output, output);
        }
    }

    fn swap_local_buffers(&mut self, segment: &Segment, shard_index: usize) {
        for &index in &segment.local_buffers {
            mem::swap(&mut self.shards[shard_index].buffers[index], &mut self.local_buffers[index]);
        }
    }

    fn run_kernel(&mut self, executor: &Executor, kernel: &Kernel, shard_index: usize, step: Option<&StepParams>) {
        let target_index = match kernel {
            Kernel::Aggregation(kernel) => kernel.target.view.buffer_index,
            Kernel::AggregationGradient(kernel) => kernel.target.view.buffer_index,
            _ => {
                return executor.run_kernel(
                    kernel,
                    step.unwrap_or(&StepParams::NO_UPDATE),
                    &mut self.shards[shard_index],
                );
            }
        };
        let mut target = mem::take(&mut self.shards[shard_index].buffers[target_index]);
        let (edge_lists, shard) = (&executor.weights.edge_lists, &self.shards[shard_index]);
        let cluster = Cluster { shards: &self.shards, shard, edge_lists };
        dispatch!(executor.level, simd => aggregation::run(simd, kernel, cluster, &mut target));
        self.shards[shard_index].buffers[target_index] = target;
    }

    fn accumulate_gradients(&mut self, executor: &Executor, segment: &Segment, shard_index: usize) {
        let (Executor { level, plan, weights, .. }, shard) = (executor, &self.shards[shard_index]);
        for kernel in
            plan.weight_gradients.iter().filter(|kernel| segment.trained_matrices.contains(&kernel.matrix_index))
        {
            let panels = weights.panels.iter().zip(&mut self.gradients);
            for (panel, gradients) in panels.filter(|(panel, _)| panel.matrix_index == kernel.matrix_index) {
                accumulate_gradients(*level, kernel, panel, shard, &mut self.packing_buffer, gradients);
            }
        }
    }
}
