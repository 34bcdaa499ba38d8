//! Creates pipelines: finds their code in a cache or compiles it, and links it.

use super::builtin::Builtins;
use super::cache::{LiveVariants, PipelineCache};
use super::capture::Capture;
use super::deferred::DeferredOperation;
use super::intake::Intake;
use super::plan::{Plan, create_flags};
use super::stages::Request;
use super::stored::Stored;
use super::variant::Variant;
use super::{Baked, Pipeline};
use crate::device::Device;
use crate::icd::error::{Error, Result};
use crate::icd::host_memory;
use crate::icd::{Allocator, App, Obj, Shared};
use ash::vk::{self, PipelineCreateFlags as Flags, PipelineCreationFeedbackFlags as FeedbackFlags};
use neep_compiler::Shader;
use rayon::prelude::*;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Instant;

/// With fewer words of SPIR-V in one call, waking other threads costs more than they save.
const PARALLEL_WORDS: usize = 4096;
/// The host memory that must be free for each word of SPIR-V. The compiler cannot report that it has run out.
const COMPILER_BYTES_PER_WORD: usize = 256;

/// What a device keeps for creating pipelines. A command that takes one is called with a `VkDevice`.
pub struct Factory {
    pub device: Arc<Device>,
    pub builtins: Arc<Builtins>,
    variants: LiveVariants,
    /// Under `neep run --profile`.
    capture: Option<Arc<Capture>>,
}

/// A new pipeline, and how it came about.
struct Built {
    pipeline: Shared<Pipeline>,
    feedback: vk::PipelineCreationFeedback,
}

impl Factory {
    pub fn new(device: Arc<Device>, capture: Option<Arc<Capture>>) -> Self {
        Self { device, builtins: Arc::default(), variants: LiveVariants::default(), capture }
    }

    fn compile(&self, request: &Request) -> Result<Vec<Shader>> {
        host_memory::require(request.words() * COMPILER_BYTES_PER_WORD)?;
        request.compile(&self.device.settings)
    }

    /// The code for a request, and whether the application's cache had it.
    fn find_or_compile(
        &self,
        cache: Option<&PipelineCache>,
        request: &Request,
        flags: Flags,
    ) -> Result<(Arc<Variant>, bool)> {
        let digest = request.digest(&self.device.settings);
        if let Some(variant) = cache.and_then(|cache| cache.find(digest)) {
            return Ok((variant, true));
        }
        let variant = match self.variants.find(digest) {
            Some(variant) => variant,
            None if flags.contains(Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED) => {
                return Err(vk::Result::PIPELINE_COMPILE_REQUIRED.into());
            }
            None => self.variants.insert(digest, Variant::new(self.compile(request)?)),
        };
        if let Some(cache) = cache {
            cache.insert(digest, variant.clone());
        }
        Ok((variant, false))
    }

    /// The code of stages that belong to no pipeline yet. `known` is code that may be theirs.
    pub(super) fn stages(&self, mut request: Request, known: Option<&Stored>) -> Result<Stored> {
        request.capture_ir |= self.capture.is_some();
        let digest = request.digest(&self.device.settings);
        let variant = match known.filter(|known| known.digest == digest) {
            Some(known) => {
                self.variants.find(digest).unwrap_or_else(|| self.variants.insert(digest, known.variant.clone()))
            }
            None => self.find_or_compile(None, &request, Flags::empty())?.0,
        };
        if let Some(capture) = &self.capture {
            capture.add_variant(&variant, &request);
        }
        Ok(Stored { digest, variant, sources: request.stages })
    }

    /// A pipeline of a plan that has all its code.
    pub(super) fn assemble(&self, plan: Plan) -> Result<Shared<Pipeline>> {
        Ok(self.build(None, plan)?.pipeline)
    }

    fn build(&self, cache: Option<&PipelineCache>, mut plan: Plan) -> Result<Built> {
        host_memory::check()?;
        let start = Instant::now();
        let mut flags = FeedbackFlags::VALID;
        if let Some(request) = plan.request.take() {
            let (variant, was_cached) = self.find_or_compile(cache, &request, plan.flags)?;
            if was_cached {
                flags |= FeedbackFlags::APPLICATION_PIPELINE_CACHE_HIT;
            }
            if let Some(capture) = &self.capture {
                capture.add_variant(&variant, &request);
            }
            plan.variants.push(variant);
            plan.retained.push(request);
        }
        let pipeline = Obj::shared(self.link(plan)?);
        let time = start.elapsed();

        log::debug!("{:?} in {time:.1?}: {flags:?}", Vec::from_iter(pipeline.executables().map(|it| it.shader.name())));
        if let Some(capture) = &self.capture {
            capture.add_pipeline(&pipeline, &pipeline.variants);
        }
        Ok(Built { pipeline, feedback: vk::PipelineCreationFeedback { flags, duration: time.as_nanos() as u64 } })
    }

    /// Makes a pipeline of a plan that has all its code, checks that the code and the state fit together, and bakes them.
    fn link(&self, plan: Plan) -> Result<Pipeline> {
        let Plan { flags, mut variants, mut retained, mut fixed, library_parts, rays, .. } = plan;
        let retains = Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT | Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        if !flags.intersects(retains) {
            retained = Vec::new();
        }
        variants.sort_by_key(|variant| variant.first_stage());
        fixed.set_intake(Intake::of(variants.iter().flat_map(|variant| variant.shaders())));
        fixed.check()?;

        let is_library = flags.contains(Flags::LIBRARY_KHR);
        let can_be_bound = !is_library && !variants.is_empty() && self.device.settings.gpu.runs();
        let baked = can_be_bound.then(|| Baked::new(&self.device, &variants, &fixed)).transpose()?;
        let has_default_stack = !is_library && rays.as_ref().is_some_and(|rays| !rays.has_dynamic_stack);
        let pipeline = Pipeline { variants, fixed, library_parts, baked, retained, rays };
        if has_default_stack {
            pipeline.check_stack(self.device.settings.gpu, pipeline.default_stack()?)?;
        }
        Ok(pipeline)
    }

    /// Builds the plans in order, or all at once where that pays. The list ends at a failure that asks for an early return.
    fn build_all(&self, cache: Option<&PipelineCache>, plans: Vec<(Flags, Result<Plan>)>) -> Vec<Result<Built>> {
        let stops = |flags: Flags| flags.contains(Flags::EARLY_RETURN_ON_FAILURE);
        let requests = plans.iter().filter_map(|(_, plan)| plan.as_ref().ok()?.request.as_ref());
        let pays_in_parallel = plans.len() > 1 && requests.map(Request::words).sum::<usize>() >= PARALLEL_WORDS;
        if pays_in_parallel && !plans.iter().any(|(flags, _)| stops(*flags)) {
            return plans.into_par_iter().with_max_len(1).map(|(_, plan)| self.build(cache, plan?)).collect();
        }
        let mut outcomes = Vec::with_capacity(plans.len());
        for (flags, plan) in plans {
            outcomes.push(plan.and_then(|plan| self.build(cache, plan)));
            if stops(flags) && outcomes.last().is_some_and(Result::is_err) {
                break;
            }
        }
        outcomes
    }

    /// Each failure is reported and leaves a null handle. The call's result is the gravest.
    fn create<Info: vk::TaggedStructure>(
        &self,
        cache: Option<&Obj<PipelineCache>>,
        infos: &[App<Info>],
        out: &mut [MaybeUninit<vk::Pipeline>],
        plan: impl Fn(&App<Info>) -> (Flags, Result<Plan>),
    ) -> Result<vk::Result> {
        out.fill(MaybeUninit::new(vk::Pipeline::null()));
        host_memory::require(infos.len() * size_of::<(Result<Plan>, Result<Built>)>())?;
        let mut plans: Vec<(Flags, Result<Plan>)> = infos.iter().map(plan).collect();
        if self.capture.is_some() {
            // A profile needs the source positions that come with the IR.
            for request in plans.iter_mut().filter_map(|(_, plan)| plan.as_mut().ok()?.request.as_mut()) {
                request.capture_ir = true;
            }
        }
        let outcomes = self.build_all(cache.map(|cache| &**cache), plans);

        let mut result = vk::Result::SUCCESS;
        for ((info, outcome), out) in infos.iter().zip(outcomes).zip(out) {
            let feedback = match outcome {
                Ok(Built { pipeline, feedback }) => {
                    out.write(pipeline.into_handle());
                    feedback
                }
                Err(error) => {
                    result = self.report_failure(result, &error);
                    Default::default()
                }
            };
            if let Some(asked) = info.next::<vk::PipelineCreationFeedbackCreateInfo>() {
                // The stages are compiled together, so none has figures of its own.
                asked.write(feedback, Default::default());
            }
        }
        Ok(result)
    }

    /// Tells the application of one pipeline's failure, and gives the graver of that and the result so far.
    fn report_failure(&self, so_far: vk::Result, error: &Error) -> vk::Result {
        if !error.message.is_empty() {
            self.device.messengers.report("pipeline", error);
        }
        let has_failed = so_far.as_raw() < 0;
        if has_failed { so_far } else { error.code }
    }
}

pub fn vkCreateComputePipelines(
    factory: &Factory,
    cache: Option<&Obj<PipelineCache>>,
    _count: u32,
    infos: &[App<vk::ComputePipelineCreateInfo>],
    _: Allocator,
    out: &mut [MaybeUninit<vk::Pipeline>],
) -> Result<vk::Result> {
    factory.create(cache, infos, out, |info| (create_flags(info, info.flags), Plan::compute(&factory.device, info)))
}

pub fn vkCreateGraphicsPipelines(
    factory: &Factory,
    cache: Option<&Obj<PipelineCache>>,
    _count: u32,
    infos: &[App<vk::GraphicsPipelineCreateInfo>],
    _: Allocator,
    out: &mut [MaybeUninit<vk::Pipeline>],
) -> Result<vk::Result> {
    factory.create(cache, infos, out, |info| (create_flags(info, info.flags), Plan::graphics(&factory.device, info)))
}

pub fn vkCreateRayTracingPipelinesKHR(
    factory: &Factory,
    deferred: Option<&Obj<DeferredOperation>>,
    cache: Option<&Obj<PipelineCache>>,
    _count: u32,
    infos: &[App<vk::RayTracingPipelineCreateInfoKHR>],
    _: Allocator,
    out: &mut [MaybeUninit<vk::Pipeline>],
) -> Result<vk::Result> {
    match factory
        .create(cache, infos, out, |info| (create_flags(info, info.flags), Plan::ray_tracing(&factory.device, info)))?
    {
        vk::Result::SUCCESS if deferred.is_some() => Ok(vk::Result::OPERATION_NOT_DEFERRED_KHR),
        result => Ok(result),
    }
}
