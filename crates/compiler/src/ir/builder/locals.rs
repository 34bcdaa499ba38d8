//! The builder's variables. Within a block a load sees the last store directly; the optimiser does the rest.

use super::{Builder, NOT_DOMINATED};
use crate::ir::function::{Local, Value};
use crate::ir::op::{Op, Width};

/// The most slots that a function's locals may have together.
const MAX_SLOTS: u32 = 1 << 22;

#[derive(Clone, Copy, Default)]
struct Slot {
    value: Option<Value>,
    /// `value` has not been stored yet.
    is_dirty: bool,
}

/// What the current block knows of each slot.
#[derive(Default)]
pub(super) struct LocalCache {
    slots: Vec<Slot>,
    /// The slots that have a value, in the order in which they got it.
    known: Vec<u32>,
    /// The entry block has had an indexed access, so a slot that nothing is known of may still be defined.
    has_forgotten: bool,
}

impl LocalCache {
    /// Empties it, and makes room for so many slots.
    pub fn reset(&mut self, slots: usize) {
        self.slots.clear();
        self.slots.reserve(slots);
        self.known.clear();
        self.known.reserve(slots);
        self.has_forgotten = false;
    }
}

impl Builder {
    /// A variable of `slots` scalars, all undefined.
    pub fn new_local(&mut self, mut slots: u32) -> Local {
        let start = self.locals.slots.len() as u32;
        if slots > MAX_SLOTS - start {
            self.fail("the variables are too large");
            slots = 0;
        }
        self.locals.slots.resize((start + slots) as usize, Slot::default());
        self.function.locals.push(start..start + slots);
        Local(self.function.locals.len() as u32 - 1)
    }

    pub fn local_size(&self, local: Local) -> u32 {
        self.function.locals[local.0 as usize].len() as u32
    }

    fn slot(&self, local: Local, offset: u32) -> Option<u32> {
        let range = &self.function.locals[local.0 as usize];
        (offset < range.end - range.start).then(|| range.start + offset)
    }

    /// A slot outside the local reads as undefined.
    pub fn load_local(&mut self, local: Local, offset: u32, width: Width) -> Value {
        let Some(slot) = self.slot(local, offset) else { return self.undefined(width) };
        match self.locals.slots[slot as usize].value {
            Some(value) if self.width(value) == width => value,
            Some(_) => self.undefined(width),
            None if self.is_in_entry() && !self.locals.has_forgotten => self.undefined(width),
            None => {
                self.function.needs_lowering = true;
                let value = self.push(Op::LoadLocal, width, slot, &[]);
                self.remember(slot, Slot { value: Some(value), is_dirty: false });
                value
            }
        }
    }

    /// A store outside the local is dropped.
    pub fn store_local(&mut self, local: Local, offset: u32, value: Value) {
        if !self.is_available(value) {
            self.fail(NOT_DOMINATED);
        } else if let Some(slot) = self.slot(local, offset) {
            self.remember(slot, Slot { value: Some(value), is_dirty: true });
        }
    }

    /// Reads the slot that the full value `offset` picks. Build it with [`Builder::scale_index`] and `iadd`, so that the
    /// optimiser sees which slots it can reach.
    pub fn load_indexed(&mut self, local: Local, offset: Value, width: Width) -> Value {
        if let Some(offset) = self.as_constant(offset) {
            return self.load_local(local, offset, width);
        }
        self.indexed(Op::LoadIndexed, local, width, &[offset])
    }

    pub fn store_indexed(&mut self, local: Local, offset: Value, value: Value) {
        if let Some(offset) = self.as_constant(offset) {
            return self.store_local(local, offset, value);
        }
        self.indexed(Op::StoreIndexed, local, self.width(value), &[offset, value]);
    }

    fn indexed(&mut self, op: Op, local: Local, width: Width, args: &[Value]) -> Value {
        self.check(op, width, local.0, args);
        // The access may touch any slot, so it must see all stores, and nothing is known after it.
        self.flush_locals();
        self.forget_locals();
        self.locals.has_forgotten = true;
        self.function.needs_lowering = true;
        self.push(op, width, local.0, args)
    }

    fn remember(&mut self, slot: u32, state: Slot) {
        let before = std::mem::replace(&mut self.locals.slots[slot as usize], state);
        if before.value.is_none() {
            self.locals.known.push(slot);
        }
    }

    /// Makes the stores that were held back. A shader of one block never needs them.
    pub(super) fn flush_locals(&mut self) {
        for index in 0..self.locals.known.len() {
            let slot = self.locals.known[index];
            if let Slot { value: Some(value), is_dirty: true } = self.locals.slots[slot as usize] {
                self.function.needs_lowering = true;
                self.push(Op::StoreLocal, self.width(value), slot, &[value]);
            }
        }
    }

    pub(super) fn forget_locals(&mut self) {
        for slot in self.locals.known.drain(..) {
            self.locals.slots[slot as usize] = Slot::default();
        }
    }
}
