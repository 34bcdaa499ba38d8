//! What an instruction reads and writes, when it does so, and how its result arrives.

use crate::instruction::{AtomicOp, Flags, Instruction, Type};
use crate::opcode::Opcode;
use crate::operand::{Marks, Operand};
use neep_hw::gpu::Gpu;

/// Consecutive registers or consts that an instruction touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The first, moved on to this repetition.
    pub operand: Operand,
    pub count: u32,
    /// Slots after the instruction's start (H5), without the delay of an addend.
    pub slot: u32,
    pub writes: bool,
    /// It is for the addend of a `mad` or `madsh`, which is read later than the factors (H3).
    pub is_addend: bool,
}

impl Access {
    pub(crate) fn read(operand: Operand, count: u32) -> Access {
        Access { operand, count, slot: 0, writes: false, is_addend: false }
    }

    fn write(operand: Operand, count: u32) -> Access {
        Access { writes: true, ..Access::read(operand, count) }
    }

    fn in_slot(self, slot: u32) -> Access {
        Access { slot, ..self }
    }
}

impl Instruction {
    /// Whether it runs once for the wave, on the scalar ALU.
    pub fn is_scalar(&self, gpu: &Gpu) -> bool {
        let uniform =
            |source: &Operand| !source.is_some() || source.is_shared() || source.is_const() || source.is_immediate();
        (self.dst.is_shared() || (self.dst.is_predicate() && self.has(Flags::UNIFORM)))
            && gpu.has_scalar_alu
            && self.opcode.is_alu()
            && !matches!(self.opcode, Opcode::Movmsk | Opcode::Movs)
            && self.src.iter().all(uniform)
    }

    /// Whether it is a later member of a group that acts as one instruction (H21).
    pub fn continues_group(&self) -> bool {
        use Opcode::*;
        matches!(self.opcode, Samgp1 | Samgp2 | Samgp3)
            || (matches!(self.opcode, Dsxpp | Dsypp) && self.has(Flags::PROJECT))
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
            _ => 1 + usize::from(self.has(Flags::OFFSET) || self.has(Flags::CLAMP)),
        }
    }

    /// The registers in s1 and in s2 of a cat5 instruction.
    pub fn texture_source_lengths(&self) -> [u32; 2] {
        use Opcode::*;
        let one = |flag| u32::from(self.has(flag));
        let dimensions = 2 + one(Flags::THREE_D);
        let coordinates = dimensions + one(Flags::SHADOW) + one(Flags::ARRAY);
        let options = dimensions * one(Flags::OFFSET) + one(Flags::CLAMP);
        let components = u8::BITS - self.mask.leading_zeros();
        match self.opcode {
            Getbuf | Getinfo | Rgetinfo => [0, 0],
            Getsize | Rgetpos => [1, 0],
            Isam if !self.has(Flags::ONE_D) => [1, 0],
            Isamm => [coordinates + 1, options],
            Isaml | Samb | Saml => [coordinates, options + 1],
            Samgq | Samgp0 | Samgp1 | Samgp2 | Samgp3 => [coordinates.max(4) + 2 * dimensions, options],
            QuadBrcst => [components, 1],
            Dsx | Dsy | Dsxpp | Dsypp | BrcstActive | QuadHoriz | QuadVert | QuadDiag => [components, 0],
            _ => [coordinates, options],
        }
    }

    /// Visits every register and const that it names, and a0.x and a1.x where it implies them, in the order in which
    /// the accesses take effect. The consts that it writes are left out, and so are the operands of `alias.tex`, which
    /// [`AliasTable::accesses`](crate::AliasTable::accesses) gives to the instruction that uses them.
    pub fn accesses(&self, mut visit: impl FnMut(Access)) {
        // What follows names operands without asking whether they are there, or are in any file.
        let mut touch = |access: Access| {
            let operand = access.operand;
            if operand.is_relative() {
                visit(Access { operand: Operand::A0, count: 1, writes: false, ..access });
            }
            if operand.is_some() && !operand.is_immediate() && !operand.is_discard() && access.count > 0 {
                visit(access);
            }
        };
        let [first, second, third, fourth] = self.src;
        let vector = |first: Operand| [0, 1, 2, 3].map(|component| first.moved(component));
        match self.opcode {
            Opcode::Predt | Opcode::Predf => touch(Access::read(Operand::predicate(0), 1)),
            Opcode::Swz => parallel_move_accesses(&[first, second], &[self.dst, third], &mut touch),
            Opcode::Gat => parallel_move_accesses(&self.src, &vector(self.dst), &mut touch),
            Opcode::Sct => parallel_move_accesses(&vector(first), &[self.dst, second, third, fourth], &mut touch),
            Opcode::AliasRt => touch(Access::read(first, 1)),
            Opcode::RayIntersection => {
                for (source, count) in [(first, 2), (second, 1), (third, 8), (fourth, 1), (self.dst.moved(3), 1)] {
                    touch(Access::read(source, count));
                }
                touch(Access::write(self.dst, 5));
            }
            opcode => match opcode.category() {
                0 => {
                    for predicate in self.src {
                        touch(Access::read(predicate, 1));
                    }
                }
                1..=4 => self.arithmetic_accesses(&mut touch),
                5 => self.texture_accesses(&mut touch),
                6 => self.memory_accesses(&mut touch),
                _ => {}
            },
        }
    }

    fn arithmetic_accesses(&self, touch: &mut impl FnMut(Access)) {
        use Opcode::*;
        let has_addend =
            matches!(self.opcode, MadU16 | MadshU16 | MadS16 | MadshM16 | MadU24 | MadS24 | MadF16 | MadF32);
        for repetition in 0..=u32::from(self.repeat) {
            for (index, &source) in self.src[..3].iter().enumerate() {
                let source = if source.has(Marks::ADVANCES) { source.moved(repetition) } else { source };
                let read = Access::read(source, 1).in_slot(repetition);
                match (self.opcode, index) {
                    (FlatB, _) => {}
                    (BaryF, 1) => {
                        touch(read);
                        // Turnip lets a repeated `bary.f` read j one slot after its start.
                        let j_slot = if self.repeat > 0 { repetition.max(1) } else { 0 };
                        touch(Access::read(source.moved(1), 1).in_slot(j_slot));
                    }
                    _ => touch(Access { is_addend: has_addend && index == 2, ..read }),
                }
            }
            touch(Access::write(self.dst.moved(repetition), 1).in_slot(repetition));
        }
    }

    fn texture_accesses(&self, touch: &mut impl FnMut(Access)) {
        let [first, second] = self.texture_source_lengths();
        let indices = if self.opcode.takes_sampler() { 2 } else { 1 };
        touch(Access::read(self.src[0], first));
        touch(Access::read(self.src[1], second));
        touch(Access::read(self.src[Self::INDEX], indices));
        if self.binding.uses_a1 {
            touch(Access::read(Operand::A1, 1));
        }
        for component in (0..4).filter(|component| self.mask >> component & 1 != 0) {
            touch(Access::write(self.dst.moved(component), 1));
        }
    }

    fn memory_accesses(&self, touch: &mut impl FnMut(Access)) {
        use Opcode::*;
        // Each of these counts registers.
        let value = if self.ty == Type::U64 { 2 } else { 1 };
        let atomic_operands = if self.atomic == AtomicOp::CompareExchange { 2 * value } else { value };
        let address = match self.opcode {
            Ldg | LdgA | LdgBytes | LdgK | Stg | StgA | StgBytes | AtomicG => 2,
            Ldib | Stib | AtomicB => self.dimensions.into(),
            _ => 1,
        };
        let (data, result) = match self.opcode {
            AtomicL | AtomicG => (atomic_operands, value),
            AtomicB => (0, value + atomic_operands),
            Resinfo => (0, 3),
            _ => (self.count.into(), self.count.into()),
        };
        touch(Access::read(self.src[0], address));
        touch(Access::read(self.src[1], 1));
        touch(Access::read(self.src[Self::INDEX], 1));
        touch(Access::read(self.src[Self::DATA], data));
        match self.opcode {
            LdcK => touch(Access::read(Operand::A1, 1)),
            AtomicB => touch(Access::read(self.dst.moved(value), atomic_operands)),
            _ => {}
        }
        touch(Access::write(self.dst, result));
    }
}

/// `swz`, `gat` and `sct` take a slot for each move, but read all their sources before they write.
fn parallel_move_accesses(sources: &[Operand], results: &[Operand], touch: &mut impl FnMut(Access)) {
    for (slot, &source) in (0..).zip(sources) {
        touch(Access::read(source, 1).in_slot(slot));
    }
    for (slot, &result) in (0..).zip(results) {
        touch(Access::write(result, 1).in_slot(slot));
    }
}
