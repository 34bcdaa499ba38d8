//! The kinds of file that `neep compile` reads.

use crate::{Desk, NEEP, Ran, assert_has, example, kernel, stage};

const ASSEMBLY: &str = "\
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Fragment %plain \"plain\" %color
OpEntryPoint Fragment %empty \"empty\"
OpExecutionMode %plain OriginUpperLeft
OpExecutionMode %empty OriginUpperLeft
OpDecorate %color Location 0
%void = OpTypeVoid
%action = OpTypeFunction %void
%float = OpTypeFloat 32
%output = OpTypePointer Output %float
%color = OpVariable %output Output
%value = OpConstant %float 0.75
%plain = OpFunction %void None %action
%1 = OpLabel
OpStore %color %value
OpReturn
OpFunctionEnd
%empty = OpFunction %void None %action
%2 = OpLabel
OpReturn
OpFunctionEnd
";

const HLSL: &str = "\
cbuffer Scene : register(b0) { float4x4 transform; float4 tint; };
Texture2D picture : register(t0);
SamplerState filtering : register(s0);
RWStructuredBuffer<float4> seen : register(u0);
struct Corner { float4 position : SV_Position; float2 uv : TEXCOORD0; };
Corner VSMain(float4 position : POSITION, float2 uv : TEXCOORD0) {
    Corner corner = { mul(transform, position), uv };
    return corner;
}
float4 PSMain(Corner corner) : SV_Target {
    seen[0] = tint;
    return picture.Sample(filtering, corner.uv * corner.uv) * tint;
}
";

/// A text as Windows tools save it, as old Macs did, and as it is when pasted from a web page.
pub fn resaved(text: &str) -> [Vec<u8>; 5] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [marked[3..].into(), marked.into(), utf16, text.replace('\n', "\r").into(), text.replace(' ', "\u{a0}").into()]
}

#[test]
fn either_byte_order_gives_the_same_code() {
    let desk = Desk::with_examples();
    let swapped: Vec<u8> = example("lit.frag.spv").chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(desk.write("swapped", swapped).code(&["swapped"]), desk.code(&["lit.frag.spv"]));
}

#[test]
fn a_gpu_that_lacks_a_set_has_it_in_its_last() {
    let desk = Desk::new();
    let with_second_at = |place: &str| {
        let buffers =
            format!("layout(set = 4, binding = 0) buffer A {{ float a; }}; layout({place}) buffer B {{ float b; }};");
        desk.write("k.comp", kernel(&buffers, "a = data[at]; b = 2.0;")).code(&["k.comp"])
    };
    assert_eq!(with_second_at("set = 6, binding = 0"), with_second_at("set = 4, binding = 1"));
}

#[test]
fn marks_line_ends_and_odd_paths_change_nothing() {
    let desk = Desk::new();
    let glsl = kernel("#define TWICE(x) \\\n (x + x)", "data[at] = TWICE(data[at]);");
    for (extension, text, entry) in
        [("comp", &*glsl, "main"), ("spvasm", ASSEMBLY, "plain"), ("frag.hlsl", HLSL, "PSMain")]
    {
        let clean = format!("clean.{extension}");
        let odd = format!("-my shaders/it's $(a) \"b\".{extension}");
        let expected = desk.write(&clean, text).code(&["-e", entry, &clean]);
        for bytes in resaved(text) {
            assert_eq!(desk.write(&odd, bytes).code(&["-e", entry, "--", &odd]), expected, "{extension}");
        }
    }
}

#[test]
fn defines_and_includes_reach_the_source() {
    let desk = Desk::new();
    desk.write("plain.comp", kernel("", "data[at] = sqrt(data[at]) * 7.0;"));
    desk.write("src/k.comp", kernel("#include \"near.h\" // beside it", "data[at] = shape(data[at]) * SCALE;"));
    desk.write("src/near.h", &resaved("#include <far.h>\n#ifdef NEVER\n#include \"absent.h\"\n#endif\n")[1]);
    desk.write("my lib/far.h", &resaved("float shape(float x) {\n    return sqrt(x);\n}\n")[2]);
    let arguments = ["src/k.comp", "-I", "my lib", "-DSCALE=7.0", "--html", "page.html"];
    assert_eq!(desk.code(&arguments), desk.code(&["plain.comp"]));
    assert_has(&desk.read("page.html"), &["my lib/far.h", "return sqrt(x);"]);
    desk.neep(&["compile", "src/k.comp", "-I", "my lib"]).fails(&["src/k.comp:7", "SCALE"]);
    desk.neep(&["compile", "src/k.comp", "-DSCALE=7.0"]).fails(&["src/near.h:1", "far.h"]);
}

#[test]
fn one_hlsl_file_gives_a_whole_pipeline() {
    let desk = Desk::new();
    let report = desk.write("a.hlsl", HLSL).report(&["a.hlsl", "-e", "vert=VSMain", "-e", "frag=PSMain"]);
    assert_eq!(stage(&report, "VS")["entry_point"], "VSMain");
    assert_eq!(stage(&report, "FS")["slots"]["texture"], 1);
    desk.neep(&["compile", "a.hlsl"]).fails(&["a.hlsl", "--stage"]);
    desk.neep(&["compile", "a.hlsl", "--stage", "frag"]).fails(&["a.hlsl", "--entry"]);
}

#[test]
fn entry_points_of_one_stage_are_a_pipeline_each() {
    let desk = Desk::new();
    let report = desk.write("two.spvasm", ASSEMBLY).report(&["two.spvasm"]);
    assert_eq!([0, 1].map(|at| &report["pipelines"][at]["name"]), ["two.spvasm#plain", "two.spvasm#empty"]);
    assert_ne!(desk.code(&["two.spvasm", "-e", "plain"]), desk.code(&["two.spvasm", "-e", "empty"]));
    desk.neep(&["compile", "two.spvasm", "-e", "main"]).fails(&["two.spvasm", "plain, empty"]);
}

#[test]
fn specialisation_values_take_the_constants_types() {
    let desk = Desk::new();
    let body = "data[at + STEP] = ON ? data[at] * SCALE : 0.0;";
    let constants = "layout(constant_id = 3) const float SCALE = 1.0; layout(constant_id = 4) const int STEP = 0;
                     layout(constant_id = 5) const bool ON = false;";
    desk.write("open.comp", kernel(constants, body));
    desk.write("set.comp", kernel("const float SCALE = 4.0; const int STEP = -2; const bool ON = true;", body));
    let specialised = desk.code(&["open.comp", "--spec", "3=4", "--spec", "STEP=-2", "--spec", "5=true"]);
    assert_eq!(specialised, desk.code(&["set.comp"]));
    desk.neep(&["compile", "open.comp", "--spec", "4=1.5"]).fails(&["open.comp", "whole number", "1.5"]);
    desk.neep(&["compile", "open.comp", "--spec", "9=1"]).fails(&["open.comp", "no specialisation constant 9"]);
}

#[test]
fn standard_input_is_a_file() {
    let out = Desk::new().pipe(&kernel("", "data[at] = 1.0;"), &["compile", "-", "-x", "glsl", "-S", "comp"]).ok();
    assert_has(&out, &["== CS  standard input", "1 memory"]);
}

#[test]
fn a_missing_tool_says_what_to_install() {
    let desk = Desk::with_examples();
    desk.write("a.spvasm", ASSEMBLY);
    for (file, package) in [("lit.frag", "glslang-tools"), ("a.spvasm", "spirv-tools")] {
        Ran::of(desk.command(NEEP, &["compile", file]).env("PATH", ""), "").fails(&[file, package]);
    }
}

#[test]
fn bad_input_names_the_file_and_the_cause() {
    let desk = Desk::with_examples();
    let module = example("lit.frag.spv");
    let cases: [(&str, &[u8], &str); 6] = [
        ("empty.spv", b"", "is empty"),
        ("text.spv", b"#version 450\n", "magic number"),
        ("odd.spv", &module[..101], "cut short"),
        ("short.spv", &module[..200], "invalid shader"),
        ("notes.txt", b"hello", "--language"),
        ("wrong.frag", b"#version 450\nvoid main() { oops; }\n", "wrong.frag:2"),
    ];
    for (name, contents, cause) in cases {
        assert_eq!(desk.write(name, contents).neep(&["compile", "lit.vert.spv", name]).fails(&[name, cause]), "");
    }
    desk.neep(&["compile", "absent.spv"]).fails(&["absent.spv", "No such file"]);
    desk.neep(&["compile", "lit.frag.spv", "collatz.comp.spv"]).fails(&["lit.frag.spv (FS) and collatz.comp.spv (CS)"]);
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let desk = Desk::new();
    let name = "a\x1b[2J\nend.spv";
    let out = desk.write(name, example("lit.frag.spv")).neep(&["compile", "--asm", name]).ok();
    assert_has(&out, &["a\\u{1b}[2J\\nend.spv"]);
    assert_eq!(stage(&desk.report(&[name]), "FS")["file"], name);
}

#[test]
fn a_stray_character_is_named() {
    let desk = Desk::new();
    desk.write("a.frag.hlsl", "// caf\u{e9}\nstatic float x = 1; \u{2013}\nfloat4 main() : SV_Target { return x; }");
    desk.neep(&["compile", "a.frag.hlsl"]).fails(&["a.frag.hlsl:2", "U+2013"]);
}

#[test]
fn a_listing_is_assembled_for_the_version_in_its_header() {
    let desk = Desk::new();
    for version in ["1.0", "1.3", "1.6"] {
        desk.write("a.spvasm", format!("; SPIR-V\n; Version: {version}\n{ASSEMBLY}"));
        desk.neep(&["compile", "a.spvasm"]).ok();
    }
    let modern = ASSEMBLY.replace("OpStore %color %value", "%copy = OpCopyLogical %float %value");
    desk.write("a.spvasm", format!("; SPIR-V\n; Version: 1.0\n{modern}"));
    desk.neep(&["compile", "a.spvasm"]).fails(&["OpCopyLogical"]);
}

#[test]
fn a_folder_has_every_shader_whatever_its_suffix() {
    let desk = Desk::new();
    for (name, source) in [("a.VERT", "lit.vert"), ("a.FRAG", "lit.frag"), ("b.vs", "lit.vert"), ("b.fs", "lit.frag")] {
        desk.write(&format!("all/{name}"), example(source));
    }
    let report = desk.report(&["all"]);
    let stages = |at: usize| report["pipelines"][at]["shaders"].as_array().unwrap().len();
    assert_eq!([stages(0), stages(1)], [3, 3]);
    desk.write("BASE.JSON", report.to_string()).neep(&["diff", "BASE.JSON", "all"]).ok();
    desk.write("all/c.hlsl", HLSL).neep(&["compile", "all"]).fails(&["c.hlsl", "--stage"]);
}
