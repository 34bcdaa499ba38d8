//! Adds instructions to a function, folding and numbering them on the way.

mod address;
mod buffers;
mod control;
mod expand;
mod locals;
mod numbering;
#[cfg(test)]
mod rewrite_check;
mod shorthand;
mod simplify_float;
mod simplify_integer;
mod simplify_logic;
#[cfg(test)]
mod verbatim;

pub use address::Address;
pub use buffers::Buffers;

use crate::ir::evaluate::evaluate;
use crate::ir::function::{Block, Function, INLINE_ARGS, Inst, Scope, Value};
use crate::ir::op::*;
use crate::ir::validate::has_right_widths;
use crate::rules::rule;
use crate::shader::{Parameter, Varying};
use control::BlockState;
use locals::LocalCache;
use numbering::ValueTable;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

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
    is_open: bool,
    locals: LocalCache,
    failure: Option<&'static str>,
    /// Set for the optimiser, whose input is checked and whose output the back end must take.
    lowers: bool,
    /// For each class of memory, the first instruction after the last one that may have changed it.
    last_write: [u32; MEMORY_CLASSES],
    values: ValueTable,
    /// For a condition and an outcome, the latest block that only this outcome leads to.
    decisions: FxHashMap<(Value, bool), Block>,
    /// Marks what is added from now on: for `NoContraction`, `Invariant` and float controls.
    pub exact: bool,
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
        let mut builder = Self {
            function: Function { insts: buffers.take_instructions(capacity), ..Function::default() },
            states: Vec::new(),
            order: Vec::new(),
            dominators: Vec::new(),
            current: Block::ENTRY,
            is_open: false,
            locals: LocalCache::default(),
            failure: None,
            lowers: false,
            last_write: [0; MEMORY_CLASSES],
            values: buffers.take_table(capacity),
            decisions: FxHashMap::default(),
            exact: false,
            line: 0,
        };
        let entry = builder.new_block();
        builder.enter(entry);
        builder.int(0);
        builder.int(1);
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

    /// Whether `value` may be used here.
    pub fn is_available(&self, value: Value) -> bool {
        self.states[self.function[value].block.index()].dominates
    }

    /// Constants, inputs and parameters may be made and used anywhere, even between blocks.
    pub fn constant(&mut self, width: Width, bits: u32) -> Value {
        self.emit(Op::Const, width, bits & width.mask(), &[])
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
        self.restrict(value, u32::MAX >> limit.leading_zeros());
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
            self.fail("a value is used where its definition does not dominate");
        } else if self.width(value) == Width::Half && !matches!(output, Output::Color { .. }) {
            self.fail("an output is not 32 bits wide");
        } else if self.function[value].op != Op::Undefined {
            self.function.outputs.push((output, value));
        }
    }

    /// Any operation but those on memory, locals and phis, which have methods of their own.
    /// Where there are several results, this is the first: see [`Value::part`].
    pub fn apply(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        if !self.lowers && !self.check(op, width, imm, args) {
            return self.placeholder(op);
        }
        if op.is_alu() {
            return self.arithmetic(op, width, args);
        }
        match (op, args) {
            (Op::Derivative { .. }, &[x]) if self.function[x].scope != Scope::Fiber && !self.exact => {
                self.constant(width, 0)
            }
            (Op::ReadFirst | Op::ReadFiber | Op::QuadSwap(_) | Op::QuadBroadcast, &[x, ..])
                if self.function[x].scope != Scope::Fiber =>
            {
                x
            }
            (Op::Demote, &[Value::ZERO]) => Value::ZERO,
            (Op::LoadTable, &[index]) if self.as_constant(index).is_some() => {
                let entry = self.function.tables[imm as usize].get(self.function[index].imm as usize);
                self.int(entry.copied().unwrap_or(0))
            }
            _ => self.emit(op, width, imm, args),
        }
    }

    /// Stands in for an instruction that failed its check, with as many results.
    fn placeholder(&mut self, op: Op) -> Value {
        if op.results() > 1 { self.emit(Op::ActiveMask, Width::Full, 0, &[]) } else { Value::ZERO }
    }

    fn check(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> bool {
        if !args.iter().all(|&arg| self.is_available(arg)) {
            self.fail("a value is used where its definition does not dominate");
        } else if !has_right_widths(&self.function, op, width, imm, args) {
            self.fail("the operands do not have the types that the operation needs");
        } else {
            return true;
        }
        false
    }

    fn arithmetic(&mut self, op: Op, width: Width, args: &[Value]) -> Value {
        if let Some(bits) = self.fold(op, width, args)
            && rule("fold-constants")
        {
            return self.constant(width, bits);
        }
        // The more uniform operand goes second, so that rules look in one place and equal values meet.
        let rank = |builder: &Self, value: Value| (builder.function[value].scope, value);
        let swapped;
        let (op, args) = match (op, args) {
            (Op::Compare(number, relation), &[x, y]) if rank(self, x) < rank(self, y) => {
                swapped = [y, x];
                (Op::Compare(number, relation.mirrored()), &swapped[..])
            }
            (_, &[x, y]) if op.is_commutative() && rank(self, x) < rank(self, y) => {
                swapped = [y, x];
                (op, &swapped[..])
            }
            _ => (op, args),
        };
        let simpler = match op {
            Op::FAdd | Op::FMul | Op::FMin | Op::FMax => self.simplify_float_binary(op, args[0], args[1]),
            Op::Compare(number, relation) => self.simplify_compare(number, relation, args[0], args[1]),
            Op::Select => match self.settled(args[0]) {
                Value::ONE => Some(args[1]),
                Value::ZERO => Some(args[2]),
                _ => self.simplify_select(args[0], args[1], args[2]),
            },
            Op::Convert { from, to, .. } => self.simplify_convert(from, to, width, args[0]),
            Op::UDiv | Op::UMulHigh => self.expand(op, args[0], args[1]),
            _ => match *args {
                [x] => self.simplify_unary(op, x),
                [x, y] => self.simplify_integer(op, x, y),
                _ => None,
            },
        };
        simpler.unwrap_or_else(|| self.emit(op, width, 0, args))
    }

    /// The result's bits, if every argument is constant.
    fn fold(&self, op: Op, width: Width, args: &[Value]) -> Option<u32> {
        let mut operands = [0; 3];
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = self.function[arg].known_value()?;
        }
        evaluate(op, width, self.width(args[0]), operands)
    }

    /// Appends an instruction as it is, unless an equal one is available.
    fn emit(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        let value = Value(self.function.insts.len() as u32);
        if let Op::Load(memory) = op {
            // Only the optimiser sees the whole shader, and so whether anything can write through an alias.
            self.function.needs_lowering |= !self.lowers && memory.access.has(Access::ALIASED_READ);
        }
        let oldest_equal = match op {
            _ if op.is_pure() => Some(0),
            Op::Load(memory) if !memory.access.has(Access::VOLATILE) => Some(self.last_write[memory.space.class()]),
            _ => None,
        };
        if let Some(oldest) = oldest_equal {
            let entry = self.values.entry(&self.function, op, width, imm, args);
            let dominates = |found: Value| self.states[self.function[found].block.index()].dominates;
            if let Some(found) = entry.filter(|&found| found.0 >= oldest && dominates(found)) {
                self.function.insts[found.index()].exact |= self.exact;
                return found;
            }
            *entry = Some(value);
        } else if let Op::Store(memory) = op {
            self.last_write[memory.space.class()] = value.0;
        } else if !op.is_convergent() {
            self.forget_memory();
        }
        self.push_with_parts(op, width, imm, args)
    }

    #[inline]
    fn push_with_parts(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        let value = self.push(op, width, imm, args);
        for part in 1..op.results() {
            self.push(Op::Part, width, part, &[value]);
        }
        value
    }

    fn push(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        let block = if op.is_floating() { Block::ENTRY } else { self.current };
        if !self.is_open && !op.is_floating() {
            self.fail("an instruction stands outside any block");
        }
        let mut inline = [Value::ZERO; INLINE_ARGS];
        if args.len() <= INLINE_ARGS {
            inline = std::array::from_fn(|index| args.get(index).copied().unwrap_or(Value::ZERO));
        } else {
            inline[0] = Value(self.function.arg_pool.len() as u32);
            self.function.arg_pool.extend_from_slice(args);
        }
        let scope = self.function.derive_scope(op, args, self.order.len() == 1);
        let bits = self.function.derive_bits(op, width, imm, args);
        let (exact, line, arg_count) = (self.exact, self.line, args.len() as u16);
        self.function.insts.push(Inst { op, width, exact, scope, arg_count, imm, args: inline, bits, block, line });
        Value(self.function.insts.len() as u32 - 1)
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
                if self.function[*arg].op == Op::Undefined {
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
        (inst.args[1], inst.arg_count) = (value, 2);
    }

    /// Adds a table of constants for `Op::LoadTable`, and gives its number.
    pub fn table(&mut self, entries: Vec<u32>) -> u32 {
        self.function.tables.push(entries);
        self.function.tables.len() as u32 - 1
    }

    /// Sets aside private memory, and gives its byte offset.
    pub fn reserve_private(&mut self, bytes: u32) -> u32 {
        let offset = self.function.private_bytes;
        self.function.private_bytes = offset.saturating_add(bytes.saturating_add(3) & !3);
        offset
    }
}
