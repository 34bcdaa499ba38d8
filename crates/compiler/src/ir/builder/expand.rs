//! Division and the high half of a product, which the hardware lacks.

use super::Builder;
use crate::ir::function::Value;
use crate::ir::op::{Number, Op, Relation, Rounding, Width};

impl Builder {
    /// The front end keeps the operation whole, since its operand may still turn out to be constant.
    pub(super) fn expand(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        match (op, self.as_constant(y)) {
            (Op::UDiv, Some(0)) => Some(x),
            (Op::UDiv, Some(divisor)) if divisor.is_power_of_two() => Some(self.shr_imm(x, divisor.trailing_zeros())),
            _ if !self.lowers => {
                self.function.needs_lowering = true;
                None
            }
            (Op::UDiv, Some(divisor)) => Some(self.divide_by_constant(x, divisor)),
            (Op::UDiv, None) => Some(self.divide(x, y)),
            _ => Some(self.multiply_high(x, y)),
        }
    }

    /// Long multiplication in 16-bit digits. Digits that are known to be zero fold away.
    fn multiply_high(&mut self, x: Value, y: Value) -> Value {
        let [x_low, y_low] = [x, y].map(|value| self.and_imm(value, 0xffff));
        let [x_high, y_high] = [x, y].map(|value| self.shr_imm(value, 16));
        let [lowest, first, second, highest] =
            [(x_low, y_low), (x_high, y_low), (x_low, y_high), (x_high, y_high)].map(|(a, b)| self.imul(a, b));
        let carry = self.shr_imm(lowest, 16);
        let first = self.iadd(first, carry);
        let carry = self.and_imm(first, 0xffff);
        let second = self.iadd(second, carry);
        let [first, second] = [first, second].map(|value| self.shr_imm(value, 16));
        let sum = self.iadd(highest, first);
        self.iadd(sum, second)
    }

    /// Granlund and Montgomery, "Division by invariant integers using multiplication", using the known range of `x`.
    fn divide_by_constant(&mut self, x: Value, divisor: u32) -> Value {
        let limit = u128::from(self.possible_bits(x));
        let wide = u128::from(divisor);
        if limit < wide {
            return Value::ZERO;
        }
        let multiplier = |shift: u32| (1u128 << shift).div_ceil(wide);
        let is_exact = |shift: u32| (multiplier(shift) * wide - (1 << shift)) * limit < 1 << shift;
        if let Some(shift) = (1..32).find(|&shift| is_exact(shift) && multiplier(shift) * limit < 1 << 32) {
            let product = self.imul_imm(x, multiplier(shift) as u32);
            return self.shr_imm(product, shift);
        }
        if let Some(shift) = (32..64).find(|&shift| is_exact(shift) && multiplier(shift) < 1 << 32) {
            let factor = self.int(multiplier(shift) as u32);
            let high = self.multiply_high(x, factor);
            return self.shr_imm(high, shift - 32);
        }
        // The multiplier needs 33 bits, so its top bit is added by hand.
        let log = u32::BITS - divisor.leading_zeros();
        let factor = self.int(multiplier(32 + log) as u32);
        let high = self.multiply_high(x, factor);
        let difference = self.isub(x, high);
        let halved = self.shr_imm(difference, 1);
        let sum = self.iadd(halved, high);
        self.shr_imm(sum, log - 1)
    }

    /// Estimates the quotient from below in floats, estimates what the remainder adds, and corrects by one.
    ///
    /// The reciprocal is lowered by 8 ulps, more than the conversions, `rcp` and the product can raise it together. An
    /// estimate is then short by under 2^-19 of itself plus 1, so the second leaves less than 2.
    fn divide(&mut self, x: Value, y: Value) -> Value {
        // The bounds that are promised below would not hold for a divisor of zero.
        let y = self.binary(Op::UMax, y, Value::ONE);
        let outer = std::mem::replace(&mut self.exact, true);
        let divisor = self.convert(y, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero);
        let reciprocal = self.unary(Op::Rcp, divisor);
        let reciprocal = self.iadd_imm(reciprocal, 8u32.wrapping_neg());
        let (mut quotient, mut remainder) = (Value::ZERO, x);
        for _ in 0..if self.possible_bits(x) < 1 << 18 { 1 } else { 2 } {
            let dividend = self.convert(remainder, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero);
            let product = self.fmul(dividend, reciprocal);
            let estimate = self.convert(product, Number::Float, Number::Unsigned, Width::Full, Rounding::Zero);
            let bound = if quotient == Value::ZERO { self.possible_bits(x) } else { 0xffff };
            if self.as_constant(estimate).is_none() {
                self.restrict(estimate, u32::MAX.checked_shr(bound.leading_zeros()).unwrap_or(0));
            }
            let taken = self.imul(estimate, y);
            (quotient, remainder) = (self.iadd(quotient, estimate), self.isub(remainder, taken));
        }
        self.exact = outer;
        let is_short = self.compare(Number::Unsigned, Relation::Ge, remainder, y);
        let quotient = self.iadd(quotient, is_short);
        if self.as_constant(quotient).is_none() {
            self.restrict(quotient, u32::MAX.checked_shr(self.possible_bits(x).leading_zeros()).unwrap_or(0));
        }
        quotient
    }
}
