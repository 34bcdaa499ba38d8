//! Moves and arithmetic. Each repetition is decoded once into fetches, a kernel, and filters for its result.

use neep_hw::Gpu;
use neep_isa::operand::{FIRST_SHARED, FLOAT_TABLE};
use neep_isa::{Flags, Instruction, Opcode, Operand, OperandKind, Rounding};

use super::convert::{self, Filter};
use super::float;
use super::kernels::{self, Kernel};
use super::registers::{Registers, locate, nth, width_mask};
use super::run::Run;
use crate::Fault;
use crate::simd::{self, Row};

/// A source, with its modifiers as `bits & keep ^ flip`.
#[derive(Clone, Copy)]
struct Source {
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
    sources: [Source; 3],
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

impl Source {
    fn new(mut operand: Operand, opcode: Opcode, half: bool, reading: Reading) -> Source {
        use Opcode::*;
        if operand.kind == OperandKind::FloatTable {
            let bits = FLOAT_TABLE[operand.number() as usize].to_bits();
            let bits = if half { float::narrow(bits, Rounding::Even) } else { bits };
            operand = Operand { kind: OperandKind::Immediate, value: bits as i32, ..operand };
        }
        let (all, sign) = (width_mask(half), if half { 0x8000 } else { float::SIGN });
        let (abs, neg) = match opcode {
            // Their kernels negate.
            AbsnegS | SadS16 | SadS32 | Dp2acc | Dp4acc => (0, 0),
            _ if opcode.is_float() || matches!(opcode, SelB16 | SelB32) => (sign, sign),
            _ => (0, all),
        };
        let (keep, flip) = (if operand.abs { all & !abs } else { all }, if operand.neg { neg } else { 0 });
        let extend = match reading {
            Reading::Signed if half => Some(convert::SIGN_EXTEND),
            Reading::Float if half => Some(convert::HALF_INPUT),
            _ => None,
        };
        let plain = operand.is_per_fiber() && keep == u32::MAX && flip == 0;
        let demotes = half && operand.is_const() && matches!(reading, Reading::Float | Reading::FloatBits);
        Source { operand, plain, demotes, keep, flip, extend }
    }

    #[inline]
    fn modify(&self, bits: u32) -> u32 {
        (if self.demotes { float::narrow(bits, Rounding::Zero) } else { bits }) & self.keep ^ self.flip
    }
}

/// What a cat2 to cat4 instruction does to the value that its kernel gives.
fn result_filters(instruction: &Instruction, half: bool, reading: Reading) -> [Option<Filter>; 3] {
    use Opcode::*;
    let (opcode, to_half) = (instruction.opcode, instruction.dst.half);
    let widens = half && !to_half;
    match (opcode, reading) {
        (CmpsF | CmpsS | CmpsU | MulU24 | MulS24, _) => [None; 3],
        (_, Reading::Float) => [
            instruction.has(Flags::SAT).then_some(convert::SATURATE),
            if half { Some(convert::HALF_OUTPUT) } else { to_half.then(|| convert::narrow(Rounding::Zero)) },
            widens.then_some(convert::WIDEN),
        ],
        (_, Reading::Signed) if opcode != AshrB => [widens.then_some(convert::SIGN_EXTEND), None, None],
        _ => [widens.then_some(convert::ZERO_EXTEND), None, None],
    }
}

impl Operation {
    /// `None` if the opcode's meaning is not known.
    pub fn repetitions(instruction: &Instruction, gpu: &Gpu) -> Option<Box<[Operation]>> {
        let (opcode, reading) = (instruction.opcode, Reading::of(instruction));
        let is_move = opcode == Opcode::Mov;
        let half = if is_move { instruction.source_type.is_half() } else { instruction.src.iter().any(|s| s.half) };
        let (kernel, filters) = if is_move {
            (kernels::COPY, convert::conversion(instruction.source_type, instruction.ty, instruction.rounding))
        } else {
            (kernels::of(instruction, half)?, result_filters(instruction, half, reading))
        };
        let repetition = |number: usize| Operation {
            sources: [0, 1, 2].map(|index| {
                let operand = instruction.src[index];
                Source::new(nth(operand, if operand.advances { number } else { 0 }), opcode, half, reading)
            }),
            kernel,
            filters,
            dst: nth(instruction.dst, number),
            scalar: instruction.is_scalar(gpu),
        };
        Some((0..=instruction.repeat.into()).map(repetition).collect())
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
        (registers.count << u32::from(operand.half)).min(FIRST_SHARED as usize)
    };
    let number = i32::from(registers.addresses[0][lane] as i16) + operand.value;
    if (number as usize) < limit { Ok(number as u32) } else { Err(number) }
}

#[cold]
fn out_of_range(operand: Operand, number: i32) -> Fault {
    Fault::new("operand", format!("{operand} is number {number}, outside the footprint"))
}

impl<'a> Files<'a> {
    #[inline(always)]
    fn fetch(&self, source: &Source, scratch: &'a mut Row) -> Result<&'a Row, Fault> {
        if source.plain {
            return Ok(self.registers.full(source.operand));
        }
        if source.operand.is_some() {
            self.prepare(source, scratch)?;
        }
        Ok(scratch)
    }

    fn prepare(&self, source: &Source, out: &mut Row) -> Result<(), Fault> {
        let Source { operand, keep, flip, .. } = *source;
        let (registers, wide) = (self.registers, self.registers.wide);
        match operand.kind {
            OperandKind::Register if operand.is_per_fiber() => {
                let (full, shift) = locate(operand.number(), operand.half);
                let row = &registers.rows[full];
                simd::map(out, row, row, row, wide, move |bits, _, _| bits >> shift & keep ^ flip);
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

    fn gather(&self, source: &Source, out: &mut Row) -> Result<(), Fault> {
        let (registers, operand) = (self.registers, source.operand);
        let read = |lane: usize| match relative(registers, operand, lane, self.consts.len()) {
            Ok(number) if operand.is_const() => Ok(source.modify(self.consts[number as usize])),
            Ok(number) => Ok(source.modify(registers.read_lane(Operand::register(number, operand.half), lane))),
            Err(number) if self.live >> lane & 1 != 0 => Err(out_of_range(operand, number)),
            Err(number) => Ok(source.modify(super::garbage(number as u16 as usize))),
        };
        let first = simd::lowest(if self.live != 0 { self.live } else { registers.enabled });
        let indices = &registers.addresses[0];
        let index = indices[first];
        if operand.is_const() && simd::select(indices, registers.wide, |other| other != index) & registers.enabled == 0
        {
            simd::fill(out, registers.wide, read(first)?);
            return Ok(());
        }
        simd::try_each(registers.enabled, |lane| read(lane).map(|value| out[lane] = value))
    }
}

impl Run<'_> {
    #[inline]
    pub(super) fn compute(&mut self, operation: &Operation) -> Result<(), Fault> {
        let wave = &mut *self.wave;
        let (registers, live) = (&wave.registers, wave.registers.enabled & !wave.control.helpers);
        if registers.enabled == 0 && !operation.scalar {
            return Ok(());
        }
        let (files, wide) = (Files { registers, consts: &self.consts, live }, registers.wide);
        let ([a, b, c], [first, second, third, result]) = (&operation.sources, &mut wave.scratch);
        (operation.kernel)(result, files.fetch(a, first)?, files.fetch(b, second)?, files.fetch(c, third)?, wide);
        for filter in operation.filters.iter().flatten() {
            filter(result, wide);
        }
        if operation.dst.is_relative() {
            return scatter(&mut wave.registers, operation.dst, result, live);
        }
        wave.registers.take(operation.dst, result);
        Ok(())
    }
}

fn scatter(registers: &mut Registers, dst: Operand, values: &Row, live: u128) -> Result<(), Fault> {
    simd::try_each(registers.enabled, |lane| match relative(registers, dst, lane, 0) {
        Ok(number) => {
            let (full, shift) = locate(number, dst.half);
            let old = &mut registers.rows[full][lane];
            *old ^= (*old ^ values[lane] << shift) & width_mask(dst.half) << shift;
            Ok(())
        }
        Err(number) if live >> lane & 1 != 0 => Err(out_of_range(dst, number)),
        Err(_) => Ok(()),
    })
}
