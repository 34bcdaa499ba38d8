//! `CP_BLIT`: the 2D engine.

use super::machine::Machine;
use super::packet::Packet;
use crate::{Fault, Memory};

impl Machine {
    pub(super) fn blit(&mut self, _memory: &Memory, _packet: &Packet) -> Result<(), Fault> {
        Err(Fault::new("unsupported", "the model does not run the 2D engine from registers"))
    }
}
