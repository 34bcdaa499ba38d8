//! Acceleration structures. Commands build and copy them.

use super::buffer::Buffer;
use crate::device::Device;
use crate::icd::error::Result;
use crate::icd::{Allocator, App, Out, Owned, Shared, create, object};
use ash::vk;

/// A range of a buffer, which holds what [`neep_compiler::bvh`] describes once it is built.
pub struct AccelerationStructure {
    buffer: Shared<Buffer>,
    offset: u64,
    pub bytes: u64,
}

object!(AccelerationStructure = vk::AccelerationStructureKHR);

impl AccelerationStructure {
    pub fn address(&self) -> u64 {
        self.buffer.address(self.offset)
    }
}

pub fn vkCreateAccelerationStructureKHR(
    _: &Device,
    info: &App<vk::AccelerationStructureCreateInfoKHR>,
    _: Allocator,
    out: Out<vk::AccelerationStructureKHR>,
) -> Result {
    create(out, AccelerationStructure { buffer: info.target().share(), offset: info.offset, bytes: info.size })
}

pub fn vkDestroyAccelerationStructureKHR(_: &Device, _: Option<Owned<AccelerationStructure>>, _: Allocator) {}

pub fn vkGetAccelerationStructureDeviceAddressKHR(
    _: &Device,
    info: &App<vk::AccelerationStructureDeviceAddressInfoKHR>,
) -> u64 {
    info.target().address()
}
