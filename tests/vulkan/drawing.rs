//! Draws whose pixels are known exactly.

use crate::harness::*;
use ash::vk::{self, DynamicState as Dynamic};

const PUSHED_COLOR: &str = "
    layout(push_constant) uniform Push { vec4 pushed; };
    layout(location = 0) out vec4 color;
    void main() { color = pushed; }";

fn full_screen(gpu: &Gpu, fragment: &str, resources: &[Resource], target: Target) -> Graphics {
    Graphics::new(&[glsl("vert", FULL_SCREEN), glsl("frag", fragment)], &gpu.bind(resources), target)
}

fn reds(gpu: &Gpu, target: Target) -> Vec<f32> {
    gpu.download::<[f32; 4]>(target.color, 0).into_iter().map(|pixel| pixel[0]).collect()
}

#[test]
fn indexed_instanced_and_indirect_draws_fetch_and_convert_attributes() {
    let vertex = "
        layout(location = 0) in uint column;
        layout(location = 1) in float shade;
        layout(location = 0) flat out float passed;
        void main() {
            passed = shade;
            gl_PointSize = 1;
            gl_Position = vec4((vec2(column, gl_InstanceIndex) + 0.5) * 2.0 / 3.0 - 1.0, 0, 1);
        }";
    let fragment = "
        layout(location = 0) flat in float passed;
        layout(location = 0) out vec4 color;
        void main() { color = vec4(passed); }";
    let gpu = Gpu::new();
    let graphics = Graphics {
        topology: vk::PrimitiveTopology::POINT_LIST,
        attributes: vec![(vk::Format::R8_UINT, 0), (vk::Format::R8_SSCALED, 1)],
        stride: 2,
        ..Graphics::new(&[glsl("vert", vertex), glsl("frag", fragment)], &gpu.bind(&[]), gpu.target(3))
    };
    let vertices = gpu.buffer(&[[1i8, 9], [0, -5], [1, 6], [2, 7]]);
    let indices = gpu.buffer(&[1u16, 2, 0]);
    let operands = gpu.buffer(&[1u32, 1, 0, 0]);
    graphics.run(&gpu, |commands| unsafe {
        gpu.device.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
        gpu.device.cmd_bind_index_buffer(commands, indices.handle, 0, vk::IndexType::UINT16);
        gpu.device.cmd_draw_indexed(commands, 2, 2, 1, 1, 1);
        gpu.device.cmd_draw_indirect(commands, operands.handle, 0, 1, 16);
    });
    assert_eq!(reds(&gpu, graphics.target), [0.0, 9.0, 0.0, -5.0, 0.0, 7.0, -5.0, 0.0, 7.0]);
}

#[test]
fn derivatives_choose_the_level_even_beside_demoted_fragments() {
    let fragment = "
        #extension GL_EXT_demote_to_helper_invocation : require
        layout(binding = 0) uniform sampler2D levels;
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() {
            if (uv.x < 0.5 && uv.y < 0.5) demote;
            color = vec4(texture(levels, uv).r + round(2 * dFdx(uv.x)));
        }";
    let gpu = Gpu::new();
    let image = gpu.image(ImageSpec { levels: 4, ..ImageSpec::new(vk::Format::R32_SFLOAT, 8, 8) });
    (0..4).for_each(|level| gpu.upload(image, level, &[10.0 * level as f32; 64]));
    let texture = Resource::Combined(image, gpu.sampler(vk::SamplerCreateInfo::default().max_lod(4.0)));
    let graphics = full_screen(&gpu, fragment, &[texture], gpu.target(2));
    graphics.draw::<[f32; 4]>(&gpu, 3);
    assert_eq!(reds(&gpu, graphics.target), [0.0, 21.0, 21.0, 21.0]);
}

#[test]
fn one_pipeline_follows_its_dynamic_state_from_draw_to_draw() {
    let gpu = Gpu::new();
    let target =
        Target { depth_stencil: Some(gpu.image(ImageSpec::new(vk::Format::D16_UNORM, 2, 2))), ..gpu.target(2) };
    let mut graphics = full_screen(&gpu, PUSHED_COLOR, &[], target);
    graphics.dynamic = vec![
        Dynamic::SCISSOR,
        Dynamic::DEPTH_TEST_ENABLE,
        Dynamic::DEPTH_COMPARE_OP,
        Dynamic::FRONT_FACE,
        Dynamic::RASTERIZER_DISCARD_ENABLE,
    ];
    graphics.raster.cull_mode = vk::CullModeFlags::BACK;
    let add = graphics.blend.src_color_blend_factor(vk::BlendFactor::ONE).dst_color_blend_factor(vk::BlendFactor::ONE);
    graphics.blend = add.blend_enable(true);
    graphics.run(&gpu, |commands| unsafe {
        let device = &gpu.device;
        let draw = |red: f32| {
            graphics.bindings.clone().push(&[red]).record(&gpu, commands, vk::PipelineBindPoint::GRAPHICS);
            device.cmd_draw(commands, 3, 1, 0, 0);
        };
        device.cmd_set_scissor(commands, 0, &[target.area()]);
        device.cmd_set_depth_test_enable(commands, false);
        device.cmd_set_depth_compare_op(commands, vk::CompareOp::GREATER);
        device.cmd_set_front_face(commands, vk::FrontFace::CLOCKWISE);
        device.cmd_set_rasterizer_discard_enable(commands, false);
        draw(1.0);
        device.cmd_set_depth_test_enable(commands, true);
        draw(2.0);
        device.cmd_set_depth_compare_op(commands, vk::CompareOp::LESS);
        device.cmd_set_scissor(commands, 0, &[vk::Extent2D { width: 1, height: 2 }.into()]);
        draw(4.0);
        device.cmd_set_rasterizer_discard_enable(commands, true);
        draw(8.0);
        device.cmd_set_rasterizer_discard_enable(commands, false);
        device.cmd_set_front_face(commands, vk::FrontFace::COUNTER_CLOCKWISE);
        draw(16.0);
    });
    assert_eq!(reds(&gpu, target), [5.0, 1.0, 5.0, 1.0]);
}

#[test]
fn a_geometry_shader_picks_layers_and_passes_the_primitive_id() {
    let geometry = "
        layout(triangles, invocations = 2) in;
        layout(triangle_strip, max_vertices = 3) out;
        void main() {
            for (int i = 0; i < 3; i++) {
                gl_Layer = 2 * gl_InvocationID;
                gl_PrimitiveID = 40 + gl_InvocationID;
                gl_Position = gl_in[i].gl_Position;
                EmitVertex();
            }
        }";
    let fragment = "layout(location = 0) out int color; void main() { color = 100 * gl_Layer + gl_PrimitiveID; }";
    let gpu = Gpu::new();
    let one = ImageSpec::new(vk::Format::R32_SINT, 1, 1);
    let layers = gpu.image(ImageSpec { view_type: vk::ImageViewType::TYPE_2D_ARRAY, extent: [1, 1, 3], ..one });
    let mut graphics = full_screen(&gpu, fragment, &[], Target::new(layers));
    graphics.shaders.push(glsl("geom", geometry));
    assert_eq!(graphics.draw::<i32>(&gpu, 3), [40, 0, 241]);
}

#[test]
fn a_fragment_shader_reads_the_primitive_id_that_no_stage_writes() {
    let vertex = "void main() { gl_PointSize = 1; gl_Position = vec4(gl_VertexIndex % 2 - 0.5, gl_VertexIndex / 2 - 0.5, 0, 1); }";
    let fragment = "layout(location = 0) out vec4 color; void main() { color = vec4(gl_PrimitiveID + 1); }";
    let gpu = Gpu::new();
    let shaders = [glsl("vert", vertex), glsl("frag", fragment)];
    let topology = vk::PrimitiveTopology::POINT_LIST;
    let graphics = Graphics { topology, ..Graphics::new(&shaders, &gpu.bind(&[]), gpu.target(2)) };
    graphics.draw::<[f32; 4]>(&gpu, 4);
    assert_eq!(reds(&gpu, graphics.target), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn stages_whose_constants_do_not_fit_together_still_get_them_right() {
    // Each stage reads 400 vec4 at fixed places, and the const file has 512 for both.
    let terms = String::from_iter((0..400).map(|index| format!(" + table[{index}] * scale")));
    let table = "layout(binding = 0) uniform Table { uvec4 table[400]; };";
    let vertex = format!(
        "{table} layout(location = 0) flat out uvec4 sum;
        void main() {{
            uint scale = gl_InstanceIndex + 1;
            sum = uvec4(0) {terms};
            gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0, 1);
        }}"
    );
    let fragment = format!(
        "{table} layout(location = 0) flat in uvec4 sum; layout(location = 0) out uvec4 color;
        void main() {{ uint scale = uint(gl_FragCoord.x) + 2; color = sum {terms}; }}"
    );
    let gpu = Gpu::new();
    let bindings = gpu.bind(&[Resource::Uniform(gpu.buffer(&Vec::from_iter(0..1600u32)))]);
    let target = Target::new(gpu.image(ImageSpec::new(vk::Format::R32G32B32A32_UINT, 1, 1)));
    let graphics = Graphics::new(&[glsl("vert", &vertex), glsl("frag", &fragment)], &bindings, target).inspectable();
    let expected = [0, 1, 2, 3].map(|component| 3 * (component..1600).step_by(4).sum::<u32>());
    assert_eq!(graphics.draw::<[u32; 4]>(&gpu, 3), [expected]);
    let statistics = gpu.statistics(graphics.create(&gpu));
    assert!(statistics[0]["Const file size"] + statistics[1]["Const file size"] <= 512);
}
