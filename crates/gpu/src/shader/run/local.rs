//! The memories that a register addresses by byte: shared or inter-stage memory, and each fiber's private memory.

use neep_isa::{Instruction, Opcode};

use super::Run;
use super::atomic::AtomicOperands;
use crate::mask::MAX_LANES;
use crate::shader::registers::{insert_bits, nth};
use crate::shader::wave::Wave;
use crate::simd::{self, Row};
use crate::texel::scattered;
use crate::{Fault, Span};

/// Where the fibers of one instruction reach into private memory.
struct PrivateAccess<'a> {
    addresses: &'a Row,
    lanes: u128,
    /// The address that all of `lanes` have, if they agree. Whole rows can then be moved.
    common_address: Option<u32>,
    element_bytes: u32,
}

impl PrivateAccess<'_> {
    /// The dword that holds a component of the vector at `address`, and the lowest bit that it has there.
    #[inline(always)]
    fn locate(&self, address: u32, component: usize) -> (usize, u32) {
        let byte = address + component as u32 * self.element_bytes;
        (byte as usize / 4, byte % 4 * 8)
    }

    fn element_mask(&self) -> u32 {
        u32::MAX >> (32 - 8 * self.element_bytes)
    }

    fn load(&self, dwords: &[Row], component: usize, out: &mut Row, wide: bool) {
        let bits = self.element_mask();
        if let Some(address) = self.common_address {
            let (dword, shift) = self.locate(address, component);
            simd::map_one(out, &dwords[dword], wide, move |held| held >> shift & bits);
            return;
        }
        simd::each(self.lanes, |lane| {
            let (dword, shift) = self.locate(self.addresses[lane], component);
            out[lane] = dwords[dword][lane] >> shift & bits;
        });
    }

    fn store(&self, dwords: &mut [Row], component: usize, values: &Row, scratch: &mut Row, wide: bool) {
        let bits = self.element_mask();
        if let Some(address) = self.common_address {
            let (dword, shift) = self.locate(address, component);
            simd::spread(scratch, self.lanes);
            simd::merge(&mut dwords[dword], values, scratch, wide, move |old, new, mask| {
                insert_bits(old, new, mask & bits, shift)
            });
            return;
        }
        simd::each(self.lanes, |lane| {
            let (dword, shift) = self.locate(self.addresses[lane], component);
            let held = &mut dwords[dword][lane];
            *held = insert_bits(*held, values[lane], bits, shift);
        });
    }
}

/// The bit that [`add_offset`] gives if some address is not below the end.
const BEYOND: u32 = 1 << 31;

simd::vectorised! {
    /// Gives the bits that any address has, and [`BEYOND`].
    fn add_offset(addresses: &mut Row, bases: &Row, offset: i32, end: u32, wide: bool) -> u32 {
        let (mut bits, mut room) = (0, 0);
        simd::for_lanes!(lane in wide => {
            addresses[lane] = bases[lane].wrapping_add_signed(offset);
            bits |= addresses[lane];
            room |= end.wrapping_sub(1).wrapping_sub(addresses[lane]);
        });
        bits | room & BEYOND
    }
}

#[cold]
fn wrong_address(instruction: &Instruction, address: u32, limit: usize) -> Fault {
    let space = if matches!(instruction.opcode, Opcode::Ldp | Opcode::Stp) { "private" } else { "shared" };
    // An index just below 0 is far likelier than one of billions.
    let access = format!("an access at byte {} of {space} memory", address.cast_signed());
    if address.is_multiple_of(instruction.ty.bytes()) {
        Fault::new("memory", format!("{access} reaches outside the {limit} bytes that there are"))
    } else {
        Fault::new("memory", format!("{access} is misaligned"))
    }
}

impl Run<'_> {
    /// Leaves each fiber's address in `addresses`, and returns the enabled fibers whose access lies within `limit`
    /// bytes. Helper invocations may miss: they compute with whatever lies outside a primitive.
    fn locate(&self, instruction: &Instruction, limit: usize, addresses: &mut Row) -> Result<u128, Fault> {
        let registers = &self.wave.registers;
        let offset = instruction.offset;
        let bases = registers.full(instruction.src[0]);
        let size = instruction.ty.bytes();
        // The first address at which the whole vector no longer fits.
        let end = (limit as u32 + 1).saturating_sub(size * u32::from(instruction.count));
        // Mostly all lanes are valid.
        if add_offset(addresses, bases, offset, end, registers.wide) & (BEYOND | (size - 1)) == 0 {
            return Ok(registers.enabled);
        }
        // `&` does not branch, as `&&` might.
        let is_valid = move |address: u32| (address < end) & (address & (size - 1) == 0);
        let valid = simd::select(addresses, registers.wide, is_valid);
        let wrong = self.live() & !valid;
        if wrong != 0 {
            return Err(wrong_address(instruction, addresses[simd::lowest(wrong)], limit));
        }
        Ok(registers.enabled & valid)
    }

    pub(super) fn access_local(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        if self.load_for_all(instruction).is_some() {
            return Ok(());
        }
        let mut addresses = [0; MAX_LANES];
        let lanes = self.locate(instruction, self.local.len(), &mut addresses)?;
        match instruction.opcode {
            Opcode::AtomicL => {
                let Wave { registers, scratch: [old, ..], .. } = &mut *self.wave;
                let dwords = self.local.as_chunks_mut::<4>().0;
                simd::each(lanes, |lane| {
                    let dword = &mut dwords[addresses[lane] as usize / 4];
                    old[lane] = u32::from_le_bytes(*dword);
                    let operands =
                        AtomicOperands::read(registers, instruction, instruction.src[Instruction::DATA], lane);
                    *dword = operands.combine(instruction, old[lane]).to_le_bytes();
                });
                registers.take(instruction.dst, old);
            }
            _ => self.transfer_local(instruction, &addresses, lanes),
        }
        Ok(())
    }

    /// Runs a load of dwords from one valid address that all fibers have. It leaves any other access alone.
    fn load_for_all(&mut self, instruction: &Instruction) -> Option<()> {
        let registers = &mut self.wave.registers;
        let is_load = matches!(instruction.opcode, Opcode::Ldl | Opcode::Ldlw) && instruction.ty.bytes() == 4;
        let address = registers.agreed(instruction.src[0]).filter(|_| is_load)?.wrapping_add_signed(instruction.offset);
        let first = address.is_multiple_of(4).then_some(address as usize / 4)?;
        let dwords = self.local.as_chunks::<4>().0.get(first..first + usize::from(instruction.count))?;
        for (component, &dword) in dwords.iter().enumerate() {
            registers.broadcast(nth(instruction.dst, component), u32::from_le_bytes(dword));
        }
        Some(())
    }

    fn transfer_local(&mut self, instruction: &Instruction, addresses: &Row, lanes: u128) {
        let size = instruction.ty.bytes() as usize;
        let Wave { registers, scratch, .. } = &mut *self.wave;
        for component in 0..usize::from(instruction.count) {
            // Starting this many elements in, the same addresses serve for each component.
            let span = Span::of_bytes(self.local).after(component * size);
            if instruction.opcode.is_store() {
                registers.copy(nth(instruction.src[Instruction::DATA], component), &mut scratch[0]);
                scattered::scatter(span, size, addresses, scratch, lanes);
            } else {
                // All lanes of a half load, which is quickest. Those that are not enabled may have any address.
                scattered::gather(span, size, addresses, scratch, simd::is_wide(lanes));
                registers.take(nth(instruction.dst, component), &mut scratch[0]);
            }
        }
    }

    pub(super) fn access_private(&mut self, instruction: &Instruction) -> Result<(), Fault> {
        self.wave.private.provide()?;
        let mut addresses = [0; MAX_LANES];
        let lanes = self.locate(instruction, 4 * self.wave.private.dwords.len(), &mut addresses)?;
        let Wave { registers, private, scratch: [row, scratch, ..], .. } = &mut *self.wave;
        let wide = registers.wide;
        let first = addresses[simd::lowest(lanes)];
        let all_agree = lanes != 0 && simd::select(&addresses, wide, move |address| address != first) & lanes == 0;
        let access = PrivateAccess {
            addresses: &addresses,
            lanes,
            common_address: all_agree.then_some(first),
            element_bytes: instruction.ty.bytes(),
        };
        for component in 0..usize::from(instruction.count) {
            if instruction.opcode.is_store() {
                registers.copy(nth(instruction.src[Instruction::DATA], component), row);
                access.store(&mut private.dwords, component, row, scratch, wide);
            } else {
                access.load(&private.dwords, component, row, wide);
                registers.take(nth(instruction.dst, component), row);
            }
        }
        Ok(())
    }
}
