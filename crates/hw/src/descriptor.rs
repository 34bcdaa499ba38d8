//! Descriptors as they lie in GPU memory: `A6XX_TEX_CONST`, `A6XX_TEX_SAMP` and `A6XX_UBO`.
//!
//! Each fills a slot of 64 bytes, and a combined image and sampler takes two slots. A slot of zeros is a null descriptor.

use crate::format::{Encoding, Format, Swap, Swizzle};
use crate::image::ImageLayout;

/// The bytes of one slot.
pub const SLOT_BYTES: u32 = 64;
/// The bytes of one entry in the table of border colours. It starts with four 32-bit floats or integers.
pub const BORDER_COLOR_BYTES: u32 = 128;

fn field(word: u32, low: u32, width: u32) -> u32 {
    (word >> low) & ((1 << width) - 1)
}

fn address_of(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(field(high, 0, 17)) << 32
}

/// A level of detail as unsigned 4.8 fixed point.
fn fixed_lod(lod: f32) -> u32 {
    ((lod * 256.0) as u32).min(0xfff)
}

/// What a texture descriptor describes. Arrays are told apart by the instruction, not by the descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureKind {
    D1,
    D2,
    Cube,
    D3,
    Buffer,
}

/// A texture, a storage image, a texel buffer or a storage buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextureDescriptor {
    pub kind: TextureKind,
    /// Of the view's first level and layer: a multiple of 32, or of 64 for a buffer.
    pub address: u64,
    pub encoding: Encoding,
    pub swizzle: [Swizzle; 4],
    /// Of the first level. The last is the depth, or the count of layers, or of whole cubes. A buffer has its count of
    /// elements in the first.
    pub extent: [u32; 3],
    pub levels: u32,
    pub samples: u32,
    pub pitch: u32,
    /// A multiple of 4096.
    pub layer_stride: u64,
    /// The lowest level that may be read, counted from the view's first.
    pub min_lod: f32,
    /// The elements between a buffer's `address` and its first element.
    pub start_offset: u32,
}

impl TextureDescriptor {
    /// A view of `levels` of the image at `address`, and of its `layers`, which are slices for a 2D view of a volume
    /// and are ignored for a 3D view.
    pub fn image(
        kind: TextureKind,
        address: u64,
        layout: &ImageLayout,
        encoding: Encoding,
        levels: std::ops::Range<u32>,
        layers: std::ops::Range<u32>,
    ) -> TextureDescriptor {
        let layers = if kind == TextureKind::D3 { 0..layout.level(levels.start).extent[2] } else { layers };
        let depth = layers.len() as u32 / if kind == TextureKind::Cube { 6 } else { 1 };
        let surface = layout.surface(address, encoding, levels.start, layers.start, depth);
        TextureDescriptor {
            kind,
            address: surface.address,
            encoding,
            swizzle: Swizzle::IDENTITY,
            extent: surface.extent,
            levels: levels.len() as u32,
            samples: surface.samples,
            pitch: surface.pitch,
            layer_stride: surface.layer_stride,
            min_lod: 0.0,
            start_offset: 0,
        }
    }

    /// The whole elements in `bytes` bytes at `address`, whose distance from a multiple of 64 is whole elements too.
    pub fn buffer(address: u64, bytes: u64, encoding: Encoding) -> TextureDescriptor {
        let element = u64::from(encoding.format.bytes());
        TextureDescriptor {
            kind: TextureKind::Buffer,
            address: address & !63,
            encoding,
            swizzle: Swizzle::IDENTITY,
            extent: [(bytes / element).min((1 << 30) - 1) as u32, 1, 1],
            levels: 1,
            samples: 1,
            pitch: 0,
            layer_stride: 0,
            min_lod: 0.0,
            start_offset: ((address & 63) / element) as u32,
        }
    }

    /// The address of the first texel or element.
    pub fn start(&self) -> u64 {
        self.address + u64::from(self.start_offset * self.encoding.format.bytes())
    }

    /// The bytes of a buffer's elements.
    pub fn buffer_bytes(&self) -> u64 {
        u64::from(self.extent[0]) * u64::from(self.encoding.format.bytes())
    }

    /// The layout that the fields of an image's descriptor imply.
    pub fn layout(&self) -> ImageLayout {
        let faces = if self.kind == TextureKind::Cube { 6 } else { 1 };
        ImageLayout {
            format: self.encoding.format,
            extent: [self.extent[0], self.extent[1], self.extent[2] * faces],
            volume: self.kind == TextureKind::D3,
            levels: self.levels,
            samples: self.samples,
            pitch: self.pitch,
            layer_stride: self.layer_stride,
        }
    }

    /// The slot's dwords.
    pub fn pack(&self) -> [u32; 16] {
        let Encoding { format, swap, srgb } = self.encoding;
        let swizzle = self.swizzle.iter().rev().fold(0, |bits, &source| bits << 3 | source as u32);
        let mut words = [0; 16];
        words[0] = u32::from(srgb) << 2
            | swizzle << 4
            | (self.levels - 1) << 16
            | self.samples.ilog2() << 20
            | (format as u32) << 22
            | (swap as u32) << 30;
        words[2] = (self.kind as u32) << 29;
        words[4] = self.address as u32;
        words[5] = (self.address >> 32) as u32;
        if self.kind == TextureKind::Buffer {
            words[1] = self.extent[0];
            words[2] |= 1 << 4 | self.start_offset << 16;
        } else {
            words[1] = self.extent[0] | self.extent[1] << 15;
            words[2] |= self.pitch << 7;
            words[3] = (self.layer_stride >> 12) as u32;
            words[5] |= self.extent[2] << 17;
            words[6] = fixed_lod(self.min_lod);
        }
        words
    }

    /// Reads a slot. `None` is a null descriptor, or bits that describe nothing.
    pub fn unpack(words: &[u32; 16]) -> Option<TextureDescriptor> {
        use TextureKind::*;
        let kind = *[D1, D2, Cube, D3, Buffer].get(field(words[2], 29, 3) as usize)?;
        let source = |component: u32| Swizzle::ALL.get(field(words[0], 4 + 3 * component, 3) as usize).copied();
        let image = TextureDescriptor {
            kind,
            address: address_of(words[4] & !31, words[5]),
            encoding: Encoding {
                format: Format::from_number(field(words[0], 22, 8) as u8)?,
                swap: Swap::ALL[field(words[0], 30, 2) as usize],
                srgb: field(words[0], 2, 1) != 0,
            },
            swizzle: [source(0)?, source(1)?, source(2)?, source(3)?],
            extent: [field(words[1], 0, 15), field(words[1], 15, 15), field(words[5], 17, 13)],
            levels: field(words[0], 16, 4) + 1,
            samples: 1 << field(words[0], 20, 2),
            pitch: field(words[2], 7, 22),
            layer_stride: u64::from(field(words[3], 0, 23)) << 12,
            min_lod: field(words[6], 0, 12) as f32 / 256.0,
            start_offset: 0,
        };
        if kind == Buffer {
            let (extent, start_offset) = ([field(words[1], 0, 30), 1, 1], field(words[2], 16, 6));
            return Some(TextureDescriptor { extent, pitch: 0, start_offset, ..image });
        }
        (!image.extent.contains(&0)).then_some(image)
    }
}

/// How texels are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

/// What a coordinate outside the image reads, in the hardware's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wrap {
    #[default]
    Repeat,
    ClampToEdge,
    MirrorRepeat,
    ClampToBorder,
    MirrorClampToEdge,
}

/// A comparison of a new or reference value with a stored one (`adreno_compare_func`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Compare {
    #[default]
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

impl Compare {
    /// Every comparison, by hardware number, which is also Vulkan's.
    pub const ALL: [Compare; 8] = {
        use Compare::*;
        [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always]
    };

    /// Whether `reference` stands in this relation to `stored`.
    #[inline]
    pub fn holds<T: PartialOrd>(self, reference: T, stored: T) -> bool {
        match self {
            Compare::Never => false,
            Compare::Less => reference < stored,
            Compare::Equal => reference == stored,
            Compare::LessOrEqual => reference <= stored,
            Compare::Greater => reference > stored,
            Compare::NotEqual => reference != stored,
            Compare::GreaterOrEqual => reference >= stored,
            Compare::Always => true,
        }
    }
}

/// What a filter makes of its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reduction {
    #[default]
    Average,
    Min,
    Max,
}

/// A sampler. Levels of detail are kept in steps of 1/256.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SamplerDescriptor {
    pub mag: Filter,
    pub min: Filter,
    pub mip: Filter,
    pub wrap: [Wrap; 3],
    /// The base 2 logarithm of the greatest anisotropy, 0 to 4.
    pub anisotropy_log2: u8,
    pub lod_bias: f32,
    pub min_lod: f32,
    pub max_lod: f32,
    /// Applies when the instruction has a reference value.
    pub compare: Compare,
    pub unnormalized: bool,
    /// A cube's faces are filtered each by itself, under `wrap`.
    pub cube_seams: bool,
    pub reduction: Reduction,
    /// An index into the table of border colours.
    pub border_color: u32,
}

impl SamplerDescriptor {
    /// The first four dwords of the slot.
    pub fn pack(&self) -> [u32; 4] {
        // The hardware has a third filter: linear, with anisotropy.
        let filter = |filter: Filter| (filter as u32) << u32::from(self.anisotropy_log2 > 0);
        let bias = ((self.lod_bias * 256.0) as i32).clamp(-4096, 4095);
        let wrap = self.wrap.iter().rev().fold(0, |bits, &wrap| bits << 3 | wrap as u32);
        [
            self.mip as u32
                | filter(self.mag) << 1
                | filter(self.min) << 3
                | wrap << 5
                | u32::from(self.anisotropy_log2) << 14
                | (bias as u32) << 19,
            (self.compare as u32) << 1
                | u32::from(self.cube_seams) << 4
                | u32::from(self.unnormalized) << 5
                | fixed_lod(self.max_lod) << 8
                | fixed_lod(self.min_lod) << 20,
            self.reduction as u32 | self.border_color << 7,
            0,
        ]
    }

    /// Reads the first four dwords of a slot. Reserved values read as the default.
    pub fn unpack(words: &[u32; 4]) -> SamplerDescriptor {
        use Wrap::*;
        let filter = |low, width| if field(words[0], low, width) == 0 { Filter::Nearest } else { Filter::Linear };
        let wraps = [Repeat, ClampToEdge, MirrorRepeat, ClampToBorder, MirrorClampToEdge, Repeat, Repeat, Repeat];
        let reductions = [Reduction::Average, Reduction::Min, Reduction::Max, Reduction::Average];
        SamplerDescriptor {
            mag: filter(1, 2),
            min: filter(3, 2),
            mip: filter(0, 1),
            wrap: [5, 8, 11].map(|low| wraps[field(words[0], low, 3) as usize]),
            anisotropy_log2: field(words[0], 14, 3).min(4) as u8,
            lod_bias: (words[0] as i32 >> 19) as f32 / 256.0,
            min_lod: field(words[1], 20, 12) as f32 / 256.0,
            max_lod: field(words[1], 8, 12) as f32 / 256.0,
            compare: Compare::ALL[field(words[1], 1, 3) as usize],
            unnormalized: field(words[1], 5, 1) != 0,
            cube_seams: field(words[1], 4, 1) != 0,
            reduction: reductions[field(words[2], 0, 2) as usize],
            border_color: words[2] >> 7,
        }
    }
}

/// A uniform buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UboDescriptor {
    pub address: u64,
    /// The size in vec4, below 2^15.
    pub vec4s: u32,
}

impl UboDescriptor {
    /// The buffer that covers `bytes` bytes at `address`, or as many of them as the size field can.
    pub fn new(address: u64, bytes: u64) -> UboDescriptor {
        UboDescriptor { address, vec4s: bytes.div_ceil(16).min(0x7fff) as u32 }
    }

    /// The first two dwords of the slot.
    pub fn pack(&self) -> [u32; 2] {
        [self.address as u32, (self.address >> 32) as u32 | self.vec4s << 17]
    }

    /// Reads the first two dwords of a slot.
    pub fn unpack(words: &[u32; 2]) -> UboDescriptor {
        UboDescriptor { address: address_of(words[0], words[1]), vec4s: words[1] >> 17 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storage_buffer_has_the_hardware_bits() {
        let buffer = TextureDescriptor::buffer(0x1_0000_0048, 0x2_0002, Format::R16Uint.into());
        assert_eq!(buffer.pack()[..6], [0x0600_6880, 0x1_0001, 0x8004_0010, 0, 0x40, 1]);
        assert_eq!(TextureDescriptor::unpack(&buffer.pack()), Some(buffer));
        assert_eq!((buffer.start(), buffer.buffer_bytes()), (0x1_0000_0048, 0x2_0002));
        assert_eq!(TextureDescriptor::unpack(&[0; 16]), None);
    }

    #[test]
    fn images_and_samplers_survive_packing() {
        let layout = ImageLayout::new(Format::Rgba8Unorm, [64, 64, 18], false, 7, 1);
        let encoding = Encoding { format: layout.format, swap: Swap::Bgra, srgb: true };
        let cubes = TextureDescriptor::image(TextureKind::Cube, 0x7_0000_0000, &layout, encoding, 1..5, 6..18);
        assert_eq!(cubes.extent, [32, 32, 2]);
        assert_eq!(TextureDescriptor::unpack(&cubes.pack()), Some(cubes));

        let sampler = SamplerDescriptor {
            min: Filter::Linear,
            wrap: [Wrap::MirrorClampToEdge, Wrap::ClampToBorder, Wrap::ClampToEdge],
            anisotropy_log2: 3,
            lod_bias: -1.25,
            max_lod: 7.5,
            compare: Compare::Greater,
            border_color: 5,
            ..Default::default()
        };
        assert_eq!(SamplerDescriptor::unpack(&sampler.pack()), sampler);
    }
}
