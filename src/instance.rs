//! Instances.

use crate::debug::Messengers;
use crate::error::Result;
use crate::icd::{Allocator, App, Enumeration, Obj, Out, Owned, Shared, Text, create};
use crate::physical::PhysicalDevice;
use crate::physical::extensions::{self, INSTANCE_EXTENSIONS};
use crate::settings::Settings;
use ash::vk;
use std::sync::Arc;

/// The version of Vulkan that the driver implements.
pub const API_VERSION: u32 = vk::make_api_version(0, 1, 3, vk::HEADER_VERSION);

pub struct Instance {
    pub physical: Shared<PhysicalDevice>,
}

pub fn vkEnumerateInstanceVersion(version: Out<u32>) -> Result {
    version.write(API_VERSION);
    Ok(())
}

pub fn vkEnumerateInstanceExtensionProperties(
    layer: Option<Text>,
    out: Enumeration<vk::ExtensionProperties>,
) -> Result<vk::Result> {
    extensions::list(INSTANCE_EXTENSIONS.iter(), layer, out)
}

pub fn vkCreateInstance(info: &App<vk::InstanceCreateInfo>, _: Allocator, out: Out<vk::Instance>) -> Result {
    let settings = Settings::from_environment()?;
    let enabled = extensions::enable(INSTANCE_EXTENSIONS.iter(), info.extensions())?;
    let physical = PhysicalDevice {
        settings,
        application_version: info.application().map_or(0, |application| application.api_version),
        instance_extensions: enabled,
        messengers: Arc::new(Messengers::default()),
    };
    create(out, Instance { physical: Obj::new(physical) })
}

pub fn vkDestroyInstance(_: Option<Owned<Instance>>, _: Allocator) {}

pub fn vkEnumeratePhysicalDevices(
    instance: &Obj<Instance>,
    out: Enumeration<vk::PhysicalDevice>,
) -> Result<vk::Result> {
    out.list([instance.physical.handle()])
}

pub fn vkEnumeratePhysicalDeviceGroups(
    instance: &Obj<Instance>,
    out: Enumeration<vk::PhysicalDeviceGroupProperties>,
) -> Result<vk::Result> {
    out.fill([&instance.physical], |group, physical| {
        group.physical_device_count = 1;
        group.physical_devices = Default::default();
        group.physical_devices[0] = physical.handle();
        group.subset_allocation = vk::FALSE;
    })
}
