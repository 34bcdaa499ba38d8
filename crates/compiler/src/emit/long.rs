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
                Num::long(low, ir!(self, iadd(iadd(x.high, y.high), ult(low, y.low))))
            }
            Op::ISub => Num::long(self.isub(x.low, y.low), ir!(self, isub(isub(x.high, y.high), ult(x.low, y.low)))),
            Op::IMul => {
                let crossed = ir!(self, iadd(imul(x.low, y.high), imul(x.high, y.low)));
                Num::long(self.imul(x.low, y.low), ir!(self, iadd(binary(Op::UMulHigh, x.low, y.low), crossed)))
            }
            Op::Shl | Op::Shr | Op::Ashr => self.shift_long(op, x, y.low),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
                let number = if matches!(op, Op::SMin | Op::SMax) { Number::Signed } else { Number::Unsigned };
                let relation = if matches!(op, Op::SMin | Op::UMin) { Relation::Lt } else { Relation::Gt };
                ir!(self, choose(relate_long(number, relation, x, y), x, y))
            }
            Op::UAddSat => {
                let sum = self.operate_long(Op::IAdd, x, y);
                ir!(self, choose(relate_long(Number::Unsigned, Relation::Lt, sum, x), num(x.scalar, u64::MAX), sum))
            }
            Op::SAddSat => {
                let sum = self.operate_long(Op::IAdd, x, y);
                let overflows = ir!(self, shr_imm(and(xor(sum.high, x.high), xor(sum.high, y.high)), 31));
                ir!(self, choose(overflows, operate_imm(Op::Xor, sign_mask(x), u64::MAX >> 1), sum))
            }
            Op::UDiv => self.divide_long(x, y),
            _ => Num::long(self.binary(op, x.low, y.low), self.binary(op, x.high, y.high)),
        }
    }

    /// The hardware takes counts modulo 32. Shifting by 1 and then by the count's complement makes a count of 0 work.
    fn shift_long(&mut self, op: Op, x: Num, count: Value) -> Num {
        let (is_far, complement) = (self.and_imm(count, 32), self.not(count));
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

    /// The upper 64 bits of an unsigned product.
    pub(super) fn long_product_high(&mut self, x: Num, y: Num) -> Num {
        let zero_extended = |word: Value| Num::long(word, Value::ZERO);
        let [lowest, first, second, highest] = [(x.low, y.low), (x.high, y.low), (x.low, y.high), (x.high, y.high)]
            .map(|(a, b)| self.operate_long(Op::IMul, zero_extended(a), zero_extended(b)));
        let first = self.operate_long(Op::IAdd, first, zero_extended(lowest.high));
        let second = self.operate_long(Op::IAdd, second, zero_extended(first.low));
        let sum = self.operate_long(Op::IAdd, highest, zero_extended(first.high));
        self.operate_long(Op::IAdd, sum, zero_extended(second.high))
    }

    fn divide_long(&mut self, x: Num, y: Num) -> Num {
        match (self.as_bits(x), self.as_bits(y)) {
            (Some(x), Some(y)) => return self.num(Scalar::Int64, x.checked_div(y).unwrap_or(u64::MAX)),
            (_, Some(y)) if y.is_power_of_two() => return self.operate_imm(Op::Shr, x, y.ilog2().into()),
            _ => {}
        }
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
        let variables = [x.low, x.high, Value::ZERO, Value::ZERO, Value::ZERO].map(|initial| self.variable(initial));
        self.repeat_until(|b| {
            let [low, high, rest_low, rest_high, step] = variables.map(|variable| b.get(variable));
            let mut rest = b.operate_imm(Op::Shl, Num::long(rest_low, rest_high), 1);
            rest.low = ir!(b, or(rest.low, shr_imm(high, 31)));
            let fits = b.relate_long(Number::Unsigned, Relation::Ge, rest, y);
            let rest = ir!(b, choose(fits, operate_long(Op::ISub, rest, y), rest));
            let shifted = b.operate_imm(Op::Shl, Num::long(low, high), 1);
            let next = [b.or(shifted.low, fits), shifted.high, rest.low, rest.high, b.iadd_imm(step, 1)];
            variables.into_iter().zip(next).for_each(|(variable, value)| b.set(variable, value));
            Test::Each(b.is(step, 63))
        });
        Num::long(self.get(variables[0]), self.get(variables[1]))
    }

    /// Converts the top 31 or 32 bits, with the lowest set if any was dropped, so that it rounds only once.
    pub(super) fn long_to_float(&mut self, x: Num, number: Number, width: Width, rounding: Rounding) -> Value {
        let is_signed = number == Number::Signed;
        let top = if is_signed { ir!(self, operate(Op::Xor, x, sign_mask(x))) } else { x };
        let excess = self.operate_imm(Op::Shr, top, if is_signed { 31 } else { 32 }).low;
        let count = ir!(self, iadd_imm(highest_bit(Number::Unsigned, excess), 1));
        let kept = self.shift_long(if is_signed { Op::Ashr } else { Op::Shr }, x, count);
        let restored = self.shift_long(Op::Shl, kept, count);
        let bits = ir!(self, or(kept.low, not_equal(restored.low, x.low)));
        let power = ir!(self, shl_imm(iadd_imm(count, 127), 23));
        let full = ir!(self, fmul(convert(bits, number, Number::Float, Width::Full, rounding), power));
        self.convert(full, Number::Float, Number::Float, width, rounding)
    }

    pub(super) fn float_to_long(&mut self, x: Value, number: Number) -> Num {
        let outer = std::mem::replace(&mut self.exact, true);
        let x = self.resize(x, Number::Float, Width::Full);
        let size = self.fabs(x);
        let high = ir!(self, trunc(scale(size, 1.0 / TWO_TO_THE_32)));
        let low = ir!(self, fadd(size, scale(high, -TWO_TO_THE_32)));
        let [low, high] = [low, high].map(|part| self.float_to_integer(part, Number::Unsigned, Scalar::Int32).low);
        self.exact = outer;
        let sign = if number == Number::Signed { self.ashr_imm(x, 31) } else { Value::ZERO };
        self.negate_where(Num::long(low, high), Num::long(sign, sign))
    }
}
