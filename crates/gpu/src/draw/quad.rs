//! Two by two pixels, the unit in which fragments travel, and the masks of their samples.

use super::setup::{Plane, Shape};
use crate::mask::{MAX_LANES, first_lanes};
use crate::simd::{Buffer, NARROW_LANES, Row};
use crate::texel::Texels;

/// The samples of a quad: four bits for each of its pixels, which go along the upper row and then the lower.
pub type Coverage = u16;
/// The first sample of every pixel.
pub const EACH_PIXEL: Coverage = 0x1111;
/// All samples of the first pixel.
pub const PIXEL_SAMPLES: Coverage = 0xf;

/// Lanes 4n to 4n + 3 of a wave hold the pixels of its quad n.
pub const MAX_QUADS: usize = MAX_LANES / 4;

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
    /// What the rasteriser covered, whatever the tests have done since.
    pub covered: Coverage,
    /// The sample that it is shaded for, or 0 if the shader runs once for a pixel.
    pub sample: u8,
}

impl<'a> Quad<'a> {
    #[inline(always)]
    pub fn new(shape: &'a Shape, origin: [u32; 2], coverage: Coverage) -> Quad<'a> {
        Quad { shape, origin, coverage, covered: coverage, sample: 0 }
    }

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

    /// A place in each pixel, in pixels from the origin of the shape's planes.
    #[inline(always)]
    pub fn places(&self, within: &Places) -> Places {
        let (left, top) = (f64::from(self.origin[0]), f64::from(self.origin[1]));
        let [x, y] = self.shape.planes.origin;
        Places { x: each_pixel(|pixel| left + within.x[pixel] - x), y: each_pixel(|pixel| top + within.y[pixel] - y) }
    }
}

/// A place in each pixel of a quad.
#[derive(Clone, Copy)]
pub struct Places {
    x: [f64; 4],
    y: [f64; 4],
}

impl Places {
    /// In pixels from the corner of the quad.
    #[inline(always)]
    pub fn within(subpixels: [Subpixel; 4]) -> Places {
        let along = |axis: usize, pixel: usize| (pixel >> axis & 1) as f64 + f64::from(subpixels[pixel][axis]) / 16.0;
        Places { x: each_pixel(|pixel| along(0, pixel)), y: each_pixel(|pixel| along(1, pixel)) }
    }

    #[inline(always)]
    pub fn on(&self, plane: &Plane) -> [f64; 4] {
        each_pixel(|pixel| plane.at([self.x[pixel], self.y[pixel]]))
    }
}

/// Where some quads lie in the attachments. Finding one offset for each is quicker than one for each pixel.
#[derive(Default)]
pub struct Origins {
    /// The x, y and layer of each one's first pixel.
    texels: [Buffer; 3],
    offsets: Buffer,
}

impl Origins {
    pub fn set(&mut self, quads: &[Quad]) {
        let [x, y, layers] = &mut self.texels;
        let (x, y, layers): (&mut Row, &mut Row, &mut Row) = (x, y, layers);
        for (index, quad) in quads.iter().enumerate().take(MAX_QUADS) {
            [x[index], y[index], layers[index]] = quad.texel(0);
        }
    }

    /// Of each quad's first pixel.
    pub fn offsets(&mut self, texels: &Texels) -> &Row {
        let [x, y, layers] = &self.texels;
        texels.offsets([x, y, layers], &mut self.offsets, false);
        &self.offsets
    }

    /// Of each lane's pixel.
    pub fn pixel_offsets(&mut self, texels: &Texels, out: &mut Row) {
        let (right, down) = (texels.samples * texels.codec.bytes as u32, texels.quad_row_step() as u32);
        let steps = [0, right, down, down.wrapping_add(right)];
        for (pixels, first) in out.as_chunks_mut::<4>().0.iter_mut().zip(self.offsets(texels)) {
            *pixels = each_pixel(|pixel| first.wrapping_add(steps[pixel]));
        }
    }
}

/// Written out, so that it becomes one vector instruction for each step of `value`.
#[inline(always)]
pub fn each_pixel<T>(value: impl Fn(usize) -> T) -> [T; 4] {
    [value(0), value(1), value(2), value(3)]
}

/// The lanes of a wave of `quads` whose pixels have one of `samples`.
#[inline]
pub fn lanes_with(quads: &[Quad], samples: Coverage) -> u128 {
    // Mostly all have.
    if pixels_of(quads.iter().fold(samples, |shared, quad| shared & quad.coverage)) == 0xf {
        return first_lanes(4 * quads.len());
    }
    let lanes = |quads: &[Quad]| {
        quads.iter().rev().fold(0, |lanes, quad| lanes << 4 | u64::from(pixels_of(quad.coverage & samples)))
    };
    // Each half fits in a machine register.
    let (low, high) = quads.split_at(quads.len().min(NARROW_LANES / 4));
    u128::from(lanes(high)) << NARROW_LANES | u128::from(lanes(low))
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
fn pixels_of(coverage: Coverage) -> u8 {
    let any_sample = (coverage | coverage >> 1 | coverage >> 2 | coverage >> 3) & EACH_PIXEL;
    // Brings bits 0, 4, 8 and 12 together.
    (any_sample | any_sample >> 3 | any_sample >> 6 | any_sample >> 9) as u8 & 0xf
}
