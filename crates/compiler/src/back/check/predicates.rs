//! Checks that moving tests between blocks has left every branch and kill with the result of its own test.
//!
//! From each read of a predicate it walks back along all paths, which must end at one write. That must be the same
//! instruction before and after. The operands of a test are left to the allocation checker.

use super::Verdict;
use crate::back::mir::{Exit, InstId, Mir, Reg, Test};
use rustc_hash::FxHashSet;

/// The test behind each read of a predicate, in program order, before any is moved.
pub struct PredicateCheck {
    tests: Vec<Option<InstId>>,
}

impl PredicateCheck {
    pub fn new(mir: &Mir) -> Self {
        let mut tests = Vec::new();
        for (index, block) in mir.blocks.iter().enumerate() {
            for (position, &id) in block.insts.iter().enumerate() {
                let read = Reg::PREDICATES.into_iter().filter(|&predicate| mir[id].operands.reads(predicate));
                tests.extend(read.map(|predicate| only_writer(mir, predicate, index, position)));
            }
            if let Exit::Branch { test: Test::Predicate(test), .. } = block.exit {
                let read = test.predicates().iter();
                tests.extend(read.map(|&predicate| only_writer(mir, predicate, index, block.insts.len())));
            }
        }
        Self { tests }
    }

    pub fn verify(&self, mir: &Mir) -> Verdict {
        if self.tests.contains(&None) || Self::new(mir).tests != self.tests {
            return Err("a branch or a kill does not get the result of its own test on every path".into());
        }
        Ok(())
    }
}

/// The instruction that has written a predicate last on every way to a position in a block, if there is just one.
fn only_writer(mir: &Mir, predicate: Reg, block: usize, position: usize) -> Option<InstId> {
    let mut found = None;
    let mut visited = FxHashSet::default();
    let mut pending = vec![(block, position)];
    while let Some((index, end)) = pending.pop() {
        let block = &mir.blocks[index];
        match block.insts[..end].iter().rfind(|&&id| mir[id].operands.writes(predicate)) {
            Some(&writer) if *found.get_or_insert(writer) == writer => {}
            None if index != Mir::INPUTS => {
                let unvisited = block.predecessors.iter().map(|&from| from as usize).filter(|&it| visited.insert(it));
                pending.extend(unvisited.map(|from| (from, mir.blocks[from].insts.len())));
            }
            _ => return None,
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::build::Builder;

    /// A loop of the blocks 3 and 4, which both end in a branch. The test of the first moves to `host`.
    fn accepts_move(predicate: Reg, host: usize) -> bool {
        let mut builder = Builder::new(4);
        builder.block = 3;
        let test = builder.test();
        builder.branch([4, 5], true);
        builder.block = 4;
        builder.test();
        builder.branch([3, 5], true);
        let mut mir = builder.finish();
        let check = PredicateCheck::new(&mir);

        mir.blocks[3].insts.clear();
        mir.blocks[host].insts.push(test);
        mir.replace_predicate(test, predicate);
        let Exit::Branch { test: Test::Predicate(branch), .. } = &mut mir.blocks[3].exit else { unreachable!() };
        branch.sources[0] = predicate;
        check.verify(&mir).is_ok()
    }

    #[test]
    fn a_test_may_wait_in_a_free_predicate() {
        assert!(accepts_move(Reg::PREDICATES[3], Mir::MAIN));
    }

    #[test]
    fn the_loop_may_not_overwrite_it() {
        assert!(!accepts_move(Reg::BRANCH[0], Mir::MAIN));
    }

    #[test]
    fn the_first_trip_may_not_miss_it() {
        assert!(!accepts_move(Reg::PREDICATES[3], 4));
    }
}
