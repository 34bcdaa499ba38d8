//! The rebuild's control flow: what travels along an edge, and what happens where edges meet.

use super::flatten::Path;
use super::rebuild::Rebuild;
use super::snapshots::Snapshot;
use crate::ir::{Block, Builder, Op, Terminator, Test, Value};
use smallvec::SmallVec;

pub type Args = SmallVec<[Value; 4]>;

pub struct Edge {
    pub state: Snapshot,
    /// The new value for each live phi of the target.
    pub args: Args,
    /// Empty outside flattened regions.
    pub path: Path,
}

/// What has reached a block of the old function so far.
#[derive(Default)]
pub struct Arrivals {
    /// The new block that `edges` go to.
    block: Option<Block>,
    edges: Vec<Edge>,
    /// Edges within the region that is being flattened.
    flat: Vec<Edge>,
    /// For a loop that stays: its new header, and the new phis for its phis and then for its variables.
    open_loop: Option<(Block, Vec<Value>)>,
    /// For a loop that is being unrolled: how many copies have been begun.
    copies: u32,
}

impl Rebuild<'_> {
    fn live_phis(&self, block: Block) -> Args {
        self.old.phis(block).filter(|&phi| self.plan.liveness.is_live(phi)).collect()
    }

    fn edge(&mut self, from: Block, to: Block, path: Path) -> Edge {
        let index = self.old.edge_index(from, to);
        let args = self.live_phis(to).into_iter().map(|phi| self.lookup(self.old.args(phi)[index])).collect();
        Edge { state: self.state.take(), args, path }
    }

    /// Records an edge, and gives the new block that it must go to.
    fn arrive(&mut self, to: Block, edge: Edge) -> Block {
        if let Some((header, phis)) = self.arrivals[to.index()].open_loop.take() {
            self.state.restore(edge.state);
            let (own, carried) = phis.split_at(edge.args.len());
            own.iter().zip(edge.args).for_each(|(&phi, arg)| self.new.close_phi(phi, arg));
            for (&phi, &variable) in carried.iter().zip(&self.variables.carried[to.index()]) {
                let value = self.read(variable);
                self.new.close_phi(phi, value);
            }
            return header;
        }
        let arrivals = &mut self.arrivals[to.index()];
        arrivals.edges.push(edge);
        *arrivals.block.get_or_insert_with(|| self.new.new_block())
    }

    fn settle_jump(&mut self) {
        if let Some((to, edge)) = self.pending_jump.take() {
            let target = self.arrive(to, edge);
            self.new.jump(target);
        }
    }

    /// After the last block of a loop: whether the loop is being unrolled and needs another copy.
    pub(super) fn repeats(&mut self, header: Block) -> bool {
        let is_pending = matches!(self.pending_jump, Some((to, _)) if to == header);
        if is_pending && self.arrivals[header.index()].open_loop.is_some() {
            self.settle_jump();
        } else if is_pending || !self.arrivals[header.index()].edges.is_empty() {
            return true;
        }
        self.arrivals[header.index()] = Arrivals::default();
        false
    }

    /// Makes the new code go on at the copy of `block`, if anything reaches it.
    pub(super) fn enter(&mut self, block: Block) -> bool {
        if let Some(end) = self.flat_until {
            let edges = std::mem::take(&mut self.arrivals[block.index()].flat);
            match self.join_flat(block, edges) {
                Some(edge) if block < end => {
                    self.define_phis(block, &edge.args);
                    self.path = edge.path;
                    return true;
                }
                None if block < end => return false,
                Some(edge) => self.pending_jump = Some((block, edge)),
                None => self.new.discard(),
            }
            (self.flat_until, self.path) = (None, Path::new());
        }
        let is_alone = self.arrivals[block.index()].edges.is_empty();
        let args = match self.pending_jump.take_if(|(to, _)| *to == block && is_alone) {
            Some((_, edge)) => edge.args,
            None if is_alone => return false,
            None => self.join_by_phis(block),
        };
        let arrivals = &mut self.arrivals[block.index()];
        arrivals.copies += 1;
        let is_unrolled = self.plan.trips[block.index()].is_some_and(|trips| arrivals.copies <= trips + 1);
        if self.old[block].latch.is_some() && !is_unrolled && self.plan.liveness.bypass[block.index()].is_none() {
            self.open_loop(block, &args);
        } else {
            self.define_phis(block, &args);
        }
        true
    }

    fn join_by_phis(&mut self, block: Block) -> Args {
        self.settle_jump();
        let arrivals = &mut self.arrivals[block.index()];
        let mut edges = std::mem::take(&mut arrivals.edges);
        arrivals.block.take().into_iter().for_each(|target| _ = self.new.enter(target));
        if let [edge] = &mut edges[..] {
            self.state.restore(edge.state);
            return std::mem::take(&mut edge.args);
        }
        self.join(block, &edges, |new, values| {
            let mut defined = values.iter().copied().filter(|&value| new.inst(value).op != Op::Undefined);
            match defined.next() {
                None => values[0],
                Some(first) if defined.all(|other| other == first) && new.is_available(first) => first,
                Some(first) => new.phi(values, new.width(first)),
            }
        })
    }

    /// Combines what the edges carry: sets the variables, and gives the values of the block's phis.
    pub(super) fn join(
        &mut self,
        block: Block,
        edges: &[Edge],
        combine: impl Fn(&mut Builder, &[Value]) -> Value,
    ) -> Args {
        let states: SmallVec<[Snapshot; 4]> = edges.iter().map(|edge| edge.state).collect();
        let (ancestor, mut variables) =
            self.state.differences(&states, |variable| self.variables.may_be_live(variable, block));
        self.phi_budget = self.phi_budget.and_then(|budget| budget.checked_sub(variables.len() * states.len()));
        if self.phi_budget.is_none() {
            // The rebuild is given up at the end of this block.
            variables.clear();
        }
        let table = self.state.tabulate(&states, &variables);
        self.state.restore(ancestor);
        for (column, &variable) in variables.iter().enumerate() {
            let width = self.variables.width(variable);
            let held = table[column..].iter().step_by(variables.len());
            let values: Args = held.map(|&value| self.or_undefined(value, width)).collect();
            let combined = combine(&mut self.new, &values);
            self.state.set(variable, combined);
        }
        let columns = 0..edges[0].args.len();
        columns
            .map(|column| combine(&mut self.new, &edges.iter().map(|edge| edge.args[column]).collect::<Args>()))
            .collect()
    }

    fn define_phis(&mut self, block: Block, args: &[Value]) {
        self.live_phis(block).into_iter().zip(args).for_each(|(phi, &value)| self.define(phi, value));
    }

    fn open_loop(&mut self, block: Block, args: &[Value]) {
        let header = self.new.new_block();
        self.new.hint_loop(header, self.old[block].unroll);
        self.new.jump(header);
        self.new.enter(header);
        self.new.forget_memory();
        let mut phis = Vec::new();
        for (old, &initial) in self.live_phis(block).into_iter().zip(args) {
            let phi = self.new.open_phi(initial);
            self.define(old, if self.old.args(old).last() == Some(&old) { initial } else { phi });
            phis.push(phi);
        }
        for &variable in &self.variables.carried[block.index()] {
            let initial = self.read(variable);
            let phi = self.new.open_phi(initial);
            self.state.set(variable, phi);
            phis.push(phi);
        }
        self.arrivals[block.index()].open_loop = Some((header, phis));
    }

    pub(super) fn terminate(&mut self, block: Block) {
        if let Some(end) = self.plan.liveness.bypass[block.index()] {
            return self.go(end, |this, path| Edge { state: this.state.take(), args: Args::new(), path });
        }
        match self.old[block].terminator {
            Terminator::Jump(to) => self.go(to, |this, path| this.edge(block, to, path)),
            Terminator::Branch(test, targets) => self.branch(block, test, targets),
            Terminator::Discard if self.flat_until.is_some() => {
                let is_killed = self.takes(&self.path.clone());
                self.new.unary(Op::Demote, is_killed);
            }
            Terminator::Discard => self.new.discard(),
            Terminator::Return => {
                for &(output, value) in &self.old.outputs {
                    let value = self.lookup(value);
                    self.new.output(output, value);
                }
            }
        }
    }

    /// A jump is held back, in case its target has no other way in and can go on in the same block.
    fn go(&mut self, to: Block, edge: impl FnOnce(&mut Self, Path) -> Edge) {
        let edge = edge(self, self.path.clone());
        match self.flat_until {
            Some(_) => self.arrivals[to.index()].flat.push(edge),
            None => self.pending_jump = Some((to, edge)),
        }
    }

    fn branch(&mut self, block: Block, test: Test, targets: [Block; 2]) {
        let test = match test.map(|value| self.lookup(value)) {
            Test::Each(condition) => Test::Each(self.new.settled(condition)),
            other => other,
        };
        let condition = test.value().map(|value| self.new.inst(value));
        if let Some(known) = condition.filter(|inst| matches!(inst.op, Op::Const | Op::Undefined)) {
            let to = targets[usize::from(known.imm == 0)];
            return self.go(to, |this, path| this.edge(block, to, path));
        }
        if self.plan.flattens[block.index()] {
            self.flat_until.get_or_insert(self.plan.liveness.regions[block.index()].end);
        }
        if let (Some(_), Test::Each(condition)) = (self.flat_until, test) {
            for (to, outcome) in targets.into_iter().zip([true, false]) {
                self.go(to, |this, mut path| {
                    path.push((condition, outcome));
                    this.edge(block, to, path)
                });
            }
            return;
        }
        let [if_true, if_false] = targets.map(|to| {
            let edge = self.edge(block, to, Path::new());
            self.arrive(to, edge)
        });
        self.new.branch_on(test, if_true, if_false);
    }
}
