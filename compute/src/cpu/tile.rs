//! The register tile of every matrix product: `C[rows x width] (+)= A[rows x inner_dim] B[inner_dim x width]`.
//!
//! Each sum is one chain of multiply-adds in order of the inner index, starting from the value in `C`. A result is
//! therefore independent of how the rows or the inner dimension are split into calls, and of the thread count.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::math::{load, splat, store};

pub struct TileShape {
    pub row_count: usize,
    pub vector_count: usize,
}

/// Returns the largest tile for vectors of `lane_count` floats. Its sums, a row of `B` and a value of `A` must leave
/// one register free. Otherwise the inner loop spills a sum, which halves its speed.
#[inline(always)]
pub const fn get_max_tile_shape(lane_count: usize) -> TileShape {
    match lane_count {
        // AVX-512 and NEON have 32 registers.
        _ if lane_count == 16 || cfg!(target_arch = "aarch64") => TileShape { row_count: 8, vector_count: 3 },
        8 => TileShape { row_count: 6, vector_count: 2 },
        // Without a fused multiply-add, the products also need registers.
        _ => TileShape { row_count: 4, vector_count: 2 },
    }
}

/// The parameters of a product, apart from the slices `A` and `C`.
#[derive(Clone, Copy)]
pub struct TileParams<'a> {
    pub a_stride: usize,
    /// The matrix `B` as `[inner_dim][width]`, with contiguous rows.
    pub b: &'a [f32],
    pub inner_dim: usize,
    /// A whole number of vectors, at most that of [`get_max_tile_shape`].
    pub width: usize,
    pub c_stride: usize,
    pub accumulate: bool,
    pub bias: Option<&'a [f32]>,
    pub apply_relu: bool,
}

/// Computes `row_count` rows of `C`. `A` is `[row_count][inner_dim]`, or `[inner_dim][row_count]` if `IS_TRANSPOSED`.
#[simd]
pub fn multiply<S: Simd, const IS_TRANSPOSED: bool>(
    simd: S,
    row_count: usize,
    a: &[f32],
    c: &mut [f32],
    params: &TileParams,
) {
    let max_shape = get_max_tile_shape(S::f32s::LEN);
    let mut row = 0;
    for remaining_tiles in (1..=row_count.div_ceil(max_shape.row_count)).rev() {
        // The last two tiles get similar heights, because a tile of one row stalls on its own multiply-adds.
        let height =
            if remaining_tiles > 2 { max_shape.row_count } else { (row_count - row).div_ceil(remaining_tiles) };
        let a = &a[if IS_TRANSPOSED { row } else { row * params.a_stride }..];
        let c = &mut c[row * params.c_stride..];
        match (params.width / S::f32s::LEN).min(max_shape.vector_count) {
            0 | 1 => dispatch_height::<S, 1, IS_TRANSPOSED>(simd, height, a, c, params),
            2 => dispatch_height::<S, 2, IS_TRANSPOSED>(simd, height, a, c, params),
            _ => dispatch_height::<S, 3, IS_TRANSPOSED>(simd, height, a, c, params),
        }
        row += height;
    }
}

#[inline(always)]
fn dispatch_height<S: Simd, const VECTOR_COUNT: usize, const IS_TRANSPOSED: bool>(
    simd: S,
    height: usize,
    a: &[f32],
    c: &mut [f32],
    params: &TileParams,
) {
    match height.min(get_max_tile_shape(S::f32s::LEN).row_count) {
        1 => multiply_tile::<S, 1, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
        2 => multiply_tile::<S, 2, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
        3 => multiply_tile::<S, 3, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
        4 => multiply_tile::<S, 4, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
        5 => multiply_tile::<S, 5, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
        6 => multiply_tile::<S, 6, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
        7 => multiply_tile::<S, 7, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
        _ => multiply_tile::<S, 8, VECTOR_COUNT, IS_TRANSPOSED>(simd, a, c, params),
    }
}

#[simd]
#[expect(clippy::needless_range_loop, reason = "loops with constant bounds unroll, which keeps the sums in registers")]
fn multiply_tile<S: Simd, const ROW_COUNT: usize, const VECTOR_COUNT: usize, const IS_TRANSPOSED: bool>(
    simd: S,
    a: &[f32],
    c: &mut [f32],
    params: &TileParams,
) {
    let &TileParams { a_stride, b, inner_dim, c_stride, .. } = params;
    let lane_count = S::f32s::LEN;
    let width = VECTOR_COUNT * lane_count;

    let mut initial_sums = [splat(simd, 0.0); VECTOR_COUNT];
    if let Some(bias) = params.bias {
        for j in 0..VECTOR_COUNT {
            initial_sums[j] = load(simd, &bias[..width], j * lane_count);
        }
    }
    let mut sums = [initial_sums; ROW_COUNT];
    if params.accumulate {
        for i in 0..ROW_COUNT {
            let row = &c[i * c_stride..][..width];
            for j in 0..VECTOR_COUNT {
                sums[i][j] += load(simd, row, j * lane_count);
            }
        }
    }

    let mut a_rows = [a; ROW_COUNT];
    if !IS_TRANSPOSED {
        for i in 0..ROW_COUNT {
            a_rows[i] = &a[i * a_stride..][..inner_dim];
        }
    }
    for (k, b_row) in (0..inner_dim).zip(b.chunks_exact(width)) {
        let mut b_vectors = initial_sums;
        for j in 0..VECTOR_COUNT {
            b_vectors[j] = load(simd, b_row, j * lane_count);
        }
        let a_column = if IS_TRANSPOSED { &a[k * a_stride..][..ROW_COUNT] } else { a };
        for i in 0..ROW_COUNT {
            let scalar = splat(simd, if IS_TRANSPOSED { a_column[i] } else { a_rows[i][k] });
            for j in 0..VECTOR_COUNT {
                sums[i][j] = scalar.mul_add(b_vectors[j], sums[i][j]);
            }
        }
    }

    for i in 0..ROW_COUNT {
        let row = &mut c[i * c_stride..][..width];
        for j in 0..VECTOR_COUNT {
            store(simd, row, j * lane_count, if params.apply_relu { sums[i][j].max_precise(0.0) } else { sums[i][j] });
        }
    }
}
