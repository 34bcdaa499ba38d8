//! Walks shapes a quad of pixels at a time, and spreads the work over threads.
//!
//! The framebuffer is divided into bands of rows, which are dealt out to tasks in turn. Each task goes through all the
//! shapes in order and draws what falls in its own bands. So each pixel gets its fragments in order, with no locks.

use super::edges::Edges;
use super::fragment::{FragmentStage, Fragments, PixelPipeline, Tally};
use super::quad::{Coverage, EACH_PIXEL, PIXEL_SAMPLES, Quad};
use super::setup::Shape;
use super::stage::with_wave;
use super::varyings::Storage;
use crate::{Fault, Memory};
use neep_hw::draw::DrawState;
use rayon::prelude::*;

/// The rows of one band. It is even, so that no quad lies in two.
const BAND_ROWS: u32 = 16;
/// Fewer pixels than this are not worth another thread.
const PARALLEL_PIXELS: u64 = 4096;
/// More tasks than threads even out bands of unequal work.
const TASKS_PER_THREAD: u32 = 2;

/// Everything from the rasteriser to the attachments.
pub struct Rasterizer<'a> {
    pipeline: PixelPipeline<'a>,
}

/// About how many pixels are shaded for a shape, whose quads may reach a pixel beyond each side.
fn estimated_pixels(shape: &Shape) -> u64 {
    let side = |axis: usize| u64::from(shape.bounds.max[axis] - shape.bounds.min[axis]) + 2;
    side(0) * side(1)
}

impl<'a> Rasterizer<'a> {
    pub fn new(
        memory: &'a Memory,
        state: &'a DrawState,
        shader: Option<&'a FragmentStage<'a>>,
    ) -> Result<Rasterizer<'a>, Fault> {
        Ok(Rasterizer { pipeline: PixelPipeline::new(memory, state, shader)? })
    }

    /// The width, height and layers that all the attachments in use have.
    pub fn extent(&self) -> [u32; 3] {
        let least = |axis: usize| self.pipeline.attachments().map(|texels| texels.extent[axis]).min();
        [0, 1, 2].map(|axis| least(axis).unwrap_or(u32::MAX))
    }

    pub fn draw(&self, shapes: &[Shape], storage: &Storage) -> Result<Tally, Fault> {
        if shapes.iter().map(estimated_pixels).sum::<u64>() < PARALLEL_PIXELS {
            return self.draw_bands(shapes, storage, 0, 1);
        }
        let tasks = TASKS_PER_THREAD * rayon::current_num_threads() as u32;
        let tallies = (0..tasks).into_par_iter().map(|task| self.draw_bands(shapes, storage, task, tasks));
        tallies.try_reduce(Tally::default, |sum, tally| Ok(sum.plus(tally)))
    }

    /// Draws every band whose number leaves the remainder `task` when divided by `tasks`.
    fn draw_bands(&self, shapes: &[Shape], storage: &Storage, task: u32, tasks: u32) -> Result<Tally, Fault> {
        let sample_mask = self.pipeline.state.multisample.mask as Coverage & PIXEL_SAMPLES;
        let enabled = sample_mask * EACH_PIXEL;
        with_wave(|wave| {
            let mut fragments = Fragments::new(&self.pipeline, storage, wave);
            for shape in shapes {
                // Quads start on even rows.
                let top = shape.bounds.min[1] & !1;
                let bottom = shape.bounds.max[1];
                let bands = top / BAND_ROWS..bottom.div_ceil(BAND_ROWS);
                for band in bands.filter(|band| band % tasks == task) {
                    let edges = Edges::new(shape);
                    let rows = top.max(band * BAND_ROWS)..bottom.min((band + 1) * BAND_ROWS);
                    for y in rows.step_by(2) {
                        edges.cover(y, self.pipeline.positions, |x, coverage| {
                            fragments.push(Quad { shape, origin: [x, y], coverage: coverage & enabled })
                        })?;
                    }
                }
            }
            fragments.finish()
        })
    }
}
