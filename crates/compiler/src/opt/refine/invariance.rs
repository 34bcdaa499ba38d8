//! Which values are the same in every trip of their innermost loop.

use crate::analysis::Liveness;
use crate::ir::{Block, Function, Op, Scope, Value};

pub struct Invariance {
    /// For each value: it could be computed before its innermost loop. Empty if there are no loops.
    is_movable: Vec<bool>,
}

impl Invariance {
    pub fn new(function: &Function, liveness: &Liveness) -> Self {
        let mut this = Self { is_movable: Vec::new() };
        for data in &function.blocks {
            let Some(header) = data.innermost_loop else { continue };
            this.is_movable.resize(function.insts.len(), false);
            for value in data.values().filter(|&value| liveness.is_live(value) && can_run_early(function, value)) {
                this.is_movable[value.index()] =
                    function.args(value).iter().all(|&arg| this.holds_within(function, arg, header));
            }
        }
        this
    }

    pub fn is_movable(&self, value: Value) -> bool {
        self.is_movable.get(value.index()) == Some(&true)
    }

    /// Whether a value that the loop of `header` uses is the same in all its trips.
    pub fn holds_within(&self, function: &Function, value: Value, header: Block) -> bool {
        let block = function[value].block;
        block < header || (self.is_movable(value) && function[block].innermost_loop == Some(header))
    }
}

/// Whether an instruction does no harm in fibers that would not have reached it.
fn can_run_early(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    match inst.op {
        Op::Interpolate(_) | Op::Flat(_) => true,
        Op::Load(_) | Op::BufferSize { .. } | Op::ImageSize(_) => inst.scope == Scope::Draw,
        op => op.is_alu(),
    }
}
