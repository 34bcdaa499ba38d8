//! Descriptors as they lie in GPU memory: `A6XX_TEX_MEMOBJ`, `A6XX_TEX_SAMP` and `A6XX_UBO`.
//!
//! Each fills a slot of 64 bytes, and a combined image and sampler takes two slots. A slot of zeros is a null descriptor.

mod fields;
mod sampler;
mod texture;
mod uniform;

pub use sampler::{Compare, FastBorder, Filter, Reduction, SamplerDescriptor, Wrap};
pub use texture::{TextureDescriptor, TextureKind};
pub use uniform::UboDescriptor;

/// The bytes of one slot.
pub const SLOT_BYTES: u32 = 64;
/// The bytes of one entry in a stage's own table of uniform buffers.
pub const UNIFORM_TABLE_STRIDE: u64 = 8;
