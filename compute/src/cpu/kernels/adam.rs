//! The AdamW update. `shaders/wgsl/shared/adam.wgsl` has the equations.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    cpu::math::{load, splat, store},
    step::AdamCoefficients,
};

/// The buffers that a step updates.
pub struct AdamState<'a> {
    pub values: &'a mut [f32],
    pub first_moments: &'a mut [f32],
    pub second_moments: &'a mut [f32],
}

/// Updates the first `gradients.len()` values. `update_mask`, if present, multiplies each value's step.
#[simd]
pub fn apply_step<S: Simd>(
    simd: S,
    adam: &AdamCoefficients,
    gradients: &[f32],
    update_mask: Option<&[f32]>,
    state: AdamState,
) {
    let value_count = gradients.len();
    let values = &mut state.values[..value_count];
    let first_moments = &mut state.first_moments[..value_count];
    let second_moments = &mut state.second_moments[..value_count];
    if adam.is_first_step {
        first_moments.fill(0.0);
        second_moments.fill(0.0);
    }
    for index in (0..value_count).step_by(S::f32s::LEN) {
        let value = load(simd, values, index);
        let g = load(simd, gradients, index).mul_add(adam.loss_scale, value * adam.l2_penalty);
        let first_moment = (load(simd, first_moments, index) - g).mul_add(adam.beta1, g);
        let second_moment = (load(simd, second_moments, index) - g * g).mul_add(adam.beta2, g * g);
        let step_size = match update_mask {
            Some(update_mask) => load(simd, update_mask, index) * adam.step_size,
            None => splat(simd, adam.step_size),
        };
        let value = value * adam.decay_factor - step_size * first_moment / (second_moment.sqrt() + adam.epsilon);
        store(simd, values, index, flush_to_zero(simd, value, 1e-12));
        store(simd, first_moments, index, flush_to_zero(simd, first_moment, 1e-30));
        store(simd, second_moments, index, flush_to_zero(simd, second_moment, 1e-35));
    }
}

/// Unused weights and their moments decay towards subnormal numbers, on which some CPUs are a hundred times slower.
#[inline(always)]
fn flush_to_zero<S: Simd>(simd: S, x: S::f32s, min_magnitude: f32) -> S::f32s {
    x.abs().simd_lt(min_magnitude).select(splat(simd, 0.0), x)
}
