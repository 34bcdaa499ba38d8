//! Chooses the blocks whose uniform work moves to the scalar ALU, by an estimate of their slots with and without it.

use super::forms;
use super::uniforms::{Origin, Uniforms};
use crate::back::mir::{Arrival, InstId, Mir, Ref, Reg};

/// The most twins that one block may add. There are few shared registers, and the scheduler does not count them.
const MOST_TWINS: usize = 256;
/// What the wait for the scalar ALU's results is taken to cost.
const WAIT_SLOTS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Twin {
    None,
    /// Only other twins read it.
    Beside,
    /// The original becomes a copy of it, for the readers that need one.
    Instead,
}

/// For each register. Gives `None` if no block gains.
pub fn choose(mir: &Mir, uniforms: &Uniforms, takes_all: bool) -> Option<Vec<Twin>> {
    let count = mir.reg_count();
    let mut chooser =
        Chooser { mir, uniforms, takes_all, twins: vec![Twin::None; count], ready: vec![0; count], added: Vec::new() };
    let has_chosen =
        (Mir::MAIN..mir.blocks.len()).fold(false, |has_chosen, block| chooser.try_block(block) | has_chosen);
    has_chosen.then_some(chooser.twins)
}

struct Chooser<'a> {
    mir: &'a Mir,
    uniforms: &'a Uniforms,
    takes_all: bool,
    twins: Vec<Twin>,
    /// For each register of the block that is being estimated, the slot after its write. It is 0 for all others.
    ready: Vec<u32>,
    /// The registers whose twins the block that is being tried adds.
    added: Vec<Reg>,
}

impl Chooser<'_> {
    /// The result of an instruction that the scalar ALU could take over, and that is more than a copy.
    fn uniform_result(&self, id: InstId) -> Option<Reg> {
        let [def] = self.mir.defs(id) else { return None };
        (self.uniforms.origin(def.reg) == Origin::Inst(id) && !self.mir[id].only_moves).then_some(def.reg)
    }

    fn try_block(&mut self, block: usize) -> bool {
        let insts = &self.mir.blocks[block].insts;
        let results: Vec<Reg> = insts.iter().filter_map(|&id| self.uniform_result(id)).collect();
        let fewest = if self.takes_all { 1 } else { 2 };
        if results.len() < fewest {
            return false;
        }
        let gains = self.add_twins(&results).is_some_and(|steps| {
            self.takes_all || self.slots(insts, true) + steps + WAIT_SLOTS < self.slots(insts, false)
        });
        let (changed, twin) = if gains { (&results, Twin::Instead) } else { (&self.added, Twin::None) };
        changed.iter().for_each(|reg| self.twins[reg.index()] = twin);
        gains
    }

    /// Gives twins to these registers and to all that they are made of, and gives the steps that this adds.
    fn add_twins(&mut self, results: &[Reg]) -> Option<u32> {
        let mut steps = 0;
        let mut wanted = results.to_vec();
        self.added.clear();
        while let Some(reg) = wanted.pop() {
            if self.twins[reg.index()] != Twin::None {
                continue;
            }
            match self.uniforms.origin(reg) {
                Origin::Inst(id) => {
                    steps += forms::steps(self.mir, id)?;
                    wanted.extend(self.mir.uses(id).iter().map(|used| used.reg));
                }
                Origin::Counter(arguments) => {
                    steps += 1;
                    wanted.extend(arguments);
                }
                Origin::Given | Origin::Fibers => continue,
            }
            self.twins[reg.index()] = Twin::Beside;
            self.added.push(reg);
            if self.added.len() > MOST_TWINS {
                return None;
            }
        }
        Some(steps)
    }

    /// Whether a use needs a copy, once the uniform work has moved.
    fn needs_copy(&self, id: InstId, used: Ref) -> bool {
        let Origin::Inst(origin) = self.uniforms.origin(used.reg) else { return false };
        self.uniform_result(origin).is_some() && !forms::can_read_shared(self.mir, id, used)
    }

    /// The slots that a block's per-fiber instructions take, with their nops.
    fn slots(&mut self, insts: &[InstId], without_uniform_work: bool) -> u32 {
        let mir = self.mir;
        let latencies = &mir.gpu.latencies;
        let mut work = 0;
        let mut length = 0;
        for &id in insts {
            let inst = &mir[id];
            if without_uniform_work && self.uniform_result(id).is_some() {
                continue;
            }
            let mut start = 0;
            for &used in mir.uses(id) {
                let needs_copy = without_uniform_work && self.needs_copy(id, used);
                work += u32::from(needs_copy);
                let written = self.ready[used.reg.index()].max(needs_copy.into());
                if written > 0 {
                    start = start.max(written + u32::from(used.delay));
                }
            }
            work += 1;
            // What a flag guards needs no nops, but its readers still come after it.
            let is_counted = inst.arrival == Arrival::Counted;
            let ready = if is_counted { start + 1 } else { start.saturating_sub(latencies.alu_to_alu.into()) };
            mir.defs(id).iter().for_each(|def| self.ready[def.reg.index()] = ready);
            let feeds_branch = mir.defs(id).iter().any(|def| Reg::BRANCH.contains(&def.reg));
            length = length.max(start + 1 + if feeds_branch { latencies.alu_to_other.into() } else { 0 });
        }
        insts.iter().flat_map(|&id| mir.defs(id)).for_each(|def| self.ready[def.reg.index()] = 0);
        length.max(work)
    }
}
