//! Vectors and matrices of floats. A matrix is its columns, one after another.

use super::{Emitter, Values};
use crate::ir::{Op, Value, Width};
use smallvec::SmallVec;

impl Emitter {
    /// Starts from the last pair, which is often a constant w, so that it becomes the first `mad`'s addend.
    pub(super) fn sum_of_products(&mut self, count: usize, pair: impl Fn(usize) -> (Value, Value)) -> Value {
        let (x, y) = pair(count - 1);
        let last = self.fmul(x, y);
        (0..count - 1).rev().map(pair).fold(last, |sum, (x, y)| self.fmad(x, y, sum))
    }

    /// Writes a vector as another times a factor that all its components share, if there is one that `suits`.
    fn common_factor(&mut self, vector: &[Value], suits: impl Fn(Op) -> bool) -> Option<(Values, Value)> {
        let unsigned = |value: Value| if self.inst(value).op == Op::FNeg { self.inst(value).arg(0) } else { value };
        let other = |value: Value, factor: Value| {
            let product = self.inst(unsigned(value));
            let is_loose = product.op == Op::FMul && !product.exact && product.width == Width::Full;
            let side = (0..2).find(|&side| is_loose && product.arg(side) == factor)?;
            Some((product.arg(1 - side), unsigned(value) != value))
        };
        let first = self.inst(unsigned(vector[0]));
        if self.exact || vector.len() < 2 || first.op != Op::FMul {
            return None;
        }
        let is_shared =
            |&factor: &Value| suits(self.inst(factor).op) && vector.iter().all(|&x| other(x, factor).is_some());
        let factor = [first.arg(0), first.arg(1)].into_iter().find(is_shared)?;
        let rest: SmallVec<[(Value, bool); 4]> = vector.iter().filter_map(|&x| other(x, factor)).collect();
        Some((rest.into_iter().map(|(x, is_negated)| if is_negated { self.fneg(x) } else { x }).collect(), factor))
    }

    /// A normalised vector as it was before, with its reciprocal length. Work on it need not wait for `rsq`.
    fn unnormalized(&mut self, vector: &[Value]) -> (Values, Option<Value>) {
        let found = self.common_factor(vector, |op| op == Op::Rsq);
        found.map_or_else(|| (vector.into(), None), |(rest, factor)| (rest, Some(factor)))
    }

    fn plain_dot(&mut self, x: &[Value], y: &[Value]) -> Value {
        self.sum_of_products(x.len().min(y.len()), |index| (x[index], y[index]))
    }

    pub fn dot(&mut self, x: &[Value], y: &[Value]) -> Value {
        let ((x, first), (y, second)) = (self.unnormalized(x), self.unnormalized(y));
        let sum = self.plain_dot(&x, &y);
        [first, second].into_iter().flatten().fold(sum, |sum, factor| self.fmul(sum, factor))
    }

    pub fn scaled(&mut self, vector: &[Value], factor: Value) -> Values {
        match self.common_factor(vector, |op| op != Op::Const).filter(|_| vector.len() > 2) {
            Some((rest, earlier))
                if self.is_uniform(earlier) == self.is_uniform(factor) || !self.is_uniform(rest[0]) =>
            {
                ir!(self, plain_scaled(&rest, fmul(earlier, factor)))
            }
            _ => self.plain_scaled(vector, factor),
        }
    }

    fn plain_scaled(&mut self, vector: &[Value], factor: Value) -> Values {
        vector.iter().map(|&x| self.fmul(x, factor)).collect()
    }

    pub fn normalize(&mut self, x: &[Value]) -> Values {
        let (x, _) = self.unnormalized(x);
        ir!(self, plain_scaled(&x, rsq(plain_dot(&x, &x))))
    }

    pub fn reflect(&mut self, incident: &[Value], normal: &[Value]) -> Values {
        let ((incident, outer), (normal, inner)) = (self.unnormalized(incident), self.unnormalized(normal));
        let mut factor = ir!(self, scale(plain_dot(&normal, &incident), -2.0));
        if let Some(inner) = inner {
            factor = ir!(self, fmul(fmul(factor, inner), inner));
        }
        let reflected: Values = incident.iter().zip(&normal).map(|(&i, &n)| self.fmad(n, factor, i)).collect();
        outer.map(|outer| self.plain_scaled(&reflected, outer)).unwrap_or(reflected)
    }

    pub fn length(&mut self, x: &[Value]) -> Value {
        if let [only] = *x { self.fabs(only) } else { ir!(self, sqrt(dot(x, x))) }
    }

    /// a·d − b·c
    pub fn minor(&mut self, [a, b, c, d]: [Value; 4]) -> Value {
        ir!(self, fsub(fmul(a, d), fmul(b, c)))
    }

    pub fn refract(&mut self, incident: &[Value], normal: &[Value], ratio: Value) -> Values {
        let (cosine, zero) = (self.dot(normal, incident), self.like(ratio, 0.0));
        let sine_squared = ir!(self, offset(fneg(fmul(cosine, cosine)), 1.0));
        let k = ir!(self, offset(fneg(fmul(fmul(ratio, ratio), sine_squared)), 1.0));
        let (along_normal, reflects) = (ir!(self, fmad(ratio, cosine, sqrt(k))), self.flt(k, zero));
        let pairs = incident.iter().zip(normal);
        pairs.map(|(&i, &n)| ir!(self, select(reflects, zero, fsub(fmul(ratio, i), fmul(along_normal, n))))).collect()
    }

    /// The determinant of what the bits of `columns` and `rows` leave of a matrix with `size` rows.
    /// Value numbering shares the minors between calls.
    fn partial_determinant(&mut self, matrix: &[Value], size: usize, columns: u32, rows: u32) -> Value {
        let column = &matrix[columns.trailing_zeros() as usize * size..];
        if rows.is_power_of_two() {
            return column[rows.trailing_zeros() as usize];
        }
        let mut sum = None;
        for (turn, row) in (0..size).filter(|row| rows >> row & 1 != 0).enumerate() {
            let minor = self.partial_determinant(matrix, size, columns & (columns - 1), rows & !(1 << row));
            let term = self.fmul(column[row], minor);
            sum = Some(sum.map_or(term, |sum| if turn % 2 == 0 { self.fadd(sum, term) } else { self.fsub(sum, term) }));
        }
        sum.unwrap_or(column[0])
    }

    pub fn determinant(&mut self, matrix: &[Value], size: usize) -> Value {
        self.partial_determinant(matrix, size, (1 << size) - 1, (1 << size) - 1)
    }

    pub fn inverse(&mut self, matrix: &[Value], size: usize) -> Values {
        let (factor, all) = (ir!(self, rcp(determinant(matrix, size))), (1 << size) - 1);
        let element = |index: usize| {
            let (column, row) = (index / size, index % size);
            let minor = self.partial_determinant(matrix, size, all & !(1 << row), all & !(1 << column));
            let scaled = self.fmul(minor, factor);
            if (row + column) % 2 == 0 { scaled } else { self.fneg(scaled) }
        };
        (0..size * size).map(element).collect()
    }
}
