//! Dot products of integers.

use super::scalar::{Num, Scalar};
use super::{Emitter, Values};
use crate::ir::{Number, Op, Value, Width};

/// 128 in each byte. Flipping these bits turns signed bytes into unsigned ones that are 128 higher.
const BYTE_BIAS: u32 = 0x8080_8080;

impl Emitter {
    /// The dot product of two vectors, each read as `numbers` says. One 32-bit number stands for four bytes.
    pub fn integer_dot(&mut self, numbers: [Number; 2], x: &[Num], y: &[Num], to: Scalar) -> Num {
        debug_assert_eq!(x.len(), y.len());
        let is_packed = x.len() == 1;
        if self.gpu.has_extended_cat3 && (is_packed || x[0].scalar == Scalar::Int8) {
            let sum = self.dot_of_bytes(numbers, x, y);
            return self.extend(Num::word(sum), numbers[0], to);
        }
        let count = if is_packed { 4 } else { x.len() };
        let mut sum = self.num(to, 0);
        for index in 0..count {
            let left = ir!(self, extend(dot_component(x, index), numbers[0], to));
            let right = ir!(self, extend(dot_component(y, index), numbers[1], to));
            let product = self.operate(Op::IMul, left, right);
            sum = self.operate(Op::IAdd, sum, product);
        }
        sum
    }

    fn dot_component(&mut self, vector: &[Num], index: usize) -> Num {
        match vector {
            [packed] => Num::new(Scalar::Int8, self.piece(packed.low, 8, index as u32)),
            _ => vector[index],
        }
    }

    fn pack_bytes(&mut self, vector: &[Num]) -> Value {
        let bytes: Values = vector.iter().map(|byte| byte.low).collect();
        self.join(&bytes, 8, Width::Full)
    }

    fn dot_of_bytes(&mut self, [x_number, y_number]: [Number; 2], x: &[Num], y: &[Num]) -> Value {
        let x = self.pack_bytes(x);
        let y = self.pack_bytes(y);
        let op = Op::Dot4 { mixed: x_number == Number::Signed };
        let dot_with = |b: &mut Self, unsigned: Value| b.apply(op, Width::Full, 0, &[x, unsigned, Value::ZERO]);
        if y_number != Number::Signed {
            return dot_with(self, y);
        }
        // The instruction's second operand is always unsigned, so it is raised by 128 and the excess is taken away.
        let bias = self.int(BYTE_BIAS);
        let raised = self.xor(y, bias);
        let sum = dot_with(self, raised);
        let excess = dot_with(self, bias);
        self.isub(sum, excess)
    }
}
