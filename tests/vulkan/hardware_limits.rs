//! Shaders at the limits of the branch stack and of private memory fit, or are refused with the reason.

use crate::harness::*;

const SUBGROUPS: &str = "#extension GL_KHR_shader_subgroup_basic : require\n";

/// Adds to `counted` the number of limits below `depth` that `tested` is above.
fn nest(depth: u32, tested: &str, counted: &str) -> String {
    let count = format!("atomicAdd({counted}, 1u);");
    (0..depth).rev().fold(String::new(), |inner, limit| format!("if ({tested} > {limit}u) {{ {inner} {count} }}"))
}

fn kernel(size: u32, body: &str) -> Shader {
    let source = format!(
        "{SUBGROUPS}layout(local_size_x = {size}) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        void main() {{ uint own = gl_LocalInvocationIndex; {body} }}"
    );
    glsl("comp", &source)
}

#[track_caller]
fn assert_refused(gpu: &Gpu, shader: &Shader, parts: &[&str]) {
    let bindings = gpu.bind(&[Resource::Storage(gpu.buffer(&[0u32]))]);
    assert!(Compute::new(shader, &bindings).try_create(gpu).is_err());
    gpu.assert_reports(parts);
}

#[test]
fn branches_deeper_than_the_stack_get_narrow_waves() {
    for gpu in each_gpu() {
        for (depth, wave_size) in [(64, 128), (65, 64)] {
            let shader = kernel(128, &nest(depth, "own", "data[own]"));
            assert_eq!(gpu.executable(&shader).wave_size, wave_size);
            assert_eq!(gpu.compute(&shader, &[0u32; 128], &[]), Vec::from_iter((0..128).map(|own| depth.min(own))));
        }
        let with_subgroups = kernel(128, &nest(65, "gl_SubgroupInvocationID", "data[own]"));
        assert_refused(&gpu, &with_subgroups, &["65 entries of the branch stack", "subgroup size of 64"]);
    }
}

#[test]
fn a_fragment_shader_with_subgroups_may_nest_deeper_than_the_stack() {
    let fragment = format!(
        "{SUBGROUPS}layout(binding = 0) buffer Data {{ uint data[]; }};
        layout(location = 0) out vec4 color;
        void main() {{
            uint own = uint(gl_FragCoord.x) + 12 * uint(gl_FragCoord.y);
            {}
            color = vec4(gl_SubgroupInvocationID < gl_SubgroupSize);
        }}",
        nest(70, "own", "data[own]")
    );
    for gpu in each_gpu() {
        let data = gpu.buffer(&[0u32; 144]);
        let shaders = [glsl("vert", FULL_SCREEN), glsl("frag", &fragment)];
        let graphics = Graphics::new(&shaders, &gpu.bind(&[Resource::Storage(data)]), gpu.target(12));
        assert_eq!(graphics.draw::<[f32; 4]>(&gpu, 3), [[1.0; 4]; 144]);
        assert_eq!(data.read::<u32>(), Vec::from_iter((0..144).map(|own: u32| own.min(70))));
    }
}

#[test]
fn a_barrier_needs_all_waves_of_its_workgroup_on_the_branch_stack() {
    let with_barrier =
        |depth, tested| kernel(1024, &(nest(depth, tested, "data[own]") + "barrier(); if (own < 9) data[own]++;"));
    for gpu in each_gpu() {
        assert_eq!(gpu.compute(&with_barrier(32, "own"), &[0u32; 1024], &[])[1023], 32);
        assert_refused(&gpu, &with_barrier(33, "own"), &["branch stack", "barrier", "smaller workgroup"]);
        // Uniform branches park nobody.
        assert_eq!(gpu.compute(&with_barrier(50, "gl_NumWorkGroups.x"), &[0u32; 1024], &[])[1023], 1);
    }
}

#[test]
fn private_memory_ends_at_255_steps() {
    let with_array = |length: u32| {
        kernel(1, &format!("uint array[{length}]; array[data[0]] = 5; array[data[1]] = 6; data[2] = array[data[2]];"))
    };
    for gpu in each_gpu() {
        assert_eq!(gpu.compute(&with_array(32_640), &[32_639u32, 0, 32_639], &[])[2], 5);
        assert_refused(&gpu, &with_array(32_641), &["130564 bytes of private memory", "130560"]);
    }
}
