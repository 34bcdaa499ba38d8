//! The optimiser.
//!
//! It works in rounds of two steps. [`plan`] looks at the function and decides: which loops to unroll, which branches
//! to flatten, and where each local lives. [`rebuild`] then copies the function through a fresh
//! [`Builder`](crate::ir::Builder) and carries all of that out in one walk. The builder folds and numbers the copy as it
//! did the original, and dead code simply stays behind.
//!
//! One decision can open the way for another, so there may be several rounds, but never more than [`MAX_ROUNDS`].
//! The passes of [`refine`] come last.

mod plan;
mod rebuild;
mod refine;
mod settings;

pub use refine::{Optimized, Producer, Refinement};
pub use settings::{Replacement, Settings};

use crate::debug::{Pass, PassSet};
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Buffers, Function};
use plan::Plan;
use rebuild::{Failure, rebuild};

/// Enough for: promote, unroll, unroll what that made constant, and lower the arrays that are left.
const MAX_ROUNDS: u32 = 5;

/// The passes that a rebuild carries out.
const PASSES: [Pass; 7] =
    [Pass::Varyings, Pass::Unroll, Pass::Arrays, Pass::Flatten, Pass::Thread, Pass::Rotate, Pass::Rebuild];

/// Gives a function that the back end takes: one with no locals, no division, and tables within their budget.
pub fn optimize(mut function: Function, mut settings: Settings<'_>, buffers: &mut Buffers) -> Result<Optimized> {
    let mut liveness = None;
    let mut dumped = PassSet::default();
    for round in 1..=MAX_ROUNDS {
        let Some(plan) = plan_round(&function, settings, round == MAX_ROUNDS) else { break };
        if !plan.changes_control_flow() && !needs_rebuild(&function, settings) {
            liveness = Some(plan.liveness);
            break;
        }
        plan.log(&function, settings.shader);
        let rebuilt = settings.debug.timed(Pass::Rebuild, || carry_out(&function, &plan, settings, buffers))?;
        buffers.recycle(std::mem::replace(&mut function, rebuilt));

        for pass in PASSES.into_iter().filter(|&pass| settings.debug.dump.contains(pass) && plan.uses(pass, settings)) {
            settings.debug.dump(pass, settings.shader, || function.to_text(|_| true));
            dumped.insert(pass);
        }
        settings.replacements = &[];
        // Loops are rotated only once nothing is left to unroll or to lower.
        if plan.uses(Pass::Rotate, settings) {
            break;
        }
    }
    for pass in PASSES.into_iter().filter(|&pass| !dumped.contains(pass)) {
        settings.debug.dump(pass, settings.shader, || "; it changed nothing");
    }
    debug_assert!(!function.needs_lowering);
    Ok(Optimized { function, liveness })
}

fn needs_rebuild(function: &Function, settings: Settings<'_>) -> bool {
    function.needs_lowering || function.table_dwords() > settings.table_budget || !settings.replacements.is_empty()
}

/// The plan for one more round, if that is needed or might change the control flow.
fn plan_round(function: &Function, settings: Settings<'_>, is_last: bool) -> Option<Plan> {
    // The builder has done all that can be done for straight code.
    let may_gain = settings.optimizes && function.blocks.len() > 1;
    (may_gain || needs_rebuild(function, settings)).then(|| Plan::new(function, settings, is_last))
}

fn carry_out(function: &Function, plan: &Plan, settings: Settings<'_>, buffers: &mut Buffers) -> Result<Function> {
    let mut outcome = rebuild(function, plan, settings, buffers);
    if let Err(Failure::TooManyPhis) = outcome {
        log::debug!("{}: the variables need too many phis, so this round starts again with fewer", settings.shader);
        let cautious = Plan::with_fewer_phis(function, settings);
        cautious.log(function, settings.shader);
        outcome = rebuild(function, &cautious, settings, buffers);
    }
    outcome.map_err(|failure| match failure {
        Failure::Refused(why) => Error::new(ErrorKind::Limit, why),
        Failure::TooManyPhis => Error::new(ErrorKind::Internal, "a plan without a budget has exceeded it"),
    })
}

/// One rebuild that keeps the control flow, whether or not the function needs it.
#[cfg(test)]
pub fn simplify(function: Function, settings: Settings<'_>) -> Result<Function> {
    let settings = Settings { optimizes: false, ..settings };
    carry_out(&function, &Plan::new(&function, settings, true), settings, &mut Buffers::default())
}
