//! Vulkan's unions.

use ash::vk;

/// The bits of a clear value: a colour's four components, or depth and stencil in the first two words.
pub fn clear_bits(value: &vk::ClearValue) -> [u32; 4] {
    // SAFETY: every member is plain 32-bit words, and any bits are valid.
    unsafe { value.color.uint32 }
}
