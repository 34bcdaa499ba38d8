//! Copies a ray-tracing shader into the dispatch loop, cut at its calls.
//!
//! A call saves what is live and leaves. To resume, fibers come in at the start again and branch to the code after the
//! call, by way of the header of each loop around it, so that the control flow stays structured. Values that cross
//! blocks become variables, and the optimiser makes SSA of them again.

use super::frame::{CallSite, Frame};
use super::words::{Words, inputs};
use crate::emit::{Emitter, Values, Variable};
use crate::error::Result;
use crate::ir::{Address, Block, Call, Function, Input, Local, Op, Space, Terminator, Value, Width};
use crate::request::RayStage;

/// A program counter is a shader's id, and above it the number of the call to resume after, from 1.
pub const ID_BITS: u32 = 16;
pub const ID_MASK: u32 = (1 << ID_BITS) - 1;

/// A shader that is ready to be copied.
pub struct Resumable<'a> {
    /// Its index among the pipeline's sources, plus 1.
    pub id: u32,
    pub stage: RayStage,
    pub frame: Frame,
    function: &'a Function,
    /// What to add to its source positions.
    first_line: u32,
    /// What to add to the numbers of its constant tables.
    first_table: u32,
    /// The copies of the values that never change.
    invariants: Vec<Value>,
}

/// Why a shader stops running.
pub enum Exit<'a> {
    /// `resume` is the program counter to go on at.
    Call { call: Call, args: &'a [Value], resume: Value },
    /// With an any-hit shader's verdict.
    Return(Option<Value>),
}

/// What the dispatch loop gives a shader.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub counter: Value,
    /// The start of the running shader's frame.
    pub stack: Variable,
    pub inputs: Words,
    /// The result of the call that is resumed.
    pub answer: Value,
    /// Ends the open block.
    pub on_exit: &'a dyn Fn(&mut Emitter, RayStage, Exit<'_>),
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
        let frame = Frame::new(function)?;
        let first_table = tables.first().copied().unwrap_or(0);
        let mut this = Self { id, stage, frame, function, first_line, first_table, invariants: Vec::new() };
        let mut copies = vec![Value::ZERO; function.insts.len()];
        let is_wanted = |value: &Value| this.frame.is_invariant[value.index()] && this.frame.liveness.is_live(*value);
        for value in function.values().filter(is_wanted) {
            let args: Values = function.args(value).iter().map(|arg| copies[arg.index()]).collect();
            copies[value.index()] = match function[value].op {
                Op::Input(Input::Ray(word)) => launch_id[usize::from(word) - inputs::LAUNCH_ID as usize],
                _ => this.copy(b, value, &args),
            };
        }
        this.invariants = copies;
        Ok(this)
    }

    pub fn traces(&self) -> bool {
        self.frame.calls.iter().any(|site| self.function[site.call].op == Op::Call(Call::Trace))
    }

    /// Makes the instruction of `value` again, with new arguments.
    fn copy(&self, b: &mut Emitter, value: Value, args: &[Value]) -> Value {
        let mut inst = self.function[value];
        b.exact = inst.exact;
        b.line = if inst.line == 0 { 0 } else { inst.line + self.first_line };
        if inst.op == Op::LoadTable {
            inst.imm += self.first_table;
        }
        if inst.op == Op::Part { args[0].part(inst.imm) } else { b.repeat(&inst, args) }
    }

    /// Runs the shader from where `host.counter` says, in the open block.
    pub fn emit(&self, b: &mut Emitter, host: Host<'_>) {
        let function = self.function;
        let calls = &self.frame.calls;
        let resumed = if calls.is_empty() { Value::ZERO } else { b.shr_imm(host.counter, ID_BITS) };
        // When a shader resumes, the stack pointer is still at the end of its frame.
        let base = ir!(b, isub(get(host.stack), select(resumed, int(self.frame.bytes), Value::ZERO)));
        let mut copier = Copier {
            shader: self,
            host,
            base,
            resume: b.variable(resumed),
            variables: b.new_local(2 * function.insts.len() as u32),
            copies: self.invariants.clone(),
            blocks: function.block_ids().map(|_| b.new_block()).collect(),
            resumptions: calls.iter().map(|_| b.new_block()).collect(),
        };
        copier.begin(b);
        for block in function.block_ids() {
            copier.block(b, block);
        }
        b.exact = false;
        b.line = 0;
    }
}

/// Runs the one of `shaders` that the host's counter names, by a binary search. They are in the order of their ids.
pub fn emit_one_of(b: &mut Emitter, shaders: &[&Resumable<'_>], host: Host<'_>) {
    debug_assert!(!shaders.is_empty() && shaders.is_sorted_by_key(|shader| shader.id));
    let (lower, upper) = shaders.split_at(shaders.len() / 2);
    if lower.is_empty() {
        return upper[0].emit(b, host);
    }
    let lower_block = b.new_block();
    let upper_block = b.new_block();
    let is_lower = ir!(b, ult(and_imm(host.counter, ID_MASK), int(upper[0].id)));
    b.branch(is_lower, lower_block, upper_block);
    b.enter(lower_block);
    emit_one_of(b, lower, host);
    b.enter(upper_block);
    emit_one_of(b, upper, host);
}

/// The slot that carries a value between blocks.
fn own_slot(value: Value) -> u32 {
    2 * value.0
}

/// The slot that an edge leaves a phi's argument in. The phi's own may still be needed by another phi of that edge.
fn phi_slot(phi: Value) -> u32 {
    2 * phi.0 + 1
}

struct Copier<'a> {
    shader: &'a Resumable<'a>,
    host: Host<'a>,
    /// The start of the frame.
    base: Value,
    /// The call to resume after, or 0 once the shader runs.
    resume: Variable,
    /// See [`own_slot`] and [`phi_slot`].
    variables: Local,
    /// By value and by block of the shader.
    copies: Vec<Value>,
    blocks: Vec<Block>,
    /// For each call, the block that goes on after it.
    resumptions: Vec<Block>,
}

impl Copier<'_> {
    fn width(&self, value: Value) -> Width {
        self.shader.function[value].width
    }

    fn lookup(&self, b: &mut Emitter, value: Value) -> Value {
        if self.shader.frame.needs_variable[value.index()] {
            return b.load_local(self.variables, own_slot(value), self.width(value));
        }
        self.copies[value.index()]
    }

    fn lookup_args(&self, b: &mut Emitter, value: Value) -> Values {
        self.shader.function.args(value).iter().map(|&arg| self.lookup(b, arg)).collect()
    }

    fn define(&mut self, b: &mut Emitter, value: Value, copy: Value) {
        self.copies[value.index()] = copy;
        if self.shader.frame.needs_variable[value.index()] {
            b.store_local(self.variables, own_slot(value), copy);
        }
    }

    fn begin(&mut self, b: &mut Emitter) {
        let Resumable { function, frame, .. } = self.shader;
        // Otherwise a variable would seem to carry its value round the dispatch loop.
        for value in function.values() {
            let width = self.width(value);
            if frame.needs_variable[value.index()] {
                let undefined = b.undefined(width);
                b.store_local(self.variables, own_slot(value), undefined);
            }
            if function[value].op == Op::Phi {
                let undefined = b.undefined(width);
                b.store_local(self.variables, phi_slot(value), undefined);
            }
        }
        self.route(b, None);
        for value in function.values().filter(|&value| !frame.is_invariant[value.index()]) {
            if let Op::Input(Input::Ray(word)) = function[value].op {
                let read = b.read(self.host.inputs, word.into());
                // Every private address gets the frame's base added, and the payload's already has its owner's.
                let input = if u32::from(word) == inputs::PAYLOAD { b.isub(read, self.base) } else { read };
                self.define(b, value, input);
            }
        }
    }

    /// Sends the fibers that resume within a loop, or anywhere, on their way. The others go on.
    fn route(&self, b: &mut Emitter, header: Option<Block>) {
        let Resumable { function, frame, .. } = self.shader;
        // Each block to go to, with the last call that it leads to.
        let mut ways: Vec<(Block, u32)> = Vec::new();
        for (index, &CallSite { call, .. }) in frame.calls.iter().enumerate() {
            let block = function[call].block;
            if header.is_some_and(|header| !function.loop_contains(header, block)) {
                continue;
            }
            // The way to a call within inner loops leads to the header of the outermost of them.
            let loops = std::iter::successors(function[block].innermost_loop, |&inner| function.parent_loop(inner));
            let next = loops.take_while(|&inner| Some(inner) != header).last();
            let target = next.map_or(self.resumptions[index], |inner| self.blocks[inner.index()]);
            ways.pop_if(|(earlier, _)| *earlier == target);
            ways.push((target, index as u32 + 1));
        }
        let Some((&(last, _), earlier)) = ways.split_last() else { return };
        let resume = b.get(self.resume);
        let mut test = b.new_block();
        let running = b.new_block();
        b.branch(resume, test, running);
        for &(target, highest) in earlier {
            let next = b.new_block();
            b.enter(test);
            ir!(b, branch(uge(int(highest), resume), target, next));
            test = next;
        }
        b.enter(test);
        b.jump(last);
        b.enter(running);
    }

    fn block(&mut self, b: &mut Emitter, block: Block) {
        let Resumable { function, frame, .. } = self.shader;
        let data = &function[block];
        if block != Block::ENTRY {
            let is_reached = b.enter(self.blocks[block.index()]);
            if is_reached && data.latch.is_some() {
                self.route(b, Some(block));
            }
        }
        for value in data.values().filter(|&value| frame.liveness.is_live(value) && !frame.is_invariant[value.index()])
        {
            match function[value].op {
                Op::Call(call) => self.call(b, value, call),
                op if op.is_floating() || !b.is_open() => {}
                Op::Phi => {
                    let brought = b.load_local(self.variables, phi_slot(value), self.width(value));
                    self.define(b, value, brought);
                }
                _ => self.instruction(b, value),
            }
        }
        if b.is_open() {
            self.terminate(b, block);
        }
    }

    fn terminate(&self, b: &mut Emitter, block: Block) {
        let Resumable { function, frame, stage, .. } = self.shader;
        let data = &function[block];
        // Nothing that the branch leads to is live.
        if let Some(end) = frame.liveness.bypass[block.index()] {
            return b.jump(self.blocks[end.index()]);
        }
        for &target in data.terminator.successors() {
            for phi in function.phis(target).filter(|&phi| frame.liveness.is_live(phi)) {
                let arg = self.lookup(b, function.args(phi)[function.edge_index(block, target)]);
                b.store_local(self.variables, phi_slot(phi), arg);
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
                (self.host.on_exit)(b, *stage, Exit::Return(verdict));
            }
        }
    }

    fn instruction(&mut self, b: &mut Emitter, value: Value) {
        let function = self.shader.function;
        let mut args: Values = self.lookup_args(b, value);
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

    /// Saves what is live and leaves, and then begins the block that restores it.
    fn call(&mut self, b: &mut Emitter, value: Value, call: Call) {
        let Resumable { function, frame, id, stage, .. } = self.shader;
        let index = frame.calls_before(value.0);
        debug_assert!(frame.calls[index].call == value, "the frame lacks a call");
        let base = self.base;
        let in_frame = |offset: u32| Address::within(Space::Private, base, offset);
        let saved = frame.calls[index].saved.iter().zip((function.private_bytes..).step_by(4).map(in_frame));
        if b.is_open() {
            for (&live, address) in saved.clone() {
                let current = self.lookup(b, live);
                b.store(address, current);
            }
            let mut args: Values = self.lookup_args(b, value);
            if let Some(payload) = args.last_mut().filter(|_| call != Call::Report) {
                *payload = b.iadd(*payload, base);
            }
            ir!(b, set(self.host.stack, iadd_imm(base, frame.bytes)));
            let resume = b.int(id | (index as u32 + 1) << ID_BITS);
            (self.host.on_exit)(b, *stage, Exit::Call { call, args: &args, resume });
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
