//! Division and the high half of a product, which the hardware lacks.

use super::Builder;
use crate::ir::facts::bits_up_to;
use crate::ir::function::{Scope, Value};
use crate::ir::op::{Number, Op, Relation, Rounding, Width};
use crate::rules::rule;

const DIGIT_BITS: u32 = 16;
const DIGIT_MASK: u32 = (1 << DIGIT_BITS) - 1;

/// The ulps by which a reciprocal is lowered: more than the conversions, `rcp` and a product can raise it together.
const RECIPROCAL_MARGIN: u32 = 8;
/// Below this dividend, the first estimate of a quotient is short by less than 2.
const ONE_ESTIMATE_LIMIT: u32 = 1 << 18;
/// The first estimate leaves less than this for the second.
const LARGEST_SECOND_ESTIMATE: u32 = 0xffff;

/// How many divisions the builder remembers.
const REMEMBERED: usize = 4;

/// A division that was expanded.
#[derive(Clone, Copy)]
pub(super) struct Division {
    /// The dividend and the divisor.
    pub operands: [Value; 2],
    quotient: Value,
    /// The remainder, or that plus the divisor.
    excess: Value,
}

impl Builder {
    pub(super) fn division_of(&self, quotient: Value) -> Option<Division> {
        self.divisions.iter().rfind(|division| division.quotient == quotient).copied()
    }

    /// a − (a / b) · b, from what the division has left over.
    pub(super) fn remainder_of(&mut self, dividend: Value, multiple: Value) -> Option<Value> {
        let product = Some(self.function[multiple]).filter(|inst| inst.op == Op::IMul)?;
        let divisor = product.arg(1);
        let division = self.division_of(product.arg(0)).filter(|division| division.operands == [dividend, divisor])?;
        rule("remainder-from-division").then(|| {
            // The difference wraps to a larger number unless the divisor fits once more.
            let reduced = self.isub(division.excess, divisor);
            self.binary(Op::UMin, division.excess, reduced)
        })
    }

    /// `op` is `UDiv` or `UMulHigh`.
    pub(super) fn expand(&mut self, op: Op, x: Value, y: Value) -> Option<Value> {
        match (op, self.as_constant(y)) {
            (Op::UDiv, Some(0)) => rule("divide-by-zero").then_some(x),
            (Op::UDiv, _) if self.possible_bits(x) == 0 && rule("zero-divided") => {
                Some(self.constant(self.width(x), 0))
            }
            (Op::UDiv, Some(divisor)) if divisor.is_power_of_two() => {
                rule("divide-by-power-of-two").then(|| self.shr_imm(x, divisor.trailing_zeros()))
            }
            // The front end keeps the operation whole, since its operand may still turn out to be constant.
            _ if !self.lowers => {
                self.function.needs_lowering = true;
                None
            }
            (Op::UDiv, Some(divisor)) if rule("divide-by-constant") => Some(self.divide_by_constant(x, divisor)),
            (Op::UDiv, _) => rule("divide-in-floats").then(|| self.divide_in_floats(x, y)),
            _ => rule("multiply-high").then(|| self.multiply_high(x, y)),
        }
    }

    /// Long multiplication in 16-bit digits. Digits that are known to be zero fold away.
    fn multiply_high(&mut self, x: Value, y: Value) -> Value {
        let [x_low, y_low] = [x, y].map(|value| self.and_imm(value, DIGIT_MASK));
        let [x_high, y_high] = [x, y].map(|value| self.shr_imm(value, DIGIT_BITS));
        let low_low = self.imul(x_low, y_low);
        let high_low = self.imul(x_high, y_low);
        let low_high = self.imul(x_low, y_high);
        let high_high = self.imul(x_high, y_high);

        // The middle column is summed in two steps, neither of which can overflow.
        let low_carry = self.shr_imm(low_low, DIGIT_BITS);
        let first_middle = self.iadd(high_low, low_carry);
        let middle_digit = self.and_imm(first_middle, DIGIT_MASK);
        let second_middle = self.iadd(low_high, middle_digit);

        let first_carry = self.shr_imm(first_middle, DIGIT_BITS);
        let second_carry = self.shr_imm(second_middle, DIGIT_BITS);
        let sum = self.iadd(high_high, first_carry);
        self.iadd(sum, second_carry)
    }

    /// Multiplies by ⌈2^shift / divisor⌉ and shifts right.
    ///
    /// This follows Granlund and Montgomery, "Division by Invariant Integers using Multiplication" (1994). They choose
    /// the shift for any dividend. Here it is the least that serves the known range of `x`, which often lets the whole
    /// product fit one word.
    fn divide_by_constant(&mut self, x: Value, divisor: u32) -> Value {
        debug_assert!(divisor > 2 && !divisor.is_power_of_two());
        let largest = u128::from(self.possible_bits(x));
        let wide_divisor = u128::from(divisor);
        if largest < wide_divisor && rule("divide-smaller-number") {
            return Value::ZERO;
        }
        let multiplier = |shift: u32| (1u128 << shift).div_ceil(wide_divisor);
        // The multiplier is too large by a little, and that must not add up to a step of the quotient.
        let excess = |shift: u32| multiplier(shift) * wide_divisor - (1 << shift);
        let is_exact = |shift: u32| excess(shift) * largest < 1 << shift;
        let fits_word = |number: u128| number < 1 << u32::BITS;

        if let Some(shift) = (1..32).find(|&shift| is_exact(shift) && fits_word(multiplier(shift) * largest))
            && rule("divide-by-low-product")
        {
            let product = self.imul_imm(x, multiplier(shift) as u32);
            return self.shr_imm(product, shift);
        }
        if let Some(shift) = (32..64).find(|&shift| is_exact(shift) && fits_word(multiplier(shift)))
            && rule("divide-by-high-product")
        {
            let factor = self.int(multiplier(shift) as u32);
            let high = self.multiply_high(x, factor);
            return self.shr_imm(high, shift - u32::BITS);
        }
        // The multiplier needs 33 bits. Its top bit adds `x` once more, and the sum is halved first lest it overflow.
        let divisor_bits = u32::BITS - divisor.leading_zeros();
        let factor = self.int(multiplier(u32::BITS + divisor_bits) as u32);
        let high = self.multiply_high(x, factor);
        let difference = self.isub(x, high);
        let halved = self.shr_imm(difference, 1);
        let half_sum = self.iadd(halved, high);
        self.shr_imm(half_sum, divisor_bits - 1)
    }

    /// Estimates the quotient from below in floats, estimates what the remainder adds, and corrects by one.
    ///
    /// An estimate is short by under 2^-19 of itself plus 1, so the second leaves less than 2.
    fn divide_in_floats(&mut self, x: Value, y: Value) -> Value {
        let operands = [x, y];
        // The bounds that are promised below would not hold for a divisor of zero.
        let y = self.binary(Op::UMax, y, Value::ONE);
        let largest_quotient = self.possible_bits(x);
        let estimates = if largest_quotient < ONE_ESTIMATE_LIMIT && rule("divide-with-one-estimate") { 1 } else { 2 };

        // The bounds on the error hold only for just these operations.
        let was_exact = std::mem::replace(&mut self.exact, true);
        let divisor = self.convert(y, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero);
        let reciprocal = self.unary(Op::Rcp, divisor);
        let reciprocal = self.iadd_imm(reciprocal, RECIPROCAL_MARGIN.wrapping_neg());
        let mut quotient = Value::ZERO;
        let mut remainder = x;
        for _ in 0..estimates {
            let dividend = self.convert(remainder, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero);
            let product = self.fmul(dividend, reciprocal);
            let estimate = self.convert(product, Number::Float, Number::Unsigned, Width::Full, Rounding::Zero);
            let is_first = quotient == Value::ZERO;
            self.promise_at_most(estimate, if is_first { largest_quotient } else { LARGEST_SECOND_ESTIMATE });
            quotient = self.iadd(quotient, estimate);
            remainder = self.subtract_multiple(remainder, estimate, y);
        }
        self.exact = was_exact;

        let is_short = self.compare(Number::Unsigned, Relation::Ge, remainder, y);
        let quotient = self.iadd(quotient, is_short);
        self.promise_at_most(quotient, largest_quotient);
        if self.divisions.len() == REMEMBERED {
            self.divisions.remove(0);
        }
        self.divisions.push(Division { operands, quotient, excess: remainder });
        quotient
    }

    /// `x` − `count` · `y`. Each digit of −`y` has an instruction that adds its product, which spares the subtraction.
    fn subtract_multiple(&mut self, x: Value, count: Value, y: Value) -> Value {
        let is_short = self.possible_bits(count) <= DIGIT_MASK;
        let has_free_digits = self.function[y].scope == Scope::Draw
            && self.function[count].scope == Scope::Fiber
            && self.possible_bits(y) > DIGIT_MASK;
        if !(has_free_digits && is_short && rule("divide-by-digits")) {
            let multiple = self.imul(count, y);
            return self.isub(x, multiple);
        }
        let negated = self.ineg(y);
        let digits = [!DIGIT_MASK, DIGIT_MASK].map(|mask| self.and_imm(negated, mask));
        digits.into_iter().fold(x, |sum, digit| {
            let product = self.imul(count, digit);
            self.iadd(product, sum)
        })
    }

    /// A constant is shared with other users, and knows its own bits.
    fn promise_at_most(&mut self, value: Value, limit: u32) {
        if self.as_constant(value).is_none() {
            self.restrict(value, bits_up_to(limit.into()));
        }
    }
}
