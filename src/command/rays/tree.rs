//! Lays leaves out as an acceleration structure. `obvhs` chooses the tree's shape, by the surface-area heuristic.

use crate::icd::{error, host_memory};
use bytemuck::{bytes_of, cast_slice};
use glam::Vec3;
use neep_compiler::bvh::{Header, Instance, Node, Primitive, ROOT, Shape};
use obvhs::aabb::Aabb;
use obvhs::{BvhBuildParams, bvh2::builder::build_bvh2, bvh2::node::Bvh2Node};

const NODE_DWORDS: u32 = size_of::<Node>() as u32 / 4;
/// Boxes grow by this part of their largest coordinate, and by this distance, to cover rounding and rays along a face.
const RELATIVE_MARGIN: f32 = 4.0 * f32::EPSILON;
const MARGIN: f32 = 1e-18;
/// The heuristic sees no coordinate beyond this, so that areas stay finite.
const FARTHEST: Vec3 = Vec3::splat(1e15);
/// More than a build holds at any time: `obvhs` allocates as it goes, and cannot report a failure.
const WORKING_BYTES_PER_LEAF: usize = 1024;

#[derive(Clone, Copy)]
pub struct Bounds {
    min: Vec3,
    max: Vec3,
}

pub enum Record {
    Triangle(Primitive),
    Procedural(Primitive),
    Instance(Instance),
}

pub struct Leaf {
    pub bounds: Bounds,
    pub record: Record,
}

impl Bounds {
    pub const EMPTY: Self = Self { min: Vec3::MAX, max: Vec3::MIN };

    pub fn around<const N: usize>(points: [Vec3; N]) -> Self {
        let numbers = points.into_iter().filter(|point| !point.is_nan());
        let widened = numbers.map(|point| {
            let point = point.clamp(Vec3::MIN, Vec3::MAX);
            let margin = RELATIVE_MARGIN * point.abs().max_element() + MARGIN;
            Self { min: (point - margin).max(Vec3::MIN), max: (point + margin).min(Vec3::MAX) }
        });
        widened.fold(Self::EMPTY, Self::union)
    }

    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn for_heuristic(self) -> Aabb {
        let [min, max] =
            [self.min.min(self.max), self.min.max(self.max)].map(|corner| corner.clamp(-FARTHEST, FARTHEST));
        Aabb::new(min.into(), max.into())
    }
}

/// The bytes of a structure with this many leaves.
pub fn size(leaves: u64, of_instances: bool) -> u64 {
    let record = if of_instances { size_of::<Instance>() } else { size_of::<Primitive>() };
    size_of::<Header>() as u64
        + (2 * leaves).saturating_sub(1).max(1) * size_of::<Node>() as u64
        + leaves * record as u64
}

/// For each node, its first child, or else its leaf.
fn shape(leaves: &[Leaf]) -> Vec<Result<usize, usize>> {
    // The heuristic would chain equal boxes one by one, in quadratic time. It sees one of each, and the rest are halved.
    let bits = |&leaf: &usize| {
        [leaves[leaf].bounds.min, leaves[leaf].bounds.max].map(|corner| corner.to_array().map(f32::to_bits))
    };
    let mut order: Vec<usize> = (0..leaves.len()).collect();
    order.sort_by_key(bits);
    let runs: Vec<&[usize]> = order.chunk_by(|first, second| bits(first) == bits(second)).collect();
    let mut nodes: Vec<Result<usize, &[usize]>> = runs.iter().copied().map(Err).collect();
    if runs.len() > 1 {
        let boxes: Vec<Aabb> = runs.iter().map(|run| leaves[run[0]].bounds.for_heuristic()).collect();
        let settings = BvhBuildParams { pre_split: false, max_prims_per_leaf: 1, ..BvhBuildParams::fast_build() };
        let tree = build_bvh2(&boxes, settings, &mut Default::default());
        let describe = |node: &Bvh2Node| match node.first_index as usize {
            first if node.is_leaf() => Err(runs[tree.primitive_indices[first] as usize]),
            first => Ok(first),
        };
        nodes = tree.nodes.iter().map(describe).collect();
    }
    for index in 0..(2 * leaves.len()).saturating_sub(1) {
        if let Err(run @ [_, _, ..]) = nodes[index] {
            nodes[index] = Ok(nodes.len());
            nodes.extend(run.chunks(run.len().div_ceil(2)).map(Err));
        }
    }
    nodes.into_iter().map(|node| node.map_err(|run| run[0])).collect()
}

fn place(node: usize) -> u32 {
    ROOT + NODE_DWORDS * node as u32
}

/// The bytes of the structure, for this address.
pub fn build(address: u64, leaves: &[Leaf]) -> error::Result<Vec<u8>> {
    host_memory::require(leaves.len() * WORKING_BYTES_PER_LEAF)?;
    let empty = Node { min: Bounds::EMPTY.min.into(), max: Bounds::EMPTY.max.into(), ..Node::default() };
    let shape = shape(leaves);
    let (mut nodes, mut records) = (vec![empty; shape.len().max(1)], Vec::new());
    let mut parents_first: Vec<usize> = (0..shape.len().min(1)).collect();
    for next in 0..shape.len() {
        parents_first.extend(shape[parents_first[next]].iter().flat_map(|&first| [first, first + 1]));
    }
    for &index in parents_first.iter().rev() {
        let bounds_of = |node: &Node| Bounds { min: node.min.into(), max: node.max.into() };
        let (bounds, link) = match shape[index] {
            Ok(first) => (bounds_of(&nodes[first]).union(bounds_of(&nodes[first + 1])), place(first)),
            Err(leaf) => {
                let (kind, bytes) = match &leaves[leaf].record {
                    Record::Triangle(primitive) => (Shape::Triangle, bytes_of(primitive)),
                    Record::Procedural(primitive) => (Shape::Procedural, bytes_of(primitive)),
                    Record::Instance(instance) => (Shape::Instance, bytes_of(instance)),
                };
                let link = place(nodes.len()) + records.len() as u32 / 4 + kind as u32;
                records.extend_from_slice(bytes);
                (leaves[leaf].bounds, link)
            }
        };
        nodes[index] = Node { min: bounds.min.into(), max: bounds.max.into(), link, ..empty };
    }
    for (index, first) in parents_first.into_iter().filter_map(|index| Some((index, shape[index].ok()?))) {
        order_children(&mut nodes, index, first);
    }
    let instances = leaves.iter().filter(|leaf| matches!(leaf.record, Record::Instance(_))).count() as u64;
    let bytes = (size_of::<Header>() + size_of_val(&nodes[..]) + records.len()) as u64;
    Ok([bytes_of(&Header { address, bytes, instances, ..Header::default() }), cast_slice(&nodes), &records].concat())
}

/// Each octant takes first the child that is nearer along the axis that parts the two most.
fn order_children(nodes: &mut [Node], parent: usize, first: usize) {
    let centre = |node: &Node| 0.5 * Vec3::from(node.min) + 0.5 * Vec3::from(node.max);
    let apart = centre(&nodes[first + 1]) - centre(&nodes[first]);
    let axis = apart.abs().max_position();
    for octant in 0..8 {
        let swaps = usize::from((apart[axis] < 0.0) != (octant >> axis & 1 == 1));
        let (nearer, farther) = (first + swaps, first + 1 - swaps);
        nodes[parent].swaps |= (swaps as u32) << octant;
        nodes[nearer].skips[octant] = place(farther);
        nodes[farther].skips[octant] = nodes[parent].skips[octant];
    }
}
