//! Wrapping, comparison and filtering, by the equations of the Vulkan specification.

use super::cube;
use super::lod::Footprint;
use super::view::View;
use crate::texel::{Color, Texels, mix};
use crate::{Fault, Memory};
use neep_hw::descriptor::{BORDER_COLOR_BYTES, Filter, Reduction, SamplerDescriptor, TextureKind, Wrap};
use neep_hw::format::Numeric;

/// One lane's operands.
#[derive(Clone, Copy)]
pub struct Lookup {
    pub coordinate: [f32; 3],
    pub layer: u32,
    pub reference: Option<f32>,
    pub offset: [i32; 3],
}

/// A lookup, with a cube's direction turned into a face and a place on it.
struct Point {
    coordinate: [f32; 3],
    /// Counts faces in a cube array.
    layer: u32,
    reference: Option<f32>,
    offset: [i32; 3],
}

/// The wrapped index of a texel in the border, or beyond the edge of a cube's face on the high side.
const AFTER: u32 = u32::MAX;
/// The same on the low side.
const BEFORE: u32 = u32::MAX - 1;

/// A sampler, bound to the texture that it reads.
pub struct Sampler<'a> {
    pub view: &'a View<'a>,
    pub state: SamplerDescriptor,
    border: Color,
    seamless: bool,
}

impl<'a> Sampler<'a> {
    pub fn load(memory: &Memory, address: u64, border_colors: u64, view: &'a View<'a>) -> Result<Sampler<'a>, Fault> {
        let mut state = SamplerDescriptor::unpack(&memory.load_dwords(address)?);
        let codec = view.codec();
        let seamless = view.descriptor.kind == TextureKind::Cube && !state.cube_seams;
        let mut border = [0.0; 4];
        if !seamless && state.wrap[..view.axes()].contains(&Wrap::ClampToBorder) {
            let entry = border_colors + u64::from(state.border_color) * u64::from(BORDER_COLOR_BYTES);
            border = codec.complete(codec.clamp(memory.load_dwords(entry)?.map(f32::from_bits)));
        }
        if codec.is_integer() {
            (state.mag, state.min, state.mip) = (Filter::Nearest, Filter::Nearest, Filter::Nearest);
            state.anisotropy_log2 = 0;
        }
        Ok(Sampler { view, state, border, seamless })
    }

    /// The filtered and swizzled colour.
    #[inline(always)]
    pub fn sample(&self, lookup: &Lookup, footprint: &Footprint) -> Color {
        let levels = self.levels(footprint);
        let tap = |lookup: &Lookup| {
            let point = self.point(lookup);
            let at = |level: usize| self.filter(&self.view.levels[level], &point, levels.filter);
            let first = at(levels.first);
            if levels.next_weight > 0.0 { self.reduce(first, at(levels.first + 1), levels.next_weight) } else { first }
        };
        let mut color = [0.0; 4];
        for index in 0..footprint.taps {
            let mut moved = *lookup;
            if footprint.taps > 1 {
                let along = (index as f32 + 0.5) / footprint.taps as f32 - 0.5;
                moved.coordinate = std::array::from_fn(|axis| lookup.coordinate[axis] + along * footprint.major[axis]);
            }
            let tapped = tap(&moved);
            color = if index == 0 { tapped } else { self.reduce(color, tapped, 1.0 / (index + 1) as f32) };
        }
        self.view.swizzle(color)
    }

    /// One component of each texel that a linear filter would read from the first level.
    pub fn gather(&self, lookup: &Lookup, component: usize) -> Color {
        if self.view.descriptor.min_lod >= 1.0 {
            return [0.0; 4];
        }
        let (texels, point) = (&self.view.levels[0], self.point(lookup));
        let (([x0, x1], _), ([y0, y1], _)) = (self.neighbours(texels, &point, 0), self.neighbours(texels, &point, 1));
        [[x0, y1], [x1, y1], [x1, y0], [x0, y0]].map(|[x, y]| {
            let color = self.texel(texels, [x, y, point.layer], point.reference);
            if point.reference.is_some() { color[0] } else { self.view.swizzle(color)[component] }
        })
    }

    #[inline(always)]
    fn point(&self, lookup: &Lookup) -> Point {
        let Lookup { mut coordinate, layer, mut reference, offset } = *lookup;
        let mut layer = layer.min(self.view.descriptor.extent[2] - 1);
        if self.view.descriptor.kind == TextureKind::Cube {
            let face = cube::face_of(coordinate);
            let [s, t, major] = cube::onto_face(face, coordinate);
            coordinate = [0.5 * s / major + 0.5, 0.5 * t / major + 0.5, 0.0];
            layer = 6 * layer + face;
        }
        if self.view.codec().numeric == Numeric::Unorm {
            reference = reference.map(|reference| reference.clamp(0.0, 1.0));
        }
        Point { coordinate, layer, reference, offset }
    }

    fn filter(&self, texels: &Texels, point: &Point, filter: Filter) -> Color {
        let axes = self.view.axes();
        if filter == Filter::Nearest {
            let y = if axes > 1 { self.nearest(texels, point, 1) } else { 0 };
            let z = if axes > 2 { self.nearest(texels, point, 2) } else { point.layer };
            return self.texel(texels, [self.nearest(texels, point, 0), y, z], point.reference);
        }
        let ([x0, x1], across) = self.neighbours(texels, point, 0);
        let ([y0, y1], down) = if axes > 1 { self.neighbours(texels, point, 1) } else { ([0; 2], 0.0) };
        let ([z0, z1], deep) = if axes > 2 { self.neighbours(texels, point, 2) } else { ([point.layer; 2], 0.0) };
        let slice = |z: u32| {
            let at = |x: u32, y: u32| self.texel(texels, [x, y, z], point.reference);
            let (top, bottom) =
                (self.reduce(at(x0, y0), at(x1, y0), across), self.reduce(at(x0, y1), at(x1, y1), across));
            self.reduce(top, bottom, down)
        };
        if deep > 0.0 { self.reduce(slice(z0), slice(z1), deep) } else { slice(z0) }
    }

    /// Combines two colours, of which the second has `weight`.
    #[inline(always)]
    fn reduce(&self, first: Color, second: Color, weight: f32) -> Color {
        match self.state.reduction {
            Reduction::Min if weight > 0.0 => std::array::from_fn(|channel| first[channel].min(second[channel])),
            Reduction::Max if weight > 0.0 => std::array::from_fn(|channel| first[channel].max(second[channel])),
            _ => mix(first, second, weight),
        }
    }

    /// A coordinate in texels.
    #[inline(always)]
    fn unnormalized(&self, texels: &Texels, point: &Point, axis: usize) -> f32 {
        point.coordinate[axis] * if self.state.unnormalized { 1.0 } else { texels.extent[axis] as f32 }
    }

    #[inline(always)]
    fn nearest(&self, texels: &Texels, point: &Point, axis: usize) -> u32 {
        let index = split(self.unnormalized(texels, point, axis)).0 + point.offset[axis] as i16 as i32;
        wrap(if self.seamless { Wrap::ClampToEdge } else { self.state.wrap[axis] }, index, texels.extent[axis])
    }

    /// The two texels around a coordinate, and the weight of the second.
    #[inline(always)]
    fn neighbours(&self, texels: &Texels, point: &Point, axis: usize) -> ([u32; 2], f32) {
        let (index, weight) = split(self.unnormalized(texels, point, axis) - 0.5);
        let index = index + point.offset[axis] as i16 as i32;
        let mode = if self.seamless { Wrap::ClampToBorder } else { self.state.wrap[axis] };
        ([wrap(mode, index, texels.extent[axis]), wrap(mode, index + 1, texels.extent[axis])], weight)
    }

    /// The texel at wrapped indices, or the result of comparing it with `reference`.
    #[inline(always)]
    fn texel(&self, texels: &Texels, indices: [u32; 3], reference: Option<f32>) -> Color {
        if texels.contains(indices) {
            self.compared(texels.color(indices, 0), reference)
        } else {
            self.outside(texels, indices, reference)
        }
    }

    #[inline(always)]
    fn compared(&self, color: Color, reference: Option<f32>) -> Color {
        reference.map_or(color, |reference| [self.state.compare.holds(reference, color[0]).into(), 0.0, 0.0, 1.0])
    }

    #[inline(never)]
    fn outside(&self, texels: &Texels, [x, y, layer]: [u32; 3], reference: Option<f32>) -> Color {
        if !self.seamless {
            return self.compared(self.border, reference);
        }
        let (face, size) = (layer % 6, texels.extent[0] as i32);
        let [x, y] = [x, y].map(|index| match index {
            BEFORE => -1,
            AFTER => size,
            _ => index as i32,
        });
        let [inner_x, inner_y] = [x, y].map(|index| index.clamp(0, size - 1));
        let on = |face: u32, [x, y]: [u32; 2]| {
            let indices = [x, y.min(texels.extent[1] - 1), layer - layer % 6 + face];
            self.compared(texels.color(indices, 0), reference)
        };
        let across = |texel: [i32; 2]| {
            let (neighbour, texel) = cube::across_edge(face, texel, size);
            on(neighbour, texel)
        };
        if x == inner_x || y == inner_y {
            return across([x, y]);
        }
        // Only three texels meet at a corner. The fourth is their mean.
        let own = on(face, [inner_x as u32, inner_y as u32]);
        if texels.codec.is_integer() {
            return own;
        }
        let (beside, below) = (across([x, inner_y]), across([inner_x, y]));
        std::array::from_fn(|channel| (own[channel] + beside[channel] + below[channel]) / 3.0)
    }
}

/// The floor of a coordinate and what is left of it. NaN and values far beyond any texture give a texel too.
#[inline(always)]
fn split(value: f32) -> (i32, f32) {
    const LIMIT: f32 = (1 << 30) as f32;
    let value = if value > -LIMIT { value } else { -LIMIT };
    let value = if value < LIMIT { value } else { LIMIT };
    let truncated = value as i32;
    let floor = truncated - i32::from(truncated as f32 > value);
    (floor, value - floor as f32)
}

#[inline(always)]
fn wrap(mode: Wrap, index: i32, size: u32) -> u32 {
    if (index as u32) < size {
        return index as u32;
    }
    let size = size as i32;
    let mirrored = |index: i32| if index < 0 { !index } else { index };
    (match mode {
        Wrap::Repeat if size & (size - 1) == 0 => index & (size - 1),
        Wrap::Repeat => index.rem_euclid(size),
        Wrap::ClampToEdge => index.clamp(0, size - 1),
        Wrap::MirrorRepeat => size - 1 - mirrored(index.rem_euclid(2 * size) - size),
        Wrap::MirrorClampToEdge => mirrored(index).min(size - 1),
        Wrap::ClampToBorder => return if index < 0 { BEFORE } else { AFTER },
    }) as u32
}
