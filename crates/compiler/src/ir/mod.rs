//! The IR: scalar SSA over a control-flow graph whose blocks stand in program order.
//!
//! Everything is made through a [`Builder`], which folds, simplifies and numbers values as they are added. The front
//! end drives one from SPIR-V, and the optimiser drives another from the front end's result.

mod builder;
mod dominance;
mod edit;
mod evaluate;
mod facts;
mod function;
mod indexed;
mod op;
mod text;
mod validate;
mod writes;

pub use builder::{Address, Buffers, Builder, FloatRange};
pub use dominance::Dominance;
pub use edit::{Editor, Place};
pub use evaluate::{evaluate, float_from_bits};
pub use function::{Block, Function, Inst, Local, Scope, Terminator, Test, Unroll, Value};
pub use indexed::IndexedUniforms;
pub use op::*;
#[cfg(test)]
pub use text::{Listing, Parsed, parse, parse_constant};
pub use validate::validate;
pub use writes::BufferWrites;

use crate::shader::{Feedback, SourceMap};
use neep_hw::stage::Interface;

/// One stage, as the front end hands it on.
#[derive(Clone, Debug)]
pub struct Program {
    pub function: Function,
    /// The stage's modes and sizes. The back end adds the registers, and what it can tell from the code:
    /// `needs_helpers`, `has_kill` and `writes_memory`.
    pub interface: Interface,
    pub signature: crate::signature::Signature,
    /// The back end adds the registers. Each captured varying is among the function's outputs.
    pub feedback: Feedback,
    /// The subgroup size, if the shader can tell it. A wave of 64 stands in for 128 where it holds the workgroup.
    pub subgroup_size: Option<u32>,
    /// A bit for each colour target whose output has relaxed precision.
    pub relaxed_colors: u8,
    pub indexed_uniforms: IndexedUniforms,
    /// What `Inst::line` refers to. The front end fills it only if `Options::capture_ir` is set.
    pub source: SourceMap,
}
