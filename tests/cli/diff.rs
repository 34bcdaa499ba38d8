//! `neep diff`.

use crate::compile::crowded;
use crate::{Desk, assert_has, example, stage};

#[test]
fn two_shaders_are_compared_and_gated() {
    let desk = Desk::new();
    desk.write("small.comp", crowded(4)).write("large.comp", crowded(14));
    let [small, large] =
        ["small.comp", "large.comp"].map(|file| stage(&desk.report(&[file]), "CS")["slots"]["total"].clone());
    let out = desk.neep(&["diff", "small.comp", "large.comp"]).ok();
    let row: Vec<&str> = out.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..5], ["large.comp", "CS", "slots", &small.to_string(), &large.to_string()]);

    desk.neep(&["diff", "small.comp", "large.comp", "--threshold", "5%"]).fails(&["slots went", "fibers went"]);
    desk.neep(&["diff", "large.comp", "small.comp", "--threshold", "0"]).ok();
    desk.neep(&["diff", "small.comp", "large.comp", "--threshold", "5", "--metric", "spills"]).ok();
    desk.neep(&["diff", "small.comp", "large.comp", "--threshold", "1000"]).ok();
}

#[test]
fn folders_and_saved_reports_compare_alike() {
    let desk = Desk::new();
    for (folder, size, own) in [("old", 4, "gone"), ("new", 14, "fresh")] {
        desk.write(&format!("{folder}/k.comp"), crowded(size));
        desk.write(&format!("{folder}/same.spv"), example("lit.frag.spv"));
        desk.write(&format!("{folder}/{own}.spv"), example("collatz.comp.spv"));
        let saved = desk.neep(&["compile", folder, "--json"]).ok();
        desk.write(&format!("{folder}.json"), format!("\u{feff}{}", saved.replace('\n', "\r\n")));
    }
    let out = desk.neep(&["diff", "old", "new"]).ok();
    assert_has(&out, &["removed: gone.spv CS", "added: fresh.spv CS", "2 shaders compared, 1 changed"]);
    assert_eq!(desk.neep(&["diff", "old.json", "new.json"]).ok(), out);
    assert_eq!(desk.neep(&["diff", "old.json", "new"]).ok(), out);

    desk.write("new/same.spv", "junk").neep(&["diff", "old.json", "new"]).fails(&["new/same.spv"]);
}

#[test]
fn what_cannot_be_compared_is_an_error() {
    let desk = Desk::with_examples();
    let saved = desk.neep(&["compile", "lit.frag.spv", "--json"]).ok();
    desk.write("later.json", saved.replace("\"version\": 1", "\"version\": 2")).write("other.json", "[]");
    desk.neep(&["diff", "later.json", "lit.frag.spv"]).fails(&["later.json", "version 2"]);
    desk.neep(&["diff", "other.json", "lit.frag.spv"]).fails(&["other.json", "not a report"]);
    desk.neep(&["diff", "lit.vert.spv", "lit.frag.spv"]).fails(&["no pipeline and stage in common"]);
}
