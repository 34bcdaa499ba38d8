//! The shape of the sources: the driver's layers keep their order, and no crate has a cycle among its modules.
//!
//! A module and its own descendants may use each other. Siblings, each with all that is under it, must not form a cycle.

mod graph;
mod modules;
mod resolve;

use graph::Graph;
use modules::Crate;
use std::fs;
use std::path::{Path, PathBuf};

/// Each layer of the driver uses only those before it.
const LAYERS: [&str; 8] = ["icd", "device", "resource", "pipeline", "command", "queue", "wsi", "entry"];

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The root file of each library and command.
fn crate_roots() -> Vec<PathBuf> {
    let members = fs::read_dir(workspace().join("crates")).unwrap().map(|entry| entry.unwrap().path());
    let packages = members.chain([workspace().to_owned()]);
    let candidates = packages.flat_map(|package| ["src/lib.rs", "src/main.rs"].map(|root| package.join(root)));
    candidates.filter(|root| root.exists()).collect()
}

/// The uses that lie on a cycle, in a crate of one file.
fn cycles_in(source: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("lib.rs");
    fs::write(&root, source).unwrap();
    Graph::of(&Crate::read(&root)).on_cycles().map(|edge| format!("{} -> {}", edge.from, edge.to)).collect()
}

#[test]
fn each_layer_of_the_driver_uses_only_those_before_it() {
    let driver = Crate::read(&workspace().join("src/lib.rs"));
    let mut layers = LAYERS.to_vec();
    layers.sort_unstable();
    assert_eq!(driver.top_level_modules(), layers, "each module of src/ is a layer");

    let rank = |module: &str| LAYERS.iter().position(|&layer| layer == module);
    let graph = Graph::of(&driver);
    assert!(graph.edges().any(|edge| edge.from == "queue" && edge.to == "command"), "a known use was not seen");
    let upwards: Vec<String> =
        graph.edges().filter(|edge| rank(edge.to) > rank(edge.from)).map(|edge| edge.to_string()).collect();
    assert!(upwards.is_empty(), "a layer uses a later one:\n{}", upwards.join("\n"));
}

#[test]
fn no_crate_has_a_cycle_among_its_modules() {
    let mut found = Vec::new();
    for root in crate_roots() {
        let graph = Graph::of(&Crate::read(&root));
        let name = root.strip_prefix(workspace()).unwrap().display();
        found.extend(graph.on_cycles().map(|edge| format!("{name}: {edge}")));
    }
    assert!(found.is_empty(), "these uses lie on cycles:\n{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_however_the_use_is_written() {
    let ways = [
        ("a use tree", "use crate::{b::{self as other, B}};"),
        ("a glob", "use super::b::*;"),
        ("an inline path", "fn f() { crate::b::B::new(); }"),
        ("a path from an imported parent", "use crate as root; fn f(_: root::b::B) {}"),
        ("a path in a macro's arguments", "fn f() { assert!(super::b::B::new()); }"),
        ("a re-export of the parent's", "use crate::Renamed;"),
        ("a glob re-export of the parent's", "fn f(_: crate::Deep) {}"),
        ("a name from a glob of the parent", "use super::*; fn f(_: Renamed) {}"),
        ("a macro", "fn f() { made_in_b!(); }"),
        ("a descendant's use", "mod inner { use super::super::b::B; }"),
    ];
    for (way, text) in ways {
        let source = format!(
            "pub use b::B as Renamed;
             pub use b::inner::*;
             #[macro_use]
             mod b {{
                 pub struct B(crate::a::A);
                 pub mod inner {{ pub struct Deep; }}
                 macro_rules! made_in_b {{ () => {{}} }}
             }}
             mod a {{ pub struct A; {text} }}"
        );
        assert_eq!(cycles_in(&source), ["a -> b", "b -> a"], "{way}");
        assert_eq!(cycles_in(&source.replace("crate::a::A", "")), [""; 0], "{way}, in one direction");
    }
}

#[test]
fn a_long_cycle_is_found_at_any_depth() {
    let source = "mod outer {
        mod a { use super::{b::B, d::D}; pub struct A; }
        mod b { use super::c::C; pub struct B; }
        mod c { use super::a::A; pub struct C; }
        mod d { pub struct D; }
    }";
    assert_eq!(cycles_in(source), ["outer::a -> outer::b", "outer::b -> outer::c", "outer::c -> outer::a"]);
}

#[test]
fn a_parent_a_test_and_a_local_name_make_no_cycle() {
    let source = "
        use b::{B, value};
        pub struct Shared(a::A, B);
        mod a {
            use super::*;
            pub struct A(Shared);
            fn f(value: u32) -> u32 { let b = value; b }
            #[cfg(test)]
            mod tests { use crate::b::B; }
        }
        mod b { pub struct B(crate::a::A); pub fn value() {} }";
    assert_eq!(cycles_in(source), [""; 0]);
}
