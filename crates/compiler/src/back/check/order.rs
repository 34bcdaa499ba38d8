//! Checks that reordering has kept the order of memory accesses and other effects.
//!
//! It does not look at the dependency graph. For each class of memory, spill slot and fixed register that an
//! instruction touches, it notes which instruction wrote that last. If the notes are the same before and after, the
//! writes have kept their order, and each read has stayed between the same two. Values are left to the allocation
//! checker.

use super::Verdict;
use crate::back::mir::{Effects, InstId, Mir, Reg, Role};
use rustc_hash::FxHashMap;

/// The fixed registers come first, and then the classes of memory.
const RESOURCES: usize = Reg::FIXED + Effects::CLASSES;

/// Where an instruction stands among the effects of its block.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Standing {
    /// `None` for arithmetic that touches no resource, and so may be in any block that has its operands.
    block: Option<usize>,
    /// The latest writer of each resource that the instruction touches.
    writers: [Option<InstId>; RESOURCES],
    slot_writer: Option<InstId>,
}

/// The order of a shader's effects before it is reordered.
pub struct OrderCheck {
    /// For each instruction that is in a block.
    standings: Vec<Option<Standing>>,
}

impl OrderCheck {
    pub fn new(mir: &Mir) -> Self {
        let mut standings = vec![None; mir.insts.len()];
        for (index, block) in mir.blocks.iter().enumerate() {
            let mut latest = [None; RESOURCES];
            let mut slot_writers: FxHashMap<u32, InstId> = FxHashMap::default();
            for &id in &block.insts {
                let mut writers = [None; RESOURCES];
                let accesses = accesses(mir, id);
                let is_free = accesses.is_empty() && mir[id].opcode.is_alu();
                for (resource, is_write) in accesses {
                    writers[resource] = writers[resource].or(latest[resource]);
                    if is_write {
                        latest[resource] = Some(id);
                    }
                }
                let slot_writer = match mir.spill_access(id) {
                    Some((slot, true)) => slot_writers.insert(slot, id),
                    Some((slot, false)) => slot_writers.get(&slot).copied(),
                    None => None,
                };
                standings[id.index()] = Some(Standing { block: (!is_free).then_some(index), writers, slot_writer });
            }
        }
        Self { standings }
    }

    pub fn verify(&self, mir: &Mir) -> Verdict {
        let now = Self::new(mir);
        if now.standings.iter().flatten().count() != mir.placed_insts().count() {
            return Err("an instruction stands in two places".into());
        }
        for (inst, (before, after)) in mir.insts.iter().zip(self.standings.iter().zip(&now.standings)) {
            // Arithmetic may give way to an equal instruction. If its result were still read, the other checker would tell.
            let is_dropped_arithmetic = after.is_none() && before.is_some_and(|before| before.block.is_none());
            if before != after && !is_dropped_arithmetic {
                let name = inst.opcode.mnemonic();
                return Err(format!("a `{name}` has left its block, or passed an effect that it must not pass"));
            }
        }
        for block in &mir.blocks {
            if block.insts.iter().rev().skip(1).any(|&id| mir[id].role == Role::Outputs) {
                return Err("an instruction follows the outputs".into());
            }
        }
        Ok(())
    }
}

/// Each resource that an instruction touches, and whether it writes it. The reads come first.
fn accesses(mir: &Mir, id: InstId) -> Vec<(usize, bool)> {
    let effects = mir[id].effects;
    let mut accesses = Vec::new();
    for (refs, classes, is_write) in [(mir.uses(id), effects.reads, false), (mir.defs(id), effects.writes, true)] {
        for part in refs.iter().filter(|part| part.reg.is_fixed()) {
            accesses.push((part.reg.index(), is_write));
        }
        for class in (0..Effects::CLASSES).filter(|class| classes & (1 << class) != 0) {
            accesses.push((Reg::FIXED + class, is_write));
        }
    }
    accesses
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::build::Builder;

    /// Reorders: 0 an address, 1 and 2 loads, 3 and 4 stores, 5 a load.
    fn accepts(order: &[usize]) -> bool {
        let mut builder = Builder::new(1);
        let address = builder.compute(&[]);
        builder.load(address);
        builder.load(address);
        builder.store(address);
        builder.store(address);
        builder.load(address);
        let mut mir = builder.finish();
        let check = OrderCheck::new(&mir);
        let insts = &mut mir.blocks[Mir::MAIN].insts;
        *insts = order.iter().map(|&index| insts[index]).collect();
        check.verify(&mir).is_ok()
    }

    #[test]
    fn loads_may_pass_each_other() {
        assert!(accepts(&[0, 2, 1, 3, 4, 5]));
    }

    #[test]
    fn nothing_may_pass_a_store() {
        assert!(!accepts(&[0, 1, 3, 2, 4, 5]));
        assert!(!accepts(&[0, 1, 2, 4, 3, 5]));
        assert!(!accepts(&[0, 1, 2, 3, 5, 4]));
    }

    #[test]
    fn nothing_may_be_lost_or_repeated() {
        assert!(!accepts(&[0, 1, 1, 3, 4, 5]));
        assert!(!accepts(&[0, 1, 1, 2, 3, 4, 5]));
    }
}
