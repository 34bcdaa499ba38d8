//! What one rebuild is to do.

use super::Settings;
use super::arrays::{self, Storage};
use super::variables::Variables;
use super::{flatten, unroll};
use crate::analysis::Liveness;
use crate::debug::Pass;
use crate::ir::{Function, Op};
use std::ops::Range;

/// Variables that each change between many branches need phis in proportion to the product of the two. A rebuild may
/// give them only this many arguments, and this many more for each instruction.
const FREE_PHI_ARGUMENTS: usize = 1 << 16;
pub const PHI_ARGUMENTS_PER_INSTRUCTION: usize = 4;

pub struct Plan {
    pub liveness: Liveness,
    /// For the header of each loop to unroll, how often its back edge is taken at most.
    pub trips: Vec<Option<u32>>,
    /// The blocks whose whole region runs without branches.
    pub flattens: Vec<bool>,
    /// For each local.
    pub storage: Vec<Storage>,
    pub changes_control_flow: bool,
    phi_budget: usize,
}

impl Plan {
    pub fn new(function: &Function, settings: Settings<'_>, is_last: bool) -> Self {
        let liveness = Liveness::new(function, &function.outputs);
        let blocks = function.blocks.len();
        let reshapes = settings.optimizes && blocks > 1;
        let trips = if reshapes && settings.debug.runs(Pass::Unroll) {
            unroll::choose(function, &liveness)
        } else {
            vec![None; blocks]
        };
        let unrolls = trips.iter().any(Option::is_some);
        let mut storage = arrays::choose(function, &liveness, settings.table_budget);
        if !settings.debug.runs(Pass::Arrays) {
            storage.iter_mut().filter(|it| **it != Storage::Plain).for_each(|it| *it = Storage::Private);
        }
        // An index may still become constant while other locals become values, or while loops unroll.
        let promotes = || {
            let mut loads = function.insts.iter().filter(|inst| inst.op == Op::LoadLocal);
            loads.any(|inst| storage[arrays::local_of(function, inst.imm)] == Storage::Plain)
        };
        if !is_last && storage.iter().any(|storage| *storage != Storage::Plain) && (unrolls || promotes()) {
            storage
                .iter_mut()
                .filter(|storage| **storage != Storage::Plain)
                .for_each(|storage| *storage = Storage::Undecided);
        }
        let flattens = if reshapes && settings.debug.runs(Pass::Flatten) {
            flatten::choose(function, &liveness, &storage)
        } else {
            vec![false; blocks]
        };
        let changes_control_flow = unrolls || flattens.contains(&true);
        Self { changes_control_flow, liveness, trips, flattens, storage, phi_budget: phi_budget(function) }
    }

    /// A plan for a function whose variables have needed too many phis. It keeps the control flow, and moves the locals
    /// that could need the most to private memory, until the others are sure to fit the budget.
    pub fn with_fewer_phis(function: &Function, settings: Settings<'_>) -> Self {
        let mut plan = Self::new(function, Settings { optimizes: false, ..settings }, true);
        plan.phi_budget = 0;
        let variables = plan.variables(function);
        let cost_of = |slots: &Range<u32>| slots.clone().map(|slot| variables.most_phi_arguments(slot)).sum();
        let mut costs: Vec<(usize, usize)> = function.locals.iter().map(cost_of).zip(0..).collect();
        costs.sort_unstable();
        let mut total = 0;
        for (cost, local) in costs {
            total += cost;
            if total > phi_budget(function) {
                plan.storage[local] = Storage::Private;
            }
        }
        Self { phi_budget: usize::MAX, ..plan }
    }

    pub fn variables(&self, function: &Function) -> Variables {
        Variables::new(function, &self.liveness, &self.storage, &self.trips, self.phi_budget)
    }
}

fn phi_budget(function: &Function) -> usize {
    FREE_PHI_ARGUMENTS + PHI_ARGUMENTS_PER_INSTRUCTION * function.insts.len()
}
