//! The optimiser. Its one pass copies a function through a fresh [`Builder`](crate::ir::Builder), which folds and
//! numbers it again. On the way, locals become SSA values, dead code stays behind, loops are unrolled and small
//! branches become selections.

mod arrays;
mod edges;
mod flatten;
mod plan;
mod rebuild;
mod snapshots;
mod unroll;
mod variables;

use crate::debug::DebugOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Buffers, Function};
use crate::shader::Varying;
use plan::Plan;
use rebuild::{Failure, rebuild};

/// Enough for: promote, unroll, unroll what that made constant, and lower the arrays that are left.
const MAX_ROUNDS: u32 = 5;

/// What a fragment shader may read in place of a varying.
#[derive(Clone, Copy, Debug)]
pub enum Replacement {
    Constant(u32),
    Varying(Varying),
}

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    /// What dumps and the log call the shader.
    pub shader: &'a str,
    /// If not, only what the back end needs is done.
    pub optimizes: bool,
    pub debug: &'a DebugOptions,
    /// The dwords of constant tables that may go to the const file.
    pub table_budget: usize,
    /// Sorted by varying.
    pub replacements: &'a [(Varying, Replacement)],
}

pub fn optimize(mut function: Function, mut settings: Settings<'_>, buffers: &mut Buffers) -> Result<Function> {
    for round in 1..=MAX_ROUNDS {
        let tables: usize = function.tables.iter().map(Vec::len).sum();
        let must_run = function.needs_lowering || tables > settings.table_budget || !settings.replacements.is_empty();
        if !must_run && (function.blocks.len() == 1 || !settings.optimizes) {
            break;
        }
        let plan = Plan::new(&function, settings, round == MAX_ROUNDS);
        if !must_run && !plan.changes_control_flow {
            break;
        }
        let mut rebuilt = rebuild(&function, &plan, settings, buffers);
        if let Err(Failure::TooManyPhis) = rebuilt {
            rebuilt = rebuild(&function, &Plan::with_fewer_phis(&function, settings), settings, buffers);
        }
        let rebuilt = rebuilt.map_err(|failure| match failure {
            Failure::Refused(why) => Error::new(ErrorKind::Limit, why),
            Failure::TooManyPhis => Error::new(ErrorKind::Internal, "a plan without a budget has exceeded it"),
        })?;
        buffers.recycle(std::mem::replace(&mut function, rebuilt));
        settings.debug.dump(crate::debug::Pass::Rebuild, settings.shader, || function.to_text(|_| true));
        settings.replacements = &[];
    }
    Ok(function)
}

/// One rebuild that keeps the control flow, whether or not the function needs it.
#[cfg(test)]
pub fn simplify(mut function: Function, settings: Settings<'_>) -> Result<Function> {
    function.needs_lowering = true;
    optimize(function, Settings { optimizes: false, ..settings }, &mut Buffers::default())
}
