//! Fences, semaphores and events. All of a device's share one lock and one condition, its [`Signals`].

use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::Result;
use crate::icd::{Allocator, App, Obj, Out, Owned, create};
use ash::vk;
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Wakes the threads that wait for anything on a device.
#[derive(Default)]
pub struct Signals {
    lost: Mutex<bool>,
    changed: Condvar,
}

impl Signals {
    /// Call it after a change that someone may be waiting for.
    pub fn notify(&self) {
        let _guard = self.lost.lock();
        self.changed.notify_all();
    }

    /// Ends every wait, now and later, with `ERROR_DEVICE_LOST`.
    pub fn lose_device(&self) {
        *self.lost.lock() = true;
        self.changed.notify_all();
    }

    pub fn check(&self) -> Result {
        if *self.lost.lock() { Err(vk::Result::ERROR_DEVICE_LOST.into()) } else { Ok(()) }
    }

    /// Gives `SUCCESS` once `ready`, or `TIMEOUT`.
    pub fn wait(&self, nanoseconds: u64, ready: impl Fn() -> bool) -> Result<vk::Result> {
        let deadline = Instant::now().checked_add(Duration::from_nanos(nanoseconds));
        let mut lost = self.lost.lock();
        loop {
            if *lost {
                return Err(vk::Result::ERROR_DEVICE_LOST.into());
            }
            if ready() {
                return Ok(vk::Result::SUCCESS);
            }
            match deadline {
                Some(deadline) if Instant::now() >= deadline => return Ok(vk::Result::TIMEOUT),
                Some(deadline) => drop(self.changed.wait_until(&mut lost, deadline)),
                None => self.changed.wait(&mut lost),
            }
        }
    }

    pub fn wait_for(&self, ready: impl Fn() -> bool) -> Result {
        self.wait(u64::MAX, ready).map(drop)
    }
}

pub struct Fence(AtomicBool);

impl Fence {
    pub fn signal(&self, signals: &Signals) {
        self.0.store(true, SeqCst);
        signals.notify();
    }

    fn is_signalled(&self) -> bool {
        self.0.load(SeqCst)
    }
}

pub fn vkCreateFence(_: &Obj<Device>, info: &App<vk::FenceCreateInfo>, _: Allocator, out: Out<vk::Fence>) -> Result {
    create(out, Fence(info.flags.contains(vk::FenceCreateFlags::SIGNALED).into()))
}

pub fn vkDestroyFence(_: &Obj<Device>, _: Option<Owned<Fence>>, _: Allocator) {}

pub fn vkResetFences(_: &Obj<Device>, _count: u32, fences: &[&Obj<Fence>]) -> Result {
    fences.iter().for_each(|fence| fence.0.store(false, SeqCst));
    Ok(())
}

pub fn vkGetFenceStatus(device: &Obj<Device>, fence: &Obj<Fence>) -> Result<vk::Result> {
    device.shared.signals.check()?;
    Ok(if fence.is_signalled() { vk::Result::SUCCESS } else { vk::Result::NOT_READY })
}

pub fn vkWaitForFences(
    device: &Obj<Device>,
    _count: u32,
    fences: &[&Obj<Fence>],
    all: u32,
    timeout: u64,
) -> Result<vk::Result> {
    let needed = if all == vk::FALSE { 1 } else { fences.len() };
    device.shared.signals.wait(timeout, || fences.iter().filter(|fence| fence.is_signalled()).count() >= needed)
}

pub struct Semaphore {
    is_timeline: bool,
    /// 0 or 1 in a binary semaphore.
    value: AtomicU64,
}

impl Semaphore {
    /// A binary semaphore ignores `value`.
    pub fn signal(&self, value: u64, signals: &Signals) {
        self.value.fetch_max(if self.is_timeline { value } else { 1 }, SeqCst);
        signals.notify();
    }

    /// The queue's wait, which resets a binary semaphore.
    pub fn consume(&self, value: u64, signals: &Signals) -> Result {
        signals.wait_for(|| if self.is_timeline { self.has_reached(value) } else { self.value.swap(0, SeqCst) == 1 })
    }

    fn has_reached(&self, value: u64) -> bool {
        self.value.load(SeqCst) >= value
    }
}

pub fn vkCreateSemaphore(
    _: &Obj<Device>,
    info: &App<vk::SemaphoreCreateInfo>,
    _: Allocator,
    out: Out<vk::Semaphore>,
) -> Result {
    let kind = info.next::<vk::SemaphoreTypeCreateInfo>();
    let initial = kind.filter(|kind| kind.semaphore_type == vk::SemaphoreType::TIMELINE).map(|kind| kind.initial_value);
    create(out, Semaphore { is_timeline: initial.is_some(), value: initial.unwrap_or(0).into() })
}

pub fn vkDestroySemaphore(_: &Obj<Device>, _: Option<Owned<Semaphore>>, _: Allocator) {}

pub fn vkGetSemaphoreCounterValue(device: &Obj<Device>, semaphore: &Obj<Semaphore>, out: Out<u64>) -> Result {
    out.write(semaphore.value.load(SeqCst));
    device.shared.signals.check()
}

pub fn vkSignalSemaphore(device: &Obj<Device>, info: &App<vk::SemaphoreSignalInfo>) -> Result {
    info.target().signal(info.value, &device.shared.signals);
    Ok(())
}

pub fn vkWaitSemaphores(device: &Obj<Device>, info: &App<vk::SemaphoreWaitInfo>, timeout: u64) -> Result<vk::Result> {
    let needed = if info.flags.contains(vk::SemaphoreWaitFlags::ANY) { 1 } else { info.targets().len() };
    device.shared.signals.wait(timeout, || {
        let waits = info.targets().iter().zip(info.targets_values());
        waits.filter(|&(semaphore, &value)| semaphore.has_reached(value)).count() >= needed
    })
}

pub struct Event(AtomicBool);

impl Event {
    fn store(&self, set: bool, signals: &Signals) -> Result {
        self.0.store(set, SeqCst);
        signals.notify();
        Ok(())
    }
}

pub fn vkCreateEvent(_: &Obj<Device>, _: &App<vk::EventCreateInfo>, _: Allocator, out: Out<vk::Event>) -> Result {
    create(out, Event(false.into()))
}

pub fn vkDestroyEvent(_: &Obj<Device>, _: Option<Owned<Event>>, _: Allocator) {}

pub fn vkGetEventStatus(device: &Obj<Device>, event: &Obj<Event>) -> Result<vk::Result> {
    device.shared.signals.check()?;
    Ok(if event.0.load(SeqCst) { vk::Result::EVENT_SET } else { vk::Result::EVENT_RESET })
}

pub fn vkSetEvent(device: &Obj<Device>, event: &Obj<Event>) -> Result {
    event.store(true, &device.shared.signals)
}

pub fn vkResetEvent(device: &Obj<Device>, event: &Obj<Event>) -> Result {
    event.store(false, &device.shared.signals)
}

fn record_store(buffer: &CommandBuffer, event: &Obj<Event>, set: bool) {
    let event = event.share();
    buffer.record(move |executor| event.store(set, &executor.device.signals));
}

fn record_wait(buffer: &CommandBuffer, events: &[&Obj<Event>]) {
    buffer.record_list(events.iter().map(|event| event.share()), |executor, events| {
        executor.device.signals.wait_for(|| events.iter().all(|event| event.0.load(SeqCst)))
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
    _: &[App<vk::MemoryBarrier>],
    _buffer_count: u32,
    _: &[App<vk::BufferMemoryBarrier>],
    _image_count: u32,
    _: &[App<vk::ImageMemoryBarrier>],
) {
    record_wait(buffer, events);
}

pub fn vkCmdWaitEvents2(
    buffer: &Obj<CommandBuffer>,
    _count: u32,
    events: &[&Obj<Event>],
    _: &[App<vk::DependencyInfo>],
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
    _: &[App<vk::MemoryBarrier>],
    _buffer_count: u32,
    _: &[App<vk::BufferMemoryBarrier>],
    _image_count: u32,
    _: &[App<vk::ImageMemoryBarrier>],
) {
}

pub fn vkCmdPipelineBarrier2(_: &Obj<CommandBuffer>, _: &App<vk::DependencyInfo>) {}
