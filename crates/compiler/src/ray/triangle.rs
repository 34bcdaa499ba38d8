//! The ray-triangle test of Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection".
//!
//! Vertices are sheared so that the ray is the z axis. Two triangles compute exactly opposite numbers for the edge that
//! they share, so no ray passes between them. Where the paper falls back on doubles for an edge function of zero,
//! which the GPU lacks, we break the tie by a fixed rule.

use crate::emit::Emitter;
use crate::ir::{Number, Relation, Value};

pub struct Crossing {
    /// The ray's line goes through the triangle. Otherwise the rest means nothing.
    pub is_inside: Value,
    pub is_front: Value,
    pub t: Value,
    pub barycentrics: [Value; 2],
}

/// The edge function of one edge.
struct Edge {
    /// Twice the signed area between the ray and the edge.
    area: Value,
    is_positive: Value,
}

impl Emitter {
    /// A ray that meets the edge counts as moved by (ε, ε²), so that it hits just one of the triangles there.
    fn edge(&mut self, [px, py, _]: [Value; 3], [qx, qy, _]: [Value; 3]) -> Edge {
        let first_order = self.fsub(py, qy);
        let area = self.minor([px, py, qx, qy]);
        let second_order = self.fsub(qx, px);
        let tie_breaker = self.unless_zero(first_order, second_order);
        let deciding = self.unless_zero(area, tie_breaker);
        Edge { area, is_positive: self.flt(Value::ZERO, deciding) }
    }

    fn unless_zero(&mut self, x: Value, fallback: Value) -> Value {
        let is_nonzero = self.compare(Number::Float, Relation::Ne, x, Value::ZERO);
        self.select(is_nonzero, x, fallback)
    }

    pub fn cross_triangle(&mut self, origin: [Value; 3], direction: [Value; 3], vertices: [Value; 9]) -> Crossing {
        let [along_x, along_y, along_z] = direction.map(|component| self.fabs(component));
        let is_x = ir!(self, flt(fmax(along_y, along_z), along_x));
        let is_y = self.flt(along_z, along_y);
        // Makes the direction's longest axis z.
        let rotate = |b: &mut Self, vector: [Value; 3]| {
            [0, 1, 2].map(|axis| {
                ir!(b, select(is_x, vector[(axis + 1) % 3], select(is_y, vector[(axis + 2) % 3], vector[axis])))
            })
        };
        let [dx, dy, dz] = rotate(self, direction);
        let [a, b, c] = [0, 3, 6].map(|first| {
            let relative = [0, 1, 2].map(|axis| self.fsub(vertices[first + axis], origin[axis]));
            let [x, y, z] = rotate(self, relative);
            let sheared_x = ir!(self, fsub(x, fmul(divide(dx, dz), z)));
            let sheared_y = ir!(self, fsub(y, fmul(divide(dy, dz), z)));
            [sheared_x, sheared_y, z]
        });

        // Each edge's area is the weight of the vertex opposite it.
        let u = self.edge(c, b);
        let v = self.edge(a, c);
        let w = self.edge(b, a);
        let area = ir!(self, fadd(fadd(u.area, v.area), w.area));
        let barycentrics = [v.area, w.area].map(|weight| self.divide(weight, area));
        let rises = [b[2], c[2]].map(|z| self.fsub(z, a[2]));
        Crossing {
            is_inside: ir!(self, and(equal(u.is_positive, v.is_positive), equal(u.is_positive, w.is_positive))),
            is_front: ir!(self, equal(u.is_positive, flt(Value::ZERO, dz))),
            t: ir!(self, divide(fadd(dot(&barycentrics, &rises), a[2]), dz)),
            barycentrics,
        }
    }
}
