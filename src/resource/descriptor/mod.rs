//! Descriptors. A set is an array of 64-byte slots in GPU memory, which shaders index directly.

pub mod layout;
pub mod pool;
pub mod set;
pub mod update;

use memoffset::{offset_of, span_of};
use std::ops::Range;

/// The bytes of one slot.
pub const SLOT: usize = neep_hw::descriptor::SLOT_BYTES as usize;

/// The room for one descriptor.
pub type Slot = [u8; SLOT];

/// A combined image and sampler.
#[repr(C)]
struct Combined {
    image: Slot,
    sampler: Slot,
}

/// An inline uniform block: a uniform-buffer descriptor, and then the bytes that it points to.
#[repr(C)]
struct InlineBlock {
    descriptor: Slot,
    bytes: [u8; 0],
}

impl Combined {
    /// The bytes that an update replaces when the sampler is immutable.
    fn image_bytes() -> Range<usize> {
        span_of!(Combined, image)
    }
}

const COMBINED_SAMPLER: usize = offset_of!(Combined, sampler);
const INLINE_DESCRIPTOR: usize = offset_of!(InlineBlock, descriptor);
const INLINE_BYTES: usize = offset_of!(InlineBlock, bytes);
