//! The CPU back end. One source serves AVX-512, AVX2, SSE, NEON and WebAssembly SIMD, selected at run time.
//!
//! A batch is partitioned into shards of whole sequences, and each thread runs all kernels on a shard without
//! synchronisation. Only weight gradients combine sequences. After each round of shards, the threads divide the
//! matrices' panels among them, and each adds that round's rows to its panel in batch order. A plan with an
//! adjacency gives each thread whole clusters instead; see [`cluster`].

mod aligned;
mod cluster;
mod executor;
mod kernels;
mod math;
mod optimizer;
mod panel;
mod shard;
mod tile;
mod weights;

use std::mem;

use fearless_simd::{Level, Simd, dispatch};

use self::{
    aligned::AlignedBuffer,
    cluster::{ClusterJob, ClusterWorker},
    executor::Executor,
    optimizer::PanelOptimizer,
    shard::Shard,
    weights::PackedWeights,
};
use crate::{
    Graph, Input, LinearWeights, Mode, Span, StepParams, create_span, get_length, parallel,
    plan::{Plan, Segment},
    sum_lengths,
};

/// The limit on the size of a shard's buffers, unless a single sequence needs more.
const MAX_SHARD_BYTES: usize = 64 << 20;
/// A shard gets one sequence for this many bytes of weights, within the two limits below.
const WEIGHT_BYTES_PER_SHARD_SEQUENCE: usize = 128 << 10;
const MIN_SHARD_SEQUENCE_COUNT: usize = 8;
const MAX_SHARD_SEQUENCE_COUNT: usize = 32;
/// A shard of short sequences gets more of them, until it has about this many rows.
const MIN_SHARD_ROW_COUNT: usize = 512;

/// Runs `kernel` compiled for the best SIMD instruction set of this CPU. It and the functions that it calls must be
/// `#[inline(always)]`.
#[inline(always)]
pub fn run_vectorized<R>(kernel: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), simd => simd.vectorize(kernel))
}

/// A graph that is compiled for the CPU. Unlike those of [`Engine`](crate::Engine), its methods are synchronous and
/// return no errors.
pub struct CpuEngine {
    executor: Executor,
    /// The optimiser of each panel, if that panel is trained.
    optimizers: Vec<Option<PanelOptimizer>>,
    /// One shard for each thread.
    shards: Vec<Shard>,
    /// One scratch buffer for each thread, for the weight gradient kernel.
    packing_buffers: Vec<AlignedBuffer>,
    /// One worker for each thread, and the segments that they run, if the plan has an adjacency.
    cluster_workers: Vec<ClusterWorker>,
    segments: Vec<Segment>,
    /// The partition of the current batch.
    partition: Vec<ShardRange>,
    output: Vec<f32>,
}

/// The part of a batch that one shard processes.
struct ShardRange {
    /// Indices into the batch's spans.
    sequence_range: Span,
    /// The number of the batch's rows in earlier shards.
    first_row: usize,
}

/// The inputs of a [`ShardRange`], and its slice of the output.
struct ShardJob<'a> {
    spans: &'a [Span],
    first_row: usize,
    output: &'a mut [f32],
}

impl ShardJob<'_> {
    fn run(self, executor: &Executor, shard: &mut Shard, steps: &[StepParams]) {
        Shard::grow_buffers(&mut shard.buffers, &executor.plan, sum_lengths(self.spans), |_| true);
        shard.gather(&executor.plan, &executor.resident_inputs, self.spans, self.first_row);
        executor.run_steps(shard, steps);
        shard.copy_output(executor.plan.output, self.output);
    }
}

impl CpuEngine {
    /// Compiles `graph` for the best SIMD instruction set of this CPU.
    pub fn new(graph: Graph, mode: Mode) -> Self {
        Self::with_level(Level::new(), graph, mode)
    }

    pub(crate) fn with_level(level: Level, graph: Graph, mode: Mode) -> Self {
        let lane_count = dispatch!(level, simd => math::get_lane_count(simd));
        let plan = Plan::new(graph, mode, lane_count);
        let weights = PackedWeights::new(&plan, level, lane_count);
        let thread_count = parallel::get_thread_count();
        Self {
            optimizers: weights.panels.iter().map(|panel| PanelOptimizer::new(&plan, panel)).collect(),
            shards: (0..thread_count).map(|_| Shard::default()).collect(),
            packing_buffers: vec![AlignedBuffer::default(); thread_count],
            cluster_workers: (0..thread_count).map(|_| ClusterWorker::default()).collect(),
            segments: if plan.adjacency.is_some() { plan.split_into_segments() } else { vec![] },
            partition: vec![],
            output: vec![],
            executor: Executor { level, lane_count, resident_inputs: vec![vec![]; plan.inputs.len()], plan, weights },
        }
    }

    /// Sets whether the engine uses only the calling thread, which leaves the others to other engines.
    ///
    /// The results are bit-identical in both cases.
    pub fn set_single_threaded(&mut self, is_single_threaded: bool) {
        let thread_count = if is_single_threaded { 1 } else { parallel::get_thread_count() };
        self.shards.resize_with(thread_count, Shard::default);
        self.cluster_workers.resize_with(thread_count, ClusterWorker::default);
        self.packing_buffers.resize_with(thread_count, AlignedBuffer::default);
    }

    /// Replaces the resident rows of `input` with the row-major `values`.
    pub fn load(&mut self, input: Input, values: &[f32]) {
        values.clone_into(&mut self.executor.resident_inputs[input.index]);
    }

    /// Runs `steps` on `batch`, as [`Engine::run`](crate::Engine::run) does.
    pub fn run(&mut self, batch: &[Span], steps: &[StepParams]) {
        if self.executor.plan.adjacency.is_some() {
            return self.run_clusters(batch, steps);
        }
        self.partition_batch(batch);
        let Self { executor, optimizers, shards, packing_buffers, partition, output, .. } = self;
        let (output_start, width) = (output.len(), executor.plan.output.width);
        output.resize(output_start + sum_lengths(batch) * width, 0.0);
        let mut remaining_output = &mut output[output_start..];
        let mut jobs = partition.iter().map(|&ShardRange { sequence_range, first_row }| {
            let spans = &batch[sequence_range];
            let output = remaining_output.split_off_mut(..sum_lengths(spans) * width);
            ShardJob { spans, first_row, output: output.expect("the output has a row for each row of the batch") }
        });
        if steps.is_empty() || executor.plan.weight_gradients.is_empty() {
            return parallel::for_each_with_worker(shards, jobs, |shard, job| job.run(executor, shard, steps));
        }

        let [step] = steps else { panic!("training takes 1 step per batch, got {}", steps.len()) };
        let (level, adam) = (executor.level, step.compute_adam_coefficients());
        let round_count = partition.len().div_ceil(shards.len());
        for round in 0..round_count {
            let shard_count = jobs.len().min(shards.len());
            let assignments = shards.iter_mut().zip(&mut jobs);
            parallel::for_each_with_worker(&mut packing_buffers[..shard_count], assignments, |_, (shard, job)| {
                job.run(executor, shard, steps)
            });

            let panels = executor.weights.panels.iter_mut().zip(optimizers.iter_mut());
            let trained_panels = panels.filter_map(|(panel, optimizer)| Some((panel, optimizer.as_mut()?)));
            parallel::for_each_with_worker(packing_buffers, trained_panels, |packing_buffer, (panel, optimizer)| {
                if round == 0 {
                    optimizer.gradients.fill(0.0);
                }
                optimizer.accumulate_gradients(level, panel, &shards[..shard_count], packing_buffer);
                if round + 1 == round_count {
                    optimizer.apply_step(level, &adam, panel);
                }
            });
        }
        self.update_transposes();
    }

    /// Runs each span of `batch` as a cluster. The clusters' gradients are added in batch order.
    fn run_clusters(&mut self, batch: &[Span], steps: &[StepParams]) {
        let Self { executor, optimizers, cluster_workers: workers, segments, packing_buffers, output, .. } = self;
        let (output_start, width) = (output.len(), executor.plan.output.width);
        output.resize(output_start + sum_lengths(batch) * width, 0.0);
        let (mut remaining_output, mut row_count) = (&mut output[output_start..], 0);
        let mut jobs = batch.iter().map(|&span| {
            let output = remaining_output.split_off_mut(..get_length(span) * width);
            row_count += get_length(span);
            let output = output.expect("the output has a row for each row of the batch");
            ClusterJob { span, first_row: row_count - get_length(span), output }
        });
        let step = match steps {
            [] => {
                return parallel::for_each_with_worker(workers, jobs, |worker, job| {
                    worker.run(executor, segments, job, None)
                });
            }
            [step] => step,
            _ => panic!("training takes 1 step per batch, got {}", steps.len()),
        };

        let (level, adam) = (executor.level, step.compute_adam_coefficients());
        let round_count = batch.len().div_ceil(workers.len());
        for round in 0..round_count {
            let worker_count = jobs.len().min(workers.len());
            let assignments = workers.iter_mut().zip(&mut jobs);
            parallel::for_each_with_worker(&mut packing_buffers[..worker_count], assignments, |_, (worker, job)| {
                worker.run(executor, segments, job, Some(step))
            });
            let panels = executor.weights.panels.iter_mut().zip(optimizers.iter_mut()).enumerate();
            parallel::for_each_with_worker(packing_buffers, panels, |_, (panel_index, (panel, optimizer))| {
                let Some(optimizer) = optimizer else { return };
                if round == 0 {
                    optimizer.gradients.fill(0.0);
                }
                for worker in &workers[..worker_count] {
                    let pairs = optimizer.gradients.iter_mut().zip(worker.gradients[panel_index].iter());
                    pairs.for_each(|(sum, gradient)| *sum += gradient);
                }
                if round + 1 == round_count {
                    optimizer.apply_step(level, &adam, panel);
                }
            });
        }
        self.update_transposes();
    }

    fn update_transposes(&mut self) {
        let Executor { level, weights: PackedWeights { panels, transposed_panels, .. }, .. } = &mut self.executor;
        parallel::for_each_with_worker(
            &mut self.packing_buffers,
            transposed_panels.iter_mut(),
            |_, transposed_panel| weights::update_transpose(*level, panels, transposed_panel),
        );
    }

    /// Returns the output rows of every run since the previous call, in order.
    pub fn take_output(&mut self) -> Vec<f32> {
        mem::take(&mut self.output)
    }

    pub(crate) fn read_weights(&self) -> Vec<LinearWeights> {
        self.unpack_trainable(|panel_index| &self.executor.weights.panels[panel_index].values)
    }

    pub(crate) fn take_snapshot(&self) -> [Vec<LinearWeights>; 3] {
        [
            self.read_weights(),
            self.unpack_trainable(|panel_index| &self.get_optimizer(panel_index).first_moments),
            self.unpack_trainable(|panel_index| &self.get_optimizer(panel_index).second_moments),
        ]
    }

    pub(crate) fn restore_snapshot(&mut self, snapshot: &[Vec<LinearWeights>; 3]) {
        let Executor { plan, weights, lane_count, level, .. } = &mut self.executor;
        let mut packed_snapshot = snapshot.each_ref().map(|matrices| {
            let trainable = plan.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_trainable);
            trainable.zip(matrices).flat_map(|((matrix_index, parameter), matrix)| {
                panel::pack(matrix_index, matrix, parameter.block_count(), *lane_count)
            })
        });
        for (panel, optimizer) in weights.panels.iter_mut().zip(&mut self.optimizers) {
            let Some(PanelOptimizer { first_moments, second_moments, .. }) = optimizer else { continue };
            [panel.values, *first_moments, *second_moments] = (packed_snapshot.each_mut())
                .map(|panels| panels.next().expect("`snapshot` must have the shapes of this graph").values);
        }
        weights.update_transposes(*level);
    }

    #[cfg(test)]
    pub(crate) fn read_gradients(&self) -> Vec<LinearWeights> {
        self.unpack_trainable(|panel_index| &self.get_optimizer(panel_index).gradients)
    }

    fn get_optimizer(&self, panel_index: usize) -> &PanelOptimizer {
        self.optimizers[panel_index].as_ref().expect("the panel must be trained")
    }

    /// Returns the trainable matrices, filled with the values that `get_values` returns for each panel index.
    fn unpack_trainable<'a>(&'a self, get_values: impl Fn(usize) -> &'a [f32]) -> Vec<LinearWeights> {
        let Executor { plan, weights, lane_count, .. } = &self.executor;
        let mut matrices = vec![];
        for (matrix_index, parameter) in
            plan.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_trainable)
        {
            let panels = weights.panels.iter().enumerate().filter(|(_, panel)| panel.matrix_index == matrix_index);
            let panels_with_values = panels.map(|(panel_index, panel)| (panel, get_values(panel_index)));
            matrices.push(panel::unpack(&parameter.matrix, panels_with_values, *lane_count));
        }
        matrices
    }

    /// Partitions `batch` into shards with nearly equal row counts.
    fn partition_batch(&mut self, batch: &[Span]) {
        let row_count = sum_lengths(batch);
        let shard_count = self.choose_shard_count(batch.len(), row_count);
        self.partition.clear();
        let (mut first_row, mut previous_shard) = (0, None);
        for (index, &sequence) in batch.iter().enumerate() {
            let middle_row = first_row + get_length(sequence) / 2;
            let shard = Some(middle_row as u64 * shard_count as u64 / row_count as u64);
            match self.partition.last_mut() {
                Some(range) if shard == previous_shard => range.sequence_range.end += 1,
                _ => self.partition.push(ShardRange { sequence_range: create_span(index, 1), first_row }),
            }
            previous_shard = shard;
            first_row += get_length(sequence);
        }
    }

    /// Returns a multiple of the thread count.
    fn choose_shard_count(&self, sequence_count: usize, row_count: usize) -> usize {
        let Executor { plan, weights, .. } = &self.executor;
        // With few sequences, a shard's buffers stay in the cache. A shard gets more if they are short, or if the
        // weights do not fit in the cache, so that each loaded weight is used many times.
        let weight_bytes: usize = weights.panels.iter().map(|panel| size_of_val(&*panel.values)).sum();
        let sequences_per_shard =
            (weight_bytes / WEIGHT_BYTES_PER_SHARD_SEQUENCE).clamp(MIN_SHARD_SEQUENCE_COUNT, MAX_SHARD_SEQUENCE_COUNT);
        let count_for_cache = sequence_count.div_ceil(sequences_per_shard).min(row_count.div_ceil(MIN_SHARD_ROW_COUNT));
        let max_rows_per_shard = (MAX_SHARD_BYTES / size_of::<f32>() / plan.total_stride()).max(1);
        count_for_cache.max(row_count.div_ceil(max_rows_per_shard)).next_multiple_of(self.shards.len())
    }
}
