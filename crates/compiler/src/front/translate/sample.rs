//! Sampling and gathering.

use super::Translator;
use crate::emit::Values;
use crate::error::Result;
use crate::front::image::{ImageOperands, Resource};
use crate::front::reader::{Id, Instruction};
use crate::ir::{Number, Rounding, Texture, TextureKind, Value, Width};
use neep_hw::Stage;
use spirv::{Dim, ImageOperands as Mask, Op};

const GATHERS: [TextureKind; 4] =
    [TextureKind::GatherR, TextureKind::GatherG, TextureKind::GatherB, TextureKind::GatherA];

/// What an opcode says of a sample.
#[derive(Clone, Copy)]
struct Form {
    is_sparse: bool,
    compares: bool,
    projects: bool,
    gathers: bool,
}

impl Form {
    /// The plain and the sparse opcodes have one order: implicit and explicit, then with a reference, then projected.
    fn of(op: Op) -> Self {
        let is_sparse = op as u32 >= Op::ImageSparseSampleImplicitLod as u32;
        let index =
            op as u32 - if is_sparse { Op::ImageSparseSampleImplicitLod } else { Op::ImageSampleImplicitLod } as u32;
        let gathers = index >= 8;
        let compares =
            if gathers { matches!(op, Op::ImageDrefGather | Op::ImageSparseDrefGather) } else { index & 2 != 0 };
        Self { is_sparse, compares, projects: !gathers && index & 4 != 0, gathers }
    }
}

/// How the level of detail is chosen.
enum Level {
    Implicit,
    Bias(Value),
    Explicit(Value),
    Gradients([Values; 2]),
}

impl Translator<'_> {
    fn float(&mut self, id: Id) -> Result<Value> {
        Ok(self.leading(id, Number::Float, 1)?[0])
    }

    fn sampled_image(&mut self, id: Id) -> Result<Resource> {
        let resource = self.resource(id)?;
        let ty = resource.ty;
        let is_filtered = !ty.multisampled && !matches!(ty.dim, Dim::DimBuffer | Dim::DimSubpassData);
        ensure!(resource.sampler.is_some() && is_filtered, "%{id} cannot be sampled");
        Ok(resource)
    }

    /// A 1D image is a 2D one of a single row.
    fn with_row(&mut self, mut vector: Values, y: f32) -> Values {
        if vector.len() == 1 {
            vector.push(self.b.float(Width::Full, y));
        }
        vector
    }

    pub fn sample(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let (form, resource) = (Form::of(op), self.sampled_image(inst.word(3)?)?);
        let operands = ImageOperands::at(inst, if form.compares || form.gathers { 6 } else { 5 });
        let (ty, axes) = (resource.ty, resource.ty.axes());
        ensure!(!(form.projects && ty.arrayed), "an array cannot be projected");
        self.b.exact = self.info.is_exact();

        let mut place = self.leading(inst.word(4)?, Number::Float, axes + usize::from(ty.arrayed || form.projects))?;
        let last = (place.len() > axes).then(|| place.remove(axes));
        let mut reference = if form.compares { Some(self.float(inst.word(5)?)?) } else { None };
        // The texture unit has no projector.
        if let Some(divisor) = last.filter(|_| form.projects) {
            place.iter_mut().chain(&mut reference).for_each(|x| *x = self.b.divide(*x, divisor));
        }
        let place = self.with_row(place, 0.5);
        let mut s1 = place.clone();
        s1.extend(reference);
        s1.extend(last.filter(|_| ty.arrayed).map(|layer| self.b.round(layer)));

        let offset = operands.offset()?.map(|id| self.leading(id, Number::Signed, axes)).transpose()?;
        let offset = offset.filter(|offset| offset.iter().any(|&texels| texels != Value::ZERO));
        let mut s2 = offset.map(|offset| self.with_row(offset, 0.0)).unwrap_or_default();
        let (scalar, count) = self.texel_shape(inst, form.is_sparse)?;
        let plain = ty.operation(TextureKind::Sample, ty.number(operands.mask));
        let mut op = Texture { shadow: form.compares, offset: !s2.is_empty(), ..plain };
        if form.gathers {
            let component = if form.compares { 0 } else { self.known(inst.word(5)?)? };
            op.kind =
                *GATHERS.get(component as usize).ok_or_else(|| invalid!("a texel has no component {component}"))?;
            if let Some(offsets) = operands.get(Mask::CONST_OFFSETS)? {
                let texels = self.gather_apart(resource, op, scalar.width(), &s1, offsets)?;
                return self.define_texel(inst, form.is_sparse, &texels);
            }
        } else {
            let (kind, operand) = match self.level(resource, operands, &place)? {
                Level::Implicit => (TextureKind::Sample, None),
                Level::Bias(bias) => (TextureKind::SampleBias, Some(bias)),
                Level::Explicit(lod) => (TextureKind::SampleLod, Some(lod)),
                Level::Gradients(gradients) => {
                    s1.resize(s1.len().max(4), Value::ZERO);
                    s1.extend(gradients.into_iter().flatten());
                    (TextureKind::SampleGradient, None)
                }
            };
            op.kind = kind;
            s2.extend(operand);
        }
        let texel = self.texture(resource, op, scalar.width(), &s1, &s2);
        self.define_texel(inst, form.is_sparse, &texel[..count.min(texel.len())])
    }

    /// Each of four offsets has a gather of its own, whose last texel is the one at that offset.
    fn gather_apart(
        &mut self,
        resource: Resource,
        op: Texture,
        width: Width,
        s1: &[Value],
        offsets: Id,
    ) -> Result<Values> {
        let operand = self.operand(offsets)?;
        ensure!(operand.len == 8 && !op.three_d, "%{offsets} is not four offsets into a 2D image");
        let offsets = Values::from_slice(self.values.scalars(operand));
        let gather = |offset: &[Value]| self.texture(resource, Texture { offset: true, ..op }, width, s1, offset).pop();
        Ok(offsets.chunks(2).filter_map(gather).collect())
    }

    fn level(&mut self, resource: Resource, operands: ImageOperands<'_>, place: &[Value]) -> Result<Level> {
        let level = if let Some(lod) = operands.get(Mask::LOD)? {
            Level::Explicit(self.float(lod)?)
        } else if let Some(ids) = operands.from(Mask::GRAD)? {
            let axes = resource.ty.axes();
            let gradients = [self.leading(ids[0], Number::Float, axes)?, self.leading(ids[1], Number::Float, axes)?];
            Level::Gradients(gradients.map(|gradient| self.with_row(gradient, 0.0)))
        } else if self.info.stage() != Stage::Fragment {
            Level::Explicit(Value::ZERO)
        } else {
            let bias = operands.get(Mask::BIAS)?.map(|id| self.float(id)).transpose()?;
            bias.filter(|&bias| bias != Value::ZERO).map_or(Level::Implicit, Level::Bias)
        };
        let Some(least) = operands.get(Mask::MIN_LOD)?.map(|id| self.float(id)).transpose()? else { return Ok(level) };
        // No instruction takes a least level, so the level that the hardware would choose is worked out and raised.
        Ok(match level {
            Level::Explicit(lod) => Level::Explicit(self.b.fmax(lod, least)),
            Level::Gradients(gradients) => {
                let lod = self.lod_of_gradients(resource, place, gradients);
                Level::Explicit(self.b.fmax(lod, least))
            }
            Level::Implicit | Level::Bias(_) => {
                let ([_, lod], bias) = (
                    self.implicit_lod(resource, place),
                    if let Level::Bias(bias) = level { bias } else { Value::ZERO },
                );
                Level::Bias(ir!(self.b, fmax(bias, fsub(least, lod))))
            }
        })
    }

    /// The level that would be read, and the level of detail before it is clamped.
    fn implicit_lod(&mut self, resource: Resource, place: &[Value]) -> [Value; 2] {
        let op = Texture { array: false, ..resource.ty.operation(TextureKind::Lod, Number::Signed) };
        let fixed = self.texture(resource, op, Width::Full, place, &[]);
        [0, 1].map(|part| {
            let fixed = fixed.get(part).copied().unwrap_or(Value::ZERO);
            ir!(self.b, scale(convert(fixed, Number::Signed, Number::Float, Width::Full, Rounding::Zero), 1.0 / 256.0))
        })
    }

    fn lod_of_gradients(&mut self, resource: Resource, place: &[Value], gradients: [Values; 2]) -> Value {
        let (mut sizes, b) = (self.texture_size(resource, Value::ZERO), &mut self.b);
        sizes.resize(3, Value::ZERO);
        sizes
            .iter_mut()
            .for_each(|size| *size = b.convert(*size, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero));
        let [across, down] = gradients.map(|gradient| {
            let texels: Values = match (resource.ty.dim, place) {
                (Dim::DimCube, &[x, y, z]) => {
                    // On the face of the major axis m, a coordinate s is s / |m| / 2 + 1 / 2.
                    let is_x = ir!(b, flt(fmax(fabs(y), fabs(z)), fabs(x)));
                    let is_y = ir!(b, flt(fabs(z), fabs(y)));
                    let [major, change] = [place, &gradient]
                        .map(|vector| ir!(b, select(is_x, vector[0], select(is_y, vector[1], vector[2]))));
                    let (rate, factor) = (b.divide(change, major), ir!(b, divide(scale(sizes[0], 0.5), major)));
                    place.iter().zip(&gradient).map(|(&s, &ds)| ir!(b, fmul(fsub(ds, fmul(s, rate)), factor))).collect()
                }
                _ => gradient.iter().zip(&sizes).map(|(&ds, &size)| b.fmul(ds, size)).collect(),
            };
            b.dot(&texels, &texels)
        });
        ir!(b, scale(log2(fmax(across, down)), 0.5))
    }

    pub fn query_lod(&mut self, inst: Instruction<'_>) -> Result<()> {
        self.info.require_stage(Stage::Fragment)?;
        let resource = self.sampled_image(inst.word(3)?)?;
        let place = self.leading(inst.word(4)?, Number::Float, resource.ty.axes())?;
        let (place, width) = (self.with_row(place, 0.5), self.result_shape(inst)?.0.width());
        let levels = self.implicit_lod(resource, &place).map(|level| self.b.resize(level, Number::Float, width));
        self.define(inst, &levels)
    }
}
