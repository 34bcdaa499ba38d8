//! A texture descriptor, resolved to the texels of its levels.

use crate::texel::{Codec, Color, Gmem, Texels};
use crate::{Fault, Memory};
use neep_hw::Gpu;
use neep_hw::descriptor::{TextureDescriptor, TextureKind};
use neep_hw::format::Swizzle;
use neep_hw::image::{Surface, TileMode};

/// The most levels that a descriptor has.
pub const MAX_LEVELS: usize = 16;

pub struct View<'a> {
    pub descriptor: TextureDescriptor,
    pub levels: [Texels<'a>; MAX_LEVELS],
}

/// What the texture unit needs besides an instruction's descriptors.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub gpu: &'static Gpu,
    pub memory: &'a Memory,
    /// The address of their table.
    pub border_colors: u64,
    /// While a bin is drawn.
    pub gmem: Option<Gmem>,
}

impl<'a> Unit<'a> {
    /// The first level of an image, or the elements of a buffer as one row.
    pub(super) fn first_level(&self, descriptor: &TextureDescriptor) -> Result<Texels<'a>, Fault> {
        let layout = descriptor.layout(self.gpu);
        let surface = Surface {
            address: descriptor.start(),
            encoding: descriptor.encoding,
            extent: layout.extent,
            samples: layout.samples,
            pitch: layout.pitch,
            layer_stride: layout.layer_stride,
            tiling: layout.tiling,
        };
        if descriptor.tile_mode == TileMode::Bin {
            // The extent is the framebuffer's, of which GMEM holds only a part.
            return Texels::new(self.memory, &Gmem::locate(self.gmem, &surface)?);
        }
        Texels::whole(self.memory, &surface)
    }
}

impl<'a> View<'a> {
    /// `None` is a null descriptor.
    pub fn load(unit: &Unit<'a>, address: u64) -> Result<Option<View<'a>>, Fault> {
        let Some(descriptor) = TextureDescriptor::unpack(&unit.memory.load_dwords(address)?) else {
            return Ok(None);
        };
        let mut levels = [unit.first_level(&descriptor)?; MAX_LEVELS];
        if descriptor.levels > 1 {
            let layout = descriptor.layout(unit.gpu);
            let first = levels[0];
            for (texels, level) in levels.iter_mut().zip(layout.all_levels()).skip(1) {
                *texels = first.later_level(&level)?;
            }
        }
        Ok(Some(View { descriptor, levels }))
    }

    pub fn codec(&self) -> &Codec {
        &self.levels[0].codec
    }

    /// The size of a level, and then the count of layers or cubes.
    pub fn size(&self, level: u32) -> [u32; 4] {
        let [width, height, depth] = self.descriptor.extent.map(|size| size.checked_shr(level).unwrap_or(0).max(1));
        [width, height, depth, self.descriptor.extent[2]]
    }

    /// One texel. Any that is out of range has zero in all the format's channels.
    pub fn fetch(&self, texel: [u32; 3], level: u32, sample: u32) -> Color {
        let readable = self.descriptor.min_lod as u32..self.descriptor.levels;
        match self.levels.get(level as usize) {
            Some(texels) if readable.contains(&level) && texels.contains(texel) && sample < texels.samples => {
                texels.color(texel, sample)
            }
            _ => self.codec().complete([0.0; 4]),
        }
    }

    #[inline(always)]
    pub fn swizzle(&self, color: Color) -> Color {
        if self.descriptor.swizzle == Swizzle::IDENTITY {
            return color;
        }
        // In the order of `Swizzle`.
        let sources = [color[0], color[1], color[2], color[3], 0.0, self.codec().one()];
        self.descriptor.swizzle.map(|source| sources[source as usize])
    }

    /// The axes along which texels are filtered.
    pub fn axes(&self) -> usize {
        match self.descriptor.kind {
            TextureKind::D1 | TextureKind::Buffer => 1,
            TextureKind::D2 | TextureKind::Cube => 2,
            TextureKind::D3 => 3,
        }
    }
}
