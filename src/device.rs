//! Logical devices.

use crate::capture::Capture;
use crate::command::scratch::Scratch;
use crate::debug::Messengers;
use crate::error::Result;
use crate::icd::{Allocator, App, DeviceCommands, Obj, Out, Owned, Shared, command_names, create};
use crate::physical::extensions::{self, DEVICE_EXTENSIONS};
use crate::physical::{PhysicalDevice, features};
use crate::pipeline::cache::LiveVariants;
use crate::queue::Queue;
use crate::sampler::BorderColors;
use crate::settings::Settings;
use crate::sync::Signals;
use ash::vk;
use neep_gpu::{AddressSpace, Allocation};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub struct Device {
    pub shared: Arc<SharedDevice>,
    pub commands: DeviceCommands,
    pub queue: Shared<Queue>,
    pub variants: LiveVariants,
    /// A robustness feature is enabled.
    pub robust: bool,
    /// `VK_AMD_shader_image_load_store_lod` is enabled.
    pub image_lod: bool,
    /// Shaders may reach single bytes of storage buffers.
    pub byte_storage: bool,
}

/// The part of a device that its queue and its objects use too.
pub struct SharedDevice {
    pub settings: Settings,
    pub messengers: Arc<Messengers>,
    pub signals: Signals,
    pub space: AddressSpace,
    /// The bytes that the application has allocated.
    pub heap_used: AtomicU64,
    pub border_colors: BorderColors,
    pub scratch: Scratch,
    /// Under `neep run --profile`.
    pub capture: Option<Capture>,
}

/// Zeroed GPU memory.
pub fn allocate(space: &AddressSpace, bytes: u64) -> Result<Allocation> {
    Ok(space.allocate(bytes).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?)
}

fn core_commands(version: u32) -> DeviceCommands {
    let versions = [
        command_names(|find| ash::DeviceFnV1_0::load(find)),
        command_names(|find| ash::DeviceFnV1_1::load(find)),
        command_names(|find| ash::DeviceFnV1_2::load(find)),
        command_names(|find| ash::DeviceFnV1_3::load(find)),
    ];
    let minor = if vk::api_version_major(version) > 1 { 3 } else { vk::api_version_minor(version) };
    versions.into_iter().take(minor as usize + 1).flatten().chain([c"vkGetDeviceProcAddr".into()]).collect()
}

pub fn vkCreateDevice(
    physical: &Obj<PhysicalDevice>,
    info: &App<vk::DeviceCreateInfo>,
    _: Allocator,
    out: Out<vk::Device>,
) -> Result {
    let enabled = extensions::enable(DEVICE_EXTENSIONS.iter(), info.extensions())?;
    features::check(physical.settings.gpu, info)?;
    let mut commands = core_commands(physical.application_version);
    commands.extend(enabled.iter().chain(&physical.instance_extensions).flat_map(|found| (found.device_commands)()));

    let space = AddressSpace::new();
    let shared = Arc::new(SharedDevice {
        settings: physical.settings,
        messengers: physical.messengers.clone(),
        capture: Capture::from_environment(physical.settings.gpu),
        signals: Signals::default(),
        heap_used: AtomicU64::new(0),
        border_colors: BorderColors::new(&space)?,
        scratch: Scratch::new(&space)?,
        space,
    });
    let device = Device {
        commands,
        queue: Obj::new(Queue::new(shared.clone())?),
        variants: LiveVariants::default(),
        robust: features::enables_robustness(info),
        image_lod: enabled.iter().any(|found| found.name == ash::amd::shader_image_load_store_lod::NAME),
        byte_storage: features::enables_byte_storage(info),
        shared,
    };
    create(out, device)
}

pub fn vkDestroyDevice(_: Option<Owned<Device>>, _: Allocator) {}

pub fn vkGetDeviceQueue(device: &Obj<Device>, _family: u32, _index: u32, out: Out<vk::Queue>) {
    out.write(device.queue.handle());
}

pub fn vkGetDeviceQueue2(device: &Obj<Device>, info: &App<vk::DeviceQueueInfo2>, out: Out<vk::Queue>) {
    out.write(if info.flags.is_empty() { device.queue.handle() } else { vk::Queue::null() });
}

pub fn vkDeviceWaitIdle(device: &Obj<Device>) -> Result {
    device.queue.wait_idle()
}
