//! The checkers that run under `Options::validate`. None shares an analysis with the pass that it checks.

mod allocation;
mod hazards;
mod order;
mod predicates;

pub use allocation::check_allocation;
pub use hazards::check_hazards;
pub use order::OrderCheck;
pub use predicates::PredicateCheck;

/// What a checker has found wrong, which is always a fault of the compiler.
pub type Verdict = Result<(), String>;
