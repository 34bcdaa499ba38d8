//! The per-fiber registers that hold a value which is still needed, at each instruction.

use super::flow;
use neep_isa::{AliasTable, Instruction, Opcode, Operand};
use std::array;
use std::ops::Range;

/// A set of 16-bit pieces of the registers. Liveness is by piece, since half registers overlay full ones.
#[derive(Clone, Copy, Default, PartialEq)]
struct Pieces([u64; 8]);

impl Pieces {
    /// Those of `count` consecutive registers.
    fn of(first: Operand, count: u32) -> Self {
        let mut pieces = Self::default();
        if first.is_per_fiber() {
            let width = if first.half { 1 } else { 2 };
            for piece in width * first.number()..width * (first.number() + count) {
                if let Some(word) = pieces.0.get_mut(piece as usize / 64) {
                    *word |= 1 << (piece % 64);
                }
            }
        }
        pieces
    }

    fn with(self, other: Self) -> Self {
        Self(array::from_fn(|at| self.0[at] | other.0[at]))
    }

    fn without(self, other: Self) -> Self {
        Self(array::from_fn(|at| self.0[at] & !other.0[at]))
    }

    fn count(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}

/// What one instruction does to the pieces.
struct Effect {
    /// Before the instruction itself writes them.
    read: Pieces,
    written: Pieces,
}

impl Effect {
    fn of(instruction: &Instruction, aliases: &AliasTable, outputs: &[Operand]) -> Self {
        let mut read = Pieces::default();
        let mut written = Pieces::default();
        aliases.accesses(instruction, |access| {
            let touched = Pieces::of(access.operand, access.count);
            if access.writes {
                written = written.with(touched);
            } else if !instruction.only_warms_cache() {
                read = read.with(touched.without(written));
            }
        });
        if matches!(instruction.opcode, Opcode::End | Opcode::Chmask) {
            read = outputs.iter().fold(read, |read, &output| read.with(Pieces::of(output, 1)));
        }
        Self { read, written }
    }
}

/// Where one fiber may go next. It sits out one arm of a predicated region.
fn fiber_successors(program: &[Instruction], index: usize) -> [Option<usize>; 2] {
    let starts_arm = |at: usize| matches!(program[at].opcode, Opcode::Predt | Opcode::Predf);
    let arm_end = || (index + 1..program.len()).find(|&at| starts_arm(at) || program[at].opcode == Opcode::Prede);
    let earlier = || (0..index).rfind(|&at| starts_arm(at) || program[at].opcode == Opcode::Prede);
    if !starts_arm(index) {
        let mut successors = flow::successors(program, index);
        [successors.next(), successors.next()]
    } else if earlier().is_some_and(starts_arm) {
        [arm_end(), None]
    } else {
        [Some(index), arm_end()].map(|at| Some(at? + 1).filter(|&next| next < program.len()))
    }
}

/// The pieces that are live before each instruction. The code does not show what a0.x reaches, so the full
/// registers `arrays` count as live throughout.
pub fn pieces(program: &[Instruction], outputs: &[Operand], arrays: Range<u32>) -> Vec<u32> {
    let mut aliases = AliasTable::default();
    let mut effects: Vec<Effect> = Vec::with_capacity(program.len());
    for instruction in program {
        effects.push(Effect::of(instruction, &aliases, outputs));
        aliases.advance(instruction);
    }
    let successors = Vec::from_iter((0..program.len()).map(|index| fiber_successors(program, index)));
    let has_loop = successors.iter().enumerate().any(|(index, next)| next.iter().flatten().any(|&next| next <= index));
    let mut live = vec![Pieces::default(); program.len()];
    let mut is_stale = true;
    while is_stale {
        is_stale = false;
        for (index, effect) in effects.iter().enumerate().rev() {
            let after = successors[index].iter().flatten().fold(Pieces::default(), |all, &next| all.with(live[next]));
            let before = after.without(effect.written).with(effect.read);
            is_stale |= has_loop && live[index] != before;
            live[index] = before;
        }
    }
    let always = Pieces::of(Operand::full(arrays.start), arrays.len() as u32);
    live.iter().map(|pieces| pieces.with(always).count()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_isa::listing::Listing;

    fn live(text: &str) -> Vec<u32> {
        pieces(&Listing::parse(text).unwrap().instructions, &[Operand::full(0)], 0..0)
    }

    #[test]
    fn an_array_is_live_throughout_and_counts_once() {
        let listing = Listing::parse("mov.u32u32 r1.y, 7\nmov.u32u32 r0.x, r1.y\nend").unwrap();
        assert_eq!(pieces(&listing.instructions, &[Operand::full(0)], 4..7), [6, 6, 8]);
    }

    #[test]
    fn a_half_register_is_half_of_a_full_one() {
        assert_eq!(live("cov.f16f32 r1.x, hr0.x\nadd.f r0.x, r1.x, r1.y\nend"), [3, 4, 2]);
    }

    #[test]
    fn an_alias_keeps_what_it_stands_for_and_takes_no_register() {
        let table = "alias.tex.b32.1 r44.y, (0x3f000000)\nalias.tex.b32.0 r44.x, r1.x";
        assert_eq!(live(&format!("{table}\nsam.base0 (f32)(x)r0.x, r44.x, s#0, t#0\nend")), [2, 2, 2, 2]);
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
