//! Subgroup reductions and scans, which take a shorter way where the compiler can prove that every fiber is active.

use crate::harness::*;

/// Whether the second fiber is active when the first runs the operation for the last time.
type Together = fn(u32, u32) -> bool;

const WAVE: u32 = 128;
const CLUSTER: u32 = 16;

const OPERATION: &str = "results[id] = uvec4(subgroupAdd(x), subgroupClusteredMax(x, 16), subgroupInclusiveAdd(x), subgroupExclusiveXor(x));";

/// Control flow in which all fibers reach `OPERATION` together. `one` is uniform, and unknown to the compiler.
const UNIFORM_FLOWS: [&str; 6] = [
    "OPERATION",
    "if (id % 3 == 0) atomicAdd(counter, 1); OPERATION",
    "for (uint i = 0; i < id % 5; i++) atomicAdd(counter, 1); OPERATION",
    "for (uint i = 0; i < 3 * one; i++) { OPERATION }",
    "if (one != 1) return; OPERATION",
    "for (uint i = 0; i < 2 * one; i++) { OPERATION if (id % 3 == 0) continue; atomicAdd(counter, 1); }",
];

const DIVERGENT_FLOWS: [(&str, Together); 7] = [
    ("if (id % 3 == 1) return; OPERATION", |_, other| other % 3 != 1),
    ("if (id % 3 != 0) { if (one == 1) { OPERATION } }", |_, other| other % 3 != 0),
    ("for (uint i = 0; i <= id % 3; i++) { OPERATION }", |own, other| other % 3 >= own % 3),
    ("for (uint i = 0; i < 3 * one; i++) { OPERATION if (i == id % 3) break; }", |own, other| other % 3 >= own % 3),
    ("for (uint i = 0; i < 2 * one; i++) { if (id % 3 == 0) continue; OPERATION }", |_, other| other % 3 != 0),
    ("for (uint i = 0; i < 9; i += one) { if (id % 3 == 0) break; if (i == 2) return; } OPERATION", |_, other| {
        other % 3 == 0
    }),
    (
        "for (uint i = 0; i < 3 * one; i++) { OPERATION for (uint j = 0; j < one; j++) if (i == id % 3) return; }",
        |own, other| other % 3 >= own % 3,
    ),
];

fn number_of(id: u32) -> u32 {
    id * 37 % 101
}

fn shader(fibers: u32, flow: &str) -> Shader {
    let body = flow.replace("OPERATION", OPERATION);
    let source = format!(
        "#extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_clustered : require
        layout(local_size_x = {fibers}) in;
        layout(binding = 0) buffer Data {{ uvec4 results[]; }};
        layout(binding = 1) buffer Counter {{ uint counter; }};
        void main() {{ uint id = gl_LocalInvocationIndex, x = id * 37 % 101, one = gl_NumWorkGroups.x; {body} }}"
    );
    glsl("comp", &source)
}

fn expected(own: u32, fibers: u32, together: Together) -> [u32; 4] {
    if !together(own, own) {
        return [0; 4];
    }
    let wave = || (0..fibers).filter(|&other| other / WAVE == own / WAVE && together(own, other));
    [
        wave().map(number_of).sum(),
        wave().filter(|other| other / CLUSTER == own / CLUSTER).map(number_of).max().unwrap(),
        wave().filter(|&other| other <= own).map(number_of).sum(),
        wave().filter(|&other| other < own).map(number_of).fold(0, |all, number| all ^ number),
    ]
}

/// Checks the results, and gives whether the code has the loop of the general way.
fn run(gpu: &Gpu, fibers: u32, flow: &str, together: Together) -> bool {
    let shader = shader(fibers, flow);
    let counter = Resource::Storage(gpu.buffer(&[0u32]));
    let results = gpu.compute(&shader, &vec![[0u32; 4]; fibers as usize], &[counter]);
    assert_eq!(results, Vec::from_iter((0..fibers).map(|own| expected(own, fibers, together))), "{fibers}: {flow}");

    let bindings = gpu.bind(&[Resource::Storage(gpu.buffer(&[0u32])), counter]);
    let pipeline = Compute::new(&shader, &bindings).inspectable().create(gpu);
    gpu.executables(pipeline).remove(0).assembly.contains("getlast")
}

#[test]
fn in_uniform_control_flow_they_need_no_loop() {
    let gpu = Gpu::new();
    for flow in UNIFORM_FLOWS {
        assert!(!run(&gpu, WAVE, flow, |_, _| true), "{flow}");
    }
}

#[test]
fn in_divergent_control_flow_they_see_only_the_active_fibers() {
    let gpu = Gpu::new();
    for (flow, together) in DIVERGENT_FLOWS {
        assert!(run(&gpu, WAVE, flow, together), "{flow}");
    }
}

#[test]
fn a_workgroup_may_leave_its_last_wave_partly_empty() {
    let gpu = Gpu::new();
    for (fibers, needs_loop) in [(2, false), (8, false), (24, true), (64, false), (96, true), (192, true), (256, false)]
    {
        assert_eq!(run(&gpu, fibers, "OPERATION", |_, _| true), needs_loop, "{fibers}");
    }
}

#[test]
fn small_clusters_need_no_loop_though_fibers_are_inactive() {
    let gpu = Gpu::on(Driver::Neep("a660"));
    for size in [2, 4, 8, 16, 32] {
        let source = format!(
            "#extension GL_KHR_shader_subgroup_clustered : require
            layout(local_size_x = {WAVE}) in;
            layout(binding = 0) buffer Data {{ uvec2 results[]; }};
            void main() {{
                uint id = gl_LocalInvocationIndex, x = id * 37 % 101;
                if (id % 3 == 1) return;
                results[id] = uvec2(subgroupClusteredAdd(x, {size}), floatBitsToUint(subgroupClusteredAdd(x * 0.1, {size})));
            }}"
        );
        let shader = glsl("comp", &source);
        let results = gpu.compute(&shader, &[[0u32; 2]; WAVE as usize], &[]);
        for first in (0..WAVE).step_by(size) {
            let active = Vec::from_iter((first..).take(size).filter(|id| id % 3 != 1));
            let sum: u32 = active.iter().copied().map(number_of).sum();
            let [_, float_sum] = results[active[0] as usize];
            assert!((f32::from_bits(float_sum) - sum as f32 * 0.1).abs() < 1e-3, "{size}");
            assert!(active.iter().all(|&id| results[id as usize] == [sum, float_sum]), "{size}");
        }
        assert_eq!(gpu.executable(&shader).assembly.contains("getlast"), size > 16, "{size}");
    }
}

#[test]
fn a_branch_takes_its_vote_where_the_vote_is_written() {
    let run = |body: &str| {
        let source = format!(
            "#extension GL_KHR_shader_subgroup_vote : require
            layout(local_size_x = 4) in;
            layout(binding = 0) buffer Data {{ uint results[]; }};
            void main() {{ uint id = gl_LocalInvocationIndex; {body} }}"
        );
        let (gpu, shader) = (Gpu::on(Driver::Neep("a660")), glsl("comp", &source));
        (gpu.compute(&shader, &[0u32; 4], &[]), gpu.executable(&shader).assembly)
    };
    let (results, assembly) = run("if (subgroupElect()) results[id] = 1;");
    assert_eq!(results, [1, 0, 0, 0]);
    assert!(!assembly.contains("cmps"), "{assembly}");
    assert_eq!(run("if (!subgroupElect()) results[id] = 1; else results[id] = 2;").0, [2, 1, 1, 1]);
    assert_eq!(run("if (!subgroupAll(id < 3)) results[id] = 1;").0, [1; 4]);
    assert_eq!(run("for (uint i = 0; subgroupAny(i < id); i++) results[id]++;").0, [3; 4]);
    assert_eq!(run("if (subgroupElect()) return; results[id] = 1;").0, [0, 1, 1, 1]);
    assert_eq!(run("for (uint i = 0; i < 2; i++) { if (subgroupElect()) continue; results[id]++; }").0, [0, 2, 2, 2]);
    assert_eq!(run("for (;;) { results[id]++; if (subgroupElect()) break; }").0, [1, 2, 3, 4]);
    assert_eq!(run("do { if (++results[id] == 3) break; } while (subgroupElect());").0, [3, 1, 1, 1]);
    assert_eq!(run("do results[id]++; while (!subgroupElect());").0, [1, 2, 3, 4]);
    assert_eq!(
        run("bool later = id > 0, first = subgroupElect(); if (later) { if (first) results[id] = 1; }").0,
        [0; 4]
    );
}
