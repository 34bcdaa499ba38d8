//! Finds the exits of a loop that no fiber takes, because another exit always comes first.
//!
//! Translators of WGSL give every loop a counter of two words and an exit at its end, so that no loop is endless. That
//! exit goes only where a counter of one word is sure to end the loop, so an endless loop is never made.

use super::exits::{ExitTest, exit_tests, is_exit_of_every_trip};
use crate::ir::{Block, Dominance, Function, Number, Op, Relation, Terminator, Test, Value, Width};
use crate::rules::rule;
use rustc_hash::FxHashSet;

const EQUALITY: Op = Op::Compare(Number::Unsigned, Relation::Eq);

/// The blocks whose exit is never taken, each with its other target, in program order.
pub fn find(function: &Function) -> Vec<(Block, Block)> {
    let mut found: Vec<_> =
        function.block_ids().filter_map(|it| Some((it, way_past_late_exit(function, it)?))).collect();
    if !found.is_empty() {
        let counted = counted_loops(function);
        let ends_sooner = |header: Block| counted.contains(&header) && rule("late-exit");
        found.retain(|&(block, _)| function[block].innermost_loop.is_some_and(ends_sooner));
    }
    found
}

/// The target that a block's branch takes in each of the first 2³² trips of its loop, if a slow counter decides that.
fn way_past_late_exit(function: &Function, block: Block) -> Option<Block> {
    let header = function[block].innermost_loop?;
    let Terminator::Branch(Test::Each(condition), [_, if_false]) = function[block].terminator else { return None };
    let is_late = |&part: &Value| fails_in_early_trips(function, header, part);
    let never_holds = matches!(function[condition].op, Op::And) && function.args(condition).iter().any(is_late);
    never_holds.then_some(if_false)
}

/// Whether a test asks for a value of a counter's high word that takes more than one carry to reach.
fn fails_in_early_trips(function: &Function, header: Block, test: Value) -> bool {
    let Some((high, wanted)) = function.as_operation_with_constant(test, EQUALITY) else { return false };
    let Some([start, next]) = as_loop_phi(function, header, high) else { return false };
    let Some(start) = function.constant(start) else { return false };
    let (carry, carries_needed) = match (function[next].op, function.args(next)) {
        (Op::ISub, &[word, carry]) if word == high => (carry, start.wrapping_sub(wanted)),
        (Op::IAdd, &[word, carry] | &[carry, word]) if word == high => (carry, wanted.wrapping_sub(start)),
        _ => return false,
    };
    carries_needed > 1 && is_carry(function, header, carry)
}

/// Whether a flag is set in just one of 2³² trips. An odd step takes a counter through every value.
fn is_carry(function: &Function, header: Block, flag: Value) -> bool {
    let Some((low, _)) = function.as_operation_with_constant(flag, EQUALITY) else { return false };
    step_of(function, header, low).is_some_and(|step| step % 2 != 0)
}

/// The headers of the loops that every fiber leaves within 2³² trips.
fn counted_loops(function: &Function) -> FxHashSet<Block> {
    let dominance = Dominance::new(function);
    let ends_loop = |block: Block, header: Block| {
        is_exit_of_every_trip(function, &dominance, header, block)
            && exit_tests(function, header, block).into_iter().any(|test| runs_out(function, header, test))
    };
    let ended_loop = |block: Block| function[block].innermost_loop.filter(|&header| ends_loop(block, header));
    function.block_ids().filter_map(ended_loop).collect()
}

/// Whether a test keeps fibers in the loop only while a counter is short of a bound that it cannot step over.
fn runs_out(function: &Function, header: Block, test: ExitTest) -> bool {
    let comparison = &function[test.condition];
    let Op::Compare(number @ (Number::Signed | Number::Unsigned), relation) = comparison.op else { return false };
    let stays_while = if test.leaves[0] { relation } else { relation.inverse() };
    let [left, right] = [comparison.arg(0), comparison.arg(1)];
    let reaches = |counter: Value, relation: Relation, bound: Value| {
        let Some(step) = step_of(function, header, counter) else { return false };
        // Signed or not, nothing wraps on the way up to such a bound.
        let has_room = step > 0 && function[bound].bits.checked_add(step as u32).is_some_and(|end| end < 1 << 31);
        let takes_every_value = step % 2 != 0;
        match relation {
            Relation::Lt => takes_every_value || has_room,
            Relation::Le => has_room,
            Relation::Gt => takes_every_value,
            Relation::Ge => takes_every_value && number == Number::Signed && function[bound].is_non_negative(),
            Relation::Ne => takes_every_value && function.constant(bound).is_some(),
            Relation::Eq => false,
        }
    };
    reaches(left, stays_while, right) || reaches(right, stays_while.mirrored(), left)
}

/// The first value of a full phi of the loop's header, and its value in the next trip.
fn as_loop_phi(function: &Function, header: Block, value: Value) -> Option<[Value; 2]> {
    let inst = &function[value];
    let is_phi = matches!(inst.op, Op::Phi) && inst.block == header && inst.width == Width::Full;
    function.args(value).try_into().ok().filter(|_| is_phi)
}

/// The constant by which a value grows from each trip to the next.
fn step_of(function: &Function, header: Block, value: Value) -> Option<i32> {
    let counter = function.as_operation_with_constant(value, Op::IAdd).map_or(value, |(counter, _)| counter);
    let [_, next] = as_loop_phi(function, header, counter)?;
    let (stepped, step) = function.as_operation_with_constant(next, Op::IAdd)?;
    (stepped == counter).then_some(step as i32)
}
