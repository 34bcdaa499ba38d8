//! Walks the scoreboard over every path, merging where paths meet.
//!
//! This is forward data-flow analysis with a worklist, in Kildall's manner: a block's entry state is the union of what
//! its predecessors leave open, and only grows. Blocks are visited lowest first, and a loop is walked again only while
//! its state grows, so the time is near linear.
//!
//! It departs from the usual form in having two sets of edges. What belongs to fibers follows the branches as written.
//! What belongs to the wave also follows the edges on which the wave leaves some fibers and resumes others.

use std::collections::BTreeSet;

use super::graph;
use super::scoreboard::{Addresses, Fibers, Scoreboard};
use super::{Breach, Target, Violation};
use crate::access::Access;
use crate::instruction::Instruction;
use crate::opcode::Opcode;
use crate::operand::A1;

/// What is open at the start of each block, and the blocks for which that has grown since they were walked.
struct Worklist {
    /// `None` until a block is reached.
    entries: Vec<Option<Box<Scoreboard>>>,
    waiting: BTreeSet<usize>,
}

impl Worklist {
    /// The wave goes on to `block`, with the fibers that it has been running or with others.
    fn reach(&mut self, block: usize, board: &Scoreboard, same_fibers: bool) {
        let mut grown = self.entries[block].is_none();
        let entry = self.entries[block].get_or_insert_default();
        grown |= entry.shared.merge(&board.shared);
        if same_fibers {
            grown |= entry.fibers.merge(&board.fibers);
        }
        if grown {
            self.waiting.insert(block);
        }
    }

    /// The lowest waiting block, and a copy of its entry state.
    fn pop(&mut self) -> Option<(usize, Scoreboard)> {
        let block = self.waiting.pop_first()?;
        let entry = self.entries[block].as_deref().expect("a waiting block has been reached");
        Some((block, entry.clone()))
    }
}

/// What a check that has found no hazard could not rule out.
#[derive(Default)]
pub(super) struct Doubts {
    /// An access was passed over because its address was not known.
    pub addresses: bool,
    /// A result may be pending at the end, so a run with other outputs than those named could meet a hazard.
    pub other_outputs: bool,
}

/// Finds a hazard on any path.
pub(super) fn check(program: &[Instruction], target: &Target<'_>) -> Result<Doubts, Violation> {
    let blocks = graph::blocks(program);
    let mut worklist = Worklist { entries: vec![None; blocks.len()], waiting: BTreeSet::new() };
    let mut start = Scoreboard::default();
    for &register in target.prefetched {
        start.fibers.prefetch(register);
    }
    worklist.reach(0, &start, true);

    let mut doubts = Doubts::default();
    while let Some((block, mut board)) = worklist.pop() {
        let block = &blocks[block];
        let mut walk = Walk { board: &mut board, addresses: Addresses::default(), disabled: None, doubts: &mut doubts };
        for index in block.instructions.clone() {
            walk.step(&program[index], target).map_err(|breach| breach.at(index))?;
        }
        doubts.addresses |= board.guessed;
        for next in [block.fall_through, block.taken].into_iter().flatten() {
            worklist.reach(next, &board, true);
        }
        for &next in &block.resumed {
            worklist.reach(next, &board, false);
        }
    }
    Ok(doubts)
}

/// The way through one block.
struct Walk<'a> {
    board: &'a mut Scoreboard,
    /// a0.x is never known here, and a1.x only after this block has set it to an immediate.
    addresses: Addresses,
    /// The fibers that predication has switched off. No region reaches beyond its block.
    disabled: Option<Fibers>,
    doubts: &'a mut Doubts,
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
                for &register in target.outputs {
                    fibers.check_output(register)?;
                    // Only here: the state of a run may also name components that the shader never meant to write.
                    fibers.check_defined(&Access::read(register, 1))?;
                }
                self.doubts.other_outputs |= fibers.has_pending_results();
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
