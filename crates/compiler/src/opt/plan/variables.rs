//! The variables of a rebuild, and where each needs phis.
//!
//! They are the slots of locals, the values that a copied loop hands to the code after it, and the phis of a block that
//! some fibers pass by. A slot is one variable for each width. An indexed store seems able to reach the other members
//! of a struct, and must not disturb those of another width.
//!
//! The rebuild makes SSA form in one forward walk, in the manner of Brandis and Mössenböck, "Single-Pass Generation of
//! Static Single-Assignment Form for Structured Languages" (1994). They add a loop's phis when they meet a store, and
//! rename the uses before it. A builder that folds as it goes cannot take a use back, so this file finds beforehand
//! which variables each loop changes. It also gives each variable a range of blocks outside which it is dead, which
//! prunes most useless phis with no dataflow analysis.

use super::storage::Storage;
use crate::analysis::Liveness;
use crate::ir::{Block, Dominance, Function, Inst, Op, Value, Width};
use std::ops::Range;

/// A loop's phi has one argument from before the loop, and one from its latch.
const LOOP_PHI_ARGUMENTS: usize = 2;
/// A block has at most this many edges out, so that is the most arguments that it gives a variable's phis.
const MAX_SUCCESSORS: usize = 2;

/// How many more arguments the phis of variables may have.
///
/// Variables that each change between many branches need phis in proportion to the product of the two. The budget keeps
/// the optimiser's time linear in the size of such a function.
#[derive(Clone, Copy)]
pub struct PhiBudget(Option<usize>);

impl PhiBudget {
    pub const UNLIMITED: Self = Self(Some(usize::MAX));
    pub const SPENT: Self = Self(None);
    const FREE_ARGUMENTS: usize = 1 << 16;
    const ARGUMENTS_PER_INSTRUCTION: usize = 4;

    pub fn of(function: &Function) -> Self {
        Self(Some(Self::FREE_ARGUMENTS + Self::ARGUMENTS_PER_INSTRUCTION * function.insts.len()))
    }

    /// Whether there was enough. After the first time that there was not, there never is.
    pub fn spend(&mut self, arguments: usize) -> bool {
        self.0 = self.0.and_then(|left| left.checked_sub(arguments));
        !self.is_exceeded()
    }

    /// Adds what copying this many instructions earns.
    pub fn earn(&mut self, instructions: usize) {
        self.0 = self.0.map(|left| left.saturating_add(Self::ARGUMENTS_PER_INSTRUCTION * instructions));
    }

    pub fn is_exceeded(self) -> bool {
        self.0.is_none()
    }
}

#[derive(Clone, Copy)]
struct Variable {
    width: Width,
    /// It is dead on entry to this block and to all before it.
    first: Option<Block>,
    /// It is dead on entry to all blocks after this one.
    last: Block,
    latest_store: Option<Block>,
}

impl Variable {
    fn unused(width: Width) -> Self {
        Self { width, first: None, last: Block::ENTRY, latest_store: None }
    }

    /// Widens the range to cover a load. Accesses must be noted in program order.
    fn note_load(&mut self, function: &Function, dominance: &Dominance, block: Block) {
        // Nothing from before a store that dominates every load can be seen.
        let dominating_store = self.first.filter(|&first| dominance.holds(first, block));
        let was_loaded = self.last != Block::ENTRY;
        if dominating_store.is_none() && was_loaded {
            // The range now starts at the entry, so it crosses loops that the earlier loads did not have to outlast.
            self.last = last_use(function, Block::ENTRY, self.last);
        }
        let first = dominating_store.unwrap_or(Block::ENTRY);
        self.first = Some(first);
        if block > self.last {
            self.last = last_use(function, first, block);
        }
    }
}

pub struct Variables {
    /// The full variable of each slot, then its half one if any slot is half, then those of values.
    variables: Vec<Variable>,
    slots: u32,
    /// What the phis in `carried` have left. If it is exceeded, `carried` is incomplete.
    pub phi_budget: PhiBudget,
    /// For each loop header, the variables that the loop may change and may need on entry.
    pub carried: Vec<Vec<u32>>,
    /// The variable of each value that gets several definitions. Empty if there is none.
    escapes: Vec<Option<u32>>,
}

impl Variables {
    /// `is_copied` says of a header whether its loop is unrolled or rotated, and `is_passed_by` of a block whether some
    /// of its edges are threaded.
    pub fn new(
        function: &Function,
        liveness: &Liveness,
        storage: &[Storage],
        is_copied: &dyn Fn(Block) -> bool,
        is_passed_by: &dyn Fn(Block) -> bool,
        phi_budget: PhiBudget,
    ) -> Self {
        let slots = function.slot_count();
        let mut this = Self {
            variables: vec![Variable::unused(Width::Full); slots as usize],
            slots,
            phi_budget,
            carried: vec![Vec::new(); function.blocks.len()],
            escapes: Vec::new(),
        };
        if function.needs_lowering && slots > 0 {
            this.find_slot_ranges(function, liveness, storage);
        }
        if function.block_ids().any(|block| is_copied(block) || is_passed_by(block)) {
            this.find_escapes(function, liveness, is_copied, is_passed_by);
        }
        this
    }

    pub fn count(&self) -> usize {
        self.variables.len()
    }

    pub fn width(&self, variable: u32) -> Width {
        self.variables[variable as usize].width
    }

    /// Whether the variable's value on entry to `block` may be read.
    pub fn may_be_live(&self, variable: u32, block: Block) -> bool {
        let Variable { first, last, .. } = self.variables[variable as usize];
        first.is_some_and(|first| first < block) && block <= last
    }

    pub fn of_slot(&self, slot: u32, width: Width) -> u32 {
        if width == Width::Half { self.slots + slot } else { slot }
    }

    /// The variable that stands for a value, if the rebuild gives that several definitions.
    pub fn of_value(&self, value: Value) -> Option<u32> {
        self.escapes.get(value.index()).copied().flatten()
    }

    /// A bound on the arguments of the phis that a slot can need: one for each edge while it is live.
    pub fn most_phi_arguments(&self, slot: u32) -> usize {
        debug_assert!(self.escapes.is_empty(), "a value that leaves a loop would be taken for a half slot");
        let of_width = |width: Width| self.variables.get(self.of_slot(slot, width) as usize);
        let variables = [Width::Full, Width::Half].into_iter().filter_map(of_width);
        let changing = variables.filter(|variable| variable.latest_store > variable.first);
        let live_blocks =
            |variable: &Variable| variable.last.index().saturating_sub(variable.first.map_or(0, Block::index));
        MAX_SUCCESSORS * changing.map(live_blocks).sum::<usize>()
    }

    fn find_slot_ranges(&mut self, function: &Function, liveness: &Liveness, storage: &[Storage]) {
        let dominance = Dominance::new(function);
        let has_only_variables = storage.iter().all(Storage::is_variables);
        let is_variable = |slot: u32| has_only_variables || storage[function.local_of_slot(slot)].is_variables();
        let slots_of = |inst: &Inst| -> Option<Range<u32>> {
            match inst.op {
                Op::LoadLocal | Op::StoreLocal if is_variable(inst.imm) => Some(inst.imm..inst.imm + 1),
                Op::LoadIndexed | Op::StoreIndexed if storage[inst.imm as usize] == Storage::Selected => {
                    Some(function.locals[inst.imm as usize].clone())
                }
                _ => None,
            }
        };
        let mut stores = Vec::new();
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            let inst = &function[value];
            let Some(slots) = slots_of(inst) else { continue };
            if inst.width == Width::Half {
                self.variables.resize(2 * self.slots as usize, Variable::unused(Width::Half));
            }
            for slot in slots {
                let number = self.of_slot(slot, inst.width);
                let variable = &mut self.variables[number as usize];
                if inst.op == Op::StoreLocal {
                    variable.first.get_or_insert(inst.block);
                } else {
                    // An indexed store also reads, since each slot that it misses keeps its value.
                    variable.note_load(function, &dominance, inst.block);
                }
                if matches!(inst.op, Op::StoreLocal | Op::StoreIndexed) {
                    stores.push((number, inst.block));
                }
            }
        }
        // Only now are the ranges complete.
        for (variable, block) in stores {
            self.carry_through_loops(function, variable, block);
        }
    }

    /// Notes a store in each loop around it that an earlier store has not marked.
    fn carry_through_loops(&mut self, function: &Function, variable: u32, block: Block) {
        let previous_store = self.variables[variable as usize].latest_store.replace(block);
        // A loop that starts before the previous store holds that too. One before the range needs no phi.
        let settled_up_to = previous_store.max(self.variables[variable as usize].first);
        let mut enclosing = function[block].innermost_loop;
        while let Some(header) = enclosing.filter(|&header| Some(header) > settled_up_to) {
            if self.may_be_live(variable, header) {
                if !self.phi_budget.spend(LOOP_PHI_ARGUMENTS) {
                    return;
                }
                self.carried[header.index()].push(variable);
            }
            enclosing = function.parent_loop(header);
        }
    }

    /// Each copy of a loop, or of its header, defines its values anew, so one used after the loop needs phis. So does
    /// a phi that each threaded edge defines for itself.
    fn find_escapes(
        &mut self,
        function: &Function,
        liveness: &Liveness,
        is_copied: &dyn Fn(Block) -> bool,
        is_passed_by: &dyn Fn(Block) -> bool,
    ) {
        let copied = innermost_copied_loops(function, is_copied);
        self.escapes = vec![None; function.insts.len()];
        let mut note_use = |value: Value, user: Block| {
            let Inst { op, block, .. } = function[value];
            if let Some(CopiedLoop { header, latch }) = copied[block.index()]
                && user > latch
            {
                self.note_escape(function, value, header, user);
            } else if matches!(op, Op::Phi) && is_passed_by(block) {
                self.note_escape(function, value, block, user);
            }
        };
        for block in function.block_ids() {
            let data = &function[block];
            for value in data.values().filter(|&value| liveness.is_live(value)) {
                let is_phi = function[value].op == Op::Phi;
                for (index, &arg) in function.args(value).iter().enumerate() {
                    note_use(arg, if is_phi { data.predecessors[index] } else { block });
                }
            }
            if let Some(condition) = data.terminator.condition() {
                note_use(condition, block);
            }
        }
        for &(_, value) in &function.outputs {
            note_use(value, function.last_block());
        }
    }

    /// The value is dead on entry to `first`.
    fn note_escape(&mut self, function: &Function, value: Value, first: Block, user: Block) {
        let inst = &function[value];
        let number = *self.escapes[value.index()].get_or_insert_with(|| {
            self.variables.push(Variable { width: inst.width, first: Some(first), last: user, latest_store: None });
            self.variables.len() as u32 - 1
        });
        let variable = &mut self.variables[number as usize];
        variable.last = variable.last.max(last_use(function, inst.block, user));
    }
}

#[derive(Clone, Copy)]
struct CopiedLoop {
    header: Block,
    latch: Block,
}

/// For each block, the innermost loop around it that is to be unrolled or rotated.
fn innermost_copied_loops(function: &Function, is_copied: &dyn Fn(Block) -> bool) -> Vec<Option<CopiedLoop>> {
    let mut loops: Vec<Option<CopiedLoop>> = Vec::with_capacity(function.blocks.len());
    for block in function.block_ids() {
        let data = &function[block];
        let of_header = |header: Option<Block>| loops[header?.index()];
        loops.push(match data.latch {
            Some(latch) if is_copied(block) => Some(CopiedLoop { header: block, latch }),
            Some(_) => of_header(function.parent_loop(block)),
            None => of_header(data.innermost_loop),
        });
    }
    loops
}

/// The last block in which something from `definition` is live for the sake of `user`. A use within a loop keeps it
/// live to that loop's end.
fn last_use(function: &Function, definition: Block, user: Block) -> Block {
    let mut last = user;
    let mut enclosing = function[user].innermost_loop;
    while let Some(header) = enclosing.filter(|&header| header > definition) {
        last = function[header].latch.unwrap_or(last);
        enclosing = function.parent_loop(header);
    }
    last
}
