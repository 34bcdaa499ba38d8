//! What a ray-tracing shader keeps on the stack while it calls another.
//!
//! A frame holds the shader's own private memory, then the values that are live across a call, and last where to
//! resume. The callee's frame follows it.

use super::words::given;
use crate::analysis::Liveness;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Access, Block, Function, Input, Op, Scope, Space, Value};

/// The most values that a shader's calls may save between them. Each costs a store and a load.
const MAX_SAVES: usize = 1 << 17;
/// The most blocks that the search for those values may visit, counted once for each value.
const MAX_VISITS: usize = 1 << 27;

#[derive(Default)]
struct Search {
    /// For each block, the latest value that was followed through it.
    visitors: Vec<Option<Value>>,
    visits: usize,
    saves: usize,
}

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
    pub fn new(function: &Function) -> Result<Self> {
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
        let mut search = Search { visitors: vec![None; function.blocks.len()], ..Search::default() };
        for (value, block, place) in frame.uses(function) {
            frame.follow(function, value, (block, place), &mut search);
            if search.saves > MAX_SAVES || search.visits > MAX_VISITS {
                let message = "too many values are live across the shader's traces and calls";
                return Err(Error::new(ErrorKind::Limit, message));
            }
        }
        let most = frame.calls.iter().map(|(_, saved)| saved.len() as u32).max();
        frame.bytes += most.map_or(0, |saved| 4 * (saved + 1));
        Ok(frame)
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
    fn follow(&mut self, function: &Function, value: Value, start: (Block, u32), search: &mut Search) {
        let (inst, mut pending) = (&function[value], vec![start]);
        while let Some((block, end)) = pending.pop() {
            let is_home = block == inst.block;
            let first = if is_home && !inst.op.is_floating() { value.0 + 1 } else { function[block].range.start };
            let [from, to] = [first, end].map(|place| self.calls.partition_point(|(call, _)| call.0 < place));
            for (_, saved) in &mut self.calls[from..to.max(from)] {
                if saved.last() != Some(&value) {
                    saved.push(value);
                    search.saves += 1;
                }
            }
            self.travels[value.index()] |= !is_home || from < to;
            search.visits += 1;
            // Outside loops, the way back meets only calls that stand between the definition and here.
            let has_calls_behind = match function[block].innermost_loop {
                Some(_) => !self.calls.is_empty(),
                None => self.calls[..from].last().is_some_and(|(call, _)| inst.op.is_floating() || *call > value),
            };
            for &earlier in function[block].predecessors.iter().filter(|_| !is_home && has_calls_behind) {
                if search.visitors[earlier.index()].replace(value) != Some(value) {
                    pending.push((earlier, function[earlier].range.end));
                }
            }
        }
    }
}
