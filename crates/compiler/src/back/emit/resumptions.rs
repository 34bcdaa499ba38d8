//! Follows pending shared registers along the edges that only a wave takes (H11).
//!
//! When fibers branch over a section at which others are parked, the wave resumes those, and what it has pending stays so.

use super::pieces::PieceSet;
use std::collections::BTreeMap;

/// A forward branch at which shared registers were pending. Its ends are sections.
struct Leap {
    from: usize,
    to: usize,
    pending: PieceSet,
}

#[derive(Default)]
pub struct Resumptions {
    /// The later sections at which fibers may be parked, each with what may be pending when they resume.
    parked: BTreeMap<usize, PieceSet>,
    leaps: Vec<Leap>,
}

impl Resumptions {
    pub fn leap(&mut self, from: usize, to: usize, pending: PieceSet) {
        self.parked.entry(to).or_default();
        if pending != PieceSet::default() {
            let leap = Leap { from, to, pending };
            Self::pass_over(&mut self.parked, &leap);
            self.leaps.push(leap);
        }
    }

    /// Fibers that an earlier trip has parked after a loop are passed over by each branch out of it.
    pub fn close_loop(&mut self, header: usize, next: usize) {
        self.parked.entry(next).or_default();
        self.leaps.retain(|leap| leap.to > next);
        for leap in self.leaps.iter().filter(|leap| leap.from >= header) {
            Self::pass_over(&mut self.parked, leap);
        }
    }

    fn pass_over(parked: &mut BTreeMap<usize, PieceSet>, leap: &Leap) {
        parked.range_mut(leap.from + 1..leap.to).for_each(|(_, pending)| pending.insert_all(&leap.pending));
    }

    /// What may be pending when a wave resumes at this section.
    pub fn arrive(&mut self, section: usize) -> Option<PieceSet> {
        self.parked.remove(&section)
    }
}
