//! Vector loads, stores and elementary functions. The test below checks each documented error bound.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

/// The number of floats in the widest supported vector.
pub const MAX_LANE_COUNT: usize = 16;

#[inline(always)]
pub fn get_lane_count<S: Simd>(_: S) -> usize {
    S::f32s::LEN
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> S::f32s {
    S::f32s::splat(simd, value)
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], index: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[index..index + S::f32s::LEN])
}

#[inline(always)]
pub fn store<S: Simd>(_: S, values: &mut [f32], index: usize, vector: S::f32s) {
    vector.store_slice(&mut values[index..index + S::f32s::LEN]);
}

/// The relative error is below 1e-6 for `|x| <= 10`. `x` is clamped to ±60, so that the result and its square root are
/// normal numbers.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding this constant rounds to an integer, and leaves that integer plus the exponent bias in the low bits.
    const ROUNDING_OFFSET: f32 = 12_582_912.0 + 127.0;
    // With a constant operand these take one instruction on every target; `max` and `min` take eight in WebAssembly.
    let x = x.max_precise(-60.0).min_precise(60.0);
    let shifted = x.mul_add(LOG2_E, ROUNDING_OFFSET);
    let r = (shifted - ROUNDING_OFFSET).mul_add(-LN_2, x);
    // exp(x) = 2^n exp(r), with |r| <= ln(2) / 2.
    let mut polynomial = splat(simd, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        polynomial = polynomial.mul_add(r, coefficient);
    }
    polynomial * S::f32s::from_bits(shifted.to_bits() << 23)
}

/// The absolute error is below 2e-7.
#[inline(always)]
pub fn sigmoid<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    splat(simd, 1.0) / (exp(simd, -x) + 1.0)
}

/// The absolute error is below 4e-7.
#[inline(always)]
pub fn tanh<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    sigmoid(simd, x + x).mul_add(2.0, -1.0)
}

/// `x` must be a positive normal number. The error is below `3e-7 * max(1, |result|)`.
#[inline(always)]
pub fn ln<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // x = 2^n m, with m within a factor of sqrt(2) of 1; ln(m) = 2 atanh((m - 1) / (m + 1)).
    // The 128 added to n keeps it positive.
    let n = (x.to_bits() + ((128 << 23) - FRAC_1_SQRT_2.to_bits())) >> 23;
    let m = S::f32s::from_bits(x.to_bits() - ((n - 128) << 23));
    let s = (m - 1.0) / (m + 1.0);
    let mut polynomial = splat(simd, 2.0 / 7.0);
    for coefficient in [2.0 / 5.0, 2.0 / 3.0, 2.0] {
        polynomial = polynomial.mul_add(s * s, coefficient);
    }
    (S::f32s::float_from(n) - 128.0).mul_add(LN_2, polynomial * s)
}

/// Computes `ln(1 + exp(x))` without overflow.
#[inline(always)]
pub fn softplus<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    x.max_precise(0.0) + ln(simd, exp(simd, -x.abs()) + 1.0)
}

/// The error bound is that of [`ln`].
#[inline(always)]
pub fn asinh<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    ln(simd, x.abs() + x.mul_add(x, 1.0).sqrt()).copysign(x)
}

/// The absolute error is below 4e-7 for `|x| <= pi / 2`.
#[inline(always)]
pub fn sin<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    let mut polynomial = splat(simd, -1.0 / 39_916_800.0);
    for coefficient in [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0] {
        polynomial = polynomial.mul_add(x * x, coefficient);
    }
    polynomial * x
}

/// A counter-based generator: the MurmurHash3 finaliser. It has no state, and all back ends give the same bits.
#[inline(always)]
pub fn hash_counter<S: Simd>(key: u32, counter: S::u32s) -> S::u32s {
    let mut x = counter * 0x9e37_79b9 + key;
    x = (x ^ (x >> 16)) * 0x85eb_ca6b;
    x = (x ^ (x >> 13)) * 0xc2b2_ae35;
    x ^ (x >> 16)
}

/// Samples uniformly from the open interval (0, 1).
#[inline(always)]
pub fn sample_uniform<S: Simd>(key: u32, counter: S::u32s) -> S::f32s {
    (S::f32s::float_from(hash_counter::<S>(key, counter) >> 9) + 0.5) * (1.0 / 8_388_608.0)
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::tests::list_cpu_levels;

    #[test]
    fn approximations_meet_their_error_bounds() {
        for level in list_cpu_levels() {
            for x in (-4000..=4000).map(|i| i as f32 / 400.0).chain([-1e4, -200.0, 200.0, 1e4]) {
                let (positive, angle) = (x * x + 1e-6, x % 1.571);
                let [exp, sigmoid, tanh, ln, asinh, sin] = dispatch!(level, simd => {
                    let x = splat(simd, x);
                    let (positive, angle) = (splat(simd, positive), splat(simd, angle));
                    let (logarithm, sine) = (ln(simd, positive), sin(simd, angle));
                    [exp(simd, x), sigmoid(simd, x), tanh(simd, x), logarithm, asinh(simd, x), sine].map(|result| f64::from(result[0]))
                });
                let (expected_ln, x) = (f64::from(positive).ln(), f64::from(x));
                assert!(x.abs() > 10.0 || (exp / x.exp() - 1.0).abs() < 1e-6, "exp {x}");
                assert!((sigmoid - 1.0 / (1.0 + (-x).exp())).abs() < 2e-7, "sigmoid {x}");
                assert!((tanh - x.tanh()).abs() < 4e-7, "tanh {x}");
                assert!((ln - expected_ln).abs() < 3e-7 * expected_ln.abs().max(1.0), "ln {x}");
                assert!((sin - f64::from(angle).sin()).abs() < 4e-7, "sin {x}");
                assert!((asinh - x.asinh()).abs() < 3e-7 * x.asinh().abs().max(1.0), "asinh {x}");
            }
        }
    }
}
