//! How moves and arithmetic read any kind of source, and write a relative destination.

use neep_isa::operand::{FIRST_SHARED, FLOAT_TABLE};
use neep_isa::{Flags, Instruction, Marks, Opcode, Operand, OperandKind, Rounding};

use super::loops::{self, Source};
use super::registers::{Registers, insert_bits, locate, width_mask};
use crate::mask::has_lane;
use crate::simd::{self, Buffer, Row, lanewise};
use crate::{Fault, float};

/// How one source is read. Its modifiers are `bits & keep ^ flip`.
#[derive(Clone, Copy)]
pub struct Fetch {
    operand: Operand,
    /// A const that is read as an f16 is converted, not truncated.
    demotes: bool,
    keep: u32,
    flip: u32,
    extension: Extension,
}

/// What is done to a source after its modifiers.
#[derive(Clone, Copy, PartialEq)]
enum Extension {
    None,
    Sign,
    Half,
    Flush,
}

impl Extension {
    #[inline(always)]
    fn apply(self, bits: u32) -> u32 {
        // A `match` would be a jump through a table, which the host predicts badly.
        let full = if self == Extension::Flush { float::flush(bits) } else { bits };
        let integer = if self == Extension::Sign { bits as i16 as u32 } else { full };
        if self == Extension::Half { float::half_input(bits) } else { integer }
    }
}

/// How an opcode takes its half sources to 32 bits.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Unsigned,
    Signed,
    Float,
    /// A float whose bits are only copied.
    FloatBits,
}

impl Reading {
    pub fn of(instruction: &Instruction) -> Reading {
        use Opcode::*;
        match instruction.opcode {
            Mov if instruction.source_type.is_float() => Reading::FloatBits,
            AbsnegF if !instruction.has(Flags::SAT) => Reading::FloatBits,
            AddS | SubS | CmpsS | MinS | MaxS | AbsnegS | MulS24 | ClzS | AshrB => Reading::Signed,
            opcode if opcode.is_float() => Reading::Float,
            _ => Reading::Unsigned,
        }
    }
}

impl Fetch {
    pub fn new(mut operand: Operand, opcode: Opcode, half: bool, reading: Reading) -> Fetch {
        use Opcode::*;
        if operand.kind == OperandKind::FloatTable {
            let bits = FLOAT_TABLE[operand.number() as usize].to_bits();
            let bits = if half { float::narrow(bits, Rounding::Even) } else { bits };
            operand = Operand { kind: OperandKind::Immediate, value: bits as i32, ..operand };
        }
        let all = width_mask(half);
        let sign = if half { float::HALF_SIGN } else { float::SIGN };
        // The bits that `(abs)` clears, and those that `(neg)` flips.
        let (abs, neg) = match opcode {
            // Their kernels negate.
            AbsnegS | SadS16 | SadS32 | Dp2acc | Dp4acc => (0, 0),
            _ if opcode.is_float() || matches!(opcode, SelB16 | SelB32) => (sign, sign),
            _ => (0, all),
        };
        let keep = if operand.has(Marks::ABS) { all & !abs } else { all };
        let flip = if operand.has(Marks::NEG) { neg } else { 0 };
        let extension = match reading {
            Reading::Signed if half => Extension::Sign,
            Reading::Float if half => Extension::Half,
            Reading::Float if flushes(opcode) => Extension::Flush,
            _ => Extension::None,
        };
        let demotes = half && operand.is_const() && matches!(reading, Reading::Float | Reading::FloatBits);
        Fetch { operand, demotes, keep, flip, extension }
    }

    /// The source as a kernel reads it, unless it has to be [staged](Self::stage). `half` is true of its instruction.
    pub fn source(&self, half: bool) -> Option<Source> {
        let Fetch { operand, keep, flip, extension, .. } = *self;
        let is_unmodified = keep == u32::MAX && flip == 0;
        let constant = Source { is_row: false, is_unmodified, number: operand.number() as u16, keep, flip };
        match operand.kind {
            OperandKind::None | OperandKind::Immediate => {
                Some(Source { keep: 0, flip: self.modify(operand.number()), ..constant })
            }
            _ if half => None,
            OperandKind::Const => Some(constant),
            _ if operand.is_shared() => {
                Some(Source { number: constant.number - FIRST_SHARED as u16 + loops::SHARED, ..constant })
            }
            _ if operand.is_per_fiber() && (is_unmodified || extension == Extension::Flush) => {
                Some(Source { is_row: true, ..constant })
            }
            _ => None,
        }
    }

    /// Puts the source, with its modifiers, in the register `staging`.
    #[inline(always)]
    pub fn stage(
        &self,
        staging: usize,
        registers: &mut Registers,
        consts: &[u32],
        helpers: &u128,
        scratch: &mut Buffer,
    ) -> Result<(), Fault> {
        if let Some(bits) = self.agreed(registers, consts) {
            registers.rows[staging].broadcast(self.modify(bits));
        } else {
            self.prepare(registers, consts, helpers, scratch)?;
            registers.rows[staging].replace(scratch, matches!(self.extension, Extension::Flush | Extension::Half));
        }
        Ok(())
    }

    /// Its bits before the modifiers, if all fibers are known to agree on them. An index that is out of range gives none.
    #[inline(always)]
    fn agreed(&self, registers: &Registers, consts: &[u32]) -> Option<u32> {
        let operand = self.operand;
        if operand.kind == OperandKind::Const {
            return Some(consts[operand.number() as usize]);
        }
        if !operand.is_relative() {
            return registers.agreed(operand);
        }
        registers.agreed(Operand::A0)?;
        let number = relative(registers, operand, 0, consts.len()).ok()?;
        if operand.is_const() {
            Some(consts[number as usize])
        } else {
            registers.agreed(Operand::register(number, operand.half))
        }
    }

    #[inline(always)]
    fn modify(&self, bits: u32) -> u32 {
        let bits = if self.demotes { float::narrow(bits, Rounding::Zero) } else { bits };
        self.extension.apply((bits & self.keep) ^ self.flip)
    }

    /// Puts the source of each lane in `out`.
    #[inline(never)]
    fn prepare(&self, registers: &Registers, consts: &[u32], helpers: &u128, out: &mut Row) -> Result<(), Fault> {
        let Fetch { operand, keep, flip, .. } = *self;
        let wide = registers.wide;
        if operand.is_relative() {
            return Indexed { registers, consts, live: registers.enabled & !helpers }.gather(self, out);
        }
        if !operand.is_per_fiber() {
            simd::fill(out, wide, self.modify(registers.read_first(operand)));
            return Ok(());
        }
        let (full, shift) = locate(operand.number(), operand.half);
        let bits = registers.rows[full].row();
        let modified = move |bits: u32| (bits >> shift & keep) ^ flip;
        match self.extension {
            Extension::None => lanewise!(out, wide, |bits| modified(bits)),
            Extension::Flush => lanewise!(out, wide, |bits| float::flush((bits & keep) ^ flip)),
            Extension::Sign => lanewise!(out, wide, |bits| Extension::Sign.apply(modified(bits))),
            Extension::Half => lanewise!(out, wide, |bits| Extension::Half.apply(modified(bits))),
        }
        Ok(())
    }
}

/// Whether a float opcode takes denormals as zero, and gives none.
pub fn flushes(opcode: Opcode) -> bool {
    !matches!(opcode, Opcode::AbsnegF | Opcode::MadF16)
}

/// What relative sources are fetched from.
struct Indexed<'a> {
    registers: &'a Registers,
    consts: &'a [u32],
    /// The enabled fibers that are not helpers. Only these must keep their indices in range.
    live: u128,
}

/// The number that a relative operand has in one fiber, if its file has it.
#[inline]
fn relative(registers: &Registers, operand: Operand, lane: usize, consts: usize) -> Result<u32, i32> {
    let limit = if operand.is_const() {
        consts
    } else {
        let in_footprint = if operand.half { 2 * registers.count } else { registers.count };
        in_footprint.min(FIRST_SHARED as usize)
    };
    let number = i32::from(registers.a0(lane)) + operand.value;
    if (number as usize) < limit { Ok(number as u32) } else { Err(number) }
}

#[cold]
fn out_of_range(operand: Operand, number: i32) -> Fault {
    Fault::new("operand", format!("{operand} is number {number}, outside the footprint"))
}

impl Indexed<'_> {
    /// Reads a relative source.
    #[inline(never)]
    fn gather(&self, source: &Fetch, out: &mut Row) -> Result<(), Fault> {
        let registers = self.registers;
        let operand = source.operand;
        let read = |lane: usize| match relative(registers, operand, lane, self.consts.len()) {
            Ok(number) if operand.is_const() => Ok(source.modify(self.consts[number as usize])),
            Ok(number) => Ok(source.modify(registers.read_lane(Operand::register(number, operand.half), lane))),
            Err(number) if has_lane(self.live, lane) => Err(out_of_range(operand, number)),
            Err(number) => Ok(source.modify(super::garbage(number as u16 as usize))),
        };
        if operand.is_const() {
            // Fibers mostly agree on the index of a const, and one read then serves them all.
            let first = simd::lowest(if self.live != 0 { self.live } else { registers.enabled });
            let indices = registers.full(Operand::A0);
            let index = indices[first];
            let disagreeing = simd::select(indices, registers.wide, |other| other != index);
            if disagreeing & registers.enabled == 0 {
                simd::fill(out, registers.wide, read(first)?);
                return Ok(());
            }
        }
        simd::try_each(registers.enabled, |lane| {
            out[lane] = read(lane)?;
            Ok(())
        })
    }
}

/// Writes a relative destination.
#[inline(never)]
pub fn scatter(registers: &mut Registers, dst: Operand, value: impl Fn(usize) -> u32, live: u128) -> Result<(), Fault> {
    simd::try_each(registers.enabled, |lane| match relative(registers, dst, lane, 0) {
        Ok(number) => {
            let (full, shift) = locate(number, dst.half);
            let held = &mut registers.rows[full].edit(u32::MAX)[lane];
            *held = insert_bits(*held, value(lane), width_mask(dst.half), shift);
            Ok(())
        }
        Err(number) if has_lane(live, lane) => Err(out_of_range(dst, number)),
        Err(_) => Ok(()),
    })
}
