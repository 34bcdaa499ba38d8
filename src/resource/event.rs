//! Events, which the host and command buffers set and wait for.

use crate::device::Device;
use crate::device::signals::Signals;
use crate::icd::error::Result;
use crate::icd::{Allocator, App, Obj, Out, Owned, create, object};
use ash::vk;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub struct Event(AtomicBool);

object!(Event = vk::Event);

impl Event {
    pub fn is_set(&self) -> bool {
        self.0.load(SeqCst)
    }

    pub fn store(&self, set: bool, signals: &Signals) -> Result {
        self.0.store(set, SeqCst);
        signals.notify();
        Ok(())
    }
}

pub fn vkCreateEvent(_: &Device, _: &App<vk::EventCreateInfo>, _: Allocator, out: Out<vk::Event>) -> Result {
    create(out, Event(false.into()))
}

pub fn vkDestroyEvent(_: &Device, _: Option<Owned<Event>>, _: Allocator) {}

pub fn vkGetEventStatus(device: &Device, event: &Obj<Event>) -> Result<vk::Result> {
    device.signals.check()?;
    Ok(if event.is_set() { vk::Result::EVENT_SET } else { vk::Result::EVENT_RESET })
}

pub fn vkSetEvent(device: &Device, event: &Obj<Event>) -> Result {
    event.store(true, &device.signals)
}

pub fn vkResetEvent(device: &Device, event: &Obj<Event>) -> Result {
    event.store(false, &device.signals)
}
