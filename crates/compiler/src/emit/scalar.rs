//! The scalar types of SPIR-V, and how IR values hold them.

use crate::ir::{Value, Width};

/// A type with no parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    /// Held in 16 bits, with the upper 8 zero.
    Int8,
    Int16,
    Int32,
    /// Held as two values, the low word first.
    Int64,
    Float16,
    Float32,
}

impl Scalar {
    /// Its width in memory.
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Int8 => 8,
            Scalar::Int16 | Scalar::Float16 => 16,
            Scalar::Bool | Scalar::Int32 | Scalar::Float32 => 32,
            Scalar::Int64 => 64,
        }
    }

    /// All of its bits set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The width of the IR values that hold it.
    pub fn width(self) -> Width {
        if self.bits() < 32 { Width::Half } else { Width::Full }
    }

    /// The IR values that hold one.
    pub fn parts(self) -> u32 {
        if self == Scalar::Int64 { 2 } else { 1 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float16 | Scalar::Float32)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Scalar::Bool
    }
}

/// One scalar of any type.
#[derive(Clone, Copy)]
pub struct Num {
    pub scalar: Scalar,
    pub low: Value,
    /// The upper word of a 64-bit integer.
    pub high: Value,
}

impl Num {
    pub fn new(scalar: Scalar, low: Value) -> Self {
        Self { scalar, low, high: Value::ZERO }
    }

    pub fn word(low: Value) -> Self {
        Self::new(Scalar::Int32, low)
    }

    pub fn long(low: Value, high: Value) -> Self {
        Self { scalar: Scalar::Int64, low, high }
    }

    pub fn is_long(self) -> bool {
        self.scalar == Scalar::Int64
    }

    /// The values that hold it.
    pub fn parts(self) -> impl Iterator<Item = Value> {
        [self.low, self.high].into_iter().take(self.scalar.parts() as usize)
    }

    /// Changes each value that holds it.
    pub fn map(self, mut change: impl FnMut(Value) -> Value) -> Self {
        Self { low: change(self.low), high: if self.is_long() { change(self.high) } else { self.high }, ..self }
    }
}
