//! Writes a rectangle of one layer, for the 2D engine and for the loads and stores of bins.

use super::{Codec, Texels};
use crate::{Fault, Memory};
use neep_hw::draw::Rect;
use neep_hw::image::Surface;

/// A rectangle of an uncompressed surface, all of which lies in GPU memory.
pub(crate) struct Canvas<'a> {
    texels: Texels<'a>,
    area: Rect,
    /// The bits of a texel that change, unless all do.
    mask: Option<u128>,
}

impl<'a> Canvas<'a> {
    /// The surface's own extent is ignored. `area` must not be empty.
    pub fn new(memory: &'a Memory, surface: &Surface, area: Rect) -> Result<Canvas<'a>, Fault> {
        if surface.encoding.format.is_compressed() {
            return Err(Fault::new("surface", "a compressed format cannot be written"));
        }
        Ok(Canvas { texels: Texels::whole(memory, &surface.up_to(area.max))?, area, mask: None })
    }

    pub fn codec(&self) -> &Codec {
        &self.texels.codec
    }

    /// Leaves the bits of a texel that are outside `mask` as they are.
    pub fn masked(self, mask: u128) -> Canvas<'a> {
        let is_partial = (mask.trailing_ones() as usize) < 8 * self.texels.codec.bytes;
        Canvas { mask: is_partial.then_some(mask), ..self }
    }

    /// Sets each sample to the bits that `value` gives for its texel and its number.
    #[inline(always)]
    pub fn write_each(&self, value: impl Fn([u32; 2], u32) -> u128) {
        let Rect { min, max } = self.area;
        for y in min[1]..max[1] {
            for x in min[0]..max[0] {
                let first_sample = self.texels.offset([x, y, 0], 0);
                for sample in 0..self.texels.samples {
                    let offset = first_sample + sample as usize * self.texels.codec.bytes;
                    match self.mask {
                        Some(mask) => self.texels.store_masked(offset, value([x, y], sample), mask),
                        None => self.texels.store(offset, value([x, y], sample)),
                    }
                }
            }
        }
    }

    pub fn fill(&self, bits: u128) -> Result<(), Fault> {
        if !self.takes_rows() {
            self.write_each(|_, _| bits);
            return Ok(());
        }
        let row = bits.to_le_bytes()[..self.texels.codec.bytes].repeat(self.samples_in_row());
        let Rect { min, max } = self.area;
        (min[1]..max[1]).try_for_each(|y| self.texels.span.write(self.texels.offset([min[0], y, 0], 0), &row))
    }

    /// Copies the texels from `corner` on, of a source with the same format and samples. Only their swaps may differ.
    pub fn copy(&self, source: &Texels, corner: [u32; 2]) -> Result<(), Fault> {
        let Rect { min, max } = self.area;
        let from =
            |[x, y]: [u32; 2], sample| source.offset([x - min[0] + corner[0], y - min[1] + corner[1], 0], sample);
        if !(self.takes_rows() && source.has_rows() && self.codec().has_order_of(&source.codec)) {
            self.write_each(|texel, sample| self.codec().reorder(&source.codec, source.load(from(texel, sample))));
            return Ok(());
        }
        let mut row = vec![0; self.samples_in_row() * self.texels.codec.bytes];
        for y in min[1]..max[1] {
            source.span.read(from([min[0], y], 0), &mut row)?;
            self.texels.span.write(self.texels.offset([min[0], y, 0], 0), &row)?;
        }
        Ok(())
    }

    fn takes_rows(&self) -> bool {
        self.mask.is_none() && self.texels.has_rows()
    }

    fn samples_in_row(&self) -> usize {
        ((self.area.max[0] - self.area.min[0]) * self.texels.samples) as usize
    }
}
