//! A strict model of an Adreno a6xx GPU.

mod fault;
pub mod memory;

pub use fault::{Fault, Place};
pub use memory::{AddressSpace, Allocation, Memory, Span};
