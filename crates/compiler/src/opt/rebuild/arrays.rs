//! Locals and tables in the new function, and the code that reaches them.

use super::Rebuild;
use crate::ir::{Address, Builder, Function, Inst, Local, Number, Op, Relation, Space, Value, Width};
use crate::opt::plan::{Storage, as_scaled_index};
use crate::rules::rule;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// In memory and in registers every slot takes a dword, whatever its width.
const SLOT_SHIFT: u32 = 2;
const SLOT_BYTES: u32 = 1 << SLOT_SHIFT;
/// A constant term of an index stays in it from this size on, so that the keys of the slots keep their order.
const LARGEST_CONSTANT: u32 = 1 << 24;

/// Where a local or a table is in the new function.
#[derive(Clone, Copy)]
pub enum Placement {
    Variables,
    Local(Local),
    /// In the const file.
    Table {
        number: u32,
        length: u32,
    },
    /// Among the constants in memory.
    Data {
        start: u32,
        length: u32,
    },
    /// From this dword on.
    Registers(u32),
    /// At this byte offset.
    Private(u32),
}

/// A slot that a dynamic index names where its variable part equals `key`.
struct Choice {
    key: i32,
    slot: u32,
}

/// Places each local, and then each table.
pub fn place(new: &mut Builder, old: &Function, storage: &[Storage], table_budget: usize) -> Vec<Placement> {
    // What an earlier round has placed keeps its offsets.
    new.reserve_private(old.private_bytes);
    new.reserve_registers(old.register_dwords);
    new.add_data(&old.data);
    let mut tables = Tables { placed: FxHashMap::default(), free_dwords: table_budget };
    let old_tables: Vec<Placement> = old.tables.iter().map(|entries| tables.place(new, entries)).collect();
    let locals = storage.iter().zip(&old.locals).map(|(storage, slots)| {
        let slots = slots.len() as u32;
        match storage {
            Storage::Plain | Storage::Selected => Placement::Variables,
            Storage::Table(entries) => tables.place(new, entries),
            Storage::Registers => Placement::Registers(new.reserve_registers(slots)),
            Storage::Private => Placement::Private(new.reserve_private(SLOT_BYTES * slots)),
            Storage::Undecided => Placement::Local(new.new_local(slots)),
        }
    });
    locals.chain(old_tables).collect()
}

/// Gives tables the const file while it has room, and memory after that. Equal ones share a place.
struct Tables<'a> {
    placed: FxHashMap<&'a [u32], Placement>,
    free_dwords: usize,
}

impl<'a> Tables<'a> {
    fn place(&mut self, new: &mut Builder, entries: &'a [u32]) -> Placement {
        if let Some(&equal) = self.placed.get(entries).filter(|_| rule("shared-table")) {
            return equal;
        }
        let length = entries.len() as u32;
        let placement = if entries.len() <= self.free_dwords {
            self.free_dwords -= entries.len();
            Placement::Table { number: new.table(entries.to_vec()), length }
        } else {
            log::debug!("a table of {length} constants does not fit the const file, and is read from memory");
            Placement::Data { start: new.add_data(entries), length }
        };
        self.placed.insert(entries, placement);
        placement
    }
}

fn register_address(first: u32, index: Value) -> Address {
    let mut address = Address::within(Space::Registers, index, first * SLOT_BYTES);
    address.memory.shift = SLOT_SHIFT as u8;
    address
}

impl Rebuild<'_> {
    /// Copies an access to a local or a table, whose arguments have been mapped. A store gives [`Value::ZERO`].
    pub(super) fn access_array(&mut self, inst: &Inst, args: &[Value]) -> Value {
        // `array` counts the locals and then the tables.
        let (array, index) = match inst.op {
            // Most functions have only plain variables, and need no search for the slot's local.
            Op::LoadLocal if !self.has_arrays => return self.read_slot(inst.imm, inst.width),
            Op::StoreLocal if !self.has_arrays => {
                self.write_slot(inst.imm, inst.width, args[0]);
                return Value::ZERO;
            }
            Op::LoadLocal | Op::StoreLocal => {
                let local = self.old.local_of_slot(inst.imm);
                (local, self.new.int(inst.imm - self.old.locals[local].start))
            }
            Op::LoadTable => (self.old.locals.len() + inst.imm as usize, args[0]),
            _ => (inst.imm as usize, args[0]),
        };
        if let (Op::StoreLocal | Op::StoreIndexed, Some(&data)) = (inst.op, args.last()) {
            self.store_element(array, index, inst.width, data);
            return Value::ZERO;
        }
        self.load_element(array, index, inst.width)
    }

    fn load_element(&mut self, array: usize, index: Value, width: Width) -> Value {
        match self.placements[array] {
            Placement::Variables => {
                let (key, choices) = self.reachable_slots(array, index);
                self.select_among(key, &choices, width)
            }
            Placement::Local(local) => self.new.load_indexed(local, index, width),
            Placement::Table { number, length } => {
                let index = self.without_guard(index, length);
                let entry = self.new.apply(Op::LoadTable, Width::Full, number, &[index]);
                self.new.resize(entry, Number::Unsigned, width)
            }
            Placement::Data { start, length } => {
                let (element, member) = self.clamp_to_table(index, length);
                let entry = self.new.load_data(start + member, element);
                self.new.resize(entry, Number::Unsigned, width)
            }
            Placement::Registers(first) => {
                let word = self.new.load(register_address(first, index), Width::Full);
                self.new.resize(word, Number::Unsigned, width)
            }
            Placement::Private(base) => {
                let address = self.private_address(base, index);
                self.new.load(address, width)
            }
        }
    }

    fn store_element(&mut self, array: usize, index: Value, width: Width, data: Value) {
        match self.placements[array] {
            Placement::Variables => self.store_by_selections(array, index, width, data),
            Placement::Local(local) => self.new.store_indexed(local, index, data),
            // The table holds this constant already.
            Placement::Table { .. } | Placement::Data { .. } => {}
            Placement::Registers(first) => {
                let word = self.new.resize(data, Number::Unsigned, Width::Full);
                self.new.store(register_address(first, index), word);
            }
            Placement::Private(base) => {
                let address = self.private_address(base, index);
                self.new.store(address, data);
            }
        }
    }

    /// In a flattened region, an index must stay within its table even for the fibers that a branch kept away.
    fn without_guard(&mut self, index: Value, length: u32) -> Value {
        if self.flat_until.is_none() {
            return index;
        }
        let (element, member) = self.clamp_to_table(index, length);
        self.new.iadd_imm(element, member)
    }

    /// An index outside a table would fault. This gives one within it, as the start of an element and a
    /// constant, so that the members of one element can be loaded together.
    fn clamp_to_table(&mut self, index: Value, length: u32) -> (Value, u32) {
        let (key, stride, constant) = self.take_apart(index);
        let member = constant.rem_euclid(stride) as u32;
        let Some(room) = length.checked_sub(member + 1) else { return (Value::ZERO, 0) };
        let element = self.new.iadd_imm(key, constant.div_euclid(stride) as u32);
        let last_element = self.new.int(room / stride as u32);
        let clamped = self.new.binary(Op::UMin, element, last_element);
        (self.new.imul_imm(clamped, stride as u32), member)
    }

    /// Writes an index as key · stride + constant.
    fn take_apart(&mut self, index: Value) -> (Value, i32, i32) {
        let (scaled, constant) = match self.new.split_constant(index) {
            (scaled, constant) if (constant as i32).unsigned_abs() < LARGEST_CONSTANT => (scaled, constant as i32),
            _ => (index, 0),
        };
        let (key, stride) = as_scaled_index(scaled, |value| self.new.inst(value));
        (key, stride as i32, constant)
    }

    fn private_address(&mut self, base: u32, index: Value) -> Address {
        Address::within(Space::Private, self.new.shl_imm(index, SLOT_SHIFT), base)
    }

    fn read_slot(&mut self, slot: u32, width: Width) -> Value {
        self.read(self.variables.of_slot(slot, width))
    }

    fn write_slot(&mut self, slot: u32, width: Width, value: Value) {
        self.state.set(self.variables.of_slot(slot, width), value);
    }

    /// Each slot in reach takes `data` if the index names it, and else keeps its value.
    fn store_by_selections(&mut self, local: usize, index: Value, width: Width, data: Value) {
        let (key, choices) = self.reachable_slots(local, index);
        for choice in choices {
            let wanted = self.new.int(choice.key as u32);
            let kept = self.read_slot(choice.slot, width);
            let is_named = self.new.equal(key, wanted);
            let chosen = self.new.select(is_named, data, kept);
            self.write_slot(choice.slot, width, chosen);
        }
    }

    /// Gives the key of an index, and the slots that it can name, in rising order.
    fn reachable_slots(&mut self, local: usize, index: Value) -> (Value, SmallVec<[Choice; 16]>) {
        let slots = self.old.locals[local].clone();
        let (key, stride, constant) = self.take_apart(index);
        let length = slots.len() as i32;
        let offsets = match self.new.as_constant(index) {
            Some(offset) if offset < length as u32 => offset as i32..offset as i32 + 1,
            Some(_) => 0..0,
            None => constant.rem_euclid(stride)..length,
        };
        let impossible_bits = !self.new.possible_bits(key);
        let choices = offsets
            .step_by(stride as usize)
            .map(|offset| Choice { key: (offset - constant) / stride, slot: slots.start + offset as u32 })
            .filter(|choice| choice.key as u32 & impossible_bits == 0);
        (key, choices.collect())
    }

    /// A binary search for the slot that `key` names.
    fn select_among(&mut self, key: Value, choices: &[Choice], width: Width) -> Value {
        match choices {
            [] => self.new.undefined(width),
            [only] => self.read_slot(only.slot, width),
            _ => {
                let (lower_half, upper_half) = choices.split_at(choices.len() / 2);
                let bound = self.new.int(upper_half[0].key as u32);
                let from_lower = self.select_among(key, lower_half, width);
                let from_upper = self.select_among(key, upper_half, width);
                let is_lower = self.new.compare(Number::Signed, Relation::Lt, key, bound);
                self.new.select(is_lower, from_lower, from_upper)
            }
        }
    }
}
