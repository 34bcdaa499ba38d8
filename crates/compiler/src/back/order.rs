//! Puts each block in an order that needs few registers. That sets the occupancy, and the scheduler then departs from
//! the order only as far as the registers allow.

use super::graph::Graph;
use super::live::LiveOut;
use super::mir::{InstId, Mir};
use super::pressure::Pressure;

/// The most that an instruction may add to the pressure above it, and still sink to its first user.
/// The last is a depth-first order.
const SINKING_LIMITS: [i32; 3] = [-1, 0, i32::MAX];

struct Sorter<'a> {
    graph: &'a Graph,
    live: &'a LiveOut,
    pressure: Pressure,
    /// For each instruction, the successors that are still to be placed.
    waiting: Vec<u32>,
    ready: Vec<InstId>,
    order: Vec<InstId>,
}

/// Gives the highest pressure, in 16-bit pieces. A block that is within `enough` stays as it is.
pub fn lower_pressure(mir: &mut Mir, graph: Option<&Graph>, live: &LiveOut, enough: i32) -> i32 {
    let mut pressure = Pressure::new(mir);
    let mut peaks: Vec<(i32, usize)> = Vec::new();
    let mut highest = 0;
    for (index, block) in mir.blocks.iter().enumerate() {
        pressure.start(mir, live, index);
        block.insts.iter().rev().for_each(|&id| pressure.pass(mir, id));
        if pressure.peak > enough && graph.is_some() && index > 0 {
            peaks.push((pressure.peak, index));
        } else {
            highest = highest.max(pressure.peak);
        }
    }
    let Some(graph) = graph.filter(|_| !peaks.is_empty()) else { return highest };
    peaks.sort_unstable_by_key(|&peak| std::cmp::Reverse(peak));
    let waiting = vec![0; mir.insts.len()];
    let mut sorter = Sorter { graph, live, pressure, waiting, ready: Vec::new(), order: Vec::new() };
    for (mut peak, block) in peaks {
        for limit in SINKING_LIMITS {
            if peak > highest.max(enough) && sorter.sort(mir, block, limit, peak) {
                peak = sorter.pressure.peak;
                std::mem::swap(&mut mir.blocks[block].insts, &mut sorter.order);
            }
        }
        highest = highest.max(peak);
    }
    highest
}

impl Sorter<'_> {
    /// Builds an order from the end of the block. Gives whether its pressure stays below `to_beat`.
    fn sort(&mut self, mir: &Mir, block: usize, limit: i32, to_beat: i32) -> bool {
        const PLACED: u32 = u32::MAX;
        let insts = &mir.blocks[block].insts;
        insts.iter().for_each(|&id| self.waiting[id.index()] = self.graph.node(id).successors);
        self.pressure.start(mir, self.live, block);
        self.order.clear();
        self.ready.clear();
        for &root in insts.iter().rev() {
            let mut next = Some(root).filter(|root| self.waiting[root.index()] != PLACED);
            while let Some(id) = next {
                self.waiting[id.index()] = PLACED;
                self.order.push(id);
                self.pressure.pass(mir, id);
                if self.pressure.peak >= to_beat {
                    return false;
                }
                let known = self.ready.len();
                for earlier in self.graph.before(id) {
                    self.waiting[earlier.index()] -= 1;
                    self.ready.extend((self.waiting[earlier.index()] == 0).then_some(earlier));
                }
                // What frees the most registers goes closest to its user.
                self.ready[known..].sort_by_key(|&earlier| -self.pressure.change(mir, earlier));
                next = std::iter::from_fn(|| self.ready.pop()).find(|&id| self.pressure.change(mir, id) <= limit);
            }
        }
        self.order.reverse();
        self.pressure.peak < to_beat
    }
}
