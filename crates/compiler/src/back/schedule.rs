//! A list scheduler that fills delay slots and latencies, within a budget of registers.
//!
//! It keeps the pressure that each place of the base order would have if the rest ran in that order. An instruction
//! may go early only if that stays within the budget, so the first instruction that is left can always go.

use super::graph::Graph;
use super::live::LiveOut;
use super::mir::{Arrival, InstId, Mir, Reg, Role};
use super::pressure::Pressure;

/// How far past the first instruction that is left the scheduler looks, and how many candidates it stops looking at.
const WINDOW: u32 = 384;
const CANDIDATES: usize = 32;
const DONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Candidate {
    id: InstId,
    rank: u32,
    /// Among candidates of one cost, the least goes first: the longest way to the end, and then the base order.
    key: u64,
    /// The first slot at which its ALU operands are there.
    earliest: u32,
    /// For `(ss)` and `(sy)`: how many waits must have been made before its operands are there.
    epochs: [u32; 2],
    /// The size of its results.
    defined: i32,
}

#[derive(Clone, Copy, Default)]
struct RegState {
    /// The slot after its ALU write.
    written: u32,
    epochs: [u32; 2],
    /// The reads in this block that are still to come. One more stands for all later blocks.
    reads: u32,
    last_rank: u32,
    size: i32,
}

/// The hardware's timing, as far as the scheduler follows it. It carries over from block to block.
#[derive(Default)]
struct Clock {
    slot: u32,
    /// The waits that have been made on `(ss)` and `(sy)`, and the slots that another would take.
    epochs: [u32; 2],
    stalls: [u32; 2],
    /// The slots and stalls of the current block, and the stalls alone.
    cycles: u32,
    stalled: u32,
}

impl Clock {
    fn cost(&self, candidate: &Candidate) -> u32 {
        let nops = candidate.earliest.saturating_sub(self.slot);
        let stall = |flag: usize| {
            u32::from(candidate.epochs[flag] > self.epochs[flag]) * self.stalls[flag].saturating_sub(nops)
        };
        nops + stall(0) + stall(1)
    }
}

struct Scheduler<'a> {
    mir: &'a Mir,
    graph: &'a Graph,
    budget: i32,
    clock: Clock,
    regs: Vec<RegState>,
    /// For each instruction: its place in the base order, and its predecessors that are still to go.
    ranks: Vec<u32>,
    waiting: Vec<u32>,
    /// The pressure before each place of the base order.
    profile: Vec<i32>,
    /// By falling key, so that the most urgent is the cheapest to remove.
    ready: Vec<Candidate>,
    /// The rank of the first instruction that is left.
    first: u32,
    is_cramped: bool,
}

pub struct Schedule {
    /// The new order of all blocks, one after another.
    pub order: Vec<InstId>,
    /// The estimated time of the main code, and the part of it that is spent waiting on flags. Loops count more.
    pub cycles: u64,
    pub stalled: u64,
    /// The budget held an instruction back.
    pub is_cramped: bool,
}

pub fn schedule(mir: &Mir, graph: &Graph, live: &LiveOut, budget: i32) -> Schedule {
    let mut scheduler = Scheduler {
        mir,
        graph,
        budget,
        clock: Clock { slot: 8, ..Clock::default() },
        regs: mir.classes.iter().map(|class| RegState { size: class.size(), ..RegState::default() }).collect(),
        ranks: vec![0; mir.insts.len()],
        waiting: vec![0; mir.insts.len()],
        profile: Vec::new(),
        ready: Vec::with_capacity(2 * CANDIDATES),
        first: 0,
        is_cramped: false,
    };
    let (mut cycles, mut stalled) = (0, 0);
    mir.prefetched.iter().for_each(|reg| scheduler.regs[reg.index()].epochs[1] = 1);
    let mut pressure = Pressure::new(mir);
    let mut order = Vec::with_capacity(mir.insts.len());
    for (index, block) in mir.blocks.iter().enumerate() {
        if index == 0 || block.insts.is_empty() {
            order.extend_from_slice(&block.insts);
            continue;
        }
        if index == Mir::MAIN {
            // A prefetch has had a head start, but the less depends on it at first, the better.
            scheduler.clock.stalls = [0, u32::from(!mir.prefetched.is_empty())];
            mir.prefetched.iter().for_each(|reg| scheduler.regs[reg.index()].epochs[1] = scheduler.clock.epochs[1] + 1);
        }
        pressure.start(mir, live, index);
        scheduler.prepare(&block.insts, live.of(index), &mut pressure);
        let outputs = block.insts.last().filter(|&&id| mir[id].role == Role::Outputs);
        scheduler.run(&block.insts[..block.insts.len() - usize::from(outputs.is_some())], &mut order);
        order.extend(outputs);
        let weight = u64::from(index >= Mir::MAIN) << (2 * block.loop_depth.min(4));
        cycles += weight * u64::from(std::mem::take(&mut scheduler.clock.cycles));
        stalled += weight * u64::from(std::mem::take(&mut scheduler.clock.stalled));
    }
    Schedule { order, cycles, stalled, is_cramped: scheduler.is_cramped }
}

impl Scheduler<'_> {
    fn prepare(&mut self, insts: &[InstId], live_out: &[Reg], pressure: &mut Pressure) {
        let mir = self.mir;
        live_out.iter().for_each(|reg| self.regs[reg.index()].reads = 1);
        self.profile.resize(insts.len(), 0);
        for (rank, &id) in insts.iter().enumerate().rev() {
            (self.ranks[id.index()], self.waiting[id.index()]) = (rank as u32, self.graph.node(id).predecessors);
            pressure.pass_results(mir, id);
            for used in mir.uses(id) {
                let state = &mut self.regs[used.reg.index()];
                if pressure.revive(mir, used.reg) {
                    (state.reads, state.last_rank) = (0, rank as u32);
                }
                state.reads += 1;
            }
            self.profile[rank] = pressure.current;
        }
    }

    fn run(&mut self, insts: &[InstId], order: &mut Vec<InstId>) {
        let (mut admitted, count) = (0, insts.len() as u32);
        self.first = 0;
        while self.first < count {
            while admitted < count.min(self.first + WINDOW) && self.ready.len() < CANDIDATES {
                let id = insts[admitted as usize];
                if self.waiting[id.index()] == 0 {
                    self.admit(id);
                }
                admitted += 1;
            }
            let choice = self.choose();
            let candidate = self.ready.remove(choice);
            self.issue(&candidate);
            order.push(candidate.id);
            self.waiting[candidate.id.index()] = DONE;
            for later in self.graph.after(candidate.id) {
                self.waiting[later.index()] -= 1;
                if self.waiting[later.index()] == 0 && self.ranks[later.index()] < admitted {
                    self.admit(later);
                }
            }
            while insts.get(self.first as usize).is_some_and(|id| self.waiting[id.index()] == DONE) {
                self.first += 1;
            }
        }
    }

    fn admit(&mut self, id: InstId) {
        let (rank, height) = (self.ranks[id.index()], self.graph.node(id).height);
        let key = u64::from(0xff_ffff - height.min(0xff_ffff)) << 24 | u64::from(rank);
        let defined = self.mir.defs(id).iter().map(|def| self.regs[def.reg.index()].size).sum();
        let mut candidate = Candidate { id, rank, key, earliest: 0, epochs: [0; 2], defined };
        for &used in self.mir.uses(id) {
            let state = &self.regs[used.reg.index()];
            candidate.earliest = candidate.earliest.max(state.written + u32::from(self.mir[id].delay(used)));
            candidate.epochs = [0, 1].map(|flag| candidate.epochs[flag].max(state.epochs[flag]));
        }
        let place = self.ready.iter().rposition(|other| other.key > key).map_or(0, |before| before + 1);
        self.ready.insert(place, candidate);
    }

    /// What an instruction would add to the pressure if it went now.
    fn growth(&self, candidate: &Candidate) -> i32 {
        let states = self.mir.uses(candidate.id).iter().map(|used| &self.regs[used.reg.index()]);
        states.fold(candidate.defined, |growth, state| growth - i32::from(state.reads == 1) * state.size)
    }

    fn choose(&mut self) -> usize {
        // Nothing that takes registers may come from beyond this rank.
        let mut horizon = u32::MAX;
        loop {
            let mut best = (u32::MAX, 0);
            for (index, candidate) in self.ready.iter().enumerate().rev() {
                let cost = self.clock.cost(candidate);
                if cost < best.0 && (candidate.rank <= horizon || self.growth(candidate) <= 0) {
                    best = (cost, index);
                    if cost == 0 {
                        break;
                    }
                }
            }
            let rank = self.ready[best.1].rank;
            let growth = if rank == self.first { 0 } else { self.growth(&self.ready[best.1]) };
            let passed = &self.profile[self.first as usize..=rank as usize];
            if growth <= 0 || passed.iter().fold(0, |peak, &pressure| peak.max(pressure)) + growth <= self.budget {
                return best.1;
            }
            let full = passed.iter().position(|&pressure| pressure + growth > self.budget).unwrap_or(0);
            (horizon, self.is_cramped) = (self.first + (full as u32).saturating_sub(1), true);
        }
    }

    fn issue(&mut self, candidate: &Candidate) {
        let (mir, id, clock) = (self.mir, candidate.id, &mut self.clock);
        let inst = &mir[id];
        let (nops, cost) = (candidate.earliest.saturating_sub(clock.slot), clock.cost(candidate));
        (clock.cycles, clock.stalled) = (clock.cycles + cost + 1, clock.stalled + cost - nops);
        clock.slot += nops + u32::from(inst.code.opcode.category() < 4);
        for flag in 0..2 {
            clock.stalls[flag] = clock.stalls[flag].saturating_sub(nops + 1);
            if candidate.epochs[flag] > clock.epochs[flag] {
                (clock.epochs[flag], clock.stalls[flag]) = (clock.epochs[flag] + 1, 0);
            }
        }
        let (mut written, mut epochs) = (clock.slot, [0; 2]);
        if inst.arrival != Arrival::Counted {
            let (flag, latency) = (usize::from(inst.arrival == Arrival::OnSy), self.graph.node(id).latency);
            (written, epochs[flag]) = (0, clock.epochs[flag] + 1);
            clock.stalls[flag] = if latency > 0 { latency } else { clock.stalls[flag] };
        }
        let mut growth = 0;
        for def in mir.defs(id) {
            let state = &mut self.regs[def.reg.index()];
            (state.written, state.epochs) = (written, epochs);
            growth += state.size * i32::from(state.reads > 0);
        }
        let first = self.first as usize;
        for used in mir.uses(id).iter().filter(|used| !used.reg.is_fixed()) {
            let state = &mut self.regs[used.reg.index()];
            let size = state.size;
            state.reads -= 1;
            if state.reads == 0 {
                growth -= size;
                let later = candidate.rank as usize + 1..state.last_rank as usize + 1;
                self.profile[later].iter_mut().for_each(|pressure| *pressure -= size);
            }
        }
        if growth != 0 {
            self.profile[first..=candidate.rank as usize].iter_mut().for_each(|pressure| *pressure += growth);
        }
    }
}
