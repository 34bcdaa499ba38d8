//! Copies a function, instruction by instruction, as a [`Plan`] says.

use super::arrays::{self, Place};
use super::edges::{Arrivals, Edge};
use super::flatten::Path;
use super::plan::Plan;
use super::snapshots::Snapshots;
use super::variables::Variables;
use super::{Replacement, Settings};
use crate::ir::{Block, Builder, Function, Inst, Op, Value, Width};
use crate::shader::Varying;
use smallvec::SmallVec;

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
}

pub fn rebuild(old: &Function, plan: &Plan, settings: Settings<'_>) -> Result<Function, &'static str> {
    let variables = plan.variables(old);
    let mut new = Builder::lowering(old.insts.len() * 3 / 2);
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
    };
    let mut block = Block::ENTRY;
    while block.index() < old.blocks.len() {
        if block == Block::ENTRY || rebuild.enter(block) {
            old[block].values().filter(|&value| plan.liveness.is_live(value)).for_each(|value| rebuild.copy(value));
            rebuild.terminate(block);
        }
        if rebuild.new.size() > MAX_INSTRUCTIONS {
            return Err("the shader is too large after unrolling and lowering");
        }
        let header = old[block].terminator.successors().iter().copied().find(|&target| target <= block);
        block = header.filter(|&header| rebuild.repeats(header)).unwrap_or(Block(block.0 + 1));
    }
    rebuild.new.finish()
}

impl Rebuild<'_> {
    /// The new value that stands for an old one here.
    pub(super) fn lookup(&mut self, value: Value) -> Value {
        let inst = &self.old[value];
        if let Some(variable) = self.variables.of_value(value) {
            return self.read(variable, inst.width);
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

    pub(super) fn read(&mut self, variable: u32, width: Width) -> Value {
        self.or_undefined(self.state.get(variable), width)
    }

    pub(super) fn or_undefined(&mut self, value: Option<Value>, width: Width) -> Value {
        value.filter(|&value| self.new.width(value) == width).unwrap_or_else(|| self.new.undefined(width))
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
            _ => self.new.repeat(inst, args),
        }
    }
}
