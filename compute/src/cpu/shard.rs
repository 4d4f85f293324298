//! A shard: some sequences of a batch with their own buffers, on which one thread runs every kernel.

use std::mem;

use super::{
    aligned::AlignedBuffer,
    kernels::{gather, matmul, recurrence},
    math::MAX_LANE_COUNT,
};
use crate::{Span, create_span, get_length, kernel::View, plan::Plan};

#[derive(Default)]
pub struct Shard {
    pub buffers: Vec<AlignedBuffer>,
    /// The rows of each sequence in the buffers.
    pub sequences: Vec<Span>,
    /// The number of the batch's rows in earlier shards.
    pub first_row: usize,
    /// Inside a scan, the position in each sequence that kernels process.
    pub scan_position: Option<usize>,
    /// The rows at `scan_position`, or all rows outside a scan.
    pub active_rows: Vec<usize>,
    pub matmul_scratch: matmul::Scratch,
    pub recurrence_scratch: recurrence::Scratch,
}

impl Shard {
    pub fn row_count(&self) -> usize {
        self.sequences.last().map_or(0, |sequence| sequence.end)
    }

    pub fn get_buffer(&self, view: View) -> &[f32] {
        &self.buffers[view.buffer_index]
    }

    /// Makes room for `row_count` rows in those `buffers` of `plan` whose index is selected.
    pub fn grow_buffers(
        buffers: &mut Vec<AlignedBuffer>,
        plan: &Plan,
        row_count: usize,
        is_selected: impl Fn(usize) -> bool,
    ) {
        buffers.resize_with(plan.buffer_strides.len(), AlignedBuffer::default);
        for (index, buffer) in buffers.iter_mut().enumerate().filter(|&(index, _)| is_selected(index)) {
            // The last vector of a copy may start at any column of the last row.
            buffer.grow_to(row_count * plan.buffer_strides[index] + MAX_LANE_COUNT);
        }
    }

    /// Copies the rows `spans` of the `resident_inputs` into the buffers, which must have room for them.
    pub fn gather(&mut self, plan: &Plan, resident_inputs: &[Vec<f32>], spans: &[Span], first_row: usize) {
        self.first_row = first_row;
        self.sequences.clear();
        for &source_rows in spans {
            self.sequences.push(create_span(self.row_count(), get_length(source_rows)));
        }
        let row_count = self.row_count();
        self.scan_position = None;
        self.active_rows.clear();
        self.active_rows.extend(0..row_count);
        for (&view, resident_input) in plan.inputs.iter().zip(resident_inputs) {
            gather::run(view, spans, resident_input, &mut self.buffers[view.buffer_index]);
        }
    }

    pub fn set_scan_position(&mut self, scan_position: Option<usize>) {
        if mem::replace(&mut self.scan_position, scan_position) == scan_position {
            return;
        }
        self.active_rows.clear();
        match scan_position {
            None => self.active_rows.extend(0..self.row_count()),
            Some(position) => {
                self.active_rows.extend(self.sequences.iter().filter_map(|&rows| rows.into_iter().nth(position)));
            }
        }
    }

    /// Copies the rows of `view` to `output`, without their padding.
    pub fn copy_output(&self, view: View, output: &mut [f32]) {
        let padded_rows = self.get_buffer(view).chunks_exact(view.stride);
        for (row, padded_row) in output.chunks_exact_mut(view.width).zip(padded_rows) {
            row.copy_from_slice(&padded_row[..view.width]);
        }
    }

    /// Calls `write` with the buffers of `targets`, which are moved out of the shard for the duration of the call.
    ///
    /// A target that is `None` gets an empty slice.
    #[inline(always)]
    pub fn with_targets<const N: usize>(
        &mut self,
        targets: [Option<View>; N],
        write: impl FnOnce(&mut Self, [&mut [f32]; N]),
    ) {
        let mut buffers =
            targets.map(|view| view.map_or_default(|view| mem::take(&mut self.buffers[view.buffer_index])));
        write(self, buffers.each_mut().map(|buffer| &mut **buffer));
        for (view, buffer) in targets.into_iter().zip(buffers) {
            if let Some(view) = view {
                self.buffers[view.buffer_index] = buffer;
            }
        }
    }
}
