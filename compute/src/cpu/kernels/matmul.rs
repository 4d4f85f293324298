//! Matrix multiplication with packed weights.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    cpu::{
        aligned::AlignedBuffer,
        panel::Panel,
        tile::{self, TileParams},
    },
    kernel::MatMul,
};

/// The number of source rows that are multiplied by every panel before the next rows are read.
const ROW_BLOCK_SIZE: usize = 64;

#[derive(Clone, Copy)]
pub struct MatMulOptions {
    pub source_stride: usize,
    pub target_stride: usize,
    pub accumulate: bool,
    pub apply_relu: bool,
}

/// Contiguous copies of the rows that [`run_on_rows`] processes.
#[derive(Default)]
pub struct Scratch {
    source: AlignedBuffer,
    target: AlignedBuffer,
}

/// Runs `kernel` on the first `row_count` rows.
#[inline(always)]
pub fn run<S: Simd>(simd: S, kernel: &MatMul, panels: &[Panel], row_count: usize, source: &[f32], target: &mut [f32]) {
    let options = MatMulOptions {
        source_stride: kernel.source.stride,
        target_stride: kernel.target.view.stride,
        accumulate: kernel.target.accumulate,
        apply_relu: kernel.apply_relu,
    };
    let (source, target) = (&source[kernel.source.offset..], &mut target[kernel.target.view.offset..]);
    multiply_panels(simd, panels, row_count, source, target, options);
}

/// Runs `kernel` on `rows`, which need not be consecutive.
#[inline(always)]
pub fn run_on_rows<S: Simd>(
    simd: S,
    kernel: &MatMul,
    panels: &[Panel],
    rows: &[usize],
    scratch: &mut Scratch,
    source: &[f32],
    target: &mut [f32],
) {
    let target_stride = kernel.target.view.stride;
    gather_rows(source, kernel.source.stride, rows, &mut scratch.source);
    if kernel.target.accumulate {
        gather_rows(target, target_stride, rows, &mut scratch.target);
    }
    scratch.target.grow_to(rows.len() * target_stride);
    run(simd, kernel, panels, rows.len(), &scratch.source, &mut scratch.target);
    for (&row, result) in rows.iter().zip(scratch.target.chunks_exact(target_stride)) {
        target[row * target_stride..][..target_stride].copy_from_slice(result);
    }
}

#[inline(always)]
fn gather_rows(buffer: &[f32], stride: usize, rows: &[usize], gathered: &mut AlignedBuffer) {
    gathered.grow_to(rows.len() * stride);
    for (&row, gathered_row) in rows.iter().zip(gathered.chunks_exact_mut(stride)) {
        gathered_row.copy_from_slice(&buffer[row * stride..][..stride]);
    }
}

/// Computes `target (+)= source W + b` for `row_count` rows.
#[simd]
pub fn multiply_panels<S: Simd>(
    simd: S,
    panels: &[Panel],
    row_count: usize,
    source: &[f32],
    target: &mut [f32],
    options: MatMulOptions,
) {
    for first_row in (0..row_count).step_by(ROW_BLOCK_SIZE) {
        for panel in panels {
            let params = TileParams {
                a_stride: options.source_stride,
                b: &panel.values,
                inner_dim: panel.inner_dim,
                width: panel.width,
                c_stride: options.target_stride,
                accumulate: options.accumulate,
                bias: Some(&panel.values[panel.bias_offset..]),
                apply_relu: options.apply_relu,
            };
            let a = &source[first_row * options.source_stride + panel.source_offset..];
            let c = &mut target[first_row * options.target_stride + panel.target_offset..];
            tile::multiply::<S, false>(simd, ROW_BLOCK_SIZE.min(row_count - first_row), a, c, &params);
        }
    }
}
