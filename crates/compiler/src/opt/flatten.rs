//! Turns small branching regions into straight code, whose joins are selections.

use super::arrays::{Storage, local_of};
use super::edges::Edge;
use super::rebuild::Rebuild;
use crate::analysis::Liveness;
use crate::ir::{Access, Block, Function, Op, Scope, Space, Terminator, Test, Value};
use smallvec::SmallVec;

/// The most that a region may cost, in slots. A branch takes about 8, and stops the scheduler. One that is the same
/// for the whole draw does skip its arm, so is worth more.
const DIVERGENT_COST: u32 = 40;
const UNIFORM_COST: u32 = 16;
const FORBIDDEN: u32 = 1 << 10;

/// The tests that a fiber passes on its way from the start of the region, each with its outcome.
pub type Path = SmallVec<[(Value, bool); 2]>;

pub fn choose(function: &Function, liveness: &Liveness, storage: &[Storage]) -> Vec<bool> {
    // A killed fiber may run on as a helper only through code that cannot hang, fault or count it.
    let is_risky = |block: Block| {
        let mut values = function[block].values().filter(|&value| liveness.is_live(value));
        function[block].innermost_loop.is_some()
            || matches!(function[block].terminator, Terminator::Branch(test, _) if !matches!(test, Test::Each(_)))
            || values.any(|value| needs_real_fiber(function, value))
    };
    let discards = function.blocks.iter().any(|data| data.terminator == Terminator::Discard);
    let last_risky = function.block_ids().rev().filter(|_| discards).find(|&block| is_risky(block));
    let mut cost_before = vec![0u64];
    for block in function.block_ids() {
        let data = &function[block];
        let live = data.values().filter(|&value| liveness.is_live(value));
        let own = match data.terminator {
            _ if data.latch.is_some() => FORBIDDEN,
            Terminator::Discard if last_risky >= Some(block) => FORBIDDEN,
            Terminator::Branch(Test::Each(_), _) | Terminator::Jump(_) | Terminator::Discard => 0,
            _ => FORBIDDEN,
        };
        cost_before.push(live.fold(cost_before[block.index()] + u64::from(own), |sum, value| {
            sum + u64::from(cost(function, value, storage))
        }));
    }
    let flattens = |block: Block| {
        let Terminator::Branch(Test::Each(condition), _) = function[block].terminator else { return false };
        let region = liveness.regions[block.index()];
        let limit = if function[condition].scope == Scope::Fiber { DIVERGENT_COST } else { UNIFORM_COST };
        region.is_closed(block)
            && function[block].latch.is_none()
            && region.end.0 - block.0 <= DIVERGENT_COST
            && cost_before[region.end.index()] - cost_before[block.index() + 1] <= limit.into()
    };
    function.block_ids().map(flattens).collect()
}

fn needs_real_fiber(function: &Function, value: Value) -> bool {
    let is_dynamic = |index: usize| function[function.args(value)[index]].scope == Scope::Fiber;
    match function[value].op {
        Op::Load(memory) => match memory.space {
            Space::Uniform | Space::Buffer | Space::Push => is_dynamic(0),
            _ => true,
        },
        Op::Texture(_) => is_dynamic(0) || is_dynamic(1),
        Op::ImageLoad(_) | Op::ImageSize(_) | Op::BufferSize { .. } => is_dynamic(0),
        Op::LoadIndexed | Op::StoreIndexed | Op::LoadTable => true,
        op => op.is_convergent(),
    }
}

/// The slots that an instruction takes if it runs for fibers that do not need it.
fn cost(function: &Function, value: Value, storage: &[Storage]) -> u32 {
    let inst = &function[value];
    match inst.op {
        // A join selects only among variables. Any other store would happen for every fiber.
        Op::StoreLocal if matches!(storage[local_of(function, inst.imm)], Storage::Private | Storage::Undecided) => {
            FORBIDDEN
        }
        _ if inst.scope != Scope::Fiber => 0,
        Op::Input(_) | Op::Part | Op::LoadLocal | Op::StoreLocal | Op::FNeg | Op::FAbs | Op::FSat => 0,
        Op::Phi | Op::Demote | Op::Interpolate(_) | Op::Flat(_) => 1,
        Op::Load(memory) if memory.space == Space::Uniform && memory.access.has(Access::SPECULATABLE) => {
            if function[inst.arg(0)].scope == Scope::Constant { 3 } else { FORBIDDEN }
        }
        Op::IMul => 3,
        Op::UDiv | Op::UMulHigh => 20,
        op if op.is_special_function() => 3,
        op if op.is_alu() => 1,
        _ => FORBIDDEN,
    }
}

impl Rebuild<'_> {
    /// A boolean that holds for the fibers that take `path`.
    pub(super) fn takes(&mut self, path: &[(Value, bool)]) -> Value {
        path.iter().fold(Value::ONE, |all, &(test, outcome)| {
            let passes = if outcome { self.new.not_equal(test, Value::ZERO) } else { self.new.logical_not(test) };
            self.new.and(all, passes)
        })
    }

    /// Joins the edges into `block` by selections. Later edges part from each other later, so they are joined first.
    pub(super) fn join_flat(&mut self, block: Block, mut edges: Vec<Edge>) -> Option<Edge> {
        let mut joined = edges.pop()?;
        while !edges.is_empty() {
            let shared = |edge: &Edge| edge.path.iter().zip(&joined.path).take_while(|(a, b)| a == b).count();
            let nearest = (0..edges.len()).max_by_key(|&index| shared(&edges[index]))?;
            let common = shared(&edges[nearest]);
            let other = edges.remove(nearest);
            let (own_rest, other_rest) = (&joined.path[common..], &other.path[common..]);
            let (test, other_passes) = match (other_rest, own_rest) {
                (&[step], _) => step,
                (_, &[(test, outcome)]) => (test, !outcome),
                _ => (self.takes(other_rest), true),
            };
            let mut path = Path::from_slice(&joined.path[..common]);
            if !matches!((other_rest, own_rest), ([first], [second]) if first.0 == second.0) {
                let (first, second) = (self.takes(other_rest), self.takes(own_rest));
                path.push((self.new.or(first, second), true));
            }
            let edges = if other_passes { [other, joined] } else { [joined, other] };
            let args = self.join(block, &edges, |new, values| new.select(test, values[0], values[1]));
            joined = Edge { state: self.state.take(), args, path };
        }
        self.state.restore(joined.state);
        Some(joined)
    }
}
