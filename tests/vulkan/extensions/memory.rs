//! Device memory, and the version of Vulkan.

use super::*;

#[test]
fn every_gpu_has_vulkan_1_4_and_its_seven_descriptor_sets() {
    for name in ["a630", "a660", "a740"] {
        let gpu = Gpu::on(Driver::Neep(name));
        let properties = unsafe { gpu.instance.get_physical_device_properties(gpu.physical) };
        assert_eq!(vk::api_version_minor(properties.api_version), 4);
        assert_eq!(properties.limits.max_bound_descriptor_sets, 7);
    }
}

#[test]
fn the_budget_follows_what_is_allocated() {
    let gpu = Gpu::offering(&[ext::memory_budget::NAME]);
    let usage = || {
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        unsafe { gpu.instance.get_physical_device_memory_properties2(gpu.physical, &mut all) };
        assert!(budget.heap_budget[0] > budget.heap_usage[0]);
        budget.heap_usage[0]
    };
    let before = usage();
    gpu.buffer(&vec![1u8; 1 << 20]);
    assert!(usage() >= before + (1 << 20));
    gpu.release();
    assert_eq!(usage(), before);
}

#[test]
fn memory_starts_as_zeros_and_reports_its_binding() {
    const BYTES: usize = 1 << 16;
    const ZERO_INITIALIZE: vk::MemoryAllocateFlags = vk::MemoryAllocateFlags::from_raw(1 << 3);
    let gpu =
        Gpu::offering(&[khr::map_memory2::NAME, khr::maintenance6::NAME, c"VK_EXT_zero_initialize_device_memory"]);
    let api = khr::map_memory2::Device::new(&gpu.instance, &gpu.device);
    // The second turn may get the memory that the first has filled.
    for _ in 0..2 {
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(ZERO_INITIALIZE);
        let info = vk::MemoryAllocateInfo::default().allocation_size(BYTES as u64).push_next(&mut flags);
        let description = vk::BufferCreateInfo::default().size(BYTES as u64).usage(vk::BufferUsageFlags::TRANSFER_DST);
        unsafe {
            let memory = gpu.own(gpu.device.allocate_memory(&info, None), ash::Device::free_memory);
            let buffer = gpu.own(gpu.device.create_buffer(&description, None), ash::Device::destroy_buffer);
            let mut result = vk::Result::ERROR_UNKNOWN;
            let mut status = vk::BindMemoryStatusKHR::default().result(&mut result);
            let binding = vk::BindBufferMemoryInfo::default().buffer(buffer).memory(memory).push_next(&mut status);
            gpu.device.bind_buffer_memory2(&[binding]).unwrap();
            assert_eq!(result, vk::Result::SUCCESS);

            let mut mapping = std::ptr::null_mut();
            let range = vk::MemoryMapInfoKHR::default().memory(memory).offset(256).size(vk::WHOLE_SIZE);
            (api.fp().map_memory2_khr)(api.device(), &range, &mut mapping).result().unwrap();
            let read = || std::slice::from_raw_parts(mapping.cast::<u8>(), BYTES - 256).to_vec();
            assert!(read().iter().all(|&byte| byte == 0));
            gpu.submit(|commands| gpu.device.cmd_fill_buffer(commands, buffer, 260, vk::WHOLE_SIZE, !0));
            assert_eq!(read()[3..5], [0, 0xff]);
            let unmap = vk::MemoryUnmapInfoKHR::default().memory(memory);
            (api.fp().unmap_memory2_khr)(api.device(), &unmap).result().unwrap();
        }
        gpu.release();
    }
}
