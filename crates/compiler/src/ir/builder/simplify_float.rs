//! Algebraic rules for floats and conversions.
//!
//! A rule that can change a bit of the result, the sign of a zero or a NaN included, is off for exact values.

use super::{Builder, FloatRange};
use crate::ir::function::{Inst, Scope, Value};
use crate::ir::op::{Number, Op, Relation, Rounding, Width};
use crate::rules::rule;

/// Adding and taking away a large number is how programs round, so terms above this size are never gathered.
const LARGEST_GATHERED_TERM: f32 = 256.0;

/// The most multiplications that stand in for a power. Each costs an eighth of its logarithm and its exponential.
const MOST_POWER_STEPS: u32 = 6;

impl Builder {
    /// `op` is `FAdd`, `FMul`, `FMin` or `FMax`. `y` is at least as uniform as `x`, so a constant is `y`.
    pub(super) fn simplify_float_binary(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        if let Some(combined) = self.combine_flags(op, x, y) {
            return Some(combined);
        }
        if op == Op::FAdd
            && let Some(counted) = self.count_flag(x, y).or_else(|| self.count_flag(y, x))
        {
            return Some(counted);
        }
        // Most operations are on two unrelated values, and leave here.
        let has_negation = [x, y].iter().any(|&operand| matches!(self.function[operand].op, Op::FNeg));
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
            Op::FAdd if has_negation && constant.is_none() => self.simplify_float_difference(x, y),
            Op::FAdd => self.simplify_float_sum(x, constant?),
            Op::FMul => self.simplify_float_product(x, y, constant),
            _ if x == y && !self.exact && rule("float-bound-by-itself") => Some(x),
            _ if constant?.is_nan() && !self.exact && rule("float-bound-by-nan") => Some(x),
            Op::FMin => self.simplify_float_min(x, y, constant?),
            _ => self.simplify_float_max(x, y, constant?),
        }
    }

    /// Lets even exact work lose its terms of 0 and its factors of 0 and 1, which affine matrices are full of.
    pub fn ignore_specials(&mut self) {
        self.function.ignores_specials = true;
    }

    fn keeps_specials(&self) -> bool {
        self.exact && !self.function.ignores_specials
    }

    /// Whether what is being added may take `inner` apart. Work that needs its precision stays out of relaxed work.
    pub fn may_merge_with(&self, inner: &Inst) -> bool {
        !self.exact && !inner.exact && (inner.relaxed || !self.relaxed)
    }

    fn simplify_float_difference(&mut self, x: Value, y: Value) -> Option<Value> {
        let negated = |value: Value| Some(&self.function[value]).filter(|it| it.op == Op::FNeg).map(|it| it.arg(0));
        match (negated(x), negated(y)) {
            _ if self.exact => None,
            // As with products, the sign moves outwards so that equal sums meet.
            (Some(first), Some(second)) if rule("float-sign-of-sum") => {
                let sum = self.fadd(first, second);
                Some(self.fneg(sum))
            }
            (Some(first), None) if first == y && rule("float-minus-itself") => Some(self.constant(self.width(x), 0)),
            _ => None,
        }
    }

    fn simplify_float_sum(&mut self, x: Value, constant: f32) -> Option<Value> {
        if constant == 0.0 && !self.keeps_specials() && rule("float-add-zero") {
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
        if !self.keeps_specials() {
            match constant {
                Some(0.0) if rule("float-times-zero") => return Some(self.constant(left.width, 0)),
                Some(1.0) if rule("float-times-one") => return Some(x),
                Some(-1.0) if rule("float-times-minus-one") => return Some(self.fneg(x)),
                _ => {}
            }
        }
        if x == y && left.op == Op::Sqrt && self.may_merge_with(&left) && rule("square-of-root") {
            return Some(left.arg(0));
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
        if inst.op != op || !self.may_merge_with(inst) || inst.width != Width::Full {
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
        }
        if self.exact {
            return None;
        }
        let range = self.float_range(x);
        if range.high <= bound && rule("min-above-range") {
            return Some(x);
        }
        if bound == 1.0 && range.low >= 0.0 && rule("clamp-of-non-negative") {
            return Some(self.unary(Op::FSat, x));
        }
        self.merge_float_bounds(Op::FMin, x, y)
    }

    /// `y` is the constant `bound`.
    fn simplify_float_max(&mut self, x: Value, y: Value, bound: f32) -> Option<Value> {
        let inner = self.function[x];
        if self.exact {
            return None;
        }
        let range = self.float_range(x);
        if range.low >= bound && rule("max-below-range") {
            return Some(x);
        }
        if bound == 0.0 && range.high <= 1.0 && rule("clamp-of-at-most-one") {
            return Some(self.unary(Op::FSat, x));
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
    pub(super) fn as_choice_of_constants(&mut self, value: Value) -> Option<(Value, [Value; 2])> {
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
            op if op.is_float_of_integer() => {
                let integer = self.function[inst.arg(0)];
                let is_flag = integer.width == Width::Full && integer.bits.is_power_of_two();
                if is_flag && integer.is_non_negative() && rule("float-into-converted-flag") {
                    let if_set = self.float(Width::Full, integer.bits as f32);
                    return Some((inst.arg(0), [if_set, Value::ZERO]));
                }
                None
            }
            // 1 − float(c) arrives in this form.
            Op::FNeg if matches!(self.function[inst.arg(0)].op, Op::Convert { .. } | Op::Select) => {
                let (condition, arms) = self.as_choice_of_constants(inst.arg(0))?;
                rule("float-into-negated-choice").then(|| (condition, arms.map(|arm| self.fneg(arm))))
            }
            _ => None,
        }
    }

    /// The rules for comparing `x` with the constant `bound`.
    pub(super) fn simplify_float_compare(&mut self, relation: Relation, x: Value, bound: f32) -> Option<Value> {
        let inner = self.function[x];
        let is_order = !matches!(relation, Relation::Eq | Relation::Ne);
        let has_square = inner.width == Width::Full && bound > 0.0 && (bound * bound).is_normal();
        // A negative operand has no root and fails every test, so only those that it would fail anyway can change.
        let keeps_failure =
            || matches!(relation, Relation::Gt | Relation::Ge) || self.float_range(inner.arg(0)).low >= 0.0;
        if inner.op == Op::Sqrt
            && is_order
            && has_square
            && self.may_merge_with(&inner)
            && keeps_failure()
            && rule("compare-squares")
        {
            let square = self.float(Width::Full, bound * bound);
            return Some(self.compare(Number::Float, relation, inner.arg(0), square));
        }
        None
    }

    /// exp2(log2(a) · n) for a whole n, by squaring and multiplying.
    fn simplify_power(&mut self, product: Value) -> Option<Value> {
        let (logarithm, exponent) = match self.function[product] {
            Inst { op: Op::FMul, args: [logarithm, factor, _], .. } => {
                (self.function[logarithm], self.as_float(factor)?)
            }
            inst => (inst, 1.0),
        };
        let is_loose = self.may_merge_with(&logarithm) && !self.function[product].exact;
        if logarithm.op != Op::Log2 || !is_loose || exponent < 1.0 || exponent.fract() != 0.0 {
            return None;
        }
        let count = exponent as u32;
        if count.ilog2() + count.count_ones() - 1 > MOST_POWER_STEPS || !rule("whole-power") {
            return None;
        }
        // The squares need not wait for the products, so the lowest bit comes first.
        let mut square = logarithm.arg(0);
        let mut power = None;
        for bit in 0..=count.ilog2() {
            if bit > 0 {
                square = self.fmul(square, square);
            }
            if count >> bit & 1 != 0 {
                power = Some(power.map_or(square, |power| self.fmul(power, square)));
            }
        }
        power
    }

    /// The rules for every operation with one operand, on floats or on integers.
    pub(super) fn simplify_unary(&mut self, op: Op, x: Value) -> Option<Value> {
        let inner = self.function[x];
        let operand = inner.arg(0);
        let is_loose = self.may_merge_with(&inner);
        Some(match (op, inner.op) {
            (Op::Not, Op::Not) if rule("double-not") => operand,
            (Op::IAbs, Op::IAbs) if rule("double-abs") => x,
            (Op::IAbs, _) if inner.is_non_negative() && rule("abs-of-non-negative") => x,

            (Op::FNeg, Op::FNeg) if !self.exact && !inner.exact && rule("float-double-negation") => operand,
            (Op::FAbs, Op::FNeg) if rule("float-abs-of-negation") => self.unary(Op::FAbs, operand),
            (Op::FAbs, _)
                if !self.exact
                    && !inner.exact
                    && self.float_range(x).low >= 0.0
                    && rule("float-abs-of-non-negative") =>
            {
                x
            }
            (Op::FSat, Op::FMin)
                if !self.exact && self.as_float(inner.arg(1)) == Some(1.0) && rule("saturation-of-min") =>
            {
                self.unary(Op::FSat, operand)
            }
            (Op::FSat, Op::FMax) if self.as_constant(inner.arg(1)) == Some(0) && rule("saturation-of-max") => {
                self.unary(Op::FSat, operand)
            }
            (Op::FSat, _)
                if !self.exact && self.float_range(x).is_within(FloatRange::UNIT) && rule("saturation-in-range") =>
            {
                x
            }
            // sat(a + b) = max(a, b), for two flags.
            (Op::FSat, Op::FAdd) => self.combine_flags(Op::FMax, operand, inner.arg(1))?,
            (Op::Exp2, Op::FMul | Op::Log2) => self.simplify_power(x)?,
            _ if is_rounding(op) && self.is_whole_number(x) && rule("round-whole-number") => x,

            (Op::Log2, Op::Exp2) if is_loose && rule("log-of-exp") => operand,
            (Op::Rcp, Op::Sqrt) if is_loose && rule("rcp-of-sqrt") => self.unary(Op::Rsq, operand),
            (Op::Rcp, Op::Rsq) if is_loose && rule("rcp-of-rsq") => self.unary(Op::Sqrt, operand),
            (Op::Rcp, Op::Exp2) if is_loose && rule("rcp-of-exp2") => {
                let negated = self.fneg(operand);
                self.unary(Op::Exp2, negated)
            }
            (Op::Rcp, Op::Rcp) if is_loose && rule("double-rcp") => operand,
            _ => return None,
        })
    }

    /// `width` is that of the result.
    pub(super) fn simplify_convert(&mut self, from: Number, to: Number, width: Width, x: Value) -> Option<Value> {
        let inner = self.function[x];
        let is_float = from == Number::Float;
        if !is_float
            && width == Width::Full
            && let Some(field) = self.field_of_full_value(x)
        {
            return Some(self.convert(field, from, to, width, Rounding::Zero));
        }
        if is_float != (to == Number::Float) {
            if is_float
                && width == Width::Full
                && let Some(whole) = self.whole_part_of_fixed_point(x)
            {
                return Some(whole);
            }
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

    /// half(a) & k = a & k, which needs no truncation and may share an instruction with a shift. Bytes come in this form.
    fn field_of_full_value(&mut self, half: Value) -> Option<Value> {
        let (truncated, mask) = self.function.as_operation_with_constant(half, Op::And)?;
        let inst = self.function[truncated];
        let is_truncation = inst.width == Width::Half
            && matches!(inst.op, Op::Convert { from: Number::Unsigned, to: Number::Unsigned, .. });
        let has_no_sign = self.function[half].is_non_negative();
        (is_truncation && has_no_sign && rule("mask-before-truncation")).then(|| self.and_imm(inst.arg(0), mask))
    }

    /// ⌊float(a) / 2ⁿ⌋ = a >> n, if a float holds every bit of a. A fragment's position comes in this form.
    fn whole_part_of_fixed_point(&mut self, x: Value) -> Option<Value> {
        let (converted, scale) = match self.function[x] {
            Inst { op: Op::FMul, args: [converted, factor, _], .. } => {
                (self.function[converted], self.as_float(factor)?)
            }
            inst => (inst, 1.0),
        };
        if !converted.op.is_float_of_integer() {
            return None;
        }
        let integer = &self.function[converted.arg(0)];
        let is_exact =
            converted.width == Width::Full && integer.width == Width::Full && integer.bits >> f32::MANTISSA_DIGITS == 0;
        let count = (0..f32::MANTISSA_DIGITS).find(|&count| scale * (1 << count) as f32 == 1.0)?;
        (is_exact && rule("whole-part-of-fixed-point")).then(|| self.shr_imm(converted.arg(0), count))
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
