//! Chooses the loops to unroll. A loop is unrolled completely or not at all.
//!
//! Trips are counted by running the loop's counters on constants until an exit is taken, and not by solving for an
//! induction variable. That covers floats, shifts and any other step, and is cheap because the limits are low. A loop
//! may have further exits that depend on data; they stay as branches in each copy.
//!
//! Inner loops are decided first, and count towards the loop around them at their unrolled size.

use crate::analysis::Liveness;
use crate::ir::{Block, Dominance, Function, Op, Scope, Space, Terminator, Test, Unroll, Value, evaluate};
use crate::rules::rule;
use smallvec::SmallVec;

/// The most trips of a loop to unroll, and the most instructions that it may become.
#[derive(Clone, Copy)]
struct Limits {
    trips: u32,
    size: u32,
}

/// For a loop that is unrolled for its own sake.
const USUAL: Limits = Limits { trips: 32, size: 832 };
/// Where unrolling may make an index constant: into a uniform buffer, or into an array.
const FOR_UNIFORM_INDEX: Limits = Limits { size: 2 * USUAL.size, ..USUAL };
const FOR_ARRAY_INDEX: Limits = Limits { size: 8 * 1024, ..USUAL };
/// Where the source asks for it.
const REQUESTED: Limits = Limits { trips: 1024, size: 32 * 1024 };
/// Copies of an inner loop gain nothing, so only an outer loop of one trip goes.
const AROUND_A_LOOP: Limits = Limits { trips: 1, size: u32::MAX };
/// Where the source forbids it. A loop that never repeats still goes.
const REFUSED: Limits = Limits { trips: 0, size: 0 };

/// The size in instructions past which unrolling grows no function.
const MAX_FUNCTION_SIZE: u32 = 128 * 1024;
/// How deep an exit test or an increment may be.
const MAX_EXPRESSION_DEPTH: u32 = 6;
/// How many blocks are followed from a branch to see whether it leaves the loop.
const MAX_EXIT_BLOCKS: usize = 4;

/// What is known of a loop, with the loops within it.
#[derive(Clone, Default)]
struct Body {
    /// In instructions.
    size: u32,
    /// It holds a loop that is not unrolled.
    keeps_a_loop: bool,
    /// It indexes what is cheaper at a constant place.
    indexes_uniforms: bool,
    indexes_arrays: bool,
    /// The blocks that every trip passes, and that may leave the loop.
    exits: SmallVec<[Block; 2]>,
}

impl Body {
    fn add_instruction(&mut self, function: &Function, value: Value) {
        let op = function[value].op;
        let is_dynamic = |index: usize| function[function.args(value)[index]].scope == Scope::Fiber;
        match op {
            Op::LoadIndexed | Op::StoreIndexed | Op::LoadTable => self.indexes_arrays |= is_dynamic(0),
            Op::Load(memory) if matches!(memory.space, Space::Uniform | Space::Push) => {
                self.indexes_uniforms |= is_dynamic(memory.base_len());
            }
            _ => {}
        }
        let makes_code = !op.is_floating() && !matches!(op, Op::Phi | Op::Part);
        self.size += u32::from(makes_code);
    }

    fn add_inner_loop(&mut self, inner: &Body) {
        self.size = self.size.saturating_add(inner.size);
        self.keeps_a_loop |= inner.keeps_a_loop;
        self.indexes_arrays |= inner.indexes_arrays;
    }

    fn limits(&self, hint: Unroll) -> Limits {
        match hint {
            Unroll::Never if rule("unroll-refused") => REFUSED,
            Unroll::Always if rule("unroll-requested") => REQUESTED,
            _ if self.keeps_a_loop && rule("unroll-not-around-a-loop") => AROUND_A_LOOP,
            _ if self.indexes_arrays && rule("unroll-for-array-index") => FOR_ARRAY_INDEX,
            _ if self.indexes_uniforms && rule("unroll-for-uniform-index") => FOR_UNIFORM_INDEX,
            _ => USUAL,
        }
    }
}

/// For the header of each loop to unroll, how often its back edge is taken at most.
pub fn choose(function: &Function, liveness: &Liveness) -> Vec<Option<u32>> {
    let mut trips = vec![None; function.blocks.len()];
    if function.blocks.iter().all(|data| data.latch.is_none()) {
        return trips;
    }
    let dominance = Dominance::new(function);
    let mut growth_left = MAX_FUNCTION_SIZE.saturating_sub(function.insts.len() as u32);
    let mut bodies = vec![Body::default(); function.blocks.len()];
    // Going backwards, a header comes after all the rest of its loop, inner loops included.
    for block in function.block_ids().rev() {
        let Some(header) = function[block].innermost_loop else { continue };
        let body = &mut bodies[header.index()];
        for value in function[block].values().filter(|&value| liveness.is_live(value)) {
            body.add_instruction(function, value);
        }
        if is_exit_of_every_trip(function, &dominance, header, block) {
            body.exits.push(block);
        }
        if block == header {
            let mut body = std::mem::take(body);
            trips[header.index()] = decide(function, header, &mut body, &mut growth_left);
            if let Some(parent) = function.parent_loop(header) {
                bodies[parent.index()].add_inner_loop(&body);
            }
        }
    }
    trips
}

/// The trips of a loop, if it is to be unrolled. `body` is left as the loop around it will see it.
fn decide(function: &Function, header: Block, body: &mut Body, growth_left: &mut u32) -> Option<u32> {
    let limits = body.limits(function[header].unroll);
    let counts = body.exits.iter().filter_map(|&exit| count_trips(function, header, exit, limits.trips));
    if let Some(trips) = counts.min() {
        let unrolled_size = body.size.saturating_mul(trips);
        let growth = unrolled_size.saturating_sub(body.size);
        if unrolled_size <= limits.size && growth <= *growth_left {
            *growth_left -= growth;
            body.size = unrolled_size;
            return Some(trips);
        }
    }
    body.keeps_a_loop = true;
    None
}

fn is_exit_of_every_trip(function: &Function, dominance: &Dominance, header: Block, block: Block) -> bool {
    let may_leave = function[block].terminator.successors().iter().any(|&target| leaves(function, header, target));
    may_leave && function[header].latch.is_some_and(|latch| dominance.holds(block, latch))
}

/// Whether fibers that go to `target` leave the loop, at once or after a few jumps, as from a block that only breaks.
fn leaves(function: &Function, header: Block, target: Block) -> bool {
    let next = |&block: &Block| match function[block].terminator {
        Terminator::Jump(to) if to > block => Some(to),
        _ => None,
    };
    let mut way = std::iter::successors(Some(target), next).take(MAX_EXIT_BLOCKS);
    way.any(|block| !function.loop_contains(header, block))
}

/// A phi of the loop's header, with its value in one trip.
#[derive(Clone, Copy)]
struct Counter {
    phi: Value,
    bits: u32,
}

/// Runs the loop's counters until `exit` leaves it, if that takes at most `limit` trips.
fn count_trips(function: &Function, header: Block, exit: Block, limit: u32) -> Option<u32> {
    let Terminator::Branch(Test::Each(condition), [if_true, if_false]) = function[exit].terminator else { return None };
    // Only the counters that the test reads are run, so that another phi with an unknown step does no harm.
    let as_counter = |phi: Value| {
        let &[initial, _] = function.args(phi) else { return None };
        let bits = function.constant(initial)?;
        depends_on(function, condition, phi, MAX_EXPRESSION_DEPTH).then_some(Counter { phi, bits })
    };
    let mut counters: SmallVec<[Counter; 8]> = function.phis(header).filter_map(as_counter).collect();
    for trips in 0..=limit {
        let holds = compute(function, condition, &counters, MAX_EXPRESSION_DEPTH)? != 0;
        if leaves(function, header, if holds { if_true } else { if_false }) {
            return Some(trips);
        }
        let step = |&Counter { phi, .. }: &Counter| {
            let from_latch = function[phi].arg(1);
            Some(Counter { phi, bits: compute(function, from_latch, &counters, MAX_EXPRESSION_DEPTH)? })
        };
        counters = counters.iter().map(step).collect::<Option<_>>()?;
    }
    None
}

fn depends_on(function: &Function, value: Value, phi: Value, depth: u32) -> bool {
    let goes_on = depth > 0 && function[value].op.is_alu();
    value == phi || (goes_on && function.args(value).iter().any(|&arg| depends_on(function, arg, phi, depth - 1)))
}

/// The bits of `value`, if constants and the counters decide them.
fn compute(function: &Function, value: Value, counters: &[Counter], depth: u32) -> Option<u32> {
    let inst = &function[value];
    match inst.op {
        Op::Const => Some(inst.imm),
        Op::Phi => counters.iter().find(|counter| counter.phi == value).map(|counter| counter.bits),
        op if op.is_alu() && depth > 0 => {
            let mut operands = [0; 3];
            for (operand, &arg) in operands.iter_mut().zip(function.args(value)) {
                *operand = compute(function, arg, counters, depth - 1)?;
            }
            evaluate(op, inst.width, function[inst.arg(0)].width, operands)
        }
        _ => None,
    }
}
