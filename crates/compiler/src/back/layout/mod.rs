//! The blocks as they will stand in memory: out of SSA form, and without blocks that only jump.
//!
//! Each block becomes a *section*. The phis of an edge become moves at the end of its source if they can do no harm
//! there, and otherwise get a section of their own. Sections keep the order of the blocks, since that order decides
//! where the fibers of a wave reconverge.

mod branch_stack;
mod parallel_copy;

pub use parallel_copy::{Move, Transfer};

use super::mir::print::Listing;
use super::mir::{Exit, Mir, PhysReg, Test};
use super::regalloc::Allocation;
use crate::rules::rule;
use std::fmt::{self, Display};

pub struct Section {
    /// The block whose instructions it starts with, unless it only stands on an edge.
    pub block: Option<usize>,
    /// They follow the instructions.
    pub moves: Vec<Move>,
    /// Its targets are sections. It is never `Leave`.
    pub exit: Exit,
    pub line: u32,
    /// It has no code before its exit.
    is_empty: bool,
    pub is_reached: bool,
    /// A branch leads here, from anywhere but the section before.
    pub is_target: bool,
    /// A backward branch leads here.
    pub is_header: bool,
}

impl Section {
    fn new(block: Option<usize>, moves: Vec<Move>, exit: Exit, line: u32) -> Self {
        let is_empty = moves.is_empty();
        Self { block, moves, exit, line, is_empty, is_reached: false, is_target: false, is_header: false }
    }
}

pub struct Layout {
    pub sections: Vec<Section>,
    /// The entries that a wave needs.
    pub branch_stack: u32,
}

/// What the phis of one edge need.
struct EdgeMoves {
    moves: Vec<Move>,
    /// Their destinations are free before the branch too, so that fibers which go the other way may run them.
    can_hoist: bool,
}

impl EdgeMoves {
    /// The copies in `made` are not made again.
    fn new(mir: &Mir, allocation: &Allocation, source: usize, target: u32, made: &[Transfer]) -> Self {
        let mut transfers = Vec::new();
        let mut can_hoist = true;
        for phi in &mir.blocks[target as usize].phis {
            let Some(arg) = phi.arg_from(source) else { continue };
            let to = allocation.location(mir, phi.dst);
            let from = allocation.location(mir, arg);
            if to != from && !made.contains(&Transfer { to, from }) {
                transfers.push(Transfer { to, from });
                can_hoist &= allocation.is_free_at_exit(mir, phi.dst, source);
            }
        }
        let moves = if transfers.is_empty() { Vec::new() } else { parallel_copy::sequence(transfers) };
        Self { moves, can_hoist }
    }
}

/// Until all sections are numbered, a target is a block, or this bit and a section.
const IS_SECTION: u32 = 1 << 31;

impl Layout {
    pub fn new(mir: &Mir, allocation: &Allocation) -> Self {
        let mut this = Self { sections: Vec::with_capacity(mir.blocks.len()), branch_stack: 0 };
        this.add_sections(mir, allocation);
        this.thread_jumps();
        let entries = this.mark_reached();
        this.merge_latches(&entries);
        this.mark_targets();
        this.branch_stack = branch_stack::depth(&this.sections);
        this
    }

    fn add_sections(&mut self, mir: &Mir, allocation: &Allocation) {
        let mut sections_of_blocks = Vec::with_capacity(mir.blocks.len());
        for block in 0..mir.blocks.len() {
            sections_of_blocks.push(self.sections.len() as u32);
            let made = self.lasting_copies(mir, allocation, block, &sections_of_blocks);
            self.add_block(mir, allocation, block, &made);
        }
        for target in self.sections.iter_mut().flat_map(|section| section.exit.successors_mut()) {
            let is_section = *target & IS_SECTION != 0;
            *target = if is_section { *target & !IS_SECTION } else { sections_of_blocks[*target as usize] };
        }
    }

    /// The copies that were hoisted above the branch to a block, and still hold at its end. The guard of a rotated loop
    /// makes the same ones for its exit that the loop's entry needs.
    fn lasting_copies(&self, mir: &Mir, allocation: &Allocation, index: usize, sections: &[u32]) -> Vec<Transfer> {
        let block = &mir.blocks[index];
        let (&[guard], Exit::Jump(_)) = (&block.predecessors[..], block.exit) else { return Vec::new() };
        let hoisted = sections.get(guard as usize).and_then(|&it| self.sections.get(it as usize));
        let hoisted = hoisted.map_or(&[][..], |section| &section.moves);
        if hoisted.is_empty() || !block.phis.is_empty() || !rule("layout_lasting_copies") {
            return Vec::new();
        }
        let mut copies = Vec::new();
        let forget = |copies: &mut Vec<Transfer>, written: PhysReg| {
            copies.retain(|copy| !copy.to.overlaps(written) && !copy.from.overlaps(written));
        };
        for &step in hoisted {
            let Move::Copy(copy) = step else { return Vec::new() };
            forget(&mut copies, copy.to);
            // The fibers that went the other way may have changed a shared register.
            copies.extend(Some(copy).filter(|copy| !copy.to.is_shared()));
        }
        for def in block.insts.iter().flat_map(|&id| mir.defs(id)).filter(|def| !def.reg.is_fixed()) {
            forget(&mut copies, allocation.location(mir, def.reg));
        }
        copies
    }

    /// Adds a block's section, and one for each of its edges that needs it.
    fn add_block(&mut self, mir: &Mir, allocation: &Allocation, index: usize, made: &[Transfer]) {
        let block = &mir.blocks[index];
        let last_block = mir.blocks.len() as u32 - 1;
        let exit = if block.exit == Exit::Leave { Exit::Jump(last_block) } else { block.exit };
        let own = self.sections.len();
        self.sections.push(Section::new(Some(index), Vec::new(), exit, block.line));

        // The edge that goes furthest is laid first, so that the other can fall into its target.
        let sides: &[usize] = match *exit.successors() {
            [] => &[],
            [_] => &[0],
            [first, ..] if first as usize == index + 1 => &[1, 0],
            _ => &[0, 1],
        };
        for &side in sides {
            let target = exit.successors()[side];
            let EdgeMoves { moves, can_hoist } = EdgeMoves::new(mir, allocation, index, target, made);
            // The moves of both edges cannot be hoisted: they may have the same destinations.
            if sides.len() == 1 || (can_hoist && self.sections[own].moves.is_empty()) {
                self.sections[own].moves = moves;
            } else if !moves.is_empty() {
                let edge_section = self.sections.len() as u32;
                // The edge is split, so that only the fibers which take it run its moves.
                self.sections[own].exit.successors_mut()[side] = IS_SECTION | edge_section;
                self.sections.push(Section::new(None, moves, Exit::Jump(target), block.line));
            }
        }

        // The preamble always has its `shpe`.
        let section = &mut self.sections[own];
        section.is_empty = section.moves.is_empty()
            && index != Mir::PREAMBLE
            && block.insts.iter().all(|&id| allocation.is_coalesced(mir, id));
    }

    /// Sends each branch past the empty sections that it leads to.
    fn thread_jumps(&mut self) {
        let mut destinations: Vec<u32> = (0..self.sections.len() as u32).collect();
        for (index, section) in self.sections.iter().enumerate().rev() {
            // Only forward jumps are threaded: a loop keeps one backward branch, where its fibers meet again.
            if let Exit::Jump(target) = section.exit
                && section.is_empty
                && target as usize > index
            {
                destinations[index] = destinations[target as usize];
            }
        }
        for section in &mut self.sections {
            for target in section.exit.successors_mut() {
                *target = destinations[*target as usize];
            }
            if let Exit::Branch { targets: [first, second], .. } = section.exit
                && first == second
            {
                section.exit = Exit::Jump(first);
            }
        }
    }

    /// Gives the number of edges into each section.
    fn mark_reached(&mut self) -> Vec<u32> {
        let mut entries = vec![0; self.sections.len()];
        entries[0] = 1;
        // One pass is enough, because a loop is entered at its first section.
        for (index, section) in self.sections.iter_mut().enumerate() {
            section.is_reached = entries[index] > 0;
            if section.is_reached {
                for &target in section.exit.successors() {
                    entries[target as usize] += 1;
                }
            }
        }
        // Even a program that never ends must have its `end` (H20).
        let last = self.sections.len() - 1;
        self.sections[last].is_reached = true;
        entries
    }

    /// A branch to a backward jump that directly follows it, and that nothing else reaches, goes back itself.
    /// But no branch goes back on both sides: fibers would wait at its second jump, which is no section.
    fn merge_latches(&mut self, entries: &[u32]) {
        let mut previous = 0;
        for (index, &entry_count) in entries.iter().enumerate().skip(1) {
            let Section { exit, is_empty, is_reached, .. } = self.sections[index];
            if is_empty
                && entry_count == 1
                && let Exit::Jump(header) = exit
                && let Exit::Branch { test: Test::Predicate(..), targets, .. } = &mut self.sections[previous].exit
                && targets.iter().all(|&target| target as usize > previous)
                && let Some(target) = targets.iter_mut().find(|target| **target as usize == index)
            {
                *target = header;
                self.sections[index].is_reached = false;
            } else if is_reached {
                previous = index;
            }
        }
    }

    fn mark_targets(&mut self) {
        for index in 0..self.sections.len() {
            let Section { exit, is_reached, .. } = self.sections[index];
            if !is_reached {
                continue;
            }
            let next = self.next(index);
            // Even the next section is a target if fibers wait there after a backward branch, or if `getone` names it.
            let goes_back = exit.successors().iter().any(|&target| target as usize <= index);
            let names_next =
                matches!(exit, Exit::Branch { test: Test::FallsThrough(_), targets, .. } if targets[0] != next);
            for &target in exit.successors() {
                let section = &mut self.sections[target as usize];
                debug_assert!(section.is_reached);
                section.is_target |= target != next || goes_back || names_next;
                section.is_header |= target as usize <= index;
            }
        }
    }

    /// The section that follows in memory. The last follows itself.
    pub fn next(&self, index: usize) -> u32 {
        (index + 1..self.sections.len()).find(|&next| self.sections[next].is_reached).unwrap_or(index) as u32
    }

    /// The sections as text, for dumps.
    pub fn listing<'a>(&'a self, blocks: Listing<'a>) -> impl Display {
        SectionListing { layout: self, blocks }
    }
}

struct SectionListing<'a> {
    layout: &'a Layout,
    blocks: Listing<'a>,
}

impl Display for SectionListing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, section) in self.layout.sections.iter().enumerate().filter(|(_, section)| section.is_reached) {
            match section.block {
                Some(block) => {
                    writeln!(out, "b{index}: ; was b{block}")?;
                    self.blocks.write_body(block, out)?;
                }
                None => writeln!(out, "b{index}: ; an edge")?,
            }
            for step in &section.moves {
                let (name, Transfer { to, from }) = match step {
                    Move::Copy(transfer) => ("copy", transfer),
                    Move::Swap(transfer) => ("swap", transfer),
                };
                writeln!(out, "  {name} {}, {}", to.operand(), from.operand())?;
            }
            writeln!(out, "  {}", section.exit)?;
        }
        Ok(())
    }
}
