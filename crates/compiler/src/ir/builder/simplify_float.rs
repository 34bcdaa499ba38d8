//! Algebraic rules for floats and conversions.
//!
//! A rule that can change a bit of the result, the sign of a zero or a NaN included, is off for exact values.

use super::Builder;
use crate::ir::function::{Scope, Value};
use crate::ir::op::{Number, Op, Rounding, Width};
use crate::rules::rule;

/// Adding and taking away a large number is how programs round, so terms above this size are never gathered.
const LARGEST_GATHERED_TERM: f32 = 256.0;

/// How many instructions back each rule looks for proof that a float is not negative.
const SIGN_DEPTH_FOR_MAX: u32 = 3;
const SIGN_DEPTH_FOR_ABS: u32 = 2;
const SIGN_DEPTH_FOR_CLAMP: u32 = 1;

impl Builder {
    /// `op` is `FAdd`, `FMul`, `FMin` or `FMax`. `y` is at least as uniform as `x`, so a constant is `y`.
    pub(super) fn simplify_float_binary(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        // Most operations are on two unrelated values, and leave here.
        let has_negation = self.function[x].op == Op::FNeg || self.function[y].op == Op::FNeg;
        if self.function[y].scope == Scope::Fiber && !has_negation && x != y {
            return None;
        }
        let constant = self.as_float(y);
        // (c ? a : b) op k = c ? (a op k) : (b op k), in which both arms fold.
        if constant.is_some()
            && let Some((condition, arms)) = self.as_choice_of_constants(x)
        {
            let [if_true, if_false] = arms.map(|arm| self.binary(op, arm, y));
            return Some(self.select(condition, if_true, if_false));
        }
        match op {
            Op::FAdd => self.simplify_float_sum(x, constant?),
            Op::FMul => self.simplify_float_product(x, y, constant),
            _ if x == y && !self.exact && rule("float-bound-by-itself") => Some(x),
            Op::FMin => self.simplify_float_min(x, y, constant?),
            _ => self.simplify_float_max(x, y, constant?),
        }
    }

    fn simplify_float_sum(&mut self, x: Value, constant: f32) -> Option<Value> {
        if constant == 0.0 && !self.exact && rule("float-add-zero") {
            return Some(x);
        }
        // (a + j) + k = a + (j + k)
        let (rest, first) = self.as_loose_operation_with_constant(x, Op::FAdd)?;
        let are_small = first.abs().max(constant.abs()) <= LARGEST_GATHERED_TERM;
        let sum = first + constant;
        if are_small && sum.is_normal() && rule("float-gather-terms") {
            let sum = self.float(Width::Full, sum);
            return Some(self.fadd(rest, sum));
        }
        None
    }

    fn simplify_float_product(&mut self, x: Value, y: Value, constant: Option<f32>) -> Option<Value> {
        let left = self.function[x];
        let right = self.function[y];
        if !self.exact {
            match constant {
                Some(0.0) if rule("float-times-zero") => return Some(self.constant(left.width, 0)),
                Some(1.0) if rule("float-times-one") => return Some(x),
                Some(-1.0) if rule("float-times-minus-one") => return Some(self.fneg(x)),
                _ => {}
            }
        }
        // Signs move outwards, where they become modifiers and let equal products meet.
        if left.op == Op::FNeg && rule("float-sign-of-left-factor") {
            let product = self.fmul(left.arg(0), y);
            return Some(self.fneg(product));
        }
        if right.op == Op::FNeg && rule("float-sign-of-right-factor") {
            let product = self.fmul(x, right.arg(0));
            return Some(self.fneg(product));
        }
        // (a · j) · k = a · (j · k)
        let (rest, first) = self.as_loose_operation_with_constant(x, Op::FMul)?;
        let product = first * constant?;
        if product.is_normal() && rule("float-gather-factors") {
            let product = self.float(Width::Full, product);
            return Some(self.fmul(rest, product));
        }
        None
    }

    /// The operands of `value`, if it is a full `op` with a constant and may be reassociated with what is being added.
    fn as_loose_operation_with_constant(&self, value: Value, op: Op) -> Option<(Value, f32)> {
        let inst = &self.function[value];
        if self.exact || inst.exact || inst.op != op || inst.width != Width::Full {
            return None;
        }
        Some((inst.arg(0), self.as_float(inst.arg(1))?))
    }

    /// `y` is the constant `bound`. Saturation is free, as a flag on the instruction that makes its operand.
    fn simplify_float_min(&mut self, x: Value, y: Value, bound: f32) -> Option<Value> {
        let inner = self.function[x];
        if bound == 1.0 {
            // min(max(a, 0), 1) = sat(a). Both give 0 for a NaN.
            if inner.op == Op::FMax && self.as_constant(inner.arg(1)) == Some(0) && rule("clamp-max-then-min") {
                return Some(self.unary(Op::FSat, inner.arg(0)));
            }
            if inner.op == Op::FSat && rule("min-of-saturated") {
                return Some(x);
            }
            // min(max(a, b), 1) = sat(max(a, b)), if b is not negative.
            let is_raised = inner.op == Op::FMax && self.is_non_negative_float(x, SIGN_DEPTH_FOR_CLAMP);
            if is_raised && !self.exact && rule("clamp-of-non-negative") {
                return Some(self.unary(Op::FSat, x));
            }
        }
        self.merge_float_bounds(Op::FMin, x, y)
    }

    /// `y` is the constant `bound`.
    fn simplify_float_max(&mut self, x: Value, y: Value, bound: f32) -> Option<Value> {
        let inner = self.function[x];
        if self.exact {
            return None;
        }
        if bound == 0.0 {
            // max(min(a, 1), 0) = sat(a), but for a NaN.
            if inner.op == Op::FMin && self.as_float(inner.arg(1)) == Some(1.0) && rule("clamp-min-then-max") {
                return Some(self.unary(Op::FSat, inner.arg(0)));
            }
            if self.is_non_negative_float(x, SIGN_DEPTH_FOR_MAX) && rule("max-of-non-negative") {
                return Some(x);
            }
        }
        // max(sat(a), k) = sat(max(a, k))
        if inner.op == Op::FSat && (0.0..=1.0).contains(&bound) && rule("max-of-saturated") {
            let raised = self.binary(Op::FMax, inner.arg(0), y);
            return Some(self.unary(Op::FSat, raised));
        }
        self.merge_float_bounds(Op::FMax, x, y)
    }

    /// min(min(a, j), k) = min(a, min(j, k)), and the same for max.
    fn merge_float_bounds(&mut self, op: Op, x: Value, bound: Value) -> Option<Value> {
        let inner = self.function[x];
        if !self.exact && inner.op == op && self.as_constant(inner.arg(1)).is_some() && rule("float-merge-bounds") {
            let tighter = self.binary(op, inner.arg(1), bound);
            return Some(self.binary(op, inner.arg(0), tighter));
        }
        None
    }

    /// A float that is one of two constants, with the condition that picks the first.
    fn as_choice_of_constants(&mut self, value: Value) -> Option<(Value, [Value; 2])> {
        let inst = self.function[value];
        if inst.width != Width::Full {
            return None;
        }
        match inst.op {
            Op::Select => {
                let arms = self.constant_arms(value)?;
                rule("float-into-selection").then_some((inst.arg(0), arms))
            }
            // An integer with one possible bit converts to 0 or to that bit's value.
            Op::Convert { from: Number::Signed | Number::Unsigned, to: Number::Float, .. } => {
                let integer = self.function[inst.arg(0)];
                let is_flag = integer.width == Width::Full && integer.bits.is_power_of_two();
                if is_flag && integer.is_non_negative() && rule("float-into-converted-flag") {
                    let if_set = self.float(Width::Full, integer.bits as f32);
                    return Some((inst.arg(0), [if_set, Value::ZERO]));
                }
                None
            }
            _ => None,
        }
    }

    /// Whether the last `depth` instructions show that a float is not below zero.
    fn is_non_negative_float(&self, value: Value, depth: u32) -> bool {
        let inst = &self.function[value];
        let holds_for_arg = |index: usize| depth > 0 && self.is_non_negative_float(inst.arg(index), depth - 1);
        match inst.op {
            Op::Const => self.as_float(value).is_some_and(|number| number.is_sign_positive()),
            Op::FAbs | Op::FSat | Op::Exp2 | Op::Convert { from: Number::Unsigned, to: Number::Float, .. } => true,
            Op::FMul if inst.arg(0) == inst.arg(1) => true,
            Op::FAdd | Op::FMul | Op::FMin => holds_for_arg(0) && holds_for_arg(1),
            Op::FMax => holds_for_arg(1) || holds_for_arg(0),
            Op::Sqrt | Op::Rsq => holds_for_arg(0),
            _ => false,
        }
    }

    /// The rules for every operation with one operand, on floats or on integers.
    pub(super) fn simplify_unary(&mut self, op: Op, x: Value) -> Option<Value> {
        let inner = self.function[x];
        let operand = inner.arg(0);
        let is_loose = !self.exact && !inner.exact;
        Some(match (op, inner.op) {
            (Op::Not, Op::Not) if rule("double-not") => operand,
            (Op::IAbs, Op::IAbs) if rule("double-abs") => x,
            (Op::IAbs, _) if inner.is_non_negative() && rule("abs-of-non-negative") => x,

            (Op::FNeg, Op::FNeg) if is_loose && rule("float-double-negation") => operand,
            (Op::FAbs, Op::FNeg) if rule("float-abs-of-negation") => self.unary(Op::FAbs, operand),
            (Op::FAbs, _)
                if is_loose
                    && self.is_non_negative_float(x, SIGN_DEPTH_FOR_ABS)
                    && rule("float-abs-of-non-negative") =>
            {
                x
            }
            (Op::FSat, Op::FSat) if rule("double-saturation") => x,
            (Op::FSat, Op::FMax) if self.as_constant(inner.arg(1)) == Some(0) && rule("saturation-of-max") => {
                self.unary(Op::FSat, operand)
            }
            _ if is_rounding(op) && gives_whole_number(inner.op) && rule("round-whole-number") => x,

            (Op::Rcp, Op::Sqrt) if is_loose && rule("rcp-of-sqrt") => self.unary(Op::Rsq, operand),
            (Op::Rcp, Op::Rsq) if is_loose && rule("rcp-of-rsq") => self.unary(Op::Sqrt, operand),
            (Op::Rcp, Op::Rcp) if is_loose && rule("double-rcp") => operand,
            _ => return None,
        })
    }

    /// `width` is that of the result.
    pub(super) fn simplify_convert(&mut self, from: Number, to: Number, width: Width, x: Value) -> Option<Value> {
        let inner = self.function[x];
        let is_float = from == Number::Float;
        if is_float != (to == Number::Float) {
            // A conversion to an integer truncates by itself.
            let is_redundant = is_float && inner.op == Op::FTrunc && rule("convert-truncated");
            return is_redundant.then(|| self.convert(inner.arg(0), from, to, width, Rounding::Zero));
        }
        if inner.width == width {
            return rule("convert-to-same-width").then_some(x);
        }
        if !is_float {
            // One spelling for each integer conversion, so that equal ones meet.
            let extends_sign = from == Number::Signed && width == Width::Full && !inner.is_non_negative();
            let number = if extends_sign { Number::Signed } else { Number::Unsigned };
            if (from != number || to != number) && rule("convert-spelling") {
                return Some(self.resize(x, number, width));
            }
        }
        self.undo_resize(from, width, x)
    }

    /// The original of `x`, if resizing `x` to `width` gives back just what an earlier resizing was given.
    fn undo_resize(&self, from: Number, width: Width, x: Value) -> Option<Value> {
        let inner = &self.function[x];
        let Op::Convert { from: inner_from, to: inner_to, .. } = inner.op else { return None };
        let is_float = from == Number::Float;
        let is_same_kind = |number: Number| (number == Number::Float) == is_float;
        let original = inner.arg(0);
        if self.width(original) != width || !is_same_kind(inner_from) || !is_same_kind(inner_to) {
            return None;
        }
        let is_lossless = match width {
            // A float's denormals are flushed on the way.
            Width::Half => !(is_float && self.exact) && rule("widen-then-narrow"),
            Width::Full => {
                let fits_half = self.possible_bits(original) <= Width::Half.mask();
                from == Number::Unsigned && fits_half && rule("narrow-then-widen")
            }
        };
        is_lossless.then_some(original)
    }
}

fn is_rounding(op: Op) -> bool {
    matches!(op, Op::FFloor | Op::FCeil | Op::FTrunc | Op::FRoundEven)
}

fn gives_whole_number(op: Op) -> bool {
    is_rounding(op) || matches!(op, Op::Convert { from: Number::Signed | Number::Unsigned, to: Number::Float, .. })
}
