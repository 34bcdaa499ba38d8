//! Makes a kernel from what an opcode does to one lane.
//!
//! A kernel has a loop for each form that its sources can have, so that few are first prepared in rows of their own.

use std::hint::select_unpredictable;

use super::register::{Form, Register};
use super::registers::Registers;
use crate::float;
use crate::simd::{self, Row};

/// A source as a kernel reads it. Its modifiers are `bits & keep ^ flip`.
#[derive(Clone, Copy)]
pub struct Source {
    /// It is a full register with lanes. Only float arithmetic can give one modifiers.
    pub is_row: bool,
    pub is_unmodified: bool,
    /// Of the register or the const. Shared registers count from [`SHARED`].
    pub number: u16,
    /// An immediate keeps nothing, and has its value in `flip`.
    pub keep: u32,
    pub flip: u32,
}

/// Beyond the number of any const.
pub const SHARED: u16 = 1 << 15;

/// The forms that a source of bits can have.
pub enum Bits<'a> {
    /// All fibers have this.
    Same(u32),
    Plain(&'a Row),
}

/// The forms that a source of float arithmetic can have.
pub enum Floats<'a> {
    Same(u32),
    Plain(&'a Row),
    Raw(Raw<'a>),
}

// These branch as seldom as they can, since the host cannot predict so many branches throughout a long shader.
impl Source {
    /// It is any register if the source is no row.
    #[inline(always)]
    fn register<'a>(&self, registers: &'a Registers) -> &'a Register {
        &registers.rows[usize::from(self.number as u8)]
    }

    #[inline(always)]
    fn form(&self, registers: &Registers) -> Form {
        select_unpredictable(self.is_row, self.register(registers).form(), Form::Same)
    }

    /// Its value with its modifiers, if its form is [`Form::Same`].
    #[inline(always)]
    fn same(&self, registers: &Registers, consts: &[u32]) -> u32 {
        let file = select_unpredictable(self.number >= SHARED, &registers.shared[..], consts);
        let constant = *file.get(usize::from(self.number % SHARED)).unwrap_or(&0);
        select_unpredictable(self.is_row, self.register(registers).same_bits(), constant) & self.keep ^ self.flip
    }

    /// Whether its bits are known to be no denormal.
    #[inline(always)]
    pub fn is_flushed(&self, registers: &Registers, consts: &[u32]) -> bool {
        let (form, bits) = (self.form(registers), self.same(registers, consts));
        (form == Form::Flushed) | (form == Form::Same) & (float::flush(bits) == bits)
    }

    #[inline(always)]
    pub fn bits<'a>(&self, registers: &'a Registers, consts: &[u32]) -> Bits<'a> {
        match self.form(registers) {
            Form::Same => Bits::Same(self.same(registers, consts)),
            _ => Bits::Plain(self.register(registers).own_row()),
        }
    }

    #[inline(always)]
    pub fn floats<'a>(&self, registers: &'a Registers, consts: &[u32]) -> Floats<'a> {
        let form = self.form(registers);
        if form == Form::Same {
            return Floats::Same(float::flush(self.same(registers, consts)));
        }
        let row = self.register(registers).own_row();
        match select_unpredictable(self.is_unmodified, form, Form::Raw) {
            Form::Flushed => Floats::Plain(row),
            _ => Floats::Raw(Raw { row, keep: self.keep, flip: self.flip }),
        }
    }
}

/// A row of floats that still need their modifiers, `bits & keep ^ flip`, and a flush.
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    row: &'a Row,
    keep: u32,
    flip: u32,
}

/// Computes from the registers and the consts. It gives the one result if all fibers have the same sources, and
/// otherwise fills the row. The flag says whether the wave is wide.
pub type Kernel = fn(&mut Row, &[Source; 3], &Registers, &[u32], bool) -> Option<u32>;

/// A form of source.
pub trait Lanes: Copy {
    fn at(self, lane: usize) -> u32;

    #[inline(always)]
    fn is_same(self) -> bool {
        false
    }
}

impl Lanes for u32 {
    #[inline(always)]
    fn at(self, _: usize) -> u32 {
        self
    }

    #[inline(always)]
    fn is_same(self) -> bool {
        true
    }
}

impl Lanes for &Row {
    #[inline(always)]
    fn at(self, lane: usize) -> u32 {
        self[lane]
    }
}

impl Lanes for Raw<'_> {
    #[inline(always)]
    fn at(self, lane: usize) -> u32 {
        float::flush(self.row[lane] & self.keep ^ self.flip)
    }
}

/// One loop of a kernel.
#[inline(always)]
pub fn run(out: &mut Row, is_same: bool, wide: bool, compute: impl Fn(usize) -> u32) -> Option<u32> {
    if is_same {
        return Some(compute(0));
    }
    simd::for_lanes!(lane in wide => { out[lane] = compute(lane) });
    None
}

/// Runs `$body` with each of the named sources in whichever form it has.
macro_rules! in_their_forms {
    ($kind:ident; $files:tt; $body:expr) => {
        $body
    };
    (floats $source:ident $($rest:ident)*; $files:tt; $body:expr) => {
        match $source.floats $files {
            Floats::Same($source) => in_their_forms!(floats $($rest)*; $files; $body),
            Floats::Plain($source) => in_their_forms!(floats $($rest)*; $files; $body),
            Floats::Raw($source) => in_their_forms!(floats $($rest)*; $files; $body),
        }
    };
    (bits $source:ident $($rest:ident)*; $files:tt; $body:expr) => {
        match $source.bits $files {
            Bits::Same($source) => in_their_forms!(bits $($rest)*; $files; $body),
            Bits::Plain($source) => in_their_forms!(bits $($rest)*; $files; $body),
        }
    };
}
pub(super) use in_their_forms;

/// A kernel on `floats`, which it takes flushed, or on `bits`. It has the vectors of the function that it stands in.
macro_rules! kernel {
    ($kind:ident, |$($source:ident),+| $result:expr) => {
        (|out, [$($source),+, ..], registers, consts, wide| {
            in_their_forms!($kind $($source)+; (registers, consts); {
                let is_same = $($source.is_same())&&+;
                run(out, is_same, wide, #[inline(always)] |lane| {
                    $(let $source = $source.at(lane);)+
                    $result
                })
            })
        }) as Kernel
    };
}
pub(super) use kernel;
