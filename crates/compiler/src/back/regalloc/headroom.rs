//! The registers that spilling leaves free, which can keep a spilled value from one use to the next.
//!
//! Uses ask in program order, and each gets a register if one is free all the way back to the use before. That is the
//! greedy choice of intervals by their ends, which within straight code saves about as many loads as Belady's rule does
//! ("A Study of Replacement Algorithms for a Virtual-Storage Computer", 1966).

use crate::back::liveness::Ranges;
use crate::back::mir::{Mir, Reg};
use std::ops::Range;

/// The most positions between two such uses. This keeps the time linear.
const REACH: usize = 256;

pub struct Headroom {
    /// For each position, in 16-bit pieces.
    free: Vec<i32>,
}

impl Headroom {
    /// What is left of `budget` pieces beside the values that `stay` in registers.
    pub fn new(mir: &Mir, ranges: &Ranges, budget: i32, stays: impl Fn(Reg) -> bool) -> Self {
        Self { free: ranges.pressures(mir, stays).into_iter().map(|pressure| budget - pressure).collect() }
    }

    /// Takes `size` pieces at all these positions, if they are free, and gives whether they were.
    pub fn take(&mut self, positions: Range<u32>, size: i32) -> bool {
        let free = &mut self.free[positions.start as usize..positions.end as usize];
        let fits = free.len() <= REACH && free.iter().all(|&pieces| pieces >= size);
        if fits {
            free.iter_mut().for_each(|pieces| *pieces -= size);
        }
        fits
    }
}
