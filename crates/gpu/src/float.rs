//! The core's float formats and rounding, written without branches so that loops over lanes vectorise.

use neep_isa::Rounding;

pub const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0x7f80_0000;
const MANTISSA_BITS: u32 = 23;
const MANTISSA: u32 = (1 << MANTISSA_BITS) - 1;
const BIAS: u32 = 127;

pub const HALF_SIGN: u32 = 1 << 15;
const HALF_INFINITY: u32 = 0x7c00;
const HALF_QUIET_NAN: u32 = 0x7e00;
const HALF_MANTISSA: u32 = 0x3ff;
/// The bits of mantissa that an f32 has and an f16 lacks.
const EXTRA_BITS: u32 = 13;
/// The bias of an f32's exponent, less that of an f16's.
const REBIAS: u32 = BIAS - 15;

/// A denormal becomes zero.
#[inline(always)]
pub fn flush(bits: u32) -> u32 {
    let dropped = if bits & INFINITY == 0 { !SIGN } else { 0 };
    bits & !dropped
}

/// A result of float arithmetic. Denormals become zero.
#[inline(always)]
pub fn output(value: f32) -> u32 {
    flush(value.to_bits())
}

/// An f16 source of arithmetic, as an f32. Denormals read as zero.
#[inline(always)]
pub fn half_input(bits: u32) -> u32 {
    let magnitude = bits & (HALF_SIGN - 1);
    bits << 16 & SIGN | if magnitude as i32 > HALF_MANTISSA as i32 { widen_normal(magnitude) } else { 0 }
}

/// An f32 as the result of f16 arithmetic. An f32 has enough bits that rounding twice does no harm.
#[inline(always)]
pub fn half_output(bits: u32) -> u32 {
    // The least magnitude that rounds to a normal f16. Without denormals, all results drop the same bits.
    const LEAST: i32 = (((REBIAS + 1) << MANTISSA_BITS) - (1 << EXTRA_BITS)) as i32;
    let magnitude = (bits & !SIGN) as i32;
    let increment = (1 << (EXTRA_BITS - 1)) - 1 + (magnitude >> EXTRA_BITS & 1);
    let rounded = (magnitude - (REBIAS << MANTISSA_BITS) as i32 + increment) >> EXTRA_BITS;
    let finite = rounded.clamp(HALF_MANTISSA as i32 + 1, HALF_INFINITY as i32) as u32;
    let nan = if magnitude > INFINITY as i32 { HALF_QUIET_NAN | bits >> EXTRA_BITS & HALF_MANTISSA } else { 0 };
    bits >> 16 & HALF_SIGN | nan | if magnitude >= LEAST { finite } else { 0 }
}

/// f16 to f32, exactly.
#[inline(always)]
pub fn widen(half: u32) -> u32 {
    let sign = half << 16 & SIGN;
    let magnitude = half & (HALF_SIGN - 1);
    // A denormal counts steps of 2^-24.
    let denormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    sign | if magnitude <= HALF_MANTISSA { denormal } else { widen_normal(magnitude) }
}

/// The same for a magnitude that is neither zero nor denormal.
#[inline(always)]
fn widen_normal(magnitude: u32) -> u32 {
    let special = if magnitude as i32 >= HALF_INFINITY as i32 { INFINITY } else { 0 };
    special | ((magnitude << EXTRA_BITS) + (REBIAS << MANTISSA_BITS))
}

/// Whether `rounding` takes an inexact value of this sign away from zero.
#[inline(always)]
fn rounds_away(rounding: Rounding, bits: u32) -> bool {
    rounding == if bits & SIGN == 0 { Rounding::Up } else { Rounding::Down }
}

/// f32 to f16, with denormals.
#[inline(always)]
pub fn narrow(bits: u32, rounding: Rounding) -> u32 {
    let sign = bits >> 16 & HALF_SIGN;
    let magnitude = bits & !SIGN;
    let exponent = magnitude >> MANTISSA_BITS;

    // `exact` is the f16's bits, followed by `dropped` more. A denormal has its hidden bit among them, and drops one
    // more for each step of the exponent, until even the bit that rounds is gone.
    let is_denormal = exponent <= REBIAS;
    let significand = magnitude & MANTISSA | u32::from(exponent != 0) << MANTISSA_BITS;
    let exact = if is_denormal { significand } else { magnitude - (REBIAS << MANTISSA_BITS) };
    let dropped =
        if is_denormal { (EXTRA_BITS + 1 + REBIAS).wrapping_sub(exponent).min(MANTISSA_BITS + 2) } else { EXTRA_BITS };

    // Rounding adds to the dropped bits so that they carry when they should. Towards zero, nothing overflows.
    let dropped_mask = (1 << dropped) - 1;
    let is_odd = exact >> dropped & 1;
    let (increment, largest) = match rounding {
        Rounding::Even => (dropped_mask / 2 + is_odd, HALF_INFINITY),
        _ if rounds_away(rounding, bits) => (dropped_mask, HALF_INFINITY),
        _ => (0, HALF_INFINITY - 1),
    };
    let finite = ((exact + increment) >> dropped).min(largest);

    let nan = HALF_QUIET_NAN | magnitude >> EXTRA_BITS & HALF_MANTISSA;
    let special = if magnitude == INFINITY { HALF_INFINITY } else { nan };
    sign | if magnitude >= INFINITY { special } else { finite }
}

/// An integer, held exactly in `value`, to f32.
#[inline(always)]
pub fn from_integer(value: f64, rounding: Rounding) -> u32 {
    let nearest = value as f32;
    let bits = nearest.to_bits();
    let got = f64::from(nearest.abs());
    let wanted = value.abs();
    // The next float further from zero has the next bits.
    match rounding {
        Rounding::Even => bits,
        _ if rounds_away(rounding, bits) => bits + u32::from(got < wanted),
        _ => bits - u32::from(got > wanted),
    }
}

/// The whole part of an f32's magnitude, which saturates, and is 0 for NaN.
#[inline(always)]
fn whole_part(bits: u32) -> u32 {
    // With this exponent, the hidden bit is worth 2^31.
    const LARGEST_EXPONENT: u32 = BIAS + 31;
    let exponent = bits >> MANTISSA_BITS & 0xff;
    let significand = bits << (31 - MANTISSA_BITS) | 1 << 31;
    let shifted = significand >> (LARGEST_EXPONENT.wrapping_sub(exponent) % 32);
    let saturated = if exponent > LARGEST_EXPONENT { u32::MAX } else { shifted };
    let is_nan = bits & !SIGN > INFINITY;
    if exponent < BIAS || is_nan { 0 } else { saturated }
}

#[inline(always)]
pub fn to_unsigned(bits: u32, max: u32) -> u32 {
    if bits & SIGN == 0 { whole_part(bits).min(max) } else { 0 }
}

#[inline(always)]
pub fn to_signed(bits: u32, max: u32) -> u32 {
    if bits & SIGN == 0 { whole_part(bits).min(max) } else { whole_part(bits).min(max + 1).wrapping_neg() }
}

/// `(sat)`. NaN becomes 0.
#[inline(always)]
pub fn saturate(bits: u32) -> u32 {
    if f32::from_bits(bits) > 0.0 { bits.min(1f32.to_bits()) } else { 0 }
}

/// IEEE minNum, with −0 below +0.
#[inline(always)]
pub fn min(a: f32, b: f32) -> u32 {
    let chosen = if a < b || b.is_nan() { a } else { b };
    if a == b { a.to_bits() | b.to_bits() } else { chosen.to_bits() }
}

/// IEEE maxNum, with +0 above −0.
#[inline(always)]
pub fn max(a: f32, b: f32) -> u32 {
    let chosen = if a > b || b.is_nan() { a } else { b };
    if a == b { a.to_bits() & b.to_bits() } else { chosen.to_bits() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use half::f16;

    fn samples() -> impl Iterator<Item = f32> {
        let edges = (0..0x1_0000).flat_map(|half| [0, 1, 0xfff, 0x1000, 0x1001].map(|more| widen(half) + more));
        edges.chain((0..=u32::MAX).step_by(65_521)).map(f32::from_bits)
    }

    #[test]
    fn halves_convert_as_ieee_says() {
        for half in (0..=u16::MAX).map(f16::from_bits).filter(|half| !half.is_nan()) {
            assert_eq!(widen(half.to_bits().into()), half.to_f32().to_bits());
        }
        for value in samples().filter(|value| !value.is_nan()) {
            let rounded = |rounding| f32::from_bits(widen(narrow(value.to_bits(), rounding)));
            let (down, up) = (rounded(Rounding::Down), rounded(Rounding::Up));
            assert_eq!(narrow(value.to_bits(), Rounding::Even), f16::from_f32(value).to_bits().into(), "{value}");
            assert!(down <= value && value <= up && [down, up].contains(&rounded(Rounding::Even)), "{value}");
            assert_eq!(rounded(Rounding::Zero), if value < 0.0 { up } else { down });
        }
    }

    #[test]
    fn half_arithmetic_converts_and_flushes() {
        let flushed = |half: u32| if half & HALF_INFINITY == 0 { half & HALF_SIGN } else { half };
        for half in 0..0x1_0000 {
            assert_eq!(half_input(half), widen(flushed(half)));
        }
        let near_the_least = (0x387f_c000..0x3880_2000).flat_map(|bits| [bits, bits | SIGN]);
        for bits in samples().map(f32::to_bits).chain(near_the_least) {
            assert_eq!(half_output(bits), flushed(narrow(bits, Rounding::Even)), "{bits:x}");
        }
    }

    #[test]
    fn floats_truncate_to_integers_and_saturate() {
        for value in samples() {
            assert_eq!(to_unsigned(value.to_bits(), u32::MAX), value as u32);
            assert_eq!(to_signed(value.to_bits(), i32::MAX as u32), value as i32 as u32);
            assert_eq!(to_signed(value.to_bits(), i16::MAX as u32), value as i16 as u32);
        }
    }

    #[test]
    fn integers_round_as_asked() {
        let rounded = |rounding| f32::from_bits(from_integer(-16_777_219.0, rounding));
        let results = [Rounding::Zero, Rounding::Even, Rounding::Up, Rounding::Down].map(rounded);
        assert_eq!(results, [-16_777_218.0, -16_777_220.0, -16_777_218.0, -16_777_220.0]);
    }
}
