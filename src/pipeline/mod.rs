//! Pipelines: create-info → stages, layout and variant keys → caches or compiler → code and fixed state.

pub mod cache;
pub mod executables;
pub mod makeup;
pub mod plan;
mod spirv_text;
pub mod stages;
pub mod variant;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::graphics::{FixedState, Intake};
use crate::host_memory;
use crate::icd::{Allocator, App, Obj, Outs, Owned, Shared};
use crate::ray::pipeline::Rays;
use ash::vk::{self, PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as FeedbackFlags};
use cache::PipelineCache;
use neep_hw::Stage;
use neep_hw::stage::Linkage;
use plan::Plan;
use rayon::prelude::*;
use stages::Request;
use std::sync::Arc;
use std::time::Instant;
use variant::{Executable, Variant};

/// With fewer words of SPIR-V in one call, waking other threads costs more than they save.
const PARALLEL_WORDS: usize = 4096;
/// The host memory that must be free for each word of SPIR-V. The compiler cannot report that it has run out.
const COMPILER_BYTES_PER_WORD: usize = 256;

pub struct Pipeline {
    /// One for stages that were compiled together, and so two after a fast link.
    variants: Vec<Arc<Variant>>,
    pub fixed: FixedState,
    /// Present in a graphics pipeline library.
    library_parts: Option<vk::GraphicsPipelineLibraryFlagsEXT>,
    /// Present in a complete graphics pipeline.
    pub linkage: Option<Arc<Linkage>>,
    /// The sources of `variants`, if they are kept for link-time optimisation or to be shown.
    retained: Vec<Request>,
    /// Present in a ray-tracing pipeline.
    pub rays: Option<Box<Rays>>,
}

impl Pipeline {
    pub fn executables(&self) -> impl Iterator<Item = &Executable> {
        self.variants.iter().flat_map(|variant| &variant.executables)
    }

    /// The executables that a draw or dispatch runs. The model has no binning pass.
    pub fn stages(&self) -> impl Iterator<Item = &Executable> {
        self.executables().filter(|executable| !executable.shader.binning)
    }
}

/// A new pipeline, and how it came about.
struct Built {
    pipeline: Shared<Pipeline>,
    feedback: vk::PipelineCreationFeedback,
}

/// The code for a request, and whether the application's cache had it.
fn find_or_compile(
    device: &Device,
    cache: Option<&PipelineCache>,
    request: &Request,
    flags: Flags,
) -> Result<(Arc<Variant>, bool)> {
    let digest = request.digest(&device.shared.settings);
    if let Some(variant) = cache.and_then(|cache| cache.find(digest)) {
        return Ok((variant, true));
    }
    let variant = match device.variants.find(digest) {
        Some(variant) => variant,
        None if flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) => {
            return Err(vk::Result::PIPELINE_COMPILE_REQUIRED.into());
        }
        None => {
            host_memory::require(request.words() * COMPILER_BYTES_PER_WORD)?;
            device.variants.insert(digest, Variant::new(request.compile(&device.shared.settings)?))
        }
    };
    cache.inspect(|cache| cache.insert(digest, variant.clone()));
    Ok((variant, false))
}

fn build(device: &Device, cache: Option<&PipelineCache>, plan: Plan) -> Result<Built> {
    host_memory::check()?;
    let start = Instant::now();
    let Plan { flags, request, mut variants, mut retained, mut fixed, library_parts, rays } = plan;
    let mut feedback = FeedbackFlags::VALID;
    if let Some(request) = request {
        let (variant, was_cached) = find_or_compile(device, cache, &request, flags)?;
        if was_cached {
            feedback |= FeedbackFlags::APPLICATION_PIPELINE_CACHE_HIT;
        }
        device.shared.capture.as_ref().inspect(|capture| capture.add_variant(&variant, Some(&request)));
        variants.push(variant);
        retained.push(request);
    }
    if !flags.intersects(Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT | Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR) {
        retained = Vec::new();
    }
    variants.sort_by_key(|variant| variant.first_stage());
    fixed.set_intake(Intake::of(variants.iter().flat_map(|variant| variant.shaders())));
    fixed.check()?;
    let draws = rays.is_none()
        && !flags.contains(Flags::LIBRARY_KHR)
        && variants.first().is_none_or(|it| it.first_stage() != Some(Stage::Compute));
    let linkage = draws.then(|| variant::link(&variants)).transpose()?;
    let (pipeline, time) =
        (Obj::new(Pipeline { variants, fixed, library_parts, linkage, retained, rays }), start.elapsed());
    if pipeline.rays.as_ref().is_some_and(|rays| !rays.has_dynamic_stack) && !flags.contains(Flags::LIBRARY_KHR) {
        pipeline.check_stack(pipeline.default_stack()?)?;
    }
    log::debug!("{:?} in {time:.1?}: {feedback:?}", Vec::from_iter(pipeline.executables().map(|it| it.shader.name())));
    device.shared.capture.as_ref().inspect(|capture| capture.add_pipeline(&pipeline, &pipeline.variants));
    Ok(Built { pipeline, feedback: vk::PipelineCreationFeedback { flags: feedback, duration: time.as_nanos() as u64 } })
}

/// Builds the plans in order, or all at once where that pays. The list ends at a failure that asks for an early return.
fn build_all(device: &Device, cache: Option<&PipelineCache>, plans: Vec<(Flags, Result<Plan>)>) -> Vec<Result<Built>> {
    let stops = |flags: Flags| flags.contains(Flags::EARLY_RETURN_ON_FAILURE);
    let requests = plans.iter().filter_map(|(_, plan)| plan.as_ref().ok()?.request.as_ref());
    if plans.len() > 1
        && !plans.iter().any(|(flags, _)| stops(*flags))
        && requests.map(Request::words).sum::<usize>() >= PARALLEL_WORDS
    {
        return plans.into_par_iter().with_max_len(1).map(|(_, plan)| build(device, cache, plan?)).collect();
    }
    let mut outcomes = Vec::with_capacity(plans.len());
    for (flags, plan) in plans {
        outcomes.push(plan.and_then(|plan| build(device, cache, plan)));
        if stops(flags) && outcomes.last().is_some_and(Result::is_err) {
            break;
        }
    }
    outcomes
}

/// Each failure is reported and leaves a null handle. The call's result is the gravest.
pub fn create_pipelines<Info: vk::TaggedStructure>(
    device: &Device,
    cache: Option<&Obj<PipelineCache>>,
    infos: &[App<Info>],
    out: Outs<vk::Pipeline>,
    plan: impl Fn(&App<Info>) -> (Flags, Result<Plan>),
) -> Result<vk::Result> {
    let out = out.take(infos.len());
    out.iter_mut().for_each(|out| _ = out.write(vk::Pipeline::null()));
    host_memory::require(infos.len() * size_of::<(Result<Plan>, Result<Built>)>())?;
    let outcomes = build_all(device, cache.map(|cache| &**cache), infos.iter().map(plan).collect());
    let mut result = vk::Result::SUCCESS;
    for ((info, outcome), out) in infos.iter().zip(outcomes).zip(out) {
        let feedback = match outcome {
            Ok(Built { pipeline, feedback }) => {
                out.write(pipeline.into_handle());
                feedback
            }
            Err(error) => {
                result = if result.as_raw() < 0 { result } else { error.code };
                if !error.message.is_empty() {
                    device.shared.messengers.report("pipeline", &error);
                }
                Default::default()
            }
        };
        // The stages are compiled together, so none has figures of its own.
        info.next::<vk::PipelineCreationFeedbackCreateInfo>().inspect(|it| it.write(feedback, Default::default()));
    }
    Ok(result)
}

pub fn vkCreateComputePipelines(
    device: &Obj<Device>,
    cache: Option<&Obj<PipelineCache>>,
    _count: u32,
    infos: &[App<vk::ComputePipelineCreateInfo>],
    _: Allocator,
    out: Outs<vk::Pipeline>,
) -> Result<vk::Result> {
    create_pipelines(device, cache, infos, out, |info| (info.flags, Plan::compute(device, info)))
}

pub fn vkCreateGraphicsPipelines(
    device: &Obj<Device>,
    cache: Option<&Obj<PipelineCache>>,
    _count: u32,
    infos: &[App<vk::GraphicsPipelineCreateInfo>],
    _: Allocator,
    out: Outs<vk::Pipeline>,
) -> Result<vk::Result> {
    create_pipelines(device, cache, infos, out, |info| (info.flags, Plan::graphics(device, info)))
}

pub fn vkDestroyPipeline(_: &Obj<Device>, _: Option<Owned<Pipeline>>, _: Allocator) {}

impl From<neep_compiler::Error> for Error {
    fn from(error: neep_compiler::Error) -> Self {
        Self::invalid(error.stage().map_or_else(|| error.to_string(), |stage| format!("{}: {error}", stage.name())))
    }
}
