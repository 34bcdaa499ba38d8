//! Fences and semaphores.

use crate::device::Device;
use crate::device::signals::Signals;
use crate::icd::error::Result;
use crate::icd::{Allocator, App, Obj, Out, Owned, create, object};
use ash::vk;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

pub struct Fence(AtomicBool);

object!(Fence = vk::Fence);

impl Fence {
    pub fn signal(&self, signals: &Signals) {
        self.0.store(true, SeqCst);
        signals.notify();
    }

    fn is_signalled(&self) -> bool {
        self.0.load(SeqCst)
    }
}

pub fn vkCreateFence(_: &Device, info: &App<vk::FenceCreateInfo>, _: Allocator, out: Out<vk::Fence>) -> Result {
    create(out, Fence(info.flags.contains(vk::FenceCreateFlags::SIGNALED).into()))
}

pub fn vkDestroyFence(_: &Device, _: Option<Owned<Fence>>, _: Allocator) {}

pub fn vkResetFences(_: &Device, _count: u32, fences: &[&Obj<Fence>]) -> Result {
    fences.iter().for_each(|fence| fence.0.store(false, SeqCst));
    Ok(())
}

pub fn vkGetFenceStatus(device: &Device, fence: &Obj<Fence>) -> Result<vk::Result> {
    device.signals.check()?;
    Ok(if fence.is_signalled() { vk::Result::SUCCESS } else { vk::Result::NOT_READY })
}

pub fn vkWaitForFences(
    device: &Device,
    _count: u32,
    fences: &[&Obj<Fence>],
    all: u32,
    timeout: u64,
) -> Result<vk::Result> {
    let needed = if all == vk::FALSE { 1 } else { fences.len() };
    device.signals.wait(timeout, || fences.iter().filter(|fence| fence.is_signalled()).count() >= needed)
}

pub struct Semaphore {
    is_timeline: bool,
    /// 0 or 1 in a binary semaphore.
    value: AtomicU64,
}

object!(Semaphore = vk::Semaphore);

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
    _: &Device,
    info: &App<vk::SemaphoreCreateInfo>,
    _: Allocator,
    out: Out<vk::Semaphore>,
) -> Result {
    let kind = info.next::<vk::SemaphoreTypeCreateInfo>();
    let initial = kind.filter(|kind| kind.semaphore_type == vk::SemaphoreType::TIMELINE).map(|kind| kind.initial_value);
    create(out, Semaphore { is_timeline: initial.is_some(), value: initial.unwrap_or(0).into() })
}

pub fn vkDestroySemaphore(_: &Device, _: Option<Owned<Semaphore>>, _: Allocator) {}

pub fn vkGetSemaphoreCounterValue(device: &Device, semaphore: &Obj<Semaphore>, out: Out<u64>) -> Result {
    out.write(semaphore.value.load(SeqCst));
    device.signals.check()
}

pub fn vkSignalSemaphore(device: &Device, info: &App<vk::SemaphoreSignalInfo>) -> Result {
    info.target().signal(info.value, &device.signals);
    Ok(())
}

pub fn vkWaitSemaphores(device: &Device, info: &App<vk::SemaphoreWaitInfo>, timeout: u64) -> Result<vk::Result> {
    let needed = if info.flags.contains(vk::SemaphoreWaitFlags::ANY) { 1 } else { info.targets().len() };
    device.signals.wait(timeout, || {
        let waits = info.targets().iter().zip(info.targets_values());
        waits.filter(|&(semaphore, &value)| semaphore.has_reached(value)).count() >= needed
    })
}
