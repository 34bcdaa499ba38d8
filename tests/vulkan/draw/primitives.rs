//! From draw commands to covered pixels.

use super::*;
use vk::PrimitiveTopology as Topology;

fn shaded(places: &[[f32; 2]]) -> Vec<Vertex> {
    (1..).zip(places).map(|(shade, &[x, y])| [x, y, 0.5, shade as f32]).collect()
}

/// Shows the provoking vertex of each primitive.
fn flat(gpu: &Gpu, topology: Topology) -> Graphics {
    let shaders = [glsl("vert", PLACED), fragment("layout(location = 0) flat in float shade;", "color = vec4(shade);")];
    additive(Graphics { topology, ..scene_in(gpu, &shaders, gpu.target(4)) })
}

#[test]
fn a_shared_edge_belongs_to_the_triangle_on_its_right() {
    let gpu = Gpu::new();
    let strip = shaded(&[[0.0, 0.0], [4.0, 0.0], [0.0, 4.0], [4.0, 4.0]]);
    assert_eq!(draw(&gpu, &flat(&gpu, Topology::TRIANGLE_STRIP), &strip), "1112 1122 1222 2222");
    let fan = shaded(&[[0.0, 0.0], [4.0, 0.0], [4.0, 4.0], [0.0, 4.0]]);
    assert_eq!(draw(&gpu, &flat(&gpu, Topology::TRIANGLE_FAN), &fan), "2222 3222 3322 3332");
}

#[test]
fn lines_and_points_have_their_widths() {
    let gpu = Gpu::new();
    let mut lines = flat(&gpu, Topology::LINE_LIST);
    assert_eq!(draw(&gpu, &lines, &shaded(&[[0.0, 0.5], [3.0, 0.5], [3.5, 1.0], [3.5, 4.0]])), "111. ...3 ...3 ...3");
    lines.raster.line_width = 2.0;
    assert_eq!(draw(&gpu, &lines, &shaded(&[[1.0, 2.0], [4.0, 2.0]])), ".... .111 .111 ....");

    let shaders = [
        glsl("vert", &PLACED.replace("gl_PointSize = 1.0", "gl_PointSize = vertex.w")),
        fragment("", "color = vec4(dot(gl_PointCoord, vec2(4, 8)));"),
    ];
    let points = Graphics { topology: Topology::POINT_LIST, ..scene_in(&gpu, &shaders, gpu.target(4)) };
    assert_eq!(draw(&gpu, &points, &shaded(&[[0.5, 0.5], [3.0, 2.0]])), "6... ..35 ..79 ....");
}

#[test]
fn culling_goes_by_the_winding() {
    let gpu = Gpu::new();
    let clockwise = rectangle([0.0, 0.0, 2.0, 1.0], 0.5, 0.0);
    let mut other = rectangle([2.0, 0.0, 4.0, 1.0], 0.5, 0.0);
    other.reverse();
    let shaders = [glsl("vert", PLACED), fragment("", "color = vec4(gl_FrontFacing ? 1 : 2);")];
    let mut graphics = scene_in(&gpu, &shaders, gpu.target(4));
    let mut first_row = |mode, face| {
        graphics.raster = graphics.raster.cull_mode(mode).front_face(face);
        draw(&gpu, &graphics, &[clockwise, other].concat())[..4].to_owned()
    };
    assert_eq!(first_row(vk::CullModeFlags::NONE, vk::FrontFace::CLOCKWISE), "1122");
    assert_eq!(first_row(vk::CullModeFlags::BACK, vk::FrontFace::COUNTER_CLOCKWISE), "..11");
    assert_eq!(first_row(vk::CullModeFlags::FRONT, vk::FrontFace::COUNTER_CLOCKWISE), "22..");
}

#[test]
fn polygon_mode_and_provoking_vertex_can_be_dynamic() {
    let gpu = Gpu::new();
    let api = ash::ext::extended_dynamic_state3::Device::new(&gpu.instance, &gpu.device);
    let dynamic = vec![vk::DynamicState::POLYGON_MODE_EXT, vk::DynamicState::PROVOKING_VERTEX_MODE_EXT];
    let graphics = Graphics { dynamic, ..flat(&gpu, Topology::TRIANGLE_LIST) };
    run_with(&gpu, &graphics, &shaded(&[[0.5, 0.5], [3.5, 0.5], [1.5, 2.5]]), |commands| unsafe {
        api.cmd_set_polygon_mode(commands, vk::PolygonMode::POINT);
        api.cmd_set_provoking_vertex_mode(commands, vk::ProvokingVertexModeEXT::LAST_VERTEX);
        gpu.device.cmd_draw(commands, 3, 1, 0, 0);
    });
    assert_eq!(picture(&gpu, graphics.target.color), "3..3 .... .3.. ....");
}

#[test]
fn indices_restart_strips_and_take_the_vertex_offset() {
    let gpu = Gpu::new();
    let grid: Vec<Vertex> = (0..25).map(|index| [(index % 5) as f32, (index / 5) as f32, 0.5, 1.0]).collect();
    let indices = gpu.buffer(&[99u16, 0, 2, 5, 7, 0xffff, 11, 12, 21, 22]);
    let dynamic = vec![vk::DynamicState::PRIMITIVE_RESTART_ENABLE];
    let graphics = Graphics { dynamic, ..flat(&gpu, Topology::TRIANGLE_STRIP) };
    run_with(&gpu, &graphics, &grid, |commands| unsafe {
        gpu.device.cmd_set_primitive_restart_enable(commands, true);
        gpu.device.cmd_bind_index_buffer(commands, indices.handle, 0, vk::IndexType::UINT16);
        gpu.device.cmd_draw_indexed(commands, 9, 1, 1, 1, 0);
    });
    assert_eq!(picture(&gpu, graphics.target.color), ".11. .... ..1. ..1.");
}

#[test]
fn indirect_draws_stop_at_their_count_and_know_their_parameters() {
    let gpu = Gpu::new();
    let vertex = "
        layout(location = 0) out float shade;
        void main() {
            gl_Position = vec4((vec2(gl_VertexIndex, gl_InstanceIndex) + 0.5) / 2.0 - 1.0, 0.5, 1.0);
            gl_PointSize = 1.0;
            shade = 1 + gl_DrawID + 2 * gl_BaseVertex + gl_BaseInstance;
        }";
    let graphics = Graphics::new(&[glsl("vert", vertex), glsl("frag", SHADED)], &gpu.bind(&[]), gpu.target(4));
    let draws = gpu.buffer(&[[2u32, 1, 0, 0], [1, 2, 2, 1], [4, 4, 0, 0]]);
    let count = gpu.buffer(&[2u32]);
    Graphics { topology: Topology::POINT_LIST, ..graphics.clone() }.run(&gpu, |commands| unsafe {
        gpu.device.cmd_draw_indirect_count(commands, draws.handle, 0, count.handle, 0, 3, 16)
    });
    assert_eq!(picture(&gpu, graphics.target.color), "11.. ..7. ..7. ....");
}

#[test]
fn attributes_are_converted_and_completed() {
    use vk::Format;
    let gpu = Gpu::new();
    let vertex = "
        layout(location = 0) in vec4 given;
        layout(location = 0) flat out vec4 value;
        void main() { gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1.0; value = given; }";
    let shaders = [glsl("vert", vertex), fragment("layout(location = 0) flat in vec4 value;", "color = value;")];
    let point = Graphics { topology: Topology::POINT_LIST, ..scene_in(&gpu, &shaders, gpu.target(1)) };
    for (format, bits, expected) in [
        (Format::B8G8R8A8_UNORM, 0xff00_3366u32, [0.0, 0.2, 0.4, 1.0]),
        (Format::R8G8_SNORM, 0x7f80, [-1.0, 1.0, 0.0, 1.0]),
        (Format::R16G16_SSCALED, 0xfffe_0100, [256.0, -2.0, 0.0, 1.0]),
        (Format::R16G16_SFLOAT, 0xc000_3800, [0.5, -2.0, 0.0, 1.0]),
        (Format::A2B10G10R10_UNORM_PACK32, 0x400f_fc00, [0.0, 1.0, 0.0, 1.0 / 3.0]),
    ] {
        let graphics = Graphics { attributes: vec![(format, 4)], stride: 8, ..point.clone() };
        run_with(&gpu, &graphics, &[0, 0, 0, bits], |commands| unsafe { gpu.device.cmd_draw(commands, 1, 1, 1, 0) });
        assert_eq!(gpu.download::<Pixel>(graphics.target.color, 0), [expected], "{format:?}");
    }
}

#[test]
fn an_instanced_attribute_steps_by_its_divisor() {
    let gpu = Gpu::new();
    let api = ash::ext::vertex_input_dynamic_state::Device::new(&gpu.instance, &gpu.device);
    let vertex = glsl("vert", &PLACED.replace("vertex.xy", "(vertex.xy + vec2(gl_InstanceIndex - 1, 0))"));
    let graphics = Graphics {
        topology: Topology::POINT_LIST,
        dynamic: vec![vk::DynamicState::VERTEX_INPUT_EXT],
        ..scene_in(&gpu, &[vertex, glsl("frag", SHADED)], gpu.target(4))
    };
    let binding = vk::VertexInputBindingDescription2EXT::default().stride(16).input_rate(vk::VertexInputRate::INSTANCE);
    let attribute = vk::VertexInputAttributeDescription2EXT::default().format(vk::Format::R32G32B32A32_SFLOAT);
    run_with(&gpu, &graphics, &shaded(&[[0.5, 0.5], [0.5, 1.5], [0.5, 2.5]]), |commands| unsafe {
        api.cmd_set_vertex_input(commands, &[binding.divisor(3)], &[attribute]);
        gpu.device.cmd_draw(commands, 1, 4, 0, 1);
    });
    assert_eq!(picture(&gpu, graphics.target.color), ".... 222. ...3 ....");
}

#[test]
fn clip_distances_cut_and_cull_distances_drop() {
    let gpu = Gpu::new();
    let distances = "gl_ClipDistance[0] = vertex.x - 1.0; gl_ClipDistance[1] = 3.0 - vertex.y;
        gl_CullDistance[0] = vertex.w > 1.0 ? -1.0 : vertex.x - 3.9; shade";
    let vertex = glsl("vert", &PLACED.replace("  shade", distances));
    let graphics = scene_in(&gpu, &[vertex, glsl("frag", SHADED)], gpu.target(4));
    assert_eq!(draw(&gpu, &graphics, &[whole(0.5, 1.0), whole(0.5, 2.0)].concat()), ".111 .111 .111 ....");
}

#[test]
fn the_depth_planes_clip_unless_depth_is_clamped() {
    let gpu = Gpu::new();
    let mut graphics = scene(&gpu);
    let slope = whole(0.0, 1.0).map(|[x, y, _, shade]| [x, y, 0.5 * x - 0.5, shade]);
    assert_eq!(draw(&gpu, &graphics, &slope), ".11. .11. .11. .11.");
    graphics.raster.depth_clamp_enable = vk::TRUE;
    assert_eq!(draw(&gpu, &graphics, &slope), "1111 1111 1111 1111");
}

#[test]
fn a_triangle_behind_the_eye_keeps_its_visible_part() {
    let gpu = Gpu::new();
    let vertex = "layout(location = 0) in vec4 vertex; void main() { gl_Position = vertex; }";
    let graphics = scene_in(&gpu, &[glsl("vert", vertex), fragment("", "color = vec4(1);")], gpu.target(4));
    let floor = [[-9.0, 0.0, 0.5, 1.0], [9.0, 0.0, 0.5, 1.0], [0.0, 4.0, -0.5, -1.0]];
    assert_eq!(draw(&gpu, &graphics, &floor), ".... .... 1111 1111");
}

#[test]
fn each_viewport_has_its_own_scissor_and_may_be_flipped() {
    let gpu = Gpu::new();
    let vertex = PLACED.replace("  shade", "gl_ViewportIndex = gl_InstanceIndex; shade");
    let vertex = glsl("vert", &format!("#extension GL_ARB_shader_viewport_layer_array : require\n{vertex}"));
    let shaders = [vertex, fragment("", "color = vec4(1 + gl_ViewportIndex);")];
    let graphics = Graphics {
        dynamic: vec![vk::DynamicState::VIEWPORT_WITH_COUNT, vk::DynamicState::SCISSOR_WITH_COUNT],
        ..scene_in(&gpu, &shaders, gpu.target(4))
    };
    let half = vk::Viewport::default().width(2.0).height(4.0).max_depth(1.0);
    let narrow = vk::Rect2D { offset: vk::Offset2D { x: 3, y: 0 }, extent: vk::Extent2D { width: 1, height: 4 } };
    run_with(&gpu, &graphics, &rectangle([0.0, 0.0, 4.0, 1.0], 0.5, 0.0), |commands| unsafe {
        gpu.device.cmd_set_viewport_with_count(commands, &[half, half.x(2.0).y(4.0).height(-4.0)]);
        gpu.device.cmd_set_scissor_with_count(commands, &[graphics.target.area(), narrow]);
        gpu.device.cmd_draw(commands, 6, 2, 0, 0);
    });
    assert_eq!(picture(&gpu, graphics.target.color), "11.. .... .... ...2");
}

#[test]
fn a_large_draw_keeps_the_order_of_its_primitives() {
    let gpu = Gpu::new();
    let mut graphics = Graphics { target: gpu.target(96), ..scene(&gpu) };
    // Each shade is the new one less the old, so any other order gives another number.
    graphics = additive(graphics);
    graphics.blend.color_blend_op = vk::BlendOp::SUBTRACT;
    let layers: Vec<Vertex> = (1..=40).flat_map(|layer| whole(0.5, (layer * layer) as f32)).collect();
    run(&gpu, &graphics, &layers);
    assert!(gpu.download::<Pixel>(graphics.target.color, 0).iter().all(|pixel| pixel[0] == 820.0));
}
