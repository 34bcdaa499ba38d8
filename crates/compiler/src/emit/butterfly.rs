//! Reductions and scans where all fibers are known to be active, which need no loop: each step doubles the run that a
//! fiber has combined. The scan is that of Hillis and Steele, "Data Parallel Algorithms" (1986).

use super::Emitter;
use super::scalar::Num;
use super::wave::{Combine, Scan};
use crate::ir::{Op, Shuffle, Test, Value, Width};

type Step<'a> = &'a dyn Fn(&mut Emitter, Num) -> Num;

/// 1, 2, 4 and so on, below `size`.
fn distances(size: u32) -> impl Iterator<Item = u32> {
    (0..size.ilog2()).map(|step| 1 << step)
}

impl Emitter {
    /// Takes `x` through `direct` where the optimiser can prove that no fiber is inactive, or else through `general`.
    pub fn if_all_active(&mut self, x: Num, direct: Step<'_>, general: Step<'_>) -> Num {
        let all_active = self.apply(Op::AllActive, Width::Full, 0, &[]);
        let result = self.num_variable(x);
        self.if_else(Test::Each(all_active), |b, holds| {
            let number = if holds { direct(b, x) } else { general(b, x) };
            b.set_num(result, number);
        });
        self.get_num(result)
    }

    /// Gives each fiber what its aligned run of `size` combines to.
    pub fn reduce_by_butterfly(&mut self, op: Op, x: Num, size: u32) -> Num {
        distances(size).fold(x, |sum, distance| {
            let other = self.shuffle_among_all(Shuffle::Xor, sum, distance);
            self.operate(op, sum, other)
        })
    }

    /// Scans a wave of `size` fibers, in which this one has the place `own`.
    pub fn scan_by_doubling(&mut self, Combine { op, identity }: Combine, x: Num, own: Value, size: u32) -> Scan {
        let from_below = |b: &mut Self, sum: Num, distance: u32| {
            let shuffled = b.shuffle_among_all(Shuffle::Up, sum, distance);
            ir!(b, choose(uge(own, int(distance)), shuffled, identity))
        };
        let inclusive = distances(size).fold(x, |sum, distance| {
            let below = from_below(self, sum, distance);
            self.operate(op, below, sum)
        });
        Scan { inclusive, exclusive: from_below(self, inclusive, 1) }
    }

    fn shuffle_among_all(&mut self, mode: Shuffle, x: Num, distance: u32) -> Num {
        ir!(self, shuffle_uniformly(mode, x, int(distance), undefined_like(x)))
    }
}
