//! The value of every variable at one place in the program, with cheap ways back to other places.

use crate::ir::Value;
use std::ops::Range;

/// A state of all variables. States form a tree, in which each holds only what differs from its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot(u32);

struct Node {
    parent: Snapshot,
    depth: u32,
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
    is_touched: Vec<bool>,
}

impl Snapshots {
    pub fn new(variables: usize) -> Self {
        Self {
            values: vec![None; variables],
            changes: Vec::new(),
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

    pub fn take(&mut self) -> Snapshot {
        if self.sealed < self.changes.len() {
            let depth = self.node(self.current).depth + 1;
            self.nodes.push(Node { parent: self.current, depth, changes: self.sealed..self.changes.len() });
            (self.current, self.sealed) = (Snapshot(self.nodes.len() as u32 - 1), self.changes.len());
        }
        self.current
    }

    pub fn restore(&mut self, target: Snapshot) {
        self.travel(target, |_| {});
    }

    /// The latest state that all of `states` come from, and each wanted variable in which they may differ.
    pub fn differences(&mut self, states: &[Snapshot], is_wanted: impl Fn(u32) -> bool) -> (Snapshot, Vec<u32>) {
        self.restore(states[0]);
        let (mut variables, mut ancestor) = (Vec::new(), states[0]);
        let mut is_touched = std::mem::take(&mut self.is_touched);
        for &state in &states[1..] {
            let turn = self.travel(state, |variable| {
                if is_wanted(variable) && !std::mem::replace(&mut is_touched[variable as usize], true) {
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
        for &state in states.iter().filter(|_| !variables.is_empty()) {
            self.restore(state);
            table.extend(variables.iter().map(|&variable| self.get(variable)));
        }
        table
    }

    fn node(&self, state: Snapshot) -> &Node {
        &self.nodes[state.0 as usize]
    }

    /// Gives the highest state on the way.
    fn travel(&mut self, target: Snapshot, mut touch: impl FnMut(u32)) -> Snapshot {
        let (mut up, mut down) = (self.take(), target);
        let mut descent: smallvec::SmallVec<[Snapshot; 8]> = smallvec::SmallVec::new();
        while up != down {
            if self.node(up).depth >= self.node(down).depth {
                for change in self.changes[self.nodes[up.0 as usize].changes.clone()].iter().rev() {
                    self.values[change.variable as usize] = change.old;
                    touch(change.variable);
                }
                up = self.node(up).parent;
            } else {
                descent.push(down);
                down = self.node(down).parent;
            }
        }
        for state in descent.into_iter().rev() {
            for change in &self.changes[self.nodes[state.0 as usize].changes.clone()] {
                self.values[change.variable as usize] = change.new;
                touch(change.variable);
            }
        }
        self.current = target;
        up
    }
}
