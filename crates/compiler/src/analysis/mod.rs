//! Facts about a finished function, which the optimiser and the back end both use.

mod divergence;
mod liveness;
mod regions;
mod runs;
mod together;

pub use divergence::Divergence;
pub use liveness::Liveness;
pub use regions::branch_region;
pub use runs::Runs;
pub use together::blocks_run_together;
