//! Ray-tracing pipelines. A library's shaders are compiled again with those of each pipeline that links it, since the
//! hardware cannot jump from one program to another.

use super::deferred::DeferredOperation;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::icd::{Allocator, App, Obj, Outs};
use crate::pipeline::cache::PipelineCache;
use crate::pipeline::makeup::check_ray_stages;
use crate::pipeline::plan::{Plan, request};
use crate::pipeline::stages::StageSource;
use crate::pipeline::{Pipeline, create_pipelines};
use ash::vk::{self, PipelineCreateFlags as Flags};
use neep_compiler::RayStage;
use neep_compiler::bvh::GroupHandle;
use neep_hw::gpu::MAX_PRIVATE_BYTES;
use spirv::RayFlags;

/// What a ray-tracing pipeline has beside its code.
#[derive(Clone, Default)]
pub struct Rays {
    /// Its own, and then those of each library.
    stages: Vec<StageSource>,
    groups: Vec<GroupHandle>,
    depth: u32,
    /// The ray flags that every trace has.
    pub flags: u32,
    pub has_dynamic_stack: bool,
}

fn plan(device: &Device, info: &App<vk::RayTracingPipelineCreateInfoKHR>) -> Result<Plan> {
    check_ray_stages(info)?;
    let id = |shader: u32| if shader == vk::SHADER_UNUSED_KHR { 0 } else { shader + 1 };
    let handle = |group: &App<vk::RayTracingShaderGroupCreateInfoKHR>| GroupHandle {
        main: id(group.general_shader.min(group.closest_hit_shader)),
        any_hit: id(group.any_hit_shader),
        intersection: id(group.intersection_shader),
        ..GroupHandle::default()
    };
    let skips = [
        (Flags::RAY_TRACING_SKIP_TRIANGLES_KHR, RayFlags::SKIP_TRIANGLES_KHR),
        (Flags::RAY_TRACING_SKIP_AABBS_KHR, RayFlags::SKIP_AAB_BS_KHR),
    ];
    let mut rays = Rays {
        stages: info.shaders().iter().map(StageSource::new).collect::<Result<_>>()?,
        groups: info.shader_groups().iter().map(handle).collect(),
        depth: info.max_pipeline_ray_recursion_depth,
        flags: skips.iter().filter(|(flag, _)| info.flags.contains(*flag)).map(|(_, skip)| skip.bits()).sum(),
        has_dynamic_stack: info
            .dynamic()
            .is_some_and(|it| it.states().contains(&vk::DynamicState::RAY_TRACING_PIPELINE_STACK_SIZE_KHR)),
    };
    for library in info.libraries().map_or(&[][..], |list| list.pipelines()) {
        let (library, first) = (library.rays()?, rays.stages.len() as u32);
        rays.stages.extend_from_slice(&library.stages);
        rays.groups.extend(library.groups.iter().map(|group| {
            let moved = |id: u32| if id == 0 { 0 } else { first + id };
            GroupHandle {
                main: moved(group.main),
                any_hit: moved(group.any_hit),
                intersection: moved(group.intersection),
                ..*group
            }
        }));
    }
    let request =
        (!rays.stages.is_empty()).then(|| request(device, info.flags, rays.stages.clone(), info.pipeline_layout()));
    Ok(Plan { flags: info.flags, request, rays: Some(Box::new(rays)), ..Plan::default() })
}

impl Pipeline {
    pub fn rays(&self) -> Result<&Rays> {
        self.rays.as_deref().ok_or_else(|| Error::invalid("the pipeline traces no rays"))
    }

    /// The bytes of stack that each of its stages takes.
    fn frames(&self) -> &[u32] {
        self.stages().next().map_or(&[], |stage| &stage.shader.frames)
    }

    /// Checks that a stack of this many bytes fits in private memory, beside the spills.
    pub fn check_stack(&self, bytes: u32) -> Result {
        let spills = self.stages().next().map_or(0, |stage| stage.shader.footprint.private_bytes);
        let room = MAX_PRIVATE_BYTES.saturating_sub(spills);
        if bytes > room {
            return Err(Error::invalid(format!(
                "the ray stack needs {bytes} bytes of private memory, and a fiber has room for {room}; lower \
                 maxPipelineRayRecursionDepth, or set a smaller stack size as dynamic state"
            )));
        }
        Ok(())
    }

    /// The stack that the specification gives a pipeline whose application sets none.
    pub fn default_stack(&self) -> Result<u32> {
        use RayStage::*;
        let rays = self.rays()?;
        let [generation, intersection, any_hit, closest_hit, miss, callable] =
            [Generation, Intersection, AnyHit, ClosestHit, Miss, Callable].map(|stage| {
                let frames =
                    rays.stages.iter().zip(self.frames()).filter(|(source, _)| source.ray_stage == Some(stage));
                frames.map(|(_, &bytes)| bytes).max().unwrap_or(0)
            });
        // The deepest ray's any-hit shaders run in place of its closest-hit or miss shader.
        let level = closest_hit.max(miss);
        let deepest = level.max(intersection + any_hit);
        let outer_levels = rays.depth.saturating_sub(1).saturating_mul(level);
        Ok(outer_levels.saturating_add(generation + rays.depth.min(1) * deepest + 2 * callable))
    }
}

pub fn vkCreateRayTracingPipelinesKHR(
    device: &Obj<Device>,
    deferred: Option<&Obj<DeferredOperation>>,
    cache: Option<&Obj<PipelineCache>>,
    _count: u32,
    infos: &[App<vk::RayTracingPipelineCreateInfoKHR>],
    _: Allocator,
    out: Outs<vk::Pipeline>,
) -> Result<vk::Result> {
    let result = create_pipelines(device, cache, infos, out, |info| (info.flags, plan(device, info)))?;
    Ok(if deferred.is_some() && result == vk::Result::SUCCESS {
        vk::Result::OPERATION_NOT_DEFERRED_KHR
    } else {
        result
    })
}

pub fn vkGetRayTracingShaderGroupHandlesKHR(
    _: &Obj<Device>,
    pipeline: &Obj<Pipeline>,
    first: u32,
    groups: u32,
    _size: usize,
    data: &mut [u8],
) -> Result {
    let handles = pipeline.rays()?.groups.get(first as usize..).and_then(|rest| rest.get(..groups as usize));
    let bytes: &[u8] = bytemuck::cast_slice(handles.ok_or_else(|| Error::invalid("the pipeline has fewer groups"))?);
    data.get_mut(..bytes.len()).ok_or_else(|| Error::invalid("the handles do not fit"))?.copy_from_slice(bytes);
    Ok(())
}

pub fn vkGetRayTracingShaderGroupStackSizeKHR(
    _: &Obj<Device>,
    pipeline: &Obj<Pipeline>,
    group: u32,
    shader: vk::ShaderGroupShaderKHR,
) -> u64 {
    let handle = pipeline.rays.as_ref().and_then(|rays| rays.groups.get(group as usize).copied()).unwrap_or_default();
    let id = match shader {
        vk::ShaderGroupShaderKHR::ANY_HIT => handle.any_hit,
        vk::ShaderGroupShaderKHR::INTERSECTION => handle.intersection,
        _ => handle.main,
    };
    pipeline.frames().get(id.wrapping_sub(1) as usize).copied().unwrap_or(0).into()
}
