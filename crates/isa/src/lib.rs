//! What the compiler and the model of the GPU agree on.

#![forbid(unsafe_code)]

pub mod gpu;
pub mod stage;

pub use gpu::Gpu;
pub use stage::Stage;
