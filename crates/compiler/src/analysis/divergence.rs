//! Which values may differ between the active fibers of a wave, and which branches may split it.

use super::Liveness;
use crate::ir::{Block, Function, Input, Op, Scope, Terminator, Test, Value};

/// The passes that assume a loop's phis uniform. If those do not settle, one more assumes the opposite.
const HOPEFUL_PASSES: u32 = 3;

pub struct Divergence {
    values: Vec<bool>,
    /// The number of divergent branches in the blocks before each.
    splits_before: Vec<u32>,
}

impl Divergence {
    pub fn new(function: &Function, liveness: &Liveness) -> Self {
        let mut this =
            Self { values: vec![false; function.insts.len()], splits_before: vec![0; function.blocks.len() + 1] };
        for value in function.values() {
            this.values[value.index()] =
                matches!(function[value].op, Op::Input(input) if !matches!(input, Input::WorkgroupId(_)));
        }
        for pass in 0..=HOPEFUL_PASSES {
            if this.propagate(function, liveness, pass == HOPEFUL_PASSES) {
                break;
            }
        }
        this
    }

    /// Whether the block's branch may send fibers both ways.
    pub fn splits(&self, block: Block) -> bool {
        self.splits_before[block.index() + 1] != self.splits_before[block.index()]
    }

    /// Whether `value` may differ between the fibers that are active in `user`.
    fn differs(&self, function: &Function, value: Value, user: Block) -> bool {
        let inst = &function[value];
        // Fibers may leave a loop in different iterations.
        let left = function[inst.block].innermost_loop.filter(|&header| !function.loop_contains(header, user));
        self.values[value.index()]
            || (inst.scope == Scope::Fiber && left.is_some_and(|_| self.splits_before[user.index()] != 0))
    }

    /// Whether the result is settled.
    fn propagate(&mut self, function: &Function, liveness: &Liveness, fears_loops: bool) -> bool {
        let mut is_settled = true;
        for block in function.block_ids() {
            let data = &function[block];
            let entries = data.predecessors.len() - usize::from(data.latch.is_some());
            let rejoins =
                entries > 1 && self.splits_before[block.index()] != self.splits_before[data.dominator.index()];
            for value in data.values().filter(|&value| liveness.is_live(value) && function[value].scope == Scope::Fiber)
            {
                let op = function[value].op;
                let inherits = || function.args(value).iter().any(|&arg| self.differs(function, arg, block));
                let takes_garbage = || function.args(value).iter().any(|&arg| function[arg].op == Op::Undefined);
                self.values[value.index()] |= match op {
                    Op::Input(_) | Op::ReadFirst | Op::ReadFiber | Op::ActiveMask => false,
                    Op::Phi => rejoins || (fears_loops && data.latch.is_some()) || takes_garbage() || inherits(),
                    // While another wave stores, one load can give some fibers the old value and others the new.
                    Op::Load(_) => !op.is_pure() || inherits(),
                    Op::Part | Op::LoadTable | Op::BufferSize { .. } | Op::ImageSize(_) => inherits(),
                    _ => !op.is_alu() || inherits(),
                };
            }
            let splits = match data.terminator {
                Terminator::Branch(Test::Each(condition), _) => self.differs(function, condition, block),
                Terminator::Branch(Test::Elect | Test::Last, _) => true,
                _ => false,
            };
            self.splits_before[block.index() + 1] = self.splits_before[block.index()] + u32::from(splits);
            for &header in data.terminator.successors().iter().filter(|&&target| target <= block) {
                for phi in function.phis(header).filter(|&phi| liveness.is_live(phi)) {
                    let carried = function.args(phi).last().is_some_and(|&arg| self.differs(function, arg, block));
                    is_settled &= !carried || self.values[phi.index()];
                    self.values[phi.index()] |= carried;
                }
            }
        }
        is_settled
    }
}
