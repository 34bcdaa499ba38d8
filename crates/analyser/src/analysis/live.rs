//! The per-fiber registers that hold a value which is still needed, at each instruction.

use super::flow;
use fixedbitset::FixedBitSet;
use neep_hw::Gpu;
use neep_isa::{Instruction, Opcode, Operand};

/// The 16-bit pieces of one vec4 register. Liveness is by piece, since half registers overlay full ones.
const PIECES_PER_REGISTER: usize = 8;

/// Adds the pieces of `count` consecutive registers.
fn insert(pieces: &mut FixedBitSet, first: Operand, count: u32) {
    let width = if first.half { 1 } else { 2 };
    let [start, end] = [first.number(), first.number() + count].map(|number| pieces.len().min(width * number as usize));
    if first.is_per_fiber() {
        pieces.insert_range(start..end);
    }
}

/// What one instruction does to the pieces.
struct Effect {
    /// Before the instruction itself writes them.
    read: FixedBitSet,
    written: FixedBitSet,
}

impl Effect {
    fn of(instruction: &Instruction, outputs: &[Operand], empty: &FixedBitSet) -> Self {
        let mut read = empty.clone();
        let mut written = empty.clone();
        instruction.accesses(|access| {
            if access.writes {
                insert(&mut written, access.operand, access.count);
            } else if !instruction.only_warms_cache() {
                let mut touched = empty.clone();
                insert(&mut touched, access.operand, access.count);
                touched.difference_with(&written);
                read.union_with(&touched);
            }
        });
        if matches!(instruction.opcode, Opcode::End | Opcode::Chmask) {
            outputs.iter().for_each(|&output| insert(&mut read, output, 1));
        }
        Self { read, written }
    }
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
pub fn pieces(gpu: &Gpu, program: &[Instruction], outputs: &[Operand]) -> Vec<u32> {
    let empty = FixedBitSet::with_capacity(PIECES_PER_REGISTER * gpu.limits.registers as usize);
    let effects: Vec<Effect> = program.iter().map(|instruction| Effect::of(instruction, outputs, &empty)).collect();
    let successors: Vec<Vec<usize>> = (0..program.len()).map(|index| fiber_successors(program, index)).collect();
    let mut live = vec![empty.clone(); program.len()];
    let mut changed = true;
    while changed {
        changed = false;
        for (index, effect) in effects.iter().enumerate().rev() {
            let mut before = empty.clone();
            for &next in &successors[index] {
                before.union_with(&live[next]);
            }
            before.difference_with(&effect.written);
            before.union_with(&effect.read);
            changed |= live[index] != before;
            live[index] = before;
        }
    }
    live.iter().map(|pieces| pieces.count_ones(..) as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_isa::listing::Listing;

    fn live(text: &str) -> Vec<u32> {
        pieces(&neep_hw::gpu::A660, &Listing::parse(text).unwrap().instructions, &[Operand::full(0)])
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
