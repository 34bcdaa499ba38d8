//! Gathers the loads of a block into batches, so that one `(sy)` waits for many.
//!
//! It follows the base order up to the first reader of a load that is under way. There it pulls in later loads, each
//! with the instructions that make its operands, for as long as the registers allow. The list scheduler starts from
//! this order, and so cannot spend on arithmetic the registers that a batch needs.
//!
//! Where one batch cannot hold all loads, it also tries *overlapping* batches of half the size: each goes out just after
//! the wait for the one before, and arrives while that one's results are used.

use super::graph::Graph;
use super::profile::Profile;
use crate::back::mir::{Arrival, InstId, Mir};

/// The most instructions that go early for the sake of one load.
const LONGEST_SLICE: usize = 40;
/// A batch is closed after this many loads that could not join it, or at one that is this many instructions away.
const MOST_REFUSALS: usize = 6;
const REACH: u32 = 512;
/// Overlapping batches hold their registers all the time, so they leave this many pieces for filling delay slots.
const ARITHMETIC_RESERVE: i32 = 8;

/// What the waits for a block's loads come to.
#[derive(Clone, Copy, Default)]
pub struct Waits {
    /// The slots that they take.
    pub stall: u32,
    /// More registers would have made a batch larger.
    pub is_register_limited: bool,
}

pub struct Batcher<'a> {
    mir: &'a Mir,
    graph: &'a Graph,
    /// The block's loads that may not have issued, the last first.
    loads: Vec<InstId>,
    /// How many of them have not.
    loads_left: usize,
    /// For each load that has issued, the number of its batch.
    batches: Vec<u32>,
    /// The batch that is under way, and the slots until all of it has arrived. It has none while it is empty.
    batch: u32,
    stall: Option<u32>,
    /// The instructions that one load needs, and then that load.
    slice: Vec<InstId>,
    pub order: Vec<InstId>,
    /// Loads that must not go before a reader of the batch before theirs, each after that reader. They follow `order`.
    pub gates: Vec<(InstId, InstId)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Batches {
    /// Each is as large as the registers allow.
    Whole,
    Overlapping,
}

impl<'a> Batcher<'a> {
    pub fn new(mir: &'a Mir, graph: &'a Graph) -> Self {
        let [loads, slice, order] = Default::default();
        Self {
            mir,
            graph,
            loads,
            loads_left: 0,
            batches: Vec::new(),
            batch: 0,
            stall: None,
            slice,
            order,
            gates: Vec::new(),
        }
    }

    fn is_load(&self, id: InstId) -> bool {
        self.mir[id].arrival == Arrival::OnSy
    }

    /// Fills `order` and `gates` for a block, unless that has no two loads.
    pub fn run(&mut self, block: usize, profile: &mut Profile<'_>, budget: i32) -> Option<Waits> {
        self.gates.clear();
        self.mir.blocks[block].insts.iter().filter(|&&id| self.is_load(id)).nth(1)?;
        let whole = self.gather(block, profile, budget, Batches::Whole);
        if !whole.is_register_limited {
            return Some(whole);
        }
        let whole_order = std::mem::take(&mut self.order);

        let overlapping = self.gather(block, profile, budget - ARITHMETIC_RESERVE, Batches::Overlapping);
        if overlapping.stall + overlapping.stall / 4 < whole.stall {
            return Some(overlapping);
        }
        self.order = whole_order;
        self.gates.clear();
        Some(whole)
    }

    fn gather(&mut self, block: usize, profile: &mut Profile<'_>, budget: i32, batches: Batches) -> Waits {
        let mir = self.mir;
        let insts = &mir.blocks[block].insts;
        self.loads.clear();
        self.loads.extend(insts.iter().rev().filter(|&&id| mir[id].arrival == Arrival::OnSy));
        self.batches.resize(mir.insts.len(), 0);
        self.order.clear();
        self.order.reserve(insts.len());
        self.close_batch();
        profile.draw(block, insts);
        self.loads_left = self.loads.len();
        let mut waits = Waits::default();
        // The batch that is under way went out after the last wait.
        let mut is_overlapping = false;
        while self.loads_left > 0 || self.stall > Some(0) {
            let Some(&next) = insts.get(profile.first as usize) else { break };
            if !self.awaits_batch(next) {
                self.issue(next, profile, insts);
                continue;
            }
            if !is_overlapping {
                let share = if batches == Batches::Whole { budget } else { budget.midpoint(profile.current()) };
                waits.is_register_limited |= !self.fill_batch(profile, insts, share);
            }
            waits.stall += self.close_batch();
            self.issue(next, profile, insts);
            if batches == Batches::Overlapping {
                let start = self.order.len();
                waits.is_register_limited |= !self.fill_batch(profile, insts, budget);
                let loads = self.order[start..].iter().filter(|&&id| mir[id].arrival == Arrival::OnSy);
                self.gates.extend(loads.map(|&load| (next, load)));
                is_overlapping = self.stall.is_some();
            }
        }
        waits.stall += self.close_batch();
        self.order.extend(insts[profile.first as usize..].iter().filter(|&&id| !profile.has_issued(id)));
        waits
    }

    /// Gives the slots that the wait for it takes.
    fn close_batch(&mut self) -> u32 {
        self.batch += 1;
        self.stall.take().unwrap_or(0)
    }

    fn awaits_batch(&self, id: InstId) -> bool {
        self.stall.is_some() && self.graph.producers(id).any(|earlier| self.batches[earlier.index()] == self.batch)
    }

    fn issue(&mut self, id: InstId, profile: &mut Profile<'_>, insts: &[InstId]) {
        profile.issue(id, insts);
        self.order.push(id);
        self.stall = self.stall.map(|stall| stall.saturating_sub(1));
        if self.is_load(id) {
            self.loads_left -= 1;
            self.batches[id.index()] = self.batch;
            self.stall = self.stall.max(Some(self.graph.node(id).latency));
        }
    }

    /// Gives whether the registers were enough.
    fn fill_batch(&mut self, profile: &mut Profile<'_>, insts: &[InstId], budget: i32) -> bool {
        while self.loads.pop_if(|load| profile.has_issued(*load)).is_some() {}
        let mut refusals = 0;
        for index in (0..self.loads.len()).rev() {
            let load = self.loads[index];
            if profile.has_issued(load) {
                continue;
            }
            if refusals == MOST_REFUSALS || profile.rank(load) > profile.first + REACH {
                break;
            }
            if !self.find_slice(load, profile) {
                refusals += 1;
            } else if !self.issue_slice(load, profile, insts, budget) {
                return false;
            }
        }
        true
    }

    /// Gives whether the load can go before the wait.
    fn find_slice(&mut self, load: InstId, profile: &Profile<'_>) -> bool {
        self.slice.clear();
        self.slice.push(load);
        let mut next = 0;
        while let Some(&id) = self.slice.get(next) {
            next += 1;
            let needs_other_load = self.graph.producers(id).any(|from| self.is_load(from) && !profile.has_issued(from));
            if self.slice.len() > LONGEST_SLICE || needs_other_load || self.awaits_batch(id) {
                return false;
            }
            for earlier in self.graph.predecessors(id) {
                if !profile.has_issued(earlier) && !self.slice.contains(&earlier) {
                    self.slice.push(earlier);
                }
            }
        }
        self.slice.sort_unstable_by_key(|&id| profile.rank(id));
        true
    }

    /// Gives whether the registers were enough.
    fn issue_slice(&mut self, load: InstId, profile: &mut Profile<'_>, insts: &[InstId], budget: i32) -> bool {
        // Operands that go early without their load would only take registers.
        let growth = if self.slice.len() > 1 { profile.result_size(load) } else { profile.growth(load) };
        if growth > 0 && profile.first_above(budget - growth, profile.rank(self.slice[0])).is_some() {
            return false;
        }
        for index in 0..self.slice.len() {
            let id = self.slice[index];
            if profile.obstacle(id, budget).is_some() {
                return false;
            }
            self.issue(id, profile, insts);
        }
        true
    }
}
