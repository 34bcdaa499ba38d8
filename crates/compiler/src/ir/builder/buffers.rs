//! The builder's large allocations, kept from one function for the next.

use super::numbering::ValueTable;
use crate::ir::function::{Function, Inst};
use smallvec::SmallVec;

/// A graphics pipeline holds at most five functions, and the optimiser one more.
const MAX_SPARE: usize = 6;

/// Memory that finished builders and dead functions have left.
#[derive(Default)]
pub struct Buffers {
    instructions: SmallVec<[Vec<Inst>; MAX_SPARE]>,
    tables: SmallVec<[ValueTable; MAX_SPARE]>,
}

impl Buffers {
    /// Takes over the memory of a function that is no longer needed.
    pub fn recycle(&mut self, function: Function) {
        if self.instructions.len() < MAX_SPARE {
            self.instructions.push(function.insts);
        }
    }

    pub(super) fn keep_table(&mut self, table: ValueTable) {
        if self.tables.len() < MAX_SPARE {
            self.tables.push(table);
        }
    }

    /// An empty list with room for `capacity` instructions.
    pub(super) fn take_instructions(&mut self, capacity: usize) -> Vec<Inst> {
        // To grow a list that is too small would copy its stale contents.
        let spare = self.instructions.pop().filter(|spare| spare.capacity() >= capacity);
        let mut instructions = spare.unwrap_or_else(|| Vec::with_capacity(capacity));
        instructions.clear();
        instructions
    }

    /// An empty table for about `capacity` values.
    pub(super) fn take_table(&mut self, capacity: usize) -> ValueTable {
        let mut table = self.tables.pop().unwrap_or_default();
        table.reset(capacity);
        table
    }
}
