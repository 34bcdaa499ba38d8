//! The aspects of an image as surfaces that the 2D engine and the render back end can address.

use super::Image;
use crate::device::format::Kind;
use ash::vk::ImageAspectFlags as Aspects;
use neep_hw::blit::{ALL_BYTES, Blit, BlitSource, ByteMask, DEPTH_BYTES, Region, STENCIL_BYTES};
use neep_hw::format::{Encoding, Format, Swap};
use neep_hw::image::Surface;
use std::ops::Range;

/// Reads the top byte of `Z24UnormS8Uint` as red.
pub const PACKED_STENCIL: Encoding = Encoding { format: Format::Rgba8Uint, swap: Swap::Abgr, srgb: false };

/// Some layers of one level, in one plane.
#[derive(Clone, Copy)]
pub struct Part {
    pub surface: Surface,
    pub aspects: Aspects,
    /// The bytes of each texel that hold the aspects.
    pub bytes: ByteMask,
}

impl Image {
    /// `aspects` lie in one plane.
    pub fn part(&self, aspects: Aspects, level: u32, layers: Range<u32>) -> Part {
        let (address, layout) = self.plane(aspects);
        let encoding = Encoding { format: layout.format, ..self.format.encoding };
        let bytes = match (self.format.kind, aspects) {
            (Kind::Packed, Aspects::DEPTH) => DEPTH_BYTES,
            (Kind::Packed, Aspects::STENCIL) => STENCIL_BYTES,
            _ => ALL_BYTES,
        };
        Part { surface: layout.surface(address, encoding, level, layers.start, layers.len() as u32), aspects, bytes }
    }

    /// All layers or slices of a level.
    pub fn whole_level(&self, aspects: Aspects, level: u32) -> Part {
        self.part(aspects, level, 0..self.layout.level(level).extent[2])
    }

    /// Those of `aspects` that the image has, grouped by plane.
    pub fn by_plane(&self, aspects: Aspects) -> impl Iterator<Item = Aspects> + use<> {
        let present = aspects & self.format.aspects();
        let apart = if self.stencil.is_some() { present & Aspects::STENCIL } else { Aspects::empty() };
        [present & !apart, apart].into_iter().filter(|group| !group.is_empty())
    }
}

impl Part {
    pub fn write(&self, source: BlitSource, region: Region) -> Blit {
        Blit { source, target: self.surface, region, bytes: self.bytes }
    }

    /// `value` has the bits of a clear value.
    pub fn clear(&self, value: [u32; 4], region: Region) -> Blit {
        let lone_stencil = self.aspects == Aspects::STENCIL && self.surface.encoding.format == Format::R8Uint;
        self.write(BlitSource::Solid(if lone_stencil { [value[1] & 0xff, 0, 0, 0] } else { value }), region)
    }

    /// The same texels, with a stencil in the first channel whatever its format.
    pub fn stencil_first(mut self) -> Self {
        if self.bytes == STENCIL_BYTES {
            self.surface.encoding = PACKED_STENCIL;
        }
        self
    }
}
