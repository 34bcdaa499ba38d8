//! Finds the modules that a path leads to, through imports, re-exports and globs.

use crate::modules::{Crate, Segments};

/// What a name stands for.
#[derive(Clone, PartialEq)]
pub enum Target {
    Module(Segments),
    /// An item of that module.
    ItemOf(Segments),
}

impl Target {
    pub fn module(&self) -> &Segments {
        let (Self::Module(module) | Self::ItemOf(module)) = self;
        module
    }
}

pub struct Resolver<'a> {
    all: &'a Crate,
    /// The look-ups that are under way. Globs may lead in circles.
    open: Vec<(Segments, String)>,
}

impl<'a> Resolver<'a> {
    pub fn new(all: &'a Crate) -> Self {
        Self { all, open: Vec::new() }
    }

    /// What `path` stands for in `module`. That may be a module and an item of one name, or nothing in this crate.
    pub fn resolve(&mut self, module: &[String], path: &[String]) -> Vec<Target> {
        let Some((name, rest)) = path.split_first() else { return vec![Target::Module(module.to_vec())] };
        let found = match name.as_str() {
            "crate" => vec![Target::Module(Segments::new())],
            "self" => vec![Target::Module(module.to_vec())],
            "super" => vec![Target::Module(module[..module.len().saturating_sub(1)].to_vec())],
            _ => self.look_up(module, name),
        };
        let inner = found.iter().find(|target| matches!(target, Target::Module(_)));
        let Some(inner) = inner.filter(|_| !rest.is_empty()) else { return found };
        let deeper = self.resolve(inner.module(), rest);
        // A name that is not found there was made by a macro, or comes from another crate.
        if deeper.is_empty() { vec![Target::ItemOf(inner.module().clone())] } else { deeper }
    }

    fn look_up(&mut self, module: &[String], name: &str) -> Vec<Target> {
        let look_up = (module.to_vec(), name.to_owned());
        if self.open.contains(&look_up) {
            return Vec::new();
        }
        self.open.push(look_up);
        let found = self.named(module, name).unwrap_or_else(|| self.globbed(module, name));
        self.open.pop();
        found
    }

    /// `None` if the module neither defines the name nor imports it by name.
    fn named(&mut self, module: &[String], name: &str) -> Option<Vec<Target>> {
        let scope = &self.all.modules[module];
        let child = [module, &[name.to_owned()]].concat();
        let mut found = Vec::new();
        if self.all.modules.contains_key(&child) {
            found.push(Target::Module(child));
        }
        if scope.items.contains(name) {
            found.push(Target::ItemOf(module.to_vec()));
        }
        let mut is_imported = false;
        for (_, path) in scope.imports.iter().filter(|(imported, _)| imported == name) {
            is_imported = true;
            match (&path[..], found.first()) {
                // `use name::name`, where the first is the child.
                ([first, rest @ ..], Some(Target::Module(child))) if first == name => {
                    found.extend(self.resolve(&child.clone(), rest));
                }
                _ => found.extend(self.resolve(module, path)),
            }
        }
        (is_imported || !found.is_empty()).then_some(found)
    }

    fn globbed(&mut self, module: &[String], name: &str) -> Vec<Target> {
        let mut found = Vec::new();
        for glob in &self.all.modules[module].globs {
            for target in self.resolve(module, glob) {
                if let Target::Module(exporter) = target {
                    found.extend(self.look_up(&exporter, name));
                }
            }
        }
        found
    }
}
