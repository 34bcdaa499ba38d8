//! What applications attach to instances and objects: messengers, names and private data.

use super::Device;
use super::instance::Instance;
use crate::icd::error::Result;
use crate::icd::host_memory::{self, try_push};
use crate::icd::{Allocator, AnyObject, App, Callback, Obj, Out, Owned, create, object};
use ash::vk;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Messenger {
    id: u64,
}

object!(Messenger = vk::DebugUtilsMessengerEXT);

pub struct PrivateDataSlot {
    id: u64,
}

object!(PrivateDataSlot = vk::PrivateDataSlot);

/// An id that is never used again, as an address may be.
fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn vkCreateDebugUtilsMessengerEXT(
    instance: &Obj<Instance>,
    info: &App<vk::DebugUtilsMessengerCreateInfoEXT>,
    _: Allocator,
    out: Out<vk::DebugUtilsMessengerEXT>,
) -> Result {
    host_memory::check()?;
    let id = unique_id();
    let messenger = Obj::shared(Messenger { id });
    if info.message_severity.contains(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        && info.message_type.contains(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL)
    {
        instance.physical.messengers.add(id, Callback::new(info))?;
    }
    out.write(messenger.into_handle());
    Ok(())
}

pub fn vkDestroyDebugUtilsMessengerEXT(instance: &Obj<Instance>, messenger: Option<Owned<Messenger>>, _: Allocator) {
    if let Some(messenger) = messenger {
        instance.physical.messengers.remove(messenger.id);
    }
}

pub fn vkSetDebugUtilsObjectNameEXT(_: &Device, info: &App<vk::DebugUtilsObjectNameInfoEXT>) -> Result {
    if let Some(object) = info.object() {
        host_memory::check()?;
        object.set_name(info.name());
    }
    Ok(())
}

/// Tags are for layers and capture tools.
pub fn vkSetDebugUtilsObjectTagEXT(_: &Device, _: &App<vk::DebugUtilsObjectTagInfoEXT>) -> Result {
    Ok(())
}

pub fn vkCreatePrivateDataSlot(
    _: &Device,
    _: &App<vk::PrivateDataSlotCreateInfo>,
    _: Allocator,
    out: Out<vk::PrivateDataSlot>,
) -> Result {
    create(out, PrivateDataSlot { id: unique_id() })
}

pub fn vkDestroyPrivateDataSlot(_: &Device, _: Option<Owned<PrivateDataSlot>>, _: Allocator) {}

pub fn vkSetPrivateData(
    _: &Device,
    _: vk::ObjectType,
    object: &AnyObject,
    slot: &Obj<PrivateDataSlot>,
    data: u64,
) -> Result {
    let mut entries = object.private_data.lock();
    entries.retain(|(id, _)| *id != slot.id);
    try_push(&mut entries, (slot.id, data))
}

pub fn vkGetPrivateData(_: &Device, _: vk::ObjectType, object: &AnyObject, slot: &Obj<PrivateDataSlot>, out: Out<u64>) {
    out.write(object.private_data.lock().iter().find(|(id, _)| *id == slot.id).map_or(0, |(_, data)| *data));
}
