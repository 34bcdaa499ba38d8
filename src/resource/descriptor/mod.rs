//! Descriptors. A set is an array of 64-byte slots in GPU memory, which shaders index directly.

pub mod buffer;
pub mod layout;
pub mod places;
pub mod pool;
pub mod set;
pub mod update;

use ash::vk;
use memoffset::offset_of;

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

/// Where the sampler lies within a descriptor of a type that has one.
fn sampler_offset(ty: vk::DescriptorType) -> usize {
    if ty == vk::DescriptorType::COMBINED_IMAGE_SAMPLER { offset_of!(Combined, sampler) } else { 0 }
}

const INLINE_DESCRIPTOR: usize = offset_of!(InlineBlock, descriptor);
const INLINE_BYTES: usize = offset_of!(InlineBlock, bytes);
