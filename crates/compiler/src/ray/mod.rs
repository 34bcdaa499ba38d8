//! Ray tracing as ordinary code. The hardware knows nothing of rays, and has no call or indirect branch.
//!
//! [`traversal`] serves ray queries and pipelines alike. A pipeline's shaders are translated and optimised one by one.
//! Then [`split`] cuts each at its calls, keeping what is live in a [`frame`], and [`dispatch`] runs the pieces as the
//! cases of one loop in a compute shader. A [`trace`] is one more piece.

mod alone;
mod dispatch;
mod frame;
pub mod hit;
mod machine;
mod split;
mod table;
mod trace;
mod traversal;
mod triangle;
pub mod words;

pub use dispatch::{WORKGROUP, join};
