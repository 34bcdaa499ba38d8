//! Which blocks dominate which.

use super::function::{Block, Function};

/// Each block's span in a walk of the dominator tree, which is worked out afresh from the edges.
pub struct Dominance(Vec<std::ops::Range<u32>>);

impl Dominance {
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut parents = vec![0; count];
        for (index, data) in function.blocks.iter().enumerate() {
            let earlier = data.predecessors.iter().rev().map(|block| block.index()).filter(|&from| from < index);
            let common = earlier.reduce(|mut first, mut second| {
                while first != second {
                    (first, second) = (first.min(second), parents[first.max(second)]);
                }
                first
            });
            parents[index] = common.unwrap_or(0);
        }
        let mut sizes = vec![1; count];
        (1..count).rev().for_each(|index| sizes[parents[index]] += sizes[index]);
        let (mut spans, mut next) = (vec![0..sizes[0]; count], vec![1; count]);
        for index in 1..count {
            let start = next[parents[index]];
            next[parents[index]] += sizes[index];
            (spans[index], next[index]) = (start..start + sizes[index], start + 1);
        }
        Self(spans)
    }

    pub fn holds(&self, dominator: Block, block: Block) -> bool {
        self.0[dominator.index()].contains(&self.0[block.index()].start)
    }
}
