//! The static checker of operand rules and hazards H1 to H27, which `docs/hazards.md` states.
//!
//! It looks at nothing but the instructions, so it can catch the compiler that made them. There are three steps:
//! `operands` checks each instruction alone, `structure` their order in the program, and `paths` takes a `scoreboard`
//! over the control-flow `graph`.
//!
//! The rules are those that Turnip's compiler keeps; none was measured on hardware. Where Turnip is more careful than
//! its own rules ask, the checker is not.

mod aliases;
mod bits;
mod graph;
mod operands;
mod paths;
mod scoreboard;
mod structure;

pub use scoreboard::{Addresses, Fibers, Scoreboard};

use crate::alias::AliasTable;
use crate::instruction::Instruction;
use crate::operand::Operand;
use neep_hw::gpu::Gpu;
use neep_hw::stage::{Footprint, Stage};

/// What is known about the place where a program runs. Rules that need something unknown are not checked.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub gpu: &'a Gpu,
    pub stage: Option<Stage>,
    pub footprint: Option<Footprint>,
    /// Each register that a texture prefetch writes.
    pub prefetched: &'a [Operand],
    /// Each register that `end` or `chmask` hands on.
    pub outputs: &'a [Operand],
}

impl<'a> Target<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        Target { gpu, stage: None, footprint: None, prefetched: &[], outputs: &[] }
    }
}

/// A broken rule, before its place is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    pub rule: &'static str,
    pub message: String,
}

impl Breach {
    fn at(self, index: usize) -> Violation {
        Violation::new(self.rule, index, self.message)
    }
}

#[cold]
fn breach<T>(rule: &'static str, message: impl Into<String>) -> Result<T, Breach> {
    Err(Breach { rule, message: message.into() })
}

/// The consts of a GPU's longest const file.
fn const_count(gpu: &Gpu) -> u32 {
    4 * gpu.limits.graphics_consts.max(gpu.limits.compute_consts)
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("instruction {index}: {rule}: {message}")]
pub struct Violation {
    /// A hazard's name, such as "H10"; "operand"; or "flow".
    pub rule: &'static str,
    /// The instruction's place in the program.
    pub index: usize,
    pub message: String,
}

impl Violation {
    fn new(rule: &'static str, index: usize, message: impl Into<String>) -> Self {
        Violation { rule, index, message: message.into() }
    }
}

/// What the checker found in a program whose instructions are each well formed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// A hazard on some path.
    pub hazard: Option<Violation>,
    pub warnings: Vec<Violation>,
    /// No run can meet a hazard, whatever its relative addresses and whichever registers are its outputs.
    pub proven: bool,
    /// The same, for a run whose outputs are those of the [`Target`].
    pub proven_for_outputs: bool,
}

/// Finds a rule that the program breaks, on any path.
pub fn check(program: &[Instruction], target: &Target<'_>) -> Result<(), Violation> {
    analyze(program, target)?.hazard.map_or(Ok(()), Err)
}

/// As [`check`], but only what is wrong whichever path a run takes is an error.
pub fn analyze(program: &[Instruction], target: &Target<'_>) -> Result<Report, Violation> {
    assert!(scoreboard::can_track(target.gpu), "the GPU has more registers or consts than the scoreboard");
    let mut aliases = AliasTable::default();
    for (index, instruction) in program.iter().enumerate() {
        operands::check(instruction, &aliases, target).map_err(|breach| breach.at(index))?;
        aliases.advance(instruction);
    }
    let warnings = structure::check(program, target)?;
    Ok(match paths::check(program, target) {
        Ok(doubts) => {
            let proven_for_outputs = !doubts.addresses;
            Report { hazard: None, warnings, proven: proven_for_outputs && !doubts.other_outputs, proven_for_outputs }
        }
        Err(hazard) => Report { hazard: Some(hazard), warnings, ..Report::default() },
    })
}
