//! Puts each block in an order that needs few registers. That sets the occupancy, and the list scheduler then departs
//! from this *base order* only as far as the registers allow.
//!
//! The best order is NP-hard to find on a graph, so this is a greedy heuristic. It rebuilds a block from its end, and
//! lets an instruction sink to just above its first user if that adds little pressure. It tries several meanings of
//! "little", and keeps an order only if its peak is lower. Then it raises what frees registers, and sinks again. It
//! touches only the blocks that set the shader's peak.

use super::graph::Graph;
use super::profile::Profile;
use crate::back::liveness::{LiveOut, Pressure};
use crate::back::mir::{InstId, Mir, Role};
use std::cmp::Reverse;
use std::ops::RangeInclusive;

/// The most that an instruction may add to the pressure above it, and still sink. The last gives a depth-first order.
const SINKING_LIMITS: [i32; 4] = [-1, 0, 2, i32::MAX];
/// An instruction is raised by at most so many places, and so many are considered. This keeps the time linear.
const REACH: u32 = 256;
const MOST_CANDIDATES: usize = 24;
/// Raising makes tables for the whole shader, so only the worst blocks get it.
const MOST_RAISED_BLOCKS: u32 = 8;
/// Stands in place of a count of successors.
const PLACED: u32 = u32::MAX;

struct Sorter<'a> {
    graph: &'a Graph,
    live: &'a LiveOut,
    pressure: Pressure,
    /// For each instruction, the successors that are still to be placed.
    waiting: Vec<u32>,
    /// A stack of the instructions whose successors are all placed.
    ready: Vec<InstId>,
    order: Vec<InstId>,
    raises_left: u32,
}

/// The highest pressure in each block, in 16-bit pieces.
pub struct Peaks(Vec<i32>);

impl Peaks {
    pub fn new(mir: &Mir, live: &LiveOut) -> Self {
        let mut pressure = Pressure::new(mir);
        Self((0..mir.blocks.len()).map(|block| pressure.peak_of(mir, live, block)).collect())
    }

    pub fn highest(&self) -> i32 {
        self.0.iter().copied().max().unwrap_or(0)
    }

    pub fn of(&self, blocks: RangeInclusive<usize>) -> &[i32] {
        &self.0[blocks]
    }

    pub fn raise(&mut self, blocks: RangeInclusive<usize>, pieces: i32) {
        self.0[blocks].iter_mut().for_each(|peak| *peak += pieces);
    }

    /// Reorders the blocks whose peaks are above `enough`.
    pub fn lower(&mut self, mir: &mut Mir, graph: &Graph, live: &LiveOut, enough: i32) {
        let mut blocks: Vec<usize> = (Mir::PREAMBLE..self.0.len()).filter(|&block| self.0[block] > enough).collect();
        if blocks.is_empty() {
            return;
        }
        // The worst block goes first: no other needs to get below what that one reaches.
        blocks.sort_unstable_by_key(|&block| Reverse((self.0[block], block)));
        let pressure = Pressure::new(mir);
        let waiting = vec![0; mir.insts.len()];
        let mut sorter = Sorter {
            graph,
            live,
            pressure,
            waiting,
            ready: Vec::new(),
            order: Vec::new(),
            raises_left: MOST_RAISED_BLOCKS,
        };
        let mut settled_peak = self.0[Mir::INPUTS].max(enough);
        for block in blocks {
            self.0[block] = sorter.lower(mir, block, self.0[block], settled_peak);
            settled_peak = settled_peak.max(self.0[block]);
        }
    }
}

impl Sorter<'_> {
    /// Reorders a block until its `peak` is no more than `enough`, as far as it can. Gives the new peak.
    fn lower(&mut self, mir: &mut Mir, block: usize, peak: i32, enough: i32) -> i32 {
        let mut peak = self.sink(mir, block, peak, enough);
        if peak > enough && self.raises_left > 0 {
            self.raises_left -= 1;
            self.raise(mir, block);
            std::mem::swap(&mut mir.blocks[block].insts, &mut self.order);
            peak = self.pressure.peak_of(mir, self.live, block);
            peak = self.sink(mir, block, peak, enough);
        }
        peak
    }

    fn sink(&mut self, mir: &mut Mir, block: usize, mut peak: i32, enough: i32) -> i32 {
        for limit in SINKING_LIMITS {
            if peak > enough && self.sort(mir, block, limit, peak) {
                peak = self.pressure.peak;
                std::mem::swap(&mut mir.blocks[block].insts, &mut self.order);
            }
        }
        peak
    }

    /// Builds an order from the end of the block. Gives whether its pressure stays below `to_beat`.
    fn sort(&mut self, mir: &Mir, block: usize, limit: i32, to_beat: i32) -> bool {
        let insts = &mir.blocks[block].insts;
        for &id in insts {
            self.waiting[id.index()] = self.graph.node(id).successors;
        }
        self.pressure.start(mir, self.live, block);
        self.order.clear();
        self.ready.clear();
        // What has not sunk keeps its place in the old order.
        for &root in insts.iter().rev() {
            if self.waiting[root.index()] == PLACED {
                continue;
            }
            let mut next = Some(root);
            while let Some(id) = next {
                self.place(mir, id);
                // The peak can only rise, so a losing order is given up at once.
                if self.pressure.peak >= to_beat {
                    return false;
                }
                self.release_predecessors(mir, id);
                next = self.next_to_sink(mir, limit);
            }
        }
        debug_assert_eq!(self.order.len(), insts.len());
        self.order.reverse();
        self.pressure.peak < to_beat
    }

    /// Builds an order from the start of the block, in which what adds no pressure goes as soon as it can.
    fn raise(&mut self, mir: &Mir, block: usize) {
        let insts = &mir.blocks[block].insts;
        let mut profile = Profile::new(mir, self.live);
        profile.draw(block, insts);
        for &id in insts {
            self.waiting[id.index()] = self.graph.node(id).predecessors;
        }
        self.order.clear();
        self.ready.clear();
        while let Some(&first) = insts.get(profile.first as usize) {
            let is_free = |&id: &InstId| profile.growth(id) <= 0 && profile.rank(id) < profile.first + REACH;
            let id = self.ready.iter().rev().take(MOST_CANDIDATES).copied().find(is_free).unwrap_or(first);
            if let Some(index) = self.ready.iter().rposition(|&other| other == id) {
                self.ready.remove(index);
            }
            profile.issue(id, insts);
            self.order.push(id);
            for later in self.graph.successors(id) {
                self.waiting[later.index()] -= 1;
                if self.waiting[later.index()] == 0 && mir[later].role == Role::Code {
                    self.ready.push(later);
                }
            }
            let excess = self.ready.len().saturating_sub(MOST_CANDIDATES);
            self.ready.drain(..excess);
        }
    }

    fn place(&mut self, mir: &Mir, id: InstId) {
        debug_assert_eq!(self.waiting[id.index()], 0, "an instruction goes above all its successors");
        self.waiting[id.index()] = PLACED;
        self.order.push(id);
        self.pressure.step_over(mir, id);
    }

    fn release_predecessors(&mut self, mir: &Mir, id: InstId) {
        let first_new = self.ready.len();
        for earlier in self.graph.predecessors(id) {
            self.waiting[earlier.index()] -= 1;
            if self.waiting[earlier.index()] == 0 {
                self.ready.push(earlier);
            }
        }
        // What frees the most registers goes closest to its user.
        self.ready[first_new..].sort_by_key(|&earlier| Reverse(self.pressure.change(mir, earlier)));
    }

    fn next_to_sink(&mut self, mir: &Mir, limit: i32) -> Option<InstId> {
        while let Some(id) = self.ready.pop() {
            // One that is passed over is not lost: it comes up as a root at its old place.
            if self.pressure.change(mir, id) <= limit {
                return Some(id);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::build::Builder;
    use neep_hw::Stage;

    #[test]
    fn values_sink_to_their_users() {
        let mut builder = Builder::new(1);
        let values: Vec<_> = (0..10).map(|_| builder.compute(&[])).collect();
        for value in values {
            builder.store(value);
        }
        let mut mir = builder.finish();
        let live = LiveOut::new(&mir);
        let graph = Graph::new(&mir, Stage::Compute);
        let mut peaks = Peaks::new(&mir, &live);
        peaks.lower(&mut mir, &graph, &live, 20);
        assert_eq!(peaks.highest(), 20);
        peaks.lower(&mut mir, &graph, &live, 0);
        assert_eq!(peaks.highest(), 2);
        assert_eq!(Peaks::new(&mir, &live).highest(), 2);
    }
}
