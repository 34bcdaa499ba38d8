//! Reads a crate's modules: the names that each has in scope, and the paths that it mentions. Tests are left out.

use proc_macro2::{Spacing, TokenStream, TokenTree};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Item, ItemMod, UseTree};

/// The segments of a path. For a module, they start at the crate's root.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// Its own items, without its child modules.
    pub items: BTreeSet<String>,
    pub macros: BTreeSet<String>,
    /// Each name that a `use` brings in, with its path.
    pub imports: Vec<(String, Segments)>,
    /// The paths before each `::*`.
    pub globs: Vec<Segments>,
    /// The paths in its code.
    pub mentions: BTreeSet<Segments>,
    pub called_macros: BTreeSet<String>,
    /// The names of its variables, which hide items.
    pub variables: BTreeSet<String>,
}

#[derive(Default)]
pub struct Crate {
    pub modules: BTreeMap<Segments, Module>,
}

fn parse(file: &Path) -> Vec<Item> {
    let text = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display())).items
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.filter_map(|attribute| attribute.parse_args::<Ident>().ok()).any(|condition| condition == "test")
}

impl Crate {
    pub fn read(root: &Path) -> Self {
        let mut all = Self::default();
        all.add(Segments::new(), root.parent().unwrap(), &parse(root));
        all
    }

    pub fn top_level_modules(&self) -> Vec<&str> {
        self.modules.keys().filter(|path| path.len() == 1).map(|path| path[0].as_str()).collect()
    }

    /// `folder` holds the files of the module's children.
    fn add(&mut self, path: Segments, folder: &Path, items: &[Item]) {
        let mut module = Module::default();
        for item in items {
            match item {
                Item::Mod(child) if is_for_tests(&child.attrs) => {}
                Item::Mod(child) => self.add_child(&path, folder, child),
                _ => module.add_item(item),
            }
        }
        self.modules.insert(path, module);
    }

    fn add_child(&mut self, parent: &[String], parent_folder: &Path, child: &ItemMod) {
        let name = child.ident.to_string();
        let folder = parent_folder.join(&name);
        let path = [parent, &[name]].concat();
        match &child.content {
            Some((_, items)) => self.add(path, &folder, items),
            None if folder.join("mod.rs").exists() => self.add(path, &folder, &parse(&folder.join("mod.rs"))),
            None => self.add(path, &folder, &parse(&folder.with_extension("rs"))),
        }
    }
}

impl Module {
    fn add_item(&mut self, item: &Item) {
        let name = match item {
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Macro(item) => item.ident.as_ref(),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            Item::Union(item) => Some(&item.ident),
            _ => None,
        };
        self.items.extend(name.map(Ident::to_string));
        self.visit_item(item);
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |name: &Ident| match name == "self" && !prefix.is_empty() {
            true => prefix.to_vec(),
            false => [prefix, &[name.to_string()]].concat(),
        };
        match tree {
            UseTree::Path(step) => self.add_use(&extended(&step.ident), &step.tree),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            UseTree::Glob(_) => self.globs.push(prefix.to_vec()),
            UseTree::Rename(leaf) => self.imports.push((leaf.rename.to_string(), extended(&leaf.ident))),
            UseTree::Name(leaf) => {
                let path = extended(&leaf.ident);
                self.imports.push((path.last().unwrap().clone(), path));
            }
        }
    }

    /// A macro's input has no known grammar, so each run of names with `::` between them counts as a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            rest = after;
            match (first, after) {
                (TokenTree::Group(group), _) => self.add_tokens(group.stream()),
                // A field or a method.
                (TokenTree::Punct(dot), [TokenTree::Ident(_), after @ ..]) if dot.as_char() == '.' => rest = after,
                (TokenTree::Ident(start), _) => {
                    let mut path = vec![start.to_string()];
                    while let [TokenTree::Punct(colon), TokenTree::Punct(_), TokenTree::Ident(name), after @ ..] = rest
                        && colon.as_char() == ':'
                        && colon.spacing() == Spacing::Joint
                    {
                        path.push(name.to_string());
                        rest = after;
                    }
                    if matches!(rest, [TokenTree::Punct(bang), TokenTree::Group(_), ..] if bang.as_char() == '!') {
                        self.called_macros.insert(path.join("::"));
                    }
                    self.mentions.insert(path);
                }
                _ => {}
            }
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.add_use(&[], &item.tree);
        }
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        self.macros.extend(item.ident.as_ref().map(Ident::to_string));
        visit::visit_item_macro(self, item);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.called_macros.extend(call.path.get_ident().map(Ident::to_string));
        self.add_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let name = pattern.ident.to_string();
        if name.starts_with(char::is_uppercase) {
            // A constant or a unit structure.
            self.mentions.insert(vec![name]);
        } else {
            self.variables.insert(name);
        }
        visit::visit_pat_ident(self, pattern);
    }

    /// `pub(in path)` uses nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
