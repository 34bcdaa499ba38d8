//! Safe views of the pointers and handles inside the application's structures.
//!
//! Where the specification says that a member is ignored, it may hold anything, so its view is taken only on the path
//! where the specification has the driver read it.

#![allow(mismatched_lifetime_syntaxes)]

use super::argument::{App, Argument, Text, adopt, slice, slice_mut};
use super::handle::{AnyObject, Obj};
use super::objects::*;
use super::surface::AnySurface;
use ash::vk;
use std::ffi::c_void;
use std::marker::PhantomData;

/// `name: Type = member;` views one member, and `name: [Type; count] = member;` an array.
macro_rules! fields {
    ($($($owner:ident)|+ { $($views:tt)* })*) => { $(fields!(@owners [$($owner)+] { $($views)* });)* };
    (@owners [$($owner:ident)+] $body:tt) => { $(fields!(@owner $owner $body);)+ };
    (@owner $owner:ident { $($views:tt)* }) => { impl App<vk::$owner<'_>> { fields!(@views $($views)*); } };
    (@views) => {};
    (@views $name:ident: [$element:ty; $count:ident] = $member:ident; $($rest:tt)*) => {
        pub fn $name(&self) -> &[$element] {
            let first: *const <$element as Argument>::C = self.$member;
            // SAFETY: valid usage makes the array as long as its count.
            unsafe { slice(first.cast(), self.$count as usize) }
        }
        fields!(@views $($rest)*);
    };
    (@views $name:ident: $kind:ty = $member:ident; $($rest:tt)*) => {
        pub fn $name(&self) -> $kind {
            // SAFETY: valid usage keeps what the member names alive during the command.
            unsafe { adopt(self.$member) }
        }
        fields!(@views $($rest)*);
    };
}

pub type ShaderStage<'a> = App<vk::PipelineShaderStageCreateInfo<'a>>;
type Maybe<'a, T> = Option<&'a App<T>>;

fields! {
    InstanceCreateInfo {
        application: Maybe<vk::ApplicationInfo> = p_application_info;
        extensions: [Text; enabled_extension_count] = pp_enabled_extension_names;
    }
    DeviceCreateInfo {
        extensions: [Text; enabled_extension_count] = pp_enabled_extension_names;
        features: Maybe<vk::PhysicalDeviceFeatures> = p_enabled_features;
    }
    DebugUtilsLabelEXT { name: Text = p_label_name; }
    DebugUtilsObjectNameInfoEXT {
        object: Option<&AnyObject> = object_handle;
        name: Option<Text> = p_object_name;
    }

    SubmitInfo {
        waits: [&Obj<Semaphore>; wait_semaphore_count] = p_wait_semaphores;
        buffers: [&Obj<CommandBuffer>; command_buffer_count] = p_command_buffers;
        signals: [&Obj<Semaphore>; signal_semaphore_count] = p_signal_semaphores;
    }
    TimelineSemaphoreSubmitInfo {
        wait_values: [u64; wait_semaphore_value_count] = p_wait_semaphore_values;
        signal_values: [u64; signal_semaphore_value_count] = p_signal_semaphore_values;
    }
    SubmitInfo2 {
        waits: [App<vk::SemaphoreSubmitInfo>; wait_semaphore_info_count] = p_wait_semaphore_infos;
        buffers: [App<vk::CommandBufferSubmitInfo>; command_buffer_info_count] = p_command_buffer_infos;
        signals: [App<vk::SemaphoreSubmitInfo>; signal_semaphore_info_count] = p_signal_semaphore_infos;
    }
    SemaphoreSubmitInfo | SemaphoreSignalInfo { target: &Obj<Semaphore> = semaphore; }
    CommandBufferSubmitInfo { buffer: &Obj<CommandBuffer> = command_buffer; }
    SemaphoreWaitInfo {
        targets: [&Obj<Semaphore>; semaphore_count] = p_semaphores;
        targets_values: [u64; semaphore_count] = p_values;
    }
    CommandBufferAllocateInfo { pool: &Obj<CommandPool> = command_pool; }

    BindBufferMemoryInfo | BufferMemoryRequirementsInfo2 | BufferDeviceAddressInfo | BufferViewCreateInfo {
        target: &Obj<Buffer> = buffer;
    }
    BindImageMemoryInfo | ImageMemoryRequirementsInfo2 | ImageViewCreateInfo { target: &Obj<Image> = image; }
    BindBufferMemoryInfo | BindImageMemoryInfo { backing: Option<&Obj<Memory>> = memory; }
    DeviceBufferMemoryRequirements { description: &App<vk::BufferCreateInfo> = p_create_info; }
    DeviceImageMemoryRequirements { description: &App<vk::ImageCreateInfo> = p_create_info; }

    DescriptorSetLayoutCreateInfo { entries: [App<vk::DescriptorSetLayoutBinding>; binding_count] = p_bindings; }
    DescriptorSetLayoutBinding { samplers: [&Obj<Sampler>; descriptor_count] = p_immutable_samplers; }
    DescriptorSetLayoutBindingFlagsCreateInfo { entries: [vk::DescriptorBindingFlags; binding_count] = p_binding_flags; }
    PipelineLayoutCreateInfo { sets: [Option<&Obj<SetLayout>>; set_layout_count] = p_set_layouts; }
    DescriptorPoolCreateInfo { sizes: [App<vk::DescriptorPoolSize>; pool_size_count] = p_pool_sizes; }
    DescriptorSetAllocateInfo {
        pool: &Obj<DescriptorPool> = descriptor_pool;
        layouts: [&Obj<SetLayout>; descriptor_set_count] = p_set_layouts;
    }
    DescriptorSetVariableDescriptorCountAllocateInfo { counts: [u32; descriptor_set_count] = p_descriptor_counts; }
    WriteDescriptorSet {
        images: [App<vk::DescriptorImageInfo>; descriptor_count] = p_image_info;
        buffers: [App<vk::DescriptorBufferInfo>; descriptor_count] = p_buffer_info;
        views: [Option<&Obj<BufferView>>; descriptor_count] = p_texel_buffer_view;
    }
    WriteDescriptorSet | CopyDescriptorSet { destination: &Obj<DescriptorSet> = dst_set; }
    CopyDescriptorSet { source: &Obj<DescriptorSet> = src_set; }
    DescriptorUpdateTemplateCreateInfo {
        entries: [App<vk::DescriptorUpdateTemplateEntry>; descriptor_update_entry_count] = p_descriptor_update_entries;
    }

    PipelineShaderStageCreateInfo {
        shader_module: Option<&Obj<ShaderModule>> = module;
        entry_point: Text = p_name;
        specialization: Maybe<vk::SpecializationInfo> = p_specialization_info;
    }
    SpecializationInfo { entries: [App<vk::SpecializationMapEntry>; map_entry_count] = p_map_entries; }
    ComputePipelineCreateInfo | GraphicsPipelineCreateInfo | RayTracingPipelineCreateInfoKHR { pipeline_layout: Option<&Obj<PipelineLayout>> = layout; }
    GraphicsPipelineCreateInfo {
        shaders: [ShaderStage; stage_count] = p_stages;
        pass: Option<&Obj<RenderPass>> = render_pass;
        vertex_input: Maybe<vk::PipelineVertexInputStateCreateInfo> = p_vertex_input_state;
        input_assembly: Maybe<vk::PipelineInputAssemblyStateCreateInfo> = p_input_assembly_state;
        tessellation: Maybe<vk::PipelineTessellationStateCreateInfo> = p_tessellation_state;
        viewport: Maybe<vk::PipelineViewportStateCreateInfo> = p_viewport_state;
        rasterization: Maybe<vk::PipelineRasterizationStateCreateInfo> = p_rasterization_state;
        multisample: Maybe<vk::PipelineMultisampleStateCreateInfo> = p_multisample_state;
        depth_stencil: Maybe<vk::PipelineDepthStencilStateCreateInfo> = p_depth_stencil_state;
        color_blend: Maybe<vk::PipelineColorBlendStateCreateInfo> = p_color_blend_state;
        dynamic: Maybe<vk::PipelineDynamicStateCreateInfo> = p_dynamic_state;
    }
    RayTracingPipelineCreateInfoKHR {
        shaders: [ShaderStage; stage_count] = p_stages;
        shader_groups: [App<vk::RayTracingShaderGroupCreateInfoKHR>; group_count] = p_groups;
        libraries: Maybe<vk::PipelineLibraryCreateInfoKHR> = p_library_info;
        dynamic: Maybe<vk::PipelineDynamicStateCreateInfo> = p_dynamic_state;
    }
    AccelerationStructureCreateInfoKHR { target: &Obj<Buffer> = buffer; }
    AccelerationStructureDeviceAddressInfoKHR { target: &Obj<AccelerationStructure> = acceleration_structure; }
    AccelerationStructureBuildGeometryInfoKHR {
        destination: &Obj<AccelerationStructure> = dst_acceleration_structure;
        listed: [App<vk::AccelerationStructureGeometryKHR>; geometry_count] = p_geometries;
        pointed_to: [&App<vk::AccelerationStructureGeometryKHR>; geometry_count] = pp_geometries;
    }
    AccelerationStructureVersionInfoKHR { uuids: &App<[u8; 2 * vk::UUID_SIZE]> = p_version_data; }
    CopyAccelerationStructureInfoKHR | CopyAccelerationStructureToMemoryInfoKHR {
        source: &Obj<AccelerationStructure> = src;
    }
    CopyAccelerationStructureInfoKHR | CopyMemoryToAccelerationStructureInfoKHR {
        destination: &Obj<AccelerationStructure> = dst;
    }
    WriteDescriptorSetAccelerationStructureKHR {
        structures: [Option<&Obj<AccelerationStructure>>; acceleration_structure_count] = p_acceleration_structures;
    }
    PipelineLibraryCreateInfoKHR { pipelines: [&Obj<Pipeline>; library_count] = p_libraries; }
    PipelineDynamicStateCreateInfo { states: [vk::DynamicState; dynamic_state_count] = p_dynamic_states; }
    PipelineVertexInputStateCreateInfo {
        bindings: [App<vk::VertexInputBindingDescription>; vertex_binding_description_count]
            = p_vertex_binding_descriptions;
        attributes: [App<vk::VertexInputAttributeDescription>; vertex_attribute_description_count]
            = p_vertex_attribute_descriptions;
    }
    PipelineVertexInputDivisorStateCreateInfoKHR {
        divisors: [App<vk::VertexInputBindingDivisorDescriptionKHR>; vertex_binding_divisor_count]
            = p_vertex_binding_divisors;
    }
    PipelineViewportStateCreateInfo {
        transforms: [App<vk::Viewport>; viewport_count] = p_viewports;
        rectangles: [App<vk::Rect2D>; scissor_count] = p_scissors;
    }
    PipelineMultisampleStateCreateInfo { mask: Maybe<u32> = p_sample_mask; }
    PipelineColorBlendStateCreateInfo {
        targets: [App<vk::PipelineColorBlendAttachmentState>; attachment_count] = p_attachments;
    }
    PipelineColorWriteCreateInfoEXT { enables: [u32; attachment_count] = p_color_write_enables; }
    PipelineInfoKHR | PipelineExecutableInfoKHR { target: &Obj<Pipeline> = pipeline; }

    RenderPassCreateInfo {
        descriptions: [App<vk::AttachmentDescription>; attachment_count] = p_attachments;
        passes: [App<vk::SubpassDescription>; subpass_count] = p_subpasses;
    }
    RenderPassCreateInfo2 {
        descriptions: [App<vk::AttachmentDescription2>; attachment_count] = p_attachments;
        passes: [App<vk::SubpassDescription2>; subpass_count] = p_subpasses;
    }
    SubpassDescription {
        inputs: [App<vk::AttachmentReference>; input_attachment_count] = p_input_attachments;
        colors: [App<vk::AttachmentReference>; color_attachment_count] = p_color_attachments;
        resolves: [App<vk::AttachmentReference>; color_attachment_count] = p_resolve_attachments;
        depth_stencil: Maybe<vk::AttachmentReference> = p_depth_stencil_attachment;
    }
    SubpassDescription2 {
        inputs: [App<vk::AttachmentReference2>; input_attachment_count] = p_input_attachments;
        colors: [App<vk::AttachmentReference2>; color_attachment_count] = p_color_attachments;
        resolves: [App<vk::AttachmentReference2>; color_attachment_count] = p_resolve_attachments;
        depth_stencil: Maybe<vk::AttachmentReference2> = p_depth_stencil_attachment;
    }
    SubpassDescriptionDepthStencilResolve { target: Maybe<vk::AttachmentReference2> = p_depth_stencil_resolve_attachment; }
    RenderPassMultiviewCreateInfo { masks: [u32; subpass_count] = p_view_masks; }
    FramebufferCreateInfo | RenderPassAttachmentBeginInfo { views: [&Obj<ImageView>; attachment_count] = p_attachments; }
    RenderPassBeginInfo {
        pass: &Obj<RenderPass> = render_pass;
        target: &Obj<Framebuffer> = framebuffer;
        clears: [App<vk::ClearValue>; clear_value_count] = p_clear_values;
    }
    RenderingInfo {
        colors: [App<vk::RenderingAttachmentInfo>; color_attachment_count] = p_color_attachments;
        depth: Maybe<vk::RenderingAttachmentInfo> = p_depth_attachment;
        stencil: Maybe<vk::RenderingAttachmentInfo> = p_stencil_attachment;
    }
    RenderingAttachmentInfo {
        view: Option<&Obj<ImageView>> = image_view;
        resolve_view: Option<&Obj<ImageView>> = resolve_image_view;
    }

    PhysicalDeviceSurfaceInfo2KHR | SwapchainCreateInfoKHR { target: AnySurface = surface; }
    BindImageMemorySwapchainInfoKHR { target: Option<&Obj<Swapchain>> = swapchain; }
    AcquireNextImageInfoKHR {
        target: &Obj<Swapchain> = swapchain;
        signalled_semaphore: Option<&Obj<Semaphore>> = semaphore;
        signalled_fence: Option<&Obj<Fence>> = fence;
    }
    PresentInfoKHR {
        waits: [&Obj<Semaphore>; wait_semaphore_count] = p_wait_semaphores;
        targets: [&Obj<Swapchain>; swapchain_count] = p_swapchains;
        indices: [u32; swapchain_count] = p_image_indices;
    }

    CopyBufferInfo2 | CopyBufferToImageInfo2 { source: &Obj<Buffer> = src_buffer; }
    CopyBufferInfo2 | CopyImageToBufferInfo2 { destination: &Obj<Buffer> = dst_buffer; }
    CopyImageInfo2 | CopyImageToBufferInfo2 | BlitImageInfo2 | ResolveImageInfo2 { source: &Obj<Image> = src_image; }
    CopyImageInfo2 | CopyBufferToImageInfo2 | BlitImageInfo2 | ResolveImageInfo2 { destination: &Obj<Image> = dst_image; }
    CopyBufferInfo2 { parts: [App<vk::BufferCopy2>; region_count] = p_regions; }
    CopyBufferToImageInfo2 | CopyImageToBufferInfo2 { parts: [App<vk::BufferImageCopy2>; region_count] = p_regions; }
    CopyImageInfo2 { parts: [App<vk::ImageCopy2>; region_count] = p_regions; }
    BlitImageInfo2 { parts: [App<vk::ImageBlit2>; region_count] = p_regions; }
    ResolveImageInfo2 { parts: [App<vk::ImageResolve2>; region_count] = p_regions; }
}

impl App<vk::DescriptorImageInfo> {
    fields!(@views sampler: Option<&Obj<Sampler>> = sampler; view: Option<&Obj<ImageView>> = image_view;);
}

impl App<vk::DescriptorBufferInfo> {
    fields!(@views target: Option<&Obj<Buffer>> = buffer;);
}

/// `name = member[size]` views untyped data.
macro_rules! bytes {
    ($($owner:ident: $name:ident = $member:ident[$size:ident];)*) => {$(
        impl App<vk::$owner<'_>> {
            pub fn $name(&self) -> &[u8] {
                // SAFETY: valid usage makes the data as long as its size.
                unsafe { slice(self.$member.cast(), self.$size as usize) }
            }
        }
    )*};
}

bytes! {
    ShaderModuleCreateInfo: bytes = p_code[code_size];
    SpecializationInfo: bytes = p_data[data_size];
    PipelineCacheCreateInfo: bytes = p_initial_data[initial_data_size];
    WriteDescriptorSetInlineUniformBlock: bytes = p_data[data_size];
}

impl<'a> App<vk::ComputePipelineCreateInfo<'a>> {
    pub fn shader(&self) -> &ShaderStage<'a> {
        // SAFETY: a member of the application's structure is the application's too.
        unsafe { adopt(&raw const self.stage) }
    }
}

impl App<vk::PipelineCreationFeedbackCreateInfo<'_>> {
    /// Reports on the pipeline, and on each of its stages.
    pub fn write(&self, whole: vk::PipelineCreationFeedback, each_stage: vk::PipelineCreationFeedback) {
        // SAFETY: these members point to outputs, as many as the count says.
        unsafe {
            slice_mut(self.p_pipeline_creation_feedback, 1).fill(whole);
            slice_mut(self.p_pipeline_stage_creation_feedbacks, self.pipeline_stage_creation_feedback_count as usize)
                .fill(each_stage);
        }
    }
}

impl App<vk::PresentInfoKHR<'_>> {
    /// Reports on each swapchain, if the application asks.
    pub fn write_results(&self, results: impl Iterator<Item = vk::Result>) {
        // SAFETY: unless null, the member points to an output for each swapchain.
        let outputs = unsafe { slice_mut(self.p_results, self.swapchain_count as usize) };
        outputs.iter_mut().zip(results).for_each(|(output, result)| *output = result);
    }
}

impl App<vk::PipelineExecutableInternalRepresentationKHR<'_>> {
    /// The room for the text, unless the application asks only for its size.
    pub fn room(&mut self) -> Option<&mut [u8]> {
        // SAFETY: unless null, the member points to `data_size` writable bytes.
        (!self.p_data.is_null()).then(|| unsafe { slice_mut(self.p_data.cast(), self.data_size) })
    }
}

/// The data that a descriptor update template describes.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TemplateData<'a>(*const c_void, PhantomData<&'a [u8]>);

// SAFETY: it is a transparent pointer.
unsafe impl Argument for TemplateData<'_> {
    type C = *const c_void;
}

impl<'a> TemplateData<'a> {
    fn at<T>(self, offset: usize) -> *const T {
        self.0.wrapping_byte_add(offset).cast()
    }

    fn read<T>(self, offset: usize) -> T {
        // SAFETY: valid usage puts a value of the entry's type at each offset that a template names.
        unsafe { self.at::<T>(offset).read_unaligned() }
    }

    pub fn image(self, offset: usize) -> App<vk::DescriptorImageInfo> {
        self.read(offset)
    }

    pub fn buffer(self, offset: usize) -> App<vk::DescriptorBufferInfo> {
        self.read(offset)
    }

    pub fn view(self, offset: usize) -> Option<&'a Obj<BufferView>> {
        self.read(offset)
    }

    pub fn structure(self, offset: usize) -> Option<&'a Obj<AccelerationStructure>> {
        self.read(offset)
    }

    pub fn bytes(self, offset: usize, size: usize) -> &'a [u8] {
        // SAFETY: valid usage puts an inline block's bytes where its template entry says.
        unsafe { slice(self.at(offset), size) }
    }
}
