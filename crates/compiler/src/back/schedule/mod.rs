//! Orders the instructions within each block: first for few registers, and then for few stalls.

mod graph;
mod list;
mod order;

pub use graph::Graph;
pub use list::{Schedule, schedule};
pub use order::lower_pressure;
