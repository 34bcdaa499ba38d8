//! Adds instructions to a function, folding and numbering them on the way.
//!
//! An arithmetic instruction takes four steps, and stops at the first that gives a value:
//!
//! 1. If its arguments are constant, it is folded.
//! 2. Its arguments are put in a canonical order, and the rules in `simplify_*.rs` and `expand.rs` are tried. A rule
//!    builds its result through the builder again, so that is simplified too.
//! 3. An equal instruction that dominates it is looked up (`numbering.rs`).
//! 4. It is appended, with the facts that follow from its arguments.
//!
//! Arguments are always made before their users, so one look at each instruction does what separate passes would need
//! repeated sweeps for. This is the pessimistic optimisation during parsing of Click's thesis, "Combining Analyses,
//! Combining Optimizations" (1995). Unlike there, instructions stay in the block where they were made. Each rule must
//! lead towards a simpler form, because nothing else stops two rules from undoing each other for ever.

mod address;
mod buffers;
mod control;
mod decisions;
mod expand;
mod flag;
mod float_facts;
mod float_flags;
mod locals;
mod memory;
mod numbering;
#[cfg(test)]
mod rewrite_check;
mod shorthand;
mod simplify_float;
mod simplify_integer;
mod simplify_logic;
mod tables;
#[cfg(test)]
mod verbatim;

pub use address::Address;
pub use buffers::Buffers;
pub use float_facts::FloatRange;

use crate::ir::evaluate::evaluate;
use crate::ir::facts::bits_up_to;
use crate::ir::function::{Block, Function, INLINE_ARGS, Inst, Scope, Value};
use crate::ir::op::*;
use crate::ir::validate::has_right_widths;
use crate::rules::rule;
use crate::shader::{Parameter, Varying};
use buffers::Workspace;
use control::BlockState;
use expand::Division;
use locals::LocalCache;
use memory::{KnownMemory, NewAccess};
use numbering::ValueTable;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const NOT_DOMINATED: &str = "a value is used where its definition does not dominate";
const OUTSIDE_BLOCKS: &str = "an instruction stands outside any block";

/// Builds a [`Function`] in program order. It starts inside the entry block.
///
/// Misuse that a bad module can cause (a wrong width, a value that does not dominate its use, a malformed graph) never
/// panics. It is remembered: see [`Builder::failure`].
pub struct Builder {
    function: Function,
    states: Vec<BlockState>,
    /// Blocks in the order that they were entered.
    order: Vec<Block>,
    /// The current block and its dominators, outermost first.
    dominators: Vec<Block>,
    current: Block,
    /// The current block has no terminator yet.
    is_open: bool,
    locals: LocalCache,
    failure: Option<&'static str>,
    /// Set for the optimiser, whose input is checked and whose output the back end must take.
    lowers: bool,
    /// The loads that would gain from being known as read-only: they are declared so, or the preamble could make them.
    unproven_reads: Vec<Value>,
    memory: KnownMemory,
    values: ValueTable,
    /// For a condition and an outcome, the latest block that only this outcome leads to.
    decisions: FxHashMap<(Value, bool), Block>,
    /// The divisions that were expanded last.
    divisions: Vec<Division>,
    /// Marks what is added from now on: for `NoContraction`, `Invariant` and float controls.
    pub exact: bool,
    /// Marks what is added from now on: for `RelaxedPrecision`.
    pub relaxed: bool,
    /// The source position of what is added from now on.
    pub line: u32,
}

impl Builder {
    /// A builder for the front end, with room for about `capacity` instructions.
    pub fn new(capacity: usize) -> Self {
        Self::reusing(&mut Buffers::default(), capacity)
    }

    /// Like [`Builder::new`], with memory from `buffers` where they have any.
    pub fn reusing(buffers: &mut Buffers, capacity: usize) -> Self {
        let Workspace { states, order, dominators, locals, values } = buffers.take_workspace(capacity);
        let mut builder = Self {
            function: buffers.take_function(capacity),
            states,
            order,
            dominators,
            current: Block::ENTRY,
            is_open: false,
            locals,
            failure: None,
            lowers: false,
            unproven_reads: Vec::new(),
            memory: KnownMemory::default(),
            values,
            decisions: FxHashMap::default(),
            divisions: Vec::new(),
            exact: false,
            relaxed: false,
            line: 0,
        };
        let entry = builder.new_block();
        builder.enter(entry);
        let first_constants = [0, 1].map(|bits| builder.constant(Width::Full, bits));
        debug_assert_eq!(first_constants, [Value::ZERO, Value::ONE]);
        builder
    }

    /// A builder that also expands what the back end does not take.
    pub fn lowering(buffers: &mut Buffers, capacity: usize) -> Self {
        Self { lowers: true, ..Self::reusing(buffers, capacity) }
    }

    /// The first misuse. Poll it after each SPIR-V instruction, so that the error can name that instruction.
    pub fn failure(&self) -> Option<&'static str> {
        self.failure
    }

    #[cold]
    fn fail(&mut self, why: &'static str) {
        self.failure.get_or_insert(why);
    }

    /// The instructions so far, for limits on size.
    pub fn size(&self) -> usize {
        self.function.insts.len()
    }

    pub fn inst(&self, value: Value) -> &Inst {
        &self.function[value]
    }

    pub fn args(&self, value: Value) -> &[Value] {
        self.function.args(value)
    }

    pub fn width(&self, value: Value) -> Width {
        self.function[value].width
    }

    /// The bits of a constant, zero-extended.
    pub fn as_constant(&self, value: Value) -> Option<u32> {
        self.function.constant(value)
    }

    /// The bits of `value` that may be set.
    pub fn possible_bits(&self, value: Value) -> u32 {
        self.function[value].bits
    }

    /// Whether no block but the entry has been entered yet.
    fn is_in_entry(&self) -> bool {
        self.order.len() == 1
    }

    /// Whether `value` may be used here.
    pub fn is_available(&self, value: Value) -> bool {
        self.states[self.function[value].block.index()].dominates
    }

    /// Constants, inputs and parameters may be made and used anywhere, even between blocks.
    pub fn constant(&mut self, width: Width, bits: u32) -> Value {
        let bits = bits & width.mask();
        self.find_or_enter(Op::Const, width, bits, &[], 0)
            .unwrap_or_else(|| self.append(Inst { width, imm: bits, bits, ..Inst::ZERO }))
    }

    pub fn undefined(&mut self, width: Width) -> Value {
        self.emit(Op::Undefined, width, 0, &[])
    }

    pub fn input(&mut self, input: Input) -> Value {
        let width = if matches!(input, Input::Face | Input::SampleId) { Width::Half } else { Width::Full };
        self.emit(Op::Input(input), width, 0, &[])
    }

    /// An input that is known to be at most `limit`, such as a local id. Its first use must say so.
    pub fn bounded_input(&mut self, input: Input, limit: u32) -> Value {
        if limit == 0 {
            return Value::ZERO;
        }
        let value = self.input(input);
        self.restrict(value, bits_up_to(limit.into()));
        value
    }

    /// Promises that `value` has no bit outside `bits`.
    pub fn restrict(&mut self, value: Value, bits: u32) {
        self.function.insts[value.index()].bits &= bits;
    }

    pub fn parameter(&mut self, parameter: Parameter) -> Value {
        self.emit(Op::Parameter(parameter), Width::Full, 0, &[])
    }

    /// An operation whose result has the width of its argument.
    pub fn unary(&mut self, op: Op, x: Value) -> Value {
        self.apply(op, self.width(x), 0, &[x])
    }

    /// An operation whose result has the width of its first argument.
    pub fn binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        self.apply(op, self.width(x), 0, &[x, y])
    }

    pub fn compare(&mut self, number: Number, relation: Relation, x: Value, y: Value) -> Value {
        self.apply(Op::Compare(number, relation), Width::Full, 0, &[x, y])
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.apply(Op::Select, self.width(if_true), 0, &[condition, if_true, if_false])
    }

    pub fn convert(&mut self, x: Value, from: Number, to: Number, width: Width, rounding: Rounding) -> Value {
        self.apply(Op::Convert { from, to, rounding }, width, 0, &[x])
    }

    /// A full value. For 16 bits, convert it: that folds into the instruction.
    pub fn interpolate(&mut self, varying: Varying, ij: [Value; 2]) -> Value {
        self.apply(Op::Interpolate(varying), Width::Full, 0, &ij)
    }

    /// `descriptors` are the texture's and the sampler's index. `s1` and `s2` have one width.
    pub fn texture(
        &mut self,
        op: Texture,
        width: Width,
        descriptors: [Value; 2],
        s1: &[Value],
        s2: &[Value],
    ) -> [Value; 4] {
        let args: SmallVec<[Value; 16]> = descriptors.iter().chain(s1).chain(s2).copied().collect();
        let first = self.apply(Op::Texture(op), width, s1.len() as u32, &args);
        [0, 1, 2, 3].map(|n| first.part(n))
    }

    /// Gives an output its final value. Call it in the last block, once for each output that was written.
    pub fn output(&mut self, output: Output, value: Value) {
        if !self.is_available(value) {
            self.fail(NOT_DOMINATED);
        } else if self.width(value) == Width::Half && !matches!(output, Output::Color { .. }) {
            self.fail("an output is not 32 bits wide");
        } else if self.function[value].op != Op::Undefined {
            self.function.outputs.push((output, value));
        }
    }

    /// Any operation but those on memory, locals and phis, which have methods of their own.
    /// Where there are several results, this is the first: see [`Value::part`].
    #[inline]
    pub fn apply(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        match (op, args) {
            (Op::FAdd, &[x, y]) if self.are_plain_operands(width, x, y) => self.plain_sum(x, y),
            (Op::FMul, &[x, y]) if self.are_plain_operands(width, x, y) => self.plain_product(x, y),
            _ => self.apply_with_rules(op, width, imm, args),
        }
    }

    /// Whether a float sum or product of these is well formed, and has nothing that a rule looks for.
    #[inline]
    fn are_plain_operands(&self, width: Width, x: Value, y: Value) -> bool {
        let is_plain = |value: Value| {
            let inst = &self.function[value];
            inst.scope != Scope::Constant
                && !matches!(inst.op, Op::FNeg)
                && !float_flags::may_be_flag(inst)
                && inst.width == width
                && self.states[inst.block.index()].dominates
        };
        x != y && self.is_open && is_plain(x) && is_plain(y)
    }

    /// One rule looks into the operands of plain terms, and so cannot wait for [`Self::simplify`].
    fn plain_sum(&mut self, x: Value, y: Value) -> Value {
        self.blend_by_flags(x, y).unwrap_or_else(|| self.plain_float(Op::FAdd, x, y))
    }

    fn plain_product(&mut self, x: Value, y: Value) -> Value {
        self.plain_float(Op::FMul, x, y)
    }

    /// Most instructions are such, and take this short way through the four steps.
    #[inline(always)]
    fn plain_float(&mut self, op: Op, x: Value, y: Value) -> Value {
        let [x, y] = if self.belongs_second(x, y) { [y, x] } else { [x, y] };
        let Inst { width, scope, .. } = self.function[x];
        if let Some(found) = self.find_or_enter(op, width, 0, &[x, y], 0) {
            return found;
        }
        self.append(Inst {
            op,
            width,
            arg_count: 2,
            args: [x, y, Value::ZERO],
            scope: scope.max(self.function[y].scope),
            bits: width.mask(),
            block: self.current,
            ..Inst::ZERO
        })
    }

    fn apply_with_rules(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        if !self.lowers && !self.check(op, width, imm, args) {
            return self.placeholder(op);
        }
        if op.is_alu() {
            return self.arithmetic(op, width, args);
        }
        self.simplify_other(op, width, imm, args).unwrap_or_else(|| self.emit(op, width, imm, args))
    }

    /// The rules for operations that are not arithmetic.
    fn simplify_other(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Option<Value> {
        let &first = args.first()?;
        let is_uniform = self.function[first].scope != Scope::Fiber;
        match op {
            // An infinity minus itself is a NaN, which an exact value must keep.
            Op::Derivative { .. } if is_uniform && !self.exact && rule("derivative-of-uniform") => {
                Some(self.constant(width, 0))
            }
            Op::ReadFirst | Op::ReadFiber | Op::QuadSwap(_) | Op::QuadBroadcast => {
                (is_uniform && rule("uniform-from-other-fiber")).then_some(first)
            }
            Op::Shuffle(_) => {
                let has_no_other_fallback = args[2] == first || self.function[args[2]].op == Op::Undefined;
                (is_uniform && has_no_other_fallback && rule("shuffle-of-uniform")).then_some(first)
            }
            Op::Demote if first == Value::ZERO && rule("demote-nobody") => Some(Value::ZERO),
            Op::LoadTable => self.simplify_table_load(imm, first),

            _ => None,
        }
    }

    /// Stands in for an instruction that failed its check, with no fewer results.
    fn placeholder(&mut self, op: Op) -> Value {
        if op.results() > 1 { self.emit(Op::Intersect, Width::Full, 0, &[]) } else { Value::ZERO }
    }

    /// Whether an instruction is well formed here. If not, that is remembered as the failure.
    fn check(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> bool {
        if !args.iter().all(|&arg| self.is_available(arg)) {
            self.fail(NOT_DOMINATED);
            return false;
        }
        if !has_right_widths(&self.function, op, width, imm, args) {
            self.fail("the operands do not have the types that the operation needs");
            return false;
        }
        true
    }

    fn arithmetic(&mut self, mut op: Op, width: Width, args: &[Value]) -> Value {
        if let Some(bits) = self.fold(op, width, args)
            && rule("fold-constants")
        {
            return self.constant(width, bits);
        }
        let swapped_args;
        let mut args = args;
        if let &[x, y] = args
            && let Some(swapped_op) = op.with_operands_swapped()
            && self.belongs_second(x, y)
            && rule("order-operands")
        {
            op = swapped_op;
            swapped_args = [y, x];
            args = &swapped_args;
        }
        self.simplify(op, width, args).unwrap_or_else(|| self.emit_arithmetic(op, width, args))
    }

    /// The more uniform operand goes second, or else the older, so that rules look in one place and equal values meet.
    fn belongs_second(&self, value: Value, other: Value) -> bool {
        (self.function[value].scope, value) < (self.function[other].scope, other)
    }

    /// A simpler value for an arithmetic instruction, if a rule gives one.
    #[inline]
    fn simplify(&mut self, op: Op, width: Width, args: &[Value]) -> Option<Value> {
        match (op, args) {
            (Op::FAdd | Op::FMul | Op::FMin | Op::FMax, &[x, y]) => self.simplify_float_binary(op, x, y),
            (Op::Compare(number, relation), &[x, y]) => self.simplify_compare(number, relation, x, y),
            (Op::Select, &[condition, if_true, if_false]) => self.simplify_select(condition, if_true, if_false),
            (Op::Convert { from, to, .. }, &[x]) => self.simplify_convert(from, to, width, x),
            (Op::UDiv | Op::UMulHigh, &[x, y]) => self.expand(op, x, y),
            (_, &[x]) => self.simplify_unary(op, x),
            (_, &[x, y]) => self.simplify_integer(op, x, y),
            _ => None,
        }
    }

    /// The result's bits, if every argument is constant.
    fn fold(&self, op: Op, width: Width, args: &[Value]) -> Option<u32> {
        let mut operands = [0; 3];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = self.function[arg].known_value()?;
        }
        evaluate(op, width, self.width(args[0]), operands)
    }

    /// What [`Self::emit`] does, without the questions that only other operations raise.
    fn emit_arithmetic(&mut self, op: Op, width: Width, args: &[Value]) -> Value {
        if let Some(found) = self.find_or_enter(op, width, 0, args, 0) {
            return found;
        }
        if !self.is_open {
            self.fail(OUTSIDE_BLOCKS);
        }
        let inst = Inst {
            op,
            width,
            arg_count: args.len() as u16,
            args: self.store_args(args),
            scope: self.function.widest_scope(args),
            bits: self.function.derive_bits(op, width, 0, args),
            block: self.current,
            ..Inst::ZERO
        };
        self.append(inst)
    }

    /// Appends an instruction as it is, unless an equal one is available.
    fn emit(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        let found = if op.is_pure() {
            self.find_or_enter(op, width, imm, args, 0)
        } else {
            self.find_or_note_impure(op, width, imm, args)
        };
        found.unwrap_or_else(|| {
            let value = self.push_with_parts(op, width, imm, args);
            if !self.lowers && self.is_unproven_read(op, args) {
                self.unproven_reads.push(value);
            }
            value
        })
    }

    fn is_unproven_read(&self, op: Op, args: &[Value]) -> bool {
        let Op::Load(memory) = op else { return false };
        let is_uniform = || args.iter().all(|&arg| self.function[arg].scope != Scope::Fiber);
        memory.may_become_read_only() && (memory.access.has(Access::ALIASED_READ) || is_uniform())
    }

    /// A value that makes the instruction needless. If there is none, the next instruction must be this one.
    fn find_or_note_impure(&mut self, op: Op, width: Width, constant: u32, args: &[Value]) -> Option<Value> {
        let value = Value(self.function.insts.len() as u32);
        let access = |memory| NewAccess { memory, width, constant, args };
        match op {
            Op::Load(memory) if !memory.access.has(Access::VOLATILE) && rule("load-numbering") => {
                let oldest = self.oldest_valid_load(access(memory));
                let found = self.stored_value(access(memory));
                if let Some(found) = found.or_else(|| self.find_or_enter(op, width, constant, args, oldest)) {
                    return Some(found);
                }
            }
            Op::Store(memory) => self.note_store(value, access(memory)),
            Op::Fence(fence) => {
                if let Some(earlier) = self.covering_fence(fence) {
                    return Some(earlier);
                }
                self.forget_memory();
            }
            Op::AllActive => self.function.needs_lowering = true,
            _ if op.is_convergent() => {}
            // After an atomic, a barrier or a call, any memory may have changed.
            _ => self.forget_memory(),
        }
        self.note_for_fences(value, op);
        None
    }

    /// An equal instruction, from `oldest` on, that is available here. If there is none, the next must be this one.
    #[inline(always)]
    fn find_or_enter(&mut self, op: Op, width: Width, imm: u32, args: &[Value], oldest: u32) -> Option<Value> {
        let entry = self.values.entry(&self.function, op, width, imm, args);
        let dominates = |found: Value| self.states[self.function[found].block.index()].dominates;
        if let Some(found) = entry.value().filter(|&found| found.0 >= oldest && dominates(found))
            && (op.is_floating() || rule("value-numbering"))
        {
            // The one instruction now serves both users, so it must suit the stricter.
            let inst = &mut self.function.insts[found.index()];
            inst.exact |= self.exact;
            inst.relaxed &= self.relaxed;
            return Some(found);
        }
        entry.set(Value(self.function.insts.len() as u32));
        None
    }

    #[inline]
    fn push_with_parts(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        let value = self.push(op, width, imm, args);
        for part in 1..op.results() {
            self.push(Op::Part, width, part, &[value]);
        }
        value
    }

    /// Appends one instruction, with no search for an equal one.
    fn push(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        if !self.is_open && !op.is_floating() {
            self.fail(OUTSIDE_BLOCKS);
        }
        let inst = Inst {
            op,
            width,
            imm,
            arg_count: args.len() as u16,
            args: self.store_args(args),
            scope: self.function.derive_scope(op, args, self.is_in_entry() || self.is_safe_table_load(op, imm, args)),
            bits: self.function.derive_bits(op, width, imm, args),
            block: if op.is_floating() { Block::ENTRY } else { self.current },
            ..Inst::ZERO
        };
        self.append(inst)
    }

    /// Adds an instruction with the marks and the source position that now apply.
    #[inline(always)]
    fn append(&mut self, inst: Inst) -> Value {
        self.function.insts.push(Inst { exact: self.exact, relaxed: self.relaxed, line: self.line, ..inst });
        Value(self.function.insts.len() as u32 - 1)
    }

    /// What [`Inst::args`] holds for these arguments. Unused entries are [`Value::ZERO`], so rules may read them.
    #[inline]
    fn store_args(&mut self, args: &[Value]) -> [Value; INLINE_ARGS] {
        if args.len() <= INLINE_ARGS {
            return std::array::from_fn(|index| args.get(index).copied().unwrap_or(Value::ZERO));
        }
        let start = Value(self.function.arg_pool.len() as u32);
        self.function.arg_pool.extend_from_slice(args);
        [Value::ZERO, Value::ZERO, start]
    }

    /// A phi at the start of the current block.
    ///
    /// The back end writes nothing for an undefined argument, which leaves garbage in the register. That is harmless
    /// only where no bit is known to be clear. Elsewhere the argument becomes zero.
    pub fn phi(&mut self, args: &[Value], width: Width) -> Value {
        let possible = args.iter().fold(0, |bits, &arg| bits | self.possible_bits(arg));
        let mut args: SmallVec<[Value; 4]> = SmallVec::from_slice(args);
        if possible != width.mask() {
            for arg in &mut args {
                if self.function[*arg].op == Op::Undefined && rule("phi-of-undefined-and-narrow") {
                    *arg = self.constant(width, 0);
                }
            }
        }
        let phi = self.push(Op::Phi, width, 0, &args);
        self.restrict(phi, possible);
        phi
    }

    /// A phi in the header of a loop that has one way in. [`Builder::close_phi`] adds the back edge's argument.
    pub fn open_phi(&mut self, initial: Value) -> Value {
        self.push(Op::Phi, self.width(initial), 0, &[initial])
    }

    pub fn close_phi(&mut self, phi: Value, value: Value) {
        let inst = &mut self.function.insts[phi.index()];
        debug_assert!(inst.op == Op::Phi && inst.arg_count == 1, "{phi} is not an open phi");
        inst.args[1] = value;
        inst.arg_count = 2;
    }

    /// Sets aside dwords of [`Space::Registers`], and gives the first.
    pub fn reserve_registers(&mut self, dwords: u32) -> u32 {
        let first = self.function.register_dwords;
        self.function.register_dwords += dwords;
        first
    }

    /// Sets aside private memory, and gives its byte offset.
    pub fn reserve_private(&mut self, bytes: u32) -> u32 {
        let offset = self.function.private_bytes;
        // A size that overflows stays huge, and the back end refuses it.
        let whole_dwords = bytes.saturating_add(3) & !3;
        self.function.private_bytes = offset.saturating_add(whole_dwords);
        offset
    }
}
