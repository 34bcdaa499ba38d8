//! Divides a patch's domain, by the rules of the Vulkan specification.
//!
//! Coordinates are fixed point, so that 1 - u is exact and the two patches that share an edge find the same points.

use neep_hw::draw::MAX_TESS_LEVEL;
use neep_hw::stage::{Domain, Spacing, TessEvalInterface};

const ONE: u32 = 1 << 22;
/// The least length of a segment, which keeps the points of nearly whole levels apart.
const SHORTEST: f64 = 1.0 / 65536.0;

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
    points: Vec<[u32; 2]>,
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
        if !outer.iter().all(|&level| level > 0.0) {
            return divided;
        }
        let edges: Vec<Vec<u32>> = outer.iter().map(|&level| stops(level, self.spacing)).collect();
        let whole = |level: &f32| stops(*level, self.spacing).len() == 2;
        let undivided = outer.iter().chain(inner).all(whole);
        // Unless nothing is divided, an inner level of one counts as a little more.
        let least = if undivided { 1.0 } else { 1.0f32.next_up() };
        let inside = |axis: usize| stops(inner[axis].max(least), self.spacing);
        match self.domain {
            Domain::Isolines => divided.isolines(&stops(outer[0], Spacing::Equal), &edges[1]),
            Domain::Triangles => divided.triangle(&edges, &inside(0)),
            Domain::Quads => divided.quad(&edges, &inside(0), &inside(1)),
        }
        if self.point_mode {
            divided.corners = (0..divided.points.len() as u32).collect();
        } else if self.reversed && self.domain != Domain::Isolines {
            divided.corners.chunks_mut(3).for_each(|triangle| triangle.swap(1, 2));
        }
        divided
    }
}

/// The ends of an edge's segments, from 0 to [`ONE`] and symmetric about the middle.
fn stops(level: f32, spacing: Spacing) -> Vec<u32> {
    let within = |least: u32, most: u32| f64::from(level.max(least as f32).min(most as f32));
    let (level, count) = match spacing {
        Spacing::Equal => (within(1, MAX_TESS_LEVEL).ceil(), within(1, MAX_TESS_LEVEL).ceil() as usize),
        Spacing::FractionalOdd => (within(1, MAX_TESS_LEVEL - 1), within(1, MAX_TESS_LEVEL - 1).ceil() as usize | 1),
        Spacing::FractionalEven => {
            (within(2, MAX_TESS_LEVEL), (within(2, MAX_TESS_LEVEL).ceil() as usize).next_multiple_of(2))
        }
    };
    // The two shorter segments lie at the middle, or on either side of the middle segment.
    let level = level.max((count as f64 - 2.0) * (1.0 + 2.0 * SHORTEST));
    let lower = |index: usize| {
        let place = match count - 2 * index {
            0 => 0.5,
            1 => 0.5 - 0.5 / level,
            _ => index as f64 / level,
        };
        (place * f64::from(ONE)).round() as u32
    };
    (0..=count).map(|index| if 2 * index <= count { lower(index) } else { ONE - lower(count - index) }).collect()
}

impl Divided {
    pub fn coordinates(&self) -> impl Iterator<Item = [f32; 2]> {
        self.points.iter().map(|point| point.map(|value| value as f32 / ONE as f32))
    }

    /// Adds a closed loop of points, given side by side without the last of each, and gives each side with its last.
    fn ring<const SIDES: usize>(&mut self, sides: [Vec<[u32; 2]>; SIDES]) -> [Vec<u32>; SIDES] {
        let (first, total) = (self.points.len(), sides.iter().map(Vec::len).sum::<usize>());
        sides.map(|side| {
            let start = self.points.len() - first;
            self.points.extend(&side);
            (start..=start + side.len()).map(|index| (first + index % total) as u32).collect()
        })
    }

    /// Fills the band between two parallel rows of points. `inner` is to the left of the way that they run.
    fn stitch(&mut self, outer: &[u32], inner: &[u32]) {
        let (outer_count, inner_count) = (outer.len() - 1, inner.len() - 1);
        let (mut i, mut j) = (0, 0);
        while i < outer_count || j < inner_count {
            // The row whose next segment has the earlier middle goes first. The inner row lacks a segment at each end.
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
        for &v in &lines[..lines.len() - 1] {
            let first = self.points.len() as u32;
            self.points.extend(along.iter().map(|&u| [u, v]));
            self.corners.extend((first..self.points.len() as u32 - 1).flat_map(|point| [point, point + 1]));
        }
    }

    fn triangle(&mut self, edges: &[Vec<u32>], inside: &[u32]) {
        // Side s lies where coordinate s is least. A ring that starts `inset` along the sides is 2/3 of that from them.
        let side = |side: usize, stops: &[u32], inset: u32| -> Vec<[u32; 2]> {
            let place = |&stop: &u32| {
                let mut weights = [2 * (inset / 3), ONE - stop - inset / 3, stop - inset / 3];
                weights.rotate_right(side);
                [weights[0], weights[1]]
            };
            stops[..stops.len() - 1].iter().map(place).collect()
        };
        let mut outer = self.ring([0, 1, 2].map(|index| side(index, &edges[index], 0)));
        let count = inside.len() - 1;
        for depth in 1..=count / 2 {
            let inner = if 2 * depth == count {
                self.points.push([ONE / 3; 2]);
                [0; 3].map(|_| vec![self.points.len() as u32 - 1])
            } else {
                self.ring([0, 1, 2].map(|index| side(index, &inside[depth..=count - depth], inside[depth])))
            };
            outer.iter().zip(&inner).for_each(|(outer, inner)| self.stitch(outer, inner));
            outer = inner;
        }
        if count % 2 == 1 {
            self.corners.extend(outer.map(|side| side[0]));
        }
    }

    fn quad(&mut self, edges: &[Vec<u32>], across: &[u32], down: &[u32]) {
        let side = |side: usize| -> Vec<[u32; 2]> {
            let stops = &edges[side][..edges[side].len() - 1];
            stops.iter().map(|&stop| [[0, ONE - stop], [stop, 0], [ONE, stop], [ONE - stop, ONE]][side]).collect()
        };
        let outer = self.ring([0, 1, 2, 3].map(side));
        let (columns, rows) = (across.len() as u32 - 2, down.len() as u32 - 2);
        if columns == 0 {
            self.corners.extend([0, 1, 2, 0, 2, 3]);
            return;
        }
        let first = self.points.len() as u32;
        for &v in &down[1..=rows as usize] {
            self.points.extend(across[1..=columns as usize].iter().map(|&u| [u, v]));
        }
        let at = |x: u32, y: u32| first + y * columns + x;
        for (x, y) in (1..rows).flat_map(|y| (1..columns).map(move |x| (x, y))) {
            // Diagonals point at the middle, so that the triangles form concentric rings.
            let mut cell = [at(x - 1, y - 1), at(x, y - 1), at(x, y), at(x - 1, y)];
            cell.rotate_left(usize::from((2 * x <= columns) != (2 * y <= rows)));
            self.corners.extend([0, 1, 2, 0, 2, 3].map(|corner| cell[corner]));
        }
        let inner: [Vec<u32>; 4] = [
            (0..rows).rev().map(|y| at(0, y)).collect(),
            (0..columns).map(|x| at(x, 0)).collect(),
            (0..rows).map(|y| at(columns - 1, y)).collect(),
            (0..columns).rev().map(|x| at(x, rows - 1)).collect(),
        ];
        outer.iter().zip(&inner).for_each(|(outer, inner)| self.stitch(outer, inner));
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
                    assert!(areas.clone().all(|area| area > 0), "{domain:?} {spacing:?} {a} {b} {c}");
                    assert_eq!(areas.sum::<i64>(), halves * i64::from(ONE).pow(2));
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
