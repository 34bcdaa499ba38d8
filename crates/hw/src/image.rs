//! Where the texels of an image lie. The driver allocates by this rule, and the texture unit follows it from the
//! fields of a descriptor.
//!
//! Images are linear. The samples of a texel are adjacent, and rows are aligned to 64 bytes. An array holds all the
//! levels of one layer and then the next layer's; a volume holds all the slices of one level and then the next level's.
//! Layers and slices are aligned to 4 KiB, the unit of a descriptor's stride.

use crate::Gpu;
use crate::format::{Encoding, Format};

/// The alignment of rows, of levels and of an image's address.
pub const PITCH_ALIGNMENT: u32 = 64;
/// The alignment of the stride between layers or slices.
pub const LAYER_ALIGNMENT: u64 = 4096;

/// The order of a surface's texels (`a6xx_tile_mode`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tiling {
    /// Rows at the surface's pitch.
    #[default]
    Linear,
    /// `TILE6_3`.
    Tiled,
    /// `TILE6_2`, a bin in GMEM: rows at the surface's pitch, of which the first texel is the framebuffer's `origin`.
    Bin { origin: [u32; 2] },
}

impl Tiling {
    /// `TILE6_3`, as this GPU orders it.
    pub fn tiled(_: &Gpu) -> Tiling {
        Tiling::Tiled
    }
}

/// One level of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// From the start of the image to the level's first layer or slice.
    pub offset: u64,
    /// In texels. The last is the count of layers or slices.
    pub extent: [u32; 3],
    /// The bytes from one row of texels or blocks to the next.
    pub pitch: u32,
    /// The bytes that one layer or slice of this level takes.
    pub slice_bytes: u64,
    /// The bytes from one layer or slice to the next.
    pub layer_stride: u64,
}

/// The shape of an image in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageLayout {
    pub format: Format,
    /// Of the first level, in texels. The last is the count of layers or slices.
    pub extent: [u32; 3],
    /// The third extent is a depth, and shrinks with the level.
    pub volume: bool,
    pub levels: u32,
    pub samples: u32,
    /// The first level's pitch. The others follow from their widths.
    pub pitch: u32,
    /// The stride of an array's layers, or of the slices of a volume's first level.
    pub layer_stride: u64,
}

impl ImageLayout {
    /// The tightest layout of an image.
    pub fn new(format: Format, extent: [u32; 3], volume: bool, levels: u32, samples: u32) -> ImageLayout {
        let mut layout = ImageLayout { format, extent, volume, levels, samples, pitch: 0, layer_stride: 0 };
        layout.pitch = layout.tight_pitch(extent[0]);
        let spanned = if volume { 1 } else { levels as usize };
        let bytes: u64 = layout.all_levels().take(spanned).map(|level| level.slice_bytes).sum();
        layout.layer_stride = bytes.next_multiple_of(LAYER_ALIGNMENT);
        layout
    }

    fn tight_pitch(&self, width: u32) -> u32 {
        let element = self.format.element();
        (width.div_ceil(element.block[0]) * element.bytes * self.samples).next_multiple_of(PITCH_ALIGNMENT)
    }

    /// The levels, from the largest.
    pub fn all_levels(&self) -> impl Iterator<Item = Level> + '_ {
        (0..self.levels).scan(0, |next: &mut u64, index| {
            let [width, height, depth] = self.extent.map(|size| (size >> index).max(1));
            let pitch = if index == 0 { self.pitch } else { self.tight_pitch(width) };
            let slice_bytes = u64::from(pitch) * u64::from(height.div_ceil(self.format.element().block[1]));
            let shrinks = self.volume && index > 0;
            let layer_stride = if shrinks { slice_bytes.next_multiple_of(LAYER_ALIGNMENT) } else { self.layer_stride };
            let extent = [width, height, if self.volume { depth } else { self.extent[2] }];
            let offset = *next;
            *next += if self.volume { layer_stride * u64::from(depth) } else { slice_bytes };
            Some(Level { offset, extent, pitch, slice_bytes, layer_stride })
        })
    }

    /// One level, or an empty one past the last.
    pub fn level(&self, index: u32) -> Level {
        self.all_levels().nth(index as usize).unwrap_or_default()
    }

    /// The bytes from the first texel to the end of the last row.
    pub fn size(&self) -> u64 {
        let last = self.all_levels().last().unwrap_or_default();
        last.offset + last.layer_stride * u64::from(last.extent[2].saturating_sub(1)) + last.slice_bytes
    }

    /// Some layers or slices of one level of the image at `address`. An `encoding` that is not compressed sees each
    /// block of a compressed image as one texel.
    pub fn surface(&self, address: u64, encoding: Encoding, level: u32, first_layer: u32, layers: u32) -> Surface {
        let level = self.level(level);
        let block = if encoding.format.is_compressed() { [1, 1] } else { self.format.element().block };
        Surface {
            address: address + level.offset + level.layer_stride * u64::from(first_layer),
            encoding,
            extent: [level.extent[0].div_ceil(block[0]), level.extent[1].div_ceil(block[1]), layers],
            samples: self.samples,
            pitch: level.pitch,
            layer_stride: level.layer_stride,
            tiling: Tiling::Linear,
        }
    }
}

/// Texels of one size, as the render back end and the 2D engine address them (`RB_MRT`, `RB_2D_DST`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Surface {
    pub address: u64,
    pub encoding: Encoding,
    /// In texels. The last is the count of layers or slices.
    pub extent: [u32; 3],
    pub samples: u32,
    pub pitch: u32,
    pub layer_stride: u64,
    pub tiling: Tiling,
}

impl Surface {
    /// The bytes from the first texel to the end of the last.
    pub fn size(&self) -> u64 {
        if self.extent.contains(&0) {
            return 0;
        }
        let element = self.encoding.format.element();
        let columns = u64::from(self.extent[0].div_ceil(element.block[0]));
        let rows = u64::from(self.extent[1].div_ceil(element.block[1]));
        self.layer_stride * u64::from(self.extent[2] - 1)
            + u64::from(self.pitch) * (rows - 1)
            + columns * u64::from(element.bytes * self.samples)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_view_from_a_later_level_finds_the_same_levels() {
        for (format, volume) in [(Format::Rgba8Unorm, false), (Format::Astc10x6, false), (Format::R16Float, true)] {
            let image = ImageLayout::new(format, [301, 77, 9], volume, 9, 1);
            let base = image.level(2);
            let view = ImageLayout {
                extent: base.extent,
                levels: 7,
                pitch: base.pitch,
                layer_stride: base.layer_stride,
                ..image
            };
            for (seen, real) in view.all_levels().zip(image.all_levels().skip(2)) {
                assert_eq!(Level { offset: seen.offset + base.offset, ..seen }, real);
            }
        }
    }

    #[test]
    fn layers_hold_all_their_levels() {
        let image = ImageLayout::new(Format::Rgba8Unorm, [32, 32, 2], false, 3, 1);
        assert_eq!(image.all_levels().map(|level| level.offset).collect::<Vec<_>>(), [0, 4096, 5120]);
        assert_eq!((image.layer_stride, image.size()), (8192, 8192 + 5120 + 512));
    }
}
