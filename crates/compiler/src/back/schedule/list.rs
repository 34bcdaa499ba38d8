//! A top-down list scheduler that fills delay slots and latencies, within a budget of registers.
//!
//! Of the instructions that are ready, it takes one that would wait least, and among those the one with the longest
//! critical path, as in Gibbons and Muchnick, "Efficient Instruction Scheduling for a Pipelined Architecture" (1986).
//!
//! Goodman and Hsu ("Code Scheduling and Register Allocation in Large Basic Blocks", 1988) change heuristics when
//! registers run short, which may be too late. We keep a *profile* instead: the pressure that each place of the base
//! order would have if the rest ran in that order. An instruction may go early only if the profile stays within the
//! budget, so the first instruction that is left can always go. An instruction's *rank* is its place in the base order.

use super::graph::Graph;
use crate::back::liveness::{LiveOut, Pressure};
use crate::back::mir::{InstId, Mir, Reg, Role, SS, SY};

/// How far past the first instruction that is left the scheduler looks. With the next, this keeps its time linear.
const WINDOW: u32 = 384;
/// It looks no further while it has this many candidates.
const ENOUGH_CANDIDATES: usize = 32;
/// Stands in place of a count of predecessors.
const ISSUED: u32 = u32::MAX;
/// The bits that a sort key has for a height, and for a rank.
const KEY_BITS: u32 = 24;
const HIGHEST: u32 = (1 << KEY_BITS) - 1;
/// A loop is taken to run this many times, down to this depth.
const LOOP_TRIPS: u64 = 4;
const DEEPEST_WEIGHTED_LOOP: u32 = 4;

/// An instruction whose predecessors have all issued.
#[derive(Clone, Copy)]
struct Candidate {
    id: InstId,
    rank: u32,
    /// Among candidates of one cost, the least goes first: the longest way to the end, and then the base order.
    key: u64,
    /// The first slot at which its ALU operands are there.
    earliest: u32,
    /// For each flag: how many waits there must have been before its operands are there.
    waits_needed: [u32; 2],
    /// The size of its results.
    def_size: i32,
}

#[derive(Clone, Copy, Default)]
struct RegState {
    /// The slot after its ALU write.
    written: u32,
    /// For each flag: how many waits there must have been before it can be read.
    waits_needed: [u32; 2],
    /// The reads in this block that are still to come. One more stands for all later blocks.
    reads_left: u32,
    /// The rank of its last reader.
    last_rank: u32,
    size: i32,
}

/// The hardware's timing, as far as the scheduler follows it. It carries over from block to block.
#[derive(Default)]
struct Clock {
    slot: u32,
    /// For each flag: the waits so far, and the slots that another would take.
    waits: [u32; 2],
    stalls: [u32; 2],
    /// The slots and stalls of the current block, and the stalls alone.
    cycles: u32,
    stalled: u32,
}

impl Clock {
    fn nops(&self, candidate: &Candidate) -> u32 {
        candidate.earliest.saturating_sub(self.slot)
    }

    fn must_wait(&self, candidate: &Candidate, flag: usize) -> bool {
        candidate.waits_needed[flag] > self.waits[flag]
    }

    /// The slots that would be lost if a candidate went now.
    fn cost(&self, candidate: &Candidate) -> u32 {
        let nops = self.nops(candidate);
        // This is the scheduler's innermost loop, so it multiplies where it could branch.
        let stall = |flag| u32::from(self.must_wait(candidate, flag)) * self.stalls[flag].saturating_sub(nops);
        nops + stall(SS) + stall(SY)
    }

    /// Moves on to just after a candidate. Only if it `takes_slot` does it count towards the delays of others.
    fn advance(&mut self, candidate: &Candidate, takes_slot: bool) {
        let nops = self.nops(candidate);
        let cost = self.cost(candidate);
        self.cycles += cost + 1;
        self.stalled += cost - nops;
        self.slot += nops + u32::from(takes_slot);
        for flag in [SS, SY] {
            self.stalls[flag] = self.stalls[flag].saturating_sub(nops + 1);
            if self.must_wait(candidate, flag) {
                self.waits[flag] += 1;
                self.stalls[flag] = 0;
            }
        }
    }
}

struct Scheduler<'a> {
    mir: &'a Mir,
    graph: &'a Graph,
    budget: i32,
    clock: Clock,
    regs: Vec<RegState>,
    /// For each instruction: its rank, and its predecessors that are still to issue.
    ranks: Vec<u32>,
    waiting: Vec<u32>,
    /// The pressure before each rank.
    profile: Vec<i32>,
    /// By falling key, so that the most urgent is the cheapest to remove.
    ready: Vec<Candidate>,
    /// The rank of the first instruction that is left.
    first: u32,
    is_register_limited: bool,
}

pub struct Schedule {
    /// The new order of all blocks, one after another.
    pub order: Vec<InstId>,
    /// The estimated time of the main code, and the part of it that is spent waiting on flags. Loops count more.
    pub cycles: u64,
    pub stalled: u64,
    /// The budget held an instruction back.
    pub is_register_limited: bool,
}

/// `budget` is in 16-bit pieces, and no less than the pressure of the base order.
pub fn schedule(mir: &Mir, graph: &Graph, live: &LiveOut, budget: i32) -> Schedule {
    let mut scheduler = Scheduler::new(mir, graph, budget);
    let mut pressure = Pressure::new(mir);
    let mut order = Vec::with_capacity(mir.insts.len());
    let mut cycles = 0;
    let mut stalled = 0;
    scheduler.await_prefetches();
    for (index, block) in mir.blocks.iter().enumerate() {
        if index == Mir::INPUTS || block.insts.is_empty() {
            order.extend_from_slice(&block.insts);
            continue;
        }
        if index == Mir::MAIN {
            // A prefetch has had a head start, but the less depends on it at first, the better.
            scheduler.clock.stalls[SS] = 0;
            scheduler.clock.stalls[SY] = u32::from(!mir.prefetched.is_empty());
            scheduler.await_prefetches();
        }
        pressure.start(mir, live, index);
        scheduler.prepare(&block.insts, live.of(index), &mut pressure);
        // The outputs stay last, though no edge holds them there.
        match block.insts.split_last() {
            Some((&last, body)) if mir[last].role == Role::Outputs => {
                scheduler.run(body, &mut order);
                order.push(last);
            }
            _ => scheduler.run(&block.insts, &mut order),
        }
        // The preamble runs once for many waves, so its time does not count.
        let weight = if index < Mir::MAIN { 0 } else { LOOP_TRIPS.pow(block.loop_depth.min(DEEPEST_WEIGHTED_LOOP)) };
        cycles += weight * u64::from(std::mem::take(&mut scheduler.clock.cycles));
        stalled += weight * u64::from(std::mem::take(&mut scheduler.clock.stalled));
    }
    debug_assert_eq!(order.len(), mir.placed_insts().count());
    Schedule { order, cycles, stalled, is_register_limited: scheduler.is_register_limited }
}

impl<'a> Scheduler<'a> {
    fn new(mir: &'a Mir, graph: &'a Graph, budget: i32) -> Self {
        // What is preloaded counts as written in slot 0, so the clock starts when every delay has passed.
        let first_slot = mir.gpu.latencies.alu_to_other.into();
        Self {
            mir,
            graph,
            budget,
            clock: Clock { slot: first_slot, ..Clock::default() },
            regs: mir.classes.iter().map(|class| RegState { size: class.size(), ..RegState::default() }).collect(),
            ranks: vec![0; mir.insts.len()],
            waiting: vec![0; mir.insts.len()],
            profile: Vec::new(),
            ready: Vec::with_capacity(2 * ENOUGH_CANDIDATES),
            first: 0,
            is_register_limited: false,
        }
    }

    /// Makes the prefetched registers need the next `(sy)`.
    fn await_prefetches(&mut self) {
        for reg in &self.mir.prefetched {
            self.regs[reg.index()].waits_needed[SY] = self.clock.waits[SY] + 1;
        }
    }

    /// Ranks a block's instructions, counts the reads of each register, and draws the profile.
    fn prepare(&mut self, insts: &[InstId], live_out: &[Reg], pressure: &mut Pressure) {
        let mir = self.mir;
        for reg in live_out {
            // This read never comes, so the register never dies in the block.
            self.regs[reg.index()].reads_left = 1;
        }
        self.profile.resize(insts.len(), 0);
        for (rank, &id) in insts.iter().enumerate().rev() {
            self.ranks[id.index()] = rank as u32;
            self.waiting[id.index()] = self.graph.node(id).predecessors;
            pressure.step_over_defs(mir, id);
            for used in mir.uses(id) {
                let state = &mut self.regs[used.reg.index()];
                let is_last_use = pressure.make_live(mir, used.reg);
                if is_last_use {
                    state.reads_left = 0;
                    state.last_rank = rank as u32;
                }
                state.reads_left += 1;
            }
            self.profile[rank] = pressure.current;
        }
    }

    fn run(&mut self, insts: &[InstId], order: &mut Vec<InstId>) {
        let count = insts.len() as u32;
        // The ranks from here on have not been looked at.
        let mut window_end = 0;
        self.first = 0;
        while self.first < count {
            while window_end < count.min(self.first + WINDOW) && self.ready.len() < ENOUGH_CANDIDATES {
                let id = insts[window_end as usize];
                if self.waiting[id.index()] == 0 {
                    self.make_ready(id);
                }
                window_end += 1;
            }
            let choice = self.choose();
            let candidate = self.ready.remove(choice);
            self.update_timing(&candidate);
            self.update_profile(&candidate);
            order.push(candidate.id);
            self.waiting[candidate.id.index()] = ISSUED;
            for later in self.graph.successors(candidate.id) {
                self.waiting[later.index()] -= 1;
                // One beyond the window becomes a candidate when the window reaches it.
                if self.waiting[later.index()] == 0 && self.ranks[later.index()] < window_end {
                    self.make_ready(later);
                }
            }
            while insts.get(self.first as usize).is_some_and(|id| self.waiting[id.index()] == ISSUED) {
                self.first += 1;
            }
        }
        debug_assert!(self.ready.is_empty(), "every candidate has issued");
    }

    fn make_ready(&mut self, id: InstId) {
        let mir = self.mir;
        let rank = self.ranks[id.index()];
        let height = self.graph.node(id).height.min(HIGHEST);
        let key = u64::from(HIGHEST - height) << KEY_BITS | u64::from(rank);
        let def_size = mir.defs(id).iter().map(|def| self.regs[def.reg.index()].size).sum();
        let mut earliest = 0;
        let mut waits_needed = [0; 2];
        for &used in mir.uses(id) {
            let state = &self.regs[used.reg.index()];
            earliest = earliest.max(state.written + u32::from(mir.delay(&mir[id], used)));
            waits_needed[SS] = waits_needed[SS].max(state.waits_needed[SS]);
            waits_needed[SY] = waits_needed[SY].max(state.waits_needed[SY]);
        }
        let index = self.ready.iter().rposition(|other| other.key > key).map_or(0, |before| before + 1);
        self.ready.insert(index, Candidate { id, rank, key, earliest, waits_needed, def_size });
    }

    /// What an instruction would add to the pressure if it went now.
    fn growth(&self, candidate: &Candidate) -> i32 {
        let mut growth = candidate.def_size;
        for used in self.mir.uses(candidate.id) {
            let state = &self.regs[used.reg.index()];
            growth -= i32::from(state.reads_left == 1) * state.size;
        }
        growth
    }

    /// The index of the best candidate that keeps the profile within the budget.
    fn choose(&mut self) -> usize {
        debug_assert!(!self.ready.is_empty(), "the first instruction that is left is always ready");
        let mut horizon = u32::MAX;
        loop {
            let index = self.cheapest(horizon);
            let candidate = &self.ready[index];
            // The profile already allows for the instruction that is next in the base order.
            let growth = if candidate.rank == self.first { 0 } else { self.growth(candidate) };
            if growth <= 0 {
                return index;
            }
            // Its results would be live at every rank that it overtakes.
            let overtaken = &self.profile[self.first as usize..=candidate.rank as usize];
            let peak = overtaken.iter().fold(0, |peak, &pressure| peak.max(pressure));
            if peak + growth <= self.budget {
                return index;
            }
            // Try again among those that stop short of the full rank. The horizon falls each time, so this ends.
            let first_full = overtaken.iter().position(|&pressure| pressure + growth > self.budget).unwrap_or(0);
            horizon = self.first + (first_full as u32).saturating_sub(1);
            self.is_register_limited = true;
        }
    }

    /// The index of the candidate that would wait least. One from beyond the rank `horizon` must not add pressure.
    fn cheapest(&self, horizon: u32) -> usize {
        let mut best = 0;
        let mut best_cost = u32::MAX;
        for (index, candidate) in self.ready.iter().enumerate().rev() {
            let cost = self.clock.cost(candidate);
            if cost < best_cost && (candidate.rank <= horizon || self.growth(candidate) <= 0) {
                best = index;
                best_cost = cost;
                if cost == 0 {
                    break;
                }
            }
        }
        best
    }

    /// Issues a candidate on the clock, and notes when its results will be there.
    fn update_timing(&mut self, candidate: &Candidate) {
        let inst = &self.mir[candidate.id];
        // cat4 to cat7 do not count towards the delays of others.
        self.clock.advance(candidate, inst.code.opcode.category() < 4);
        let mut written = self.clock.slot;
        let mut waits_needed = [0; 2];
        if let Some(flag) = inst.arrival.flag() {
            written = 0;
            waits_needed[flag] = self.clock.waits[flag] + 1;
            let latency = self.graph.node(candidate.id).latency;
            // A wait covers all that is under way, so the latest result sets its length. A store has none.
            if latency > 0 {
                self.clock.stalls[flag] = latency;
            }
        }
        for def in self.mir.defs(candidate.id) {
            let state = &mut self.regs[def.reg.index()];
            state.written = written;
            state.waits_needed = waits_needed;
        }
    }

    /// Moves a candidate from its rank to the front of the profile.
    fn update_profile(&mut self, candidate: &Candidate) {
        let rank = candidate.rank as usize;
        let mut growth = 0;
        for def in self.mir.defs(candidate.id) {
            let state = &self.regs[def.reg.index()];
            growth += state.size * i32::from(state.reads_left > 0);
        }
        for used in self.mir.uses(candidate.id).iter().filter(|used| !used.reg.is_fixed()) {
            let state = &mut self.regs[used.reg.index()];
            state.reads_left -= 1;
            if state.reads_left == 0 {
                // It dies here, though the base order may have kept it for a reader that has gone early.
                let size = state.size;
                growth -= size;
                for pressure in &mut self.profile[rank + 1..state.last_rank as usize + 1] {
                    *pressure -= size;
                }
            }
        }
        if growth != 0 {
            for pressure in &mut self.profile[self.first as usize..=rank] {
                *pressure += growth;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::build::Builder;
    use crate::back::schedule::lower_pressure;
    use neep_hw::Stage;

    /// Schedules a sum of eight loads, each of which starts out just before its use. Gives the pressure too.
    fn sum_of_loads(budget: i32) -> (Schedule, i32) {
        let mut builder = Builder::new(1);
        let address = builder.compute(&[]);
        let mut sum = builder.compute(&[]);
        for _ in 0..8 {
            let term = builder.load(address);
            sum = builder.compute(&[sum, term]);
        }
        builder.store(sum);
        let mut mir = builder.finish();
        let live = LiveOut::new(&mir, true).unwrap();
        let schedule = schedule(&mir, &Graph::new(&mir, Stage::Compute), &live, budget);
        mir.blocks[Mir::MAIN].insts = schedule.order[1..].to_vec();
        (schedule, lower_pressure(&mut mir, None, &live, 0))
    }

    #[test]
    fn loads_overlap_as_far_as_the_budget_allows() {
        let (tight, tight_pressure) = sum_of_loads(8);
        let (loose, loose_pressure) = sum_of_loads(100);
        assert!(tight.is_register_limited && tight_pressure <= 8);
        assert!(!loose.is_register_limited && loose_pressure > 8);
        assert!(2 * loose.cycles < tight.cycles);
    }
}
