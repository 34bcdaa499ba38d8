//! The memories that a register addresses by byte: shared or inter-stage memory, and each fiber's private memory.

use neep_isa::{Instruction, Opcode};

use super::garbage;
use super::global::{atomic_operands, combine};
use super::registers::{Buffer, nth};
use super::run::Run;
use super::wave::Wave;
use crate::Fault;
use crate::simd::{self, Row};

/// A row for each dword, so that fibers which agree on an address move a whole row.
#[derive(Default)]
pub struct Private {
    /// Empty until the wave's first access, which can report that the host has no room for them.
    dwords: Vec<Row>,
    /// Of each fiber.
    bytes: usize,
}

impl Private {
    /// Without `scrambles`, what the last wave left is garbage enough.
    pub fn reset(&mut self, bytes: usize, scrambles: bool) {
        self.bytes = bytes;
        self.dwords.truncate(if scrambles { 0 } else { bytes / 4 });
    }

    /// Adds the rows that are missing, full of garbage.
    fn provide(&mut self) -> Result<(), Fault> {
        let missing = self.dwords.len()..self.bytes / 4;
        self.dwords.try_reserve_exact(missing.len())?;
        self.dwords.extend(missing.map(|dword| [garbage(dword); 128]));
        Ok(())
    }
}

impl Run<'_> {
    /// Leaves each fiber's address in `addresses`, and returns the enabled fibers whose access lies within `limit`
    /// bytes. Helper invocations may miss: they compute with whatever lies outside a primitive.
    fn locate(&self, instruction: &Instruction, limit: usize, addresses: &mut Row) -> Result<u128, Fault> {
        let (registers, offset) = (&self.wave.registers, instruction.offset);
        let (base, size) = (registers.full(instruction.src[0]), instruction.ty.bytes());
        simd::map(addresses, base, base, base, registers.wide, move |base, _, _| base.wrapping_add_signed(offset));
        let end = (limit as u32 + 1).saturating_sub(size * u32::from(instruction.count));
        let valid =
            simd::select(addresses, registers.wide, move |address| (address < end) & (address & (size - 1) == 0));
        let wrong = self.live() & !valid;
        if wrong != 0 {
            let address = addresses[simd::lowest(wrong)];
            return Err(Fault::new(
                "memory",
                format!("byte {address} is misaligned, or outside the {limit} that there are"),
            ));
        }
        Ok(registers.enabled & valid)
    }

    pub(super) fn access_local(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        let mut addresses = [0; 128];
        let lanes = self.locate(instruction, self.local.len(), &mut addresses)?;
        match (instruction.opcode, instruction.ty.bytes()) {
            (Opcode::AtomicL, _) => {
                let Wave { registers, scratch: [old, ..], .. } = &mut *self.wave;
                let dwords = self.local.as_chunks_mut::<4>().0;
                simd::each(lanes, |lane| {
                    let dword = &mut dwords[addresses[lane] as usize / 4];
                    old[lane] = u32::from_le_bytes(*dword);
                    *dword =
                        combine(instruction, old[lane], atomic_operands(registers, instruction, lane)).to_le_bytes();
                });
                registers.take(instruction.dst, old);
            }
            (_, 1) => self.transfer_local::<1>(instruction, &addresses, lanes),
            (_, 2) => self.transfer_local::<2>(instruction, &addresses, lanes),
            _ => self.transfer_local::<4>(instruction, &addresses, lanes),
        }
        Ok(())
    }

    fn transfer_local<const SIZE: usize>(&mut self, instruction: &Instruction, addresses: &Row, lanes: u128) {
        let Wave { registers, scratch: [row, ..], .. } = &mut *self.wave;
        for component in 0..usize::from(instruction.count) {
            let Some(elements @ [_, ..]) = self.local.as_chunks_mut::<SIZE>().0.get_mut(component..) else { return };
            if instruction.opcode.is_store() {
                let values = registers.read(nth(instruction.src[Instruction::DATA], component), row);
                simd::each(lanes, |lane| {
                    elements[addresses[lane] as usize / SIZE].copy_from_slice(&values[lane].to_le_bytes()[..SIZE]);
                });
            } else {
                let (elements, last) = (&*elements, elements.len() - 1);
                simd::map(row, addresses, addresses, addresses, registers.wide, move |address, _, _| {
                    let mut bytes = [0; 4];
                    bytes[..SIZE].copy_from_slice(&elements[(address as usize / SIZE).min(last)]);
                    u32::from_le_bytes(bytes)
                });
                registers.take(nth(instruction.dst, component), row);
            }
        }
    }

    pub(super) fn access_private(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        self.wave.private.provide()?;
        let mut addresses = [0; 128];
        let lanes = self.locate(instruction, 4 * self.wave.private.dwords.len(), &mut addresses)?;
        let Wave { registers, private, scratch: [row, mask, ..], .. } = &mut *self.wave;
        let (size, first, wide) = (instruction.ty.bytes(), addresses[simd::lowest(lanes)], registers.wide);
        let uniform = lanes != 0 && simd::select(&addresses, wide, move |address| address != first) & lanes == 0;
        let bits = u32::MAX >> (32 - 8 * size);
        for component in 0..usize::from(instruction.count) {
            let place = |address: u32| {
                let byte = address + component as u32 * size;
                (byte as usize / 4, byte % 4 * 8)
            };
            let stores = instruction.opcode.is_store();
            if stores {
                registers.copy(nth(instruction.src[Instruction::DATA], component), row);
            }
            if uniform {
                let (dword, shift) = place(first);
                move_row(&mut private.dwords[dword], row, stores.then_some((mask, lanes)), bits, shift, wide);
            } else {
                simd::each(lanes, |lane| {
                    let (dword, shift) = place(addresses[lane]);
                    let held = &mut private.dwords[dword][lane];
                    if stores {
                        *held ^= (*held ^ row[lane] << shift) & bits << shift;
                    } else {
                        row[lane] = *held >> shift & bits;
                    }
                });
            }
            if !stores {
                registers.take(nth(instruction.dst, component), row);
            }
        }
        Ok(())
    }
}

/// Loads `row` from the field `bits << shift` of `held`, or stores it there in the lanes that `store` gives.
fn move_row(held: &mut Row, row: &mut Row, store: Option<(&mut Buffer, u128)>, bits: u32, shift: u32, wide: bool) {
    match store {
        Some((mask, lanes)) => {
            simd::spread(mask, lanes);
            simd::merge(held, row, mask, wide, move |old, new, mask| old ^ (old ^ new << shift) & mask & bits << shift);
        }
        None => simd::map(row, held, held, held, wide, move |held, _, _| held >> shift & bits),
    }
}
