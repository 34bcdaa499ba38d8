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

pub fn local_of(function: &Function, slot: u32) -> usize {
    function.locals.partition_point(|range| range.end <= slot)
}

/// Writes an index as element · stride + constant, and gives the element and the stride.
fn stride_of(inst: &Inst, index: Value, constant: impl Fn(Value) -> Option<u32>) -> (Value, u32) {
    match (inst.op, constant(inst.arg(1))) {
        (Op::Shl, Some(count @ ..16)) => (inst.arg(0), 1 << count),
        (Op::IMul | Op::IMul24, Some(stride @ 1..0x10000)) => (inst.arg(0), stride),
        _ => (index, 1),
    }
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
        let (_, stride) = stride_of(&function[index], index, |value| function.constant(value));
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
            Op::LoadLocal => return self.read(inst.imm, inst.width),
            Op::StoreLocal => {
                self.state.set(inst.imm, args[0]);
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

    fn select_slots(&mut self, local: usize, index: Value, width: Width, data: Option<Value>) -> Value {
        let range = self.old.locals[local].clone();
        let (rest, constant) = self.new.split_constant(index);
        let (element, stride) = stride_of(self.new.inst(rest), rest, |value| self.new.as_constant(value));
        let (constant, bits) = (constant as i32, self.new.possible_bits(element));
        // Each slot that the index can reach, with the element that reaches it.
        let reach = |offset: i32| (offset.wrapping_sub(constant) / stride as i32, range.start + offset as u32);
        let mut slots: SmallVec<[(i32, u32); 16]> = match rest == Value::ZERO {
            true => (0..range.len() as i32).contains(&constant).then(|| reach(constant)).into_iter().collect(),
            false => {
                (constant.rem_euclid(stride as i32)..range.len() as i32).step_by(stride as usize).map(reach).collect()
            }
        };
        slots.retain(|&mut (number, _)| number as u32 & !bits == 0);
        let Some(data) = data else { return self.select_tree(element, &slots, width) };
        for (number, slot) in slots {
            let (number, old) = (self.new.int(number as u32), self.read(slot, width));
            let is_hit = self.new.equal(element, number);
            // A slot of the other width belongs to another member, which the index does not in fact reach.
            if self.state.get(slot).is_none_or(|held| held == old) || is_hit == Value::ONE {
                let chosen = self.new.select(is_hit, data, old);
                self.state.set(slot, chosen);
            }
        }
        Value::ZERO
    }

    fn select_tree(&mut self, element: Value, slots: &[(i32, u32)], width: Width) -> Value {
        match slots {
            [] => self.new.undefined(width),
            &[(_, slot)] => self.read(slot, width),
            _ => {
                let (lower, upper) = slots.split_at(slots.len() / 2);
                let bound = self.new.int(upper[0].0 as u32);
                let [lower, upper] = [lower, upper].map(|half| self.select_tree(element, half, width));
                let is_lower = self.new.compare(Number::Signed, Relation::Lt, element, bound);
                self.new.select(is_lower, lower, upper)
            }
        }
    }
}
