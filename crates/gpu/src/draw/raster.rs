//! Finds the samples that shapes cover, a quad of pixels at a time, and spreads the work over threads.

use super::blend::Blender;
use super::depth::DepthTester;
use super::fragment::{FragmentStage, Fragments};
use super::setup::{PIXEL, Shape};
use super::stage::with_wave;
use super::varyings::Storage;
use crate::{Fault, Memory};
use neep_hw::draw::{DrawState, sample_positions};
use rayon::prelude::*;

/// The rows of one band. One thread draws all of a band, which keeps each pixel's fragments in order.
const BAND_ROWS: u32 = 16;
/// Fewer pixels than this are not worth another thread.
const PARALLEL_PIXELS: u64 = 4096;

/// The samples of a quad: four bits for each of its pixels, which go along the upper row and then the lower.
pub type Coverage = u16;
/// The first sample of every pixel.
pub const EACH_PIXEL: Coverage = 0x1111;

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
        [self.origin[0] + (pixel as u32 & 1), self.origin[1] + (pixel as u32 >> 1), self.shape.source.layer]
    }

    /// A place in a pixel, given in sixteenths, relative to the origin of the shape's planes.
    #[inline(always)]
    pub fn place(&self, pixel: usize, within: [u8; 2]) -> [f64; 2] {
        let texel = self.texel(pixel);
        [0, 1].map(|axis| f64::from(16 * texel[axis] + u32::from(within[axis])) / 16.0 - self.shape.planes.origin[axis])
    }
}

/// The pixel and sample of each bit of `coverage`.
#[inline(always)]
pub fn samples_of(mut coverage: Coverage) -> impl Iterator<Item = (usize, u32)> {
    std::iter::from_fn(move || {
        let bit = (coverage != 0).then(|| coverage.trailing_zeros())?;
        coverage &= coverage - 1;
        Some((bit as usize / 4, bit % 4))
    })
}

/// What queries want to know of some fragments.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub samples_passed: u64,
    pub invocations: u64,
}

/// Everything from the rasteriser to the attachments.
pub struct Rasterizer<'a> {
    pub state: &'a DrawState,
    pub shader: Option<&'a FragmentStage<'a>>,
    pub depth: DepthTester<'a>,
    pub blenders: Vec<Blender<'a>>,
    pub positions: &'static [[u8; 2]],
}

impl<'a> Rasterizer<'a> {
    pub fn new(
        memory: &'a Memory,
        state: &'a DrawState,
        shader: Option<&'a FragmentStage<'a>>,
    ) -> Result<Rasterizer<'a>, Fault> {
        let rasterizer = Rasterizer {
            state,
            shader,
            depth: DepthTester::new(memory, state)?,
            blenders: shader.map_or(Ok(Vec::new()), |shader| Blender::all(memory, &state.colors, shader.interface))?,
            positions: sample_positions(state.multisample.samples),
        };
        if rasterizer.attachments().any(|texels| texels.samples as usize != rasterizer.positions.len()) {
            return Err(super::bad_state("an attachment and the rasteriser differ in their count of samples"));
        }
        Ok(rasterizer)
    }

    fn attachments(&self) -> impl Iterator<Item = &crate::texel::Texels<'a>> {
        self.blenders.iter().map(|blender| &blender.texels).chain(self.depth.attachments())
    }

    /// The width, height and layers that all the attachments in use have.
    pub fn extent(&self) -> [u32; 3] {
        self.attachments()
            .fold([u32::MAX; 3], |least, texels| [0, 1, 2].map(|axis| least[axis].min(texels.extent[axis])))
    }

    pub fn draw(&self, shapes: &[Shape], storage: &Storage) -> Result<Tally, Fault> {
        let area = |shape: &Shape| {
            [0, 1].map(|axis| u64::from(shape.bounds.max[axis] - shape.bounds.min[axis]) + 2).iter().product::<u64>()
        };
        if shapes.iter().map(area).sum::<u64>() < PARALLEL_PIXELS {
            return self.draw_bands(shapes, storage, 0, 1);
        }
        let tasks = 2 * rayon::current_num_threads() as u32;
        (0..tasks).into_par_iter().map(|task| self.draw_bands(shapes, storage, task, tasks)).try_reduce(
            Tally::default,
            |a, b| {
                Ok(Tally {
                    samples_passed: a.samples_passed + b.samples_passed,
                    invocations: a.invocations + b.invocations,
                })
            },
        )
    }

    /// Draws every band whose number leaves the remainder `task` when divided by `tasks`.
    fn draw_bands(&self, shapes: &[Shape], storage: &Storage, task: u32, tasks: u32) -> Result<Tally, Fault> {
        let enabled = (self.state.multisample.mask & 0xf) as Coverage * EACH_PIXEL;
        with_wave(|wave| {
            let mut fragments = Fragments::new(self, storage, wave);
            for shape in shapes {
                let (top, bottom) = (shape.bounds.min[1] & !1, shape.bounds.max[1]);
                for band in (top / BAND_ROWS..bottom.div_ceil(BAND_ROWS)).filter(|band| band % tasks == task) {
                    let edges = Edges::new(shape);
                    for y in (top.max(band * BAND_ROWS)..bottom.min((band + 1) * BAND_ROWS)).step_by(2) {
                        edges.cover(y, self.positions, |x, coverage| {
                            fragments.push(Quad { shape, origin: [x, y], coverage: coverage & enabled })
                        })?;
                    }
                }
            }
            fragments.finish()
        })
    }
}

/// A shape as the points where a·x + b·y + c is not negative, for each of its edges.
struct Edges<'a> {
    shape: &'a Shape,
    equations: [[i64; 3]; 4],
}

impl Edges<'_> {
    fn new(shape: &Shape) -> Edges<'_> {
        let equations = std::array::from_fn(|edge| {
            let [from, to] = [edge, (edge + 1) % 4].map(|corner| shape.corners[corner].map(i64::from));
            let (a, b) = (from[1] - to[1], to[0] - from[0]);
            // A sample on an edge belongs to the shape only if that is a left or a top edge.
            let excluded = a < 0 || (a == 0 && b < 0);
            [a, b, -(a * from[0] + b * from[1]) - i64::from(excluded)]
        });
        Edges { shape, equations }
    }

    /// The pixels of row `y` whose sample at `within` is covered.
    #[inline]
    fn span(&self, y: u32, within: [u8; 2]) -> [u32; 2] {
        let bounds = &self.shape.bounds;
        let [sample_x, sample_y] =
            if self.shape.whole_pixels { [8; 2] } else { within }.map(|part| i64::from(part) * PIXEL / 16);
        let (mut start, mut end) = (i64::from(bounds.min[0]), i64::from(bounds.max[0]));
        for [a, b, c] in self.equations {
            let at_left = a * sample_x + b * (i64::from(y) * PIXEL + sample_y) + c;
            match a.signum() {
                1 => start = start.max(-at_left.div_euclid(a * PIXEL)),
                -1 => end = end.min(at_left.div_euclid(-a * PIXEL) + 1),
                _ if at_left < 0 => end = 0,
                _ => {}
            }
        }
        if start < end && (bounds.min[1]..bounds.max[1]).contains(&y) {
            [start as u32, end as u32]
        } else {
            [u32::MAX, 0]
        }
    }

    /// Calls `covered` with the x and the coverage of each quad that the shape touches in rows `y` and `y` + 1.
    #[inline]
    fn cover(
        &self,
        y: u32,
        positions: &[[u8; 2]],
        mut covered: impl FnMut(u32, Coverage) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut spans = [[[0; 2]; 2]; 4];
        let (mut any, mut all) = ([u32::MAX, 0], [0, u32::MAX]);
        for (rows, &within) in spans.iter_mut().zip(positions) {
            *rows = [self.span(y, within), self.span(y + 1, within)];
            for [start, end] in *rows {
                any = [any[0].min(start), any[1].max(end)];
                all = [all[0].max(start), all[1].min(end)];
            }
        }
        let full = ((1 << positions.len()) - 1) * EACH_PIXEL;
        for x in (any[0] & !1..any[1]).step_by(2) {
            let inside = |(pixel, sample): (usize, u32)| {
                let [start, end] = spans[sample as usize][pixel >> 1];
                Coverage::from((start..end).contains(&(x + (pixel as u32 & 1)))) << (4 * pixel as u32 + sample)
            };
            covered(x, if x >= all[0] && x + 1 < all[1] { full } else { samples_of(full).map(inside).sum() })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_hw::draw::Rect;

    #[test]
    fn triangles_that_share_edges_cover_each_sample_once() {
        for samples in [1, 2, 4] {
            // A fan around a sample, with edges that run through other samples.
            let centre = sample_positions(samples)[0].map(|part| 4 * 256 + 16 * i32::from(part));
            let rim = [[-1, -1], [0, -1], [1, -1], [1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0], [-1, -1]];
            let rim = rim.map(|step: [i32; 2]| [0, 1].map(|axis| centre[axis] + 2560 * step[axis]));
            let mut hits = [[[0; 4]; 8]; 8];
            for pair in rim.windows(2) {
                let (planes, source) = Default::default();
                let bounds = Rect { min: [0; 2], max: [8; 2] };
                let shape =
                    Shape { corners: [centre, pair[0], pair[1], pair[1]], bounds, whole_pixels: false, planes, source };
                for y in [0, 2, 4, 6] {
                    let count = |x: u32, coverage| {
                        for (pixel, sample) in samples_of(coverage) {
                            hits[y as usize + pixel / 2][x as usize + pixel % 2][sample as usize] += 1;
                        }
                        Ok(())
                    };
                    Edges::new(&shape).cover(y, sample_positions(samples), count).unwrap();
                }
            }
            assert_eq!(hits, [[[0, 1, 2, 3].map(|sample| u32::from(sample < samples)); 8]; 8]);
        }
    }
}
