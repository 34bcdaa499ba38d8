//! Weighs a shader's estimated time against its occupancy.

use super::occupancy::Occupancy;
use neep_hw::Stage;

/// To meet the target that was chosen, a schedule may take so many times the time of one that has missed it.
const MISS_TOLERANCE: f64 = 1.25;

/// What a shader is estimated to take with so many registers.
#[derive(Clone, Copy)]
pub struct Level {
    pub registers: u32,
    pub time: u64,
}

pub struct Tradeoff<'a> {
    occupancy: &'a Occupancy,
    /// A shader's cost is its time over this power of the fibers that a core holds.
    fiber_weight: f64,
    /// Times are only estimates, and occupancy is certain. So fewer registers win with up to so many times the time.
    tolerance: f64,
    /// A starved shader is scheduled for wider levels until so many have not repaid themselves.
    pub most_failed_levels: u32,
}

impl<'a> Tradeoff<'a> {
    pub fn new(stage: Stage, occupancy: &'a Occupancy) -> Self {
        match stage {
            // Other waves hide a wait only in part, and do nothing for the slots, so the weights are well below 1.
            // A compute shader's waits are mostly for memory, which is slower than its estimate.
            Stage::Fragment => Self { occupancy, fiber_weight: 0.25, tolerance: 1.2, most_failed_levels: 2 },
            Stage::Compute => Self { occupancy, fiber_weight: 0.4, tolerance: 1.4, most_failed_levels: 2 },
            // These stages also take registers from the fragment shader, which runs beside them.
            _ => Self { occupancy, fiber_weight: 1.5, tolerance: 1.5, most_failed_levels: 1 },
        }
    }

    fn cost(&self, level: Level) -> f64 {
        level.time as f64 / f64::from(self.occupancy.fibers(level.registers)).powf(self.fiber_weight)
    }

    /// Whether a level with more registers is clearly the better.
    pub fn repays(&self, wider: Level, level: Level) -> bool {
        self.is_cheaper(wider, level) && !self.tolerates(level, wider)
    }

    /// Whether a schedule that has missed its target by accident is so much faster that it should stay.
    pub fn excuses(&self, missed: Level, target: Level) -> bool {
        self.repays(missed, target) && target.time as f64 > missed.time as f64 * MISS_TOLERANCE
    }

    /// Whether a level is nearly as fast as one that has more registers.
    pub fn tolerates(&self, level: Level, wider: Level) -> bool {
        level.time as f64 <= wider.time as f64 * self.tolerance
    }

    pub fn is_cheaper(&self, level: Level, other: Level) -> bool {
        self.cost(level) < self.cost(other)
    }
}
