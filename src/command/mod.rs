//! Command pools and buffers. A recorded command is a closure that the queue later runs on an [`Executor`].

mod active_queries;
mod attachments;
pub mod bind;
mod bind_point;
pub mod clear;
pub mod copy;
pub mod dispatch;
pub mod draw;
mod draw_state;
pub mod dynamic;
pub mod executor;
pub mod feedback;
mod graphics;
pub mod labels;
pub mod pass;
pub mod query;
pub mod rays;
pub mod rendering;
pub mod scratch;
pub mod sync;
pub mod unoffered;

use crate::device::Device;
use crate::icd::error::{Done, Error, Result, Void};
use crate::icd::host_memory::{try_collect, try_push};
use crate::icd::{Allocator, App, Obj, Out, Owned, Shared, create, object};
use crate::resource::descriptor::update::Encoder;
use ash::vk::{self, Handle};
use executor::Executor;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::sync::Arc;

type Command = Box<dyn Fn(&mut Executor) -> Result + Send + Sync>;

/// A finished recording.
pub type Commands = Arc<Vec<Command>>;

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
    Open(Vec<Command>),
    Finished(Commands),
    Failed(vk::Result),
}

pub struct CommandBuffer {
    pub device: Arc<Device>,
    /// For the descriptors that it pushes.
    pub encoder: Encoder,
    recording: Mutex<Recording>,
}

object!(CommandBuffer = vk::CommandBuffer);

impl CommandBuffer {
    fn new(device: &Arc<Device>) -> Shared<Self> {
        Obj::shared(Self { device: device.clone(), encoder: Encoder::new(device), recording: Mutex::default() })
    }

    pub fn record(&self, command: impl Fn(&mut Executor) -> Result + Send + Sync + 'static) {
        let outcome = match &mut *self.recording.lock() {
            Recording::Open(commands) => try_push(commands, Box::new(command)),
            _ => Ok(()),
        };
        outcome.unwrap_or_else(|error| self.abandon(&error));
    }

    /// Records a command that keeps a list whose length the application chooses.
    pub fn record_list<T: Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
        command: impl Fn(&mut Executor, &[T]) -> Result + Send + Sync + 'static,
    ) {
        match try_collect(items) {
            Ok(items) => self.record(move |executor| command(executor, &items)),
            Err(error) => self.abandon(&error),
        }
    }

    /// Fails the recording, which frees its memory, and then says why.
    fn abandon(&self, error: &Error) {
        self.fail(error.code);
        self.device.messengers.report("recording", error);
    }

    /// Records a change of state, which cannot fail.
    pub fn set(&self, change: impl Fn(&mut Executor) + Send + Sync + 'static) {
        self.record(move |executor| {
            change(executor);
            Ok(())
        });
    }

    /// Makes `vkEndCommandBuffer` fail.
    pub fn fail(&self, code: vk::Result) {
        *self.recording.lock() = Recording::Failed(code);
    }

    pub fn commands(&self) -> Result<Commands> {
        match &*self.recording.lock() {
            Recording::Finished(commands) => Ok(commands.clone()),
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
    device: &Arc<Device>,
    info: &App<vk::CommandBufferAllocateInfo>,
    handles: &mut [MaybeUninit<vk::CommandBuffer>],
) -> Result {
    // After a failure every handle is null.
    handles.fill(MaybeUninit::new(vk::CommandBuffer::null()));
    let created = try_collect(handles.iter().map(|_| CommandBuffer::new(device)))?;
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

pub fn vkBeginCommandBuffer(buffer: &Obj<CommandBuffer>, _: &App<vk::CommandBufferBeginInfo>) -> Result {
    *buffer.recording.lock() = Recording::Open(Vec::new());
    Ok(())
}

pub fn vkEndCommandBuffer(buffer: &Obj<CommandBuffer>) -> Result {
    let mut recording = buffer.recording.lock();
    match std::mem::take(&mut *recording) {
        Recording::Open(commands) => *recording = Recording::Finished(Arc::new(commands)),
        Recording::Failed(code) => return Err(code.into()),
        _ => return Err(Error::invalid("the command buffer is not recording")),
    }
    Ok(())
}

pub fn vkResetCommandBuffer(buffer: &Obj<CommandBuffer>, _: vk::CommandBufferResetFlags) -> Result {
    buffer.reset();
    Ok(())
}

/// A secondary buffer runs on its primary's executor, and so inherits the render pass and the queries.
pub fn vkCmdExecuteCommands(buffer: &Obj<CommandBuffer>, _count: u32, secondaries: &[&Obj<CommandBuffer>]) -> Void {
    for secondary in secondaries {
        let commands = secondary.commands()?;
        buffer.record(move |executor| executor.run(&commands));
    }
    Ok(Done)
}

/// The device group has one member.
pub fn vkCmdSetDeviceMask(_: &Obj<CommandBuffer>, _: u32) {}
