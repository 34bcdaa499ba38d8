//! Vulkan's unions.

use super::argument::App;
use ash::vk;

/// The bits of a colour's four components.
pub fn color_bits(color: vk::ClearColorValue) -> [u32; 4] {
    // SAFETY: every member is four 32-bit words, and any bits are valid.
    unsafe { color.uint32 }
}

/// A colour's four components, or depth and stencil in the first two words.
///
/// # Safety
///
/// The value must be the application's. One that Rust made of a depth and a stencil has only two words.
unsafe fn clear_bits(value: &vk::ClearValue) -> [u32; 4] {
    // SAFETY: the application's memory holds some bits in all four words.
    color_bits(unsafe { value.color })
}

impl App<vk::ClearValue> {
    pub fn clear_bits(&self) -> [u32; 4] {
        // SAFETY: it is the application's.
        unsafe { clear_bits(self) }
    }
}

impl App<vk::ClearAttachment> {
    pub fn clear_bits(&self) -> [u32; 4] {
        // SAFETY: it is the application's.
        unsafe { clear_bits(&self.clear_value) }
    }
}

impl App<vk::RenderingAttachmentInfo<'_>> {
    pub fn clear_bits(&self) -> [u32; 4] {
        // SAFETY: it is the application's.
        unsafe { clear_bits(&self.clear_value) }
    }
}

pub fn device_address(address: vk::DeviceOrHostAddressConstKHR) -> u64 {
    // SAFETY: both members are 64 bits, and any bits are an address.
    unsafe { address.device_address }
}

pub fn written_address(address: vk::DeviceOrHostAddressKHR) -> u64 {
    // SAFETY: as above.
    unsafe { address.device_address }
}

/// Where the primitives of one geometry are. An address of 0 stands for none.
#[derive(Clone, Copy)]
pub enum GeometryData {
    Triangles {
        vertices: u64,
        stride: u64,
        format: vk::Format,
        indices: u64,
        index_type: vk::IndexType,
        transform: u64,
    },
    Boxes {
        address: u64,
        stride: u64,
    },
    Instances {
        address: u64,
        by_pointer: bool,
    },
}

pub fn geometry_data(geometry: &App<vk::AccelerationStructureGeometryKHR>) -> GeometryData {
    // SAFETY: valid usage makes the member that the type names the one that is set.
    unsafe {
        match (geometry.geometry_type, geometry.geometry) {
            (vk::GeometryTypeKHR::TRIANGLES, vk::AccelerationStructureGeometryDataKHR { triangles }) => {
                GeometryData::Triangles {
                    vertices: device_address(triangles.vertex_data),
                    stride: triangles.vertex_stride,
                    format: triangles.vertex_format,
                    indices: device_address(triangles.index_data),
                    index_type: triangles.index_type,
                    transform: device_address(triangles.transform_data),
                }
            }
            (vk::GeometryTypeKHR::AABBS, vk::AccelerationStructureGeometryDataKHR { aabbs }) => {
                GeometryData::Boxes { address: device_address(aabbs.data), stride: aabbs.stride }
            }
            (_, vk::AccelerationStructureGeometryDataKHR { instances }) => GeometryData::Instances {
                address: device_address(instances.data),
                by_pointer: instances.array_of_pointers != vk::FALSE,
            },
        }
    }
}
