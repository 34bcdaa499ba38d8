//! Pipelines for a rig.

use anyhow::Result;
use ash::vk::{self, ShaderStageFlags as Stage};

use crate::glsl::Module;

/// What a pipeline is made from.
#[derive(Clone, Copy)]
pub struct Recipe<'a> {
    pub modules: &'a [Module],
    pub flags: vk::PipelineCreateFlags,
}

impl<'a> Recipe<'a> {
    pub fn new(modules: &'a [Module]) -> Self {
        Recipe { modules, flags: vk::PipelineCreateFlags::empty() }
    }
}

/// What all the pipelines of one rig have in common.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub api: &'a ash::Device,
    pub layout: vk::PipelineLayout,
    pub area: vk::Rect2D,
    pub target_format: vk::Format,
}

pub struct Pipeline<'a> {
    api: &'a ash::Device,
    pub(super) handle: vk::Pipeline,
    cache: vk::PipelineCache,
    modules: Vec<vk::ShaderModule>,
}

impl Pipeline<'_> {
    pub fn cache_data(&self) -> Result<Vec<u8>> {
        // SAFETY: the cache is live.
        Ok(unsafe { self.api.get_pipeline_cache_data(self.cache)? })
    }
}

impl Drop for Pipeline<'_> {
    fn drop(&mut self) {
        // SAFETY: a rig waits for all its work, and null handles may be destroyed.
        unsafe {
            self.api.destroy_pipeline(self.handle, None);
            self.api.destroy_pipeline_cache(self.cache, None);
            for &module in &self.modules {
                self.api.destroy_shader_module(module, None);
            }
        }
    }
}

impl<'a> Context<'a> {
    pub fn pipeline(self, recipe: Recipe) -> Result<Pipeline<'a>> {
        let api = self.api;
        // SAFETY: the modules are valid SPIR-V, written for the rig's layout.
        unsafe {
            let cache = api.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default(), None)?;
            let mut pipeline = Pipeline { api, handle: vk::Pipeline::null(), cache, modules: Vec::new() };
            let mut stages = Vec::new();
            for Module { stage, words, .. } in recipe.modules {
                let module = api.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
                pipeline.modules.push(module);
                stages.push(vk::PipelineShaderStageCreateInfo::default().stage(*stage).module(module).name(c"main"));
            }
            pipeline.handle = if let [stage] = stages[..] {
                let info =
                    vk::ComputePipelineCreateInfo::default().flags(recipe.flags).stage(stage).layout(self.layout);
                api.create_compute_pipelines(cache, &[info], None).map_err(|(_, error)| error)?[0]
            } else {
                self.graphics_pipeline(&stages, recipe.flags, cache)?
            };
            Ok(pipeline)
        }
    }

    /// Its one vertex attribute is four dwords of the input, its primitives have three vertices, and it tests depth.
    fn graphics_pipeline(
        &self,
        stages: &[vk::PipelineShaderStageCreateInfo],
        flags: vk::PipelineCreateFlags,
        cache: vk::PipelineCache,
    ) -> Result<vk::Pipeline> {
        let bindings = [vk::VertexInputBindingDescription::default().stride(16)];
        let attributes = [vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32B32A32_UINT)];
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let tessellates = stages.iter().any(|stage| stage.stage == Stage::TESSELLATION_CONTROL);
        let topology =
            if tessellates { vk::PrimitiveTopology::PATCH_LIST } else { vk::PrimitiveTopology::TRIANGLE_LIST };
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let tessellation = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(3);
        let vk::Extent2D { width, height } = self.area.extent;
        let viewports = [vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0)];
        let scissors = [self.area];
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS);
        let attachments =
            [vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&attachments);
        let formats = [self.target_format];
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&formats)
            .depth_attachment_format(vk::Format::D32_SFLOAT);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(flags)
            .stages(stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .layout(self.layout)
            .push_next(&mut rendering);
        // SAFETY: the create-info is complete, and all that it points to outlives the call.
        let created = unsafe { self.api.create_graphics_pipelines(cache, &[info], None) };
        Ok(created.map_err(|(_, error)| error)?[0])
    }
}
