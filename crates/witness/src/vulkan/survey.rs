//! Creates pipelines from nothing but their modules, to see what that costs and what code comes of it. None is run.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use ash::khr::pipeline_executable_properties;
use ash::vk::{self, ShaderStageFlags};
use neep_compiler::{Binding, DescriptorKind};
use neep_hw::Stage;
use serde::{Deserialize, Serialize};

use super::Driver;

/// A module does not say what state goes with it, so every pipeline gets enough of everything.
const ATTRIBUTES: u32 = 16;
const COLOR_ATTACHMENTS: usize = 8;
const FLAGS: vk::PipelineCreateFlags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;

/// A pipeline as far as its modules describe it.
#[derive(Serialize, Deserialize)]
pub struct Sketch {
    /// In pipeline order.
    pub stages: Vec<SketchStage>,
    pub bindings: Vec<Binding>,
}

#[derive(Serialize, Deserialize)]
pub struct SketchStage {
    pub stage: Stage,
    pub entry_point: String,
    pub words: Vec<u32>,
}

/// What a driver says of one shader, by the driver's own names.
pub type Statistics = BTreeMap<String, u64>;

/// What creating a pipeline took, and what it gave.
#[derive(Serialize, Deserialize)]
pub struct Creation {
    /// Of the one call that creates the pipeline.
    pub nanoseconds: u64,
    /// The most resident memory of the process so far.
    pub peak_kib: u64,
    /// By the executable's name.
    pub shaders: BTreeMap<String, Statistics>,
}

pub struct Surveyor {
    api: ash::Device,
    reports: pipeline_executable_properties::Device,
    limits: vk::PhysicalDeviceLimits,
}

/// The objects of one pipeline.
struct Objects<'a> {
    api: &'a ash::Device,
    sets: Vec<vk::DescriptorSetLayout>,
    modules: Vec<vk::ShaderModule>,
    layout: vk::PipelineLayout,
    /// A new one, so that the driver cannot answer from a cache of its own.
    cache: vk::PipelineCache,
    pipeline: vk::Pipeline,
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing uses them, and null handles may be destroyed.
        unsafe {
            self.api.destroy_pipeline(self.pipeline, None);
            self.api.destroy_pipeline_cache(self.cache, None);
            self.api.destroy_pipeline_layout(self.layout, None);
            self.modules.iter().for_each(|&module| self.api.destroy_shader_module(module, None));
            self.sets.iter().for_each(|&set| self.api.destroy_descriptor_set_layout(set, None));
        }
    }
}

fn stage_flag(stage: Stage) -> ShaderStageFlags {
    match stage {
        Stage::Vertex => ShaderStageFlags::VERTEX,
        Stage::TessControl => ShaderStageFlags::TESSELLATION_CONTROL,
        Stage::TessEval => ShaderStageFlags::TESSELLATION_EVALUATION,
        Stage::Geometry => ShaderStageFlags::GEOMETRY,
        Stage::Fragment => ShaderStageFlags::FRAGMENT,
        Stage::Compute => ShaderStageFlags::COMPUTE,
    }
}

/// Texel buffers and input attachments pass as images, which both drivers lay out alike.
fn layout_binding(binding: &Binding) -> Result<vk::DescriptorSetLayoutBinding<'static>> {
    let ty = match binding.kind {
        DescriptorKind::Sampler => vk::DescriptorType::SAMPLER,
        DescriptorKind::CombinedImageSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        DescriptorKind::Texture => vk::DescriptorType::SAMPLED_IMAGE,
        DescriptorKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        DescriptorKind::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
        DescriptorKind::StorageBuffer => vk::DescriptorType::STORAGE_BUFFER,
        other => bail!("it needs a descriptor of the kind {other:?}"),
    };
    let described = vk::DescriptorSetLayoutBinding::default().binding(binding.binding).descriptor_type(ty);
    Ok(described.descriptor_count(binding.count).stage_flags(ShaderStageFlags::ALL))
}

fn peak_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the kernel does not tell the peak memory")?.trim().parse()?)
}

impl Surveyor {
    pub fn new(driver: &Driver) -> Result<Self> {
        let api = driver.device()?;
        let reports = pipeline_executable_properties::Device::new(&driver.instance, &api);
        // SAFETY: the instance is live.
        let limits = unsafe { driver.instance.get_physical_device_properties(driver.physical) }.limits;
        Ok(Self { api, reports, limits })
    }

    pub fn create(&self, sketch: &Sketch) -> Result<Creation> {
        let mut objects = self.prepare(sketch)?;
        let names = sketch.stages.iter().map(|stage| CString::new(stage.entry_point.as_str()));
        let names: Vec<CString> = names.collect::<Result<_, _>>()?;
        let mut stages = Vec::new();
        for ((stage, &module), name) in sketch.stages.iter().zip(&objects.modules).zip(&names) {
            let info = vk::PipelineShaderStageCreateInfo::default().stage(stage_flag(stage.stage));
            stages.push(info.module(module).name(name));
        }

        let start = Instant::now();
        objects.pipeline = match stages[..] {
            [stage] if stage.stage == ShaderStageFlags::COMPUTE => self.compute_pipeline(stage, &objects)?,
            _ => self.graphics_pipeline(&stages, &objects)?,
        };
        let nanoseconds = start.elapsed().as_nanos() as u64;
        Ok(Creation { nanoseconds, peak_kib: peak_kib()?, shaders: self.statistics(objects.pipeline)? })
    }

    /// All but the pipeline itself.
    fn prepare(&self, sketch: &Sketch) -> Result<Objects<'_>> {
        let api = &self.api;
        let set_count = sketch.bindings.iter().map(|binding| binding.set + 1).max().unwrap_or(0);
        ensure!(set_count <= self.limits.max_bound_descriptor_sets, "it needs {set_count} descriptor sets");
        let mut objects = Objects {
            api,
            sets: Vec::new(),
            modules: Vec::new(),
            layout: vk::PipelineLayout::null(),
            cache: vk::PipelineCache::null(),
            pipeline: vk::Pipeline::null(),
        };
        let push_constants = vk::PushConstantRange::default()
            .stage_flags(ShaderStageFlags::ALL)
            .size(self.limits.max_push_constants_size);
        // SAFETY: each create-info is complete. A module that is invalid can harm only this worker process.
        unsafe {
            for set in 0..set_count {
                let bindings = sketch.bindings.iter().filter(|binding| binding.set == set);
                let bindings: Vec<_> = bindings.map(layout_binding).collect::<Result<_>>()?;
                let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
                objects.sets.push(api.create_descriptor_set_layout(&info, None)?);
            }
            for stage in &sketch.stages {
                let info = vk::ShaderModuleCreateInfo::default().code(&stage.words);
                objects.modules.push(api.create_shader_module(&info, None)?);
            }
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&objects.sets);
            objects.layout = api.create_pipeline_layout(&info.push_constant_ranges(&[push_constants]), None)?;
            objects.cache = api.create_pipeline_cache(&Default::default(), None)?;
        }
        Ok(objects)
    }

    fn compute_pipeline(&self, stage: vk::PipelineShaderStageCreateInfo, objects: &Objects) -> Result<vk::Pipeline> {
        let info = vk::ComputePipelineCreateInfo::default().flags(FLAGS).stage(stage).layout(objects.layout);
        // SAFETY: the create-info is complete.
        let created = unsafe { self.api.create_compute_pipelines(objects.cache, &[info], None) };
        Ok(created.map_err(|(_, error)| error)?[0])
    }

    fn graphics_pipeline(
        &self,
        stages: &[vk::PipelineShaderStageCreateInfo],
        objects: &Objects,
    ) -> Result<vk::Pipeline> {
        let buffers = [vk::VertexInputBindingDescription::default()];
        let attribute = vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32B32A32_SFLOAT);
        let attributes: Vec<_> = (0..ATTRIBUTES).map(|location| attribute.location(location)).collect();
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&buffers)
            .vertex_attribute_descriptions(&attributes);
        let tessellates = stages.iter().any(|stage| stage.stage == ShaderStageFlags::TESSELLATION_CONTROL);
        let topology =
            if tessellates { vk::PrimitiveTopology::PATCH_LIST } else { vk::PrimitiveTopology::TRIANGLE_LIST };
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let tessellation = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(3);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default();
        let target = vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
        let targets = [target; COLOR_ATTACHMENTS];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&targets);
        // With a dynamic topology, a geometry shader may take any primitive.
        let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR, vk::DynamicState::PRIMITIVE_TOPOLOGY];
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);
        let mut rendering = vk::PipelineRenderingCreateInfo::default()
            .color_attachment_formats(&[vk::Format::R8G8B8A8_UNORM; COLOR_ATTACHMENTS])
            .depth_attachment_format(vk::Format::D32_SFLOAT);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .flags(FLAGS)
            .stages(stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(objects.layout)
            .push_next(&mut rendering);
        // SAFETY: the create-info is complete, and all that it points to outlives the call.
        let created = unsafe { self.api.create_graphics_pipelines(objects.cache, &[info], None) };
        Ok(created.map_err(|(_, error)| error)?[0])
    }

    fn statistics(&self, pipeline: vk::Pipeline) -> Result<BTreeMap<String, Statistics>> {
        let mut shaders = BTreeMap::new();
        // SAFETY: the pipeline is live and captures statistics, and a value is read only in the format that it has.
        unsafe {
            let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
            for (index, executable) in (0..).zip(self.reports.get_pipeline_executable_properties(&info)?) {
                let which = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
                let mut statistics = Statistics::new();
                for statistic in self.reports.get_pipeline_executable_statistics(&which)? {
                    if statistic.format == vk::PipelineExecutableStatisticFormatKHR::UINT64 {
                        statistics.insert(statistic.name_as_c_str()?.to_str()?.into(), statistic.value.u64);
                    }
                }
                shaders.insert(executable.name_as_c_str()?.to_str()?.into(), statistics);
            }
        }
        Ok(shaders)
    }
}
