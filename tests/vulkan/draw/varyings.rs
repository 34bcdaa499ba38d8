//! What a fragment shader reads: varyings, derivatives and built-in inputs.

use super::*;

fn over_screen(gpu: &Gpu, declarations: &str, body: &str) -> Vec<Pixel> {
    let shaders =
        [glsl("vert", FULL_SCREEN), fragment(&format!("{declarations}\nlayout(location = 0) in vec2 uv;"), body)];
    Graphics::new(&shaders, &gpu.bind(&[]), gpu.target(4)).draw(gpu, 3)
}

#[test]
fn varyings_are_perspective_correct_linear_or_flat() {
    let gpu = Gpu::new();
    let ports = "layout(location = 0) PORT float correct;
        layout(location = 1) noperspective PORT float linear;
        layout(location = 2) flat PORT int whole;";
    let vertex = "layout(location = 0) in vec4 vertex;
        void main() {
            gl_Position = vec4(vertex.xy / 2.0 - 1.0, 0.5, 1.0) * (1.0 + vertex.x / 2.0);
            correct = linear = vertex.x / 4.0;
            whole = -7 - gl_VertexIndex;
        }";
    let shaders = [
        glsl("vert", &(ports.replace("PORT", "out") + vertex)),
        fragment(&ports.replace("PORT", "in"), "color = vec4(correct, linear, whole, gl_FragCoord.w);"),
    ];
    let graphics = scene_in(&gpu, &shaders, gpu.target(4));
    run(&gpu, &graphics, &whole(0.5, 0.0));
    let pixels = gpu.download::<Pixel>(graphics.target.color, 0);
    // The right edge has w = 3.
    for (pixel, along, provoking) in [(0, 0.125, -7.0), (6, 0.625, -10.0), (15, 0.875, -10.0)] {
        let reciprocal_w = 1.0 - along + along / 3.0;
        assert_close(&pixels[pixel], &[along / 3.0 / reciprocal_w, along, provoking, reciprocal_w], 1e-6);
    }
}

#[test]
fn fine_derivatives_differ_within_a_quad_and_coarse_ones_do_not() {
    let body = "float area = gl_FragCoord.x * gl_FragCoord.y;
        color = vec4(dFdxFine(area), dFdyFine(area), dFdxCoarse(area), fwidth(uv.x));";
    let pixels = over_screen(&Gpu::new(), "", body);
    assert_close(&[pixels[2], pixels[7]].concat(), &[0.5, 2.5, 0.5, 0.25, 1.5, 3.5, 0.5, 0.25], 1e-6);
}

#[test]
fn helpers_give_derivatives_but_write_no_memory() {
    let gpu = Gpu::new();
    let counter = gpu.buffer(&[0u32]);
    let shader = fragment(
        "layout(binding = 0) buffer Counter { uint count; };",
        "atomicAdd(count, 1); color = vec4(1.0 + 2.0 * dFdx(gl_FragCoord.x) + 4.0 * dFdx(float(gl_HelperInvocation)));",
    );
    let bindings = gpu.bind(&[Resource::Storage(counter)]);
    let graphics = Graphics { bindings, ..scene_in(&gpu, &[glsl("vert", PLACED), shader], gpu.target(4)) };
    assert_eq!(
        draw(&gpu, &graphics, &[[2.0, 2.0, 0.5, 0.0], [3.2, 2.0, 0.5, 0.0], [2.0, 3.2, 0.5, 0.0]]),
        ".... .... ..7. ...."
    );
    assert_eq!(counter.read::<u32>(), [1]);
}

#[test]
fn a_demoted_fragment_still_serves_its_quad() {
    let body = "if ((int(gl_FragCoord.x) & 1) == 1) demote;
        if (gl_FragCoord.y > 2.0 && uv.x > 0.5) discard;
        color = vec4(8.0 * dFdx(uv.x) + dFdx(float(helperInvocationEXT())));";
    let pixels = over_screen(&Gpu::new(), "#extension GL_EXT_demote_to_helper_invocation : require", body);
    assert_eq!(digits(pixels.iter().map(|pixel| pixel[0])), "3.3. 3.3. 3... 3...");
}

#[test]
fn a_discard_outlives_the_idle_loop_before_it() {
    let gpu = Gpu::new();
    let loops = [
        "for (uint i = 0; i < x; i++) {}",
        "uint i = 0; do i++; while (i < x);",
        "for (uint i = 0; i < x; i++) for (uint j = 0; j < i; j++) {}",
    ];
    for idle in loops {
        let main = format!("uint x = uint(gl_FragCoord.x); color = vec4(1); if (x > 1) {{ {idle} discard; }}");
        let shaders = [glsl("vert", FULL_SCREEN), fragment("", &main)];
        for flags in [vk::PipelineCreateFlags::empty(), vk::PipelineCreateFlags::DISABLE_OPTIMIZATION] {
            let mut graphics = Graphics::new(&shaders, &gpu.bind(&[]), gpu.target(4));
            graphics.flags |= flags;
            let pixels: Vec<Pixel> = graphics.draw(&gpu, 3);
            assert_eq!(digits(pixels.iter().map(|pixel| pixel[0])), "11.. 11.. 11.. 11..", "{idle} with {flags:?}");
        }
    }
}

#[test]
fn interpolation_at_an_offset_moves_within_the_pixel() {
    let pixels = over_screen(&Gpu::new(), "", "color = 4.0 * vec4(uv, interpolateAtOffset(uv, vec2(0.25, -0.5)));");
    assert_close(&pixels[9], &[1.5, 2.5, 1.75, 2.0], 1e-5);
}

#[test]
fn the_primitive_id_counts_from_each_instance() {
    let gpu = Gpu::new();
    let shaders = [glsl("vert", PLACED), fragment("", "color = vec4(1 + gl_PrimitiveID);")];
    let graphics = additive(scene_in(&gpu, &shaders, gpu.target(4)));
    run_with(&gpu, &graphics, &whole(0.5, 0.0), |commands| unsafe { gpu.device.cmd_draw(commands, 6, 2, 0, 0) });
    assert_eq!(picture(&gpu, graphics.target.color), "2224 2244 2444 4444");
}

#[test]
fn the_most_varyings_all_arrive() {
    let gpu = Gpu::new();
    let vertex = FULL_SCREEN.replace("void main() {", "layout(location = 1) out vec4 many[25]; void main() { FILL");
    let vertex =
        vertex.replace("FILL", "for (int i = 0; i < 25; i++) many[i] = vec4(0, 1, 2, 3) + 4 * i + gl_InstanceIndex;");
    let body = "color = many[int(gl_FragCoord.x) + 7 * int(gl_FragCoord.y)];";
    let shaders = [glsl("vert", &vertex), fragment("layout(location = 1) in vec4 many[25];", body)];
    let pixels: Vec<Pixel> = Graphics::new(&shaders, &gpu.bind(&[]), gpu.target(4)).draw(&gpu, 3);
    let expected = (0..64).map(|index| (index % 16 + 28 * (index / 16)) as f32);
    assert_eq!(pixels.concat(), expected.collect::<Vec<_>>());
}

#[test]
fn a_vertex_shader_sees_the_subgroup_size_of_the_device() {
    let gpu = Gpu::new();
    let vertex = "#extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_ballot : require
        layout(location = 0) in vec4 vertex;
        layout(location = 0) flat out vec4 seen;
        void main() {
            gl_Position = vec4(vertex.xy / 2.0 - 1.0, 0.5, 1.0);
            uint all = subgroupBallotBitCount(gl_SubgroupGeMask | gl_SubgroupLtMask);
            seen = vec4(gl_SubgroupSize, all, subgroupAdd(1), subgroupBallotBitCount(subgroupBallot(true)));
        }";
    let shaders = [glsl("vert", vertex), fragment("layout(location = 0) flat in vec4 seen;", "color = seen;")];
    let graphics = scene_in(&gpu, &shaders, gpu.target(4));
    run(&gpu, &graphics, &whole(0.5, 0.0));
    assert_eq!(gpu.download::<Pixel>(graphics.target.color, 0)[0], [128.0, 128.0, 6.0, 6.0]);
}

#[test]
fn work_on_flat_varyings_moves_to_the_provoking_vertex() {
    let gpu = Gpu::new();
    let vertex = FULL_SCREEN.replace(
        "void main() {",
        "layout(location = 1) flat out uvec2 bits; void main() { bits = uvec2(0x1234, 0x5678) << gl_VertexIndex;",
    );
    let body = "color = vec4(bits.x >> 8 ^ bits.y & 15u, 2.0 * float(bits.x & 0xffu | bits.y >> 12), 0, 1);";
    let shaders = [glsl("vert", &vertex), fragment("layout(location = 1) flat in uvec2 bits;", body)];
    let graphics = Graphics::new(&shaders, &gpu.bind(&[]), gpu.target(4));
    let pixels: Vec<Pixel> = graphics.draw(&gpu, 3);
    assert_eq!(pixels, [[(0x12 ^ 8) as f32, 2.0 * (0x34 | 5) as f32, 0.0, 1.0]; 16]);

    let executables = gpu.executables(graphics.inspectable().create(&gpu));
    let converts = |index: usize| executables[index].assembly.contains("cov.u32f32");
    assert!(converts(0) && !converts(1));
}
