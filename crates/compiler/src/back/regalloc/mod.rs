//! Register allocation on SSA form.
//!
//! `groups` binds the registers of vector operands together, `bundles` coalesces groups across copies and phis, and
//! `assign` finds each bundle a place in the `register_file`. `split` cuts up the ranges that find none. Where the
//! registers do not suffice, `spill_choice` picks values, `spill` rewrites the code, and allocation starts again.
//! `shared` deals with the registers that belong to the wave.

mod assign;
mod bundles;
mod groups;
mod headroom;
mod register_file;
mod shared;
mod spill;
mod spill_choice;
mod split;

pub use assign::{Allocation, RegisterBudget};
pub use groups::Groups;
pub use register_file::HALF_REGISTERS;
pub use spill::{SpillLog, SpillPlan, Spiller};
