//! Accesses by 64-bit address.

use neep_isa::{Instruction, Opcode};

use super::Run;
use super::atomic::AtomicOperands;
use crate::memory::Scalar;
use crate::shader::registers::{Registers, nth};
use crate::shader::wave::Wave;
use crate::{Fault, Memory, simd};

/// The allocation that the last fiber addressed. Neighbouring fibers mostly stay in one.
struct LastAllocation<'a, T: Scalar> {
    address: u64,
    cells: &'a [T::Cell],
}

impl<'a, T: Scalar> LastAllocation<'a, T> {
    /// The `count` cells at `address`.
    #[inline(always)]
    fn find(&mut self, memory: &'a Memory, address: u64, count: usize) -> Result<&'a [T::Cell], Fault> {
        let size = size_of::<T>() as u64;
        let first = (address.wrapping_sub(self.address) / size) as usize;
        if address.is_multiple_of(size)
            && let Some(found) = self.cells.get(first..).and_then(|rest| rest.get(..count))
        {
            return Ok(found);
        }
        let found = memory.span(address, size * count as u64)?.cells::<T>()?;
        let (start, allocation) = memory.allocation_at(address)?;
        self.address = start;
        self.cells = allocation.cells::<T>()?;
        Ok(found)
    }
}

/// The address that each lane has for an instruction.
#[inline(always)]
fn addresses<'a>(registers: &'a Registers, instruction: &'a Instruction) -> impl Fn(usize) -> u64 + 'a {
    let size = u64::from(instruction.ty.bytes());
    let [low, high] = [0, 1].map(|word| registers.full(nth(instruction.src[0], word)));
    let immediate = i64::from(instruction.offset) as u64;
    // Only `ldg.a` and `stg.a` have an index, and their offset counts elements, not bytes.
    let index = instruction.src[1].is_some().then(|| registers.full(instruction.src[1]));
    move |lane| {
        let base = u64::from(high[lane]) << 32 | u64::from(low[lane]);
        base.wrapping_add(match index {
            Some(index) => ((u64::from(index[lane]) << instruction.shift) + immediate) * size,
            None => immediate,
        })
    }
}

/// Calls `visit` with each of `lanes` and the cells that it addresses.
#[inline(always)]
fn for_each_address<T: Scalar>(
    memory: &Memory,
    registers: &Registers,
    instruction: &Instruction,
    lanes: u128,
    mut visit: impl FnMut(usize, &[T::Cell]),
) -> Result<(), Fault> {
    let count = usize::from(instruction.count);
    let address = addresses(registers, instruction);
    let mut last = LastAllocation::<T> { address: 0, cells: &[] };
    simd::try_each(lanes, |lane| {
        visit(lane, last.find(memory, address(lane), count)?);
        Ok(())
    })
}

impl Run<'_> {
    pub(super) fn access_global(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        self.record_global(instruction, addresses(&self.wave.registers, instruction));
        if instruction.opcode == Opcode::AtomicG {
            let memory = self.launch.memory;
            let live = self.live();
            let Wave { registers, scratch: [old, ..], .. } = &mut *self.wave;
            for_each_address::<u32>(memory, registers, instruction, live, |lane, cells| {
                let operands = AtomicOperands::read(registers, instruction, instruction.src[Instruction::DATA], lane);
                old[lane] = operands.apply(instruction, &cells[0]);
            })?;
            registers.take(instruction.dst, old);
            return Ok(());
        }
        match instruction.ty.bytes() {
            1 => self.transfer_global::<u8>(instruction),
            2 => self.transfer_global::<u16>(instruction),
            _ => self.transfer_global::<u32>(instruction),
        }
    }

    fn transfer_global<T: Scalar>(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let memory = self.launch.memory;
        let live = self.live();
        let Wave { registers, scratch, .. } = &mut *self.wave;
        let rows = &mut scratch[..instruction.count.into()];
        if instruction.opcode.is_store() {
            let data = instruction.src[Instruction::DATA];
            for (component, row) in rows.iter_mut().enumerate() {
                registers.copy(nth(data, component), row);
            }
            return for_each_address::<T>(memory, registers, instruction, live, |lane, cells| {
                for (row, cell) in rows.iter().zip(cells) {
                    T::truncate(row[lane]).store(cell);
                }
            });
        }
        for_each_address::<T>(memory, registers, instruction, registers.enabled, |lane, cells| {
            for (row, cell) in rows.iter_mut().zip(cells) {
                row[lane] = T::load(cell).into();
            }
        })?;
        for (component, row) in rows.iter_mut().enumerate() {
            registers.take(nth(instruction.dst, component), row);
        }
        Ok(())
    }
}
