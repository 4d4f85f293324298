//! One step of one sequence through an LSTM, and its gradient.

use fearless_simd::prelude::*;

use super::{CellState, split_groups};
use crate::cpu::math::{load, sigmoid, splat, store, tanh};

/// With `sum = gates + hidden_projections`:
///
/// ```text
/// [i | f | o] = sigmoid(sum)    g = tanh(sum)    c' = f c + i g    h' = o tanh(c')
/// ```
#[inline(always)]
pub(super) fn forward_step<S: Simd>(simd: S, cell: CellState, gates: &mut [f32], output: &mut [f32]) {
    let CellState { pitch, state, hidden_projections } = cell;
    for index in (0..4 * pitch).step_by(S::f32s::LEN) {
        let sum = load(simd, gates, index) + load(simd, hidden_projections, index);
        let is_gate_g = (2 * pitch..3 * pitch).contains(&index);
        store(simd, gates, index, if is_gate_g { tanh(simd, sum) } else { sigmoid(simd, sum) });
    }
    let ([i, f, g, o, saved_memory], [state, memory]) = (split_groups(gates, pitch), split_groups(state, pitch));
    for unit in (0..pitch).step_by(S::f32s::LEN) {
        let c = load(simd, f, unit).mul_add(load(simd, memory, unit), load(simd, i, unit) * load(simd, g, unit));
        let h = load(simd, o, unit) * tanh(simd, c);
        store(simd, saved_memory, unit, c);
        store(simd, memory, unit, c);
        store(simd, state, unit, h);
        store(simd, output, unit, h);
    }
}

/// With `dh = output_gradient + ([di | df | dg | do] U^T of step t + 1)` and
/// `dc = dh o (1 - tanh(c)^2) + (dc f of step t + 1)`:
///
/// ```text
/// di = dc g i (1 - i)    df = dc c[t-1] f (1 - f)    dg = dc i (1 - g^2)    do = dh tanh(c) o (1 - o)
/// ```
#[inline(always)]
pub(super) fn backward_step<S: Simd>(
    simd: S,
    cell: CellState,
    gates: &mut [f32],
    output_gradient: &[f32],
    previous_memory: &[f32],
) {
    let CellState { pitch, state, hidden_projections } = cell;
    let ([state_gradient, memory_gradient], one) = (split_groups(state, pitch), splat(simd, 1.0));
    for unit in (0..pitch).step_by(S::f32s::LEN) {
        let (i, f) = (load(simd, gates, unit), load(simd, gates, unit + pitch));
        let (g, o) = (load(simd, gates, unit + 2 * pitch), load(simd, gates, unit + 3 * pitch));
        let tanh_c = tanh(simd, load(simd, gates, unit + 4 * pitch));
        let previous_c = load(simd, previous_memory, unit);
        let dh = load(simd, output_gradient, unit) + load(simd, state_gradient, unit);
        let dc = (dh * o).mul_add(one - tanh_c * tanh_c, load(simd, memory_gradient, unit));
        let gate_gradients = [
            dc * g * i * (one - i),
            dc * previous_c * f * (one - f),
            dc * i * (one - g * g),
            dh * tanh_c * o * (one - o),
        ];
        for (gate, gradient) in gate_gradients.into_iter().enumerate() {
            store(simd, gates, unit + gate * pitch, gradient);
            store(simd, hidden_projections, unit + gate * pitch, gradient);
        }
        store(simd, state_gradient, unit, splat(simd, 0.0));
        store(simd, memory_gradient, unit, dc * f);
    }
}
