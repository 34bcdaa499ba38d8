//! Functions and their blocks.
//!
//! Every call is inlined. A function's blocks are translated in structured order, so the IR's blocks are made in
//! program order too. Each phi becomes a variable that its predecessors store to, and so does a function's result. The
//! optimiser makes SSA of those again.
//!
//! A jump is held back until the next block begins. If it leads there and nothing else does, no IR block is made, so
//! straight-line code stays in one block across calls and constant branches.

mod switch;

use super::{Translator, WORDS_PER_STEP};
use crate::error::Result;
use crate::front::module::{ScannedBlock, ScannedFunction};
use crate::front::order::local_index;
use crate::front::reader::{Id, Instruction};
use crate::front::types::TypeId;
use crate::front::usage::Usage;
use crate::front::values::{Meaning, Operand};
use crate::ir::{Block, Local, Unroll, Value};
use neep_hw::Stage;
use smallvec::{SmallVec, smallvec};
use spirv::{LoopControl, Op};
use switch::Switches;

/// One of a function's blocks, or the place after its return.
#[derive(Clone, Copy, Default)]
struct Target {
    /// Made by the first real jump. A block that only its neighbour falls into goes on in the neighbour's IR block.
    block: Option<Block>,
    /// Holds its phis, or the function's result.
    arguments: Option<Local>,
    /// Its place in structured order.
    position: u32,
    /// If it is a case of a switch, the number of the test that stands before it.
    guard: Option<u32>,
}

/// One inlined call.
struct Activation<'a> {
    function: &'a ScannedFunction,
    /// One for each of the function's blocks, and a last one for its exit.
    targets: SmallVec<[Target; 8]>,
    /// Where the open IR block is to jump, unless that block turns out to come next.
    pending: Option<u32>,
    result_type: TypeId,
    /// What the open IR block returns.
    returned: Option<Operand>,
    switches: Switches,
}

impl Activation<'_> {
    fn exit(&self) -> u32 {
        self.targets.len() as u32 - 1
    }
}

impl<'a> Translator<'a> {
    /// Inlines a function whose parameters are defined, and gives the first of its result's scalars. If it never
    /// returns, no block is open afterwards.
    pub fn inline(&mut self, index: usize, result_type: TypeId) -> Result<u32> {
        let function = &self.module.functions[index];
        let positions = self.calls.enter(self.module, index)?;
        // A module does not state the line again after a call.
        let callers_line = self.b.line;
        self.spend(function.blocks.len() as u32)?;
        let mut call = Activation {
            function,
            targets: smallvec![Target::default(); function.blocks.len() + 1],
            pending: Some(0),
            result_type,
            returned: None,
            switches: Switches::default(),
        };
        for position in positions.clone() {
            call.targets[self.calls.block_at(position) as usize].position = position;
        }
        for position in positions {
            let index = self.calls.block_at(position);
            let block = &self.module.blocks[(function.blocks.start + index) as usize];
            if self.begin_block(&mut call, index, block)? {
                self.open_construct(&call, position, block)?;
                self.run_block(&mut call, index, block)?;
            }
        }
        self.calls.leave();
        self.b.line = callers_line;
        self.finish_call(&mut call)
    }

    /// Counts the selection or loop that a block is the header of, if any.
    fn open_construct(&mut self, call: &Activation<'_>, position: u32, block: &ScannedBlock) -> Result<()> {
        let Some(at) = block.merge else { return Ok(()) };
        let merge = Instruction::read(self.module.words, at)?;
        let index = local_index(self.module, call.function, merge.word(1)?)?;
        let end = call.targets[index as usize].position;
        self.calls.open_construct(position, end).map_err(|error| merge.blame(error))
    }

    /// The IR block of one of the function's blocks, made if need be.
    fn block_of(&mut self, call: &mut Activation<'_>, index: u32) -> Block {
        *call.targets[index as usize].block.get_or_insert_with(|| self.b.new_block())
    }

    /// Makes the pending jump.
    fn close_block(&mut self, call: &mut Activation<'_>) {
        let Some(index) = call.pending.take() else { return };
        if let Some(returned) = call.returned.take() {
            let result = &mut call.targets[index as usize].arguments;
            let local = *result.get_or_insert_with(|| self.b.new_local(returned.len));
            self.store_slots(local, 0, returned);
        }
        let target = self.block_of(call, index);
        self.b.jump(target);
    }

    /// Starts a block, unless nothing leads to it.
    fn begin_block(&mut self, call: &mut Activation<'_>, index: u32, scanned: &ScannedBlock) -> Result<bool> {
        let target = call.targets[index as usize];
        let is_jumped_to = target.block.is_some();
        if !is_jumped_to && call.pending != Some(index) {
            return Ok(false);
        }
        let merge = scanned.merge.map(|at| Instruction::read(self.module.words, at)).transpose()?;
        let loop_merge = merge.filter(|merge| merge.is(Op::LoopMerge));
        // A loop's header needs an IR block of its own, for the back edge that is yet to come.
        if !is_jumped_to && loop_merge.is_none() {
            call.pending = None;
            return Ok(true);
        }

        self.close_block(call);
        let block = self.block_of(call, index);
        if let Some(guard) = target.guard {
            call.switches.emit_guard(&mut self.b, guard, block);
        }
        let control = LoopControl::from_bits_truncate(loop_merge.and_then(|merge| merge.optional(3)).unwrap_or(0));
        if control.contains(LoopControl::UNROLL) {
            self.b.hint_loop(block, Unroll::Always);
        } else if control.contains(LoopControl::DONT_UNROLL) {
            self.b.hint_loop(block, Unroll::Never);
        }
        Ok(self.b.enter(block))
    }

    /// Joins the function's returns, and gives the first scalar of its result.
    fn finish_call(&mut self, call: &mut Activation<'_>) -> Result<u32> {
        let exit = call.exit();
        let first = self.values.mark() as u32;
        // If the open block holds the only return, the caller goes on in it and the result needs no variable.
        let falls_through = call.pending == Some(exit) && call.targets[exit as usize].block.is_none();
        if !falls_through {
            self.close_block(call);
            let Target { block, arguments, .. } = call.targets[exit as usize];
            let is_reached = block.is_some_and(|block| self.b.enter(block));
            if is_reached && let Some(local) = arguments {
                self.load_slots(local, Value::ZERO, 0, call.result_type)?;
                return Ok(first);
            }
        }
        if let Some(returned) = call.returned {
            return Ok(returned.first);
        }
        self.push_filler(call.result_type, true)?;
        Ok(first)
    }

    fn run_block(&mut self, call: &mut Activation<'a>, index: u32, block: &ScannedBlock) -> Result<()> {
        let mut at = block.body;
        let mut phi_slot = 0;
        while at != block.terminator {
            let inst = Instruction::read(self.module.words, at)?;
            let done = match inst.op() {
                Some(Op::FunctionCall) => {
                    let (callee, ty) = self.pass_parameters(inst).map_err(|error| inst.blame(error))?;
                    let first = self.inline(callee, ty)?;
                    // The callee never returns, so the rest of the block is dead.
                    if !self.b.is_open() {
                        return Ok(());
                    }
                    self.values.define(inst.word(2)?, ty, Meaning::Values(first))
                }
                Some(Op::Phi) => self.load_phi(inst, call.targets[index as usize].arguments, &mut phi_slot),
                Some(op) => self.translate(inst, op),
                None => Err(invalid!("the opcode is unknown")),
            };
            self.b.relaxed = false;
            let steps = 1 + (inst.end() - at) / WORDS_PER_STEP;
            done.and_then(|()| self.spend(steps)).map_err(|error| inst.blame(error))?;
            if !self.b.is_open() {
                return Ok(());
            }
            at = inst.end();
        }
        let inst = Instruction::read(self.module.words, at)?;
        self.terminate(call, index, block.label, inst).and_then(|()| self.spend(1)).map_err(|error| inst.blame(error))
    }

    /// Defines the callee's parameters, and gives its index and its result type.
    #[inline(never)]
    fn pass_parameters(&mut self, call: Instruction<'_>) -> Result<(usize, TypeId)> {
        let index = self.calls.check_call(self.module, call.word(3)?)?;
        let mut arguments = call.rest(4).iter();
        let header = self.module.instructions(self.module.functions[index].parameters..u32::MAX);
        for inst in header.take_while(|inst| !inst.is(Op::Label) && !inst.is(Op::FunctionEnd)) {
            self.spend(1)?;
            if inst.is(Op::FunctionParameter) {
                let &argument = arguments.next().ok_or_else(|| invalid!("an argument is missing"))?;
                let ty = self.result_type(inst)?;
                let definition = self.copy_of(argument)?;
                self.require_type(argument, definition.ty, ty)?;
                let meaning = self.qualified(inst.word(2)?, definition.meaning);
                self.values.define(inst.word(2)?, ty, meaning)?;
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
        let mut pointer = self.values.pointer(index);
        // The function does not write through this parameter, but its caller may.
        pointer.usage |= usage.without(Usage::NON_WRITABLE);
        self.keep_pointer(pointer)
    }

    /// A block's phis lie one after another in `arguments`. `slot` is where this one starts, and moves on to the next.
    #[inline(never)]
    fn load_phi(&mut self, inst: Instruction<'_>, arguments: Option<Local>, slot: &mut u32) -> Result<()> {
        let local = arguments.ok_or_else(|| invalid!("no branch leads to the phi"))?;
        let ty = self.result_type(inst)?;
        let first = self.values.mark();
        self.load_slots(local, Value::ZERO, *slot, ty)?;
        *slot = slot.saturating_add(self.types[ty].scalars);
        self.define_from(inst, first)
    }

    /// Stores what the phis of block `to` take from the block `from`. Nothing else reads those variables, so it does
    /// no harm if the branch then goes elsewhere.
    fn pass_phis(&mut self, call: &mut Activation<'_>, from: Id, to: u32) -> Result<()> {
        let block = self.module.blocks[(call.function.blocks.start + to) as usize];
        if block.phis_end == 0 {
            return Ok(());
        }
        self.spend((block.phis_end - block.body) / WORDS_PER_STEP)?;
        let mut operands: SmallVec<[Operand; 8]> = SmallVec::new();
        for phi in self.module.instructions(block.body..block.phis_end).filter(|inst| inst.is(Op::Phi)) {
            let pair = phi.rest(3).chunks_exact(2).find(|pair| pair[1] == from);
            let pair = pair.ok_or_else(|| invalid!("the phi has no value for block %{from}"));
            let operand = pair.and_then(|pair| self.operand_of(pair[0], self.result_type(phi)?));
            operands.push(operand.map_err(|error| phi.blame(error))?);
        }
        let slots = operands.iter().fold(0, |sum: u32, operand| sum.saturating_add(operand.len));
        self.spend(slots)?;
        let local = *call.targets[to as usize].arguments.get_or_insert_with(|| self.b.new_local(slots));
        let mut slot = 0;
        for operand in operands {
            self.store_slots(local, slot, operand);
            slot += operand.len;
        }
        Ok(())
    }

    /// Jumps to a label, once it is known that its block does not simply come next.
    fn go_to(&mut self, call: &mut Activation<'_>, from: Id, label: Id) -> Result<()> {
        let to = local_index(self.module, call.function, label)?;
        call.pending = Some(to);
        self.pass_phis(call, from, to)
    }

    fn branch(&mut self, call: &mut Activation<'_>, from: Id, inst: Instruction<'_>) -> Result<()> {
        let condition = self.boolean(inst.word(1)?)?;
        let if_true = inst.word(2)?;
        let if_false = inst.word(3)?;
        match self.b.as_constant(condition) {
            Some(0) => self.go_to(call, from, if_false),
            None if if_true != if_false => {
                let (test, swaps) = self.b.test_for(condition);
                let if_true = self.prepare_edge(call, from, if_true)?;
                let if_false = self.prepare_edge(call, from, if_false)?;
                let (first, second) = if swaps { (if_false, if_true) } else { (if_true, if_false) };
                self.b.branch_on(test, first, second);
                Ok(())
            }
            _ => self.go_to(call, from, if_true),
        }
    }

    /// Stores the phis of one of a branch's targets, and gives its IR block.
    fn prepare_edge(&mut self, call: &mut Activation<'_>, from: Id, label: Id) -> Result<Block> {
        let to = local_index(self.module, call.function, label)?;
        self.pass_phis(call, from, to)?;
        Ok(self.block_of(call, to))
    }

    #[inline(never)]
    fn terminate(&mut self, call: &mut Activation<'a>, index: u32, label: Id, inst: Instruction<'a>) -> Result<()> {
        match inst.op() {
            Some(Op::Branch) => self.go_to(call, label, inst.word(1)?)?,
            Some(Op::BranchConditional) => self.branch(call, label, inst)?,
            Some(Op::Switch) => self.switch(call, index, label, inst)?,
            Some(Op::Return | Op::Unreachable) => call.pending = Some(call.exit()),
            Some(Op::ReturnValue) => {
                self.spend_on(call.result_type)?;
                call.returned = Some(self.operand_of(inst.word(1)?, call.result_type)?);
                call.pending = Some(call.exit());
            }
            Some(Op::Kill | Op::TerminateInvocation) => {
                self.info.require_stage(Stage::Fragment)?;
                self.b.discard();
            }
            Some(op @ (Op::IgnoreIntersectionKHR | Op::TerminateRayKHR)) => self.give_verdict(op)?,
            _ => return Err(unsupported!("this instruction")),
        }
        Ok(())
    }
}
