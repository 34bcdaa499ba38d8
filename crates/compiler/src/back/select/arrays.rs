//! Moves to and from the arrays that have registers of their own.
//!
//! Those registers hold no virtual ones. They are one resource, [`Reg::ARRAYS`], whose reads and writes keep their
//! order. Nothing checks `r<a0.x + n>`, so its index is clamped to the arrays.

use super::Selector;
use super::sources::{Src, SrcKind, placeholder};
use crate::back::consts::{Element, factorize};
use crate::back::mir::{Effects, Field, Ref, Refs, Reg};
use crate::ir::{Space, Value, Width};
use neep_isa::{Instruction, Operand, OperandKind, Type};

impl Selector<'_> {
    pub(super) fn load_from_array(&mut self, load: Value) {
        let Some(result) = self.regs[load.index()] else { return };
        let mut uses = Refs::new();
        let slot = self.array_operand(load, &mut uses);
        uses.push(Ref::new(Reg::ARRAYS, Field::Implied));
        let code = Instruction::convert(Type::U32, placeholder(Width::Full), Type::U32, slot);
        self.emit_ordered(code, &[Ref::dst(result)], &uses, Effects::read(Space::Registers.class()));
    }

    pub(super) fn store_to_array(&mut self, store: Value) {
        let data = self.function[store].arg(1);
        let kind = match self.source(data).kind {
            // A move is relative on one side at most.
            SrcKind::Relative(_) => SrcKind::Reg(self.reg(data)),
            kind => kind,
        };
        let mut uses = Refs::new();
        let source = self.operand(kind, 0, &mut uses);
        let slot = self.array_operand(store, &mut uses);
        let code = Instruction::convert(Type::U32, slot, Type::U32, source);
        let arrays = Ref::new(Reg::ARRAYS, Field::Implied);
        self.emit_ordered(code, &[arrays], &uses, Effects::write(Space::Registers.class()));
    }

    /// The register that an access names. If it is relative, this loads a0.x and adds its use to `uses`.
    fn array_operand(&mut self, access: Value, uses: &mut Refs) -> Operand {
        let last = self.function.register_dwords - 1;
        let index = self.function[access].arg(0);
        let constant = self.function[access].imm as i32 >> 2;
        if index == Value::ZERO {
            return Operand::full((constant as u32).min(last));
        }
        // The members of one element share a0.x, and differ only in n.
        let factorized = self.computed(index).map(|_| factorize(self.function, index));
        let (factor, scale) = factorized.filter(|&(_, scale)| scale <= last).unwrap_or((index, 1));
        let member = constant.rem_euclid(scale as i32);
        let limit = (last - member as u32) / scale * scale;
        let source = Src::full(self.reg(factor));
        let clamped = self.clamped_index(source, Element { factor, scale, bias: constant - member, limit });
        uses.push(self.load_a0_from_half(clamped));
        Operand::new(OperandKind::RelativeRegister, member)
    }
}
