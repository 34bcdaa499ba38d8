//! What the compiler and the model of the GPU agree on.

#![forbid(unsafe_code)]

pub mod blit;
pub mod descriptor;
pub mod draw;
pub mod format;
pub mod image;
pub mod gpu;
pub mod stage;

pub use gpu::Gpu;
pub use stage::Stage;
