//! How reports weigh loops.

use crate::{Desk, assert_has, kernel, stage};
use serde_json::{Value, json};

/// One texture read, which a report counts once for each trip around it.
const READ: &str = "data[at] += textureLod(image, vec2(data[at]), 0.0).x;";

fn weighted(loops: &str, options: &[&str]) -> Value {
    let declarations = "layout(binding = 1) uniform sampler2D image;
                        layout(constant_id = 3) const int TRIPS = 70;
                        layout(push_constant) uniform Given { int given; };";
    let source = kernel(declarations, &loops.replace("READ", READ));
    stage(&Desk::new().write("k.comp", source).report(&[&["k.comp"], options].concat()), "CS")["weighted"].clone()
}

#[track_caller]
fn assert_reads(loops: &str, options: &[&str], reads: u64) {
    let found = weighted(loops, options);
    assert_eq!((&found["texture_reads"], &found["uncounted_loops"]), (&json!(reads), &json!(0)), "{loops}");
}

#[test]
fn a_loop_counts_for_each_trip() {
    let loops = [
        ("for (int i = 0; i < 100; i++) READ", 100),
        ("for (int i = 0; i <= 1000000; i += 4) READ", 250_001),
        ("for (uint i = 5000; i != 0; i--) READ", 5000),
        ("int i = 0; do { READ } while (++i < 300);", 300),
        ("int i = 0; while (true) { READ if (++i == 90) break; READ }", 179),
        ("for (float t = 0.0; t < 100.0; t += 0.125) READ", 800),
        ("for (int x = given - 40; x <= given + 40; x++) READ", 81),
    ];
    for (source, reads) in loops {
        assert_reads(source, &[], reads);
    }
    assert_reads("for (uint i = 1024; i > 0; i >>= 1) READ", &["--no-optimize"], 11);
}

#[test]
fn nested_loops_multiply() {
    assert_reads("for (int y = 0; y < 600; y++) for (int x = 0; x < 50; x++) READ", &[], 30_000);
    assert_reads("for (int y = 0; y < 20; y++) for (int x = 0; x < 10 * y; x++) READ", &[], 1900);
    assert_reads("for (int y = 0; y < 40; y++) READ for (int x = 0; x < 50; x++) READ", &[], 90);
    // A long outer loop is only sampled.
    let triangle = weighted("for (int y = 0; y < 1000; y++) for (int x = y; x < 1000; x++) READ", &[]);
    assert!(triangle["texture_reads"].as_u64().unwrap().abs_diff(500_500) < 5000, "{triangle}");
}

#[test]
fn a_specialisation_constant_bounds_a_loop() {
    let square = "for (int y = 0; y < TRIPS; y++) for (int x = 0; x < 2 * TRIPS; x++) READ";
    assert_reads(square, &[], 9800);
    assert_reads(square, &["--spec", "TRIPS=400"], 320_000);
}

#[test]
fn a_loop_that_may_end_early_counts_at_its_longest() {
    assert_reads("for (int i = 0; i < 200 && data[i] > 0.0; i++) READ", &[], 200);
    assert_reads("for (int i = 0; i < 200 && i < given; i++) READ", &[], 200);
    assert_reads("for (int i = 0; i < min(given, 64); i++) READ", &[], 64);
    assert_reads("for (uint i = gl_LocalInvocationIndex; i < 8192; i += 128) READ", &[], 64);
    assert_reads("for (int i = 0; i < 200; i++) if (data[i] > 0.0) { READ break; }", &[], 1);
}

#[test]
fn a_loop_of_unknown_length_counts_once_and_says_so() {
    let loops = "for (int y = given; y > 0; y--) for (int x = 0; x < 50; x++) READ";
    let found = weighted(loops, &[]);
    assert_eq!((&found["texture_reads"], &found["uncounted_loops"]), (&json!(50), &json!(1)));

    let desk = Desk::new();
    desk.write("k.comp", kernel("", "for (uint i = 0; i < at; i++) data[i] += 1.0;"));
    assert_has(&desk.neep(&["compile", "k.comp"]).ok(), &["1 loop of unknown length"]);
    let report = desk.report(&["k.comp"]);
    assert_eq!(stage(&report, "CS")["weighted"]["slots"], stage(&report, "CS")["slots"]["total"]);
}
