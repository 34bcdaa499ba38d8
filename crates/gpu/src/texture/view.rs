//! A texture descriptor, resolved to the texels of its levels.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use crate::texel::{Codec, Color, Gmem, Texels};
use crate::{Fault, Memory, Span, simd};
use neep_hw::Gpu;
use neep_hw::descriptor::{TextureDescriptor, TextureKind};
use neep_hw::format::Swizzle;
use neep_hw::image::{Surface, TileMode};

/// How many decoded descriptors each thread keeps.
const CACHED_VIEWS: usize = 4096;

pub struct View<'a> {
    /// Starts at the first level.
    span: Span<'a>,
    decoded: Rc<Decoded>,
}

/// All that follows from a descriptor's bits on one GPU. It is found by them, so it never goes stale.
pub struct Decoded {
    pub descriptor: TextureDescriptor,
    words: [u32; 16],
    gpu: &'static Gpu,
    /// Where each level starts, and its layout.
    levels: Vec<(usize, Texels<'static>)>,
    /// Up to the end of the last texel.
    bytes: u64,
}

impl std::ops::Deref for View<'_> {
    type Target = Decoded;

    #[inline(always)]
    fn deref(&self) -> &Decoded {
        &self.decoded
    }
}

thread_local! {
    static CACHE: RefCell<Vec<Option<Rc<Decoded>>>> = RefCell::new(vec![None; CACHED_VIEWS]);
}

fn cache_slot(words: &[u32; 16]) -> usize {
    // These have the format, the size and the address.
    let folded = words[0] ^ words[1].rotate_left(7) ^ words[4] ^ words[5].rotate_left(13);
    (folded.wrapping_mul(0x9e37_79b9) >> 16) as usize % CACHED_VIEWS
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
    fn decode(&self, descriptor: TextureDescriptor, words: [u32; 16]) -> Result<View<'a>, Fault> {
        let layout = descriptor.layout(self.gpu);
        // The first level of an image, or the elements of a buffer as one row.
        let surface = Surface {
            address: descriptor.start(),
            encoding: descriptor.encoding,
            extent: layout.extent,
            samples: layout.samples,
            pitch: layout.pitch,
            layer_stride: layout.layer_stride,
            tiling: layout.tiling,
        };
        let first = if descriptor.tile_mode == TileMode::Bin {
            // The extent is the framebuffer's, of which GMEM holds only a part.
            Texels::new(self.memory, &Gmem::locate(self.gmem, &surface)?)?
        } else {
            Texels::whole(self.memory, &surface)?
        };
        let mut levels = vec![(0, first.moved_to(Span::EMPTY))];
        let mut bytes = surface.size();
        for level in layout.all_levels().skip(1) {
            let texels = first.later_level(&level)?;
            bytes = bytes.max(level.offset + texels.span.len() as u64);
            levels.push((level.offset as usize, texels.moved_to(Span::EMPTY)));
        }
        Ok(View { span: first.span, decoded: Rc::new(Decoded { descriptor, words, gpu: self.gpu, levels, bytes }) })
    }
}

impl<'a> View<'a> {
    /// `None` is a null descriptor.
    pub fn load(unit: &Unit<'a>, address: u64) -> Result<Option<View<'a>>, Fault> {
        let words = unit.memory.load_dwords(address)?;
        CACHE.with_borrow_mut(|cache| {
            let slot = &mut cache[cache_slot(&words)];
            if let Some(known) =
                slot.as_ref().filter(|known| simd::are_equal(&known.words, &words) && std::ptr::eq(known.gpu, unit.gpu))
                && let Ok(span) = unit.memory.span(known.descriptor.start(), known.bytes)
            {
                return Ok(Some(View { span, decoded: known.clone() }));
            }
            let Some(descriptor) = TextureDescriptor::unpack(&words) else { return Ok(None) };
            let view = unit.decode(descriptor, words)?;
            // The place of GMEM's texels depends on the bin.
            if descriptor.tile_mode != TileMode::Bin {
                *slot = Some(view.decoded.clone());
            }
            Ok(Some(view))
        })
    }

    #[inline(always)]
    pub fn level(&self, level: usize) -> Texels<'a> {
        let (start, texels) = &self.levels[level];
        texels.moved_to(self.span.after(*start))
    }

    /// Every texel lies in the allocation, so 32 bits hold its offset.
    pub fn has_short_offsets(&self) -> bool {
        self.descriptor.tile_mode != TileMode::Bin
    }

    /// The levels that a fetch may read.
    pub fn readable_levels(&self) -> Range<u32> {
        self.descriptor.min_lod as u32..self.descriptor.levels
    }

    #[inline(always)]
    pub fn codec(&self) -> &Codec {
        &self.levels[0].1.codec
    }

    /// The size of a level, and then the count of layers or cubes.
    pub fn size(&self, level: u32) -> [u32; 4] {
        let [width, height, depth] = self.descriptor.extent.map(|size| size.checked_shr(level).unwrap_or(0).max(1));
        [width, height, depth, self.descriptor.extent[2]]
    }

    /// One texel. Any that is out of range has zero in all the format's channels.
    pub fn fetch(&self, texel: [u32; 3], level: u32, sample: u32) -> Color {
        match self.readable_levels().contains(&level).then(|| self.level(level as usize)) {
            Some(texels) if texels.contains(texel) && sample < texels.samples => texels.color(texel, sample),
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
    #[inline(always)]
    pub fn axes(&self) -> usize {
        match self.descriptor.kind {
            TextureKind::D1 | TextureKind::Buffer => 1,
            TextureKind::D2 | TextureKind::Cube => 2,
            TextureKind::D3 => 3,
        }
    }
}
