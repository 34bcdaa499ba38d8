//! Where a pipeline's descriptors are.

use crate::ycbcr::Conversion;
use serde::{Deserialize, Serialize};

/// What a descriptor binding holds, as far as code depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DescriptorKind {
    /// A sampler on its own.
    Sampler,
    /// The image's descriptor, then the sampler's.
    CombinedImageSampler,
    /// A sampled image, a uniform texel buffer or an input attachment.
    Texture,
    /// A storage image or a storage texel buffer. With a stride above 1 it has a descriptor for each level.
    StorageImage,
    /// Also a dynamic uniform buffer or an inline uniform block.
    UniformBuffer,
    /// Also a dynamic storage buffer.
    StorageBuffer,
    /// A uniform-buffer descriptor whose address is the structure's.
    AccelerationStructure,
    /// Whichever of the others a variable needs, as in a heap that variables of several types alias.
    Mutable,
}

/// One binding of a descriptor set, and its place in the hardware's bindless sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Binding {
    /// The set that the shader names.
    pub set: u32,
    /// The binding that the shader names.
    pub binding: u32,
    /// What it holds.
    pub kind: DescriptorKind,
    /// Array elements.
    pub count: u32,
    /// The bindless set that holds the descriptors. It differs from `set` for dynamic buffers.
    pub hardware_set: u8,
    /// The index of element 0, in 64-byte descriptors.
    pub base: u32,
    /// Descriptors from one element to the next.
    pub stride: u32,
    /// A descriptor that is not dynamically used may be invalid, so it must not be read ahead of time.
    pub partially_bound: bool,
}

/// The bindings of a pipeline layout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    bindings: Vec<Binding>,
    conversions: Vec<Conversion>,
}

impl Layout {
    /// A layout with these bindings, in any order.
    pub fn new(mut bindings: Vec<Binding>) -> Self {
        bindings.sort_by_key(|binding| (binding.set, binding.binding));
        Self { bindings, conversions: Vec::new() }
    }

    /// The same layout, in which these descriptors have planes of luma and chroma.
    pub fn with_conversions(self, conversions: Vec<Conversion>) -> Self {
        Self { conversions, ..self }
    }

    /// What [`Self::with_conversions`] was given.
    pub fn conversions(&self) -> &[Conversion] {
        &self.conversions
    }

    /// All bindings, by set and binding number.
    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// The bindings of a kind that `suits`, and the mutable ones, which may hold any kind.
    pub(crate) fn bindings_holding(&self, suits: fn(DescriptorKind) -> bool) -> impl Iterator<Item = &Binding> {
        self.bindings.iter().filter(move |binding| suits(binding.kind) || binding.kind == DescriptorKind::Mutable)
    }

    pub(crate) fn find(&self, set: u32, binding: u32) -> Option<&Binding> {
        let index = self.bindings.binary_search_by_key(&(set, binding), |found| (found.set, found.binding));
        index.ok().map(|index| &self.bindings[index])
    }
}
