//! The layout of the records that one stage leaves in memory for the next.

use super::Port;
use crate::front::entry::TessellationModes;
use neep_hw::Stage;
use neep_hw::stage::Domain;
use spirv::BuiltIn;

/// The most control points of a patch.
pub const PATCH_VERTICES: u32 = 32;

/// A patch takes a multiple of this in the parameter buffer.
const PATCH_ALIGNMENT_DWORDS: u32 = 16;

/// What a stage has agreed with its neighbours.
#[derive(Clone, Copy, Default)]
pub struct Chain {
    /// The stage that follows in the same wave.
    pub feeds: Option<Stage>,
    /// The record of each vertex that is read, and of each that is written.
    pub input: RecordLayout,
    pub output: RecordLayout,
    /// The patch's own record.
    pub patch: RecordLayout,
    /// The vertices of a primitive of the GS.
    pub primitive_vertices: u32,
    /// The control points of the TCS's output.
    pub patch_vertices: u32,
    pub tessellation: TessellationModes,
    /// The TCS puts it in the factor buffer, since a later stage may read it.
    pub stores_primitive_id: bool,
}

impl Chain {
    /// The number of outer and of inner levels.
    pub fn levels(&self) -> [u32; 2] {
        match self.tessellation.domain.unwrap_or_default() {
            Domain::Isolines => [2, 0],
            Domain::Triangles => [3, 1],
            Domain::Quads => [4, 2],
        }
    }

    /// The size of a patch in the parameter buffer, given the record of its vertices.
    pub fn patch_dwords(&self, vertex: RecordLayout) -> u32 {
        (self.patch.dwords() + self.patch_vertices * vertex.dwords()).next_multiple_of(PATCH_ALIGNMENT_DWORDS)
    }
}

/// The bits of [`RecordLayout::built_in`], after the four of the position.
const POINT_SIZE: u8 = 4;
const CLIP_DISTANCES: u8 = 8;
const CULL_DISTANCES: u8 = 16;

/// The ports that a record holds. Each takes a dword, with no gaps: first the built-in ones, then the generic ones.
#[derive(Clone, Copy, Default)]
pub struct RecordLayout {
    built_in: u32,
    generic: u128,
}

impl RecordLayout {
    /// It is empty for a built-in that does not pass through records.
    fn only(port: Port) -> Self {
        let bit = match port {
            Port::Generic(index) => return Self { built_in: 0, generic: 1 << index },
            Port::BuiltIn(BuiltIn::Position, axis @ ..4) => axis,
            Port::BuiltIn(BuiltIn::PointSize, 0) => POINT_SIZE,
            Port::BuiltIn(BuiltIn::ClipDistance, index) => CLIP_DISTANCES + index,
            Port::BuiltIn(BuiltIn::CullDistance, index) => CULL_DISTANCES + index,
            Port::BuiltIn(..) => return Self::default(),
        };
        Self { built_in: 1 << bit, generic: 0 }
    }

    pub(super) fn of(ports: impl Iterator<Item = Port>) -> Self {
        let mut record = Self::default();
        for own in ports.map(Self::only) {
            record.built_in |= own.built_in;
            record.generic |= own.generic;
        }
        record
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { built_in: self.built_in & other.built_in, generic: self.generic & other.generic }
    }

    pub fn dwords(self) -> u32 {
        self.built_in.count_ones() + self.generic.count_ones()
    }

    /// The dword that holds a port.
    pub(super) fn dword_of(self, port: Port) -> Option<u32> {
        let own = Self::only(port);
        if self.intersection(own).dwords() == 0 {
            return None;
        }
        // Every built-in comes before a generic port, and no generic port before a built-in.
        let before = Self { built_in: own.built_in.wrapping_sub(1), generic: own.generic.saturating_sub(1) };
        Some(self.intersection(before).dwords())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_packs_built_ins_before_generic_ports() {
        let ports = [
            Port::BuiltIn(BuiltIn::Position, 3),
            Port::BuiltIn(BuiltIn::CullDistance, 1),
            Port::Generic(0),
            Port::Generic(127),
        ];
        let record = RecordLayout::of(ports.into_iter().rev());
        assert_eq!(ports.map(|port| record.dword_of(port)), [0, 1, 2, 3].map(Some));
        assert_eq!(record.dword_of(Port::Generic(1)), None);
        assert_eq!(record.dword_of(Port::BuiltIn(BuiltIn::Layer, 0)), None);
    }
}
