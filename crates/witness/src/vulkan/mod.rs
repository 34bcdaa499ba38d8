//! A small Vulkan application: one fixed set of resources, on which any driver runs any of our shaders.
//!
//! `shaders/bindings.glsl` is the shaders' view of the resources.

mod pipeline;
mod reports;
mod resources;
mod rig;
mod survey;
mod textures;

pub use pipeline::{Pipeline, Recipe};
pub use rig::{Output, Rig, Sizes, Work};
pub use survey::{Creation, Sketch, SketchStage, Statistics, Surveyor};

use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Context, Result};
use ash::vk;

/// Sets what drivers read. Call it before any [`Rig`] is made.
pub fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: no other thread runs before there is a device.
    unsafe { std::env::set_var(name, value) }
}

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
        set_variable("VK_DRIVER_FILES", manifest);
        // Mesa's layer would load the system's X libraries, which may be older than this lavapipe's.
        set_variable("NODEVICE_SELECT", "1");
        set_variable("NEEP_GPU", name);
        Driver::from_environment(name).with_context(|| manifest.display().to_string())
    }

    /// The first driver that the loader finds.
    pub fn from_environment(name: &str) -> Result<Driver> {
        // SAFETY: the calls follow Vulkan's rules.
        unsafe {
            let loader = ash::Entry::load()?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let info = vk::InstanceCreateInfo::default().application_info(&application);
            let instance = loader.create_instance(&info, None)?;
            let physical = *instance.enumerate_physical_devices()?.first().context("the driver has no device")?;
            Ok(Driver { name: name.into(), instance, physical, _loader: loader })
        }
    }

    pub fn version(&self) -> u32 {
        // SAFETY: the instance is live.
        unsafe { self.instance.get_physical_device_properties(self.physical) }.driver_version
    }

    /// A device with every core feature that it offers, except robust access, and with reports if it has them.
    fn device(&self) -> Result<ash::Device> {
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut reporting = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        // SAFETY: the instance is live, and the structures outlive the calls.
        unsafe {
            let all = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
            let mut all = all.push_next(&mut v13).push_next(&mut reporting);
            self.instance.get_physical_device_features2(self.physical, &mut all);
            let features = vk::PhysicalDeviceFeatures { robust_buffer_access: vk::FALSE, ..all.features };
            v13.robust_image_access = vk::FALSE;
            // They still point at each other, and are about to be chained again.
            v11.p_next = null_mut();
            v12.p_next = null_mut();
            v13.p_next = null_mut();
            reporting.p_next = null_mut();
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&features);
            let mut info = info.push_next(&mut v11).push_next(&mut v12).push_next(&mut v13);
            let extensions = [vk::KHR_PIPELINE_EXECUTABLE_PROPERTIES_NAME.as_ptr()];
            if reporting.pipeline_executable_info == vk::TRUE {
                info = info.enabled_extension_names(&extensions).push_next(&mut reporting);
            }
            Ok(self.instance.create_device(self.physical, &info, None)?)
        }
    }
}
