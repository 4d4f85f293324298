//! Matrices that are split into panels, each as wide as one register tile.
//!
//! Weights keep this layout for the engine's lifetime, so gradients and AdamW also operate on panels.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::{
    aligned::AlignedBuffer,
    math::{MAX_LANE_COUNT, load, splat, store},
    tile::get_max_tile_shape,
};
use crate::LinearWeights;

/// A few vectors of a matrix's output columns.
#[derive(Clone)]
pub struct Panel {
    pub matrix_index: usize,
    /// The first source column that the panel reads.
    pub source_offset: usize,
    /// The number of source columns that it reads.
    pub inner_dim: usize,
    /// The first target column that it writes.
    pub target_offset: usize,
    /// The number of target columns that it writes.
    pub width: usize,
    /// The weights as `[inner_dim][width]`, then zero rows up to a multiple of the lane count, and then the bias.
    pub values: AlignedBuffer,
    pub bias_offset: usize,
}

impl Panel {
    /// Returns the offset in `values` of each row of [`LinearWeights::to_padded`].
    fn iter_row_offsets(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.inner_dim * self.width).step_by(self.width).chain([self.bias_offset])
    }
}

/// The padded dimensions of each block of a block-diagonal matrix.
struct BlockShape {
    input_pitch: usize,
    output_pitch: usize,
}

impl BlockShape {
    fn new(matrix: &LinearWeights, block_count: usize, lane_count: usize) -> Self {
        Self {
            input_pitch: matrix.input_size.next_multiple_of(lane_count),
            output_pitch: matrix.group_count / block_count * matrix.output_size.next_multiple_of(lane_count),
        }
    }
}

/// Allocates zeroed panels of nearly equal widths for one block of a matrix.
fn allocate_block(
    matrix_index: usize,
    source_columns: Range<usize>,
    target_columns: Range<usize>,
    lane_count: usize,
) -> impl Iterator<Item = Panel> {
    let vector_count = target_columns.len() / lane_count;
    let panel_count = vector_count.div_ceil(get_max_tile_shape(lane_count).vector_count);
    let get_offset = move |index: usize| target_columns.start + index * vector_count / panel_count * lane_count;
    (0..panel_count).map(move |index| {
        let (source_offset, inner_dim) = (source_columns.start, source_columns.len());
        let (target_offset, width) = (get_offset(index), get_offset(index + 1) - get_offset(index));
        let bias_offset = inner_dim.next_multiple_of(lane_count) * width;
        let values = AlignedBuffer::zeros(bias_offset + width);
        Panel { matrix_index, source_offset, inner_dim, target_offset, width, values, bias_offset }
    })
}

/// Splits `matrix`, which has `block_count` diagonal blocks, into panels.
pub fn pack(matrix_index: usize, matrix: &LinearWeights, block_count: usize, lane_count: usize) -> Vec<Panel> {
    let BlockShape { input_pitch, output_pitch } = BlockShape::new(matrix, block_count, lane_count);
    let mut panels = vec![];
    for block in 0..block_count {
        let source_columns = block * input_pitch..block * input_pitch + matrix.input_size;
        let target_columns = block * output_pitch..(block + 1) * output_pitch;
        panels.extend(allocate_block(matrix_index, source_columns, target_columns, lane_count));
    }
    let padded = matrix.to_padded(lane_count);
    for panel in &mut panels {
        for (offset, row) in panel.iter_row_offsets().zip(padded.chunks_exact(block_count * output_pitch)) {
            panel.values[offset..][..panel.width].copy_from_slice(&row[panel.target_offset..][..panel.width]);
        }
    }
    panels
}

/// Inverts [`pack`] for a matrix with the shape of `template`. Each panel comes with values in its own layout.
pub fn unpack<'a>(
    template: &LinearWeights,
    panels: impl Iterator<Item = (&'a Panel, &'a [f32])>,
    lane_count: usize,
) -> LinearWeights {
    let stride = template.group_count * template.output_size.next_multiple_of(lane_count);
    let mut padded = vec![0.0; (template.input_size + 1) * stride];
    for (panel, values) in panels {
        for (offset, row) in panel.iter_row_offsets().zip(padded.chunks_exact_mut(stride)) {
            row[panel.target_offset..][..panel.width].copy_from_slice(&values[offset..][..panel.width]);
        }
    }
    template.with_padded_values(&padded, lane_count)
}

/// Allocates zeroed panels for the transpose of `matrix`, which [`transpose`] fills.
pub fn allocate_transpose(
    matrix_index: usize,
    matrix: &LinearWeights,
    block_count: usize,
    lane_count: usize,
) -> Vec<Panel> {
    let BlockShape { input_pitch, output_pitch } = BlockShape::new(matrix, block_count, lane_count);
    let trailing_padding = matrix.output_size.next_multiple_of(lane_count) - matrix.output_size;
    let mut panels = vec![];
    for block in 0..block_count {
        let source_columns = block * output_pitch..(block + 1) * output_pitch - trailing_padding;
        let target_columns = block * input_pitch..(block + 1) * input_pitch;
        panels.extend(allocate_block(matrix_index, source_columns, target_columns, lane_count));
    }
    panels
}

/// Fills one panel of a transpose from the matrix's `panels`, one square of vectors at a time.
#[simd]
pub fn transpose<S: Simd>(simd: S, panels: &[Panel], transposed: &mut Panel) {
    let lane_count = S::f32s::LEN;
    let output_columns = transposed.source_offset..transposed.source_offset + transposed.inner_dim;
    let (width, first_input) = (transposed.width, transposed.target_offset);
    let transposed_values = &mut *transposed.values;
    for panel in panels.iter().filter(|panel| output_columns.contains(&panel.target_offset)) {
        for column in (0..panel.width).step_by(lane_count) {
            for input in (0..width).step_by(lane_count) {
                let source = &panel.values[(first_input - panel.source_offset + input) * panel.width + column..];
                let mut square = [splat(simd, 0.0); MAX_LANE_COUNT];
                for (i, vector) in square[..lane_count].iter_mut().enumerate() {
                    *vector = load(simd, source, i * panel.width);
                }
                // A sequence of log2(lane_count) perfect shuffles transposes the square.
                for _ in 0..lane_count.ilog2() {
                    let previous = square;
                    for i in 0..lane_count / 2 {
                        (square[2 * i], square[2 * i + 1]) = previous[i].interleave(previous[i + lane_count / 2]);
                    }
                }
                let target_row = panel.target_offset - output_columns.start + column;
                let target = &mut transposed_values[target_row * width + input..];
                for (i, &vector) in square[..lane_count].iter().enumerate() {
                    store(simd, target, i * width, vector);
                }
            }
        }
    }
}
