//! Where each binding lies in its set, and what the compiler is told of that.

use super::places::{self, DYNAMIC_SLOTS, Place};
use super::{Combined, INLINE_BYTES, INLINE_DESCRIPTOR, SLOT};
use crate::device::Device;
use crate::device::digest::{Digest, digest};
use crate::device::limits::*;
use crate::icd::error::{Error, Result};
use crate::icd::host_memory::{self, try_collect, try_push};
use crate::icd::{Allocator, App, Obj, Out, Output, Owned, Shared, create, object};
use crate::resource::sampler::Sampler;
use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Type};
use neep_compiler::{Binding, Conversion, DescriptorKind, Layout};
use neep_hw::Gpu;
use std::sync::Arc;

/// The most slots of one set: the largest descriptors, as many as the limits allow.
const MAX_SLOTS: u64 = MAX_DESCRIPTORS as u64 * MAX_LEVELS as u64;

/// One binding.
pub struct Entry {
    pub binding: u32,
    pub ty: Type,
    /// Array elements, or the bytes of an inline uniform block.
    pub count: u32,
    /// The first slot.
    pub base: u32,
    /// Slots for each element.
    pub stride: u32,
    pub flags: Flags,
    /// Empty unless they are immutable.
    pub samplers: Vec<Shared<Sampler>>,
}

pub struct SetLayout {
    /// In the order of their bindings, without the empty ones.
    pub entries: Vec<Entry>,
    /// Its sets lie in the application's own buffers.
    pub in_buffer: bool,
}

object!(SetLayout = vk::DescriptorSetLayout);

/// A pipeline layout as the compiler sees it.
pub struct ShaderLayout {
    pub layout: Layout,
    pub digest: Digest,
    /// Its shaders may read input attachments.
    pub has_inputs: bool,
}

pub struct PipelineLayout {
    sets: Vec<Option<Shared<SetLayout>>>,
    pub for_shaders: Arc<ShaderLayout>,
}

object!(PipelineLayout = vk::PipelineLayout);

/// The slots that one descriptor takes.
pub fn stride(device: &Device, ty: Type) -> u32 {
    match ty {
        Type::COMBINED_IMAGE_SAMPLER => (size_of::<Combined>() / SLOT) as u32,
        Type::STORAGE_IMAGE | Type::MUTABLE_EXT if device.image_lod => MAX_LEVELS,
        _ => 1,
    }
}

fn kind(ty: Type) -> Result<DescriptorKind> {
    Ok(match ty {
        Type::SAMPLER => DescriptorKind::Sampler,
        Type::COMBINED_IMAGE_SAMPLER => DescriptorKind::CombinedImageSampler,
        Type::SAMPLED_IMAGE | Type::UNIFORM_TEXEL_BUFFER | Type::INPUT_ATTACHMENT => DescriptorKind::Texture,
        Type::STORAGE_IMAGE | Type::STORAGE_TEXEL_BUFFER => DescriptorKind::StorageImage,
        Type::UNIFORM_BUFFER | Type::UNIFORM_BUFFER_DYNAMIC | Type::INLINE_UNIFORM_BLOCK => {
            DescriptorKind::UniformBuffer
        }
        Type::STORAGE_BUFFER | Type::STORAGE_BUFFER_DYNAMIC => DescriptorKind::StorageBuffer,
        Type::ACCELERATION_STRUCTURE_KHR => DescriptorKind::AccelerationStructure,
        Type::MUTABLE_EXT => DescriptorKind::Mutable,
        _ => return Err(Error::invalid(format!("the device has no descriptors of type {ty:?}"))),
    })
}

/// Whether a mutable descriptor can have a type: one whose first slot is all that a shader needs to find.
fn may_mutate_to(ty: Type) -> bool {
    let is_special = matches!(ty, Type::COMBINED_IMAGE_SAMPLER | Type::INLINE_UNIFORM_BLOCK | Type::MUTABLE_EXT);
    !is_special && !is_dynamic(ty) && kind(ty).is_ok()
}

fn is_dynamic(ty: Type) -> bool {
    matches!(ty, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC)
}

impl Entry {
    pub fn is_inline(&self) -> bool {
        self.ty == Type::INLINE_UNIFORM_BLOCK
    }

    /// Its count in a set that was allocated with this variable count.
    pub fn count_in(&self, variable_count: u32) -> u32 {
        if self.flags.contains(Flags::VARIABLE_DESCRIPTOR_COUNT) { variable_count } else { self.count }
    }

    /// Where the binding starts in the set, in bytes.
    fn start(&self) -> usize {
        self.base as usize * SLOT
    }

    pub fn element_bytes(&self) -> usize {
        if self.is_inline() { 1 } else { self.stride as usize * SLOT }
    }

    /// Where an element starts in the set, in bytes.
    pub fn offset(&self, element: u32) -> usize {
        let header_bytes = if self.is_inline() { INLINE_BYTES } else { 0 };
        self.start() + header_bytes + element as usize * self.element_bytes()
    }

    /// Where the descriptor of an inline uniform block lies in the set.
    pub fn inline_descriptor_offset(&self) -> usize {
        self.start() + INLINE_DESCRIPTOR
    }

    /// Its immutable samplers' conversions, with their places in a set that starts at `start`.
    fn conversions(&self, start: Place) -> impl Iterator<Item = Conversion> {
        let slots = (start.slot + self.base..).step_by(self.stride as usize);
        slots.zip(&self.samplers).filter_map(move |(slot, sampler)| {
            Some(Conversion { hardware_set: start.hardware_set, slot, ..sampler.conversion? })
        })
    }

    /// The slots from the start of the set to the end of the first `count` elements.
    fn end(&self, count: u32) -> u64 {
        self.offset(count).div_ceil(SLOT) as u64
    }
}

impl SetLayout {
    fn new(device: &Device, info: &App<vk::DescriptorSetLayoutCreateInfo>) -> Result<Self> {
        let flags = info.next::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>().map_or(&[][..], |all| all.entries());
        let mutations = info.next::<vk::MutableDescriptorTypeCreateInfoEXT>().map_or(&[][..], |all| all.lists());
        if let Some(ty) = mutations.iter().flat_map(|list| list.types()).find(|&&ty| !may_mutate_to(ty)) {
            return Err(Error::invalid(format!("a mutable descriptor cannot be a {ty:?}")));
        }
        let in_buffer = info.flags.contains(vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT);
        let mut entries = Vec::new();
        for (index, binding) in info.entries().iter().enumerate().filter(|(_, it)| it.descriptor_count > 0) {
            let ty = binding.descriptor_type;
            let samples = matches!(kind(ty)?, DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler);
            let samplers = if samples { binding.samplers() } else { &[] };
            let stride = match ty {
                _ if samplers.iter().any(|sampler| sampler.conversion.is_some()) => Conversion::SLOTS,
                // A buffer's descriptors have sizes that no device changes, and so no room for an image's later levels.
                Type::STORAGE_IMAGE | Type::MUTABLE_EXT if in_buffer => 1,
                _ => stride(device, ty),
            };
            let entry = Entry {
                binding: binding.binding,
                ty,
                count: binding.descriptor_count,
                base: 0,
                stride,
                flags: flags.get(index).copied().unwrap_or_default(),
                samplers: try_collect(samplers.iter().map(|sampler| sampler.share()))?,
            };
            try_push(&mut entries, entry)?;
        }
        entries.sort_unstable_by_key(|entry| entry.binding);
        let mut end = 0;
        for entry in &mut entries {
            entry.base = end as u32;
            end = entry.end(entry.count);
            if end > MAX_SLOTS {
                return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
            }
        }
        Ok(Self { entries, in_buffer })
    }

    /// The size of a set with this variable count.
    pub fn slots(&self, variable_count: u32) -> u64 {
        self.entries.last().map_or(0, |last| last.end(last.count_in(variable_count)))
    }

    /// The size of a set with the greatest variable count.
    pub fn most_slots(&self) -> u64 {
        self.entries.last().map_or(0, |last| last.end(last.count))
    }

    /// Where a set of this layout starts when it has this number.
    pub fn start(&self, gpu: &Gpu, set: usize) -> Result<Place> {
        places::of_set(gpu, set, self.most_slots())
    }

    /// Consecutive elements from one of a binding on. An update that overruns a binding goes on in the next.
    pub fn elements(&self, binding: u32, element: u32) -> impl Iterator<Item = (&Entry, u32)> {
        let entries = &self.entries[self.entries.partition_point(|entry| entry.binding < binding)..];
        let mut skip = element;
        entries.iter().flat_map(move |entry| {
            let first = skip.min(entry.count);
            skip -= first;
            (first..entry.count).map(move |element| (entry, element))
        })
    }

    /// Its dynamic buffers, in the order of their offsets.
    pub fn dynamic_elements(&self) -> impl Iterator<Item = (&Entry, u32)> {
        let entries = self.entries.iter().filter(|entry| is_dynamic(entry.ty));
        entries.flat_map(|entry| (0..entry.count).map(move |element| (entry, element)))
    }

    /// The inline uniform blocks of a set that lies in a buffer. The application writes only their bytes, so their
    /// descriptors are kept where dynamic buffers' are, of which such a set has none.
    pub fn loose_blocks(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| self.in_buffer && entry.is_inline())
    }

    fn describe(
        &self,
        gpu: &Gpu,
        set: usize,
        bindings: &mut Vec<Binding>,
        conversions: &mut Vec<Conversion>,
    ) -> Result {
        let start = self.start(gpu, set)?;
        bindings.try_reserve(self.entries.len())?;
        let mut dynamic = 0;
        for entry in &self.entries {
            let (mut place, mut stride) = (Place { slot: start.slot + entry.base, ..start }, entry.stride);
            let count = if entry.is_inline() { 1 } else { entry.count };
            if is_dynamic(entry.ty) || self.in_buffer && entry.is_inline() {
                (place, stride) = places::of_dynamic(gpu, set, dynamic as usize);
                dynamic += count;
            }
            entry.conversions(start).try_for_each(|conversion| try_push(conversions, conversion))?;
            bindings.push(Binding {
                set: set as u32,
                binding: entry.binding,
                kind: kind(entry.ty)?,
                count,
                hardware_set: place.hardware_set,
                base: place.slot,
                stride,
                // In a buffer, and under another type, a descriptor that is not used may be any bytes.
                partially_bound: self.in_buffer
                    || entry.ty == Type::MUTABLE_EXT
                    || entry.flags.intersects(Flags::PARTIALLY_BOUND | Flags::VARIABLE_DESCRIPTOR_COUNT),
            });
        }
        if dynamic as usize > DYNAMIC_SLOTS {
            return Err(Error::invalid(format!("set {set} has {dynamic} dynamic buffers, and {DYNAMIC_SLOTS} fit")));
        }
        Ok(())
    }
}

impl ShaderLayout {
    pub fn new(layout: Layout, has_inputs: bool) -> Arc<Self> {
        Arc::new(Self { digest: digest(&layout), layout, has_inputs })
    }

    pub fn of_sets(gpu: &Gpu, layouts: &[Option<&Obj<SetLayout>>]) -> Result<Arc<Self>> {
        if layouts.len() > MAX_SETS {
            return Err(Error::invalid(format!("the layout has {} sets, and the limit is {MAX_SETS}", layouts.len())));
        }
        let present = || layouts.iter().enumerate().filter_map(|(index, set)| Some((index, (*set)?)));
        let (mut bindings, mut conversions) = (Vec::new(), Vec::new());
        present().try_for_each(|(index, set)| set.describe(gpu, index, &mut bindings, &mut conversions))?;
        // Sorting the bindings takes as much again.
        host_memory::require(size_of_val(&bindings[..]))?;
        let has_inputs = present().flat_map(|(_, set)| &set.entries).any(|entry| entry.ty == Type::INPUT_ATTACHMENT);
        Ok(Self::new(Layout::new(bindings).with_conversions(conversions), has_inputs))
    }

    /// The bindings of two libraries' layouts, each of which may lack sets that the other has.
    pub fn union(&self, other: &Self) -> Arc<Self> {
        let mut bindings = [self.layout.bindings(), other.layout.bindings()].concat();
        bindings.sort_by_key(|binding| (binding.set, binding.binding));
        bindings.dedup_by_key(|binding| (binding.set, binding.binding));
        let mut conversions = [self.layout.conversions(), other.layout.conversions()].concat();
        conversions.sort_by_key(|conversion| (conversion.hardware_set, conversion.slot));
        conversions.dedup();
        Self::new(Layout::new(bindings).with_conversions(conversions), self.has_inputs || other.has_inputs)
    }
}

impl PipelineLayout {
    pub fn set(&self, index: usize) -> Result<&SetLayout> {
        let layout = self.sets.get(index).and_then(Option::as_ref);
        Ok(layout.ok_or_else(|| Error::invalid(format!("the layout has no set {index}")))?)
    }
}

pub fn vkCreateDescriptorSetLayout(
    device: &Device,
    info: &App<vk::DescriptorSetLayoutCreateInfo>,
    _: Allocator,
    out: Out<vk::DescriptorSetLayout>,
) -> Result {
    create(out, SetLayout::new(device, info)?)
}

pub fn vkDestroyDescriptorSetLayout(_: &Device, _: Option<Owned<SetLayout>>, _: Allocator) {}

pub fn vkGetDescriptorSetLayoutSupport(
    device: &Device,
    info: &App<vk::DescriptorSetLayoutCreateInfo>,
    out: &mut Output<vk::DescriptorSetLayoutSupport>,
) {
    let layout = SetLayout::new(device, info).ok();
    out.update(|out| out.supported = layout.is_some().into());
    out.update_next(|out: &mut vk::DescriptorSetVariableDescriptorCountLayoutSupport| {
        let flags = info.next::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>().map_or(&[][..], |all| all.entries());
        let variable = info.entries().iter().zip(flags).find(|(_, it)| it.contains(Flags::VARIABLE_DESCRIPTOR_COUNT));
        out.max_variable_descriptor_count = match (layout, variable.map(|(binding, _)| binding.descriptor_type)) {
            (Some(_), Some(Type::INLINE_UNIFORM_BLOCK)) => MAX_INLINE_BLOCK_BYTES,
            (Some(layout), Some(ty)) => (MAX_SLOTS - layout.slots(0)) as u32 / stride(device, ty),
            _ => 0,
        };
    });
}

pub fn vkCreatePipelineLayout(
    device: &Device,
    info: &App<vk::PipelineLayoutCreateInfo>,
    _: Allocator,
    out: Out<vk::PipelineLayout>,
) -> Result {
    let for_shaders = ShaderLayout::of_sets(device.settings.gpu, info.sets())?;
    create(out, PipelineLayout { sets: info.sets().iter().map(|set| set.map(Obj::share)).collect(), for_shaders })
}

pub fn vkDestroyPipelineLayout(_: &Device, _: Option<Owned<PipelineLayout>>, _: Allocator) {}
