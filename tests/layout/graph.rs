//! Which modules use which of their siblings.

use crate::modules::{Crate, Module, Segments};
use crate::resolve::{Resolver, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

/// Something under the module `from` uses something under its sibling `to`.
pub struct Edge<'a> {
    pub from: &'a str,
    pub to: &'a str,
    example: &'a str,
}

impl fmt::Display for Edge<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} -> {}, as {}", self.from, self.to, self.example)
    }
}

/// An example of each edge.
#[derive(Default)]
pub struct Graph(BTreeMap<(String, String), String>);

impl Graph {
    pub fn of(all: &Crate) -> Self {
        let mut graph = Self::default();
        for (path, module) in &all.modules {
            graph.add_paths(all, path, module);
            graph.add_macros(all, path, module);
        }
        graph
    }

    fn add_paths(&mut self, all: &Crate, user: &Segments, module: &Module) {
        let mut resolver = Resolver::new(all);
        for path in module.imports.iter().map(|(_, path)| path).chain(&module.globs) {
            for target in resolver.resolve(user, path) {
                self.add(user, target.module(), &path.join("::"));
            }
        }
        let is_variable = |path: &Segments| matches!(&path[..], [name] if module.variables.contains(name));
        for path in module.mentions.iter().filter(|path| !is_variable(path)) {
            // In code, a path never ends at a module.
            for target in resolver.resolve(user, path).iter().filter(|target| matches!(target, Target::ItemOf(_))) {
                self.add(user, target.module(), &path.join("::"));
            }
        }
    }

    /// `#[macro_use]` needs no path, so a macro that only one module defines is taken to be that one's.
    fn add_macros(&mut self, all: &Crate, user: &Segments, module: &Module) {
        for name in &module.called_macros {
            let definers: Vec<_> = all.modules.iter().filter(|(_, other)| other.macros.contains(name)).collect();
            if let [(definer, _)] = definers[..] {
                self.add(user, definer, &format!("{name}!"));
            }
        }
    }

    /// Adds the edge between the two ancestors that are siblings. There is none if one module is within the other.
    fn add(&mut self, user: &[String], used: &[String], name: &str) {
        let Some(depth) = user.iter().zip(used).position(|(left, right)| left != right) else { return };
        let siblings = (user[..=depth].join("::"), used[..=depth].join("::"));
        self.0.entry(siblings).or_insert_with(|| format!("{} names {name}", user.join("::")));
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge<'_>> {
        self.0.iter().map(|((from, to), example)| Edge { from, to, example })
    }

    pub fn on_cycles(&self) -> impl Iterator<Item = Edge<'_>> {
        self.edges().filter(|edge| self.reaches(edge.to, edge.from))
    }

    fn reaches(&self, start: &str, goal: &str) -> bool {
        let mut seen = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(module) = pending.pop() {
            if seen.insert(module) {
                pending.extend(self.edges().filter(|edge| edge.from == module).map(|edge| edge.to));
            }
        }
        seen.contains(goal)
    }
}
