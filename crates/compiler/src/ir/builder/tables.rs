//! Tables of constants, and the loads from them.

use super::{Address, Builder};
use crate::ir::function::{Scope, Value};
use crate::ir::op::{Access, Memory, Op, Space, Width};
use crate::rules::rule;
use crate::shader::Parameter;

const DWORD_SHIFT: u8 = 2;

impl Builder {
    /// Adds a table of constants for `Op::LoadTable`, and gives its number.
    pub fn table(&mut self, entries: Vec<u32>) -> u32 {
        self.function.tables.push(entries);
        self.function.tables.len() as u32 - 1
    }

    /// Adds constants that lie in memory, and gives the index of the first for [`Builder::load_data`].
    pub fn add_data(&mut self, words: &[u32]) -> u32 {
        let start = self.function.data.len() as u32;
        self.function.data.extend_from_slice(words);
        start
    }

    /// The word `start` + `index` of the constants in memory, which must have it.
    pub fn load_data(&mut self, start: u32, index: Value) -> Value {
        if let Some(known) = self.as_constant(index) {
            return self.int(self.function.data[(start + known) as usize]);
        }
        let memory = Memory { shift: DWORD_SHIFT, ..Memory::new(Space::Global, 0, Access::READ_ONLY) };
        let base = [0, 1].map(|word| self.parameter(Parameter::DataAddress(word)));
        self.load(Address { memory, base, offset: index, constant: start << DWORD_SHIFT }, Width::Full)
    }

    pub(super) fn simplify_table_load(&mut self, table: u32, index: Value) -> Option<Value> {
        let entries = &self.function.tables[table as usize];
        if let Some(known) = self.as_constant(index) {
            let entry = entries.get(known as usize).copied().unwrap_or(0);
            return rule("table-at-constant-index").then(|| self.int(entry));
        }
        // The preamble can make a guarded load only if the index is in range without the guard.
        let last = entries.len().checked_sub(1)? as u32;
        let needs_bound =
            self.function[index].scope == Scope::Draw && !self.is_in_entry() && !self.is_within_table(table, index);
        if !needs_bound || !rule("bound-uniform-table-index") {
            return None;
        }
        let bounded = self.binary_imm(Op::UMin, index, last);
        Some(self.emit(Op::LoadTable, Width::Full, table, &[bounded]))
    }

    /// Whether an instruction reads a table, at an index that is in range wherever it is computed.
    pub(super) fn is_safe_table_load(&self, op: Op, table: u32, args: &[Value]) -> bool {
        matches!(op, Op::LoadTable) && self.is_within_table(table, args[0])
    }

    fn is_within_table(&self, table: u32, index: Value) -> bool {
        let inst = &self.function[index];
        let bound = if inst.op == Op::UMin { self.as_constant(inst.arg(1)) } else { None };
        let largest = bound.map_or(inst.bits, |bound| bound.min(inst.bits));
        (largest as usize) < self.function.tables[table as usize].len()
    }
}
