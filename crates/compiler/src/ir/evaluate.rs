//! Constant folding.

use super::op::{Number, Op, Relation, Rounding, Width};
use half::f16;
use std::cmp::Ordering;

/// The result of an arithmetic operation whose first argument has the width `source`.
pub fn evaluate(op: Op, width: Width, source: Width, [x, y, z]: [u32; 3]) -> Option<u32> {
    let signed = |bits: u32| if source == Width::Half { i32::from(bits as i16) } else { bits as i32 };
    // The operands, read as signed integers and as floats.
    let [sx, sy] = [x, y].map(signed);
    let [fx, fy] = [x, y].map(|bits| read_float(source, bits));
    let float = |number: f32| write_float(width, number);
    let sign_bit = 1 << (width.bits() - 1);
    let clamp_signed = |wide: i64| wide.clamp(-i64::from(sign_bit), i64::from(sign_bit) - 1) as u32;
    let count = y & (width.bits() - 1);
    let leading = |bits: u32| if bits == 0 { u32::MAX } else { bits.leading_zeros() };
    let result = match op {
        Op::FAdd => float(fx + fy),
        Op::FMul => float(fx * fy),
        Op::FMin => float(fx.min(fy)),
        Op::FMax => float(fx.max(fy)),
        Op::FNeg => x ^ sign_bit,
        Op::FAbs => x & !sign_bit,
        Op::FSat => float(if fx > 0.0 { fx.min(1.0) } else { 0.0 }),
        Op::FFloor => float(fx.floor()),
        Op::FCeil => float(fx.ceil()),
        Op::FTrunc => float(fx.trunc()),
        Op::FRoundEven => float(fx.round_ties_even()),
        Op::FSign => float(if fx == 0.0 { fx } else { fx.signum() }),
        Op::Rcp => float(fx.recip()),
        Op::Rsq => float(f64::from(fx).sqrt().recip() as f32),
        Op::Sqrt => float(fx.sqrt()),
        Op::Log2 => float(fx.log2()),
        Op::Exp2 => float(fx.exp2()),
        Op::Sin => float(fx.sin()),
        Op::Cos => float(fx.cos()),
        Op::IAdd => x.wrapping_add(y),
        Op::ISub => x.wrapping_sub(y),
        Op::IMul | Op::IMul24 => x.wrapping_mul(y),
        Op::IAbs => sx.unsigned_abs(),
        Op::SMin => sx.min(sy) as u32,
        Op::SMax => sx.max(sy) as u32,
        Op::UMin => x.min(y),
        Op::UMax => x.max(y),
        Op::SAddSat => clamp_signed(i64::from(sx) + i64::from(sy)),
        Op::UAddSat => x.saturating_add(y).min(width.mask()),
        Op::USubSat => x.saturating_sub(y),
        Op::UDiv => x / y.max(1),
        Op::UMulHigh => ((u64::from(x) * u64::from(y)) >> 32) as u32,
        Op::And => x & y,
        Op::Or => x | y,
        Op::Xor => x ^ y,
        Op::Not => !x,
        Op::Shl => x << count,
        Op::Shr => x >> count,
        Op::Ashr => (sx >> count) as u32,
        Op::Clz => leading(x),
        Op::ClzSigned => leading(if sx < 0 { !x } else { x }),
        Op::BitReverse => x.reverse_bits(),
        Op::BitCount => x.count_ones(),
        Op::Dot4 { mixed } => z.wrapping_add_signed(dot_of_bytes(x, y, mixed)),
        Op::Compare(Number::Float, relation) => holds(relation, fx.partial_cmp(&fy)).into(),
        Op::Compare(Number::Signed, relation) => holds(relation, Some(sx.cmp(&sy))).into(),
        Op::Compare(Number::Unsigned, relation) => holds(relation, Some(x.cmp(&y))).into(),
        Op::Select => {
            if x != 0 {
                y
            } else {
                z
            }
        }
        Op::Convert { from, to, rounding } => match (from, to) {
            (Number::Float, Number::Float) => round(fx.into(), width, rounding),
            (Number::Signed, Number::Float) => round(sx.into(), width, rounding),
            (Number::Unsigned, Number::Float) => round(x.into(), width, rounding),
            (Number::Float, Number::Signed) => clamp_signed(fx as i64),
            (Number::Float, Number::Unsigned) => (fx as u32).min(width.mask()),
            (Number::Signed, _) => sx as u32,
            (Number::Unsigned, _) => x,
        },
        _ => return None,
    };
    Some(result & width.mask())
}

fn dot_of_bytes(x: u32, y: u32, is_x_signed: bool) -> i32 {
    let read_x = |byte: u8| if is_x_signed { i32::from(byte as i8) } else { i32::from(byte) };
    x.to_le_bytes().into_iter().zip(y.to_le_bytes()).map(|(a, b)| read_x(a) * i32::from(b)).sum()
}

fn holds(relation: Relation, ordering: Option<Ordering>) -> bool {
    let Some(ordering) = ordering else { return relation == Relation::Ne };
    match relation {
        Relation::Lt => ordering.is_lt(),
        Relation::Le => ordering.is_le(),
        Relation::Gt => ordering.is_gt(),
        Relation::Ge => ordering.is_ge(),
        Relation::Eq => ordering.is_eq(),
        Relation::Ne => ordering.is_ne(),
    }
}

/// The number that the bits of a float stand for.
pub fn float_from_bits(width: Width, bits: u32) -> f32 {
    if width == Width::Half { f16::from_bits(bits as u16).to_f32() } else { f32::from_bits(bits) }
}

/// Denormals become zero, as on the hardware.
fn flush(width: Width, bits: u32) -> u32 {
    let (exponent, sign) = if width == Width::Half { (0x7c00, 0x8000) } else { (0x7f80_0000, 0x8000_0000) };
    if bits & exponent == 0 { bits & sign } else { bits }
}

fn read_float(width: Width, bits: u32) -> f32 {
    float_from_bits(width, flush(width, bits))
}

fn write_float(width: Width, number: f32) -> u32 {
    flush(width, if width == Width::Half { f16::from_f32(number).to_bits().into() } else { number.to_bits() })
}

/// Rounds to nearest, then steps to the neighbour if that went the wrong way.
fn round(exact: f64, width: Width, rounding: Rounding) -> u32 {
    let nearest = if width == Width::Half { f16::from_f64(exact).to_bits().into() } else { (exact as f32).to_bits() };
    let rounds_away = match rounding {
        Rounding::NearestEven => return flush(width, nearest),
        Rounding::Zero => false,
        Rounding::Up => exact > 0.0,
        Rounding::Down => exact < 0.0,
    };
    // The bits of floats of one sign are in the order of their sizes.
    let stepped = match f64::from(float_from_bits(width, nearest)).abs().partial_cmp(&exact.abs()) {
        Some(Ordering::Greater) if !rounds_away => nearest - 1,
        Some(Ordering::Less) if rounds_away => nearest + 1,
        _ => nearest,
    };
    flush(width, stepped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_round_as_asked() {
        let between = 1.0 + 3.0 / 4096.0;
        assert_eq!(round(between, Width::Half, Rounding::Zero), 0x3c00);
        assert_eq!(round(between, Width::Half, Rounding::NearestEven), 0x3c01);
        assert_eq!(round(-between, Width::Half, Rounding::Up), 0xbc00);
        assert_eq!(round(-between, Width::Half, Rounding::Down), 0xbc01);
        assert_eq!(round(1e9, Width::Half, Rounding::Zero), 0x7bff);
    }

    #[test]
    fn half_integers_wrap_and_saturate_at_16_bits() {
        let half = |op, x, y| evaluate(op, Width::Half, Width::Half, [x, y, 0]);
        assert_eq!(half(Op::IAdd, 0xffff, 2), Some(1));
        assert_eq!(half(Op::SAddSat, 0x7fff, 2), Some(0x7fff));
        assert_eq!(half(Op::Ashr, 0x8000, 17), Some(0xc000));
    }
}
