//! A shader as scalar SSA.

use super::op::{Number, Op, Output, Relation, Rounding, Width};
use crate::sets::Element;
use smallvec::SmallVec;
use std::ops::{Index, Range};

/// An instruction, and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

impl Value {
    /// The full constant 0, which every function starts with.
    pub const ZERO: Self = Self(0);
    /// The full constant 1.
    pub const ONE: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Result `n` of an instruction with several.
    pub fn part(self, n: u32) -> Self {
        Self(self.0 + n)
    }
}

impl Element for Value {
    fn place(self) -> usize {
        self.index()
    }
}

/// A basic block. In a finished function, blocks are numbered in program order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(pub(crate) u32);

impl Block {
    pub const ENTRY: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The block that follows in program order.
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// The blocks from this one to `last`, which is included.
    pub fn through(self, last: Self) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (self.0..last.0 + 1).map(Self)
    }
}

/// A variable: a run of scalar slots, each of which holds a value of either width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local(pub(crate) u32);

/// How widely a value is known to be the same, from its arguments alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Constant,
    /// One value for the whole draw or dispatch, which the preamble can compute.
    Draw,
    /// It may differ between fibers. [`Divergence`](crate::analysis::Divergence) knows more, from the control flow.
    Fiber,
}

pub(super) const INLINE_ARGS: usize = 3;

/// An instruction. It defines the [`Value`] that is its index.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub width: Width,
    /// Only rewrites that keep every bit of a float result apply.
    pub exact: bool,
    /// The operation may be done in 16 bits, on arguments that are rounded to them.
    pub relaxed: bool,
    pub scope: Scope,
    pub(super) arg_count: u16,
    /// The immediate, whose meaning each operation gives.
    pub imm: u32,
    /// The arguments. If there are more than three, the last entry says where they start in the function's pool.
    pub(super) args: [Value; INLINE_ARGS],
    /// The bits of the result that may be set.
    pub bits: u32,
    pub block: Block,
    /// Counts from 1 into the program's source positions; 0 for none.
    pub line: u32,
}

const _: () = assert!(size_of::<Inst>() <= 44);

impl Inst {
    /// The full constant 0.
    pub(super) const ZERO: Self = Self {
        op: Op::Const,
        width: Width::Full,
        exact: false,
        relaxed: false,
        scope: Scope::Constant,
        arg_count: 0,
        imm: 0,
        args: [Value::ZERO; INLINE_ARGS],
        bits: 0,
        block: Block::ENTRY,
        line: 0,
    };

    /// An argument of an instruction that has at most three. Rules may read the first two before they know the operation.
    pub fn arg(&self, index: usize) -> Value {
        debug_assert!(index < INLINE_ARGS - 1 || usize::from(self.arg_count) <= INLINE_ARGS);
        self.args[index]
    }

    /// Where its arguments start in the function's pool, if it has more than three.
    pub(super) fn pool_start(&self) -> usize {
        self.args[INLINE_ARGS - 1].index()
    }

    /// The bits of a constant. An undefined value reads as 0.
    pub fn known_value(&self) -> Option<u32> {
        matches!(self.op, Op::Const | Op::Undefined).then_some(self.imm)
    }

    /// Whether the result is a full 0 or 1.
    pub fn is_boolean(&self) -> bool {
        self.bits == 1 && self.width == Width::Full
    }

    /// Whether it converts a full float to a half, rounding as the hardware does by default.
    pub fn truncates_to_half(&self) -> bool {
        let rounds_to_zero =
            matches!(self.op, Op::Convert { from: Number::Float, to: Number::Float, rounding: Rounding::Zero });
        rounds_to_zero && self.width == Width::Half
    }

    /// Whether its result may be rounded to 16 bits.
    pub fn may_round(&self) -> bool {
        self.relaxed && !self.exact
    }

    /// Whether it is the logical opposite of `condition`.
    pub fn negates(&self, condition: Value) -> bool {
        self.op == Op::Compare(Number::Unsigned, Relation::Eq) && self.args[..2] == [condition, Value::ZERO]
    }

    /// Whether the sign bit of the result is known to be clear.
    pub fn is_non_negative(&self) -> bool {
        self.bits >> (self.width.bits() - 1) == 0
    }
}

/// What sends fibers to the first target of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// Those whose value is not zero.
    Each(Value),
    /// All, if the value is not zero in any.
    Any(Value),
    /// All, if the value is not zero in all.
    All(Value),
    /// Only the lowest active fiber (`getone`).
    Elect,
    /// `getlast.w8`: the last active fiber of the first group of 8 that has any, and all fibers of later groups.
    Last,
}

impl Test {
    pub fn value(self) -> Option<Value> {
        match self {
            Test::Each(value) | Test::Any(value) | Test::All(value) => Some(value),
            Test::Elect | Test::Last => None,
        }
    }

    pub fn map(self, change: impl FnOnce(Value) -> Value) -> Self {
        match self {
            Test::Each(value) => Test::Each(change(value)),
            Test::Any(value) => Test::Any(change(value)),
            Test::All(value) => Test::All(change(value)),
            other => other,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminator {
    Jump(Block),
    /// The two targets differ.
    Branch(Test, [Block; 2]),
    /// The fibers are killed, and run nothing more.
    Discard,
    /// Ends the last block, and no other.
    Return,
}

impl Terminator {
    pub fn successors(&self) -> &[Block] {
        match self {
            Terminator::Jump(target) => std::slice::from_ref(target),
            Terminator::Branch(_, targets) => targets,
            Terminator::Discard | Terminator::Return => &[],
        }
    }

    pub(super) fn map_condition(&mut self, change: impl FnOnce(Value) -> Value) {
        if let Terminator::Branch(test, _) = self {
            *test = test.map(change);
        }
    }

    pub fn condition(self) -> Option<Value> {
        if let Terminator::Branch(test, _) = self { test.value() } else { None }
    }
}

/// What the source asks for a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    IfProfitable,
    Always,
    Never,
}

#[derive(Clone, Debug)]
pub struct BlockData {
    /// Its instructions, phis first, with floating ones among them.
    pub range: Range<u32>,
    pub terminator: Terminator,
    /// In program order, so a back edge is last.
    pub predecessors: SmallVec<[Block; 2]>,
    /// The immediate dominator. The entry block is its own.
    pub dominator: Block,
    /// The last block of the loop that this block heads, and the source of its one back edge.
    pub latch: Option<Block>,
    /// The header of the innermost loop that holds this block, which may be the block itself.
    pub innermost_loop: Option<Block>,
    /// For the loop that this block heads.
    pub unroll: Unroll,
}

impl BlockData {
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + Clone + use<> {
        self.range.clone().map(Value)
    }
}

/// Blocks stand in an order where only back edges go backwards and each loop is contiguous. The hardware runs the
/// fibers with the lowest address first, so this order alone decides where they reconverge.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub insts: Vec<Inst>,
    pub(super) arg_pool: Vec<Value>,
    pub blocks: Vec<BlockData>,
    /// The slots of each local.
    pub locals: Vec<Range<u32>>,
    /// The contents of the constant tables.
    pub tables: Vec<Vec<u32>>,
    /// The tables that are read from memory, one after another.
    pub data: Vec<u32>,
    /// Read at the end of the last block.
    pub outputs: Vec<(Output, Value)>,
    /// Bytes of private memory in use.
    pub private_bytes: u32,
    /// The size of [`Space::Registers`](super::Space::Registers).
    pub register_dwords: u32,
    /// Some fibers may be helper invocations.
    pub has_helpers: bool,
    /// Work is exact only so that two shaders agree on it, so NaNs and the signs of zeros still do not matter.
    pub ignores_specials: bool,
    /// It holds locals or operations that the back end does not take.
    pub needs_lowering: bool,
}

impl Index<Value> for Function {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block.index()]
    }
}

impl Function {
    pub fn args(&self, value: Value) -> &[Value] {
        self.args_of(&self[value])
    }

    pub fn args_of<'a>(&'a self, inst: &'a Inst) -> &'a [Value] {
        let count = usize::from(inst.arg_count);
        if count <= INLINE_ARGS { &inst.args[..count] } else { &self.arg_pool[inst.pool_start()..][..count] }
    }

    pub fn constant(&self, value: Value) -> Option<u32> {
        let inst = &self[value];
        matches!(inst.op, Op::Const).then_some(inst.imm)
    }

    /// The operands of `value`, if it is `op` with a constant second one.
    pub fn as_operation_with_constant(&self, value: Value, op: Op) -> Option<(Value, u32)> {
        let inst = &self[value];
        if inst.op == op { Some((inst.arg(0), self.constant(inst.arg(1))?)) } else { None }
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + Clone + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    /// The values of a block, each with its instruction.
    pub fn insts_of(&self, block: Block) -> impl DoubleEndedIterator<Item = (Value, &Inst)> {
        let Range { start, end } = self[block].range;
        (start..end).map(Value).zip(&self.insts[start as usize..end as usize])
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    /// The block that returns.
    pub fn last_block(&self) -> Block {
        Block(self.blocks.len() as u32 - 1)
    }

    /// The number of slots of all locals together.
    pub fn slot_count(&self) -> u32 {
        self.locals.last().map_or(0, |slots| slots.end)
    }

    /// The index of the local that has this slot.
    pub fn local_of_slot(&self, slot: u32) -> usize {
        self.locals.partition_point(|slots| slots.end <= slot)
    }

    /// The dwords of all constant tables together.
    pub fn table_dwords(&self) -> usize {
        self.tables.iter().map(Vec::len).sum()
    }

    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> {
        let leading = self[block].values().filter(|&value| !self[value].op.is_floating());
        leading.take_while(|&value| matches!(self[value].op, Op::Phi))
    }

    /// Which argument of the phis of `to` comes from `from`.
    pub fn edge_index(&self, from: Block, to: Block) -> usize {
        self[to].predecessors.partition_point(|&predecessor| predecessor < from)
    }

    /// The loop that holds the loop with this header.
    pub fn parent_loop(&self, header: Block) -> Option<Block> {
        // The header's dominator may lie in an earlier loop that has ended, so climb until one holds the header.
        let mut outer = self[self[header].dominator].innermost_loop;
        while let Some(found) = outer.filter(|&found| !self.loop_contains(found, header)) {
            outer = self[self[found].dominator].innermost_loop;
        }
        outer
    }

    pub fn loop_contains(&self, header: Block, block: Block) -> bool {
        header <= block && Some(block) <= self[header].latch
    }
}
