//! Moves and arithmetic. Each repetition is decoded once into fetches, a kernel, and filters for its result.

use neep_hw::Gpu;
use neep_isa::operand::{FIRST_SHARED, FLOAT_TABLE};
use neep_isa::{Flags, Instruction, Opcode, Operand, OperandKind, Rounding};

use super::convert::{self, Filter};
use super::float;
use super::kernels::{self, Kernel};
use super::registers::{Buffer, Registers, insert_bits, locate, nth, repeated, width_mask};
use crate::Fault;
use crate::mask::has_lane;
use crate::simd::{self, Row};

/// How one source is read. Its modifiers are `bits & keep ^ flip`.
#[derive(Clone, Copy)]
struct Fetch {
    operand: Operand,
    /// A full per-fiber register that the kernel can read as it stands.
    plain: bool,
    /// A const that is read as an f16 is converted, not truncated.
    demotes: bool,
    keep: u32,
    flip: u32,
    extend: Option<Filter>,
}

/// One repetition of a cat1 to cat4 instruction.
#[derive(Clone, Copy)]
pub struct Operation {
    sources: [Fetch; 3],
    kernel: Kernel,
    filters: [Option<Filter>; 3],
    dst: Operand,
    /// It runs once for the wave, even if predication has left no fiber.
    scalar: bool,
}

/// How an opcode takes its half sources to 32 bits.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Unsigned,
    Signed,
    Float,
    /// A float whose bits are only copied.
    FloatBits,
}

impl Reading {
    fn of(instruction: &Instruction) -> Reading {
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
    fn new(mut operand: Operand, opcode: Opcode, half: bool, reading: Reading) -> Fetch {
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
        let keep = if operand.abs { all & !abs } else { all };
        let flip = if operand.neg { neg } else { 0 };
        let extend = match reading {
            Reading::Signed if half => Some(convert::SIGN_EXTEND),
            Reading::Float if half => Some(convert::HALF_INPUT),
            _ => None,
        };
        let plain = operand.is_per_fiber() && keep == u32::MAX && flip == 0;
        let demotes = half && operand.is_const() && matches!(reading, Reading::Float | Reading::FloatBits);
        Fetch { operand, plain, demotes, keep, flip, extend }
    }

    #[inline]
    fn modify(&self, bits: u32) -> u32 {
        let bits = if self.demotes { float::narrow(bits, Rounding::Zero) } else { bits };
        (bits & self.keep) ^ self.flip
    }
}

/// What a cat2 to cat4 instruction does to the value that its kernel gives.
fn result_filters(instruction: &Instruction, half: bool, reading: Reading) -> [Option<Filter>; 3] {
    use Opcode::*;
    let opcode = instruction.opcode;
    let to_half = instruction.dst.half;
    let widens = half && !to_half;
    match (opcode, reading) {
        // Their results do not depend on the width of their sources.
        (CmpsF | CmpsS | CmpsU | MulU24 | MulS24 | BfrevB, _) => [None; 3],
        (_, Reading::Float) => {
            let saturate = instruction.has(Flags::SAT).then_some(convert::SATURATE);
            // Kernels compute in f32. A half operation rounds to f16 even if its destination is full.
            let narrow =
                if half { Some(convert::HALF_OUTPUT) } else { to_half.then(|| convert::narrow(Rounding::Zero)) };
            [saturate, narrow, widens.then_some(convert::WIDEN)]
        }
        (_, Reading::Signed) if opcode != AshrB => [widens.then_some(convert::SIGN_EXTEND), None, None],
        _ => [widens.then_some(convert::ZERO_EXTEND), None, None],
    }
}

impl Operation {
    /// `None` if the opcode's meaning is not known.
    pub fn repetitions(instruction: &Instruction, gpu: &Gpu) -> Option<Box<[Operation]>> {
        let opcode = instruction.opcode;
        let reading = Reading::of(instruction);
        let is_move = opcode == Opcode::Mov;
        let half = if is_move { instruction.source_type.is_half() } else { instruction.src.iter().any(|s| s.half) };
        let (kernel, filters) = if is_move {
            (kernels::COPY, convert::conversion(instruction.source_type, instruction.ty, instruction.rounding))
        } else {
            (kernels::of(instruction, half)?, result_filters(instruction, half, reading))
        };
        let repetition = |number: usize| Operation {
            sources: [0, 1, 2].map(|index| Fetch::new(repeated(instruction.src[index], number), opcode, half, reading)),
            kernel,
            filters,
            dst: nth(instruction.dst, number),
            scalar: instruction.is_scalar(gpu),
        };
        Some((0..=instruction.repeat.into()).map(repetition).collect())
    }

    /// Runs it for the enabled fibers, of which `live` are not helpers.
    #[inline]
    pub fn execute(
        &self,
        registers: &mut Registers,
        consts: &[u32],
        live: u128,
        scratch: &mut [Buffer; 4],
    ) -> Result<(), Fault> {
        if registers.enabled == 0 && !self.scalar {
            return Ok(());
        }
        let wide = registers.wide;
        let files = Files { registers, consts, live };
        let [first, second, third, result] = scratch;
        let a = files.fetch(&self.sources[0], first)?;
        let b = files.fetch(&self.sources[1], second)?;
        let c = files.fetch(&self.sources[2], third)?;
        (self.kernel)(result, a, b, c, wide);
        for filter in self.filters.iter().flatten() {
            filter(result, wide);
        }
        if self.dst.is_relative() {
            return scatter(registers, self.dst, result, live);
        }
        registers.take(self.dst, result);
        Ok(())
    }
}

/// What sources are fetched from.
struct Files<'a> {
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

impl<'a> Files<'a> {
    #[inline(always)]
    fn fetch(&self, source: &Fetch, scratch: &'a mut Row) -> Result<&'a Row, Fault> {
        if source.plain {
            return Ok(self.registers.full(source.operand));
        }
        if source.operand.is_some() {
            self.prepare(source, scratch)?;
        }
        Ok(scratch)
    }

    fn prepare(&self, source: &Fetch, out: &mut Row) -> Result<(), Fault> {
        let Fetch { operand, keep, flip, .. } = *source;
        let registers = self.registers;
        let wide = registers.wide;
        match operand.kind {
            OperandKind::Register if operand.is_per_fiber() => {
                let (full, shift) = locate(operand.number(), operand.half);
                simd::map_one(out, &registers.rows[full], wide, move |bits| (bits >> shift & keep) ^ flip);
            }
            OperandKind::Const => simd::fill(out, wide, source.modify(self.consts[operand.number() as usize])),
            OperandKind::RelativeRegister | OperandKind::RelativeConst => self.gather(source, out)?,
            _ => simd::fill(out, wide, source.modify(registers.read_first(operand))),
        }
        if let Some(extend) = source.extend {
            extend(out, wide);
        }
        Ok(())
    }

    /// Reads a relative source.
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
            let [indices, _] = &registers.addresses;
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
fn scatter(registers: &mut Registers, dst: Operand, values: &Row, live: u128) -> Result<(), Fault> {
    simd::try_each(registers.enabled, |lane| match relative(registers, dst, lane, 0) {
        Ok(number) => {
            let (full, shift) = locate(number, dst.half);
            let held = &mut registers.rows[full][lane];
            *held = insert_bits(*held, values[lane], width_mask(dst.half), shift);
            Ok(())
        }
        Err(number) if has_lane(live, lane) => Err(out_of_range(dst, number)),
        Err(_) => Ok(()),
    })
}
