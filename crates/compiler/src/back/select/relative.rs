//! Reads the copies of indexed uniforms, as `c<a0.x + n>`.

use super::Selector;
use super::moves::ReuseKey;
use super::sources::{Src, SrcKind};
use crate::back::consts::{Element, IndexedLoad};
use crate::back::mir::{Refs, Reg};
use crate::ir::Width;
use neep_isa::{Opcode, Operand, OperandKind};

/// The operand has room for offsets below this. The rest goes into a0.x.
const OFFSETS: u32 = 512;

impl Selector<'_> {
    /// Loads a0.x for the indexed load with this number, and adds its use to `uses`.
    #[cold]
    pub(super) fn relative_operand(&mut self, number: u16, uses: &mut Refs) -> Operand {
        let IndexedLoad { element, slot, .. } = self.consts.indexed[usize::from(number)];
        let factor = Src::full(self.ask(element.factor));
        let clamped = self.clamped_index(factor, element);
        let index = self.add_half(clamped, slot - slot % OFFSETS);
        uses.push(self.load_a0_from_half(index));
        Operand::new(OperandKind::RelativeConst, (slot % OFFSETS) as i32)
    }

    /// Sums that wrap on the way to an index in range do so in 16 bits as in 32.
    pub(super) fn clamped_index(&mut self, factor: Src, Element { scale, bias, limit, .. }: Element) -> Reg {
        let scaled = self.scaled_index(factor, scale);
        let biased = self.add_half(scaled, bias as u32 & Width::Half.mask());
        self.half_step(Opcode::MinU, Src::new(SrcKind::Reg(biased), Width::Half), limit)
    }

    /// The product as a half, which is what a0.x is loaded from.
    pub(super) fn scaled_index(&mut self, factor: Src, scale: u32) -> Reg {
        if scale.is_power_of_two() {
            self.half_step(Opcode::ShlB, factor, scale.ilog2())
        } else {
            self.half_step(Opcode::MulS24, factor, scale)
        }
    }

    fn add_half(&mut self, reg: Reg, term: u32) -> Reg {
        if term == 0 { reg } else { self.half_step(Opcode::AddU, Src::new(SrcKind::Reg(reg), Width::Half), term) }
    }

    /// A half register with the result of an operation on a register and a literal.
    fn half_step(&mut self, opcode: Opcode, source: Src, literal: u32) -> Reg {
        self.reuse_or_make(ReuseKey::Step(opcode, source.kind, literal), Width::Half, |this, dst| {
            this.alu(opcode, dst, &[source, Src::new(SrcKind::Literal(literal), source.width)])
        })
    }
}
