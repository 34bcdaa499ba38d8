//! Fits a shader into the register file, and spills values if no order of it fits as it is.
//!
//! How little can be spilled is not known beforehand, since vectors leave gaps and reloads need room to go out together.
//! So a few plans are each tried on a copy, and the fastest result is kept. If none fits, cautious rounds spill ever more.

use super::check::OrderCheck;
use super::liveness::{LiveOut, Ranges};
use super::mir::{Class, Mir};
use super::occupancy::Occupancy;
use super::regalloc::{Allocation, SpillPlan, Spiller};
use super::schedule;
use super::search::{Fitted, Remedy, Search, pieces};
use super::settings::Settings;
use super::tradeoff::{Level, Tradeoff};
use crate::debug::Pass;
use crate::error::{Error, ErrorKind, Result};

/// The margin of the first cautious round, in 16-bit pieces. Each further round doubles it.
const FIRST_MARGIN: i32 = 12;
/// The last spills the most.
const PLANS: [SpillPlan; 3] = [
    SpillPlan { margin: 4, batches_reloads: false, keeps_copies: true },
    SpillPlan { margin: 8, batches_reloads: false, keeps_copies: true },
    SpillPlan { margin: FIRST_MARGIN, batches_reloads: true, keeps_copies: true },
];
/// With a pressure above so many times the registers, only that one is tried.
const HEAVY_OVERFLOW: i32 = 3;
/// With more blocks than this, and an estimated pressure far above what any GPU holds, a shader spills at once.
const MANY_BLOCKS: usize = 512;
const SURE_TO_SPILL: i32 = 1024;
/// The vec4 that such a shader keeps values in.
const REGISTERS_WHEN_SWAMPED: u32 = 16;

/// Leaves the shader in its final order, with any spill code, and gives its registers.
pub fn fit(mir: &mut Mir, spiller: &mut Spiller, occupancy: &Occupancy, settings: &Settings<'_>) -> Result<Allocation> {
    let limit = occupancy.register_limit(mir.has_barrier);
    let fitter = Fitter { limit, occupancy, settings };
    if settings.debug.spill_all {
        fitter.spill(mir, spiller, &Ranges::coarse(mir), 0, SpillPlan::cautious(0));
    }
    if mir.blocks.len() > MANY_BLOCKS {
        fitter.spill_if_far_too_much_is_live(mir, spiller);
    }

    let mut margin = FIRST_MARGIN;
    loop {
        let (pressure, ranges) = match fitter.attempt(mir)? {
            Outcome::Fits(fitted) => return Ok(fitted.allocation),
            Outcome::Overflows { pressure, live } => (pressure, Ranges::new(mir, &live)),
        };
        // By now all that can be spilled has been, and another round would change nothing.
        if margin > 2 * pieces(limit) {
            let message = format!("one instruction's operands need more than the {limit} registers that there are");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        spiller.note_overflow(pressure, pieces(limit) - margin);
        if !spiller.has_run()
            && let Some(best) = fitter.try_plans(mir, spiller, &ranges, pressure)?
        {
            (*mir, *spiller) = (best.mir, best.spiller);
            return Ok(best.allocation);
        }
        fitter.spill(mir, spiller, &ranges, pieces(limit), SpillPlan::cautious(margin));
        margin *= 2;
    }
}

enum Outcome {
    Fits(Fitted),
    /// With the peak of the base order.
    Overflows {
        pressure: i32,
        live: LiveOut,
    },
}

/// A copy of the shader that fits after one plan.
struct Trial {
    mir: Mir,
    spiller: Spiller,
    allocation: Allocation,
    level: Level,
}

struct Fitter<'a> {
    /// The most vec4 that the shader may take.
    limit: u32,
    occupancy: &'a Occupancy,
    settings: &'a Settings<'a>,
}

impl Fitter<'_> {
    /// Orders and allocates the shader without spilling any more.
    fn attempt(&self, mir: &mut Mir) -> Result<Outcome> {
        loop {
            let mut search = Search::new(mir, self.limit, self.occupancy, self.settings);
            let order_check = self.settings.validates.then(|| OrderCheck::new(mir));
            let outcome = search.run(mir);
            if let Some(check) = order_check {
                check.verify(mir).map_err(|message| Error::new(ErrorKind::Internal, message))?;
            }
            match outcome {
                Ok(mut fitted) => {
                    fitted.allocation.insert_copies(mir);
                    return Ok(Outcome::Fits(fitted));
                }
                Err(Remedy::SplitStores) => schedule::split_const_stores(mir),
                Err(Remedy::Spill) => return Ok(Outcome::Overflows { pressure: search.pressure, live: search.live }),
            }
        }
    }

    /// The cheapest of the plans after which the shader fits with a schedule.
    fn try_plans(&self, mir: &Mir, spiller: &Spiller, ranges: &Ranges, pressure: i32) -> Result<Option<Trial>> {
        let tradeoff = Tradeoff::new(self.settings.stage, self.occupancy);
        let capacity = pieces(self.limit);
        // Where most values go anyway, a few more that stay are not worth the time.
        let first = if pressure > HEAVY_OVERFLOW * capacity { PLANS.len() - 1 } else { 0 };
        let mut best: Option<Trial> = None;
        for &plan in &PLANS[first..] {
            let (mut mir, mut spiller) = (mir.clone(), spiller.clone());
            self.spill(&mut mir, &mut spiller, ranges, capacity, plan);
            let Outcome::Fits(Fitted { allocation, time: Some(time) }) = self.attempt(&mut mir)? else { continue };
            let level = Level { registers: allocation.registers, time: time + allocation.delay };
            if best.as_ref().is_none_or(|best| tradeoff.is_cheaper(level, best.level)) {
                best = Some(Trial { mir, spiller, allocation, level });
            }
        }
        Ok(best)
    }

    /// Exact liveness takes the product of the blocks and the values that are live across them. So where both are many,
    /// most values are first spilled on an estimate. The few that stay save little, so they get only a part of the
    /// registers, which also allows more waves.
    fn spill_if_far_too_much_is_live(&self, mir: &mut Mir, spiller: &mut Spiller) {
        let ranges = Ranges::coarse(mir);
        let pressure = ranges.peak_pressure(mir, Class::is_per_fiber);
        if pressure > SURE_TO_SPILL {
            spiller.note_overflow(pressure, pieces(self.limit) - FIRST_MARGIN);
            let capacity = pieces(self.limit.min(REGISTERS_WHEN_SWAMPED));
            self.spill(mir, spiller, &ranges, capacity, SpillPlan::cautious(FIRST_MARGIN));
        }
    }

    fn spill(&self, mir: &mut Mir, spiller: &mut Spiller, ranges: &Ranges, capacity: i32, plan: SpillPlan) {
        let settings = self.settings;
        settings.timed(Pass::Spill, || spiller.spill(mir, ranges, capacity, plan));
        settings.dump(Pass::Spill, || mir.listing().to_string());
        log::debug!(
            "{}: {} values are spilled, to keep at most {} scalars",
            settings.stage.name(),
            spiller.count,
            (capacity - plan.margin) / 2
        );
    }
}
