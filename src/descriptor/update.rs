//! Writes and copies of descriptors, given directly or through templates.

use super::SLOT;
use super::layout::{Entry, SetLayout};
use super::set::{DescriptorSet, Slots};
use crate::buffer::BufferView;
use crate::device::Device;
use crate::error::{Done, Error, Result, Void};
use crate::host_memory::try_collect;
use crate::icd::{Allocator, App, Obj, Out, Owned, TemplateData, create};
use crate::ray::AccelerationStructure;
use ash::vk::{self, DescriptorType as Type};
use neep_compiler::bvh::Header;
use neep_hw::descriptor::{TextureDescriptor, UboDescriptor};
use neep_hw::format::Format;

/// What the encoding of a descriptor depends on, beside its type.
#[derive(Clone, Copy)]
pub struct Encoder {
    /// The elements of a storage buffer.
    storage_format: Format,
    /// A storage buffer's size is rounded up to a multiple of this.
    storage_unit: u64,
}

pub struct UpdateTemplate {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// Of the descriptors that it pushes.
    pub bind_point: vk::PipelineBindPoint,
}

impl Encoder {
    pub fn new(device: &Device) -> Self {
        let storage_format =
            if device.shared.settings.gpu.has_16bit_buffers { Format::R16Uint } else { Format::R32Uint };
        // Shaders reach a byte through the dword that holds it.
        Self { storage_format, storage_unit: if device.byte_storage { 4 } else { storage_format.bytes().into() } }
    }

    pub fn write(self, to: &mut impl Slots, layout: &SetLayout, write: &App<vk::WriteDescriptorSet>) -> Result {
        let elements = layout.elements(write.dst_binding, write.dst_array_element);
        for (index, (entry, element)) in elements.take(write.descriptor_count as usize).enumerate() {
            let offset = entry.offset(element);
            match Source::of(entry.ty) {
                Source::Image => write_image(to, entry, offset, &write.images()[index])?,
                Source::Buffer => self.write_buffer(to, entry, offset, &write.buffers()[index])?,
                Source::View => write_view(to, offset, write.views()[index])?,
                Source::Structure => {
                    let list = write.next::<vk::WriteDescriptorSetAccelerationStructureKHR>();
                    let list =
                        list.ok_or_else(|| Error::invalid("acceleration structures are written without a list"))?;
                    write_structure(to, offset, list.structures()[index])?;
                }
                Source::Bytes => {
                    let block = write.next::<vk::WriteDescriptorSetInlineUniformBlock>();
                    let block =
                        block.ok_or_else(|| Error::invalid("an inline uniform block is written without data"))?;
                    to.write(offset, &block.bytes()[index..=index])?;
                }
            }
        }
        Ok(())
    }

    pub fn apply(
        self,
        to: &mut impl Slots,
        layout: &SetLayout,
        template: &UpdateTemplate,
        data: TemplateData,
    ) -> Result {
        for update in &template.entries {
            let elements = layout.elements(update.dst_binding, update.dst_array_element);
            for (index, (entry, element)) in elements.take(update.descriptor_count as usize).enumerate() {
                let (offset, at) =
                    (entry.offset(element), update.offset.wrapping_add(index.wrapping_mul(update.stride)));
                match Source::of(entry.ty) {
                    Source::Image => write_image(to, entry, offset, &data.image(at))?,
                    Source::Buffer => self.write_buffer(to, entry, offset, &data.buffer(at))?,
                    Source::View => write_view(to, offset, data.view(at))?,
                    Source::Structure => write_structure(to, offset, data.structure(at))?,
                    Source::Bytes => to.write(offset, data.bytes(update.offset + index, 1))?,
                }
            }
        }
        Ok(())
    }

    fn write_buffer(
        self,
        to: &mut impl Slots,
        entry: &Entry,
        offset: usize,
        info: &App<vk::DescriptorBufferInfo>,
    ) -> Result {
        let Some(span) = info.target().map(|buffer| buffer.span(info.offset, info.range)) else {
            return to.write_slot(offset, &[]);
        };
        if matches!(entry.ty, Type::UNIFORM_BUFFER | Type::UNIFORM_BUFFER_DYNAMIC) {
            return to.write_slot(offset, &UboDescriptor::new(span.address, span.bytes).pack());
        }
        let bytes = span.bytes.next_multiple_of(self.storage_unit);
        to.write_slot(offset, &TextureDescriptor::buffer(span.address, bytes, self.storage_format.into()).pack())
    }
}

/// What the application gives for a type of descriptor.
enum Source {
    Image,
    Buffer,
    View,
    Structure,
    Bytes,
}

impl Source {
    fn of(ty: Type) -> Self {
        match ty {
            Type::UNIFORM_BUFFER
            | Type::UNIFORM_BUFFER_DYNAMIC
            | Type::STORAGE_BUFFER
            | Type::STORAGE_BUFFER_DYNAMIC => Self::Buffer,
            Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => Self::View,
            Type::ACCELERATION_STRUCTURE_KHR => Self::Structure,
            Type::INLINE_UNIFORM_BLOCK => Self::Bytes,
            _ => Self::Image,
        }
    }
}

fn write_image(to: &mut impl Slots, entry: &Entry, offset: usize, info: &App<vk::DescriptorImageInfo>) -> Result {
    if entry.ty == Type::STORAGE_IMAGE {
        return (0..entry.stride).try_for_each(|level| {
            to.write_slot(offset + level as usize * SLOT, &info.view().map_or([0; 16], |view| view.storage(level)))
        });
    }
    if entry.ty != Type::SAMPLER {
        to.write_slot(offset, info.view().map_or(&[], |view| &view.sampled))?;
    }
    if matches!(entry.ty, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER) && entry.samplers.is_empty() {
        to.write_slot(offset + entry.sampler_offset(), info.sampler().map_or(&[], |sampler| &sampler.descriptor))?;
    }
    Ok(())
}

fn write_view(to: &mut impl Slots, offset: usize, view: Option<&Obj<BufferView>>) -> Result {
    to.write_slot(offset, view.map_or(&[], |view| &view.descriptor))
}

fn write_structure(to: &mut impl Slots, offset: usize, structure: Option<&Obj<AccelerationStructure>>) -> Result {
    let header = |structure: &Obj<AccelerationStructure>| {
        UboDescriptor::new(structure.address(), size_of::<Header>() as u64).pack()
    };
    to.write_slot(offset, &structure.map_or([0; 2], header))
}

fn copy(info: &App<vk::CopyDescriptorSet>) -> Result {
    let (source, destination) = (info.source(), info.destination());
    let sources = source.layout.elements(info.src_binding, info.src_array_element);
    let destinations = destination.layout.elements(info.dst_binding, info.dst_array_element);
    let mut bytes = Vec::new();
    for ((from, from_element), (to, to_element)) in sources.zip(destinations).take(info.descriptor_count as usize) {
        let immutable = if to.samplers.is_empty() { 0 } else { SLOT };
        bytes.resize(to.offset(1) - to.offset(0) - immutable, 0);
        source.span().read(from.offset(from_element), &mut bytes)?;
        destination.span().write(to.offset(to_element), &bytes)?;
    }
    Ok(())
}

pub fn vkUpdateDescriptorSets(
    device: &Obj<Device>,
    _write_count: u32,
    writes: &[App<vk::WriteDescriptorSet>],
    _copy_count: u32,
    copies: &[App<vk::CopyDescriptorSet>],
) -> Void {
    let encoder = Encoder::new(device);
    for write in writes {
        let set = write.destination();
        encoder.write(&mut set.span(), &set.layout, write).map_err(|error| error.about(set))?;
    }
    copies.iter().try_for_each(copy)?;
    Ok(Done)
}

pub fn vkCreateDescriptorUpdateTemplate(
    _: &Obj<Device>,
    info: &App<vk::DescriptorUpdateTemplateCreateInfo>,
    _: Allocator,
    out: Out<vk::DescriptorUpdateTemplate>,
) -> Result {
    let entries = try_collect(info.entries().iter().map(|entry| **entry))?;
    create(out, UpdateTemplate { entries, bind_point: info.pipeline_bind_point })
}

pub fn vkDestroyDescriptorUpdateTemplate(_: &Obj<Device>, _: Option<Owned<UpdateTemplate>>, _: Allocator) {}

pub fn vkUpdateDescriptorSetWithTemplate(
    device: &Obj<Device>,
    set: &Obj<DescriptorSet>,
    template: &Obj<UpdateTemplate>,
    data: TemplateData,
) -> Void {
    Encoder::new(device).apply(&mut set.span(), &set.layout, template, data).map_err(|error| error.about(set))?;
    Ok(Done)
}
