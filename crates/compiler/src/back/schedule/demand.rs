//! Estimates how a shader's time depends on its registers, without scheduling it.

use super::batch::{Batcher, Waits};
use super::graph::Graph;
use super::profile::Profile;
use crate::back::liveness::LiveOut;
use crate::back::mir::{Arrival, InstId, Mir};

pub struct Estimate {
    /// Of the main code, in slots. Loops count more.
    pub time: u64,
    /// More registers would shorten it.
    pub is_register_limited: bool,
}

pub struct Demand<'a> {
    mir: &'a Mir,
    batcher: Batcher<'a>,
    profile: Profile<'a>,
    /// The blocks that have loads to batch.
    loading_blocks: Vec<usize>,
    /// The time that no number of registers changes.
    fixed_time: u64,
}

impl<'a> Demand<'a> {
    /// Gives `None` if no block has two loads, so that there is nothing to batch.
    pub fn new(mir: &'a Mir, graph: &'a Graph, live: &'a LiveOut) -> Option<Self> {
        let mut loading_blocks = Vec::new();
        let mut fixed_time = 0;
        for (index, block) in mir.blocks.iter().enumerate().skip(Mir::MAIN) {
            let mut time = graph.slots_of(&block.insts).max(block.insts.len() as u32);
            let mut loads = block.insts.iter().filter(|&&id| mir[id].arrival == Arrival::OnSy);
            match [loads.next(), loads.next()].map(Option::<&InstId>::copied) {
                [Some(only), None] => time += graph.node(only).latency,
                [_, Some(_)] => loading_blocks.push(index),
                _ => {}
            }
            fixed_time += block.weight() * u64::from(time);
        }
        (!loading_blocks.is_empty()).then(|| {
            let batcher = Batcher::new(mir, graph);
            Self { mir, batcher, profile: Profile::new(mir, live), loading_blocks, fixed_time }
        })
    }

    /// `budget` is in 16-bit pieces.
    pub fn estimate(&mut self, budget: i32) -> Estimate {
        let mut estimate = Estimate { time: self.fixed_time, is_register_limited: false };
        for &block in &self.loading_blocks {
            let Waits { stall, is_register_limited } =
                self.batcher.run(block, &mut self.profile, budget).expect("the block has two loads");
            estimate.time += self.mir.blocks[block].weight() * u64::from(stall);
            estimate.is_register_limited |= is_register_limited;
        }
        estimate
    }
}
