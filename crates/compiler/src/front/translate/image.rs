//! Instructions that pass images and samplers about, and those that use an image without a sampler.

use super::Translator;
use crate::emit::{Emitter, Num, Scalar, Values};
use crate::error::Result;
use crate::front::image::{Handle, IMAGE_LEVELS, ImageOperands, Resource, Texel};
use crate::front::pointer::{Pointer, Root};
use crate::front::reader::{Id, Instruction};
use crate::front::types::{HANDLE_SCALARS, ImageType, Kind};
use crate::front::usage::Usage;
use crate::front::values::Meaning;
use crate::ir::{Access, Atomic, Image, Number, Op, Texture, TextureForm, TextureKind, Value, Width};
use crate::layout::DescriptorKind;
use spirv::{Dim, ImageOperands as Mask};

/// What keeping a pointer to a texel costs, for the memory that it takes.
const TEXEL_STEPS: u32 = 16;
/// The bits of a storage image's depth, which for a cube array counts faces.
const DEPTH_MASK: u32 = 0x3fff;
const CUBE_FACES: u32 = 6;
/// The results of `TextureKind::Info` that count levels and samples.
const INFO_LEVELS: usize = 2;
const INFO_SAMPLES: usize = 3;

impl Translator<'_> {
    /// The descriptor whose scalars start at `first` in the pool.
    fn handle(&self, first: u32, is_non_uniform: bool) -> Handle {
        let [set, index, flags] = [0, 1, 2].map(|word| self.values.get(first + word));
        // The flags are not constant if the handle has been through a variable or a selection.
        let mut usage = self.b.as_constant(flags).map_or(Usage::UNKNOWN, |flags| Usage(flags as u8));
        if self.b.as_constant(index).is_some() {
            usage = usage.without(Usage::NON_UNIFORM);
        } else if is_non_uniform {
            usage |= Usage::NON_UNIFORM;
        }
        Handle { set, index, usage }
    }

    pub fn resource(&mut self, id: Id) -> Result<Resource> {
        let operand = self.operand(id)?;
        let is_non_uniform = self.module.is_non_uniform(id);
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

    /// `OpSampledImage`: the image's handle, and then the sampler's.
    pub fn combine(&mut self, inst: Instruction<'_>) -> Result<()> {
        let image = self.copy_of(inst.word(3)?)?;
        let sampler = self.copy_of(inst.word(4)?)?;
        let suits = matches!((self.types[image.ty].kind, self.types[sampler.ty].kind), (Kind::Image(_), Kind::Sampler));
        let (Meaning::Values(image), Meaning::Values(sampler), true) = (image.meaning, sampler.meaning, suits) else {
            return Err(invalid!("the operands are not an image and a sampler"));
        };
        let mut handles = Values::from_slice(self.values.run(image, HANDLE_SCALARS));
        handles.extend_from_slice(self.values.run(sampler, HANDLE_SCALARS));
        self.define(inst, &handles)
    }

    /// `OpImage`. The image's handle is the start of the sampled image's.
    pub fn separate(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.result_type(inst)?;
        let copy = self.copy_of(inst.word(3)?)?;
        let suits = matches!((self.types[ty].kind, self.types[copy.ty].kind), (Kind::Image(_), Kind::SampledImage(_)));
        ensure!(suits, "the result is not the image of a sampled image");
        self.values.define(inst.word(2)?, ty, copy.meaning)
    }

    /// Runs a texture operation, in whichever sets its descriptors are. `s1` and `s2` are its two vector operands.
    pub fn texture(&mut self, resource: Resource, op: Texture, width: Width, s1: &[Value], s2: &[Value]) -> Values {
        use DescriptorKind::{CombinedImageSampler, Sampler};
        let Resource { image, sampler, .. } = resource;
        let access = resource.texture_access();
        let indices = [image.index, sampler.map_or(Value::ZERO, |sampler| sampler.index)];
        let image_sets =
            self.sets_holding(image.set, |kind| matches!(kind, DescriptorKind::Texture | CombinedImageSampler));
        // A sampler that is known to be in the image's set needs no choice of its own.
        let sampler_sets = sampler
            .filter(|sampler| sampler.set != image.set)
            .map(|sampler| self.sets_holding(sampler.set, |kind| matches!(kind, Sampler | CombinedImageSampler)));
        self.b.in_set(image_sets, &mut |b, texture_set| {
            let mut run = |b: &mut Emitter, sampler_set: u8| {
                let op = Texture { texture_set, sampler_set, access, ..op };
                Values::from_slice(&b.texture(op, width, indices, s1, s2))
            };
            match sampler_sets {
                Some(sets) => b.in_set(sets, &mut run),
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
        rest: &[Value],
        make: &dyn Fn(Image) -> Op,
    ) -> Values {
        let Resource { ty, image, .. } = resource;
        // The level is added to the descriptor's index.
        let access = image.usage.access().with(Access::NON_UNIFORM, !self.b.is_uniform(level));
        let args: Values = [image.index, level].iter().chain(rest).copied().collect();
        let sets = self.sets_holding(image.set, |kind| kind == DescriptorKind::StorageImage);
        self.b.in_set(sets, &mut |b, set| {
            let op = make(Image { set, access, coordinates: ty.storage_coordinates() as u8, number });
            let first = b.apply(op, Width::Full, 0, &args);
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
        if self.info.key().robust {
            return Ok(ir!(self.b, umin(level.low, int(IMAGE_LEVELS - 1))));
        }
        Ok(level.low)
    }

    /// Whether a storage image can be read through the texture cache, which is faster but does not see stores.
    fn can_fetch(&self, Resource { ty, image, .. }: Resource, level: Value) -> bool {
        image.usage.access().has(Access::READ_ONLY)
            && matches!(ty.dim, Dim::Dim2D | Dim::Dim3D)
            && level == Value::ZERO
            && self.b.as_constant(image.set).is_some()
    }

    pub fn read_image(&mut self, inst: Instruction<'_>, is_sparse: bool) -> Result<()> {
        let mut resource = self.bare_image(inst.word(3)?)?;
        let operands = ImageOperands::at(inst, 5);
        if resource.ty.dim == Dim::DimSubpassData {
            return self.fetch(inst, is_sparse);
        }
        resource.image.usage |= operands.usage();
        let coordinates = self.storage_texel(resource, inst.word(4)?)?;
        let level = self.storage_level(resource.image, operands)?;
        let (scalar, count) = self.texel_shape(inst, is_sparse)?;
        let texel_number = resource.ty.number(operands.mask);
        self.allow_relaxing(inst);
        let mut texel = if self.can_fetch(resource, level) {
            self.texture(
                resource,
                resource.ty.operation(TextureKind::Fetch, texel_number),
                Width::Full,
                &coordinates,
                &[],
            )
        } else {
            self.storage(resource, level, texel_number, &coordinates, &Op::ImageLoad)
        };
        let number = if scalar.is_float() { Number::Float } else { Number::Unsigned };
        texel.truncate(count);
        for component in &mut texel {
            *component = self.b.resize(*component, number, scalar.width());
        }
        self.define_texel(inst, is_sparse, &texel)
    }

    pub fn write_image(&mut self, inst: Instruction<'_>) -> Result<()> {
        let mut resource = self.bare_image(inst.word(1)?)?;
        let operands = ImageOperands::at(inst, 4);
        resource.image.usage |= operands.usage();
        let mut rest = self.storage_texel(resource, inst.word(2)?)?;
        let level = self.storage_level(resource.image, operands)?;
        let number = resource.ty.number(operands.mask);
        let texel = self.words(inst.word(3)?, number)?;
        rest.extend(texel.into_iter().take(resource.ty.channels.into()));
        self.storage(resource, level, number, &rest, &Op::ImageStore);
        Ok(())
    }

    pub fn texel_pointer(&mut self, inst: Instruction<'_>) -> Result<()> {
        let ty = self.result_type(inst)?;
        let image = self.pointer(inst.word(3)?)?;
        let first = self.values.mark() as u32;
        let (Kind::Pointer { pointee: Some(pointee), .. }, Kind::Image(image_type)) =
            (self.types[ty].kind, self.types[image.ty].kind)
        else {
            return Err(invalid!("the operand does not point to an image, or the result to a texel"));
        };
        self.load(image)?;
        self.spend(TEXEL_STEPS)?;
        let resource = Resource { ty: image_type, image: self.handle(first, false), sampler: None };
        let coordinates = self.storage_texel(resource, inst.word(4)?)?;
        let texel = self.values.add_texel(Texel { resource, coordinates });
        self.define_pointer(inst.word(2)?, ty, Pointer::new(Root::Texel(texel), pointee))
    }

    /// Adds the texel's old value to the pool. Without an `atomic`, it loads, or stores any `data`.
    pub fn texel_atomic(&mut self, texel: u32, usage: Usage, atomic: Option<Atomic>, data: &[Value]) {
        let Texel { mut resource, coordinates: mut rest } = self.values.texel(texel).clone();
        resource.image.usage |= usage;
        rest.extend_from_slice(data);
        let make = |image: Image| match atomic {
            Some(atomic) => Op::ImageAtomic(image, atomic),
            None if data.is_empty() => Op::ImageLoad(image),
            None => Op::ImageStore(image),
        };
        let old = self.storage(resource, Value::ZERO, resource.ty.number(Mask::NONE), &rest, &make);
        if let Some(&old) = old.first() {
            self.values.push(old);
        }
    }

    /// `OpImageFetch`, and `OpImageRead` of an input attachment.
    pub fn fetch(&mut self, inst: Instruction<'_>, is_sparse: bool) -> Result<()> {
        let resource = self.bare_image(inst.word(3)?)?;
        let operands = ImageOperands::at(inst, 5);
        let ty = resource.ty;
        ensure!(ty.dim != Dim::DimCube, "a cube has no texels to fetch");
        let mut op = ty.operation(TextureKind::Fetch, ty.number(operands.mask));
        if ty.dim == Dim::DimSubpassData {
            op.form |= TextureForm::ARRAY;
        }
        let mut coordinates = self.fetch_coordinates(ty, inst.word(4)?, operands)?;

        let level = operands.get(Mask::LOD)?.map(|id| self.integer(id, Number::Signed)).transpose()?;
        let mut level = level.filter(|&level| level != Value::ZERO);
        if let Some(sample) = operands.get(Mask::SAMPLE)? {
            op.kind = TextureKind::FetchSample;
            level = None;
            coordinates.push(self.integer(sample, Number::Signed)?);
        } else if level.is_some() {
            op.kind = TextureKind::FetchLod;
        }

        let (scalar, count) = self.texel_shape(inst, is_sparse)?;
        self.allow_relaxing(inst);
        let mut texel = self.texture(resource, op, scalar.width(), &coordinates, level.as_slice());
        texel.truncate(count);
        self.define_texel(inst, is_sparse, &texel)
    }

    /// The coordinates of a fetch, with any offset added, and then the layer.
    fn fetch_coordinates(&mut self, ty: ImageType, id: Id, operands: ImageOperands<'_>) -> Result<Values> {
        let axes = ty.axes();
        let mut coordinates = self.leading(id, Number::Signed, axes + usize::from(ty.arrayed))?;
        let mut offsets = match operands.offset()? {
            Some(id) => self.leading(id, Number::Signed, axes)?,
            None => Values::new(),
        };
        // An input attachment's coordinates are relative to the fragment.
        if ty.dim == Dim::DimSubpassData {
            let [x, y, layer] = self.attachment_texel()?;
            offsets = Values::from_slice(&[x, y]);
            coordinates.truncate(2);
            coordinates.push(layer);
        }
        for (coordinate, offset) in coordinates.iter_mut().zip(offsets) {
            *coordinate = self.b.iadd(*coordinate, offset);
        }
        // A 1D image is a 2D one of a single row.
        if axes == 1 {
            coordinates.insert(1, Value::ZERO);
        }
        Ok(coordinates)
    }

    /// The size of a level, and then the layers.
    pub fn texture_size(&mut self, resource: Resource, level: Value) -> Values {
        let op = resource.ty.operation(TextureKind::Size, Number::Signed);
        self.texture(Resource { sampler: None, ..resource }, op, Width::Full, &[level], &[])
    }

    /// The size of a storage image, and then its layers.
    fn storage_size(&mut self, resource: Resource) -> Values {
        let mut sizes = self.storage(resource, Value::ZERO, Number::Unsigned, &[], &Op::ImageSize);
        let mut layers = sizes.last().copied().unwrap_or(Value::ZERO);
        if resource.ty.dim == Dim::DimCube {
            layers = ir!(self.b, binary(Op::UDiv, and_imm(layers, DEPTH_MASK), int(CUBE_FACES)));
        }
        sizes.push(layers);
        sizes
    }

    pub fn query_size(&mut self, inst: Instruction<'_>) -> Result<()> {
        let resource = self.bare_image(inst.word(3)?)?;
        let level = inst.optional(4).map_or(Ok(Value::ZERO), |id| self.integer(id, Number::Signed))?;
        let ty = resource.ty;
        let mut sizes = if ty.storage {
            self.storage_size(resource)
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
        let op = resource.ty.operation(TextureKind::Info, Number::Signed);
        let info = self.texture(resource, op, Width::Full, &[], &[]);
        let count = info.get(if of_samples { INFO_SAMPLES } else { INFO_LEVELS }).copied();
        self.define_counts(inst, count.as_slice())
    }

    /// Defines a result of integers of any size from 32-bit ones.
    fn define_counts(&mut self, inst: Instruction<'_>, counts: &[Value]) -> Result<()> {
        let scalar = self.result_scalar(inst)?;
        let first = self.values.mark();
        for &count in counts {
            self.values.push_num(self.b.extend(Num::word(count), Number::Unsigned, scalar));
        }
        self.define_from(inst, first)
    }
}
