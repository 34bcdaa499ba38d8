//! What each cat1 to cat4 opcode computes. Half sources arrive extended to 32 bits, as integers or as floats.
//! Float sources arrive flushed.

use neep_isa::{Condition, Flags, Instruction, Marks, Opcode};

use super::elementary;
use super::loops::{Bits, Floats, Kernel, Lanes, in_their_forms, kernel, run};
use crate::float::{self, SIGN, output};
use crate::simd::vectorised;

macro_rules! comparison {
    ($condition:expr, $kind:ident, $read:ident) => {
        match $condition {
            Condition::Lt => kernel!($kind, |a, b| u32::from($read(a) < $read(b))),
            Condition::Le => kernel!($kind, |a, b| u32::from($read(a) <= $read(b))),
            Condition::Gt => kernel!($kind, |a, b| u32::from($read(a) > $read(b))),
            Condition::Ge => kernel!($kind, |a, b| u32::from($read(a) >= $read(b))),
            Condition::Eq => kernel!($kind, |a, b| u32::from($read(a) == $read(b))),
            Condition::Ne => kernel!($kind, |a, b| u32::from($read(a) != $read(b))),
        }
    };
}

/// A kernel for each width, which is then a constant in its loop.
macro_rules! by_width {
    ($half:expr, |$($input:ident),+| $width:ident => $result:expr) => {
        if $half {
            kernel!(bits, |$($input),+| {
                let $width = 16;
                $result
            })
        } else {
            kernel!(bits, |$($input),+| {
                let $width = 32;
                $result
            })
        }
    };
}

vectorised! {
    fn copy() -> Kernel {
        kernel!(bits, |a| a)
    }
}

/// `None` for the opcodes that Turnip never emits, whose meaning is unconfirmed.
pub fn of(instruction: &Instruction, half: bool) -> Option<Kernel> {
    match instruction.opcode {
        Opcode::Mov => Some(copy()),
        Opcode::Dp2acc | Opcode::Dp4acc => Some(dot_product(instruction)),
        // Turnip finds the lowest bit of a half with a full result, so the destination decides the width.
        Opcode::BfrevB => of_bits(Opcode::BfrevB, instruction.dst.half),
        opcode if opcode.is_float() => of_floats(instruction),
        _ => of_integers(instruction, half).or_else(|| of_bits(instruction.opcode, half)),
    }
}

#[inline(always)]
fn add_float(a: u32, b: u32) -> u32 {
    output(real(a) + real(b))
}

#[inline(always)]
fn mul_float(a: u32, b: u32) -> u32 {
    output(real(a) * real(b))
}

/// It is not fused, nor is `mad.f16`: the product is rounded and flushed before the sum.
#[inline(always)]
fn mad_float(a: u32, b: u32, c: u32) -> u32 {
    add_float(mul_float(a, b), c)
}

vectorised! {
    fn of_floats(instruction: &Instruction) -> Option<Kernel> {
        use Opcode::*;
        Some(match instruction.opcode {
            AddF => kernel!(floats, |a, b| add_float(a, b)),
            MulF => kernel!(floats, |a, b| mul_float(a, b)),
            MadF32 => kernel!(floats, |a, b, c| mad_float(a, b, c)),
            MadF16 => kernel!(bits, |a, b, c| {
                let product = float::half_output((f32::from_bits(a) * f32::from_bits(b)).to_bits());
                (f32::from_bits(float::half_input(product)) + f32::from_bits(c)).to_bits()
            }),
            MinF => kernel!(floats, |a, b| float::min(real(a), real(b))),
            MaxF => kernel!(floats, |a, b| float::max(real(a), real(b))),
            SignF => kernel!(floats, |a| a & SIGN | if real(a).abs() > 0.0 { 1f32.to_bits() } else { 0 }),
            CmpsF => comparison!(instruction.condition, floats, real),
            AbsnegF => copy(),
            FloorF => kernel!(floats, |a| real(a).floor().to_bits()),
            CeilF => kernel!(floats, |a| real(a).ceil().to_bits()),
            RndneF => kernel!(floats, |a| real(a).round_ties_even().to_bits()),
            TruncF => kernel!(floats, |a| real(a).trunc().to_bits()),
            Rcp => kernel!(floats, |a| output(1.0 / real(a))),
            Rsq | Hrsq => kernel!(floats, |a| output(1.0 / real(a).sqrt())),
            Sqrt => kernel!(floats, |a| real(a).sqrt().to_bits()),
            Log2 | Hlog2 => kernel!(floats, |a| elementary::log2(real(a)).to_bits()),
            Exp2 | Hexp2 => kernel!(floats, |a| output(elementary::exp2(real(a)))),
            Sin => kernel!(floats, |a| output(elementary::sin(real(a)))),
            Cos => kernel!(floats, |a| output(elementary::cos(real(a)))),
            _ => return None,
        })
    }
}

#[inline(always)]
fn real(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
fn signed(bits: u32) -> i32 {
    bits as i32
}

#[inline(always)]
fn unsigned(bits: u32) -> u32 {
    bits
}

#[inline(always)]
fn product_s24(a: u32, b: u32) -> u32 {
    (signed(a << 8) >> 8).wrapping_mul(signed(b << 8) >> 8) as u32
}

#[inline(always)]
fn product_u24(a: u32, b: u32) -> u32 {
    (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff)
}

vectorised! {
    fn of_integers(instruction: &Instruction, half: bool) -> Option<Kernel> {
        use Opcode::*;
        let saturates = instruction.has(Flags::SAT);
        // On an addition, `(ei)` halves the sum, which then cannot overflow.
        let averages = instruction.has(Flags::EI);
        let [first, second, ..] = instruction.src;
        Some(match instruction.opcode {
            AddU if averages => kernel!(bits, |a, b| (a & b) + ((a ^ b) >> 1)),
            AddS if averages => kernel!(bits, |a, b| (signed(a & b) + (signed(a ^ b) >> 1)) as u32),
            AddU if saturates && half => kernel!(bits, |a, b| (a + b).min(0xffff)),
            AddU if saturates => kernel!(bits, |a, b| a.saturating_add(b)),
            SubU if saturates => kernel!(bits, |a, b| a.saturating_sub(b)),
            AddS if saturates && half => kernel!(bits, |a, b| (a as i16).saturating_add(b as i16) as u32),
            SubS if saturates && half => kernel!(bits, |a, b| (a as i16).saturating_sub(b as i16) as u32),
            AddS if saturates => kernel!(bits, |a, b| signed(a).saturating_add(signed(b)) as u32),
            SubS if saturates => kernel!(bits, |a, b| signed(a).saturating_sub(signed(b)) as u32),
            AddU | AddS => kernel!(bits, |a, b| a.wrapping_add(b)),
            SubU | SubS => kernel!(bits, |a, b| a.wrapping_sub(b)),
            CmpsU => comparison!(instruction.condition, bits, unsigned),
            CmpsS => comparison!(instruction.condition, bits, signed),
            MinU => kernel!(bits, |a, b| a.min(b)),
            MaxU => kernel!(bits, |a, b| a.max(b)),
            MinS => kernel!(bits, |a, b| signed(a).min(signed(b)) as u32),
            MaxS => kernel!(bits, |a, b| signed(a).max(signed(b)) as u32),
            AbsnegS => match (first.has(Marks::ABS), first.has(Marks::NEG)) {
                (false, false) => copy(),
                (false, true) => kernel!(bits, |a| a.wrapping_neg()),
                (true, false) => kernel!(bits, |a| signed(a).unsigned_abs()),
                (true, true) => kernel!(bits, |a| signed(a).unsigned_abs().wrapping_neg()),
            },
            MulU24 => kernel!(bits, |a, b| product_u24(a, b)),
            MulS24 => kernel!(bits, |a, b| product_s24(a, b)),
            MadU24 => kernel!(bits, |a, b, c| product_u24(a, b).wrapping_add(c)),
            MadS24 => kernel!(bits, |a, b, c| product_s24(a, b).wrapping_add(c)),
            MullU => kernel!(bits, |a, b| (a & 0xffff) * (b & 0xffff)),
            MadshM16 => kernel!(bits, |a, b, c| (((a & 0xffff) * (b >> 16)) << 16).wrapping_add(c)),
            SadS16 | SadS32 if second.has(Marks::NEG) => kernel!(bits, |a, b, c| a.wrapping_sub(b).wrapping_add(c)),
            SadS16 | SadS32 => kernel!(bits, |a, b, c| a.wrapping_add(b).wrapping_add(c)),
            _ => return None,
        })
    }
}

/// The leading zeros among the low `width` bits, or −1 if all are.
#[inline(always)]
fn leading_zeros(bits: u32, width: u32) -> u32 {
    if bits == 0 { u32::MAX } else { bits.leading_zeros().wrapping_sub(32 - width) }
}

/// It has no `if`, with which the compiler would load only one of the two.
#[inline(always)]
fn select(a: u32, condition: u32, b: u32) -> u32 {
    let is_zero = u32::from(condition == 0).wrapping_neg();
    a & !is_zero | b & is_zero
}

vectorised! {
    fn of_bits(opcode: Opcode, half: bool) -> Option<Kernel> {
        use Opcode::*;
        Some(match opcode {
            AndB => kernel!(bits, |a, b| a & b),
            OrB => kernel!(bits, |a, b| a | b),
            XorB => kernel!(bits, |a, b| a ^ b),
            NotB => kernel!(bits, |a| !a),
            Andg => kernel!(bits, |a, b, c| a & b | c),
            SelB16 | SelB32 => kernel!(bits, |a, b, c| select(a, b, c)),
            CbitsB => kernel!(bits, |a| a.count_ones()),
            BfrevB => by_width!(half, |a| width => a.reverse_bits() >> (32 - width)),
            ClzB => by_width!(half, |a| width => leading_zeros(a, width)),
            ClzS => by_width!(half, |a| width => leading_zeros(a ^ (signed(a) >> 31) as u32, width)),
            // The count of a shift is modulo the width.
            ShlB => by_width!(half, |a, b| width => a << (b % width)),
            ShrB => by_width!(half, |a, b| width => a >> (b % width)),
            AshrB => by_width!(half, |a, b| width => (signed(a) >> (b % width)) as u32),
            Shrm => by_width!(half, |a, b, c| width => b >> (a % width) & c),
            Shlm => by_width!(half, |a, b, c| width => b << (a % width) & c),
            Shrg => by_width!(half, |a, b, c| width => b >> (a % width) | c),
            Shlg => by_width!(half, |a, b, c| width => b << (a % width) | c),
            _ => return None,
        })
    }
}

vectorised! {
    /// The dot product of the bytes from `FIRST` up to `END`. If `mixed`, those of the first source are signed.
    fn dot_product_of<const FIRST: u32, const END: u32>(mixed: bool, saturates: bool) -> Kernel {
        #[inline(always)]
        fn sum(a: u32, b: u32, bytes: std::ops::Range<u32>, mixed: bool) -> u32 {
            let mut sum = 0;
            for byte in bytes {
                let a = (a >> (8 * byte)) as u8;
                let b = (b >> (8 * byte)) as u8;
                sum += i32::from(b) * if mixed { i32::from(a as i8) } else { i32::from(a) };
            }
            sum as u32
        }
        match (mixed, saturates) {
            (false, false) => kernel!(bits, |a, b, c| c.wrapping_add(sum(a, b, FIRST..END, false))),
            (true, false) => kernel!(bits, |a, b, c| c.wrapping_add(sum(a, b, FIRST..END, true))),
            (false, true) => kernel!(bits, |a, b, c| c.saturating_add(sum(a, b, FIRST..END, false))),
            (true, true) => kernel!(bits, |a, b, c| signed(c).saturating_add(signed(sum(a, b, FIRST..END, true))) as u32),
        }
    }
}

vectorised! {
    fn signed_dot_product(saturates: bool) -> Kernel {
        #[inline(always)]
        fn sum(a: u32, b: u32) -> i32 {
            let byte = |word: u32, index: u32| i32::from((word >> (8 * index)) as i8);
            (0..4).map(|index| byte(a, index) * byte(b, index)).sum()
        }
        if saturates {
            kernel!(bits, |a, b, c| signed(c).saturating_add(sum(a, b)) as u32)
        } else {
            kernel!(bits, |a, b, c| c.wrapping_add_signed(sum(a, b)))
        }
    }
}

fn dot_product(instruction: &Instruction) -> Kernel {
    let mixed = instruction.has(Flags::MIXED);
    let saturates = instruction.has(Flags::SAT);
    match instruction.opcode {
        // On `dp4acc`, which takes all four bytes, `.high` makes those of the second source signed too.
        Opcode::Dp4acc if instruction.has(Flags::HIGH) => signed_dot_product(saturates),
        Opcode::Dp4acc => dot_product_of::<0, 4>(mixed, saturates),
        _ if instruction.has(Flags::HIGH) => dot_product_of::<2, 4>(mixed, saturates),
        _ => dot_product_of::<0, 2>(mixed, saturates),
    }
}
