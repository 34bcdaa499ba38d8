//! Logic that a program spells with floats of 0 and 1, as `step` and `vec4(lessThan(a, b))` give them.
//!
//! Done on the conditions, it needs one conversion for the result in place of one for each operand. A sum of such floats
//! is counted in an integer.

use super::Builder;
use super::flag::Flag;
use crate::ir::function::{Inst, Value};
use crate::ir::op::{Number, Op, Rounding, Width};
use crate::rules::rule;

/// A float holds the sum of two integers exactly, if neither has a bit outside these.
const COUNT_BITS: u32 = (1 << (f32::MANTISSA_DIGITS - 1)) - 1;

/// A quick test that every flag passes.
pub(super) fn may_be_flag(inst: &Inst) -> bool {
    matches!(inst.op, Op::Convert { .. } | Op::Select)
}

impl Builder {
    /// The product, minimum or maximum of two flags.
    pub(super) fn combine_flags(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        let (first, second) = (self.as_flag(x)?, self.as_flag(y)?);
        let combined = match op {
            Op::FMul | Op::FMin if rule("both-flags") => self.both(first, second),
            Op::FMax if rule("either-flag") => self.either(first, second),
            _ => return None,
        };
        Some(self.flag_as_float(combined))
    }

    /// a · flag + b · (1 − flag) = flag ? a : b, which is how programs choose without a branch.
    #[inline]
    pub(super) fn blend_by_flags(&mut self, x: Value, y: Value) -> Option<Value> {
        let (if_set, flag) = self.as_flagged_product(x)?;
        let (if_clear, other) = self.as_flagged_product(y)?;
        (self.are_opposite(flag, other) && rule("blend-by-flags")).then(|| self.select_by(flag, if_set, if_clear))
    }

    #[inline]
    fn as_flagged_product(&self, value: Value) -> Option<(Value, Flag)> {
        let inst = Some(&self.function[value]).filter(|it| matches!(it.op, Op::FMul) && self.may_merge_with(it))?;
        (0..2).find_map(|side| Some((inst.arg(1 - side), self.as_flag(inst.arg(side))?)))
    }

    fn are_opposite(&self, first: Flag, second: Flag) -> bool {
        let [a, b] = [first.condition, second.condition];
        if first.is_inverted == second.is_inverted { self.is_opposite(a, b) || self.is_opposite(b, a) } else { a == b }
    }

    /// float(n) + flag = float(n + flag), and (a + float(n)) + flag = a + float(n + flag). Shadow filters count so.
    pub(super) fn count_flag(&mut self, sum: Value, flag: Value) -> Option<Value> {
        let condition = self.as_count(flag).filter(|&count| self.function[count].is_boolean())?;
        if let Some(count) = self.as_count(sum) {
            return rule("count-flags").then(|| self.counted_on(count, condition));
        }
        let inner = self.function[sum];
        if !matches!(inner.op, Op::FAdd) || !self.may_merge_with(&inner) {
            return None;
        }
        let (count, rest) = (0..2).find_map(|side| Some((self.as_count(inner.arg(side))?, inner.arg(1 - side))))?;
        rule("count-flags-in-sum").then(|| {
            let counted = self.counted_on(count, condition);
            self.fadd(rest, counted)
        })
    }

    /// The small integer that a full float was converted from.
    fn as_count(&self, value: Value) -> Option<Value> {
        let inst = Some(&self.function[value]).filter(|inst| inst.op.is_float_of_integer())?;
        let count = &self.function[inst.arg(0)];
        (inst.width == Width::Full && count.width == Width::Full && count.bits & !COUNT_BITS == 0)
            .then_some(inst.arg(0))
    }

    fn counted_on(&mut self, count: Value, condition: Value) -> Value {
        let count = self.iadd(count, condition);
        self.convert(count, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero)
    }

    fn as_flag(&self, value: Value) -> Option<Flag> {
        let inst = &self.function[value];
        let is_inverted = match inst.op {
            op if op.is_float_of_integer() => false,
            // The selection with these arms exchanged has become a conversion.
            Op::Select if inst.arg(1) == Value::ZERO && self.as_float(inst.arg(2)) == Some(1.0) => true,
            _ => return None,
        };
        let condition = inst.arg(0);
        (inst.width == Width::Full && self.function[condition].is_boolean()).then_some(Flag { condition, is_inverted })
    }

    fn flag_as_float(&mut self, flag: Flag) -> Value {
        let one = self.float(Width::Full, 1.0);
        self.select_by(flag, one, Value::ZERO)
    }
}
