//! The variables of a rebuild, and where each needs phis.
//!
//! They are the slots of locals, and the values that an unrolled loop hands to the code after it. A slot is one variable
//! for each width. An indexed store seems able to reach the other members of a struct, and must not disturb those of
//! another width.

use super::arrays::{Storage, local_of};
use crate::analysis::Liveness;
use crate::ir::{Block, Dominance, Function, Op, Value, Width};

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
}

pub struct Variables {
    /// The full variable of each slot, then its half one if any slot is half, then the values that leave loops.
    variables: Vec<Variable>,
    slots: u32,
    /// How many more variables `carried` may list. `None` once it is incomplete.
    pub phi_budget: Option<usize>,
    /// For each loop header, the variables that the loop may change and may need on entry.
    pub carried: Vec<Vec<u32>>,
    /// The variable of each value that leaves an unrolled loop. Empty if there is none.
    escapes: Vec<Option<u32>>,
}

impl Variables {
    pub fn new(
        function: &Function,
        liveness: &Liveness,
        storage: &[Storage],
        trips: &[Option<u32>],
        phi_budget: usize,
    ) -> Self {
        let slots = function.locals.last().map_or(0, |range| range.end);
        let mut this = Self {
            variables: vec![Variable::unused(Width::Full); slots as usize],
            slots,
            phi_budget: Some(phi_budget),
            carried: vec![Vec::new(); function.blocks.len()],
            escapes: Vec::new(),
        };
        if function.needs_lowering && slots > 0 {
            this.find_slot_ranges(function, liveness, storage);
        }
        if trips.iter().any(Option::is_some) {
            this.find_escapes(function, liveness, trips);
        }
        this
    }

    pub fn count(&self) -> usize {
        self.variables.len()
    }

    pub fn width(&self, variable: u32) -> Width {
        self.variables[variable as usize].width
    }

    pub fn may_be_live(&self, variable: u32, block: Block) -> bool {
        let Variable { first, last, .. } = self.variables[variable as usize];
        first.is_some_and(|first| first < block) && block <= last
    }

    pub fn of_slot(&self, slot: u32, width: Width) -> u32 {
        if width == Width::Half { self.slots + slot } else { slot }
    }

    /// A bound on the arguments of the phis that a slot can need: one for each edge while it is live.
    pub fn most_phi_arguments(&self, slot: u32) -> usize {
        let own = self.variables[slot as usize..].iter().step_by(self.slots as usize).take(2);
        let changing = own.filter(|variable| variable.latest_store > variable.first);
        let blocks =
            changing.map(|variable| variable.last.index().saturating_sub(variable.first.map_or(0, Block::index)));
        2 * blocks.sum::<usize>()
    }

    pub fn of_value(&self, value: Value) -> Option<u32> {
        self.escapes.get(value.index()).copied().flatten()
    }

    fn find_slot_ranges(&mut self, function: &Function, liveness: &Liveness, storage: &[Storage]) {
        let dominance = Dominance::new(function);
        let mut stores = Vec::new();
        let has_only_variables = storage.iter().all(Storage::is_variables);
        let is_variable = |slot: u32| has_only_variables || storage[local_of(function, slot)].is_variables();
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            let inst = &function[value];
            let slots = match inst.op {
                Op::LoadLocal | Op::StoreLocal if is_variable(inst.imm) => inst.imm..inst.imm + 1,
                Op::LoadIndexed | Op::StoreIndexed if storage[inst.imm as usize] == Storage::Values => {
                    function.locals[inst.imm as usize].clone()
                }
                _ => continue,
            };
            if inst.width == Width::Half {
                self.variables.resize(2 * self.slots as usize, Variable::unused(Width::Half));
            }
            for slot in slots {
                let number = self.of_slot(slot, inst.width);
                let variable = &mut self.variables[number as usize];
                if inst.op == Op::StoreLocal {
                    variable.first.get_or_insert(inst.block);
                } else {
                    // Nothing from before a store that dominates every load can be seen.
                    let first = variable.first.filter(|&first| dominance.holds(first, inst.block));
                    if first.is_none() && variable.last != Block::ENTRY {
                        variable.last = last_use(function, Block::ENTRY, variable.last);
                    }
                    let first = *variable.first.insert(first.unwrap_or(Block::ENTRY));
                    if inst.block > variable.last {
                        variable.last = last_use(function, first, inst.block);
                    }
                }
                if matches!(inst.op, Op::StoreLocal | Op::StoreIndexed) {
                    stores.push((number, inst.block));
                }
            }
        }
        stores.into_iter().for_each(|(variable, block)| self.carry(function, variable, block));
    }

    /// Notes a store in each loop around it that an earlier store has not marked.
    fn carry(&mut self, function: &Function, variable: u32, block: Block) {
        let previous = self.variables[variable as usize].latest_store.replace(block);
        let first = self.variables[variable as usize].first;
        let mut innermost = function[block].innermost_loop;
        while let Some(header) = innermost.filter(|&header| Some(header) > previous.max(first)) {
            if self.may_be_live(variable, header) {
                self.phi_budget = self.phi_budget.and_then(|budget| budget.checked_sub(2));
                if self.phi_budget.is_none() {
                    return;
                }
                self.carried[header.index()].push(variable);
            }
            innermost = function.parent_loop(header);
        }
    }

    fn find_escapes(&mut self, function: &Function, liveness: &Liveness, trips: &[Option<u32>]) {
        // The header and the latch of the innermost unrolled loop around each block.
        let mut unrolled: Vec<Option<(Block, Block)>> = Vec::with_capacity(function.blocks.len());
        for block in function.block_ids() {
            let data = &function[block];
            let outer = if data.latch.is_some() { function.parent_loop(block) } else { data.innermost_loop };
            let own = data.latch.filter(|_| trips[block.index()].is_some()).map(|latch| (block, latch));
            unrolled.push(own.or_else(|| unrolled[outer?.index()]));
        }
        self.escapes = vec![None; function.insts.len()];
        let mut note = |value: Value, user: Block| {
            let inst = &function[value];
            let Some((header, _)) = unrolled[inst.block.index()].filter(|&(_, latch)| user > latch) else { return };
            let variable = *self.escapes[value.index()].get_or_insert_with(|| {
                self.variables.push(Variable {
                    width: inst.width,
                    first: Some(header),
                    last: user,
                    latest_store: None,
                });
                self.variables.len() as u32 - 1
            });
            let last = &mut self.variables[variable as usize].last;
            *last = last_use(function, inst.block, user).max(*last);
        };
        for block in function.block_ids() {
            let data = &function[block];
            for value in data.values().filter(|&value| liveness.is_live(value)) {
                for (index, &arg) in function.args(value).iter().enumerate() {
                    note(arg, if function[value].op == Op::Phi { data.predecessors[index] } else { block });
                }
            }
            data.terminator.condition().into_iter().for_each(|condition| note(condition, block));
        }
        let last = Block(function.blocks.len() as u32 - 1);
        function.outputs.iter().for_each(|&(_, value)| note(value, last));
    }
}

/// The last block in which something from `definition` is live for the sake of `user`.
fn last_use(function: &Function, definition: Block, user: Block) -> Block {
    let (mut last, mut innermost) = (user, function[user].innermost_loop);
    while let Some(header) = innermost.filter(|&header| header > definition) {
        last = function[header].latch.unwrap_or(last);
        innermost = function.parent_loop(header);
    }
    last
}
