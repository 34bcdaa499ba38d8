//! Orders the instructions: first for few registers, and then for few nops and stalls.

mod batch;
mod clock;
mod demand;
mod early_tests;
mod graph;
mod hoist;
mod list;
mod nesting;
mod order;
mod profile;
mod stores;

pub use demand::Demand;
pub use early_tests::move_tests_up;
pub use graph::Graph;
pub use hoist::hoist;
pub use list::{Schedule, Time, schedule};
pub use order::Peaks;
pub use stores::{has_vector_stores, split_const_stores};
