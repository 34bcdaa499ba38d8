//! Reads and writes the texels of one surface in GPU memory.

use super::{Codec, Color, compressed};
use crate::{Fault, Memory, Span};
use neep_hw::image::{Surface, Tiling};

/// A surface whose bytes are known to be in GPU memory, so that no access within its extent can fault.
#[derive(Clone, Copy)]
pub(crate) struct Texels<'a> {
    pub span: Span<'a>,
    pub codec: Codec,
    pub extent: [u32; 3],
    pub samples: u32,
    pub pitch: usize,
    pub layer_stride: usize,
    /// The coordinates of the first texel.
    origin: [u32; 2],
    /// The size of a compressed format's blocks.
    pub block: Option<[u32; 2]>,
}

impl<'a> Texels<'a> {
    pub fn new(memory: &'a Memory, surface: &Surface) -> Result<Texels<'a>, Fault> {
        let format = surface.encoding.format;
        let span =
            if surface.extent.contains(&0) { Span::EMPTY } else { memory.span(surface.address, surface.size())? };
        Ok(Texels {
            span,
            codec: Codec::new(surface.encoding),
            extent: surface.extent,
            samples: surface.samples,
            pitch: surface.pitch as usize,
            layer_stride: surface.layer_stride as usize,
            origin: if let Tiling::Bin { origin } = surface.tiling { origin } else { [0; 2] },
            block: format.is_compressed().then(|| format.element().block),
        })
    }

    #[inline(always)]
    pub fn contains(&self, [x, y, z]: [u32; 3]) -> bool {
        x < self.extent[0] && y < self.extent[1] && z < self.extent[2]
    }

    /// Where an element starts. Coordinates count blocks in a compressed surface.
    #[inline(always)]
    pub fn offset(&self, [x, y, z]: [u32; 3], sample: u32) -> usize {
        let [x, y] = [x.wrapping_sub(self.origin[0]), y.wrapping_sub(self.origin[1])];
        z as usize * self.layer_stride
            + y as usize * self.pitch
            + (x * self.samples + sample) as usize * self.codec.bytes
    }

    #[inline(always)]
    pub fn load(&self, offset: usize) -> u128 {
        load_bits(self.span, offset, self.codec.bytes)
    }

    /// As [`Self::load`], for a format of four bytes.
    #[inline(always)]
    pub fn load_dword(&self, offset: usize) -> u32 {
        load_bits(self.span, offset, 4) as u32
    }

    #[inline(always)]
    pub fn store(&self, offset: usize, bits: u128) {
        let bytes = bits.to_le_bytes();
        // Constant lengths make plain stores.
        let stored = match self.codec.bytes {
            4 => self.span.write(offset, &bytes[..4]),
            1 => self.span.write(offset, &bytes[..1]),
            2 => self.span.write(offset, &bytes[..2]),
            8 => self.span.write(offset, &bytes[..8]),
            16 => self.span.write(offset, &bytes),
            count => self.span.write(offset, &bytes[..count]),
        };
        debug_assert!(stored.is_ok(), "callers keep within the extent");
    }

    /// Replaces only the bits in `mask`.
    #[inline]
    pub fn store_masked(&self, offset: usize, bits: u128, mask: u128) {
        self.store(offset, self.load(offset) & !mask | bits & mask);
    }

    /// The colour of a texel within the extent.
    #[inline(always)]
    pub fn color(&self, [x, y, z]: [u32; 3], sample: u32) -> Color {
        match self.block {
            None => self.codec.unpack(self.load(self.offset([x, y, z], sample))),
            Some([width, height]) => {
                let block = self.load(self.offset([x / width, y / height, z], 0));
                let within_block = y % height * width + x % width;
                compressed::texel(&self.codec, block, within_block as usize)
            }
        }
    }
}

/// An element of `count` bytes. One that is not wholly inside the span reads as zero.
#[inline(always)]
pub(crate) fn load_bits(span: Span, offset: usize, count: usize) -> u128 {
    #[inline(always)]
    fn load(span: Span, offset: usize, count: usize) -> u128 {
        let mut bytes = [0; 16];
        span.read(offset, &mut bytes[..count]).map_or(0, |()| u128::from_le_bytes(bytes))
    }
    // Constant lengths make plain loads.
    match count {
        4 => load(span, offset, 4),
        1 => load(span, offset, 1),
        2 => load(span, offset, 2),
        8 => load(span, offset, 8),
        12 => load(span, offset, 12),
        16 => load(span, offset, 16),
        _ => load(span, offset, count),
    }
}

/// The channels of the uncompressed texel at an address, as a vertex shader would get them.
pub fn read_texel(memory: &Memory, address: u64, encoding: neep_hw::format::Encoding) -> Result<Color, Fault> {
    let codec = Codec::new(encoding);
    Ok(codec.unpack(load_bits(memory.span(address, codec.bytes as u64)?, 0, codec.bytes)))
}
