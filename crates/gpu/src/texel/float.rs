//! The floats that have no sign: 11 and 10 bits wide, or three with one exponent.

use super::Color;

fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

fn exponent_of(value: f32) -> i32 {
    (value.to_bits() >> 23) as i32 - 127
}

/// The nearest float with a 5-bit exponent and `mantissa` more bits. Finite values stay finite.
pub fn to_unsigned(value: f32, mantissa: u32) -> u32 {
    let infinity = 31 << mantissa;
    if value.is_nan() {
        return infinity | 1 << (mantissa - 1);
    }
    if value == f32::INFINITY {
        return infinity;
    }
    if value <= 0.0 {
        return 0;
    }
    let exponent = exponent_of(value).max(-14);
    let steps = (value * power_of_two(mantissa as i32 - exponent)).round_ties_even() as u32;
    ((((exponent + 14) as u32) << mantissa) + steps).min(infinity - 1)
}

pub fn from_shared_exponent(bits: u32) -> Color {
    let scale = power_of_two((bits >> 27) as i32 - 24);
    let channel = |shift: u32| (bits >> shift & 0x1ff) as f32 * scale;
    [channel(0), channel(9), channel(18), 1.0]
}

pub fn to_shared_exponent(color: [f32; 3]) -> u32 {
    const LARGEST: f32 = 511.0 * 128.0;
    let color = color.map(|value| if value > 0.0 { value.min(LARGEST) } else { 0.0 });
    let largest = color[0].max(color[1]).max(color[2]);
    let steps = |value: f32, exponent: i32| (value * power_of_two(24 - exponent)).round() as u32;
    let mut exponent = exponent_of(largest).max(-16) + 16;
    if steps(largest, exponent) == 512 {
        exponent += 1;
    }
    color.iter().rev().fold(exponent as u32, |bits, &value| bits << 9 | steps(value, exponent))
}
