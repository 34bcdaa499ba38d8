//! Turns a primitive into convex shapes in the window, with the planes from which its fragments get their values.

use super::clip::{Clipper, Corner};
use neep_hw::draw::{DrawState, POINT_SIZES, PolygonMode, Rect, SUBPIXEL_BITS, Viewport};
use neep_hw::format::Format;
use neep_hw::stage::{Linkage, Location};

/// A pixel, in the units of snapped coordinates.
pub const PIXEL: i64 = 1 << SUBPIXEL_BITS;
/// No corner is further out than this many pixels, so the products of an edge's equation fit in 64 bits.
const REACH: f64 = (1 << 21) as f64;

/// A value that is linear in window coordinates, relative to a shape's origin.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plane {
    pub at_origin: f64,
    pub slope: [f64; 2],
}

impl Plane {
    fn constant(at_origin: f64) -> Plane {
        Plane { at_origin, slope: [0.0; 2] }
    }

    #[inline(always)]
    pub fn at(&self, [x, y]: [f64; 2]) -> f64 {
        self.at_origin + self.slope[0] * x + self.slope[1] * y
    }
}

/// What is interpolated over a shape.
#[derive(Clone, Copy, Debug, Default)]
pub struct Planes {
    pub origin: [f64; 2],
    pub depth: Plane,
    pub reciprocal_w: Plane,
    /// The weights of the second and third vertex, divided by w. A point has its s and t in their place.
    pub weights: [Plane; 2],
}

/// Where a shape's varyings come from, and what else its fragments share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source {
    /// Where each vertex starts in varying storage.
    pub vertices: [u32; 3],
    pub provoking: u32,
    /// The w of the second and third vertex.
    pub w: [f32; 2],
    pub id: u32,
    pub layer: u32,
    pub viewport: u8,
    pub back: bool,
}

/// A triangle or a quadrilateral to be filled.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Snapped, and clockwise when y runs down. A triangle repeats its last.
    pub corners: [[i32; 2]; 4],
    /// The pixels that it may touch.
    pub bounds: Rect,
    /// Every sample is tested at the pixel's centre.
    pub whole_pixels: bool,
    pub planes: Planes,
    pub source: Source,
}

/// A corner after the viewport transform.
#[derive(Clone, Copy)]
struct Projected {
    xy: [f64; 2],
    /// Depth, 1/w, and the two weights divided by w.
    values: [f64; 4],
}

impl Projected {
    #[inline]
    fn new(corner: &Corner, viewport: &Viewport) -> Projected {
        let reciprocal = 1.0 / corner.position[3];
        let map = |axis: usize| {
            corner.position[axis] * reciprocal * f64::from(viewport.scale[axis]) + f64::from(viewport.offset[axis])
        };
        let [i, j] = corner.weights;
        Projected { xy: [map(0), map(1)], values: [map(2), reciprocal, i * reciprocal, j * reciprocal] }
    }

    #[inline]
    fn snapped(self) -> Projected {
        Projected { xy: snap(self.xy).map(|value| f64::from(value) / PIXEL as f64), ..self }
    }
}

#[inline]
fn snap(xy: [f64; 2]) -> [i32; 2] {
    // Adding 1.5 · 2^52 leaves the rounded integer in the low bits.
    xy.map(|value| (value.clamp(-REACH, REACH) * PIXEL as f64 + 6_755_399_441_055_744.0).to_bits() as i32)
}

/// Twice the area of a triangle: positive if it is clockwise when y runs down.
#[inline]
fn area([a, b, c]: [[f64; 2]; 3]) -> f64 {
    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
}

impl Planes {
    fn new(origin: &Projected, slope: impl Fn(usize) -> [f64; 2]) -> Planes {
        let [depth, reciprocal_w, i, j] =
            [0, 1, 2, 3].map(|value| Plane { at_origin: origin.values[value], slope: slope(value) });
        Planes { origin: origin.xy, depth, reciprocal_w, weights: [i, j] }
    }

    fn of_triangle([a, b, c]: [Projected; 3]) -> Planes {
        let scale = 1.0 / area([a.xy, b.xy, c.xy]);
        let [[bx, by], [cx, cy]] = [b, c].map(|corner| [0, 1].map(|axis| (corner.xy[axis] - a.xy[axis]) * scale));
        Planes::new(&a, |value| {
            let [to_b, to_c] = [b, c].map(|corner| corner.values[value] - a.values[value]);
            [to_b * cy - to_c * by, to_c * bx - to_b * cx]
        })
    }
}

fn intersect(a: Rect, b: Rect) -> Rect {
    Rect { min: [0, 1].map(|axis| a.min[axis].max(b.min[axis])), max: [0, 1].map(|axis| a.max[axis].min(b.max[axis])) }
}

/// What setup needs of a draw's state.
pub struct Setup<'a> {
    state: &'a DrawState,
    linkage: &'a Linkage,
    position: usize,
    layers: u32,
    /// For each viewport, the pixels that points may touch, and those that lines and triangles may.
    scissors: Vec<[Rect; 2]>,
}

impl<'a> Setup<'a> {
    /// `extent` is what all the attachments have.
    pub fn new(state: &'a DrawState, linkage: &'a Linkage, position: Location, extent: [u32; 3]) -> Setup<'a> {
        let window = intersect(state.raster.window, Rect { min: [0; 2], max: [extent[0], extent[1]] });
        let scissors = state.viewports.iter().map(|viewport| {
            let edge = |side: f32| {
                [0, 1].map(|axis| (viewport.offset[axis] + side * viewport.scale[axis].abs() - 0.5).ceil() as u32)
            };
            let scissor = intersect(window, viewport.scissor);
            [scissor, intersect(scissor, Rect { min: edge(-1.0), max: edge(1.0) })]
        });
        let layers = if state.view_mask == 0 { extent[2].min(state.raster.layers) } else { extent[2] };
        Setup { state, linkage, position: position.into(), layers, scissors: scissors.collect() }
    }

    /// Adds the shapes of the primitive whose vertices are at `starts`, and says how many primitives left the clipper.
    pub fn primitive(&self, storage: &[u32], starts: &[u32], id: u32, view: u32, shapes: &mut Vec<Shape>) -> usize {
        let last = starts.len() - 1;
        let vertices = [0, 1, 2].map(|corner| starts[corner.min(last)]);
        let varyings = vertices.map(|start| &storage[start as usize..]);
        let Some(clipper) = Clipper::new(varyings, self.position, self.linkage, &self.state.raster) else {
            return 0;
        };
        let provoking = starts[if self.state.raster.provoking_last { last } else { 0 }];
        let scalar = |location: Option<Location>| {
            location.map_or(0, |location| storage[provoking as usize + usize::from(location)])
        };
        let layer = if self.state.view_mask == 0 { scalar(self.linkage.layer) } else { view };
        let viewport =
            Some(scalar(self.linkage.viewport) as usize).filter(|&index| index < self.scissors.len()).unwrap_or(0);
        if layer >= self.layers {
            return 1;
        }
        let w = [1, 2].map(|corner| clipper.corners[corner].position[3] as f32);
        let source = Source { vertices, provoking, w, id, layer, viewport: viewport as u8, back: false };
        let mut job = Job {
            setup: self,
            clipper,
            varyings,
            viewport: &self.state.viewports[viewport],
            source,
            bias: 0.0,
            shapes,
        };
        match starts.len() {
            1 => job.point(0),
            2 => job.line(0, 1),
            _ => return job.triangle(),
        }
        1
    }

    /// What is added to the depth of a triangle with this plane, whose greatest depth is `deepest`.
    fn depth_bias(&self, depth: &Plane, deepest: f64) -> f64 {
        let Some(bias) = self.state.raster.depth_bias else {
            return 0.0;
        };
        let resolution = match self.state.depth_stencil.depth.map(|surface| surface.encoding.format) {
            Some(Format::R16Unorm) => 1.0 / f64::from(u16::MAX),
            Some(Format::R32Float) => {
                f64::from(f32::from_bits((deepest as f32).to_bits() & 0x7f80_0000) * f32::EPSILON)
            }
            _ => 1.0 / f64::from(0xff_ffff),
        };
        let slope = depth.slope[0].abs().max(depth.slope[1].abs());
        let offset = slope * f64::from(bias.slope) + resolution * f64::from(bias.constant);
        match f64::from(bias.clamp) {
            clamp if clamp > 0.0 => offset.min(clamp),
            clamp if clamp < 0.0 => offset.max(clamp),
            _ => offset,
        }
    }
}

/// One primitive being set up.
struct Job<'a> {
    setup: &'a Setup<'a>,
    clipper: Clipper<'a>,
    varyings: [&'a [u32]; 3],
    viewport: &'a Viewport,
    source: Source,
    bias: f64,
    shapes: &'a mut Vec<Shape>,
}

impl Job<'_> {
    fn triangle(&mut self) -> usize {
        let project = |corner: &Corner| Projected::new(corner, self.viewport);
        // The pieces of a clipped triangle are not snapped before their planes are found, so that they all agree.
        let clipped: Option<Vec<Projected>> =
            self.clipper.polygon().map(|polygon| polygon.iter().map(project).collect());
        let whole = self.clipper.corners.map(|corner| project(&corner).snapped());
        let polygon = clipped.as_deref().unwrap_or(&whole);
        let count = polygon.len().saturating_sub(2);
        let fan = (0..count).map(|index| [polygon[0], polygon[index + 1], polygon[index + 2]]);
        let signed = |piece: &[Projected; 3]| area(piece.map(|corner| corner.xy));
        let Some(largest) = fan.clone().max_by(|a, b| signed(a).abs().total_cmp(&signed(b).abs())) else {
            return 0;
        };

        let (raster, area) = (&self.setup.state.raster, signed(&largest));
        self.source.back = if raster.front_clockwise { area <= 0.0 } else { area >= 0.0 };
        if if self.source.back { raster.cull_back } else { raster.cull_front } || !area.is_finite() {
            return count;
        }
        let planes = if area == 0.0 { Planes::default() } else { Planes::of_triangle(largest) };
        let deepest = polygon.iter().fold(0.0, |deepest, corner| corner.values[0].abs().max(deepest));
        self.bias = self.setup.depth_bias(&planes.depth, deepest);
        match raster.polygon_mode {
            PolygonMode::Fill => fan.for_each(|[a, b, c]| self.fill([a.xy, b.xy, c.xy, c.xy], planes, Kind::Polygon)),
            PolygonMode::Line => (0..3).for_each(|corner| self.line(corner, (corner + 1) % 3)),
            PolygonMode::Point => (0..3).for_each(|corner| self.point(corner)),
        }
        count
    }

    fn line(&mut self, from: usize, to: usize) {
        let Some(ends) = self.clipper.line(from, to) else {
            return;
        };
        let [a, b] = ends.map(|corner| Projected::new(&corner, self.viewport).snapped());
        let [dx, dy] = [0, 1].map(|axis| b.xy[axis] - a.xy[axis]);
        let squared = dx * dx + dy * dy;
        let planes = Planes::new(&a, |value| [dx, dy].map(|step| (b.values[value] - a.values[value]) * step / squared));
        let raster = &self.setup.state.raster;
        let width = f64::from(raster.line_width);
        let (side, kind) = if raster.bresenham_lines {
            // A parallelogram gives one column or row of pixels for each step along the major axis.
            let half = width.round().max(1.0) / 2.0;
            (if dx.abs() >= dy.abs() { [0.0, half] } else { [half, 0.0] }, Kind::BresenhamLine)
        } else {
            ([-dy, dx].map(|step| step * width / (2.0 * squared.sqrt())), Kind::Polygon)
        };
        let beside = |end: Projected, sign: f64| [0, 1].map(|axis| end.xy[axis] + sign * side[axis]);
        if squared > 0.0 {
            self.fill([beside(a, -1.0), beside(b, -1.0), beside(b, 1.0), beside(a, 1.0)], planes, kind);
        }
    }

    fn point(&mut self, corner: usize) {
        let Some([centre, _]) = self.clipper.line(corner, corner) else {
            return;
        };
        let (w, centre) = (centre.position[3], Projected::new(&centre, self.viewport).snapped());
        let size =
            self.setup.linkage.point_size.map(|location| f32::from_bits(self.varyings[corner][usize::from(location)]));
        let size = f64::from(size.filter(|size| !size.is_nan()).unwrap_or(1.0).clamp(POINT_SIZES[0], POINT_SIZES[1]));
        let planes = Planes {
            origin: centre.xy,
            depth: Plane::constant(centre.values[0]),
            reciprocal_w: Plane::constant(1.0 / w),
            weights: [[1.0, 0.0], [0.0, 1.0]]
                .map(|axis| Plane { at_origin: 0.5 / w, slope: axis.map(|step| step / (size * w)) }),
        };
        let whole = self.source;
        self.source = Source { vertices: [whole.vertices[corner]; 3], w: [w as f32; 2], ..whole };
        let corners = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]];
        self.fill(corners.map(|corner| [0, 1].map(|axis| centre.xy[axis] + size * corner[axis])), planes, Kind::Point);
        self.source = whole;
    }

    fn fill(&mut self, corners: [[f64; 2]; 4], mut planes: Planes, kind: Kind) {
        let mut corners = corners.map(snap);
        let [a, b, c, d] = corners.map(|corner| corner.map(i64::from));
        let area = (c[0] - a[0]) * (d[1] - b[1]) - (c[1] - a[1]) * (d[0] - b[0]);
        if area < 0 {
            corners.reverse();
        }
        // With one sample, only pixels whose centres are in the box matter, which disposes of many small triangles.
        let margin = if self.setup.state.multisample.samples == 1 { PIXEL / 2 } else { PIXEL / 8 };
        let pixel = |value: i64| (value >> SUBPIXEL_BITS).max(0) as u32;
        let touched = Rect {
            min: [0, 1].map(|axis| pixel(a[axis].min(b[axis]).min(c[axis]).min(d[axis]) + margin - 1)),
            max: [0, 1].map(|axis| pixel(a[axis].max(b[axis]).max(c[axis]).max(d[axis]) - margin + PIXEL)),
        };
        let scissor = self.setup.scissors[usize::from(self.source.viewport)][usize::from(kind != Kind::Point)];
        let bounds = intersect(touched, scissor);
        if area != 0 && bounds.min[0] < bounds.max[0] && bounds.min[1] < bounds.max[1] {
            planes.depth.at_origin += self.bias;
            self.shapes.push(Shape {
                corners,
                bounds,
                whole_pixels: kind == Kind::BresenhamLine,
                planes,
                source: self.source,
            });
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Polygon,
    BresenhamLine,
    Point,
}
