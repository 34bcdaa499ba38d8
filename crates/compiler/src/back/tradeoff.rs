//! Weighs a shader's estimated time against its occupancy.

use super::occupancy::Occupancy;
use super::schedule::Time;
use neep_hw::Stage;

/// To meet the target that was chosen, a schedule may take so many times the time of one that has missed it.
const MISS_TOLERANCE: f64 = 1.25;

/// What a shader is estimated to take with so many registers.
#[derive(Clone, Copy)]
pub struct Level {
    pub registers: u32,
    pub time: u64,
}

#[derive(Clone, Copy)]
pub struct Tradeoff<'a> {
    occupancy: &'a Occupancy,
    /// A shader's cost is its time over this power of the fibers that a core holds.
    fiber_weight: f64,
    /// Times are only estimates, and occupancy is certain. So fewer registers win with up to so many times the time.
    tolerance: f64,
    /// The same for code that seldom stalls, and so gives other waves little to hide.
    busy_tolerance: f64,
    /// A starved shader is scheduled for wider levels until so many have not repaid themselves.
    pub most_failed_levels: u32,
}

impl<'a> Tradeoff<'a> {
    pub fn new(stage: Stage, occupancy: &'a Occupancy) -> Self {
        match stage {
            // Other waves hide a wait only in part, and do nothing for the slots, so the weights are well below 1.
            // A compute shader's waits are mostly for memory, which is slower than its estimate.
            Stage::Fragment => {
                Self { occupancy, fiber_weight: 0.25, tolerance: 1.2, busy_tolerance: 1.2, most_failed_levels: 2 }
            }
            Stage::Compute => {
                Self { occupancy, fiber_weight: 0.4, tolerance: 1.2, busy_tolerance: 1.05, most_failed_levels: 2 }
            }
            // These stages also take registers from the fragment shader, which runs beside them.
            _ => Self { occupancy, fiber_weight: 1.5, tolerance: 1.5, busy_tolerance: 1.5, most_failed_levels: 1 },
        }
    }

    pub fn for_schedule(self, time: Time) -> Self {
        if time.seldom_stalls() { Self { tolerance: self.busy_tolerance, ..self } } else { self }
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

#[cfg(test)]
mod tests {
    use super::*;
    use neep_hw::gpu::A660;

    #[test]
    fn a_kernel_pays_more_for_occupancy_if_it_often_stalls() {
        let occupancy = Occupancy::new(&A660, Stage::Compute, None, Some(64), None, 0);
        let tradeoff = Tradeoff::new(Stage::Compute, &occupancy);
        let narrow = Level { registers: 8, time: 1150 };
        let wide = Level { registers: 9, time: 1000 };
        let widens = |stalled| {
            tradeoff.for_schedule(Time { total: narrow.time, stalled, ..Time::default() }).repays(wide, narrow)
        };
        assert!(widens(100));
        assert!(!widens(400));
    }
}
