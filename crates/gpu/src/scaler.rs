//! How the 2D engine turns a rectangle of its source into one of its target: scaled, mirrored, filtered and converted.

use crate::Fault;
use crate::texel::{Canvas, Color, Texels, mix};
use neep_hw::draw::Rect;

/// Where the target's texels lie in the source, along one axis.
#[derive(Clone, Copy)]
pub struct Axis {
    /// The first texel of the target's rectangle, and the place of its low edge in the source.
    first: u32,
    start: f64,
    /// How far the source's rectangle and the target's reach. The first is negative if the axis is mirrored.
    source_length: f64,
    target_length: f64,
}

impl Axis {
    /// Both rectangles are given by their first texel and the one after their last.
    pub fn new(source: [f64; 2], target: [u32; 2], is_mirrored: bool) -> Axis {
        let [start, end] = if is_mirrored { [source[1], source[0]] } else { source };
        Axis { first: target[0], start, source_length: end - start, target_length: f64::from(target[1] - target[0]) }
    }

    /// The place in the source of a texel's centre.
    #[inline(always)]
    fn centre(&self, texel: u32) -> f64 {
        self.start + (f64::from(texel - self.first) + 0.5) * self.source_length / self.target_length
    }

    /// Each texel of the target has one of the source.
    fn is_shift(&self) -> bool {
        self.source_length == self.target_length && self.start.fract() == 0.0 && self.start >= 0.0
    }
}

/// The way that the 2D engine reads its source.
pub struct Scaler {
    pub axes: [Axis; 2],
    /// Of the source. Reads beyond it take the nearest edge.
    pub size: [u32; 2],
    pub linear: bool,
    /// A texel is the mean of its samples, not the first.
    pub average: bool,
}

impl Scaler {
    /// The texels of the source that a part of the target reads.
    pub fn footprint(&self, area: Rect) -> Rect {
        let reach = if self.linear { 0.5 } else { 0.0 };
        let [horizontal, vertical] = [0, 1].map(|axis| {
            let [first, last] = [area.min[axis], area.max[axis] - 1].map(|texel| self.axes[axis].centre(texel));
            [self.clamped(axis, first.min(last) - reach), self.clamped(axis, first.max(last) + reach) + 1]
        });
        Rect { min: [horizontal[0], vertical[0]], max: [horizontal[1], vertical[1]] }
    }

    /// Writes `area`, which is the canvas's. The source must hold its footprint.
    pub fn run(&self, source: &Texels, canvas: &Canvas, area: Rect) -> Result<(), Fault> {
        let codec = canvas.codec();
        let blends = !source.codec.is_integer() && (self.linear || self.average && source.samples > 1);
        // Without a conversion, every bit is kept.
        let keeps_bits = !blends && (source.codec.format, source.codec.srgb) == (codec.format, codec.srgb);
        let footprint = self.footprint(area);
        let is_shift = self.axes.iter().all(Axis::is_shift) && footprint.size() == area.size();
        let nearest =
            |[x, y]: [u32; 2]| [self.clamped(0, self.axes[0].centre(x)), self.clamped(1, self.axes[1].centre(y)), 0];
        if keeps_bits && is_shift && source.samples == 1 && !self.linear {
            return canvas.copy(source, footprint.min);
        } else if keeps_bits {
            canvas.write_each(|texel, _| codec.reorder(&source.codec, source.load(source.offset(nearest(texel), 0))));
        } else if blends && self.linear {
            canvas.write_each(|texel, _| codec.pack(self.filtered(source, texel)));
        } else {
            canvas.write_each(|texel, _| codec.pack(self.color(source, nearest(texel))));
        }
        Ok(())
    }

    /// The nearest texel that the source has. The conversion takes a negative place to 0.
    #[inline(always)]
    fn clamped(&self, axis: usize, place: f64) -> u32 {
        (place as u32).min(self.size[axis] - 1)
    }

    #[inline(always)]
    fn color(&self, source: &Texels, texel: [u32; 3]) -> Color {
        if !self.average || source.samples == 1 || source.codec.is_integer() {
            return source.color(texel, 0);
        }
        let samples = (0..source.samples).map(|sample| source.color(texel, sample));
        let sum = samples.fold([0.0; 4], |sum, color| std::array::from_fn(|channel| sum[channel] + color[channel]));
        sum.map(|channel| channel / source.samples as f32)
    }

    fn filtered(&self, source: &Texels, texel: [u32; 2]) -> Color {
        // Texels have their values at their centres.
        let [(left, right, across), (top, bottom, down)] = [0, 1].map(|axis| {
            let place = self.axes[axis].centre(texel[axis]) - 0.5;
            let low = place.floor();
            (self.clamped(axis, low), self.clamped(axis, low + 1.0), (place - low) as f32)
        });
        let row = |y: u32| mix(self.color(source, [left, y, 0]), self.color(source, [right, y, 0]), across);
        mix(row(top), row(bottom), down)
    }
}
