//! Chooses the loops to unroll. A loop is unrolled completely or not at all.
//!
//! Trips are counted by running the loop's counters on constants until an exit is taken, and not by solving for an
//! induction variable. That covers floats, shifts and any other step, and is cheap because the limits are low. A loop
//! may have further exits that depend on data; they stay as branches in each copy.
//!
//! Inner loops are decided first, and count towards the loop around them at their unrolled size.

use super::exits::{ExitTest, exit_tests, is_exit_of_every_trip};
use crate::analysis::Liveness;
use crate::ir::{Block, Dominance, Function, Op, Space, Unroll, Value, evaluate};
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
/// Where unrolling may make an index, or its step, constant. See [`Indexed`].
const FOR_UNIFORM_INDEX: Limits = Limits { size: 2 * USUAL.size, ..USUAL };
const FOR_SHARED_INDEX: Limits = Limits { size: 3 * USUAL.size, ..USUAL };
const FOR_ARRAY_INDEX: Limits = Limits { size: 8 * 1024, ..USUAL };
/// Where the source asks for it.
const REQUESTED: Limits = Limits { trips: 1024, size: 32 * 1024 };
/// Copies of an inner loop gain nothing, so only an outer loop of one trip goes, or of two if its counter is an index.
const AROUND_A_LOOP: Limits = Limits { trips: 1, size: u32::MAX };
const FOR_INDEX_AROUND_A_LOOP: Limits = Limits { trips: 2, size: 2 * USUAL.size };
/// Where the source forbids it. A loop that never repeats still goes.
const REFUSED: Limits = Limits { trips: 0, size: 0 };

/// The size in instructions past which unrolling grows no function.
const MAX_FUNCTION_SIZE: u32 = 128 * 1024;
/// A counter's start must be known to be below this, so that the steps are seen not to wrap.
const LARGEST_UNKNOWN_START: u32 = 1 << 15;
/// How deep an exit test or an increment may be.
const MAX_EXPRESSION_DEPTH: u32 = 6;
/// How far from an index its counters are looked for.
const MAX_INDEX_DEPTH: u32 = 7;

/// What is cheaper to access at a constant place.
#[derive(Clone, Copy)]
enum Indexed {
    Array,
    Uniforms,
    SharedMemory,
}

impl Indexed {
    /// What an instruction accesses, and its index.
    fn by(function: &Function, value: Value) -> Option<(Self, Value)> {
        let (kind, argument) = match function[value].op {
            Op::LoadIndexed | Op::StoreIndexed | Op::LoadTable => (Self::Array, 0),
            Op::Load(memory) if matches!(memory.space, Space::Uniform | Space::Push) => {
                (Self::Uniforms, memory.base_len())
            }
            Op::Load(memory) if memory.space == Space::Shared => (Self::SharedMemory, 0),
            _ => return None,
        };
        Some((kind, function.args(value)[argument]))
    }
}

/// What is known of a loop, with the loops within it.
#[derive(Clone, Default)]
struct Body {
    /// In instructions.
    size: u32,
    /// It holds a loop that is not unrolled.
    keeps_a_loop: bool,
    /// What its counters index, by [`Indexed`].
    indexes: [bool; 3],
    /// The blocks that every trip passes, and that may leave the loop.
    exits: SmallVec<[Block; 2]>,
}

impl Body {
    fn add_instruction(&mut self, function: &Function, value: Value) {
        let op = function[value].op;

        let makes_code = !op.is_floating() && !matches!(op, Op::Phi | Op::Part);
        self.size += u32::from(makes_code);
    }

    fn add_inner_loop(&mut self, inner: &Body) {
        self.size = self.size.saturating_add(inner.size);
        self.keeps_a_loop |= inner.keeps_a_loop;
    }

    fn indexes(&self, kind: Indexed) -> bool {
        self.indexes[kind as usize]
    }

    fn gains_from_two_copies(&self) -> bool {
        self.indexes.contains(&true) && 2 * self.size <= FOR_INDEX_AROUND_A_LOOP.size
    }

    fn limits(&self, hint: Unroll) -> Limits {
        match hint {
            Unroll::Never if rule("unroll-refused") => REFUSED,
            Unroll::Always if rule("unroll-requested") => REQUESTED,
            _ if self.keeps_a_loop && self.gains_from_two_copies() && rule("unroll-twice-around-a-loop") => {
                FOR_INDEX_AROUND_A_LOOP
            }
            _ if self.keeps_a_loop && rule("unroll-not-around-a-loop") => AROUND_A_LOOP,
            _ if self.indexes(Indexed::Array) && rule("unroll-for-array-index") => FOR_ARRAY_INDEX,
            _ if self.indexes(Indexed::SharedMemory) && rule("unroll-for-shared-index") => FOR_SHARED_INDEX,
            _ if self.indexes(Indexed::Uniforms) && rule("unroll-for-uniform-index") => FOR_UNIFORM_INDEX,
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
        for value in function[block].values().filter(|&value| liveness.is_live(value)) {
            bodies[header.index()].add_instruction(function, value);
            if let Some((kind, index)) = Indexed::by(function, value) {
                mark_indexing_loops(function, kind, index, &mut bodies, MAX_INDEX_DEPTH);
            }
        }
        let body = &mut bodies[header.index()];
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

/// Notes what is indexed, for each loop whose counters the `index` is made of.
fn mark_indexing_loops(function: &Function, kind: Indexed, index: Value, bodies: &mut [Body], depth: u32) {
    let inst = &function[index];
    let is_counter = inst.op == Op::Phi && function[inst.block].latch.is_some();
    bodies[inst.block.index()].indexes[kind as usize] |= is_counter;
    let sources = match inst.op {
        _ if depth == 0 => &[],
        // An inner loop may start from an outer one's counter, and one array may index another.
        Op::Phi | Op::LoadIndexed | Op::LoadTable => &function.args(index)[..1],
        op if op.is_alu() => function.args(index),
        _ => &[],
    };
    sources.iter().for_each(|&source| mark_indexing_loops(function, kind, source, bodies, depth - 1));
}

/// The trips of a loop, if it is to be unrolled. `body` is left as the loop around it will see it.
fn decide(function: &Function, header: Block, body: &mut Body, growth_left: &mut u32) -> Option<u32> {
    let limits = body.limits(function[header].unroll);
    let tests = body.exits.iter().flat_map(|&exit| exit_tests(function, header, exit));
    let counts = tests.filter_map(|test| count_trips(function, header, test, limits.trips));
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

/// A phi of the loop's header with its value in one trip, or the loop's end with the most that it can be.
#[derive(Clone, Copy)]
struct Counter {
    value: Value,
    bits: u32,
}

/// The most trips before `test` leaves the loop, if they are at most `limit` and all fibers make about as many.
///
/// A counter may start at a value of which only the range is known, as where a workgroup shares out some loads. The
/// ends of that range need not give the extremes, but a copy of the test stays wherever it does not fold.
fn count_trips(function: &Function, header: Block, test: ExitTest, limit: u32) -> Option<u32> {
    let from_least = run_counters(function, header, test, limit, Start::Least)?;
    let from_greatest = run_counters(function, header, test, limit, Start::Greatest)?;
    (from_least.abs_diff(from_greatest) <= 1).then_some(from_least.max(from_greatest))
}

/// The end of its range that a counter starts at, unless it starts at a constant.
#[derive(Clone, Copy)]
enum Start {
    Least,
    Greatest,
}

impl Start {
    fn of(self, function: &Function, initial: Value) -> Option<u32> {
        function.constant(initial).or_else(|| {
            let greatest = function[initial].bits;
            let is_bounded = greatest < LARGEST_UNKNOWN_START && rule("unroll-from-bounded-start");
            is_bounded.then_some(if matches!(self, Start::Least) { 0 } else { greatest })
        })
    }
}

fn run_counters(function: &Function, header: Block, test: ExitTest, limit: u32, start: Start) -> Option<u32> {
    let ExitTest { condition, leaves } = test;
    // Only the counters that the test reads are run, so that another phi with an unknown step does no harm.
    let as_counter = |phi: Value| {
        let &[initial, _] = function.args(phi) else { return None };
        if !depends_on(function, condition, phi, MAX_EXPRESSION_DEPTH) {
            return None;
        }
        Some(Counter { value: phi, bits: start.of(function, initial)? })
    };
    let mut counters: SmallVec<[Counter; 8]> = function.phis(header).filter_map(as_counter).collect();
    counters.extend(greatest_end(function, header, condition));
    for trips in 0..=limit {
        let holds = compute(function, condition, &counters, MAX_EXPRESSION_DEPTH)? != 0;
        if leaves[usize::from(holds)] {
            return Some(trips);
        }
        let step = |&Counter { value, .. }: &Counter| {
            let next = if function[value].op == Op::Phi { function[value].arg(1) } else { value };
            Some(Counter { value, bits: compute(function, next, &counters, MAX_EXPRESSION_DEPTH)? })
        };
        counters = counters.iter().map(step).collect::<Option<_>>()?;
    }
    None
}

/// The end that a test compares with, if that is the lesser of a constant and something unknown.
fn greatest_end(function: &Function, header: Block, condition: Value) -> Option<Counter> {
    let is_end = |&value: &Value| {
        matches!(function[value].op, Op::UMin | Op::SMin) && !function.loop_contains(header, function[value].block)
    };
    let is_comparison = matches!(function[condition].op, Op::Compare(..));
    let value = function.args(condition).iter().copied().find(is_end).filter(|_| is_comparison)?;
    let bits = function.constant(function[value].arg(1))?;
    rule("unroll-to-bounded-end").then_some(Counter { value, bits })
}

fn depends_on(function: &Function, value: Value, phi: Value, depth: u32) -> bool {
    let goes_on = depth > 0 && function[value].op.is_alu();
    value == phi || (goes_on && function.args(value).iter().any(|&arg| depends_on(function, arg, phi, depth - 1)))
}

/// The bits of `value`, if constants and the counters decide them.
fn compute(function: &Function, value: Value, counters: &[Counter], depth: u32) -> Option<u32> {
    if let Some(counter) = counters.iter().find(|counter| counter.value == value) {
        return Some(counter.bits);
    }
    let inst = &function[value];
    match inst.op {
        Op::Const => Some(inst.imm),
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
