//! The builder's control flow: blocks, edges and dominators.
//!
//! A block's dominator is the common ancestor of its predecessors in the dominator tree, found as in Cooper, Harvey and
//! Kennedy, "A Simple, Fast Dominance Algorithm" (2001). They iterate. Here blocks come in an order where only back
//! edges go backwards, and those cannot change a dominator, so each block's is final when the block is entered.

use super::Builder;
use crate::ir::function::{Block, BlockData, Function, Terminator, Test, Unroll, Value};
use crate::ir::op::Width;
use crate::ir::writes::BufferWrites;
use smallvec::SmallVec;

/// Phis count their arguments in 16 bits.
const MAX_PREDECESSORS: usize = 60_000;

#[derive(Clone, Copy, Default)]
pub(super) struct BlockState {
    /// The block's place in program order, once it is entered.
    position: Option<u32>,
    /// Its depth in the dominator tree.
    depth: u32,
    /// It is the current block or dominates it.
    pub dominates: bool,
}

impl Builder {
    /// A block to jump to now and enter later. One that nothing jumps to need not be entered.
    pub fn new_block(&mut self) -> Block {
        self.states.push(BlockState::default());
        self.function.blocks.push(BlockData {
            range: 0..0,
            terminator: Terminator::Return,
            predecessors: SmallVec::new(),
            dominator: Block::ENTRY,
            latch: None,
            innermost_loop: None,
            unroll: Unroll::default(),
        });
        Block(self.states.len() as u32 - 1)
    }

    /// Passes on the loop control of the loop that `header` heads.
    pub fn hint_loop(&mut self, header: Block, unroll: Unroll) {
        self.function.blocks[header.index()].unroll = unroll;
    }

    /// Whether there is a current block, which no terminator has ended yet.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn is_in_current_block(&self, value: Value) -> bool {
        self.function[value].block == self.current
    }

    /// Makes `block` the next in program order, after the current one has ended. Every jump to it, except a loop's
    /// back edge, must have been made. If there was none, this does nothing and returns false: skip the block.
    pub fn enter(&mut self, block: Block) -> bool {
        if self.is_open || self.states[block.index()].position.is_some() {
            self.fail("a block starts twice, or inside another");
            return false;
        }
        // From the last to the first, each step up the tree is taken once.
        let predecessors = self.function[block].predecessors.iter().rev().copied();
        let dominator = predecessors.reduce(|first, second| self.common_dominator(first, second));
        if dominator.is_none() && block != Block::ENTRY {
            return false;
        }
        self.begin(block);
        self.states[block.index()].depth = dominator.map_or(0, |dominator| self.states[dominator.index()].depth + 1);
        self.function.blocks[block.index()].dominator = dominator.unwrap_or(block);
        self.switch_dominators(block);
        if self.lowers {
            self.note_decision(block);
        } else {
            // Only the optimiser knows, on entering a block, whether it heads a loop.
            self.forget_memory();
        }
        true
    }

    /// Gives `block` the next place in program order, and makes it the current one.
    fn begin(&mut self, block: Block) {
        let start = self.size() as u32;
        self.states[block.index()].position = Some(self.order.len() as u32);
        self.function.blocks[block.index()].range = start..start;
        self.order.push(block);
        self.current = block;
        self.is_open = true;
    }

    fn common_dominator(&self, mut first: Block, mut second: Block) -> Block {
        while first != second {
            if self.states[first.index()].position > self.states[second.index()].position {
                first = self.function[first].dominator;
            } else {
                second = self.function[second].dominator;
            }
        }
        first
    }

    /// Updates the marks on the chain of dominators, touching only the part that differs.
    fn switch_dominators(&mut self, block: Block) {
        // The block and those of its ancestors that are not marked yet, innermost first.
        let mut fresh: SmallVec<[Block; 8]> = SmallVec::new();
        let mut ancestor = block;
        while !self.states[ancestor.index()].dominates {
            fresh.push(ancestor);
            if ancestor == Block::ENTRY {
                break;
            }
            ancestor = self.function[ancestor].dominator;
        }
        let kept = self.states[block.index()].depth as usize + 1 - fresh.len();
        for stale in self.dominators.drain(kept..) {
            self.states[stale.index()].dominates = false;
        }
        for &block in fresh.iter().rev() {
            self.states[block.index()].dominates = true;
            self.dominators.push(block);
        }
    }

    /// A jump to a block that was entered is the back edge of a loop, which has only one.
    pub fn jump(&mut self, target: Block) {
        self.terminate(Terminator::Jump(target));
    }

    /// Goes to `if_true` where `condition` is not zero.
    pub fn branch(&mut self, condition: Value, if_true: Block, if_false: Block) {
        self.branch_on(Test::Each(condition), if_true, if_false);
    }

    pub fn branch_on(&mut self, test: Test, if_true: Block, if_false: Block) {
        if test.value().is_some_and(|value| !self.is_available(value) || self.width(value) != Width::Full) {
            self.fail("a branch's condition is not a boolean that dominates it");
        }
        match test.value().and_then(|condition| self.function[condition].known_value()) {
            _ if if_true == if_false => self.jump(if_true),
            Some(0) => self.jump(if_false),
            Some(_) => self.jump(if_true),
            None => self.terminate(Terminator::Branch(test, [if_true, if_false])),
        }
    }

    /// Kills the fibers that come here, and stops them. It ends the block.
    pub fn discard(&mut self) {
        self.terminate(Terminator::Discard);
    }

    pub(super) fn terminate(&mut self, terminator: Terminator) {
        if !self.is_open {
            return self.fail("a block ends twice");
        }
        if !terminator.successors().is_empty() {
            self.flush_locals();
        }
        self.forget_locals();
        for &target in terminator.successors() {
            self.add_edge(target);
        }
        let end = self.size() as u32;
        let data = &mut self.function.blocks[self.current.index()];
        data.range.end = end;
        data.terminator = terminator;
        self.is_open = false;
    }

    /// Adds an edge from the current block.
    fn add_edge(&mut self, target: Block) {
        let state = self.states[target.index()];
        let data = &mut self.function.blocks[target.index()];
        data.predecessors.push(self.current);
        let is_crowded = data.predecessors.len() > MAX_PREDECESSORS;
        let is_back_edge = state.position.is_some();
        if is_back_edge {
            let earlier_latch = data.latch.replace(self.current);
            if earlier_latch.is_some() || !state.dominates || target == Block::ENTRY {
                self.fail("a branch goes backwards, but is not the one back edge of a loop");
            }
        }
        if is_crowded {
            self.fail("too many branches go to one block");
        }
    }

    /// Ends the shader in the current block. If no block is open, no fiber gets to the end with outputs.
    pub fn finish(mut self) -> Result<Function, &'static str> {
        self.complete()?;
        Ok(self.function)
    }

    pub(super) fn complete(&mut self) -> Result<(), &'static str> {
        if !self.is_open {
            let last = self.new_block();
            self.begin(last);
        }
        self.terminate(Terminator::Return);
        // Only now is it known whether anything can write what was read.
        if !self.unproven_reads.is_empty() {
            let writes = BufferWrites::new(&self.function, |_| true);
            self.function.needs_lowering |= self.unproven_reads.iter().any(|&load| writes.spares(&self.function, load));
        }
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if self.states.len() > 1 {
            self.renumber_blocks()?;
            mark_loops(&mut self.function.blocks)?;
        }
        Ok(())
    }

    /// Numbers the blocks in program order, and drops those that were never entered.
    fn renumber_blocks(&mut self) -> Result<(), &'static str> {
        let is_missed =
            |(data, state): (&BlockData, &BlockState)| state.position.is_none() && !data.predecessors.is_empty();
        if self.function.blocks.iter().zip(&self.states).any(is_missed) {
            return Err("a branch goes to a block that never comes");
        }
        let renumber = |block: &mut Block| *block = Block(self.states[block.index()].position.unwrap_or(0));
        self.function.insts.iter_mut().for_each(|inst| renumber(&mut inst.block));
        let ordered = self.order.iter().map(|&block| {
            let mut data = self.function[block].clone();
            data.predecessors.iter_mut().for_each(renumber);
            data.latch.iter_mut().for_each(renumber);
            renumber(&mut data.dominator);
            match &mut data.terminator {
                Terminator::Jump(target) => renumber(target),
                Terminator::Branch(_, targets) => targets.iter_mut().for_each(renumber),
                Terminator::Discard | Terminator::Return => {}
            }
            data
        });
        self.function.blocks = ordered.collect();
        Ok(())
    }
}

/// Finds each block's loop, and checks that loops nest and are entered only at their headers.
fn mark_loops(blocks: &mut [BlockData]) -> Result<(), &'static str> {
    // The header and the latch of each loop around the block, outermost first.
    let mut open: Vec<(Block, Block)> = Vec::new();
    for (block, data) in (0..).map(Block).zip(blocks) {
        while open.last().is_some_and(|&(_, latch)| latch < block) {
            open.pop();
        }
        if let Some(&(header, latch)) = open.last() {
            let is_entered_from_outside = data.dominator < header;
            let outlasts_its_parent = data.latch >= Some(latch);
            if is_entered_from_outside || outlasts_its_parent {
                return Err("the loops are not structured");
            }
        }
        open.extend(data.latch.map(|latch| (block, latch)));
        data.innermost_loop = open.last().map(|&(header, _)| header);
    }
    Ok(())
}
