//! The instructions of GLSL.std.450.

use super::Translator;
use super::arithmetic::Takes;
use crate::emit::{Emitter, Matrix, Num, Values};
use crate::error::Result;
use crate::front::reader::Instruction;
use crate::ir::{Number, Op, Rounding, Value, Width};
use spirv::GlslStd450Op as Glsl;
use std::f32::consts::PI;

/// Whether a function's sequence serves in 16 bits too. The others work on bits, or need the range or the precision.
fn has_half_form(op: Glsl) -> bool {
    use Glsl::*;
    matches!(op, Round | RoundEven | Trunc | FAbs | FSign | Floor | Ceil | Fract | Radians | Degrees)
        || matches!(op, Exp2 | Log2 | Sqrt | InverseSqrt | Exp | Log | Pow | Sin | Cos | Tan)
        || matches!(op, FMin | NMin | FMax | NMax | FClamp | NClamp | FMix | Step | SmoothStep | Fma)
        || matches!(op, Length | Distance | Cross | Normalize | FaceForward | Reflect | Refract)
}

impl Translator<'_> {
    fn each_unary(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        self.each_float(inst, &|b, [x]| b.unary(op, x))
    }

    /// A function that is computed in 32 bits, whatever its operands' width.
    fn each_in_full<const N: usize>(
        &mut self,
        inst: Instruction<'_>,
        compute: fn(&mut Emitter, [Value; N]) -> Value,
    ) -> Result<()> {
        self.each_float::<N>(inst, &|b, operands| {
            let widened = operands.map(|x| b.resize(x, Number::Float, Width::Full));
            let full = compute(b, widened);
            b.narrowed(full, operands[0])
        })
    }

    /// A function of 32-bit integers whose result may be -1, for operands and results of any size.
    fn each_word(
        &mut self,
        inst: Instruction<'_>,
        number: Number,
        compute: fn(&mut Emitter, Number, Value) -> Value,
    ) -> Result<()> {
        self.each(inst, Takes::Integers, &|b, [x], to| {
            let word = b.word_of(x, number);
            let result = Num::word(compute(b, number, word));
            b.extend(result, Number::Signed, to)
        })
    }

    pub fn glsl_instruction(&mut self, inst: Instruction<'_>) -> Result<()> {
        use Number::{Signed, Unsigned};
        use Takes::{Floats, Integers};
        let op = Glsl::from_u32(inst.word(4)?).ok_or_else(|| invalid!("GLSL.std.450 has no such instruction"))?;
        self.honour_precision(inst);
        if has_half_form(op) {
            self.allow_relaxing(inst);
        }
        match op {
            Glsl::Round | Glsl::RoundEven => self.each_unary(inst, Op::FRoundEven),
            Glsl::Trunc => self.each_unary(inst, Op::FTrunc),
            Glsl::FAbs => self.each_unary(inst, Op::FAbs),
            Glsl::FSign => self.each_unary(inst, Op::FSign),
            Glsl::Floor => self.each_unary(inst, Op::FFloor),
            Glsl::Ceil => self.each_unary(inst, Op::FCeil),
            Glsl::Exp2 => self.each_unary(inst, Op::Exp2),
            Glsl::Log2 => self.each_unary(inst, Op::Log2),
            Glsl::Sqrt => self.each_unary(inst, Op::Sqrt),
            Glsl::InverseSqrt => self.each_unary(inst, Op::Rsq),
            Glsl::Fract => self.each_float(inst, &|b, [x]| b.fract(x)),
            Glsl::Radians => self.each_float(inst, &|b, [x]| b.scale(x, PI / 180.0)),
            Glsl::Degrees => self.each_float(inst, &|b, [x]| b.scale(x, 180.0 / PI)),
            Glsl::Sin => self.each_float(inst, &|b, [x]| b.sinusoid(Op::Sin, x)),
            Glsl::Cos => self.each_float(inst, &|b, [x]| b.sinusoid(Op::Cos, x)),
            Glsl::Tan => self.each_float(inst, &|b, [x]| ir!(b, divide(sinusoid(Op::Sin, x), sinusoid(Op::Cos, x)))),
            Glsl::Exp => self.each_float(inst, &|b, [x]| b.exp(x)),
            Glsl::Log => self.each_float(inst, &|b, [x]| b.ln(x)),
            Glsl::Pow => self.each_float(inst, &|b, [x, y]| b.pow(x, y)),
            Glsl::Asin => self.each_in_full(inst, |b, [x]| b.asin(x)),
            Glsl::Acos => self.each_in_full(inst, |b, [x]| b.acos(x)),
            Glsl::Atan => self.each_in_full(inst, |b, [x]| b.atan(x)),
            Glsl::Atan2 => self.each_in_full(inst, |b, [y, x]| b.atan2(y, x)),
            Glsl::Sinh => self.each_in_full(inst, |b, [x]| b.hyperbolic(x, -1.0)),
            Glsl::Cosh => self.each_in_full(inst, |b, [x]| b.hyperbolic(x, 1.0)),
            Glsl::Tanh => self.each_in_full(inst, |b, [x]| b.tanh(x)),
            Glsl::Asinh => self.each_in_full(inst, |b, [x]| b.asinh(x)),
            Glsl::Acosh => self.each_in_full(inst, |b, [x]| b.acosh(x)),
            Glsl::Atanh => self.each_in_full(inst, |b, [x]| b.atanh(x)),
            Glsl::FMin | Glsl::NMin => self.each_float(inst, &|b, [x, y]| b.fmin(x, y)),
            Glsl::FMax | Glsl::NMax => self.each_float(inst, &|b, [x, y]| b.maximum(x, y)),
            Glsl::FClamp | Glsl::NClamp => self.each_float(inst, &|b, [x, low, high]| b.clamp(x, low, high)),
            Glsl::FMix => self.each_float(inst, &|b, [x, y, weight]| b.mix(x, y, weight)),
            Glsl::Step => {
                self.each_float(inst, &|b, [edge, x]| ir!(b, select(fge(x, edge), like(x, 1.0), like(x, 0.0))))
            }
            Glsl::SmoothStep => self.each_float(inst, &|b, [low, high, x]| b.smooth_step(low, high, x)),
            Glsl::Fma => self.each_float(inst, &|b, [x, y, z]| b.fmad(x, y, z)),
            Glsl::Ldexp => self.each(inst, Floats, &|b, [x, exponent], _| {
                let widened = b.resize(x.low, Number::Float, Width::Full);
                let exponent = b.word_of(exponent, Signed);
                let full = b.ldexp(widened, exponent);
                Num::new(x.scalar, b.narrowed(full, x.low))
            }),
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => self.split_float(inst, op),

            Glsl::SAbs => self.each(inst, Integers, &|b, [x], _| b.magnitude(x)),
            Glsl::SSign => self.each(inst, Integers, &|b, [x], _| {
                ir!(b, operate_imm(Op::SMin, operate_imm(Op::SMax, x, u64::MAX), 1))
            }),
            Glsl::UMin => self.each_integer(inst, Op::UMin),
            Glsl::SMin => self.each_integer(inst, Op::SMin),
            Glsl::UMax => self.each_integer(inst, Op::UMax),
            Glsl::SMax => self.each_integer(inst, Op::SMax),
            Glsl::UClamp => self.each(inst, Integers, &|b, [x, low, high], _| {
                ir!(b, operate(Op::UMin, operate(Op::UMax, x, low), high))
            }),
            Glsl::SClamp => self.each(inst, Integers, &|b, [x, low, high], _| {
                ir!(b, operate(Op::SMin, operate(Op::SMax, x, low), high))
            }),
            Glsl::FindILsb => self.each_word(inst, Unsigned, |b, _, x| b.lowest_bit(x)),
            Glsl::FindUMsb => self.each_word(inst, Unsigned, Emitter::highest_bit),
            Glsl::FindSMsb => self.each_word(inst, Signed, Emitter::highest_bit),

            Glsl::PackSnorm4x8 => self.pack(inst, Signed, 8),
            Glsl::PackUnorm4x8 => self.pack(inst, Unsigned, 8),
            Glsl::PackSnorm2x16 => self.pack(inst, Signed, 16),
            Glsl::PackUnorm2x16 => self.pack(inst, Unsigned, 16),
            Glsl::PackHalf2x16 => self.pack(inst, Number::Float, 16),
            Glsl::UnpackSnorm4x8 => self.unpack(inst, Signed, 8),
            Glsl::UnpackUnorm4x8 => self.unpack(inst, Unsigned, 8),
            Glsl::UnpackSnorm2x16 => self.unpack(inst, Signed, 16),
            Glsl::UnpackUnorm2x16 => self.unpack(inst, Unsigned, 16),
            Glsl::UnpackHalf2x16 => self.unpack(inst, Number::Float, 16),

            Glsl::Determinant => {
                let matrix = self.square_matrix(inst)?;
                let determinant = self.b.determinant(&matrix.elements, matrix.columns);
                self.define(inst, &[determinant])
            }
            Glsl::MatrixInverse => {
                let matrix = self.square_matrix(inst)?;
                let inverse = self.b.inverse(&matrix.elements, matrix.columns);
                self.define(inst, &inverse)
            }
            Glsl::Length | Glsl::Distance | Glsl::Cross | Glsl::Normalize => self.geometric(inst, op),
            Glsl::FaceForward | Glsl::Reflect | Glsl::Refract => self.geometric(inst, op),
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => {
                self.interpolate_at(inst, op)
            }
            Glsl::IMix | Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => Err(unsupported!("{op:?} of GLSL.std.450")),
        }
    }

    /// `Modf` and `Frexp`, whose second result is stored or is a second member.
    fn split_float(&mut self, inst: Instruction<'_>, op: Glsl) -> Result<()> {
        let pointer = if matches!(op, Glsl::Modf | Glsl::Frexp) { Some(self.pointer(inst.word(6)?)?) } else { None };
        let second_type = match pointer {
            Some(pointer) => pointer.ty,
            None => self.types.part(self.result_type(inst)?, 1)?.0,
        };
        let scalar = self.types[second_type].scalar.ok_or_else(|| invalid!("the second result is not a number"))?;
        let mut firsts = Values::new();
        let mut seconds = Values::new();
        for x in self.floats(inst.word(5)?)? {
            if matches!(op, Glsl::Modf | Glsl::ModfStruct) {
                let [fraction, whole] = self.b.modf(x);
                firsts.push(fraction);
                seconds.push(whole);
            } else {
                let [significand, exponent] = ir!(self.b, frexp(resize(x, Number::Float, Width::Full)));
                firsts.push(self.b.narrowed(significand, x));
                seconds.extend(self.b.extend(Num::word(exponent), Number::Signed, scalar).parts());
            }
        }
        ensure!(seconds.len() as u32 == self.types[second_type].scalars, "the second result does not suit the operand");
        match pointer {
            Some(pointer) => self.store_values(pointer, &seconds)?,
            None => firsts.extend(seconds),
        }
        self.define(inst, &firsts)
    }

    fn square_matrix(&mut self, inst: Instruction<'_>) -> Result<Matrix> {
        let matrix = self.matrix(inst, 5)?;
        ensure!(matrix.columns > 1 && matrix.rows() == matrix.columns, "the operand is not a square matrix");
        Ok(matrix)
    }

    /// Packs floats into fields of `bits` bits: as halves, or normalised as `number` says.
    fn pack(&mut self, inst: Instruction<'_>, number: Number, bits: u32) -> Result<()> {
        let components = self.words(inst.word(5)?, Number::Float)?;
        ensure!(components.len() as u32 * bits == 32, "the operand does not fill 32 bits");
        let mut fields = Values::new();
        for x in components {
            fields.push(match number {
                Number::Float => self.b.convert(x, number, number, Width::Half, Rounding::NearestEven),
                _ => self.b.normalize_to_bits(x, number, bits),
            });
        }
        let word = self.b.join(&fields, bits, Width::Full);
        self.define(inst, &[word])
    }

    fn unpack(&mut self, inst: Instruction<'_>, number: Number, bits: u32) -> Result<()> {
        let word = self.integer(inst.word(5)?, Number::Unsigned)?;
        let mut components = Values::new();
        for index in 0..32 / bits {
            components.push(match number {
                Number::Float => ir!(self.b, resize(piece(word, bits, index), number, Width::Full)),
                _ => self.b.normalized_field(word, number, bits, index),
            });
        }
        self.define(inst, &components)
    }

    fn geometric(&mut self, inst: Instruction<'_>, op: Glsl) -> Result<()> {
        let has_second = !matches!(op, Glsl::Length | Glsl::Normalize);
        let has_third = matches!(op, Glsl::FaceForward | Glsl::Refract);
        let x = self.floats(inst.word(5)?)?;
        let y = if has_second { self.floats(inst.word(6)?)? } else { x.clone() };
        let z = if has_third { self.floats(inst.word(7)?)? } else { Values::new() };
        let suits = x.len() == y.len() && (op != Glsl::Cross || x.len() == 3);
        ensure!(suits, "the operands' sizes do not suit each other");
        let b = &mut self.b;
        let result = match op {
            Glsl::Length => Values::from_slice(&[b.length(&x)]),
            Glsl::Distance => Values::from_slice(&[b.distance(&x, &y)]),
            Glsl::Cross => b.cross(&x, &y),
            Glsl::Normalize => b.normalize(&x),
            Glsl::FaceForward => b.face_forward(&x, &y, &z),
            Glsl::Reflect => b.reflect(&x, &y),
            _ => {
                let ratio = b.narrowed(z[0], x[0]);
                b.refract(&x, &y, ratio)
            }
        };
        self.define(inst, &result)
    }
}
