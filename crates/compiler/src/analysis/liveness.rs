//! Which values and which branches matter.
//!
//! This is the marking half of dead-code elimination as in Cytron, Ferrante, Rosen, Wegman and Zadeck, "Efficiently
//! Computing Static Single Assignment Form and the Control Dependence Graph" (1991): everything is dead until an effect
//! or an output needs it, so unused cycles through phis go too. Nothing is swept; later steps skip what is not marked.
//!
//! They keep a branch if something live is control dependent on it. Here a branch stays if anything in its
//! [`Region`] is live, and an outermost loop stays or goes as a whole. That needs no post-dominators, and takes one
//! backward scan.

use super::regions::{Region, regions};
use crate::ir::{Block, Function, Op, Output, Terminator, Value};
use crate::rules::rule;

pub struct Liveness {
    /// How often live instructions use each value. An effect counts as a use.
    pub uses: Vec<u32>,
    /// For a block whose branch or loop decides nothing that matters, where to go instead.
    pub bypass: Vec<Option<Block>>,
    /// For each block.
    pub regions: Vec<Region>,
}

impl Liveness {
    /// `outputs` are those of the function's outputs that are wanted.
    pub fn new(function: &Function, outputs: &[(Output, Value)]) -> Self {
        let mut scan = Scan {
            function,
            uses: vec![0; function.insts.len()],
            position: Value(u32::MAX),
            passed: Vec::new(),
            first_needed_block: Block(u32::MAX),
        };
        for &(_, value) in outputs {
            scan.mark(value);
        }
        let regions = regions(function);
        let mut bypass = vec![None; function.blocks.len()];
        for block in function.block_ids().rev() {
            let data = &function[block];
            let region = regions[block.index()];
            // A branch within a loop waits for the verdict on the outermost loop.
            if data.innermost_loop.is_none() && matches!(data.terminator, Terminator::Branch(..)) {
                if scan.can_bypass(block, region) && rule("dead-branch") {
                    bypass[block.index()] = Some(region.end);
                } else {
                    scan.mark_condition(block);
                }
            }
            scan.visit_instructions(block);
            if let Some(latch) = data.latch.filter(|_| function.parent_loop(block).is_none()) {
                if scan.can_bypass(block, region) && rule("dead-loop") {
                    bypass[block.index()] = Some(region.end);
                } else {
                    block.through(latch).for_each(|inner| scan.mark_condition(inner));
                    scan.first_needed_block = block;
                }
            }
        }
        Self { uses: scan.uses, bypass, regions }
    }

    pub fn is_live(&self, value: Value) -> bool {
        self.uses[value.index()] != 0
    }
}

/// Whether an instruction is live even if nothing uses it.
fn is_root(op: Op) -> bool {
    // Nothing here knows which stores to a local are read. The unread ones go when it becomes SSA values.
    let is_store = || matches!(op, Op::StoreLocal | Op::StoreIndexed);
    (!op.is_alu() && (op.has_effect() || is_store())) || !rule("dead-code")
}

/// A backward scan over all instructions.
struct Scan<'a> {
    function: &'a Function,
    uses: Vec<u32>,
    /// The instruction that is being visited.
    position: Value,
    /// Values that became live after the scan had passed them, and whose arguments are still to be marked. Only a loop
    /// can cause that.
    passed: Vec<Value>,
    /// The earliest block so far that must run.
    first_needed_block: Block,
}

impl Scan<'_> {
    #[inline]
    fn mark(&mut self, value: Value) {
        let uses = &mut self.uses[value.index()];
        *uses += 1;
        if value >= self.position && *uses == 1 {
            self.passed.push(value);
        }
    }

    fn mark_args(&mut self, value: Value) {
        for &arg in self.function.args(value) {
            self.mark(arg);
        }
    }

    fn catch_up(&mut self) {
        while let Some(value) = self.passed.pop() {
            self.mark_args(value);
        }
    }

    fn mark_condition(&mut self, block: Block) {
        if let Some(condition) = self.function[block].terminator.condition() {
            self.mark(condition);
            self.catch_up();
        }
    }

    fn visit_instructions(&mut self, block: Block) {
        let function = self.function;
        let data = &function[block];
        let is_in_loop = data.innermost_loop.is_some();
        let mut is_needed = data.terminator == Terminator::Discard;
        for (value, inst) in function.insts_of(block).rev() {
            let op = inst.op;
            let uses = &mut self.uses[..];
            if is_root(op) {
                uses[value.index()] += 1;
            }
            if uses[value.index()] == 0 || op.is_floating() {
                continue;
            }
            is_needed = true;
            if is_in_loop {
                self.position = value;
                self.mark_args(value);
                self.catch_up();
            } else {
                function.args_of(inst).iter().for_each(|arg| uses[arg.index()] += 1);
            }
        }
        self.position = Value(data.range.start);
        if is_needed {
            self.first_needed_block = block;
        }
    }

    /// Whether fibers may go from `block` straight to the end of its region.
    fn can_bypass(&self, block: Block, region: Region) -> bool {
        let holds_nothing = self.first_needed_block >= region.end;
        let reaches_end =
            || self.function[region.end].predecessors.iter().rev().any(|from| (block..region.end).contains(from));
        let decides_no_phi = || self.function.phis(region.end).all(|phi| self.uses[phi.index()] == 0);
        holds_nothing && region.is_closed(block) && reaches_end() && decides_no_phi()
    }
}
