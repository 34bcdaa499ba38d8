//! Which blocks a wave runs with all of its fibers.
//!
//! The hardware runs the fibers with the lowest address first, so a block lacks just those that wait at a later one.

use super::divergence::Divergence;
use crate::ir::{Block, Function, Terminator};

/// For each block, whether every fiber that began the shader is active in it, each time that it runs.
pub fn blocks_run_together(function: &Function, divergence: &Divergence) -> Vec<bool> {
    let mut is_together = vec![false; function.blocks.len()];
    // The furthest block at which fibers may be waiting.
    let mut waits_at = Block::ENTRY;
    for block in function.block_ids() {
        is_together[block.index()] = waits_at <= block;
        if is_together[block.index()] && !divergence.splits(block) {
            continue;
        }
        waits_at = waits_at.max(furthest_target(function, block));

        // Some fibers may have left a loop that ends here, so its later trips lack them from the start.
        let successors = function[block].terminator.successors();
        if let Some(&header) = successors.iter().filter(|&&target| target <= block).min()
            && waits_at > block
        {
            for inside in header.through(block) {
                is_together[inside.index()] = false;
                waits_at = waits_at.max(furthest_target(function, inside));
            }
        }
    }
    is_together
}

/// Fibers that are discarded count as waiting beyond the last block.
fn furthest_target(function: &Function, block: Block) -> Block {
    match &function[block].terminator {
        Terminator::Discard => function.last_block().next(),
        terminator => terminator.successors().iter().copied().max().unwrap_or(block),
    }
}
