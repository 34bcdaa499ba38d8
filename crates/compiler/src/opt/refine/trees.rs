//! Finds the trees of one associative operation whose operands may be grouped in another way.

use crate::analysis::Liveness;
use crate::ir::{Function, Op, Scope, Value, Width, float_from_bits};
use smallvec::SmallVec;

/// A larger expression is cut into several trees.
pub const MOST_LEAVES: usize = 6;
/// Adding a large number is how programs round, so a sum with a constant above this size stays as it is.
const LARGEST_TERM: f32 = 256.0;

pub struct Tree {
    pub root: Value,
    /// The operands, of which there are at least three.
    pub leaves: SmallVec<[Value; MOST_LEAVES]>,
    /// The instructions that join them, in program order. Nothing else uses any but the last, which is the root.
    pub nodes: SmallVec<[Value; MOST_LEAVES]>,
}

/// The trees in the order of their roots.
pub fn find(function: &Function, liveness: &Liveness) -> Vec<Tree> {
    // For each value, the leaves below it if it is a node, and else 0. A node that its user takes over has 0 again.
    let mut leaf_counts = vec![0u8; function.insts.len()];
    let mut is_inner = vec![false; function.insts.len()];
    let mut roots = Vec::new();
    for value in function.values().filter(|&value| liveness.is_live(value) && may_regroup(function, value)) {
        let inst = &function[value];
        let subtree_size = |arg: Value| {
            let is_alike =
                leaf_counts[arg.index()] > 0 && (function[arg].op, function[arg].relaxed) == (inst.op, inst.relaxed);
            let is_own = liveness.uses[arg.index()] == 1 && function[arg].block == inst.block;
            if is_alike && is_own { leaf_counts[arg.index()] } else { 1 }
        };
        let mut sizes = [subtree_size(inst.arg(0)), subtree_size(inst.arg(1))];
        while usize::from(sizes[0] + sizes[1]) > MOST_LEAVES {
            sizes[usize::from(sizes[1] > sizes[0])] = 1;
        }
        for side in 0..2 {
            is_inner[inst.arg(side).index()] |= sizes[side] > 1;
        }
        leaf_counts[value.index()] = sizes[0] + sizes[1];
        if sizes != [1, 1] {
            roots.push(value);
        }
    }
    roots.retain(|root| !is_inner[root.index()]);
    roots.into_iter().map(|root| collect(function, &is_inner, root)).collect()
}

fn collect(function: &Function, is_inner: &[bool], root: Value) -> Tree {
    let mut tree = Tree { root, leaves: SmallVec::new(), nodes: SmallVec::new() };
    tree.nodes.push(root);
    let mut visited = 0;
    while let Some(&node) = tree.nodes.get(visited) {
        visited += 1;
        for &arg in function.args(node) {
            if is_inner[arg.index()] { tree.nodes.push(arg) } else { tree.leaves.push(arg) }
        }
    }
    tree.nodes.sort_unstable();
    tree
}

fn may_regroup(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    // Halves have too little range and precision to spare, and a relaxed product may become half.
    let is_loose = || !inst.exact && inst.width == Width::Full;
    let is_associative = match inst.op {
        Op::IAdd | Op::And | Op::Or | Op::Xor => true,
        Op::FMin | Op::FMax => is_loose(),
        Op::FMul => is_loose() && !inst.relaxed,
        Op::FAdd => is_loose() && !function.args(value).iter().any(|&term| may_cancel(function, term)),
        _ => false,
    };
    is_associative && inst.scope == Scope::Fiber
}

/// Programs that subtract often count on the difference being taken first.
fn may_cancel(function: &Function, term: Value) -> bool {
    let is_large = |bits: u32| float_from_bits(Width::Full, bits).abs() > LARGEST_TERM;
    matches!(function[term].op, Op::FNeg) || function.constant(term).is_some_and(is_large)
}
