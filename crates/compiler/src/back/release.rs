//! Marks where a fragment shader is done with its varyings and with its helper invocations (H17, H18).

use neep_isa::{Flags, Instruction, Opcode};

/// `(ei)` goes on the last varying read, if every fiber comes there once and none has been killed.
pub fn release_varyings(code: &mut [Instruction]) {
    let Some(last) = code.iter().rposition(|it| matches!(it.opcode, Opcode::BaryF | Opcode::FlatB)) else { return };
    let main = code[..last].iter().position(|it| it.opcode == Opcode::Shpe).map_or(0, |end| end + 1);
    let is_straight = code[main..last].iter().all(|it| !it.opcode.is_branch() && it.opcode != Opcode::Kill);
    let returns = |(index, it): (usize, &Instruction)| it.opcode.is_branch() && index as i32 + it.offset <= last as i32;
    if is_straight && !code.iter().enumerate().skip(last).any(returns) {
        code[last].flags |= Flags::EI;
    }
}

/// `(eq)` is worth no slot of its own, so it goes on the first nop that follows all work across fibers.
pub fn release_helpers(code: &mut [Instruction]) {
    let needs_helpers = |it: &Instruction| {
        it.opcode.is_branch()
            || it.opcode.category() == 5
            || it.dst.is_shared()
            || it.has(Flags::JP)
            || matches!(it.opcode, Opcode::Shfl | Opcode::Shpe)
    };
    let start = code.iter().rposition(needs_helpers).map_or(0, |last| last + 1);
    if let Some(nop) = code[start..].iter_mut().find(|it| it.opcode == Opcode::Nop) {
        nop.flags |= Flags::EQ;
    }
}
