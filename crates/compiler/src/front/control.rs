//! Functions and their blocks. Calls are inlined, and each phi becomes a variable that its predecessors store to.

use super::emit::Num;
use super::limits;
use super::module::{Block as SourceBlock, Function};
use super::order::{local_index, structured_order};
use super::reader::{Id, Instruction};
use super::translator::{Meaning, Operand, Translator};
use super::types::TypeId;
use super::usage::Usage;
use crate::error::Result;
use crate::ir::{Block, Local, Number, Relation, Unroll, Value};
use neep_hw::Stage;
use smallvec::{SmallVec, smallvec};
use spirv::{LoopControl, Op};
use std::ops::Range;

/// One of a function's blocks, or the place after its return.
#[derive(Clone, Copy, Default)]
struct Target {
    /// Made by the first real jump. A block that only its neighbour falls into goes on in the neighbour's IR block.
    block: Option<Block>,
    /// Holds its phis, or the function's result.
    arguments: Option<Local>,
    /// Its place in structured order.
    position: u32,
    /// An index into [`Frame::guards`].
    guard: Option<u32>,
}

/// The test of one case of a switch. It stands just before its case, so fibers park at few addresses however many
/// cases there are.
struct Guard {
    test: Block,
    selector: Num,
    /// The literals in [`Frame::cases`] that lead to the case, or for the default, past it.
    cases: Range<usize>,
    is_default: bool,
    next: Block,
}

/// One inlined call.
struct Frame<'a> {
    function: &'a Function,
    targets: SmallVec<[Target; 8]>,
    /// Where the open IR block is to jump, unless that block turns out to come next.
    pending: Option<u32>,
    result_type: TypeId,
    /// What the open IR block returns.
    returned: Option<Operand>,
    guards: Vec<Guard>,
    /// The position of each case's block, the block, and the literal.
    cases: Vec<(u32, u32, u64)>,
}

impl Frame<'_> {
    fn exit(&self) -> u32 {
        self.targets.len() as u32 - 1
    }
}

impl<'a> Translator<'a> {
    /// Inlines a function whose parameters are defined, and gives the first of its result's scalars. If it never
    /// returns, no block is open afterwards.
    pub fn inline(&mut self, index: usize, result_type: TypeId) -> Result<u32> {
        let function = &self.module.functions[index];
        let order = self.order_of(index)?;
        self.spend(function.blocks.len() as u32)?;
        let mut frame = Frame {
            function,
            targets: smallvec![Target::default(); function.blocks.len() + 1],
            pending: Some(0),
            result_type,
            returned: None,
            guards: Vec::new(),
            cases: Vec::new(),
        };
        for position in order.clone() {
            frame.targets[self.ordered_blocks[position as usize] as usize].position = position;
        }
        self.calls.push(index);
        let outer_constructs = self.constructs.len();
        for position in order {
            let index = self.ordered_blocks[position as usize];
            let block = &self.module.blocks[(function.blocks.start + index) as usize];
            if self.arrive(&mut frame, index, block)? {
                self.nest(&frame, outer_constructs, position, block)?;
                self.run_block(&mut frame, index, block)?;
            }
        }
        self.calls.pop();
        self.constructs.truncate(outer_constructs);
        self.leave(&mut frame)
    }

    fn order_of(&mut self, index: usize) -> Result<Range<u32>> {
        self.orders.resize(self.module.functions.len(), 0..0);
        if self.orders[index].is_empty() {
            let start = self.ordered_blocks.len() as u32;
            structured_order(self.module, &self.module.functions[index], &mut self.ordered_blocks)?;
            self.orders[index] = start..self.ordered_blocks.len() as u32;
        }
        Ok(self.orders[index].clone())
    }

    /// Closes the function's constructs that end before a block, and opens the block's own.
    fn nest(&mut self, frame: &Frame<'_>, outer: usize, position: u32, block: &SourceBlock) -> Result<()> {
        let Some(at) = block.merge else { return Ok(()) };
        while self.constructs[outer..].last().is_some_and(|&end| end <= position) {
            self.constructs.pop();
        }
        let merge = Instruction::read(self.module.words, at)?;
        if self.constructs.len() == limits::FLOW_DEPTH {
            return Err(merge.blame(over_limit!("selections and loops nest more than {} deep", limits::FLOW_DEPTH)));
        }
        let index = local_index(self.module, frame.function, merge.word(1)?)?;
        self.constructs.push(frame.targets[index as usize].position);
        Ok(())
    }

    fn block_of(&mut self, frame: &mut Frame<'_>, index: u32) -> Block {
        *frame.targets[index as usize].block.get_or_insert_with(|| self.b.new_block())
    }

    /// Makes the pending jump.
    fn close_block(&mut self, frame: &mut Frame<'_>) {
        let Some(index) = frame.pending.take() else { return };
        if let Some(returned) = frame.returned.take() {
            let local = *frame.targets[index as usize].arguments.get_or_insert_with(|| self.b.new_local(returned.len));
            self.store_slots(local, 0, returned);
        }
        let target = self.block_of(frame, index);
        self.b.jump(target);
    }

    /// Starts a block, unless nothing leads to it.
    fn arrive(&mut self, frame: &mut Frame<'_>, index: u32, source: &SourceBlock) -> Result<bool> {
        let target = frame.targets[index as usize];
        if target.block.is_none() && frame.pending != Some(index) {
            return Ok(false);
        }
        let merge = source.merge.map(|at| Instruction::read(self.module.words, at)).transpose()?;
        let loop_merge = merge.filter(|merge| merge.is(Op::LoopMerge));
        if target.block.is_none() && loop_merge.is_none() {
            frame.pending = None;
            return Ok(true);
        }
        self.close_block(frame);
        let block = self.block_of(frame, index);
        if let Some(guard) = target.guard.map(|guard| &frame.guards[guard as usize])
            && self.b.enter(guard.test)
        {
            self.test_case(guard, &frame.cases, block);
        }
        let control = LoopControl::from_bits_truncate(loop_merge.and_then(|merge| merge.optional(3)).unwrap_or(0));
        if control.intersects(LoopControl::UNROLL | LoopControl::DONT_UNROLL) {
            self.b.hint_loop(block, if control.contains(LoopControl::UNROLL) { Unroll::Always } else { Unroll::Never });
        }
        Ok(self.b.enter(block))
    }

    fn leave(&mut self, frame: &mut Frame<'_>) -> Result<u32> {
        let (exit, first) = (frame.exit(), self.pool.len() as u32);
        if frame.pending != Some(exit) || frame.targets[exit as usize].block.is_some() {
            self.close_block(frame);
            let Target { block, arguments, .. } = frame.targets[exit as usize];
            if let (true, Some(local)) = (block.is_some_and(|block| self.b.enter(block)), arguments) {
                return self.load_slots(local, Value::ZERO, 0, frame.result_type).map(|()| first);
            }
        }
        match frame.returned {
            Some(returned) => Ok(returned.first),
            None => self.push_filler(frame.result_type, true).map(|()| first),
        }
    }

    fn run_block(&mut self, frame: &mut Frame<'a>, index: u32, block: &SourceBlock) -> Result<()> {
        let (mut at, mut phi_slot) = (block.body, 0);
        while at != block.terminator {
            let inst = Instruction::read(self.module.words, at)?;
            let done = match inst.op() {
                Some(Op::FunctionCall) => {
                    let (callee, ty) = self.pass_parameters(inst).map_err(|error| inst.blame(error))?;
                    let first = self.inline(callee, ty)?;
                    if !self.b.is_open() {
                        return Ok(());
                    }
                    self.set_definition(inst.word(2)?, ty, Meaning::Values(first))
                }
                Some(Op::Phi) => self.load_phi(inst, frame.targets[index as usize].arguments, &mut phi_slot),
                Some(op) => self.translate(inst, op),
                None => Err(invalid!("the opcode is unknown")),
            };
            done.and_then(|()| self.spend(1 + (inst.end() - at) / 8)).map_err(|error| inst.blame(error))?;
            if !self.b.is_open() {
                return Ok(());
            }
            at = inst.end();
        }
        let inst = Instruction::read(self.module.words, at)?;
        self.terminate(frame, index, block.label, inst).and_then(|()| self.spend(1)).map_err(|error| inst.blame(error))
    }

    /// Defines the callee's parameters, and gives its index and its result type.
    #[inline(never)]
    fn pass_parameters(&mut self, call: Instruction<'_>) -> Result<(usize, TypeId)> {
        let index = self.module.function_index(call.word(3)?)?;
        ensure!(!self.calls.contains(&index), "function %{} calls itself, and recursion is not allowed", call.word(3)?);
        if self.calls.len() as u32 >= limits::CALL_DEPTH {
            return Err(over_limit!("calls nest more than {} deep", limits::CALL_DEPTH));
        }
        let mut arguments = call.rest(4).iter();
        let header = self.module.instructions(self.module.functions[index].parameters..u32::MAX);
        for inst in header.take_while(|inst| !inst.is(Op::Label) && !inst.is(Op::FunctionEnd)) {
            self.spend(1)?;
            if inst.is(Op::FunctionParameter) {
                let &argument = arguments.next().ok_or_else(|| invalid!("an argument is missing"))?;
                let (ty, definition) = (self.result_type(inst)?, self.copy_of(argument)?);
                self.require_type(argument, definition.ty, ty)?;
                let meaning = self.qualified(inst.word(2)?, definition.meaning);
                self.set_definition(inst.word(2)?, ty, meaning)?;
            }
        }
        ensure!(arguments.next().is_none(), "there are too many arguments");
        Ok((index, self.result_type(call)?))
    }

    /// An argument, with the demands that its parameter's decorations add to those of the variable.
    fn qualified(&mut self, parameter: Id, argument: Meaning) -> Meaning {
        let Meaning::Pointer(index) = argument else { return argument };
        let decorations = self.module.decorations(parameter);
        let usage = decorations.fold(Usage::default(), |usage, found| usage | Usage::decorated(found.kind));
        if !usage.has(Usage::VOLATILE | Usage::ALIASED) {
            return argument;
        }
        let mut pointer = self.pointers[index as usize];
        // The function does not write through this parameter, but its caller may.
        pointer.usage = pointer.usage | usage.without(Usage::NON_WRITABLE);
        self.keep_pointer(pointer)
    }

    #[inline(never)]
    fn load_phi(&mut self, inst: Instruction<'_>, arguments: Option<Local>, slot: &mut u32) -> Result<()> {
        let local = arguments.ok_or_else(|| invalid!("no branch leads to the phi"))?;
        let (ty, first) = (self.result_type(inst)?, self.pool.len());
        self.load_slots(local, Value::ZERO, *slot, ty)?;
        *slot = slot.saturating_add(self.types[ty].scalars);
        self.define_from(inst, first)
    }

    /// Stores what the phis of block `to` take from the block `from`. Nothing else reads those variables, so it does
    /// no harm if the branch then goes elsewhere.
    fn pass_phis(&mut self, frame: &mut Frame<'_>, from: Id, to: u32) -> Result<()> {
        let block = self.module.blocks[(frame.function.blocks.start + to) as usize];
        if block.phis_end == 0 {
            return Ok(());
        }
        self.spend((block.phis_end - block.body) / 8)?;
        let mut operands: SmallVec<[Operand; 8]> = SmallVec::new();
        for phi in self.module.instructions(block.body..block.phis_end).filter(|inst| inst.is(Op::Phi)) {
            let pair = phi.rest(3).chunks_exact(2).find(|pair| pair[1] == from);
            let pair = pair.ok_or_else(|| invalid!("the phi has no value for block %{from}"));
            let operand = pair.and_then(|pair| self.operand_of(pair[0], self.result_type(phi)?));
            operands.push(operand.map_err(|error| phi.blame(error))?);
        }
        let slots = operands.iter().fold(0, |sum: u32, operand| sum.saturating_add(operand.len));
        self.spend(slots)?;
        let local = *frame.targets[to as usize].arguments.get_or_insert_with(|| self.b.new_local(slots));
        operands.into_iter().fold(0, |slot, operand| {
            self.store_slots(local, slot, operand);
            slot + operand.len
        });
        Ok(())
    }

    fn go_to(&mut self, frame: &mut Frame<'_>, from: Id, label: Id) -> Result<()> {
        let to = local_index(self.module, frame.function, label)?;
        frame.pending = Some(to);
        self.pass_phis(frame, from, to)
    }

    #[inline(never)]
    fn terminate(&mut self, frame: &mut Frame<'a>, index: u32, label: Id, inst: Instruction<'a>) -> Result<()> {
        match inst.op() {
            Some(Op::Branch) => self.go_to(frame, label, inst.word(1)?)?,
            Some(Op::BranchConditional) => {
                let (condition, labels) = (self.boolean(inst.word(1)?)?, [inst.word(2)?, inst.word(3)?]);
                if let Some(known) = self.b.as_constant(condition).or((labels[0] == labels[1]).then_some(1)) {
                    return self.go_to(frame, label, labels[usize::from(known == 0)]);
                }
                let mut blocks = [Block::ENTRY; 2];
                for (block, to) in blocks.iter_mut().zip(labels) {
                    let to = local_index(self.module, frame.function, to)?;
                    self.pass_phis(frame, label, to)?;
                    *block = self.block_of(frame, to);
                }
                self.b.branch(condition, blocks[0], blocks[1]);
            }
            Some(Op::Switch) => self.switch(frame, index, label, inst)?,
            Some(Op::Return | Op::Unreachable) => frame.pending = Some(frame.exit()),
            Some(Op::ReturnValue) => {
                self.spend_on(frame.result_type)?;
                frame.returned = Some(self.operand_of(inst.word(1)?, frame.result_type)?);
                frame.pending = Some(frame.exit());
            }
            Some(Op::Kill | Op::TerminateInvocation) => {
                self.require_stage(Stage::Fragment)?;
                self.b.discard();
            }
            Some(op @ (Op::IgnoreIntersectionKHR | Op::TerminateRayKHR)) => self.give_verdict(op)?,
            _ => return Err(unsupported!("this instruction")),
        }
        Ok(())
    }

    fn switch(&mut self, frame: &mut Frame<'a>, index: u32, label: Id, inst: Instruction<'a>) -> Result<()> {
        let (selector, default_label) = (self.scalar(inst.word(1)?)?, inst.word(2)?);
        ensure!(selector.scalar.is_integer(), "the selector is not an integer");
        self.spend(inst.rest(3).len() as u32)?;
        let mut cases = self.module.cases(inst).filter(|&(_, to)| to != default_label).peekable();
        let known = self.b.as_bits(selector);
        if known.is_some() || cases.peek().is_none() {
            let taken = cases.find(|&(literal, _)| Some(literal & selector.scalar.mask()) == known);
            return self.go_to(frame, label, taken.map_or(default_label, |(_, to)| to));
        }
        let (start, default) = (frame.cases.len(), local_index(self.module, frame.function, default_label)?);
        for (literal, to) in cases.chain([(0, default_label)]) {
            let to = local_index(self.module, frame.function, to)?;
            frame.cases.push((frame.targets[to as usize].position, to, literal));
        }
        frame.cases[start..].sort_unstable();
        ensure!(frame.cases[start].0 > frame.targets[index as usize].position, "a case comes before its switch");
        // Each target with the end of its cases.
        let mut runs: SmallVec<[(u32, usize); 8]> = SmallVec::new();
        for run in frame.cases[start..].chunk_by(|first, second| first.1 == second.1) {
            runs.push((run[0].1, runs.last().map_or(start, |&(_, end)| end) + run.len()));
        }
        runs.iter().try_for_each(|&(to, _)| self.pass_phis(frame, label, to))?;
        let (mut first, mut test) = (start, None);
        for (turn, &(to, end)) in runs[..runs.len() - 1].iter().enumerate() {
            let next = if turn + 2 == runs.len() { self.block_of(frame, runs[turn + 1].0) } else { self.b.new_block() };
            let (is_default, block) = (to == default, self.block_of(frame, to));
            let cases = if is_default { end..frame.cases.len() } else { first..end };
            let guard = Guard { test: test.unwrap_or(block), selector, cases, is_default, next };
            if test.is_none() {
                self.test_case(&guard, &frame.cases, block);
            } else {
                let other = frame.targets[to as usize].guard.replace(frame.guards.len() as u32);
                ensure!(other.is_none(), "two switches share a case");
                frame.guards.push(guard);
            }
            (first, test) = (end, Some(next));
        }
        Ok(())
    }

    fn test_case(&mut self, guard: &Guard, cases: &[(u32, u32, u64)], case: Block) {
        let matches = cases[guard.cases.clone()].iter().fold(Value::ZERO, |any, &(.., literal)| {
            let selector = guard.selector;
            ir!(self.b, or(any, relate(Number::Unsigned, Relation::Eq, selector, num(selector.scalar, literal))))
        });
        let [hit, miss] = if guard.is_default { [guard.next, case] } else { [case, guard.next] };
        self.b.branch(matches, hit, miss);
    }
}
