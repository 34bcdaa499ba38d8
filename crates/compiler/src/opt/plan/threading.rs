//! Finds the blocks that only test a flag, where a way into the block has already decided that flag.
//!
//! `a && f(b)` gives such a block, and so does a function that returns `true` or `false` from several places. The
//! decided ways go straight to their targets. Where only one other way is left, its branch tests the value itself.

use crate::analysis::Liveness;
use crate::ir::{Block, Function, Op, Terminator, Test, Value};
use crate::rules::rule;

/// A block that branches on one of its phis, and computes nothing else.
#[derive(Clone, Copy)]
pub struct FlagTest {
    flag: Value,
    /// Where fibers go if the flag is clear, and if it is set.
    targets: [Block; 2],
}

impl FlagTest {
    /// Where the fibers that come from a predecessor will go on to, if that is known there.
    pub fn outcome(&self, function: &Function, from: Block) -> Option<Block> {
        let block = function[self.flag].block;
        let passed = function.args(self.flag)[function.edge_index(from, block)];
        let terminator = function[from].terminator;
        let is_set = match terminator {
            Terminator::Branch(Test::Each(tested), [if_true, _]) if tested == passed => if_true == block,
            _ => function.constant(passed)? != 0,
        };
        // Two edges between the same blocks could not bring different values.
        Some(self.targets[usize::from(is_set)]).filter(|target| !terminator.successors().contains(target))
    }
}

/// The blocks that some of their predecessors can pass by, in program order. A branch that `flattens` is left to that.
pub fn find(function: &Function, liveness: &Liveness, flattens: &[Option<Block>]) -> Vec<(Block, FlagTest)> {
    let branches = function.block_ids().filter(|block| flattens[block.index()].is_none());
    let tests = branches.filter_map(|block| Some((block, as_flag_test(function, liveness, block)?)));
    let has_decided_way = |&(block, test): &(Block, FlagTest)| {
        function[block].predecessors.iter().any(|&from| test.outcome(function, from).is_some())
            && rule("thread-decided-flag")
    };
    tests.filter(has_decided_way).collect()
}

fn as_flag_test(function: &Function, liveness: &Liveness, block: Block) -> Option<FlagTest> {
    let data = &function[block];
    let Terminator::Branch(Test::Each(condition), [if_true, if_false]) = data.terminator else { return None };
    let operand = function[condition].arg(0);
    let (flag, targets) = if function[condition].negates(operand) {
        (operand, [if_true, if_false])
    } else {
        (condition, [if_false, if_true])
    };
    if !matches!(function[flag].op, Op::Phi) || function[flag].block != block || !liveness.is_live(flag) {
        return None;
    }
    // A loop has one way into its body and one back edge.
    let shapes_a_loop = data.latch.is_some() || if_true.min(if_false) <= block;
    let mut work = data.values().filter(|&value| liveness.is_live(value) && !function[value].op.is_floating());
    let is_test = |value: Value| value == condition && liveness.uses[value.index()] == 1;
    let only_tests = work.all(|value| matches!(function[value].op, Op::Phi) || is_test(value));
    (only_tests && !shapes_a_loop && liveness.bypass[block.index()].is_none()).then_some(FlagTest { flag, targets })
}
