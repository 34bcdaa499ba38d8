//! Divides a patch's domain, by the "Tessellation" chapter of the Vulkan specification.
//!
//! Each level becomes a list of *stops* along an edge. A triangle is then built of concentric rings, and a quad of a
//! grid within one ring; the band between two rings is filled by walking along both at once.
//!
//! The specification leaves open where the two short segments of fractional spacing lie, how a band is cut, and in
//! which order primitives come. The choices here are the model's own, so an Adreno may cut a patch differently.
//!
//! Coordinates are fixed point, so that 1 - u is exact and the two patches that share an edge find the same points.

use neep_hw::draw::MAX_TESS_LEVEL;
use neep_hw::stage::{Domain, Spacing, TessEvalInterface};

/// 1.0 in fixed point. Every coordinate up to it is exact in an `f32`.
const ONE: u32 = 1 << 22;
/// The least length of a segment, which keeps the points of nearly whole levels apart.
const SHORTEST: f64 = 1.0 / 65536.0;
/// The two triangles of a cell, as indices of its four corners.
const CELL_TRIANGLES: [usize; 6] = [0, 1, 2, 0, 2, 3];

/// u and v.
type Point = [u32; 2];

pub struct Tessellator {
    domain: Domain,
    spacing: Spacing,
    point_mode: bool,
    /// Triangles are made with a positive area in (u, v), which is clockwise when v runs down.
    reversed: bool,
}

/// The points of a domain and the primitives that join them.
#[derive(Default)]
pub struct Divided {
    points: Vec<Point>,
    pub corners: Vec<u32>,
}

impl Tessellator {
    pub fn new(interface: &TessEvalInterface, lower_left: bool) -> Tessellator {
        let TessEvalInterface { domain, spacing, point_mode, clockwise, .. } = *interface;
        Tessellator { domain, spacing, point_mode, reversed: clockwise == lower_left }
    }

    /// The corners of each primitive.
    pub fn arity(&self) -> usize {
        match self.domain {
            _ if self.point_mode => 1,
            Domain::Isolines => 2,
            _ => 3,
        }
    }

    /// Takes as many levels as the domain has.
    pub fn divide(&self, outer: &[f32], inner: &[f32]) -> Divided {
        let mut divided = Divided::default();
        // An outer level that is not positive, or NaN, discards the patch.
        if !outer.iter().all(|&level| level > 0.0) {
            return divided;
        }
        let edges: Vec<Vec<u32>> = outer.iter().map(|&level| stops(level, self.spacing)).collect();
        let is_one_segment = |level: &f32| stops(*level, self.spacing).len() == 2;
        let undivided = outer.iter().chain(inner).all(is_one_segment);
        let inside = |axis: usize| if undivided { vec![0, ONE] } else { inner_stops(inner[axis], self.spacing) };
        match self.domain {
            Domain::Isolines => divided.isolines(&stops(outer[0], Spacing::Equal), &edges[1]),
            Domain::Triangles => divided.triangle(&edges, &inside(0)),
            Domain::Quads => divided.quad(&edges, &inside(0), &inside(1)),
        }
        if self.point_mode {
            divided.corners = (0..divided.points.len() as u32).collect();
        } else if self.reversed && self.domain != Domain::Isolines {
            for triangle in divided.corners.chunks_mut(3) {
                triangle.swap(1, 2);
            }
        }
        divided
    }
}

/// A level as its spacing clamps it, and the segments of an edge with that level.
fn segments(level: f32, spacing: Spacing) -> (f64, usize) {
    // Unlike `clamp`, this takes NaN to the least level.
    let clamped = |least: u32, most: u32| f64::from(level.max(least as f32).min(most as f32));
    match spacing {
        Spacing::Equal => {
            let level = clamped(1, MAX_TESS_LEVEL).ceil();
            (level, level as usize)
        }
        Spacing::FractionalOdd => {
            let level = clamped(1, MAX_TESS_LEVEL - 1);
            (level, level.ceil() as usize | 1)
        }
        Spacing::FractionalEven => {
            let level = clamped(2, MAX_TESS_LEVEL);
            (level, (level.ceil() as usize).next_multiple_of(2))
        }
    }
}

/// The ends of an edge's segments, from 0 to [`ONE`] and symmetric about the middle.
fn stops(level: f32, spacing: Spacing) -> Vec<u32> {
    let (level, count) = segments(level, spacing);
    // All segments but two are 1 / level long. The other two share the rest, which must not vanish.
    let level = level.max((count as f64 - 2.0) * (1.0 + 2.0 * SHORTEST));
    // They lie at the middle, or on either side of the middle segment.
    let in_lower_half = |index: usize| {
        let segments_to_mirror_image = count - 2 * index;
        let place = match segments_to_mirror_image {
            0 => 0.5,
            1 => 0.5 - 0.5 / level,
            _ => index as f64 / level,
        };
        (place * f64::from(ONE)).round() as u32
    };
    let stop =
        |index: usize| if 2 * index <= count { in_lower_half(index) } else { ONE - in_lower_half(count - index) };
    (0..=count).map(stop).collect()
}

/// The stops of an inner level in a patch that is divided, where a level of one counts as a little more.
fn inner_stops(level: f32, spacing: Spacing) -> Vec<u32> {
    let (_, count) = segments(level, spacing);
    match (count, spacing) {
        // The new points lie on the edges. Else the outer levels would decide whether there are inner triangles.
        (1, Spacing::FractionalOdd) => vec![0, 0, ONE, ONE],
        (1, _) => vec![0, ONE / 2, ONE],
        _ => stops(level, spacing),
    }
}

fn without_last(stops: &[u32]) -> &[u32] {
    &stops[..stops.len() - 1]
}

/// The points of one side of a triangular ring that starts `inset` along the outer sides, without the last.
fn triangle_side(side: usize, stops: &[u32], inset: u32) -> Vec<Point> {
    // Side s lies where barycentric coordinate s is least: 2/3 of the inset.
    let third = inset / 3;
    let point = |&stop: &u32| {
        let mut weights = [2 * third, ONE - stop - third, stop - third];
        weights.rotate_right(side);
        [weights[0], weights[1]]
    };
    without_last(stops).iter().map(point).collect()
}

/// The points of one side of a quad, without the last. Sides are in the order of the outer levels.
fn quad_side(side: usize, stops: &[u32]) -> Vec<Point> {
    let point = |&stop: &u32| match side {
        0 => [0, ONE - stop],
        1 => [stop, 0],
        2 => [ONE, stop],
        _ => [ONE - stop, ONE],
    };
    without_last(stops).iter().map(point).collect()
}

impl Divided {
    pub fn coordinates(&self) -> impl Iterator<Item = [f32; 2]> {
        self.points.iter().map(|point| point.map(|value| value as f32 / ONE as f32))
    }

    /// Adds a closed loop of points, given side by side without the last of each, and gives each side with its last.
    fn ring<const SIDES: usize>(&mut self, sides: [Vec<Point>; SIDES]) -> [Vec<u32>; SIDES] {
        let first = self.points.len();
        let total: usize = sides.iter().map(Vec::len).sum();
        sides.map(|side| {
            let start = self.points.len() - first;
            self.points.extend(&side);
            (start..=start + side.len()).map(|index| (first + index % total) as u32).collect()
        })
    }

    /// Fills the band between two rings.
    fn stitch_rings(&mut self, outer: &[Vec<u32>], inner: &[Vec<u32>]) {
        debug_assert_eq!(outer.len(), inner.len());
        for (outer, inner) in outer.iter().zip(inner) {
            self.stitch(outer, inner);
        }
    }

    /// Fills the band between two parallel rows of points. `inner` is to the left of the way that they run.
    fn stitch(&mut self, outer: &[u32], inner: &[u32]) {
        let outer_count = outer.len() - 1;
        let inner_count = inner.len() - 1;
        let mut i = 0;
        let mut j = 0;
        while i < outer_count || j < inner_count {
            // The row whose next segment has the earlier middle goes first. The inner row lacks a segment at each end,
            // so the middles are at (i + 1/2) / outer_count and (j + 3/2) / (inner_count + 2).
            let outer_is_behind = (2 * i + 1) * (inner_count + 2) <= (2 * j + 3) * outer_count;
            if j == inner_count || (i < outer_count && outer_is_behind) {
                self.corners.extend([outer[i], outer[i + 1], inner[j]]);
                i += 1;
            } else {
                self.corners.extend([outer[i], inner[j + 1], inner[j]]);
                j += 1;
            }
        }
    }

    fn isolines(&mut self, lines: &[u32], along: &[u32]) {
        // There is no line at v = 1.
        for &v in without_last(lines) {
            let first = self.points.len() as u32;
            self.points.extend(along.iter().map(|&u| [u, v]));
            let last = self.points.len() as u32 - 1;
            for point in first..last {
                self.corners.extend([point, point + 1]);
            }
        }
    }

    fn triangle(&mut self, edges: &[Vec<u32>], inside: &[u32]) {
        let mut outer = self.ring([0, 1, 2].map(|side| triangle_side(side, &edges[side], 0)));
        let count = inside.len() - 1;
        // Each ring has two segments fewer along a side than the one around it.
        for depth in 1..=count / 2 {
            let inner = if 2 * depth == count {
                let centre = self.points.len() as u32;
                self.points.push([ONE / 3; 2]);
                [vec![centre], vec![centre], vec![centre]]
            } else {
                let stops = &inside[depth..=count - depth];
                self.ring([0, 1, 2].map(|side| triangle_side(side, stops, inside[depth])))
            };
            self.stitch_rings(&outer, &inner);
            outer = inner;
        }
        // An odd count ends in a ring that is one triangle.
        if count % 2 == 1 {
            self.corners.extend(outer.map(|side| side[0]));
        }
    }

    fn quad(&mut self, edges: &[Vec<u32>], across: &[u32], down: &[u32]) {
        let outer = self.ring([0, 1, 2, 3].map(|side| quad_side(side, &edges[side])));
        // The grid has the points that are on no edge.
        let columns = across.len() as u32 - 2;
        let rows = down.len() as u32 - 2;
        if columns == 0 {
            debug_assert_eq!(self.points.len(), 4, "an inner level is one only if all levels are");
            self.corners.extend(CELL_TRIANGLES.map(|corner| corner as u32));
            return;
        }
        let first = self.points.len() as u32;
        for &v in &down[1..=rows as usize] {
            self.points.extend(across[1..=columns as usize].iter().map(|&u| [u, v]));
        }
        let at = |x: u32, y: u32| first + y * columns + x;
        for y in 1..rows {
            for x in 1..columns {
                let mut cell = [at(x - 1, y - 1), at(x, y - 1), at(x, y), at(x - 1, y)];
                // Diagonals point at the middle, so that the triangles form concentric rings.
                let in_left_half = 2 * x <= columns;
                let in_upper_half = 2 * y <= rows;
                if in_left_half != in_upper_half {
                    cell.rotate_left(1);
                }
                self.corners.extend(CELL_TRIANGLES.map(|corner| cell[corner]));
            }
        }
        let inner: [Vec<u32>; 4] = [
            (0..rows).rev().map(|y| at(0, y)).collect(),
            (0..columns).map(|x| at(x, 0)).collect(),
            (0..rows).map(|y| at(columns - 1, y)).collect(),
            (0..columns).rev().map(|x| at(x, rows - 1)).collect(),
        ];
        self.stitch_rings(&outer, &inner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tessellator(domain: Domain, spacing: Spacing) -> Tessellator {
        Tessellator::new(&TessEvalInterface { domain, spacing, clockwise: true, ..Default::default() }, false)
    }

    #[test]
    fn triangles_cover_the_domain_once_and_face_one_way() {
        let levels = [0.5, 1.0, 1.01, 2.0, 2.5, 3.0, 4.7, 7.0, 63.5, 99.0];
        for spacing in [Spacing::Equal, Spacing::FractionalOdd, Spacing::FractionalEven] {
            for (domain, outer, inner, halves) in [(Domain::Triangles, 3, 1, 1), (Domain::Quads, 4, 2, 2)] {
                for choice in 0..1000 {
                    let [a, b, c] = [1, 10, 100].map(|digit| levels[choice / digit % 10]);
                    let divided = tessellator(domain, spacing).divide(&[a, b, a, c][..outer], &[c, b][..inner]);
                    let areas = divided.corners.chunks(3).map(|triangle| {
                        let [p, q, r] =
                            [0, 1, 2].map(|corner| divided.points[triangle[corner] as usize].map(i64::from));
                        (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])
                    });
                    let has_flat_band =
                        spacing == Spacing::FractionalOdd && [c, b][..inner].iter().any(|&it| it <= 1.0);
                    let least = if has_flat_band { 0 } else { 1 };
                    assert!(areas.clone().all(|area| area >= least), "{domain:?} {spacing:?} {a} {b} {c}");
                    assert_eq!(areas.sum::<i64>(), halves * i64::from(ONE).pow(2));
                }
            }
        }
    }

    #[test]
    fn inner_triangles_do_not_depend_on_the_outer_levels() {
        for spacing in [Spacing::Equal, Spacing::FractionalOdd, Spacing::FractionalEven] {
            for (domain, sides, axes) in [(Domain::Triangles, 3, 1), (Domain::Quads, 4, 2)] {
                let is_inside = |&[u, v]: &Point| {
                    let farthest = if domain == Domain::Quads { u.max(v) } else { u + v };
                    u.min(v) > 0 && farthest < ONE
                };
                for inner in [1.0, 1.5, 4.2] {
                    let [coarse, fine] = [1.0, 5.5].map(|outer| {
                        let divided = tessellator(domain, spacing).divide(&vec![outer; sides], &vec![inner; axes]);
                        let points: Vec<_> = divided.corners.iter().map(|&it| divided.points[it as usize]).collect();
                        points.chunks(3).filter(|it| it.iter().all(is_inside)).map(<[_]>::to_vec).collect::<Vec<_>>()
                    });
                    assert_eq!(coarse, fine, "{domain:?} {spacing:?} {inner}");
                }
            }
        }
    }

    #[test]
    fn levels_are_rounded_by_the_spacing() {
        let eighths = |level, spacing| {
            stops(level, spacing).iter().map(|&stop| 8.0 * stop as f32 / ONE as f32).collect::<Vec<_>>()
        };
        assert_eq!(eighths(3.2, Spacing::Equal), [0.0, 2.0, 4.0, 6.0, 8.0]);
        assert_eq!(eighths(3.2, Spacing::FractionalEven), [0.0, 2.5, 4.0, 5.5, 8.0]);
        assert_eq!(eighths(2.0, Spacing::FractionalOdd), [0.0, 2.0, 6.0, 8.0]);
        let lines = tessellator(Domain::Isolines, Spacing::Equal);
        assert_eq!(lines.divide(&[3.0, 4.0], &[]).corners.len(), 2 * 12);
        assert!(lines.divide(&[3.0, f32::NAN], &[]).points.is_empty());
    }
}
