//! Takes the preamble's vector stores apart, where their registers would cost occupancy.
//!
//! A vector's registers are set aside from when its first member is computed. The preamble runs once for many waves, so
//! a few more stores cost less than a larger footprint.

use crate::back::mir::{Field, Mir, Ref, Refs};
use neep_isa::{Instruction, Opcode};

fn is_vector_store(code: &Instruction) -> bool {
    code.opcode == Opcode::Stc && code.count > 1
}

pub fn has_vector_stores(mir: &Mir) -> bool {
    mir.blocks[Mir::PREAMBLE].insts.iter().any(|&id| is_vector_store(mir.code(id)))
}

pub fn split_const_stores(mir: &mut Mir) {
    let data = Field::Src(Instruction::DATA as u8);
    let old = std::mem::take(&mut mir.blocks[Mir::PREAMBLE].insts);
    let mut insts = Vec::with_capacity(old.len());
    for &id in &old {
        let code = *mir.code(id);
        if !is_vector_store(&code) {
            insts.push(id);
            continue;
        }
        let (members, others): (Refs, Refs) = mir.uses(id).iter().copied().partition(|used| used.field == data);
        for member in members {
            let scalar = Instruction { count: 1, offset: code.offset + i32::from(member.offset), ..code };
            let uses: Refs = [Ref::new(member.reg, data)].into_iter().chain(others.iter().copied()).collect();
            insts.push(mir.add(scalar, &[], &uses, mir[id].line));
        }
    }

    mir.blocks[Mir::PREAMBLE].insts = insts;
}
