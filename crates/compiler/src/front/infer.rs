//! Makes up a pipeline layout from what modules declare, for callers that have none.

use super::entry::Entry;
use super::globals::BindingPoint;
use super::image::IMAGE_LEVELS;
use super::limits;
use super::module::Module;
use super::reach::used_variables;
use super::reader::Instruction;
use super::types::STORAGE_IMAGE;
use crate::error::{Error, Result};
use crate::layout::{Binding, DescriptorKind, Layout};
use crate::request::Source;
use neep_hw::gpu::GPUS;
use spirv::{Capability, Decoration, Dim, Op, StorageClass};
use std::collections::BTreeMap;

/// The elements that an inferred layout gives an array of descriptors whose length the module leaves open.
const OPEN_ARRAY_LENGTH: u32 = 1024;

/// A layout with every descriptor that these modules declare, packed in binding order as the driver packs them.
pub fn infer_layout(modules: &[&[u32]]) -> std::result::Result<Layout, Error> {
    let mut descriptors = Descriptors::default();
    for words in modules {
        let module = Module::scan(words)?;
        descriptors.add_variables(&module, module.declared().filter(|inst| inst.is(Op::Variable)))?;
    }
    Ok(descriptors.pack())
}

/// As [`infer_layout`], but with only the descriptors that these entry points use. It is an error if two of them need
/// different things of one descriptor.
pub fn infer_pipeline_layout(sources: &[Source<'_>]) -> std::result::Result<Layout, Error> {
    let mut all = Descriptors::default();
    for (index, source) in sources.iter().enumerate() {
        let blame = |error: Error| match source.ray_stage {
            Some(_) => error.in_source(index),
            None => error.in_stage(source.stage),
        };
        Descriptors::used_by(source).and_then(|own| all.add_stage(own)).map_err(blame)?;
    }
    Ok(all.pack())
}

/// The bindings of a layout, before they have places.
#[derive(Default)]
struct Descriptors {
    /// By set and binding number.
    bindings: BTreeMap<(u32, u32), Binding>,
    has_image_levels: bool,
}

impl Descriptors {
    fn used_by(source: &Source<'_>) -> Result<Self> {
        let module = Module::scan(source.words)?;
        let entry = Entry::find(&module, source)?;
        let mut descriptors = Self::default();
        descriptors.add_variables(&module, used_variables(&module, entry.function)?)?;
        Ok(descriptors)
    }

    fn add_variables<'a>(
        &mut self,
        module: &Module<'a>,
        variables: impl IntoIterator<Item = Instruction<'a>>,
    ) -> Result<()> {
        self.has_image_levels |= module.has_capability(Capability::ImageReadWriteLodAMD);
        for variable in variables {
            if let Some(binding) = declared_binding(module, variable).map_err(|error| variable.blame(error))? {
                self.add(binding);
            }
        }
        Ok(())
    }

    fn add_stage(&mut self, stage: Descriptors) -> Result<()> {
        self.has_image_levels |= stage.has_image_levels;
        for (point, new) in stage.bindings {
            // Stages may take different elements of a heap.
            if let Some(old) = self.bindings.get(&point).filter(|old| old.count == 1 && new.count == 1) {
                ensure!(
                    common_kind(old.kind, new.kind).is_some(),
                    "binding {} of set {} is a {:?} here, but a {:?} in another stage",
                    new.binding,
                    new.set,
                    new.kind,
                    old.kind
                );
            }
            self.add(new);
        }
        Ok(())
    }

    fn add(&mut self, new: Binding) {
        let binding = self.bindings.entry((new.set, new.binding)).or_insert(new);
        binding.count = binding.count.max(new.count);
        binding.kind = common_kind(binding.kind, new.kind).unwrap_or(DescriptorKind::Mutable);
    }

    fn pack(self) -> Layout {
        let mut bindings: Vec<Binding> = self.bindings.into_values().collect();
        let mut set_sizes = vec![0u32; most_sets() as usize];
        for binding in &mut bindings {
            binding.stride = match binding.kind {
                DescriptorKind::CombinedImageSampler => 2,
                DescriptorKind::StorageImage if self.has_image_levels => IMAGE_LEVELS,
                _ => 1,
            };
            let set_size = &mut set_sizes[binding.set as usize];
            binding.base = *set_size;
            *set_size = binding.base.saturating_add(binding.count.saturating_mul(binding.stride));
        }
        Layout::new(bindings)
    }
}

/// The kind that serves two variables on one binding.
/// HLSL puts a texture and its sampler there, to mean a combined one.
fn common_kind(first: DescriptorKind, second: DescriptorKind) -> Option<DescriptorKind> {
    use DescriptorKind::{CombinedImageSampler, Mutable, Sampler, Texture};
    match (first, second) {
        _ if first == second => Some(first),
        (Mutable, _) | (_, Mutable) => Some(Mutable),
        (Texture | Sampler | CombinedImageSampler, Texture | Sampler | CombinedImageSampler) => {
            Some(CombinedImageSampler)
        }
        _ => None,
    }
}

fn declared_binding(module: &Module<'_>, variable: Instruction<'_>) -> Result<Option<Binding>> {
    let id = variable.word(2)?;
    let Some(BindingPoint { set, binding }) = BindingPoint::of(module, id) else { return Ok(None) };
    if set >= most_sets() {
        return Err(over_limit!("descriptor set {set} is past the GPU's {}", most_sets()));
    }
    let pointer = module.declaration(variable.word(1)?)?;
    let (element, count) = strip_arrays(module, module.declaration(pointer.word(3)?)?)?;
    let kind = descriptor_kind(module, variable, element)?;
    Ok(Some(Binding { set, binding, kind, count, hardware_set: set as u8, base: 0, stride: 1, partially_bound: false }))
}

/// What is left of a type without its arrays, and how many of those it holds.
fn strip_arrays<'a>(module: &Module<'a>, mut ty: Instruction<'a>) -> Result<(Instruction<'a>, u32)> {
    let mut count = 1u32;
    for _ in 0..limits::TYPE_DEPTH {
        let constant = match ty.op() {
            Some(Op::TypeArray) => Some(module.declaration(ty.word(3)?)?),
            Some(Op::TypeRuntimeArray) => None,
            _ => break,
        };
        // A length that is computed is only known after specialisation.
        let literal = constant.filter(|it| !it.is(Op::SpecConstantOp)).and_then(|it| it.optional(3));
        count = count.saturating_mul(literal.unwrap_or(OPEN_ARRAY_LENGTH));
        ty = module.declaration(ty.word(2)?)?;
    }
    Ok((ty, count))
}

fn descriptor_kind(module: &Module<'_>, variable: Instruction<'_>, ty: Instruction<'_>) -> Result<DescriptorKind> {
    Ok(match ty.op() {
        Some(Op::TypeSampler) => DescriptorKind::Sampler,
        Some(Op::TypeSampledImage) if module.declaration(ty.word(2)?)?.word(3)? == Dim::DimBuffer as u32 => {
            DescriptorKind::Texture
        }
        Some(Op::TypeSampledImage) => DescriptorKind::CombinedImageSampler,
        Some(Op::TypeImage) if ty.word(7)? == STORAGE_IMAGE && ty.word(3)? != Dim::DimSubpassData as u32 => {
            DescriptorKind::StorageImage
        }
        Some(Op::TypeImage) => DescriptorKind::Texture,
        Some(Op::TypeAccelerationStructureKHR) => DescriptorKind::AccelerationStructure,
        _ if variable.word(3)? == StorageClass::StorageBuffer as u32 => DescriptorKind::StorageBuffer,
        _ if module.has(ty.word(1)?, Decoration::BufferBlock) => DescriptorKind::StorageBuffer,
        _ => DescriptorKind::UniformBuffer,
    })
}

/// A layout is inferred for no GPU in particular, so it may have as many sets as any GPU has.
fn most_sets() -> u32 {
    GPUS.iter().map(|gpu| gpu.limits.descriptor_sets).max().unwrap_or(0)
}
