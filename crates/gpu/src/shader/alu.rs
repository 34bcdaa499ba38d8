//! Moves and arithmetic. Each repetition is decoded once into fetches, a kernel, and filters for its result.

use neep_hw::Gpu;
use neep_isa::{Flags, Instruction, Opcode, Operand, Rounding};

use super::convert::{self, Filter};
use super::kernels;
use super::loops::{Kernel, Source};
use super::operands::{Fetch, Reading, flushes, scatter};
use super::registers::{Registers, STAGING, nth, repeated};
use crate::Fault;
use crate::simd::{self, Buffer};

/// One repetition of a cat1 to cat4 instruction. It is small, so that those of a long shader stay in the host's cache.
pub struct Operation {
    sources: [Source; 3],
    kernel: Kernel,
    /// Some source has to be staged.
    stages: bool,
    destination: Destination,
    /// It gives no denormal, so float arithmetic need not flush its result.
    is_flushed: bool,
    /// Its result is its first or its third source.
    copies: bool,
    /// It runs once for the wave, even if predication has left no fiber.
    scalar: bool,
    details: Box<Details>,
}

const _: () = assert!(size_of::<Operation>() <= 64);

/// Where a result goes.
#[derive(Clone, Copy)]
enum Destination {
    /// Straight to a full per-fiber register.
    Row(u8),
    /// Straight to any other register.
    Register { number: u8, half: bool },
    /// See [`Details`].
    Other,
}

impl Destination {
    fn of(dst: Operand, is_filtered: bool) -> Destination {
        match dst.number() as u8 {
            _ if is_filtered || !dst.is_register() => Destination::Other,
            number if dst.is_per_fiber() && !dst.half => Destination::Row(number),
            number => Destination::Register { number, half: dst.half },
        }
    }
}

/// What the common operations do not need.
struct Details {
    /// Of the sources that are staged.
    fetches: [Option<Fetch>; 3],
    /// Those that it has come first.
    filters: [Option<Filter>; 3],
    dst: Operand,
    /// The place of its instruction in the program.
    index: usize,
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
    /// Adds an operation for each repetition of the instruction at `index`. `None` if its meaning is not known.
    pub fn decode(instruction: &Instruction, index: usize, gpu: &Gpu, operations: &mut Vec<Operation>) -> Option<()> {
        let opcode = instruction.opcode;
        let reading = Reading::of(instruction);
        let is_move = opcode == Opcode::Mov;
        let half = if is_move { instruction.source_type.is_half() } else { instruction.src.iter().any(|s| s.half) };
        let kernel = kernels::of(instruction, half)?;
        let mut filters = if is_move {
            convert::conversion(instruction.source_type, instruction.ty, instruction.rounding)
        } else {
            result_filters(instruction, half, reading)
        };
        filters.sort_by_key(Option::is_none);
        let computes_float = reading == Reading::Float && flushes(opcode) && opcode != Opcode::CmpsF;
        let is_from_integer = is_move && !instruction.source_type.is_float() && instruction.ty.is_float();
        for number in 0..=instruction.repeat.into() {
            let fetches = [0, 1, 2].map(|at| Fetch::new(repeated(instruction.src[at], number), opcode, half, reading));
            let staged = |at: usize| {
                let number = u16::from(STAGING) + at as u16;
                Source { is_row: true, is_unmodified: true, number, keep: u32::MAX, flip: 0 }
            };
            let sources = [0, 1, 2].map(|at| fetches[at].source(half).unwrap_or(staged(at)));
            let fetches = fetches.map(|fetch| fetch.source(half).is_none().then_some(fetch));
            let dst = nth(instruction.dst, number);
            let is_unfiltered = filters[0].is_none();
            operations.push(Operation {
                sources,
                kernel,
                stages: fetches.iter().any(Option::is_some),
                destination: Destination::of(dst, !is_unfiltered),
                is_flushed: computes_float || is_from_integer,
                copies: is_unfiltered && matches!(opcode, Opcode::Mov | Opcode::SelB32),
                scalar: instruction.is_scalar(gpu),
                details: Box::new(Details { fetches, filters, dst, index }),
            });
        }
        Some(())
    }

    #[inline(never)]
    fn stage(
        &self,
        registers: &mut Registers,
        consts: &[u32],
        helpers: &u128,
        scratch: &mut Buffer,
    ) -> Result<(), Fault> {
        for (staging, fetch) in (usize::from(STAGING)..).zip(&self.details.fetches) {
            if let Some(fetch) = fetch {
                fetch.stage(staging, registers, consts, helpers, scratch)?;
            }
        }
        Ok(())
    }

    /// Whether the result that its kernel has just given has no denormal.
    #[inline(always)]
    fn has_flushed(&self, registers: &Registers, consts: &[u32]) -> bool {
        let [first, _, third] = &self.sources;
        self.is_flushed || self.copies && first.is_flushed(registers, consts) && third.is_flushed(registers, consts)
    }

    /// Takes a result that all fibers share through its filters, to any destination.
    #[inline(never)]
    fn finish_value(&self, registers: &mut Registers, bits: u32, helpers: &u128) -> Result<(), Fault> {
        if let Destination::Register { number, half } = self.destination {
            registers.broadcast(Operand::register(number.into(), half), bits);
            return Ok(());
        }
        let dst = self.details.dst;
        let bits = self.details.filters().fold(bits, |bits, filter| (filter.lane)(bits));
        if dst.is_relative() {
            return scatter(registers, dst, |_| bits, registers.enabled & !helpers);
        }
        registers.broadcast(dst, bits);
        Ok(())
    }

    /// The same for a row.
    #[inline(never)]
    fn finish_row(
        &self,
        registers: &mut Registers,
        row: &mut Buffer,
        is_flushed: bool,
        helpers: &u128,
    ) -> Result<(), Fault> {
        let dst = self.details.dst;
        self.details.filters().for_each(|filter| filter.apply(row, registers.wide));
        if dst.is_relative() {
            return scatter(registers, dst, |lane| row[lane], registers.enabled & !helpers);
        }
        registers.take_floats(dst, row, is_flushed);
        Ok(())
    }
}

impl Details {
    fn filters(&self) -> impl Iterator<Item = Filter> {
        self.filters.iter().map_while(|filter| *filter)
    }
}

/// Runs operations for the enabled fibers. A fault comes with its instruction.
#[inline(never)]
pub fn execute_all(
    operations: &[Operation],
    registers: &mut Registers,
    consts: &[u32],
    helpers: &u128,
    result: &mut Buffer,
) -> Result<(), (Fault, usize)> {
    let (enabled, replaces_rows) = (registers.enabled, registers.writes_whole_rows());
    let wide = simd::is_wide(enabled);
    for operation in operations {
        let located = |fault| (fault, operation.details.index);
        if enabled == 0 && !operation.scalar {
            continue;
        }
        if operation.stages {
            operation.stage(registers, consts, helpers, result).map_err(located)?;
        }
        let whole_dst = match operation.destination {
            Destination::Row(number) if replaces_rows => Some(usize::from(number)),
            _ => None,
        };
        let same = (operation.kernel)(result, &operation.sources, registers, consts, wide);
        if let Some(bits) = same.or_else(|| registers.find_agreement(result)) {
            match whole_dst {
                Some(dst) => registers.rows[dst].broadcast(bits),
                None => operation.finish_value(registers, bits, helpers).map_err(located)?,
            }
        } else {
            let is_flushed = operation.has_flushed(registers, consts);
            match whole_dst {
                Some(dst) => registers.rows[dst].replace(result, is_flushed),
                None => operation.finish_row(registers, result, is_flushed, helpers).map_err(located)?,
            }
        }
    }
    Ok(())
}
