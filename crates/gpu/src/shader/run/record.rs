//! Records which memory an instruction reaches, when the command processor checks caches.

use std::ops::Range;

use neep_hw::Stage;
use neep_hw::descriptor::UboDescriptor;
use neep_isa::{Flags, Instruction, Opcode};

use super::Run;
use super::elements::{buffer_range, first_element, index_unit};
use crate::mask::prefix_length;
use crate::touches::{Access, Touch, Touches};
use crate::{Fault, simd};

const VEC4_BYTES: u64 = 16;

fn access_of(instruction: &Instruction) -> Access {
    match instruction.opcode {
        Opcode::AtomicB | Opcode::AtomicG => Access::Atomic,
        opcode if opcode.is_store() => Access::Write,
        _ => Access::Read,
    }
}

/// From the lowest of the lanes' places to the end of `bytes` bytes at the highest, leaving out those beyond `limit`.
fn hull(lanes: u128, place: impl Fn(usize) -> u64, bytes: u64, limit: u64) -> Option<Range<u64>> {
    let mut hull: Option<Range<u64>> = None;
    simd::each(lanes, |lane| {
        let start = place(lane);
        if start < limit {
            let end = limit.min(start + bytes);
            hull = Some(hull.take().map_or(start..end, |hull| hull.start.min(start)..hull.end.max(end)));
        }
    });
    hull
}

impl Run<'_> {
    #[inline]
    fn wanting_touches(&self, instruction: &Instruction) -> Option<&Touches> {
        self.launch.memory.touches().filter(|touches| touches.wants(access_of(instruction)))
    }

    /// For an instruction that goes through a descriptor, before it runs.
    #[inline]
    pub(super) fn record_resource(&self, instruction: &Instruction, descriptor: u64, lanes: u128) -> Result<(), Fault> {
        use Opcode::*;
        let Some(touches) = self.wanting_touches(instruction) else { return Ok(()) };
        if lanes == 0 || matches!(instruction.opcode, Resinfo | Getsize | Getbuf | Getinfo | Getlod) {
            return Ok(());
        }
        let touch = match instruction.opcode {
            Ldc | LdcK => self.uniform_bytes(instruction, descriptor, lanes)?.map(Touch::Bytes),
            Ldib | Stib | AtomicB if !instruction.has(Flags::TYPED) => {
                self.element_bytes(instruction, descriptor, instruction.count.into(), lanes)?.map(Touch::Bytes)
            }
            Isam if !instruction.has(Flags::ONE_D) || self.fetches_record(instruction, descriptor)? => {
                let count = crate::mask::component_span(instruction.mask) as u64;
                self.element_bytes(instruction, descriptor, count, lanes)?.map(Touch::Bytes)
            }
            _ => Some(Touch::View(descriptor)),
        };
        if let Some(touch) = touch {
            touches.add(access_of(instruction), descriptor, touch);
        }
        Ok(())
    }

    fn uniform_bytes(
        &self,
        instruction: &Instruction,
        descriptor: u64,
        lanes: u128,
    ) -> Result<Option<Range<u64>>, Fault> {
        let UboDescriptor { address, vec4s } = UboDescriptor::unpack(&self.launch.memory.load_dwords(descriptor)?);
        let count = u64::from(instruction.count);
        let (offset, bytes) = match instruction.opcode {
            Opcode::LdcK => (0, VEC4_BYTES * count),
            _ => (4 * u64::from(instruction.offset.unsigned_abs()), 4 * count),
        };
        let place = |lane| VEC4_BYTES * u64::from(self.wave.registers.read_lane(instruction.src[0], lane)) + offset;
        let within = hull(lanes, place, bytes, VEC4_BYTES * u64::from(vec4s));
        Ok(within.map(|bytes| address + bytes.start..address + bytes.end))
    }

    fn element_bytes(
        &self,
        instruction: &Instruction,
        descriptor: u64,
        count: u64,
        lanes: u128,
    ) -> Result<Option<Range<u64>>, Fault> {
        let Some(buffer) = buffer_range(self.launch.memory, descriptor)? else {
            return Ok(None);
        };
        let element = |lane| first_element(&self.wave.registers, instruction, buffer.record_elements, lane);
        let place = |lane| index_unit(instruction) * element(lane) as u64;
        let bytes = u64::from(instruction.ty.bytes()) * count;
        let quick = self
            .extreme_elements(instruction, lanes)
            .map(|ends| ends.map(|end| index_unit(instruction) * u64::from(end)));
        let within = match quick {
            Some([least, most]) if most < buffer.bytes => Some(least..buffer.bytes.min(most + bytes)),
            _ => hull(lanes, place, bytes, buffer.bytes),
        };
        Ok(within.map(|bytes| buffer.start + bytes.start..buffer.start + bytes.end))
    }

    /// The least and the greatest index of `lanes`, where they can be found without a look at each lane.
    fn extreme_elements(&self, instruction: &Instruction, lanes: u128) -> Option<[u32; 2]> {
        let (registers, index) = (&self.wave.registers, instruction.src[0]);
        let has_one_coordinate = instruction.dimensions <= 1 && !instruction.has(Flags::ONE_D);
        if !has_one_coordinate || !index.is_per_fiber() || index.half || !registers.aliases.is_empty() {
            return None;
        }
        let [least, most] = match (registers.agreed(index), prefix_length(lanes)) {
            (Some(index), _) => [index; 2],
            (None, Some(count)) => simd::extremes(&registers.full(index)[..count]),
            (None, None) => [simd::common(registers.full(index), lanes)?; 2],
        };
        Some([least.checked_add_signed(instruction.offset)?, most.checked_add_signed(instruction.offset)?])
    }

    /// For an instruction that reaches `bytes` bytes at each address, before it runs.
    #[inline]
    pub(super) fn record_global(&self, instruction: &Instruction, bytes: u64, address: impl Fn(usize) -> u64) {
        let memory = self.launch.memory;
        let Some(touches) = self.wanting_touches(instruction) else { return };
        // The hardware itself orders the stages' use of the tessellation buffers.
        if matches!(self.launch.program.stage, Stage::TessControl | Stage::TessEval) {
            return;
        }
        let access = access_of(instruction);
        let mut left = if access == Access::Read { self.wave.registers.enabled } else { self.live() };
        // Each round takes the lanes within one allocation. The instruction itself faults on an address outside any.
        while left != 0
            && let Ok((start, allocation)) = memory.allocation_at(address(simd::lowest(left)))
        {
            let allocation = start..start + allocation.len() as u64;
            let mut inside = 0;
            simd::each(left, |lane| inside |= u128::from(allocation.contains(&address(lane))) << lane);
            let Some(bytes) = hull(inside, &address, bytes, allocation.end) else { return };
            touches.add(access, start, Touch::Bytes(bytes));
            left &= !inside;
        }
    }
}
