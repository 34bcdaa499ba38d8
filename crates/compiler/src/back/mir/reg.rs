//! Registers, and the references by which instructions name them.

use crate::ir::Width;
use crate::sets::Element;
use neep_isa::{Operand, Type};
use smallvec::SmallVec;
use std::ops::Range;

/// Pressure and overlap are counted in 16-bit pieces, because half registers overlay full ones.
pub const PIECES_PER_VEC4: i32 = 8;

/// A virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(pub u32);

/// The fixed registers. Unlike the others they are written many times, and no liveness follows them.
impl Reg {
    pub const A0: Reg = Reg(0);
    pub const A1: Reg = Reg(1);
    /// p0.x to p0.w.
    pub const PREDICATES: [Reg; 4] = [Reg(2), Reg(3), Reg(4), Reg(5)];
    /// Those that a block sets for its own branch.
    pub const BRANCH: [Reg; 2] = [Reg(2), Reg(3)];
    pub const KILL: Reg = Reg(4);
    /// Stands for the consts that `ldc.k` writes.
    pub const COPIED_CONSTS: Reg = Reg(6);
    /// Stands for all the registers that arrays have to themselves. An operand that names one counts from the first.
    pub const ARRAYS: Reg = Reg(7);
    /// How many there are.
    pub const FIXED: usize = 8;

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_fixed(self) -> bool {
        self.index() < Self::FIXED
    }

    /// Its bit in a set of fixed registers. Any other register has none.
    pub fn bit(self) -> u8 {
        if self.is_fixed() { 1 << self.0 } else { 0 }
    }
}

impl Element for Reg {
    fn place(self) -> usize {
        self.index()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    // The lowest two bits are the size.
    Half = 1,
    Full = 2,
    Shared = 0,
    Fixed = 4,
}

impl Class {
    pub fn of(width: Width) -> Self {
        if width == Width::Half { Class::Half } else { Class::Full }
    }

    /// The 16-bit pieces that it takes of a fiber's registers.
    pub fn size(self) -> i32 {
        self as i32 & 0b11
    }

    pub fn is_per_fiber(self) -> bool {
        matches!(self, Class::Half | Class::Full)
    }

    /// The type that moves its bits unchanged.
    pub fn bits_type(self) -> Type {
        if self == Class::Half { Type::U16 } else { Type::U32 }
    }
}

/// A hardware register, named by its first 16-bit piece. That is even for a full one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhysReg {
    pub piece: u16,
    pub is_half: bool,
}

impl PhysReg {
    /// The register that has this number in an instruction.
    pub fn new(number: u32, is_half: bool) -> Self {
        let piece = if is_half { number } else { 2 * number };
        Self { piece: piece as u16, is_half }
    }

    pub fn number(self) -> u32 {
        u32::from(if self.is_half { self.piece } else { self.piece / 2 })
    }

    pub fn operand(self) -> Operand {
        Operand::register(self.number(), self.is_half)
    }

    pub fn is_shared(self) -> bool {
        self.operand().is_shared()
    }

    pub fn pieces(self) -> Range<u16> {
        let size = if self.is_half { 1 } else { 2 };
        self.piece..self.piece + size
    }

    pub fn overlaps(self, other: PhysReg) -> bool {
        // The two pieces of a full register differ only in the lowest bit.
        let may_differ = if self.is_half && other.is_half { 0 } else { 1 };
        self.piece ^ other.piece <= may_differ
    }
}

/// The field of an instruction that a reference fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Src(u8),
    /// As a use, it is tied to the destination: it lies at its offset from there, and dies here.
    Dst,
    /// The encoding does not name the register.
    Implied,
}

/// A definition or a use of a register.
#[derive(Clone, Copy, Debug)]
pub struct Ref {
    pub reg: Reg,
    pub field: Field,
    /// Its distance from the register that the field names.
    pub offset: u8,
    /// It is in one vector with the reference before it.
    pub continues: bool,
    /// The vector must start at r0.x.
    pub is_pinned: bool,
    /// It reads only the half of a full register that its operand's number names: 0 for the low one, or 1.
    pub reads_half: bool,
    /// [`Class::size`] of the register. It and the delay are filled in when the instruction is made.
    pub size: u8,
    /// For a use, the slots that must lie between an ALU write of the register and this read (H1 to H4, H7).
    pub delay: u8,
}

const _: () = assert!(size_of::<Ref>() <= 12);

impl Ref {
    pub fn new(reg: Reg, field: Field) -> Self {
        Self { reg, field, offset: 0, continues: false, is_pinned: false, reads_half: false, size: 0, delay: 0 }
    }

    pub fn src(reg: Reg, index: usize) -> Self {
        Self::new(reg, Field::Src(index as u8))
    }

    pub fn dst(reg: Reg) -> Self {
        Self::new(reg, Field::Dst)
    }

    pub fn is_half(self) -> bool {
        self.size == 1
    }

    /// Whether its register cannot lie just anywhere.
    pub fn is_constrained(self) -> bool {
        self.continues | (self.offset > 0) | self.is_pinned
    }

    /// One vector, from its registers and their offsets in rising order.
    pub fn vector(field: Field, parts: impl IntoIterator<Item = (u8, Reg)>) -> impl Iterator<Item = Ref> {
        let to_ref = move |(index, (offset, reg))| Ref { offset, continues: index > 0, ..Ref::new(reg, field) };
        parts.into_iter().enumerate().map(to_ref)
    }
}

/// A const or an immediate that stands in a vector.
#[derive(Clone, Copy, Debug)]
pub struct Alias {
    /// The index of the source, and the place within it.
    pub source: u8,
    pub offset: u8,
    pub value: Operand,
}

pub type Refs = SmallVec<[Ref; 8]>;

/// The vectors among some references. A scalar is a vector of one.
pub fn vectors(refs: &[Ref]) -> impl Iterator<Item = &[Ref]> {
    refs.chunk_by(|_, next| next.continues)
}

/// A bit for each component that a vector has.
pub fn component_mask(vector: &[Ref]) -> u8 {
    vector.iter().fold(0, |mask, part| mask | 1 << part.offset)
}
