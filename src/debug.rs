//! What applications attach to objects, and how errors reach them: `VK_EXT_debug_utils` and private data.

use crate::command::CommandBuffer;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::host_memory::{self, try_push};
use crate::icd::{Allocator, AnyObject, App, Callback, Obj, Out, Owned, create};
use crate::instance::Instance;
use crate::queue::Queue;
use ash::vk;
use parking_lot::RwLock;
use std::ffi::CString;
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};

pub struct Messenger {
    id: u64,
}

pub struct PrivateDataSlot {
    id: u64,
}

/// An id that is never used again, as an address may be.
fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// An instance's messengers that want errors.
#[derive(Default)]
pub struct Messengers(RwLock<Vec<(u64, Callback)>>);

impl Messengers {
    /// Logs the error and sends it to the application. `source` becomes the message's id.
    pub fn report(&self, source: &str, error: &Error) {
        let mut message = error.message.replace('\0', "");
        for object in &error.objects {
            if let Some(name) = &object.name {
                let _ = write!(message, " [{:?} {name:?}]", object.kind);
            }
        }
        for region in &error.regions {
            let _ = write!(message, " [in {region:?}]");
        }
        log::error!("{source}: {message}");
        let [source, message] = [source, &message].map(|text| CString::new(text).unwrap_or_default());
        for (_, callback) in self.0.read().iter() {
            callback.call(&source, &message, error);
        }
    }
}

pub fn vkCreateDebugUtilsMessengerEXT(
    instance: &Obj<Instance>,
    info: &App<vk::DebugUtilsMessengerCreateInfoEXT>,
    _: Allocator,
    out: Out<vk::DebugUtilsMessengerEXT>,
) -> Result {
    host_memory::check()?;
    let id = unique_id();
    let messenger = Obj::new(Messenger { id });
    if info.message_severity.contains(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        && info.message_type.contains(vk::DebugUtilsMessageTypeFlagsEXT::GENERAL)
    {
        try_push(&mut instance.physical.messengers.0.write(), (id, Callback::new(info)))?;
    }
    out.write(messenger.into_handle());
    Ok(())
}

pub fn vkDestroyDebugUtilsMessengerEXT(instance: &Obj<Instance>, messenger: Option<Owned<Messenger>>, _: Allocator) {
    if let Some(messenger) = messenger {
        instance.physical.messengers.0.write().retain(|(id, _)| *id != messenger.id);
    }
}

pub fn vkSetDebugUtilsObjectNameEXT(_: &Obj<Device>, info: &App<vk::DebugUtilsObjectNameInfoEXT>) -> Result {
    use vk::ObjectType as Type;
    // The loader has its own handles for the objects of an instance, and no message names those.
    let foreign = [
        Type::UNKNOWN,
        Type::INSTANCE,
        Type::PHYSICAL_DEVICE,
        Type::SURFACE_KHR,
        Type::DEBUG_UTILS_MESSENGER_EXT,
        Type::DEBUG_REPORT_CALLBACK_EXT,
    ];
    if !foreign.contains(&info.object_type)
        && let Some(object) = info.object()
    {
        host_memory::check()?;
        object.set_name(info.name());
    }
    Ok(())
}

pub fn vkCmdBeginDebugUtilsLabelEXT(buffer: &Obj<CommandBuffer>, label: &App<vk::DebugUtilsLabelEXT>) {
    let name = label.name().to_label();
    buffer.record(move |executor| try_push(&mut executor.regions, name.clone()));
}

pub fn vkCmdEndDebugUtilsLabelEXT(buffer: &Obj<CommandBuffer>) {
    buffer.set(|executor| drop(executor.regions.pop()));
}

// Tags and the other labels are for layers and capture tools.

pub fn vkSetDebugUtilsObjectTagEXT(_: &Obj<Device>, _: &App<vk::DebugUtilsObjectTagInfoEXT>) -> Result {
    Ok(())
}

pub fn vkQueueBeginDebugUtilsLabelEXT(_: &Obj<Queue>, _: &App<vk::DebugUtilsLabelEXT>) {}

pub fn vkQueueInsertDebugUtilsLabelEXT(_: &Obj<Queue>, _: &App<vk::DebugUtilsLabelEXT>) {}

pub fn vkQueueEndDebugUtilsLabelEXT(_: &Obj<Queue>) {}

pub fn vkCmdInsertDebugUtilsLabelEXT(_: &Obj<CommandBuffer>, _: &App<vk::DebugUtilsLabelEXT>) {}

pub fn vkCreatePrivateDataSlot(
    _: &Obj<Device>,
    _: &App<vk::PrivateDataSlotCreateInfo>,
    _: Allocator,
    out: Out<vk::PrivateDataSlot>,
) -> Result {
    create(out, PrivateDataSlot { id: unique_id() })
}

pub fn vkDestroyPrivateDataSlot(_: &Obj<Device>, _: Option<Owned<PrivateDataSlot>>, _: Allocator) {}

pub fn vkSetPrivateData(
    _: &Obj<Device>,
    _: vk::ObjectType,
    object: &AnyObject,
    slot: &Obj<PrivateDataSlot>,
    data: u64,
) -> Result {
    let mut entries = object.private_data.lock();
    entries.retain(|(id, _)| *id != slot.id);
    try_push(&mut entries, (slot.id, data))
}

pub fn vkGetPrivateData(
    _: &Obj<Device>,
    _: vk::ObjectType,
    object: &AnyObject,
    slot: &Obj<PrivateDataSlot>,
    out: Out<u64>,
) {
    out.write(object.private_data.lock().iter().find(|(id, _)| *id == slot.id).map_or(0, |(_, data)| *data));
}
