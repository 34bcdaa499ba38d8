//! The ways in which descriptors are bound: as sets, by pushing them, and as places in the application's buffers.

use super::CommandBuffer;
use super::bind_point::{BindPoint, LooseSet, SetCopy};
use super::recorder::Recorder;
use crate::device::limits::MAX_SETS;
use crate::icd::error::{Done, Error, Result, Void};
use crate::icd::{App, Obj, TemplateData, UpdateTemplate};
use crate::pipeline::stages::all_ray_stages;
use crate::resource::descriptor::layout::{PipelineLayout, SetLayout};
use crate::resource::descriptor::set::{DescriptorSet, Slots};
use crate::resource::descriptor::update::Encoder;
use crate::resource::descriptor::{SLOT, places};
use ash::vk;
use neep_hw::descriptor::UboDescriptor;

impl Recorder {
    /// Binds the `bytes` at `address` as a set of the application's.
    #[inline]
    fn bind_set(&mut self, point: usize, set: usize, layout: &SetLayout, address: u64, bytes: usize) -> Result {
        let gpu = self.device.settings.gpu;
        if set < places::last_set(gpu) {
            self.bind_hardware_set(point, set, address);
            return Ok(());
        }
        let mut bytes = bytes as u64;
        if layout.in_buffer && bytes > 0 {
            // Nothing tells the variable count of a set in a buffer, so its layout may reach past the memory's end.
            bytes = bytes.min(self.device.memory.kernel.memory().place(address)?.room());
        }
        let offset = u64::from(layout.start(gpu, set)?.slot) * SLOT as u64;
        let copy = SetCopy { source: address, offset, bytes, in_buffer: layout.in_buffer };
        self.bind_points[point].folded.insert(set, copy);
        Ok(())
    }

    /// Changes one of a set's descriptors in the hardware's last set. [`Self::bind_dynamic`] makes that count.
    fn set_dynamic(&mut self, point: usize, set: usize, number: usize, descriptor: &[u32]) -> Result {
        let (place, _) = places::of_dynamic(self.device.settings.gpu, set, number);
        self.bind_points[point].dynamic.write_slot(place.slot as usize * SLOT, descriptor)
    }

    fn bind_dynamic(&mut self, point: usize) {
        let address = self.out.data(&self.bind_points[point].dynamic.0);
        self.bind_points[point].dynamic_address = address;
        self.bind_hardware_set(point, places::last_set(self.device.settings.gpu), address);
    }
}

/// Runs a command for each bind point that has one of the stages.
fn at_each_point(stages: vk::ShaderStageFlags, command: impl Fn(vk::PipelineBindPoint) -> Void) -> Void {
    let points = [
        (vk::ShaderStageFlags::ALL_GRAPHICS, vk::PipelineBindPoint::GRAPHICS),
        (vk::ShaderStageFlags::COMPUTE, vk::PipelineBindPoint::COMPUTE),
        (all_ray_stages(), vk::PipelineBindPoint::RAY_TRACING_KHR),
    ];
    for (_, point) in points.into_iter().filter(|(own, _)| own.intersects(stages)) {
        command(point)?;
    }
    Ok(Done)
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
    let point = BindPoint::index(point);
    buffer.record(|recorder| {
        let mut remaining = offsets.iter();
        for (index, set) in (first as usize..).zip(sets).filter_map(|(index, set)| Some((index, (*set)?))) {
            recorder.bind_set(point, index, &set.layout, set.address(), set.bytes())?;
            // Dynamic buffers cannot be updated after they are bound, so they are read now.
            for (number, ((entry, element), &offset)) in set.layout.dynamic_elements().zip(&mut remaining).enumerate() {
                recorder.set_dynamic(point, index, number, &set.dynamic_descriptor(entry, element, offset)?)?;
            }
        }
        if !offsets.is_empty() {
            recorder.bind_dynamic(point);
        }
        Ok(())
    })
}

pub fn vkCmdBindDescriptorSets2KHR(buffer: &Obj<CommandBuffer>, info: &App<vk::BindDescriptorSetsInfoKHR>) -> Void {
    let (layout, sets, offsets) = (info.pipeline_layout(), info.sets(), info.set_offsets());
    at_each_point(info.stage_flags, |point| {
        vkCmdBindDescriptorSets(
            buffer,
            point,
            layout,
            info.first_set,
            sets.len() as u32,
            sets,
            offsets.len() as u32,
            offsets,
        )
    })
}

fn push_descriptors(
    buffer: &CommandBuffer,
    point: vk::PipelineBindPoint,
    layout: &PipelineLayout,
    set: usize,
    write: impl FnOnce(Encoder, &mut LooseSet, &SetLayout) -> Result,
) -> Void {
    let set_layout = layout.set(set)?;
    let bytes = set_layout.slots(0) as usize * SLOT;
    let point = BindPoint::index(point);
    buffer.record(|recorder| {
        let pushed = &mut recorder.bind_points[point].pushed;
        // What has never been pushed is a null descriptor.
        pushed.write(bytes, &[])?;
        pushed.write_immutable_samplers(set_layout, 0)?;
        write(Encoder::new(&buffer.device), pushed, set_layout)?;
        let address = recorder.out.data(&pushed.0);
        recorder.bind_set(point, set, set_layout, address, bytes)
    })
}

pub fn vkCmdPushDescriptorSetKHR(
    buffer: &Obj<CommandBuffer>,
    point: vk::PipelineBindPoint,
    layout: &Obj<PipelineLayout>,
    set: u32,
    _count: u32,
    writes: &[App<vk::WriteDescriptorSet>],
) -> Void {
    push_descriptors(buffer, point, layout, set as usize, |encoder, pushed, layout| {
        writes.iter().try_for_each(|write| encoder.write(pushed, layout, write.update()?))
    })
}

pub fn vkCmdPushDescriptorSetWithTemplateKHR(
    buffer: &Obj<CommandBuffer>,
    template: &Obj<UpdateTemplate>,
    layout: &Obj<PipelineLayout>,
    set: u32,
    data: TemplateData,
) -> Void {
    push_descriptors(buffer, template.bind_point, layout, set as usize, |encoder, pushed, layout| {
        encoder.apply(pushed, layout, data)
    })
}

pub fn vkCmdPushDescriptorSet2KHR(buffer: &Obj<CommandBuffer>, info: &App<vk::PushDescriptorSetInfoKHR>) -> Void {
    at_each_point(info.stage_flags, |point| {
        vkCmdPushDescriptorSetKHR(
            buffer,
            point,
            info.pipeline_layout(),
            info.set,
            info.descriptor_write_count,
            info.writes(),
        )
    })
}

pub fn vkCmdPushDescriptorSetWithTemplate2KHR(
    buffer: &Obj<CommandBuffer>,
    info: &App<vk::PushDescriptorSetWithTemplateInfoKHR>,
) -> Void {
    vkCmdPushDescriptorSetWithTemplateKHR(buffer, info.template(), info.pipeline_layout(), info.set, info.data())
}

pub fn vkCmdBindDescriptorBuffersEXT(
    buffer: &Obj<CommandBuffer>,
    _count: u32,
    infos: &[App<vk::DescriptorBufferBindingInfoEXT>],
) -> Void {
    buffer.write(|recorder| recorder.descriptor_buffers = infos.iter().map(|info| info.address).collect())
}

pub fn vkCmdSetDescriptorBufferOffsetsEXT(
    buffer: &Obj<CommandBuffer>,
    point: vk::PipelineBindPoint,
    layout: &Obj<PipelineLayout>,
    first: u32,
    _count: u32,
    indices: &[u32],
    offsets: &[u64],
) -> Void {
    let point = BindPoint::index(point);
    buffer.record(|recorder| {
        let mut has_blocks = false;
        for (set, (&index, &offset)) in (first as usize..).zip(indices.iter().zip(offsets)) {
            let unbound = || Error::invalid(format!("descriptor buffer {index} is not bound"));
            let address = recorder.descriptor_buffers.get(index as usize).ok_or_else(unbound)? + offset;
            let set_layout = layout.set(set)?;
            for (number, block) in set_layout.loose_blocks().enumerate() {
                let descriptor = UboDescriptor::new(address + block.offset(0) as u64, block.count.into());
                recorder.set_dynamic(point, set, number, &descriptor.pack())?;
                has_blocks = true;
            }
            recorder.bind_set(point, set, set_layout, address, set_layout.most_slots() as usize * SLOT)?;
        }
        if has_blocks {
            recorder.bind_dynamic(point);
        }
        Ok(())
    })
}

pub fn vkCmdSetDescriptorBufferOffsets2EXT(
    buffer: &Obj<CommandBuffer>,
    info: &App<vk::SetDescriptorBufferOffsetsInfoEXT>,
) -> Void {
    let (layout, indices, offsets) = (info.pipeline_layout(), info.indices(), info.set_offsets());
    at_each_point(info.stage_flags, |point| {
        vkCmdSetDescriptorBufferOffsetsEXT(buffer, point, layout, info.first_set, info.set_count, indices, offsets)
    })
}

pub fn vkCmdBindDescriptorBufferEmbeddedSamplersEXT(
    buffer: &Obj<CommandBuffer>,
    point: vk::PipelineBindPoint,
    layout: &Obj<PipelineLayout>,
    set: u32,
) -> Void {
    let mut samplers = LooseSet::default();
    let set_layout = layout.set(set as usize)?;
    samplers.write_immutable_samplers(set_layout, 0)?;
    buffer.record(|recorder| {
        let address = recorder.out.data(&samplers.0);
        recorder.bind_set(BindPoint::index(point), set as usize, set_layout, address, samplers.0.len())
    })
}

pub fn vkCmdBindDescriptorBufferEmbeddedSamplers2EXT(
    buffer: &Obj<CommandBuffer>,
    info: &App<vk::BindDescriptorBufferEmbeddedSamplersInfoEXT>,
) -> Void {
    at_each_point(info.stage_flags, |point| {
        vkCmdBindDescriptorBufferEmbeddedSamplersEXT(buffer, point, info.pipeline_layout(), info.set)
    })
}
