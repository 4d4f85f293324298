//! One step of one sequence through a GRU, and its gradient.

use fearless_simd::prelude::*;

use super::{CellState, split_groups};
use crate::cpu::math::{load, sigmoid, splat, store, tanh};

/// ```text
/// r = sigmoid(r + hr)    z = sigmoid(z + hz)    n = tanh(n + r hn)    h' = n + z (h - n)
/// ```
#[inline(always)]
pub(super) fn forward_step<S: Simd>(simd: S, cell: CellState, gates: &mut [f32], output: &mut [f32]) {
    let pitch = cell.pitch;
    let [gate_n, gate_r, gate_z, gate_hn] = split_groups(gates, pitch);
    let ([hr, hz, hn], [state]) = (split_groups(cell.hidden_projections, pitch), split_groups(cell.state, pitch));
    // The CPU overlaps the iterations of two short loops much better than those of one long dependency chain.
    for unit in (0..pitch).step_by(S::f32s::LEN) {
        store(simd, gate_r, unit, sigmoid(simd, load(simd, gate_r, unit) + load(simd, hr, unit)));
        store(simd, gate_z, unit, sigmoid(simd, load(simd, gate_z, unit) + load(simd, hz, unit)));
    }
    for unit in (0..pitch).step_by(S::f32s::LEN) {
        let hn = load(simd, hn, unit);
        let n = tanh(simd, load(simd, gate_r, unit).mul_add(hn, load(simd, gate_n, unit)));
        let h = load(simd, gate_z, unit).mul_add(load(simd, state, unit) - n, n);
        store(simd, gate_n, unit, n);
        store(simd, gate_hn, unit, hn);
        store(simd, state, unit, h);
        store(simd, output, unit, h);
    }
}

/// With `dh = output_gradient + (dh z + [dr | dz | dhn] U^T of step t + 1)`:
///
/// ```text
/// dn = dh (1 - z) (1 - n^2)    dz = dh (h[t-1] - n) z (1 - z)    dr = dn hn r (1 - r)    dhn = dn r
/// ```
#[inline(always)]
pub(super) fn backward_step<S: Simd>(
    simd: S,
    cell: CellState,
    gates: &mut [f32],
    output_gradient: &[f32],
    previous_output: &[f32],
) {
    let (pitch, one) = (cell.pitch, splat(simd, 1.0));
    let [gate_n, gate_r, gate_z, gate_hn] = split_groups(gates, pitch);
    let ([hr, hz, hn], [state_gradient]) =
        (split_groups(cell.hidden_projections, pitch), split_groups(cell.state, pitch));
    for unit in (0..pitch).step_by(S::f32s::LEN) {
        let (n, r, z) = (load(simd, gate_n, unit), load(simd, gate_r, unit), load(simd, gate_z, unit));
        let previous_h = load(simd, previous_output, unit);
        let dh = load(simd, output_gradient, unit) + load(simd, state_gradient, unit);
        let candidate_gradient = dh * (one - z);
        let dn = candidate_gradient * (-n).mul_add(n, one);
        let dz = candidate_gradient * (previous_h - n) * z;
        let dhn = dn * r;
        let dr = dhn * load(simd, gate_hn, unit) * (one - r);
        store(simd, state_gradient, unit, dh * z);
        store(simd, gate_n, unit, dn);
        store(simd, gate_r, unit, dr);
        store(simd, gate_z, unit, dz);
        store(simd, gate_hn, unit, dhn);
        store(simd, hr, unit, dr);
        store(simd, hz, unit, dz);
        store(simd, hn, unit, dhn);
    }
}
