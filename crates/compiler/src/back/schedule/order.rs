//! Puts each block in an order that needs few registers. That sets the occupancy, and the list scheduler then departs
//! from this *base order* only as far as the registers allow.
//!
//! The best order is NP-hard to find on a graph, so this is a greedy heuristic. It rebuilds a block from its end, and
//! lets an instruction sink to just above its first user if that adds little pressure. It tries several meanings of
//! "little", keeps an order only if its peak is lower, and touches only the blocks that set the shader's peak.

use super::graph::Graph;
use crate::back::liveness::{LiveOut, Pressure};
use crate::back::mir::{InstId, Mir};
use std::cmp::Reverse;

/// The most that an instruction may add to the pressure above it, and still sink. The last gives a depth-first order.
const SINKING_LIMITS: [i32; 3] = [-1, 0, i32::MAX];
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
}

/// Gives the shader's peak pressure, in 16-bit pieces. A block that is within `enough` stays as it is, and without a
/// graph they all do.
pub fn lower_pressure(mir: &mut Mir, graph: Option<&Graph>, live: &LiveOut, enough: i32) -> i32 {
    let mut pressure = Pressure::new(mir);
    // The blocks that may be reordered, each after its peak, and the peak of all that are settled.
    let mut candidates: Vec<(i32, usize)> = Vec::new();
    let mut settled_peak = 0;
    for (index, block) in mir.blocks.iter().enumerate() {
        pressure.start(mir, live, index);
        for &id in block.insts.iter().rev() {
            pressure.step_over(mir, id);
        }
        if pressure.peak > enough && graph.is_some() && index != Mir::INPUTS {
            candidates.push((pressure.peak, index));
        } else {
            settled_peak = settled_peak.max(pressure.peak);
        }
    }
    let Some(graph) = graph.filter(|_| !candidates.is_empty()) else { return settled_peak };

    // The worst block goes first: no other needs to get below what that one reaches.
    candidates.sort_unstable_by_key(|&candidate| Reverse(candidate));
    let waiting = vec![0; mir.insts.len()];
    let mut sorter = Sorter { graph, live, pressure, waiting, ready: Vec::new(), order: Vec::new() };
    for (mut peak, block) in candidates {
        for limit in SINKING_LIMITS {
            if peak > settled_peak.max(enough) && sorter.sort(mir, block, limit, peak) {
                peak = sorter.pressure.peak;
                std::mem::swap(&mut mir.blocks[block].insts, &mut sorter.order);
            }
        }
        settled_peak = settled_peak.max(peak);
    }
    settled_peak
}

impl Sorter<'_> {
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
        let live = LiveOut::new(&mir, true).unwrap();
        let graph = Graph::new(&mir, Stage::Compute);
        assert_eq!(lower_pressure(&mut mir, Some(&graph), &live, 20), 20);
        assert_eq!(lower_pressure(&mut mir, Some(&graph), &live, 0), 2);
        assert_eq!(lower_pressure(&mut mir, None, &live, 0), 2);
    }
}
