//! Chooses where each local lives.
//!
//! A local with no dynamic index becomes SSA values. One with such an index is an array. If it is constant, it becomes a
//! table where that suits it. Any other gets the cheapest of: values with selections among them, registers of its own
//! that `r<a0.x + n>` reaches, and private memory.

use crate::analysis::Liveness;
use crate::debug::Pass;
use crate::ir::{Function, Inst, Op, Value};
use crate::opt::settings::Settings;
use crate::rules::rule;
use rustc_hash::FxHashSet;

/// The largest local that stays in registers although it is indexed, and the most selections that it may cost.
const MAX_SELECTED_SLOTS: usize = 64;
const MAX_SELECTIONS: u32 = 384;
/// Costs are in quarters of an issue slot. An indexed load waits alone, and others wait in batches.
const SLOT: u64 = 4;
const INDEXED_LOAD: u64 = 90 * SLOT;
const INDEXED_STORE: u64 = 10 * SLOT;
const FIXED_LOAD: u64 = 6 * SLOT;
const FIXED_STORE: u64 = 2 * SLOT;
/// Loading a0.x takes a chain of instructions, and holds up every other relative access.
const RELATIVE_LOAD: u64 = 20 * SLOT;
const RELATIVE_STORE: u64 = 14 * SLOT;
/// How often an access in a loop is taken to run.
const LOOP_WEIGHT: u64 = 8;
/// An array of so many slots takes registers enough to halve what a core gets done.
const HALVING_SLOTS: u64 = 48;
/// The most elements that one access chooses among by selections, if the const file could serve instead.
const FEW_ELEMENTS: u32 = 2;
/// Strides are below 2^16, which keeps the arithmetic on them from overflowing.
const STRIDE_BITS: u32 = 16;
const STRIDE_LIMIT: u32 = 1 << STRIDE_BITS;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// It has no dynamic index, and each slot becomes a value.
    Plain,
    /// Each slot becomes a value, and a dynamic index becomes selections.
    Selected,
    /// Every store to a slot gives it the same constant. A load before the store is undefined, so may see it too.
    Table(Vec<u32>),
    /// It has registers of its own throughout the shader.
    Registers,
    Private,
    /// It stays a local for another round.
    Undecided,
}

impl Storage {
    pub fn is_array(&self) -> bool {
        *self != Storage::Plain
    }

    /// Its slots become SSA values.
    pub fn is_variables(&self) -> bool {
        matches!(self, Storage::Plain | Storage::Selected)
    }
}

/// How a function uses one local.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// What all its indexed accesses would cost as selections. It is 0 only if it has none.
    selections: u32,
    /// The most elements that one access chooses among.
    widest_access: u32,
    /// What its accesses would cost as selections, in registers of its own, and in private memory.
    selected_cost: u64,
    relative_cost: u64,
    private_cost: u64,
    /// Some slot does not always hold one constant.
    varies: bool,
    /// The cost of private memory has a whole wait for a load in it.
    waits: bool,
}

impl Usage {
    /// Whether accesses of this cost beat private memory, although the array takes registers.
    fn beats_memory(&self, cost: u64, slots: usize) -> bool {
        cost * (HALVING_SLOTS + slots as u64) / HALVING_SLOTS <= self.private_cost
    }

    fn suits_selections(&self, slots: usize) -> bool {
        let is_cheaper = self.beats_memory(self.selected_cost, slots) || !rule("costly-selections");
        slots <= MAX_SELECTED_SLOTS && self.selections <= MAX_SELECTIONS && is_cheaper
    }

    fn suits_own_registers(&self, slots: usize) -> bool {
        // Values take registers only while they are live, and may fold, so selections win where it is close.
        let beats_selections = !self.suits_selections(slots) || 3 * self.relative_cost < 2 * self.selected_cost;
        beats_selections && self.beats_memory(self.relative_cost, slots)
    }

    /// Notes an access that chooses among `elements` of `slots`, and that runs `weight` times.
    fn add_indexed(&mut self, op: Op, elements: u32, slots: usize, weight: u64) {
        self.selections = self.selections.saturating_add(elements);
        self.widest_access = self.widest_access.max(elements);
        self.varies |= op == Op::StoreIndexed;
        self.waits |= op == Op::LoadIndexed;
        // The components of an element share their comparisons, or one load or store.
        let components = (slots as u64 / u64::from(elements)).clamp(1, 4);
        let choosing = weight * u64::from(elements) * SLOT;
        self.selected_cost += choosing + choosing / components;
        let [relative, private] =
            if op == Op::LoadIndexed { [RELATIVE_LOAD, INDEXED_LOAD] } else { [RELATIVE_STORE, INDEXED_STORE] };
        self.relative_cost += weight * relative / components;
        self.private_cost += weight * private / components;
    }
}

/// The storage of each local.
pub fn choose(function: &Function, liveness: &Liveness, settings: Settings<'_>) -> Vec<Storage> {
    let default = if rule("promote-variables") { Storage::Plain } else { Storage::Private };
    let mut storage = vec![default; function.locals.len()];
    if !function.needs_lowering {
        return storage;
    }
    let mut usages = indexed_usages(function, liveness);
    if usages.iter().all(|usage| usage.selections == 0) {
        return storage;
    }
    add_fixed_accesses(function, liveness, &mut usages);
    let contents = constant_contents(function, liveness, &mut usages);

    let mut free_dwords = settings.table_budget.saturating_sub(function.table_dwords());
    let mut free_registers = settings.register_budget.saturating_sub(function.register_dwords) as usize;
    let mut tables: FxHashSet<Vec<u32>> = function.tables.iter().cloned().collect();
    for (local, usage) in usages.iter().enumerate().filter(|(_, usage)| usage.selections > 0) {
        let slots = function.locals[local].clone();
        let suits_selections = usage.suits_selections(slots.len());
        let suits_table = !usage.varies && (usage.widest_access > FEW_ELEMENTS || !suits_selections);
        let entries = || Vec::from_iter(slots.clone().map(|slot| contents[slot as usize].unwrap_or(0)));
        // A front end makes a copy of a constant array for each access, and all those share one table.
        let fits_consts = |entries: &Vec<u32>| entries.len() <= free_dwords || tables.contains(entries);
        let table = suits_table.then(entries).filter(|entries| !suits_selections || fits_consts(entries));
        storage[local] = if !settings.debug.runs(Pass::Arrays) {
            Storage::Private
        } else if let Some(entries) = table.filter(|_| rule("array-as-table")) {
            if entries.len() <= free_dwords && tables.insert(entries.clone()) {
                free_dwords -= entries.len();
            }
            Storage::Table(entries)
        } else if slots.len() <= free_registers && usage.suits_own_registers(slots.len()) && rule("array-in-registers")
        {
            free_registers -= slots.len();
            Storage::Registers
        } else if suits_selections && rule("array-as-selections") {
            Storage::Selected
        } else {
            Storage::Private
        };
    }
    storage
}

fn live_instructions<'a>(function: &'a Function, liveness: &'a Liveness) -> impl Iterator<Item = &'a Inst> {
    function.values().filter(|&value| liveness.is_live(value)).map(|value| &function[value])
}

/// What the indexed accesses say about each local.
fn indexed_usages(function: &Function, liveness: &Liveness) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); function.locals.len()];
    for inst in live_instructions(function, liveness) {
        if matches!(inst.op, Op::LoadIndexed | Op::StoreIndexed) {
            let slots = function.locals[inst.imm as usize].len();
            usages[inst.imm as usize].add_indexed(
                inst.op,
                reachable_elements(function, inst),
                slots,
                weight(function, inst),
            );
        }
    }
    usages
}

/// An access at a constant index is free among values.
fn add_fixed_accesses(function: &Function, liveness: &Liveness, usages: &mut [Usage]) {
    for inst in live_instructions(function, liveness) {
        let cost = match inst.op {
            Op::LoadLocal => FIXED_LOAD,
            Op::StoreLocal => FIXED_STORE,
            _ => continue,
        };
        let usage = &mut usages[function.local_of_slot(inst.imm)];
        // However well the loads are batched, the first is waited for.
        if inst.op == Op::LoadLocal && !usage.waits && rule("first-load-waits") {
            usage.waits = true;
            usage.private_cost += INDEXED_LOAD;
        }
        usage.relative_cost += weight(function, inst) * SLOT;
        usage.private_cost += weight(function, inst) * cost;
    }
}

fn weight(function: &Function, access: &Inst) -> u64 {
    if function[access.block].innermost_loop.is_some() { LOOP_WEIGHT } else { 1 }
}

/// How many slots of its local an indexed access chooses among. It is at least 1.
fn reachable_elements(function: &Function, access: &Inst) -> u32 {
    let mut index = access.arg(0);
    // A constant term picks a member of the element, and does not change their number.
    if function[index].op == Op::IAdd && function.constant(function[index].arg(1)).is_some() {
        index = function[index].arg(0);
    }
    let (element, stride) = as_scaled_index(index, |value| &function[value]);
    // Slots that the known low bits rule out cost nothing either.
    let low_zeros = function[element].bits.trailing_zeros().min(STRIDE_BITS - 1);
    let slots = function.locals[access.imm as usize].len() as u32;
    slots.div_ceil(stride << low_zeros).max(1)
}

/// The constant that is stored in each slot. A local with any other store is marked as varying.
fn constant_contents(function: &Function, liveness: &Liveness, usages: &mut [Usage]) -> Vec<Option<u32>> {
    let mut contents = vec![None; function.slot_count() as usize];
    for inst in live_instructions(function, liveness) {
        if inst.op == Op::StoreLocal && function[inst.arg(0)].op != Op::Undefined {
            let constant = function.constant(inst.arg(0));
            let previous = std::mem::replace(&mut contents[inst.imm as usize], constant);
            let is_changed = previous.is_some() && previous != constant;
            usages[function.local_of_slot(inst.imm)].varies |= constant.is_none() || is_changed;
        }
    }
    contents
}

/// Writes an index as element · stride. The product must not wrap, or several elements would give one index.
pub fn as_scaled_index<'a>(index: Value, inst_of: impl Fn(Value) -> &'a Inst) -> (Value, u32) {
    let inst = inst_of(index);
    let factor = inst_of(inst.arg(1));
    let stride = match (inst.op, factor.op, factor.imm) {
        (Op::Shl, Op::Const, count @ ..STRIDE_BITS) => 1 << count,
        (Op::IMul | Op::IMul24, Op::Const, stride @ 1..STRIDE_LIMIT) => stride,
        _ => return (index, 1),
    };
    let element = inst.arg(0);
    let largest = u64::from(inst_of(element).bits) * u64::from(stride);
    // Only the front end's scaling of an array's index makes a 24-bit product, and that index is in range.
    let cannot_wrap = inst.op == Op::IMul24 || largest <= i32::MAX as u64;
    if cannot_wrap && rule("index-with-stride") { (element, stride) } else { (index, 1) }
}
