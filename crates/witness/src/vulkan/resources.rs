//! Buffers and images, and the list from which a device's objects are destroyed.

use anyhow::{Context, Result};
use ash::vk;

use super::Driver;

type Destructor = Box<dyn FnOnce(&ash::Device)>;

/// A device that destroys what was made on it.
pub struct Device {
    pub api: ash::Device,
    pub reports: ash::khr::pipeline_executable_properties::Device,
    memory_types: Vec<vk::MemoryType>,
    destructors: Vec<Destructor>,
}

/// Creates an object, to be destroyed with the device.
macro_rules! own {
    ($device:expr, $create:ident, $destroy:ident, $info:expr) => {{
        // SAFETY: the caller gives a valid create-info.
        let object = unsafe { $device.api.$create(&$info, None)? };
        // SAFETY: destructors run once, when the device is idle.
        $device.on_drop(move |api| unsafe { api.$destroy(object, None) });
        object
    }};
}
pub(super) use own;

pub struct Buffer {
    pub handle: vk::Buffer,
    pub address: u64,
    pub dwords: usize,
    mapped: *mut u32,
}

impl Buffer {
    pub fn write(&self, dwords: &[u32]) {
        assert!(dwords.len() <= self.dwords);
        // SAFETY: the mapping is long enough, and the device is idle between submissions.
        unsafe { self.mapped.copy_from(dwords.as_ptr(), dwords.len()) }
    }

    pub fn read(&self) -> Vec<u32> {
        // SAFETY: as in `write`.
        unsafe { std::slice::from_raw_parts(self.mapped, self.dwords).to_vec() }
    }
}

/// An image that stays in the general layout.
pub struct Image {
    pub handle: vk::Image,
    pub view: vk::ImageView,
    pub extent: vk::Extent3D,
    pub whole: vk::ImageSubresourceRange,
}

impl Image {
    /// The copy of one level to or from a buffer.
    pub fn region(&self, level: u32, first_dword: usize) -> vk::BufferImageCopy {
        let vk::ImageSubresourceRange { aspect_mask, layer_count, .. } = self.whole;
        let vk::Extent3D { width, height, depth } = self.extent;
        vk::BufferImageCopy::default()
            .buffer_offset(4 * first_dword as u64)
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level: level,
                base_array_layer: 0,
                layer_count,
            })
            .image_extent(vk::Extent3D { width: width >> level, height: height >> level, depth })
    }
}

/// A square image of one level.
pub fn square(format: vk::Format, side: u32, usage: vk::ImageUsageFlags) -> vk::ImageCreateInfo<'static> {
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width: side, height: side, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
}

impl Device {
    pub fn new(driver: &Driver) -> Result<Device> {
        // SAFETY: the instance is live.
        let memory = unsafe { driver.instance.get_physical_device_memory_properties(driver.physical) };
        let api = driver.device()?;
        let reports = ash::khr::pipeline_executable_properties::Device::new(&driver.instance, &api);
        Ok(Device { api, reports, memory_types: memory.memory_types_as_slice().to_vec(), destructors: Vec::new() })
    }

    pub fn on_drop(&mut self, destructor: impl FnOnce(&ash::Device) + 'static) {
        self.destructors.push(Box::new(destructor));
    }

    fn allocate(&mut self, needs: vk::MemoryRequirements) -> Result<vk::DeviceMemory> {
        let wanted = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let suits = |index: &usize| {
            needs.memory_type_bits >> index & 1 != 0 && self.memory_types[*index].property_flags.contains(wanted)
        };
        let index = (0..self.memory_types.len()).find(suits).context("no memory that the host can map")?;
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index as u32);
        Ok(own!(self, allocate_memory, free_memory, info.push_next(&mut flags)))
    }

    pub fn buffer(&mut self, contents: &[u32]) -> Result<Buffer> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::UNIFORM_TEXEL_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::SHADER_DEVICE_ADDRESS;
        let info = vk::BufferCreateInfo::default().size(size_of_val(contents) as u64).usage(usage);
        let handle = own!(self, create_buffer, destroy_buffer, info);
        // SAFETY: the buffer is new, and gets memory that meets its needs.
        let buffer = unsafe {
            let memory = self.allocate(self.api.get_buffer_memory_requirements(handle))?;
            self.api.bind_buffer_memory(handle, memory, 0)?;
            let address = self.api.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(handle));
            let mapped = self.api.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast();
            Buffer { handle, address, dwords: contents.len(), mapped }
        };
        buffer.write(contents);
        Ok(buffer)
    }

    pub fn image(&mut self, info: vk::ImageCreateInfo, view_type: vk::ImageViewType) -> Result<Image> {
        let vk::ImageCreateInfo { format, extent, mip_levels, array_layers, .. } = info;
        let handle = own!(self, create_image, destroy_image, info);
        // SAFETY: the image is new, and gets memory that meets its needs.
        unsafe {
            let memory = self.allocate(self.api.get_image_memory_requirements(handle))?;
            self.api.bind_image_memory(handle, memory, 0)?;
        }
        let is_depth = matches!(format, vk::Format::D16_UNORM | vk::Format::D32_SFLOAT);
        let aspect = if is_depth { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR };
        let whole =
            vk::ImageSubresourceRange::default().aspect_mask(aspect).level_count(mip_levels).layer_count(array_layers);
        let info = vk::ImageViewCreateInfo::default().image(handle).view_type(view_type).format(format);
        let view = own!(self, create_image_view, destroy_image_view, info.subresource_range(whole));
        Ok(Image { handle, view, extent, whole })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: nothing else holds the device. A lost one is idle too.
        unsafe {
            let _ = self.api.device_wait_idle();
            while let Some(destructor) = self.destructors.pop() {
                destructor(&self.api);
            }
            self.api.destroy_device(None);
        }
    }
}
