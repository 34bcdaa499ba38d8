//! The rules about the order of instructions that hold whichever path a run takes.

use super::{Target, Violation};
use crate::instruction::{Flags, Instruction};
use crate::opcode::Opcode::{self, *};
use neep_hw::stage::Stage;

/// Returns the warnings.
pub(super) fn check(program: &[Instruction], target: &Target<'_>) -> Result<Vec<Violation>, Violation> {
    check_end(program, target)?;
    let mut is_target = vec![false; program.len()];
    for (index, branch) in program.iter().enumerate().filter(|(_, instruction)| instruction.opcode.is_branch()) {
        let there = index.wrapping_add_signed(branch.offset as isize);
        *is_target
            .get_mut(there)
            .ok_or_else(|| Violation::new("flow", index, "the target is outside the program"))? = true;
        let parked = there.max(index + 1);
        if matches!(branch.opcode, Getone | Getlast) && !program[parked].has(Flags::JP) {
            return Err(Violation::new("H16", parked, "parked fibers resume here, without (jp)"));
        }
    }
    check_predication(program, &is_target, target)?;
    if matches!(target.stage, Some(Stage::TessControl | Stage::Geometry)) && !waits_for_both(program) {
        return Err(Violation::new("H14", 0, "a TCS or GS must start with (ss) and (sy)"));
    }
    let (mut warnings, mut in_preamble) = (Vec::new(), false);
    for (index, instruction) in program.iter().enumerate() {
        let violation = |rule, message| Err(Violation::new(rule, index, message));
        match instruction.opcode {
            Shps | Shpe if in_preamble == (instruction.opcode == Shps) => {
                return violation("flow", "shps and shpe do not pair up");
            }
            Shpe if !instruction.has(Flags::SS | Flags::SY) => return violation("H14", "shpe needs (ss) and (sy)"),
            Shps | Shpe => in_preamble = !in_preamble,
            End | Chmask if in_preamble => return violation("flow", "the preamble has no shpe"),
            Stc | LdcK if !in_preamble => return violation("flow", "only a preamble may write consts"),
            Bar | Fence if !waits_for_both(&program[index + 1..]) => {
                warnings.push(Violation::new("H14", index, "(ss) and (sy) should follow a barrier"));
            }
            Samgq if target.stage.is_some_and(|stage| stage < Stage::Fragment) => {
                return violation("H21", "samgq works only in FS and CS: use samgp0 to samgp3");
            }
            _ if in_preamble && instruction.has(Flags::EQ) => return violation("H18", "(eq) in a preamble"),
            _ => {}
        }
        let follower = next_in_group(instruction);
        let next = program.get(index + 1).filter(|next| next.continues_group());
        if follower.as_ref() != next || index == 0 && instruction.continues_group() {
            return violation("H21", "a group of dsxpp.1, dsypp.1 or samgp is not whole, or its members differ");
        }
    }
    Ok(warnings)
}

fn check_end(program: &[Instruction], target: &Target<'_>) -> Result<(), Violation> {
    let first = program.iter().position(|instruction| matches!(instruction.opcode, End | Chmask | Chsh));
    let first = first.unwrap_or(program.len().saturating_sub(1));
    let mut tail = program[first..].iter().map(|instruction| instruction.opcode).filter(|&opcode| opcode != Nop);
    let may_chain = target.stage.is_none_or(|stage| matches!(stage, Stage::Vertex | Stage::TessEval));
    match (tail.next(), tail.next(), tail.next()) {
        (Some(End), None, None) => Ok(()),
        (Some(Chmask), Some(Chsh), None) if may_chain => Ok(()),
        _ => Err(Violation::new("H20", first, "a program finishes with one end, or a VS or TES with chmask and chsh")),
    }
}

/// Whether both flags have issued by the first instruction that is not a `nop`.
fn waits_for_both(code: &[Instruction]) -> bool {
    let nops = code.iter().take_while(|instruction| instruction.opcode == Nop).count();
    let flags = code.iter().take(nops + 1).fold(Flags::empty(), |flags, instruction| flags | instruction.flags);
    flags.contains(Flags::SS | Flags::SY)
}

/// The nops that run directly after an instruction. One `jump` may come between.
fn nops_after(program: &[Instruction], index: usize) -> u32 {
    let mut next = index + 1;
    if program[next].opcode == Jump {
        next = next.wrapping_add_signed(program[next].offset as isize);
    }
    program[next..].iter().take_while(|instruction| instruction.opcode == Nop).map(Instruction::slots).sum()
}

fn check_predication(program: &[Instruction], is_target: &[bool], target: &Target<'_>) -> Result<(), Violation> {
    let [after_second, after_end] = target.gpu.latencies.predication_padding.map(u32::from);
    // The opcode that began the region, and whether the other has followed.
    let mut region: Option<(Opcode, bool)> = None;
    for (index, instruction) in program.iter().enumerate() {
        let violation = |rule, message| Err(Violation::new(rule, index, message));
        let opcode = instruction.opcode;
        let leaves = opcode.is_branch() || matches!(opcode, Kill | End | Chmask | Bar);
        if region.is_some() && (leaves || is_target[index] || instruction.has(Flags::JP)) {
            return violation("flow", "a branch, a branch target, kill, bar or (jp) in a predicated region");
        }
        let padding;
        (region, padding) = match (opcode, region) {
            (Predt | Predf, None) => (Some((opcode, false)), 0),
            (Predt | Predf, Some((first, false))) if first != opcode => (Some((first, true)), after_second),
            (Prede, Some(_)) => (None, after_end),
            (Predt | Predf | Prede, _) => return violation("flow", "predt, predf and prede do not pair up"),
            _ => continue,
        };
        if nops_after(program, index) < padding {
            return violation("H15", "4 nops must follow the second of predt and predf, and 6 must follow prede");
        }
    }
    Ok(())
}

/// What must directly follow an instruction of a group (H21).
fn next_in_group(instruction: &Instruction) -> Option<Instruction> {
    let options = instruction.flags - (Flags::SY | Flags::JP);
    let (opcode, flags) = match instruction.opcode {
        Dsxpp | Dsypp if !instruction.has(Flags::PROJECT) => (instruction.opcode, options | Flags::PROJECT),
        Samgp0 => (Samgp1, options | instruction.flags & Flags::SY),
        Samgp1 => (Samgp2, options | Flags::SY),
        Samgp2 => (Samgp3, options | Flags::SY),
        _ => return None,
    };
    Some(Instruction { opcode, flags, ..*instruction })
}
