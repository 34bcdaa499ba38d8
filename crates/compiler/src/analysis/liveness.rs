//! Which values and which branches matter.

use super::regions::{Region, regions};
use crate::ir::{Block, Function, Op, Output, Terminator, Value};

pub struct Liveness {
    /// How often live instructions use each value. An effect counts as a use.
    pub uses: Vec<u32>,
    /// For a block whose branch or loop decides nothing that matters, where to go instead.
    pub bypass: Vec<Option<Block>>,
    pub regions: Vec<Region>,
}

impl Liveness {
    pub fn new(function: &Function, outputs: &[(Output, Value)]) -> Self {
        let mut walk =
            Walk { function, uses: vec![0; function.insts.len()], position: Value(u32::MAX), late: Vec::new() };
        outputs.iter().for_each(|&(_, value)| walk.mark(value));
        let regions = regions(function);
        let mut bypass = vec![None; function.blocks.len()];
        let mut first_busy = Block(u32::MAX);
        for block in function.block_ids().rev() {
            let data = &function[block];
            let region = regions[block.index()];
            let is_idle = |walk: &Walk<'_>, first_busy: Block| {
                first_busy >= region.end
                    && region.is_closed(block)
                    && function[region.end].predecessors.iter().rev().any(|&from| (block..region.end).contains(&from))
                    && function.phis(region.end).all(|phi| walk.uses[phi.index()] == 0)
            };
            if data.innermost_loop.is_none() && matches!(data.terminator, Terminator::Branch(..)) {
                if is_idle(&walk, first_busy) {
                    bypass[block.index()] = Some(region.end);
                } else {
                    walk.mark_condition(block);
                }
            }
            if walk.scan(block) || data.terminator == Terminator::Discard {
                first_busy = block;
            }
            // An outermost loop stays or goes as a whole.
            if let Some(latch) = data.latch.filter(|_| function.parent_loop(block).is_none()) {
                if is_idle(&walk, first_busy) {
                    bypass[block.index()] = Some(region.end);
                } else {
                    (block.0..=latch.0).for_each(|inner| walk.mark_condition(Block(inner)));
                    first_busy = block;
                }
            }
        }
        Self { uses: walk.uses, bypass, regions }
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.uses[value.index()] != 0
    }
}

/// A backward scan. Only a loop can make a value live that the scan has passed.
struct Walk<'a> {
    function: &'a Function,
    uses: Vec<u32>,
    position: Value,
    late: Vec<Value>,
}

impl Walk<'_> {
    fn mark(&mut self, value: Value) {
        self.uses[value.index()] += 1;
        if value >= self.position && self.uses[value.index()] == 1 {
            self.late.push(value);
        }
    }

    fn catch_up(&mut self) {
        while let Some(value) = self.late.pop() {
            self.function.args(value).iter().for_each(|&arg| self.mark(arg));
        }
    }

    fn mark_condition(&mut self, block: Block) {
        if let Some(condition) = self.function[block].terminator.condition() {
            self.mark(condition);
            self.catch_up();
        }
    }

    /// Whether the block holds anything live.
    fn scan(&mut self, block: Block) -> bool {
        let mut is_busy = false;
        for value in self.function[block].values().rev() {
            let op = self.function[value].op;
            self.position = value;
            self.uses[value.index()] += u32::from(op.has_effect() || matches!(op, Op::StoreLocal | Op::StoreIndexed));
            if self.uses[value.index()] != 0 && !op.is_floating() {
                is_busy = true;
                self.function.args(value).iter().for_each(|&arg| self.mark(arg));
                self.catch_up();
            }
        }
        is_busy
    }
}
