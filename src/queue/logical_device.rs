//! The object behind a `VkDevice`, which owns what each layer keeps for a device.

use super::Queue;
use crate::device::Device;
use crate::device::physical::PhysicalDevice;
use crate::device::physical::extensions::{self, device_extensions};
use crate::device::physical::properties::API_VERSION;
use crate::icd::error::Result;
use crate::icd::{Allocator, App, Obj, Out, Owned, Shared, command_names, create, object};
use crate::pipeline::capture::Capture;
use crate::pipeline::factory::Factory;
use ash::vk;
use std::collections::HashSet;
use std::ffi::CStr;
use std::sync::Arc;

/// The commands that a device's version and extensions give it.
type DeviceCommands = HashSet<Box<CStr>>;

/// A command of a lower layer takes only `device` or `factory`, and its entry point picks that out.
pub struct LogicalDevice {
    pub device: Arc<Device>,
    pub factory: Arc<Factory>,
    pub commands: DeviceCommands,
    queue: Shared<Queue>,
}

object!(LogicalDevice = vk::Device);

/// `ash` has no table of these.
pub const COMMANDS_OF_1_4: [&CStr; 19] = [
    c"vkCmdBindDescriptorSets2",
    c"vkCmdBindIndexBuffer2",
    c"vkCmdPushConstants2",
    c"vkCmdPushDescriptorSet",
    c"vkCmdPushDescriptorSet2",
    c"vkCmdPushDescriptorSetWithTemplate",
    c"vkCmdPushDescriptorSetWithTemplate2",
    c"vkCmdSetLineStipple",
    c"vkCmdSetRenderingAttachmentLocations",
    c"vkCmdSetRenderingInputAttachmentIndices",
    c"vkCopyImageToImage",
    c"vkCopyImageToMemory",
    c"vkCopyMemoryToImage",
    c"vkGetDeviceImageSubresourceLayout",
    c"vkGetImageSubresourceLayout2",
    c"vkGetRenderingAreaGranularity",
    c"vkMapMemory2",
    c"vkTransitionImageLayout",
    c"vkUnmapMemory2",
];

fn core_commands(version: u32) -> DeviceCommands {
    let versions = [
        command_names(|find| ash::DeviceFnV1_0::load(find)),
        command_names(|find| ash::DeviceFnV1_1::load(find)),
        command_names(|find| ash::DeviceFnV1_2::load(find)),
        command_names(|find| ash::DeviceFnV1_3::load(find)),
        COMMANDS_OF_1_4.map(Box::from).into(),
    ];
    let minor = vk::api_version_minor(version);
    versions.into_iter().take(minor as usize + 1).flatten().chain([c"vkGetDeviceProcAddr".into()]).collect()
}

pub fn vkCreateDevice(
    physical: &Obj<PhysicalDevice>,
    info: &App<vk::DeviceCreateInfo>,
    _: Allocator,
    out: Out<vk::Device>,
) -> Result {
    let enabled = extensions::enable(device_extensions(physical.settings.gpu), info.extensions())?;
    let device = Arc::new(Device::new(physical, info, &enabled)?);
    let mut commands = core_commands(physical.application_version.min(API_VERSION));
    commands.extend(enabled.iter().chain(&physical.instance_extensions).flat_map(|found| (found.device_commands)()));

    let capture = Capture::from_environment(device.settings.gpu).map(Arc::new);
    let queue = Obj::shared(Queue::new(device.clone(), capture.clone())?);
    let factory = Arc::new(Factory::new(device.clone(), capture));
    create(out, LogicalDevice { device, factory, commands, queue })
}

pub fn vkDestroyDevice(_: Option<Owned<LogicalDevice>>, _: Allocator) {}

pub fn vkGetDeviceQueue(device: &Obj<LogicalDevice>, _family: u32, _index: u32, out: Out<vk::Queue>) {
    out.write(device.queue.handle());
}

pub fn vkGetDeviceQueue2(device: &Obj<LogicalDevice>, info: &App<vk::DeviceQueueInfo2>, out: Out<vk::Queue>) {
    out.write(if info.flags.is_empty() { device.queue.handle() } else { vk::Queue::null() });
}

pub fn vkDeviceWaitIdle(device: &Obj<LogicalDevice>) -> Result {
    device.queue.wait_idle()
}
