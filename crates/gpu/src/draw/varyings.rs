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

impl Varyings for WaveVaryings<'_> {
    fn interpolate(&self, location: Location, i: &[u32], j: &[u32], out: &mut [u32]) {
        let linkage = self.storage.linkage;
        let generated = [linkage.primitive_id, linkage.view_index].contains(&Some(location));
        let is_flat = linkage.flat >> (u32::from(location) % u128::BITS) & 1 != 0;
        if generated || is_flat {
            return self.flat(location, out);
        }
        // A point has its s and t in place of the weights.
        if let Some(axis) = linkage.point_coord.iter().position(|&place| place == Some(location)) {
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
                _ => self.storage.read(primitive.provoking, location),
            });
        }
    }
}
