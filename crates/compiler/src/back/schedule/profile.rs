//! Tells a scheduler which instructions may go early without exceeding a budget of registers.
//!
//! Goodman and Hsu ("Code Scheduling and Register Allocation in Large Basic Blocks", 1988) change heuristics when
//! registers run short, which may be too late. We keep a *profile* instead: the pressure that each place of a base
//! order would have if the rest ran in that order. An instruction may go early only if the profile stays within the
//! budget, so the first instruction that is left can always go. An instruction's *rank* is its place in the base order.

use crate::back::liveness::{LiveOut, Pressure};
use crate::back::mir::{InstId, Mir};

/// Stands in place of a rank.
const ISSUED: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Life {
    /// The reads in this block that are still to come. One more stands for all later blocks.
    reads_left: u32,
    /// The rank of its last reader.
    last_rank: u32,
}

pub struct Profile<'a> {
    mir: &'a Mir,
    live: &'a LiveOut,
    walk: Pressure,
    lives: Vec<Life>,
    ranks: Vec<u32>,
    /// The pressure before each rank.
    pressures: Vec<i32>,
    /// None of those is higher. While this is well within the budget, no instruction needs a closer look.
    ceiling: i32,
    /// The rank of the first instruction that is left.
    pub first: u32,
}

impl<'a> Profile<'a> {
    pub fn new(mir: &'a Mir, live: &'a LiveOut) -> Self {
        let lives = vec![Life::default(); mir.reg_count()];
        let ranks = vec![ISSUED; mir.insts.len()];
        Self {
            mir,
            live,
            walk: Pressure::new(mir),
            lives,
            ranks,
            pressures: Vec::with_capacity(mir.insts.len()),
            ceiling: 0,
            first: 0,
        }
    }

    /// Starts on a block, whose base order is `insts`.
    pub fn draw(&mut self, block: usize, insts: &[InstId]) {
        let mir = self.mir;
        self.first = 0;
        self.walk.start(mir, self.live, block);
        // This read never comes, so the register never dies in the block.
        self.live.for_each(block, |reg| self.lives[reg.index()].reads_left = 1);
        self.pressures.resize(insts.len(), 0);
        let (lives, ranks) = (&mut self.lives[..], &mut self.ranks[..]);
        for (rank, (&id, pressure)) in insts.iter().zip(&mut self.pressures).enumerate().rev() {
            ranks[id.index()] = rank as u32;
            self.walk.step_over_reading(mir, id, |reg, is_last_use| {
                let life = &mut lives[reg.index()];
                let later = if is_last_use { Life { reads_left: 0, last_rank: rank as u32 } } else { *life };
                *life = Life { reads_left: later.reads_left + 1, ..later };
            });
            *pressure = self.walk.current;
        }
        self.ceiling = self.walk.peak;
    }

    /// Of an instruction that has issued, it is beyond all others.
    pub fn rank(&self, id: InstId) -> u32 {
        self.ranks[id.index()]
    }

    /// The pressure before the first instruction that is left.
    pub fn current(&self) -> i32 {
        self.pressures[self.first as usize]
    }

    pub fn has_issued(&self, id: InstId) -> bool {
        self.rank(id) == ISSUED
    }

    pub fn result_size(&self, id: InstId) -> i32 {
        self.mir[id].operands.result_size.into()
    }

    /// What an instruction would add to the pressure if it went now.
    pub fn growth(&self, id: InstId) -> i32 {
        let mut growth = self.result_size(id);
        for used in self.mir.uses(id) {
            let is_last_use = self.lives[used.reg.index()].reads_left == 1;
            growth -= i32::from(is_last_use) * i32::from(used.size);
        }
        growth
    }

    /// The first rank, up to `last`, at which the pressure is above `level`.
    pub fn first_above(&self, level: i32, last: u32) -> Option<u32> {
        let overtaken = &self.pressures[self.first as usize..=last as usize];
        overtaken.iter().position(|&pressure| pressure > level).map(|distance| self.first + distance as u32)
    }

    /// The first rank at which an instruction's results would exceed the budget, if it went now.
    pub fn obstacle(&self, id: InstId, budget: i32) -> Option<u32> {
        let rank = self.rank(id);
        // The profile already allows for the instruction that is next in the base order.
        let is_harmless = rank == self.first || self.ceiling + self.result_size(id) <= budget;
        let growth = if is_harmless { 0 } else { self.growth(id) };
        if growth <= 0 { None } else { self.first_above(budget - growth, rank) }
    }

    /// Moves an instruction from its rank to the front. `insts` is the base order.
    #[inline]
    pub fn issue(&mut self, id: InstId, insts: &[InstId]) {
        let (lives, pressures) = (&mut self.lives[..], &mut self.pressures[..]);
        let rank = std::mem::replace(&mut self.ranks[id.index()], ISSUED);
        let mut freed = 0;
        for used in self.mir.uses(id).iter().filter(|used| used.size > 0) {
            let life = &mut lives[used.reg.index()];
            life.reads_left -= 1;
            let size = i32::from(life.reads_left == 0) * i32::from(used.size);
            freed += size;
            // It dies here, though the base order may have kept it for a reader that has gone early.
            if life.last_rank > rank && size > 0 {
                pressures[rank as usize + 1..=life.last_rank as usize].iter_mut().for_each(|it| *it -= size);
            }
        }
        if rank == self.first {
            let later = insts[rank as usize + 1..].iter();
            self.first += 1 + later.take_while(|&&id| self.has_issued(id)).count() as u32;
            return;
        }
        let read_results = self.mir.defs(id).iter().filter(|def| lives[def.reg.index()].reads_left > 0);
        let growth = read_results.map(|def| i32::from(def.size)).sum::<i32>() - freed;
        if growth != 0 {
            for pressure in &mut pressures[self.first as usize..=rank as usize] {
                *pressure += growth;
                self.ceiling = self.ceiling.max(*pressure);
            }
        }
    }
}
