//! Which blocks dominate which, in constant time.
//!
//! The tree is worked out afresh from the edges, so that the validator does not trust the builder's. The method is that
//! of Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm" (2001), in one sweep, since only back edges go
//! backwards. Blocks are then numbered in preorder, which makes each subtree a range.

use super::function::{Block, Function};
use std::ops::Range;

pub struct Dominance {
    /// The preorder numbers of each block's subtree. The block's own is the first.
    subtrees: Vec<Range<u32>>,
}

impl Dominance {
    pub fn new(function: &Function) -> Self {
        let parents = immediate_dominators(function);
        let count = parents.len();

        // A parent comes before its children, so a backward sweep has each size complete before it is added.
        let mut sizes = vec![1; count];
        for block in (1..count).rev() {
            sizes[parents[block]] += sizes[block];
        }

        let mut subtrees = vec![0..sizes[0]; count];
        // For each block, the number that its next child gets.
        let mut next_number = vec![1; count];
        for block in 1..count {
            let number = next_number[parents[block]];
            next_number[parents[block]] += sizes[block];
            next_number[block] = number + 1;
            subtrees[block] = number..number + sizes[block];
        }
        Self { subtrees }
    }

    /// Whether `dominator` dominates `block`. Every block dominates itself.
    pub fn holds(&self, dominator: Block, block: Block) -> bool {
        self.subtrees[dominator.index()].contains(&self.subtrees[block.index()].start)
    }
}

/// By block index. A block that nothing reaches hangs from the entry.
fn immediate_dominators(function: &Function) -> Vec<usize> {
    let mut parents = vec![0; function.blocks.len()];
    for (block, data) in function.blocks.iter().enumerate() {
        let earlier = data.predecessors.iter().rev().map(|from| from.index()).filter(|&from| from < block);
        parents[block] = earlier.reduce(|first, second| common_ancestor(&parents, first, second)).unwrap_or(0);
    }
    parents
}

fn common_ancestor(parents: &[usize], mut first: usize, mut second: usize) -> usize {
    while first != second {
        if first > second {
            first = parents[first];
        } else {
            second = parents[second];
        }
    }
    first
}
