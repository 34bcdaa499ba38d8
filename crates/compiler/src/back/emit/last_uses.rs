//! Puts `(last)` on arithmetic's final read of a register, which the a7xx then need not keep (H23).
//!
//! It looks only within runs of code without labels or branches, which hold most lives whole.

use super::pieces::PieceSet;
use crate::back::mir::PhysReg;
use neep_isa::{AliasTable, Instruction, Marks, Opcode, Operand, OperandKind};

fn location(operand: Operand) -> PhysReg {
    PhysReg::new(operand.number(), operand.half)
}

/// The per-fiber registers that an instruction touches, each with whether it is written.
fn each_access(code: &Instruction, aliases: &AliasTable, mut visit: impl FnMut(PhysReg, bool)) {
    aliases.accesses(code, |access| {
        if access.operand.is_per_fiber() {
            (0..access.count).for_each(|part| visit(location(access.operand.moved(part)), access.writes));
        }
    });
}

/// It reads each source once, as it issues, and only that of its own fiber.
fn is_plain(code: &Instruction) -> bool {
    let reads_others = matches!(code.opcode, Opcode::BaryF | Opcode::FlatB) || code.dst.is_shared();
    (code.opcode == Opcode::Mov || matches!(code.opcode.category(), 2 | 3)) && !reads_others && code.repeat == 0
}

/// Marks every read of a register that no slow unit may still be reading. `labels` are sorted addresses.
fn mark_candidates(code: &mut [Instruction], labels: &[usize]) {
    let mut labels = labels.iter().peekable();
    let mut in_use = PieceSet::default();
    let mut aliases = AliasTable::default();
    for (address, inst) in code.iter_mut().enumerate() {
        while labels.next_if(|&&label| label <= address).is_some() {
            in_use = PieceSet::ALL;
        }
        if is_plain(inst) {
            let is_ternary = inst.opcode.category() == 3;
            for (index, source) in inst.src.iter_mut().enumerate() {
                let has_bit = !is_ternary || index != 1;
                source.marks.set(Marks::LAST, has_bit && source.is_per_fiber() && !in_use.overlaps(location(*source)));
            }
        }
        let reads_late = inst.opcode.category() >= 4 || inst.dst.is_shared();
        each_access(inst, &aliases, |reg, writes| match writes {
            true => in_use.remove(reg),
            false if reads_late => in_use.insert(reg),
            false => {}
        });
        aliases.advance(inst);
    }
}

/// Takes the mark from each source that is read again.
fn unmark_live(code: &mut [Instruction], outputs: PieceSet) {
    let mut live = PieceSet::ALL;
    for inst in code.iter_mut().rev() {
        match inst.opcode {
            Opcode::End => live = outputs,
            Opcode::Nop => {}
            opcode if opcode.category() == 0 => live = PieceSet::ALL,
            Opcode::Mov if inst.src[0].kind == OperandKind::RelativeRegister => live = PieceSet::ALL,
            Opcode::AliasTex if inst.src[0].is_per_fiber() => live.insert(location(inst.src[0])),
            _ if is_plain(inst) => {
                if inst.dst.is_per_fiber() {
                    live.remove(location(inst.dst));
                }
                for source in inst.src.iter_mut().rev().filter(|source| source.is_per_fiber()) {
                    source.marks.set(Marks::LAST, source.has(Marks::LAST) && !live.overlaps(location(*source)));
                    live.insert(location(*source));
                }
            }
            // Its writes are left out, since it may not write all that it names in every fiber.
            _ => each_access(inst, &AliasTable::default(), |reg, writes| {
                if !writes {
                    live.insert(reg);
                }
            }),
        }
    }
}

pub fn mark_last_uses(code: &mut [Instruction], labels: &[usize], outputs: PieceSet) {
    mark_candidates(code, labels);
    unmark_live(code, outputs);
}
