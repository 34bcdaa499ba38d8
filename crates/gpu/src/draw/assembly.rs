//! Reads indices and forms primitives.

use super::stage::Mesh;
use crate::texel::load_bits;
use crate::{Fault, Memory, Span};
use neep_hw::draw::{DrawCall, DrawState, Topology};

/// A batch ends once it has this many corners.
const BATCH_CORNERS: usize = 3 * 8192;
/// The entries of the cache through which primitives share their vertices.
const CACHED_VERTICES: usize = 1024;

/// What tells one invocation of the vertex shader from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VertexId {
    /// With the base vertex.
    pub vertex: u32,
    /// Without the base instance.
    pub instance: u32,
}

/// Consecutive primitives, and the vertices that they use.
#[derive(Default)]
pub struct Batch {
    pub vertices: Vec<VertexId>,
    pub mesh: Mesh,
    pub indices_read: u64,
}

/// For each low part of a vertex index, where in the batch such a vertex was last put.
type VertexCache = [u32; CACHED_VERTICES];

impl Batch {
    /// Adds a corner, which shares an earlier one's vertex if the cache still has that.
    #[inline]
    fn push_corner(&mut self, id: VertexId, cache: &mut VertexCache) {
        let slot = &mut cache[id.vertex as usize % CACHED_VERTICES];
        // Comparing with the batch makes stale entries harmless, so the cache is never cleared.
        if self.vertices.get(*slot as usize) != Some(&id) {
            *slot = self.vertices.len() as u32;
            self.vertices.push(id);
        }
        self.mesh.corners.push(*slot);
    }

    fn clear(&mut self) {
        self.vertices.clear();
        self.mesh.clear();
        self.indices_read = 0;
    }
}

pub struct Assembler<'a> {
    call: &'a DrawCall,
    indices: Span<'a>,
    provoking_last: bool,
    keeps_adjacency: bool,
}

impl<'a> Assembler<'a> {
    pub fn new(memory: &'a Memory, state: &'a DrawState, keeps_adjacency: bool) -> Result<Assembler<'a>, Fault> {
        let indices = super::bound(memory, state.call.indices.map(|indices| indices.buffer).unwrap_or_default())?;
        Ok(Assembler { call: &state.call, indices, provoking_last: state.raster.provoking_last, keeps_adjacency })
    }

    /// Hands all the primitives of all instances to `consume`, in order.
    pub fn run(&self, mut consume: impl FnMut(&Batch) -> Result<(), Fault>) -> Result<(), Fault> {
        let topology = self.call.topology;
        let corners = self.kept_corners();
        let mut batch = Batch::default();
        batch.mesh.arity = corners.len();
        let mut cache = [0u32; CACHED_VERTICES];
        for instance in 0..self.call.instances {
            let mut primitive_id = 0;
            let mut start = 0;
            while start < self.call.count {
                let length = self.run_length(start);
                let count = primitive_count(topology, length);
                batch.indices_read += u64::from(length);
                for primitive in 0..count {
                    for &corner in &corners {
                        let position = start + position(topology, primitive, count, corner, self.provoking_last);
                        batch.push_corner(VertexId { vertex: self.vertex(position), instance }, &mut cache);
                    }
                    batch.mesh.ids.push(primitive_id);
                    primitive_id += 1;
                    if batch.mesh.corners.len() >= BATCH_CORNERS {
                        consume(&batch)?;
                        batch.clear();
                    }
                }
                // The next run starts after the restart index.
                start = (start + length).saturating_add(1);
            }
        }
        consume(&batch)
    }

    /// The corners of a primitive that the next stage sees.
    fn kept_corners(&self) -> Vec<u32> {
        use Topology::*;
        match (self.call.topology, self.keeps_adjacency) {
            (Points, _) => vec![0],
            (Lines | LineStrip | Rectangles, _) => vec![0, 1],
            (Triangles | TriangleStrip | TriangleFan, _) => vec![0, 1, 2],
            (LinesWithAdjacency | LineStripWithAdjacency, true) => (0..4).collect(),
            (LinesWithAdjacency | LineStripWithAdjacency, false) => vec![1, 2],
            (TrianglesWithAdjacency | TriangleStripWithAdjacency, true) => (0..6).collect(),
            (TrianglesWithAdjacency | TriangleStripWithAdjacency, false) => vec![0, 2, 4],
            (Patches(points), _) => (0..points).collect(),
        }
    }

    /// The indices from `start` up to the next restart, or to the end of the draw.
    fn run_length(&self, start: u32) -> u32 {
        (start..self.call.count).take_while(|&position| !self.restarts(position)).count() as u32
    }

    fn index(&self, position: u32, bytes: u32) -> u32 {
        let offset = (self.call.first as usize + position as usize) * bytes as usize;
        load_bits(self.indices, offset, bytes as usize) as u32
    }

    fn restarts(&self, position: u32) -> bool {
        let Some(indices) = self.call.indices.filter(|indices| indices.restart) else { return false };
        let all_ones = u32::MAX >> (32 - 8 * indices.index_bytes);
        self.index(position, indices.index_bytes) == all_ones
    }

    fn vertex(&self, position: u32) -> u32 {
        match self.call.indices {
            Some(indices) => self.index(position, indices.index_bytes).wrapping_add_signed(indices.base_vertex),
            None => self.call.first.wrapping_add(position),
        }
    }
}

/// The whole primitives in a run of `vertices`.
pub fn primitive_count(topology: Topology, vertices: u32) -> u32 {
    match topology {
        Topology::Points => vertices,
        Topology::Lines | Topology::Rectangles => vertices / 2,
        Topology::LineStrip => vertices.saturating_sub(1),
        Topology::Triangles => vertices / 3,
        Topology::TriangleStrip | Topology::TriangleFan => vertices.saturating_sub(2),
        Topology::LinesWithAdjacency => vertices / 4,
        Topology::LineStripWithAdjacency => vertices.saturating_sub(3),
        Topology::TrianglesWithAdjacency => vertices / 6,
        Topology::TriangleStripWithAdjacency => vertices.saturating_sub(4) / 2,
        Topology::Patches(points) => vertices / points,
    }
}

/// Where in its run a corner of primitive `index` of `count` is. The provoking vertex comes first, or last.
pub fn position(topology: Topology, index: u32, count: u32, corner: u32, provoking_last: bool) -> u32 {
    let odd = index % 2 == 1;
    match topology {
        Topology::Points => index,
        Topology::Lines | Topology::Rectangles => 2 * index + corner,
        Topology::Triangles => 3 * index + corner,
        Topology::LinesWithAdjacency => 4 * index + corner,
        Topology::TrianglesWithAdjacency => 6 * index + corner,
        Topology::Patches(points) => points * index + corner,
        Topology::TriangleStrip if odd => {
            // Two corners change places to keep the winding. The provoking vertex is not one of them.
            let order = if provoking_last { [1, 0, 2] } else { [0, 2, 1] };
            index + order[corner as usize]
        }
        Topology::LineStrip | Topology::LineStripWithAdjacency | Topology::TriangleStrip => index + corner,
        Topology::TriangleFan => {
            let corners = if provoking_last { [0, index + 1, index + 2] } else { [index + 1, index + 2, 0] };
            corners[corner as usize]
        }
        Topology::TriangleStripWithAdjacency => {
            let first = 2 * index;
            // The neighbours along the strip are the triangles before and after, except at its two ends.
            let before = if index == 0 { 1 } else { first - 2 };
            let after = first + if index + 1 == count { 5 } else { 6 };
            let corners = match (odd, provoking_last) {
                (false, _) => [first, before, first + 2, after, first + 4, first + 3],
                (true, false) => [first, first + 3, first + 4, after, first + 2, before],
                (true, true) => [first + 2, before, first, first + 3, first + 4, after],
            };
            corners[corner as usize]
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AddressSpace;
    use neep_hw::draw::Indices;

    #[test]
    fn a_restart_begins_a_strip_and_keeps_counting_primitives() {
        let space = AddressSpace::new();
        let block = space.allocate(9).unwrap();
        block.span().write(0, &[0, 1, 2, 3, 255, 4, 255, 2, 5]).unwrap();
        let buffer = neep_hw::draw::Span { address: block.address(), bytes: 9 };
        let indices = Some(Indices { buffer, index_bytes: 1, restart: true, base_vertex: 10 });
        let call =
            DrawCall { topology: Topology::TriangleStrip, indices, count: 10, instances: 1, ..Default::default() };
        let state = DrawState { call, ..Default::default() };
        let mut seen = None;
        let record = |batch: &Batch| {
            let corners: Vec<u32> =
                batch.mesh.corners.iter().map(|&slot| batch.vertices[slot as usize].vertex).collect();
            seen = Some((corners, batch.mesh.ids.clone(), batch.vertices.len()));
            Ok(())
        };
        Assembler::new(&space.view(), &state, false).unwrap().run(record).unwrap();
        // The tenth index is beyond the buffer, and reads as zero.
        assert_eq!(seen, Some((vec![10, 11, 12, 11, 13, 12, 12, 15, 10], vec![0, 1, 2], 5)));
    }
}
