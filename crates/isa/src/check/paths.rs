//! Walks the scoreboard over every path, merging where paths meet.
//!
//! What belongs to fibers follows the branches as written. What belongs to the wave also follows the edges on which
//! the wave leaves some fibers and resumes others. Blocks are visited lowest first, and a loop is walked again only
//! while its state grows, so the time is near linear.

use std::collections::BTreeSet;
use std::ops::Bound::Excluded;

use super::scoreboard::{Addresses, Breach, Fibers, Scoreboard};
use super::{Target, Violation};
use crate::instruction::{Flags, Instruction};
use crate::opcode::Opcode;
use crate::operand::A1;

struct Block {
    start: usize,
    /// Where the same fibers go on.
    successors: [Option<usize>; 2],
    /// Where other fibers may be parked, whom the block's last branch jumps over.
    resumed: Vec<usize>,
}

fn target(program: &[Instruction], index: usize) -> Option<usize> {
    let instruction = &program[index];
    instruction.opcode.is_branch().then(|| index.wrapping_add_signed(instruction.offset as isize))
}

fn blocks(program: &[Instruction]) -> Vec<Block> {
    let mut starts = vec![0];
    for index in 0..program.len() {
        starts.extend(target(program, index).into_iter().flat_map(|target| [target, index + 1]));
    }
    starts.sort_unstable();
    starts.dedup();
    starts.retain(|&start| start < program.len());
    let block_at = |index: usize| starts.binary_search(&index).ok();
    let mut blocks: Vec<Block> = (0..starts.len())
        .map(|block| {
            let end = starts.get(block + 1).copied().unwrap_or(program.len());
            let next = block_at(end).filter(|_| program[end - 1].opcode != Opcode::Jump);
            let successors = [next, target(program, end - 1).and_then(block_at)];
            Block { start: starts[block], successors, resumed: Vec::new() }
        })
        .collect();
    add_resumptions(program, &mut blocks);
    blocks
}

/// Fibers can be parked only at a `(jp)`, and only from the first branch that leads there, or from the start of the
/// loops around that branch.
fn add_resumptions(program: &[Instruction], blocks: &mut [Block]) {
    let mut first_source = vec![usize::MAX; blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        let [next, taken] = block.successors;
        if let Some(later) = taken.and_then(|taken| if taken > index { Some(taken) } else { next }) {
            first_source[later] = first_source[later].min(index);
        }
    }
    let mut opening = vec![Vec::new(); blocks.len()];
    // The outermost loops that have ended, in order.
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        let source = first_source[index];
        if source < index && program[block.start].has(Flags::JP) {
            let around = loops.get(loops.partition_point(|&(_, last)| last < source));
            opening[around.map_or(source, |&(first, _)| first.min(source))].push(index);
        }
        if let Some(mut first) = block.successors[1].filter(|&taken| taken <= index) {
            while let Some((earlier, _)) = loops.pop_if(|&mut (_, last)| last >= first) {
                first = first.min(earlier);
            }
            loops.push((first, index));
        }
    }
    let mut open = BTreeSet::new();
    for (index, opened) in opening.into_iter().enumerate() {
        open.extend(opened);
        if let Some(taken) = blocks[index].successors[1].filter(|&taken| taken > index && open.contains(&taken)) {
            blocks[index].resumed = open.range((Excluded(index), Excluded(taken))).copied().collect();
        }
    }
}

/// Finds a hazard, or tells whether there is none for any addresses and outputs.
pub(super) fn check(program: &[Instruction], target: &Target<'_>) -> Result<bool, Violation> {
    let blocks = blocks(program);
    let mut entries: Vec<Option<Box<Scoreboard>>> = vec![None; blocks.len()];
    let first = entries[0].insert(Box::default());
    target.prefetched.iter().for_each(|&register| first.fibers.prefetch(register));
    let mut waiting = BTreeSet::from([0]);
    let mut proven = true;
    while let Some(index) = waiting.pop_first() {
        let block = &blocks[index];
        let mut board = entries[index].as_deref().cloned().unwrap_or_default();
        let end = blocks.get(index + 1).map_or(program.len(), |next| next.start);
        let mut walk = Walk { board: &mut board, addresses: Addresses::default(), disabled: None };
        for (index, instruction) in (block.start..).zip(&program[block.start..end]) {
            walk.step(instruction, target).map_err(|Breach { rule, message }| Violation { rule, index, message })?;
        }
        proven &= !board.guessed;
        let own = block.successors.into_iter().flatten().map(|next| (next, true));
        for (next, same_fibers) in own.chain(block.resumed.iter().map(|&next| (next, false))) {
            let is_new = entries[next].is_none();
            let entry = entries[next].get_or_insert_default();
            if is_new | entry.shared.merge(&board.shared) | (same_fibers && entry.fibers.merge(&board.fibers)) {
                waiting.insert(next);
            }
        }
    }
    Ok(proven)
}

/// The way through one block.
struct Walk<'a> {
    board: &'a mut Scoreboard,
    addresses: Addresses,
    /// The fibers that predication has switched off.
    disabled: Option<Fibers>,
}

impl Walk<'_> {
    fn step(&mut self, instruction: &Instruction, target: &Target<'_>) -> Result<(), Breach> {
        self.board.issue(instruction, target.gpu, &self.addresses)?;
        let fibers = &mut self.board.fibers;
        if let Some(disabled) = &mut self.disabled {
            disabled.watch(instruction, target.gpu);
        }
        match (instruction.opcode, &mut self.disabled) {
            (Opcode::Predt | Opcode::Predf, None) => self.disabled = Some(fibers.clone()),
            (Opcode::Predt | Opcode::Predf, Some(disabled)) => std::mem::swap(fibers, disabled),
            (Opcode::Prede, Some(disabled)) => {
                fibers.merge(disabled);
                self.disabled = None;
            }
            (Opcode::End | Opcode::Chmask, _) => {
                target.outputs.iter().try_for_each(|&register| fibers.check_output(register))?;
                self.board.guessed |= fibers.has_pending_results();
            }
            _ if instruction.dst.is_address() && instruction.dst.number() == A1 => {
                let source = instruction.src[0];
                self.addresses.a1 = source.is_immediate().then_some(source.number() & 0xffff);
            }
            _ => {}
        }
        Ok(())
    }
}
