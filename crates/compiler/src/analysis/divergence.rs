//! Which values may differ between the active fibers of a wave, and which branches may split it.
//!
//! A value diverges through its arguments, or through control flow: a phi where the fibers of a divergent branch meet
//! again. That is the scheme of Coutinho, Sampaio, Pereira and Meira, "Divergence Analysis and Optimizations" (2011).
//! They find exactly which branches govern each phi. Here any divergent branch counts that stands between the phi's
//! block and its dominator in program order, which takes one subtraction. The sweeps are bounded, too.

use super::liveness::Liveness;
use crate::ir::{Block, Function, Input, Op, Scope, Terminator, Test, Value};
use crate::rules::rule;

/// The sweeps that assume a loop's phis uniform. If those do not settle, one more assumes the opposite.
const OPTIMISTIC_SWEEPS: u32 = 3;

pub struct Divergence {
    is_divergent: Vec<bool>,
    /// For each block, and for the end, the number of divergent branches in the blocks before it.
    splits_before: Vec<u32>,
}

/// What a sweep takes the phis of loop headers to be, until it knows better.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LoopPhis {
    Uniform,
    Divergent,
}

impl Divergence {
    pub fn new(function: &Function, liveness: &Liveness) -> Self {
        let is_fiber_input = |op: Op| matches!(op, Op::Input(input) if !matches!(input, Input::WorkgroupId(_)));
        let mut this = Self {
            is_divergent: function.insts.iter().map(|inst| is_fiber_input(inst.op)).collect(),
            splits_before: vec![0; function.blocks.len() + 1],
        };
        let is_settled = rule("uniform-loop-phis")
            && (0..OPTIMISTIC_SWEEPS).any(|_| this.sweep(function, liveness, LoopPhis::Uniform));
        if !is_settled {
            this.sweep(function, liveness, LoopPhis::Divergent);
        }
        this
    }

    /// Whether the block's branch may send fibers both ways.
    pub fn splits(&self, block: Block) -> bool {
        self.splits_between(block, block.next())
    }

    /// Whether a divergent branch ends any block from `first` up to, but not including, `end`.
    fn splits_between(&self, first: Block, end: Block) -> bool {
        self.splits_before[first.index()] != self.splits_before[end.index()]
    }

    /// Whether `value` may differ between the fibers that are active in `user`.
    fn differs(&self, function: &Function, value: Value, user: Block) -> bool {
        let inst = &function[value];
        // What is uniform within a loop need not be after it, since fibers may leave in different trips.
        let has_left_loop = function[inst.block].innermost_loop.is_some_and(|it| !function.loop_contains(it, user));
        let may_be_of_other_trips =
            inst.scope == Scope::Fiber && has_left_loop && self.splits_between(Block::ENTRY, user);
        self.is_divergent[value.index()] || may_be_of_other_trips
    }

    /// One pass over all blocks. It gives whether the result is settled, so that another would change nothing.
    fn sweep(&mut self, function: &Function, liveness: &Liveness, loop_phis: LoopPhis) -> bool {
        let mut is_settled = true;
        for block in function.block_ids() {
            let data = &function[block];
            let is_header = data.latch.is_some();
            let ways_in = data.predecessors.len() - usize::from(is_header);
            let reconverges = ways_in > 1 && self.splits_between(data.dominator, block);
            let phis_diverge = reconverges || (is_header && loop_phis == LoopPhis::Divergent);
            for value in data.values() {
                if liveness.is_live(value) && function[value].scope == Scope::Fiber {
                    self.is_divergent[value.index()] |= self.diverges(function, value, block, phis_diverge);
                }
            }

            let splits = match data.terminator {
                Terminator::Branch(Test::Each(condition), _) => self.differs(function, condition, block),
                Terminator::Branch(Test::Elect | Test::Last, _) => true,
                _ => false,
            };
            self.splits_before[block.next().index()] = self.splits_before[block.index()] + u32::from(splits);

            for &header in data.terminator.successors().iter().filter(|&&target| target <= block) {
                is_settled &= !self.follow_back_edge(function, liveness, block, header);
            }
        }
        is_settled
    }

    fn diverges(&self, function: &Function, value: Value, block: Block, phis_diverge: bool) -> bool {
        let op = function[value].op;
        let inherits = || function.args(value).iter().any(|&arg| self.differs(function, arg, block));
        // The back end writes nothing for an undefined argument, so each fiber keeps what its register held.
        let takes_garbage = || function.args(value).iter().any(|&arg| function[arg].op == Op::Undefined);
        match op {
            // Inputs were marked at the start.
            Op::Input(_) => false,
            Op::AllActive => false,
            Op::ReadFirst | Op::ReadFiber | Op::ActiveMask => !rule("uniform-wave-reads"),
            Op::Phi => phis_diverge || takes_garbage() || inherits(),
            // While another wave stores, one load can give some fibers the old value and others the new.
            Op::Load(_) => !op.is_pure() || inherits(),
            Op::Part | Op::LoadTable | Op::BufferSize { .. } | Op::ImageSize(_) => inherits(),
            _ => !op.is_alu() || inherits(),
        }
    }

    /// Marks the header's phis that get a divergent value from the latch, and gives whether that was news for any.
    fn follow_back_edge(&mut self, function: &Function, liveness: &Liveness, latch: Block, header: Block) -> bool {
        let mut has_changed = false;
        for phi in function.phis(header).filter(|&phi| liveness.is_live(phi)) {
            let gets_divergent = function.args(phi).last().is_some_and(|&arg| self.differs(function, arg, latch));
            if gets_divergent && !self.is_divergent[phi.index()] {
                self.is_divergent[phi.index()] = true;
                has_changed = true;
            }
        }
        has_changed
    }
}
