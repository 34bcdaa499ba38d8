//! Bounds the branch stack: the number of addresses at which a wave has fibers parked at one time.
//!
//! The hardware runs the fibers with the lowest address. Fibers are parked at the target of a divergent branch, and
//! also of any branch that jumps over parked fibers. They wait there while the sections from the branch to the target
//! run. Each such target gives one interval of sections, and the bound is the deepest overlap of the intervals.

use super::Section;
use std::cmp::Reverse;
use std::ops::Range;

struct ForwardEdge {
    source: usize,
    target: usize,
    /// The first section that may run while fibers that took the edge wait: the header of the outermost loop that it
    /// leaves, or else its source.
    waits_from: usize,
    is_divergent: bool,
}

struct Loop {
    header: usize,
    latch: usize,
}

fn reached(sections: &[Section]) -> impl Iterator<Item = (usize, &Section)> {
    sections.iter().enumerate().filter(|(_, section)| section.is_reached)
}

fn targets(section: &Section) -> impl Iterator<Item = usize> {
    section.exit.successors().iter().map(|&target| target as usize)
}

/// In the reverse of the order in which they are entered. Nested loops share a header if no code stands between them.
fn loops_from_the_last(sections: &[Section]) -> Vec<Loop> {
    let mut loops = Vec::new();
    for (latch, section) in reached(sections) {
        loops.extend(targets(section).filter(|&target| target <= latch).map(|header| Loop { header, latch }));
    }
    loops.sort_unstable_by_key(|it| (Reverse(it.header), it.latch));
    loops
}

/// Sorted by target.
fn forward_edges(sections: &[Section]) -> Vec<ForwardEdge> {
    let mut later_loops = loops_from_the_last(sections);
    let mut edges = Vec::with_capacity(2 * sections.len());
    // The loops around the section, outermost first.
    let mut loops: Vec<Loop> = Vec::new();
    for (source, section) in reached(sections) {
        while loops.last().is_some_and(|innermost| innermost.latch < source) {
            loops.pop();
        }
        while let Some(entered) = later_loops.pop_if(|it| it.header == source) {
            loops.push(entered);
        }
        for target in targets(section).filter(|&target| target > source && sections[target].is_target) {
            let around_target = loops.partition_point(|around| around.latch >= target);
            let waits_from = loops.get(around_target).map_or(source, |outermost_left| outermost_left.header);
            edges.push(ForwardEdge { source, target, waits_from, is_divergent: section.exit.is_divergent() });
        }
    }
    edges.sort_unstable_by_key(|edge| edge.target);
    edges
}

/// The union of intervals that are added in the order of their ends.
#[derive(Default)]
struct IntervalSet {
    /// Disjoint, and in order.
    intervals: Vec<Range<usize>>,
}

impl IntervalSet {
    fn contains(&self, section: usize) -> bool {
        let earlier = self.intervals.partition_point(|interval| interval.end <= section);
        self.intervals.get(earlier).is_some_and(|interval| interval.contains(&section))
    }

    fn add(&mut self, mut interval: Range<usize>) {
        debug_assert!(self.intervals.last().is_none_or(|last| last.end < interval.end));
        while let Some(overlapped) = self.intervals.pop_if(|last| last.end >= interval.start) {
            interval.start = interval.start.min(overlapped.start);
        }
        self.intervals.push(interval);
    }
}

pub fn depth(sections: &[Section]) -> u32 {
    if !reached(sections).any(|(_, section)| section.exit.is_divergent()) {
        return 0;
    }
    // The sections during which fibers may be parked at one of the targets so far. A branch from there to a later
    // target jumps over them.
    let mut while_parked = IntervalSet::default();
    let mut changes = vec![0i32; sections.len()];
    for edges in forward_edges(sections).chunk_by(|first, second| first.target == second.target) {
        let parking = edges.iter().filter(|edge| edge.is_divergent || while_parked.contains(edge.source));
        // All fibers at one target share one entry, which lasts as long as the longest wait.
        let Some(start) = parking.map(|edge| edge.waits_from).min() else { continue };
        let target = edges[0].target;
        changes[start] += 1;
        changes[target] -= 1;
        while_parked.add(start..target);
    }
    let mut parked = 0;
    let mut deepest = 1;
    for change in changes {
        parked += change;
        deepest = deepest.max(parked);
    }
    deepest as u32
}

#[cfg(test)]
mod tests {
    use crate::back::layout::Layout;
    use crate::back::mir::Mir;
    use crate::back::mir::build::Builder;
    use crate::back::regalloc::Allocation;

    /// Each block from 2 on has some code, and then goes to its one or two targets.
    fn depth_of(exits: &[&[u32]], is_divergent: bool) -> u32 {
        let mut builder = Builder::new(exits.len());
        for (block, targets) in (Mir::MAIN..).zip(exits) {
            builder.block = block;
            builder.compute(&[]);
            match **targets {
                [first, second] => builder.branch([first, second], is_divergent),
                _ => builder.jump(targets[0]),
            }
        }
        let mut mir = builder.finish();
        let allocation = Allocation::for_test(&mut mir, true);
        Layout::new(&mir, &allocation).branch_stack
    }

    #[test]
    fn an_if_parks_once_and_an_else_twice() {
        assert_eq!(depth_of(&[&[3, 4], &[4], &[5]], true), 1);
        assert_eq!(depth_of(&[&[3, 4], &[5], &[5], &[6]], true), 2);
        assert_eq!(depth_of(&[&[3, 4], &[5], &[5], &[6]], false), 0);
    }

    #[test]
    fn nested_branches_add_up_and_successive_ones_do_not() {
        assert_eq!(depth_of(&[&[3, 6], &[4, 5], &[5], &[6], &[7]], true), 2);
        assert_eq!(depth_of(&[&[3, 4], &[4], &[5, 6], &[6], &[7]], true), 1);
    }

    #[test]
    fn fibers_that_left_a_loop_wait_through_all_of_it() {
        // The `if` comes before the loop's exit, but runs again after some fibers have taken that.
        assert_eq!(depth_of(&[&[3, 4], &[4], &[2, 5], &[6]], true), 2);
    }
}
