//! Chooses the loops whose test moves from the top to the bottom.
//!
//! A test at the top has a block of its own, where nothing hides its latency, and each trip needs a jump back to it. So
//! the header is copied twice: once before the loop, where it often folds away, and once at the end of the body.

use crate::analysis::Liveness;
use crate::ir::{Block, Function, Op, Scope, Terminator, Test, Value};
use crate::rules::rule;
use smallvec::SmallVec;

/// The most instructions of a header that is copied.
const MOST_INSTRUCTIONS: usize = 8;
/// Each phi gets a twin after the loop. A loop with more is too long to gain, and may spill both.
const MOST_PHIS: usize = 32;

/// For each block, whether it heads a loop to rotate. The block after it then becomes the header.
pub fn choose(function: &Function, liveness: &Liveness) -> Vec<bool> {
    let is_narrow = |header: Block| {
        function.phis(header).filter(|&phi| liveness.is_live(phi)).count() <= MOST_PHIS || !rule("wide-loop-stays")
    };
    let rotates =
        |block| tests_at_top(function, block) && is_only_a_test(function, liveness, block) && is_narrow(block);
    function.block_ids().map(rotates).collect()
}

fn tests_at_top(function: &Function, header: Block) -> bool {
    let data = &function[header];
    let (Some(latch), Terminator::Branch(Test::Each(_), targets)) = (data.latch, data.terminator) else { return false };
    let body = header.next();
    targets.contains(&body)
        && targets.iter().any(|&target| target > latch)
        && function[latch].terminator == Terminator::Jump(header)
        && function[body].predecessors.len() == 1
        && function.phis(body).next().is_none()
}

/// Whether the header does nothing for each fiber but a little arithmetic that no other block needs.
fn is_only_a_test(function: &Function, liveness: &Liveness, header: Block) -> bool {
    let is_work = |&value: &Value| {
        let inst = &function[value];
        liveness.is_live(value) && inst.scope == Scope::Fiber && inst.op != Op::Phi && !inst.op.is_floating()
    };
    let work: SmallVec<[Value; MOST_INSTRUCTIONS]> = function[header].values().filter(is_work).collect();
    let own_uses = |value: Value| {
        let args = work.iter().flat_map(|&user| function.args(user)).copied();
        args.chain(function[header].terminator.condition()).filter(|&arg| arg == value).count()
    };
    work.len() <= MOST_INSTRUCTIONS
        && liveness.bypass[header.index()].is_none()
        && work.iter().all(|&it| function[it].op.is_alu() && own_uses(it) == liveness.uses[it.index()] as usize)
}
