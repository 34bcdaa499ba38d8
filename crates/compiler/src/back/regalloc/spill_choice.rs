//! Chooses the values to spill.
//!
//! It sweeps over the live ranges as linear scan does (Poletto and Sarkar, "Linear Scan Register Allocation", 1999),
//! and gives a value up for its whole life wherever the pressure is too high. The paper takes the range that ends last.
//! We take the one that frees the most positions for each access that it adds, where accesses in loops count more.

use crate::back::liveness::Ranges;
use crate::back::mir::{Class, Mir, Reg};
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
    let mut benefits = vec![0u64; mir.reg_count()];
    let mut events = Vec::with_capacity(2 * ranges.defined.len());
    for &reg in ranges.defined.iter().filter(|&&reg| mir.class(reg).is_per_fiber()) {
        for range in ranges.of(reg) {
            events.push(Event { position: range.start, starts: true, reg });
            events.push(Event { position: range.end, starts: false, reg });
        }
        if is_candidate(reg) {
            // Even a spilled value takes a register between its definition and its store.
            let freed = u64::from(ranges.length(reg) - 1);
            benefits[reg.index()] = (freed << BENEFIT_SHIFT) / u64::from(costs[reg.index()].max(1));
        }
    }
    events.sort_unstable();

    let mut is_chosen = vec![false; mir.reg_count()];
    let mut chosen = Vec::new();
    if half_budget < budget {
        let halves: Vec<_> = events.iter().copied().filter(|event| mir.class(event.reg) == Class::Half).collect();
        chosen = sweep(mir, &halves, &benefits, half_budget, &mut is_chosen);
    }
    chosen.extend(sweep(mir, &events, &benefits, budget, &mut is_chosen));
    chosen
}

/// Chooses more values, until those of `events` that are left stay within the budget.
fn sweep(mir: &Mir, events: &[Event], benefits: &[u64], budget: i32, is_chosen: &mut [bool]) -> Vec<Reg> {
    let mut is_live = vec![false; mir.reg_count()];
    // A value stays in the heap when it dies, and is passed over when it comes to the top.
    let mut candidates = BinaryHeap::new();
    let mut chosen = Vec::new();
    let mut pressure = 0;
    for simultaneous in events.chunk_by(|first, second| first.position == second.position) {
        for &Event { starts, reg, .. } in simultaneous {
            if is_chosen[reg.index()] {
                continue;
            }
            is_live[reg.index()] = starts;
            pressure += if starts { mir.size(reg) } else { -mir.size(reg) };
            if starts && benefits[reg.index()] > 0 {
                candidates.push((benefits[reg.index()], reg));
            }
        }
        while pressure > budget
            && let Some((_, reg)) = candidates.pop()
        {
            if is_live[reg.index()] {
                is_live[reg.index()] = false;
                is_chosen[reg.index()] = true;
                pressure -= mir.size(reg);
                chosen.push(reg);
            }
        }
    }
    debug_assert_eq!(pressure, 0, "every range ends");
    chosen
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
