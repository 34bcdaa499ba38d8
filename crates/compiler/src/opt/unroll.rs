//! Chooses the loops to unroll.

use crate::analysis::Liveness;
use crate::ir::{Block, Dominance, Function, Op, Scope, Space, Terminator, Test, Unroll, Value, evaluate};
use smallvec::SmallVec;

/// The most iterations and instructions of a loop that is unrolled for its own sake.
const TRIPS: u32 = 32;
const SIZE: u32 = 832;
/// The most instructions where unrolling may make an index constant: into a uniform buffer, or into an array.
const UNIFORM_INDEX_SIZE: u32 = 2 * SIZE;
const ARRAY_INDEX_SIZE: u32 = 8 * 1024;
/// The limits where the source asks for it.
const REQUESTED_TRIPS: u32 = 1024;
const REQUESTED_SIZE: u32 = 32 * 1024;
/// The most instructions that one round may add to a function, and the size past which it adds none.
const GROWTH: u32 = 128 * 1024;
/// How deep an exit test or an increment may be.
const DEPTH: u32 = 6;

#[derive(Clone, Copy, Default)]
struct Body {
    size: u32,
    keeps_a_loop: bool,
    /// It indexes what is cheaper at a constant place.
    indexes_uniforms: bool,
    indexes_arrays: bool,
}

/// For the header of each loop to unroll, how often its back edge is taken at most.
pub fn choose(function: &Function, liveness: &Liveness) -> Vec<Option<u32>> {
    let mut trips = vec![None; function.blocks.len()];
    if function.blocks.iter().all(|data| data.latch.is_none()) {
        return trips;
    }
    let dominance = Dominance::new(function);
    let mut room = GROWTH.saturating_sub(function.insts.len() as u32);
    let mut bodies = vec![Body::default(); function.blocks.len()];
    let mut exits: Vec<SmallVec<[Block; 2]>> = vec![SmallVec::new(); function.blocks.len()];
    for block in function.block_ids().rev() {
        let data = &function[block];
        let Some(header) = data.innermost_loop else { continue };
        let body = &mut bodies[header.index()];
        for value in data.values().filter(|&value| liveness.is_live(value)) {
            body.size += weight(function[value].op);
            if is_dynamic_index(function, value) {
                *if matches!(function[value].op, Op::Load(_)) {
                    &mut body.indexes_uniforms
                } else {
                    &mut body.indexes_arrays
                } = true;
            }
        }
        if data.terminator.successors().iter().any(|&target| leaves(function, header, target))
            && function[header].latch.is_some_and(|latch| dominance.holds(block, latch))
        {
            exits[header.index()].push(block);
        }
        if block != header {
            continue;
        }
        let mut body = *body;
        let (most_trips, most_size) = match data.unroll {
            Unroll::Never => (0, 0),
            Unroll::Always => (REQUESTED_TRIPS, REQUESTED_SIZE),
            Unroll::IfProfitable if body.keeps_a_loop => (1, u32::MAX),
            Unroll::IfProfitable if body.indexes_arrays => (TRIPS, ARRAY_INDEX_SIZE),
            Unroll::IfProfitable if body.indexes_uniforms => (TRIPS, UNIFORM_INDEX_SIZE),
            Unroll::IfProfitable => (TRIPS, SIZE),
        };
        let count =
            exits[header.index()].iter().filter_map(|&exit| trip_count(function, header, exit, most_trips)).min();
        match count.map(|count| (count, body.size.saturating_mul(count))) {
            Some((count, size)) if size <= most_size && size.saturating_sub(body.size) <= room => {
                room -= size.saturating_sub(body.size);
                (trips[header.index()], body.size) = (Some(count), size);
            }
            _ => body.keeps_a_loop = true,
        }
        if let Some(parent) = function.parent_loop(header) {
            let outer = &mut bodies[parent.index()];
            outer.size = outer.size.saturating_add(body.size);
            outer.keeps_a_loop |= body.keeps_a_loop;
            outer.indexes_arrays |= body.indexes_arrays;
        }
    }
    trips
}

/// Whether fibers that go to `target` leave the loop, at once or after a few jumps, as from a block that only breaks.
fn leaves(function: &Function, header: Block, target: Block) -> bool {
    let next = |&block: &Block| match function[block].terminator {
        Terminator::Jump(to) if to > block => Some(to),
        _ => None,
    };
    std::iter::successors(Some(target), next).take(4).any(|block| !function.loop_contains(header, block))
}

fn weight(op: Op) -> u32 {
    u32::from(!op.is_floating() && !matches!(op, Op::Phi | Op::Part))
}

fn is_dynamic_index(function: &Function, value: Value) -> bool {
    let index = match function[value].op {
        Op::LoadIndexed | Op::StoreIndexed | Op::LoadTable => 0,
        Op::Load(memory) if matches!(memory.space, Space::Uniform | Space::Push) => memory.base_len(),
        _ => return false,
    };
    function[function.args(value)[index]].scope == Scope::Fiber
}

/// Runs the loop's counters until `exit` leaves it.
fn trip_count(function: &Function, header: Block, exit: Block, limit: u32) -> Option<u32> {
    let Terminator::Branch(Test::Each(condition), targets) = function[exit].terminator else { return None };
    let mut counters: SmallVec<[(Value, u32); 8]> = SmallVec::new();
    for phi in function.phis(header).filter(|&phi| function.args(phi).len() == 2) {
        counters.extend(function.constant(function[phi].arg(0)).map(|initial| (phi, initial)));
    }
    counters.retain(|&mut (phi, _)| depends_on(function, condition, phi, DEPTH));
    for trips in 0..=limit {
        let target = targets[usize::from(compute(function, condition, &counters, DEPTH)? == 0)];
        if leaves(function, header, target) {
            return Some(trips);
        }
        let step = |&(phi, _): &(Value, u32)| Some((phi, compute(function, function[phi].arg(1), &counters, DEPTH)?));
        counters = counters.iter().map(step).collect::<Option<_>>()?;
    }
    None
}

fn depends_on(function: &Function, value: Value, phi: Value, depth: u32) -> bool {
    let goes_on = depth > 0 && function[value].op.is_alu();
    value == phi || (goes_on && function.args(value).iter().any(|&arg| depends_on(function, arg, phi, depth - 1)))
}

fn compute(function: &Function, value: Value, counters: &[(Value, u32)], depth: u32) -> Option<u32> {
    let inst = &function[value];
    match inst.op {
        Op::Const => Some(inst.imm),
        Op::Phi => counters.iter().find(|&&(phi, _)| phi == value).map(|&(_, bits)| bits),
        op if op.is_alu() && depth > 0 => {
            let mut bits = [0; 3];
            for (place, &arg) in bits.iter_mut().zip(function.args(value)) {
                *place = compute(function, arg, counters, depth - 1)?;
            }
            evaluate(op, inst.width, function[inst.arg(0)].width, bits)
        }
        _ => None,
    }
}
