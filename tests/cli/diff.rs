//! `neep diff`.

use crate::alone::{TRACE, ray_shader};
use crate::compile::crowded;
use crate::schema::assert_valid;
use crate::{Desk, Ran, assert_has, example, kernel, stage};

const BLUR: &str = include_str!("released/blur.frag");

/// Saves a report of one file for each set of options, and compares the two.
fn gate(file: &str, source: &str, old: &[&str], new: &[&str], options: &[&str]) -> Ran {
    let desk = Desk::new();
    desk.write(file, source);
    for (name, state) in [("old.json", old), ("new.json", new)] {
        desk.write(name, desk.neep(&[&["compile", file, "--json"], state].concat()).ok());
    }
    desk.neep(&[&["diff", "old.json", "new.json", "--threshold", "5"], options].concat())
}

#[test]
fn two_shaders_are_compared_and_gated() {
    let desk = Desk::new();
    desk.write("small.comp", crowded(4)).write("large.comp", crowded(14));
    let [small, large] =
        ["small.comp", "large.comp"].map(|file| stage(&desk.report(&[file]), "CS")["slots"]["total"].clone());
    let out = desk.neep(&["diff", "small.comp", "large.comp"]).ok();
    let row: Vec<&str> = out.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..5], ["large.comp", "CS", "slots", &small.to_string(), &large.to_string()]);

    desk.neep(&["diff", "small.comp", "large.comp", "--threshold", "5%"]).fails(&["work went", "fibers went"]);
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

#[test]
fn a_loop_that_grows_too_long_to_unroll_is_a_regression() {
    let out = gate("blur.frag", BLUR, &["-DRADIUS=10"], &["-DRADIUS=60"], &[]).fails(&["work went"]);
    assert!(out.lines().any(|line| line.split_whitespace().skip(2).take(3).eq(["textures", "21", "121"])), "{out}");
    gate("blur.frag", BLUR, &["-DRADIUS=60"], &["-DRADIUS=70"], &[]).fails(&["work went"]);
    gate("blur.frag", BLUR, &["-DRADIUS=60"], &["-DRADIUS=10"], &["--metric", "work"]).ok();
}

#[test]
fn other_specialisation_values_are_compared_and_shown() {
    let source = kernel("layout(constant_id = 2) const int STEPS = 50;", "for (int n = 0; n < STEPS; n++) data[n]++;");
    let out = gate("k.comp", &source, &[], &["--spec", "2=80"], &[]).fails(&["work went"]);
    assert_has(&out, &["STEPS (id 2) = 50 by default", "STEPS (id 2) = 80"]);
    gate("k.comp", &source, &["--spec", "2=80"], &[], &[]).ok();
}

#[test]
fn more_memory_is_a_regression() {
    let private = kernel("", "float a[N]; a[at % N] = data[0]; data[at] = a[uint(data[1]) % N];");
    gate("k.comp", &private, &["-DN=512"], &["-DN=1024"], &[]).fails(&["private went from 2048 to 4096"]);
    let shared = kernel("shared float tile[N];", "tile[at] = data[at]; barrier(); data[at] = tile[at + 1];");
    gate("k.comp", &shared, &["-DN=256"], &["-DN=512"], &[]).fails(&["shared went from 1024 to 2048"]);
}

#[test]
fn more_rays_are_a_regression() {
    let body = format!("for (int n = 0; n < RAYS; n++) {TRACE}");
    let source = ray_shader("layout(location = 0) rayPayloadEXT float light;", &body);
    gate("s.rgen", &source, &["-DRAYS=2"], &["-DRAYS=100"], &[]).fails(&["calls went from 2 to 100"]);
}

#[test]
fn another_gpu_or_other_state_is_compared_only_on_request() {
    let source = kernel("", "data[at] = 1.0;");
    for state in ["--gpu a630", "--robust", "--no-optimize", "--wave-size 64", "--dispatch-base"] {
        let options: Vec<&str> = state.split(' ').collect();
        let out = gate("k.comp", &source, &options, &[], &[]).fails(&[state, "--allow-mismatch"]);
        assert_eq!(out, "");
        let out = gate("k.comp", &source, &options, &[], &["--allow-mismatch", "--metric", "spills"]).ok();
        assert_has(&out, &[state, "1 shader compared"]);
    }
}

/// The reports in `released` are as release 0.1.0 wrote them.
#[test]
fn released_reports_still_compare() {
    let desk = Desk::new();
    let saved = [
        ("unrolled.json", include_str!("released/unrolled.json")),
        ("loop.json", include_str!("released/loop.json")),
        ("profile.json", include_str!("released/profile.json")),
    ];
    for (name, text) in saved {
        assert_valid(&serde_json::from_str(text).unwrap());
        assert_has(&desk.write(name, text).neep(&["diff", name, name, "--threshold", "0"]).ok(), &["0 changed"]);
    }
    desk.write("blur.frag", BLUR);
    let against = |name: &str, radius: &str| desk.neep(&["diff", name, "blur.frag", radius, "--threshold", "50"]);
    against("unrolled.json", "-DRADIUS=10").ok();
    against("unrolled.json", "-DRADIUS=60").fails(&["work went"]);
    assert_has(&against("loop.json", "-DRADIUS=60").ok(), &["no trip counts"]);
}
