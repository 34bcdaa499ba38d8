//! What the optimiser is told about one shader.

use crate::debug::{DebugOptions, Pass};
use crate::ir::{Function, Value};
use crate::shader::Varying;

/// What a fragment shader may read in place of a varying.
#[derive(Clone, Copy)]
pub enum Replacement<'a> {
    /// This value of the stage before, which follows from constants and uniforms alone.
    Uniform(&'a Function, Value),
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
    /// The dwords of arrays that may get registers of their own.
    pub register_budget: u32,
    /// Sorted by varying.
    pub replacements: &'a [(Varying, Replacement<'a>)],
}

impl Settings<'_> {
    /// Whether a pass that only improves the code is to run.
    pub(super) fn runs(&self, pass: Pass) -> bool {
        self.optimizes && self.debug.runs(pass)
    }
}
