//! Decides what one rebuild is to do. Nothing here changes the function.

mod exits;
mod flatten;
mod late_exits;
mod rotate;
mod storage;
mod threading;
mod twins;
mod unroll;
mod variables;

pub use storage::{Storage, as_scaled_index};
pub use variables::{PhiBudget, Variables};

use super::settings::Settings;
use crate::analysis::{Divergence, Liveness, blocks_run_together};
use crate::debug::Pass;
use crate::ir::{Block, Function, Op};
use crate::rules::rule;
use std::ops::Range;
use threading::FlagTest;

pub struct Plan {
    pub liveness: Liveness,
    /// For the header of each loop to unroll, how often its back edge is taken at most.
    pub trips: Vec<Option<u32>>,
    /// For each block whose branch becomes selections, the end of its region.
    pub flattens: Vec<Option<Block>>,
    /// The blocks whose exit is never taken, each with its other target, in program order.
    late_exits: Vec<(Block, Block)>,
    /// The blocks that some fibers pass by, in program order.
    flag_tests: Vec<(Block, FlagTest)>,
    /// The headers of the loops whose test moves to the bottom.
    pub rotates: Vec<bool>,
    /// For each local.
    pub storage: Vec<Storage>,
    /// For each block, what an [`Op::AllActive`] in it becomes. `None` leaves that to a later round.
    pub all_active: Option<Vec<bool>>,
    phi_budget: PhiBudget,
}

impl Plan {
    /// The plan for the last round leaves nothing undecided.
    pub fn new(function: &Function, settings: Settings<'_>, is_last: bool) -> Self {
        let debug = settings.debug;
        let liveness = debug.timed(Pass::Rebuild, || Liveness::new(function, &function.outputs));
        let blocks = function.blocks.len();

        let trips = if blocks > 1 && settings.runs(Pass::Unroll) {
            debug.timed(Pass::Unroll, || unroll::choose(function, &liveness))
        } else {
            vec![None; blocks]
        };

        let mut storage = debug.timed(Pass::Arrays, || storage::choose(function, &liveness, settings));
        // An index may still become constant while loops unroll, or while other locals become values.
        let may_lose_indices = || trips.iter().any(Option::is_some) || promotes_a_load(function, &storage);
        if !is_last && storage.iter().any(Storage::is_array) && may_lose_indices() {
            for array in storage.iter_mut().filter(|storage| storage.is_array()) {
                *array = Storage::Undecided;
            }
        }

        let flattens = if blocks > 1 && settings.runs(Pass::Flatten) {
            debug.timed(Pass::Flatten, || flatten::choose(function, &liveness, &storage))
        } else {
            vec![None; blocks]
        };
        // Only now is it certain that the loops stay, and only with phis in place of locals do their counters show.
        let keeps_loops = !function.needs_lowering && trips.iter().all(Option::is_none);
        // The last round is kept for rotation.
        let may_thread = blocks > 1 && keeps_loops && !is_last;
        let (late_exits, flag_tests) = if may_thread && settings.runs(Pass::Thread) {
            debug.timed(Pass::Thread, || (late_exits::find(function), threading::find(function, &liveness, &flattens)))
        } else {
            (Vec::new(), Vec::new())
        };
        let keeps_exits = late_exits.is_empty() && flag_tests.is_empty();
        let rotates = if keeps_loops && keeps_exits && settings.runs(Pass::Rotate) {
            debug.timed(Pass::Rotate, || rotate::choose(function, &liveness))
        } else {
            vec![false; blocks]
        };
        let all_active = decide_all_active(function, &liveness, &storage, settings, is_last);
        let phi_budget = PhiBudget::of(function);
        Self { liveness, trips, flattens, late_exits, flag_tests, rotates, storage, all_active, phi_budget }
    }

    /// A plan for a function whose variables have needed too many phis. It keeps the control flow, and moves the locals
    /// that could need the most to private memory, until the others are sure to fit the budget.
    pub fn with_fewer_phis(function: &Function, settings: Settings<'_>) -> Self {
        let mut plan = Self::new(function, Settings { optimizes: false, ..settings }, true);
        // Only the variables' ranges are wanted here, and not the list of phis that was too long.
        plan.phi_budget = PhiBudget::SPENT;
        let variables = plan.variables(function);
        let cost_of = |slots: &Range<u32>| slots.clone().map(|slot| variables.most_phi_arguments(slot)).sum();
        let mut cheapest_first: Vec<(usize, usize)> = function.locals.iter().map(cost_of).zip(0..).collect();
        cheapest_first.sort_unstable();

        let mut budget = PhiBudget::of(function);
        for (cost, local) in cheapest_first {
            if !budget.spend(cost) {
                plan.storage[local] = Storage::Private;
            }
        }
        Self { phi_budget: PhiBudget::UNLIMITED, ..plan }
    }

    pub fn variables(&self, function: &Function) -> Variables {
        let is_copied = |header: Block| self.trips[header.index()].is_some() || self.rotates[header.index()];
        let is_passed_by = |block: Block| entry_for(&self.flag_tests, block).is_some();
        Variables::new(function, &self.liveness, &self.storage, &is_copied, &is_passed_by, self.phi_budget)
    }

    fn unrolls(&self) -> bool {
        self.trips.iter().any(Option::is_some)
    }

    fn flattens_any(&self) -> bool {
        self.flattens.iter().any(Option::is_some)
    }

    fn threads(&self) -> bool {
        !(self.late_exits.is_empty() && self.flag_tests.is_empty())
    }

    /// The target that a block's branch always takes, if the plan knows of one.
    pub fn only_target(&self, block: Block) -> Option<Block> {
        entry_for(&self.late_exits, block)
    }

    /// Where the fibers on an edge may go at once, if the block that it leads to only sends them there.
    pub fn shortcut(&self, function: &Function, from: Block, to: Block) -> Option<Block> {
        entry_for(&self.flag_tests, to)?.outcome(function, from)
    }

    pub fn changes_control_flow(&self) -> bool {
        self.unrolls() || self.flattens_any() || self.threads() || self.rotates.contains(&true)
    }

    /// Whether `pass` has a part in this round.
    pub fn uses(&self, pass: Pass, settings: Settings<'_>) -> bool {
        match pass {
            Pass::Varyings => !settings.replacements.is_empty(),
            Pass::Unroll => self.unrolls(),
            Pass::Arrays => self.storage.iter().any(|storage| storage.is_array() && *storage != Storage::Undecided),
            Pass::Flatten => self.flattens_any(),
            Pass::Thread => self.threads(),
            Pass::Rotate => self.rotates.contains(&true),
            _ => pass == Pass::Rebuild,
        }
    }

    /// Tells the log what was decided.
    pub fn log(&self, function: &Function, shader: &str) {
        if !log::log_enabled!(log::Level::Debug) {
            return;
        }
        for block in function.block_ids() {
            if let Some(trips) = self.trips[block.index()] {
                log::debug!("{shader}: the loop at {block} is unrolled {trips} times");
            }
            if self.flattens[block.index()].is_some() {
                log::debug!("{shader}: the branch at {block} becomes selections");
            }
        }
        for (slots, storage) in function.locals.iter().zip(&self.storage) {
            let location = match storage {
                Storage::Plain | Storage::Undecided => continue,
                Storage::Selected => "registers, with selections among them",
                Storage::Registers => "registers of its own",
                Storage::Table(_) => "a table",
                Storage::Private => "private memory",
            };
            log::debug!("{shader}: an array of {} scalars lives in {location}", slots.len());
        }
    }
}

fn entry_for<T: Copy>(sorted: &[(Block, T)], block: Block) -> Option<T> {
    sorted.binary_search_by_key(&block, |&(key, _)| key).ok().map(|index| sorted[index].1)
}

fn decide_all_active(
    function: &Function,
    liveness: &Liveness,
    storage: &[Storage],
    settings: Settings<'_>,
    is_last: bool,
) -> Option<Vec<bool>> {
    let is_asked = function.needs_lowering && function.insts.iter().any(|inst| matches!(inst.op, Op::AllActive));
    // Nothing is known of a branch on a local until that has become a value.
    if !is_asked || (!is_last && promotes_a_load(function, storage)) {
        return None;
    }
    Some(if settings.optimizes && rule("all-active") {
        blocks_run_together(function, &Divergence::new(function, liveness))
    } else {
        vec![false; function.blocks.len()]
    })
}

/// Whether a load from a local is about to become an SSA value.
fn promotes_a_load(function: &Function, storage: &[Storage]) -> bool {
    let mut loads = function.insts.iter().filter(|inst| inst.op == Op::LoadLocal);
    loads.any(|load| storage[function.local_of_slot(load.imm)] == Storage::Plain)
}
