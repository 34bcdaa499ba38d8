//! The tests by which fibers leave a loop.

use crate::ir::{Block, Dominance, Function, Op, Terminator, Test, Value};
use crate::rules::rule;
use smallvec::{SmallVec, smallvec};

/// How many blocks are followed from a branch to see whether it leaves the loop.
const MAX_EXIT_BLOCKS: usize = 4;

pub fn is_exit_of_every_trip(function: &Function, dominance: &Dominance, header: Block, block: Block) -> bool {
    let may_leave = function[block].terminator.successors().iter().any(|&target| leaves(function, header, target));
    may_leave && function[header].latch.is_some_and(|latch| dominance.holds(block, latch))
}

/// Whether fibers that go to `target` leave the loop, at once or after a few jumps, as from a block that only breaks.
fn leaves(function: &Function, header: Block, target: Block) -> bool {
    let next = |&block: &Block| match function[block].terminator {
        Terminator::Jump(to) if to > block => Some(to),
        _ => None,
    };
    let mut way = std::iter::successors(Some(target), next).take(MAX_EXIT_BLOCKS);
    way.any(|block| !function.loop_contains(header, block))
}

/// A condition, and whether fibers leave a loop where it fails and where it holds.
#[derive(Clone, Copy)]
pub struct ExitTest {
    pub condition: Value,
    pub leaves: [bool; 2],
}

/// The test of a block that may leave the loop. Each side of `i < 4 && i < n` ends a loop by itself, and is a test too.
pub fn exit_tests(function: &Function, header: Block, exit: Block) -> SmallVec<[ExitTest; 4]> {
    let Terminator::Branch(Test::Each(condition), [if_true, if_false]) = function[exit].terminator else {
        return SmallVec::new();
    };
    let leaves = [if_false, if_true].map(|target| leaves(function, header, target));
    let mut tests: SmallVec<_> = smallvec![ExitTest { condition, leaves }];
    let has_decisive_parts =
        matches!((function[condition].op, leaves), (Op::And, [true, false]) | (Op::Or, [false, true]));
    if has_decisive_parts && rule("unroll-by-part-of-test") {
        tests.extend(function.args(condition).iter().map(|&condition| ExitTest { condition, leaves }));
    }
    tests
}
