//! Memory that something else may change: other waves, or other names for it.

use crate::harness::*;
use spirv::Op;

fn kernel(size: u32, declarations: &str, body: &str) -> Shader {
    let source = format!(
        "#extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_buffer_reference : require
        layout(local_size_x = {size}) in;
        {declarations}
        void main() {{ uint own = gl_LocalInvocationIndex; {body} }}"
    );
    glsl("comp", &source)
}

const PLAIN: &str = "layout(binding = 0) buffer Data { uint data[]; };";

#[test]
fn a_wave_waits_for_a_later_one() {
    let waits = [
        ("layout(binding = 0) volatile buffer Data { uint data[]; };", "data[0]"),
        (PLAIN, "atomicLoad(data[0], gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquire)"),
        (PLAIN, "atomicAdd(data[0], 0u)"),
    ];
    for gpu in each_gpu() {
        for (declaration, flag) in waits {
            let body = format!(
                "if (own == 255) {{ data[1] = 7; memoryBarrierBuffer(); atomicExchange(data[0], 1u); }}
                if (own == 0) {{ while ({flag} == 0) {{}} memoryBarrierBuffer(); data[2] = data[1]; }}"
            );
            assert_eq!(gpu.compute_both_ways(&kernel(256, declaration, &body), &[0; 3], &[]), [1, 7, 7], "{flag}");
        }
    }
}

#[test]
fn a_branch_on_writable_memory_may_diverge() {
    let gpu = Gpu::new();
    for (declaration, condition, diverges) in [
        (PLAIN, "data[0] != 0", true),
        (&format!("{PLAIN} shared uint flag;")[..], "flag != 0", true),
        (PLAIN, "gl_WorkGroupID.x != 0", false),
    ] {
        let body = format!("if ({condition}) atomicAdd(data[1 + own], 1u); data[200 + own] = 1;");
        let assembly = gpu.executable(&kernel(128, declaration, &body)).assembly;
        assert_eq!(assembly.contains("(jp)"), diverges, "{assembly}");
    }
}

#[test]
fn the_barrier_of_old_glslang_orders_shared_memory() {
    let body =
        "tile[own] = own + 1; controlBarrier(gl_ScopeWorkgroup, gl_ScopeDevice, 0, 0); data[own] = tile[299 - own];";
    let mut shader = kernel(300, &format!("{PLAIN} shared uint tile[300];"), body);
    // The execution scope becomes the memory scope, the device.
    let barrier = shader.words.iter().position(|&word| word == 4 << 16 | Op::ControlBarrier as u32).unwrap();
    shader.words[barrier + 1] = shader.words[barrier + 2];
    let gpu = Gpu::unvalidated();
    assert_eq!(gpu.compute_both_ways(&shader, &[0; 300], &[]), Vec::from_iter((1..=300).rev()));
    assert!(gpu.executable(&shader).assembly.contains("fence"));
}

#[test]
fn a_read_only_pointer_sees_stores_through_another_name() {
    let declarations = "layout(buffer_reference) readonly buffer View { uint at[]; };
        layout(buffer_reference) buffer Cells { uint at[]; };
        layout(binding = 0) buffer Data { View view; Cells cells; };
        uint first(View view) { return view.at[0]; }";
    let body = "View v = view; Cells c = cells; c.at[0] = first(v) + 5; c.at[1] = v.at[0]; c.at[2] = first(v);";
    for gpu in each_gpu() {
        let cells = gpu.buffer(&[1u32, 0, 0]);
        gpu.compute(&kernel(1, declarations, body), &[cells.address; 2], &[]);
        assert_eq!(cells.read::<u32>(), [6; 3]);
    }
}
