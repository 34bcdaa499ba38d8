//! Turns the copies of an edge, which all read before any writes, into a sequence of moves and swaps.
//!
//! A copy can be made once nothing else has to read its destination. When none can, the rest form cycles. That much
//! follows Boissinot and others, "Revisiting Out-of-SSA Translation for Correctness, Code Quality, and Efficiency"
//! (2009). They break a cycle with a spare register; we may have none, and use `swz`. Our registers also overlap, since
//! halves overlay full ones.

use crate::back::mir::PhysReg;

/// Between two registers of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub to: PhysReg,
    pub from: PhysReg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// A swap may have left a half's source in a register that has no half name.
    Copy(Transfer),
    Swap(Transfer),
}

/// No two destinations may overlap.
pub fn sequence(mut pending: Vec<Transfer>) -> Vec<Move> {
    debug_assert!(pending.iter().all(|transfer| transfer.to.is_half == transfer.from.is_half));
    let mut moves = Vec::with_capacity(pending.len());
    loop {
        // A swap may have put other values in their places too.
        pending.retain(|transfer| transfer.to != transfer.from);
        let count_before = pending.len();
        copy_unblocked(&mut pending, &mut moves);
        if pending.is_empty() {
            return moves;
        }
        // Nothing could move, so only cycles are left. A swap finishes one transfer, and moves a source of others.
        if pending.len() == count_before {
            let swap = pending.remove(on_cycle(&pending));
            moves.push(Move::Swap(swap));
            for other in &mut pending {
                other.from.piece = after_swap(other.from.piece, swap);
            }
        }
    }
}

fn copy_unblocked(pending: &mut Vec<Transfer>, moves: &mut Vec<Move>) {
    let mut index = 0;
    while index < pending.len() {
        if blocker(pending, index).is_none() {
            moves.push(Move::Copy(pending.remove(index)));
        } else {
            index += 1;
        }
    }
}

/// Where a swap leaves what was in `piece`.
fn after_swap(piece: u16, Transfer { to, from }: Transfer) -> u16 {
    if to.pieces().contains(&piece) {
        piece - to.piece + from.piece
    } else if from.pieces().contains(&piece) {
        piece - from.piece + to.piece
    } else {
        piece
    }
}

/// Another transfer that must first read what this one overwrites.
fn blocker(pending: &[Transfer], index: usize) -> Option<usize> {
    (0..pending.len()).find(|&other| other != index && pending[index].to.overlaps(pending[other].from))
}

/// A transfer on a cycle, when all are blocked. It is a full one if the cycle has any: a swap of halves would tear
/// that one's source apart.
fn on_cycle(pending: &[Transfer]) -> usize {
    let mut path = vec![0];
    loop {
        let next = blocker(pending, path[path.len() - 1]).expect("every transfer is blocked");
        if let Some(start) = path.iter().position(|&index| index == next) {
            let cycle = &path[start..];
            return cycle.iter().copied().find(|&index| !pending[index].to.is_half).unwrap_or(next);
        }
        path.push(next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    const PIECES: u16 = 12;

    /// Divides the first registers at random into full and half ones, some of which are left out.
    fn random_registers(random: &mut Rng) -> Vec<PhysReg> {
        let mut registers = Vec::new();
        for piece in (0..PIECES).step_by(2) {
            let is_half = random.u8(..3) == 0;
            registers.push(PhysReg { piece, is_half });
            if is_half {
                registers.push(PhysReg { piece: piece + 1, is_half });
            }
        }
        registers.retain(|_| random.u8(..8) != 0);
        registers
    }

    fn random_transfers(random: &mut Rng) -> Vec<Transfer> {
        let sources = random_registers(random);
        let mut transfers = Vec::new();
        for to in random_registers(random) {
            let alike: Vec<_> = sources.iter().filter(|source| source.is_half == to.is_half).collect();
            if let Some(&from) = random.choice(alike) {
                transfers.push(Transfer { to, from });
            }
        }
        transfers
    }

    /// Whether a piece is what is left of a full source whose other half is overwritten.
    fn is_dead(piece: u16, transfers: &[Transfer]) -> bool {
        let is_written = |piece: u16| transfers.iter().any(|transfer| transfer.to.pieces().contains(&piece));
        let full = PhysReg { piece: piece & !1, is_half: false };
        !is_written(piece) && is_written(piece ^ 1) && transfers.iter().any(|transfer| transfer.from == full)
    }

    #[test]
    fn the_moves_have_the_effect_of_the_parallel_copy() {
        let mut random = Rng::with_seed(1);
        let mut swaps = 0;
        for _ in 0..20_000 {
            let transfers = random_transfers(&mut random);
            let mut expected: Vec<u16> = (0..PIECES).collect();
            let mut contents = expected.clone();
            for Transfer { to, from } in &transfers {
                for (to, from) in to.pieces().zip(from.pieces()) {
                    expected[usize::from(to)] = from;
                }
            }
            for step in sequence(transfers.clone()) {
                let (Move::Copy(Transfer { to, from }) | Move::Swap(Transfer { to, from })) = step;
                for (to, from) in to.pieces().zip(from.pieces()) {
                    match step {
                        Move::Copy(_) => contents[usize::from(to)] = contents[usize::from(from)],
                        Move::Swap(_) => contents.swap(to.into(), from.into()),
                    }
                }
                swaps += usize::from(matches!(step, Move::Swap(_)));
            }
            for piece in (0..PIECES).filter(|&piece| !is_dead(piece, &transfers)).map(usize::from) {
                assert_eq!(contents[piece], expected[piece], "{transfers:?}");
            }
        }
        assert!(swaps > 1000);
    }
}
