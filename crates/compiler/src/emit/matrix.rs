//! Products of matrices, associated so that each fiber does the least and the preamble holds few registers.
//!
//! The choice depends on the expression alone, never on what else uses its parts. Two shaders that write one
//! position alike then get the same bits, as a depth pre-pass needs.

use super::{Emitter, Values};
use crate::ir::{Op, Value, Width};
use smallvec::{SmallVec, smallvec};

/// The products that a later one may still be merged with, and the most factors that one keeps apart.
const REMEMBERED: usize = 8;
const MOST_FACTORS: usize = 5;
/// The preamble takes 64 slots to multiply two matrices. For fewer than this many, a fiber goes through each.
const FEWEST_COMPOSED: usize = 3;

#[derive(Clone, PartialEq)]
pub struct Matrix {
    /// One column after another.
    pub elements: Values,
    pub columns: usize,
}

impl Matrix {
    pub fn rows(&self) -> usize {
        self.elements.len() / self.columns
    }

    pub fn transposed(&self) -> Self {
        let rows = self.rows();
        let mut elements = Values::new();
        for row in 0..rows {
            elements.extend((0..self.columns).map(|column| self.elements[column * rows + row]));
        }
        Self { elements, columns: rows }
    }
}

/// Factors from left to right.
type Factors = SmallVec<[Matrix; 3]>;

fn transposed(chain: &[Matrix]) -> Factors {
    chain.iter().rev().map(Matrix::transposed).collect()
}

/// A product that was made, and what of.
pub struct Product {
    factors: Factors,
    result: Matrix,
}

impl Emitter {
    /// Takes one column through all factors before the next, so that little is live at a time.
    fn multiply_out(&mut self, chain: &[Matrix]) -> Matrix {
        let last = &chain[chain.len() - 1];
        let others = &chain[..chain.len() - 1];
        let mut elements = Values::new();
        for column in last.elements.chunks_exact(last.rows()) {
            let mut vector = Values::from_slice(column);
            for matrix in others.iter().rev() {
                vector = self.matrix_times_vector(matrix, &vector);
            }
            elements.extend(vector);
        }
        Matrix { elements, columns: last.columns }
    }

    fn matrix_times_vector(&mut self, matrix: &Matrix, vector: &[Value]) -> Values {
        debug_assert_eq!(matrix.columns, vector.len());
        // The rows advance together, so that none waits for its own last step. Each is a `sum_of_products`.
        let mut columns = matrix.elements.chunks_exact(matrix.rows()).zip(vector).rev();
        let (last_column, &weight) = columns.next().expect("a matrix has columns");
        let mut product: Values = last_column.iter().map(|&element| self.fmul(element, weight)).collect();
        for (column, &weight) in columns {
            for (sum, &element) in product.iter_mut().zip(column) {
                *sum = self.fmad(element, weight, *sum);
            }
        }
        product
    }

    /// Whether its rows are what one load brings.
    fn is_row_major(&self, matrix: &Matrix) -> bool {
        let first = self.inst(matrix.elements[0]);
        let beside = matrix.elements.get(matrix.rows()).map(|&element| self.inst(element));
        matches!(first.op, Op::Load(_))
            && beside.is_some_and(|it| it.op == first.op && it.imm == first.imm.wrapping_add(4))
    }

    /// Goes by rows if the last factor is loaded by rows, and else by columns.
    fn product_of(&mut self, chain: &[Matrix]) -> Matrix {
        match chain {
            [_, .., last] if self.is_row_major(last) => self.multiply_out(&transposed(chain)).transposed(),
            _ => self.multiply_out(chain),
        }
    }

    fn is_all_uniform(&self, matrix: &Matrix) -> bool {
        matrix.elements.iter().all(|&element| self.is_uniform(element))
    }

    /// A load from a writable buffer is known to be uniform only once the shader turns out to write none. Few of the
    /// stages that compute positions do.
    fn is_likely_uniform(&self, matrix: &Matrix) -> bool {
        let is_load_at_uniform_place = |element: Value| {
            let is_plain_load = matches!(self.inst(element).op, Op::Load(memory) if memory.may_become_read_only());
            is_plain_load && self.args(element).iter().all(|&arg| self.is_uniform(arg))
        };
        self.is_all_uniform(matrix)
            || (!self.writes_no_position && matrix.elements.iter().copied().all(is_load_at_uniform_place))
    }

    fn remember(&mut self, factors: Factors, result: &Matrix) {
        if self.exact || self.width(result.elements[0]) != Width::Full || factors.len() > MOST_FACTORS {
            return;
        }
        if self.products.len() == REMEMBERED {
            self.products.remove(0);
        }
        self.products.push(Product { factors, result: result.clone() });
    }

    /// What a matrix is the product of, or itself. HLSL multiplies the transposes of what it then applies.
    fn factors_of(&self, matrix: &Matrix) -> Factors {
        for Product { factors, result } in self.products.iter().rev() {
            // A matrix and its transpose start with the same element.
            if self.exact || self.relaxed || result.elements[0] != matrix.elements[0] {
                continue;
            }
            let mut elements = factors.iter().flat_map(|factor| &factor.elements);
            if !elements.all(|&element| self.is_available(element)) {
                continue;
            }
            if result == matrix {
                return factors.clone();
            }
            if result.columns > 1 && result.transposed() == *matrix {
                return transposed(factors);
            }
        }
        smallvec![matrix.clone()]
    }

    pub fn matrix_product(&mut self, left: Matrix, right: Matrix) -> Values {
        let mut factors = self.factors_of(&left);
        factors.extend(self.factors_of(&right));
        let is_uniform = self.is_all_uniform(&left) && self.is_all_uniform(&right);
        let result = if is_uniform { self.product_of(&factors) } else { self.multiply_out(&[left, right]) };
        self.remember(factors, &result);
        result.elements
    }

    /// `matrix` · `vector`
    pub fn transform(&mut self, matrix: Matrix, vector: Values) -> Values {
        let vector = Matrix { elements: vector, columns: 1 };
        if !self.is_all_uniform(&matrix) {
            return self.transform_by_fiber(&matrix, vector).elements;
        }
        let mut factors = self.factors_of(&vector);
        factors.insert(0, matrix.clone());
        let matrices = &factors[..factors.len() - 1];
        let start = &factors[factors.len() - 1];
        // If a fiber's vector has been through several uniform matrices, the preamble multiplies those instead.
        let composes = matrices.len() >= FEWEST_COMPOSED
            && start.rows() <= vector.rows()
            && matrices.iter().all(|matrix| self.is_all_uniform(matrix))
            && !self.is_all_uniform(start);
        let steps = if composes { [self.product_of(matrices), start.clone()] } else { [matrix, vector] };
        let result = self.multiply_out(&steps);
        self.remember(factors, &result);
        result.elements
    }

    /// Takes a vector through a matrix's factors one by one, where each fiber would have to multiply them.
    fn transform_by_fiber(&mut self, matrix: &Matrix, vector: Matrix) -> Matrix {
        let factors = self.factors_of(matrix);
        let runs: SmallVec<[&[Matrix]; 4]> =
            factors.chunk_by(|a, b| self.is_likely_uniform(a) && self.is_likely_uniform(b)).collect();
        let mut steps: Factors = runs.into_iter().map(|run| self.product_of(run)).collect();
        steps.push(vector);
        self.multiply_out(&steps)
    }
}
