//! Two by two pixels, the unit in which fragments travel, and the masks of their samples.

use super::setup::Shape;

/// The samples of a quad: four bits for each of its pixels, which go along the upper row and then the lower.
pub type Coverage = u16;
/// The first sample of every pixel.
pub const EACH_PIXEL: Coverage = 0x1111;
/// All samples of the first pixel.
pub const PIXEL_SAMPLES: Coverage = 0xf;

/// A place within a pixel, in sixteenths.
pub type Subpixel = [u8; 2];
pub const CENTRE: Subpixel = [8, 8];

/// Two by two pixels of one shape.
#[derive(Clone, Copy)]
pub struct Quad<'a> {
    pub shape: &'a Shape,
    /// The upper left pixel.
    pub origin: [u32; 2],
    /// The samples that are still alive.
    pub coverage: Coverage,
}

impl Quad<'_> {
    /// A pixel's place in the attachments.
    #[inline(always)]
    pub fn texel(&self, pixel: usize) -> [u32; 3] {
        let column = pixel as u32 % 2;
        let row = pixel as u32 / 2;
        [self.origin[0] + column, self.origin[1] + row, self.shape.primitive.layer]
    }

    /// A place in a pixel, in sixteenths of a pixel from the corner of the window.
    #[inline(always)]
    pub fn sixteenths(&self, pixel: usize, within: Subpixel) -> [u32; 2] {
        let texel = self.texel(pixel);
        [0, 1].map(|axis| 16 * texel[axis] + u32::from(within[axis]))
    }

    /// A place in a pixel, in pixels from the origin of the shape's planes.
    #[inline(always)]
    pub fn place(&self, pixel: usize, within: Subpixel) -> [f64; 2] {
        let sixteenths = self.sixteenths(pixel, within);
        [0, 1].map(|axis| f64::from(sixteenths[axis]) / 16.0 - self.shape.planes.origin[axis])
    }
}

/// The bit of one sample if it is `covered`, and otherwise none.
#[inline(always)]
pub fn sample_bit(pixel: usize, sample: u32, covered: bool) -> Coverage {
    Coverage::from(covered) << (4 * pixel as u32 + sample)
}

/// The pixel and sample of each bit of `coverage`.
#[inline(always)]
pub fn samples_of(mut coverage: Coverage) -> impl Iterator<Item = (usize, u32)> {
    std::iter::from_fn(move || {
        if coverage == 0 {
            return None;
        }
        let bit = coverage.trailing_zeros();
        coverage &= coverage - 1;
        Some((bit as usize / 4, bit % 4))
    })
}

/// A bit for each pixel that has a sample in `coverage`.
#[inline(always)]
pub fn pixels_of(coverage: Coverage) -> u8 {
    let any_sample = (coverage | coverage >> 1 | coverage >> 2 | coverage >> 3) & EACH_PIXEL;
    // Brings bits 0, 4, 8 and 12 together.
    (any_sample | any_sample >> 3 | any_sample >> 6 | any_sample >> 9) as u8 & 0xf
}
