//! The dependency graph: what must come before what, among the instructions of each block.
//!
//! Values are in SSA form, so they give only true dependencies. Fixed registers, classes of memory and spill slots are
//! *resources*, whose reads and writes keep their order. One kind of edge is not needed for correctness: the next value
//! of a loop's phi waits for the readers of the current one, so that the two can share a register.

use crate::back::mir::{Arrival, Effects, InstId, Mir, Reg, Role};
use neep_hw::Stage;
use neep_isa::statistics::{ss_latency, sy_latency};
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;
/// The distance of an edge that only asks for order: the slot in which its source issues.
const ISSUE: u32 = 1;
/// The fixed registers come first, and then the classes of memory.
const RESOURCES: usize = Reg::FIXED + Effects::CLASSES;

#[derive(Clone, Copy)]
struct Edge {
    from: InstId,
    to: InstId,
    /// The next edge from the same instruction.
    sibling: u32,
    /// The slots after the start of `from` at which `to` can start without waiting.
    distance: u32,
    /// `to` reads a result of `from` that a flag guards, so the distance is a stall.
    is_guarded: bool,
}

#[derive(Clone, Copy)]
pub struct Node {
    /// The edges into a node lie side by side, and those out of it are a linked list.
    first_in: u32,
    first_out: u32,
    pub predecessors: u32,
    pub successors: u32,
    /// The critical path: the estimated slots from here to the end of the block.
    pub height: u32,
    /// The same without stalls: the slots that must be issued, as nops if there is no other work.
    pub slots: u32,
    /// The estimated slots until its results are there, if a flag guards them.
    pub latency: u32,
}

pub struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

/// The latest write of a resource, and the reads since.
#[derive(Default)]
struct Resource {
    writer: Option<InstId>,
    readers: SmallVec<[InstId; 4]>,
}

impl Resource {
    /// Puts an access after those that it must follow, and `distance` slots after the latest write.
    fn access(&mut self, graph: &mut Graph, id: InstId, is_written: bool, distance: u32) {
        if let Some(writer) = self.writer {
            graph.connect(writer, id, distance);
        }
        if is_written {
            for reader in self.readers.drain(..) {
                graph.connect(reader, id, ISSUE);
            }
            self.writer = Some(id);
        } else {
            self.readers.push(id);
        }
    }
}

/// The instruction that writes a register.
#[derive(Clone, Copy)]
struct Writer {
    block: u32,
    id: InstId,
    /// A flag guards the result.
    is_guarded: bool,
}

/// What a register has to do with the phis of loops.
#[derive(Clone, Copy)]
struct LoopRole {
    /// The loop phi that takes this value for the next iteration.
    replaces: Option<Reg>,
    is_loop_phi: bool,
    /// For a loop phi: the head of the list of its reads, and the block that has those.
    last_read: u32,
    block: u32,
}

/// A link in the list of a loop phi's reads.
#[derive(Clone, Copy)]
struct PhiRead {
    reader: InstId,
    earlier: u32,
}

struct GraphBuilder<'a> {
    mir: &'a Mir,
    stage: Stage,
    graph: Graph,
    resources: [Resource; RESOURCES],
    /// Each with the last block that has accessed it.
    spill_slots: Vec<(u32, Resource)>,
    /// For each register.
    writers: Vec<Writer>,
    /// The same, but empty if no loop has a phi.
    loop_roles: Vec<LoopRole>,
    phi_reads: Vec<PhiRead>,
}

impl Graph {
    pub fn new(mir: &Mir, stage: Stage) -> Self {
        let node =
            Node { first_in: 0, first_out: NONE, predecessors: 0, successors: 0, height: 0, slots: 0, latency: 0 };
        let unwritten = Writer { block: NONE, id: InstId(0), is_guarded: false };
        let mut builder = GraphBuilder {
            mir,
            stage,
            graph: Self { nodes: vec![node; mir.insts.len()], edges: Vec::with_capacity(mir.ref_count()) },
            resources: Default::default(),
            spill_slots: Vec::new(),
            writers: vec![unwritten; mir.reg_count()],
            loop_roles: Vec::new(),
            phi_reads: Vec::new(),
        };
        builder.mark_loop_phis();
        for (index, block) in (0..).zip(&mir.blocks) {
            if !block.insts.is_empty() {
                builder.add_block(index, &block.insts);
            }
        }
        builder.graph
    }

    fn connect(&mut self, from: InstId, to: InstId, distance: u32) {
        self.add_edge(from, to, distance, false);
    }

    #[inline(always)]
    fn add_edge(&mut self, from: InstId, to: InstId, distance: u32, is_guarded: bool) {
        debug_assert_ne!(from, to, "an instruction cannot wait for itself");
        let node = &mut self.nodes[from.index()];
        let sibling = node.first_out;
        node.first_out = self.edges.len() as u32;
        node.successors += 1;
        self.edges.push(Edge { from, to, sibling, distance, is_guarded });
    }

    /// Passes each instruction's height on to those that it waits for.
    fn raise_heights(&mut self, insts: &[InstId]) {
        let (nodes, edges) = (&mut self.nodes[..], &self.edges[..]);
        // Edges only point forwards, so a backward pass sees each height when it is final.
        for &id in insts.iter().rev() {
            let Node { first_in, predecessors, height, slots, .. } = nodes[id.index()];
            for edge in &edges[first_in as usize..][..predecessors as usize] {
                let earlier = &mut nodes[edge.from.index()];
                earlier.height = earlier.height.max(height + edge.distance);
                earlier.slots = earlier.slots.max(slots + if edge.is_guarded { 0 } else { edge.distance });
            }
        }
    }

    pub fn node(&self, id: InstId) -> &Node {
        &self.nodes[id.index()]
    }

    /// The critical path of a block, without stalls.
    pub fn slots_of(&self, insts: &[InstId]) -> u32 {
        insts.iter().map(|&id| self.node(id).slots).max().unwrap_or(0)
    }

    fn edges_into(&self, id: InstId) -> &[Edge] {
        let node = self.node(id);
        &self.edges[node.first_in as usize..][..node.predecessors as usize]
    }

    /// What an instruction waits for, once for each edge.
    pub fn predecessors(&self, id: InstId) -> impl Iterator<Item = InstId> {
        self.edges_into(id).iter().map(|edge| edge.from)
    }

    /// Those of them whose results it needs a flag for.
    pub fn producers(&self, id: InstId) -> impl Iterator<Item = InstId> {
        self.edges_into(id).iter().filter(|edge| edge.is_guarded).map(|edge| edge.from)
    }

    /// What waits for an instruction, once for each edge.
    pub fn successors(&self, id: InstId) -> impl Iterator<Item = InstId> {
        let mut next = self.node(id).first_out;
        std::iter::from_fn(move || {
            let edge = self.edges.get(next as usize)?;
            next = edge.sibling;
            Some(edge.to)
        })
    }
}

/// The estimated slots until an instruction's results are there, if a flag guards them.
fn latency(mir: &Mir, id: InstId, stage: Stage) -> u32 {
    match mir[id].arrival {
        Arrival::Counted => 0,
        Arrival::OnSs => ss_latency(mir.code(id), mir.gpu).unwrap_or(0),
        Arrival::Scalar => mir.gpu.latencies.shared_register,
        Arrival::OnSy => sy_latency(mir.code(id), mir.gpu, stage).unwrap_or(0),
    }
}

/// One set of the bits of some fixed registers, and of some classes of memory.
fn resource_mask(fixed: u8, classes: u8) -> u32 {
    u32::from(fixed) | u32::from(classes) << Reg::FIXED
}

impl GraphBuilder<'_> {
    fn mark_loop_phis(&mut self) {
        let no_role = LoopRole { replaces: None, is_loop_phi: false, last_read: NONE, block: NONE };
        for (index, block) in (0..).zip(&self.mir.blocks) {
            for phi in &block.phis {
                for &(from, arg) in &phi.args {
                    if from >= index {
                        self.loop_roles.resize(self.mir.reg_count(), no_role);
                        self.loop_roles[arg.index()].replaces = Some(phi.dst);
                        self.loop_roles[phi.dst.index()].is_loop_phi = true;
                    }
                }
            }
        }
    }

    fn add_block(&mut self, block: u32, insts: &[InstId]) {
        for resource in &mut self.resources {
            resource.writer = None;
            resource.readers.clear();
        }
        for &id in insts {
            self.add_inst(block, id);
        }

        self.graph.raise_heights(insts);
    }

    /// The distance from a write of a fixed register to its use (H4).
    fn fixed_distance(&self) -> u32 {
        ISSUE + u32::from(self.mir.gpu.latencies.alu_to_other)
    }

    fn add_inst(&mut self, block: u32, id: InstId) {
        let mir = self.mir;
        let inst = &mir[id];
        let first_in = self.graph.edges.len() as u32;
        let reads = resource_mask(inst.operands.fixed_reads, inst.effects.reads);
        let writes = resource_mask(inst.operands.fixed_writes, inst.effects.writes);
        if reads | writes != 0 {
            self.order_resources(id, reads, writes);
        }
        if let Some((slot, is_written)) = mir.spill_access(id) {
            self.order_spill_access(block, id, slot as usize, is_written);
        }
        self.connect_values(block, id);
        if !self.loop_roles.is_empty() {
            self.note_phi_reads(block, id);
            self.follow_phi_reads(block, id);
        }

        let latency = latency(mir, id, self.stage);
        // The branch that ends the block is no node, but it waits for its predicates.
        let sets_predicate = Reg::BRANCH.into_iter().any(|predicate| inst.operands.writes(predicate));
        let slots = if sets_predicate { self.fixed_distance() } else { ISSUE };
        let predecessors = self.graph.edges.len() as u32 - first_in;
        self.graph.nodes[id.index()] =
            Node { first_in, first_out: NONE, predecessors, successors: 0, height: slots + latency, slots, latency };
    }

    #[inline(never)]
    fn order_resources(&mut self, id: InstId, reads: u32, writes: u32) {
        let mut remaining = reads | writes;
        while remaining != 0 {
            let index = remaining.trailing_zeros() as usize;
            remaining &= remaining - 1;
            let is_written = writes & (1 << index) != 0;
            // Only a read of a fixed register has a delay. The rest just keep their order.
            let distance = if index < Reg::FIXED && !is_written { self.fixed_distance() } else { ISSUE };
            self.resources[index].access(&mut self.graph, id, is_written, distance);
        }
    }

    fn order_spill_access(&mut self, block: u32, id: InstId, slot: usize, is_written: bool) {
        if slot >= self.spill_slots.len() {
            self.spill_slots.resize_with(slot + 1, Default::default);
        }
        let (last_block, resource) = &mut self.spill_slots[slot];
        if std::mem::replace(last_block, block) != block {
            *resource = Resource::default();
        }
        resource.access(&mut self.graph, id, is_written, ISSUE);
    }

    fn connect_values(&mut self, block: u32, id: InstId) {
        let mir = self.mir;
        let arrival = mir[id].arrival;
        for used in mir.uses(id) {
            let writer = self.writers[used.reg.index()];
            // A value from an earlier block is taken to be there.
            if writer.block != block {
                continue;
            }
            let (wait, is_guarded) = match arrival {
                Arrival::Scalar => (0, false),
                _ if writer.is_guarded => (self.graph.node(writer.id).latency, true),
                _ => (used.delay.into(), false),
            };
            self.graph.add_edge(writer.id, id, ISSUE + wait, is_guarded);
        }
        for def in mir.defs(id).iter().filter(|def| !def.reg.is_fixed()) {
            self.writers[def.reg.index()] = Writer { block, id, is_guarded: arrival != Arrival::Counted };
        }
    }

    fn note_phi_reads(&mut self, block: u32, id: InstId) {
        for used in self.mir.uses(id) {
            let role = &mut self.loop_roles[used.reg.index()];
            if role.is_loop_phi && self.mir[id].role == Role::Code {
                let earlier = if role.block == block { role.last_read } else { NONE };
                *role = LoopRole { block, last_read: self.phi_reads.len() as u32, ..*role };
                self.phi_reads.push(PhiRead { reader: id, earlier });
            }
        }
    }

    /// The next value of a loop's phi shares its register only if nothing reads the phi after it.
    fn follow_phi_reads(&mut self, block: u32, id: InstId) {
        for def in self.mir.defs(id) {
            let Some(phi) = self.loop_roles[def.reg.index()].replaces else { continue };
            let phi = self.loop_roles[phi.index()];
            let mut next = if phi.block == block { phi.last_read } else { NONE };
            while let Some(&read) = self.phi_reads.get(next as usize) {
                if read.reader != id {
                    self.graph.connect(read.reader, id, ISSUE);
                }
                next = read.earlier;
            }
        }
    }
}
