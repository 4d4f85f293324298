//! Splits a plan where its sequences depend on each other, so that the parts can run on a few sequences at a time.

use std::ops::Range;

use super::Plan;
use crate::kernel::{DensityInputs, Direction, Kernel, Recurrence, View};

/// Consecutive kernels. Only the aggregations among them read other sequences, and only what earlier segments wrote.
#[derive(Default)]
pub struct Segment {
    pub kernel_range: Range<usize>,
    /// The matrices whose [`Plan::weight_gradients`] can be computed after these kernels.
    pub trained_matrices: Vec<usize>,
    /// The buffers that no other segment and no other sequence accesses.
    pub local_buffers: Vec<usize>,
}

impl Plan {
    /// Splits the kernels before each aggregation. The plan must have no scan.
    pub fn split_into_segments(&self) -> Vec<Segment> {
        assert!(self.scans.is_empty(), "a graph with an adjacency cannot have a scan");
        let mut segments = vec![Segment::default()];
        // For each buffer, the first and the last segment that access it.
        let mut lifetimes: Vec<Option<[usize; 2]>> = vec![None; self.buffer_strides.len()];
        let record_access = |lifetimes: &mut [Option<[usize; 2]>], view: View, segment: usize| {
            let [first, last] = lifetimes[view.buffer_index].get_or_insert([segment; 2]);
            (*first, *last) = (segment.min(*first), segment.max(*last));
        };
        for (index, kernel) in self.kernels.iter().enumerate() {
            if matches!(kernel, Kernel::Aggregation(_)) {
                segments.push(Segment { kernel_range: index..index, ..Segment::default() });
            }
            let segment = segments.len() - 1;
            segments[segment].kernel_range.end = index + 1;
            kernel.list_views().into_iter().for_each(|view| record_access(&mut lifetimes, view, segment));
        }
        for kernel in &self.weight_gradients {
            let views = [kernel.source, kernel.output_gradient];
            let segment = views.iter().filter_map(|view| lifetimes[view.buffer_index]).map(|[_, last]| last).max();
            let segment = segment.expect("a kernel writes the output's gradient");
            segments[segment].trained_matrices.push(kernel.matrix_index);
            views.into_iter().for_each(|view| record_access(&mut lifetimes, view, segment));
        }
        for view in self.inputs.iter().chain([&self.output]) {
            lifetimes[view.buffer_index] = None;
        }
        for (buffer_index, lifetime) in lifetimes.into_iter().enumerate() {
            if let Some([first, _]) = lifetime.filter(|[first, last]| first == last) {
                segments[first].local_buffers.push(buffer_index);
            }
        }
        segments
    }
}

impl Kernel {
    /// Lists every view that the kernel reads or writes.
    fn list_views(&self) -> Vec<View> {
        let list_layer = |layer: Recurrence| vec![Some(layer.gates), Some(layer.outputs), layer.initial_state];
        let list_inputs =
            |inputs: DensityInputs| vec![Some(inputs.values), Some(inputs.heads), Some(inputs.weights), inputs.parents];
        let list_required = |views: &[View]| views.iter().copied().map(Some).collect();
        let views = match *self {
            Self::MatMul(kernel) => list_required(&[kernel.source, kernel.target.view]),
            Self::Embedding(kernel) => list_required(&[kernel.indices, kernel.result]),
            Self::LayerNorm(kernel) => vec![Some(kernel.source), Some(kernel.target.view), kernel.output_gradient],
            Self::Aggregation(kernel) => {
                list_required(&[kernel.source, kernel.weights, kernel.nodes, kernel.target.view])
            }
            Self::AggregationGradient(kernel) => {
                list_required(&[kernel.source, kernel.output_gradient, kernel.nodes, kernel.target.view])
            }
            Self::Recurrence(layer) => list_layer(layer),
            Self::RecurrenceGradient(kernel) => [list_layer(kernel.layer), vec![Some(kernel.output_gradient)]].concat(),
            Self::LagFilter(kernel) => list_required(&[kernel.source, kernel.target.view]),
            Self::Elementwise(kernel) => {
                let output_gradient = match kernel.direction {
                    Direction::Forward => None,
                    Direction::Backward { output_gradient, .. } => output_gradient,
                };
                [&kernel.operands[..], &[output_gradient, Some(kernel.target.view)]].concat()
            }
            Self::Density(kernel) => [list_inputs(kernel.inputs), vec![Some(kernel.losses)]].concat(),
            Self::DensityGradient(kernel) => {
                let value_gradients = kernel.value_gradients.map(|target| target.view);
                [
                    list_inputs(kernel.inputs),
                    vec![Some(kernel.head_gradients), value_gradients, kernel.parent_gradients],
                ]
                .concat()
            }
            Self::Mixture(kernel) => {
                vec![
                    Some(kernel.losses),
                    Some(kernel.raw_weights),
                    kernel.result,
                    kernel.loss_gradients,
                    kernel.weight_gradients,
                ]
            }
            Self::AdamInput(_) => panic!("a graph with an adjacency cannot optimise an input"),
        };
        views.into_iter().flatten().collect()
    }
}
