//! Orders the code and gives it registers. The two are decided together: the least pressure sets the occupancy, and
//! the scheduler spends the registers that this leaves free.

use super::allocate::{Allocation, Room};
use super::bundles::Bundles;
use super::graph::Graph;
use super::live::LiveOut;
use super::mir::{InstId, Mir};
use super::occupancy::Occupancy;
use super::ranges::Ranges;
use super::spill::Spiller;
use super::vectors::Groups;
use super::{order, schedule, vectors};
use crate::error::{Error, ErrorKind, Result};
use neep_isa::{Opcode, Stage};

/// The 16-bit pieces of a vec4.
const PIECES: i32 = 8;
/// The pieces that spilling at first leaves for what it loads, and for gaps between vectors.
const FIRST_MARGIN: i32 = 12;
const SCHEDULES: usize = 3;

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
    let limit = task.occupancy.limit(mir.insts.iter().any(|inst| inst.code.opcode == Opcode::Bar));
    let enough = PIECES * task.occupancy.round_up(1, limit) as i32;
    let mut margin = FIRST_MARGIN;
    loop {
        let groups = vectors::bind(mir);
        let live = LiveOut::new(mir);
        let graph = task.optimizes.then(|| Graph::new(mir, task.stage));
        let pressure = order::lower_pressure(mir, graph.as_ref(), &live, enough);
        if pressure <= PIECES * limit as i32 {
            let target = task.occupancy.round_up((pressure as u32).div_ceil(PIECES as u32), limit);
            let trial = Trial { groups: &groups, live: &live, graph: graph.as_ref(), room: Room { target, limit } };
            if let Some(assignment) = trial.run(mir, pressure) {
                return Ok(assignment);
            }
        }
        if margin > 2 * PIECES * limit as i32 {
            let message = format!("one instruction's operands need more than the {limit} registers that there are");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        spiller.spill(mir, &Ranges::new(mir, &live), PIECES * limit as i32 - margin);
        margin *= 2;
    }
}

struct Trial<'a> {
    groups: &'a Groups,
    live: &'a LiveOut,
    graph: Option<&'a Graph>,
    room: Room,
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

    /// Vectors leave gaps, so a schedule that keeps to its budget may still not fit. Then the budget shrinks.
    fn run(&self, mir: &mut Mir, pressure: i32) -> Option<Assignment> {
        let Some(graph) = self.graph else { return self.allocate(mir) };
        let most = PIECES * self.room.target as i32;
        let mut budget = (most - most / 16).max(pressure);
        let mut first = None;
        for _ in 0..SCHEDULES {
            let mut order = schedule::schedule(mir, graph, self.live, budget);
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
