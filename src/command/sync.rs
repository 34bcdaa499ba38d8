//! Commands on events, and barriers.

use super::CommandBuffer;
use crate::icd::{App, Obj};
use crate::resource::event::Event;
use ash::vk;

fn record_store(buffer: &CommandBuffer, event: &Obj<Event>, set: bool) {
    let event = event.share();
    buffer.record(move |executor| event.store(set, &executor.device.signals));
}

fn record_wait(buffer: &CommandBuffer, events: &[&Obj<Event>]) {
    buffer.record_list(events.iter().map(|event| event.share()), |executor, events| {
        executor.device.signals.wait_for(|| events.iter().all(|event| event.is_set()))
    });
}

pub fn vkCmdSetEvent(buffer: &Obj<CommandBuffer>, event: &Obj<Event>, _: vk::PipelineStageFlags) {
    record_store(buffer, event, true);
}

pub fn vkCmdSetEvent2(buffer: &Obj<CommandBuffer>, event: &Obj<Event>, _: &App<vk::DependencyInfo>) {
    record_store(buffer, event, true);
}

pub fn vkCmdResetEvent(buffer: &Obj<CommandBuffer>, event: &Obj<Event>, _: vk::PipelineStageFlags) {
    record_store(buffer, event, false);
}

pub fn vkCmdResetEvent2(buffer: &Obj<CommandBuffer>, event: &Obj<Event>, _: vk::PipelineStageFlags2) {
    record_store(buffer, event, false);
}

pub fn vkCmdWaitEvents(
    buffer: &Obj<CommandBuffer>,
    _count: u32,
    events: &[&Obj<Event>],
    _: vk::PipelineStageFlags,
    _: vk::PipelineStageFlags,
    _memory_count: u32,
    _memory_barriers: &[App<vk::MemoryBarrier>],
    _buffer_count: u32,
    _buffer_barriers: &[App<vk::BufferMemoryBarrier>],
    _image_count: u32,
    _image_barriers: &[App<vk::ImageMemoryBarrier>],
) {
    record_wait(buffer, events);
}

pub fn vkCmdWaitEvents2(
    buffer: &Obj<CommandBuffer>,
    _count: u32,
    events: &[&Obj<Event>],
    _dependencies: &[App<vk::DependencyInfo>],
) {
    record_wait(buffer, events);
}

// Each command completes before the next starts, and images have one layout, so a barrier has nothing to do.

pub fn vkCmdPipelineBarrier(
    _: &Obj<CommandBuffer>,
    _: vk::PipelineStageFlags,
    _: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    _memory_count: u32,
    _memory_barriers: &[App<vk::MemoryBarrier>],
    _buffer_count: u32,
    _buffer_barriers: &[App<vk::BufferMemoryBarrier>],
    _image_count: u32,
    _image_barriers: &[App<vk::ImageMemoryBarrier>],
) {
}

pub fn vkCmdPipelineBarrier2(_: &Obj<CommandBuffer>, _: &App<vk::DependencyInfo>) {}
