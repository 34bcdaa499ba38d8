//! Integers of every size, on registers of 16 and 32 bits.

use super::scalar::{Num, Scalar};
use super::{Emitter, Values};
use crate::ir::{Number, Op, Relation, Rounding, Value, Width};

impl Emitter {
    /// A constant with the low bits of `bits`.
    pub fn num(&mut self, scalar: Scalar, bits: u64) -> Num {
        let bits = bits & scalar.mask();
        Num { scalar, low: self.constant(scalar.width(), bits as u32), high: self.int((bits >> 32) as u32) }
    }

    pub fn as_bits(&self, x: Num) -> Option<u64> {
        Some(u64::from(self.as_constant(x.high)?) << 32 | u64::from(self.as_constant(x.low)?))
    }

    /// Makes a proper boolean or byte of a register that may hold garbage, as an unset variable's does.
    #[inline]
    pub fn clear_spare_bits(&mut self, scalar: Scalar, value: Value) -> Value {
        match scalar {
            Scalar::Bool if self.possible_bits(value) > 1 => self.not_equal(value, Value::ZERO),
            Scalar::Int8 => self.and_imm(value, 0xff),
            _ => value,
        }
    }

    /// Drops what a byte's register holds above the byte.
    fn wrapped(&mut self, scalar: Scalar, value: Value) -> Num {
        Num::new(scalar, if scalar == Scalar::Int8 { self.and_imm(value, 0xff) } else { value })
    }

    /// The low value, with a signed byte extended to its whole register.
    fn filled(&mut self, x: Num, number: Number) -> Value {
        if x.scalar == Scalar::Int8 && number == Number::Signed {
            ir!(self, ashr_imm(shl_imm(x.low, 8), 8))
        } else {
            x.low
        }
    }

    /// Truncates, or extends as `number` says.
    pub fn extend(&mut self, x: Num, number: Number, to: Scalar) -> Num {
        if x.scalar == to {
            return x;
        }
        let low = ir!(self, resize(filled(x, number), number, to.width()));
        match (to, number) {
            (Scalar::Int64, Number::Signed) => Num::long(low, self.ashr_imm(low, 31)),
            _ => self.wrapped(to, low),
        }
    }

    /// An integer as 32 bits.
    pub fn word_of(&mut self, x: Num, number: Number) -> Value {
        self.extend(x, number, Scalar::Int32).low
    }

    /// Any operation of the IR on two numbers. A shift's count may have any size.
    pub fn operate(&mut self, op: Op, x: Num, mut y: Num) -> Num {
        if matches!(op, Op::Shl | Op::Shr | Op::Ashr) {
            y = self.extend(y, Number::Unsigned, if x.is_long() { Scalar::Int32 } else { x.scalar });
        }
        match (x.scalar, op) {
            (Scalar::Int64, _) => self.operate_long(op, x, y),
            (Scalar::Int8 | Scalar::Int16, Op::UDiv) => {
                let quotient = ir!(self, binary(op, word_of(x, Number::Unsigned), word_of(y, Number::Unsigned)));
                self.extend(Num::word(quotient), Number::Unsigned, x.scalar)
            }
            // In the upper byte, the register's sign and limits are the byte's.
            (Scalar::Int8, Op::SMin | Op::SMax | Op::SAddSat | Op::UAddSat) => {
                Num::new(x.scalar, ir!(self, shr_imm(binary(op, shl_imm(x.low, 8), shl_imm(y.low, 8)), 8)))
            }
            (Scalar::Int8, Op::Ashr) => ir!(self, wrapped(x.scalar, binary(op, filled(x, Number::Signed), y.low))),
            _ => ir!(self, wrapped(x.scalar, binary(op, x.low, y.low))),
        }
    }

    pub fn operate_imm(&mut self, op: Op, x: Num, bits: u64) -> Num {
        ir!(self, operate(op, x, num(x.scalar, bits)))
    }

    pub fn relate(&mut self, number: Number, relation: Relation, x: Num, y: Num) -> Value {
        match x.scalar {
            Scalar::Int64 => self.relate_long(number, relation, x, y),
            _ => ir!(self, compare(number, relation, filled(x, number), filled(y, number))),
        }
    }

    pub fn choose(&mut self, condition: Value, x: Num, y: Num) -> Num {
        Num { low: self.select(condition, x.low, y.low), high: self.select(condition, x.high, y.high), ..x }
    }

    pub fn negate(&mut self, x: Num) -> Num {
        ir!(self, operate(Op::ISub, num(x.scalar, 0), x))
    }

    /// All ones if `x` is negative, else zero.
    pub fn sign_mask(&mut self, x: Num) -> Num {
        self.operate_imm(Op::Ashr, x, u64::from(x.scalar.bits() - 1))
    }

    /// Negates `x` where `mask` is all ones.
    pub fn negate_where(&mut self, x: Num, mask: Num) -> Num {
        ir!(self, operate(Op::ISub, operate(Op::Xor, x, mask), mask))
    }

    pub fn magnitude(&mut self, x: Num) -> Num {
        match x.scalar {
            Scalar::Int64 => ir!(self, negate_where(x, sign_mask(x))),
            _ => ir!(self, wrapped(x.scalar, unary(Op::IAbs, filled(x, Number::Signed)))),
        }
    }

    pub fn signed_quotient(&mut self, x: Num, y: Num) -> Num {
        let quotient = ir!(self, operate(Op::UDiv, magnitude(x), magnitude(y)));
        ir!(self, negate_where(quotient, sign_mask(operate(Op::Xor, x, y))))
    }

    pub fn remainder(&mut self, x: Num, y: Num) -> Num {
        match self.as_bits(y) {
            Some(divisor) if divisor.is_power_of_two() => self.operate_imm(Op::And, x, divisor - 1),
            _ => ir!(self, operate(Op::ISub, x, operate(Op::IMul, operate(Op::UDiv, x, y), y))),
        }
    }

    /// The remainder with the sign of `x`.
    pub fn signed_remainder(&mut self, x: Num, y: Num) -> Num {
        ir!(self, negate_where(remainder(magnitude(x), magnitude(y)), sign_mask(x)))
    }

    /// The remainder with the sign of `y`.
    pub fn signed_modulus(&mut self, x: Num, y: Num) -> Num {
        if self.as_bits(y).is_some_and(|divisor| divisor.is_power_of_two() && divisor <= y.scalar.mask() >> 1) {
            return self.remainder(x, y);
        }
        let remainder = self.signed_remainder(x, y);
        let correction = ir!(self, operate(Op::And, y, sign_mask(operate(Op::Xor, x, y))));
        let is_zero = ir!(self, relate(Number::Unsigned, Relation::Eq, remainder, num(x.scalar, 0)));
        ir!(self, choose(is_zero, remainder, operate(Op::IAdd, remainder, correction)))
    }

    /// The low and the high half of a product.
    pub fn wide_product(&mut self, number: Number, x: Num, y: Num) -> [Num; 2] {
        let mut high = match x.scalar {
            Scalar::Int64 => self.long_product_high(x, y),
            Scalar::Int32 => Num::word(self.binary(Op::UMulHigh, x.low, y.low)),
            _ => {
                let product = ir!(self, imul(word_of(x, Number::Unsigned), word_of(y, Number::Unsigned)));
                let high = Num::word(self.shr_imm(product, x.scalar.bits()));
                self.extend(high, Number::Unsigned, x.scalar)
            }
        };
        if number == Number::Signed {
            for (first, second) in [(x, y), (y, x)] {
                high = ir!(self, operate(Op::ISub, high, operate(Op::And, sign_mask(first), second)));
            }
        }
        [self.operate(Op::IMul, x, y), high]
    }

    /// The lowest `count` bits set, for a 32-bit `count` up to the whole size.
    fn low_mask(&mut self, scalar: Scalar, count: Value) -> Num {
        let unused = Num::word(ir!(self, isub(int(scalar.bits()), count)));
        ir!(self, choose(count, operate(Op::Shr, num(scalar, u64::MAX), unused), num(scalar, 0)))
    }

    pub fn extract_field(&mut self, number: Number, base: Num, offset: Value, count: Value) -> Num {
        if number == Number::Unsigned {
            return ir!(
                self,
                operate(Op::And, operate(Op::Shr, base, Num::word(offset)), low_mask(base.scalar, count))
            );
        }
        let unused = ir!(self, isub(int(base.scalar.bits()), count));
        let above = Num::word(self.isub(unused, offset));
        let field = ir!(self, operate(Op::Ashr, operate(Op::Shl, base, above), Num::word(unused)));
        ir!(self, choose(count, field, num(base.scalar, 0)))
    }

    pub fn insert_field(&mut self, base: Num, insert: Num, offset: Value, count: Value) -> Num {
        let mask = ir!(self, operate(Op::Shl, low_mask(base.scalar, count), Num::word(offset)));
        let field = ir!(self, operate(Op::And, operate(Op::Shl, insert, Num::word(offset)), mask));
        ir!(self, operate(Op::Or, operate(Op::And, base, operate_imm(Op::Xor, mask, u64::MAX)), field))
    }

    /// The number of set bits, as 32 bits.
    pub fn count_bits(&mut self, x: Num) -> Value {
        let mut sum = self.constant(Width::Half, 0);
        for part in x.parts() {
            for low in (0..self.width(part).bits()).step_by(16) {
                let half = ir!(self, resize(shr_imm(part, low), Number::Unsigned, Width::Half));
                sum = ir!(self, iadd(sum, unary(Op::BitCount, half)));
            }
        }
        self.resize(sum, Number::Unsigned, Width::Full)
    }

    pub fn reverse_bits(&mut self, x: Num) -> Num {
        if x.is_long() {
            return Num::long(self.unary(Op::BitReverse, x.high), self.unary(Op::BitReverse, x.low));
        }
        let reversed = ir!(self, shr_imm(unary(Op::BitReverse, word_of(x, Number::Unsigned)), 32 - x.scalar.bits()));
        self.extend(Num::word(reversed), Number::Unsigned, x.scalar)
    }

    /// The place of a word's lowest set bit, or -1.
    pub fn lowest_bit(&mut self, x: Value) -> Value {
        ir!(self, unary(Op::Clz, unary(Op::BitReverse, x)))
    }

    /// The place of a word's highest set bit, or for a signed one the highest that differs from the sign, or -1.
    pub fn highest_bit(&mut self, number: Number, x: Value) -> Value {
        let count = self.unary(if number == Number::Signed { Op::ClzSigned } else { Op::Clz }, x);
        let is_none = self.compare(Number::Signed, Relation::Lt, count, Value::ZERO);
        ir!(self, select(is_none, count, isub(int(31), count)))
    }

    pub fn integer_to_float(&mut self, x: Num, number: Number, width: Width, rounding: Rounding) -> Value {
        match x.scalar {
            Scalar::Int64 => self.long_to_float(x, number, width, rounding),
            _ => ir!(self, convert(filled(x, number), number, Number::Float, width, rounding)),
        }
    }

    pub fn float_to_integer(&mut self, x: Value, number: Number, to: Scalar) -> Num {
        match to {
            Scalar::Int64 => self.float_to_long(x, number),
            _ => ir!(self, wrapped(to, convert(x, Number::Float, number, to.width(), Rounding::Zero))),
        }
    }

    /// The dot product of two vectors, each read as `numbers` says. One 32-bit number stands for four bytes.
    pub fn integer_dot(&mut self, numbers: [Number; 2], x: &[Num], y: &[Num], to: Scalar) -> Num {
        let is_packed = x.len() == 1;
        if self.gpu.has_extended_cat3 && (is_packed || x[0].scalar == Scalar::Int8) {
            let [x, y] =
                [x, y].map(|bytes| self.join(&bytes.iter().map(|byte| byte.low).collect::<Values>(), 8, Width::Full));
            let dot = |b: &mut Self, y: Value| {
                b.apply(Op::Dot4 { mixed: numbers[0] == Number::Signed }, Width::Full, 0, &[x, y, Value::ZERO])
            };
            let sum = if numbers[1] == Number::Signed {
                // The second operand is always unsigned, so it is raised by 128 and the excess is taken away.
                let bias = self.int(0x8080_8080);
                let raised = self.xor(y, bias);
                let (sum, excess) = (dot(self, raised), dot(self, bias));
                self.isub(sum, excess)
            } else {
                dot(self, y)
            };
            return self.extend(Num::word(sum), numbers[0], to);
        }
        let zero = self.num(to, 0);
        (0..if is_packed { 4 } else { x.len() }).fold(zero, |sum, index| {
            let [x, y] = [(x, numbers[0]), (y, numbers[1])].map(|(vector, number)| {
                let component = if is_packed {
                    Num::new(Scalar::Int8, self.piece(vector[0].low, 8, index as u32))
                } else {
                    vector[index]
                };
                self.extend(component, number, to)
            });
            ir!(self, operate(Op::IAdd, sum, operate(Op::IMul, x, y)))
        })
    }

    /// Joins pieces of `bits` bits each, lowest first, into one value.
    pub fn join(&mut self, pieces: &[Value], bits: u32, width: Width) -> Value {
        let zero = self.constant(width, 0);
        (0..).zip(pieces).fold(zero, |joined, (index, &piece)| {
            ir!(self, or(joined, shl_imm(resize(piece, Number::Unsigned, width), index * bits)))
        })
    }

    /// Piece `index` of `x`, of 8 or 16 bits.
    pub fn piece(&mut self, x: Value, bits: u32, index: u32) -> Value {
        ir!(self, field(resize(shr_imm(x, index * bits), Number::Unsigned, Width::Half), 0, bits))
    }
}
