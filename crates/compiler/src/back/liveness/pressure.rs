//! Counts the live registers on a walk back through a block, in 16-bit pieces.

use super::live_out::LiveOut;
use crate::back::mir::{InstId, Mir, Reg};

pub struct Pressure {
    /// A register is live if it has the current walk's number, so a new walk need not clear the table.
    marks: Vec<u32>,
    walk: u32,
    pub current: i32,
    pub peak: i32,
}

/// The number of no walk.
const DEAD: u32 = 0;

impl Pressure {
    pub fn new(mir: &Mir) -> Self {
        Self { marks: vec![DEAD; mir.reg_count()], walk: DEAD, current: 0, peak: 0 }
    }

    /// Starts a walk at the end of a block.
    pub fn start(&mut self, mir: &Mir, live: &LiveOut, block: usize) {
        self.walk += 1;
        self.current = 0;
        live.for_each(block, |reg| {
            self.marks[reg.index()] = self.walk;
            self.current += mir.size(reg);
        });
        self.peak = self.current;
    }

    /// The most that is live in a block.
    pub fn peak_of(&mut self, mir: &Mir, live: &LiveOut, block: usize) -> i32 {
        self.start(mir, live, block);
        for &id in mir.blocks[block].insts.iter().rev() {
            self.step_over(mir, id);
        }
        self.peak
    }

    fn is_live(&self, reg: Reg) -> bool {
        self.marks[reg.index()] == self.walk
    }

    /// Steps back over an instruction.
    #[inline]
    pub fn step_over(&mut self, mir: &Mir, id: InstId) {
        self.step_over_reading(mir, id, |_, _| ());
    }

    /// The same, and tells `on_use` of each use, with whether it is the register's last.
    #[inline(always)]
    pub fn step_over_reading(&mut self, mir: &Mir, id: InstId, mut on_use: impl FnMut(Reg, bool)) {
        let (marks, walk) = (&mut self.marks[..], self.walk);
        let mut current = self.current;
        // Products, because a branch on whether a register is live would be mispredicted half the time.
        for def in mir.defs(id) {
            let was_live = std::mem::replace(&mut marks[def.reg.index()], DEAD) == walk;
            current -= i32::from(was_live) * i32::from(def.size);
        }
        debug_assert!(current >= 0);
        // A result that nothing reads still takes a register for a moment.
        let with_all_results = current + i32::from(mir[id].operands.result_size);
        for used in mir.uses(id) {
            let is_last_use = std::mem::replace(&mut marks[used.reg.index()], walk) != walk;
            current += i32::from(is_last_use) * i32::from(used.size);
            on_use(used.reg, is_last_use);
        }
        self.current = current;
        self.peak = self.peak.max(with_all_results).max(current);
    }

    /// How much more would be live before the instruction than after it.
    pub fn change(&self, mir: &Mir, id: InstId) -> i32 {
        let born = mir.defs(id).iter().filter(|def| self.is_live(def.reg)).map(|def| i32::from(def.size));
        let killed = mir.uses(id).iter().filter(|used| !self.is_live(used.reg)).map(|used| i32::from(used.size));
        killed.sum::<i32>() - born.sum::<i32>()
    }
}
