//! Instruction selection.
//!
//! It walks backwards, so that a value is selected only if an instruction has asked for its register. What its users
//! fold into themselves then costs nothing.

mod arithmetic;
mod clusters;
mod flow;
mod integer;
mod memory;
mod operands;
mod preamble;
mod stage;
mod texture;
mod wave;

pub use stage::Ports;

use super::consts::{Consts, Slot};
use super::mir::{Class, Effects, InstId, Mir, Ref, Reg};
use crate::analysis::{Divergence, Liveness};
use crate::ir::{Block, Function, Op, Output, Value};
use crate::shader::VaryingInput;
use clusters::Clusters;
use neep_hw::{Gpu, Stage};
use neep_isa::Instruction;
use operands::Helper;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// What selection is to make of a function.
pub struct Task<'a> {
    pub function: &'a Function,
    pub liveness: &'a Liveness,
    pub outputs: &'a [(Output, Value)],
    /// Sorted by varying.
    pub varyings: &'a [VaryingInput],
    pub gpu: &'static Gpu,
    pub stage: Stage,
    pub optimizes: bool,
    pub prefetches: bool,
    /// Outputs get consecutive registers for each vec4.
    pub groups_outputs: bool,
    /// The wave size, where the code depends on it.
    pub wave_size: u32,
}

struct Selector<'a> {
    task: &'a Task<'a>,
    function: &'a Function,
    consts: &'a mut Consts,
    divergence: Option<Divergence>,
    mir: Mir,
    ports: Ports,
    /// The register of each value that something has asked for.
    regs: Vec<Option<Reg>>,
    /// For each product, how many of its uses are additions.
    sums: Vec<u32>,
    clusters: Clusters,
    /// The blocks that a jump enters in place of the idle branches and loops before them.
    bypass_ends: FxHashSet<Block>,
    in_preamble: bool,
    block: Block,
    position: Value,
    line: u32,
    /// The current block's instructions: a run for each value, the last value's first.
    emitted: Vec<InstId>,
    runs: Vec<Range<usize>>,
    /// One-instruction results that the block may use again, with the place of their latest use.
    helpers: FxHashMap<Helper, (InstId, Value)>,
    is_placed: Vec<bool>,
}

pub fn select(task: &Task<'_>, consts: &mut Consts) -> (Mir, Ports) {
    let function = task.function;
    let mut selector = Selector {
        task,
        function,
        consts,
        divergence: (function.blocks.len() > 1).then(|| Divergence::new(function, task.liveness)),
        mir: Mir::new(function.blocks.len(), function.insts.len()),
        ports: Ports::default(),
        regs: vec![None; function.insts.len()],
        sums: arithmetic::count_sums(function, task.liveness),
        clusters: Clusters::new(function.insts.len()),
        bypass_ends: FxHashSet::default(),
        in_preamble: false,
        block: Block::ENTRY,
        position: Value::ZERO,
        line: 0,
        emitted: Vec::with_capacity(function.insts.len()),
        runs: Vec::with_capacity(function.insts.len()),
        helpers: FxHashMap::default(),
        is_placed: Vec::new(),
    };
    selector.choose_prefetches();
    selector.select_blocks();
    selector.select_inputs();
    selector.select_preamble();
    selector.mir.find_predecessors();
    (selector.mir, selector.ports)
}

impl Selector<'_> {
    /// Selects the values of one block, which come in program order, after whatever has been emitted for its end.
    fn select_values(&mut self, values: impl DoubleEndedIterator<Item = Value> + Clone) {
        let (consts, in_preamble) = (&*self.consts, self.in_preamble);
        let is_computed = |value: &Value| match consts.slots[value.index()] {
            Slot::None => self.task.liveness.is_live(*value),
            slot => in_preamble && matches!(slot, Slot::Stored(_) | Slot::CopiedAndLoaded(_)),
        };
        self.clusters.find(self.function, values.clone().filter(is_computed), self.task.optimizes);
        self.end_run();
        for value in values.rev() {
            let inst = &self.function[value];
            let is_asked = |part: u32| self.regs[value.part(part).index()].is_some();
            let is_due = inst.op.has_effect() || self.clusters.is_anchor(value) || (0..inst.op.results()).any(is_asked);
            if is_due && !inst.op.is_floating() {
                (self.position, self.line) = (value, inst.line);
                self.select_value(value);
                self.end_run();
            }
        }
    }

    fn select_value(&mut self, value: Value) {
        match self.function[value].op {
            Op::Phi | Op::Part => {}
            op if op.is_alu() => self.select_arithmetic(value),
            Op::Load(_) | Op::Store(_) => self.select_access(value),
            Op::Atomic(memory, atomic) => self.select_atomic(value, memory, atomic),
            Op::LoadTable => self.select_table(value),
            Op::Texture(texture) => self.select_texture(value, texture),
            Op::BufferSize { .. } | Op::ImageLoad(_) | Op::ImageStore(_) | Op::ImageAtomic(..) | Op::ImageSize(_) => {
                self.select_resource(value)
            }
            Op::Interpolate(varying) | Op::Flat(varying) => self.select_varying(value, varying, self.result(value)),
            Op::Demote => self.select_kill(self.function[value].arg(0), Reg::KILL),
            _ => self.select_wave(value),
        }
    }

    fn end_run(&mut self) {
        let start = self.runs.last().map_or(0, |run| run.end);
        if start < self.emitted.len() {
            self.runs.push(start..self.emitted.len());
        }
    }

    /// Puts the runs in program order. A helper stays at its first use, and an address is not loaded twice in a row.
    fn finish_block(&mut self, index: usize) {
        self.end_run();
        self.is_placed.resize(self.mir.insts.len(), false);
        let mut insts = Vec::with_capacity(self.emitted.len());
        let mut addresses: [Option<InstId>; 2] = [None; 2];
        for &id in self.runs.iter().rev().flat_map(|run| &self.emitted[run.clone()]) {
            if let Some(held) = self.mir.defs(id).first().and_then(|def| addresses.get_mut(def.reg.index())) {
                let source = |id: InstId| (self.mir[id].code.src[0], self.mir.uses(id).first().map(|used| used.reg));
                if held.replace(id).is_some_and(|earlier| source(earlier) == source(id)) {
                    continue;
                }
            }
            if !std::mem::replace(&mut self.is_placed[id.0 as usize], true) {
                insts.push(id);
            }
        }
        self.mir.blocks[index].insts = insts;
        self.emitted.clear();
        self.runs.clear();
        if !self.helpers.is_empty() {
            self.helpers = FxHashMap::default();
        }
    }

    fn emit(&mut self, code: Instruction, defs: &[Ref], uses: &[Ref]) -> InstId {
        let id = self.mir.add(code, defs, uses, self.line);
        self.emitted.push(id);
        id
    }

    fn emit_ordered(&mut self, code: Instruction, defs: &[Ref], uses: &[Ref], effects: Effects) {
        let id = self.emit(code, defs, uses);
        self.mir[id].effects = effects;
    }

    /// The register of a value that is being selected because it was asked for.
    fn result(&self, value: Value) -> Reg {
        self.regs[value.index()].expect("only values that have a register are selected")
    }

    /// Asks for a value to be computed into a register.
    fn ask(&mut self, value: Value) -> Reg {
        let class = match self.function[value].op {
            Op::Input(crate::ir::Input::WorkgroupId(_)) => Class::Shared,
            _ => Class::of(self.function[value].width),
        };
        *self.regs[value.index()].get_or_insert_with(|| self.mir.new_reg(class))
    }
}
