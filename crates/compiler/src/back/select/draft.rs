//! Instructions with many fields, which several steps fill in.

use super::Selector;
use super::sources::placeholder;
use crate::back::mir::{Field, Ref, Refs, Reg};
use crate::ir::{Value, Width};
use neep_isa::{Instruction, Opcode, Type};

/// An instruction that is being put together.
pub struct Draft {
    pub code: Instruction,
    pub uses: Refs,
}

impl Draft {
    pub fn new(opcode: Opcode, ty: Type) -> Self {
        Self { code: Instruction { ty, ..Instruction::new(opcode) }, uses: Refs::new() }
    }

    /// Makes a full register source `index`.
    pub fn set_reg(&mut self, index: usize, reg: Reg) {
        self.code.src[index] = placeholder(Width::Full);
        self.uses.push(Ref::src(reg, index));
    }

    /// Makes a vector of full registers source `index`.
    pub fn set_regs(&mut self, index: usize, regs: &[Reg]) {
        self.code.src[index] = placeholder(Width::Full);
        self.uses.extend(Ref::vector(Field::Src(index as u8), (0..).zip(regs.iter().copied())));
    }
}

impl Selector<'_> {
    /// Makes a vector of values source `index`. With no values, the instruction has no such source.
    pub(super) fn set_values(&mut self, draft: &mut Draft, index: usize, values: &[Value]) {
        draft.code.src[index] = self.vector(values, index, &mut draft.uses);
    }
}
