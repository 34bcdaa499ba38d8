//! A top-down list scheduler that fills delay slots and latencies, within a budget of registers.
//!
//! Of the instructions that are ready, it takes the one with the longest critical path, or another that fits in the
//! time which that one would wait, as in Gibbons and Muchnick, "Efficient Instruction Scheduling for a Pipelined
//! Architecture" (1986). A nop takes an issue slot, while a stall leaves the core to other waves. So where work is
//! too scarce to fill both, it is kept for the nops.

use super::batch::Batcher;
use super::clock::{Availability, Clock, Delay};
use super::graph::Graph;
use super::profile::Profile;
use crate::back::liveness::LiveOut;
use crate::back::mir::{Arrival, FLAGS, InstId, Mir, Role, SS, SY};

/// How far past the first instruction that is left the scheduler looks. With the next, this keeps its time linear.
const WINDOW: u32 = 384;
/// It looks no further while it has this many candidates.
const ENOUGH_CANDIDATES: usize = 12;
/// Paths are estimates, so this many slots are added to one before it is compared with the work that is left.
const MARGIN: u32 = 8;
/// The pieces that the preamble leaves for gaps between its vectors, so that allocation seldom needs a second attempt.
const PREAMBLE_RESERVE: i32 = 6;
/// A schedule is starved if it waits for want of registers in more than one slot of so many.
const STARVED_SHARE: u64 = 5;
/// A schedule seldom stalls if it does in less than one slot of so many.
const STALLED_SHARE: u64 = 5;
/// A thrifty schedule keeps a piece free for every so many instructions that one overtakes, up to a limit.
const RANKS_PER_PIECE: u32 = 16;
const MOST_KEPT_FREE: u32 = 16;

/// How the registers that the base order leaves free are spent.
#[derive(Clone, Copy)]
enum Spending {
    /// On whatever fills the next delay.
    Greedy,
    /// An instruction from far ahead holds its register for long. So it must leave some for the work in between.
    Thrifty,
}

/// An instruction whose predecessors have all issued.
#[derive(Clone, Copy)]
struct Candidate {
    id: InstId,
    rank: u32,
    height: u32,
    /// The height, with stalls at half their length, since other waves can fill those.
    urgency: u32,
    operands: Availability,
    /// That of its results, if a flag guards them.
    latency: u32,
}

impl Candidate {
    fn is_more_urgent_than(&self, other: &Candidate) -> bool {
        let urgency = |it: &Candidate| u64::from(it.urgency) << u32::BITS | u64::from(!it.rank);
        urgency(self) > urgency(other)
    }
}

struct Scheduler<'a> {
    mir: &'a Mir,
    graph: &'a Graph,
    budget: i32,
    spending: Spending,
    clock: Clock,
    profile: Profile<'a>,
    regs: Vec<Availability>,
    /// For each instruction, its predecessors that are still to issue.
    waiting: Vec<u32>,
    /// The most urgent is last, where it is the cheapest to remove.
    ready: Vec<Candidate>,
    /// The instructions of the block that are still to issue.
    left: u32,
    /// How often the block is taken to run.
    weight: u64,
    time: Time,
}

/// What the main code is estimated to take, in slots. Loops count more.
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub total: u64,
    /// The delays in which something else could have issued, if there had been a register for it.
    pub starved: u64,
    /// The waits at sync flags, in which other waves can issue.
    pub stalled: u64,
    /// Those of them in blocks whose batches of loads would be larger with more registers.
    pub stalled_in_small_batches: u64,
}

impl Time {
    fn is_starved(self) -> bool {
        self.starved * STARVED_SHARE > self.total
    }

    /// What more registers are taken to save at best.
    pub fn lost_to_registers(self) -> u64 {
        self.starved.max(self.stalled_in_small_batches)
    }

    pub fn lacks_registers(self) -> bool {
        self.lost_to_registers() * STARVED_SHARE > self.total
    }

    pub fn seldom_stalls(self) -> bool {
        self.stalled * STALLED_SHARE < self.total
    }
}

pub struct Schedule {
    pub time: Time,
    /// The new order of all blocks, one after another.
    order: Vec<InstId>,
    /// The instructions that wait before they have to, each with its flag.
    early_waits: Vec<(InstId, usize)>,
}

impl Schedule {
    /// The order that a shader has.
    pub fn of(mir: &Mir) -> Self {
        Self { time: Time::default(), order: mir.placed_insts().collect(), early_waits: Vec::new() }
    }

    /// Gives the blocks outside loops the order of another schedule.
    pub fn confine_to_loops(&mut self, mir: &Mir, other: &Schedule) {
        let mut start = 0;
        for block in &mir.blocks {
            let end = start + block.insts.len();
            if block.loop_depth == 0 {
                self.order[start..end].copy_from_slice(&other.order[start..end]);
            }
            start = end;
        }
    }

    /// Gives a shader this schedule. Doing it again takes that back.
    pub fn exchange(&mut self, mir: &mut Mir) {
        let mut start = 0;
        for block in &mut mir.blocks {
            let end = start + block.insts.len();
            block.insts.swap_with_slice(&mut self.order[start..end]);
            start = end;
        }
        debug_assert_eq!(start, self.order.len());
        for &(id, flag) in &self.early_waits {
            mir[id].early_wait.toggle(FLAGS[flag]);
        }
    }
}

/// `budget` is in 16-bit pieces.
pub fn schedule(mir: &Mir, graph: &Graph, live: &LiveOut, budget: i32) -> Schedule {
    let greedy = schedule_with(Spending::Greedy, mir, graph, live, budget);
    if !greedy.time.is_starved() {
        return greedy;
    }
    let mut thrifty = schedule_with(Spending::Thrifty, mir, graph, live, budget);
    let Some(gain @ 1..) = greedy.time.total.checked_sub(thrifty.time.total) else { return greedy };
    // Its own count includes the waits that it chose.
    thrifty.time.starved = greedy.time.starved.saturating_sub(gain);
    thrifty
}

fn schedule_with(spending: Spending, mir: &Mir, graph: &Graph, live: &LiveOut, budget: i32) -> Schedule {
    let mut scheduler = Scheduler::new(mir, graph, live, budget - PREAMBLE_RESERVE, spending);
    let mut batcher = Batcher::new(mir, graph);
    let mut order = Vec::with_capacity(mir.insts.len());
    for (index, block) in mir.blocks.iter().enumerate() {
        if index == Mir::MAIN {
            scheduler.start_main(budget);
        }
        if index == Mir::INPUTS || block.insts.is_empty() {
            order.extend_from_slice(&block.insts);
            continue;
        }

        // The preamble runs once for a draw, so its time is not worth a search for batches.
        let is_main = index >= Mir::MAIN;
        scheduler.weight = if is_main { block.weight() } else { 0 };
        let waits = if is_main { batcher.run(index, &mut scheduler.profile, budget) } else { None };
        let stalled_before = scheduler.time.stalled;
        let insts = if waits.is_some() { &batcher.order } else { &block.insts };
        scheduler.profile.draw(index, insts);

        // The outputs stay last, though no edge holds them there.
        match insts.split_last() {
            Some((&last, body)) if mir[last].role == Role::Outputs => {
                scheduler.run(body, &batcher.gates, &mut order);
                order.push(last);
            }
            _ => scheduler.run(insts, &batcher.gates, &mut order),
        }
        if waits.is_some_and(|waits| waits.is_register_limited) {
            scheduler.time.stalled_in_small_batches += scheduler.time.stalled - stalled_before;
        }
    }
    debug_assert_eq!(order.len(), mir.placed_insts().count());
    Schedule { time: scheduler.time, order, early_waits: scheduler.clock.early_waits }
}

impl<'a> Scheduler<'a> {
    fn new(mir: &'a Mir, graph: &'a Graph, live: &'a LiveOut, budget: i32, spending: Spending) -> Self {
        // What is preloaded counts as written in slot 0, so the clock starts when every delay has passed.
        let first_slot = mir.gpu.latencies.alu_to_other.into();
        Self {
            mir,
            graph,
            budget,
            spending,
            clock: Clock { slot: first_slot, ..Clock::default() },
            profile: Profile::new(mir, live),
            regs: vec![Availability::default(); mir.reg_count()],
            waiting: vec![0; mir.insts.len()],
            ready: Vec::with_capacity(2 * ENOUGH_CANDIDATES),
            left: 0,
            weight: 0,
            time: Time::default(),
        }
    }

    /// Most waves come here without the preamble, and with only the prefetches under way.
    fn start_main(&mut self, budget: i32) {
        self.budget = budget;
        self.clock.await_all();
        if !self.mir.prefetched.is_empty() {
            // A prefetch has had a head start, but the less depends on it at first, the better.
            let results = self.clock.produce(None, SY, 1, 0);
            for reg in &self.mir.prefetched {
                self.regs[reg.index()] = results;
            }
        }
    }

    /// Each of the `gates` is an instruction, and a load that waits for it.
    fn run(&mut self, insts: &[InstId], gates: &[(InstId, InstId)], order: &mut Vec<InstId>) {
        self.clock.start_block();
        for &id in insts {
            self.waiting[id.index()] = self.graph.node(id).predecessors;
        }
        gates.iter().for_each(|&(_, load)| self.waiting[load.index()] += 1);
        let mut closed_gates = gates;
        let count = insts.len() as u32;
        // The ranks from here on have not been looked at.
        let mut window_end = 0;
        self.left = count;
        while self.left > 0 {
            while window_end < count.min(self.profile.first + WINDOW) && self.ready.len() < ENOUGH_CANDIDATES {
                let id = insts[window_end as usize];
                if self.waiting[id.index()] == 0 {
                    self.make_ready(id);
                }
                window_end += 1;
            }
            let (index, is_second_choice) = self.choose();
            let candidate = self.take_ready(index);
            let delay = self.update_timing(&candidate);
            let lost = self.weight * u64::from(delay.total());
            self.time.total += self.weight + lost;
            self.time.starved += lost * u64::from(is_second_choice);
            self.time.stalled += self.weight * u64::from(delay.stall);
            self.profile.issue(candidate.id, insts);
            order.push(candidate.id);
            self.left -= 1;
            for later in self.graph.successors(candidate.id) {
                self.release(later, window_end);
            }
            while let [(gate, load), later_gates @ ..] = closed_gates
                && self.profile.has_issued(*gate)
            {
                self.release(*load, window_end);
                closed_gates = later_gates;
            }
        }
        debug_assert!(self.ready.is_empty(), "every candidate has issued");
    }

    /// Notes that one thing less holds an instruction back.
    #[inline(always)]
    fn release(&mut self, id: InstId, window_end: u32) {
        // The outputs are not among a block's instructions here, and their count means nothing.
        let waiting = &mut self.waiting[id.index()];
        *waiting = waiting.wrapping_sub(1);
        // One beyond the window becomes a candidate when the window reaches it.
        if *waiting == 0 && self.profile.rank(id) < window_end {
            self.make_ready(id);
        }
    }

    fn make_ready(&mut self, id: InstId) {
        let mir = self.mir;
        let mut operands = Availability::default();
        // The scalar ALU reads only its own results, and need not wait for those.
        let awaited = if mir[id].arrival == Arrival::Scalar { &[] } else { mir.uses(id) };
        for used in awaited {
            let written = &self.regs[used.reg.index()];
            operands.slot = operands.slot.max(written.slot + u32::from(used.delay));
            operands.producers[SS] = operands.producers[SS].max(written.producers[SS]);
            operands.producers[SY] = operands.producers[SY].max(written.producers[SY]);
        }
        let node = self.graph.node(id);
        let new = Candidate {
            id,
            rank: self.profile.rank(id),
            height: node.height,
            urgency: node.slots.midpoint(node.height),
            operands,
            latency: node.latency,
        };
        // The list is short, so one step of an insertion sort is quicker than a search and a call to move the rest.
        self.ready.push(new);
        let ready = &mut self.ready[..];
        let mut index = ready.len() - 1;
        while index > 0 && ready[index - 1].is_more_urgent_than(&new) {
            ready[index] = ready[index - 1];
            index -= 1;
        }
        ready[index] = new;
    }

    fn take_ready(&mut self, index: usize) -> Candidate {
        let is_last = index + 1 == self.ready.len();
        self.ready.pop_if(|_| is_last).unwrap_or_else(|| self.ready.remove(index))
    }

    /// The index of the best candidate that keeps the profile within the budget, and whether a better one does not.
    fn choose(&self) -> (usize, bool) {
        debug_assert!(!self.ready.is_empty(), "the first instruction that is left is always ready");
        if self.ready.len() == 1 {
            return (0, false);
        }
        let mut horizon = u32::MAX;
        loop {
            let index = self.best(horizon);
            let candidate = &self.ready[index];
            let Some(full) = self.profile.obstacle(candidate.id, self.budget_for(candidate)) else {
                return (index, horizon != u32::MAX);
            };
            // Try again among those that stop short of the full rank. The horizon falls each time, so this ends.
            horizon = full.saturating_sub(1).max(self.profile.first);
        }
    }

    fn budget_for(&self, candidate: &Candidate) -> i32 {
        let overtaken = candidate.rank - self.profile.first;
        match self.spending {
            Spending::Greedy => self.budget,
            Spending::Thrifty => self.budget - (overtaken / RANKS_PER_PIECE).min(MOST_KEPT_FREE) as i32,
        }
    }

    /// The index of the candidate to issue. One from beyond the rank `horizon` must not add pressure.
    #[inline(never)]
    fn best(&self, horizon: u32) -> usize {
        let is_allowed = |candidate: &Candidate| candidate.rank <= horizon || self.profile.growth(candidate.id) <= 0;
        let mut candidates = self.ready.iter().enumerate().rev();
        let (mut best, urgent) = candidates.find(|(_, it)| is_allowed(it)).expect("the first rank is always allowed");
        if self.has_time_to_spare(urgent)
            && let Some(index) = self.next_in_base_order(is_allowed)
        {
            return index;
        }
        let mut best_delay = self.delay(urgent);
        if best_delay.total() == 0 {
            return best;
        }
        let least_urgency = self.least_urgency_to_fill(urgent, best_delay);
        for (index, candidate) in candidates.take_while(|(_, candidate)| candidate.urgency >= least_urgency) {
            let delay = self.delay(candidate);
            if delay.fits_in(best_delay) && is_allowed(candidate) {
                best = index;
                best_delay = delay;
                if delay.total() == 0 {
                    break;
                }
            }
        }
        best
    }

    /// Whether the instructions that are left take far longer than any critical path, so that none is urgent yet.
    fn has_time_to_spare(&self, urgent: &Candidate) -> bool {
        2 * urgent.height + MARGIN < self.left
    }

    /// The first that can issue at once. Keeping to the base order keeps the pressure low.
    fn next_in_base_order(&self, is_allowed: impl Fn(&Candidate) -> bool) -> Option<usize> {
        let mut best = None;
        let mut least_rank = u32::MAX;
        for (index, candidate) in self.ready.iter().enumerate().rev() {
            if candidate.rank < least_rank && self.delay(candidate).total() == 0 && is_allowed(candidate) {
                best = Some(index);
                least_rank = candidate.rank;
            }
        }
        best
    }

    /// Work that is less urgent than this is better kept for later nops than spent while `urgent` waits.
    fn least_urgency_to_fill(&self, urgent: &Candidate, delay: Delay) -> u32 {
        let is_work_scarce = self.left <= self.graph.node(urgent.id).slots + MARGIN;
        if delay.nops == 0 && is_work_scarce { urgent.urgency } else { 0 }
    }

    #[inline(always)]
    fn delay(&self, candidate: &Candidate) -> Delay {
        if self.clock.is_quiet() {
            return Delay { nops: self.clock.nops_for(&candidate.operands), stall: 0 };
        }
        let mut delay = self.clock.delay(&candidate.operands);
        if candidate.latency > 0 {
            delay.stall = delay.stall.max(self.deferral(candidate).saturating_sub(delay.nops));
        }
        delay
    }

    /// How long a producer should hold back, so that it does not delay the readers of results that are nearly there.
    fn deferral(&self, producer: &Candidate) -> u32 {
        let Some(flag) = self.mir[producer.id].arrival.flag() else { return 0 };
        let queue = &self.clock.queues[flag];
        // Memory may be far slower than its estimate, so a load holds back only for a moment.
        let is_nearly_there = 4 * queue.stall <= producer.latency * if flag == SY { 1 } else { 3 };
        let end_if_now = producer.height.max(1 + producer.latency + queue.height);
        let end_if_after = queue.stall + producer.height.max(1 + queue.height);
        if is_nearly_there && end_if_after < end_if_now { queue.stall } else { 0 }
    }

    /// Issues a candidate on the clock, and notes when its results will be there. Gives the slots that it has waited.
    fn update_timing(&mut self, candidate: &Candidate) -> Delay {
        let inst = &self.mir[candidate.id];
        let category = inst.opcode.category();
        let delay = self.clock.wait_for(&candidate.operands);
        // cat4 to cat7 and the scalar ALU do not count towards the delays of others.
        self.clock.step(category < 4 && inst.arrival != Arrival::Scalar);
        if category == 7 {
            self.clock.await_all();
        }
        let defs = self.mir.defs(candidate.id);
        let results = match inst.arrival.flag() {
            Some(flag) if !defs.is_empty() => {
                let height = candidate.height - 1 - candidate.latency;
                self.clock.produce(Some(candidate.id), flag, candidate.latency, height)
            }
            _ => Availability { slot: self.clock.slot, ..Availability::default() },
        };
        for def in defs {
            self.regs[def.reg.index()] = results;
        }
        delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::mir::Reg;
    use crate::back::mir::build::Builder;
    use crate::back::schedule::Peaks;
    use neep_hw::Stage;

    /// A sum of eight loads, each of which starts out just before its use, and the register of its first step.
    fn eight_loads() -> (Mir, Reg) {
        let mut builder = Builder::new(1);
        let base = builder.compute(&[]);
        let mut sum = builder.compute(&[]);
        let mut sums = Vec::new();
        for _ in 0..8 {
            let address = builder.compute(&[base]);
            let term = builder.load(address);
            sum = builder.compute(&[sum, term]);
            sums.push(sum);
        }
        builder.store(sum);
        (builder.finish(), sums[0])
    }

    /// Schedules that sum. Gives the loads that come before the first use, and the pressure.
    fn sum_of_loads(budget: i32) -> (usize, i32) {
        let (mut mir, first_sum) = eight_loads();
        let live = LiveOut::new(&mir);
        schedule(&mir, &Graph::new(&mir, Stage::Compute), &live, budget).exchange(&mut mir);
        let before_use = mir.blocks[Mir::MAIN].insts.iter().take_while(|&&id| mir.defs(id)[0].reg != first_sum);
        let loads = before_use.filter(|&&id| mir[id].arrival == Arrival::OnSy).count();
        (loads, Peaks::new(&mir, &live).highest())
    }

    #[test]
    fn loads_overlap_as_far_as_the_budget_allows() {
        assert_eq!(sum_of_loads(10), (3, 10));
        assert_eq!(sum_of_loads(100).0, 8);
    }

    #[test]
    fn waits_for_small_batches_count_as_a_lack_of_registers() {
        let (mir, _) = eight_loads();
        let time = |budget| schedule(&mir, &Graph::new(&mir, Stage::Compute), &LiveOut::new(&mir), budget).time;
        assert!(time(10).stalled_in_small_batches > 0 && time(10).lacks_registers());
        assert!(time(100).stalled > 0 && !time(100).lacks_registers());
    }

    #[test]
    fn a_batch_goes_out_before_the_work_on_the_last() {
        let mut builder = Builder::new(1);
        let base = builder.compute(&[]);
        let mut sum = builder.compute(&[]);
        for _ in 0..24 {
            let term = builder.load(base);
            for _ in 0..30 {
                sum = builder.compute(&[sum, term]);
            }
        }
        builder.store(sum);
        let mut mir = builder.finish();
        let live = LiveOut::new(&mir);
        schedule(&mir, &Graph::new(&mir, Stage::Compute), &live, 28).exchange(&mut mir);

        let insts = &mir.blocks[Mir::MAIN].insts;
        let distance_to_reader = |place: usize| {
            let result = mir.defs(insts[place])[0].reg;
            insts[place..].iter().position(|&id| mir.uses(id).iter().any(|used| used.reg == result)).unwrap()
        };
        let loads: Vec<usize> = (0..insts.len()).filter(|&place| mir[insts[place]].arrival == Arrival::OnSy).collect();
        let batches: Vec<&[usize]> = loads.chunk_by(|one, next| next - one < 10).collect();
        assert!((3..=8).contains(&batches.len()), "{loads:?}");
        assert!(batches[1..].iter().all(|batch| distance_to_reader(batch[0]) > 60), "{loads:?}");
    }
}
