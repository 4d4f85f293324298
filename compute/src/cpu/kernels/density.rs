//! The Gaussian, Student-t and Bayesian network log-densities, the absolute error, and their gradients.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    Noise,
    cpu::{
        aligned::AlignedBuffer,
        math::{exp, ln, load, splat, store},
    },
    graph::likelihood::{ABSOLUTE_SCALE_GRADIENT_FACTOR, BIAS_HEAD, FIRST_COEFFICIENT_HEAD, LOG_SCALE_HEAD},
    kernel::{DensityGradient, DensityInputs, View},
};

/// The gradient buffer of each operand. It is empty if the operand requires no gradient.
pub struct GradientBuffers<'a> {
    pub heads: &'a mut [f32],
    pub values: &'a mut [f32],
    pub parents: &'a mut [f32],
}

/// The buffers that a density reads.
struct Operands<'a> {
    inputs: &'a DensityInputs,
    values: &'a [f32],
    heads: &'a [f32],
    parent_view: View,
    parents: &'a [f32],
    weights: &'a [f32],
}

/// The standardised residuals of one vector of elements.
struct Residuals<S: Simd> {
    z: S::f32s,
    log_scale: S::f32s,
    inverse_scale: S::f32s,
    is_scale_unclipped: S::mask32s,
    /// This is zero in the padding, which therefore gets no loss and no gradient.
    weight: S::f32s,
}

impl<'a> Operands<'a> {
    fn new(inputs: &'a DensityInputs, buffers: &'a [AlignedBuffer]) -> Self {
        Self {
            inputs,
            values: &buffers[inputs.values.buffer_index],
            heads: &buffers[inputs.heads.buffer_index],
            parent_view: inputs.parents.unwrap_or_default(),
            parents: inputs.parents.map_or_default(|view| &*buffers[view.buffer_index]),
            weights: &buffers[inputs.weights.buffer_index],
        }
    }

    #[inline(always)]
    fn get_head_index(&self, row: usize, head: usize, column: usize) -> usize {
        self.inputs.heads.skip_groups(head).row_start(row) + column
    }

    #[inline(always)]
    fn get_parent_index(&self, row: usize, parent: usize, column: usize) -> usize {
        self.parent_view.skip_groups(parent).row_start(row) + column
    }

    /// `z = (value - bias - sum over p of coefficient[p] * parent[p]) / scale`
    #[inline(always)]
    fn compute_residuals<S: Simd>(&self, simd: S, row: usize, column: usize) -> Residuals<S> {
        let inputs = self.inputs;
        let mut mean = load(simd, self.heads, self.get_head_index(row, BIAS_HEAD, column));
        for parent in 0..inputs.parent_count {
            let parent_value = load(simd, self.parents, self.get_parent_index(row, parent, column));
            let coefficient = load(simd, self.heads, self.get_head_index(row, FIRST_COEFFICIENT_HEAD + parent, column));
            mean = coefficient.mul_add(parent_value, mean);
        }
        let raw_log_scale = load(simd, self.heads, self.get_head_index(row, LOG_SCALE_HEAD, column));
        let [min_log_scale, max_log_scale] = inputs.likelihood.log_scale_range;
        let log_scale = raw_log_scale.max_precise(min_log_scale).min_precise(max_log_scale);
        let inverse_scale = exp(simd, -log_scale);
        Residuals {
            z: (load(simd, self.values, inputs.values.row_start(row) + column) - mean) * inverse_scale,
            log_scale,
            inverse_scale,
            is_scale_unclipped: log_scale.simd_eq(raw_log_scale),
            weight: load(simd, self.weights, inputs.weights.row_start(row) + column),
        }
    }
}

/// `loss = weight * (log scale + log normaliser + nll_kernel)`, where `nll_kernel` is `z^2 / 2` for a Gaussian and
/// `(v + 1) / 2 * ln(1 + z^2 / v)` for Student's t. The absolute error is `weight |z| scale`.
#[simd]
pub fn run_forward<S: Simd>(
    simd: S,
    inputs: &DensityInputs,
    row_count: usize,
    buffers: &[AlignedBuffer],
    losses: &mut [f32],
) {
    let operands = Operands::new(inputs, buffers);
    let pitch = inputs.values.pitch;
    let log_normalizer = inputs.likelihood.noise.log_normalizer();
    for row in 0..row_count {
        for column in (0..pitch).step_by(S::f32s::LEN) {
            let Residuals { z, log_scale, inverse_scale, weight, .. } = operands.compute_residuals(simd, row, column);
            let nll_kernel = match inputs.likelihood.noise {
                Noise::Absolute => z.abs() / inverse_scale - log_scale,
                Noise::Gaussian => z * z * 0.5,
                Noise::StudentT { degrees_of_freedom: v } => {
                    ln(simd, (z * z).mul_add(1.0 / v, 1.0)) * (0.5 * (v + 1.0))
                }
            };
            // `ln` operates on the bit pattern, so it returns a finite value even if `z` is not finite.
            let nan_unless_finite = z * 0.0;
            let loss = weight * (log_scale + log_normalizer + nll_kernel + nan_unless_finite);
            store(simd, losses, row * pitch + column, loss);
        }
    }
}

/// With `d_nll_dz = z` for a Gaussian or `(v + 1) z / (v + z^2)` for Student's t, and `g = weight * d_nll_dz / scale`,
/// the gradients are:
///
/// ```text
/// value: g    bias: -g    coefficient[p]: -g parent[p]    parent[p]: -g coefficient[p]
/// log scale: weight (1 - d_nll_dz z)
/// ```
///
/// The absolute error has `d_nll_dz = sign(z)` and `g = weight * d_nll_dz`. The gradient of its log scale is multiplied
/// by [`ABSOLUTE_SCALE_GRADIENT_FACTOR`].
#[simd]
pub fn run_backward<S: Simd>(
    simd: S,
    kernel: &DensityGradient,
    row_count: usize,
    buffers: &[AlignedBuffer],
    gradients: GradientBuffers,
) {
    let inputs = &kernel.inputs;
    let operands = Operands::new(inputs, buffers);
    let zero = splat(simd, 0.0);
    for row in 0..row_count {
        for column in (0..inputs.values.pitch).step_by(S::f32s::LEN) {
            let Residuals { z, inverse_scale, is_scale_unclipped, weight, .. } =
                operands.compute_residuals(simd, row, column);
            let d_nll_dz = match inputs.likelihood.noise {
                Noise::Absolute => splat(simd, 1.0).copysign(z),
                Noise::Gaussian => z,
                Noise::StudentT { degrees_of_freedom: v } => z * (v + 1.0) / z.mul_add(z, v),
            };
            let (g, scale_weight) = match inputs.likelihood.noise {
                Noise::Absolute => (weight * d_nll_dz, weight * ABSOLUTE_SCALE_GRADIENT_FACTOR),
                _ => (weight * d_nll_dz * inverse_scale, weight),
            };
            let scale_gradient = is_scale_unclipped.select(scale_weight * (-d_nll_dz).mul_add(z, 1.0), zero);
            let scale_gradient = if inputs.likelihood.learn_scale { scale_gradient } else { zero };
            store(simd, gradients.heads, operands.get_head_index(row, BIAS_HEAD, column), -g);
            store(simd, gradients.heads, operands.get_head_index(row, LOG_SCALE_HEAD, column), scale_gradient);
            for parent in 0..inputs.parent_count {
                let head_index = operands.get_head_index(row, FIRST_COEFFICIENT_HEAD + parent, column);
                let parent_index = operands.get_parent_index(row, parent, column);
                store(simd, gradients.heads, head_index, -g * load(simd, operands.parents, parent_index));
                if kernel.parent_gradients.is_some() {
                    store(simd, gradients.parents, parent_index, -g * load(simd, operands.heads, head_index));
                }
            }
            if let Some(target) = kernel.value_gradients {
                let index = target.view.row_start(row) + column;
                let existing = if target.accumulate { load(simd, gradients.values, index) } else { zero };
                store(simd, gradients.values, index, existing + g);
            }
        }
    }
}
