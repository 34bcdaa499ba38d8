//! Binding pipelines and descriptor sets, and pushing constants and descriptors.

use super::CommandBuffer;
use super::bind_point::BindPoint;
use crate::device::limits::{MAX_PUSH_CONSTANT_BYTES, MAX_SETS};
use crate::icd::error::{Done, Error, Result, Void};
use crate::icd::host_memory::try_push;
use crate::icd::{App, Obj, TemplateData, UpdateTemplate};
use crate::pipeline::Pipeline;
use crate::resource::descriptor::SLOT;
use crate::resource::descriptor::layout::{DYNAMIC_SLOTS, PipelineLayout, SetLayout};
use crate::resource::descriptor::set::{DescriptorSet, Slots};
use ash::vk;

/// Writes that wait for their command to run, each with its offset.
#[derive(Default)]
struct Patch(Vec<(usize, Vec<u8>)>);

impl Slots for Patch {
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result {
        match self.0.last_mut() {
            Some((start, earlier)) if *start + earlier.len() == offset => earlier.extend_from_slice(bytes),
            _ => try_push(&mut self.0, (offset, bytes.to_vec()))?,
        }
        Ok(())
    }
}

impl Patch {
    fn apply(&self, to: neep_gpu::Span) -> Result {
        self.0.iter().try_for_each(|(offset, bytes)| Ok(to.write(*offset, bytes)?))
    }
}

pub fn vkCmdBindPipeline(buffer: &Obj<CommandBuffer>, point: vk::PipelineBindPoint, pipeline: &Obj<Pipeline>) {
    let point = BindPoint::index(point);
    let pipeline = pipeline.share();
    buffer.set(move |executor| {
        if point == BindPoint::GRAPHICS {
            executor.graphics.bind(&pipeline.fixed);
        }
        executor.bind_points[point].pipeline = Some(pipeline.clone());
    });
}

pub fn vkCmdBindDescriptorSets(
    buffer: &Obj<CommandBuffer>,
    point: vk::PipelineBindPoint,
    _: &Obj<PipelineLayout>,
    first: u32,
    _set_count: u32,
    sets: &[Option<&Obj<DescriptorSet>>],
    _offset_count: u32,
    offsets: &[u32],
) -> Void {
    if first as usize + sets.len() > MAX_SETS {
        return Err(Error::invalid(format!("a set is bound past the limit of {MAX_SETS}")));
    }
    let mut addresses = Vec::new();
    let mut dynamic = Patch::default();
    let mut offsets = offsets.iter();
    for (index, set) in (first as usize..).zip(sets).filter_map(|(index, set)| Some((index, (*set)?))) {
        addresses.push((index, set.address()));
        // Dynamic buffers cannot be updated after they are bound, so they are read now.
        let slots = index * DYNAMIC_SLOTS..;
        for (slot, (entry, element)) in slots.zip(set.layout.dynamic_elements()) {
            let Some(&offset) = offsets.next() else { break };
            dynamic.write_slot(slot * SLOT, &set.dynamic_descriptor(entry, element, offset)?)?;
        }
    }
    let point = BindPoint::index(point);
    buffer.record(move |executor| {
        let sets = &mut executor.bind_points[point].bindings.sets;
        addresses.iter().for_each(|&(index, address)| sets[index] = address);
        dynamic.apply(executor.scratch.dynamic_set(point).slots)
    });
    Ok(Done)
}

pub fn vkCmdPushConstants(
    buffer: &Obj<CommandBuffer>,
    _: &Obj<PipelineLayout>,
    _: vk::ShaderStageFlags,
    offset: u32,
    _size: u32,
    values: &[u8],
) -> Void {
    let start = offset as usize;
    let values = values.to_vec();
    if start + values.len() > MAX_PUSH_CONSTANT_BYTES {
        return Err(Error::invalid(format!("constants are pushed past the limit of {MAX_PUSH_CONSTANT_BYTES} bytes")));
    }
    buffer.set(move |executor| {
        executor.push_constants.as_flattened_mut()[start..][..values.len()].copy_from_slice(&values)
    });
    Ok(Done)
}

fn push_descriptors(
    buffer: &CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    set: usize,
    write: impl FnOnce(&mut Patch, &SetLayout) -> Result,
) -> Void {
    let set_layout = layout.sets.get(set).and_then(Option::as_ref);
    let set_layout = set_layout.ok_or_else(|| Error::invalid(format!("the layout has no set {set} to push")))?;
    let mut patch = Patch::default();
    patch.write_immutable_samplers(set_layout, 0)?;
    write(&mut patch, set_layout)?;
    let point = BindPoint::index(point);
    buffer.record(move |executor| {
        let pushed = executor.scratch.pushed_set(point);
        executor.bind_points[point].bindings.sets[set] = pushed.address;
        patch.apply(pushed.slots)
    });
    Ok(Done)
}

pub fn vkCmdPushDescriptorSetKHR(
    buffer: &Obj<CommandBuffer>,
    point: vk::PipelineBindPoint,
    layout: &Obj<PipelineLayout>,
    set: u32,
    _count: u32,
    writes: &[App<vk::WriteDescriptorSet>],
) -> Void {
    push_descriptors(buffer, point, layout, set as usize, |patch, layout| {
        writes.iter().try_for_each(|write| buffer.encoder.write(patch, layout, write.update()?))
    })
}

pub fn vkCmdPushDescriptorSetWithTemplateKHR(
    buffer: &Obj<CommandBuffer>,
    template: &Obj<UpdateTemplate>,
    layout: &Obj<PipelineLayout>,
    set: u32,
    data: TemplateData,
) -> Void {
    push_descriptors(buffer, template.bind_point, layout, set as usize, |patch, layout| {
        buffer.encoder.apply(patch, layout, data)
    })
}
