//! Moves the test of a branch into an earlier block, so that the branch need not wait for its predicate.
//!
//! A predicate takes six slots to arrive (H4), and a short block has only nops for them. If the test's operands are
//! older than the block, a dominator can make it, best among its own nops or before a loop. The result waits in one of
//! the four predicates. This follows allocation: the operands are only read sooner, so their registers still hold them.

use super::nesting::Nesting;
use crate::back::mir::{Arrival, Exit, InstId, Mir, Reg, Test};
use crate::back::regalloc::Allocation;
use crate::rules::rule;
use std::ops::RangeInclusive;

/// A move must save this many slots, since a later test may have more use for the predicate.
const LEAST_SAVING: i64 = 2;

#[derive(Clone, Copy, Default)]
struct Timing {
    /// The slots of its instructions, without nops.
    work: u32,
    /// The nops that its branch needs.
    idle: u32,
    /// The [bits](Reg::bit) of the fixed registers that it uses, or that hold a value across it.
    taken: u8,
}

/// A test that could leave its block.
#[derive(Clone, Copy)]
struct Candidate {
    id: InstId,
    block: usize,
    /// The latest block that writes an operand.
    first_host: usize,
}

struct Move {
    host: usize,
    /// The test's index among the host's instructions.
    position: usize,
    /// The blocks in which the predicate must keep its value.
    span: RangeInclusive<usize>,
    predicate: Reg,
    /// The nops that the branch still needs.
    idle: u32,
    saving: i64,
}

struct Mover<'a> {
    mir: &'a mut Mir,
    allocation: &'a Allocation,
    nesting: Nesting,
    timings: Vec<Timing>,
    /// For each register, the block that writes it.
    births: Vec<u32>,
    /// The slots that a predicate takes to arrive.
    delay: u32,
}

pub fn move_tests_up(mir: &mut Mir, allocation: &Allocation) {
    let blocks = Mir::MAIN + 1..mir.blocks.len();
    if !mir.blocks[blocks.clone()].iter().any(|block| matches!(block.exit, Exit::Branch { .. })) {
        return;
    }
    let mut mover = Mover::new(mir, allocation);
    for block in blocks {
        if let Some(candidate) = mover.candidate(block)
            && let Some(best) = mover.best_move(candidate)
            && rule("early_test")
        {
            mover.apply(candidate, best);
        }
    }
}

impl<'a> Mover<'a> {
    fn new(mir: &'a mut Mir, allocation: &'a Allocation) -> Self {
        let mut births = vec![0; mir.reg_count()];
        for (index, block) in (0..).zip(&mir.blocks) {
            let results = block.insts.iter().flat_map(|&id| mir.defs(id)).map(|def| def.reg);
            results.chain(block.phis.iter().map(|phi| phi.dst)).for_each(|reg| births[reg.index()] = index);
        }
        let nesting = Nesting::new(mir);
        let delay = mir.gpu.latencies.alu_to_other.into();
        let mut this = Self { mir, allocation, nesting, timings: Vec::new(), births, delay };
        this.timings = this.mir.blocks.iter().map(|block| this.timing(&block.insts)).collect();
        this
    }

    fn timing(&self, insts: &[InstId]) -> Timing {
        let mut timing = Timing::default();
        for &id in insts {
            let operands = self.mir[id].operands;
            let slots = self.slots(&[id]);
            let is_test = slots > 0 && Reg::BRANCH.into_iter().any(|predicate| operands.writes(predicate));
            timing.work += slots;
            timing.idle = if is_test { self.delay } else { timing.idle.saturating_sub(slots) };
            timing.taken |= operands.fixed_writes;
        }
        timing
    }

    /// How many of these count towards a delay.
    fn slots(&self, insts: &[InstId]) -> u32 {
        let counts =
            |&&id: &&InstId| self.mir[id].arrival == Arrival::Counted && !self.allocation.is_coalesced(self.mir, id);
        insts.iter().filter(counts).count() as u32
    }

    fn candidate(&self, block: usize) -> Option<Candidate> {
        let mir = &*self.mir;
        let Exit::Branch { test: Test::Predicate(test), .. } = mir.blocks[block].exit else { return None };
        let &[predicate] = test.predicates() else { return None };
        // A `kill` may read the predicate too.
        let touches_predicate = |&id: &InstId| mir[id].operands.reads(predicate) || mir[id].operands.writes(predicate);
        let id = mir.blocks[block].insts.iter().copied().rfind(touches_predicate)?;
        let is_movable = mir[id].operands.fixed_reads == 0 && mir[id].arrival == Arrival::Counted;
        let first_host = mir.uses(id).iter().map(|used| self.births[used.reg.index()] as usize).max().unwrap_or(0);
        (is_movable && first_host < block).then_some(Candidate { id, block, first_host })
    }

    fn best_move(&self, candidate: Candidate) -> Option<Move> {
        let Candidate { block, first_host, .. } = candidate;
        // The last block of the loop that has this header, if it is a loop around the branch.
        let end_of_loop = |header: usize| self.mir.blocks[header].latch(header).filter(|&latch| latch >= block);
        let mut best: Option<Move> = None;
        // Each trip needs the predicate, so it must last to the end of every loop that the test leaves.
        let mut last = end_of_loop(block).unwrap_or(block);
        // The slots that are sure to pass between the end of a host and the branch.
        let mut between = self.timings[block].work - 1;
        for host in self.nesting.dominators(block).take_while(|&host| host >= first_host) {
            let hosts_loop = self.nesting.innermost_loop(host);
            if hosts_loop == 0 || end_of_loop(hosts_loop).is_some() {
                let least_saving = best.as_ref().map_or(LEAST_SAVING, |best| best.saving + 1);
                best = self.plan(candidate, host..=last, between).filter(|it| it.saving >= least_saving).or(best);
            }
            last = last.max(end_of_loop(host).unwrap_or(0));
            between += self.timings[host].work + self.timings[host].idle;
        }
        best
    }

    /// The move to the first block of `span`.
    fn plan(&self, candidate: Candidate, span: RangeInclusive<usize>, between: u32) -> Option<Move> {
        let host = *span.start();
        let predicate = self.free_predicate(span.clone())?;
        let insts = &self.mir.blocks[host].insts;
        let (position, age, cost) = match self.timings[host].idle {
            0 => {
                let position = insts.len().saturating_sub(self.delay as usize);
                (position, self.slots(&insts[position..]), 1)
            }
            idle => (insts.len(), idle - 1, 0),
        };
        if insts[position..].iter().any(|&later| self.writes_operand_of(later, candidate.id)) {
            return None;
        }
        let idle = self.delay.saturating_sub(age + between);
        let weight = |block: usize| self.mir.blocks[block].weight() as i64;
        let saved_slots = i64::from(1 + self.timings[candidate.block].idle) - i64::from(idle);
        let saving = saved_slots * weight(candidate.block) - cost * weight(host);
        Some(Move { host, position, span, predicate, idle, saving })
    }

    /// The last is tried first, because the blocks' own tests have the first two.
    fn free_predicate(&self, span: RangeInclusive<usize>) -> Option<Reg> {
        let taken = self.timings[span].iter().fold(0, |taken, timing| taken | timing.taken);
        Reg::PREDICATES.into_iter().rfind(|predicate| taken & predicate.bit() == 0)
    }

    fn writes_operand_of(&self, writer: InstId, test: InstId) -> bool {
        self.mir.defs(writer).iter().any(|def| self.mir.uses(test).iter().any(|used| used.reg == def.reg))
    }

    fn apply(&mut self, Candidate { id, block, .. }: Candidate, plan: Move) {
        let Move { host, position, span, predicate, idle, .. } = plan;
        self.mir.blocks[block].insts.retain(|&other| other != id);
        self.mir.blocks[host].insts.insert(position, id);
        self.mir.replace_predicate(id, predicate);
        if let Exit::Branch { test: Test::Predicate(test), .. } = &mut self.mir.blocks[block].exit {
            test.sources[0] = predicate;
        }

        self.timings[block].work -= 1;
        self.timings[block].idle = idle;
        self.timings[block].taken &= !Reg::BRANCH[0].bit();
        self.timings[host].work += 1;
        self.timings[host].idle = self.timings[host].idle.saturating_sub(1);
        self.timings[span].iter_mut().for_each(|timing| timing.taken |= predicate.bit());
    }
}
