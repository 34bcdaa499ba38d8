//! One machine instruction, with what the scheduler must know of it.

use super::Reg;
use crate::ir::MEMORY_CLASSES;
use neep_isa::{Flags, Opcode};

/// The indices of `(ss)` and `(sy)` in tables that have an entry for each sync flag.
pub const SS: usize = 0;
pub const SY: usize = 1;
pub const FLAGS: [Flags; 2] = [Flags::SS, Flags::SY];

/// How an instruction's results arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// After a fixed number of slots.
    Counted,
    /// Once something waits with `(ss)` (H8).
    OnSs,
    /// Once something waits with `(sy)` (H9).
    OnSy,
    /// At once for the scalar ALU, which makes them, and for all others with `(ss)` (H11).
    Scalar,
}

impl Arrival {
    pub fn of(opcode: Opcode, writes_shared: bool) -> Self {
        use Opcode::*;
        match opcode {
            // The `nop` that defines the inputs writes nothing: they are there from the start.
            _ if writes_shared && opcode != Nop => Arrival::OnSs,
            _ if opcode.category() < 4 => Arrival::Counted,
            Ldl | Ldlw | Getfiberid | Shfl | AtomicL | Resinfo | Stc => Arrival::OnSs,
            // A store has no result, but only `(ss)` releases its sources (H12).
            _ if opcode.category() == 4 || opcode.is_store() => Arrival::OnSs,
            _ if matches!(opcode.category(), 5 | 6) => Arrival::OnSy,
            _ => Arrival::Counted,
        }
    }

    /// [`SS`] or [`SY`], if a flag guards the results.
    pub fn flag(self) -> Option<usize> {
        match self {
            Arrival::Counted => None,
            Arrival::OnSs | Arrival::Scalar => Some(SS),
            Arrival::OnSy => Some(SY),
        }
    }
}

/// The classes of memory that an instruction reads and writes, a bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: u8,
    pub writes: u8,
}

impl Effects {
    /// A class beside those of memory: what depends on the set of active fibers, or on the varyings' storage.
    const WAVE_CLASS: usize = MEMORY_CLASSES;
    /// Another, which keeps the values that pass through shared registers from needing many at once.
    const RELAY_CLASS: usize = Self::WAVE_CLASS + 1;
    pub const CLASSES: usize = Self::RELAY_CLASS + 1;

    pub const NONE: Effects = Effects { reads: 0, writes: 0 };
    pub const READS_WAVE: Effects = Effects::read(Self::WAVE_CLASS);
    pub const WRITES_WAVE: Effects = Effects::write(Self::WAVE_CLASS);
    pub const RELAYS: Effects = Effects { reads: 1 << Self::WAVE_CLASS, writes: 1 << Self::RELAY_CLASS };
    pub const ALL: Effects = Effects { reads: 0, writes: (1 << Self::CLASSES) - 1 };

    pub const fn read(class: usize) -> Self {
        Self { reads: 1 << class, writes: 0 }
    }

    pub const fn write(class: usize) -> Self {
        Self { reads: 0, writes: 1 << class }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    /// Defines what the hardware preloads. It is the first instruction of the first block.
    Inputs,
    /// Uses what the hardware takes at the end. It is the last of its block.
    Outputs,
}

/// What most passes ask of an instruction. The rest is [apart](super::Mir::code), so that a walk reads less memory.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub opcode: Opcode,
    /// It hands on the bits of a register, a const or an immediate.
    pub only_moves: bool,
    pub role: Role,
    pub arrival: Arrival,
    pub effects: Effects,
    /// The sync flags that it carries for the sake of later instructions.
    pub early_wait: Flags,
    /// Its source position.
    pub line: u32,
    pub operands: OperandSummary,
    /// Where in the arena its definitions start, where its uses follow them, and where those end.
    pub(super) first_def: u32,
    pub(super) first_use: u32,
    pub(super) end: u32,
}

const _: () = assert!(size_of::<Inst>() <= 32);

/// What an instruction's references come to, so that most passes need not look at each.
#[derive(Clone, Copy, Debug, Default)]
pub struct OperandSummary {
    /// The sum of its results' sizes.
    pub result_size: u16,
    /// The [bits](Reg::bit) of the fixed registers that it reads, and of those that it writes.
    pub fixed_reads: u8,
    pub fixed_writes: u8,
    /// Some register of it must lie at a certain distance from another, or at r0.x.
    pub is_constrained: bool,
}

impl OperandSummary {
    pub fn reads(self, fixed: Reg) -> bool {
        self.fixed_reads & fixed.bit() != 0
    }

    pub fn writes(self, fixed: Reg) -> bool {
        self.fixed_writes & fixed.bit() != 0
    }
}

impl Inst {
    /// It issues as a group, whose later members read the sources after the first has written (H21).
    pub fn is_early_clobber(&self) -> bool {
        matches!(self.opcode, Opcode::Dsxpp | Opcode::Dsypp | Opcode::Samgp0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstId(pub u32);

impl InstId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
