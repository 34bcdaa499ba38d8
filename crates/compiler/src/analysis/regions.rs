//! For each block, the run of blocks that its branch or its loop controls.

use crate::ir::{Block, Function};

/// The blocks from one block up to `end`, which is where all forward edges from them meet or pass.
#[derive(Clone, Copy)]
pub struct Region {
    pub end: Block,
    /// The earliest block that enters the region from the side, or that a back edge from it goes to.
    lowest: Block,
}

impl Region {
    /// Whether fibers come in only through `start`, and leave only to `end`.
    pub fn is_closed(self, start: Block) -> bool {
        self.lowest >= start
    }
}

pub fn regions(function: &Function) -> Vec<Region> {
    let mut regions = vec![Region { end: Block::ENTRY, lowest: Block::ENTRY }; function.blocks.len()];
    for block in function.block_ids().rev() {
        let data = &function[block];
        let mut region = Region { end: Block(data.latch.unwrap_or(block).0 + 1), lowest: block };
        for &target in data.terminator.successors() {
            region = Region { end: region.end.max(target), lowest: region.lowest.min(target) };
        }
        let mut inner = Block(block.0 + 1);
        while inner < region.end {
            let Region { end, lowest } = regions[inner.index()];
            region =
                Region { end: region.end.max(end), lowest: region.lowest.min(lowest).min(function[inner].dominator) };
            inner = end;
        }
        regions[block.index()] = region;
    }
    regions
}
