//! 64-bit integers, as pairs of words.

use super::Emitter;
use super::scalar::{Num, Scalar};
use crate::ir::{Number, Op, Relation, Rounding, Test, Value, Width};

const TWO_TO_THE_32: f32 = 4_294_967_296.0;

impl Emitter {
    pub(super) fn operate_long(&mut self, op: Op, x: Num, y: Num) -> Num {
        match op {
            Op::IAdd => {
                let low = self.iadd(x.low, y.low);
                let high = self.iadd(x.high, y.high);
                let carry = self.ult(low, y.low);
                Num::long(low, self.iadd(high, carry))
            }
            Op::ISub => {
                let low = self.isub(x.low, y.low);
                let high = self.isub(x.high, y.high);
                let borrow = self.ult(x.low, y.low);
                Num::long(low, self.isub(high, borrow))
            }
            Op::IMul => {
                let crossed = ir!(self, iadd(imul(x.low, y.high), imul(x.high, y.low)));
                let low = self.imul(x.low, y.low);
                let carry = self.binary(Op::UMulHigh, x.low, y.low);
                Num::long(low, self.iadd(carry, crossed))
            }
            Op::Shl | Op::Shr | Op::Ashr => self.shift_long(op, x, y.low),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
                let number = if matches!(op, Op::SMin | Op::SMax) { Number::Signed } else { Number::Unsigned };
                let relation = if matches!(op, Op::SMin | Op::UMin) { Relation::Lt } else { Relation::Gt };
                ir!(self, choose(relate_long(number, relation, x, y), x, y))
            }
            Op::UAddSat => {
                let sum = self.operate_long(Op::IAdd, x, y);
                let overflows = self.relate_long(Number::Unsigned, Relation::Lt, sum, x);
                ir!(self, choose(overflows, num(x.scalar, u64::MAX), sum))
            }
            Op::SAddSat => {
                let sum = self.operate_long(Op::IAdd, x, y);
                // A sum has overflowed if its sign is that of neither term.
                let overflows = ir!(self, shr_imm(and(xor(sum.high, x.high), xor(sum.high, y.high)), 31));
                let limit = ir!(self, operate_imm(Op::Xor, sign_mask(x), i64::MAX as u64));
                self.choose(overflows, limit, sum)
            }
            Op::UDiv => self.divide_long(x, y),
            _ => Num::long(self.binary(op, x.low, y.low), self.binary(op, x.high, y.high)),
        }
    }

    /// The hardware takes counts modulo 32. Shifting by 1 and then by the count's complement makes a count of 0 work.
    fn shift_long(&mut self, op: Op, x: Num, count: Value) -> Num {
        let is_far = self.and_imm(count, 32);
        let complement = self.not(count);
        if op == Op::Shl {
            let low = self.shl(x.low, count);
            let high = ir!(self, or(shl(x.high, count), shr(shr_imm(x.low, 1), complement)));
            return self.choose(is_far, Num::long(Value::ZERO, low), Num::long(low, high));
        }
        let high = self.binary(op, x.high, count);
        let low = ir!(self, or(shr(x.low, count), shl(shl_imm(x.high, 1), complement)));
        let fill = if op == Op::Ashr { self.ashr_imm(x.high, 31) } else { Value::ZERO };
        self.choose(is_far, Num::long(high, fill), Num::long(low, high))
    }

    pub(super) fn relate_long(&mut self, number: Number, relation: Relation, x: Num, y: Num) -> Value {
        let low = self.compare(Number::Unsigned, relation, x.low, y.low);
        let high = self.compare(number, relation, x.high, y.high);
        match relation {
            Relation::Eq => self.and(low, high),
            Relation::Ne => self.or(low, high),
            _ => ir!(self, select(equal(x.high, y.high), low, high)),
        }
    }

    /// The upper 64 bits of an unsigned product, by long multiplication in base 2³². No sum here can overflow.
    pub(super) fn long_product_high(&mut self, x: Num, y: Num) -> Num {
        let zero_extended = |word: Value| Num::long(word, Value::ZERO);
        let mut product = |a: Value, b: Value| self.operate_long(Op::IMul, zero_extended(a), zero_extended(b));
        let low_low = product(x.low, y.low);
        let high_low = product(x.high, y.low);
        let low_high = product(x.low, y.high);
        let high_high = product(x.high, y.high);
        let first_middle = self.operate_long(Op::IAdd, high_low, zero_extended(low_low.high));
        let second_middle = self.operate_long(Op::IAdd, low_high, zero_extended(first_middle.low));
        let sum = self.operate_long(Op::IAdd, high_high, zero_extended(first_middle.high));
        self.operate_long(Op::IAdd, sum, zero_extended(second_middle.high))
    }

    fn divide_long(&mut self, x: Num, y: Num) -> Num {
        match (self.as_bits(x), self.as_bits(y)) {
            (Some(x), Some(y)) => return self.num(Scalar::Int64, x.checked_div(y).unwrap_or(u64::MAX)),
            (_, Some(y)) if y.is_power_of_two() => return self.operate_imm(Op::Shr, x, y.ilog2().into()),
            _ => {}
        }
        // Most 64-bit numbers are small, and need only the much quicker 32-bit division.
        let is_long = ir!(self, not_equal(or(x.high, y.high), Value::ZERO));
        let quotient = self.either(Test::Each(is_long), &mut |b, is_long| {
            let quotient =
                if is_long { b.divide_by_bits(x, y) } else { Num::long(b.binary(Op::UDiv, x.low, y.low), Value::ZERO) };
            quotient.parts().collect()
        });
        if let [low, high] = quotient[..] { Num::long(low, high) } else { x }
    }

    /// Long division in base 2. The dividend leaves its variable at the top while the quotient enters at the bottom.
    fn divide_by_bits(&mut self, x: Num, y: Num) -> Num {
        let bits = self.num_variable(x);
        let remainder = self.num_variable(Num::long(Value::ZERO, Value::ZERO));
        let steps = self.variable(Value::ZERO);
        self.repeat_until(|b| {
            let old_bits = b.get_num(bits);
            let old_remainder = b.get_num(remainder);
            let step = b.get(steps);

            let mut partial = b.operate_imm(Op::Shl, old_remainder, 1);
            partial.low = ir!(b, or(partial.low, shr_imm(old_bits.high, 31)));
            let fits = b.relate_long(Number::Unsigned, Relation::Ge, partial, y);
            let new_remainder = ir!(b, choose(fits, operate_long(Op::ISub, partial, y), partial));
            let mut new_bits = b.operate_imm(Op::Shl, old_bits, 1);
            new_bits.low = b.or(new_bits.low, fits);
            let next_step = b.iadd_imm(step, 1);

            b.set_num(bits, new_bits);
            b.set_num(remainder, new_remainder);
            b.set(steps, next_step);
            Test::Each(b.is(step, u64::BITS - 1))
        });
        self.get_num(bits)
    }

    /// Converts the top 31 or 32 bits, with the lowest set if any was dropped, so that it rounds only once.
    pub(super) fn long_to_float(&mut self, x: Num, number: Number, width: Width, rounding: Rounding) -> Value {
        let is_signed = number == Number::Signed;
        // Count the significant bits that a word has no place for.
        let top = if is_signed { ir!(self, operate(Op::Xor, x, sign_mask(x))) } else { x };
        let excess = self.operate_imm(Op::Shr, top, if is_signed { 31 } else { 32 }).low;
        let count = ir!(self, iadd_imm(highest_bit(Number::Unsigned, excess), 1));
        let kept = self.shift_long(if is_signed { Op::Ashr } else { Op::Shr }, x, count);
        let restored = self.shift_long(Op::Shl, kept, count);
        let bits = ir!(self, or(kept.low, not_equal(restored.low, x.low)));
        let power = self.power_of_two(count);
        let full = ir!(self, fmul(convert(bits, number, Number::Float, Width::Full, rounding), power));
        self.convert(full, Number::Float, Number::Float, width, rounding)
    }

    pub(super) fn float_to_long(&mut self, x: Value, number: Number) -> Num {
        let (x, magnitude) = self.exactly(|b| {
            let x = b.resize(x, Number::Float, Width::Full);
            let size = b.fabs(x);
            let high = ir!(b, trunc(scale(size, 1.0 / TWO_TO_THE_32)));
            let low = ir!(b, fadd(size, scale(high, -TWO_TO_THE_32)));
            let [low, high] = [low, high].map(|part| b.float_to_integer(part, Number::Unsigned, Scalar::Int32).low);
            (x, Num::long(low, high))
        });
        let sign = if number == Number::Signed { self.ashr_imm(x, 31) } else { Value::ZERO };
        self.negate_where(magnitude, Num::long(sign, sign))
    }
}
