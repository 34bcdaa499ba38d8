//! What must come before what, among the instructions of each block.

use super::mir::{Arrival, Effects, InstId, Mir, Reg, Role};
use neep_hw::{Gpu, Stage};
use neep_isa::statistics::{ss_latency, sy_latency};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Edge {
    from: InstId,
    to: InstId,
    /// The next edge from the same instruction.
    sibling: u32,
    /// The slots that `to` would rather wait.
    latency: u32,
}

#[derive(Clone, Copy)]
pub struct Node {
    first_in: u32,
    first_out: u32,
    pub predecessors: u32,
    pub successors: u32,
    /// The estimated slots from here to the end of the block.
    pub height: u32,
    /// The estimated slots until its results are there, if a flag guards them.
    pub latency: u32,
}

pub struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

/// A fixed register or a class of memory.
#[derive(Default)]
struct Resource {
    writer: Option<InstId>,
    readers: Vec<InstId>,
}

#[derive(Clone, Copy)]
struct RegState {
    /// The block of `writer` and `last_read`, which mean nothing in any other.
    block: u32,
    writer: Option<InstId>,
    /// The loop phi that takes this value for the next iteration.
    replaces: Option<Reg>,
    is_carried: bool,
    last_read: u32,
}

impl Graph {
    pub fn new(mir: &Mir, gpu: &Gpu, stage: Stage) -> Self {
        let node = Node { first_in: 0, first_out: NONE, predecessors: 0, successors: 0, height: 0, latency: 0 };
        let mut graph = Self { nodes: vec![node; mir.insts.len()], edges: Vec::with_capacity(2 * mir.insts.len()) };
        let state = RegState { block: NONE, writer: None, replaces: None, is_carried: false, last_read: NONE };
        let mut regs = vec![state; mir.classes.len()];
        for (index, block) in (0..).zip(&mir.blocks) {
            for phi in &block.phis {
                for &(_, reg) in phi.args.iter().filter(|&&(from, _)| from >= index) {
                    regs[reg.index()].replaces = Some(phi.dst);
                    regs[phi.dst.index()].is_carried = true;
                }
            }
        }
        let mut resources: [Resource; Reg::FIXED + Effects::CLASSES] = Default::default();
        let mut reads: Vec<(InstId, u32)> = Vec::new();
        for (index, block) in (0..).zip(&mir.blocks).filter(|(_, block)| !block.insts.is_empty()) {
            for resource in &mut resources {
                resource.writer = None;
                resource.readers.clear();
            }
            for &id in &block.insts {
                graph.add(mir, id, gpu, stage, &mut resources);
                graph.add_values(mir, id, index, &mut regs, &mut reads);
                let node = &mut graph.nodes[id.index()];
                node.predecessors = graph.edges.len() as u32 - node.first_in;
            }
            block.insts.iter().rev().for_each(|&id| graph.raise_predecessors(id));
        }
        graph
    }

    fn connect(&mut self, from: InstId, to: InstId, latency: u32) {
        let node = &mut self.nodes[from.index()];
        self.edges.push(Edge { from, to, sibling: node.first_out, latency });
        (node.first_out, node.successors) = (self.edges.len() as u32 - 1, node.successors + 1);
    }

    fn add(&mut self, mir: &Mir, id: InstId, gpu: &Gpu, stage: Stage, resources: &mut [Resource]) {
        let inst = &mir[id];
        let latency = match inst.arrival {
            Arrival::Counted => 0,
            Arrival::OnSs => ss_latency(&inst.code, gpu).unwrap_or(0),
            Arrival::OnSy => sy_latency(&inst.code, gpu, stage).unwrap_or(0),
        };
        let fixed = |refs: &[super::mir::Ref]| {
            refs.iter().filter(|it| it.reg.is_fixed()).fold(0u32, |mask, it| mask | 1 << it.reg.0)
        };
        let reads = fixed(mir.uses(id)) | u32::from(inst.effects.reads) << Reg::FIXED;
        let writes = fixed(mir.defs(id)) | u32::from(inst.effects.writes) << Reg::FIXED;
        let feeds_branch = writes & (1 << Reg::BRANCH[0].0 | 1 << Reg::BRANCH[1].0) != 0;
        let node = &mut self.nodes[id.index()];
        (node.first_in, node.latency) = (self.edges.len() as u32, latency);
        node.height = if feeds_branch { 7 } else { latency + 1 };
        let mut touched = reads | writes;
        while touched != 0 {
            let index = touched.trailing_zeros() as usize;
            touched &= touched - 1;
            let (resource, is_written) = (&mut resources[index], writes >> index & 1 != 0);
            if let Some(writer) = resource.writer {
                self.connect(writer, id, if index < Reg::FIXED && !is_written { 7 } else { 1 });
            }
            if is_written {
                resource.readers.drain(..).for_each(|reader| self.connect(reader, id, 1));
                resource.writer = Some(id);
            } else {
                resource.readers.push(id);
            }
        }
    }

    fn add_values(&mut self, mir: &Mir, id: InstId, block: u32, regs: &mut [RegState], reads: &mut Vec<(InstId, u32)>) {
        let inst = &mir[id];
        for &used in mir.uses(id).iter().filter(|used| !used.reg.is_fixed()) {
            let state = &mut regs[used.reg.index()];
            if state.block != block {
                (state.block, state.writer, state.last_read) = (block, None, NONE);
            }
            if let Some(writer) = state.writer {
                let is_counted = mir[writer].arrival == Arrival::Counted;
                let wait = if is_counted { inst.delay(used).into() } else { self.nodes[writer.index()].latency };
                self.connect(writer, id, wait + 1);
            }
            if state.is_carried && inst.role == Role::Code {
                reads.push((id, state.last_read));
                state.last_read = reads.len() as u32 - 1;
            }
        }
        for def in mir.defs(id) {
            let state = &mut regs[def.reg.index()];
            (state.block, state.writer) = (block, Some(id));
            // The next value shares the phi's register only if nothing reads the phi after it.
            let replaced = state.replaces.map(|phi| regs[phi.index()]).filter(|phi| phi.block == block);
            let mut next = replaced.map_or(NONE, |phi| phi.last_read);
            while let Some(&(reader, earlier)) = reads.get(next as usize) {
                if reader != id {
                    self.connect(reader, id, 1);
                }
                next = earlier;
            }
        }
    }

    fn raise_predecessors(&mut self, id: InstId) {
        let node = self.nodes[id.index()];
        for edge in &self.edges[node.first_in as usize..][..node.predecessors as usize] {
            let height = &mut self.nodes[edge.from.index()].height;
            *height = (*height).max(node.height + edge.latency);
        }
    }

    pub fn node(&self, id: InstId) -> &Node {
        &self.nodes[id.index()]
    }

    /// Once for each edge.
    pub fn before(&self, id: InstId) -> impl Iterator<Item = InstId> {
        let node = self.node(id);
        self.edges[node.first_in as usize..][..node.predecessors as usize].iter().map(|edge| edge.from)
    }

    /// Once for each edge.
    pub fn after(&self, id: InstId) -> impl Iterator<Item = InstId> {
        let first = self.edges.get(self.node(id).first_out as usize);
        std::iter::successors(first, |edge| self.edges.get(edge.sibling as usize)).map(|edge| edge.to)
    }
}
