//! A fragment shader's reads of its varyings.

use super::Selector;
use super::sources::placeholder;
use crate::back::mir::{Class, Effects, InstId, Ref, Refs, Reg};
use crate::ir::{Value, Width};
use crate::shader::Varying;
use neep_hw::stage::Location;
use neep_isa::{Flags, Instruction, Opcode, Operand};

impl Selector<'_> {
    pub(super) fn location(&self, varying: Varying) -> Location {
        let index = self.task.varyings.binary_search_by_key(&varying, |input| input.varying);
        self.task.varyings[index.expect("every live varying has a location")].location
    }

    /// The arguments of `value` are its barycentric coordinates, of which a flat varying has none.
    pub(super) fn read_varying(&mut self, value: Value, varying: Varying, dst: Reg) -> InstId {
        let location = Operand::immediate(self.location(varying).into());
        let mut uses = Refs::new();
        let (opcode, second) = match self.function.args(value) {
            [] => (Opcode::FlatB, location),
            ij => (Opcode::BaryF, self.vector(ij, 1, &mut uses)),
        };
        let result = Operand::register(0, self.mir.class(dst) == Class::Half);
        self.emit(Instruction::with_operands(opcode, result, &[location, second]), &[Ref::dst(dst)], &uses)
    }

    /// A shader that prefetches must release the varyings' storage, even if it reads none itself (H17).
    pub(super) fn release_unread_varyings(&mut self) {
        if self.mir.insts.iter().any(|inst| matches!(inst.opcode, Opcode::BaryF | Opcode::FlatB)) {
            return;
        }
        let sources = [Operand::immediate(0), placeholder(Width::Full)];
        let mut code = Instruction::with_operands(Opcode::BaryF, Operand::DISCARD, &sources);
        code.flags = Flags::EI;
        self.emit_ordered(code, &[], &[], Effects::WRITES_WAVE);
    }
}
