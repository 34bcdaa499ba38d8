//! Marks where a fragment shader is done with its varyings and with its helper invocations (H17, H18).

use neep_isa::{Flags, Instruction, Opcode};

/// `(ei)` goes on the last varying read, if every fiber comes there once and none has been killed.
/// Otherwise `end` releases the varyings.
pub fn release_varyings(code: &mut [Instruction]) {
    let reads_varying = |inst: &Instruction| matches!(inst.opcode, Opcode::BaryF | Opcode::FlatB);
    let Some(last_read) = code.iter().rposition(reads_varying) else { return };
    // The branches around the preamble do not count: all fibers meet again after it.
    let main = code[..last_read].iter().position(|inst| inst.opcode == Opcode::Shpe).map_or(0, |shpe| shpe + 1);
    if code[main..last_read].iter().any(|inst| inst.opcode.is_branch() || inst.opcode == Opcode::Kill) {
        return;
    }
    for (address, inst) in code.iter().enumerate().skip(last_read) {
        let returns_to_read = inst.opcode.is_branch() && address as i32 + inst.offset <= last_read as i32;
        if returns_to_read {
            return;
        }
    }
    code[last_read].flags |= Flags::EI;
}

/// `(eq)` is worth no slot of its own, so it goes on the first nop that follows all work across fibers.
pub fn release_helpers(code: &mut [Instruction]) {
    let start = code.iter().rposition(may_need_helpers).map_or(0, |last| last + 1);
    if let Some(nop) = code[start..].iter_mut().find(|inst| inst.opcode == Opcode::Nop) {
        nop.flags |= Flags::EQ;
    }
}

/// Control flow counts too, so that `(eq)` is in code that the whole wave runs once.
fn may_need_helpers(inst: &Instruction) -> bool {
    let is_flow = inst.opcode.is_branch() || inst.opcode == Opcode::Shpe || inst.has(Flags::JP);
    is_flow || inst.opcode.category() == 5 || inst.opcode == Opcode::Shfl || inst.dst.is_shared()
}
