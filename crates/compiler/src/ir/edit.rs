//! Changes a finished function in place, for passes that leave its control flow alone.
//!
//! An [`Editor`] notes where new and moved instructions belong, and [`Editor::finish`] puts all in order in one sweep.
//! That costs a fraction of a copy through the builder, because it neither simplifies nor numbers what was there.

use super::evaluate::evaluate;
use super::function::{Block, Function, INLINE_ARGS, Inst, Value};
use super::op::{Op, Width};
use rustc_hash::FxHashMap;
use std::ops::Deref;

/// A gap between two instructions of a block, or at one of its ends. Places sort in program order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: Block,
    /// The index of the instruction after the gap.
    index: u32,
}

impl Function {
    pub fn before(&self, value: Value) -> Place {
        Place { block: self[value].block, index: value.0 }
    }

    /// The first place where `value` can be used.
    pub fn after(&self, value: Value) -> Place {
        if self[value].op.is_floating() {
            return Place { block: Block::ENTRY, index: 0 };
        }
        let block = self[value].block;
        // Phis stay together, and so do the results of one instruction.
        let must_precede = |&index: &u32| {
            let op = self[Value(index)].op;
            op.is_floating() || matches!(op, Op::Phi | Op::Part)
        };
        let end = self[block].range.end;
        Place { block, index: (value.0 + 1..end).find(|index| !must_precede(index)).unwrap_or(end) }
    }

    pub fn end_of(&self, block: Block) -> Place {
        Place { block, index: self[block].range.end }
    }

    /// Adds an instruction to the end of the last block.
    pub fn append(&mut self, op: Op, width: Width, imm: u32, args: &[Value]) -> Value {
        let last = self.last_block();
        let value = self.push_unplaced(op, width, imm, args, last);
        self.blocks[last.index()].range.end = value.0 + 1;
        value
    }

    /// An instruction that is not yet within its block's range.
    fn push_unplaced(&mut self, op: Op, width: Width, imm: u32, args: &[Value], block: Block) -> Value {
        self.insts.push(Inst {
            op,
            width,
            exact: false,
            relaxed: false,
            scope: self.derive_scope(op, args, false),
            arg_count: args.len() as u16,
            imm,
            args: inline_args(args),
            bits: self.derive_bits(op, width, imm, args),
            block: if op.is_floating() { Block::ENTRY } else { block },
            line: 0,
        });
        Value(self.insts.len() as u32 - 1)
    }

    fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &mut self.insts[value.index()];
        let count = usize::from(inst.arg_count);
        if count <= INLINE_ARGS { &mut inst.args[..count] } else { &mut self.arg_pool[inst.pool_start()..][..count] }
    }
}

fn inline_args(args: &[Value]) -> [Value; INLINE_ARGS] {
    debug_assert!(args.len() <= INLINE_ARGS);
    std::array::from_fn(|index| args.get(index).copied().unwrap_or(Value::ZERO))
}

/// What makes two new instructions equal.
type Key = (Block, Op, Width, [Value; INLINE_ARGS]);

pub struct Editor<'a> {
    function: &'a mut Function,
    /// Values from this index on are new.
    first_new: usize,
    /// The new and the moved instructions. Those at one place keep this order.
    placed: Vec<(Place, Value)>,
    /// Where in `placed` each new instruction is.
    added: FxHashMap<Key, usize>,
    constants: FxHashMap<(Width, u32), Value>,
    /// Old values, each with the one that takes its place.
    substitutes: Vec<(Value, Value)>,
    is_changed: bool,
}

impl Deref for Editor<'_> {
    type Target = Function;

    fn deref(&self) -> &Function {
        self.function
    }
}

impl<'a> Editor<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        Self {
            first_new: function.insts.len(),
            function,
            placed: Vec::new(),
            added: FxHashMap::default(),
            constants: FxHashMap::default(),
            substitutes: Vec::new(),
            is_changed: false,
        }
    }

    /// A constant, or an undefined value for `None`.
    pub fn known(&mut self, width: Width, bits: Option<u32>) -> Value {
        self.is_changed = true;
        let mut push = |op, imm| self.function.push_unplaced(op, width, imm, &[], Block::ENTRY);
        match bits {
            Some(bits) => *self.constants.entry((width, bits)).or_insert_with(|| push(Op::Const, bits)),
            None => push(Op::Undefined, 0),
        }
    }

    /// Adds a pure instruction whose arguments are available at `place`, on behalf of `origin` and with its precision.
    pub fn add(&mut self, place: Place, op: Op, width: Width, args: &[Value], origin: Value) -> Value {
        self.is_changed = true;
        if args.iter().all(|&arg| self.constant(arg).is_some())
            && let Some(bits) = evaluate(op, width, self[args[0]].width, inline_args(args).map(|arg| self[arg].imm))
        {
            return self.known(width, Some(bits));
        }
        let Inst { relaxed, line, .. } = self[origin];
        let index = *self.added.entry((place.block, op, width, inline_args(args))).or_insert(self.placed.len());
        if let Some((earlier_place, equal)) = self.placed.get_mut(index) {
            *earlier_place = place.min(*earlier_place);
            self.function.insts[equal.index()].relaxed &= relaxed;
            return *equal;
        }
        let value = self.function.push_unplaced(op, width, 0, args, place.block);
        let inst = &mut self.function.insts[value.index()];
        *inst = Inst { relaxed, line, ..*inst };
        self.placed.push((place, value));
        value
    }

    /// Adds an instruction that does what `model` does, with other arguments. It is precise enough for each of `peers`.
    pub fn add_like(&mut self, place: Place, model: Value, args: &[Value], peers: &[Value]) -> Value {
        self.is_changed = true;
        let Inst { op, width, imm, line, .. } = self[model];
        let exact = peers.iter().any(|&peer| self[peer].exact);
        let relaxed = peers.iter().all(|&peer| self[peer].relaxed);
        let value = self.function.push_unplaced(op, width, imm, args, place.block);
        let inst = &mut self.function.insts[value.index()];
        *inst = Inst { exact, relaxed, line, ..*inst };
        self.placed.push((place, value));
        value
    }

    /// Makes all users of an old value take another, which is available wherever the old one is.
    pub fn substitute(&mut self, old: Value, new: Value) {
        self.is_changed = true;
        self.substitutes.push((old, new));
    }

    /// Computes the same value in another way.
    pub fn replace(&mut self, value: Value, op: Op, args: &[Value]) {
        self.is_changed = true;
        let inst = &mut self.function.insts[value.index()];
        *inst = Inst { op, args: inline_args(args), arg_count: args.len() as u16, ..*inst };
    }

    pub fn set_arg(&mut self, user: Value, index: usize, arg: Value) {
        self.is_changed = true;
        self.function.args_mut(user)[index] = arg;
    }

    pub fn set_output(&mut self, index: usize, value: Value) {
        self.is_changed = true;
        self.function.outputs[index].1 = value;
    }

    /// Gives a float another width. Its arguments and its users must be made to suit.
    pub fn set_width(&mut self, value: Value, width: Width) {
        self.is_changed = true;
        let inst = &mut self.function.insts[value.index()];
        *inst = Inst { width, bits: width.mask(), ..*inst };
    }

    /// Moves an instruction to another block.
    pub fn relocate(&mut self, value: Value, place: Place) {
        debug_assert_ne!(self[value].block, place.block);
        self.is_changed = true;
        self.function.insts[value.index()].block = place.block;
        self.placed.push((place, value));
    }

    /// Numbers the values in their new order, and drops those that were dead before the edits. Gives whether there were
    /// any edits. If so, no table that is indexed by values holds any longer.
    pub fn finish(mut self, was_live: impl Fn(Value) -> bool) -> bool {
        if self.is_changed {
            let order = self.new_order(was_live);
            renumber(self.function, &order, &self.substitutes);
        }
        self.is_changed
    }

    /// Lists the values that stay, and sets each block's range to its part of the list.
    fn new_order(&mut self, was_live: impl Fn(Value) -> bool) -> Vec<Value> {
        let Function { insts, blocks, .. } = &mut *self.function;
        let is_kept = |value: Value| {
            let inst = &insts[value.index()];
            value <= Value::ONE
                || value.index() >= self.first_new
                || was_live(if matches!(inst.op, Op::Part) { inst.arg(0) } else { value })
        };
        let mut order = Vec::with_capacity(insts.len());
        let all = (0..insts.len() as u32).map(Value);
        order.extend(all.filter(|&value| insts[value.index()].op.is_floating() && is_kept(value)));

        self.placed.sort_by_key(|&(place, _)| place);
        let mut placed = self.placed.iter().peekable();
        let mut start = 0;
        for (block, data) in (0..).map(Block).zip(blocks) {
            for index in data.range.start..=data.range.end {
                while let Some(&(_, value)) = placed.next_if(|(place, _)| *place <= Place { block, index }) {
                    order.push(value);
                }
                let stays = |inst: &Inst| inst.block == block && !inst.op.is_floating();
                if index < data.range.end && is_kept(Value(index)) && stays(&insts[index as usize]) {
                    order.push(Value(index));
                }
            }
            data.range = start..order.len() as u32;
            start = data.range.end;
        }
        order
    }
}

fn renumber(function: &mut Function, order: &[Value], substitutes: &[(Value, Value)]) {
    // What was dropped is used only by branches that are dead too.
    let mut numbers = vec![Value::ZERO; function.insts.len()];
    for (number, &value) in (0..).zip(order) {
        numbers[value.index()] = Value(number);
    }
    for &(old, new) in substitutes {
        numbers[old.index()] = numbers[new.index()];
    }
    function.insts = order.iter().map(|&value| function[value]).collect();
    for value in function.values() {
        for arg in function.args_mut(value) {
            *arg = numbers[arg.index()];
        }
    }
    for data in &mut function.blocks {
        data.terminator.map_condition(|condition| numbers[condition.index()]);
    }
    for (_, value) in &mut function.outputs {
        *value = numbers[value.index()];
    }
}
