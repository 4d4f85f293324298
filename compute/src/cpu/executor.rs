//! Runs the kernels of a plan on a shard.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::{
    aligned::AlignedBuffer,
    kernels::{
        adam::{self, AdamState},
        density, elementwise, embedding, lag_filter, layer_norm, matmul, mixture, recurrence,
    },
    shard::Shard,
    weights::PackedWeights,
};
use crate::{
    StepParams, get_length,
    kernel::{Kernel, RecurrenceGradient, View},
    plan::Plan,
};

/// The state that all shards read.
pub struct Executor {
    pub level: Level,
    pub lane_count: usize,
    pub plan: Plan,
    pub weights: PackedWeights,
    pub resident_inputs: Vec<Vec<f32>>,
}

impl Executor {
    /// Runs the plan once for each of `steps`, or only its forward pass if `steps` is empty.
    pub fn run_steps(&self, shard: &mut Shard, steps: &[StepParams]) {
        let max_length = shard.sequences.iter().copied().map(get_length).max().unwrap_or(0);
        for step in if steps.is_empty() { &[StepParams::NO_UPDATE] } else { steps } {
            self.plan.for_each_kernel(steps.is_empty(), max_length, |kernel_index, scan_position| {
                shard.set_scan_position(scan_position);
                self.run_kernel(&self.plan.kernels[kernel_index], step, shard);
            });
        }
    }

    pub fn run_kernel(&self, kernel: &Kernel, step: &StepParams, shard: &mut Shard) {
        dispatch!(self.level, simd => run_kernel(simd, kernel, &self.weights, step, shard));
    }
}

#[simd]
fn run_kernel<S: Simd>(simd: S, kernel: &Kernel, weights: &PackedWeights, step: &StepParams, shard: &mut Shard) {
    let row_count = shard.row_count();
    match kernel {
        Kernel::MatMul(kernel) => shard.with_targets([Some(kernel.target.view)], |shard, [target]| {
            let panels = weights.get_panels(kernel.matrix_index, kernel.is_transposed);
            let source = &*shard.buffers[kernel.source.buffer_index];
            if shard.scan_position.is_none() {
                matmul::run(simd, kernel, panels, row_count, source, target);
            } else {
                matmul::run_on_rows(
                    simd,
                    kernel,
                    panels,
                    &shard.active_rows,
                    &mut shard.matmul_scratch,
                    source,
                    target,
                );
            }
        }),
        Kernel::Embedding(kernel) => shard.with_targets([Some(kernel.result)], |shard, [result]| {
            let panels = weights.get_panels(kernel.matrix_index, false);
            embedding::run(simd, kernel, panels, row_count, shard.get_buffer(kernel.indices), result);
        }),
        Kernel::LayerNorm(kernel) => shard.with_targets([Some(kernel.target.view)], |shard, [target]| {
            layer_norm::run(simd, kernel, row_count, &shard.buffers, target);
        }),
        Kernel::Aggregation(_) | Kernel::AggregationGradient(_) => unreachable!("an aggregation runs on a cluster"),
        Kernel::Recurrence(layer) => {
            shard.with_targets([Some(layer.gates), Some(layer.outputs)], |shard, [gates, outputs]| {
                let initial_state = get_optional_buffer(&shard.buffers, layer.initial_state);
                let buffers = recurrence::ForwardBuffers { initial_state, gates, outputs };
                let panels = weights.get_panels(layer.matrix_index, false);
                recurrence::run_forward(simd, layer, panels, &shard.sequences, &mut shard.recurrence_scratch, buffers);
            });
        }
        Kernel::RecurrenceGradient(RecurrenceGradient { layer, output_gradient }) => {
            shard.with_targets([Some(layer.gates)], |shard, [gates]| {
                let buffers = recurrence::BackwardBuffers {
                    initial_state: get_optional_buffer(&shard.buffers, layer.initial_state),
                    outputs: &shard.buffers[layer.outputs.buffer_index],
                    output_gradient: &shard.buffers[output_gradient.buffer_index],
                    gates,
                };
                let panels = weights.get_panels(layer.matrix_index, true);
                recurrence::run_backward(simd, layer, panels, &shard.sequences, &mut shard.recurrence_scratch, buffers);
            });
        }
        Kernel::LagFilter(kernel) => shard.with_targets([Some(kernel.target.view)], |shard, [target]| {
            let taps = weights.get_taps(kernel);
            lag_filter::run(simd, kernel, taps, &shard.sequences, shard.get_buffer(kernel.source), target);
        }),
        Kernel::Elementwise(kernel) => shard.with_targets([Some(kernel.target.view)], |shard, [target]| {
            elementwise::run(simd, kernel, step, shard.first_row, &shard.active_rows, &shard.buffers, target);
        }),
        Kernel::Density(kernel) => shard.with_targets([Some(kernel.losses)], |shard, [losses]| {
            density::run_forward(simd, &kernel.inputs, row_count, &shard.buffers, losses);
        }),
        Kernel::DensityGradient(kernel) => {
            let value_gradients = kernel.value_gradients.map(|target| target.view);
            let targets = [Some(kernel.head_gradients), value_gradients, kernel.parent_gradients];
            shard.with_targets(targets, |shard, [heads, values, parents]| {
                let gradients = density::GradientBuffers { heads, values, parents };
                density::run_backward(simd, kernel, row_count, &shard.buffers, gradients);
            });
        }
        Kernel::Mixture(kernel) => {
            let targets = [kernel.result, kernel.loss_gradients, kernel.weight_gradients];
            shard.with_targets(targets, |shard, [result, loss_gradients, weight_gradients]| {
                let outputs = mixture::Outputs { result, loss_gradients, weight_gradients };
                mixture::run(kernel, row_count, &shard.buffers, outputs);
            });
        }
        Kernel::AdamInput(kernel) => {
            let targets = [kernel.values, kernel.first_moments, kernel.second_moments].map(Some);
            shard.with_targets(targets, |shard, [values, first_moments, second_moments]| {
                let gradients = &shard.get_buffer(kernel.gradients)[..row_count * kernel.gradients.stride];
                let update_mask = Some(shard.get_buffer(kernel.update_mask));
                let state = AdamState { values, first_moments, second_moments };
                adam::apply_step(simd, &step.compute_adam_coefficients(), gradients, update_mask, state);
            });
        }
    }
}

/// Returns an empty slice if `view` is `None`.
#[inline(always)]
fn get_optional_buffer(buffers: &[AlignedBuffer], view: Option<View>) -> &[f32] {
    view.map_or_default(|view| &*buffers[view.buffer_index])
}
