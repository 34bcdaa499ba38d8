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
        regions[block.index()] = region_through(function, &regions, block, function[block].latch.unwrap_or(block));
    }
    regions
}

/// The region of a block's branch alone. For the header of a loop there is one only if it ends within the loop.
pub fn branch_region(function: &Function, regions: &[Region], block: Block) -> Option<Region> {
    let Some(latch) = function[block].latch else { return Some(regions[block.index()]) };
    Some(region_through(function, regions, block, block)).filter(|region| region.end <= latch)
}

/// The shortest region from `block` that includes `last`. `regions` has those of all later blocks.
fn region_through(function: &Function, regions: &[Region], block: Block, last: Block) -> Region {
    let mut region = Region { end: last.next(), lowest: block };
    for &target in function[block].terminator.successors() {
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
    region
}
