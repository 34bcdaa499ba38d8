//! Copies a function, instruction by instruction, as a [`Plan`] says.
//!
//! The walk goes through the old blocks in program order. To unroll a loop it goes back to the header and copies the
//! body again; the builder folds the counters, and the walk stops repeating once no edge leads back. Blocks that a
//! folded branch no longer reaches are skipped. To rotate a loop, the walk goes back for the header alone.

mod arrays;
mod control;
mod edge;
mod flatten;
mod snapshots;

use super::plan::{PhiBudget, Plan, Variables};
use super::settings::{Replacement, Settings};
use crate::ir::{
    Access, Block, BufferWrites, Buffers, Builder, Function, Inst, Memory, Op, Scope, Space, Value, Width,
};
use crate::rules::rule;
use crate::shader::Varying;
use arrays::Placement;
use edge::{Arrivals, Edge, Path};
use smallvec::SmallVec;
use snapshots::Snapshots;
use std::cell::OnceCell;

/// The most instructions that lowering may leave.
const MAX_INSTRUCTIONS: usize = 1 << 22;

struct Rebuild<'a> {
    old: &'a Function,
    new: Builder,
    plan: &'a Plan,
    replacements: &'a [(Varying, Replacement<'a>)],
    /// The latest copy of each old value.
    copies: Vec<Option<Value>>,
    /// Those of the old function.
    buffer_writes: OnceCell<BufferWrites>,

    variables: &'a Variables,
    /// The new value of each variable.
    state: Snapshots,
    phi_budget: PhiBudget,
    /// For each local, then each table.
    placements: Vec<Placement>,
    /// Some local is not simply variables.
    has_arrays: bool,

    /// For each old block.
    arrivals: Vec<Arrivals>,
    /// A jump that is held back, in case its target has no other way in and can go on in the same new block.
    pending_jump: Option<(Block, Edge)>,
    /// The end of the region that is being flattened.
    flat_until: Option<Block>,
    /// The way to the current block within that region.
    path: Path,
}

pub enum Failure {
    /// The variables need more phis than the plan allows.
    TooManyPhis,
    Refused(&'static str),
}

pub fn rebuild(
    old: &Function,
    plan: &Plan,
    settings: Settings<'_>,
    buffers: &mut Buffers,
) -> Result<Function, Failure> {
    let variables = plan.variables(old);
    // Lowering and unrolling tend to add instructions.
    let mut new = Builder::lowering(buffers, old.insts.len() * 3 / 2);
    if old.has_helpers {
        new.expect_helpers();
    }
    if old.ignores_specials {
        new.ignore_specials();
    }
    let placements = arrays::place(&mut new, old, &plan.storage, settings.table_budget);
    let mut rebuild = Rebuild {
        old,
        new,
        plan,
        replacements: settings.replacements,
        copies: vec![None; old.insts.len()],
        buffer_writes: OnceCell::new(),
        variables: &variables,
        state: Snapshots::new(variables.count()),
        phi_budget: variables.phi_budget,
        placements,
        has_arrays: !plan.storage.iter().all(|storage| storage.is_variables()),
        arrivals: old.blocks.iter().map(|_| Arrivals::default()).collect(),
        pending_jump: None,
        flat_until: None,
        path: Path::new(),
    };
    let mut block = Block::ENTRY;
    while block <= old.last_block() {
        rebuild.copy_block(block)?;
        block = rebuild.block_after(block);
    }
    rebuild.new.finish_into(buffers).map_err(Failure::Refused)
}

impl Rebuild<'_> {
    fn copy_block(&mut self, block: Block) -> Result<(), Failure> {
        if block == Block::ENTRY || self.enter(block) {
            for value in self.old[block].values() {
                if self.plan.liveness.is_live(value) {
                    self.copy(value);
                }
            }
            self.terminate(block);
        }
        if self.phi_budget.is_exceeded() {
            return Err(Failure::TooManyPhis);
        }
        // Unrolling makes the function longer, and so earns more phis.
        self.phi_budget.earn(self.old[block].range.len());
        if self.new.size() > MAX_INSTRUCTIONS {
            return Err(Failure::Refused("the shader is too large after unrolling and lowering"));
        }
        Ok(())
    }

    /// The new value that stands for an old one here.
    #[inline]
    fn lookup(&mut self, value: Value) -> Value {
        match self.copies[value.index()] {
            Some(copy) if self.variables.of_value(value).is_none() => copy,
            _ => self.read_or_copy(value),
        }
    }

    fn read_or_copy(&mut self, value: Value) -> Value {
        if let Some(variable) = self.variables.of_value(value) {
            return self.read(variable);
        }

        // A floating value is copied at its first use. Any other has no copy only if its block was skipped.
        let inst = &self.old[value];
        let op = if inst.op.is_floating() { inst.op } else { Op::Undefined };
        let imm = if op == Op::Const { inst.imm } else { 0 };
        let copy = self.new.apply(op, inst.width, imm, &[]);
        self.new.restrict(copy, inst.bits);
        self.copies[value.index()] = Some(copy);
        copy
    }

    fn define(&mut self, old: Value, new: Value) {
        self.copies[old.index()] = Some(new);
        if let Some(variable) = self.variables.of_value(old) {
            self.state.set(variable, new);
        }
    }

    fn read(&mut self, variable: u32) -> Value {
        self.or_undefined(self.state.get(variable), self.variables.width(variable))
    }

    fn or_undefined(&mut self, value: Option<Value>, width: Width) -> Value {
        value.unwrap_or_else(|| self.new.undefined(width))
    }

    fn copy(&mut self, value: Value) {
        let inst = &self.old[value];
        // Phis were defined on entry to the block.
        if matches!(inst.op, Op::Phi) || inst.op.is_floating() {
            return;
        }
        if matches!(inst.op, Op::Part) {
            let first = self.copies[inst.arg(0).index()].unwrap_or(Value::ZERO);
            return self.define(value, first.part(inst.imm));
        }
        match *self.old.args(value) {
            [x] => {
                let args = [self.lookup(x)];
                self.copy_with(value, &args);
            }
            [x, y] => {
                let args = [self.lookup(x), self.lookup(y)];
                self.copy_with(value, &args);
            }
            ref args => {
                let args: SmallVec<[Value; 8]> = args.iter().map(|&arg| self.lookup(arg)).collect();
                self.copy_with(value, &args);
            }
        }
    }

    fn copy_with(&mut self, value: Value, args: &[Value]) {
        let inst = &self.old[value];
        self.new.exact = inst.exact;
        self.new.relaxed = inst.relaxed;
        self.new.line = inst.line;
        let size_before = self.new.size();
        let copy = self.emit(value, args);
        // What was promised of the old value holds for a plain copy of it, but not for a value that others share.
        if inst.bits != u32::MAX && copy.index() >= size_before && self.new.inst(copy).op == inst.op {
            self.new.restrict(copy, inst.bits);
        }
        self.define(value, copy);
    }

    /// Does what an old instruction does, with arguments of the new function.
    fn emit(&mut self, value: Value, args: &[Value]) -> Value {
        let inst = &self.old[value];
        match inst.op {
            op if op.is_alu() => self.new.apply(op, inst.width, 0, args),
            Op::LoadLocal | Op::StoreLocal | Op::LoadIndexed | Op::StoreIndexed | Op::LoadTable => {
                self.access_array(inst, args)
            }
            Op::Interpolate(varying) | Op::Flat(varying) => self.read_varying(inst, varying, args),
            Op::AllActive if let Some(all_active) = &self.plan.all_active => {
                self.new.int(all_active[inst.block.index()].into())
            }
            Op::Demote if !self.path.is_empty() => self.demote_on_path(args[0]),
            Op::Load(memory) => self.copy_load(value, memory, args),
            _ => self.new.repeat(inst, args),
        }
    }

    fn copy_load(&mut self, load: Value, memory: Memory, args: &[Value]) -> Value {
        let mut inst = self.old[load];
        let is_read_only = memory.may_become_read_only() && self.reads_unwritten(load) && rule("read-only-alias");
        let loses_guard = !self.path.is_empty() && memory.space == Space::Buffer && inst.scope == Scope::Fiber;
        let access = memory.access.with(Access::READ_ONLY, is_read_only);
        inst.op = Op::Load(Memory { access, unguarded: memory.unguarded || loses_guard, ..memory });
        self.new.repeat(&inst, args)
    }

    fn read_varying(&mut self, inst: &Inst, varying: Varying, args: &[Value]) -> Value {
        let found = self.replacements.binary_search_by_key(&varying, |&(replaced, _)| replaced);
        let op = match (found.map(|index| self.replacements[index].1), inst.op) {
            (Ok(Replacement::Uniform(producer, value)), _) => return self.compute_again(producer, value),
            (Ok(Replacement::Varying(twin)), Op::Flat(_)) => Op::Flat(twin),
            (Ok(Replacement::Varying(twin)), _) => Op::Interpolate(twin),
            (Err(_), op) => op,
        };
        self.new.apply(op, inst.width, 0, args)
    }

    /// Does the work of a value of another function, with all that it needs.
    fn compute_again(&mut self, function: &Function, value: Value) -> Value {
        let args: SmallVec<[Value; 4]> =
            function.args(value).iter().map(|&arg| self.compute_again(function, arg)).collect();
        let inst = &function[value];
        self.new.exact = inst.exact;
        self.new.relaxed = false;
        self.new.repeat(inst, &args)
    }

    fn reads_unwritten(&self, load: Value) -> bool {
        let writes =
            self.buffer_writes.get_or_init(|| BufferWrites::new(self.old, |it| self.plan.liveness.is_live(it)));
        writes.spares(self.old, load)
    }
}
