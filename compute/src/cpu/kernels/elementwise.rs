//! The value and the gradients of each [`ElementwiseOp`].

use std::f32::consts::PI;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::{
    ElementwiseOp, MIN_SCALE, StepParams,
    cpu::{
        aligned::AlignedBuffer,
        math::{asinh, hash_counter, ln, load, sample_uniform, sigmoid, sin, softplus, splat, store, tanh},
    },
    elementwise_op::{GELU_COEFFICIENT, HALF_LN_2PI, MAX_OPERAND_COUNT},
    kernel::{Direction, Elementwise, Target, View},
    step::RandomParams,
};

/// A view with its buffer, or `None` for an absent tensor.
type Source<'a> = Option<(View, &'a [f32])>;

/// The arguments of one call of the kernel, apart from the op and the target buffer.
struct Arguments<'a> {
    operands: [Source<'a>; MAX_OPERAND_COUNT],
    /// In the backward pass, `None` means that the target holds the output's gradient.
    output_gradient: Source<'a>,
    /// The operand to differentiate in the backward pass, and `None` in the forward pass.
    operand_index: Option<usize>,
    target: Target,
    random: RandomParams,
    first_row: usize,
    rows: &'a [usize],
}

/// One vector of elements.
#[derive(Clone, Copy)]
struct Elements<S: Simd> {
    operands: [S::f32s; MAX_OPERAND_COUNT],
    random: RandomParams,
    /// The index of each element in the whole batch, which is its counter in the random stream.
    counters: S::u32s,
}

/// Runs `kernel` on `rows`. `first_row` is the shard's offset in its batch, which makes the random numbers independent
/// of how the batch is partitioned.
#[simd]
pub fn run<S: Simd>(
    simd: S,
    kernel: &Elementwise,
    step: &StepParams,
    first_row: usize,
    rows: &[usize],
    buffers: &[AlignedBuffer],
    target: &mut [f32],
) {
    let get_source = |view: Option<View>| view.map(|view| (view, &*buffers[view.buffer_index]));
    let (operand_index, output_gradient) = match kernel.direction {
        Direction::Forward => (None, None),
        Direction::Backward { operand_index, output_gradient } => (Some(operand_index), get_source(output_gradient)),
    };
    let [a, b, c, d] = kernel.operands;
    let arguments = Arguments {
        operands: [get_source(a), get_source(b), get_source(c), get_source(d)],
        output_gradient,
        operand_index,
        target: kernel.target,
        random: step.compute_random_params(kernel.op, kernel.random_stream),
        first_row,
        rows,
    };
    // Each arm inlines its own loops with a constant op, so that no loop matches on the op.
    macro_rules! specialize {
        ($($variant:ident)*) => {
            match kernel.op {
                ElementwiseOp::Constant(value) => {
                    run_loop::<S, false>(simd, ElementwiseOp::Constant(value), &arguments, target)
                }
                ElementwiseOp::Dropout { rate } => run_op(simd, ElementwiseOp::Dropout { rate }, &arguments, target),
                $(ElementwiseOp::$variant => run_op(simd, ElementwiseOp::$variant, &arguments, target),)*
            }
        };
    }
    specialize!(Identity Relu Gelu Sigmoid Softplus Asinh Mul Glu Lerp TanhAverage
        SampleGaussian SampleBernoulli GaussianNll BernoulliNll GaussianKl ScoreFunction);
}

#[inline(always)]
fn run_op<S: Simd>(simd: S, op: ElementwiseOp, arguments: &Arguments, target: &mut [f32]) {
    match arguments.operand_index {
        None => run_loop::<S, false>(simd, op, arguments, target),
        Some(_) => run_loop::<S, true>(simd, op, arguments, target),
    }
}

#[inline(always)]
fn run_loop<S: Simd, const IS_BACKWARD: bool>(simd: S, op: ElementwiseOp, arguments: &Arguments, target: &mut [f32]) {
    let &Arguments { operands: [a, b, c, d], output_gradient, random, first_row, rows, .. } = arguments;
    let (Target { view, accumulate }, operand_index) = (arguments.target, arguments.operand_index.unwrap_or(0));
    // The operand count is a constant here, which removes the loads of the operands that `op` does not read.
    let operand_count = op.operand_count();
    let (a, b) = (a.filter(|_| operand_count > 0), b.filter(|_| operand_count > 1));
    let (c, d) = (c.filter(|_| operand_count > 2), d.filter(|_| operand_count > 3));
    let lane_indices = S::u32s::from_fn(simd, |lane| lane as u32);
    let is_dense =
        |view: View| view.offset == 0 && view.width == view.stride && view.width == arguments.target.view.width;
    let sources = [a, b, c, d, output_gradient];
    // Consecutive rows without padding are one long row, whose loop needs no index arithmetic and no mask. Only the ops
    // of feed-forward layers get that second loop, which keeps the code small.
    let is_feed_forward =
        matches!(op, ElementwiseOp::Identity | ElementwiseOp::Mul | ElementwiseOp::Gelu | ElementwiseOp::Glu);
    if is_feed_forward
        && rows.last().is_some_and(|&last| last + 1 == rows.len())
        && is_dense(view)
        && sources.iter().flatten().all(|&(view, _)| is_dense(view))
    {
        let target = &mut target[..rows.len() * view.width];
        let length = target.len();
        let [a, b, c, d, output_gradient] = sources.map(|source| source.map(|(_, buffer)| &buffer[..length]));
        let first_counters = lane_indices + first_row.wrapping_mul(view.width) as u32;
        for index in (0..length / S::f32s::LEN).map(|vector| vector * S::f32s::LEN) {
            let operands = [
                load_or_one(simd, a, index),
                load_or_one(simd, b, index),
                load_or_one(simd, c, index),
                load_or_one(simd, d, index),
            ];
            let elements = Elements { operands, random, counters: first_counters + index as u32 };
            let result = if IS_BACKWARD {
                compute_gradient(
                    simd,
                    op,
                    elements,
                    operand_index,
                    load(simd, output_gradient.unwrap_or(target), index),
                )
            } else {
                compute_value(simd, op, elements)
            };
            store(simd, target, index, if accumulate { load(simd, target, index) + result } else { result });
        }
        return;
    }
    for &row in rows {
        for column in (0..view.width).step_by(S::f32s::LEN) {
            let elements = Elements {
                operands: [
                    load_operand(simd, a, row, column),
                    load_operand(simd, b, row, column),
                    load_operand(simd, c, row, column),
                    load_operand(simd, d, row, column),
                ],
                random,
                counters: lane_indices + (first_row + row).wrapping_mul(view.width).wrapping_add(column) as u32,
            };
            let index = view.row_start(row) + column;
            let result = if IS_BACKWARD {
                let gradient = match output_gradient {
                    Some((view, buffer)) => load(simd, buffer, view.row_start(row) + column),
                    None => load(simd, target, index),
                };
                compute_gradient(simd, op, elements, operand_index, gradient)
            } else {
                compute_value(simd, op, elements)
            };
            let result = if accumulate { load(simd, target, index) + result } else { result };
            // Beyond the width, a copy's vector may cover other columns. The vector of any other op covers padding.
            let is_copy = matches!(op, ElementwiseOp::Identity);
            let outside_value = if is_copy { load(simd, target, index) } else { splat(simd, 0.0) };
            let is_inside = lane_indices.simd_lt((view.width - column) as u32);
            store(simd, target, index, is_inside.select(result, outside_value));
        }
    }
}

#[inline(always)]
fn load_or_one<S: Simd>(simd: S, values: Option<&[f32]>, index: usize) -> S::f32s {
    match values {
        Some(values) => load(simd, values, index),
        None => splat(simd, 1.0),
    }
}

#[inline(always)]
fn load_operand<S: Simd>(simd: S, source: Source, row: usize, column: usize) -> S::f32s {
    match source {
        Some((view, buffer)) => load(simd, buffer, view.row_start(row) + column),
        None => splat(simd, 1.0),
    }
}

#[inline(always)]
fn compute_value<S: Simd>(simd: S, op: ElementwiseOp, elements: Elements<S>) -> S::f32s {
    let ([a, b, c, d], zero, one) = (elements.operands, splat(simd, 0.0), splat(simd, 1.0));
    match op {
        ElementwiseOp::Constant(value) => splat(simd, value),
        ElementwiseOp::Identity => a,
        ElementwiseOp::Relu => a.max_precise(0.0),
        ElementwiseOp::Gelu => a * sigmoid(simd, a * GELU_COEFFICIENT),
        ElementwiseOp::Sigmoid => sigmoid(simd, a),
        ElementwiseOp::Softplus => softplus(simd, a) + MIN_SCALE,
        ElementwiseOp::Asinh => asinh(simd, a),
        ElementwiseOp::Dropout { .. } => apply_dropout(simd, elements, a),
        ElementwiseOp::Mul => a * b,
        ElementwiseOp::Glu => a * sigmoid(simd, b),
        ElementwiseOp::Lerp => c.mul_add(b, (one - c) * a),
        ElementwiseOp::TanhAverage => (tanh(simd, a) + b) * 0.5,
        ElementwiseOp::SampleGaussian => b.mul_add(sample_standard_normal(simd, elements), a),
        ElementwiseOp::SampleBernoulli => {
            sample_uniform::<S>(elements.random.key, elements.counters).simd_lt(sigmoid(simd, a)).select(one, zero)
        }
        ElementwiseOp::GaussianNll => {
            let z = (c - a) / b;
            d * ((z * z).mul_add(0.5, HALF_LN_2PI) + ln(simd, b))
        }
        ElementwiseOp::BernoulliNll => c * (softplus(simd, a) - a * b),
        ElementwiseOp::GaussianKl => {
            let (z, ratio) = ((a - c) / d, b / d);
            (z.mul_add(z, ratio * ratio) - 1.0) * 0.5 - ln(simd, ratio)
        }
        ElementwiseOp::ScoreFunction => -a,
    }
}

/// Returns the gradient of the operand at `operand_index`, given the output's `gradient`.
#[inline(always)]
fn compute_gradient<S: Simd>(
    simd: S,
    op: ElementwiseOp,
    elements: Elements<S>,
    operand_index: usize,
    gradient: S::f32s,
) -> S::f32s {
    let ([a, b, c, d], zero, one) = (elements.operands, splat(simd, 0.0), splat(simd, 1.0));
    let [derivative_a, derivative_b, derivative_c, derivative_d] = match op {
        ElementwiseOp::Constant(_) | ElementwiseOp::SampleBernoulli => return zero,
        ElementwiseOp::Identity => return gradient,
        ElementwiseOp::Relu => return a.simd_gt(zero).select(gradient, zero),
        ElementwiseOp::Gelu => {
            let s = sigmoid(simd, a * GELU_COEFFICIENT);
            return gradient * (a * GELU_COEFFICIENT).mul_add(s - s * s, s);
        }
        ElementwiseOp::Sigmoid => {
            let s = sigmoid(simd, a);
            return gradient * (s - s * s);
        }
        ElementwiseOp::Softplus => return gradient * sigmoid(simd, a),
        ElementwiseOp::Asinh => return gradient / a.mul_add(a, 1.0).sqrt(),
        ElementwiseOp::Dropout { .. } => return apply_dropout(simd, elements, gradient),
        ElementwiseOp::BernoulliNll => return gradient * (c * (sigmoid(simd, a) - b)),
        ElementwiseOp::Mul => [b, a, zero, zero],
        ElementwiseOp::Glu => {
            let s = sigmoid(simd, b);
            [s, a * (s - s * s), zero, zero]
        }
        ElementwiseOp::Lerp => [one - c, c, b - a, zero],
        ElementwiseOp::TanhAverage => {
            let t = tanh(simd, a);
            [(one - t * t) * 0.5, one * 0.5, zero, zero]
        }
        ElementwiseOp::SampleGaussian => [one, sample_standard_normal(simd, elements), zero, zero],
        ElementwiseOp::GaussianNll => {
            let z = (c - a) / b;
            let value_derivative = d * z / b;
            [-value_derivative, d * (one - z * z) / b, value_derivative, zero]
        }
        ElementwiseOp::GaussianKl => {
            let (z, ratio) = ((a - c) / d, b / d);
            [z / d, ratio / d - one / b, -z / d, (one - z.mul_add(z, ratio * ratio)) / d]
        }
        ElementwiseOp::ScoreFunction => [c - b, zero, c - b, zero],
    };
    gradient
        * match operand_index {
            0 => derivative_a,
            1 => derivative_b,
            2 => derivative_c,
            _ => derivative_d,
        }
}

#[inline(always)]
fn apply_dropout<S: Simd>(simd: S, Elements { random, counters, .. }: Elements<S>, x: S::f32s) -> S::f32s {
    let is_dropped = hash_counter::<S>(random.key, counters).simd_lt(random.dropout_threshold);
    is_dropped.select(splat(simd, 0.0), x * random.dropout_scale)
}

/// Applies the Box-Muller transform.
#[inline(always)]
fn sample_standard_normal<S: Simd>(simd: S, Elements { random, counters, .. }: Elements<S>) -> S::f32s {
    let radius = (ln(simd, sample_uniform::<S>(random.key, counters)) * -2.0).max_precise(0.0).sqrt();
    radius * sin(simd, (sample_uniform::<S>(!random.key, counters) - 0.5) * PI)
}
