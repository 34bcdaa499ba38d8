//! The blocks as they will stand in memory: with the copies for phis, and without blocks that only jump.

use super::copies::{Step, Transfer, sequence};
use super::mir::{Class, Exit, Mir, Reg, Test};
use super::registers::Assignment;
use std::ops::Range;

pub struct Section {
    /// The block whose instructions it starts with, unless it only stands on an edge.
    pub block: Option<usize>,
    pub steps: Vec<Step>,
    /// Its targets are sections. It is never `Leave`.
    pub exit: Exit,
    pub line: u32,
    is_empty: bool,
    pub is_reached: bool,
    /// A branch leads here, from anywhere but the section before.
    pub is_target: bool,
    pub is_header: bool,
}

pub struct Layout {
    pub sections: Vec<Section>,
    pub branch_stack: u32,
}

struct ForwardEdge {
    source: usize,
    target: usize,
    /// The first section that may run while fibers that took the edge wait: the header of the outermost loop that it
    /// leaves, or else its source.
    waits_from: usize,
    splits: bool,
}

pub fn piece(mir: &Mir, assignment: &Assignment, reg: Reg) -> u16 {
    u16::from(assignment.allocation.number(reg)) << u16::from(mir.class(reg) != Class::Half)
}

/// The moves that an edge needs, and whether their destinations are free before the branch too.
fn edge_steps(mir: &Mir, assignment: &Assignment, from: usize, to: u32) -> (Vec<Step>, bool) {
    let (mut transfers, mut is_harmless) = (Vec::new(), true);
    for phi in &mir.blocks[to as usize].phis {
        let Some(arg) = phi.arg_from(from) else { continue };
        let ([to, from_piece], class) = ([phi.dst, arg].map(|reg| piece(mir, assignment, reg)), mir.class(arg));
        if to != from_piece {
            transfers.push(Transfer { to, from: from_piece, is_half: class == Class::Half });
            is_harmless &= assignment.allocation.is_free(phi.dst, class, assignment.exits[from]);
        }
    }
    (if transfers.is_empty() { Vec::new() } else { sequence(transfers) }, is_harmless)
}

impl Section {
    fn splits(&self) -> bool {
        matches!(self.exit, Exit::Branch { splits: true, .. })
    }

    fn new(block: Option<usize>, steps: Vec<Step>, exit: Exit, line: u32) -> Self {
        let is_empty = steps.is_empty();
        Self { block, steps, exit, line, is_empty, is_reached: false, is_target: false, is_header: false }
    }
}

impl Layout {
    pub fn new(mir: &Mir, assignment: &Assignment) -> Self {
        let mut this = Self { sections: Self::split_edges(mir, assignment), branch_stack: 0 };
        this.thread_jumps();
        this.mark_targets();
        this.branch_stack = this.count_parked();
        this
    }

    fn split_edges(mir: &Mir, assignment: &Assignment) -> Vec<Section> {
        // Until all are numbered, a target is a block, or this bit and a section.
        const SECTION: u32 = 1 << 31;
        let mut sections: Vec<Section> = Vec::with_capacity(mir.blocks.len());
        let mut numbers = Vec::with_capacity(mir.blocks.len());
        for (index, block) in mir.blocks.iter().enumerate() {
            let own = sections.len();
            numbers.push(own as u32);
            let exit = if block.exit == Exit::Leave { Exit::Jump(mir.blocks.len() as u32 - 1) } else { block.exit };
            sections.push(Section::new(Some(index), Vec::new(), exit, block.line));
            // The edge that goes furthest is laid first, so that the other can fall into its target.
            let sides =
                if matches!(exit.successors(), &[first, _] if first as usize == index + 1) { [1, 0] } else { [0, 1] };
            for side in sides.into_iter().filter(|&side| side < exit.successors().len()) {
                let target = exit.successors()[side];
                let (steps, is_harmless) = edge_steps(mir, assignment, index, target);
                if matches!(exit, Exit::Jump(_)) || (is_harmless && sections[own].steps.is_empty()) {
                    sections[own].steps = steps;
                } else if !steps.is_empty() {
                    sections[own].exit.successors_mut()[side] = SECTION | sections.len() as u32;
                    sections.push(Section::new(None, steps, Exit::Jump(target), block.line));
                }
            }
            let is_idle = |&id| {
                mir.as_copy(id).is_some_and(|(to, from)| piece(mir, assignment, to) == piece(mir, assignment, from))
            };
            sections[own].is_empty =
                sections[own].steps.is_empty() && index != Mir::PREAMBLE && block.insts.iter().all(is_idle);
        }
        for target in sections.iter_mut().flat_map(|section| section.exit.successors_mut()) {
            *target = if *target & SECTION != 0 { *target & !SECTION } else { numbers[*target as usize] };
        }
        sections
    }

    /// Only forward jumps are threaded: a loop keeps one backward branch, where its fibers meet again.
    fn thread_jumps(&mut self) {
        let mut destinations: Vec<u32> = (0..self.sections.len() as u32).collect();
        for (index, section) in self.sections.iter().enumerate().rev() {
            if let Exit::Jump(target) = section.exit
                && section.is_empty
                && target as usize > index
            {
                destinations[index] = destinations[target as usize];
            }
        }
        let mut entries = vec![0u32; self.sections.len()];
        entries[0] = 1;
        for (index, section) in self.sections.iter_mut().enumerate() {
            section.exit.successors_mut().iter_mut().for_each(|target| *target = destinations[*target as usize]);
            if let Exit::Branch { targets: [first, second], .. } = section.exit
                && first == second
            {
                section.exit = Exit::Jump(first);
            }
            section.is_reached = entries[index] > 0;
            if section.is_reached {
                section.exit.successors().iter().for_each(|&target| entries[target as usize] += 1);
            }
        }
        let last = self.sections.len() - 1;
        self.sections[last].is_reached = true;
        self.merge_latches(&entries);
    }

    /// A branch to a backward jump that directly follows it, and that nothing else reaches, goes back itself.
    fn merge_latches(&mut self, entries: &[u32]) {
        let mut previous = 0;
        for (index, &entry_count) in entries.iter().enumerate().skip(1) {
            let Section { exit, is_empty, is_reached, .. } = self.sections[index];
            if let (Exit::Jump(header), Exit::Branch { test: Test::Predicate(..), targets, .. }) =
                (exit, &mut self.sections[previous].exit)
                && let Some(target) = targets.iter_mut().find(|target| **target as usize == index)
                && is_empty
                && entry_count == 1
            {
                *target = header;
                self.sections[index].is_reached = false;
            } else if is_reached {
                previous = index;
            }
        }
    }

    /// The section that follows in memory.
    pub fn next(&self, index: usize) -> u32 {
        (index + 1..self.sections.len()).find(|&next| self.sections[next].is_reached).unwrap_or(index) as u32
    }

    fn mark_targets(&mut self) {
        for index in 0..self.sections.len() {
            let Section { exit, is_reached, .. } = self.sections[index];
            let next = if is_reached { self.next(index) } else { continue };
            // Fibers wait after a backward branch, and `getone` names its second target wherever it is.
            let names_all = exit.successors().iter().any(|&target| target as usize <= index)
                || matches!(exit, Exit::Branch { test: Test::FallsThrough(_), targets, .. } if targets[0] != next);
            for &target in exit.successors() {
                self.sections[target as usize].is_target |= target != next || names_all;
                self.sections[target as usize].is_header |= target as usize <= index;
            }
        }
    }

    fn reached(&self) -> impl Iterator<Item = (usize, &Section)> {
        self.sections.iter().enumerate().filter(|(_, section)| section.is_reached)
    }

    /// The forward edges, sorted by target.
    fn forward_edges(&self) -> Vec<ForwardEdge> {
        let mut latches = vec![None; self.sections.len()];
        for (index, section) in self.reached() {
            let headers = section.exit.successors().iter().filter(|&&target| target as usize <= index);
            headers.for_each(|&header| latches[header as usize] = Some(index));
        }
        let mut edges = Vec::new();
        // The header and the latch of each loop around the section, outermost first.
        let mut loops: Vec<(usize, usize)> = Vec::new();
        for (source, section) in self.reached() {
            while loops.pop_if(|&mut (_, latch)| latch < source).is_some() {}
            loops.extend(latches[source].map(|latch| (source, latch)));
            let targets = section.exit.successors().iter().map(|&target| target as usize);
            for target in targets.filter(|&target| target > source && self.sections[target].is_target) {
                let outermost_left = loops.get(loops.partition_point(|&(_, latch)| latch >= target));
                let waits_from = outermost_left.map_or(source, |&(header, _)| header);
                edges.push(ForwardEdge { target, source, waits_from, splits: section.splits() });
            }
        }
        edges.sort_unstable_by_key(|edge| edge.target);
        edges
    }

    /// A bound on the addresses at which fibers are parked at one time.
    ///
    /// Fibers are parked at a target by a branch that splits the wave, or by any branch that jumps over parked fibers.
    fn count_parked(&self) -> u32 {
        if !self.reached().any(|(_, section)| section.splits()) {
            return 0;
        }
        // The runs of sections during which fibers may be parked at the targets so far: disjoint, and in order.
        let mut waits: Vec<Range<usize>> = Vec::new();
        let mut changes = vec![0i32; self.sections.len()];
        for edges in self.forward_edges().chunk_by(|first, second| first.target == second.target) {
            let jumps_over_parked = |source: usize| {
                let run = waits.get(waits.partition_point(|run| run.end <= source));
                run.is_some_and(|run| run.contains(&source))
            };
            let parking = edges.iter().filter(|edge| edge.splits || jumps_over_parked(edge.source));
            let Some(mut start) = parking.map(|edge| edge.waits_from).min() else { continue };
            let target = edges[0].target;
            changes[start] += 1;
            changes[target] -= 1;
            while let Some(overlapped) = waits.pop_if(|run| run.end >= start) {
                start = start.min(overlapped.start);
            }
            waits.push(start..target);
        }
        let depths = changes.iter().scan(0, |depth, change| {
            *depth += change;
            Some(*depth)
        });
        depths.max().unwrap_or(0).max(1) as u32
    }
}
