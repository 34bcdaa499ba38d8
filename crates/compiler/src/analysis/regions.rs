//! For each block, the run of blocks that its branch or its loop controls.
//!
//! Blocks stand in program order, so a region is a range of them: the shortest that no forward edge jumps out of. Its
//! end plays the part of the immediate post-dominator. Regions are found from the last block to the first, and each
//! steps over the regions within it.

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

    fn absorb(&mut self, other: Region) {
        self.end = self.end.max(other.end);
        self.lowest = self.lowest.min(other.lowest);
    }
}

/// The region of each block.
pub fn regions(function: &Function) -> Vec<Region> {
    let mut regions = vec![Region { end: Block::ENTRY, lowest: Block::ENTRY }; function.blocks.len()];
    for block in function.block_ids().rev() {
        let data = &function[block];
        let mut region = Region { end: data.latch.unwrap_or(block).next(), lowest: block };
        for &target in data.terminator.successors() {
            region.absorb(Region { end: target, lowest: target });
        }
        let mut inner = block.next();
        while inner < region.end {
            let inner_region = regions[inner.index()];
            region.absorb(inner_region);
            // A dominator before `block` shows a way in from the side.
            region.lowest = region.lowest.min(function[inner].dominator);
            inner = inner_region.end;
        }
        regions[block.index()] = region;
    }
    regions
}
