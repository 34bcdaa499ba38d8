//! Device memory. It is the host's, so it is always mapped and always coherent.

use crate::device::{Device, SharedDevice, allocate};
use crate::error::Result;
use crate::icd::{Allocator, App, Obj, Out, Owned, create};
use crate::physical::limits::{ALIGNMENT, HEAP_SIZE, MAX_ALLOCATION};
use ash::vk;
use neep_gpu::Allocation;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub struct Memory {
    device: Arc<SharedDevice>,
    pub allocation: Allocation,
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.device.heap_used.fetch_sub(self.allocation.size(), Relaxed);
    }
}

/// What a resource of `bytes` bytes needs. The padding holds the end of a descriptor's last whole unit.
pub fn requirements(bytes: u64) -> vk::MemoryRequirements {
    let size = bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(bytes);
    vk::MemoryRequirements { size, alignment: ALIGNMENT, memory_type_bits: 1 }
}

pub fn report_requirements(bytes: u64, out: &mut App<vk::MemoryRequirements2>) {
    out.memory_requirements = requirements(bytes);
    if let Some(dedicated) = out.next_mut::<vk::MemoryDedicatedRequirements>() {
        dedicated.prefers_dedicated_allocation = vk::FALSE;
        dedicated.requires_dedicated_allocation = vk::FALSE;
    }
}

pub fn vkAllocateMemory(
    device: &Obj<Device>,
    info: &App<vk::MemoryAllocateInfo>,
    _: Allocator,
    out: Out<vk::DeviceMemory>,
) -> Result {
    let bytes = requirements(info.allocation_size).size;
    if bytes > MAX_ALLOCATION {
        return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
    }
    let memory = Memory { device: device.shared.clone(), allocation: allocate(&device.shared.space, bytes)? };
    if device.shared.heap_used.fetch_add(bytes, Relaxed) + bytes > HEAP_SIZE {
        return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY.into());
    }
    create(out, memory)
}

pub fn vkFreeMemory(_: &Obj<Device>, _: Option<Owned<Memory>>, _: Allocator) {}

pub fn vkMapMemory(
    _: &Obj<Device>,
    memory: &Obj<Memory>,
    offset: u64,
    _bytes: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> Result {
    out.write(memory.allocation.host_pointer().wrapping_add(offset as usize).cast());
    Ok(())
}

pub fn vkUnmapMemory(_: &Obj<Device>, _: &Obj<Memory>) {}

pub fn vkFlushMappedMemoryRanges(_: &Obj<Device>, _count: u32, _: &[App<vk::MappedMemoryRange>]) -> Result {
    Ok(())
}

pub fn vkInvalidateMappedMemoryRanges(_: &Obj<Device>, _count: u32, _: &[App<vk::MappedMemoryRange>]) -> Result {
    Ok(())
}

pub fn vkGetDeviceMemoryCommitment(_: &Obj<Device>, memory: &Obj<Memory>, out: Out<u64>) {
    out.write(memory.allocation.size());
}

/// Addresses cannot be captured and replayed.
pub fn vkGetDeviceMemoryOpaqueCaptureAddress(
    _: &Obj<Device>,
    _: &App<vk::DeviceMemoryOpaqueCaptureAddressInfo>,
) -> u64 {
    0
}

pub fn vkGetDeviceGroupPeerMemoryFeatures(
    _: &Obj<Device>,
    _heap: u32,
    _local: u32,
    _remote: u32,
    out: Out<vk::PeerMemoryFeatureFlags>,
) {
    use vk::PeerMemoryFeatureFlags as Flags;
    out.write(Flags::COPY_SRC | Flags::COPY_DST | Flags::GENERIC_SRC | Flags::GENERIC_DST);
}
