//! The extensions, and the device commands that each brings.

use super::PhysicalDevice;
use crate::icd::error::{Error, Result};
use crate::icd::{Enumeration, Obj, Text, command_names, text_array};
use ash::{amd, ext, google, khr, vk};
use std::ffi::CStr;

pub struct Extension {
    pub name: &'static CStr,
    version: u32,
    pub device_commands: fn() -> Vec<Box<CStr>>,
}

/// `vendor::name()` marks an extension with device commands.
macro_rules! extensions {
    ($($vendor:ident::$name:ident $(($($commands:tt)?))?),* $(,)?) => {
        &[$(Extension {
            name: $vendor::$name::NAME,
            version: $vendor::$name::SPEC_VERSION,
            device_commands: extensions!(@commands $vendor::$name $(($($commands)?))?),
        }),*]
    };
    (@commands $vendor:ident::$name:ident) => { Vec::new };
    (@commands $vendor:ident::$name:ident()) => { || command_names(|find| $vendor::$name::DeviceFn::load(find)) };
}

pub static INSTANCE_EXTENSIONS: &[Extension] = extensions![
    ext::debug_utils(),
    ext::headless_surface,
    khr::device_group_creation,
    khr::external_fence_capabilities,
    khr::external_memory_capabilities,
    khr::external_semaphore_capabilities,
    khr::get_physical_device_properties2,
    khr::get_surface_capabilities2,
    khr::surface,
    khr::xcb_surface,
    khr::xlib_surface,
];

pub static DEVICE_EXTENSIONS: &[Extension] = extensions![
    // In Vulkan 1.1.
    khr::_16bit_storage,
    khr::bind_memory2(),
    khr::dedicated_allocation,
    khr::descriptor_update_template(),
    khr::device_group(),
    khr::external_fence,
    khr::external_memory,
    khr::external_semaphore,
    khr::get_memory_requirements2(),
    khr::maintenance1(),
    khr::maintenance2,
    khr::maintenance3(),
    khr::multiview,
    khr::relaxed_block_layout,
    khr::shader_draw_parameters,
    khr::storage_buffer_storage_class,
    khr::variable_pointers,
    // In Vulkan 1.2.
    ext::descriptor_indexing,
    ext::host_query_reset(),
    ext::sampler_filter_minmax,
    ext::scalar_block_layout,
    ext::separate_stencil_usage,
    ext::shader_viewport_index_layer,
    khr::_8bit_storage,
    khr::buffer_device_address(),
    khr::create_renderpass2(),
    khr::depth_stencil_resolve,
    khr::draw_indirect_count(),
    khr::driver_properties,
    khr::image_format_list,
    khr::imageless_framebuffer,
    khr::sampler_mirror_clamp_to_edge,
    khr::separate_depth_stencil_layouts,
    khr::shader_float16_int8,
    khr::shader_float_controls,
    khr::shader_subgroup_extended_types,
    khr::spirv_1_4,
    khr::timeline_semaphore(),
    khr::uniform_buffer_standard_layout,
    khr::vulkan_memory_model,
    // In Vulkan 1.3.
    ext::_4444_formats,
    ext::extended_dynamic_state(),
    ext::extended_dynamic_state2(),
    ext::image_robustness,
    ext::inline_uniform_block,
    ext::pipeline_creation_cache_control,
    ext::pipeline_creation_feedback,
    ext::private_data(),
    ext::shader_demote_to_helper_invocation,
    ext::subgroup_size_control,
    ext::texel_buffer_alignment,
    ext::tooling_info,
    khr::copy_commands2(),
    khr::dynamic_rendering(),
    khr::format_feature_flags2,
    khr::maintenance4(),
    khr::shader_integer_dot_product,
    khr::shader_non_semantic_info,
    khr::shader_terminate_invocation,
    khr::synchronization2(),
    khr::zero_initialize_workgroup_memory,
    // Beyond it.
    amd::shader_image_load_store_lod,
    ext::border_color_swizzle,
    ext::color_write_enable(),
    ext::custom_border_color,
    ext::depth_clip_control,
    ext::depth_clip_enable,
    ext::extended_dynamic_state3(),
    ext::global_priority,
    ext::global_priority_query,
    ext::graphics_pipeline_library,
    ext::image_2d_view_of_3d,
    ext::image_view_min_lod,
    ext::index_type_uint8,
    ext::line_rasterization(),
    ext::load_store_op_none,
    ext::multisampled_render_to_single_sampled,
    ext::non_seamless_cube_map,
    ext::primitive_topology_list_restart,
    ext::provoking_vertex,
    ext::robustness2,
    ext::shader_atomic_float,
    ext::shader_stencil_export,
    ext::transform_feedback(),
    ext::vertex_attribute_divisor,
    ext::vertex_input_dynamic_state(),
    google::decorate_string,
    google::hlsl_functionality1,
    google::user_type,
    khr::acceleration_structure(),
    khr::deferred_host_operations(),
    khr::global_priority,
    khr::pipeline_executable_properties(),
    khr::pipeline_library,
    khr::push_descriptor(),
    khr::ray_query,
    khr::ray_tracing_maintenance1(),
    khr::ray_tracing_pipeline(),
    khr::ray_tracing_position_fetch,
    khr::swapchain(),
    khr::swapchain_mutable_format,
    khr::workgroup_memory_explicit_layout,
];

pub fn list<'a>(
    offered: impl Iterator<Item = &'a Extension>,
    layer: Option<Text>,
    out: Enumeration<vk::ExtensionProperties>,
) -> Result<vk::Result> {
    if layer.is_some() {
        return Err(vk::Result::ERROR_LAYER_NOT_PRESENT.into());
    }
    out.list(offered.map(|extension| vk::ExtensionProperties {
        extension_name: text_array(extension.name.to_bytes()),
        spec_version: extension.version,
    }))
}

/// The extensions with these names, if all are offered.
pub fn enable<'a>(offered: impl Iterator<Item = &'a Extension> + Clone, names: &[Text]) -> Result<Vec<&'a Extension>> {
    let find = |name: &Text| {
        let missing = || Error::new(vk::Result::ERROR_EXTENSION_NOT_PRESENT, format!("no extension {:?}", name.get()));
        offered.clone().find(|extension| extension.name == name.get()).ok_or_else(missing)
    };
    names.iter().map(find).collect()
}

pub fn vkEnumerateDeviceExtensionProperties(
    _: &Obj<PhysicalDevice>,
    layer: Option<Text>,
    out: Enumeration<vk::ExtensionProperties>,
) -> Result<vk::Result> {
    list(DEVICE_EXTENSIONS.iter(), layer, out)
}
