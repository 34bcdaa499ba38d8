//! Instruction selection: from the IR to machine instructions over virtual registers.
//!
//! This is greedy tree matching (maximal munch) on SSA form. It walks backwards, so that a value is selected only if an
//! instruction has *asked* for its register. What its users fold into themselves then costs nothing, and no dead code
//! is left to remove. Each value's instructions are emitted forwards, and the values of a block are put in order at its
//! end.
//!
//! The modules all extend [`Selector`]. `sources`, `halves`, `moves`, `alu` and `relative` make operands together. Each
//! of the others calls only those and the ones that come before it here: `draft`, `descriptors`, `varyings`,
//! `prefetch`, `ports`, `integer`, `arithmetic`, `clusters`, `address`, `arrays`, `memory`, `texture`, `image`, `ray`,
//! `wave`, `flow`, `preamble`.

mod address;
mod alu;
mod arithmetic;
mod arrays;
mod clusters;
mod descriptors;
mod draft;
mod flow;
mod halves;
mod image;
mod integer;
mod memory;
mod moves;
mod ports;
mod preamble;
mod prefetch;
mod ray;
mod relative;
mod sources;
mod texture;
mod varyings;
mod wave;

pub use ports::Ports;

use super::consts::{Consts, Slot};
use super::mir::{Class, Effects, Field, InstId, Mir, Ref, Refs, Reg};
use crate::analysis::{Divergence, Liveness};
use crate::ir::{Block, BufferWrites, Function, Input, Op, Output, Value};
use crate::shader::VaryingInput;
use clusters::Clusters;
use moves::{Reusable, ReuseKey};
use neep_hw::{Gpu, Stage};
use neep_isa::Instruction;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::OnceCell;
use std::ops::Range;

/// What selection is to make of a function.
pub struct SelectTask<'a> {
    pub function: &'a Function,
    pub liveness: &'a Liveness,
    pub outputs: &'a [(Output, Value)],
    /// Sorted by varying.
    pub varyings: &'a [VaryingInput],
    pub gpu: &'static Gpu,
    pub stage: Stage,
    /// One instruction may do the work of several values.
    pub folds: bool,
    /// An instruction may read one half of a full register.
    pub reads_packed_halves: bool,
    /// Neighbouring loads and stores are merged.
    pub vectorizes: bool,
    /// Read-only buffers are read through the texture cache.
    pub caches_loads: bool,
    pub prefetches: bool,
    /// Outputs get consecutive registers for each vec4.
    pub groups_outputs: bool,
    /// Constant colours may do without registers.
    pub aliases_colors: bool,
    /// The wave size, where the code depends on it.
    pub wave_size: u32,
}

struct Selector<'a> {
    task: &'a SelectTask<'a>,
    function: &'a Function,
    consts: &'a mut Consts,
    /// Only if there are branches.
    divergence: Option<Divergence>,
    mir: Mir,
    ports: Ports,
    /// The register of each value that something has asked for.
    regs: Vec<Option<Reg>>,
    /// For each product, how many of its uses are additions. Only one with several uses raises the question.
    added_uses: OnceCell<Vec<u32>>,
    clusters: Clusters,
    buffer_writes: OnceCell<BufferWrites>,
    /// The blocks that a jump enters in place of the idle branches and loops before them.
    bypass_ends: FxHashSet<Block>,
    /// For a phi after a rotated loop: the loop's guard, and the register in which that is to leave its argument.
    guarded_starts: FxHashMap<Value, (Block, Reg)>,
    /// What is being selected.
    in_preamble: bool,
    /// It is a preamble that the scalar unit is likely to run.
    is_for_scalar_unit: bool,
    block: Block,
    position: Value,
    line: u32,
    /// The current block's instructions, and the span of them that each value has, the last value's first.
    emitted: Vec<InstId>,
    spans: Vec<Range<usize>>,
    /// Results of one instruction that the block may use again.
    reusable: FxHashMap<ReuseKey, Reusable>,
    /// For each instruction, whether it is in a block.
    is_placed: Vec<bool>,
}

pub fn select(task: &SelectTask<'_>, consts: &mut Consts) -> (Mir, Ports) {
    let function = task.function;
    let values = function.insts.len();
    let mut selector = Selector {
        task,
        function,
        consts,
        divergence: (function.blocks.len() > 1).then(|| Divergence::new(function, task.liveness)),
        mir: Mir::new(task.gpu, function.blocks.len(), values),
        ports: Ports::default(),
        regs: vec![None; values],
        added_uses: OnceCell::new(),
        clusters: Clusters::new(values),
        buffer_writes: OnceCell::new(),
        bypass_ends: FxHashSet::default(),
        guarded_starts: FxHashMap::default(),
        in_preamble: false,
        is_for_scalar_unit: false,
        block: Block::ENTRY,
        position: Value::ZERO,
        line: 0,
        emitted: Vec::with_capacity(values),
        spans: Vec::with_capacity(values),
        reusable: FxHashMap::default(),
        is_placed: Vec::with_capacity(values),
    };
    selector.ports.prefetches = selector.choose_prefetches();
    selector.select_blocks();
    // Only now is it known which inputs are asked for.
    selector.select_inputs();
    selector.select_preamble();
    selector.mir.find_predecessors();
    (selector.mir, selector.ports)
}

impl Selector<'_> {
    /// Selects the values of one block, which come in program order, after whatever has been emitted for its end.
    fn select_values(&mut self, values: impl DoubleEndedIterator<Item = Value> + Clone) {
        let is_computed_here = |value: &Value| match self.consts.slots[value.index()] {
            Slot::None => self.task.liveness.is_live(*value),
            Slot::Stored(_) | Slot::CopiedAndLoaded(_) => self.in_preamble,
            Slot::Given(_) | Slot::Copied(_) | Slot::Indexed(_) => false,
        };
        let may_touch_memory = |value: &Value| {
            let op = self.function[*value].op;
            !op.is_alu() && !op.is_floating()
        };
        self.clusters.find(
            self.function,
            values.clone().filter(may_touch_memory).filter(is_computed_here),
            self.task.vectorizes,
        );
        self.end_span();
        for value in values.rev() {
            if self.needs_code(value) {
                self.position = value;
                self.line = self.function[value].line;
                self.select_value(value);
                self.end_span();
            }
        }
    }

    fn needs_preamble(&self) -> bool {
        !(self.consts.stored.is_empty() && self.consts.copies.is_empty() && self.ports.constant_colors.is_empty())
    }

    fn needs_code(&self, value: Value) -> bool {
        let op = self.function[value].op;
        if op.is_alu() {
            return self.regs[value.index()].is_some();
        }
        if op.is_floating() {
            return false;
        }
        let is_asked = |part: u32| self.regs[value.part(part).index()].is_some();
        op.has_effect() || self.clusters.is_anchor(value) || (0..op.results()).any(is_asked)
    }

    fn select_value(&mut self, value: Value) {
        match self.function[value].op {
            // Their registers are written by their block's predecessors, and by the value that they are a part of.
            Op::Phi | Op::Part => {}
            op if op.is_alu() => self.select_arithmetic(value),
            Op::Load(_) if matches!(self.consts.slots[value.index()], Slot::Indexed(_)) => {
                let source = self.source(value);
                self.mov(self.result(value), source);
            }
            Op::Load(memory) | Op::Store(memory) => self.select_access(value, memory),
            Op::Atomic(memory, atomic) => self.select_atomic(value, memory, atomic),
            Op::LoadTable => self.select_table(value),
            Op::Texture(texture) => self.select_texture(value, texture),
            Op::BufferSize { set, access } => self.select_buffer_size(value, set, access),
            Op::Intersect => self.select_intersection(value),
            Op::ImageSize(image) => self.select_image_size(value, image),
            Op::ImageLoad(image) => self.select_image_load(value, image),
            Op::ImageStore(image) => self.select_image_store(value, image),
            Op::ImageAtomic(image, atomic) => self.select_image_atomic(value, image, atomic),
            Op::Interpolate(varying) | Op::Flat(varying) => {
                self.read_varying(value, varying, self.result(value));
            }
            Op::Demote => self.select_kill(self.function[value].arg(0)),
            _ => self.select_wave(value),
        }
    }

    fn end_span(&mut self) {
        let start = self.spans.last().map_or(0, |span| span.end);
        if start < self.emitted.len() {
            self.spans.push(start..self.emitted.len());
        }
    }

    /// Puts what has been emitted into a block, in program order.
    fn finish_block(&mut self, index: usize) {
        self.end_span();
        self.is_placed.resize(self.mir.insts.len(), false);
        let mut insts = Vec::with_capacity(self.emitted.len());
        // The latest loads of a0.x and a1.x, which are registers 0 and 1.
        let mut address_loads: [Option<InstId>; 2] = [None; 2];
        for &id in self.spans.iter().rev().flat_map(|span| &self.emitted[span.clone()]) {
            if self.mir[id].operands.fixed_writes != 0
                && let Some(latest) = address_loads.get_mut(self.mir.defs(id)[0].reg.index())
            {
                let is_redundant = latest.is_some_and(|earlier| self.have_one_source(earlier, id));
                *latest = Some(id);
                if is_redundant {
                    continue;
                }
            }
            // A reusable instruction is listed at each of its uses, and stays at the first.
            if !self.is_placed[id.index()] {
                self.is_placed[id.index()] = true;
                insts.push(id);
            }
        }
        self.mir.blocks[index].insts = insts;
        self.emitted.clear();
        self.spans.clear();
        // Clearing would take as long as the largest block has made the table, for every block.
        if !self.reusable.is_empty() {
            self.reusable = FxHashMap::default();
        }
    }

    /// Whether two moves read the same thing.
    fn have_one_source(&self, first: InstId, second: InstId) -> bool {
        let source_reg = |id: InstId| self.mir.uses(id).first().map(|used| used.reg);
        self.mir.code(first).src[0] == self.mir.code(second).src[0] && source_reg(first) == source_reg(second)
    }

    #[inline(always)]
    fn emit(&mut self, code: Instruction, defs: &[Ref], uses: &[Ref]) -> InstId {
        let id = self.mir.add(code, defs, uses, self.line);
        self.emitted.push(id);
        id
    }

    /// Emits an instruction that must keep its order among others with such effects.
    fn emit_ordered(&mut self, code: Instruction, defs: &[Ref], uses: &[Ref], effects: Effects) {
        let id = self.emit(code, defs, uses);
        self.mir[id].effects = effects;
    }

    /// Asks for a value to be computed into a register.
    #[inline]
    fn ask(&mut self, value: Value) -> Reg {
        *self.regs[value.index()].get_or_insert_with(|| {
            let inst = &self.function[value];
            let is_shared = matches!(inst.op, Op::Input(Input::WorkgroupId(_)));
            self.mir.new_reg(if is_shared { Class::Shared } else { Class::of(inst.width) })
        })
    }

    /// The register of a value that is being selected because it was asked for.
    fn result(&self, value: Value) -> Reg {
        self.regs[value.index()].expect("only values that have a register are selected")
    }

    /// For an instruction that has no write mask.
    fn all_results(&mut self, value: Value) -> Refs {
        let results = (0..self.function[value].op.results()).map(|part| (part as u8, self.ask(value.part(part))));
        Ref::vector(Field::Dst, results).collect()
    }

    /// Of a value with several results, those that were asked for, each at its component.
    fn asked_results(&self, value: Value, field: Field) -> Refs {
        let asked = |part: u32| Some((part as u8, self.regs[value.part(part).index()]?));
        Ref::vector(field, (0..self.function[value].op.results()).filter_map(asked)).collect()
    }
}
