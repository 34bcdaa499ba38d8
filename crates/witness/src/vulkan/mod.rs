//! A small Vulkan application: one fixed set of resources, on which any driver runs any of our shaders.
//!
//! `shaders/bindings.glsl` is the shaders' view of the resources.

mod pipeline;
mod resources;
mod rig;

pub use pipeline::{Pipeline, Recipe};
pub use rig::{Output, Rig, Sizes, Work};

use std::path::Path;

use anyhow::{Context, Result};
use ash::vk;

/// One driver, through the Khronos loader.
pub struct Driver {
    pub name: String,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    _loader: ash::Entry,
}

impl Driver {
    /// Opens the driver of `manifest`, with `NEEP_GPU` set to `name`. Call it before any [`Rig`] is made.
    pub fn open(name: &str, manifest: &Path) -> Result<Driver> {
        // SAFETY: no other thread runs before there is a device. The calls follow Vulkan's rules.
        unsafe {
            std::env::set_var("VK_DRIVER_FILES", manifest);
            std::env::set_var("NEEP_GPU", name);
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = loader.create_instance(&info, None).with_context(|| manifest.display().to_string())?;
            let physical = *instance.enumerate_physical_devices()?.first().context("the driver has no device")?;
            Ok(Driver { name: name.into(), instance, physical, _loader: loader })
        }
    }

    /// A device with every core feature that it offers, except robust access.
    fn device(&self) -> Result<ash::Device> {
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12).push_next(&mut v13);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        // SAFETY: the instance is live, and the structures outlive the calls.
        unsafe {
            self.instance.get_physical_device_features2(self.physical, &mut all);
            all.features.robust_buffer_access = vk::FALSE;
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut all);
            Ok(self.instance.create_device(self.physical, &info, None)?)
        }
    }
}
