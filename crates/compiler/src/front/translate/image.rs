//! Instructions that pass images and samplers about, and those that use an image without a sampler.

use super::Translator;
use crate::emit::{Emitter, Num, Scalar, Values};
use crate::error::Result;
use crate::front::image::{Handle, ImageOperands, Resource, Texel};
use crate::front::pointer::{Pointer, Root};
use crate::front::reader::{Id, Instruction};
use crate::front::types::{HANDLE_SCALARS, Kind};
use crate::front::usage::Usage;
use crate::front::values::Meaning;
use crate::ir::{Access, Atomic, Image, Number, Op, Texture, TextureKind, Value, Width};
use crate::layout::DescriptorKind;
use spirv::{Dim, ImageOperands as Mask};

/// The last level that a storage image may have a descriptor for.
const LAST_LEVEL: u32 = 14;

impl Translator<'_> {
    fn handle(&self, first: u32, is_non_uniform: bool) -> Handle {
        let [set, index, flags] = [0, 1, 2].map(|word| self.values.get(first + word));
        let usage = self
            .b
            .as_constant(flags)
            .map_or(Usage::UNKNOWN, |flags| Usage(flags as u8))
            .with(Usage::NON_UNIFORM, is_non_uniform);
        Handle {
            set,
            index,
            usage: if self.b.as_constant(index).is_some() { usage.without(Usage::NON_UNIFORM) } else { usage },
        }
    }

    pub fn resource(&mut self, id: Id) -> Result<Resource> {
        let (operand, is_non_uniform) = (self.operand(id)?, self.module.is_non_uniform(id));
        let (ty, sampler) = match self.types[operand.ty].kind {
            Kind::Image(ty) => (ty, None),
            Kind::SampledImage(ty) => (ty, Some(self.handle(operand.first + HANDLE_SCALARS, is_non_uniform))),
            _ => return Err(invalid!("%{id} is not an image")),
        };
        Ok(Resource { ty, image: self.handle(operand.first, is_non_uniform), sampler })
    }

    /// The image in an operand, without any sampler.
    pub fn bare_image(&mut self, id: Id) -> Result<Resource> {
        self.resource(id).map(|resource| Resource { sampler: None, ..resource })
    }

    pub fn combine(&mut self, inst: Instruction<'_>) -> Result<()> {
        let mut handles = Values::new();
        for at in [3, 4] {
            let copy = self.copy_of(inst.word(at)?)?;
            match (copy.meaning, at, self.types[copy.ty].kind) {
                (Meaning::Values(first), 3, Kind::Image(_)) | (Meaning::Values(first), 4, Kind::Sampler) => {
                    handles.extend_from_slice(self.values.run(first, HANDLE_SCALARS));
                }
                _ => return Err(invalid!("the operands are not an image and a sampler")),
            }
        }
        self.define(inst, &handles)
    }

    pub fn separate(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (ty, copy) = (self.result_type(inst)?, self.copy_of(inst.word(3)?)?);
        let suits = matches!((self.types[ty].kind, self.types[copy.ty].kind), (Kind::Image(_), Kind::SampledImage(_)));
        ensure!(suits, "the result is not the image of a sampled image");
        self.values.define(inst.word(2)?, ty, copy.meaning)
    }

    /// Runs a texture operation, in whichever sets its descriptors are.
    pub fn texture(&mut self, resource: Resource, op: Texture, width: Width, s1: &[Value], s2: &[Value]) -> Values {
        let (image, sampler) = (resource.image, resource.sampler);
        let usage = sampler.map_or(image.usage, |sampler| {
            Usage(image.usage.0 & sampler.usage.0)
                .with(Usage::NON_UNIFORM, (image.usage | sampler.usage).has(Usage::NON_UNIFORM))
        });
        let access = Access::READ_ONLY
            .with(Access::NON_UNIFORM, usage.has(Usage::NON_UNIFORM))
            .with(Access::SPECULATABLE, usage.has(Usage::BOUND));
        let indices = [image.index, sampler.map_or(Value::ZERO, |sampler| sampler.index)];
        let image_sets = self.sets_holding(image.set, |kind| {
            matches!(kind, DescriptorKind::Texture | DescriptorKind::CombinedImageSampler)
        });
        let apart = sampler.filter(|sampler| sampler.set != image.set).map(|sampler| {
            (
                sampler.set,
                self.sets_holding(sampler.set, |kind| {
                    matches!(kind, DescriptorKind::Sampler | DescriptorKind::CombinedImageSampler)
                }),
            )
        });
        self.b.in_set(image.set, image_sets, &mut |b, texture_set| {
            let mut run = |b: &mut Emitter, sampler_set: u8| {
                Values::from_slice(&b.texture(
                    Texture { texture_set, sampler_set, access, ..op },
                    width,
                    indices,
                    s1,
                    s2,
                ))
            };
            match apart {
                Some((set, candidates)) => b.in_set(set, candidates, &mut run),
                None => run(b, texture_set),
            }
        })
    }

    /// Runs an operation on a storage image. `rest` is its arguments after the level.
    fn storage(
        &mut self,
        resource: Resource,
        level: Value,
        number: Number,
        width: Width,
        rest: &[Value],
        make: &dyn Fn(Image) -> Op,
    ) -> Values {
        let Resource { ty, image, .. } = resource;
        let access = image.usage.access().with(Access::NON_UNIFORM, !self.b.is_uniform(level));
        let args: Values = [image.index, level].iter().chain(rest).copied().collect();
        let candidates = self.sets_holding(image.set, |kind| kind == DescriptorKind::StorageImage);
        self.b.in_set(image.set, candidates, &mut |b, set| {
            let op = make(Image { set, access, coordinates: ty.storage_coordinates() as u8, number });
            let first = b.apply(op, width, 0, &args);
            (0..op.results()).map(|part| first.part(part)).collect()
        })
    }

    /// What the texels of a result are made of, and how many are wanted. A sparse result has them as its second member.
    pub fn texel_shape(&self, inst: Instruction<'_>, is_sparse: bool) -> Result<(Scalar, usize)> {
        let whole = self.result_type(inst)?;
        let ty = &self.types[if is_sparse { self.types.part(whole, 1)?.0 } else { whole }];
        match ty.scalar {
            Some(Scalar::Int64) => Err(unsupported!("images of 64-bit integers")),
            Some(scalar) if ty.scalars <= 4 && !matches!(scalar, Scalar::Bool | Scalar::Int8) => {
                Ok((scalar, ty.scalars as usize))
            }
            _ => Err(invalid!("the result is not a texel")),
        }
    }

    /// No image is sparse, so every texel is resident and the code is 0.
    pub fn define_texel(&mut self, inst: Instruction<'_>, is_sparse: bool, texel: &[Value]) -> Result<()> {
        let first = self.values.mark();
        if is_sparse {
            self.values.push(Value::ZERO);
        }
        self.values.extend(texel);
        self.define_from(inst, first)
    }

    /// The first `count` components of an operand, in 32 bits.
    pub fn leading(&mut self, id: Id, number: Number, count: usize) -> Result<Values> {
        let mut words = self.words(id, number)?;
        ensure!(words.len() >= count, "%{id} has fewer than {count} components");
        words.truncate(count);
        Ok(words)
    }

    fn storage_texel(&mut self, resource: Resource, coordinate: Id) -> Result<Values> {
        ensure!(resource.ty.storage, "the image is not a storage image");
        if resource.ty.multisampled {
            return Err(unsupported!("multisampled storage images"));
        }
        self.leading(coordinate, Number::Signed, resource.ty.storage_coordinates())
    }

    fn storage_level(&mut self, image: Handle, operands: ImageOperands<'_>) -> Result<Value> {
        let Some(id) = operands.get(Mask::LOD)? else { return Ok(Value::ZERO) };
        let level = self.scalar(id)?;
        ensure!(level.scalar == Scalar::Int32, "the level of detail is not a 32-bit integer");
        if level.low != Value::ZERO && !image.usage.has(Usage::LEVELS) {
            return Err(invalid!(
                "a level of a storage image is chosen, which needs VK_AMD_shader_image_load_store_lod"
            ));
        }
        Ok(if self.info.key().robust { ir!(self.b, umin(level.low, int(LAST_LEVEL))) } else { level.low })
    }

    pub fn read_image(&mut self, inst: Instruction<'_>, is_sparse: bool) -> Result<()> {
        let (mut resource, operands) = (self.bare_image(inst.word(3)?)?, ImageOperands::at(inst, 5));
        if resource.ty.dim == Dim::DimSubpassData {
            return self.fetch(inst, is_sparse);
        }
        resource.image.usage = resource.image.usage | operands.usage();
        let (coordinates, level) =
            (self.storage_texel(resource, inst.word(4)?)?, self.storage_level(resource.image, operands)?);
        let (scalar, count) = self.texel_shape(inst, is_sparse)?;
        let texel =
            self.storage(resource, level, resource.ty.number(operands.mask), Width::Full, &coordinates, &Op::ImageLoad);
        let number = if scalar.is_float() { Number::Float } else { Number::Unsigned };
        let texel: Values =
            texel.iter().take(count).map(|&component| self.b.resize(component, number, scalar.width())).collect();
        self.define_texel(inst, is_sparse, &texel)
    }

    pub fn write_image(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (mut resource, operands) = (self.bare_image(inst.word(1)?)?, ImageOperands::at(inst, 4));
        resource.image.usage = resource.image.usage | operands.usage();
        let (mut rest, level) =
            (self.storage_texel(resource, inst.word(2)?)?, self.storage_level(resource.image, operands)?);
        let number = resource.ty.number(operands.mask);
        rest.extend(self.words(inst.word(3)?, number)?.into_iter().take(resource.ty.channels.into()));
        self.storage(resource, level, number, Width::Full, &rest, &Op::ImageStore);
        Ok(())
    }

    pub fn texel_pointer(&mut self, inst: Instruction<'_>) -> Result<()> {
        let (ty, image, first) = (self.result_type(inst)?, self.pointer(inst.word(3)?)?, self.values.mark() as u32);
        let (Kind::Pointer { pointee: Some(pointee), .. }, Kind::Image(image_type)) =
            (self.types[ty].kind, self.types[image.ty].kind)
        else {
            return Err(invalid!("the operand does not point to an image, or the result to a texel"));
        };
        self.load(image)?;
        self.spend(16)?;
        let resource = Resource { ty: image_type, image: self.handle(first, false), sampler: None };
        let coordinates = self.storage_texel(resource, inst.word(4)?)?;
        let texel = self.values.add_texel(Texel { resource, coordinates });
        self.define_pointer(inst.word(2)?, ty, Pointer::new(Root::Texel(texel), pointee))
    }

    /// Adds the texel's old value to the pool. Without an `atomic`, it loads, or stores any `data`.
    pub fn texel_atomic(&mut self, texel: u32, usage: Usage, atomic: Option<Atomic>, data: &[Value]) {
        let Texel { mut resource, coordinates: mut rest } = self.values.texel(texel).clone();
        resource.image.usage = resource.image.usage | usage;
        rest.extend_from_slice(data);
        let make = |image: Image| match atomic {
            Some(atomic) => Op::ImageAtomic(image, atomic),
            None if data.is_empty() => Op::ImageLoad(image),
            None => Op::ImageStore(image),
        };
        let old = self.storage(resource, Value::ZERO, resource.ty.number(Mask::NONE), Width::Full, &rest, &make);
        if let Some(&old) = old.first() {
            self.values.push(old);
        }
    }

    /// `OpImageFetch`, and `OpImageRead` of an input attachment.
    pub fn fetch(&mut self, inst: Instruction<'_>, is_sparse: bool) -> Result<()> {
        let (resource, operands) = (self.bare_image(inst.word(3)?)?, ImageOperands::at(inst, 5));
        let (ty, axes) = (resource.ty, resource.ty.axes());
        ensure!(ty.dim != Dim::DimCube, "a cube has no texels to fetch");
        let mut op = ty.operation(TextureKind::Fetch, ty.number(operands.mask));
        let mut s1 = self.leading(inst.word(4)?, Number::Signed, axes + usize::from(ty.arrayed))?;
        let mut offset = operands.offset()?.map(|id| self.leading(id, Number::Signed, axes)).transpose()?;
        if ty.dim == Dim::DimSubpassData {
            let [x, y, layer] = self.attachment_texel()?;
            (offset, op.array) = (Some(Values::from_slice(&[x, y])), true);
            s1.truncate(2);
            s1.push(layer);
        }
        s1.iter_mut()
            .zip(offset.into_iter().flatten())
            .for_each(|(place, offset)| *place = self.b.iadd(*place, offset));
        if axes == 1 {
            s1.insert(1, Value::ZERO);
        }
        let mut level = operands
            .get(Mask::LOD)?
            .map(|id| self.integer(id, Number::Signed))
            .transpose()?
            .filter(|&level| level != Value::ZERO);
        if let Some(sample) = operands.get(Mask::SAMPLE)? {
            (op.kind, level) = (TextureKind::FetchSample, None);
            s1.push(self.integer(sample, Number::Signed)?);
        } else if level.is_some() {
            op.kind = TextureKind::FetchLod;
        }
        let (scalar, count) = self.texel_shape(inst, is_sparse)?;
        let texel = self.texture(resource, op, scalar.width(), &s1, level.as_slice());
        self.define_texel(inst, is_sparse, &texel[..count.min(texel.len())])
    }

    /// The size of a level, and then the layers.
    pub fn texture_size(&mut self, resource: Resource, level: Value) -> Values {
        let op = resource.ty.operation(TextureKind::Size, Number::Signed);
        self.texture(Resource { sampler: None, ..resource }, op, Width::Full, &[level], &[])
    }

    pub fn query_size(&mut self, inst: Instruction<'_>) -> Result<()> {
        let resource = self.bare_image(inst.word(3)?)?;
        let level = inst.optional(4).map_or(Ok(Value::ZERO), |id| self.integer(id, Number::Signed))?;
        let ty = resource.ty;
        let mut sizes = if ty.storage {
            let mut sizes = self.storage(resource, Value::ZERO, Number::Unsigned, Width::Full, &[], &Op::ImageSize);
            let slices = sizes.last().copied().unwrap_or(Value::ZERO);
            sizes.push(if ty.dim == Dim::DimCube {
                ir!(self.b, binary(Op::UDiv, and_imm(slices, 0x3fff), int(6)))
            } else {
                slices
            });
            sizes
        } else if ty.dim == Dim::DimBuffer {
            self.texture(resource, ty.operation(TextureKind::BufferSize, Number::Signed), Width::Full, &[], &[])
        } else {
            self.texture_size(resource, level)
        };
        let layers = sizes.pop().filter(|_| ty.arrayed);
        sizes.truncate(if ty.dim == Dim::DimCube { 2 } else { ty.axes() });
        sizes.extend(layers);
        self.define_counts(inst, &sizes)
    }

    pub fn query_count(&mut self, inst: Instruction<'_>, of_samples: bool) -> Result<()> {
        let resource = self.bare_image(inst.word(3)?)?;
        let info =
            self.texture(resource, resource.ty.operation(TextureKind::Info, Number::Signed), Width::Full, &[], &[]);
        self.define_counts(inst, info.get(2 + usize::from(of_samples)).copied().as_slice())
    }

    fn define_counts(&mut self, inst: Instruction<'_>, counts: &[Value]) -> Result<()> {
        let scalar = self.result_shape(inst)?.0;
        let counts: Values = counts
            .iter()
            .flat_map(|&count| self.b.extend(Num::word(count), Number::Unsigned, scalar).parts())
            .collect();
        self.define(inst, &counts)
    }
}
