//! Sampling and gathering.

use super::Translator;
use crate::emit::{Emitter, Values};
use crate::error::Result;
use crate::front::image::{ImageOperands, Resource};
use crate::front::reader::{Id, Instruction};
use crate::front::types::ImageType;
use crate::ir::{Number, Rounding, Texture, TextureForm, TextureKind, Value, Width};

use spirv::{Dim, ImageOperands as Mask, Op};

const GATHERS: [TextureKind; 4] =
    [TextureKind::GatherR, TextureKind::GatherG, TextureKind::GatherB, TextureKind::GatherA];

/// `TextureKind::Lod` gives fixed-point numbers with this many steps to a level.
const LOD_STEPS: f32 = 256.0;
/// Gradients start at this component of the first operand, or after the coordinates if those are more.
const FIRST_GRADIENT: usize = 4;
/// Stands for the logarithm of 0: no bias that a shader and a sampler can add makes it positive.
const LOD_OF_A_POINT: f32 = -64.0;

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
    /// The gathers come after those eight.
    fn of(op: Op) -> Self {
        const COMPARES: u32 = 2;
        const PROJECTS: u32 = 4;
        const SAMPLES: u32 = 8;
        let is_sparse = op as u32 >= Op::ImageSparseSampleImplicitLod as u32;
        let first = if is_sparse { Op::ImageSparseSampleImplicitLod } else { Op::ImageSampleImplicitLod };
        let index = op as u32 - first as u32;
        if index < SAMPLES {
            return Self {
                is_sparse,
                compares: index & COMPARES != 0,
                projects: index & PROJECTS != 0,
                gathers: false,
            };
        }
        let compares = matches!(op, Op::ImageDrefGather | Op::ImageSparseDrefGather);
        Self { is_sparse, compares, projects: false, gathers: true }
    }
}

/// Where a sample is taken.
struct SamplePoint {
    /// Two or three, already projected.
    coordinates: Values,
    /// The depth to compare with.
    reference: Option<Value>,
    layer: Option<Value>,
}

/// How the level of detail is chosen.
enum Level {
    Implicit,
    Bias(Value),
    Explicit(Value),
    Gradients([Values; 2]),
}

impl Translator<'_> {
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

    fn sample_point(
        &mut self,
        inst: Instruction<'_>,
        form: Form,
        ty: ImageType,
        has_gradients: bool,
    ) -> Result<SamplePoint> {
        ensure!(!(form.projects && ty.arrayed), "an array cannot be projected");
        // After the axes comes the layer or the projector.
        let has_extra = ty.arrayed || form.projects;
        let mut coordinates = self.leading(inst.word(4)?, Number::Float, ty.axes() + usize::from(has_extra))?;
        let extra = if has_extra { coordinates.pop() } else { None };
        let mut reference = if form.compares { Some(self.float(inst.word(5)?)?) } else { None };
        // The texture unit has no projector.
        if form.projects
            && let Some(divisor) = extra
        {
            for x in coordinates.iter_mut().chain(&mut reference) {
                *x = self.b.divide(*x, divisor);
            }
        }
        // A cube's coordinates are only a direction, but gradients would have to be scaled with them.
        if ty.dim == Dim::DimCube && !has_gradients {
            coordinates = self.b.direction(&coordinates);
        }
        let coordinates = self.with_row(coordinates, 0.5);
        let layer = extra.filter(|_| ty.arrayed).map(|layer| self.b.round(layer));
        Ok(SamplePoint { coordinates, reference, layer })
    }

    /// The offset in texels along each axis. It is empty if there is none.
    fn texel_offset(&mut self, ty: ImageType, operands: ImageOperands<'_>) -> Result<Values> {
        let Some(id) = operands.offset()? else { return Ok(Values::new()) };
        let offset = self.leading(id, Number::Signed, ty.axes())?;
        if offset.iter().all(|&texels| texels == Value::ZERO) {
            return Ok(Values::new());
        }
        Ok(self.with_row(offset, 0.0))
    }

    /// The hardware takes two vectors. `s1` is the coordinates, the reference, the layer and the gradients. `s2` is the
    /// offset, and the bias or level.
    pub fn sample(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let form = Form::of(op);
        let resource = self.sampled_image(inst.word(3)?)?;
        let operands = ImageOperands::at(inst, if form.compares || form.gathers { 6 } else { 5 });
        let ty = resource.ty;
        self.b.exact = self.info.is_exact();

        let SamplePoint { coordinates, reference, layer } =
            self.sample_point(inst, form, ty, operands.mask.contains(Mask::GRAD))?;
        let mut s1 = coordinates.clone();
        s1.extend(reference);
        s1.extend(layer);
        let mut s2 = self.texel_offset(ty, operands)?;

        let (scalar, count) = self.texel_shape(inst, form.is_sparse)?;
        let plain = ty.operation(TextureKind::Sample, ty.number(operands.mask));
        let mut op = plain;
        op.form.set(TextureForm::SHADOW, form.compares);
        op.form.set(TextureForm::OFFSET, !s2.is_empty());
        if form.gathers {
            let component = if form.compares { 0 } else { self.known(inst.word(5)?)? };
            op.kind =
                *GATHERS.get(component as usize).ok_or_else(|| invalid!("a texel has no component {component}"))?;
            if let Some(offsets) = operands.get(Mask::CONST_OFFSETS)? {
                let texels = self.gather_apart(resource, op, scalar.width(), &s1, offsets)?;
                return self.define_texel(inst, form.is_sparse, &texels);
            }
        } else {
            let (kind, operand) = match self.level(resource, operands, &coordinates)? {
                Level::Implicit => (TextureKind::Sample, None),
                Level::Bias(bias) => (TextureKind::SampleBias, Some(bias)),
                Level::Explicit(lod) => (TextureKind::SampleLod, Some(lod)),
                Level::Gradients(gradients) => {
                    s1.resize(s1.len().max(FIRST_GRADIENT), Value::ZERO);
                    s1.extend(gradients.into_iter().flatten());
                    (TextureKind::SampleGradient, None)
                }
            };
            op.kind = kind;
            s2.extend(operand);
        }
        if let Some(conversion) = self.conversion_of(resource) {
            let color = self.sample_planes(resource, conversion, op, &s1, &s2)?;
            let color = color.map(|channel| self.b.resize(channel, Number::Float, scalar.width()));
            return self.define_texel(inst, form.is_sparse, &color[..count]);
        }
        self.allow_relaxing(inst);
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
        let is_2d = !op.form.contains(TextureForm::THREE_D);
        ensure!(operand.len == 8 && is_2d, "%{offsets} is not four offsets into a 2D image");
        let offsets = Values::from_slice(self.values.scalars(operand));
        let op = Texture { form: op.form | TextureForm::OFFSET, ..op };
        let mut texels = Values::new();
        for offset in offsets.chunks(2) {
            let mut gathered = self.texture(resource, op, width, s1, offset);
            texels.extend(gathered.pop());
        }
        Ok(texels)
    }

    fn level(&mut self, resource: Resource, operands: ImageOperands<'_>, coordinates: &[Value]) -> Result<Level> {
        let level = if let Some(lod) = operands.get(Mask::LOD)? {
            Level::Explicit(self.float(lod)?)
        } else if let Some(ids) = operands.starting_at(Mask::GRAD)? {
            let axes = resource.ty.axes();
            let gradients = [self.leading(ids[0], Number::Float, axes)?, self.leading(ids[1], Number::Float, axes)?];
            Level::Gradients(gradients.map(|gradient| self.with_row(gradient, 0.0)))
        } else if !self.info.has_quads() {
            // Only from a quad can a level be derived.
            Level::Explicit(Value::ZERO)
        } else if coordinates.iter().all(|&x| self.b.is_uniform(x)) && !operands.mask.contains(Mask::MIN_LOD) {
            // Every derivative is 0. With its level spelt out, the preamble can make the sample.
            Level::Explicit(self.b.float(Width::Full, LOD_OF_A_POINT))
        } else {
            let bias = operands.get(Mask::BIAS)?.map(|id| self.float(id)).transpose()?;
            bias.filter(|&bias| bias != Value::ZERO).map_or(Level::Implicit, Level::Bias)
        };
        let Some(least) = operands.get(Mask::MIN_LOD)?.map(|id| self.float(id)).transpose()? else { return Ok(level) };
        // No instruction takes a least level, so the level that the hardware would choose is worked out and raised.
        Ok(match level {
            Level::Explicit(lod) => Level::Explicit(self.b.fmax(lod, least)),
            Level::Gradients(gradients) => {
                let lod = self.lod_of_gradients(resource, coordinates, gradients);
                Level::Explicit(self.b.fmax(lod, least))
            }
            Level::Implicit | Level::Bias(_) => {
                let bias = if let Level::Bias(bias) = level { bias } else { Value::ZERO };
                let [_, lod] = self.implicit_lod(resource, coordinates);
                Level::Bias(ir!(self.b, fmax(bias, fsub(least, lod))))
            }
        })
    }

    /// The level that would be read, and the level of detail before it is clamped.
    fn implicit_lod(&mut self, resource: Resource, coordinates: &[Value]) -> [Value; 2] {
        let mut op = resource.ty.operation(TextureKind::Lod, Number::Signed);
        op.form -= TextureForm::ARRAY;
        let fixed = self.texture(resource, op, Width::Full, coordinates, &[]);
        [0, 1].map(|part| {
            let fixed = fixed.get(part).copied().unwrap_or(Value::ZERO);
            let steps = self.b.convert(fixed, Number::Signed, Number::Float, Width::Full, Rounding::Zero);
            self.b.scale(steps, 1.0 / LOD_STEPS)
        })
    }

    /// The logarithm of the longer gradient's length in texels, as Vulkan's scale factor operation defines it.
    fn lod_of_gradients(&mut self, resource: Resource, coordinates: &[Value], gradients: [Values; 2]) -> Value {
        let mut sizes = self.texture_size(resource, Value::ZERO);
        let b = &mut self.b;
        sizes.resize(3, Value::ZERO);
        for size in &mut sizes {
            *size = b.convert(*size, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero);
        }
        let [across_squared, down_squared] = gradients.map(|gradient| {
            let texels: Values = match (resource.ty.dim, coordinates) {
                (Dim::DimCube, &[x, y, z]) => gradient_on_face(b, [x, y, z], &gradient, sizes[0]),
                _ => gradient.iter().zip(&sizes).map(|(&change, &size)| b.fmul(change, size)).collect(),
            };
            b.dot(&texels, &texels)
        });
        ir!(b, scale(log2(fmax(across_squared, down_squared)), 0.5))
    }

    pub fn query_lod(&mut self, inst: Instruction<'_>) -> Result<()> {
        self.info.require_quads()?;
        let resource = self.sampled_image(inst.word(3)?)?;
        let coordinates = self.leading(inst.word(4)?, Number::Float, resource.ty.axes())?;
        let coordinates = self.with_row(coordinates, 0.5);
        let width = self.result_scalar(inst)?.width();
        let levels = self.implicit_lod(resource, &coordinates).map(|level| self.b.resize(level, Number::Float, width));
        self.define(inst, &levels)
    }
}

/// The gradient of a direction, in texels of the cube's face that the direction meets.
///
/// On the face of the major axis m, a coordinate s is s / |m| / 2 + 1 / 2. This is the derivative of that.
fn gradient_on_face(b: &mut Emitter, direction: [Value; 3], gradient: &[Value], face_size: Value) -> Values {
    let [x, y, z] = direction;
    let is_x = ir!(b, flt(fmax(fabs(y), fabs(z)), fabs(x)));
    let is_y = ir!(b, flt(fabs(z), fabs(y)));
    let major = ir!(b, select(is_x, x, select(is_y, y, z)));
    let major_change = ir!(b, select(is_x, gradient[0], select(is_y, gradient[1], gradient[2])));
    let rate = b.divide(major_change, major);
    let to_texels = ir!(b, divide(scale(face_size, 0.5), major));
    direction.iter().zip(gradient).map(|(&s, &change)| ir!(b, fmul(fsub(change, fmul(s, rate)), to_texels))).collect()
}
