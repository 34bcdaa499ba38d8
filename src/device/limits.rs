//! The device's limits.

use ash::vk;
use neep_hw::Gpu;
use neep_hw::gpu::{GPUS, TIMESTAMP_HERTZ};

pub const HEAP_SIZE: u64 = 4 << 30;
pub const MAX_ALLOCATION: u64 = 2 << 30;
/// Descriptors hold addresses in steps of this many bytes, and fill as many.
pub const ALIGNMENT: u64 = 64;

pub const MAX_SETS: usize = 7;
pub const MAX_DYNAMIC_UNIFORM_BUFFERS: u32 = 16;
pub const MAX_DYNAMIC_STORAGE_BUFFERS: u32 = 8;
pub const MAX_DESCRIPTORS: u32 = 1 << 20;
pub const MAX_PUSH_DESCRIPTORS: u32 = 32;
/// The combined descriptors that one with planes of luma and chroma counts as.
pub const PLANAR_DESCRIPTORS: u32 = 2;
pub const MAX_DESCRIPTOR_BUFFERS: usize = 32;
pub const MAX_PUSH_CONSTANT_BYTES: usize = 256;
pub const MAX_UNIFORM_RANGE: u32 = 64 << 10;
pub const MAX_STORAGE_RANGE: u32 = 1 << 27;
pub const MAX_INLINE_BLOCK_BYTES: u32 = 4096;
pub const MAX_TEXEL_ELEMENTS: u32 = 1 << 27;

pub const MAX_IMAGE_SIZE: u32 = 1 << 14;
pub const MAX_IMAGE_SIZE_3D: u32 = 1 << 11;
pub const MAX_LEVELS: u32 = MAX_IMAGE_SIZE.ilog2() + 1;
pub const MAX_LAYERS: u32 = 1 << 11;
pub const SAMPLE_COUNTS: vk::SampleCountFlags = vk::SampleCountFlags::from_raw(1 | 2 | 4);
pub const MAX_SAMPLERS: u32 = 64 << 10;
pub const MAX_CUSTOM_BORDERS: u32 = 4000;

pub const MAX_VERTEX_BINDINGS: usize = 32;
pub const MAX_VERTEX_ATTRIBUTES: usize = 32;
pub const MAX_VIEWPORTS: usize = 16;
pub const MAX_VIEWS: u32 = 16;
pub const MAX_COLOR_ATTACHMENTS: usize = 8;
pub const MAX_FEEDBACK_BUFFERS: usize = 4;

/// The places of varying storage. The position takes four, which a fragment shader cannot have for its inputs.
const VARYING_COMPONENTS: u32 = 128;

const _: () = {
    let mut index = 0;
    while index < GPUS.len() {
        assert!(GPUS[index].limits.descriptor_sets as usize <= MAX_SETS + 1, "a GPU has too many descriptor sets");
        index += 1;
    }
};

pub fn limits(gpu: &Gpu) -> vk::PhysicalDeviceLimits {
    vk::PhysicalDeviceLimits {
        max_image_dimension1_d: MAX_IMAGE_SIZE,
        max_image_dimension2_d: MAX_IMAGE_SIZE,
        max_image_dimension3_d: MAX_IMAGE_SIZE_3D,
        max_image_dimension_cube: MAX_IMAGE_SIZE,
        max_image_array_layers: MAX_LAYERS,
        max_texel_buffer_elements: MAX_TEXEL_ELEMENTS,
        max_uniform_buffer_range: MAX_UNIFORM_RANGE,
        max_storage_buffer_range: MAX_STORAGE_RANGE,
        max_push_constants_size: MAX_PUSH_CONSTANT_BYTES as u32,
        max_memory_allocation_count: 64 << 10,
        max_sampler_allocation_count: MAX_SAMPLERS,
        buffer_image_granularity: ALIGNMENT,
        sparse_address_space_size: 0,
        max_bound_descriptor_sets: MAX_SETS as u32,
        max_per_stage_descriptor_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: MAX_COLOR_ATTACHMENTS as u32,
        max_per_stage_resources: MAX_DESCRIPTORS,
        max_descriptor_set_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers_dynamic: MAX_DYNAMIC_UNIFORM_BUFFERS,
        max_descriptor_set_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_storage_buffers_dynamic: MAX_DYNAMIC_STORAGE_BUFFERS,
        max_descriptor_set_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_input_attachments: MAX_COLOR_ATTACHMENTS as u32,
        max_vertex_input_attributes: MAX_VERTEX_ATTRIBUTES as u32,
        max_vertex_input_bindings: MAX_VERTEX_BINDINGS as u32,
        max_vertex_input_attribute_offset: 4095,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: VARYING_COMPONENTS,
        max_tessellation_generation_level: 64,
        max_tessellation_patch_size: 32,
        max_tessellation_control_per_vertex_input_components: VARYING_COMPONENTS,
        max_tessellation_control_per_vertex_output_components: VARYING_COMPONENTS,
        max_tessellation_control_per_patch_output_components: 120,
        max_tessellation_control_total_output_components: 4096,
        max_tessellation_evaluation_input_components: VARYING_COMPONENTS,
        max_tessellation_evaluation_output_components: VARYING_COMPONENTS,
        max_geometry_shader_invocations: 32,
        max_geometry_input_components: 64,
        max_geometry_output_components: VARYING_COMPONENTS,
        max_geometry_output_vertices: 256,
        max_geometry_total_output_components: 1024,
        max_fragment_input_components: VARYING_COMPONENTS - 4,
        max_fragment_output_attachments: MAX_COLOR_ATTACHMENTS as u32,
        max_fragment_dual_src_attachments: 1,
        max_fragment_combined_output_resources: MAX_DESCRIPTORS,
        max_compute_shared_memory_size: gpu.limits.shared_bytes,
        max_compute_work_group_count: [65535; 3],
        max_compute_work_group_invocations: 1024,
        max_compute_work_group_size: [1024; 3],
        sub_pixel_precision_bits: 8,
        sub_texel_precision_bits: 8,
        mipmap_precision_bits: 8,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: u32::MAX,
        max_sampler_lod_bias: 4095.0 / 256.0,
        max_sampler_anisotropy: 16.0,
        max_viewports: MAX_VIEWPORTS as u32,
        max_viewport_dimensions: [MAX_IMAGE_SIZE; 2],
        viewport_bounds_range: [-32768.0, 32767.0],
        viewport_sub_pixel_bits: 8,
        min_memory_map_alignment: ALIGNMENT as usize,
        min_texel_buffer_offset_alignment: ALIGNMENT,
        min_uniform_buffer_offset_alignment: ALIGNMENT,
        min_storage_buffer_offset_alignment: ALIGNMENT,
        min_texel_offset: -16,
        max_texel_offset: 15,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        min_interpolation_offset: -0.5,
        max_interpolation_offset: 0.4375,
        sub_pixel_interpolation_offset_bits: 4,
        max_framebuffer_width: MAX_IMAGE_SIZE,
        max_framebuffer_height: MAX_IMAGE_SIZE,
        max_framebuffer_layers: 1024,
        framebuffer_color_sample_counts: SAMPLE_COUNTS,
        framebuffer_depth_sample_counts: SAMPLE_COUNTS,
        framebuffer_stencil_sample_counts: SAMPLE_COUNTS,
        framebuffer_no_attachments_sample_counts: SAMPLE_COUNTS,
        max_color_attachments: MAX_COLOR_ATTACHMENTS as u32,
        sampled_image_color_sample_counts: SAMPLE_COUNTS,
        sampled_image_integer_sample_counts: SAMPLE_COUNTS,
        sampled_image_depth_sample_counts: SAMPLE_COUNTS,
        sampled_image_stencil_sample_counts: SAMPLE_COUNTS,
        storage_image_sample_counts: vk::SampleCountFlags::TYPE_1,
        max_sample_mask_words: 1,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1e9 / TIMESTAMP_HERTZ as f32,
        max_clip_distances: 8,
        max_cull_distances: 8,
        max_combined_clip_and_cull_distances: 8,
        discrete_queue_priorities: 2,
        point_size_range: [1.0, 4092.0],
        line_width_range: [1.0, 127.5],
        point_size_granularity: 0.0625,
        line_width_granularity: 0.5,
        strict_lines: vk::TRUE,
        standard_sample_locations: vk::TRUE,
        optimal_buffer_copy_offset_alignment: 1,
        optimal_buffer_copy_row_pitch_alignment: 1,
        non_coherent_atom_size: ALIGNMENT,
    }
}
