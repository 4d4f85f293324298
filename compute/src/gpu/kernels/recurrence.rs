//! The host side of `gru.wgsl`, `lstm.wgsl` and their gradient shaders.

use gapweave_shaders::{
    gru, gru_gradient, lstm, lstm_gradient,
    shared::recurrence::{HIDDEN_SIZE, Params, SEQUENCES_PER_WORKGROUP, UNIT_ALIGNMENT, UNITS_PER_TILE},
};

use super::{DispatchContext, GpuKernel};
use crate::{
    RecurrentCell, Result,
    gpu::{
        binder::{Binder, BoundPipeline},
        context::Override,
        dispatch::{DispatchQueue, Grid, to_optional_uniform},
        limits::MAX_LOOP_ITERATIONS,
    },
    kernel::{Recurrence, RecurrenceGradient, View},
};

/// An upper bound on the loop iterations in one step, in addition to one per hidden unit.
const STEP_OVERHEAD_ITERATIONS: usize = 8;

// The forward and gradient shaders of a cell get the same overrides.
const _: () = {
    assert!(gru::MAX_WORKGROUP_SIZE == gru_gradient::MAX_WORKGROUP_SIZE);
    assert!(lstm::MAX_WORKGROUP_SIZE == lstm_gradient::MAX_WORKGROUP_SIZE);
};

impl GpuKernel for Recurrence {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let (weights, initial_state) = ((&binder.weights.values).into(), self.initial_state.into());
        let (gates, outputs, overrides) = (self.gates.into(), self.outputs.into(), &create_overrides(self));
        Ok(match self.cell {
            RecurrentCell::Gru => {
                binder.bind_with_overrides(gru::Bindings { weights, initial_state, gates, outputs }, overrides)
            }
            RecurrentCell::Lstm => {
                binder.bind_with_overrides(lstm::Bindings { weights, initial_state, gates, outputs }, overrides)
            }
        })
    }

    fn dispatch(&self, queue: &mut DispatchQueue, context: &DispatchContext) {
        dispatch_steps(queue, context, self, None);
    }
}

impl GpuKernel for RecurrenceGradient {
    fn bind(&self, binder: &Binder) -> Result<BoundPipeline> {
        let layer = &self.layer;
        let (weights, initial_state) = ((&binder.weights.transposed).into(), layer.initial_state.into());
        let (gates, outputs, output_gradient) = (layer.gates.into(), layer.outputs.into(), self.output_gradient.into());
        Ok(match layer.cell {
            RecurrentCell::Gru => {
                let bindings = gru_gradient::Bindings { weights, outputs, gates, output_gradient, initial_state };
                binder.bind_with_overrides(bindings, &create_overrides(layer))
            }
            RecurrentCell::Lstm => {
                let bindings = lstm_gradient::Bindings { weights, outputs, gates, output_gradient, initial_state };
                binder.bind_with_overrides(bindings, &create_overrides(layer))
            }
        })
    }

    fn dispatch(&self, queue: &mut DispatchQueue, context: &DispatchContext) {
        dispatch_steps(queue, context, &self.layer, Some(self.output_gradient));
    }
}

/// Queues the dispatches that cover every step of the chunk. With an `output_gradient`, they run backward.
fn dispatch_steps(
    queue: &mut DispatchQueue,
    context: &DispatchContext,
    layer: &Recurrence,
    output_gradient: Option<View>,
) {
    let &DispatchContext { pipeline, chunk, weights, .. } = context;
    let (hidden_size, is_backward) = (layer.outputs.width, output_gradient.is_some());
    let layouts = if is_backward { &weights.transposed_layouts } else { &weights.layouts };
    let tile_count = hidden_size.div_ceil(get_units_per_tile(layer));
    let grid = Grid { x: chunk.sequence_count.div_ceil(SEQUENCES_PER_WORKGROUP as usize), y: tile_count, z: 1 };
    // Workgroups cannot synchronise with each other, so a layer with several tiles needs a dispatch for each step.
    let steps_per_dispatch =
        if tile_count == 1 { MAX_LOOP_ITERATIONS / (hidden_size + STEP_OVERHEAD_ITERATIONS) } else { 1 };
    let dispatch_count = chunk.max_length.div_ceil(steps_per_dispatch);
    for index in 0..dispatch_count {
        let begin_step = steps_per_dispatch * if is_backward { dispatch_count - 1 - index } else { index };
        let params = Params {
            gates: layer.gates.to_uniform(),
            outputs: layer.outputs.to_uniform(),
            initial_state: to_optional_uniform(layer.initial_state),
            output_gradient: to_optional_uniform(output_gradient),
            weights: layouts[layer.matrix_index].view.to_uniform(),
            begin_step: begin_step as u32,
            end_step: (begin_step + steps_per_dispatch) as u32,
            is_reversed: layer.is_reversed.into(),
        };
        queue.push(pipeline, grid, chunk, params);
    }
}

fn create_overrides(layer: &Recurrence) -> [Override; 2] {
    [(HIDDEN_SIZE, layer.outputs.width as u32), (UNITS_PER_TILE, get_units_per_tile(layer) as u32)]
}

/// Returns the number of hidden units that one workgroup owns. It is all of them, if they fit.
fn get_units_per_tile(layer: &Recurrence) -> usize {
    let max_workgroup_size = match layer.cell {
        RecurrentCell::Gru => gru::MAX_WORKGROUP_SIZE,
        RecurrentCell::Lstm => lstm::MAX_WORKGROUP_SIZE,
    };
    let (hidden_size, alignment) = (layer.outputs.width, UNIT_ALIGNMENT as usize);
    if hidden_size <= max_workgroup_size as usize { hidden_size.next_multiple_of(alignment) } else { alignment }
}
