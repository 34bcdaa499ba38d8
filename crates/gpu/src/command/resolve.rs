//! The event that clears, loads and stores a bin.

use super::machine::Machine;
use crate::{Fault, Memory};

impl Machine {
    pub(super) fn resolve(&mut self, _memory: &Memory) -> Result<(), Fault> {
        Err(Fault::new("unsupported", "the model does not clear, load or store bins"))
    }
}
