//! Reads a create-info into owned data, from which any thread can build the pipeline.

use super::Pipeline;
use super::makeup::{check_complete, check_pre_rasterization, check_stage, join_parts};
use super::rays::Rays;
use super::stages::{Request, StageSource};
use super::state::FixedState;
use super::variant::Variant;
use crate::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::{App, Obj};
use crate::resource::descriptor::layout::{PipelineLayout, ShaderLayout};
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, PipelineCreateFlags as Flags};
use neep_compiler::KeyState;
use std::sync::Arc;

const SHADER_PARTS: Parts =
    Parts::from_raw(Parts::PRE_RASTERIZATION_SHADERS.as_raw() | Parts::FRAGMENT_SHADER.as_raw());
const VERTEX_PARTS: Parts =
    Parts::from_raw(Parts::VERTEX_INPUT_INTERFACE.as_raw() | Parts::PRE_RASTERIZATION_SHADERS.as_raw());
const FRAGMENT_PARTS: Parts =
    Parts::from_raw(Parts::FRAGMENT_SHADER.as_raw() | Parts::FRAGMENT_OUTPUT_INTERFACE.as_raw());

#[derive(Default)]
pub struct Plan {
    pub flags: Flags,
    /// What needs code.
    pub request: Option<Request>,
    /// The code that libraries bring.
    pub variants: Vec<Arc<Variant>>,
    /// Its sources, if the libraries kept them.
    pub retained: Vec<Request>,
    pub fixed: FixedState,
    /// What it is to hold, if it is a graphics pipeline library.
    pub library_parts: Option<Parts>,
    pub rays: Option<Box<Rays>>,
}

fn request(device: &Device, flags: Flags, stages: Vec<StageSource>, layout: Option<&Obj<PipelineLayout>>) -> Request {
    Request {
        stages,
        layout: layout.map_or_else(|| ShaderLayout::new(Vec::new()), |layout| layout.for_shaders.clone()),
        state: KeyState {
            unoptimized: flags.contains(Flags::DISABLE_OPTIMIZATION),
            robust: device.robust,
            dispatch_base: flags.contains(Flags::DISPATCH_BASE),
            ..KeyState::default()
        },
        capture_ir: flags.contains(Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR),
    }
}

/// The parts that the create-info itself describes.
fn own_parts(info: &App<vk::GraphicsPipelineCreateInfo>, libraries: &[&Obj<Pipeline>]) -> Parts {
    match info.next::<vk::GraphicsPipelineLibraryCreateInfoEXT>() {
        Some(library) => library.flags,
        None if info.flags.contains(Flags::LIBRARY_KHR) || !libraries.is_empty() => Parts::empty(),
        None => VERTEX_PARTS | FRAGMENT_PARTS,
    }
}

impl Plan {
    pub fn compute(device: &Device, info: &App<vk::ComputePipelineCreateInfo>) -> Result<Self> {
        check_stage(info.shader().stage, vk::ShaderStageFlags::COMPUTE, "compute")?;
        let mut request = request(device, info.flags, vec![StageSource::new(info.shader())?], info.pipeline_layout());
        let size = info.shader().next::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>();
        request.state.wave_size = size.map(|size| size.required_subgroup_size);
        if let Some(size) = request.state.wave_size.filter(|size| ![64, 128].contains(size)) {
            return Err(Error::invalid(format!("requiredSubgroupSize is {size}, but the device has 64 and 128")));
        }
        Ok(Self { flags: info.flags, request: Some(request), ..Self::default() })
    }

    pub fn ray_tracing(device: &Device, info: &App<vk::RayTracingPipelineCreateInfoKHR>) -> Result<Self> {
        let rays = Rays::new(info)?;
        let has_code = !rays.stages.is_empty();
        let request = has_code.then(|| request(device, info.flags, rays.stages.clone(), info.pipeline_layout()));
        Ok(Self { flags: info.flags, request, rays: Some(Box::new(rays)), ..Self::default() })
    }

    pub fn graphics(device: &Device, info: &App<vk::GraphicsPipelineCreateInfo>) -> Result<Self> {
        let libraries = info.next::<vk::PipelineLibraryCreateInfoKHR>().map_or(&[][..], |list| list.pipelines());
        let mut parts = own_parts(info, libraries);
        let all_parts = join_parts(parts, libraries)?;
        if libraries.iter().any(|library| !library.fixed.may_rasterize()) {
            parts &= !FRAGMENT_PARTS;
        }
        let mut plan = Self { flags: info.flags, fixed: FixedState::new(info, parts)?, ..Self::default() };
        for library in libraries {
            plan.fixed.merge(&library.fixed)?;
            plan.variants.extend_from_slice(&library.variants);
            plan.retained.extend_from_slice(&library.retained);
        }
        if info.flags.contains(Flags::LIBRARY_KHR) {
            plan.library_parts = Some(all_parts);
        } else if plan.fixed.may_rasterize() {
            check_complete(all_parts, VERTEX_PARTS | FRAGMENT_PARTS)?;
        } else {
            check_complete(all_parts, VERTEX_PARTS)?;
        }
        plan.add_own_shaders(device, info, parts)?;
        if info.flags.contains(Flags::LINK_TIME_OPTIMIZATION_EXT) && plan.retained.len() == plan.variants.len() {
            plan.recompile_together(info.flags);
        }
        Ok(plan)
    }

    fn add_own_shaders(&mut self, device: &Device, info: &App<vk::GraphicsPipelineCreateInfo>, parts: Parts) -> Result {
        let wanted = |stage: vk::ShaderStageFlags| match stage {
            vk::ShaderStageFlags::FRAGMENT => parts.contains(Parts::FRAGMENT_SHADER) && self.fixed.may_rasterize(),
            _ => parts.contains(Parts::PRE_RASTERIZATION_SHADERS),
        };
        let shaders = if parts.intersects(SHADER_PARTS) { info.shaders() } else { &[] };
        for shader in shaders {
            check_stage(shader.stage, vk::ShaderStageFlags::ALL_GRAPHICS, "graphics")?;
        }
        let stages = shaders.iter().filter(|shader| wanted(shader.stage)).map(StageSource::new);
        let mut stages: Vec<_> = stages.collect::<Result<_>>()?;
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            check_pre_rasterization(&stages)?;
        }
        if stages.is_empty() {
            return Ok(());
        }
        stages.sort_by_key(|source| source.stage);
        let mut request = request(device, info.flags, stages, info.pipeline_layout());
        let awaits_more = info.flags.contains(Flags::LIBRARY_KHR) && !parts.contains(SHADER_PARTS);
        request.state.partial = awaits_more || !self.variants.is_empty();
        request.state.view_mask = self.fixed.view_mask;
        request.state.per_sample = self.fixed.sample_shading && request.has_fragment();
        self.request = Some(request);
        Ok(())
    }

    /// Drops the libraries' code, and asks for their stages as one program.
    fn recompile_together(&mut self, flags: Flags) {
        let requests = self.retained.len() + usize::from(self.request.is_some());
        self.variants.clear();
        self.request = self.retained.drain(..).chain(self.request.take()).reduce(Request::join);
        if let Some(request) = &mut self.request {
            request.state.partial &= requests == 1 && flags.contains(Flags::LIBRARY_KHR);
            request.capture_ir |= flags.contains(Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR);
        }
    }
}
