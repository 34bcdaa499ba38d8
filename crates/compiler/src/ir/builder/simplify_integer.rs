//! Algebraic rules for integers and bits.
//!
//! In the comments, a and b are any values, and j and k are constants.

use super::Builder;
use crate::ir::function::{Scope, Value};
use crate::ir::op::{Number, Op, Width};
use crate::rules::rule;

/// A factor of `Op::IMul24` that is not negative must be below this.
const MUL24_LIMIT: u64 = 1 << 23;

impl Builder {
    /// For a commutative operation, `y` is at least as uniform as `x`.
    pub(super) fn simplify_integer(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        if let Some(constant) = self.as_constant(y) {
            return self.simplify_with_constant(op, x, constant);
        }
        let width = self.width(x);
        let are_disjoint = self.possible_bits(x) & self.possible_bits(y) == 0;
        match op {
            Op::ISub | Op::Xor if x == y && rule("cancel-with-itself") => Some(self.constant(width, 0)),
            Op::And | Op::Or | Op::SMin | Op::SMax | Op::UMin | Op::UMax if x == y && rule("idempotent") => Some(x),
            Op::And if are_disjoint && rule("and-of-disjoint") => Some(self.constant(width, 0)),
            Op::And | Op::Or => self.merge_range_tests(op, x, y).or_else(|| self.merge_range_tests(op, y, x)),
            Op::Shl | Op::Shr | Op::Ashr => self.simplify_variable_shift(op, x, y),
            Op::ISub => self.simplify_difference(x, y).or_else(|| self.remainder_of(x, y)),
            Op::IAdd => self.simplify_sum(x, y),
            Op::IMul => self.simplify_product(x, y),
            _ => None,
        }
    }

    fn simplify_variable_shift(&mut self, op: Op, x: Value, count: Value) -> Option<Value> {
        let width = self.width(x);
        if self.possible_bits(x) == 0 && rule("shift-of-zero") {
            return Some(self.constant(width, 0));
        }
        // The hardware masks the count by itself.
        let (unmasked, mask) = self.function.as_operation_with_constant(count, Op::And)?;
        (mask == width.bits() - 1 && rule("shift-by-masked-count")).then(|| self.binary(op, x, unmasked))
    }

    fn simplify_difference(&self, x: Value, y: Value) -> Option<Value> {
        let left = &self.function[x];
        let right = &self.function[y];
        // (a + b) - a = b
        if left.op == Op::IAdd && left.arg(0) == y && rule("subtract-first-term") {
            return Some(left.arg(1));
        }
        // (a + b) - b = a
        if left.op == Op::IAdd && left.arg(1) == y && rule("subtract-second-term") {
            return Some(left.arg(0));
        }
        // a - (a - b) = b
        if right.op == Op::ISub && right.arg(0) == x && rule("subtract-difference") {
            return Some(right.arg(1));
        }
        None
    }

    fn simplify_sum(&mut self, x: Value, y: Value) -> Option<Value> {
        // a + (0 - b) = a - b
        if let Some(negated) = self.as_negation(y)
            && rule("add-negated-right")
        {
            return Some(self.isub(x, negated));
        }
        if let Some(negated) = self.as_negation(x)
            && rule("add-negated-left")
        {
            return Some(self.isub(y, negated));
        }
        // (a & j) + (a & k) = a & (j | k), if j and k share no bit. An index that was taken apart comes together so.
        if let Some((whole, first)) = self.function.as_operation_with_constant(x, Op::And)
            && let Some((same, second)) = self.function.as_operation_with_constant(y, Op::And)
            && whole == same
            && first & second == 0
            && rule("join-masked-parts")
        {
            return Some(self.and_imm(whole, first | second));
        }
        if self.can_gather_uniforms(Op::IAdd, x, y) && rule("gather-uniform-terms") {
            return Some(self.gather_uniforms(Op::IAdd, x, y));
        }
        None
    }

    fn simplify_product(&mut self, x: Value, y: Value) -> Option<Value> {
        if self.can_gather_uniforms(Op::IMul, x, y) && rule("gather-uniform-factors") {
            return Some(self.gather_uniforms(Op::IMul, x, y));
        }
        // (a + k) · b = a · b + k · b. The preamble makes k · b, and the copies of an unrolled loop share a · b.
        let left = self.function[x];
        let has_constant_term = self.function.as_operation_with_constant(x, Op::IAdd).is_some();
        if has_constant_term && self.is_fiber_with_uniform(x, y) && rule("distribute-uniform-factor") {
            let shared = self.imul(left.arg(0), y);
            let step = self.imul(left.arg(1), y);
            return Some(self.iadd(shared, step));
        }
        None
    }

    fn is_fiber_with_uniform(&self, x: Value, y: Value) -> bool {
        self.function[x].scope == Scope::Fiber && self.function[y].scope == Scope::Draw
    }

    /// Whether `x op y` is (a op u) op v, with u and v the same for the whole draw.
    fn can_gather_uniforms(&self, op: Op, x: Value, y: Value) -> bool {
        let left = &self.function[x];
        self.is_fiber_with_uniform(x, y) && left.op == op && self.function[left.arg(1)].scope == Scope::Draw
    }

    /// (a op u) op v = a op (u op v), so that the preamble does one of the two.
    fn gather_uniforms(&mut self, op: Op, x: Value, y: Value) -> Value {
        let left = self.function[x];
        let gathered = self.binary(op, left.arg(1), y);
        self.binary(op, left.arg(0), gathered)
    }

    /// The a of 0 - a.
    fn as_negation(&self, value: Value) -> Option<Value> {
        let inst = &self.function[value];
        (inst.op == Op::ISub && self.as_constant(inst.arg(0)) == Some(0)).then(|| inst.arg(1))
    }

    fn simplify_with_constant(&mut self, op: Op, x: Value, constant: u32) -> Option<Value> {
        let width = self.width(x);
        // The rules below may then take a count to be less than the width.
        if matches!(op, Op::Shl | Op::Shr | Op::Ashr) && constant >= width.bits() {
            return rule("shift-count-wraps").then(|| self.binary_imm(op, x, constant % width.bits()));
        }
        self.simplify_by_constant_alone(op, x, constant)
            .or_else(|| self.simplify_field_extraction(op, x, constant))
            .or_else(|| self.merge_constants(op, x, constant))
    }

    /// The rules that need to know no more of `x` than its possible bits.
    fn simplify_by_constant_alone(&mut self, op: Op, x: Value, constant: u32) -> Option<Value> {
        use Op::*;
        let inst = self.function[x];
        let width = inst.width;
        let all_ones = width.mask();
        // The possible bits, read as a number, are also the largest value.
        let bits = inst.bits;
        let is_constant_non_negative = constant <= all_ones >> 1;
        Some(match op {
            IAdd | Or | Xor | Shl | Shr | Ashr | UMax if constant == 0 && rule("zero-is-neutral") => x,
            SMax if constant == 0 && inst.is_non_negative() && rule("signed-max-with-zero") => x,
            UMin if bits <= constant && rule("unsigned-min-above-range") => x,
            SMin if bits <= constant && is_constant_non_negative && rule("signed-min-above-range") => x,
            // Later rules then need to know only sums.
            ISub if rule("subtract-constant") => self.iadd_imm(x, constant.wrapping_neg()),

            IMul | IMul24 if constant == 0 && rule("times-zero") => self.constant(width, 0),
            IMul | IMul24 if constant.is_power_of_two() && rule("times-power-of-two") => {
                self.shl_imm(x, constant.trailing_zeros())
            }
            IMul | IMul24 if constant == all_ones && rule("times-minus-one") => self.ineg(x),

            And if bits & constant == 0 && rule("mask-keeps-nothing") => self.constant(width, 0),
            And if bits & !constant == 0 && rule("mask-keeps-everything") => x,
            Or if bits & !constant == 0 && rule("or-covers-everything") => self.constant(width, constant),
            Xor if constant == all_ones && rule("xor-with-ones") => self.unary(Not, x),
            Xor if constant == 1 && inst.is_boolean() && rule("xor-of-boolean") => self.logical_not(x),

            Shr if bits >> constant == 0 && rule("shift-all-out-right") => self.constant(width, 0),
            Shl if (bits << constant) & all_ones == 0 && rule("shift-all-out-left") => self.constant(width, 0),
            Ashr if inst.is_non_negative() && rule("ashr-of-non-negative") => self.shr_imm(x, constant),
            _ => return None,
        })
    }

    /// The rules for taking a field out of what was just packed or extended.
    fn simplify_field_extraction(&mut self, op: Op, x: Value, constant: u32) -> Option<Value> {
        let inst = self.function[x];
        let has_no_carry = || self.possible_bits(inst.arg(0)) & self.possible_bits(inst.arg(1)) == 0;
        match (op, inst.op) {
            // (a | b) & k = a & k, if k keeps no bit of b. The same holds for a shift, and for a sum without carries.
            (Op::And | Op::Shr, Op::Or | Op::IAdd) if inst.op == Op::Or || has_no_carry() => {
                let kept_bits = if op == Op::And { constant } else { inst.width.mask() << constant };
                let lost_side = (0..2).find(|&side| self.possible_bits(inst.arg(side)) & kept_bits == 0)?;
                rule("extract-packed-field").then(|| self.binary_imm(op, inst.arg(1 - lost_side), constant))
            }
            (Op::Ashr, Op::Xor) if constant == inst.width.bits() - 1 => {
                let plain_side = (0..2).find(|&side| self.function[inst.arg(side)].is_non_negative())?;
                rule("sign-of-xor").then(|| self.binary_imm(op, inst.arg(1 - plain_side), constant))
            }
            // The mask drops the copies of the sign, and a zero extension often makes the mask needless.
            (Op::And, Op::Convert { from: Number::Signed, to: Number::Signed, .. })
                if inst.width == Width::Full && constant <= Width::Half.mask() && rule("mask-sign-extension") =>
            {
                let unsigned = self.resize(inst.arg(0), Number::Unsigned, Width::Full);
                Some(self.and_imm(unsigned, constant))
            }
            _ => None,
        }
    }

    /// The rules for (a inner j) op k.
    fn merge_constants(&mut self, op: Op, x: Value, k: u32) -> Option<Value> {
        use Op::*;
        let inner = self.function[x];
        let a = inner.arg(0);
        let j = self.as_constant(inner.arg(1))?;
        let all_ones = inner.width.mask();
        Some(match (inner.op, op) {
            (IAdd, IAdd) if rule("merge-terms") => self.iadd_imm(a, j.wrapping_add(k)),
            (IMul, IMul) if rule("merge-factors") => self.imul_imm(a, j.wrapping_mul(k)),
            (Shl, IMul) if rule("merge-shift-then-factor") => self.imul_imm(a, k << j),
            (IMul, Shl) if rule("merge-factor-then-shift") => self.imul_imm(a, j << k),
            (IMul24, Shl) if u64::from(j) << k < MUL24_LIMIT && rule("merge-short-factor-then-shift") => {
                self.binary_imm(IMul24, a, j << k)
            }
            (And, And) if rule("merge-masks") => self.and_imm(a, j & k),
            (Or, Or) if rule("merge-ors") => self.binary_imm(Or, a, j | k),
            (Xor, Xor) if rule("merge-xors") => self.binary_imm(Xor, a, j ^ k),
            (UMin, UMin) if rule("merge-upper-bounds") => self.binary_imm(UMin, a, j.min(k)),

            (Shl, Shl) | (Shr, Shr) | (Ashr, Ashr) if j + k < inner.width.bits() && rule("merge-shifts") => {
                self.binary_imm(op, a, j + k)
            }
            // A shift there and back only clears the bits that fell off.
            (Shl, Shr) if j == k && rule("shift-left-and-back") => self.and_imm(a, all_ones >> k),
            (Shr | Ashr, Shl) if j == k && rule("shift-right-and-back") => self.and_imm(a, all_ones << k),
            (And, Shr | Ashr) if j | !(all_ones << k) == all_ones && rule("shift-out-the-masked") => {
                self.binary_imm(op, a, k)
            }
            (And, Shl) if j | !(all_ones >> k) == u32::MAX && rule("shift-left-out-the-masked") => self.shl_imm(a, k),
            // No bit falls off the top, so the two shifts are one.
            (Shl, Shr) if self.possible_bits(a) <= all_ones >> j && rule("merge-opposite-shifts") => {
                if j >= k {
                    self.shl_imm(a, j - k)
                } else {
                    self.shr_imm(a, k - j)
                }
            }
            // The mask drops the copies of the sign.
            (Ashr, And) if k <= all_ones >> j && rule("mask-shifted-sign") => {
                let shifted = self.shr_imm(a, j);
                self.and_imm(shifted, k)
            }
            _ => return None,
        })
    }
}
