//! Chooses the values to spill.
//!
//! It sweeps over the live ranges as linear scan does (Poletto and Sarkar, "Linear Scan Register Allocation", 1999),
//! and gives a value up for its whole life wherever the pressure is too high. The paper takes the range that ends last.
//! We take the one that frees the most positions ahead for each access that it adds, where accesses in loops count
//! more. A phi and its arguments are given up together.

use crate::back::liveness::Ranges;
use crate::back::mir::{Class, Mir, Reg};
use crate::sets::Sets;
use rustc_hash::FxHashMap;
use std::collections::BinaryHeap;

/// The fractional bits of a benefit.
const BENEFIT_SHIFT: u32 = 20;

/// An end of a segment of a live range. At one position, those that stop sort before those that start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    position: u32,
    starts: bool,
    reg: Reg,
}

/// Phis with their arguments. If only some of a web were spilled, the others would need registers at the same edges.
struct Webs {
    names: Vec<Reg>,
    members: FxHashMap<Reg, Vec<Reg>>,
}

impl Webs {
    fn new(mir: &Mir, is_candidate: impl Fn(Reg) -> bool) -> Self {
        let all = (0..mir.reg_count() as u32).map(Reg);
        let mut sets = Sets::new(all.clone());
        let mut takers = vec![0u32; mir.reg_count()];
        for block in &mir.blocks {
            let pairs = block.phis.iter().flat_map(|phi| phi.args.iter().map(|&(_, arg)| (phi.dst, arg)));
            pairs.clone().for_each(|(_, arg)| takers[arg.index()] += 1);
            // One value that starts many variables must not tie them together.
            for (phi, arg) in pairs.clone().filter(|&(_, arg)| takers[arg.index()] == 1) {
                if is_candidate(phi) && is_candidate(arg) && mir.class(phi).is_per_fiber() {
                    sets.unite(phi, arg);
                }
            }
            pairs.for_each(|(_, arg)| takers[arg.index()] = 0);
        }
        let names: Vec<Reg> = all.clone().map(|reg| sets.name_of(reg)).collect();
        let mut members: FxHashMap<Reg, Vec<Reg>> = FxHashMap::default();
        for (reg, &name) in all.zip(&names).filter(|&(reg, &name)| reg != name) {
            members.entry(name).or_insert_with(|| vec![name]).push(reg);
        }
        Self { names, members }
    }

    /// The members of a register's web, or the register alone.
    fn of<'a>(&'a self, reg: &'a Reg) -> &'a [Reg] {
        self.members.get(&self.names[reg.index()]).map_or(std::slice::from_ref(reg), Vec::as_slice)
    }
}

/// For each register, the estimated loads and stores that spilling it would add.
fn spill_costs(mir: &Mir) -> Vec<u32> {
    let mut costs = vec![0u32; mir.reg_count()];
    for block in &mir.blocks {
        let weight = block.weight() as u32;
        let mut count = |reg: Reg| costs[reg.index()] = costs[reg.index()].saturating_add(weight);
        for &id in &block.insts {
            for part in mir.defs(id).iter().chain(mir.uses(id)) {
                count(part.reg);
            }
        }
        for phi in &block.phis {
            for &(_, arg) in &phi.args {
                count(arg);
                count(phi.dst);
            }
        }
    }
    costs
}

/// What the spill of one value would gain and cost.
#[derive(Clone, Copy, Default)]
struct Prospect {
    /// The positions that it frees, and the last of them. There are none if it must not be spilled.
    length: u32,
    end: u32,
    cost: u32,
}

impl Prospect {
    /// It only falls as the sweep moves on, since the positions behind the sweep have room already.
    fn benefit_at(self, position: u32) -> u64 {
        let freed = self.length.min(self.end.saturating_sub(position));
        (u64::from(freed) << BENEFIT_SHIFT) / u64::from(self.cost.max(1))
    }
}

/// The values to give up so that the rest stay within `budget` 16-bit pieces, as far as the candidates allow.
/// Of those, `half_budget` may be half registers.
pub fn choose(
    mir: &Mir,
    ranges: &Ranges,
    budget: i32,
    half_budget: i32,
    is_candidate: impl Fn(Reg) -> bool,
) -> Vec<Reg> {
    let costs = spill_costs(mir);
    let mut prospects = vec![Prospect::default(); mir.reg_count()];
    let mut events = Vec::with_capacity(2 * ranges.defined.len());
    for &reg in ranges.defined.iter().filter(|&&reg| mir.class(reg).is_per_fiber()) {
        let mut end = 0;
        for range in ranges.of(reg) {
            events.push(Event { position: range.start, starts: true, reg });
            events.push(Event { position: range.end, starts: false, reg });
            end = range.end;
        }
        if is_candidate(reg) {
            // Even a spilled value takes a register between its definition and its store.
            prospects[reg.index()] = Prospect { length: ranges.length(reg) - 1, end, cost: costs[reg.index()] };
        }
    }
    events.sort_unstable();

    let webs = Webs::new(mir, is_candidate);
    let mut choice = Choice { mir, prospects, webs, is_chosen: vec![false; mir.reg_count()], chosen: Vec::new() };
    if half_budget < budget {
        let halves: Vec<_> = events.iter().copied().filter(|event| mir.class(event.reg) == Class::Half).collect();
        choice.sweep(&halves, half_budget);
    }
    choice.sweep(&events, budget);
    choice.chosen
}

struct Choice<'a> {
    mir: &'a Mir,
    /// For each register.
    prospects: Vec<Prospect>,
    webs: Webs,
    is_chosen: Vec<bool>,
    chosen: Vec<Reg>,
}

impl Choice<'_> {
    /// Chooses more values, until those of `events` that are left stay within the budget.
    fn sweep(&mut self, events: &[Event], budget: i32) {
        let mir = self.mir;
        let mut is_live = vec![false; mir.reg_count()];
        // A value stays in the heap when it dies or its benefit falls, and that is noticed when it comes to the top.
        let mut candidates = BinaryHeap::new();
        let mut pressure = 0;
        for simultaneous in events.chunk_by(|first, second| first.position == second.position) {
            let position = simultaneous[0].position;
            for &Event { starts, reg, .. } in simultaneous.iter().filter(|event| !self.is_chosen[event.reg.index()]) {
                is_live[reg.index()] = starts;
                pressure += if starts { mir.size(reg) } else { -mir.size(reg) };
                let prospect = self.prospects[reg.index()];
                if starts && prospect.length > 0 {
                    candidates.push((prospect.benefit_at(position), reg));
                }
            }
            while pressure > budget
                && let Some((promised, reg)) = candidates.pop()
            {
                let benefit = self.prospects[reg.index()].benefit_at(position);
                if !is_live[reg.index()] {
                    continue;
                }
                if benefit < promised {
                    candidates.push((benefit, reg));
                    continue;
                }
                for &member in self.webs.of(&reg) {
                    if std::mem::take(&mut is_live[member.index()]) {
                        pressure -= mir.size(member);
                    }
                    self.is_chosen[member.index()] = true;
                    self.chosen.push(member);
                }
            }
        }
        debug_assert_eq!(pressure, 0, "every range ends");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::back::liveness::LiveOut;
    use crate::back::mir::build::Builder;

    #[test]
    fn the_value_that_a_loop_does_not_read_goes_first() {
        let mut builder = Builder::new(3);
        let hot = builder.compute(&[]);
        let cold = builder.compute(&[]);
        builder.block = 3;
        builder.mir.blocks[3].loop_depth = 1;
        builder.store(hot);
        builder.branch([3, 4], false);
        builder.block = 4;
        builder.store(cold);
        builder.store(hot);
        let mir = builder.finish();
        let ranges = Ranges::new(&mir, &LiveOut::new(&mir));
        assert_eq!(choose(&mir, &ranges, 4, 4, |_| true), []);
        assert_eq!(choose(&mir, &ranges, 2, 2, |_| true), [cold]);
        assert_eq!(choose(&mir, &ranges, 2, 2, |reg| reg != cold), [hot]);
    }
}
