//! The rebuild's control flow: how it enters and leaves each old block, and what that makes of the new ones.

use super::Rebuild;
use super::edge::{Arrivals, Edge, OpenLoop, Path, Step, Values};
use crate::ir::{Block, Builder, Op, Terminator, Test, Value};
use crate::rules::rule;

impl Rebuild<'_> {
    /// The old block to copy after `block`: the next, or the header of a loop that needs another copy.
    pub(super) fn block_after(&mut self, block: Block) -> Block {
        // The second copy of a rotated header ends its loop.
        let is_second_test = self.plan.rotates[block.index()] && self.arrivals[block.index()].copies == 2;
        if let Some(latch) = self.old[block].latch.filter(|_| is_second_test) {
            if matches!(self.pending_jump, Some((to, _)) if to == block.next()) {
                self.emit_pending_jump();
            }
            return latch.next();
        }
        let header = self.old[block].terminator.successors().iter().copied().find(|&target| target <= block);
        header.filter(|&header| self.repeats(header)).unwrap_or(block.next())
    }

    /// After the last block of a loop: whether the loop is being unrolled and needs another copy.
    fn repeats(&mut self, header: Block) -> bool {
        let jumps_back = matches!(self.pending_jump, Some((to, _)) if to == header);
        let arrivals = &self.arrivals[header.index()];
        if jumps_back && arrivals.open_loop.is_some() {
            self.emit_pending_jump();
        } else if jumps_back || !arrivals.edges.is_empty() {
            return true;
        }
        // An outer loop that is being unrolled will come here again.
        self.arrivals[header.index()] = Arrivals::default();
        false
    }

    /// Makes the new code go on at the copy of `block`, if anything reaches it.
    pub(super) fn enter(&mut self, block: Block) -> bool {
        match self.flat_until {
            Some(end) if block < end => return self.enter_flat(block),
            Some(_) => self.end_flat_region(block),
            None => {}
        }
        let has_edges = !self.arrivals[block.index()].edges.is_empty();
        let args = if has_edges {
            self.join_by_phis(block)
        } else if let Some((_, only_edge)) = self.pending_jump.take_if(|(to, _)| *to == block) {
            only_edge.args
        } else {
            return false;
        };

        self.arrivals[block.index()].copies += 1;
        if self.stays_a_loop(block) {
            self.open_loop(block, &args);
        } else {
            self.define_phis(block, &args);
        }
        true
    }

    fn stays_a_loop(&self, block: Block) -> bool {
        // The last copy only leaves. Should it not fold as the plan expects, what is left becomes a loop again.
        let copies = self.arrivals[block.index()].copies;
        let is_unrolled = self.plan.trips[block.index()].is_some_and(|trips| copies <= trips + 1);
        let is_dead = self.plan.liveness.bypass[block.index()].is_some();
        let keeps_header = self.old[block].latch.is_some() && !self.plan.rotates[block.index()];
        (keeps_header && !is_unrolled && !is_dead) || self.rotated_header(block).is_some()
    }

    /// A block within a flattened region goes on in the same new block.
    fn enter_flat(&mut self, block: Block) -> bool {
        let edges = std::mem::take(&mut self.arrivals[block.index()].flat_edges);
        let Some(edge) = self.join_flat(block, edges) else { return false };
        self.define_phis(block, &edge.args);
        self.path = edge.path;
        true
    }

    /// The whole region becomes one jump to its end, which may have other ways in.
    fn end_flat_region(&mut self, end: Block) {
        let edges = std::mem::take(&mut self.arrivals[end.index()].flat_edges);
        match self.join_flat(end, edges) {
            Some(edge) => self.pending_jump = Some((end, edge)),
            // Every way through the region discards.
            None => self.new.discard(),
        }
        self.flat_until = None;
        self.path = Path::new();
    }

    /// Enters the new block that the edges into `block` go to, and gives the values of the old block's phis.
    fn join_by_phis(&mut self, block: Block) -> Values {
        self.emit_pending_jump();
        let arrivals = &mut self.arrivals[block.index()];
        let mut edges = std::mem::take(&mut arrivals.edges);
        if let Some(target) = arrivals.block.take() {
            self.new.enter(target);
        }
        if let [only_edge] = &mut edges[..] {
            self.state.restore(only_edge.state);
            return std::mem::take(&mut only_edge.args);
        }
        self.join(block, &edges, phi_unless_trivial)
    }

    fn define_phis(&mut self, block: Block, args: &[Value]) {
        for (phi, &value) in self.live_phis(block).into_iter().zip(args) {
            self.define(phi, value);
        }
    }

    /// Starts a loop that stays. Its header is a fresh block, so that it has just one way in besides the back edge.
    fn open_loop(&mut self, block: Block, initial_values: &[Value]) {
        let header = self.new.new_block();
        self.new.hint_loop(header, self.old[self.rotated_header(block).unwrap_or(block)].unroll);
        self.new.jump(header);
        self.new.enter(header);
        self.new.forget_memory();

        let mut phis = Vec::new();
        for (old_phi, &initial) in self.live_phis(block).into_iter().zip(initial_values) {
            let phi = self.new.open_phi(initial);
            let is_invariant = self.old.args(old_phi).last() == Some(&old_phi) && rule("invariant-phi");
            self.define(old_phi, if is_invariant { initial } else { phi });
            phis.push(phi);
        }
        for &variable in &self.variables.carried[block.index()] {
            let initial = self.read(variable);
            let phi = self.new.open_phi(initial);
            self.state.set(variable, phi);
            phis.push(phi);
        }
        self.arrivals[block.index()].open_loop = Some(OpenLoop { header, phis });
    }

    /// Gives the phis of an open loop their arguments from the back edge.
    fn close_loop(&mut self, block: Block, phis: &[Value], back_edge: Edge) {
        self.state.restore(back_edge.state);
        let carried = &self.variables.carried[block.index()];
        let (own_phis, variable_phis) = phis.split_at(back_edge.args.len());
        debug_assert_eq!(variable_phis.len(), carried.len());
        for (&phi, arg) in own_phis.iter().zip(back_edge.args) {
            self.new.close_phi(phi, arg);
        }
        for (&phi, &variable) in variable_phis.iter().zip(carried) {
            let value = self.read(variable);
            self.new.close_phi(phi, value);
        }
    }

    /// Records an edge, and gives the new block that it must go to.
    fn arrive(&mut self, to: Block, edge: Edge) -> Block {
        if let Some(OpenLoop { header, phis }) = self.arrivals[to.index()].open_loop.take() {
            self.close_loop(to, &phis, edge);
            return header;
        }
        let arrivals = &mut self.arrivals[to.index()];
        arrivals.edges.push(edge);
        *arrivals.block.get_or_insert_with(|| self.new.new_block())
    }

    fn emit_pending_jump(&mut self) {
        if let Some((to, edge)) = self.pending_jump.take() {
            let target = self.arrive(to, edge);
            self.new.jump(target);
        }
    }

    /// Copies the terminator of `block`.
    pub(super) fn terminate(&mut self, block: Block) {
        if let Some(end) = self.plan.liveness.bypass[block.index()] {
            // A region is bypassed only if its end has no live phi.
            let edge = Edge { state: self.state.take(), args: Values::new(), path: self.path.clone() };
            return self.send(end, edge);
        }
        match self.old[block].terminator {
            Terminator::Jump(to) => self.jump(block, to),
            Terminator::Branch(..) if let Some(to) = self.plan.only_target(block) => self.jump(block, to),
            Terminator::Branch(test, targets) => self.branch(block, test, targets),
            Terminator::Discard if self.flat_until.is_some() => _ = self.demote_takers(&self.path.clone()),
            Terminator::Discard => self.new.discard(),
            Terminator::Return => {
                for &(output, value) in &self.old.outputs {
                    let value = self.lookup(value);
                    self.new.output(output, value);
                }
            }
        }
    }

    fn jump(&mut self, from: Block, to: Block) {
        let end = self.end_of_edge(from, to);
        let edge = self.edge_through(from, to, end);
        self.send(end, edge);
    }

    /// Where the fibers on an old edge go next: to its target, or on to where that is sure to send them.
    fn end_of_edge(&self, from: Block, to: Block) -> Block {
        // All that enters a flattened region must arrive at its end.
        self.plan.shortcut(self.old, from, to).filter(|_| self.flat_until.is_none()).unwrap_or(to)
    }

    /// What the old edge between two blocks carries, on its way to `end`.
    fn edge_through(&mut self, from: Block, to: Block, end: Block) -> Edge {
        let edge = self.edge(from, to, self.path.clone());
        if end == to {
            return edge;
        }
        self.define_phis(to, &edge.args);
        self.edge(to, end, edge.path)
    }

    /// Sends an edge on its way without ending the new block.
    fn send(&mut self, to: Block, edge: Edge) {
        if self.flat_until.is_some() {
            self.arrivals[to.index()].flat_edges.push(edge);
        } else {
            debug_assert!(self.pending_jump.is_none(), "a block was entered while another's jump was held back");
            self.pending_jump = Some((to, edge));
        }
    }

    fn branch(&mut self, block: Block, test: Test, [if_true, if_false]: [Block; 2]) {
        let test = match test.map(|value| self.lookup(value)) {
            Test::Each(condition) => Test::Each(self.new.settled(condition)),
            other => other,
        };
        if let Some(known) = test.value().and_then(|condition| self.new.inst(condition).known_value()) {
            return self.jump(block, if known != 0 { if_true } else { if_false });
        }
        if let Some(end) = self.plan.flattens[block.index()] {
            // Within a region that is being flattened already, the outer end stands.
            self.flat_until.get_or_insert(end);
        }
        if let (Some(_), Test::Each(condition)) = (self.flat_until, test) {
            for (to, holds) in [(if_true, true), (if_false, false)] {
                let mut path = self.path.clone();
                path.push(Step { condition, holds });
                let edge = self.edge(block, to, path);
                self.send(to, edge);
            }
            return;
        }
        let mut ways = [if_true, if_false].map(|to| (to, self.end_of_edge(block, to)));
        // The two edges must stay apart, since they may bring different values.
        if ways[0].1 == ways[1].1 {
            ways[1].1 = if_false;
        }
        let [new_if_true, new_if_false] = ways.map(|(to, end)| {
            let edge = self.edge_through(block, to, end);
            self.arrive(end, edge)
        });
        self.new.branch_on(test, new_if_true, new_if_false);
    }
}

/// A phi, unless all the values that are defined are one, and that is available here.
fn phi_unless_trivial(new: &mut Builder, values: &[Value]) -> Value {
    let mut defined = values.iter().copied().filter(|&value| new.inst(value).op != Op::Undefined);
    let Some(first) = defined.next() else { return values[0] };
    if defined.all(|other| other == first) && new.is_available(first) && rule("trivial-phi") {
        first
    } else {
        new.phi(values, new.width(first))
    }
}
