//! Which passes run for one stage, and how they are watched.

use crate::debug::{DebugOptions, Pass};
use neep_hw::Stage;
use std::fmt::Display;

pub struct Settings<'a> {
    pub stage: Stage,
    pub optimizes: bool,
    /// The checkers run.
    pub validates: bool,
    pub debug: &'a DebugOptions,
}

impl Settings<'_> {
    /// Whether an optimisation is to run.
    pub fn runs(&self, pass: Pass) -> bool {
        self.optimizes && self.debug.runs(pass)
    }

    pub fn timed<T>(&self, pass: Pass, work: impl FnOnce() -> T) -> T {
        self.debug.timed(pass, work)
    }

    pub fn dump<T: Display>(&self, pass: Pass, text: impl FnOnce() -> T) {
        self.debug.dump(pass, self.stage.name(), text);
    }
}
