//! What one rebuild is to do.

use super::Settings;
use super::arrays::{self, Storage};
use super::variables::Variables;
use super::{flatten, unroll};
use crate::analysis::Liveness;
use crate::ir::{Function, Op};

pub struct Plan {
    pub liveness: Liveness,
    /// For the header of each loop to unroll, how often its back edge is taken at most.
    pub trips: Vec<Option<u32>>,
    /// The blocks whose whole region runs without branches.
    pub flattens: Vec<bool>,
    /// For each local.
    pub storage: Vec<Storage>,
    pub changes_control_flow: bool,
}

impl Plan {
    pub fn new(function: &Function, settings: Settings<'_>, is_last: bool) -> Self {
        let liveness = Liveness::new(function, &function.outputs);
        let blocks = function.blocks.len();
        let reshapes = settings.optimizes && blocks > 1;
        let trips = if reshapes { unroll::choose(function, &liveness) } else { vec![None; blocks] };
        let unrolls = trips.iter().any(Option::is_some);
        let mut storage = arrays::choose(function, &liveness, settings.table_budget);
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
        let flattens = if reshapes { flatten::choose(function, &liveness, &storage) } else { vec![false; blocks] };
        Self { changes_control_flow: unrolls || flattens.contains(&true), liveness, trips, flattens, storage }
    }

    pub fn variables(&self, function: &Function) -> Variables {
        Variables::new(function, &self.liveness, &self.storage, &self.trips)
    }
}
