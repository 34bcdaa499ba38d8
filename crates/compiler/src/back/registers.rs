//! Orders the code and gives it registers. The two are decided together: the least pressure sets the occupancy, and
//! the scheduler spends the registers that this leaves free.

use super::allocate::{Allocation, Room};
use super::bundles::Bundles;
use super::graph::Graph;
use super::live::LiveOut;
use super::mir::{InstId, Mir};
use super::occupancy::Occupancy;
use super::ranges::Ranges;
use super::schedule::Schedule;
use super::spill::Spiller;
use super::vectors::Groups;
use super::{order, schedule, vectors};
use crate::error::{Error, ErrorKind, Result};
use neep_hw::Stage;

/// The 16-bit pieces of a vec4.
const PIECES: i32 = 8;
/// The pieces that spilling at first leaves for what it loads, and for gaps between vectors.
const FIRST_MARGIN: i32 = 12;
const SCHEDULES: usize = 3;
/// The most levels of occupancy that are given up to hide latency, and the share of stalls from which that is tried.
const WIDENINGS: usize = 3;
const STALLED_SHARE: u64 = 6;
/// Stalls are only estimates, and occupancy is certain, so a wider schedule must be clearly faster.
const LEAST_GAIN: f64 = 1.08;

pub struct Assignment {
    pub allocation: Allocation,
    /// The position of each block's exit.
    pub exits: Vec<u32>,
}

pub struct Task<'a> {
    pub stage: Stage,
    pub occupancy: &'a Occupancy,
    pub optimizes: bool,
}

pub fn assign(mir: &mut Mir, spiller: &mut Spiller, task: &Task<'_>) -> Result<Assignment> {
    let limit = task.occupancy.limit(mir.has_barrier());
    // Less than the best occupancy allows, since vectors leave gaps.
    let enough = PIECES * task.occupancy.round_up(1, limit) as i32 * 13 / 16;
    let mut margin = FIRST_MARGIN;
    loop {
        let groups = vectors::bind(mir);
        let budget = PIECES * limit as i32 - margin;
        let Some(live) = LiveOut::new(mir, spiller.has_run()) else {
            let ranges = Ranges::coarse(mir);
            spiller.note_overflow(ranges.peak_pressure(mir), budget);
            spiller.spill(mir, &ranges, budget);
            continue;
        };
        let graph = task.optimizes.then(|| Graph::new(mir, task.occupancy.gpu, task.stage));
        let pressure = order::lower_pressure(mir, graph.as_ref(), &live, enough);
        if pressure <= PIECES * limit as i32 {
            let target = task.occupancy.round_up((pressure as u32).div_ceil(PIECES as u32), limit);
            let mut trial =
                Trial { groups: &groups, live: &live, graph: graph.as_ref(), room: Room { target, limit }, pressure };
            if let Some(assignment) = trial.run(mir, task.occupancy) {
                return Ok(assignment);
            }
        }
        if margin > 2 * PIECES * limit as i32 {
            let message = format!("one instruction's operands need more than the {limit} registers that there are");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        spiller.note_overflow(pressure, budget);
        spiller.spill(mir, &Ranges::new(mir, &live), budget);
        margin *= 2;
    }
}

struct Trial<'a> {
    groups: &'a Groups,
    live: &'a LiveOut,
    graph: Option<&'a Graph>,
    room: Room,
    /// The least that any order needs.
    pressure: i32,
}

/// Swaps the order of all blocks with another.
fn exchange(mir: &mut Mir, mut order: &mut [InstId]) {
    for block in &mut mir.blocks {
        let own;
        (own, order) = order.split_at_mut(block.insts.len());
        block.insts.swap_with_slice(own);
    }
}

impl Trial<'_> {
    fn allocate(&self, mir: &Mir) -> Option<Assignment> {
        let ranges = Ranges::new(mir, self.live);
        let bundles = Bundles::new(mir, self.groups, &ranges);
        let allocation = Allocation::new(mir, &bundles, ranges.positions(), self.room)?;
        Some(Assignment { allocation, exits: ranges.exits })
    }

    fn budget(&self, registers: u32) -> i32 {
        let most = PIECES * registers as i32;
        (most - most / 16).max(self.pressure)
    }

    /// The schedule with the best throughput, which may raise the target. Where code waits, that is the fibers over their time.
    fn choose_schedule(&mut self, mir: &Mir, graph: &Graph, occupancy: &Occupancy) -> Schedule {
        let time = |cycles: u64, registers: u32| cycles as f64 / f64::from(occupancy.fibers(registers));
        let mut best = schedule::schedule(mir, graph, self.live, self.budget(self.room.target));
        for _ in 0..WIDENINGS {
            let Room { target, limit } = self.room;
            if !best.is_cramped || best.stalled * STALLED_SHARE < best.cycles || target >= limit {
                break;
            }
            // Code that mostly waits has much to gain, and skips a level.
            let step = if best.stalled * 2 > best.cycles { target / 2 } else { 1 };
            let wider = occupancy.round_up((target + step.max(1)).min(limit), limit);
            let other = schedule::schedule(mir, graph, self.live, self.budget(wider));
            if time(other.cycles, wider) * LEAST_GAIN >= time(best.cycles, target) {
                break;
            }
            (best, self.room.target) = (other, wider);
        }
        best
    }

    /// Vectors leave gaps, so a schedule that keeps to its budget may still not fit. Then the budget shrinks.
    fn run(&mut self, mir: &mut Mir, occupancy: &Occupancy) -> Option<Assignment> {
        let Some(graph) = self.graph else { return self.allocate(mir) };
        let mut chosen = Some(self.choose_schedule(mir, graph, occupancy));
        let (most, pressure) = (PIECES * self.room.target as i32, self.pressure);
        let mut budget = self.budget(self.room.target);
        let mut first = None;
        for _ in 0..SCHEDULES {
            let mut order = chosen.take().unwrap_or_else(|| schedule::schedule(mir, graph, self.live, budget)).order;
            exchange(mir, &mut order);
            let assignment = self.allocate(mir);
            let registers = assignment.as_ref().map_or(self.room.limit + 1, |it| it.allocation.registers);
            if registers <= self.room.target {
                return assignment;
            }
            exchange(mir, &mut order);
            first = first.or(assignment.map(|assignment| (assignment, order)));
            if budget <= pressure {
                break;
            }
            budget =
                (budget - (PIECES * (registers - self.room.target) as i32 - PIECES / 2).max(most / 16)).max(pressure);
        }
        let Some((assignment, mut order)) = first else { return self.allocate(mir) };
        exchange(mir, &mut order);
        Some(assignment)
    }
}
