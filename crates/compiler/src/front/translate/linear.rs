//! Products of vectors and matrices.

use super::Translator;
use super::arithmetic::Takes;
use crate::emit::{Matrix, Num, Values};
use crate::error::Result;
use crate::front::reader::Instruction;
use crate::front::types::Kind;
use crate::ir::{Number, Op as Ir};
use smallvec::SmallVec;
use spirv::Op;

impl Translator<'_> {
    /// The components of a matrix or a vector, and its columns. A vector is one column.
    pub fn matrix(&mut self, inst: Instruction<'_>, at: usize) -> Result<(Values, usize)> {
        let id = inst.word(at)?;
        let ty = self.definition(id)?.ty;
        let columns = if let Kind::Matrix { count, .. } = self.types[ty].kind { count } else { 1 };
        Ok((self.floats(id)?, columns as usize))
    }

    pub fn linear(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        self.honour_precision(inst);
        let (left, columns) = self.matrix(inst, 3)?;
        if op == Op::Transpose {
            return self.define(inst, &Matrix { elements: left, columns }.transposed().elements);
        }
        let (right, right_columns) = self.matrix(inst, 4)?;
        let suits = match op {
            Op::VectorTimesScalar | Op::MatrixTimesScalar => right.len() == 1,
            Op::OuterProduct => columns == 1 && right_columns == 1,
            Op::Dot => right.len() == left.len(),
            Op::MatrixTimesVector => right.len() == columns,
            Op::VectorTimesMatrix => right.len() == left.len() * right_columns,
            _ => right.len() == columns * right_columns,
        };
        ensure!(suits, "the operands' sizes do not suit each other");
        let product = match op {
            Op::Dot => [self.b.dot(&left, &right)].into_iter().collect(),
            Op::VectorTimesScalar | Op::MatrixTimesScalar => self.b.scaled(&left, right[0]),
            Op::MatrixTimesVector => self.b.transform(Matrix { elements: left, columns }, right),
            Op::VectorTimesMatrix => {
                self.b.transform(Matrix { elements: right, columns: right_columns }.transposed(), left)
            }
            _ => self.b.matrix_product(
                Matrix { elements: left, columns },
                Matrix { columns: right.len() / columns, elements: right },
            ),
        };
        self.define(inst, &product)
    }

    pub fn integer_dot(&mut self, inst: Instruction<'_>, op: Op) -> Result<()> {
        let numbers = match op {
            Op::UDot | Op::UDotAccSat => [Number::Unsigned; 2],
            Op::SDot | Op::SDotAccSat => [Number::Signed; 2],
            _ => [Number::Signed, Number::Unsigned],
        };
        let (operands, to) = (self.alike::<2>(inst, Takes::Integers)?, self.result_shape(inst)?.0);
        ensure!(
            to.is_integer() && operands[0].scalar == operands[1].scalar,
            "the result type does not suit the operands"
        );
        let [x, y]: [SmallVec<[Num; 4]>; 2] =
            operands.map(|vector| (0..vector.count).map(|at| self.values.component(vector, at)).collect());
        let mut sum = self.b.integer_dot(numbers, &x, &y, to);
        if matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let accumulator = self.scalar(inst.word(5)?)?;
            sum = self.b.operate(if op == Op::UDotAccSat { Ir::UAddSat } else { Ir::SAddSat }, sum, accumulator);
        }
        self.define(inst, &sum.parts().collect::<Values>())
    }
}
