//! The private memory of a wave's fibers.

use super::garbage;
use crate::Fault;
use crate::mask::MAX_LANES;
use crate::simd::Row;

/// A row for each dword, so that fibers which agree on an address move a whole row.
#[derive(Default)]
pub struct Private {
    /// Empty until the wave's first access, which can report that the host has no room for them.
    pub dwords: Vec<Row>,
    /// Of each fiber.
    bytes: usize,
}

impl Private {
    /// Without `scrambles`, what the last wave left is garbage enough.
    pub fn reset(&mut self, bytes: usize, scrambles: bool) {
        self.bytes = bytes;
        self.dwords.truncate(if scrambles { 0 } else { bytes / 4 });
    }

    /// Adds the rows that are missing, full of garbage.
    pub fn provide(&mut self) -> Result<(), Fault> {
        let missing = self.dwords.len()..self.bytes / 4;
        self.dwords.try_reserve_exact(missing.len())?;
        self.dwords.extend(missing.map(|dword| [garbage(dword); MAX_LANES]));
        Ok(())
    }
}
