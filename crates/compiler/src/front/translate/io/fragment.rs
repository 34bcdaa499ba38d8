//! The fragment shader's inputs.

use super::{Sampling, Slot};
use crate::error::Result;
use crate::front::pointer::Root;
use crate::front::reader::Instruction;
use crate::front::translate::Translator;
use crate::ir::{Access, Input, Number, Op, Rounding, Texture, TextureForm, TextureKind, Value, Width};
use crate::shader::Varying;
use neep_hw::Stage;
use neep_hw::stage::Barycentric;
use spirv::{BuiltIn, Capability, GlslStd450Op as Glsl};

/// The hardware gives the window position as fixed-point numbers with this many bits of fraction.
const SUBPIXEL_BITS: u32 = 4;

/// Where an instruction of GLSL.std.450 asks for a varying.
#[derive(Clone, Copy)]
pub enum Weights {
    Centroid,
    /// From the pixel's centre.
    Offset([Value; 2]),
}

impl Translator<'_> {
    pub(super) fn begin_fragment(&mut self) {
        if self.module.has_capability(Capability::DemoteToHelperInvocation) {
            self.io.demoted = Some(self.b.variable(Value::ZERO));
        }
        // Derivatives need the whole quad, which a branch may split. Value numbering finds these again.
        if self.module.has_capability(Capability::InterpolationFunction) {
            self.planes(false);
            self.planes(true);
        }
    }

    fn barycentrics(&mut self, is_linear: bool, sampling: Sampling) -> [Value; 2] {
        let kind = match (is_linear, sampling) {
            (true, Sampling::Pixel) => Barycentric::LinearPixel,
            (true, Sampling::Centroid) => Barycentric::LinearCentroid,
            (true, Sampling::Sample) => Barycentric::LinearSample,
            (false, Sampling::Pixel) => Barycentric::PerspectivePixel,
            (false, Sampling::Centroid) => Barycentric::PerspectiveCentroid,
            (false, Sampling::Sample) => Barycentric::PerspectiveSample,
        };
        [0, 1].map(|axis| self.b.input(Input::Barycentric(kind, axis)))
    }

    /// The barycentrics at an offset from the pixel's centre.
    fn barycentrics_at(&mut self, is_linear: bool, [x, y]: [Value; 2]) -> [Value; 2] {
        let planes = self.planes(is_linear);
        let [i, j, one] = planes.map(|[centre, across, down]| ir!(self.b, fmad(down, y, fmad(across, x, centre))));
        // All three are still divided by w.
        [i, j].map(|weight| self.b.divide(weight, one))
    }

    /// i / w, j / w and 1 / w at the pixel's centre, which are linear on the screen, each with its two derivatives.
    fn planes(&mut self, is_linear: bool) -> [[Value; 3]; 3] {
        let [i, j] = self.barycentrics(is_linear, Sampling::Pixel);
        let b = &mut self.b;
        let terms = if is_linear {
            [i, j, b.float(Width::Full, 1.0)]
        } else {
            let reciprocal = b.input(Input::CenterRhw);
            [b.fmul(i, reciprocal), b.fmul(j, reciprocal), reciprocal]
        };
        terms.map(|term| {
            let [across, down] = [false, true].map(|vertical| b.unary(Op::Derivative { vertical, fine: false }, term));
            [term, across, down]
        })
    }

    pub(super) fn read_varying(&mut self, slot: Slot, weights: Option<Weights>) -> Result<Value> {
        self.info.require_stage(Stage::Fragment)?;
        let varying = slot.port.varying().ok_or_else(|| invalid!("the input is not a varying"))?;
        if slot.is_flat {
            return Ok(self.flat(varying));
        }
        let ij = match weights {
            Some(Weights::Offset(offset)) => self.barycentrics_at(slot.is_linear, offset),
            Some(Weights::Centroid) => self.barycentrics(slot.is_linear, Sampling::Centroid),
            None if slot.sampling == Sampling::Pixel && self.info.key().per_sample => {
                self.barycentrics(slot.is_linear, Sampling::Sample)
            }
            None => self.barycentrics(slot.is_linear, slot.sampling),
        };
        let outer = std::mem::replace(&mut self.b.relaxed, slot.is_relaxed);
        let value = self.b.interpolate(varying, ij);
        self.b.relaxed = outer;
        Ok(value)
    }

    fn flat(&mut self, varying: Varying) -> Value {
        self.b.apply(Op::Flat(varying), Width::Full, 0, &[])
    }

    pub fn interpolate_at(&mut self, inst: Instruction<'_>, op: Glsl) -> Result<()> {
        self.info.require_stage(Stage::Fragment)?;
        let pointer = self.pointer(inst.word(5)?)?;
        let Root::Ports(slots) = pointer.root else { return Err(invalid!("the interpolant is not an input")) };
        let weights = match op {
            Glsl::InterpolateAtCentroid => Weights::Centroid,
            Glsl::InterpolateAtSample => {
                let sample = self.integer(inst.word(6)?, Number::Unsigned)?;
                Weights::Offset(self.sample_offset(sample))
            }
            _ => {
                let offset = self.leading(inst.word(6)?, Number::Float, 2)?;
                Weights::Offset([offset[0], offset[1]])
            }
        };
        let first = self.values.mark();
        self.load_ports(slots, pointer, Some(weights))?;
        self.define_from(inst, first)
    }

    /// A sample's place, from the pixel's centre.
    fn sample_offset(&mut self, sample: Value) -> [Value; 2] {
        let op = Texture {
            kind: TextureKind::SamplePosition,
            number: Number::Float,
            texture_set: 0,
            sampler_set: 0,
            access: Access::READ_ONLY,
            form: TextureForm::empty(),
        };
        let [x, y, ..] = self.b.texture(op, Width::Full, [Value::ZERO; 2], &[sample], &[]);
        [x, y]
    }

    fn sample_id(&mut self) -> Value {
        ir!(self.b, resize(input(Input::SampleId), Number::Unsigned, Width::Full))
    }

    pub fn demote(&mut self) -> Result<()> {
        self.info.require_stage(Stage::Fragment)?;
        self.b.unary(Op::Demote, Value::ONE);
        if let Some(demoted) = self.io.demoted {
            self.b.set(demoted, Value::ONE);
        }
        Ok(())
    }

    /// A fiber that starts as a helper has no samples.
    pub fn is_helper(&mut self) -> Value {
        let demoted = self.io.demoted.map_or(Value::ZERO, |demoted| self.b.get(demoted));
        ir!(self.b, or(is(input(Input::SampleMask), 0), demoted))
    }

    /// The column, row and layer that this fragment reads of an input attachment.
    pub fn attachment_texel(&mut self) -> Result<[Value; 3]> {
        self.info.require_stage(Stage::Fragment)?;
        let [x, y] = [0, 1].map(|axis| ir!(self.b, shr_imm(input(Input::FragCoord(axis)), SUBPIXEL_BITS)));
        let layer = if self.info.key().view_mask == 0 { self.flat(Varying::Layer) } else { self.view_index()? };
        Ok([x, y, layer])
    }

    pub(super) fn fragment_built_in(&mut self, built_in: BuiltIn, index: u8) -> Option<Value> {
        Some(match (built_in, index) {
            (BuiltIn::FragCoord, 0 | 1) => {
                let fixed = self.b.input(Input::FragCoord(index));
                let subpixels = self.b.convert(fixed, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero);
                self.b.scale(subpixels, 1.0 / (1 << SUBPIXEL_BITS) as f32)
            }
            (BuiltIn::FragCoord, 2 | 3) => self.b.input(Input::FragCoord(index)),
            (BuiltIn::FrontFacing, 0) => ir!(self.b, is(input(Input::Face), 0)),
            (BuiltIn::PointCoord, 0 | 1) => {
                let ij = self.barycentrics(false, Sampling::Pixel);
                self.b.interpolate(Varying::PointCoord(index), ij)
            }
            (BuiltIn::SampleId, 0) => self.sample_id(),
            (BuiltIn::SamplePosition, 0 | 1) => {
                let sample = self.sample_id();
                let from_centre = self.sample_offset(sample)[usize::from(index)];
                self.b.offset(from_centre, 0.5)
            }
            (BuiltIn::SampleMask, 0) => self.b.input(Input::SampleMask),
            (BuiltIn::SampleMask, _) => Value::ZERO,
            (BuiltIn::HelperInvocation, 0) => self.is_helper(),
            (BuiltIn::PrimitiveId, 0) => self.flat(Varying::PrimitiveId),
            (BuiltIn::Layer, 0) => self.flat(Varying::Layer),
            (BuiltIn::ViewportIndex, 0) => self.flat(Varying::Viewport),
            _ => return None,
        })
    }
}
