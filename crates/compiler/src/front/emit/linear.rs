//! Vectors and matrices of floats. A matrix is its columns, one after another.

use super::{Emitter, Values};
use crate::ir::Value;

impl Emitter {
    /// Starts from the last pair, which is often a constant w, so that it becomes the first `mad`'s addend.
    fn sum_of_products(&mut self, count: usize, pair: impl Fn(usize) -> (Value, Value)) -> Value {
        let (x, y) = pair(count - 1);
        let last = self.fmul(x, y);
        (0..count - 1).rev().map(pair).fold(last, |sum, (x, y)| self.fmad(x, y, sum))
    }

    pub fn dot(&mut self, x: &[Value], y: &[Value]) -> Value {
        self.sum_of_products(x.len().min(y.len()), |index| (x[index], y[index]))
    }

    /// `left` has `inner` columns, and `right` has `inner` rows.
    pub fn matrix_product(&mut self, left: &[Value], right: &[Value], inner: usize) -> Values {
        let rows = left.len() / inner;
        let cells = right.chunks_exact(inner).flat_map(|column| (0..rows).map(move |row| (column, row)));
        cells.map(|(column, row)| self.sum_of_products(inner, |k| (left[k * rows + row], column[k]))).collect()
    }

    pub fn scaled(&mut self, vector: &[Value], factor: Value) -> Values {
        vector.iter().map(|&x| self.fmul(x, factor)).collect()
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
        let cell = |index: usize| {
            let (column, row) = (index / size, index % size);
            let minor = self.partial_determinant(matrix, size, all & !(1 << row), all & !(1 << column));
            let scaled = self.fmul(minor, factor);
            if (row + column) % 2 == 0 { scaled } else { self.fneg(scaled) }
        };
        (0..size * size).map(cell).collect()
    }
}
