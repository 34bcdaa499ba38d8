//! Descriptors. A set is an array of 64-byte slots in GPU memory, which shaders index directly.

pub mod layout;
pub mod pool;
pub mod set;
pub mod update;

/// The bytes of one slot.
pub const SLOT: usize = neep_isa::descriptor::SLOT_BYTES as usize;
