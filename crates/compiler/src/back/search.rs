//! Searches for an order of the code as it is, and for its registers.
//!
//! They are decided together, because each limits the other:
//!
//! 1. The order with the least pressure sets the best occupancy that the shader can have.
//! 2. Code that mostly waits for loads gives some of that up, if an estimate says that larger batches repay it.
//! 3. The scheduler spends the registers that the chosen occupancy leaves free. If it often lacks one, it tries the
//!    next levels too.
//! 4. Vectors leave gaps, so allocation may miss its target. Then the scheduler runs again with less, and if that does
//!    not help, with all of the level that was reached.

use super::liveness::{LiveOut, Ranges};
use super::mir::{Class, Mir, PIECES_PER_VEC4};
use super::occupancy::Occupancy;
use super::regalloc::{Allocation, Groups, HALF_REGISTERS, RegisterBudget};
use super::schedule::{self, Demand, Graph, Peaks, Schedule};
use super::settings::Settings;
use super::tradeoff::{Level, Tradeoff};
use crate::debug::Pass;

/// The most schedules that are tried for one target.
const SCHEDULES: usize = 3;
/// The half registers that are taken to be lost to gaps between vectors.
const HALF_GAPS: i32 = 4;
/// The search for a better occupancy ends after so many levels that were no better.
const MOST_LOSSES: usize = 5;
/// A schedule that has missed its target may be held to so many pieces below the peak of the base order. That keeps the
/// peak short, and so leaves vectors some room.
const MOST_UNDERCUT: i32 = 4;
/// Many sync flags cost nothing, so an allocation's estimated delay means little below this.
const LEAST_TELLING_DELAY: u64 = 50;

pub fn pieces(registers: u32) -> i32 {
    PIECES_PER_VEC4 * registers as i32
}

/// The share of some registers that is taken to be lost to gaps between vectors, in pieces.
fn gaps(registers: u32) -> i32 {
    pieces(registers) / 32
}

/// An order that has its registers.
pub struct Fitted {
    pub allocation: Allocation,
    /// The estimated slots of the main code. There is no estimate if any of that has only its base order.
    pub time: Option<u64>,
}

/// What must change before a shader fits.
pub enum Remedy {
    Spill,
    /// The preamble's vectors take more registers than the main code is to have.
    SplitStores,
}

/// The search for an order that can be allocated as the code is.
pub struct Search<'a> {
    settings: &'a Settings<'a>,
    occupancy: &'a Occupancy,
    tradeoff: Tradeoff<'a>,
    groups: Groups,
    pub live: LiveOut,
    budget: RegisterBudget,
    /// The peak of the base order.
    pub pressure: i32,
    /// Above this, the half registers might run out, however many full ones there are.
    most_pressure: i32,
}

impl<'a> Search<'a> {
    /// `limit` is the most vec4 that the shader may take.
    pub fn new(mir: &mut Mir, limit: u32, occupancy: &'a Occupancy, settings: &'a Settings<'a>) -> Self {
        // Binding inserts copies, so it comes before anything that counts instructions or registers.
        let groups = settings.timed(Pass::Allocate, || Groups::bind(mir));
        Self {
            settings,
            occupancy,
            tradeoff: Tradeoff::new(settings.stage, occupancy),
            groups,
            live: settings.timed(Pass::Allocate, || LiveOut::new(mir)),
            budget: RegisterBudget { target: limit, limit },
            pressure: 0,
            most_pressure: 0,
        }
    }

    pub fn run(&mut self, mir: &mut Mir) -> Result<Fitted, Remedy> {
        let settings = self.settings;
        let schedules = settings.runs(Pass::Schedule);
        let needs_graph = schedules || settings.runs(Pass::Order);
        let graph = needs_graph.then(|| settings.timed(Pass::Schedule, || Graph::new(mir, settings.stage)));
        let mut peaks = settings.timed(Pass::Order, || self.find_base_order(mir, graph.as_ref()));
        settings.dump(Pass::Order, || mir.listing().to_string());
        self.pressure = peaks.highest();
        if self.pressure > pieces(self.budget.limit) {
            return Err(Remedy::Spill);
        }
        self.budget.target = self.registers_for(self.pressure);
        let Some(mut graph) = graph.filter(|_| schedules) else { return self.allocate_base_order(mir) };
        let main_pressure = peaks.of(Mir::MAIN..=mir.blocks.len() - 1).iter().copied().max().unwrap_or(0);
        if main_pressure < self.pressure
            && self.registers_for(main_pressure) < self.budget.target
            && schedule::has_vector_stores(mir)
        {
            return Err(Remedy::SplitStores);
        }

        self.most_pressure = self.pressure_within_halves(mir);
        settings.timed(Pass::Schedule, || self.widen_for_loads(mir, &graph));
        log::debug!(
            "{}: {} scalars are live at once; aiming for {} registers of at most {}",
            settings.stage.name(),
            (self.pressure + 1) / 2,
            self.budget.target,
            self.budget.limit,
        );
        if settings.runs(Pass::FillSlots) {
            settings.timed(Pass::FillSlots, || self.hoist(mir, &mut graph, &mut peaks));
            settings.dump(Pass::FillSlots, || mir.listing().to_string());
        }
        self.schedule_and_allocate(mir, &graph)
    }

    fn find_base_order(&self, mir: &mut Mir, graph: Option<&Graph>) -> Peaks {
        let mut peaks = Peaks::new(mir, &self.live);
        if let Some(graph) = graph.filter(|_| self.settings.runs(Pass::Order)) {
            // Below this pressure the best occupancy is safe, even with a gap between vectors.
            let enough = pieces(self.registers_for(0)) * 15 / 16;
            peaks.lower(mir, graph, &self.live, enough);
        }
        peaks
    }

    /// Registers are free up to the next step down in occupancy.
    fn registers_for(&self, pressure: i32) -> u32 {
        self.occupancy.round_up((pressure as u32).div_ceil(PIECES_PER_VEC4 as u32).max(1), self.budget.limit)
    }

    /// A pressure that leaves the half registers enough, even if all that scheduling adds are halves.
    fn pressure_within_halves(&self, mir: &Mir) -> i32 {
        let most = pieces(self.budget.limit);
        let halves = mir.classes.iter().filter(|&&class| class == Class::Half).count();
        if halves as i32 <= HALF_REGISTERS - HALF_GAPS {
            return most;
        }
        let half_pressure = Ranges::new(mir, &self.live).peak_pressure(mir, |class| class == Class::Half);
        // Where few of the live values are halves, few of the added ones will be.
        if 4 * half_pressure < self.pressure {
            most
        } else {
            self.pressure + HALF_REGISTERS - HALF_GAPS - half_pressure
        }
    }

    /// The pressure that the scheduler may reach if the code is to fit in `registers`.
    fn allowed_pressure(&self, registers: u32) -> i32 {
        (pieces(registers) - gaps(registers)).min(self.most_pressure).max(self.pressure)
    }

    /// Raises the target as far as larger batches of loads repay the lost occupancy.
    fn widen_for_loads(&mut self, mir: &Mir, graph: &Graph) {
        let Some(mut demand) = Demand::new(mir, graph, &self.live) else { return };
        let mut registers = self.budget.target;
        let mut levels: Vec<Level> = Vec::new();
        let mut cheapest = 0;
        loop {
            let estimate = demand.estimate(self.allowed_pressure(registers));
            let level = Level { registers, time: estimate.time };
            if levels.get(cheapest).is_some_and(|&earlier| self.tradeoff.is_cheaper(level, earlier)) {
                cheapest = levels.len();
            }
            levels.push(level);
            let is_hopeful = estimate.is_register_limited && levels.len() <= cheapest + MOST_LOSSES;
            let Some(more) = self.next_level(registers).filter(|_| is_hopeful) else { break };
            registers = more;
        }
        let cheapest = levels[cheapest];
        self.budget.target =
            levels.into_iter().find(|&level| self.tradeoff.tolerates(level, cheapest)).unwrap_or(cheapest).registers;
    }

    /// The most registers of the next lower occupancy.
    fn next_level(&self, registers: u32) -> Option<u32> {
        (registers < self.budget.limit).then(|| self.occupancy.round_up(registers + 1, self.budget.limit))
    }

    fn schedule(&self, mir: &Mir, graph: &Graph, pressure: i32) -> Schedule {
        self.settings.timed(Pass::Schedule, || schedule::schedule(mir, graph, &self.live, pressure))
    }

    /// Schedules for the target, and raises that while the schedule lacks registers and more repay themselves.
    fn widen_for_arithmetic(&mut self, mir: &Mir, graph: &Graph) -> Schedule {
        let mut schedule = self.schedule(mir, graph, self.allowed_pressure(self.budget.target));
        let mut tried = self.budget.target;
        let mut failed_levels = 0;
        while schedule.time.lacks_registers()
            && failed_levels < self.tradeoff.most_failed_levels
            && let Some(registers) = self.next_level(tried)
        {
            let level = Level { registers: self.budget.target, time: schedule.time.total };
            let tradeoff = self.tradeoff.for_schedule(schedule.time);
            let at_best = Level { registers, time: level.time - schedule.time.lost_to_registers() };
            if !tradeoff.repays(at_best, level) {
                break;
            }
            let wider = self.schedule(mir, graph, self.allowed_pressure(registers));
            tried = registers;
            if tradeoff.repays(Level { registers, time: wider.time.total }, level) {
                self.budget.target = registers;
                schedule = wider;
            } else {
                failed_levels += 1;
            }
        }
        schedule
    }

    fn hoist(&mut self, mir: &mut Mir, graph: &mut Graph, peaks: &mut Peaks) {
        if schedule::hoist(mir, graph, &self.groups, peaks, pieces(self.budget.target).min(self.most_pressure)) {
            self.live = LiveOut::new(mir);
            *graph = Graph::new(mir, self.settings.stage);
        }
    }

    fn allocate(&self, mir: &Mir) -> Option<Allocation> {
        let coalesces = self.settings.debug.runs(Pass::Coalesce);
        self.settings.timed(Pass::Allocate, || {
            Allocation::new(mir, &self.groups, Ranges::new(mir, &self.live), self.budget, coalesces)
        })
    }

    fn allocate_base_order(&self, mir: &Mir) -> Result<Fitted, Remedy> {
        Ok(Fitted { allocation: self.allocate(mir).ok_or(Remedy::Spill)?, time: None })
    }

    /// Often it is only the vectors before or after a loop that find no place. So the code there gets a schedule with
    /// half the spare registers, or else its base order. `mir` has the schedule, before and after.
    fn allocate_with_loops_scheduled(&self, mir: &mut Mir, graph: &Graph, schedule: &mut Schedule) -> Option<Fitted> {
        if mir.blocks.iter().all(|block| block.loop_depth == 0) {
            return None;
        }
        let halfway = self.pressure.midpoint(self.allowed_pressure(self.budget.target));
        [Some(halfway), None].into_iter().find_map(|pressure| {
            schedule.exchange(mir);
            let outside_loops = pressure.map_or_else(|| Schedule::of(mir), |it| self.schedule(mir, graph, it));
            schedule.confine_to_loops(mir, &outside_loops);
            schedule.exchange(mir);
            Some(Fitted { allocation: self.allocate(mir)?, time: pressure.map(|_| outside_loops.time.total) })
        })
    }

    /// Takes the next level, as long as the copies and sync flags of a close packing cost more than that does.
    fn loosened(&mut self, mir: &Mir, close: Allocation, time: u64) -> Allocation {
        if close.delay < LEAST_TELLING_DELAY {
            return close;
        }
        let Some(registers) = self.next_level(self.occupancy.round_up(close.registers, self.budget.limit)) else {
            return close;
        };
        let level = Level { registers: close.registers, time: time + close.delay };
        if !self.tradeoff.repays(Level { registers, time }, level) {
            return close;
        }
        self.budget.target = registers;
        let repays = |loose: &Allocation| {
            self.tradeoff.repays(Level { registers: loose.registers, time: time + loose.delay }, level)
        };
        match self.allocate(mir).filter(repays) {
            Some(loose) if loose.registers > close.registers => self.loosened(mir, loose, time),
            loose => loose.unwrap_or(close),
        }
    }

    /// A schedule may need less than the target that was raised for it, and then allow more waves if it is packed closer.
    fn tightened(&mut self, mir: &Mir, allocation: Allocation) -> Allocation {
        if allocation.registers <= self.registers_for(self.pressure) {
            return allocation;
        }
        self.budget.target = self.registers_for(Peaks::new(mir, &self.live).highest());
        if allocation.registers <= self.budget.target {
            return allocation;
        }
        self.allocate(mir).filter(|tighter| tighter.registers <= self.budget.target).unwrap_or(allocation)
    }

    /// Takes the first schedule that meets the target, or else the first within the limit, or else the base order.
    fn schedule_and_allocate(&mut self, mir: &mut Mir, graph: &Graph) -> Result<Fitted, Remedy> {
        let mut schedule = self.widen_for_arithmetic(mir, graph);
        let target = self.budget.target;
        let mut allowed_pressure = self.allowed_pressure(target);
        let least_pressure = self.pressure - MOST_UNDERCUT;
        let mut fallback: Option<(Allocation, Schedule)> = None;
        for retries_left in (0..SCHEDULES).rev() {
            schedule.exchange(mir);
            let as_scheduled =
                self.allocate(mir).map(|allocation| Fitted { allocation, time: Some(schedule.time.total) });
            let allocation =
                match as_scheduled.or_else(|| self.allocate_with_loops_scheduled(mir, graph, &mut schedule)) {
                    Some(Fitted { allocation, time }) if allocation.registers <= target => {
                        let allocation = self.tightened(mir, allocation);
                        return Ok(Fitted { allocation: self.loosened(mir, allocation, schedule.time.total), time });
                    }
                    missed => missed.map(|missed| missed.allocation),
                };
            // The scheduler always starts from the base order.
            schedule.exchange(mir);
            let preamble_registers = allocation.as_ref().map(|it| it.registers_of_block(mir, Mir::PREAMBLE));
            if preamble_registers > Some(target) && schedule::has_vector_stores(mir) {
                return Err(Remedy::SplitStores);
            }
            let excess = match &allocation {
                // On average, the last vec4 was half used.
                Some(missed) => pieces(missed.registers - target) - PIECES_PER_VEC4 / 2,
                // A failure does not tell how much was missing, and only the base order would come after the last try.
                None => (allowed_pressure - self.pressure) / 2,
            };
            if fallback.is_none() {
                fallback = allocation.map(|allocation| (allocation, schedule));
            }
            if allowed_pressure <= least_pressure || retries_left == 0 {
                break;
            }

            allowed_pressure = (allowed_pressure - excess.max(gaps(target))).max(least_pressure);
            schedule = self.schedule(mir, graph, allowed_pressure);
            // To meet the target is not worth any price.
            let missed = fallback
                .as_ref()
                .map(|(allocation, first)| Level { registers: allocation.registers, time: first.time.total });
            if missed.is_some_and(|missed| {
                self.tradeoff.excuses(missed, Level { registers: target, time: schedule.time.total })
            }) {
                break;
            }
        }
        let Some((allocation, schedule)) = fallback else { return self.allocate_base_order(mir) };
        Ok(self.settle_for(mir, graph, allocation, schedule))
    }

    /// A schedule that has missed its target has lost a level anyway, so one that uses all of the next may be faster.
    /// `mir` has its base order before, and the better schedule after.
    fn settle_for(&mut self, mir: &mut Mir, graph: &Graph, missed: Allocation, mut schedule: Schedule) -> Fitted {
        let target = self.occupancy.round_up(missed.registers, self.budget.limit);
        self.budget.target = target;
        let mut wider = self.schedule(mir, graph, self.allowed_pressure(target));
        wider.exchange(mir);
        let gains = |allocation: &Allocation| {
            allocation.registers <= target && wider.time.total + allocation.delay < schedule.time.total + missed.delay
        };
        if let Some(allocation) = self.allocate(mir).filter(gains) {
            return Fitted { allocation, time: Some(wider.time.total) };
        }
        wider.exchange(mir);
        schedule.exchange(mir);
        Fitted { allocation: missed, time: Some(schedule.time.total) }
    }
}
