//! The registers that are live at the end of each block, found by walking back from each use to its definition.

use super::mir::{Mir, Reg};

/// More registers than any GPU has. A block with so many live is sure to spill.
const CROWD: u32 = 512;
/// Tables up to this size are quick, however crowded.
const SMALL_TABLE: usize = 1 << 18;

pub struct LiveOut {
    /// Sorted by block.
    regs: Vec<Reg>,
    starts: Vec<u32>,
}

impl LiveOut {
    /// Gives `None` if so many registers are live across so many blocks that the table would grow with their product,
    /// unless it `must_finish`.
    pub fn new(mir: &Mir, must_finish: bool) -> Option<Self> {
        let mut homes = vec![0u32; mir.classes.len()];
        // Each register with a block that it must leave alive.
        let mut demands: Vec<(Reg, u32)> = Vec::with_capacity(64);
        let mut asked_by = vec![u32::MAX; mir.classes.len()];
        for (index, block) in (0..).zip(&mir.blocks) {
            for phi in &block.phis {
                homes[phi.dst.index()] = index;
                demands.extend(phi.args.iter().map(|&(from, reg)| (reg, from)));
            }
            for &id in &block.insts {
                for used in mir.uses(id).iter().filter(|used| !used.reg.is_fixed()) {
                    let reg = used.reg.index();
                    if homes[reg] != index && std::mem::replace(&mut asked_by[reg], index) != index {
                        demands.extend(block.predecessors.iter().map(|&from| (used.reg, from)));
                    }
                }
                mir.defs(id).iter().for_each(|def| homes[def.reg.index()] = index);
            }
        }
        demands.sort_unstable();

        let mut found: Vec<(u32, Reg)> = Vec::with_capacity(2 * demands.len());
        let mut starts = vec![0u32; mir.blocks.len() + 1];
        let mut visitors = vec![Reg::A0; mir.blocks.len()];
        let mut stack = Vec::new();
        for (reg, first) in demands {
            let mut next = Some(first);
            while let Some(block) = next {
                if std::mem::replace(&mut visitors[block as usize], reg) != reg {
                    found.push((block, reg));
                    starts[block as usize] += 1;
                    if starts[block as usize] > CROWD && found.len() > SMALL_TABLE && !must_finish {
                        return None;
                    }
                    if homes[reg.index()] != block {
                        stack.extend_from_slice(&mir.blocks[block as usize].predecessors);
                    }
                }
                next = stack.pop();
            }
        }
        (1..starts.len()).for_each(|block| starts[block] += starts[block - 1]);
        let mut regs = vec![Reg::A0; found.len()];
        for (block, reg) in found {
            starts[block as usize] -= 1;
            regs[starts[block as usize] as usize] = reg;
        }
        Some(Self { regs, starts })
    }

    /// They include what the block passes to phis.
    pub fn of(&self, block: usize) -> &[Reg] {
        &self.regs[self.starts[block] as usize..self.starts[block + 1] as usize]
    }
}
