//! Sources and destinations.

/// The number of r48.x, the first shared register.
pub const FIRST_SHARED: u32 = 192;
/// One past the number of r55.w, the last shared register.
pub const SHARED_END: u32 = 224;
/// The number of a0.x.
pub const A0: u32 = 244;
/// The number of a1.x.
pub const A1: u32 = 245;
/// The number of p0.x. The other three predicates follow it.
pub const P0: u32 = 248;
/// The number of r63.x, which discards a result.
pub const DISCARD: u32 = 252;

/// The floats that a cat2 source can name by index.
pub const FLOAT_TABLE: [f32; 12] = {
    use std::f32::consts::*;
    [0.0, 0.5, 1.0, 2.0, E, PI, FRAC_1_PI, LN_2, LOG2_E, LOG10_2, LOG2_10, 4.0]
};

/// What [`Operand::value`] means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum OperandKind {
    /// No operand.
    #[default]
    None,
    /// A register's number, 4·N + component: per-fiber, shared, a0.x, a1.x, p0 or r63.x.
    Register,
    /// A const's number, 4·N + component.
    Const,
    /// The value itself. A 16-bit `mov` holds its bits zero-extended; cat2 holds a signed number.
    Immediate,
    /// An index into [`FLOAT_TABLE`].
    FloatTable,
    /// n of `r<a0.x + n>`.
    RelativeRegister,
    /// n of `c<a0.x + n>`.
    RelativeConst,
}

bitflags::bitflags! {
    /// The one-bit options of a source.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Marks: u16 {
        /// `(neg)`, which is bitwise NOT on a `.b` operation; `!` on a predicate that cat0 reads.
        const NEG = 1 << 0;
        /// `(abs)`, applied before `(neg)`.
        const ABS = 1 << 1;
        /// `(r)`: moves on by one with each repetition.
        const ADVANCES = 1 << 2;
        /// `(last)`: the register is undefined after the instruction, until it is written again.
        const LAST = 1 << 3;
    }
}

/// A source or a destination.
#[derive(Clone, Copy, Debug, Default, Eq, Hash)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "that comparison is of all fields too")]
#[repr(C)]
pub struct Operand {
    pub kind: OperandKind,
    /// 16 bits wide. Set it on consts and immediates of a 16-bit cat1 to cat4 operation too. It is set on a0.x and
    /// a1.x, and not on p0.
    pub half: bool,
    pub marks: Marks,
    pub value: i32,
}

// It fills one word, so the host passes and compares it whole.
const _: () = assert!(size_of::<Operand>() == 8);

impl PartialEq for Operand {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let word = |&Operand { kind, half, marks, value }: &Operand| {
            kind as u64 | u64::from(half) << 8 | u64::from(marks.bits()) << 16 | u64::from(value as u32) << 32
        };
        word(self) == word(other)
    }
}

impl Operand {
    pub const NONE: Operand = Operand::new(OperandKind::None, 0);
    pub const A0: Operand = Operand::half(A0);
    pub const A1: Operand = Operand::half(A1);
    pub const DISCARD: Operand = Operand::full(DISCARD);

    #[inline]
    pub const fn new(kind: OperandKind, value: i32) -> Self {
        Operand { kind, half: false, marks: Marks::empty(), value }
    }

    #[inline]
    pub const fn register(number: u32, half: bool) -> Self {
        Operand::new(OperandKind::Register, number as i32).with_half(half)
    }

    #[inline]
    pub const fn full(number: u32) -> Self {
        Operand::register(number, false)
    }

    #[inline]
    pub const fn half(number: u32) -> Self {
        Operand::register(number, true)
    }

    /// p0.x to p0.w.
    #[inline]
    pub const fn predicate(component: u32) -> Self {
        Operand::full(P0 + component)
    }

    #[inline]
    pub const fn constant(number: u32) -> Self {
        Operand::new(OperandKind::Const, number as i32)
    }

    #[inline]
    pub const fn immediate(value: i32) -> Self {
        Operand::new(OperandKind::Immediate, value)
    }

    #[inline]
    pub const fn float_table(index: u32) -> Self {
        Operand::new(OperandKind::FloatTable, index as i32)
    }

    #[inline]
    pub const fn with_half(self, half: bool) -> Self {
        Operand { half, ..self }
    }

    #[inline]
    pub const fn has(self, mark: Marks) -> bool {
        self.marks.contains(mark)
    }

    /// The same operand, with `mark` set or cleared.
    #[inline]
    pub const fn with(self, mark: Marks, is_set: bool) -> Self {
        let others = self.marks.difference(mark);
        Operand { marks: if is_set { others.union(mark) } else { others }, ..self }
    }

    /// The register, const or relative place `by` numbers further on.
    #[inline]
    pub const fn moved(self, by: u32) -> Self {
        Operand { value: self.value + by as i32, ..self }
    }

    #[inline]
    pub const fn is_some(self) -> bool {
        !matches!(self.kind, OperandKind::None)
    }

    /// The number of a register or const.
    #[inline]
    pub const fn number(self) -> u32 {
        self.value as u32
    }

    #[inline]
    pub const fn is_register(self) -> bool {
        matches!(self.kind, OperandKind::Register)
    }

    /// One of r0.x to r47.w, or their half twins.
    #[inline]
    pub const fn is_per_fiber(self) -> bool {
        self.is_register() && self.number() < FIRST_SHARED
    }

    #[inline]
    pub const fn is_shared(self) -> bool {
        self.is_register() && self.number() >= FIRST_SHARED && self.number() < SHARED_END
    }

    #[inline]
    pub const fn is_predicate(self) -> bool {
        self.is_register() && self.number() & !3 == P0
    }

    /// a0.x or a1.x.
    #[inline]
    pub const fn is_address(self) -> bool {
        self.is_register() && self.number() & !1 == A0
    }

    #[inline]
    pub const fn is_discard(self) -> bool {
        self.is_register() && self.number() >= DISCARD
    }

    /// A const, direct or relative.
    #[inline]
    pub const fn is_const(self) -> bool {
        matches!(self.kind, OperandKind::Const | OperandKind::RelativeConst)
    }

    /// An immediate or an entry of the float table.
    #[inline]
    pub const fn is_immediate(self) -> bool {
        matches!(self.kind, OperandKind::Immediate | OperandKind::FloatTable)
    }

    #[inline]
    pub const fn is_relative(self) -> bool {
        matches!(self.kind, OperandKind::RelativeRegister | OperandKind::RelativeConst)
    }
}
