//! The value of every variable at one place in the program, with cheap ways back to other places.
//!
//! To copy all variables at every edge would take time in proportion to variables times blocks. So there is one array of
//! current values, and a log of changes that is cut into the nodes of a tree. Going to another state undoes the changes
//! up to the common ancestor and redoes those down from it, which costs only as much as the two states differ.

use crate::ir::Value;
use smallvec::SmallVec;
use std::ops::Range;

/// A state of all variables. States form a tree, in which each holds only what differs from its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot(u32);

struct Node {
    parent: Snapshot,
    depth: u32,
    /// Where its differences from its parent are in the log.
    changes: Range<usize>,
}

struct Change {
    variable: u32,
    old: Option<Value>,
    new: Option<Value>,
}

pub struct Snapshots {
    values: Vec<Option<Value>>,
    changes: Vec<Change>,
    nodes: Vec<Node>,
    /// `values` is this state, and the changes from `sealed` on.
    current: Snapshot,
    sealed: usize,
    /// Scratch space for [`Snapshots::differences`], and all false outside it.
    is_touched: Vec<bool>,
}

impl Snapshots {
    pub fn new(variables: usize) -> Self {
        Self {
            values: vec![None; variables],
            changes: Vec::with_capacity(variables),
            nodes: vec![Node { parent: Snapshot(0), depth: 0, changes: 0..0 }],
            current: Snapshot(0),
            sealed: 0,
            is_touched: vec![false; variables],
        }
    }

    pub fn get(&self, variable: u32) -> Option<Value> {
        self.values[variable as usize]
    }

    pub fn set(&mut self, variable: u32, value: Value) {
        let old = self.values[variable as usize].replace(value);
        if old != Some(value) {
            self.changes.push(Change { variable, old, new: Some(value) });
        }
    }

    /// A name for the current state.
    pub fn take(&mut self) -> Snapshot {
        if self.sealed < self.changes.len() {
            let depth = self.node(self.current).depth + 1;
            self.nodes.push(Node { parent: self.current, depth, changes: self.sealed..self.changes.len() });
            self.current = Snapshot(self.nodes.len() as u32 - 1);
            self.sealed = self.changes.len();
        }
        self.current
    }

    pub fn restore(&mut self, target: Snapshot) {
        self.travel(target, |_| {});
    }

    /// The latest state that all of `states` come from, and each wanted variable in which they may differ.
    pub fn differences(&mut self, states: &[Snapshot], is_wanted: impl Fn(u32) -> bool) -> (Snapshot, Vec<u32>) {
        self.restore(states[0]);
        let mut variables = Vec::new();
        let mut ancestor = states[0];
        let mut is_touched = std::mem::take(&mut self.is_touched);
        for &state in &states[1..] {
            let turn = self.travel(state, |variable| {
                if is_wanted(variable) && !is_touched[variable as usize] {
                    is_touched[variable as usize] = true;
                    variables.push(variable);
                }
            });
            ancestor = std::cmp::min_by_key(ancestor, turn, |&state| self.node(state).depth);
        }
        variables.iter().for_each(|&variable| is_touched[variable as usize] = false);
        self.is_touched = is_touched;
        variables.sort_unstable();
        (ancestor, variables)
    }

    /// The values of `variables`, in a row for each state.
    pub fn tabulate(&mut self, states: &[Snapshot], variables: &[u32]) -> Vec<Option<Value>> {
        let mut table = Vec::with_capacity(variables.len() * states.len());
        if variables.is_empty() {
            return table;
        }
        for &state in states {
            self.restore(state);
            table.extend(variables.iter().map(|&variable| self.get(variable)));
        }
        table
    }

    fn node(&self, state: Snapshot) -> &Node {
        &self.nodes[state.0 as usize]
    }

    /// Makes `target` the current state, and tells `touch` each variable that changes on the way. Gives the common
    /// ancestor at which the way turns.
    fn travel(&mut self, target: Snapshot, mut touch: impl FnMut(u32)) -> Snapshot {
        let mut from_here = self.take();
        let mut from_target = target;
        let mut descent: SmallVec<[Snapshot; 8]> = SmallVec::new();
        while from_here != from_target {
            if self.node(from_here).depth >= self.node(from_target).depth {
                self.undo(from_here, &mut touch);
                from_here = self.node(from_here).parent;
            } else {
                descent.push(from_target);
                from_target = self.node(from_target).parent;
            }
        }
        for state in descent.into_iter().rev() {
            self.redo(state, &mut touch);
        }
        self.current = target;
        from_here
    }

    fn undo(&mut self, state: Snapshot, touch: &mut impl FnMut(u32)) {
        for change in self.changes[self.node(state).changes.clone()].iter().rev() {
            debug_assert_eq!(self.values[change.variable as usize], change.new);
            self.values[change.variable as usize] = change.old;
            touch(change.variable);
        }
    }

    fn redo(&mut self, state: Snapshot, touch: &mut impl FnMut(u32)) {
        for change in &self.changes[self.node(state).changes.clone()] {
            debug_assert_eq!(self.values[change.variable as usize], change.old);
            self.values[change.variable as usize] = change.new;
            touch(change.variable);
        }
    }
}
