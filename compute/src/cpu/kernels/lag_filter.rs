//! The lag filter and its adjoint.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::matmul::{MatMulOptions, multiply_panels};
use crate::{
    LinearWeights, Span, Tap, TapWeights,
    cpu::{
        math::{load, store},
        panel::{Panel, pack},
    },
    get_length,
    kernel::LagFilter,
};

/// The number of target rows to which all taps are applied while those rows are in the L1 cache.
const ROW_BLOCK_SIZE: usize = 128;

/// A tap that is packed for either the filter or its adjoint.
pub struct PackedTap {
    lag: usize,
    positions: Range<usize>,
    weights: PackedTapWeights,
}

enum PackedTapWeights {
    Diagonal(Vec<f32>),
    Full(Vec<Panel>),
}

impl PackedTap {
    pub fn new(tap: &Tap, is_adjoint: bool, lane_count: usize) -> Self {
        let pack_matrix = |matrix: &LinearWeights| PackedTapWeights::Full(pack(0, matrix, 1, lane_count));
        let weights = match &tap.weights {
            TapWeights::Diagonal(diagonal) => {
                let mut padded = diagonal.clone();
                padded.resize(diagonal.len().next_multiple_of(lane_count), 0.0);
                PackedTapWeights::Diagonal(padded)
            }
            TapWeights::Full(matrix) if is_adjoint => pack_matrix(&matrix.transpose()),
            TapWeights::Full(matrix) => pack_matrix(matrix),
        };
        Self { lag: tap.lag, positions: tap.positions.start.max(tap.lag)..tap.positions.end, weights }
    }
}

/// Computes `target[t] += source[t - lag] W` for each tap that covers `t`.
///
/// The adjoint computes `target[t - lag] += source[t] W^T`.
#[simd]
pub fn run<S: Simd>(
    simd: S,
    kernel: &LagFilter,
    taps: &[PackedTap],
    sequences: &[Span],
    source: &[f32],
    target: &mut [f32],
) {
    let (source_view, target_view) = (kernel.source, kernel.target.view);
    let (source_stride, target_stride) = (source_view.stride, target_view.stride);
    let options = MatMulOptions { source_stride, target_stride, accumulate: true, apply_relu: false };
    for &sequence in sequences {
        for block_start in (0..get_length(sequence)).step_by(ROW_BLOCK_SIZE) {
            let block_end = get_length(sequence).min(block_start + ROW_BLOCK_SIZE);
            if !kernel.target.accumulate {
                let start_index = target_view.row_start(sequence.start + block_start);
                target[start_index..target_view.row_start(sequence.start + block_end)].fill(0.0);
            }
            for tap in taps {
                // `begin..end` are the values of `t` for which this tap writes to the block.
                let (target_lag, source_lag) = if kernel.is_adjoint { (tap.lag, 0) } else { (0, tap.lag) };
                let begin = tap.positions.start.max(block_start + target_lag);
                let end = tap.positions.end.min(block_end + target_lag).min(get_length(sequence));
                if begin >= end {
                    continue;
                }
                let source = &source[source_view.row_start(sequence.start + begin - source_lag)..];
                let target = &mut target[target_view.row_start(sequence.start + begin - target_lag)..];
                match &tap.weights {
                    PackedTapWeights::Full(panels) => {
                        multiply_panels(simd, panels, end - begin, source, target, options)
                    }
                    PackedTapWeights::Diagonal(diagonal) => {
                        multiply_diagonal(simd, diagonal, end - begin, source, target, options);
                    }
                }
            }
        }
    }
}

/// Computes `target += source * diagonal` for `row_count` rows.
#[inline(always)]
fn multiply_diagonal<S: Simd>(
    simd: S,
    diagonal: &[f32],
    row_count: usize,
    source: &[f32],
    target: &mut [f32],
    MatMulOptions { source_stride, target_stride, .. }: MatMulOptions,
) {
    for column in (0..diagonal.len()).step_by(S::f32s::LEN) {
        let weight = load(simd, diagonal, column);
        for row in 0..row_count {
            let (source_index, target_index) = (row * source_stride + column, row * target_stride + column);
            let sum = load(simd, source, source_index).mul_add(weight, load(simd, target, target_index));
            store(simd, target, target_index, sum);
        }
    }
}
