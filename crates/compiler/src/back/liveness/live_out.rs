//! The registers that are live at the end of each block.
//!
//! The method is path exploration (Brandner, Boissinot, Darte, Dupont de Dinechin and Rastello, "Computing Liveness Sets
//! for SSA-Form Programs", 2011): walk back from each use until the definition. It needs no fixed point. Unlike the paper,
//! we walk for 64 neighbouring registers at once, and keep no live-in sets.

use crate::back::mir::{Mir, Reg};
use std::collections::BinaryHeap;

const NONE: u32 = u32::MAX;
const WORD: u32 = u64::BITS;

pub struct LiveOut {
    /// For each block, the head of a linked list in `words`.
    heads: Vec<u32>,
    words: Vec<Word>,
}

/// The live ones among 64 neighbouring registers.
#[derive(Clone, Copy)]
struct Word {
    bits: u64,
    first: Reg,
    next: u32,
}

fn first_of_word(reg: Reg) -> Reg {
    Reg(reg.0 - reg.0 % WORD)
}

fn bit_of(reg: Reg) -> u64 {
    1 << (reg.0 % WORD)
}

/// Where the walks start and stop.
struct Endpoints {
    /// The block that defines each register.
    def_blocks: Vec<u32>,
    /// Each register with a block at whose end a use needs it. Those of one word are together.
    demands: Vec<(Reg, u32)>,
}

impl Endpoints {
    fn new(mir: &Mir) -> Self {
        let mut def_blocks = vec![0; mir.reg_count()];
        let mut demands = Vec::with_capacity(64);
        let mut last_use_blocks = vec![NONE; mir.reg_count()];
        // Definitions come before their uses in block order, except for the arguments of phis.
        for (index, block) in (0..).zip(&mir.blocks) {
            for phi in &block.phis {
                def_blocks[phi.dst.index()] = index;
                demands.extend(phi.args.iter().map(|&(from, reg)| (reg, from)));
            }
            for &id in &block.insts {
                for used in mir.uses(id) {
                    let reg = used.reg.index();
                    let is_live_in = def_blocks[reg] != index && !used.reg.is_fixed();
                    if is_live_in && last_use_blocks[reg] != index {
                        last_use_blocks[reg] = index;
                        demands.extend(block.predecessors.iter().map(|&from| (used.reg, from)));
                    }
                }
                for def in mir.defs(id) {
                    def_blocks[def.reg.index()] = index;
                }
            }
        }
        demands.sort_unstable_by_key(|&(reg, _)| first_of_word(reg));
        Self { def_blocks, demands }
    }
}

/// What the walk for one word knows of a block, with a bit for each register.
#[derive(Clone, Copy, Default)]
struct Visit {
    defined: u64,
    /// Found live at its end, and not yet passed on to its predecessors.
    pending: u64,
}

struct Walker {
    live: LiveOut,
    visits: Vec<Visit>,
    /// The blocks that have something pending. The latest goes first, so that registers which meet go on together.
    queue: BinaryHeap<u32>,
}

impl Walker {
    /// Notes that some registers of the word that starts at `first` are live at the end of a block.
    fn reach(&mut self, block: u32, first: Reg, bits: u64) {
        let LiveOut { heads, words } = &mut self.live;
        let head = &mut heads[block as usize];
        if words.get(*head as usize).is_none_or(|word| word.first != first) {
            let next = std::mem::replace(head, words.len() as u32);
            words.push(Word { bits: 0, first, next });
        }
        let known = &mut words[*head as usize].bits;
        let visit = &mut self.visits[block as usize];
        let live_in = bits & !*known & !visit.defined;
        *known |= bits;
        if live_in != 0 && visit.pending == 0 {
            self.queue.push(block);
        }
        visit.pending |= live_in;
    }

    /// `demands` are all those of one word.
    fn walk(&mut self, mir: &Mir, demands: &[(Reg, u32)], def_blocks: &[u32]) {
        let first = first_of_word(demands[0].0);
        let home = |reg: Reg| def_blocks[reg.index()] as usize;
        demands.iter().for_each(|&(reg, _)| self.visits[home(reg)].defined |= bit_of(reg));
        demands.iter().for_each(|&(reg, block)| self.reach(block, first, bit_of(reg)));
        while let Some(block) = self.queue.pop() {
            let live_in = std::mem::take(&mut self.visits[block as usize].pending);
            for &predecessor in &mir.blocks[block as usize].predecessors {
                self.reach(predecessor, first, live_in);
            }
        }
        demands.iter().for_each(|&(reg, _)| self.visits[home(reg)].defined = 0);
    }
}

impl LiveOut {
    pub fn new(mir: &Mir) -> Self {
        let Endpoints { def_blocks, demands } = Endpoints::new(mir);
        let blocks = mir.blocks.len();
        let live = Self { heads: vec![NONE; blocks], words: Vec::with_capacity(2 * blocks) };
        let mut walker = Walker { live, visits: vec![Visit::default(); blocks], queue: BinaryHeap::new() };
        for word in demands.chunk_by(|&(one, _), &(next, _)| first_of_word(one) == first_of_word(next)) {
            walker.walk(mir, word, &def_blocks);
        }
        walker.live
    }

    /// Visits them in no particular order. They include what the block passes to phis.
    #[inline]
    pub fn for_each(&self, block: usize, mut visit: impl FnMut(Reg)) {
        let mut next = self.heads[block];
        while let Some(word) = self.words.get(next as usize) {
            let mut bits = word.bits;
            while bits != 0 {
                visit(Reg(word.first.0 + bits.trailing_zeros()));
                bits &= bits - 1;
            }
            next = word.next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::build::{Builder, SwappingLoop};

    fn live_out(mir: &Mir, block: usize) -> Vec<Reg> {
        let mut regs = Vec::new();
        LiveOut::new(mir).for_each(block, |reg| regs.push(reg));
        regs.sort();
        regs
    }

    #[test]
    fn a_value_that_a_loop_reads_is_live_around_it() {
        let SwappingLoop { mir, invariant, initial, phis } = SwappingLoop::new();
        assert_eq!(live_out(&mir, 2), [invariant, initial[0], initial[1]]);
        assert_eq!(live_out(&mir, 3), [invariant, phis[0], phis[1]]);
        assert_eq!(live_out(&mir, 4), []);
    }

    #[test]
    fn registers_of_several_words_are_live_from_their_own_definitions() {
        let mut builder = Builder::new(3);
        let early: Vec<_> = (0..100).map(|_| builder.compute(&[])).collect();
        builder.jump(3);
        builder.block = 3;
        let late: Vec<_> = (0..100).map(|_| builder.compute(&[])).collect();
        builder.jump(4);
        builder.block = 4;
        let all = [&early[..], &late].concat();
        for &value in &all {
            builder.store(value);
        }
        let mir = builder.finish();
        assert_eq!(live_out(&mir, Mir::INPUTS), []);
        assert_eq!(live_out(&mir, 2), early);
        assert_eq!(live_out(&mir, 3), all);
    }

    #[test]
    fn a_value_is_dead_in_the_arm_that_does_not_read_it() {
        let mut builder = Builder::new(3);
        let value = builder.compute(&[]);
        builder.branch([3, 4], true);
        builder.block = 3;
        builder.jump(5);
        builder.block = 4;
        builder.store(value);
        let mir = builder.finish();
        assert_eq!(live_out(&mir, 2), [value]);
        assert_eq!(live_out(&mir, 3), []);
    }
}
