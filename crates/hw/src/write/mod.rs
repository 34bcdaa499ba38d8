//! Writes command streams: the hardware's state as the packets and registers that set it.
//!
//! It is the reverse of what the model's command processor reads, and knows nothing of Vulkan.

mod bins;
mod blit;
mod control;
mod counters;
mod draw;
mod fragment;
mod geometry;
mod predicate;
mod program;
mod state;
mod targets;

pub use bins::VISIBILITY_BYTES;
pub use blit::{BinTransfer, Blit, BlitSource};
pub use control::{Caches, StateGroup};
pub use counters::STREAM_OFFSET_BYTES;
pub use draw::IndirectDraws;
pub use geometry::GeometryStages;
pub use program::{Code, PrivateMemory};
pub use state::{TargetBlending, VertexFetch};
pub use targets::{Bins, Target};

use crate::bits::Bits;
use crate::packets::{Header, Opcode, Tracker};
use crate::registers::{Address, Register};
use crate::setup::Values;
use crate::{Generation, Gpu};

/// The most registers that one packet writes.
const MAX_RUN: u32 = 127;

/// Room for the packets of most programs.
const USUAL_DWORDS: usize = 256;

/// A range of packets in GPU memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stream {
    pub address: u64,
    pub dwords: u32,
}

/// Packets in host memory.
pub struct Packets {
    pub gpu: &'static Gpu,
    dwords: Vec<u32>,
    /// The last packet, while it can take the next register too.
    run: Option<Run>,
}

/// A packet that writes consecutive registers.
#[derive(Clone, Copy)]
struct Run {
    header: usize,
    first: u32,
    count: u32,
}

/// The two dwords of an address or of a 64-bit number, the low one first.
#[inline]
pub fn split(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

impl Packets {
    pub fn new(gpu: &'static Gpu) -> Packets {
        Packets { gpu, dwords: Vec::with_capacity(USUAL_DWORDS), run: None }
    }

    #[inline]
    pub fn dwords(&self) -> &[u32] {
        &self.dwords
    }

    /// Keeps its room.
    #[inline]
    pub fn clear(&mut self) {
        self.dwords.clear();
        self.run = None;
    }

    /// Starts a packet that has `count` more dwords.
    #[inline]
    fn header(&mut self, opcode: Opcode, count: u32) {
        self.run = None;
        self.dwords.push(Header::Command { opcode, count }.pack());
    }

    /// Adds a packet whose payload is in several parts.
    #[inline]
    pub fn command_of(&mut self, opcode: Opcode, parts: &[&[u32]]) {
        self.header(opcode, parts.iter().map(|part| part.len() as u32).sum());
        parts.iter().for_each(|part| self.dwords.extend_from_slice(part));
    }

    #[inline]
    pub fn command(&mut self, opcode: Opcode, payload: &[u32]) {
        self.command_of(opcode, &[payload]);
    }

    /// Writes a register by its offset. It joins the packet before if that ends at the register before.
    /// A pipeline has hundreds of such writes, each made once, so copies of this code would only miss the cache.
    #[inline(never)]
    fn write(&mut self, offset: u32, value: u32) {
        let run = match self.run {
            Some(run) if run.first + run.count == offset && run.count < MAX_RUN => Run { count: run.count + 1, ..run },
            _ => {
                self.dwords.push(0);
                Run { header: self.dwords.len() - 1, first: offset, count: 1 }
            }
        };
        self.dwords[run.header] = Header::Registers { first: run.first, count: run.count }.pack();
        self.dwords.push(value);
        self.run = Some(run);
    }

    #[inline]
    fn is_a7xx(&self) -> bool {
        self.gpu.generation >= Generation::A7xx
    }

    /// Where a register is on this GPU.
    #[inline]
    fn offset<T>(&self, register: Register<T>) -> u32 {
        register.on(self.gpu.generation).offset
    }

    #[inline]
    pub fn set<T: Bits>(&mut self, register: Register<T>, value: T) {
        self.write(self.offset(register), value.pack());
    }

    /// Sets the copies that several blocks of the GPU have of one setting.
    #[inline]
    pub fn set_all<T: Bits, const N: usize>(&mut self, registers: [Register<T>; N], value: T) {
        registers.into_iter().for_each(|register| self.set(register, value));
    }

    /// Sets a register, or a copy of one, that the a6xx lacks.
    #[inline]
    fn set_on_a7xx<T: Bits>(&mut self, register: Register<T>, value: T) {
        if self.is_a7xx() {
            self.set(register, value);
        }
    }

    /// Sets the first elements of an array.
    #[inline]
    pub fn set_each<T: Bits>(&mut self, array: Register<T>, values: impl IntoIterator<Item = T>) {
        (0..).zip(values).for_each(|(index, value)| self.set(array.at(index), value));
    }

    #[inline]
    pub fn set_address(&mut self, register: Register<Address>, address: u64) {
        (self.offset(register)..).zip(split(address)).for_each(|(offset, half)| self.write(offset, half));
    }

    /// Sets the first elements of an array without gaps, in one packet.
    #[inline]
    fn set_addresses(&mut self, array: Register<Address>, addresses: impl ExactSizeIterator<Item = u64>) {
        if addresses.len() > 0 {
            self.run = None;
            self.dwords.push(Header::Registers { first: self.offset(array), count: 2 * addresses.len() as u32 }.pack());
            addresses.for_each(|address| self.dwords.extend(split(address)));
        }
    }

    fn set_values(&mut self, lists: &[Values]) {
        lists.iter().copied().flatten().for_each(|&(offset, value)| self.write(offset, value));
    }

    /// Sets a register whose value the firmware of some GPUs must see.
    fn set_tracked<T: Bits>(&mut self, tracker: Tracker, register: Register<T>, value: T) {
        if self.gpu.setup().tracks_registers {
            self.command(Opcode::RegWrite, &[tracker.pack(), self.offset(register), value.pack()]);
        } else {
            self.set(register, value);
        }
    }

    /// Adds a packet that may skip what `body` adds. Its last dword counts that.
    fn skippable(&mut self, opcode: Opcode, condition: &[u32], body: impl FnOnce(&mut Packets)) {
        self.command_of(opcode, &[condition, &[0]]);
        let start = self.dwords.len();
        body(self);
        self.dwords[start - 1] = (self.dwords.len() - start) as u32;
        self.run = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::A660;
    use crate::registers::render::{RB_BLEND_CONSTANT, RB_DEPTH_BOUND_MIN};

    #[test]
    fn consecutive_registers_share_a_packet_unless_a_skip_ends_between_them() {
        let mut packets = Packets::new(&A660);
        packets.skippable(Opcode::CondRegExec, &[7], |packets| packets.set_each(RB_BLEND_CONSTANT, [1.0, 2.0]));
        packets.set(RB_BLEND_CONSTANT.at(2), 0.0);
        packets.set(RB_DEPTH_BOUND_MIN, 0.0);
        let run = |first, count| Header::Registers { first, count }.pack();
        let expected = [7, 3, run(0x8860, 2), 1f32.to_bits(), 2f32.to_bits(), run(0x8862, 1), 0, run(0x8878, 1), 0];
        assert_eq!(packets.dwords()[1..], expected);
    }
}
