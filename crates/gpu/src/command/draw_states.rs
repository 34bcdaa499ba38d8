//! `CP_SET_DRAW_STATE`: groups of packets that run at the next draw in one of their modes, and then not again until
//! they are replaced.

use neep_hw::bits::Bits;
use neep_hw::packets::{DrawStateFlags, Modes};

use super::machine::Mode;
use super::packet::{CommandBuffer, Packet, bad_packet, join};
use crate::Fault;

const GROUPS: usize = 32;

#[derive(Clone, Copy)]
struct Group {
    buffer: CommandBuffer,
    modes: Modes,
    is_pending: bool,
}

#[derive(Default)]
pub struct DrawStates {
    /// `None` is disabled.
    groups: [Option<Group>; GROUPS],
}

impl DrawStates {
    /// Gives the groups that must run at once.
    pub fn set(&mut self, packet: &Packet) -> Result<Vec<CommandBuffer>, Fault> {
        let (entries, []) = packet.payload.as_chunks::<3>() else { return Err(bad_packet("an entry is cut short")) };
        let mut immediate = Vec::new();
        for &[flags, low, high] in entries {
            let flags = DrawStateFlags::unpack(flags).expect("its fields have no reserved values");
            let buffer = CommandBuffer { address: join(low, high), dwords: flags.dwords };
            let group = &mut self.groups[flags.group as usize];
            if flags.disable_all {
                self.groups = [None; GROUPS];
            } else if flags.disable {
                *group = None;
            } else if flags.run_now {
                immediate.push(buffer);
            } else {
                let has_run = group.is_some_and(|old| old.buffer.address == buffer.address && !old.is_pending);
                *group = Some(Group { buffer, modes: flags.modes, is_pending: flags.dirty || !has_run });
            }
        }
        Ok(immediate)
    }

    /// The groups that a draw in `mode` runs first, in their order.
    pub fn take_pending(&mut self, mode: Mode) -> Vec<CommandBuffer> {
        let mut pending = Vec::new();
        for group in self.groups.iter_mut().flatten() {
            if group.is_pending && mode.is_among(group.modes) {
                group.is_pending = false;
                pending.push(group.buffer);
            }
        }
        pending
    }
}
