//! Counts the trips of one loop, by running its counters.

use super::known::{Counters, Known, Term};
use crate::ir::{Block, Function, Op, Value, Width};

/// The trips that are run one by one. Beyond them, counters are taken to go on in a straight line.
const STEPPED: usize = 256;

pub struct Trips {
    /// How often the loop goes back to its start, at most.
    pub repeats: u64,
    /// The counters at the start of the first trips.
    history: Vec<Counters>,
    /// The loop ends there only if its bound is at its limit.
    assumes_limits: bool,
}

impl Trips {
    pub fn count(known: &mut Known<'_>, header: Block) -> Option<Self> {
        let first = known.first_counters(header);
        Self::count_from(known, header, first.clone()).or_else(|| Self::count_longest(known, header, first))
    }

    /// The usual worst case of a loop with an unknown end: a bound is at its limit, and a rising counter starts at 0,
    /// as it does for the first invocation in `for (i = gl_LocalInvocationIndex; i < N; i += 64)`.
    fn count_longest(known: &mut Known<'_>, header: Block, mut first: Counters) -> Option<Self> {
        known.run_trip(header, &first);
        for ((_, start), (_, next)) in first.iter_mut().zip(known.next_counters(header)?) {
            let rises = start.base == next.base && next.offset.wrapping_sub(start.offset) as i32 > 0;
            if rises && start.base.is_some() {
                *start = Term::constant(0);
            }
        }
        known.assumes_limits = true;
        let trips = Self::count_from(known, header, first);
        known.assumes_limits = false;
        trips.filter(|trips| trips.repeats > 0)
    }

    fn count_from(known: &mut Known<'_>, header: Block, first: Counters) -> Option<Self> {
        let mut history = vec![first];
        let assumes_limits = known.assumes_limits;
        for trip in 0..STEPPED {
            if known.is_exhausted() {
                return None;
            }
            known.run_trip(header, &history[trip]);
            match known.next_counters(header) {
                None => return Some(Self { repeats: trip as u64, history, assumes_limits }),
                Some(next) if next == history[trip] => return None,
                Some(next) => history.push(next),
            }
        }
        let unfinished = Self { repeats: STEPPED as u64, history, assumes_limits };
        let repeats = unfinished.find_distant_end(known, header)?;
        Some(Self { repeats, ..unfinished })
    }

    /// Tries the trips around each point where the two sides of a comparison will meet.
    fn find_distant_end(&self, known: &mut Known<'_>, header: Block) -> Option<u64> {
        let [early, late] = [0, STEPPED].map(|trip| {
            known.run_trip(header, &self.history[trip]);
            known.gaps(header)
        });
        let meeting = |(early, late): (Option<f64>, Option<f64>)| {
            // Where the straight line through the two gaps crosses zero.
            let trip = STEPPED as f64 * early? / (early? - late?);
            (STEPPED as f64 - 1.0..f64::from(u32::MAX)).contains(&trip).then_some(trip as u64)
        };
        let meetings = early.into_iter().zip(late).filter_map(meeting);
        let mut candidates: Vec<u64> = meetings.flat_map(|trip| trip - 1..=trip + 2).collect();
        candidates.sort_unstable();
        candidates.dedup();
        candidates.into_iter().find(|&trip| {
            if known.is_exhausted() {
                return false;
            }
            known.run_trip(header, &self.counters_at(known.function, trip));
            known.next_counters(header).is_none()
        })
    }

    /// Runs the trip that leaves the loop.
    pub fn run_last(&self, known: &mut Known<'_>, header: Block) {
        known.assumes_limits = self.assumes_limits;
        known.run_trip(header, &self.counters_at(known.function, self.repeats));
        known.assumes_limits = false;
    }

    pub fn counters_at(&self, function: &Function, trip: u64) -> Counters {
        if let Some(counters) = self.history.get(trip as usize) {
            return counters.clone();
        }
        let extend = |(index, &(phi, _)): (usize, &(Value, Term))| {
            let seen = [0, 1, STEPPED].map(|trip| self.history[trip][index].1);
            let is_float = function.args(phi).last().is_some_and(|&next| function[next].op == Op::FAdd);
            let term = match function[phi].width {
                Width::Full if is_float => extend_float(seen, trip),
                width => extend_integer(seen, trip, width),
            };
            (phi, term.unwrap_or(Term::unknown(phi)))
        };
        self.history[0].iter().enumerate().map(extend).collect()
    }
}

fn extend_integer([first, second, last]: [Term; 3], trip: u64, width: Width) -> Option<Term> {
    let step = second.offset.wrapping_sub(first.offset);
    let at = |trip: u32| Term { offset: first.offset.wrapping_add(step.wrapping_mul(trip)) & width.mask(), ..first };
    (at(STEPPED as u32) == last).then(|| at(trip as u32))
}

fn extend_float([first, _, last]: [Term; 3], trip: u64) -> Option<Term> {
    let [first, last] = [first.bits()?, last.bits()?].map(|bits| f64::from(f32::from_bits(bits)));
    let value = first + (last - first) * trip as f64 / STEPPED as f64;
    Some(Term::constant((value as f32).to_bits()))
}
