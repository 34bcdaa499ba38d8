//! Fits a shader into the register file: drives ordering, scheduling, allocation and spilling.
//!
//! They are decided together, because each limits the others:
//!
//! 1. The order with the least pressure sets the best occupancy that the shader can have.
//! 2. The scheduler spends the registers that this occupancy leaves free. Code that mostly waits may get more.
//! 3. Vectors leave gaps, so allocation may miss its target. Then the scheduler runs again with less.
//! 4. If even the base order does not fit, values are spilled and it all starts over.

use super::check::OrderCheck;
use super::liveness::{LiveOut, Ranges};
use super::mir::{InstId, Mir, PIECES_PER_VEC4};
use super::occupancy::Occupancy;
use super::regalloc::{Allocation, Groups, RegisterBudget, Spiller};
use super::schedule::{self, Graph, Schedule};
use super::settings::Settings;
use crate::debug::Pass;
use crate::error::{Error, ErrorKind, Result};

/// The pieces that spilling at first leaves for what it loads, and for gaps between vectors. Each round doubles it.
const FIRST_MARGIN: i32 = 12;
/// The most schedules that are tried for one target.
const SCHEDULES: usize = 3;
/// The most levels of occupancy that are given up to hide latency.
const WIDENINGS: usize = 3;
/// That is tried only if stalls take at least one part in so many of the time.
const STALLED_SHARE: u64 = 6;
/// Stalls are only estimates, and occupancy is certain, so a wider schedule must be clearly faster.
const LEAST_GAIN: f64 = 1.08;

fn pieces(registers: u32) -> i32 {
    PIECES_PER_VEC4 * registers as i32
}

/// The share of some registers that is taken to be lost to gaps between vectors, in pieces.
fn gaps(registers: u32) -> i32 {
    pieces(registers) / 16
}

/// Leaves the shader in its final order, with any spill code, and gives its registers.
pub fn fit(mir: &mut Mir, spiller: &mut Spiller, occupancy: &Occupancy, settings: &Settings<'_>) -> Result<Allocation> {
    let limit = occupancy.register_limit(mir.has_barrier());
    // Below this pressure the best occupancy is safe, even with wide gaps between vectors.
    let low_pressure = pieces(occupancy.round_up(1, limit)) * 13 / 16;
    if settings.debug.spill_all {
        spill(mir, spiller, &Ranges::coarse(mir), 0, settings);
    }
    let mut margin = FIRST_MARGIN;
    loop {
        let spill_budget = pieces(limit) - margin;
        // Binding inserts copies, so it comes before anything that counts instructions or registers.
        let groups = settings.timed(Pass::Allocate, || Groups::bind(mir));
        let Some(live) = settings.timed(Pass::Allocate, || LiveOut::new(mir, spiller.has_run())) else {
            // Far too much is live for exact liveness to be cheap, so most of it is spilled on an estimate.
            let ranges = Ranges::coarse(mir);
            spiller.note_overflow(ranges.peak_pressure(mir), spill_budget);
            spill(mir, spiller, &ranges, spill_budget, settings);
            continue;
        };
        let order_check = settings.validates.then(|| OrderCheck::new(mir));

        let orders = settings.runs(Pass::Order);
        let schedules = settings.runs(Pass::Schedule);
        let graph = (orders || schedules).then(|| settings.timed(Pass::Schedule, || Graph::new(mir, settings.stage)));
        let pressure = settings.timed(Pass::Order, || {
            schedule::lower_pressure(mir, graph.as_ref().filter(|_| orders), &live, low_pressure)
        });
        settings.dump(Pass::Order, || mir.listing().to_string());

        let mut allocation = None;
        if pressure <= pieces(limit) {
            // Registers are free up to the next step down in occupancy.
            let target = occupancy.round_up((pressure as u32).div_ceil(PIECES_PER_VEC4 as u32), limit);
            let budget = RegisterBudget { target, limit };
            let mut search = Search { settings, occupancy, groups: &groups, live: &live, budget, pressure };
            allocation = match &graph {
                Some(graph) if schedules => search.schedule_and_allocate(mir, graph),
                _ => search.allocate(mir),
            };
            log::debug!(
                "{}: {} scalars are live at once, which allows {target} registers; aiming for {} of at most {limit}",
                settings.stage.name(),
                (pressure + 1) / 2,
                search.budget.target,
            );
        }
        if let Some(check) = order_check {
            check.verify(mir).map_err(|message| Error::new(ErrorKind::Internal, message))?;
        }
        if let Some(allocation) = allocation {
            return Ok(allocation);
        }

        // By now all that can be spilled has been, and another round would change nothing.
        if margin > 2 * pieces(limit) {
            let message = format!("one instruction's operands need more than the {limit} registers that there are");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        spiller.note_overflow(pressure, spill_budget);
        spill(mir, spiller, &Ranges::new(mir, &live), spill_budget, settings);
        margin *= 2;
    }
}

fn spill(mir: &mut Mir, spiller: &mut Spiller, ranges: &Ranges, budget: i32, settings: &Settings<'_>) {
    settings.timed(Pass::Spill, || spiller.spill(mir, ranges, budget));
    settings.dump(Pass::Spill, || mir.listing().to_string());
    log::debug!("{}: {} values are spilled, to keep {} scalars", settings.stage.name(), spiller.count, budget / 2);
}

/// Exchanges the order of all blocks with another, so that doing it twice restores both.
fn swap_order(mir: &mut Mir, order: &mut [InstId]) {
    let mut start = 0;
    for block in &mut mir.blocks {
        let end = start + block.insts.len();
        block.insts.swap_with_slice(&mut order[start..end]);
        start = end;
    }
    debug_assert_eq!(start, order.len());
}

/// The search for a schedule that can be allocated, in a shader whose base order is within the limit.
struct Search<'a> {
    settings: &'a Settings<'a>,
    occupancy: &'a Occupancy,
    groups: &'a Groups,
    live: &'a LiveOut,
    budget: RegisterBudget,
    /// That of the base order, which no schedule has to go below.
    pressure: i32,
}

impl Search<'_> {
    fn allocate(&self, mir: &Mir) -> Option<Allocation> {
        let coalesces = self.settings.debug.runs(Pass::Coalesce);
        self.settings.timed(Pass::Allocate, || {
            Allocation::new(mir, self.groups, Ranges::new(mir, self.live), self.budget, coalesces)
        })
    }

    fn schedule(&self, mir: &Mir, graph: &Graph, allowed_pressure: i32) -> Schedule {
        debug_assert!(allowed_pressure >= self.pressure);
        self.settings.timed(Pass::Schedule, || schedule::schedule(mir, graph, self.live, allowed_pressure))
    }

    /// The pressure that the scheduler may reach if the code is to fit in `registers`.
    fn allowed_pressure(&self, registers: u32) -> i32 {
        (pieces(registers) - gaps(registers)).max(self.pressure)
    }

    /// The schedule with the best throughput, which may raise the target.
    fn fastest_schedule(&mut self, mir: &Mir, graph: &Graph) -> Schedule {
        // Where code waits, other fibers run, so its cost is its time over the fibers that a core holds.
        let occupancy = self.occupancy;
        let cost = |schedule: &Schedule, registers| schedule.cycles as f64 / f64::from(occupancy.fibers(registers));
        let mut best = self.schedule(mir, graph, self.allowed_pressure(self.budget.target));
        for _ in 0..WIDENINGS {
            let RegisterBudget { target, limit } = self.budget;
            let stalls_often = best.stalled * STALLED_SHARE >= best.cycles;
            if !best.is_register_limited || !stalls_often || target >= limit {
                break;
            }
            // Code that mostly waits has much to gain, and skips a level.
            let step = if best.stalled * 2 > best.cycles { (target / 2).max(1) } else { 1 };
            let wider_target = occupancy.round_up((target + step).min(limit), limit);
            let wider = self.schedule(mir, graph, self.allowed_pressure(wider_target));
            if cost(&wider, wider_target) * LEAST_GAIN >= cost(&best, target) {
                break;
            }
            best = wider;
            self.budget.target = wider_target;
        }
        best
    }

    /// Takes the first schedule that meets the target, or else the first within the limit, or else the base order.
    fn schedule_and_allocate(&mut self, mir: &mut Mir, graph: &Graph) -> Option<Allocation> {
        let mut order = self.fastest_schedule(mir, graph).order;
        let RegisterBudget { target, limit } = self.budget;
        let mut allowed_pressure = self.allowed_pressure(target);
        let mut fallback = None;
        for attempt in 1..=SCHEDULES {
            swap_order(mir, &mut order);
            let allocation = self.allocate(mir);
            // A failure counts as the smallest miss that it can be.
            let registers = allocation.as_ref().map_or(limit + 1, |allocation| allocation.registers);
            if registers <= target {
                return allocation;
            }
            // The scheduler always starts from the base order.
            swap_order(mir, &mut order);
            if fallback.is_none() {
                fallback = allocation.map(|allocation| (allocation, order));
            }
            if attempt == SCHEDULES || allowed_pressure <= self.pressure {
                break;
            }
            // On average, the last vec4 was half used.
            let excess = pieces(registers - target) - PIECES_PER_VEC4 / 2;
            allowed_pressure = (allowed_pressure - excess.max(gaps(target))).max(self.pressure);
            order = self.schedule(mir, graph, allowed_pressure).order;
        }
        let Some((allocation, mut order)) = fallback else { return self.allocate(mir) };
        swap_order(mir, &mut order);
        Some(allocation)
    }
}
