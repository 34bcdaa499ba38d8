//! SPIR-V's own arithmetic, comparisons and conversions.

use super::Translator;
use crate::emit::{Emitter, Num, Scalar, Values};
use crate::error::Result;
use crate::front::reader::Instruction;
use crate::front::values::Numbers;
use crate::ir::{Number, Op as Ir, Relation, Rounding, Value, Width};

use neep_hw::Stage;
use spirv::{FPRoundingMode, Op};

/// What an instruction's first operand must be made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Floats,
    Integers,
    Booleans,
}

impl Takes {
    fn name(self) -> &'static str {
        match self {
            Takes::Floats => "floats",
            Takes::Integers => "integers",
            Takes::Booleans => "booleans",
        }
    }

    fn of(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Float16 | Scalar::Float32 => Takes::Floats,
            Scalar::Bool => Takes::Booleans,
            _ => Takes::Integers,
        }
    }
}

/// Makes one component of a result, whose type it is told.
type Compute<'a, const N: usize> = &'a dyn Fn(&mut Emitter, [Num; N], Scalar) -> Num;

fn boolean(value: Value) -> Num {
    Num::new(Scalar::Bool, value)
}

/// The first operand's word in an instruction.
fn first_operand(inst: Instruction<'_>) -> usize {
    if inst.is(Op::ExtInst) { 5 } else { 3 }
}

impl Translator<'_> {
    /// Marks what follows as exact if the result has `NoContraction`.
    #[inline]
    pub fn honour_precision(&mut self, inst: Instruction<'_>) {
        let result = inst.optional(2).unwrap_or(0);
        self.b.exact = self.info.is_exact() || self.module.forbids_contraction(result);
    }

    /// Marks the rest of the instruction's work as relaxed, if its result has `RelaxedPrecision`. This is only for
    /// sequences that stay as good as their formula when each step is done in 16 bits.
    #[inline]
    pub fn allow_relaxing(&mut self, inst: Instruction<'_>) {
        self.b.relaxed = self.module.is_relaxed(inst.optional(2).unwrap_or(0));
    }

    /// `N` operands with as many components each.
    #[inline]
    pub fn matching_operands<const N: usize>(&mut self, inst: Instruction<'_>, takes: Takes) -> Result<[Numbers; N]> {
        let at = first_operand(inst);
        let mut operands = [self.numbers(inst.word(at)?)?; N];
        ensure!(Takes::of(operands[0].scalar) == takes, "the operand is not made of {}", takes.name());
        for index in 1..N {
            operands[index] = self.numbers(inst.word(at + index)?)?;
            ensure!(operands[index].count == operands[0].count, "the operands differ in their number of components");
        }
        Ok(operands)
    }

    /// An operation on each component by itself.
    pub fn each<const N: usize>(&mut self, inst: Instruction<'_>, takes: Takes, compute: Compute<'_, N>) -> Result<()> {
        let operands = self.matching_operands::<N>(inst, takes)?;
        let scalar = self.result_scalar(inst)?;
        let first = self.values.mark();
        for index in 0..operands[0].count {
            let components = operands.map(|operand| self.values.component(operand, index));
            let result = compute(&mut self.b, components, scalar);
            ensure!(result.scalar == scalar, "the result type does not suit the operands");
            self.values.push_num(result);
        }
        self.define_from(inst, first)
    }

    /// The same, where the operands and the result have one type of float.
    pub fn each_float<const N: usize>(
        &mut self,
        inst: Instruction<'_>,
        compute: &dyn Fn(&mut Emitter, [Value; N]) -> Value,
    ) -> Result<()> {
        let operands = self.matching_operands::<N>(inst, Takes::Floats)?;
        let first = self.values.mark();
        let scalar = self.result_scalar(inst)?;
        ensure!(operands.iter().all(|operand| operand.scalar == scalar), "the result type does not suit the operands");
        for index in 0..operands[0].count {
            let components = operands.map(|operand| self.values.get(operand.first + index));
            let result = compute(&mut self.b, components);
            self.values.push(result);
        }
        self.define_from(inst, first)
    }

    pub fn each_integer(&mut self, inst: Instruction<'_>, op: Ir) -> Result<()> {
        self.each(inst, Takes::Integers, &|b, [x, y], _| b.operate(op, x, y))
    }

    /// An operation whose result is a struct of two such operands.
    fn each_pair(&mut self, inst: Instruction<'_>, compute: &dyn Fn(&mut Emitter, Num, Num) -> [Num; 2]) -> Result<()> {
        let [left, right] = self.matching_operands(inst, Takes::Integers)?;
        let mut firsts = Values::new();
        let mut seconds = Values::new();
        for index in 0..left.count {
            let x = self.values.component(left, index);
            let y = self.values.component(right, index);
            let [first, second] = compute(&mut self.b, x, y);
            firsts.extend(first.parts());
            seconds.extend(second.parts());
        }
        firsts.extend(seconds);
        self.define(inst, &firsts)
    }

    fn relation(&mut self, inst: Instruction<'_>, number: Number, relation: Relation) -> Result<()> {
        let takes = if number == Number::Float { Takes::Floats } else { Takes::Integers };
        self.b.relaxed = number == Number::Float && self.compares_relaxed(inst)?;
        self.each(inst, takes, &|b, [x, y], _| boolean(b.relate(number, relation, x, y)))
    }

    /// A boolean has no precision, so a comparison is relaxed if each of its operands is, or is a constant.
    fn compares_relaxed(&mut self, inst: Instruction<'_>) -> Result<bool> {
        let (first, second) = (inst.word(3)?, inst.word(4)?);
        let other = match (self.module.is_relaxed(first), self.module.is_relaxed(second)) {
            (true, false) => second,
            (false, true) => first,
            (both, _) => return Ok(both),
        };
        Ok(self.floats(other)?.iter().all(|&component| self.b.as_constant(component).is_some()))
    }

    /// Holds unless `opposite` does, so also for NaNs.
    fn unordered(&mut self, inst: Instruction<'_>, opposite: Relation) -> Result<()> {
        self.each(inst, Takes::Floats, &|b, [x, y], _| {
            boolean(ir!(b, logical_not(relate(Number::Float, opposite, x, y))))
        })
    }

    fn logic(&mut self, inst: Instruction<'_>, compute: fn(&mut Emitter, Value, Value) -> Value) -> Result<()> {
        self.each(inst, Takes::Booleans, &|b, [x, y], _| boolean(compute(b, x.low, y.low)))
    }

    fn derivative(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        self.info.require_quads()?;
        let fine = matches!(op, Op::DPdxFine | Op::DPdyFine | Op::FwidthFine);
        let along_x = Ir::Derivative { vertical: false, fine };
        let along_y = Ir::Derivative { vertical: true, fine };
        match op {
            Op::DPdx | Op::DPdxCoarse | Op::DPdxFine => self.each_float(inst, &|b, [x]| b.unary(along_x, x)),
            Op::DPdy | Op::DPdyCoarse | Op::DPdyFine => self.each_float(inst, &|b, [x]| b.unary(along_y, x)),
            _ => self.each_float(inst, &|b, [x]| {
                let across = b.unary(along_x, x);
                let down = b.unary(along_y, x);
                ir!(b, fadd(fabs(across), fabs(down)))
            }),
        }
    }

    /// The rounding that the result's decoration asks for.
    fn rounding(&self, inst: Instruction<'_>) -> Option<Rounding> {
        Some(match self.module.rounding_mode(inst.optional(2)?)? {
            FPRoundingMode::RTE => Rounding::NearestEven,
            FPRoundingMode::RTZ => Rounding::Zero,
            FPRoundingMode::RTP => Rounding::Up,
            FPRoundingMode::RTN => Rounding::Down,
        })
    }

    fn integer_to_float(&mut self, inst: Instruction<'_>, number: Number) -> Result<()> {
        let asked = self.rounding(inst).unwrap_or(Rounding::NearestEven);
        self.each(inst, Takes::Integers, &|b, [x], to| {
            // An integer that fits the significand needs no rounding, so it gets the hardware's default.
            let fits = to == Scalar::Float32 && !x.is_long() && b.possible_bits(x.low) < 1 << f32::MANTISSA_DIGITS;
            let rounding = if fits { Rounding::Zero } else { asked };
            // `each` refuses a result type that is not what was made.
            let scalar = if to.is_float() { to } else { Scalar::Float32 };
            Num::new(scalar, b.integer_to_float(x, number, to.width(), rounding))
        })
    }

    fn convert_float(&mut self, inst: Instruction<'_>) -> Result<()> {
        let default = if self.info.modes().rounds_halves { Rounding::NearestEven } else { Rounding::Zero };
        let narrowing = self.rounding(inst).unwrap_or(default);
        // Only a conversion whose rounding is left open may be done by the texture unit.
        let is_prescribed = self.rounding(inst).is_some() || self.info.modes().truncates_halves;
        self.each(inst, Takes::Floats, &|b, [x], to| match to {
            Scalar::Float16 => {
                let was_exact = b.exact;
                b.exact |= is_prescribed;
                let half = b.convert(x.low, Number::Float, Number::Float, Width::Half, narrowing);
                b.exact = was_exact;
                Num::new(to, half)
            }
            _ => Num::new(Scalar::Float32, b.resize(x.low, Number::Float, Width::Full)),
        })
    }

    /// Joins the components of a boolean vector with `Or` or `And`.
    fn join_booleans(&mut self, inst: Instruction<'_>, join: Ir) -> Result<()> {
        let [vector] = self.matching_operands(inst, Takes::Booleans)?;
        let mut result = self.values.component(vector, 0).low;
        for index in 1..vector.count {
            result = self.b.binary(join, result, self.values.component(vector, index).low);
        }
        self.define(inst, &[result])
    }

    fn bit_field(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let at = if op == Op::BitFieldInsert { 5 } else { 4 };
        let offset = self.integer(inst.word(at)?, Number::Unsigned)?;
        let count = self.integer(inst.word(at + 1)?, Number::Unsigned)?;
        let number = if op == Op::BitFieldSExtract { Number::Signed } else { Number::Unsigned };
        match op {
            Op::BitFieldInsert => {
                self.each(inst, Takes::Integers, &|b, [base, new], _| b.insert_field(base, new, offset, count))
            }
            _ => self.each(inst, Takes::Integers, &|b, [base], _| b.extract_field(number, base, offset, count)),
        }
    }

    pub fn arithmetic(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        use Number::{Float, Signed, Unsigned};
        use Relation::*;
        use Takes::*;
        self.honour_precision(inst);
        if matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNegate | Op::ConvertSToF | Op::ConvertUToF) {
            self.allow_relaxing(inst);
        }
        match op {
            // Later stages have their sums regrouped by the optimiser.
            Op::FAdd if self.info.stage() < Stage::Fragment => {
                self.each_float(inst, &|b, [x, y]| b.sum_from_uniform(x, y))
            }
            Op::FAdd => self.each_float(inst, &|b, [x, y]| b.fadd(x, y)),
            Op::FSub => self.each_float(inst, &|b, [x, y]| b.fsub(x, y)),
            Op::FMul => self.each_float(inst, &|b, [x, y]| b.fmul(x, y)),
            Op::FDiv => self.each_float(inst, &|b, [x, y]| b.divide(x, y)),
            Op::FRem => self.each_float(inst, &|b, [x, y]| b.float_remainder(Ir::FTrunc, x, y)),
            Op::FMod => self.each_float(inst, &|b, [x, y]| b.float_remainder(Ir::FFloor, x, y)),
            Op::FNegate => self.each_float(inst, &|b, [x]| b.fneg(x)),
            Op::QuantizeToF16 => self.each_float(inst, &|b, [x]| b.quantize_to_half(x)),

            Op::IAdd => self.each_integer(inst, Ir::IAdd),
            Op::ISub => self.each_integer(inst, Ir::ISub),
            Op::IMul => self.each_integer(inst, Ir::IMul),
            Op::UDiv => self.each_integer(inst, Ir::UDiv),
            Op::ShiftLeftLogical => self.each_integer(inst, Ir::Shl),
            Op::ShiftRightLogical => self.each_integer(inst, Ir::Shr),
            Op::ShiftRightArithmetic => self.each_integer(inst, Ir::Ashr),
            Op::BitwiseAnd => self.each_integer(inst, Ir::And),
            Op::BitwiseOr => self.each_integer(inst, Ir::Or),
            Op::BitwiseXor => self.each_integer(inst, Ir::Xor),
            Op::SDiv => self.each(inst, Integers, &|b, [x, y], _| b.signed_quotient(x, y)),
            Op::UMod => self.each(inst, Integers, &|b, [x, y], _| b.remainder(x, y)),
            Op::SRem => self.each(inst, Integers, &|b, [x, y], _| b.signed_remainder(x, y)),
            Op::SMod => self.each(inst, Integers, &|b, [x, y], _| b.signed_modulus(x, y)),
            Op::SNegate => self.each(inst, Integers, &|b, [x], _| b.negate(x)),
            Op::Not => self.each(inst, Integers, &|b, [x], _| b.operate_imm(Ir::Xor, x, u64::MAX)),
            Op::BitReverse => self.each(inst, Integers, &|b, [x], _| b.reverse_bits(x)),
            Op::BitCount => self.each(inst, Integers, &|b, [x], to| {
                let count = Num::word(b.count_bits(x));
                b.extend(count, Unsigned, to)
            }),
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => self.bit_field(inst, op),
            Op::IAddCarry => self.each_pair(inst, &|b, x, y| {
                let sum = b.operate(Ir::IAdd, x, y);
                let carry = Num::word(b.relate(Unsigned, Lt, sum, y));
                [sum, b.extend(carry, Unsigned, x.scalar)]
            }),
            Op::ISubBorrow => self.each_pair(inst, &|b, x, y| {
                let difference = b.operate(Ir::ISub, x, y);
                let borrow = Num::word(b.relate(Unsigned, Lt, x, y));
                [difference, b.extend(borrow, Unsigned, x.scalar)]
            }),
            Op::UMulExtended => self.each_pair(inst, &|b, x, y| b.wide_product(Unsigned, x, y)),
            Op::SMulExtended => self.each_pair(inst, &|b, x, y| b.wide_product(Signed, x, y)),

            Op::ConvertFToU => self.each(inst, Floats, &|b, [x], to| b.float_to_integer(x.low, Unsigned, to)),
            Op::ConvertFToS => self.each(inst, Floats, &|b, [x], to| b.float_to_integer(x.low, Signed, to)),
            Op::ConvertUToF => self.integer_to_float(inst, Unsigned),
            Op::ConvertSToF => self.integer_to_float(inst, Signed),
            Op::UConvert => self.each(inst, Integers, &|b, [x], to| b.extend(x, Unsigned, to)),
            Op::SConvert => self.each(inst, Integers, &|b, [x], to| b.extend(x, Signed, to)),
            Op::FConvert => self.convert_float(inst),

            Op::IEqual => self.relation(inst, Unsigned, Eq),
            Op::INotEqual => self.relation(inst, Unsigned, Ne),
            Op::ULessThan => self.relation(inst, Unsigned, Lt),
            Op::ULessThanEqual => self.relation(inst, Unsigned, Le),
            Op::UGreaterThan => self.relation(inst, Unsigned, Gt),
            Op::UGreaterThanEqual => self.relation(inst, Unsigned, Ge),
            Op::SLessThan => self.relation(inst, Signed, Lt),
            Op::SLessThanEqual => self.relation(inst, Signed, Le),
            Op::SGreaterThan => self.relation(inst, Signed, Gt),
            Op::SGreaterThanEqual => self.relation(inst, Signed, Ge),
            Op::FOrdEqual => self.relation(inst, Float, Eq),
            Op::FUnordNotEqual => self.relation(inst, Float, Ne),
            Op::FOrdLessThan => self.relation(inst, Float, Lt),
            Op::FOrdLessThanEqual => self.relation(inst, Float, Le),
            Op::FOrdGreaterThan => self.relation(inst, Float, Gt),
            Op::FOrdGreaterThanEqual => self.relation(inst, Float, Ge),
            Op::FUnordLessThan => self.unordered(inst, Ge),
            Op::FUnordLessThanEqual => self.unordered(inst, Gt),
            Op::FUnordGreaterThan => self.unordered(inst, Le),
            Op::FUnordGreaterThanEqual => self.unordered(inst, Lt),
            Op::FOrdNotEqual | Op::FUnordEqual => self.each(inst, Floats, &|b, [x, y], _| {
                let differs = b.is_less_or_greater(x.low, y.low);
                boolean(if op == Op::FUnordEqual { b.logical_not(differs) } else { differs })
            }),
            Op::IsNan => self.each(inst, Floats, &|b, [x], _| boolean(b.relate(Float, Ne, x, x))),
            Op::IsInf => {
                self.each(inst, Floats, &|b, [x], _| boolean(ir!(b, feq(fabs(x.low), like(x.low, f32::INFINITY)))))
            }

            Op::LogicalAnd => self.logic(inst, |b, x, y| b.and(x, y)),
            Op::LogicalOr => self.logic(inst, |b, x, y| b.or(x, y)),
            Op::LogicalEqual => self.logic(inst, |b, x, y| b.equal(x, y)),
            Op::LogicalNotEqual => self.logic(inst, |b, x, y| b.not_equal(x, y)),
            Op::LogicalNot => self.each(inst, Booleans, &|b, [x], _| boolean(b.logical_not(x.low))),
            Op::Any => self.join_booleans(inst, Ir::Or),
            Op::All => self.join_booleans(inst, Ir::And),

            Op::DPdx | Op::DPdxCoarse | Op::DPdxFine => self.derivative(inst, op),
            Op::DPdy | Op::DPdyCoarse | Op::DPdyFine => self.derivative(inst, op),
            Op::Fwidth | Op::FwidthCoarse | Op::FwidthFine => self.derivative(inst, op),
            _ => Err(unsupported!("this instruction")),
        }
    }
}
