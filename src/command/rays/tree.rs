//! Lays leaves out as an acceleration structure. `obvhs` chooses the tree's shape, by the surface-area heuristic.

use crate::icd::error::Result;
use crate::icd::host_memory;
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

/// A node of the binary tree, over one leaf or over several with equal bounds.
#[derive(Clone, Copy)]
enum Branching<L> {
    /// The index of its first child. The second follows that.
    Inner(usize),
    Leaf(L),
}

/// The tree that the heuristic chooses over runs of leaves, the root first.
fn tree_of_runs<'a>(leaves: &[Leaf], runs: &[&'a [usize]]) -> Vec<Branching<&'a [usize]>> {
    if runs.len() <= 1 {
        return runs.iter().copied().map(Branching::Leaf).collect();
    }
    let boxes: Vec<Aabb> = runs.iter().map(|run| leaves[run[0]].bounds.for_heuristic()).collect();
    let settings = BvhBuildParams { pre_split: false, max_prims_per_leaf: 1, ..BvhBuildParams::fast_build() };
    let tree = build_bvh2(&boxes, settings, &mut Default::default());
    let describe = |node: &Bvh2Node| match node.first_index as usize {
        first if node.is_leaf() => Branching::Leaf(runs[tree.primitive_indices[first] as usize]),
        first => Branching::Inner(first),
    };
    tree.nodes.iter().map(describe).collect()
}

/// The tree over the indices of the leaves, the root first.
fn shape(leaves: &[Leaf]) -> Vec<Branching<usize>> {
    // The heuristic would chain equal boxes one by one, in quadratic time. It sees one of each, and the rest are halved.
    let bits = |&leaf: &usize| {
        [leaves[leaf].bounds.min, leaves[leaf].bounds.max].map(|corner| corner.to_array().map(f32::to_bits))
    };
    let mut order: Vec<usize> = (0..leaves.len()).collect();
    order.sort_by_key(bits);
    let runs: Vec<&[usize]> = order.chunk_by(|first, second| bits(first) == bits(second)).collect();

    let mut pending = tree_of_runs(leaves, &runs);
    let mut nodes = Vec::new();
    while let Some(&node) = pending.get(nodes.len()) {
        nodes.push(match node {
            Branching::Inner(first) => Branching::Inner(first),
            Branching::Leaf(&[leaf]) => Branching::Leaf(leaf),
            Branching::Leaf(run) => {
                let first_half = pending.len();
                pending.extend(run.chunks(run.len().div_ceil(2)).map(Branching::Leaf));
                Branching::Inner(first_half)
            }
        });
    }
    nodes
}

/// The index of every node, each before those of its children.
fn parents_first(shape: &[Branching<usize>]) -> Vec<usize> {
    let mut order = if shape.is_empty() { Vec::new() } else { vec![0] };
    for next in 0..shape.len() {
        if let Branching::Inner(first) = shape[order[next]] {
            order.extend([first, first + 1]);
        }
    }
    order
}

/// Where a node starts in the structure, in dwords.
fn node_link(node: usize) -> u32 {
    ROOT + NODE_DWORDS * node as u32
}

impl Record {
    fn shape_and_bytes(&self) -> (Shape, &[u8]) {
        match self {
            Self::Triangle(primitive) => (Shape::Triangle, bytes_of(primitive)),
            Self::Procedural(primitive) => (Shape::Procedural, bytes_of(primitive)),
            Self::Instance(instance) => (Shape::Instance, bytes_of(instance)),
        }
    }
}

/// The bytes of the structure, for this address: its header, its nodes, and then the records of its leaves.
pub fn build(address: u64, leaves: &[Leaf]) -> Result<Vec<u8>> {
    host_memory::require(leaves.len() * WORKING_BYTES_PER_LEAF)?;
    let shape = shape(leaves);
    let order = parents_first(&shape);
    let empty = Node { min: Bounds::EMPTY.min.into(), max: Bounds::EMPTY.max.into(), ..Node::default() };
    // Even a structure without leaves has a root.
    let mut nodes = vec![empty; shape.len().max(1)];
    let mut records = Vec::new();

    // Bounds go from the leaves up.
    let bounds_of = |node: &Node| Bounds { min: node.min.into(), max: node.max.into() };
    for &index in order.iter().rev() {
        let (bounds, link) = match shape[index] {
            Branching::Inner(first) => (bounds_of(&nodes[first]).union(bounds_of(&nodes[first + 1])), node_link(first)),
            Branching::Leaf(leaf) => {
                let (kind, bytes) = leaves[leaf].record.shape_and_bytes();
                let record_dword = node_link(nodes.len()) + records.len() as u32 / 4;
                records.extend_from_slice(bytes);
                (leaves[leaf].bounds, record_dword + kind as u32)
            }
        };
        nodes[index] = Node { min: bounds.min.into(), max: bounds.max.into(), link, ..empty };
    }
    // Skips go from the root down.
    for index in order {
        if let Branching::Inner(first) = shape[index] {
            order_children(&mut nodes, index, first);
        }
    }

    let instances = leaves.iter().filter(|leaf| matches!(leaf.record, Record::Instance(_))).count() as u64;
    let bytes = (size_of::<Header>() + size_of_val(&nodes[..]) + records.len()) as u64;
    let header = Header { address, bytes, instances, ..Header::default() };
    Ok([bytes_of(&header), cast_slice(&nodes), &records].concat())
}

/// Each octant takes first the child that is nearer along the axis that parts the two most.
fn order_children(nodes: &mut [Node], parent: usize, first: usize) {
    let centre = |node: &Node| 0.5 * Vec3::from(node.min) + 0.5 * Vec3::from(node.max);
    let apart = centre(&nodes[first + 1]) - centre(&nodes[first]);
    let axis = apart.abs().max_position();
    for octant in 0..8 {
        let swaps = usize::from((apart[axis] < 0.0) != (octant >> axis & 1 == 1));
        let nearer = first + swaps;
        let farther = first + 1 - swaps;
        nodes[parent].swaps |= (swaps as u32) << octant;
        nodes[nearer].skips[octant] = node_link(farther);
        nodes[farther].skips[octant] = nodes[parent].skips[octant];
    }
}
