//! Accesses by 64-bit address, and what atomics compute.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use neep_isa::{AtomicOp, Instruction, Opcode};

use super::registers::{Registers, nth};
use super::run::Run;
use super::wave::Wave;
use crate::memory::Scalar;
use crate::{Fault, Memory, simd};

/// What an atomic leaves in place of `old`. Only `cmpxchg` has a comparand.
pub fn combine(instruction: &Instruction, old: u32, [value, comparand]: [u32; 2]) -> u32 {
    let order = |bits: &u32| bits ^ u32::from(instruction.ty.is_signed()) << 31;
    match instruction.atomic {
        AtomicOp::Add => old.wrapping_add(value),
        AtomicOp::Sub => old.wrapping_sub(value),
        AtomicOp::CompareExchange if old != comparand => old,
        AtomicOp::Exchange | AtomicOp::CompareExchange => value,
        AtomicOp::Min => std::cmp::min_by_key(old, value, order),
        AtomicOp::Max => std::cmp::max_by_key(old, value, order),
        AtomicOp::And => old & value,
        AtomicOp::Or => old | value,
        AtomicOp::Xor => old ^ value,
    }
}

/// Runs an atomic on GPU memory, and returns the old value.
pub fn atomic(instruction: &Instruction, cell: &AtomicU32, operands: [u32; 2]) -> u32 {
    let (Ok(old) | Err(old)) = cell.fetch_update(SeqCst, SeqCst, |old| Some(combine(instruction, old, operands)));
    old
}

/// One fiber's operands of an atomic that has them in its data vector.
pub fn atomic_operands(registers: &Registers, instruction: &Instruction, lane: usize) -> [u32; 2] {
    let last = usize::from(instruction.atomic == AtomicOp::CompareExchange);
    [0, last].map(|component| registers.read_lane(nth(instruction.src[Instruction::DATA], component), lane))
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
    let (size, count) = (size_of::<T>() as u64, usize::from(instruction.count));
    let [low, high] = [0, 1].map(|word| registers.full(nth(instruction.src[0], word)));
    let index = instruction.src[1].is_some().then(|| registers.full(instruction.src[1]));
    // Neighbouring fibers mostly stay in one allocation.
    let (mut start, mut cells): (u64, &[T::Cell]) = (0, &[]);
    simd::try_each(lanes, |lane| {
        let offset = i64::from(instruction.offset) as u64;
        let offset = index.map_or(offset, |index| ((u64::from(index[lane]) << instruction.shift) + offset) * size);
        let address = (u64::from(high[lane]) << 32 | u64::from(low[lane])).wrapping_add(offset);
        let find =
            |start: u64, cells| <[T::Cell]>::get(cells, (address.wrapping_sub(start) / size) as usize..)?.get(..count);
        let found = match find(start, cells).filter(|_| address.is_multiple_of(size)) {
            Some(found) => found,
            None => {
                let found = memory.span(address, size * count as u64)?.cells::<T>()?;
                let allocation;
                (start, allocation) = memory.allocation_at(address)?;
                cells = allocation.cells::<T>()?;
                found
            }
        };
        visit(lane, found);
        Ok(())
    })
}

impl Run<'_> {
    pub(super) fn access_global(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        if instruction.opcode == Opcode::AtomicG {
            let (memory, live) = (self.launch.memory, self.live());
            let Wave { registers, scratch: [old, ..], .. } = &mut *self.wave;
            for_each_address::<u32>(memory, registers, instruction, live, |lane, cells| {
                old[lane] = atomic(instruction, &cells[0], atomic_operands(registers, instruction, lane));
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
        let (memory, live) = (self.launch.memory, self.live());
        let Wave { registers, scratch, .. } = &mut *self.wave;
        let rows = &mut scratch[..instruction.count.into()];
        if instruction.opcode.is_store() {
            let data = instruction.src[Instruction::DATA];
            rows.iter_mut().enumerate().for_each(|(component, row)| registers.copy(nth(data, component), row));
            return for_each_address::<T>(memory, registers, instruction, live, |lane, cells| {
                rows.iter().zip(cells).for_each(|(row, cell)| T::truncate(row[lane]).store(cell));
            });
        }
        for_each_address::<T>(memory, registers, instruction, registers.enabled, |lane, cells| {
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row[lane] = T::load(cell).into());
        })?;
        rows.iter_mut().enumerate().for_each(|(component, row)| registers.take(nth(instruction.dst, component), row));
        Ok(())
    }
}
