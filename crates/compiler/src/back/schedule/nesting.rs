//! Where each block stands among the branches and loops, for the passes that move instructions into earlier blocks.

use crate::back::mir::Mir;

/// The most blocks that an instruction passes.
const REACH: usize = 24;

#[derive(Clone, Copy)]
struct Place {
    dominator: usize,
    /// The header of the innermost loop, or 0.
    innermost_loop: usize,
}

pub struct Nesting {
    places: Vec<Place>,
}

impl Nesting {
    pub fn new(mir: &Mir) -> Self {
        let mut this = Self { places: Vec::with_capacity(mir.blocks.len()) };
        // The header and the latch of each loop around the block.
        let mut loops: Vec<(usize, usize)> = Vec::new();
        for (index, block) in mir.blocks.iter().enumerate() {
            while loops.pop_if(|&mut (_, latch)| latch < index).is_some() {}
            loops.extend(block.latch(index).map(|latch| (index, latch)));
            let forward = block.predecessors.iter().map(|&from| from as usize).filter(|&from| from < index);
            let dominator = forward.reduce(|one, other| this.common_dominator(one, other)).unwrap_or(0);
            let innermost_loop = loops.last().map_or(0, |&(header, _)| header);
            this.places.push(Place { dominator, innermost_loop });
        }
        this
    }

    /// Gives block 0, which dominates all, for two that lie too far apart to matter.
    fn common_dominator(&self, mut one: usize, mut other: usize) -> usize {
        for _ in 0..2 * REACH {
            if one == other {
                return one;
            }
            let later = if one > other { &mut one } else { &mut other };
            *later = self.places[*later].dominator;
        }
        0
    }

    /// The header of the innermost loop that has the block, or 0.
    pub fn innermost_loop(&self, block: usize) -> usize {
        self.places[block].innermost_loop
    }

    /// The blocks of the main code that dominate this one and are within reach, the nearest first.
    pub fn dominators(&self, block: usize) -> impl Iterator<Item = usize> {
        let first = Mir::MAIN.max(block.saturating_sub(REACH));
        let all = std::iter::successors(Some(block), |&it| Some(self.places[it].dominator)).skip(1);
        all.take_while(move |&it| it >= first)
    }
}
