//! Gathers scalar loads and stores at neighbouring addresses into vector accesses.
//!
//! One forward pass over a block keeps a few *clusters* open: accesses of one kind whose addresses differ only in the
//! constant. A cluster closes at whatever its members must not be moved across. It is then cut into vectors, each of
//! which is made at its *anchor*: the first of its loads, or the last of its stores. A store that is overwritten
//! within its cluster is left out.

use crate::ir::{Access, Function, Inst, Memory, Op, Scope, Space, Value};
use crate::rules::rule;
use smallvec::SmallVec;
use std::ops::Range;

/// The clusters that may be open at one time. With the next, this keeps the pass linear.
const MOST_OPEN: usize = 24;
const MOST_MEMBERS: usize = 64;
/// The most values between two members, since merging them lengthens live ranges.
const REACH: u32 = 256;
/// The same for shared memory, whose short latency leaves less to gain.
const SHARED_REACH: u32 = 96;
/// So many vectors of a cluster's loads go out together, ahead of the stores between them.
const MOST_EARLY_VECTORS: usize = 4;
const VEC4_BYTES: u32 = 16;

/// The scalar access behind each component of a vector access. A load may have holes.
pub type VectorAccess = [Option<Value>; 4];

struct Cluster {
    /// In program order.
    members: SmallVec<[Value; 8]>,
    /// The bytes from its address that stores change: its own members, or those that a further load would pass.
    stored: Option<Range<i64>>,
}

pub struct Clusters {
    /// For each value: the number, from 1, of the first vector that it anchors.
    anchors: Vec<u32>,
    /// Each with its anchor. Those of one anchor are together.
    vectors: Vec<(Value, VectorAccess)>,
    open: Vec<Cluster>,
}

fn memory_of(op: Op) -> Option<Memory> {
    match op {
        Op::Load(memory) | Op::Store(memory) => Some(memory),
        _ => None,
    }
}

/// Whether two values are loads or stores whose addresses differ only in their constant offsets.
fn share_address(function: &Function, first: Value, second: Value) -> bool {
    let Some(memory) = memory_of(function[first].op) else { return false };
    let address = |value: Value| &function.args(value)[..=memory.base_len()];
    memory_of(function[second].op) == Some(memory) && address(second) == address(first)
}

/// Whether two values are accesses that differ only in their constant offsets and their data.
fn are_alike(function: &Function, first: Value, second: Value) -> bool {
    function[second].op == function[first].op
        && function[second].width == function[first].width
        && share_address(function, first, second)
}

/// The bytes that an access reaches, from its address without the constant.
fn bytes_of(access: &Inst) -> Range<i64> {
    let memory = memory_of(access.op).expect("it is a load or a store");
    let start = i64::from(access.imm as i32);
    start..start + i64::from(memory.size(access.width))
}

/// Whether two operations must keep their order: they may touch the same memory, and do not both only read it.
fn conflict(first: Op, second: Op) -> bool {
    let may_overlap = match (memory_of(first), memory_of(second)) {
        (Some(first), Some(second)) => first.space.class() == second.space.class(),
        _ => true,
    };
    !first.is_pure() && !second.is_pure() && may_overlap && (first.has_effect() || second.has_effect())
}

fn reach(op: Op) -> u32 {
    if memory_of(op).is_some_and(|memory| memory.space == Space::Shared) { SHARED_REACH } else { REACH }
}

impl Cluster {
    /// Whether it can take no members from `value` on.
    fn ends_at(&self, function: &Function, value: Value) -> bool {
        let Self { members, stored } = self;
        let inst = &function[value];
        let cluster_op = function[members[0]].op;
        if value.0 - members[members.len() - 1].0 > reach(cluster_op) || members.len() == MOST_MEMBERS {
            return true;
        }
        let is_volatile = memory_of(inst.op).is_some_and(|memory| memory.access.has(Access::VOLATILE));
        if is_volatile && !cluster_op.is_pure() {
            return true;
        }
        if !share_address(function, value, members[0]) {
            return conflict(inst.op, cluster_op);
        }
        let bytes = bytes_of(inst);
        let reads_stored =
            !inst.op.writes_memory() && stored.as_ref().is_some_and(|it| it.start < bytes.end && bytes.start < it.end);
        if are_alike(function, value, members[0]) {
            // It joins, unless the cluster has that address already. A store takes the place of the one there.
            let is_repeated = members.iter().any(|&member| function[member].imm == inst.imm);
            return reads_stored || (is_repeated && !(inst.op.writes_memory() && rule("select_overwritten_store")));
        }
        // Loads move up and stores down, so they may pass each other unless a load reads what a store has written.
        let is_opposite = inst.op != cluster_op && !reads_stored && rule("select_interleaved_accesses");
        !is_opposite && conflict(inst.op, cluster_op)
    }

    fn note_store(&mut self, bytes: Range<i64>) -> Range<i64> {
        let stored = self.stored.get_or_insert(bytes.clone());
        *stored = stored.start.min(bytes.start)..stored.end.max(bytes.end);
        stored.clone()
    }
}

impl Clusters {
    pub fn new(values: usize) -> Self {
        Self { anchors: vec![0; values], vectors: Vec::new(), open: Vec::new() }
    }

    pub fn is_anchor(&self, value: Value) -> bool {
        self.anchors[value.index()] != 0
    }

    /// The vectors that are made at this value. They are given once.
    pub fn take(&mut self, value: Value) -> SmallVec<[VectorAccess; 1]> {
        let number = std::mem::take(&mut self.anchors[value.index()]);
        let Some(first) = number.checked_sub(1) else { return SmallVec::new() };
        let own = self.vectors[first as usize..].iter().take_while(|&&(anchor, _)| anchor == value);
        own.map(|&(_, vector)| vector).collect()
    }

    /// Finds the vectors among the values of one block. Unless it `merges`, each access is a vector of its own.
    pub fn find(&mut self, function: &Function, values: impl Iterator<Item = Value>, merges: bool) {
        for value in values {
            let op = function[value].op;
            if op.is_pure() && !matches!(op, Op::Load(_)) {
                continue;
            }
            let mut index = 0;
            while let Some(cluster) = self.open.get(index) {
                if cluster.ends_at(function, value) {
                    self.close(function, index);
                } else {
                    index += 1;
                }
            }
            let Some(memory) = memory_of(op) else { continue };
            // A robust access is checked against its buffer's end on its own.
            let stands_alone = memory.access.has(Access::VOLATILE | Access::ROBUST)
                || matches!(memory.space, Space::Push | Space::Registers)
                || memory.has_dynamic_component();
            if merges && !stands_alone {
                self.join(function, value);
            } else {
                self.add_vectors(value, &[[Some(value), None, None, None]]);
            }
        }
        while !self.open.is_empty() {
            self.close(function, self.open.len() - 1);
        }
    }

    fn join(&mut self, function: &Function, value: Value) {
        let alike = self.open.iter().position(|cluster| are_alike(function, value, cluster.members[0]));
        let index = alike.unwrap_or_else(|| self.open_one(function));
        let members = &mut self.open[index].members;
        members.retain(|member| function[*member].imm != function[value].imm);
        members.push(value);
        if function[value].op.writes_memory() {
            // The earlier stores of its cluster may come down to here too.
            let stored = self.open[index].note_store(bytes_of(&function[value]));
            for cluster in self.open.iter_mut().filter(|cluster| share_address(function, value, cluster.members[0])) {
                cluster.note_store(stored.clone());
            }
        }
    }

    fn open_one(&mut self, function: &Function) -> usize {
        // The oldest is the least likely to grow.
        if self.open.len() == MOST_OPEN {
            self.close(function, 0);
        }
        self.open.push(Cluster { members: SmallVec::new(), stored: None });
        self.open.len() - 1
    }

    fn add_vectors(&mut self, anchor: Value, vectors: &[VectorAccess]) {
        self.anchors[anchor.index()] = self.vectors.len() as u32 + 1;
        self.vectors.extend(vectors.iter().map(|&vector| (anchor, vector)));
    }

    fn close(&mut self, function: &Function, index: usize) {
        let Cluster { mut members, stored } = self.open.remove(index);
        let op = function[members[0]].op;
        members.sort_unstable_by_key(|&member| function[member].imm as i32);
        let mut vectors: SmallVec<[VectorAccess; MOST_EARLY_VECTORS]> = SmallVec::new();
        let mut rest = &members[..];
        while !rest.is_empty() {
            let vector = leading_vector(function, rest);
            rest = &rest[vector.iter().flatten().count()..];
            vectors.push(vector);
        }
        // The scheduler moves no load past a store, so each would be waited for by itself.
        let is_slow_load = matches!(op, Op::Load(Memory { space: Space::Buffer | Space::Global, .. }));
        let go_together = is_slow_load && stored.is_some() && rule("select_loads_before_stores");
        for together in vectors.chunks(if go_together { MOST_EARLY_VECTORS } else { 1 }) {
            let members = together.iter().flatten().flatten().copied();
            // A load must come before every use of its results, and a store after all its data is made.
            let anchor = if op.writes_memory() { members.max() } else { members.min() };
            self.add_vectors(anchor.expect("the first access always fits"), together);
        }
    }
}

/// The size of the aligned group of bytes that a vector must not leave, if there is one. It starts with `first`.
///
/// `ldc` cannot cross a vec4. And a vector that starts before its buffer is all zeros, so a load that may lie there for
/// want of its guard must not bring a neighbour that lies within.
fn group_bytes(function: &Function, first: &Inst, memory: Memory) -> Option<u32> {
    if memory.space == Space::Uniform {
        return Some(VEC4_BYTES);
    }
    // The preamble makes its loads whatever guards them.
    let lacks_guard = memory.unguarded || first.scope == Scope::Draw;
    if memory.space != Space::Buffer || !lacks_guard {
        return None;
    }
    let index = &function[first.arg(1)];
    let may_lie_before = !index.is_non_negative() || (first.imm as i32) < 0;
    let alignment_log2 = index.bits.trailing_zeros() + u32::from(memory.shift);
    may_lie_before.then(|| 1 << alignment_log2.min(u32::BITS - 1))
}

/// The longest vector that starts with the first of some accesses, which are sorted by offset.
fn leading_vector(function: &Function, accesses: &[Value]) -> VectorAccess {
    let first = &function[accesses[0]];
    let memory = memory_of(first.op).expect("a cluster holds loads or stores");
    let size = memory.size(first.width);
    let group_bytes = group_bytes(function, first, memory);
    let mut vector = [None; 4];
    for (index, &access) in accesses.iter().enumerate() {
        let offset = function[access].imm;
        let distance = offset.wrapping_sub(first.imm);
        let component = (distance / size) as usize;
        let is_component = distance.is_multiple_of(size) && component < vector.len();
        let leaves_group = group_bytes.is_some_and(|bytes| offset / bytes != first.imm / bytes);
        // A store would overwrite its holes.
        let stores_hole = first.op.writes_memory() && component != index;
        if !is_component || leaves_group || stores_hole {
            break;
        }
        vector[component] = Some(access);
    }
    vector
}
