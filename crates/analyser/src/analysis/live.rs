//! The per-fiber registers that hold a value which is still needed, at each instruction.

use super::flow;
use neep_hw::gpu::MAX_REGISTERS;
use neep_isa::{Instruction, Opcode, Operand};
use std::array;

const PIECES: u32 = 8 * MAX_REGISTERS;

/// One bit for each 16-bit piece, since half registers overlay full ones.
type Set = [u128; PIECES as usize / 128];

fn insert(set: &mut Set, first: Operand, count: u32) {
    let width = if first.half { 1 } else { 2 };
    if first.is_per_fiber() {
        for piece in width * first.number()..PIECES.min(width * (first.number() + count)) {
            set[piece as usize / 128] |= 1 << (piece % 128);
        }
    }
}

/// What an instruction reads before it writes it, and what it writes.
fn effect(instruction: &Instruction, outputs: &[Operand]) -> (Set, Set) {
    let (mut read, mut written) = (Set::default(), Set::default());
    instruction.accesses(|access| {
        let mut touched = Set::default();
        insert(&mut touched, access.operand, access.count);
        match access.writes {
            true => written = array::from_fn(|at| written[at] | touched[at]),
            false => read = array::from_fn(|at| read[at] | touched[at] & !written[at]),
        }
    });
    if instruction.only_warms_cache() {
        read = Set::default();
    }
    if matches!(instruction.opcode, Opcode::End | Opcode::Chmask) {
        outputs.iter().for_each(|&output| insert(&mut read, output, 1));
    }
    (read, written)
}

/// Where one fiber may go next. It sits out one arm of a predicated region.
fn fiber_successors(program: &[Instruction], index: usize) -> Vec<usize> {
    let starts_arm = |at: usize| matches!(program[at].opcode, Opcode::Predt | Opcode::Predf);
    let arm_end = || (index + 1..program.len()).find(|&at| starts_arm(at) || program[at].opcode == Opcode::Prede);
    let earlier = || (0..index).rfind(|&at| starts_arm(at) || program[at].opcode == Opcode::Prede);
    match starts_arm(index) {
        false => flow::successors(program, index).collect(),
        true if earlier().is_some_and(starts_arm) => arm_end().into_iter().collect(),
        true => [index].into_iter().chain(arm_end()).map(|at| at + 1).filter(|&at| at < program.len()).collect(),
    }
}

/// The pieces that are live before each instruction. An array that is indexed through a0.x is not seen.
pub fn pieces(program: &[Instruction], outputs: &[Operand]) -> Vec<u32> {
    let effects: Vec<(Set, Set)> = program.iter().map(|instruction| effect(instruction, outputs)).collect();
    let successors: Vec<Vec<usize>> = (0..program.len()).map(|index| fiber_successors(program, index)).collect();
    let mut live = vec![Set::default(); program.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, (read, written)) in effects.iter().enumerate().rev() {
            let after = |at: usize| successors[index].iter().fold(0, |after, &next| after | live[next][at]);
            let before: Set = array::from_fn(|at| read[at] | after(at) & !written[at]);
            changed |= std::mem::replace(&mut live[index], before) != before;
        }
    }
    live.iter().map(|set| set.iter().map(|bits| bits.count_ones()).sum()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_isa::listing::Listing;

    fn live(text: &str) -> Vec<u32> {
        pieces(&Listing::parse(text).unwrap().instructions, &[Operand::full(0)])
    }

    #[test]
    fn a_half_register_is_half_of_a_full_one() {
        assert_eq!(live("cov.f16f32 r1.x, hr0.x\nadd.f r0.x, r1.x, r1.y\nend"), [3, 4, 2]);
    }

    #[test]
    fn a_loop_keeps_what_its_next_round_reads() {
        assert_eq!(live("head:\nadd.f r0.x, r1.x, r1.x\nbr p0.x, #head\nend"), [2, 4, 2]);
    }

    #[test]
    fn both_predicated_arms_together_define_a_value() {
        assert_eq!(live("predt\nmov.u32u32 r0.x, 1\npredf\nmov.u32u32 r0.x, 2\nprede\nend"), [0, 0, 2, 0, 2, 2]);
        assert_eq!(live("predt\nmov.u32u32 r0.x, 1\nprede\nend"), [2, 0, 2, 2]);
    }
}
