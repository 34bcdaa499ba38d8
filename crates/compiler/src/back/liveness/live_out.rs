//! The registers that are live at the end of each block.
//!
//! The method is path exploration, one variable at a time (Brandner, Boissinot, Darte, Dupont de Dinechin and
//! Rastello, "Computing Liveness Sets for SSA-Form Programs", 2011): walk back from each use until the definition.
//! It needs no fixed point, and its time is that of writing the result. Unlike the paper, we keep no live-in sets.

use crate::back::mir::{Mir, Reg};

pub struct LiveOut {
    /// Sorted by block.
    regs: Vec<Reg>,
    /// Where each block's registers start, and then where the last block's end.
    starts: Vec<u32>,
}

/// Where the walks start and stop.
struct Endpoints {
    /// The block that defines each register.
    def_blocks: Vec<u32>,
    /// Each register with a block at whose end a use needs it. Sorted by register.
    demands: Vec<(Reg, u32)>,
}

impl Endpoints {
    fn new(mir: &Mir) -> Self {
        let mut def_blocks = vec![0; mir.reg_count()];
        let mut demands = Vec::with_capacity(64);
        let mut last_use_blocks = vec![u32::MAX; mir.reg_count()];
        // Definitions come before their uses in block order, except for the arguments of phis.
        for (index, block) in (0..).zip(&mir.blocks) {
            for phi in &block.phis {
                def_blocks[phi.dst.index()] = index;
                demands.extend(phi.args.iter().map(|&(from, reg)| (reg, from)));
            }
            for &id in &block.insts {
                for used in mir.uses(id) {
                    let reg = used.reg.index();
                    let is_live_in = !used.reg.is_fixed() && def_blocks[reg] != index;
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
        demands.sort_unstable();
        Self { def_blocks, demands }
    }
}

impl LiveOut {
    pub fn new(mir: &Mir) -> Self {
        let Endpoints { def_blocks, demands } = Endpoints::new(mir);
        let mut found: Vec<(u32, Reg)> = Vec::with_capacity(2 * demands.len());
        let mut counts = vec![0; mir.blocks.len() + 1];
        // All walks for one register come together, so one mark for each block serves as the visited set.
        // A fixed register is never demanded, and so marks a block that no walk has reached.
        let mut last_visitors = vec![Reg::A0; mir.blocks.len()];
        let mut stack = Vec::new();
        for (reg, first) in demands {
            let mut next = Some(first);
            while let Some(block) = next {
                let index = block as usize;
                if last_visitors[index] != reg {
                    last_visitors[index] = reg;
                    found.push((block, reg));
                    counts[index] += 1;

                    if def_blocks[reg.index()] != block {
                        stack.extend_from_slice(&mir.blocks[index].predecessors);
                    }
                }
                next = stack.pop();
            }
        }
        Self::sorted_by_block(found, counts)
    }

    /// A counting sort. `counts` has the number of entries of each block, and then a zero.
    fn sorted_by_block(found: Vec<(u32, Reg)>, counts: Vec<u32>) -> Self {
        // Each entry becomes its block's end, and moves down to its start as the block is filled.
        let mut starts = counts;
        for block in 1..starts.len() {
            starts[block] += starts[block - 1];
        }
        let mut regs = vec![Reg::A0; found.len()];
        for (block, reg) in found {
            let start = &mut starts[block as usize];
            *start -= 1;
            regs[*start as usize] = reg;
        }
        debug_assert_eq!(starts[0], 0);
        Self { regs, starts }
    }

    /// They include what the block passes to phis.
    pub fn of(&self, block: usize) -> &[Reg] {
        &self.regs[self.starts[block] as usize..self.starts[block + 1] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::build::{Builder, SwappingLoop};

    fn live_out(mir: &Mir, block: usize) -> Vec<Reg> {
        let mut regs = LiveOut::new(mir).of(block).to_vec();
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
