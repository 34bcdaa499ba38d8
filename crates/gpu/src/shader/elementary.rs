//! The special-function unit's transcendentals, as series that vectorise. The hardware's exact bits are not known;
//! these meet Vulkan's bounds, and are exact at powers of two.

use std::f32::consts::{FRAC_1_PI, LN_2, LOG2_E, SQRT_2};
use std::f64::consts::PI;

/// Adding and subtracting it rounds to a whole number, and leaves that number in the sum's low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// The polynomial with these coefficients, the highest first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    // 2^x = 2^n · e^t, for the nearest integer n. The series is Taylor's, and n is added to its exponent.
    let limited = x.clamp(-126.0, 128.0);
    let sum = limited + ROUNDER;
    let t = (limited - (sum - ROUNDER)) * LN_2;
    let series = polynomial(t, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    let scaled = f32::from_bits(series.to_bits().wrapping_add(sum.to_bits() << 23));
    let result = if x < -126.0 { 0.0 } else { scaled };
    if x.is_nan() { x } else { result }
}

/// `x` is not denormal.
#[inline(always)]
pub fn log2(x: f32) -> f32 {
    // x = 2^exponent · m, with m within a factor of √2 of 1.
    let exponent = x.to_bits().wrapping_sub((SQRT_2 / 2.0).to_bits()) as i32 >> 23;
    let m = f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32));
    // ln m = 2 · (t + t^3 / 3 + t^5 / 5 + ...)
    let t = (m - 1.0) / (m + 1.0);
    let tail = t * t * polynomial(t * t, [1.0 / 9.0, 1.0 / 7.0, 0.2, 1.0 / 3.0]);
    let scaled = 2.0 * LOG2_E * t;
    let finite = exponent as f32 + (scaled + scaled * tail);
    let positive = if x < f32::INFINITY { finite } else { x };
    let unsigned = if x == 0.0 { f32::NEG_INFINITY } else { positive };
    if x < 0.0 { f32::NAN } else { unsigned }
}

/// sin(x + `shift`·π).
#[inline(always)]
fn shifted_sine(x: f32, shift: f32) -> f32 {
    // Takes away the nearest multiple of π, in f64 to keep the bits of what is left. An odd one flips the sign.
    let sum = x * FRAC_1_PI + shift + ROUNDER;
    let half_turns = f64::from(sum - ROUNDER) - f64::from(shift);
    let t = (f64::from(x) - half_turns * PI) as f32;
    let terms = [1.0 / 6_227_020_800.0, -1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
    let series = t + t * (t * t) * polynomial(t * t, terms);
    f32::from_bits(series.clamp(-1.0, 1.0).to_bits() ^ sum.to_bits() << 31)
}

#[inline(always)]
pub fn sin(x: f32) -> f32 {
    if x == 0.0 { x } else { shifted_sine(x, 0.0) }
}

#[inline(always)]
pub fn cos(x: f32) -> f32 {
    if x.abs() < 2e-4 { 1.0 } else { shifted_sine(x, 0.5) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_meet_vulkans_bounds() {
        let ulp = f64::from(f32::EPSILON);
        for x in (-125_000..127_000).map(|step| step as f32 / 999.7) {
            let (exact, power) = (f64::from(x), exp2(x));
            assert!((f64::from(power) / exact.exp2() - 1.0).abs() < 1.5 * ulp, "exp2 {x}");
            let logarithm = f64::from(power).log2();
            assert!((f64::from(log2(power)) - logarithm).abs() <= 1.5 * ulp * logarithm.abs().max(1.0), "log2 {power}");
            assert!((f64::from(sin(x)) - exact.sin()).abs() < 2.0 * ulp, "sin {x}");
            assert!((f64::from(cos(x)) - exact.cos()).abs() < 2.0 * ulp, "cos {x}");
        }
    }

    #[test]
    fn edges_are_exact() {
        let infinity = f32::INFINITY;
        assert_eq!([-infinity, -127.0, 0.0, 5.0, 128.0, infinity].map(exp2), [0.0, 0.0, 1.0, 32.0, infinity, infinity]);
        assert_eq!([0.0, 0.25, 1.0, infinity].map(log2), [-infinity, -2.0, 0.0, infinity]);
        assert!([exp2(f32::NAN), log2(f32::NAN), log2(-1.0), sin(infinity), cos(f32::NAN)].iter().all(|x| x.is_nan()));
    }
}
