//! Counts the live registers on a walk back through a block, in 16-bit pieces.

use super::live::LiveOut;
use super::mir::{InstId, Mir, Reg};

pub struct Pressure {
    /// A register is live if it has the current walk's number.
    walks: Vec<u32>,
    walk: u32,
    pub current: i32,
    pub peak: i32,
}

impl Pressure {
    pub fn new(mir: &Mir) -> Self {
        Self { walks: vec![0; mir.classes.len()], walk: 0, current: 0, peak: 0 }
    }

    pub fn is_live(&self, reg: Reg) -> bool {
        self.walks[reg.index()] == self.walk
    }

    /// Gives whether it was dead.
    pub fn revive(&mut self, mir: &Mir, reg: Reg) -> bool {
        let was_dead = std::mem::replace(&mut self.walks[reg.index()], self.walk) != self.walk;
        self.current += i32::from(was_dead) * mir.class(reg).size();
        was_dead
    }

    pub fn start(&mut self, mir: &Mir, live: &LiveOut, block: usize) {
        (self.walk, self.current) = (self.walk + 1, 0);
        live.of(block).iter().for_each(|&reg| _ = self.revive(mir, reg));
        self.peak = self.current;
    }

    /// Steps over an instruction's results. One that nothing reads still takes a register for a moment.
    pub fn pass_results(&mut self, mir: &Mir, id: InstId) {
        let mut most = self.current;
        for def in mir.defs(id) {
            let (was_live, size) =
                (std::mem::take(&mut self.walks[def.reg.index()]) == self.walk, mir.class(def.reg).size());
            most += i32::from(!was_live) * size;
            self.current -= i32::from(was_live) * size;
        }
        self.peak = self.peak.max(most);
    }

    pub fn pass(&mut self, mir: &Mir, id: InstId) {
        self.pass_results(mir, id);
        mir.uses(id).iter().for_each(|used| _ = self.revive(mir, used.reg));
        self.peak = self.peak.max(self.current);
    }

    /// How much more is live before the instruction than after it.
    pub fn change(&self, mir: &Mir, id: InstId) -> i32 {
        let freed = mir.defs(id).iter().filter(|def| self.is_live(def.reg)).map(|def| mir.class(def.reg).size());
        let taken = mir.uses(id).iter().filter(|used| !self.is_live(used.reg)).map(|used| mir.class(used.reg).size());
        taken.sum::<i32>() - freed.sum::<i32>()
    }
}
