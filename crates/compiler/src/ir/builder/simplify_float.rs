//! Algebraic rules for floats and conversions. A rule that can change a bit of the result is off for exact values.

use super::Builder;
use crate::ir::function::{Scope, Value};
use crate::ir::op::{Number, Op, Width};

impl Builder {
    /// `y` is at least as uniform as `x`.
    pub(super) fn simplify_float_binary(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        let (inner, other) = (self.function[x], self.function[y]);
        if other.scope == Scope::Fiber && !matches!((inner.op, other.op), (Op::FNeg, _) | (_, Op::FNeg)) && x != y {
            return None;
        }
        let number = self.as_float(y);
        let is_loose = !self.exact;
        if let Some((condition, arms)) = number.and_then(|_| self.as_choice_of_constants(x)) {
            let [if_true, if_false] = arms.map(|arm| self.binary(op, arm, y));
            return Some(self.select(condition, if_true, if_false));
        }
        Some(match op {
            Op::FAdd if is_loose && number == Some(0.0) => x,
            Op::FMul if is_loose && number == Some(0.0) => self.constant(inner.width, 0),
            Op::FMul if is_loose && number == Some(1.0) => x,
            Op::FMul if is_loose && number == Some(-1.0) => self.fneg(x),
            // Signs move outwards, where they become modifiers and let equal products meet.
            Op::FMul if inner.op == Op::FNeg => {
                let product = self.fmul(inner.arg(0), y);
                self.fneg(product)
            }
            Op::FMul if other.op == Op::FNeg => {
                let product = self.fmul(x, other.arg(0));
                self.fneg(product)
            }
            Op::FMin | Op::FMax if is_loose && x == y => x,
            Op::FMin if number == Some(1.0) && inner.op == Op::FMax && self.as_constant(inner.arg(1)) == Some(0) => {
                self.unary(Op::FSat, inner.arg(0))
            }
            Op::FMax
                if is_loose
                    && number == Some(0.0)
                    && inner.op == Op::FMin
                    && self.as_float(inner.arg(1)) == Some(1.0) =>
            {
                self.unary(Op::FSat, inner.arg(0))
            }
            Op::FMax if is_loose && number == Some(0.0) && self.is_non_negative(x, 3) => x,
            Op::FMin if number == Some(1.0) && inner.op == Op::FSat => x,
            Op::FMin if is_loose && number == Some(1.0) && inner.op == Op::FMax && self.is_non_negative(x, 1) => {
                self.unary(Op::FSat, x)
            }
            Op::FMax
                if is_loose && inner.op == Op::FSat && number.is_some_and(|number| (0.0..=1.0).contains(&number)) =>
            {
                let raised = self.binary(op, inner.arg(0), y);
                self.unary(Op::FSat, raised)
            }
            Op::FMin | Op::FMax if is_loose && inner.op == op && number.and(self.as_float(inner.arg(1))).is_some() => {
                let bound = self.binary(op, inner.arg(1), y);
                self.binary(op, inner.arg(0), bound)
            }
            // Constant factors and terms gather.
            Op::FAdd | Op::FMul if is_loose && !inner.exact && inner.op == op && inner.width == Width::Full => {
                let (first, second) = (self.as_float(inner.arg(1))?, number?);
                let gathered = if op == Op::FAdd { first + second } else { first * second };
                // Adding and taking away a large number is how programs round, and must stay.
                let is_safe = gathered.is_normal() && (op == Op::FMul || first.abs().max(second.abs()) <= 256.0);
                let gathered = is_safe.then(|| self.float(Width::Full, gathered))?;
                self.binary(op, inner.arg(0), gathered)
            }
            _ => return None,
        })
    }

    /// A float that is one of two constants, with the condition that picks the first.
    fn as_choice_of_constants(&mut self, value: Value) -> Option<(Value, [Value; 2])> {
        let inst = self.function[value];
        match inst.op {
            Op::Select if inst.width == Width::Full => {
                let arms = [inst.arg(1), inst.arg(2)];
                arms.iter().all(|&arm| self.as_constant(arm).is_some()).then_some((inst.arg(0), arms))
            }
            Op::Convert { from: Number::Signed | Number::Unsigned, to: Number::Float, .. } => {
                let source = self.function[inst.arg(0)];
                let is_flag = source.bits.is_power_of_two() && source.bits < 1 << 31;
                (is_flag && source.width == Width::Full && inst.width == Width::Full)
                    .then(|| (inst.arg(0), [self.float(Width::Full, source.bits as f32), Value::ZERO]))
            }
            _ => None,
        }
    }

    fn is_non_negative(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        let arg = |index: usize| depth > 0 && self.is_non_negative(inst.arg(index), depth - 1);
        match inst.op {
            Op::Const => self.as_float(value).is_some_and(|number| number.is_sign_positive()),
            Op::FAbs | Op::FSat | Op::Exp2 | Op::Convert { from: Number::Unsigned, to: Number::Float, .. } => true,
            Op::FMul if inst.arg(0) == inst.arg(1) => true,
            Op::FAdd | Op::FMul | Op::FMin => arg(0) && arg(1),
            Op::FMax => arg(1) || arg(0),
            Op::Sqrt | Op::Rsq => arg(0),
            _ => false,
        }
    }

    pub(super) fn simplify_unary(&mut self, op: Op, x: Value) -> Option<Value> {
        let inner = self.function[x];
        let is_loose = !self.exact && !inner.exact;
        let is_whole = matches!(inner.op, Op::FFloor | Op::FCeil | Op::FTrunc | Op::FRoundEven)
            || matches!(inner.op, Op::Convert { from: Number::Signed | Number::Unsigned, to: Number::Float, .. });
        Some(match (op, inner.op) {
            (Op::FNeg, Op::FNeg) if is_loose => inner.arg(0),
            (Op::Not, Op::Not) => inner.arg(0),
            (Op::FAbs, Op::FNeg) => self.unary(Op::FAbs, inner.arg(0)),
            (Op::FAbs, _) if is_loose && self.is_non_negative(x, 2) => x,
            (Op::FSat, Op::FSat) | (Op::IAbs, Op::IAbs) => x,
            (Op::FSat, Op::FMax) if self.as_constant(inner.arg(1)) == Some(0) => self.unary(Op::FSat, inner.arg(0)),
            (Op::IAbs, _) if inner.bits >> (inner.width.bits() - 1) == 0 => x,
            (Op::FFloor | Op::FCeil | Op::FTrunc | Op::FRoundEven, _) if is_whole => x,
            (Op::Rcp, Op::Sqrt) if is_loose => self.unary(Op::Rsq, inner.arg(0)),
            (Op::Rcp, Op::Rsq) if is_loose => self.unary(Op::Sqrt, inner.arg(0)),
            (Op::Rcp, Op::Rcp) if is_loose => inner.arg(0),
            _ => return None,
        })
    }

    pub(super) fn simplify_convert(&mut self, from: Number, to: Number, width: Width, x: Value) -> Option<Value> {
        let inner = self.function[x];
        let is_float = from == Number::Float;
        if is_float != (to == Number::Float) {
            // The conversion truncates by itself.
            let op = Op::Convert { from, to, rounding: crate::ir::Rounding::Zero };
            return (is_float && inner.op == Op::FTrunc).then(|| self.apply(op, width, 0, &[inner.arg(0)]));
        }
        if inner.width == width {
            return Some(x);
        }
        if !is_float {
            // One spelling for each integer conversion, so that equal ones meet.
            let is_signed = from == Number::Signed && width == Width::Full && inner.bits >> 15 != 0;
            let number = if is_signed { Number::Signed } else { Number::Unsigned };
            if (from, to) != (number, number) {
                return Some(self.resize(x, number, width));
            }
        }
        let Op::Convert { from: first, to: second, .. } = inner.op else { return None };
        let original = inner.arg(0);
        if self.width(original) != width
            || (first == Number::Float) != is_float
            || (second == Number::Float) != is_float
        {
            return None;
        }
        let is_lossless = match width {
            Width::Half => !is_float || !self.exact,
            Width::Full => from == Number::Unsigned && self.possible_bits(original) <= 0xffff,
        };
        is_lossless.then_some(original)
    }
}
