//! The GPU back end, which runs the WGSL kernels through wgpu within WebGPU's default limits.
//!
//! Inputs, weights and optimiser state stay on the device, and a step is one submission. A batch that exceeds the
//! buffers runs as several chunks of whole sequences, whose weight gradients are summed. An input that exceeds its
//! buffer stays on the host. Each chunk then uploads its rows of that input, and needs its own submission.

mod binder;
mod bound_plan;
mod chunk;
mod context;
mod dispatch;
mod kernels;
mod limits;
mod readback;
mod submission;
mod weights;

use std::mem;

pub use self::context::Gpu;
use self::{
    bound_plan::BoundPlan,
    chunk::{Chunk, Partition, partition_batch},
    dispatch::DispatchQueue,
    kernels::{DispatchContext, TILE_SIZE, adam, gather, get_gpu_kernel, weight_gradient},
    limits::{FLOAT_BYTES, LANE_COUNT, MAX_BINDING_FLOATS, MAX_LOOP_ITERATIONS, MAX_WORKGROUPS_PER_AXIS},
    submission::{Submission, Submitter},
    weights::DeviceWeights,
};
use crate::{GpuCounters, Graph, Input, LinearWeights, Mode, Result, Span, StepParams, plan::Plan};

/// The limit on the total size of a chunk's buffers.
const MAX_CHUNK_BYTES: usize = 1 << 30;
/// The number of rows in a slice of a weight gradient, unless the limit on the slice count requires more.
const ROWS_PER_SLICE: usize = 128;

/// A graph that is compiled for a GPU. [`Engine`](crate::Engine) documents its methods.
pub struct GpuEngine {
    gpu: Gpu,
    plan: Plan,
    weights: DeviceWeights,
    inputs: Vec<InputStorage>,
    /// An input with more floats stays on the host.
    pub(crate) max_resident_float_count: usize,
    pub(crate) max_chunk_row_count: usize,
    /// It is created in the first run, and again only if a chunk or an input exceeds its buffer.
    bound_plan: Option<BoundPlan>,
    /// The number of slices into which the last training step split its weight gradients.
    slice_count: usize,
    submitter: Submitter,
}

/// The loaded rows of an input.
struct InputStorage {
    resident_buffer: wgpu::Buffer,
    /// The values of an input that is too large for `resident_buffer`.
    host_values: Option<Vec<f32>>,
}

impl GpuEngine {
    pub(crate) fn new(gpu: &Gpu, graph: Graph, mode: Mode) -> Result<Self> {
        let plan = Plan::new(graph, mode, LANE_COUNT);
        let weights = DeviceWeights::new(gpu, &plan)?;
        let create_input = |_| Ok(InputStorage { resident_buffer: gpu.create_storage(0)?, host_values: None });
        Ok(Self {
            gpu: gpu.clone(),
            inputs: plan.inputs.iter().map(create_input).collect::<Result<_>>()?,
            max_resident_float_count: MAX_BINDING_FLOATS,
            max_chunk_row_count: compute_max_chunk_row_count(&plan, &weights),
            bound_plan: None,
            slice_count: 1,
            submitter: Submitter::default(),
            plan,
            weights,
        })
    }

    pub(crate) fn load(&mut self, input: Input, values: &[f32]) -> Result<()> {
        let storage = &mut self.inputs[input.index];
        storage.host_values = (values.len() > self.max_resident_float_count).then(|| values.to_vec());
        if storage.host_values.is_some() {
            return Ok(());
        }
        if storage.resident_buffer.size() < size_of_val(values) as u64 {
            storage.resident_buffer = self.gpu.create_storage(values.len())?;
            self.bound_plan = None;
        }
        self.gpu.write_buffer(&storage.resident_buffer, values);
        Ok(())
    }

    pub(crate) fn run(&mut self, batch: &[Span], steps: &[StepParams]) -> Result<()> {
        let batch: &Vec<_> = &batch.iter().flat_map(|&span| self.plan.split_span(span)).collect();
        let Partition { chunks, sequence_table } =
            partition_batch(batch, self.plan.sequences_per_span(), self.max_chunk_row_count)?;
        let Some(max_row_count) = chunks.iter().map(|chunk| chunk.row_count).max() else { return Ok(()) };
        let bound_plan = self.take_bound_plan(max_row_count)?;
        let is_forward_only = steps.is_empty();
        let optimizer = self.weights.optimizer.as_ref().filter(|_| !is_forward_only);
        let is_training = optimizer.is_some();
        if let Some(optimizer) = optimizer {
            assert_eq!(steps.len(), 1, "training takes 1 step per batch");
            self.slice_count = max_row_count.div_ceil(ROWS_PER_SLICE).min(optimizer.max_slice_count);
        }
        let steps = if is_forward_only { &[StepParams::NO_UPDATE] } else { steps };
        let has_host_input = self.inputs.iter().any(|input| input.host_values.is_some());

        let mut submission = Submission::default();
        for (chunk_index, chunk) in chunks.iter().enumerate() {
            if chunk_index > 0 && has_host_input {
                self.submitter.submit(&self.gpu, mem::take(&mut submission), &sequence_table, &bound_plan.output)?;
            }
            self.gather_inputs(&mut submission.queue, &bound_plan, chunk, batch);
            for (step_index, step) in steps.iter().enumerate() {
                // A submission with many steps could exceed the operating system's timeout of about two seconds.
                if step_index > 0 {
                    self.submitter.submit(
                        &self.gpu,
                        mem::take(&mut submission),
                        &sequence_table,
                        &bound_plan.output,
                    )?;
                }
                self.dispatch_kernels(&mut submission.queue, &bound_plan, chunk, step, is_forward_only);
            }
            if is_training {
                let is_last_chunk = chunk_index + 1 == chunks.len();
                self.dispatch_training(&mut submission.queue, &bound_plan, chunk, &steps[0], is_last_chunk);
            }
            submission.push_output_copy(chunk.row_count * self.plan.output.stride);
        }
        self.submitter.submit(&self.gpu, submission, &sequence_table, &bound_plan.output)?;
        self.bound_plan = Some(bound_plan);
        Ok(())
    }

    pub(crate) async fn take_output(&mut self) -> Result<Vec<f32>> {
        self.submitter.readback.take_rows(&self.gpu, self.plan.output).await
    }

    pub(crate) fn get_counters(&self) -> GpuCounters {
        self.submitter.counters
    }

    pub(crate) async fn read_weights(&self) -> Result<Vec<LinearWeights>> {
        self.read_trainable(&self.weights.values).await
    }

    pub(crate) async fn take_snapshot(&self) -> Result<[Vec<LinearWeights>; 3]> {
        let optimizer = self.weights.get_optimizer();
        Ok([
            self.read_weights().await?,
            self.read_trainable(&optimizer.first_moments).await?,
            self.read_trainable(&optimizer.second_moments).await?,
        ])
    }

    pub(crate) fn restore_snapshot(&mut self, [weights, first_moments, second_moments]: &[Vec<LinearWeights>; 3]) {
        let trainable = self.plan.parameters.iter_mut().filter(|parameter| parameter.is_trainable);
        trainable.zip(weights).for_each(|(parameter, matrix)| parameter.matrix.clone_from(matrix));
        self.weights = DeviceWeights::new(&self.gpu, &self.plan).expect("the same shapes have already been uploaded");
        self.bound_plan = None;
        let optimizer = self.weights.get_optimizer();
        for (buffer, moments) in
            [(&optimizer.first_moments, first_moments), (&optimizer.second_moments, second_moments)]
        {
            let padded: Vec<_> = moments.iter().flat_map(|matrix| matrix.to_padded(LANE_COUNT)).collect();
            self.gpu.write_buffer(buffer, &padded);
        }
    }

    #[cfg(test)]
    pub(crate) async fn read_gradients(&self) -> Result<Vec<LinearWeights>> {
        let (buffer, weight_count) = (&self.weights.get_optimizer().partial_gradients, self.weights.trainable_count);
        let slices = self.gpu.read_storage(buffer, self.slice_count * weight_count).await?;
        let sums: Vec<f32> =
            (0..weight_count).map(|index| slices[index..].iter().step_by(weight_count).sum()).collect();
        Ok(self.weights.unpack_trainable(&self.plan, &sums))
    }

    /// Reads a buffer that has the layout of the trainable weights.
    async fn read_trainable(&self, buffer: &wgpu::Buffer) -> Result<Vec<LinearWeights>> {
        let padded = self.gpu.read_storage(buffer, self.weights.trainable_count).await?;
        Ok(self.weights.unpack_trainable(&self.plan, &padded))
    }

    /// Takes the cached [`BoundPlan`] if it can hold `row_count` rows, and otherwise creates one.
    fn take_bound_plan(&mut self, row_count: usize) -> Result<BoundPlan> {
        if let Some(bound_plan) = self.bound_plan.take().filter(|bound_plan| bound_plan.row_capacity >= row_count) {
            return Ok(bound_plan);
        }
        // The row count of a ragged batch varies between steps, so the buffers get 25% spare capacity.
        let row_capacity = self.max_chunk_row_count.min(row_count + row_count / 4);
        let resident_inputs = self.inputs.iter().map(|input| &input.resident_buffer);
        BoundPlan::new(&self.gpu, &self.plan, &self.weights, resident_inputs, row_capacity)
    }

    /// Queues a gather for each resident input, and uploads the chunk's rows of each host input.
    fn gather_inputs(&self, queue: &mut DispatchQueue, bound_plan: &BoundPlan, chunk: &Chunk, batch: &[Span]) {
        for ((bound_input, &view), storage) in bound_plan.inputs.iter().zip(&self.plan.inputs).zip(&self.inputs) {
            let Some(host_values) = &storage.host_values else {
                gather::dispatch(queue, &bound_input.gather, chunk, view);
                continue;
            };
            let mut padded = vec![0.0_f32; chunk.row_count * view.stride];
            let rows = batch[chunk.first_sequence..][..chunk.sequence_count].iter().copied().flatten();
            for (row, padded_row) in rows.zip(padded.chunks_exact_mut(view.stride)) {
                padded_row[..view.width].copy_from_slice(&host_values[row * view.width..][..view.width]);
            }
            self.gpu.write_buffer(&bound_input.buffer, &padded);
        }
    }

    fn dispatch_kernels(
        &self,
        queue: &mut DispatchQueue,
        bound_plan: &BoundPlan,
        chunk: &Chunk,
        step: &StepParams,
        is_forward_only: bool,
    ) {
        let Self { plan, weights, .. } = self;
        plan.for_each_kernel(is_forward_only, chunk.max_length, |kernel_index, scan_position| {
            let (pipeline, chunk) = (&bound_plan.kernels[kernel_index], &Chunk { scan_position, ..*chunk });
            let context = DispatchContext { pipeline, chunk, plan, weights, step };
            get_gpu_kernel(&plan.kernels[kernel_index]).dispatch(queue, &context);
        });
    }

    /// Queues the chunk's weight gradients and, after the last chunk, the AdamW update.
    fn dispatch_training(
        &self,
        queue: &mut DispatchQueue,
        bound_plan: &BoundPlan,
        chunk: &Chunk,
        step: &StepParams,
        is_last_chunk: bool,
    ) {
        let Self { plan, weights, .. } = self;
        let create_context = |pipeline| DispatchContext { pipeline, chunk, plan, weights, step };
        for (pipeline, kernel) in bound_plan.weight_gradients.iter().zip(&plan.weight_gradients) {
            weight_gradient::dispatch(queue, &create_context(pipeline), kernel, self.slice_count);
        }
        if let Some(pipeline) = bound_plan.adam_weights.as_ref().filter(|_| is_last_chunk) {
            adam::dispatch_weight_update(queue, &create_context(pipeline), self.slice_count);
        }
    }
}

fn compute_max_chunk_row_count(plan: &Plan, weights: &DeviceWeights) -> usize {
    let max_stride = plan.buffer_strides.iter().max().expect("a plan has an output buffer");
    let binding_limit = MAX_BINDING_FLOATS / max_stride;
    let memory_limit = MAX_CHUNK_BYTES / FLOAT_BYTES / plan.total_stride();
    let loop_limit = weights.optimizer.as_ref().map_or(usize::MAX, |state| state.max_slice_count * MAX_LOOP_ITERATIONS);
    let grid_limit = TILE_SIZE * MAX_WORKGROUPS_PER_AXIS;
    binding_limit.min(memory_limit).min(loop_limit).min(grid_limit)
}
