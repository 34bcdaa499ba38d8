//! What is live where: at the ends of blocks, along the instructions, and as a count.

mod live_out;
mod pressure;
mod ranges;

pub use live_out::LiveOut;
pub use pressure::Pressure;
pub use ranges::Ranges;
