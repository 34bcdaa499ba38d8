//! What an instruction reads and writes, when it does so, and how its result arrives.

use crate::instruction::{AtomicOp, Flags, Instruction};
use crate::opcode::Opcode;
use crate::operand::Operand;
use neep_hw::gpu::Gpu;

/// Consecutive registers or consts that an instruction touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The first, moved on to this repetition.
    pub operand: Operand,
    pub count: u32,
    /// Slots after the instruction's start (H3, H5).
    pub slot: u32,
    pub writes: bool,
}

impl Instruction {
    /// Whether it runs once for the wave, on the scalar ALU.
    pub fn is_scalar(&self, gpu: &Gpu) -> bool {
        let uniform =
            |source: &Operand| !source.is_some() || source.is_shared() || source.is_const() || source.is_immediate();
        self.dst.is_shared()
            && gpu.has_scalar_alu
            && self.opcode.is_alu()
            && !matches!(self.opcode, Opcode::Movmsk | Opcode::Movs)
            && self.src.iter().all(uniform)
    }

    /// Whether it is a later member of a group that acts as one instruction (H21).
    pub fn continues_group(&self) -> bool {
        use Opcode::*;
        matches!(self.opcode, Samgp1 | Samgp2 | Samgp3)
            || matches!(self.opcode, Dsxpp | Dsypp) && self.has(Flags::PROJECT)
    }

    /// Whether it has no effect but on a cache, so that its sources may be anything (H22).
    pub fn only_warms_cache(&self) -> bool {
        self.dst.is_discard() && !matches!(self.opcode, Opcode::AtomicL | Opcode::AtomicG)
    }

    /// How many of s1 and s2 a cat5 instruction has.
    pub(crate) fn texture_sources(&self) -> usize {
        use Opcode::*;
        match self.opcode {
            Getbuf | Getinfo | Rgetinfo => 0,
            Isaml | Samb | Saml | QuadBrcst => 2,
            _ => 1 + usize::from(self.has(Flags::OFFSET)),
        }
    }

    /// The registers in s1 and in s2 of a cat5 instruction.
    pub fn texture_source_lengths(&self) -> [u32; 2] {
        use Opcode::*;
        let one = |flag| u32::from(self.has(flag));
        let dimensions = 2 + one(Flags::THREE_D);
        let coordinates = dimensions + one(Flags::SHADOW) + one(Flags::ARRAY);
        let offsets = dimensions * one(Flags::OFFSET);
        let components = u8::BITS - self.mask.leading_zeros();
        match self.opcode {
            Getbuf | Getinfo | Rgetinfo => [0, 0],
            Getsize | Rgetpos => [1, 0],
            Isam if !self.has(Flags::ONE_D) => [1, 0],
            Isamm => [coordinates + 1, offsets],
            Isaml | Samb | Saml => [coordinates, offsets + 1],
            Samgq | Samgp0 | Samgp1 | Samgp2 | Samgp3 => [coordinates.max(4) + 2 * dimensions, offsets],
            QuadBrcst => [components, 1],
            Dsx | Dsy | Dsxpp | Dsypp | BrcstActive | QuadHoriz | QuadVert | QuadDiag => [components, 0],
            _ => [coordinates, offsets],
        }
    }

    /// Visits every register and const that it names, and a0.x and a1.x where it implies them, in the order in which
    /// the accesses take effect. The consts that `stc` and `ldc.k` write are left out.
    pub fn accesses(&self, mut visit: impl FnMut(Access)) {
        let mut touch = |operand: Operand, count: u32, slot: u32, writes: bool| {
            if operand.is_relative() {
                visit(Access { operand: Operand::A0, count: 1, slot, writes: false });
            }
            if operand.is_some() && !operand.is_immediate() && !operand.is_discard() && count > 0 {
                visit(Access { operand, count, slot, writes });
            }
        };
        match self.opcode.category() {
            0 if matches!(self.opcode, Opcode::Predt | Opcode::Predf) => touch(Operand::predicate(0), 1, 0, false),
            0 => self.src.iter().for_each(|&predicate| touch(predicate, 1, 0, false)),
            1..=4 => self.arithmetic_accesses(&mut touch),
            5 => self.texture_accesses(&mut touch),
            6 => self.memory_accesses(&mut touch),
            _ => {}
        }
    }

    fn arithmetic_accesses(&self, touch: &mut impl FnMut(Operand, u32, u32, bool)) {
        use Opcode::*;
        let moved = |operand: Operand, by: u32| Operand { value: operand.value + by as i32, ..operand };
        let [first, second, third, fourth] = self.src;
        let (sources, results): (&[Operand], &[Operand]) = match self.opcode {
            Swz => (&[first, second], &[self.dst, third]),
            Gat => (&self.src, &[0, 1, 2, 3].map(|by| moved(self.dst, by))),
            Sct => (&[0, 1, 2, 3].map(|by| moved(first, by)), &[self.dst, second, third, fourth]),
            _ => (&[], &[]),
        };
        if !sources.is_empty() {
            (0..).zip(sources).for_each(|(slot, &source)| touch(source, 1, slot, false));
            (0..).zip(results).for_each(|(slot, &result)| touch(result, 1, slot, true));
            return;
        }
        let late_addend =
            matches!(self.opcode, MadU16 | MadshU16 | MadS16 | MadshM16 | MadU24 | MadS24 | MadF16 | MadF32);
        for repetition in 0..=u32::from(self.repeat) {
            for (index, &source) in self.src[..3].iter().enumerate() {
                let source = moved(source, if source.advances { repetition } else { 0 });
                match (self.opcode, index) {
                    (FlatB, _) => {}
                    (BaryF, 1) => {
                        touch(source, 1, repetition, false);
                        touch(moved(source, 1), 1, repetition.max(u32::from(self.repeat > 0)), false);
                    }
                    (_, 2) if late_addend => touch(source, 1, repetition + 2, false),
                    _ => touch(source, 1, repetition, false),
                }
            }
            touch(moved(self.dst, repetition), 1, repetition, true);
        }
    }

    fn texture_accesses(&self, touch: &mut impl FnMut(Operand, u32, u32, bool)) {
        let [first, second] = self.texture_source_lengths();
        touch(self.src[0], first, 0, false);
        touch(self.src[1], second, 0, false);
        touch(self.src[Self::INDEX], 1 + u32::from(self.opcode.takes_sampler()), 0, false);
        if self.binding.uses_a1 {
            touch(Operand::A1, 1, 0, false);
        }
        for component in (0..4).filter(|component| self.mask >> component & 1 != 0) {
            touch(Operand { value: self.dst.value + component, ..self.dst }, 1, 0, true);
        }
    }

    fn memory_accesses(&self, touch: &mut impl FnMut(Operand, u32, u32, bool)) {
        use Opcode::*;
        let operands = 1 + u32::from(self.atomic == AtomicOp::CompareExchange);
        let address = match self.opcode {
            Ldg | LdgA | Stg | StgA | AtomicG => 2,
            Ldib | Stib | AtomicB => self.dimensions.into(),
            _ => 1,
        };
        let (data, result) = match self.opcode {
            AtomicL | AtomicG => (operands, 1),
            AtomicB => (0, 1 + operands),
            Resinfo => (0, 3),
            _ => (self.count.into(), self.count.into()),
        };
        touch(self.src[0], address, 0, false);
        touch(self.src[1], 1, 0, false);
        touch(self.src[Self::INDEX], 1, 0, false);
        touch(self.src[Self::DATA], data, 0, false);
        match self.opcode {
            LdcK => touch(Operand::A1, 1, 0, false),
            AtomicB => touch(Operand { value: self.dst.value + 1, ..self.dst }, operands, 0, false),
            _ => {}
        }
        touch(self.dst, result, 0, true);
    }
}
