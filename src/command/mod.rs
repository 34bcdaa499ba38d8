//! Command pools and buffers. A [`Recorder`] turns each command into packets in GPU memory as it comes.

mod arena;
mod attachments;
pub mod bind;
mod bind_point;
mod bins;
pub mod condition;
pub mod descriptors;
pub mod dispatch;
pub mod draw;
pub mod dynamic;
pub mod feedback;
mod folded;
mod frame;
mod graphics;
pub mod labels;
pub mod output;
pub mod pass;
pub mod query;
pub mod rays;
mod recorder;
pub mod rendering;
pub mod secondary;
pub mod shaders;
pub mod sync;
pub mod transfer;
pub mod unoffered;

use crate::device::Device;
use crate::icd::error::{Done, Error, Result, Void};
use crate::icd::host_memory::{self, try_collect};
use crate::icd::{Allocator, App, Obj, Out, Owned, Shared, create, object};
use crate::pipeline::builtin::Builtins;
use crate::pipeline::factory::Factory;
use ash::vk::{self, Handle};
use output::Recorded;
use parking_lot::Mutex;
use recorder::Recorder;
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::sync::Arc;

#[derive(Default)]
pub struct CommandPool {
    /// By address.
    buffers: Mutex<HashMap<u64, Shared<CommandBuffer>>>,
}

object!(CommandPool = vk::CommandPool);

#[derive(Default)]
enum Recording {
    #[default]
    Initial,
    Open(Box<Recorder>),
    Finished(Arc<Recorded>),
    Failed(vk::Result),
}

pub struct CommandBuffer {
    pub device: Arc<Device>,
    builtins: Arc<Builtins>,
    is_secondary: bool,
    recording: Mutex<Recording>,
}

object!(CommandBuffer = vk::CommandBuffer);

impl CommandBuffer {
    /// Runs a command, unless the recording has failed. An error that it returns fails the recording.
    #[inline]
    fn record(&self, command: impl FnOnce(&mut Recorder) -> Result) -> Void {
        if let Recording::Open(recorder) = &mut *self.recording.lock() {
            command(recorder)?;
            recorder.out.check()?;
        }
        Ok(Done)
    }

    /// The same for a command that can fail only for lack of memory.
    #[inline]
    fn write(&self, command: impl FnOnce(&mut Recorder)) -> Void {
        self.record(|recorder| {
            command(recorder);
            Ok(())
        })
    }

    /// Makes `vkEndCommandBuffer` fail, and frees what has been recorded.
    pub fn fail(&self, code: vk::Result) {
        *self.recording.lock() = Recording::Failed(code);
    }

    pub fn recorded(&self) -> Result<Arc<Recorded>> {
        match &*self.recording.lock() {
            Recording::Finished(recorded) => Ok(recorded.clone()),
            _ => Err(Error::invalid("a command buffer is used without a finished recording")),
        }
    }

    fn reset(&self) {
        *self.recording.lock() = Recording::Initial;
    }
}

pub fn vkCreateCommandPool(
    _: &Device,
    _: &App<vk::CommandPoolCreateInfo>,
    _: Allocator,
    out: Out<vk::CommandPool>,
) -> Result {
    create(out, CommandPool::default())
}

pub fn vkDestroyCommandPool(_: &Device, _: Option<Owned<CommandPool>>, _: Allocator) {}

pub fn vkResetCommandPool(_: &Device, pool: &Obj<CommandPool>, _: vk::CommandPoolResetFlags) -> Result {
    pool.buffers.lock().values().for_each(|buffer| buffer.reset());
    Ok(())
}

pub fn vkTrimCommandPool(_: &Device, pool: &Obj<CommandPool>, _: vk::CommandPoolTrimFlags) {
    let mut buffers = pool.buffers.lock();
    let mut smaller = HashMap::new();
    if smaller.try_reserve(buffers.len()).is_ok() {
        smaller.extend(buffers.drain());
        *buffers = smaller;
    }
}

pub fn vkAllocateCommandBuffers(
    factory: &Factory,
    info: &App<vk::CommandBufferAllocateInfo>,
    handles: &mut [MaybeUninit<vk::CommandBuffer>],
) -> Result {
    // After a failure every handle is null.
    handles.fill(MaybeUninit::new(vk::CommandBuffer::null()));
    let new = || CommandBuffer {
        device: factory.device.clone(),
        builtins: factory.builtins.clone(),
        is_secondary: info.level == vk::CommandBufferLevel::SECONDARY,
        recording: Mutex::default(),
    };
    let created = try_collect(handles.iter().map(|_| Obj::shared(new())))?;
    let mut buffers = info.pool().buffers.lock();
    buffers.try_reserve(created.len())?;
    for (handle, buffer) in handles.iter_mut().zip(created) {
        handle.write(buffer.handle());
        buffers.insert(buffer.raw(), buffer);
    }
    Ok(())
}

pub fn vkFreeCommandBuffers(_: &Device, pool: &Obj<CommandPool>, _count: u32, handles: &[vk::CommandBuffer]) {
    let mut buffers = pool.buffers.lock();
    handles.iter().for_each(|handle| drop(buffers.remove(&handle.as_raw())));
}

pub fn vkBeginCommandBuffer(buffer: &Obj<CommandBuffer>, info: &App<vk::CommandBufferBeginInfo>) -> Result {
    buffer.reset();
    buffer.device.settings.require_running_gpu()?;
    host_memory::check()?;
    let mut recorder = Box::new(Recorder::new(&buffer.device, &buffer.builtins));
    if buffer.is_secondary {
        recorder.inherit(info)?;
    }
    *buffer.recording.lock() = Recording::Open(recorder);
    Ok(())
}

pub fn vkEndCommandBuffer(buffer: &Obj<CommandBuffer>) -> Result {
    let mut recording = buffer.recording.lock();
    match std::mem::take(&mut *recording) {
        Recording::Open(recorder) => *recording = Recording::Finished(Arc::new(recorder.finish(buffer.is_secondary)?)),
        Recording::Failed(code) => return Err(code.into()),
        _ => return Err(Error::invalid("the command buffer is not recording")),
    }
    Ok(())
}

pub fn vkResetCommandBuffer(buffer: &Obj<CommandBuffer>, _: vk::CommandBufferResetFlags) -> Result {
    buffer.reset();
    Ok(())
}

/// The device group has one member.
pub fn vkCmdSetDeviceMask(_: &Obj<CommandBuffer>, _: u32) {}
