//! A strict model of an Adreno a6xx GPU.

mod blit;
mod fault;
pub mod memory;
mod texel;
pub mod texture;

pub use blit::blit;
pub use fault::{Fault, Place};
pub use memory::{AddressSpace, Allocation, Memory, Span};
