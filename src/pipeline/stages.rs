//! Shader modules, and the request that the stages of a pipeline make of the compiler.

use crate::device::Device;
use crate::device::digest::{Digest, digest};
use crate::device::settings::Settings;
use crate::icd::error::{Error, Result};
use crate::icd::host_memory;
use crate::icd::{Allocator, App, Obj, Out, Output, Owned, ShaderStage, Shared, Text, create, object, with_scratch};
use crate::resource::descriptor::layout::ShaderLayout;
use ash::vk;
use neep_compiler::{KeyState, Options, RayStage, Shader, Source, assign_keys};
use neep_hw::Stage;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_128;

const RAY_STAGES: [(vk::ShaderStageFlags, RayStage); 6] = [
    (vk::ShaderStageFlags::RAYGEN_KHR, RayStage::Generation),
    (vk::ShaderStageFlags::INTERSECTION_KHR, RayStage::Intersection),
    (vk::ShaderStageFlags::ANY_HIT_KHR, RayStage::AnyHit),
    (vk::ShaderStageFlags::CLOSEST_HIT_KHR, RayStage::ClosestHit),
    (vk::ShaderStageFlags::MISS_KHR, RayStage::Miss),
    (vk::ShaderStageFlags::CALLABLE_KHR, RayStage::Callable),
];

pub fn all_ray_stages() -> vk::ShaderStageFlags {
    RAY_STAGES.iter().fold(vk::ShaderStageFlags::empty(), |all, &(stage, _)| all | stage)
}

/// SPIR-V, not yet looked at.
pub struct ShaderModule {
    pub words: Box<[u32]>,
    /// The application has given only its identifier, or nothing, so its code can be found but not compiled.
    pub is_absent: bool,
    digest: Digest,
}

object!(ShaderModule = vk::ShaderModule);

#[derive(Clone)]
pub struct StageSource {
    pub stage: Stage,
    pub ray_stage: Option<RayStage>,
    pub module: Shared<ShaderModule>,
    pub entry_point: String,
    /// Ids in order, each with the bits of its value.
    pub specialization: Vec<(u32, u64)>,
}

/// All that decides the code of stages that are compiled together, on one device.
#[derive(Clone)]
pub struct Request {
    /// In pipeline order.
    pub stages: Vec<StageSource>,
    pub layout: Arc<ShaderLayout>,
    pub state: KeyState,
    pub capture_ir: bool,
}

impl ShaderModule {
    pub fn new(code: &[u8]) -> Result<Self> {
        let (words, []) = code.as_chunks() else {
            return Err(Error::invalid(format!("invalid shader: {} bytes are not whole words", code.len())));
        };
        host_memory::require(code.len())?;
        Ok(Self {
            words: words.iter().copied().map(u32::from_ne_bytes).collect(),
            is_absent: false,
            digest: xxh3_128(code),
        })
    }

    /// An identifier is the digest. One of another length names nothing.
    fn absent(identifier: &[u8]) -> Self {
        Self { words: Box::default(), is_absent: true, digest: identifier.try_into().map_or(0, Digest::from_le_bytes) }
    }
}

fn specialization(info: &App<vk::SpecializationInfo>) -> Result<Vec<(u32, u64)>> {
    let value = |entry: &App<vk::SpecializationMapEntry>| {
        let outside = || Error::invalid(format!("specialisation constant {} lies outside the data", entry.constant_id));
        let bytes = info.bytes().get(entry.offset as usize..).and_then(|rest| rest.get(..entry.size));
        let bits = bytes.ok_or_else(outside)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Ok((entry.constant_id, bits))
    };
    let mut values: Vec<_> = info.entries().iter().map(value).collect::<Result<_>>()?;
    values.sort_unstable();
    Ok(values)
}

impl StageSource {
    pub fn new(info: &ShaderStage) -> Result<Self> {
        Self::of_module(info.stage, module(info)?, info.entry_point(), info.specialization())
    }

    pub fn of_module(
        flag: vk::ShaderStageFlags,
        module: Shared<ShaderModule>,
        entry_point: Text,
        constants: Option<&App<vk::SpecializationInfo>>,
    ) -> Result<Self> {
        let ray_stage = RAY_STAGES.iter().find(|(other, _)| *other == flag).map(|&(_, stage)| stage);
        let stage = match flag {
            _ if ray_stage.is_some() => Stage::Compute,
            vk::ShaderStageFlags::VERTEX => Stage::Vertex,
            vk::ShaderStageFlags::TESSELLATION_CONTROL => Stage::TessControl,
            vk::ShaderStageFlags::TESSELLATION_EVALUATION => Stage::TessEval,
            vk::ShaderStageFlags::GEOMETRY => Stage::Geometry,
            vk::ShaderStageFlags::FRAGMENT => Stage::Fragment,
            vk::ShaderStageFlags::COMPUTE => Stage::Compute,
            other => return Err(Error::invalid(format!("the device has no {other:?} stage"))),
        };
        Ok(Self {
            stage,
            ray_stage,
            module,
            entry_point: entry_point.get().to_string_lossy().into_owned(),
            specialization: constants.map_or(Ok(Vec::new()), specialization)?,
        })
    }

    pub fn source(&self) -> Source<'_> {
        let mut source = Source::new(self.stage, &self.module.words, &self.entry_point);
        source.ray_stage = self.ray_stage;
        source.specialization = &self.specialization;
        source
    }
}

/// Whether a pipeline or one of its stages wants any robustness that the device may not have enabled.
pub fn asks_for_robustness(pipeline: &App<impl vk::TaggedStructure>, stages: &[ShaderStage]) -> bool {
    use vk::{PipelineRobustnessBufferBehaviorEXT as Buffers, PipelineRobustnessImageBehaviorEXT as Images};
    // Vertex buffers are always read within their sizes.
    let mut wishes = stages.iter().filter_map(App::next).chain(pipeline.next::<vk::PipelineRobustnessCreateInfoEXT>());
    wishes.any(|it| it.storage_buffers.max(it.uniform_buffers) > Buffers::DISABLED || it.images > Images::DISABLED)
}

/// A stage's module, which may be given by handle, in its chain, or by its identifier.
fn module(info: &ShaderStage) -> Result<Shared<ShaderModule>> {
    if let Some(module) = info.shader_module() {
        return Ok(module.share());
    }
    let Some(code) = info.next::<vk::ShaderModuleCreateInfo>() else {
        let identifier = info.next::<vk::PipelineShaderStageModuleIdentifierCreateInfoEXT>();
        return Ok(Obj::shared(ShaderModule::absent(identifier.map_or(&[], |given| given.bytes()))));
    };
    let module = Obj::shared(ShaderModule::new(code.bytes())?);
    module.set_name(info.next::<vk::DebugUtilsObjectNameInfoEXT>().and_then(|named| named.name()));
    Ok(module)
}

impl Hash for StageSource {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.stage, self.ray_stage, self.module.digest, &self.entry_point, &self.specialization).hash(hasher);
    }
}

impl Request {
    /// Its key in the caches. The variant keys follow from what is hashed here.
    pub fn digest(&self, settings: &Settings) -> Digest {
        digest(&(&self.stages, self.layout.digest, self.state, self.capture_ir, settings.debug))
    }

    pub fn words(&self) -> usize {
        self.stages.iter().map(|stage| stage.module.words.len()).sum()
    }

    /// A stage that cannot be compiled, because its module is absent.
    pub fn absent_stage(&self) -> Option<&StageSource> {
        self.stages.iter().find(|source| source.module.is_absent)
    }

    pub fn has_fragment(&self) -> bool {
        self.stages.iter().any(|source| source.stage == Stage::Fragment)
    }

    /// The stages of two libraries as one request.
    pub fn join(mut self, other: Self) -> Self {
        self.stages.extend(other.stages);
        self.stages.sort_by_key(|source| source.stage);
        self.layout = self.layout.union(&other.layout);
        self.state.unoptimized &= other.state.unoptimized;
        self.state.per_sample |= other.state.per_sample;
        self.state.robust |= other.state.robust;
        self.capture_ir |= other.capture_ir;
        self
    }

    pub fn compile(&self, settings: &Settings) -> Result<Vec<Shader>> {
        if let Some(source) = self.absent_stage() {
            return Err(Error::invalid(format!("the {} has no module", source.stage.name())));
        }
        let mut sources: Vec<Source> = self.stages.iter().map(StageSource::source).collect();
        let mut options = Options::new(settings.gpu);
        options.partial = self.state.partial;
        options.capture_ir = self.capture_ir;
        options.validate = settings.validate;
        options.debug = settings.debug;
        assign_keys(&mut sources, self.state)
            .and_then(|()| with_scratch(|| neep_compiler::compile(&sources, &self.layout.layout, &options)))
            .map_err(|error| self.blame(error))
    }

    /// Names the module of the stage that failed, or all of them.
    fn blame(&self, error: neep_compiler::Error) -> Error {
        let failed = error.stage();
        let candidates = error.source_index().map_or(&self.stages[..], |index| &self.stages[index..=index]);
        let suspects = candidates.iter().filter(|source| failed.is_none_or(|stage| stage == source.stage));
        suspects.fold(error.into(), |error: Error, source| error.about(&source.module))
    }
}

pub fn vkCreateShaderModule(
    _: &Device,
    info: &App<vk::ShaderModuleCreateInfo>,
    _: Allocator,
    out: Out<vk::ShaderModule>,
) -> Result {
    create(out, ShaderModule::new(info.bytes())?)
}

pub fn vkDestroyShaderModule(_: &Device, _: Option<Owned<ShaderModule>>, _: Allocator) {}

fn report_identifier(digest: Digest, out: &mut Output<vk::ShaderModuleIdentifierEXT>) {
    let bytes = digest.to_le_bytes();
    out.update(|out| {
        out.identifier_size = bytes.len() as u32;
        out.identifier[..bytes.len()].copy_from_slice(&bytes);
    });
}

pub fn vkGetShaderModuleIdentifierEXT(
    _: &Device,
    module: &Obj<ShaderModule>,
    out: &mut Output<vk::ShaderModuleIdentifierEXT>,
) {
    report_identifier(module.digest, out);
}

pub fn vkGetShaderModuleCreateInfoIdentifierEXT(
    _: &Device,
    info: &App<vk::ShaderModuleCreateInfo>,
    out: &mut Output<vk::ShaderModuleIdentifierEXT>,
) {
    report_identifier(xxh3_128(info.bytes()), out);
}
