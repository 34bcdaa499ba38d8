//! Vectors and matrices of floats. A matrix is its columns, one after another.
//!
//! Unless results must be exact, a factor that all components of a vector share is kept out of the work on them, and
//! applied once at the end. That saves multiplications, and lets the work overlap the `rsq` of a normalisation.

use super::{Emitter, Values};
use crate::ir::{Op, Scope, Value, Width};

/// A row of a matrix has at most this many.
const MOST_PRODUCTS: u32 = 4;

/// The dot products that [`Emitter::maximum`] still knows to be cosines.
const REMEMBERED_COSINES: usize = 8;

/// `result` is `incident` + `factor` · `normal_factor`² · `normal`.
#[derive(Clone)]
pub struct Reflection {
    result: Values,
    incident: Values,
    normal: Values,
    factor: Value,
    normal_factor: Option<Value>,
    /// The normal was normalised, so the result is as long as `incident`.
    keeps_length: bool,
}

impl Emitter {
    /// Starts from the last pair, which is often a constant w, so that it becomes the first `mad`'s addend.
    fn sum_of_products(&mut self, count: usize, pair: impl Fn(usize) -> (Value, Value)) -> Value {
        let (x, y) = pair(count - 1);
        let mut sum = self.fmul(x, y);
        for (x, y) in (0..count - 1).rev().map(pair) {
            sum = self.fmad(x, y, sum);
        }
        sum
    }

    /// `x + y`. A uniform term goes first in a short sum of products, where it makes the first product a `mad` too.
    /// That depends on the expression alone, so two shaders that write one position alike still get the same bits.
    pub fn sum_from_uniform(&mut self, x: Value, y: Value) -> Value {
        let is_draw = |value: Value| self.inst(value).scope == Scope::Draw;
        let (products, term) = if is_draw(x) { (y, x) } else { (x, y) };
        let added = if is_draw(term) { self.add_to_first_product(products, term, MOST_PRODUCTS) } else { None };
        added.unwrap_or_else(|| self.fadd(x, y))
    }

    fn add_to_first_product(&mut self, sum: Value, term: Value, most_products: u32) -> Option<Value> {
        let inst = *self.inst(sum);
        let is_loose = self.may_merge_with(&inst) && inst.width == Width::Full && self.width(term) == Width::Full;
        if most_products == 0 || !is_loose || inst.scope != Scope::Fiber {
            return None;
        }
        match inst.op {
            Op::FMul => Some(self.fadd(sum, term)),
            Op::FAdd => {
                let side = (0..2).find(|&side| self.inst(inst.arg(side)).op == Op::FMul)?;
                let rest = self.add_to_first_product(inst.arg(1 - side), term, most_products - 1)?;
                Some(self.fadd(inst.arg(side), rest))
            }
            _ => None,
        }
    }

    /// A value without any negation of it.
    fn unnegated(&self, value: Value) -> Value {
        let inst = self.inst(value);
        if inst.op == Op::FNeg { inst.arg(0) } else { value }
    }

    /// What `factor` is multiplied by to give ±`value`, if that is a product that may be taken apart.
    fn cofactor(&self, value: Value, factor: Value) -> Option<Value> {
        let product = self.inst(self.unnegated(value));
        if product.op != Op::FMul || !self.may_merge_with(product) || product.width != Width::Full {
            return None;
        }
        let side = (0..2).find(|&side| product.arg(side) == factor)?;
        Some(product.arg(1 - side))
    }

    /// Writes a vector as another times a factor that all its components share, if there is one that `suits`.
    fn common_factor(&mut self, vector: &[Value], suits: impl Fn(Op) -> bool) -> Option<(Values, Value)> {
        let first = self.inst(self.unnegated(vector[0]));
        if self.exact || vector.len() < 2 || first.op != Op::FMul {
            return None;
        }
        let is_shared = |factor: Value| vector.iter().all(|&x| self.cofactor(x, factor).is_some());
        let factor = [first.arg(0), first.arg(1)].into_iter().find(|&it| suits(self.inst(it).op) && is_shared(it))?;
        let mut rest = Values::new();
        for &x in vector {
            let cofactor = self.cofactor(x, factor)?;
            let is_negated = self.unnegated(x) != x;
            rest.push(if is_negated { self.fneg(cofactor) } else { cofactor });
        }
        Some((rest, factor))
    }

    /// A normalised vector as it was before, with its reciprocal length. Work on it need not wait for `rsq`.
    fn unnormalized(&mut self, vector: &[Value]) -> (Values, Option<Value>) {
        match self.common_factor(vector, |op| op == Op::Rsq) {
            Some((rest, factor)) => (rest, Some(factor)),
            None => (vector.into(), None),
        }
    }

    /// A vector that points the same way, and that need not wait for a normalisation.
    pub fn direction(&mut self, vector: &[Value]) -> Values {
        self.unnormalized(vector).0
    }

    fn plain_dot(&mut self, x: &[Value], y: &[Value]) -> Value {
        self.sum_of_products(x.len().min(y.len()), |index| (x[index], y[index]))
    }

    fn as_reflection(&self, vector: &[Value]) -> Option<Reflection> {
        let is_loose = !self.exact && !self.relaxed && self.width(vector[0]) == Width::Full;
        self.reflection.as_ref().filter(|reflection| is_loose && reflection.result[..] == *vector).cloned()
    }

    /// Whether `factor`, which is an `rsq`, normalises the vector.
    fn normalizes(&mut self, factor: Option<Value>, vector: &[Value]) -> bool {
        let Some(factor) = factor else { return false };
        let square = match self.as_reflection(vector).filter(|reflection| reflection.keeps_length) {
            Some(Reflection { incident, .. }) => self.plain_dot(&incident, &incident),
            None => self.plain_dot(vector, vector),
        };
        self.inst(factor).arg(0) == square
    }

    /// Takes the reflection apart, so that only the last two steps wait for the length of its normal.
    fn dot_with_reflection(&mut self, reflection: Reflection, other: &[Value]) -> Value {
        let Reflection { incident, normal, factor, normal_factor, .. } = reflection;
        let direct = self.plain_dot(&incident, other);
        let along_normal = self.plain_dot(&normal, other);
        match normal_factor {
            Some(scale) => ir!(self, fmad(fmul(factor, scale), fmul(along_normal, scale), direct)),
            None => self.fmad(factor, along_normal, direct),
        }
    }

    pub fn dot(&mut self, x: &[Value], y: &[Value]) -> Value {
        let (x, x_factor) = self.unnormalized(x);
        let (y, y_factor) = self.unnormalized(y);
        let mut factors = [x_factor, y_factor];
        let mut product = match (self.as_reflection(&x), self.as_reflection(&y), &x, &y) {
            (Some(reflection), None, _, other) | (None, Some(reflection), other, _) => {
                // This product comes late, so the factors need not wait for it.
                if let [Some(first), Some(second)] = factors {
                    factors = [Some(self.fmul(first, second)), None];
                }
                self.dot_with_reflection(reflection, other)
            }
            _ => self.plain_dot(&x, &y),
        };
        for factor in factors.into_iter().flatten() {
            product = self.fmul(product, factor);
        }
        if self.writes_no_position
            && x_factor.is_some()
            && self.normalizes(y_factor, &y)
            && self.normalizes(x_factor, &x)
        {
            if self.cosines.len() == REMEMBERED_COSINES {
                self.cosines.remove(0);
            }
            self.cosines.push(self.unnegated(product));
        }
        product
    }

    /// A cosine exceeds 1 only by rounding, so to keep it from being negative is to saturate it, which is free.
    pub fn maximum(&mut self, x: Value, y: Value) -> Value {
        let (other, zero) = if self.as_constant(x) == Some(0) { (y, x) } else { (x, y) };
        if !self.exact && self.as_constant(zero) == Some(0) && self.cosines.contains(&self.unnegated(other)) {
            return self.unary(Op::FSat, other);
        }
        self.binary(Op::FMax, x, y)
    }

    /// A vector times a scalar. If the vector was scaled before, the two factors are multiplied first.
    pub fn scaled(&mut self, vector: &[Value], factor: Value) -> Values {
        if let Some((rest, earlier)) = self.common_factor(vector, |op| op != Op::Const)
            && vector.len() > 2
        {
            // Merging must not make each fiber do what the preamble would have done.
            let is_cheaper = self.is_uniform(earlier) == self.is_uniform(factor) || !self.is_uniform(rest[0]);
            if is_cheaper {
                let merged = self.fmul(earlier, factor);
                return self.plain_scaled(&rest, merged);
            }
        }
        self.plain_scaled(vector, factor)
    }

    fn plain_scaled(&mut self, vector: &[Value], factor: Value) -> Values {
        vector.iter().map(|&x| self.fmul(x, factor)).collect()
    }

    pub fn normalize(&mut self, x: &[Value]) -> Values {
        if let [only] = *x {
            return Values::from_slice(&[self.unary(Op::FSign, only)]);
        }
        let (x, _) = self.unnormalized(x);
        ir!(self, plain_scaled(&x, rsq(plain_dot(&x, &x))))
    }

    /// I − 2 (N · I) N
    pub fn reflect(&mut self, incident: &[Value], normal: &[Value]) -> Values {
        let (incident, incident_factor) = self.unnormalized(incident);
        let (normal, normal_factor) = self.unnormalized(normal);
        let factor = ir!(self, scale(plain_dot(&normal, &incident), -2.0));
        let step = normal_factor.map_or(factor, |scale| ir!(self, fmul(fmul(factor, scale), scale)));
        let reflected: Values = incident.iter().zip(&normal).map(|(&i, &n)| self.fmad(n, step, i)).collect();
        let keeps_length = self.normalizes(normal_factor, &normal);
        let is_loose = self.writes_no_position && !self.exact && !self.relaxed;
        self.reflection = is_loose.then(|| Reflection {
            result: reflected.clone(),
            incident,
            normal,
            factor,
            normal_factor,
            keeps_length,
        });
        incident_factor.map(|incident_factor| self.plain_scaled(&reflected, incident_factor)).unwrap_or(reflected)
    }

    pub fn length(&mut self, x: &[Value]) -> Value {
        if let [only] = *x { self.fabs(only) } else { ir!(self, sqrt(dot(x, x))) }
    }

    pub fn distance(&mut self, x: &[Value], y: &[Value]) -> Value {
        let difference: Values = x.iter().zip(y).map(|(&x, &y)| self.fsub(x, y)).collect();
        self.length(&difference)
    }

    pub fn cross(&mut self, x: &[Value], y: &[Value]) -> Values {
        debug_assert!(x.len() == 3 && y.len() == 3, "only vectors of three have a cross product");
        [(1, 2), (2, 0), (0, 1)].into_iter().map(|(i, j)| self.minor([x[i], x[j], y[i], y[j]])).collect()
    }

    /// `normal` if `reference` points against `incident`, and else its opposite.
    pub fn face_forward(&mut self, normal: &[Value], incident: &[Value], reference: &[Value]) -> Values {
        let faces = ir!(self, flt(dot(reference, incident), like(normal[0], 0.0)));
        normal.iter().map(|&n| ir!(self, select(faces, n, fneg(n)))).collect()
    }

    /// a·d − b·c
    pub fn minor(&mut self, [a, b, c, d]: [Value; 4]) -> Value {
        ir!(self, fsub(fmul(a, d), fmul(b, c)))
    }

    /// Snell's law, as GLSL.std.450 writes it. Total reflection gives a vector of zeros.
    pub fn refract(&mut self, incident: &[Value], normal: &[Value], ratio: Value) -> Values {
        let cosine = self.dot(normal, incident);
        let zero = self.like(ratio, 0.0);
        let sine_squared = ir!(self, offset(fneg(fmul(cosine, cosine)), 1.0));
        let k = ir!(self, offset(fneg(fmul(fmul(ratio, ratio), sine_squared)), 1.0));
        let along_normal = ir!(self, fmad(ratio, cosine, sqrt(k)));
        let reflects = self.flt(k, zero);
        let mut refracted = Values::new();
        for (&i, &n) in incident.iter().zip(normal) {
            let component = ir!(self, fsub(fmul(ratio, i), fmul(along_normal, n)));
            refracted.push(self.select(reflects, zero, component));
        }
        refracted
    }

    /// The determinant of what the bits of `columns` and `rows` leave of a matrix with `size` rows.
    /// It is the Laplace expansion along the first of those columns. Value numbering shares the minors between calls.
    fn partial_determinant(&mut self, matrix: &[Value], size: usize, columns: u32, rows: u32) -> Value {
        let column = &matrix[columns.trailing_zeros() as usize * size..];
        if rows.is_power_of_two() {
            return column[rows.trailing_zeros() as usize];
        }
        let later_columns = columns & (columns - 1);
        let mut sum = None;
        for (turn, row) in (0..size).filter(|row| rows >> row & 1 != 0).enumerate() {
            let minor = self.partial_determinant(matrix, size, later_columns, rows & !(1 << row));
            let term = self.fmul(column[row], minor);
            sum = Some(match sum {
                None => term,
                Some(sum) if turn % 2 == 0 => self.fadd(sum, term),
                Some(sum) => self.fsub(sum, term),
            });
        }
        sum.unwrap_or(column[0])
    }

    pub fn determinant(&mut self, matrix: &[Value], size: usize) -> Value {
        self.partial_determinant(matrix, size, (1 << size) - 1, (1 << size) - 1)
    }

    /// Cramer's rule: the transposed cofactors, over the determinant.
    pub fn inverse(&mut self, matrix: &[Value], size: usize) -> Values {
        let factor = ir!(self, rcp(determinant(matrix, size)));
        let all = (1 << size) - 1;
        let mut inverse = Values::new();
        for column in 0..size {
            for row in 0..size {
                let minor = self.partial_determinant(matrix, size, all & !(1 << row), all & !(1 << column));
                let scaled = self.fmul(minor, factor);
                inverse.push(if (row + column) % 2 == 0 { scaled } else { self.fneg(scaled) });
            }
        }
        inverse
    }
}
