//! Float functions that the hardware lacks, within Vulkan's bounds on precision.

use super::Emitter;
use super::scalar::{Num, Scalar};
use crate::ir::{FloatRange, Number, Op, Rounding, Scope, Value, Width};
use std::f32::consts::{FRAC_PI_2, LN_2, LOG2_E, PI, TAU};

/// atan(x) / x as a polynomial in x² on [0, 1]: Abramowitz and Stegun 4.4.47, with an error of 1e-5.
const ARCTANGENT: [f32; 5] = [0.999_866, -0.330_299_5, 0.180_141, -0.085_133, 0.020_835_1];
/// acos(x) / √(1 − x) on [0, 1]: Abramowitz and Stegun 4.4.45, with an error of 7e-5.
const ARCCOSINE: [f32; 4] = [1.570_728_8, -0.212_114_4, 0.074_261, -0.018_729_3];
const SIGN: u32 = 1 << 31;
const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const EXPONENT_BITS: u32 = 8;
const EXPONENT_BIAS: u32 = 127;
/// The smallest normal 16-bit float.
const SMALLEST_HALF: f32 = 1.0 / 16384.0;

impl Emitter {
    pub fn divide(&mut self, x: Value, y: Value) -> Value {
        ir!(self, fmul(x, rcp(y)))
    }

    pub fn fract(&mut self, x: Value) -> Value {
        ir!(self, fsub(x, floor(x)))
    }

    /// What is left of `x` after the whole multiples of `y` that `round` picks.
    pub fn float_remainder(&mut self, round: Op, x: Value, y: Value) -> Value {
        ir!(self, fsub(x, fmul(y, unary(round, divide(x, y)))))
    }

    pub fn clamp(&mut self, x: Value, low: Value, high: Value) -> Value {
        ir!(self, fmin(fmax(x, low), high))
    }

    /// A float, rounded to the width of `like`.
    pub fn narrowed(&mut self, x: Value, like: Value) -> Value {
        let width = self.width(like);
        self.convert(x, Number::Float, Number::Float, width, Rounding::NearestEven)
    }

    /// Whether two floats differ and neither is a NaN.
    pub fn is_less_or_greater(&mut self, x: Value, y: Value) -> Value {
        match self.as_float(y) {
            Some(0.0) => ir!(self, flt(y, fabs(x))),
            _ => ir!(self, or(flt(x, y), flt(y, x))),
        }
    }

    pub fn is_uniform(&self, x: Value) -> bool {
        self.inst(x).scope != Scope::Fiber
    }

    /// Vulkan allows either formula. The weighted sum is exact at both ends, and is taken where it costs no more.
    pub fn mix(&mut self, x: Value, y: Value, weight: Value) -> Value {
        let flag = *self.inst(weight);
        let is_flag = matches!(flag.op, Op::Convert { from: Number::Unsigned, to: Number::Float, .. })
            && self.inst(flag.arg(0)).is_boolean();
        if is_flag && !self.exact {
            return self.select(flag.arg(0), y, x);
        }
        // The preamble takes 1 − weight if the weight is uniform, and y − x if both ends are.
        let has_uniform_ends = || self.is_uniform(x) && self.is_uniform(y);
        if self.exact || (self.is_uniform(weight) && !has_uniform_ends()) {
            ir!(self, fmad(y, weight, fmul(x, fsub(like(x, 1.0), weight))))
        } else {
            ir!(self, fmad(fsub(y, x), weight, x))
        }
    }

    pub fn smooth_step(&mut self, low: Value, high: Value, x: Value) -> Value {
        let t = ir!(self, fsat(divide(fsub(x, low), fsub(high, low))));
        ir!(self, fmul(fmul(t, t), offset(scale(t, -2.0), 3.0)))
    }

    /// `Op::Sin` or `Op::Cos`. The full instructions are only known to be accurate on [−π, π].
    pub fn sinusoid(&mut self, op: Op, x: Value) -> Value {
        if self.width(x) == Width::Half || self.float_range(x).is_within(FloatRange::new(-PI, PI)) {
            return self.unary(op, x);
        }
        // The reduction needs all 32 bits.
        let relaxed = std::mem::take(&mut self.relaxed);
        let turns = ir!(self, round(scale(x, 1.0 / TAU)));
        let reduced = ir!(self, fadd(x, scale(turns, -TAU)));
        self.relaxed = relaxed;
        self.unary(op, reduced)
    }

    pub fn exp(&mut self, x: Value) -> Value {
        ir!(self, exp2(scale(x, LOG2_E)))
    }

    pub fn ln(&mut self, x: Value) -> Value {
        ir!(self, scale(log2(x), LN_2))
    }

    pub fn pow(&mut self, x: Value, y: Value) -> Value {
        let logarithm = match self.as_float(y) {
            _ if self.exact => self.log2(x),
            Some(0.5) => return self.sqrt(x),
            Some(_) => self.log2(x),
            None => self.logarithm_for_power(x, y),
        };
        ir!(self, exp2(fmul(logarithm, y)))
    }

    /// Vulkan leaves 0⁰ undefined, but a material whose shininess is 0 counts on 1, and −∞ · 0 would be a NaN.
    fn logarithm_for_power(&mut self, x: Value, exponent: Value) -> Value {
        let zero = self.like(x, 0.0);
        // A NaN is the one bound that changes nothing, not even the NaN of a negative base.
        let least = ir!(self, select(feq(exponent, zero), zero, like(x, f32::NAN)));
        ir!(self, fmax(log2(x), least))
    }

    /// Horner's rule. The constant coefficient comes first.
    fn polynomial(&mut self, x: Value, coefficients: &[f32]) -> Value {
        let highest = coefficients.len() - 1;
        let mut sum = self.like(x, coefficients[highest]);
        for &coefficient in coefficients[..highest].iter().rev() {
            sum = ir!(self, offset(fmul(sum, x), coefficient));
        }
        sum
    }

    /// x / y for a positive y. The reciprocal of a number above 2¹²⁶ is flushed to zero, but that of its root is not.
    fn divide_by_any_size(&mut self, x: Value, y: Value) -> Value {
        if self.relaxed {
            return self.divide(x, y);
        }
        self.exactly(|b| ir!(b, fmul(fmul(x, rsq(y)), rsq(y))))
    }

    /// The angle of a slope whose rise and run are not negative. `ratio` is the lesser of them over the greater.
    fn first_quadrant_angle(&mut self, ratio: Value, rise: Value, run: Value) -> Value {
        let angle = ir!(self, fmul(ratio, polynomial(fmul(ratio, ratio), &ARCTANGENT)));
        let is_steep = self.flt(run, rise);
        ir!(self, select(is_steep, offset(fneg(angle), FRAC_PI_2), angle))
    }

    /// π − `angle` where `x` is negative.
    fn mirrored_if_negative(&mut self, x: Value, angle: Value) -> Value {
        let is_negative = self.flt(x, Value::ZERO);
        ir!(self, select(is_negative, offset(fneg(angle), PI), angle))
    }

    /// 2 to the power of an integer from −126 to 127.
    pub(super) fn power_of_two(&mut self, exponent: Value) -> Value {
        ir!(self, shl_imm(iadd_imm(exponent, EXPONENT_BIAS), FRACTION_BITS))
    }

    /// A full `size` that is not negative, with the sign of `sign`.
    fn with_sign(&mut self, size: Value, sign: Value) -> Value {
        ir!(self, or(size, and_imm(sign, SIGN)))
    }

    /// The functions from here to `frexp` take and give full floats.
    pub fn atan(&mut self, slope: Value) -> Value {
        let rise = self.fabs(slope);
        let run = self.like(slope, 1.0);
        let ratio = ir!(self, fsat(divide(fmin(rise, run), fmax(rise, run))));
        let angle = self.first_quadrant_angle(ratio, rise, run);
        self.with_sign(angle, slope)
    }

    pub fn atan2(&mut self, y: Value, x: Value) -> Value {
        let rise = self.fabs(y);
        let run = self.fabs(x);
        // Two zeros or two infinities make a NaN, which the clamp turns into 0.
        let ratio = ir!(self, fsat(divide_by_any_size(fmin(rise, run), fmax(rise, run))));
        let angle = self.first_quadrant_angle(ratio, rise, run);
        let angle = self.mirrored_if_negative(x, angle);
        self.with_sign(angle, y)
    }

    /// The angle whose sine is x and whose cosine is √((1 + x)(1 − x)).
    pub fn asin(&mut self, x: Value) -> Value {
        let sine = self.fabs(x);
        let cosine = ir!(self, sqrt(fmul(offset(x, 1.0), offset(fneg(x), 1.0))));
        let ratio = ir!(self, divide(fmin(sine, cosine), fmax(sine, cosine)));
        let angle = self.first_quadrant_angle(ratio, sine, cosine);
        self.with_sign(angle, x)
    }

    pub fn acos(&mut self, x: Value) -> Value {
        let size = self.fabs(x);
        let root = ir!(self, sqrt(offset(fneg(size), 1.0)));
        let angle = ir!(self, fmul(root, polynomial(size, &ARCCOSINE)));
        self.mirrored_if_negative(x, angle)
    }

    /// cosh for a `sign` of 1, and sinh for −1.
    pub fn hyperbolic(&mut self, x: Value, sign: f32) -> Value {
        ir!(self, scale(fadd(exp(x), scale(exp(fneg(x)), sign)), 0.5))
    }

    /// 1 − 2 / (e²ˣ + 1), which is right even where the power overflows.
    pub fn tanh(&mut self, x: Value) -> Value {
        let power = ir!(self, exp2(scale(x, 2.0 * LOG2_E)));
        ir!(self, offset(divide(like(x, -2.0), offset(power, 1.0)), 1.0))
    }

    /// ln(|x| + √(x² + 1)), with the sign of x. For a negative x the plain formula would cancel.
    pub fn asinh(&mut self, x: Value) -> Value {
        let size = self.fabs(x);
        let root = ir!(self, sqrt(offset(fmul(x, x), 1.0)));
        let magnitude = ir!(self, fabs(ln(fadd(size, root))));
        self.with_sign(magnitude, x)
    }

    pub fn acosh(&mut self, x: Value) -> Value {
        ir!(self, ln(fadd(x, sqrt(offset(fmul(x, x), -1.0)))))
    }

    pub fn atanh(&mut self, x: Value) -> Value {
        ir!(self, scale(ln(divide(offset(x, 1.0), offset(fneg(x), 1.0))), 0.5))
    }

    /// Two factors span every exponent that can give a normal result.
    pub fn ldexp(&mut self, x: Value, exponent: Value) -> Value {
        const LIMIT: u32 = 2 * EXPONENT_BIAS;
        self.exactly(|b| {
            let exponent = ir!(b, smin(smax(exponent, int(LIMIT.wrapping_neg())), int(LIMIT)));
            let half = b.ashr_imm(exponent, 1);
            let rest = b.isub(exponent, half);
            let partial = ir!(b, fmul(x, power_of_two(half)));
            ir!(b, fmul(partial, power_of_two(rest)))
        })
    }

    /// The significand in [0.5, 1), and the exponent. A subnormal number counts as zero.
    pub fn frexp(&mut self, x: Value) -> [Value; 2] {
        const SIGN_AND_FRACTION: u32 = SIGN | ((1 << FRACTION_BITS) - 1);
        let biased = self.field(x, FRACTION_BITS, EXPONENT_BITS);
        let normal = ir!(self, or(and_imm(x, SIGN_AND_FRACTION), like(x, 0.5)));
        let significand = ir!(self, select(biased, normal, and_imm(x, SIGN)));
        let unbiased = self.iadd_imm(biased, (EXPONENT_BIAS - 1).wrapping_neg());
        [significand, self.select(biased, unbiased, Value::ZERO)]
    }

    /// The fraction and the whole part. An infinity's fraction is zero.
    pub fn modf(&mut self, x: Value) -> [Value; 2] {
        let whole = self.trunc(x);
        let zero = ir!(self, and_imm(x, 1 << (self.width(x).bits() - 1)));
        let fraction = ir!(self, select(feq(x, whole), zero, fsub(x, whole)));
        [fraction, whole]
    }

    pub fn quantize_to_half(&mut self, x: Value) -> Value {
        let half = self.convert(x, Number::Float, Number::Float, Width::Half, Rounding::NearestEven);
        let is_tiny = ir!(self, flt(fabs(x), like(x, SMALLEST_HALF)));
        ir!(self, select(is_tiny, and_imm(x, SIGN), resize(half, Number::Float, Width::Full)))
    }

    /// A float in [0, 1] or [−1, 1] as a field of `bits` bits.
    pub fn normalize_to_bits(&mut self, x: Value, number: Number, bits: u32) -> Value {
        let (lowest, steps) = normalized_range(number, bits);
        let rounded = ir!(self, round(scale(clamp(x, like(x, lowest), like(x, 1.0)), steps)));
        let integer = self.float_to_integer(rounded, number, Scalar::Int32).low;
        if number == Number::Signed { self.field(integer, 0, bits) } else { integer }
    }

    /// The reverse, for field `index` of a word.
    pub fn normalized_field(&mut self, word: Value, number: Number, bits: u32, index: u32) -> Value {
        let (lowest, steps) = normalized_range(number, bits);
        let field = ir!(self, extract_field(number, Num::word(word), int(index * bits), int(bits)));
        let scaled = ir!(self, scale(integer_to_float(field, number, Width::Full, Rounding::Zero), 1.0 / steps));
        if number == Number::Signed { ir!(self, fmax(scaled, like(scaled, lowest))) } else { scaled }
    }
}

/// The lowest number, and the steps from 0 to 1.
fn normalized_range(number: Number, bits: u32) -> (f32, f32) {
    if number == Number::Signed { (-1.0, ((1 << (bits - 1)) - 1) as f32) } else { (0.0, ((1 << bits) - 1) as f32) }
}
