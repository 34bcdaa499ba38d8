//! Counts the work of a translation, so that no module can make it run long.

use super::limits;
use crate::error::Result;

/// A linear search passes this many small entries in about the time of one step.
const ENTRIES_PER_STEP: usize = 16;

/// A step is about the work of translating one simple instruction.
#[derive(Default)]
pub struct Budget {
    steps: u64,
}

impl Budget {
    /// Counts steps. They are held against the limit at the next [`Self::check`].
    #[inline]
    pub fn charge(&mut self, steps: usize) {
        self.steps += steps as u64;
    }

    /// Counts a search through a list.
    pub fn charge_search(&mut self, entries: usize) {
        self.charge(entries / ENTRIES_PER_STEP);
    }

    /// Each of the `scalars` in the value table counts as a step too.
    #[inline]
    pub fn check(&self, scalars: usize, instructions: usize) -> Result<()> {
        if self.steps + scalars as u64 > limits::WORK || instructions > limits::INSTRUCTIONS {
            return Err(over_limit!(
                "after inlining, the shader passes {} instructions or {} steps of translation",
                limits::INSTRUCTIONS,
                limits::WORK
            ));
        }
        Ok(())
    }
}
