//! The GPU's always-on counter.

use std::sync::LazyLock;
use std::time::Instant;

const TICKS_PER_SECOND: u128 = 19_200_000;

/// The time since it was first read, in ticks of 19.2 MHz.
pub fn timestamp() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    (START.elapsed().as_nanos() * TICKS_PER_SECOND / 1_000_000_000) as u64
}
