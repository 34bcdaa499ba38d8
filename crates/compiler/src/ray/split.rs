//! Copies a ray-tracing shader into the dispatch loop, cut at its calls.
//!
//! A call saves what is live and leaves. To resume, fibers come in at the start again and branch to the code after the
//! call, by way of the header of each loop around it, so that the control flow stays structured. Values that cross
//! blocks become variables, and the optimiser makes SSA of them again.

use super::frame::Frame;
use super::words::{Words, given};
use crate::emit::{Emitter, Values, Variable};
use crate::error::Result;
use crate::ir::{Address, Block, Call, Function, Input, Local, Op, Space, Terminator, Value, Width};
use crate::request::RayStage;

/// A program counter is a shader's id, and above it the number of the call to resume after, from 1.
pub const ID_BITS: u32 = 16;

pub struct Resumable<'a> {
    pub id: u32,
    pub stage: RayStage,
    pub frame: Frame,
    function: &'a Function,
    /// What to add to its source positions.
    first_line: u32,
    first_table: u32,
    /// The copies of the values that never change.
    fixed: Vec<Value>,
}

/// Why a shader stops running.
pub enum Departure<'a> {
    /// With the call's arguments, and the program counter to go on at.
    Call(Call, &'a [Value], Value),
    /// With an any-hit shader's verdict.
    Return(Option<Value>),
}

/// What the dispatch loop gives a shader.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub counter: Value,
    /// The start of the running shader's frame.
    pub stack: Variable,
    pub given: Words,
    /// The result of the call that is resumed.
    pub answer: Value,
    /// Ends the open block.
    pub depart: &'a dyn Fn(&mut Emitter, RayStage, Departure<'_>),
}

impl<'a> Resumable<'a> {
    /// Emits the values that never change.
    pub fn new(
        b: &mut Emitter,
        id: u32,
        stage: RayStage,
        function: &'a Function,
        first_line: u32,
        launch_id: [Value; 3],
    ) -> Result<Self> {
        let tables: Vec<u32> = function.tables.iter().map(|entries| b.table(entries.clone())).collect();
        let (frame, first_table) = (Frame::new(function)?, tables.first().copied().unwrap_or(0));
        let mut this = Self { id, stage, frame, function, first_line, first_table, fixed: Vec::new() };
        let mut copies = vec![Value::ZERO; function.insts.len()];
        for value in function.values().filter(|&it| this.frame.is_fixed[it.index()] && this.frame.liveness.is_live(it))
        {
            let args: Values = function.args(value).iter().map(|arg| copies[arg.index()]).collect();
            copies[value.index()] = match function[value].op {
                Op::Input(Input::Ray(word)) => launch_id[usize::from(word) - given::LAUNCH_ID as usize],
                _ => this.copy(b, value, &args),
            };
        }
        this.fixed = copies;
        Ok(this)
    }

    pub fn traces(&self) -> bool {
        self.frame.calls.iter().any(|&(call, _)| self.function[call].op == Op::Call(Call::Trace))
    }

    fn copy(&self, b: &mut Emitter, value: Value, args: &[Value]) -> Value {
        let mut inst = self.function[value];
        (b.exact, b.line) = (inst.exact, if inst.line == 0 { 0 } else { inst.line + self.first_line });
        inst.imm += if inst.op == Op::LoadTable { self.first_table } else { 0 };
        if inst.op == Op::Part { args[0].part(inst.imm) } else { b.repeat(&inst, args) }
    }

    /// Runs the shader from where `host.counter` says, in the open block.
    pub fn emit(&self, b: &mut Emitter, host: Host<'_>) {
        let (function, calls) = (self.function, &self.frame.calls);
        let resumed = if calls.is_empty() { Value::ZERO } else { b.shr_imm(host.counter, ID_BITS) };
        let base = ir!(b, isub(get(host.stack), select(resumed, int(self.frame.bytes), Value::ZERO)));
        let mut copier = Copier {
            shader: self,
            host,
            base,
            resume: b.variable(resumed),
            variables: b.new_local(2 * function.insts.len() as u32),
            copies: self.fixed.clone(),
            blocks: function.block_ids().map(|_| b.new_block()).collect(),
            resumptions: calls.iter().map(|_| b.new_block()).collect(),
        };
        copier.begin(b);
        function.block_ids().for_each(|block| copier.block(b, block));
        (b.exact, b.line) = (false, 0);
    }
}

struct Copier<'a> {
    shader: &'a Resumable<'a>,
    host: Host<'a>,
    /// The start of the frame.
    base: Value,
    /// The call to resume after, or 0 once the shader runs.
    resume: Variable,
    /// Two slots for each value: itself, and for a phi what the edge brings.
    variables: Local,
    copies: Vec<Value>,
    blocks: Vec<Block>,
    resumptions: Vec<Block>,
}

impl Copier<'_> {
    fn width(&self, value: Value) -> Width {
        self.shader.function[value].width
    }

    fn lookup(&self, b: &mut Emitter, value: Value) -> Value {
        match self.shader.frame.travels[value.index()] {
            true => b.load_local(self.variables, 2 * value.0, self.width(value)),
            false => self.copies[value.index()],
        }
    }

    fn define(&mut self, b: &mut Emitter, value: Value, copy: Value) {
        self.copies[value.index()] = copy;
        if self.shader.frame.travels[value.index()] {
            b.store_local(self.variables, 2 * value.0, copy);
        }
    }

    fn begin(&mut self, b: &mut Emitter) {
        let Resumable { function, frame, .. } = self.shader;
        // Otherwise a variable would seem to carry its value round the dispatch loop.
        for value in function.values() {
            let slots = [frame.travels[value.index()], function[value].op == Op::Phi];
            for slot in (0..2).filter(|&slot| slots[slot as usize]) {
                ir!(b, store_local(self.variables, 2 * value.0 + slot, undefined(self.width(value))));
            }
        }
        self.route(b, None);
        for value in function.values().filter(|&value| !frame.is_fixed[value.index()]) {
            if let Op::Input(Input::Ray(word)) = function[value].op {
                let read = b.read(self.host.given, word.into());
                let given = if u32::from(word) == given::PAYLOAD { b.isub(read, self.base) } else { read };
                self.define(b, value, given);
            }
        }
    }

    /// Sends the fibers that resume within a loop, or anywhere, on their way. The others go on.
    fn route(&self, b: &mut Emitter, header: Option<Block>) {
        let Resumable { function, frame, .. } = self.shader;
        // Each block to go to, with the last call that it leads to.
        let mut ways: Vec<(Block, u32)> = Vec::new();
        for (index, &(call, _)) in frame.calls.iter().enumerate() {
            let block = function[call].block;
            if header.is_some_and(|header| !function.loop_contains(header, block)) {
                continue;
            }
            let loops = std::iter::successors(function[block].innermost_loop, |&inner| function.parent_loop(inner));
            let next = loops.take_while(|&inner| Some(inner) != header).last();
            let target = next.map_or(self.resumptions[index], |inner| self.blocks[inner.index()]);
            ways.pop_if(|(earlier, _)| *earlier == target);
            ways.push((target, index as u32 + 1));
        }
        let Some((&(last, _), earlier)) = ways.split_last() else { return };
        let (resume, mut test, running) = (b.get(self.resume), b.new_block(), b.new_block());
        b.branch(resume, test, running);
        for &(target, highest) in earlier {
            let next = b.new_block();
            b.enter(std::mem::replace(&mut test, next));
            ir!(b, branch(uge(int(highest), resume), target, next));
        }
        b.enter(test);
        b.jump(last);
        b.enter(running);
    }

    fn block(&mut self, b: &mut Emitter, block: Block) {
        let Resumable { function, frame, stage, .. } = self.shader;
        let (data, bypass) = (&function[block], frame.liveness.bypass[block.index()]);
        if block != Block::ENTRY && b.enter(self.blocks[block.index()]) && data.latch.is_some() {
            self.route(b, Some(block));
        }
        for value in data.values().filter(|&value| frame.liveness.is_live(value) && !frame.is_fixed[value.index()]) {
            match function[value].op {
                Op::Call(call) => self.call(b, value, call),
                op if op.is_floating() || !b.is_open() => {}
                Op::Phi => {
                    let brought = b.load_local(self.variables, 2 * value.0 + 1, self.width(value));
                    self.define(b, value, brought);
                }
                _ => self.instruction(b, value),
            }
        }
        if !b.is_open() {
            return;
        } else if let Some(end) = bypass {
            return b.jump(self.blocks[end.index()]);
        }
        for &target in data.terminator.successors() {
            for phi in function.phis(target).filter(|&phi| frame.liveness.is_live(phi)) {
                let arg = self.lookup(b, function.args(phi)[function.edge_index(block, target)]);
                b.store_local(self.variables, 2 * phi.0 + 1, arg);
            }
        }
        match data.terminator {
            Terminator::Jump(target) => b.jump(self.blocks[target.index()]),
            Terminator::Branch(test, [first, second]) => {
                let test = test.map(|condition| self.lookup(b, condition));
                b.branch_on(test, self.blocks[first.index()], self.blocks[second.index()]);
            }
            Terminator::Discard | Terminator::Return => {
                let verdict = function.outputs.first().map(|&(_, value)| self.lookup(b, value));
                b.set(self.host.stack, self.base);
                (self.host.depart)(b, *stage, Departure::Return(verdict));
            }
        }
    }

    fn instruction(&mut self, b: &mut Emitter, value: Value) {
        let function = self.shader.function;
        let mut args: Values = function.args(value).iter().map(|&arg| self.lookup(b, arg)).collect();
        match function[value].op {
            Op::Load(memory) | Op::Store(memory) if memory.space == Space::Private => {
                args[0] = b.iadd(args[0], self.base)
            }
            Op::Part => args[0] = self.copies[function[value].arg(0).index()],
            _ => {}
        }
        let copy = self.shader.copy(b, value, &args);
        self.define(b, value, copy);
    }

    fn call(&mut self, b: &mut Emitter, value: Value, call: Call) {
        let Resumable { function, frame, id, stage, .. } = self.shader;
        let (index, base) = (frame.calls.partition_point(|&(other, _)| other < value), self.base);
        let in_frame = |offset: u32| Address::within(Space::Private, base, offset);
        let saved = frame.calls[index].1.iter().zip((function.private_bytes..).step_by(4).map(in_frame));
        if b.is_open() {
            saved.clone().for_each(|(&live, address)| ir!(b, store(address, self.lookup(b, live))));
            let mut args: Values = function.args(value).iter().map(|&arg| self.lookup(b, arg)).collect();
            if let Some(payload) = args.last_mut().filter(|_| call != Call::Report) {
                *payload = b.iadd(*payload, base);
            }
            ir!(b, set(self.host.stack, iadd_imm(base, frame.bytes)));
            let counter = b.int(id | (index as u32 + 1) << ID_BITS);
            (self.host.depart)(b, *stage, Departure::Call(call, &args, counter));
        }
        if b.enter(self.resumptions[index]) {
            b.set(self.resume, Value::ZERO);
            for (&live, address) in saved {
                let restored = b.load(address, self.width(live));
                self.define(b, live, restored);
            }
            self.define(b, value, self.host.answer);
        }
    }
}
