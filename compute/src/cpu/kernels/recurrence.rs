//! The time loop of a recurrent layer, forward and backward. Its shaders are in `shaders/wgsl/shared/`.
//!
//! Sequences are sorted by descending length, so the active ones are always the first rows of a small state matrix.

use std::cmp::Reverse;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    CellState, gru, lstm,
    matmul::{MatMulOptions, multiply_panels},
};
use crate::{
    RecurrentCell, Span,
    cpu::{aligned::AlignedBuffer, panel::Panel},
    get_length,
    kernel::Recurrence,
    sort,
};

pub struct ForwardBuffers<'a> {
    /// Empty if the layer starts from zeros.
    pub initial_state: &'a [f32],
    pub gates: &'a mut [f32],
    pub outputs: &'a mut [f32],
}

pub struct BackwardBuffers<'a> {
    /// Empty if the layer starts from zeros.
    pub initial_state: &'a [f32],
    pub outputs: &'a [f32],
    pub output_gradient: &'a [f32],
    pub gates: &'a mut [f32],
}

#[derive(Default)]
pub struct Scratch {
    /// The sequences in descending order of length.
    sorted_sequences: Vec<Span>,
    /// The state or its gradient, as `[sequence][output | memory][unit]`.
    states: AlignedBuffer,
    /// `h U + bias` or its gradient, as `[sequence][gate][unit]`.
    hidden_projections: AlignedBuffer,
    /// The state before the first step, in the layout of `states`.
    initial_states: AlignedBuffer,
}

/// The dimensions of a [`Scratch`] for one layer.
#[derive(Clone, Copy)]
struct ScratchLayout {
    pitch: usize,
    state_stride: usize,
    hidden_projection_stride: usize,
}

impl ScratchLayout {
    #[inline(always)]
    fn new(layer: &Recurrence) -> Self {
        let (cell, pitch) = (layer.cell, layer.outputs.pitch);
        Self { pitch, state_stride: cell.state_count() * pitch, hidden_projection_stride: cell.gate_count() * pitch }
    }
}

impl Scratch {
    /// Sorts `sequences`, zeroes `states`, and fills `initial_states`.
    fn reset(&mut self, layer: &Recurrence, sequences: &[Span], initial_state: &[f32]) {
        let ScratchLayout { pitch, state_stride, hidden_projection_stride } = ScratchLayout::new(layer);
        self.sorted_sequences.clear();
        self.sorted_sequences.extend(sequences);
        sort::sort_by_key(&mut self.sorted_sequences, |&sequence| Reverse(get_length(sequence)));
        self.hidden_projections.grow_to(sequences.len() * hidden_projection_stride);
        for states in [&mut self.states, &mut self.initial_states] {
            states.grow_to(sequences.len() * state_stride);
            states.fill(0.0);
        }
        let Some(view) = layer.initial_state else { return };
        let hidden_size = layer.outputs.width;
        for (state, sequence) in self.initial_states.chunks_exact_mut(state_stride).zip(&self.sorted_sequences) {
            let source_groups = initial_state[view.row_start(sequence.start)..].chunks(hidden_size);
            for (padded_group, source_group) in state.chunks_exact_mut(pitch).zip(source_groups) {
                padded_group[..hidden_size].copy_from_slice(source_group);
            }
        }
    }

    fn max_length(&self) -> usize {
        get_length(self.sorted_sequences[0])
    }

    /// Returns the number of sequences that have a step `t`.
    fn count_active_sequences(&self, t: usize) -> usize {
        self.sorted_sequences.partition_point(|&sequence| get_length(sequence) > t)
    }

    /// Returns the cell state and the initial state of the sequence at `index`.
    #[inline(always)]
    fn get_sequence_state(&mut self, index: usize, layout: ScratchLayout) -> (CellState<'_>, &[f32]) {
        let state = &mut self.states[index * layout.state_stride..];
        let hidden_projections = &mut self.hidden_projections[index * layout.hidden_projection_stride..];
        (
            CellState { pitch: layout.pitch, state, hidden_projections },
            &self.initial_states[index * layout.state_stride..],
        )
    }
}

#[simd]
pub fn run_forward<S: Simd>(
    simd: S,
    layer: &Recurrence,
    panels: &[Panel],
    sequences: &[Span],
    scratch: &mut Scratch,
    buffers: ForwardBuffers,
) {
    let ForwardBuffers { initial_state, gates, outputs } = buffers;
    let layout @ ScratchLayout { pitch, state_stride, hidden_projection_stride } = ScratchLayout::new(layer);
    scratch.reset(layer, sequences, initial_state);
    std::mem::swap(&mut scratch.states, &mut scratch.initial_states);
    let options = MatMulOptions {
        source_stride: state_stride,
        target_stride: hidden_projection_stride,
        accumulate: false,
        apply_relu: false,
    };
    for t in 0..scratch.max_length() {
        let active_count = scratch.count_active_sequences(t);
        multiply_panels(simd, panels, active_count, &scratch.states, &mut scratch.hidden_projections, options);
        for index in 0..active_count {
            let row = get_step_row(layer, scratch.sorted_sequences[index], t);
            let gates = &mut gates[layer.gates.row_start(row)..];
            let output = &mut outputs[layer.outputs.row_start(row)..][..pitch];
            let (cell, _) = scratch.get_sequence_state(index, layout);
            match layer.cell {
                RecurrentCell::Gru => gru::forward_step(simd, cell, gates, output),
                RecurrentCell::Lstm => lstm::forward_step(simd, cell, gates, output),
            }
        }
    }
}

#[simd]
pub fn run_backward<S: Simd>(
    simd: S,
    layer: &Recurrence,
    transposed_panels: &[Panel],
    sequences: &[Span],
    scratch: &mut Scratch,
    buffers: BackwardBuffers,
) {
    let BackwardBuffers { initial_state, outputs, output_gradient, gates } = buffers;
    let layout @ ScratchLayout { pitch, state_stride, hidden_projection_stride } = ScratchLayout::new(layer);
    scratch.reset(layer, sequences, initial_state);
    let options = MatMulOptions {
        source_stride: hidden_projection_stride,
        target_stride: state_stride,
        accumulate: true,
        apply_relu: false,
    };
    for t in (0..scratch.max_length()).rev() {
        let active_count = scratch.count_active_sequences(t);
        for index in 0..active_count {
            let sequence = scratch.sorted_sequences[index];
            let row = get_step_row(layer, sequence, t);
            let previous_row = t.checked_sub(1).map(|previous_step| get_step_row(layer, sequence, previous_step));
            let (cell, initial_state) = scratch.get_sequence_state(index, layout);
            let gradient = &output_gradient[layer.outputs.row_start(row)..][..pitch];
            let gate_start = layer.gates.row_start(row);
            match (layer.cell, previous_row) {
                (RecurrentCell::Gru, _) => {
                    let previous_output =
                        previous_row.map_or(initial_state, |row| &outputs[layer.outputs.row_start(row)..]);
                    gru::backward_step(simd, cell, &mut gates[gate_start..], gradient, &previous_output[..pitch]);
                }
                (RecurrentCell::Lstm, None) => {
                    lstm::backward_step(simd, cell, &mut gates[gate_start..], gradient, &initial_state[pitch..]);
                }
                (RecurrentCell::Lstm, Some(previous_row)) => {
                    let gate_count = RecurrentCell::Lstm.gate_count();
                    let memory_start = layer.gates.skip_groups(gate_count).row_start(previous_row);
                    let ranges =
                        [gate_start..gate_start + (gate_count + 1) * pitch, memory_start..memory_start + pitch];
                    let [gates, previous_memory] =
                        gates.get_disjoint_mut(ranges).expect("two steps have distinct rows");
                    lstm::backward_step(simd, cell, gates, gradient, previous_memory);
                }
            }
        }
        if t > 0 {
            multiply_panels(
                simd,
                transposed_panels,
                active_count,
                &scratch.hidden_projections,
                &mut scratch.states,
                options,
            );
        }
    }
}

#[inline(always)]
fn get_step_row(layer: &Recurrence, sequence: Span, t: usize) -> usize {
    if layer.is_reversed { sequence.end - 1 - t } else { sequence.start + t }
}
