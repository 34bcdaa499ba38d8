//! The device's identity, its settings and its commands.

use crate::harness::*;
use ash::vk;
use std::process::{Command, Output};

fn vulkaninfo(variable: &str, value: &str) -> Output {
    let mut command = Command::new("vulkaninfo");
    command.env_remove("NEEP_KERNEL");
    command.env("VK_DRIVER_FILES", manifest()).env(variable, value).env("NEEP_LOG", "error").env_remove("DISPLAY");
    command.output().expect("install vulkan-tools")
}

#[test]
fn says_that_it_is_a_model_and_claims_no_conformance() {
    for (model, name) in [("a660", c"Neep model of Adreno 660"), ("a630", c"Neep model of Adreno 630")] {
        let gpu = Gpu::with(Config { driver: Driver::Neep(model), own_model: true, ..Config::default() });
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
        unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut all) };
        assert_eq!(all.properties.device_name_as_c_str(), Ok(name));
        assert_eq!(all.properties.device_type, vk::PhysicalDeviceType::CPU);
        assert_eq!(vk::api_version_minor(all.properties.api_version), 4);
        assert_eq!(driver.conformance_version.major, 0);
    }
}

#[test]
fn vulkaninfo_lists_it() {
    let run = vulkaninfo("NEEP_GPU", "a630");
    assert!(run.status.success());
    assert!(String::from_utf8_lossy(&run.stdout).contains("Neep model of Adreno 630"));
}

#[test]
fn an_unknown_gpu_is_refused_with_the_choices() {
    let run = vulkaninfo("NEEP_GPU", "a999");
    assert!(!run.status.success());
    assert!(String::from_utf8_lossy(&run.stderr).contains(r#"NEEP_GPU is "a999", not one of a660, a630, a650"#));
}

#[test]
fn an_unknown_debug_switch_is_refused_with_the_choices() {
    let run = vulkaninfo("NEEP_DEBUG", "spill");
    assert!(!run.status.success());
    let message = String::from_utf8_lossy(&run.stderr);
    assert!(message.contains("NEEP_DEBUG: there is no switch `spill`") && message.contains("spill-all"), "{message}");
}

#[test]
fn has_every_command_of_vulkan_1_3_and_none_of_a_disabled_extension() {
    let gpu = Gpu::unvalidated();
    let find = |name: &std::ffi::CStr| unsafe { gpu.instance.get_device_proc_addr(gpu.device.handle(), name.as_ptr()) };
    let mut missing = Vec::new();
    let mut note = |name: &std::ffi::CStr| {
        missing.extend(find(name).is_none().then(|| name.to_owned()));
        std::ptr::null()
    };
    ash::DeviceFnV1_0::load(&mut note);
    ash::DeviceFnV1_1::load(&mut note);
    ash::DeviceFnV1_2::load(&mut note);
    ash::DeviceFnV1_3::load(&mut note);
    assert!(missing.is_empty(), "{missing:?}");
    assert!(find(c"vkCmdTraceRaysKHR").is_none());
}

#[test]
fn refuses_a_feature_that_it_lacks() {
    let gpu = Gpu::unvalidated();
    let (queues, features) = (
        [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])],
        vk::PhysicalDeviceFeatures::default().shader_float64(true),
    );
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&features);
    let created = unsafe { gpu.instance.create_device(gpu.physical, &info, None) };
    assert_eq!(created.err(), Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));
}

#[test]
fn the_heap_runs_out_and_recovers() {
    let gpu = Gpu::unvalidated();
    let allocate =
        || unsafe { gpu.device.allocate_memory(&vk::MemoryAllocateInfo::default().allocation_size(1 << 30), None) };
    for _ in 0..2 {
        (0..4).for_each(|_| _ = gpu.own(allocate(), ash::Device::free_memory));
        assert_eq!(allocate(), Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        gpu.release();
    }
}

#[test]
fn dispatches_directly_indirectly_and_from_a_base() {
    let gpu = Gpu::new();
    let shader = glsl(
        "comp",
        "layout(local_size_x = 1) in;
        layout(binding = 0) buffer Out { uint cells[]; };
        void main() { atomicAdd(cells[gl_WorkGroupID.x], gl_NumWorkGroups.x); }",
    );
    let out = gpu.buffer(&[0u32; 6]);
    let arguments = gpu.buffer(&[9u32, 3, 1, 1]);
    let compute = Compute {
        flags: vk::PipelineCreateFlags::DISPATCH_BASE,
        ..Compute::new(&shader, &gpu.bind(&[Resource::Storage(out)]))
    };
    let pipeline = compute.create(&gpu);
    gpu.submit(|commands| unsafe {
        compute.record(&gpu, commands, pipeline, [1; 3]);
        gpu.device.cmd_dispatch_indirect(commands, arguments.handle, 4);
        gpu.device.cmd_dispatch_base(commands, 4, 0, 0, 2, 1, 1);
    });
    assert_eq!(out.read::<u32>(), [4, 3, 3, 0, 2, 2]);
}

#[test]
fn a_compute_shader_gets_the_subgroup_size_that_it_requires() {
    let gpu = Gpu::new();
    let shader = glsl(
        "comp",
        "#extension GL_KHR_shader_subgroup_arithmetic : require
        layout(local_size_x = 256) in;
        layout(binding = 0) buffer Out { uint size, sum, count; };
        void main() { size = gl_SubgroupSize; sum = subgroupAdd(1); count = gl_NumSubgroups; }",
    );
    for size in [64, 128] {
        let out = gpu.buffer(&[0u32; 3]);
        let compute = Compute::new(&shader, &gpu.bind(&[Resource::Storage(out)]));
        let pipeline = gpu.check(compute.with_info(&gpu, |info| {
            let mut required =
                vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(size);
            let info = info.stage(info.stage.push_next(&mut required));
            gpu.own_pipeline(unsafe { gpu.device.create_compute_pipelines(compute.cache, &[info], None) })
        }));
        gpu.submit(|commands| compute.record(&gpu, commands, pipeline, [1; 3]));
        assert_eq!(out.read::<u32>(), [size, size, 256 / size]);
    }
}

#[test]
fn the_a830_compiles_pipelines_and_says_that_it_cannot_run_them() {
    let gpu = Gpu::on(Driver::Neep("a830"));
    let shader = glsl("comp", "layout(binding = 0) buffer Data { uint data; }; void main() { data += 3; }");
    assert!(gpu.executable(&shader).assembly.contains("stib"));

    let device = &gpu.device;
    let pool = unsafe { device.create_command_pool(&Default::default(), None) };
    let pool = gpu.own(pool, ash::Device::destroy_command_pool);
    let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
    let commands = unsafe { device.allocate_command_buffers(&info) }.unwrap()[0];
    let outcome = unsafe { device.begin_command_buffer(commands, &Default::default()) };
    assert_eq!(outcome, Err(vk::Result::ERROR_INITIALIZATION_FAILED));
    gpu.assert_reports(&["a830", "cannot run commands"]);
}
