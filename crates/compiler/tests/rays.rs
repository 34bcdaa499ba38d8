//! The NV and KHR forms of the ray-tracing instructions.

use neep_compiler::{Error, Options, Shader, Source, compile, entry_points, infer_layout};
use std::process::Command;

/// In these, `XX` stands for the vendor.
const GENERATION: &str = "
    layout(binding = 0) uniform accelerationStructureXX scene;
    layout(binding = 1) buffer Results { vec2 results[]; };
    layout(location = 3) rayPayloadXX float unused;
    layout(location = 5) rayPayloadXX vec2 value;
    layout(location = 5) callableDataXX float data;
    void main() {
        TRACE(scene, 0, 0xff, 0, 1, 0, vec3(gl_LaunchIDXX), 0, vec3(0, 0, 1), 100, 5);
        data = value.x;
        executeCallableXX(1, 5);
        results[gl_LaunchIDXX.x] = value + data;
    }";
const ANY_HIT: &str = "
    layout(location = 5) rayPayloadInXX vec2 value;
    void main() {
        if (gl_PrimitiveID == 1) { ignoreIntersectionXX CALL; }
        value.x += gl_HitTXX;
        if (gl_PrimitiveID == 2) { terminateRayXX CALL; }
        value.y += 1;
    }";
const INTERSECTION: &str =
    "hitAttributeXX float depth; void main() { depth = 2; reportIntersectionXX(gl_RayTminXX, 1); }";

fn module(stage: &str, source: &str, vendor: &str) -> Vec<u32> {
    let (trace, call) = if vendor == "NV" { ("traceNV", "()") } else { ("traceRayEXT", "") };
    let source = source.replace("TRACE", trace).replace("CALL", call).replace("XX", vendor);
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("shader").with_extension(stage), folder.path().join("out.spv"));
    std::fs::write(&input, format!("#version 460\n#extension GL_{vendor}_ray_tracing : require\n{source}")).unwrap();
    let run = Command::new("glslangValidator")
        .args(["--target-env", "vulkan1.2", "-o"])
        .args([&output, &input])
        .output()
        .unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
    bytemuck::pod_collect_to_vec(&std::fs::read(output).unwrap())
}

fn pipeline(modules: &[Vec<u32>]) -> Result<Vec<Shader>, Error> {
    let modules: Vec<&[u32]> = modules.iter().map(|words| &words[..]).collect();
    let sources = modules.iter().map(|words| {
        let mut source = Source::new(neep_hw::Stage::Compute, words, "main");
        source.ray_stage = entry_points(words).unwrap()[0].ray_stage;
        source
    });
    compile(&sources.collect::<Vec<_>>(), &infer_layout(&modules)?, &Options::new(neep_hw::gpu::GPUS[0]))
}

fn instructions(words: &[u32], op: spirv::Op) -> Vec<usize> {
    let starts =
        std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize).filter(|&next| next < words.len()));
    starts.filter(|&at| words[at] & 0xffff == op as u32).collect()
}

#[test]
fn nv_shaders_and_their_khr_twins_give_the_same_code() {
    let stages = [("rgen", GENERATION), ("rahit", ANY_HIT), ("rint", INTERSECTION)];
    let [nv, khr] = ["NV", "EXT"].map(|vendor| stages.map(|(stage, source)| module(stage, source, vendor)));
    assert_eq!(instructions(&nv[0], spirv::Op::TraceNV).len(), 1);
    assert_eq!(instructions(&khr[0], spirv::Op::TraceRayKHR).len(), 1);
    assert_eq!(pipeline(&nv).unwrap(), pipeline(&khr).unwrap());
}

#[test]
fn a_location_with_no_variable_is_an_error() {
    for (op, class) in [(spirv::Op::TraceNV, "RayPayloadKHR"), (spirv::Op::ExecuteCallableNV, "CallableDataKHR")] {
        let mut words = module("rgen", GENERATION, "NV");
        let (trace, call) = (instructions(&words, spirv::Op::TraceNV)[0], instructions(&words, op)[0]);
        // The location becomes the constant that is the cull mask.
        let location = call + (words[call] >> 16) as usize - 1;
        words[location] = words[trace + 3];
        let error = pipeline(&[words]).unwrap_err();
        assert!(error.to_string().contains(&format!("no {class} variable has the location 255")), "{error}");
        assert_eq!(error.source_index(), Some(0));
    }
}
