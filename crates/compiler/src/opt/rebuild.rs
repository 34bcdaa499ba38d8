//! Copies a function, instruction by instruction, as a [`Plan`] says.

use super::arrays::{self, Place};
use super::edges::{Arrivals, Edge};
use super::flatten::Path;
use super::plan::{PHI_ARGUMENTS_PER_INSTRUCTION, Plan};
use super::snapshots::Snapshots;
use super::variables::Variables;
use super::{Replacement, Settings};
use crate::ir::{Access, Block, Buffers, Builder, Function, Inst, Memory, Op, Value, Width};
use crate::shader::Varying;
use smallvec::SmallVec;
use std::cell::OnceCell;

/// The most instructions that lowering may leave.
const MAX_INSTRUCTIONS: usize = 1 << 22;

pub struct Rebuild<'a> {
    pub old: &'a Function,
    pub new: Builder,
    pub plan: &'a Plan,
    pub variables: &'a Variables,
    pub state: Snapshots,
    /// For each local, then each table.
    pub places: Vec<Place>,
    /// Some local is not simply variables.
    pub has_arrays: bool,
    pub arrivals: Vec<Arrivals>,
    pub pending_jump: Option<(Block, Edge)>,
    /// The end of the region that is being flattened, and the way to the current block within it.
    pub flat_until: Option<Block>,
    pub path: Path,
    replacements: &'a [(Varying, Replacement)],
    /// The latest copy of each old value.
    copies: Vec<Option<Value>>,
    writes_buffers: OnceCell<bool>,
    /// How many more arguments the phis of variables may have. `None` once they have needed more.
    pub phi_budget: Option<usize>,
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
    let mut new = Builder::lowering(buffers, old.insts.len() * 3 / 2);
    let places = arrays::place(&mut new, old, &plan.storage, settings.table_budget);
    let mut rebuild = Rebuild {
        old,
        new,
        plan,
        state: Snapshots::new(variables.count()),
        variables: &variables,
        has_arrays: places[..old.locals.len()].iter().any(|place| !matches!(place, Place::Variables)),
        places,
        arrivals: old.blocks.iter().map(|_| Arrivals::default()).collect(),
        pending_jump: None,
        flat_until: None,
        path: Path::new(),
        replacements: settings.replacements,
        copies: vec![None; old.insts.len()],
        writes_buffers: OnceCell::new(),
        phi_budget: variables.phi_budget,
    };
    let mut block = Block::ENTRY;
    while block.index() < old.blocks.len() {
        if block == Block::ENTRY || rebuild.enter(block) {
            old[block].values().filter(|&value| plan.liveness.is_live(value)).for_each(|value| rebuild.copy(value));
            rebuild.terminate(block);
        }
        let Some(phi_budget) = &mut rebuild.phi_budget else { return Err(Failure::TooManyPhis) };
        // Unrolling makes the function longer, and so earns more phis.
        *phi_budget = phi_budget.saturating_add(PHI_ARGUMENTS_PER_INSTRUCTION * old[block].range.len());
        if rebuild.new.size() > MAX_INSTRUCTIONS {
            return Err(Failure::Refused("the shader is too large after unrolling and lowering"));
        }
        let header = old[block].terminator.successors().iter().copied().find(|&target| target <= block);
        block = header.filter(|&header| rebuild.repeats(header)).unwrap_or(Block(block.0 + 1));
    }
    rebuild.new.finish_into(buffers).map_err(Failure::Refused)
}

impl Rebuild<'_> {
    /// The new value that stands for an old one here.
    pub(super) fn lookup(&mut self, value: Value) -> Value {
        let inst = &self.old[value];
        if let Some(variable) = self.variables.of_value(value) {
            return self.read(variable);
        }
        if let Some(copy) = self.copies[value.index()] {
            return copy;
        }
        let op = if inst.op.is_floating() { inst.op } else { Op::Undefined };
        let copy = self.new.apply(op, inst.width, if op == Op::Const { inst.imm } else { 0 }, &[]);
        self.new.restrict(copy, inst.bits);
        *self.copies[value.index()].insert(copy)
    }

    pub(super) fn define(&mut self, old: Value, new: Value) {
        self.copies[old.index()] = Some(new);
        if let Some(variable) = self.variables.of_value(old) {
            self.state.set(variable, new);
        }
    }

    pub(super) fn read(&mut self, variable: u32) -> Value {
        self.or_undefined(self.state.get(variable), self.variables.width(variable))
    }

    pub(super) fn or_undefined(&mut self, value: Option<Value>, width: Width) -> Value {
        value.unwrap_or_else(|| self.new.undefined(width))
    }

    fn copy(&mut self, value: Value) {
        let inst = &self.old[value];
        if matches!(inst.op, Op::Phi) || inst.op.is_floating() {
            return;
        }
        if matches!(inst.op, Op::Part) {
            let first = self.copies[inst.arg(0).index()].unwrap_or(Value::ZERO);
            return self.define(value, first.part(inst.imm));
        }
        let mut args: SmallVec<[Value; 8]> = SmallVec::new();
        for &arg in self.old.args(value) {
            args.push(self.lookup(arg));
        }
        (self.new.exact, self.new.line) = (inst.exact, inst.line);
        let size = self.new.size();
        let copy = self.emit(inst, &args);
        // What was promised of the old value holds for a plain copy of it.
        if copy.index() >= size && self.new.inst(copy).op == inst.op {
            self.new.restrict(copy, inst.bits);
        }
        self.define(value, copy);
    }

    fn writes_buffers(&self) -> bool {
        *self.writes_buffers.get_or_init(|| self.old.insts.iter().any(|inst| inst.op.writes_buffers()))
    }

    fn emit(&mut self, inst: &Inst, args: &[Value]) -> Value {
        match inst.op {
            Op::LoadLocal | Op::StoreLocal | Op::LoadIndexed | Op::StoreIndexed | Op::LoadTable => {
                self.access_array(inst, args)
            }
            Op::Interpolate(varying) | Op::Flat(varying) => {
                let found = self.replacements.binary_search_by_key(&varying, |&(replaced, _)| replaced);
                let op = match found.map(|index| self.replacements[index].1) {
                    Ok(Replacement::Constant(bits)) => return self.new.int(bits),
                    Ok(Replacement::Varying(twin)) if args.is_empty() => Op::Flat(twin),
                    Ok(Replacement::Varying(twin)) => Op::Interpolate(twin),
                    Err(_) => inst.op,
                };
                self.new.apply(op, inst.width, 0, args)
            }
            Op::Demote if !self.path.is_empty() => {
                let mut path = self.path.clone();
                path.push((args[0], true));
                let is_killed = self.takes(&path);
                self.new.unary(Op::Demote, is_killed)
            }
            Op::Load(memory) if memory.access.has(Access::ALIASED_READ) && !self.writes_buffers() => {
                let mut read_only = *inst;
                read_only.op = Op::Load(Memory { access: memory.access | Access::READ_ONLY, ..memory });
                self.new.repeat(&read_only, args)
            }
            _ => self.new.repeat(inst, args),
        }
    }
}
