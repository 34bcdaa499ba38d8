//! What `bary.f` and `flat.b` read.

use super::quad::Quad;
use crate::Varyings;
use neep_hw::stage::{Linkage, Location};

/// The shaded vertices of a batch.
pub struct Storage<'a> {
    pub vertices: &'a [u32],
    /// The dwords of each vertex.
    pub stride: usize,
    pub linkage: &'a Linkage,
    pub view: u32,
    pub has_rectangles: bool,
}

/// The varyings of the quads in one wave.
pub struct WaveVaryings<'a> {
    pub storage: &'a Storage<'a>,
    pub quads: &'a [Quad<'a>],
}

impl Storage<'_> {
    /// Locations that no vertex has read as zero.
    #[inline(always)]
    fn read(&self, vertex: u32, location: Location) -> u32 {
        if usize::from(location) < self.stride { self.vertices[vertex as usize + usize::from(location)] } else { 0 }
    }
}

fn is_among(locations: u128, location: Location) -> bool {
    locations >> (u32::from(location) % u128::BITS) & 1 != 0
}

impl WaveVaryings<'_> {
    /// A varying runs from one corner's value to the other's along just one axis.
    fn along_rectangle(&self, location: Location, weights: &[u32], out: &mut [u32]) {
        for ((quad, weights), out) in self.quads.iter().zip(weights.chunks(4)).zip(out.chunks_mut(4)) {
            let [from, to, _] = quad.shape.primitive.vertices.map(|vertex| self.storage.read(vertex, location));
            let [from, to] = [from, to].map(f32::from_bits);
            for (out, &weight) in out.iter_mut().zip(weights) {
                *out = (from + f32::from_bits(weight) * (to - from)).to_bits();
            }
        }
    }
}

impl Varyings for WaveVaryings<'_> {
    fn interpolate(&self, location: Location, i: &[u32], j: &[u32], out: &mut [u32]) {
        let linkage = self.storage.linkage;
        let generated = [linkage.primitive_id, linkage.view_index].contains(&Some(location));
        if generated || is_among(linkage.flat | linkage.zero | linkage.one, location) {
            return self.flat(location, out);
        }
        // Points and rectangles have their s and t in place of the weights.
        let axis = linkage.point_coord.iter().position(|&place| place == Some(location));
        if self.storage.has_rectangles {
            return self.along_rectangle(location, [i, j][axis.unwrap_or(0)], out);
        }
        if let Some(axis) = axis {
            return out.copy_from_slice([i, j][axis]);
        }
        let weights = i.as_chunks::<4>().0.iter().zip(j.as_chunks::<4>().0);
        for ((quad, (i, j)), out) in self.quads.iter().zip(weights).zip(out.as_chunks_mut::<4>().0) {
            let bits = quad.shape.primitive.vertices.map(|vertex| self.storage.read(vertex, location));
            let [a, b, c] = bits.map(f32::from_bits);
            // A constant stays exact, even an infinite one.
            *out = if bits == [bits[0]; 3] {
                [bits[0]; 4]
            } else {
                std::array::from_fn(|lane| {
                    (a + f32::from_bits(i[lane]) * (b - a) + f32::from_bits(j[lane]) * (c - a)).to_bits()
                })
            };
        }
    }

    fn flat(&self, location: Location, out: &mut [u32]) {
        let Storage { linkage, view, .. } = self.storage;
        for (quad, out) in self.quads.iter().zip(out.as_chunks_mut::<4>().0) {
            let primitive = &quad.shape.primitive;
            out.fill(match Some(location) {
                place if place == linkage.primitive_id => primitive.id,
                place if place == linkage.view_index => *view,
                _ if is_among(linkage.zero, location) => 0,
                _ if is_among(linkage.one, location) => 1f32.to_bits(),
                _ => self.storage.read(primitive.provoking, location),
            });
        }
    }
}
