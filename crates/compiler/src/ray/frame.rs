//! What a ray-tracing shader keeps on the stack while it calls another.
//!
//! A frame holds the shader's own private memory, then the values that are live across a call, and last where to
//! resume. The callee's frame follows it.
//!
//! What is live across each call is found one value at a time, by walking back from each use to the definition. That is
//! the path exploration of Appel, "Modern Compiler Implementation", except that a walk ends as soon as no call can lie
//! behind it, and nothing is recorded but the calls.

use super::words::inputs;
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

/// A use of a value. They sort by value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    value: Value,
    block: Block,
    /// The number of the instruction that it comes before. At the end of the block, that is the next block's first.
    position: u32,
}

/// A trace, a callable call or a reported hit.
pub struct CallSite {
    pub call: Value,
    /// The values that are live across it.
    pub saved: Vec<Value>,
}

pub struct Frame {
    pub liveness: Liveness,
    /// In program order.
    pub calls: Vec<CallSite>,
    /// The values that never change during a launch, which are computed ahead of all shaders.
    pub is_invariant: Vec<bool>,
    /// The values that are used outside their block, or after a call.
    pub needs_variable: Vec<bool>,
    pub bytes: u32,
}

impl Frame {
    pub fn new(function: &Function) -> Result<Self> {
        let calls = function.values().filter(|&value| matches!(function[value].op, Op::Call(_)));
        let mut frame = Self {
            liveness: Liveness::new(function, &function.outputs),
            calls: calls.map(|call| CallSite { call, saved: Vec::new() }).collect(),
            is_invariant: Vec::with_capacity(function.insts.len()),
            needs_variable: vec![false; function.insts.len()],
            bytes: function.private_bytes,
        };
        for value in function.values() {
            frame.is_invariant.push(frame.never_changes(function, value));
        }
        let mut search = Search { visitors: vec![None; function.blocks.len()], ..Search::default() };
        for start in frame.uses(function) {
            frame.follow(function, start, &mut search);
            if search.saves > MAX_SAVES || search.visits > MAX_VISITS {
                let message = "too many values are live across the shader's traces and calls";
                return Err(Error::new(ErrorKind::Limit, message));
            }
        }
        if let Some(most_saved) = frame.calls.iter().map(|site| site.saved.len() as u32).max() {
            // One more dword says where to resume.
            frame.bytes += 4 * (most_saved + 1);
        }
        Ok(frame)
    }

    fn never_changes(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let is_safe_early = match inst.op {
            Op::Input(Input::Ray(word)) => return u32::from(word) >= inputs::LAUNCH_ID,
            Op::Input(_) => return true,
            Op::Load(memory) if memory.space == Space::Push => inst.arg(0) == Value::ZERO,
            Op::Load(memory) => memory.access.has(Access::SPECULATABLE),
            Op::Texture(texture) => texture.access.has(Access::SPECULATABLE),
            op => op != Op::LoadTable,
        };
        let is_uniform = inst.scope != Scope::Fiber;
        is_safe_early && is_uniform && function.args(value).iter().all(|arg| self.is_invariant[arg.index()])
    }

    /// The uses of the live values that may change. Those of one value are side by side.
    fn uses(&self, function: &Function) -> Vec<Use> {
        let at_end = |value: Value, block: Block| Use { value, block, position: function[block].range.end };
        let last = Block(function.blocks.len() as u32 - 1);
        let mut uses: Vec<Use> = function.outputs.iter().map(|&(_, value)| at_end(value, last)).collect();
        for block in function.block_ids() {
            let data = &function[block];
            for user in data.values().filter(|&value| self.liveness.is_live(value)) {
                for (index, &value) in function.args(user).iter().enumerate() {
                    uses.push(match function[user].op {
                        Op::Phi => at_end(value, data.predecessors[index]),
                        _ => Use { value, block, position: user.0 },
                    });
                }
            }
            if let Some(condition) = data.terminator.condition() {
                uses.push(at_end(condition, block));
            }
        }
        uses.retain(|it| !self.is_invariant[it.value.index()] && self.liveness.is_live(it.value));
        uses.sort_unstable();
        uses
    }

    /// How many calls come before an instruction.
    pub fn calls_before(&self, position: u32) -> usize {
        self.calls.partition_point(|site| site.call.0 < position)
    }

    /// Walks back from a use to the definition, and has each call on the way save the value.
    fn follow(&mut self, function: &Function, start: Use, search: &mut Search) {
        let value = start.value;
        let inst = &function[value];
        let mut pending = vec![start];
        while let Some(Use { block, position, .. }) = pending.pop() {
            search.visits += 1;
            let is_defining_block = block == inst.block;
            // A floating value, such as an input, is there from the start, wherever its instruction stands.
            let starts_here = is_defining_block && !inst.op.is_floating();
            let live_from = if starts_here { value.0 + 1 } else { function[block].range.start };
            let first_call = self.calls_before(live_from);
            let crossed = first_call..self.calls_before(position).max(first_call);
            self.needs_variable[value.index()] |= !is_defining_block || !crossed.is_empty();
            for site in &mut self.calls[crossed] {
                // The uses of one value are followed one after another, so a repeat can only be the last.
                if site.saved.last() != Some(&value) {
                    site.saved.push(value);
                    search.saves += 1;
                }
            }

            // Outside loops, the way back meets only calls that stand between the definition and here.
            let has_calls_behind = match function[block].innermost_loop {
                Some(_) => !self.calls.is_empty(),
                None => self.calls[..first_call].last().is_some_and(|site| inst.op.is_floating() || site.call > value),
            };
            if is_defining_block || !has_calls_behind {
                continue;
            }
            for &earlier in function[block].predecessors.iter() {
                if search.visitors[earlier.index()] != Some(value) {
                    search.visitors[earlier.index()] = Some(value);
                    pending.push(Use { value, block: earlier, position: function[earlier].range.end });
                }
            }
        }
    }
}
