//! Locals and tables: where each lives, and the code that reaches it.

use super::rebuild::Rebuild;
use crate::analysis::Liveness;
use crate::ir::{Address, Builder, Function, Inst, Local, Number, Op, Relation, Space, Value, Width};
use smallvec::SmallVec;

/// The largest local that stays in registers although it is indexed, and the most selections that it may cost.
const MOST_SELECTED_SLOTS: u32 = 64;
const MOST_SELECTIONS: u32 = 384;
/// The most elements that one access chooses among by selections, if the const file could serve instead.
const FEW_ELEMENTS: u32 = 2;
/// A constant term of an index stays in it from this size on, so that the keys of the slots keep their order.
const LARGEST_CONSTANT: u32 = 1 << 24;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// It has no dynamic index, and each slot becomes a value.
    Plain,
    /// Each slot becomes a value, and a dynamic index becomes selections.
    Values,
    /// Every store to a slot gives it the same constant. A load before the store is undefined, so may see it too.
    Table(Vec<u32>),
    Private,
    /// It stays a local for another round.
    Undecided,
}

/// Where a local or a table is in the new function.
#[derive(Clone, Copy)]
pub enum Place {
    Variables,
    Local(Local),
    Table(u32),
    Private(u32),
}

/// A slot that a dynamic index names where its variable part equals `key`.
struct Choice {
    key: i32,
    slot: u32,
}

impl Storage {
    pub fn is_variables(&self) -> bool {
        matches!(self, Storage::Plain | Storage::Values)
    }
}

pub fn local_of(function: &Function, slot: u32) -> usize {
    function.locals.partition_point(|range| range.end <= slot)
}

/// Writes an index as element · stride. The product must not wrap, or several elements would give one index.
fn stride_of<'a>(index: Value, inst_of: impl Fn(Value) -> &'a Inst) -> (Value, u32) {
    let inst = inst_of(index);
    let factor = inst_of(inst.arg(1));
    let stride = match (inst.op, factor.op, factor.imm) {
        (Op::Shl, Op::Const, count @ ..16) => 1 << count,
        (Op::IMul | Op::IMul24, Op::Const, stride @ 1..0x10000) => stride,
        _ => return (index, 1),
    };
    let element = inst.arg(0);
    let largest = u64::from(inst_of(element).bits) * u64::from(stride);
    // Only the front end's scaling of an array's index makes a 24-bit product, and that index is in range.
    if inst.op == Op::IMul24 || largest <= i32::MAX as u64 { (element, stride) } else { (index, 1) }
}

pub fn choose(function: &Function, liveness: &Liveness, table_budget: usize) -> Vec<Storage> {
    let mut storage = vec![Storage::Plain; function.locals.len()];
    if !function.needs_lowering {
        return storage;
    }
    let live = || function.values().filter(|&value| liveness.is_live(value)).map(|value| &function[value]);
    // The selections that each local would cost, the most that one access chooses among, and whether it is written so.
    let mut costs = vec![(0u32, 0u32, false); function.locals.len()];
    for inst in live().filter(|inst| matches!(inst.op, Op::LoadIndexed | Op::StoreIndexed)) {
        let mut index = inst.arg(0);
        if function[index].op == Op::IAdd && function.constant(function[index].arg(1)).is_some() {
            index = function[index].arg(0);
        }
        let (element, stride) = stride_of(index, |value| &function[value]);
        // Slots that the known low bits rule out cost nothing either.
        let stride = stride << function[element].bits.trailing_zeros().min(15);
        let elements = (function.locals[inst.imm as usize].len() as u32).div_ceil(stride).max(1);
        let (total, most, is_written) = &mut costs[inst.imm as usize];
        (*total, *most) = (total.saturating_add(elements), elements.max(*most));
        *is_written |= inst.op == Op::StoreIndexed;
    }
    if costs.iter().all(|&(total, ..)| total == 0) {
        return storage;
    }
    let mut contents: Vec<Option<u32>> = vec![None; function.locals.last().map_or(0, |range| range.end as usize)];
    for inst in live().filter(|inst| inst.op == Op::StoreLocal && function[inst.arg(0)].op != Op::Undefined) {
        let constant = function.constant(inst.arg(0));
        let previous = std::mem::replace(&mut contents[inst.imm as usize], constant);
        costs[local_of(function, inst.imm)].2 |=
            constant.is_none() || previous.is_some_and(|bits| Some(bits) != constant);
    }
    let mut room = table_budget.saturating_sub(function.tables.iter().map(Vec::len).sum());
    for ((storage, range), &(total, most, is_written)) in storage.iter_mut().zip(&function.locals).zip(&costs) {
        *storage = if total == 0 {
            Storage::Plain
        } else if !is_written && most > FEW_ELEMENTS && range.len() <= room {
            room -= range.len();
            Storage::Table(range.clone().map(|slot| contents[slot as usize].unwrap_or(0)).collect())
        } else if range.len() as u32 <= MOST_SELECTED_SLOTS && total <= MOST_SELECTIONS {
            Storage::Values
        } else {
            Storage::Private
        };
    }
    storage
}

/// Gives each local, and then each table, its place. A table that the const file has no room for is written out.
pub fn place(builder: &mut Builder, function: &Function, storage: &[Storage], mut table_budget: usize) -> Vec<Place> {
    let mut places = Vec::with_capacity(storage.len() + function.tables.len());
    builder.reserve_private(function.private_bytes);
    for (storage, range) in storage.iter().zip(&function.locals) {
        places.push(match storage {
            Storage::Plain | Storage::Values => Place::Variables,
            Storage::Table(entries) => Place::Table(builder.table(entries.clone())),
            Storage::Private => Place::Private(builder.reserve_private(4 * range.len() as u32)),
            Storage::Undecided => Place::Local(builder.new_local(range.len() as u32)),
        });
    }
    for entries in &function.tables {
        if entries.len() <= table_budget {
            table_budget -= entries.len();
            places.push(Place::Table(builder.table(entries.clone())));
            continue;
        }
        let base = builder.reserve_private(4 * entries.len() as u32);
        for (offset, &bits) in (base..).step_by(4).zip(entries) {
            let entry = builder.int(bits);
            builder.store(Address::within(Space::Private, Value::ZERO, offset), entry);
        }
        places.push(Place::Private(base));
    }
    places
}

impl Rebuild<'_> {
    /// Copies an access to a local or a table, whose arguments have been mapped.
    pub(super) fn access_array(&mut self, inst: &Inst, args: &[Value]) -> Value {
        let array = match inst.op {
            Op::LoadLocal | Op::StoreLocal if self.has_arrays => local_of(self.old, inst.imm),
            Op::LoadLocal => return self.read_slot(inst.imm, inst.width),
            Op::StoreLocal => {
                self.state.set(self.variables.of_slot(inst.imm, inst.width), args[0]);
                return Value::ZERO;
            }
            Op::LoadTable => self.old.locals.len() + inst.imm as usize,
            _ => inst.imm as usize,
        };
        let (index, data) = match inst.op {
            Op::LoadLocal | Op::StoreLocal => (self.new.int(inst.imm - self.old.locals[array].start), args.first()),
            _ => (args[0], args.get(1)),
        };
        match (self.places[array], data.copied()) {
            (Place::Local(local), None) => return self.new.load_indexed(local, index, inst.width),
            (Place::Local(local), Some(data)) => self.new.store_indexed(local, index, data),
            (Place::Table(table), None) => {
                let entry = self.new.apply(Op::LoadTable, Width::Full, table, &[index]);
                return self.new.resize(entry, Number::Unsigned, inst.width);
            }
            (Place::Table(_), Some(_)) => {}
            (Place::Private(base), data) => {
                let address = Address::within(Space::Private, self.new.shl_imm(index, 2), base);
                match data {
                    None => return self.new.load(address, inst.width),
                    Some(data) => self.new.store(address, data),
                }
            }
            (Place::Variables, data) => return self.select_slots(array, index, inst.width, data),
        }
        Value::ZERO
    }

    fn read_slot(&mut self, slot: u32, width: Width) -> Value {
        self.read(self.variables.of_slot(slot, width))
    }

    /// Loads from a local that lives in variables, or stores `data` to it, by a selection for each slot in reach.
    fn select_slots(&mut self, local: usize, index: Value, width: Width, data: Option<Value>) -> Value {
        let (key, choices) = self.reachable_slots(local, index);
        let Some(data) = data else { return self.select_tree(key, &choices, width) };
        for Choice { key: wanted, slot } in choices {
            let wanted = self.new.int(wanted as u32);
            let old = self.read_slot(slot, width);
            let is_hit = self.new.equal(key, wanted);
            let chosen = self.new.select(is_hit, data, old);
            self.state.set(self.variables.of_slot(slot, width), chosen);
        }
        Value::ZERO
    }

    /// The slots of a local that `index` can name, in rising order, and the value that chooses among them.
    fn reachable_slots(&mut self, local: usize, index: Value) -> (Value, SmallVec<[Choice; 16]>) {
        let range = self.old.locals[local].clone();
        let (rest, constant) = match self.new.split_constant(index) {
            (rest, constant) if (constant as i32).unsigned_abs() < LARGEST_CONSTANT => (rest, constant as i32),
            _ => (index, 0),
        };
        let (key, stride) = stride_of(rest, |value| self.new.inst(value));
        let stride = stride as i32;
        let length = range.len() as i32;
        let offsets = match self.new.as_constant(index) {
            Some(offset) if offset < length as u32 => offset as i32..offset as i32 + 1,
            Some(_) => 0..0,
            None => constant.rem_euclid(stride)..length,
        };
        let impossible_bits = !self.new.possible_bits(key);
        let choices = offsets
            .step_by(stride as usize)
            .map(|offset| Choice { key: (offset - constant) / stride, slot: range.start + offset as u32 })
            .filter(|choice| choice.key as u32 & impossible_bits == 0);
        (key, choices.collect())
    }

    /// A binary search for the slot that `key` names.
    fn select_tree(&mut self, key: Value, choices: &[Choice], width: Width) -> Value {
        match choices {
            [] => self.new.undefined(width),
            [only] => self.read_slot(only.slot, width),
            _ => {
                let (lower, upper) = choices.split_at(choices.len() / 2);
                let bound = self.new.int(upper[0].key as u32);
                let [lower, upper] = [lower, upper].map(|half| self.select_tree(key, half, width));
                let is_lower = self.new.compare(Number::Signed, Relation::Lt, key, bound);
                self.new.select(is_lower, lower, upper)
            }
        }
    }
}
