//! Finds the work that both arms of a branch start with, such as the sample in `c ? f(texture(..)) : texture(..)`.
//!
//! Every fiber does that work anyway, and value numbering leaves one copy of it once the arms are flattened.

use crate::analysis::Liveness;
use crate::ir::{Block, Function, Op, Value, Width};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// What makes two pure instructions equal.
type Computation = (Op, Width, u32, SmallVec<[Value; 4]>);

/// The values of either block that have a twin in the other. Only the branch may lead to the two blocks.
pub fn find(function: &Function, liveness: &Liveness, [first, second]: [Block; 2]) -> FxHashSet<Value> {
    let pure_values = |block: Block| {
        let is_pure = |value: Value| function[value].op.is_pure() && !function[value].op.is_floating();
        function[block].values().filter(move |&value| liveness.is_live(value) && is_pure(value))
    };
    // From a value of the second block to its twin.
    let mut twins: FxHashMap<Value, Value> = FxHashMap::default();
    let computation = |value: Value, twins: &FxHashMap<Value, Value>| -> Computation {
        let inst = &function[value];
        let args = function.args(value).iter().map(|arg| *twins.get(arg).unwrap_or(arg));
        (inst.op, inst.width, inst.imm, args.collect())
    };

    let in_first: FxHashMap<Computation, Value> =
        pure_values(first).map(|value| (computation(value, &twins), value)).collect();
    for value in pure_values(second) {
        if let Some(&twin) = in_first.get(&computation(value, &twins)) {
            twins.insert(value, twin);
        }
    }
    // Equal values of the second block share a twin, which must count once.
    twins.into_iter().flat_map(|(value, twin)| [value, twin]).collect()
}
