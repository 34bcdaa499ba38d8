//! How a register is described.

use std::fmt;
use std::marker::PhantomData;

use crate::stage::Stage;

/// The type of a register that takes two dwords, the low one first.
#[derive(Clone, Copy, Debug)]
pub enum Address {}

/// A register that holds a `T`, or the first of an array of them.
#[derive(Clone, Copy, Debug)]
pub struct Register<T> {
    pub name: &'static str,
    /// In dwords.
    pub offset: u32,
    /// The elements of an array, or 1.
    pub count: u32,
    stride: u32,
    holds: PhantomData<T>,
}

impl<T> Register<T> {
    pub const fn new(name: &'static str, offset: u32, count: u32, stride: u32) -> Self {
        Register { name, offset, count, stride, holds: PhantomData }
    }

    /// An element of an array, if it has that many.
    pub fn get(self, index: u32) -> Option<Self> {
        (index < self.count).then(|| Register::new(self.name, self.offset + index * self.stride, 1, 0))
    }

    /// An element that the array is known to have.
    pub fn at(self, index: u32) -> Self {
        self.get(index).expect("the index is within the register array")
    }
}

impl<T> fmt::Display for Register<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:#06x})", self.name, self.offset)
    }
}

/// A register that several shader stages each have.
#[derive(Clone, Copy, Debug)]
pub struct PerStage<T> {
    pub(super) first: Register<T>,
    pub(super) offsets: &'static [(Stage, u32)],
}

impl<T> PerStage<T> {
    /// The register of a stage that has one.
    pub fn of(self, stage: Stage) -> Register<T> {
        let found = self.offsets.iter().find(|(owner, _)| *owner == stage);
        Register { offset: found.expect("the stage has this register").1, ..self.first }
    }
}

/// Declares registers: `NAME: Type = offset;`, or `NAME[count; stride]: Type = offset;` for an array.
macro_rules! registers {
    (@new $name:ident $offset:expr) => { $crate::registers::Register::new(stringify!($name), $offset, 1, 0) };
    (@new $name:ident $offset:expr, $count:literal $stride:literal) => {
        $crate::registers::Register::new(stringify!($name), $offset, $count, $stride)
    };
    ($($(#[$doc:meta])* $name:ident $([$count:literal; $stride:literal])?: $type:ty = $offset:literal;)*) => {$(
        $(#[$doc])*
        pub const $name: $crate::registers::Register<$type> =
            $crate::registers::register::registers!(@new $name $offset $(, $count $stride)?);
    )*};
}

/// The same for registers of stages: `NAME: Type = { Vertex: offset, ... };`.
macro_rules! stage_registers {
    ($(
        $(#[$doc:meta])*
        $name:ident $([$count:literal; $stride:literal])?: $type:ty = { $($stage:ident: $offset:literal),* $(,)? };
    )*) => {$(
        $(#[$doc])*
        #[allow(non_upper_case_globals, reason = "the x stands for the stage")]
        pub const $name: $crate::registers::PerStage<$type> = $crate::registers::PerStage {
            first: $crate::registers::register::registers!(@new $name 0 $(, $count $stride)?),
            offsets: &[$(($crate::stage::Stage::$stage, $offset)),*],
        };
    )*};
}

pub(super) use {registers, stage_registers};
