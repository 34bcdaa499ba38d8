//! One per-fiber register, with what is known of its lanes.
//!
//! Much of a shader works on values that are the same in all fibers. Such a value is kept once, and is spread over a
//! row only if something asks for the row.

use std::cell::OnceCell;

use crate::float;
use crate::simd::{self, Buffer, Row};

/// How a register holds its value.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// As one value for all lanes.
    #[default]
    Same,
    /// As a row that has no denormal.
    Flushed,
    /// As a row of any bits.
    Raw,
}

/// Only the lanes of fibers that are present in the wave mean anything.
#[derive(Default)]
pub struct Register {
    form: Form,
    /// Its row, unless its form is [`Form::Same`]. It gets its memory when it is first written.
    lanes: Option<Buffer>,
    /// A row of `bits`, made for a reader of that form who needs one.
    spread: OnceCell<Buffer>,
    /// The places in which every lane is known to have the same as `bits`.
    agreed: u32,
    bits: u32,
}

fn row_form(is_flushed: bool) -> Form {
    if is_flushed { Form::Flushed } else { Form::Raw }
}

impl Register {
    #[inline(always)]
    pub fn form(&self) -> Form {
        self.form
    }

    /// The value of a register whose form is [`Form::Same`].
    #[inline(always)]
    pub fn same_bits(&self) -> u32 {
        self.bits
    }

    /// The row of a register of any other form.
    #[inline(always)]
    pub fn own_row(&self) -> &Row {
        self.lanes.as_ref().expect("lanes that differ are in a row")
    }

    /// The bits in `field`, if all lanes are known to agree on them.
    #[inline(always)]
    pub fn agreed(&self, field: u32) -> Option<u32> {
        (self.agreed & field == field).then_some(self.bits & field)
    }

    /// No lane holds a denormal.
    #[inline(always)]
    fn is_flushed(&self) -> bool {
        self.form == Form::Flushed || self.form == Form::Same && float::flush(self.bits) == self.bits
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> u32 {
        if self.form == Form::Same { self.bits } else { self.own_row()[lane] }
    }

    #[inline(always)]
    pub fn row(&self) -> &Row {
        if self.form == Form::Same { self.spread.get_or_init(|| Buffer::filled(self.bits)) } else { self.own_row() }
    }

    /// The row, for a caller that changes only the bits in `field`.
    #[inline(always)]
    pub fn edit(&mut self, field: u32) -> &mut Row {
        let lanes = self.lanes.get_or_insert_default();
        if self.form == Form::Same {
            simd::fill(lanes, true, self.bits);
        }
        (self.form, self.agreed) = (Form::Raw, self.agreed & !field);
        lanes
    }

    /// Gives all lanes one value.
    #[inline(always)]
    pub fn broadcast(&mut self, bits: u32) {
        if self.spread.get().is_some() {
            self.spread.take();
        }
        (self.form, self.agreed, self.bits) = (Form::Same, u32::MAX, bits);
    }

    /// The same for the bits in `field`.
    #[inline(always)]
    pub fn broadcast_field(&mut self, field: u32, bits: u32, wide: bool) {
        let insert = move |old: u32| old & !field | bits & field;
        let (agreed, bits) = (self.agreed | field, insert(self.bits));
        if agreed == u32::MAX {
            return self.broadcast(bits);
        }
        simd::update(self.edit(field), wide, insert);
        (self.agreed, self.bits) = (agreed, bits);
    }

    /// Takes `values` for its row, and leaves another buffer in their place.
    #[inline(always)]
    pub fn replace(&mut self, values: &mut Buffer, is_flushed: bool) {
        self.lanes.get_or_insert_default().swap_bits(values);
        (self.form, self.agreed) = (row_form(is_flushed), 0);
    }

    /// Takes `values` in the lanes where `mask` has ones.
    #[inline(always)]
    pub fn merge(&mut self, values: &Row, mask: &Row, is_flushed: bool, wide: bool) {
        let form = row_form(is_flushed && self.is_flushed());
        simd::lanewise!(self.edit(u32::MAX), wide, |old; values, mask| old & !mask | values & mask);
        self.form = form;
    }
}
