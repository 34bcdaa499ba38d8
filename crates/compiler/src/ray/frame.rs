//! What a ray-tracing shader keeps on the stack while it calls another.
//!
//! A frame holds the shader's own private memory, then the values that are live across a call, and last where to
//! resume. The callee's frame follows it.

use super::words::given;
use crate::analysis::Liveness;
use crate::ir::{Access, Block, Function, Input, Op, Scope, Space, Value};

pub struct Frame {
    pub liveness: Liveness,
    /// In program order, each with the values that it saves.
    pub calls: Vec<(Value, Vec<Value>)>,
    /// The values that never change during a launch, which are computed ahead of all shaders.
    pub is_fixed: Vec<bool>,
    /// The values that are used outside their block, or after a call.
    pub travels: Vec<bool>,
    pub bytes: u32,
}

impl Frame {
    pub fn new(function: &Function) -> Self {
        let calls = function.values().filter(|&value| matches!(function[value].op, Op::Call(_)));
        let mut frame = Self {
            liveness: Liveness::new(function, &function.outputs),
            calls: calls.map(|call| (call, Vec::new())).collect(),
            is_fixed: Vec::with_capacity(function.insts.len()),
            travels: vec![false; function.insts.len()],
            bytes: function.private_bytes,
        };
        for value in function.values() {
            frame.is_fixed.push(frame.never_changes(function, value));
        }
        let mut visitors = vec![None; function.blocks.len()];
        for (value, block, place) in frame.uses(function) {
            frame.follow(function, value, (block, place), &mut visitors);
        }
        let most = frame.calls.iter().map(|(_, saved)| saved.len() as u32).max();
        frame.bytes += most.map_or(0, |saved| 4 * (saved + 1));
        frame
    }

    fn never_changes(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let is_safe_early = match inst.op {
            Op::Input(Input::Ray(word)) => return u32::from(word) >= given::LAUNCH_ID,
            Op::Input(_) => return true,
            Op::Load(memory) if memory.space == Space::Push => inst.arg(0) == Value::ZERO,
            Op::Load(memory) => memory.access.has(Access::SPECULATABLE),
            Op::Texture(texture) => texture.access.has(Access::SPECULATABLE),
            op => op != Op::LoadTable,
        };
        is_safe_early && inst.scope != Scope::Fiber && function.args(value).iter().all(|arg| self.is_fixed[arg.index()])
    }

    /// Each use of a value that may change, by value: its block, and the instruction that it comes before.
    fn uses(&self, function: &Function) -> Vec<(Value, Block, u32)> {
        let at_end = |value: Value, block: Block| (value, block, function[block].range.end);
        let last = Block(function.blocks.len() as u32 - 1);
        let mut uses: Vec<_> = function.outputs.iter().map(|&(_, value)| at_end(value, last)).collect();
        for block in function.block_ids() {
            let data = &function[block];
            for user in data.values().filter(|&value| self.liveness.is_live(value)) {
                uses.extend(function.args(user).iter().enumerate().map(|(index, &arg)| match function[user].op {
                    Op::Phi => at_end(arg, data.predecessors[index]),
                    _ => (arg, block, user.0),
                }));
            }
            uses.extend(data.terminator.condition().map(|condition| at_end(condition, block)));
        }
        uses.retain(|&(value, ..)| !self.is_fixed[value.index()] && self.liveness.is_live(value));
        uses.sort_unstable();
        uses
    }

    /// Walks back from a use to the definition, and has each call on the way save the value.
    fn follow(&mut self, function: &Function, value: Value, start: (Block, u32), visitors: &mut [Option<Value>]) {
        let (inst, mut pending) = (&function[value], vec![start]);
        while let Some((block, end)) = pending.pop() {
            let is_home = block == inst.block;
            let first = if is_home && !inst.op.is_floating() { value.0 + 1 } else { function[block].range.start };
            let [from, to] = [first, end].map(|place| self.calls.partition_point(|(call, _)| call.0 < place));
            for (_, saved) in &mut self.calls[from..to.max(from)] {
                saved.extend((saved.last() != Some(&value)).then_some(value));
            }
            self.travels[value.index()] |= !is_home || from < to;
            for &earlier in function[block].predecessors.iter().filter(|_| !is_home) {
                if visitors[earlier.index()].replace(value) != Some(value) {
                    pending.push((earlier, function[earlier].range.end));
                }
            }
        }
    }
}
