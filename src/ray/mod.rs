//! Ray tracing: acceleration structures, which the driver builds on the CPU, and pipelines, which are compute shaders.

pub mod build;
pub mod copy;
pub mod deferred;
mod geometry;
pub mod launch;
pub mod pipeline;
mod tree;

use crate::device::Device;
use crate::error::Result;
use crate::icd::{Allocator, App, Obj, Out, Owned, create};
use ash::vk;
use bytemuck::Pod;
use neep_gpu::Memory;

/// A range of a buffer, which holds what [`neep_compiler::bvh`] describes once it is built.
pub struct AccelerationStructure {
    buffer: crate::icd::Shared<crate::buffer::Buffer>,
    offset: u64,
    pub bytes: u64,
}

impl AccelerationStructure {
    pub fn address(&self) -> u64 {
        self.buffer.address(self.offset)
    }
}

fn read<T: Pod>(memory: &Memory, address: u64) -> Result<T> {
    let mut value = T::zeroed();
    memory.read(address, bytemuck::bytes_of_mut(&mut value))?;
    Ok(value)
}

pub fn vkCreateAccelerationStructureKHR(
    _: &Obj<Device>,
    info: &App<vk::AccelerationStructureCreateInfoKHR>,
    _: Allocator,
    out: Out<vk::AccelerationStructureKHR>,
) -> Result {
    create(out, AccelerationStructure { buffer: info.target().share(), offset: info.offset, bytes: info.size })
}

pub fn vkDestroyAccelerationStructureKHR(_: &Obj<Device>, _: Option<Owned<AccelerationStructure>>, _: Allocator) {}

pub fn vkGetAccelerationStructureDeviceAddressKHR(
    _: &Obj<Device>,
    info: &App<vk::AccelerationStructureDeviceAddressInfoKHR>,
) -> u64 {
    info.target().address()
}
