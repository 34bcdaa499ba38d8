//! Knows how long ago the ALU wrote each register, and so the nops that a read needs (H1 to H7).

use crate::back::mir::PhysReg;
use neep_hw::gpu::Latencies;

/// The 16-bit pieces of all 256 register numbers.
const PIECES: usize = 512;
/// A slot from which every delay has passed.
const LONG_AGO: i32 = 0;

#[derive(Clone, Copy)]
pub struct Read {
    pub reg: PhysReg,
    /// The slots that must lie between an ALU write at the same width and the start of the reading instruction.
    pub delay: i32,
}

/// An ALU result that not every reader can have yet.
#[derive(Clone, Copy)]
pub struct InFlight {
    pub reg: PhysReg,
    /// The slots that have passed since its write.
    pub age: i32,
}

pub struct Delays {
    now: i32,
    /// The slots after which every ALU result is there for every reader.
    pub longest: i32,
    /// What a read at the other width adds to a delay (H2, H3).
    width_penalty: i32,
    /// The slot after the latest write of each full register, and of each half one once any has been written.
    full_writes: Box<[i32; PIECES / 2]>,
    half_writes: Option<Box<[i32; PIECES]>>,
    /// Every register that is in flight, and others that were.
    recent: Vec<PhysReg>,
}

impl Delays {
    /// `capacity` is the number of writes to expect.
    pub fn new(latencies: &Latencies, capacity: usize) -> Self {
        let longest = latencies.alu_to_other.into();
        Self {
            now: LONG_AGO + longest,
            longest,
            width_penalty: (latencies.alu_to_other - latencies.alu_to_alu).into(),
            full_writes: Box::new([LONG_AGO; PIECES / 2]),
            half_writes: None,
            recent: Vec::with_capacity(capacity),
        }
    }

    fn age(&self, reg: PhysReg) -> i32 {
        let piece = piece_index(reg);
        self.now - if reg.is_half { self.half_write(piece) } else { self.full_writes[piece / 2] }
    }

    fn half_write(&self, piece: usize) -> i32 {
        self.half_writes.as_ref().map_or(LONG_AGO, |writes| writes[piece])
    }

    #[inline]
    fn latest_write(&mut self, reg: PhysReg) -> &mut i32 {
        let piece = piece_index(reg);
        if reg.is_half {
            &mut self.half_writes.get_or_insert_with(|| Box::new([LONG_AGO; PIECES]))[piece]
        } else {
            &mut self.full_writes[piece / 2]
        }
    }

    pub fn elapse(&mut self, slots: i32) {
        self.now += slots;
    }

    /// Of two writes to one register, the younger is the one that needs more nops.
    pub fn write(&mut self, InFlight { reg, age }: InFlight) {
        let slot = self.now - age;
        let latest = self.latest_write(reg);
        *latest = slot.max(*latest);
        self.recent.push(reg);
    }

    /// A guarded result cancels the countdown of a register that it overwrites wholly (H7).
    pub fn cancel(&mut self, reg: PhysReg) {
        *self.latest_write(reg) = LONG_AGO;
        if let Some(halves) = self.half_writes.as_mut().filter(|_| !reg.is_half) {
            halves[piece_index(reg)..][..2].fill(LONG_AGO);
        }
    }

    #[inline]
    pub fn nops_for(&self, reads: &[Read]) -> i32 {
        reads.iter().map(|&read| self.first_slot_for(read)).fold(self.now, i32::max) - self.now
    }

    #[inline(always)]
    fn first_slot_for(&self, Read { reg, delay }: Read) -> i32 {
        let piece = piece_index(reg);
        let full = self.full_writes[piece / 2];
        let (same_width, other_width) = match &self.half_writes {
            _ if reg.is_half => (self.half_write(piece), full),
            Some(halves) => (full, halves[piece].max(halves[piece | 1])),
            None => return full + delay,
        };
        (same_width + delay).max(other_width + self.longest.min(delay + self.width_penalty))
    }

    pub fn in_flight(&mut self) -> impl Iterator<Item = InFlight> {
        let mut recent = std::mem::take(&mut self.recent);
        recent.retain(|&reg| self.age(reg) < self.longest);
        recent.sort_unstable_by_key(|reg| (reg.piece, reg.is_half));
        recent.dedup();
        self.recent = recent;
        self.recent.iter().map(|&reg| InFlight { reg, age: self.age(reg) })
    }

    /// The nops after which anything may be read.
    pub fn nops_to_settle(&mut self) -> i32 {
        let longest = self.longest;
        self.in_flight().map(|write| longest - write.age).fold(0, i32::max)
    }
}

/// The remainder changes nothing, but spares a bounds check.
fn piece_index(reg: PhysReg) -> usize {
    usize::from(reg.piece) % PIECES
}
