//! Clips primitives to the view volume and to the shader's clip distances.

use neep_hw::draw::Raster;
use neep_hw::stage::Linkage;

/// Triangles are cut only at this many times the viewport's size. The scissor trims the rest, with no new vertices.
const GUARD_BAND: f64 = 32.0;
/// The planes, a bit for each in an outcode: four sides, the four of the guard band, near and far, w > 0, and then the
/// clip distances.
const SIDES: u32 = 0xf;
const DEPTH: u32 = 0x3 << 8;
const FIXED_PLANES: u32 = 11;

/// A vertex of a clipped primitive.
#[derive(Clone, Copy, Debug, Default)]
pub struct Corner {
    pub position: [f64; 4],
    /// The weights of the second and third vertex of the whole primitive.
    pub weights: [f64; 2],
}

impl Corner {
    fn toward(&self, other: &Corner, part: f64) -> Corner {
        let between = |from: f64, to: f64| from + part * (to - from);
        Corner {
            position: std::array::from_fn(|axis| between(self.position[axis], other.position[axis])),
            weights: std::array::from_fn(|axis| between(self.weights[axis], other.weights[axis])),
        }
    }
}

/// One primitive on its way through the clipper.
pub struct Clipper<'a> {
    /// The varyings of the three vertices. A point or a line repeats its last.
    vertices: [&'a [u32]; 3],
    distances: usize,
    depth_negative_one: bool,
    pub corners: [Corner; 3],
    /// The planes that some vertex is outside.
    crossed: u32,
}

impl<'a> Clipper<'a> {
    /// `None` if nothing of the primitive is left.
    #[inline]
    pub fn new(vertices: [&'a [u32]; 3], position: usize, linkage: &Linkage, raster: &Raster) -> Option<Clipper<'a>> {
        let corner = |index: usize, weights: [f64; 2]| Corner {
            position: std::array::from_fn(|axis| f32::from_bits(vertices[index][position + axis]).into()),
            weights,
        };
        let corners = [corner(0, [0.0, 0.0]), corner(1, [1.0, 0.0]), corner(2, [0.0, 1.0])];
        let distances = linkage.distances.unwrap_or(0).into();
        let mut clipper =
            Clipper { vertices, distances, depth_negative_one: raster.depth_negative_one, corners, crossed: 0 };
        let mut all_outside = !0;
        for (corner, vertex) in corners.iter().zip(vertices) {
            if !corner.position.iter().sum::<f64>().is_finite() {
                return None;
            }
            let fixed = clipper.fixed_distances(corner).into_iter().rev();
            let mut outcode = fixed.fold(0, |code, distance| code << 1 | u32::from(distance < 0.0));
            for index in 0..linkage.clip_count + linkage.cull_count {
                let distance = f32::from_bits(vertex[distances + usize::from(index)]);
                outcode |= u32::from(distance < 0.0) << (FIXED_PLANES + u32::from(index));
            }
            outcode &= if raster.depth_clip { !0 } else { !DEPTH };
            clipper.crossed |= outcode;
            all_outside &= outcode;
        }
        // Cull distances only ever reject the whole primitive.
        clipper.crossed &= (1 << (FIXED_PLANES + u32::from(linkage.clip_count))) - 1;
        (all_outside == 0).then_some(clipper)
    }

    #[inline(always)]
    fn fixed_distances(&self, corner: &Corner) -> [f64; FIXED_PLANES as usize] {
        let [x, y, z, w] = corner.position;
        let (guard, near) = (GUARD_BAND * w, if self.depth_negative_one { z + w } else { z });
        [w + x, w - x, w + y, w - y, guard + x, guard - x, guard + y, guard - y, near, w - z, w - 1e-40]
    }

    fn distance(&self, corner: &Corner, plane: u32) -> f64 {
        let Some(index) = plane.checked_sub(FIXED_PLANES) else {
            return self.fixed_distances(corner)[plane as usize];
        };
        let [a, b, c] = self.vertices.map(|vertex| f64::from(f32::from_bits(vertex[self.distances + index as usize])));
        let [i, j] = corner.weights;
        (1.0 - i - j) * a + i * b + j * c
    }

    /// Where the edge from `inside` to `outside` meets a plane. That order gives neighbours the same point.
    fn crossing(&self, inside: &Corner, outside: &Corner, plane: u32) -> Corner {
        let (near, far) = (self.distance(inside, plane), self.distance(outside, plane));
        inside.toward(outside, near / (near - far))
    }

    /// What is left of a triangle: a convex polygon, or `None` if it needs no cutting.
    pub fn polygon(&self) -> Option<Vec<Corner>> {
        if self.crossed & !SIDES == 0 {
            return None;
        }
        let mut polygon = self.corners.to_vec();
        for plane in planes(self.crossed & !SIDES) {
            let before = std::mem::take(&mut polygon);
            for (this, next) in before.iter().zip(before.iter().cycle().skip(1)) {
                match [this, next].map(|corner| self.distance(corner, plane) >= 0.0) {
                    [true, true] => polygon.push(*this),
                    [true, false] => polygon.extend([*this, self.crossing(this, next, plane)]),
                    [false, true] => polygon.push(self.crossing(next, this, plane)),
                    [false, false] => {}
                }
            }
        }
        Some(polygon)
    }

    /// What is left of the line between two vertices, or of a point if they are the same.
    pub fn line(&self, from: usize, to: usize) -> Option<[Corner; 2]> {
        planes(self.crossed).try_fold([self.corners[from], self.corners[to]], |[start, end], plane| {
            match [&start, &end].map(|corner| self.distance(corner, plane) >= 0.0) {
                [true, true] => Some([start, end]),
                [true, false] => Some([start, self.crossing(&start, &end, plane)]),
                [false, true] => Some([self.crossing(&end, &start, plane), end]),
                [false, false] => None,
            }
        })
    }
}

fn planes(outcode: u32) -> impl Iterator<Item = u32> {
    (0..u32::BITS - outcode.leading_zeros()).filter(move |plane| outcode >> plane & 1 != 0)
}
