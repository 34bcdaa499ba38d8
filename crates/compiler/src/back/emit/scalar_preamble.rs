//! Moves the preamble to shared registers where it can. The scalar unit needs no nops between its instructions, and on
//! some GPUs it runs such a preamble *early*, before any wave starts (H26).

use crate::back::mir::{Class, InstId, Mir, PhysReg, Reg};
use crate::back::regalloc::Allocation;
use neep_isa::Opcode;
use neep_isa::operand::{FIRST_SHARED, SHARED_END};

/// The first vec4 is left to a compute shader's workgroup id.
const FIRST_REGISTER: u32 = FIRST_SHARED + 4;

/// The numbers that the preamble's registers were given, in order. Each one's place there is that of its shared one,
/// which keeps vectors together.
pub struct ScalarPreamble(Vec<u32>);

fn has_scalar_form(mir: &Mir, id: InstId) -> bool {
    use Opcode::*;
    let opcode = mir[id].opcode;
    let is_offered = matches!(opcode.category(), 2 | 4)
        || matches!(opcode, Mov | SelB32 | SelF32 | Shrm | Shlm | Shrg | Shlg | Andg)
        || matches!(opcode, Ldc | LdcK | Stc | AliasRt);
    let can_move = |reg: Reg| mir.class(reg) == Class::Full || reg == Reg::A1 || reg == Reg::COPIED_CONSTS;
    is_offered && mir.defs(id).iter().chain(mir.uses(id)).all(|part| can_move(part.reg))
}

impl ScalarPreamble {
    pub fn plan(mir: &Mir, allocation: &Allocation) -> Option<Self> {
        let insts = &mir.blocks[Mir::PREAMBLE].insts;
        let is_wanted = if mir.gpu.has_early_preamble {
            // It runs even for a draw that then starts no fiber.
            !mir.preamble_may_fault
        } else {
            mir.gpu.has_scalar_alu && insts.iter().any(|&id| matches!(mir[id].opcode.category(), 2 | 4))
        };
        if !is_wanted || !insts.iter().all(|&id| has_scalar_form(mir, id)) {
            return None;
        }
        let defined = insts.iter().flat_map(|&id| mir.defs(id)).filter(|def| !def.reg.is_fixed());
        let mut numbers: Vec<u32> = defined.map(|def| allocation.number(def.reg).into()).collect();
        numbers.sort_unstable();
        numbers.dedup();
        (FIRST_REGISTER + numbers.len() as u32 <= SHARED_END).then_some(Self(numbers))
    }

    /// Where a register of the preamble is instead.
    pub fn moved(&self, reg: PhysReg) -> PhysReg {
        match self.0.binary_search(&reg.number()) {
            Ok(place) if !reg.is_half => PhysReg::new(FIRST_REGISTER + place as u32, false),
            _ => reg,
        }
    }
}
