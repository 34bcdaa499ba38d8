//! The device's identity, and the properties of versions and extensions.

use super::PhysicalDevice;
use crate::device::limits::*;
use crate::device::settings::Settings;
use crate::icd::vk::{self, FALSE, TRUE};
use crate::icd::{Obj, Out, Output, text_array};
use neep_hw::Gpu;
use neep_hw::descriptor::SLOT_BYTES;
use xxhash_rust::xxh3::xxh3_128;

/// The version of Vulkan that the driver implements.
pub const API_VERSION: u32 = vk::make_api_version(0, 1, 4, vk::HEADER_VERSION);

/// An image has one arrangement, whatever layout it is said to be in.
const HOST_COPY_LAYOUTS: [vk::ImageLayout; 19] = {
    use vk::ImageLayout as Layout;
    [
        Layout::GENERAL,
        Layout::COLOR_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL,
        Layout::SHADER_READ_ONLY_OPTIMAL,
        Layout::TRANSFER_SRC_OPTIMAL,
        Layout::TRANSFER_DST_OPTIMAL,
        Layout::PREINITIALIZED,
        Layout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL,
        Layout::DEPTH_ATTACHMENT_OPTIMAL,
        Layout::DEPTH_READ_ONLY_OPTIMAL,
        Layout::STENCIL_ATTACHMENT_OPTIMAL,
        Layout::STENCIL_READ_ONLY_OPTIMAL,
        Layout::READ_ONLY_OPTIMAL,
        Layout::ATTACHMENT_OPTIMAL,
        Layout::RENDERING_LOCAL_READ_KHR,
        Layout::PRESENT_SRC_KHR,
        Layout::ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT,
    ]
};

/// Neep has no registered vendor or driver id, and borrows nobody's.
pub const VENDOR_ID: u32 = 0;
const DRIVER_ID: vk::DriverId = vk::DriverId::from_raw(0);

/// A hash of the sources. The command looks for these bytes in the library that it carries, so they must stay whole.
#[used]
pub static BUILD_ID: [u8; 16] = *include_bytes!(concat!(env!("OUT_DIR"), "/build_id"));

/// The model's number, as in 660.
pub fn device_id(gpu: &Gpu) -> u32 {
    gpu.name.trim_start_matches('a').parse().unwrap_or_default()
}

/// Differs between any two builds or GPUs that could compile a pipeline differently.
pub fn cache_uuid(gpu: &Gpu) -> [u8; 16] {
    xxh3_128(&[&BUILD_ID, gpu.name.as_bytes()].concat()).to_le_bytes()
}

fn core_properties(settings: &Settings) -> vk::PhysicalDeviceProperties {
    let gpu = settings.gpu;
    let (device_type, name) = match settings.kernel.is_model() {
        true => (vk::PhysicalDeviceType::CPU, "Neep model of Adreno"),
        false => (vk::PhysicalDeviceType::INTEGRATED_GPU, "Neep on Adreno"),
    };
    let version = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let [major, minor, patch] = version.map(|part| part.parse().unwrap_or_default());
    vk::PhysicalDeviceProperties {
        api_version: API_VERSION,
        driver_version: vk::make_api_version(0, major, minor, patch),
        vendor_id: VENDOR_ID,
        device_id: device_id(gpu),
        device_type,
        device_name: text_array(format!("{name} {}", device_id(gpu))),
        pipeline_cache_uuid: cache_uuid(gpu),
        limits: limits(gpu),
        sparse_properties: Default::default(),
    }
}

fn subgroup_operations(gpu: &Gpu) -> vk::SubgroupFeatureFlags {
    use vk::SubgroupFeatureFlags as Flags;
    let everywhere = (Flags::BASIC | Flags::VOTE | Flags::BALLOT | Flags::ARITHMETIC)
        | (Flags::SHUFFLE | Flags::SHUFFLE_RELATIVE | Flags::CLUSTERED)
        | (Flags::ROTATE_KHR | Flags::ROTATE_CLUSTERED_KHR);
    if gpu.has_fiber_ops { everywhere | Flags::QUAD } else { everywhere }
}

/// Sets each group's members in the structures of the chain that hold them.
macro_rules! members {
    ($head:ident, $($($structure:ident)|+ { $($member:tt)* })*) => {
        members!(@all $head $([$($structure)+] { $($member)* })*)
    };
    (@all $head:ident $([$($structure:ident)+] $group:tt)*) => {{
        $($($head.update_next(|_out: &mut vk::$structure| {
            members!(@set _out $group);
        });)+)*
    }};
    (@set $out:ident { $($member:ident: $value:expr),* $(,)? }) => { $($out.$member = $value;)* };
}

/// The same, after clearing each structure that is named.
macro_rules! properties {
    ($head:ident, $($($structure:ident)|+ { $($member:tt)* })*) => {{
        $($($head.update_next(|out: &mut vk::$structure| *out = Default::default());)+)*
        members!($head, $($($structure)|+ { $($member)* })*)
    }};
}

pub fn vkGetPhysicalDeviceProperties(physical: &Obj<PhysicalDevice>, out: Out<vk::PhysicalDeviceProperties>) {
    out.write(core_properties(&physical.settings));
}

pub fn vkGetPhysicalDeviceProperties2(physical: &Obj<PhysicalDevice>, out: &mut Output<vk::PhysicalDeviceProperties2>) {
    use vk::ResolveModeFlags as Resolve;
    let gpu = physical.settings.gpu;
    let subgroup_stages = vk::ShaderStageFlags::ALL_GRAPHICS | vk::ShaderStageFlags::COMPUTE;
    let dynamic_buffers = MAX_DYNAMIC_UNIFORM_BUFFERS + MAX_DYNAMIC_STORAGE_BUFFERS;
    report_vulkan_1_4(out);
    report_descriptor_buffers(out);
    out.update(|out| out.properties = core_properties(&physical.settings));
    properties! {
        out,
        PhysicalDeviceVulkan11Properties | PhysicalDeviceIDProperties {
            device_uuid: xxh3_128(gpu.name.as_bytes()).to_le_bytes(),
            driver_uuid: BUILD_ID,
        }
        PhysicalDeviceVulkan11Properties {
            subgroup_supported_stages: subgroup_stages,
            subgroup_supported_operations: subgroup_operations(gpu),
        }
        PhysicalDeviceSubgroupProperties { supported_stages: subgroup_stages, supported_operations: subgroup_operations(gpu) }
        PhysicalDeviceVulkan11Properties | PhysicalDeviceSubgroupProperties { subgroup_size: gpu.limits.widest_wave }
        PhysicalDeviceVulkan11Properties | PhysicalDevicePointClippingProperties {
            point_clipping_behavior: vk::PointClippingBehavior::ALL_CLIP_PLANES,
        }
        PhysicalDeviceVulkan11Properties | PhysicalDeviceMultiviewProperties {
            max_multiview_view_count: MAX_VIEWS,
            max_multiview_instance_index: i32::MAX as u32,
        }
        PhysicalDeviceVulkan11Properties | PhysicalDeviceProtectedMemoryProperties { protected_no_fault: FALSE }
        PhysicalDeviceVulkan11Properties | PhysicalDeviceMaintenance3Properties {
            max_per_set_descriptors: MAX_DESCRIPTORS,
            max_memory_allocation_size: MAX_ALLOCATION,
        }

        PhysicalDeviceVulkan12Properties { framebuffer_integer_color_sample_counts: SAMPLE_COUNTS }
        PhysicalDeviceVulkan12Properties | PhysicalDeviceDriverProperties {
            driver_id: DRIVER_ID,
            driver_name: text_array("neep"),
            driver_info: text_array(concat!("Neep ", env!("CARGO_PKG_VERSION"), ", not conformant")),
        }
        PhysicalDeviceVulkan12Properties | PhysicalDeviceFloatControlsProperties {
            denorm_behavior_independence: vk::ShaderFloatControlsIndependence::ALL,
            rounding_mode_independence: vk::ShaderFloatControlsIndependence::ALL,
            shader_signed_zero_inf_nan_preserve_float16: TRUE,
            shader_signed_zero_inf_nan_preserve_float32: TRUE,
            shader_rounding_mode_rte_float16: TRUE,
            shader_rounding_mode_rte_float32: TRUE,
        }
        PhysicalDeviceVulkan12Properties | PhysicalDeviceDescriptorIndexingProperties {
            max_update_after_bind_descriptors_in_all_pools: MAX_DESCRIPTORS,
            shader_uniform_buffer_array_non_uniform_indexing_native: TRUE,
            shader_sampled_image_array_non_uniform_indexing_native: TRUE,
            shader_storage_buffer_array_non_uniform_indexing_native: TRUE,
            shader_storage_image_array_non_uniform_indexing_native: TRUE,
            shader_input_attachment_array_non_uniform_indexing_native: TRUE,
            robust_buffer_access_update_after_bind: TRUE,
            max_per_stage_descriptor_update_after_bind_samplers: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_sampled_images: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_storage_images: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_input_attachments: MAX_COLOR_ATTACHMENTS as u32,
            max_per_stage_update_after_bind_resources: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_samplers: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_uniform_buffers_dynamic: MAX_DYNAMIC_UNIFORM_BUFFERS,
            max_descriptor_set_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_storage_buffers_dynamic: MAX_DYNAMIC_STORAGE_BUFFERS,
            max_descriptor_set_update_after_bind_sampled_images: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_storage_images: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_input_attachments: MAX_COLOR_ATTACHMENTS as u32,
        }
        PhysicalDeviceVulkan12Properties | PhysicalDeviceDepthStencilResolveProperties {
            supported_depth_resolve_modes: Resolve::SAMPLE_ZERO | Resolve::AVERAGE | Resolve::MIN | Resolve::MAX,
            supported_stencil_resolve_modes: Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX,
            independent_resolve_none: TRUE,
            independent_resolve: TRUE,
        }
        PhysicalDeviceVulkan12Properties | PhysicalDeviceSamplerFilterMinmaxProperties {
            filter_minmax_single_component_formats: TRUE,
            filter_minmax_image_component_mapping: TRUE,
        }
        PhysicalDeviceVulkan12Properties | PhysicalDeviceTimelineSemaphoreProperties {
            max_timeline_semaphore_value_difference: u64::MAX,
        }

        PhysicalDeviceVulkan13Properties { max_inline_uniform_total_size: MAX_UNIFORM_RANGE }
        PhysicalDeviceVulkan13Properties | PhysicalDeviceSubgroupSizeControlProperties {
            min_subgroup_size: 64,
            max_subgroup_size: gpu.limits.widest_wave,
            max_compute_workgroup_subgroups: gpu.limits.waves,
            required_subgroup_size_stages: vk::ShaderStageFlags::COMPUTE,
        }
        PhysicalDeviceVulkan13Properties | PhysicalDeviceInlineUniformBlockProperties {
            max_inline_uniform_block_size: MAX_INLINE_BLOCK_BYTES,
            max_per_stage_descriptor_inline_uniform_blocks: 16,
            max_per_stage_descriptor_update_after_bind_inline_uniform_blocks: 16,
            max_descriptor_set_inline_uniform_blocks: 16,
            max_descriptor_set_update_after_bind_inline_uniform_blocks: 16,
        }
        PhysicalDeviceVulkan13Properties | PhysicalDeviceShaderIntegerDotProductProperties {
            integer_dot_product4x8_bit_packed_unsigned_accelerated: gpu.has_extended_cat3.into(),
            integer_dot_product4x8_bit_packed_mixed_signedness_accelerated: gpu.has_extended_cat3.into(),
        }
        PhysicalDeviceVulkan13Properties | PhysicalDeviceTexelBufferAlignmentProperties {
            storage_texel_buffer_offset_alignment_bytes: ALIGNMENT,
            storage_texel_buffer_offset_single_texel_alignment: TRUE,
            uniform_texel_buffer_offset_alignment_bytes: ALIGNMENT,
            uniform_texel_buffer_offset_single_texel_alignment: TRUE,
        }
        PhysicalDeviceVulkan13Properties | PhysicalDeviceMaintenance4Properties { max_buffer_size: MAX_ALLOCATION }

        PhysicalDeviceAccelerationStructurePropertiesKHR {
            max_geometry_count: (1 << 24) - 1,
            max_instance_count: (1 << 24) - 1,
            max_primitive_count: (1 << 29) - 1,
            max_per_stage_descriptor_acceleration_structures: MAX_DESCRIPTORS,
            max_per_stage_descriptor_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
            max_descriptor_set_acceleration_structures: MAX_DESCRIPTORS,
            max_descriptor_set_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
            min_acceleration_structure_scratch_offset_alignment: 4,
        }
        PhysicalDeviceRayTracingPipelinePropertiesKHR {
            shader_group_handle_size: size_of::<neep_compiler::bvh::GroupHandle>() as u32,
            max_ray_recursion_depth: 31,
            max_shader_group_stride: 1 << 16,
            shader_group_base_alignment: 32,
            shader_group_handle_alignment: 32,
            max_ray_dispatch_invocation_count: 1 << 30,
            max_ray_hit_attribute_size: 32,
        }
        PhysicalDeviceComputeShaderDerivativesPropertiesKHR {}
        PhysicalDeviceCustomBorderColorPropertiesEXT { max_custom_border_color_samplers: MAX_CUSTOM_BORDERS }
        PhysicalDeviceExtendedDynamicState3PropertiesEXT { dynamic_primitive_topology_unrestricted: TRUE }
        PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT {
            graphics_pipeline_library_fast_linking: TRUE,
            graphics_pipeline_library_independent_interpolation_decoration: TRUE,
        }
        PhysicalDeviceMaintenance7PropertiesKHR {
            max_descriptor_set_total_uniform_buffers_dynamic: MAX_DYNAMIC_UNIFORM_BUFFERS,
            max_descriptor_set_total_storage_buffers_dynamic: MAX_DYNAMIC_STORAGE_BUFFERS,
            max_descriptor_set_total_buffers_dynamic: dynamic_buffers,
            max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: MAX_DYNAMIC_UNIFORM_BUFFERS,
            max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: MAX_DYNAMIC_STORAGE_BUFFERS,
            max_descriptor_set_update_after_bind_total_buffers_dynamic: dynamic_buffers,
        }
        PhysicalDeviceMultiDrawPropertiesEXT { max_multi_draw_count: u32::MAX }
        PhysicalDeviceNestedCommandBufferPropertiesEXT { max_command_buffer_nesting_level: 64 }
        PhysicalDevicePipelineBinaryPropertiesKHR {}
        PhysicalDeviceProvokingVertexPropertiesEXT { provoking_vertex_mode_per_pipeline: TRUE }
        PhysicalDeviceRobustness2PropertiesEXT {
            robust_storage_buffer_access_size_alignment: 4,
            robust_uniform_buffer_access_size_alignment: 16,
        }
        PhysicalDeviceSampleLocationsPropertiesEXT {
            sample_location_sample_counts: SAMPLE_COUNTS,
            max_sample_location_grid_size: vk::Extent2D { width: 1, height: 1 },
            sample_location_coordinate_range: [0.0, 15.0 / 16.0],
            sample_location_sub_pixel_bits: 4,
            variable_sample_locations: TRUE,
        }
        PhysicalDeviceShaderModuleIdentifierPropertiesEXT {
            shader_module_identifier_algorithm_uuid: *b"neep xxh3 128 v1",
        }
        PhysicalDeviceShaderObjectPropertiesEXT { shader_binary_uuid: cache_uuid(gpu), shader_binary_version: 1 }
        PhysicalDeviceTransformFeedbackPropertiesEXT {
            max_transform_feedback_streams: 4,
            max_transform_feedback_buffers: MAX_FEEDBACK_BUFFERS as u32,
            max_transform_feedback_buffer_size: MAX_ALLOCATION,
            max_transform_feedback_stream_data_size: 512,
            max_transform_feedback_buffer_data_size: 512,
            max_transform_feedback_buffer_data_stride: 2048,
            transform_feedback_queries: TRUE,
            transform_feedback_streams_lines_triangles: TRUE,
            transform_feedback_rasterization_stream_select: TRUE,
            transform_feedback_draw: TRUE,
        }
        PhysicalDeviceVertexAttributeDivisorPropertiesEXT { max_vertex_attrib_divisor: u32::MAX }
    }
}

/// Some of these structures hold the application's pointers, so none is cleared.
fn report_vulkan_1_4(out: &mut Output<vk::PhysicalDeviceProperties2>) {
    let unchecked = vk::PipelineRobustnessBufferBehaviorEXT::DISABLED;
    out.list_copy_layouts(&HOST_COPY_LAYOUTS);
    members! {
        out,
        PhysicalDeviceVulkan14Properties {
            dynamic_rendering_local_read_depth_stencil_attachments: TRUE,
            dynamic_rendering_local_read_multisampled_attachments: TRUE,
        }
        PhysicalDeviceVulkan14Properties | PhysicalDeviceLineRasterizationPropertiesKHR {
            line_sub_pixel_precision_bits: 8,
        }
        PhysicalDeviceVulkan14Properties | PhysicalDeviceVertexAttributeDivisorPropertiesKHR {
            max_vertex_attrib_divisor: u32::MAX,
            supports_non_zero_first_instance: TRUE,
        }
        PhysicalDeviceVulkan14Properties | PhysicalDevicePushDescriptorPropertiesKHR {
            max_push_descriptors: MAX_PUSH_DESCRIPTORS,
        }
        PhysicalDeviceVulkan14Properties | PhysicalDeviceMaintenance5PropertiesKHR {
            early_fragment_multisample_coverage_after_sample_counting: TRUE,
            early_fragment_sample_mask_test_before_sample_counting: TRUE,
            depth_stencil_swizzle_one_support: TRUE,
            polygon_mode_point_size: TRUE,
            non_strict_single_pixel_wide_lines_use_parallelogram: FALSE,
            non_strict_wide_lines_use_parallelogram: FALSE,
        }
        PhysicalDeviceVulkan14Properties | PhysicalDeviceMaintenance6PropertiesKHR {
            block_texel_view_compatible_multiple_layers: TRUE,
            max_combined_image_sampler_descriptor_count: PLANAR_DESCRIPTORS,
            fragment_shading_rate_clamp_combiner_inputs: FALSE,
        }
        PhysicalDeviceVulkan14Properties | PhysicalDevicePipelineRobustnessPropertiesEXT {
            default_robustness_storage_buffers: unchecked,
            default_robustness_uniform_buffers: unchecked,
            default_robustness_vertex_inputs: unchecked,
            default_robustness_images: vk::PipelineRobustnessImageBehaviorEXT::DISABLED,
        }
        PhysicalDeviceVulkan14Properties | PhysicalDeviceHostImageCopyPropertiesEXT {
            // What the host copies with `MEMCPY` is plain rows of texels.
            optimal_tiling_layout_uuid: *b"neep packed rows",
            identical_memory_type_requirements: TRUE,
        }
        PhysicalDeviceLayeredApiPropertiesListKHR { layered_api_count: 0 }
    }
}

fn report_descriptor_buffers(out: &mut Output<vk::PhysicalDeviceProperties2>) {
    let slot = SLOT_BYTES as usize;
    properties! {
        out,
        PhysicalDeviceDescriptorBufferPropertiesEXT {
            combined_image_sampler_descriptor_single_array: TRUE,
            bufferless_push_descriptors: TRUE,
            descriptor_buffer_offset_alignment: ALIGNMENT,
            max_descriptor_buffer_bindings: MAX_DESCRIPTOR_BUFFERS as u32,
            max_resource_descriptor_buffer_bindings: MAX_DESCRIPTOR_BUFFERS as u32,
            max_sampler_descriptor_buffer_bindings: MAX_DESCRIPTOR_BUFFERS as u32,
            max_embedded_immutable_sampler_bindings: MAX_SETS as u32,
            max_embedded_immutable_samplers: MAX_SAMPLERS,
            combined_image_sampler_descriptor_size: 2 * slot,
            sampler_descriptor_size: slot,
            sampled_image_descriptor_size: slot,
            storage_image_descriptor_size: slot,
            uniform_texel_buffer_descriptor_size: slot,
            robust_uniform_texel_buffer_descriptor_size: slot,
            storage_texel_buffer_descriptor_size: slot,
            robust_storage_texel_buffer_descriptor_size: slot,
            uniform_buffer_descriptor_size: slot,
            robust_uniform_buffer_descriptor_size: slot,
            storage_buffer_descriptor_size: slot,
            robust_storage_buffer_descriptor_size: slot,
            input_attachment_descriptor_size: slot,
            acceleration_structure_descriptor_size: slot,
            max_sampler_descriptor_buffer_range: MAX_ALLOCATION,
            max_resource_descriptor_buffer_range: MAX_ALLOCATION,
            sampler_descriptor_buffer_address_space_size: HEAP_SIZE,
            resource_descriptor_buffer_address_space_size: HEAP_SIZE,
            descriptor_buffer_address_space_size: HEAP_SIZE,
        }
    }
}
