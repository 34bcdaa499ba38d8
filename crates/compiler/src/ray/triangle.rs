//! The ray-triangle test of Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection".
//!
//! Vertices are sheared so that the ray is the z axis. Two triangles compute exactly opposite numbers for the edge that
//! they share, so no ray passes between them.

use crate::emit::Emitter;
use crate::ir::{Number, Relation, Value};

pub struct Crossing {
    /// The ray's line goes through the triangle. Otherwise the rest means nothing.
    pub is_inside: Value,
    pub is_front: Value,
    pub t: Value,
    pub barycentrics: [Value; 2],
}

impl Emitter {
    /// Twice the signed area between the ray and an edge, and whether it is positive. A ray that meets the edge counts
    /// as moved by (ε, ε²), so that it hits just one of the triangles there.
    fn edge(&mut self, [px, py, _]: [Value; 3], [qx, qy, _]: [Value; 3]) -> (Value, Value) {
        let candidates = [self.fsub(py, qy), self.minor([px, py, qx, qy])];
        let deciding = candidates.into_iter().fold(self.fsub(qx, px), |fallback, number| {
            ir!(self, select(compare(Number::Float, Relation::Ne, number, Value::ZERO), number, fallback))
        });
        (candidates[1], self.flt(Value::ZERO, deciding))
    }

    pub fn cross_triangle(&mut self, origin: [Value; 3], direction: [Value; 3], vertices: [Value; 9]) -> Crossing {
        let [along_x, along_y, along_z] = direction.map(|component| self.fabs(component));
        let (is_x, is_y) = (ir!(self, flt(fmax(along_y, along_z), along_x)), self.flt(along_z, along_y));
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
            [ir!(self, fsub(x, fmul(divide(dx, dz), z))), ir!(self, fsub(y, fmul(divide(dy, dz), z))), z]
        });
        let [(u, side), (v, second), (w, third)] = [(c, b), (a, c), (b, a)].map(|(from, to)| self.edge(from, to));
        let area = ir!(self, fadd(fadd(u, v), w));
        let barycentrics = [v, w].map(|weight| self.divide(weight, area));
        let rises = [b[2], c[2]].map(|z| self.fsub(z, a[2]));
        Crossing {
            is_inside: ir!(self, and(equal(side, second), equal(side, third))),
            is_front: ir!(self, equal(side, flt(Value::ZERO, dz))),
            t: ir!(self, divide(fadd(dot(&barycentrics, &rises), a[2]), dz)),
            barycentrics,
        }
    }
}
