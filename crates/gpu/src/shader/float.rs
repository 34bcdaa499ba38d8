//! The core's float formats and rounding, written without branches so that loops over lanes vectorise.

use neep_isa::Rounding;

pub const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0x7f80_0000;
const HALF_INFINITY: u32 = 0x7c00;

#[inline(always)]
fn flush(bits: u32) -> u32 {
    if bits & INFINITY == 0 { bits & SIGN } else { bits }
}

#[inline(always)]
fn flush_half(bits: u32) -> u32 {
    if bits & HALF_INFINITY == 0 { bits & 0x8000 } else { bits }
}

/// A source of float arithmetic. Denormals read as zero.
#[inline(always)]
pub fn input(bits: u32) -> f32 {
    f32::from_bits(flush(bits))
}

/// A result of float arithmetic. Denormals become zero.
#[inline(always)]
pub fn output(value: f32) -> u32 {
    flush(value.to_bits())
}

/// An f16 source of arithmetic, as an f32.
#[inline(always)]
pub fn half_input(bits: u32) -> u32 {
    widen(flush_half(bits))
}

/// An f32 as the result of f16 arithmetic. An f32 has enough bits that rounding twice does no harm.
#[inline(always)]
pub fn half_output(bits: u32) -> u32 {
    flush_half(narrow(bits, Rounding::Even))
}

/// f16 to f32, exactly.
#[inline(always)]
pub fn widen(half: u32) -> u32 {
    let magnitude = half & 0x7fff;
    let denormal = (magnitude as i32 as f32 / (1 << 24) as f32).to_bits();
    let bias = if magnitude >= HALF_INFINITY { 224 << 23 } else { 112 << 23 };
    (half << 16 & SIGN) | if magnitude < 0x400 { denormal } else { (magnitude << 13) + bias }
}

/// Whether `rounding` takes an inexact value of this sign away from zero.
#[inline(always)]
fn rounds_away(rounding: Rounding, bits: u32) -> bool {
    rounding == if bits & SIGN == 0 { Rounding::Up } else { Rounding::Down }
}

/// f32 to f16, with denormals.
#[inline(always)]
pub fn narrow(bits: u32, rounding: Rounding) -> u32 {
    let magnitude = bits & !SIGN;
    let exponent = magnitude >> 23;
    let denormal = (magnitude & 0x7f_ffff | u32::from(exponent != 0) << 23, 126u32.wrapping_sub(exponent).min(25));
    let (exact, dropped) = if exponent < 113 { denormal } else { (magnitude - (112 << 23), 13) };
    let below = (1 << dropped) - 1;
    let (bias, largest) = match rounding {
        Rounding::Even => (below / 2 + (exact >> dropped & 1), HALF_INFINITY),
        _ if rounds_away(rounding, bits) => (below, HALF_INFINITY),
        _ => (0, HALF_INFINITY - 1),
    };
    let special = if magnitude == INFINITY { HALF_INFINITY } else { 0x7e00 | magnitude >> 13 & 0x3ff };
    (bits >> 16 & 0x8000) | if magnitude >= INFINITY { special } else { ((exact + bias) >> dropped).min(largest) }
}

/// An integer, held exactly in `value`, to f32.
#[inline(always)]
pub fn from_integer(value: f64, rounding: Rounding) -> u32 {
    let nearest = value as f32;
    let (bits, got, wanted) = (nearest.to_bits(), f64::from(nearest.abs()), value.abs());
    match rounding {
        Rounding::Even => bits,
        _ if rounds_away(rounding, bits) => bits + u32::from(got < wanted),
        _ => bits - u32::from(got > wanted),
    }
}

/// The whole part of an f32's magnitude, which saturates, and is 0 for NaN.
#[inline(always)]
fn whole_part(bits: u32) -> u32 {
    let exponent = bits >> 23 & 0xff;
    let finite = if exponent > 158 { u32::MAX } else { (bits << 8 | SIGN) >> (158u32.wrapping_sub(exponent) % 32) };
    if exponent < 127 || bits & !SIGN > INFINITY { 0 } else { finite }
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
