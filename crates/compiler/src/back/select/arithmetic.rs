//! Float arithmetic, comparisons, selections and conversions, with what folds into them.

use super::Selector;
use super::operands::{Helper, Place, Source};
use crate::analysis::Liveness;
use crate::back::mir::{InstId, Reg};
use crate::ir::{Function, Number, Op, Relation, Rounding, Value, Width};
use neep_isa::{Condition, Flags, Opcode, Type};

/// For each product, how many of its uses are additions.
pub fn count_sums(function: &Function, liveness: &Liveness) -> Vec<u32> {
    let mut sums = vec![0; function.insts.len()];
    for value in function.values().rev().filter(|&value| liveness.is_live(value)) {
        let inst = &function[value];
        match inst.op {
            Op::FAdd => {
                // Only one of two products can be part of a `mad`.
                let is_product = |value: Value| matches!(function[value].op, Op::FMul);
                sums[inst.arg(0).index()] += 1;
                sums[inst.arg(1).index()] += u32::from(!is_product(inst.arg(0)) || !is_product(inst.arg(1)));
            }
            Op::FNeg if sums[value.index()] == liveness.uses[value.index()] => sums[inst.arg(0).index()] += 1,
            _ => {}
        }
    }
    sums
}

pub fn typed(number: Number, width: Width) -> Type {
    let [half, full] = match number {
        Number::Float => [Type::F16, Type::F32],
        Number::Signed => [Type::S16, Type::S32],
        Number::Unsigned => [Type::U16, Type::U32],
    };
    if width == Width::Half { half } else { full }
}

impl Selector<'_> {
    pub(super) fn select_arithmetic(&mut self, value: Value) {
        self.compute(value, self.result(value));
    }

    /// Computes `value` into `dst`, which may have the other width if [`Self::converts`] says so.
    fn compute(&mut self, value: Value, dst: Reg) -> InstId {
        let inst = self.function[value];
        let (x, y) = (inst.arg(0), inst.arg(1));
        let is_half = inst.width == Width::Half;
        let opcode = match inst.op {
            Op::FAdd => return self.add_floats(x, y, false, dst),
            Op::FNeg | Op::FAbs => return self.change_sign(value, dst),
            Op::FSat => return self.saturate(x, dst),
            Op::Compare(number, relation) => return self.compare(number, relation, x, y, dst),
            Op::Select => return self.choose(x, y, inst.arg(2), dst),
            Op::Convert { from, to, rounding } => {
                return self.convert(x, typed(from, self.function[x].width), typed(to, inst.width), rounding, dst);
            }
            Op::FMul => Opcode::MulF,
            Op::FMin => Opcode::MinF,
            Op::FMax => Opcode::MaxF,
            Op::FFloor => Opcode::FloorF,
            Op::FCeil => Opcode::CeilF,
            Op::FTrunc => Opcode::TruncF,
            Op::FRoundEven => Opcode::RndneF,
            Op::FSign => Opcode::SignF,
            Op::Rcp => Opcode::Rcp,
            Op::Sqrt => Opcode::Sqrt,
            Op::Sin => Opcode::Sin,
            Op::Cos => Opcode::Cos,
            Op::Rsq => [Opcode::Rsq, Opcode::Hrsq][usize::from(is_half)],
            Op::Log2 => [Opcode::Log2, Opcode::Hlog2][usize::from(is_half)],
            Op::Exp2 => [Opcode::Exp2, Opcode::Hexp2][usize::from(is_half)],
            Op::Interpolate(varying) => {
                self.select_varying(value, varying, dst);
                return self.emitted[self.emitted.len() - 1];
            }
            _ => return self.compute_integer(value, dst),
        };
        let first = self.float_source(x, true);
        if opcode.arity() == 1 {
            return self.alu(opcode, dst, &[first]);
        }
        let second = self.float_source(y, true);
        self.alu(opcode, dst, &[first, second])
    }

    /// The factors and the sign of a term that is best computed as part of a `mad`.
    fn product(&self, term: Value) -> Option<(Value, Value, bool)> {
        let (product, neg, _) = self.peel(term, false);
        if !matches!(self.computed(product), Some(Op::FMul)) {
            return None;
        }
        let uses = |value: Value| self.task.liveness.uses[value.index()];
        let is_only_added = uses(term) == 1 && uses(product) == 1
            || self.sums[product.index()] == uses(product)
                && (self.in_preamble || self.function[product].block == self.block);
        let (x, y) = (self.function[product].arg(0), self.function[product].arg(1));
        let is_plain = |factor: Value| !self.peel(factor, true).2;
        (is_only_added && self.is_near(product) && is_plain(x) && is_plain(y) && self.task.optimizes)
            .then_some((x, y, neg))
    }

    fn add_floats(&mut self, x: Value, y: Value, neg: bool, dst: Reg) -> InstId {
        let fused = [(x, y), (y, x)].into_iter().find_map(|(term, addend)| Some((self.product(term)?, addend)));
        let is_direct = |addend: Value| !self.peel(addend, true).2;
        let Some(((first, second, product_neg), addend)) = fused.filter(|&(_, addend)| is_direct(addend)) else {
            let sources = [x, y].map(|term| self.float_source(term, true).negated(neg));
            return self.alu(Opcode::AddF, dst, &sources);
        };
        let [first, second, addend] = [first, second, addend].map(|value| self.float_source(value, false));
        let [first, second] = self.register_second(first, second);
        let opcode = if addend.width == Width::Half { Opcode::MadF16 } else { Opcode::MadF32 };
        self.alu(opcode, dst, &[first.negated(neg != product_neg), second, addend.negated(neg)])
    }

    /// Orders two factors for cat3, whose second source must be a register.
    pub(super) fn register_second(&self, first: Source, second: Source) -> [Source; 2] {
        if self.is_per_fiber(second.place) { [first, second] } else { [second, first] }
    }

    fn change_sign(&mut self, value: Value, dst: Reg) -> InstId {
        let inst = self.function[value];
        let inner = self.function[inst.arg(0)];
        match self.foldable(inst.arg(0)).filter(|_| inst.op == Op::FNeg) {
            Some(Op::FMul) => {
                let sources =
                    [self.float_source(inner.arg(0), true).negated(true), self.float_source(inner.arg(1), true)];
                self.alu(Opcode::MulF, dst, &sources)
            }
            // A sum of opposite terms has the other sign of zero.
            Some(Op::FAdd) if !inst.exact && !inner.exact => self.add_floats(inner.arg(0), inner.arg(1), true, dst),
            _ => {
                let inner = self.float_source(inst.arg(0), true);
                let source =
                    if inst.op == Op::FNeg { inner.negated(true) } else { Source { neg: false, abs: true, ..inner } };
                self.alu(Opcode::AbsnegF, dst, &[source])
            }
        }
    }

    fn saturate(&mut self, x: Value, dst: Reg) -> InstId {
        let id = match self.foldable(x) {
            Some(Op::FAdd | Op::FMul | Op::FMin | Op::FMax | Op::FNeg | Op::FAbs) => self.compute(x, dst),
            _ => {
                let source = self.float_source(x, true);
                self.alu(Opcode::MaxF, dst, &[source, Source::new(Place::Literal(0), source.width)])
            }
        };
        self.mir[id].code.flags |= Flags::SAT;
        id
    }

    pub(super) fn compare(&mut self, number: Number, relation: Relation, x: Value, y: Value, dst: Reg) -> InstId {
        // Turnip uses only these four conditions, and tests integers for equality only as signed.
        let (condition, operands) = match relation {
            Relation::Lt => (Condition::Lt, [x, y]),
            Relation::Gt => (Condition::Lt, [y, x]),
            Relation::Ge => (Condition::Ge, [x, y]),
            Relation::Le => (Condition::Ge, [y, x]),
            Relation::Eq => (Condition::Eq, [x, y]),
            Relation::Ne => (Condition::Ne, [x, y]),
        };
        let opcode = match number {
            Number::Float => Opcode::CmpsF,
            Number::Unsigned if !matches!(relation, Relation::Eq | Relation::Ne) => Opcode::CmpsU,
            _ => Opcode::CmpsS,
        };
        let sources = operands.map(|value| match number {
            Number::Float => self.float_source(value, true),
            _ => self.source(value),
        });
        let id = self.alu(opcode, dst, &sources);
        self.mir[id].code.condition = condition;
        id
    }

    /// Sets `dst` to whether a condition holds.
    pub(super) fn test(&mut self, condition: Value, dst: Reg) -> InstId {
        let inst = self.function[condition];
        let is_repeatable = self.foldable(condition).is_some() || (inst.block == self.block && !self.in_preamble);
        match self.computed(condition) {
            Some(Op::Compare(number, relation)) if is_repeatable => {
                self.compare(number, relation, inst.arg(0), inst.arg(1), dst)
            }
            _ => self.compare(Number::Unsigned, Relation::Ne, condition, Value::ZERO, dst),
        }
    }

    fn choose(&mut self, condition: Value, if_true: Value, if_false: Value, dst: Reg) -> InstId {
        let width = self.function[if_true].width;
        let test = match width {
            Width::Full => self.source(condition),
            Width::Half => {
                let reg = self.helper(Helper::HalfCondition(condition), width, |this, dst| this.test(condition, dst));
                Source::new(Place::Reg(reg), width)
            }
        };
        let [if_true, if_false] = [if_true, if_false].map(|arm| match self.task.gpu.has_extended_cat3 {
            true => self.float_source(arm, false),
            false => self.source(arm),
        });
        self.alu(if width == Width::Half { Opcode::SelB16 } else { Opcode::SelB32 }, dst, &[if_true, test, if_false])
    }

    /// Whether the instruction that makes `value` can make this conversion of its result too.
    fn converts(&self, value: Value, from: Type, to: Type) -> bool {
        let Some(op) = self.foldable(value).filter(|_| from.is_float() == to.is_float()) else { return false };
        match op {
            Op::FAdd | Op::FMul | Op::Interpolate(_) => from.is_float(),
            _ if from.is_float() => false,
            Op::Compare(..) => true,
            Op::And | Op::Or | Op::Xor | Op::Not | Op::Shl | Op::Shr | Op::Ashr | Op::UMin | Op::UMax => {
                !from.is_signed() || to.is_half()
            }
            _ => false,
        }
    }

    fn convert(&mut self, x: Value, from: Type, to: Type, rounding: Rounding, dst: Reg) -> InstId {
        let rounds = to.is_float() && from != Type::F16 && rounding != Rounding::Zero;
        if !rounds && self.converts(x, from, to) {
            return self.compute(x, dst);
        }
        let source = self.source(x);
        let id = self.cov(dst, to, source, from);
        if rounds {
            use neep_isa::Rounding::*;
            self.mir[id].code.rounding = [Zero, Even, Up, Down][rounding as usize];
        }
        id
    }
}
