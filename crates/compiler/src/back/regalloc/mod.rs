//! Register allocation on SSA form.
//!
//! `groups` binds the registers of vector operands together, `bundles` coalesces groups across copies and phis, and
//! `assign` finds each bundle a place in the `register_file`. No live range is split: where the registers do not
//! suffice, `spill` rewrites the code and allocation starts again.

mod assign;
mod bundles;
mod groups;
mod register_file;
mod spill;
mod spill_choice;

pub use assign::{Allocation, RegisterBudget};
pub use groups::Groups;
pub use spill::{SpillLog, Spiller};
