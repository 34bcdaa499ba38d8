//! Turns the copies of an edge, which all read before any writes, into moves and swaps.

use std::ops::Range;

/// Places count 16-bit pieces, so that half and full registers meet where they overlay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub to: u16,
    pub from: u16,
    pub is_half: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A swap may have left a half's source in a register that has no half name.
    Move(Transfer),
    Swap(Transfer),
}

impl Transfer {
    fn pieces(&self, first: u16) -> Range<u16> {
        first..first + 2 - u16::from(self.is_half)
    }

    fn overwrites(&self, other: &Transfer) -> bool {
        let (written, read) = (self.pieces(self.to), other.pieces(other.from));
        written.start < read.end && read.start < written.end
    }
}

pub fn sequence(mut pending: Vec<Transfer>) -> Vec<Step> {
    let mut steps = Vec::with_capacity(pending.len());
    loop {
        pending.retain(|transfer| transfer.to != transfer.from);
        let (mut index, before) = (0, pending.len());
        while index < pending.len() {
            if blocker(&pending, index).is_none() {
                steps.push(Step::Move(pending.remove(index)));
            } else {
                index += 1;
            }
        }
        if pending.is_empty() {
            return steps;
        }
        if pending.len() == before {
            let swap = pending.remove(on_cycle(&pending));
            steps.push(Step::Swap(swap));
            for other in &mut pending {
                if swap.pieces(swap.to).contains(&other.from) {
                    other.from = other.from - swap.to + swap.from;
                } else if swap.pieces(swap.from).contains(&other.from) {
                    other.from = other.from - swap.from + swap.to;
                }
            }
        }
    }
}

/// Another transfer that must first read what this one overwrites.
fn blocker(pending: &[Transfer], index: usize) -> Option<usize> {
    (0..pending.len()).find(|&other| other != index && pending[index].overwrites(&pending[other]))
}

/// A transfer on a cycle, when all are blocked. It is a full one if the cycle has any: a swap of halves would tear
/// that one's source apart.
fn on_cycle(pending: &[Transfer]) -> usize {
    let mut path = vec![0];
    loop {
        let next = blocker(pending, path[path.len() - 1]).expect("every transfer is blocked");
        if let Some(start) = path.iter().position(|&index| index == next) {
            return path[start..].iter().copied().find(|&index| !pending[index].is_half).unwrap_or(next);
        }
        path.push(next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Divides the first registers at random into full and half values, some of which are left out.
    fn layout(random: &mut impl FnMut(usize) -> usize) -> Vec<(u16, bool)> {
        let mut values = Vec::new();
        for first in (0..12).step_by(2) {
            match random(3) {
                0 => values.extend([(first, true), (first + 1, true)]),
                _ => values.push((first, false)),
            }
        }
        values.retain(|_| random(8) != 0);
        values
    }

    #[test]
    fn steps_have_the_effect_of_the_parallel_copy() {
        let mut state = 1u64;
        let mut random = move |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        let mut swaps = 0;
        for _ in 0..20_000 {
            let sources = layout(&mut random);
            let mut transfers = Vec::new();
            for (to, is_half) in layout(&mut random) {
                let alike: Vec<_> = sources.iter().filter(|source| source.1 == is_half).collect();
                if !alike.is_empty() {
                    transfers.push(Transfer { to, from: alike[random(alike.len())].0, is_half });
                }
            }
            let mut pieces: Vec<u16> = (0..12).collect();
            for step in sequence(transfers.clone()) {
                let (Step::Move(it) | Step::Swap(it)) = step;
                for (to, from) in it.pieces(it.to).zip(it.pieces(it.from)) {
                    match step {
                        Step::Move(_) => pieces[usize::from(to)] = pieces[usize::from(from)],
                        Step::Swap(_) => pieces.swap(to.into(), from.into()),
                    }
                }
                swaps += usize::from(matches!(step, Step::Swap(_)));
            }
            for it in &transfers {
                let found: Vec<_> = it.pieces(it.to).map(|piece| pieces[usize::from(piece)]).collect();
                assert_eq!(found, it.pieces(it.from).collect::<Vec<_>>(), "{transfers:?}");
            }
        }
        assert!(swaps > 1000);
    }
}
