//! How often each block runs, as far as constants decide that. It serves reports, and changes no code.
//!
//! A loop runs for as long as anything known lets it, so an exit that depends on data is taken to come late. A loop
//! that nothing known ends counts once. Both arms of a branch count.

mod known;
mod trips;

use super::liveness::Liveness;
use crate::ir::{Block, Function, Op};
use known::Known;
use trips::Trips;

/// An inner loop's length may depend on the outer counters, so it is counted in this many of the outer loop's trips,
/// and at most in `SAMPLES_IN_ALL` trips of all loops around it.
const SAMPLES: u64 = 32;
const SAMPLES_IN_ALL: u64 = 256;

pub struct Runs {
    /// For each block, in one invocation.
    pub blocks: Vec<u64>,
    /// The loops that nothing known ends.
    pub uncounted_loops: u32,
}

impl Runs {
    pub fn new(function: &Function, liveness: &Liveness) -> Self {
        let mut tally = Tally {
            function,
            liveness,
            known: Known::new(function),
            runs: function.blocks.iter().map(|data| f64::from(data.innermost_loop.is_none())).collect(),
            is_uncounted: vec![false; function.blocks.len()],
        };
        for header in tally.outermost_loops(Block::ENTRY, function.last_block()) {
            tally.add_loop(header, 1.0, SAMPLES_IN_ALL);
        }
        Self {
            blocks: tally.runs.iter().map(|runs| runs.round() as u64).collect(),
            uncounted_loops: tally.is_uncounted.iter().filter(|&&is_uncounted| is_uncounted).count() as u32,
        }
    }

    /// The traces, callable calls and reported hits of a ray-tracing shader.
    pub fn calls(&self, function: &Function) -> u64 {
        let calls = function.insts.iter().filter(|inst| matches!(inst.op, Op::Call(_)));
        calls.map(|call| self.blocks[call.block.index()]).fold(0, u64::saturating_add)
    }
}

struct Tally<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    known: Known<'a>,
    runs: Vec<f64>,
    is_uncounted: Vec<bool>,
}

impl Tally<'_> {
    /// The headers of the live loops in a run of blocks that no other loop there holds.
    fn outermost_loops(&self, first: Block, last: Block) -> Vec<Block> {
        let mut headers = Vec::new();
        let mut block = first;
        while block <= last {
            block = match (self.liveness.bypass[block.index()], self.function[block].latch) {
                (Some(end), _) => end,
                (None, Some(latch)) => {
                    headers.push(block);
                    latch.next()
                }
                (None, None) => block.next(),
            };
        }
        headers
    }

    /// Adds the runs of a loop that is entered `entries` times, and of the loops within it.
    fn add_loop(&mut self, header: Block, entries: f64, samples_left: u64) {
        let latch = self.function[header].latch.unwrap_or(header);
        let trips = Trips::count(&mut self.known, header);
        self.is_uncounted[header.index()] |= trips.is_none();

        let passes = self.passes(header, latch, trips.as_ref());
        let passes_of = |block: Block| passes[block.index() - header.index()];
        for block in header.through(latch) {
            if self.function[block].innermost_loop == Some(header) {
                self.runs[block.index()] += entries * passes_of(block) as f64;
            }
        }

        for inner in self.outermost_loops(header.next(), latch) {
            let passes = passes_of(inner);
            let samples = passes.min(SAMPLES).min(samples_left).max(1);
            // Each sample stands for an equal share of the passes, and is taken from the middle of that share.
            let share = entries * passes as f64 / samples as f64;
            let mut was_reached = false;
            for sample in 0..samples {
                let Some(trips) = &trips else { break };
                let middle_trip = (2 * sample + 1) * passes / (2 * samples);
                self.known.run_trip(header, &trips.counters_at(self.function, middle_trip));
                if self.known.is_reached(inner) {
                    was_reached = true;
                    self.add_loop(inner, share, samples_left / samples);
                }
            }
            if !was_reached {
                self.known.run_any_trip(header);
                self.add_loop(inner, share, samples_left / samples);
            }
        }
        // What follows the loop must not see the values of one particular trip.
        self.known.run_any_trip(header);
    }

    /// How often one entry to a loop comes to each of its blocks, if the loops within it are not repeated.
    fn passes(&mut self, header: Block, latch: Block, trips: Option<&Trips>) -> Vec<u64> {
        let position = |block: Block| block.index() - header.index();
        let mut passes = vec![1; position(latch) + 1];
        let Some(trips) = trips else { return passes };
        trips.run_last(&mut self.known, header);
        // A block that only leads out, as before a `break`, runs once however long the loop is.
        let mut leads_round = vec![false; passes.len()];
        for block in header.through(latch).rev() {
            let mut successors = self.function[block].terminator.successors().iter();
            let goes_on = successors.any(|&next| block < next && next <= latch && leads_round[position(next)]);
            if block == latch || goes_on {
                leads_round[position(block)] = true;
                passes[position(block)] = trips.repeats + u64::from(self.known.is_reached(block));
            }
        }
        passes
    }
}
