//! Bit fields, and counting and finding bits, for integers of every size.

use super::Emitter;
use super::scalar::{Num, Scalar};
use crate::ir::{Number, Op, Relation, Value, Width};

impl Emitter {
    /// The lowest `count` bits set, for a 32-bit `count` up to the whole size.
    fn low_mask(&mut self, scalar: Scalar, count: Value) -> Num {
        let unused = Num::word(ir!(self, isub(int(scalar.bits()), count)));
        // A shift by the whole size would wrap round to none, so a count of 0 is a case of its own.
        ir!(self, choose(count, operate(Op::Shr, num(scalar, u64::MAX), unused), num(scalar, 0)))
    }

    pub fn extract_field(&mut self, number: Number, base: Num, offset: Value, count: Value) -> Num {
        if number == Number::Unsigned {
            let shifted = self.operate(Op::Shr, base, Num::word(offset));
            let mask = self.low_mask(base.scalar, count);
            return self.operate(Op::And, shifted, mask);
        }
        // Move the field to the top, and then down again with its sign.
        let unused = ir!(self, isub(int(base.scalar.bits()), count));
        let above = self.isub(unused, offset);
        let at_top = self.operate(Op::Shl, base, Num::word(above));
        let field = self.operate(Op::Ashr, at_top, Num::word(unused));
        ir!(self, choose(count, field, num(base.scalar, 0)))
    }

    pub fn insert_field(&mut self, base: Num, insert: Num, offset: Value, count: Value) -> Num {
        let mask = ir!(self, operate(Op::Shl, low_mask(base.scalar, count), Num::word(offset)));
        let field = ir!(self, operate(Op::And, operate(Op::Shl, insert, Num::word(offset)), mask));
        let kept = ir!(self, operate(Op::And, base, operate_imm(Op::Xor, mask, u64::MAX)));
        self.operate(Op::Or, kept, field)
    }

    /// The number of set bits, as 32 bits. The hardware counts 16 at a time.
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

    /// Joins pieces of `bits` bits each, lowest first, into one value.
    pub fn join(&mut self, pieces: &[Value], bits: u32, width: Width) -> Value {
        let mut joined = self.constant(width, 0);
        for (index, &piece) in (0..).zip(pieces) {
            let shifted = ir!(self, shl_imm(resize(piece, Number::Unsigned, width), index * bits));
            joined = self.or(joined, shifted);
        }
        joined
    }

    /// Piece `index` of `x`, of 8 or 16 bits.
    pub fn piece(&mut self, x: Value, bits: u32, index: u32) -> Value {
        let half = ir!(self, resize(shr_imm(x, index * bits), Number::Unsigned, Width::Half));
        self.field(half, 0, bits)
    }
}
