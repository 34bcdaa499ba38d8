//! Short names for the commonest uses of the builder.

use super::Builder;
use crate::ir::evaluate::float_from_bits;
use crate::ir::function::Value;
use crate::ir::op::{Number, Op, Relation, Rounding, Width};
use half::f16;

macro_rules! binary_operations {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&mut self, x: Value, y: Value) -> Value {
            self.binary(Op::$op, x, y)
        }
    )*};
}

macro_rules! operations_with_immediate {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&mut self, x: Value, bits: u32) -> Value {
            self.binary_imm(Op::$op, x, bits)
        }
    )*};
}

impl Builder {
    binary_operations!(fadd: FAdd, fmul: FMul, iadd: IAdd, isub: ISub, imul: IMul, and: And, or: Or, xor: Xor);
    operations_with_immediate!(iadd_imm: IAdd, imul_imm: IMul, and_imm: And, shl_imm: Shl, shr_imm: Shr, ashr_imm: Ashr);

    /// An operation whose second argument is a constant as wide as the first.
    pub(super) fn binary_imm(&mut self, op: Op, x: Value, bits: u32) -> Value {
        // Most offsets start as 0.
        if x == Value::ZERO && matches!(op, Op::IAdd) {
            return self.int(bits);
        }
        let y = self.constant(self.width(x), bits);
        self.binary(op, x, y)
    }

    /// A full constant.
    pub fn int(&mut self, bits: u32) -> Value {
        match bits {
            0 => Value::ZERO,
            1 => Value::ONE,
            _ => self.constant(Width::Full, bits),
        }
    }

    pub fn float(&mut self, width: Width, number: f32) -> Value {
        let bits = if width == Width::Half { f16::from_f32(number).to_bits().into() } else { number.to_bits() };
        self.constant(width, bits)
    }

    /// The number that a constant stands for as a float.
    pub fn as_float(&self, value: Value) -> Option<f32> {
        self.as_constant(value).map(|bits| float_from_bits(self.width(value), bits))
    }

    pub fn fneg(&mut self, x: Value) -> Value {
        self.unary(Op::FNeg, x)
    }

    pub fn fsub(&mut self, x: Value, y: Value) -> Value {
        let negated = self.fneg(y);
        self.fadd(x, negated)
    }

    /// x · y + z. The hardware's `mad` rounds twice, so it is this and no more.
    pub fn fmad(&mut self, x: Value, y: Value, z: Value) -> Value {
        let product = self.fmul(x, y);
        self.fadd(product, z)
    }

    pub fn ineg(&mut self, x: Value) -> Value {
        let zero = self.constant(self.width(x), 0);
        self.isub(zero, x)
    }

    /// The opposite of a boolean.
    pub fn logical_not(&mut self, x: Value) -> Value {
        self.equal(x, Value::ZERO)
    }

    pub fn equal(&mut self, x: Value, y: Value) -> Value {
        self.compare(Number::Unsigned, Relation::Eq, x, y)
    }

    pub fn not_equal(&mut self, x: Value, y: Value) -> Value {
        self.compare(Number::Unsigned, Relation::Ne, x, y)
    }

    /// Converts within one kind of number: floats round toward zero, and integers truncate or extend.
    pub fn resize(&mut self, x: Value, number: Number, width: Width) -> Value {
        self.convert(x, number, number, width, Rounding::Zero)
    }
}
