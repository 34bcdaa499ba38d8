//! What `neep compile` reports.

use crate::{Desk, assert_has, example, kernel, stage};
use serde_json::{Value, json};

/// A kernel that holds `count` vectors at once.
pub fn crowded(count: u32) -> String {
    let each = |line: fn(u32) -> String| (0..count).map(line).collect::<String>();
    let load = each(|at| format!("vec4 v{at} = wide[at + {at}];\n"));
    let mix = each(|at| format!("v{at} = v{at} * data[round] + 1.0;\n"));
    let store = each(|at| format!("wide[at + {at}] = v{at};\n"));
    let body = format!("{load}for (int round = 0; round < int(data[0]); round++) {{\n{mix}}}\n{store}");
    kernel("layout(binding = 1) buffer Wide { vec4 wide[]; };", &body)
}

fn compute(source: &str) -> Value {
    stage(&Desk::new().write("k.comp", source).report(&["k.comp"]), "CS").clone()
}

fn advice<'a>(shader: &'a Value, topic: &str) -> Option<&'a str> {
    shader["advice"].as_array().unwrap().iter().find(|advice| advice["topic"] == topic)?["text"].as_str()
}

#[test]
fn files_in_any_order_are_one_linked_pipeline() {
    let desk = Desk::with_examples();
    let out = desk.neep(&["compile", "lit.frag.spv", "lit.vert.spv", "--ir"]).ok();
    let headings: Vec<&str> = out.lines().filter_map(|line| line.strip_prefix("== ")?.split("  ").next()).collect();
    assert_eq!(headings, ["VS", "FS", "Binning VS"]);
    assert!(out.len() > desk.neep(&["compile", "lit.frag.spv", "lit.vert.spv"]).ok().len() + 500);
}

#[test]
fn the_figures_agree_with_each_other() {
    let shader = compute(&kernel("", "if (data[at] > 0.0) { for (int n = 0; n < at; n++) data[n] = sqrt(data[n]); }"));
    let figure = |name: &str| shader[name].as_u64().unwrap();
    let slots = shader["slots"].as_object().unwrap();
    let total = slots["total"].as_u64().unwrap();
    assert_eq!(slots.values().map(|count| count.as_u64().unwrap()).sum::<u64>(), 2 * total);
    assert!(figure("shortest_path") < figure("longest_path") && figure("longest_path") <= total);
    assert!((1..=4 * figure("registers")).contains(&figure("peak_live")));
    assert_eq!((figure("loops"), &slots["special"]), (1, &json!(1)));
}

#[test]
fn state_shows_in_the_key_and_changes_the_code() {
    let desk = Desk::with_examples();
    let files = ["lit.vert.spv", "lit.frag.spv"];
    let with = |options: &[&str]| desk.report(&[&files, options].concat());
    let (plain, per_sample) = (with(&[]), with(&["--per-sample"]));
    assert_eq!(stage(&plain, "FS")["key"], json!({}));
    assert_eq!(stage(&per_sample, "FS")["key"], json!({"per_sample": true}));
    assert_eq!(stage(&per_sample, "VS"), stage(&plain, "VS"));
    assert_ne!(stage(&per_sample, "FS")["assembly"], stage(&plain, "FS")["assembly"]);
    let key = json!({"view_mask": 5, "robust": true, "unoptimized": true});
    assert_eq!(stage(&with(&["--view-mask", "0b101", "--robust", "--no-optimize"]), "VS")["key"], key);
    assert_eq!(stage(&desk.report(&["collatz.comp.spv", "--wave-size", "64"]), "CS")["wave_size"], 64);
    assert_eq!(with(&["--gpu", "a630"])["pipelines"][0]["gpu"], "a630");
}

#[test]
fn a_geometry_shader_keys_the_vertex_shader() {
    let desk = Desk::with_examples();
    let geometry = "#version 450\nlayout(points) in; layout(points, max_vertices = 1) out;
                    void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }";
    let out = desk.write("g.geom", geometry).neep(&["compile", "--asm", "lit.vert.spv", "g.geom"]).ok();
    assert_has(out.split("== GS").next().unwrap(), &["has_gs", "chsh"]);
}

#[test]
fn advice_says_how_many_registers_fewer_gain_waves() {
    let shader = compute(&crowded(14));
    let [registers, waves, wave_size] = ["registers", "waves", "wave_size"].map(|name| shader[name].as_u64().unwrap());
    // An a660 has 64 vec4 for each lane of a pair of 64-fiber waves.
    let enough = 64 / (wave_size / 64) / (waves / 2 + 1);
    assert_eq!(shader["waves_limited_by"], "registers");
    let expected = [&format!("With {} register", registers - enough)[..], &format!("({enough} vec4)"), "(k.comp:"];
    assert_has(advice(&shader, "registers").unwrap(), &expected);
    assert_eq!(advice(&shader, "spills"), None);
}

#[test]
fn advice_follows_the_figures() {
    let spilling = compute(&crowded(56));
    assert!(spilling["spills"].as_u64().unwrap() > 0 && advice(&spilling, "spills").is_some());

    let shared =
        compute(&kernel("shared float tile[4200];", "tile[at] = data[at]; barrier(); data[at] = tile[at + 1];"));
    assert_eq!(shared["waves_limited_by"], "shared_memory");
    assert_has(advice(&shared, "shared_memory").unwrap(), &["416 bytes fewer", "16 KiB"]);

    let array = "float table[600]; for (uint n = 0; n < at; n++) table[n] = data[n]; data[at] = table[at / 2];";
    assert!(advice(&compute(&kernel("", array)), "private_memory").is_some());
    let small = kernel("", "data[at] = 1.0;");
    assert_has(advice(&compute(&small.replace("128", "16")), "workgroup_size").unwrap(), &["25%"]);
    assert_eq!(compute(&small)["advice"], json!([]));
}

#[test]
fn a_folder_goes_on_past_bad_files() {
    let desk = Desk::new();
    desk.write("all/a/lit.vert.spv", example("lit.vert.spv")).write("all/a/lit.frag.spv", example("lit.frag.spv"));
    desk.write("all/b.spv", "junk").write("all/header.glsl", "float f();").write("all/notes.txt", "hello");
    desk.write("all/z.comp", crowded(14));
    let rows = |options: &[&str]| {
        let out = desk.neep(&[&["compile", "all"], options].concat()).fails(&["all/b.spv"]);
        assert_has(&out, &["4 shaders in 2 pipelines, 1 failure"]);
        out.lines().skip(1).take(4).map(|line| line.split(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(rows(&[]), ["a/lit.frag.spv", "a/lit.frag.spv", "a/lit.frag.spv", "z.comp"]);
    assert_eq!(rows(&["--sort", "slots"])[0], "z.comp");
    desk.write("none/notes.txt", "hello").neep(&["compile", "none"]).fails(&["none", "no shaders"]);
}
