//! The depth and stencil tests.

use super::*;
use vk::{CompareOp, Format, ImageAspectFlags as Aspects, StencilOp};

fn with_depth(gpu: &Gpu, mut graphics: Graphics, format: Format, compare: CompareOp) -> Graphics {
    graphics.target.depth_stencil = Some(gpu.image(ImageSpec::new(format, 4, 4)));
    graphics.depth_stencil =
        graphics.depth_stencil.depth_test_enable(true).depth_write_enable(true).depth_compare_op(compare);
    graphics
}

fn depths(gpu: &Gpu, graphics: &Graphics) -> Vec<f32> {
    gpu.download_aspect(graphics.target.depth_stencil.unwrap(), Aspects::DEPTH, 0)
}

fn stencil(gpu: &Gpu, graphics: &Graphics) -> Vec<u8> {
    gpu.download_aspect(graphics.target.depth_stencil.unwrap(), Aspects::STENCIL, 0)
}

fn column(x: u32, depth: f32, shade: f32) -> [Vertex; 6] {
    rectangle([x as f32, 0.0, x as f32 + 1.0, 4.0], depth, shade)
}

#[test]
fn each_comparison_holds_in_each_format() {
    let gpu = Gpu::new();
    let plain = Graphics { dynamic: vec![vk::DynamicState::DEPTH_COMPARE_OP], ..scene(&gpu) };
    let vertices = [whole(0.5, 1.0), column(0, 0.25, 2.0), column(1, 0.5, 2.0), column(2, 0.75, 2.0)].concat();
    for format in [Format::D16_UNORM, Format::D24_UNORM_S8_UINT, Format::D32_SFLOAT, Format::D32_SFLOAT_S8_UINT] {
        let graphics = with_depth(&gpu, plain.clone(), format, CompareOp::NEVER);
        for (op, expected) in (0..).zip(["111", "211", "121", "221", "112", "212", "122", "222"]) {
            run_with(&gpu, &graphics, &vertices, |commands| unsafe {
                gpu.device.cmd_set_depth_compare_op(commands, CompareOp::ALWAYS);
                gpu.device.cmd_draw(commands, 6, 1, 0, 0);
                gpu.device.cmd_set_depth_compare_op(commands, CompareOp::from_raw(op));
                gpu.device.cmd_draw(commands, 18, 1, 6, 0);
            });
            assert_eq!(&picture(&gpu, graphics.target.color)[..3], expected, "{format:?} {op}");
        }
    }
}

#[test]
fn bias_has_a_slope_a_constant_and_a_clamp() {
    let gpu = Gpu::new();
    let mut graphics = with_depth(&gpu, scene(&gpu), Format::D32_SFLOAT, CompareOp::ALWAYS);
    let slope = whole(0.0, 1.0).map(|[x, y, _, shade]| [x, y, 0.5 + x / 16.0, shade]);
    let mut first_depth = |constant: f32, factor: f32, clamp: f32| {
        let raster = graphics.raster.depth_bias_enable(true).depth_bias_constant_factor(constant);
        graphics.raster = raster.depth_bias_slope_factor(factor).depth_bias_clamp(clamp);
        run(&gpu, &graphics, &slope);
        depths(&gpu, &graphics)[0] - 0.53125
    };
    assert_eq!(first_depth(0.0, 2.0, 0.0), 0.125);
    assert_eq!(first_depth(-1024.0, 0.0, 0.0), -1.0 / 16384.0);
    assert_eq!(first_depth(0.0, 2.0, 0.03125), 0.03125);
}

#[test]
fn bounds_test_the_stored_depth() {
    let gpu = Gpu::new();
    let mut graphics = with_depth(&gpu, scene(&gpu), Format::D16_UNORM, CompareOp::ALWAYS);
    graphics.depth_stencil =
        graphics.depth_stencil.depth_bounds_test_enable(true).min_depth_bounds(0.4).max_depth_bounds(1.0);
    let vertices = [column(0, 0.25, 1.0), column(1, 0.5, 1.0), whole(0.0, 2.0)].concat();
    assert_eq!(draw(&gpu, &graphics, &vertices), "1222 1222 1222 1222");
}

#[test]
fn a_shader_may_replace_the_depth() {
    let gpu = Gpu::new();
    let body = "gl_FragDepth = gl_FragCoord.z * gl_FragCoord.x; color = vec4(1);";
    let graphics = scene_in(&gpu, &[glsl("vert", PLACED), fragment("", body)], gpu.target(4));
    let graphics = with_depth(&gpu, graphics, Format::D32_SFLOAT, CompareOp::LESS);
    assert_eq!(draw(&gpu, &graphics, &whole(0.5, 0.0)), "11.. 11.. 11.. 11..");
    assert_eq!(depths(&gpu, &graphics)[..4], [0.25, 0.75, 1.0, 1.0]);
}

#[test]
fn only_early_tests_hide_side_effects_and_ignore_a_discard() {
    let gpu = Gpu::new();
    for (mode, runs, depth) in [("", 32, 1.0), ("layout(early_fragment_tests) in;", 16, 0.25)] {
        let counter = gpu.buffer(&[0u32]);
        let declarations = format!("{mode} layout(binding = 0) buffer Counter {{ uint count; }};");
        let shader =
            fragment(&declarations, "atomicAdd(count, 1); if (gl_FragCoord.x < 1.0) discard; color = vec4(1);");
        let bindings = gpu.bind(&[Resource::Storage(counter)]);
        let graphics = Graphics { bindings, ..scene_in(&gpu, &[glsl("vert", PLACED), shader], gpu.target(4)) };
        let graphics = with_depth(&gpu, graphics, Format::D32_SFLOAT, CompareOp::LESS);
        assert_eq!(draw(&gpu, &graphics, &[whole(0.25, 0.0), whole(0.5, 0.0)].concat()), ".111 .111 .111 .111");
        assert_eq!((counter.read::<u32>()[0], depths(&gpu, &graphics)[0]), (runs, depth), "{mode}");
    }
}

#[test]
fn each_stencil_operation_changes_the_bits_in_its_mask() {
    let gpu = Gpu::new();
    let plain = scene(&gpu);
    for format in [Format::D24_UNORM_S8_UINT, Format::D32_SFLOAT_S8_UINT] {
        let mut graphics = with_depth(&gpu, plain.clone(), format, CompareOp::ALWAYS);
        for (op, expected) in (0..).zip([0, 0, 0x25, 3, 0, 0x3f, 3, 0x3d]) {
            let face = vk::StencilOpState::default().compare_op(CompareOp::ALWAYS).write_mask(0x3f).reference(0xa5);
            graphics.depth_stencil =
                graphics.depth_stencil.stencil_test_enable(true).back(face.pass_op(StencilOp::from_raw(op)));
            run(&gpu, &graphics, &[column(0, 0.5, 1.0); 3].concat());
            assert_eq!(stencil(&gpu, &graphics)[..2], [expected, 0], "{format:?} {op}");
        }
    }
}

#[test]
fn each_facing_and_each_outcome_has_its_stencil_operation() {
    let gpu = Gpu::new();
    let mut graphics = with_depth(&gpu, scene(&gpu), Format::D24_UNORM_S8_UINT, CompareOp::LESS);
    let face = vk::StencilOpState::default().compare_mask(0x0f).write_mask(0xff).reference(0x70);
    let back =
        face.compare_op(CompareOp::EQUAL).fail_op(StencilOp::INVERT).depth_fail_op(StencilOp::DECREMENT_AND_WRAP);
    let front = face.compare_op(CompareOp::NEVER).fail_op(StencilOp::REPLACE);
    graphics.depth_stencil = graphics
        .depth_stencil
        .stencil_test_enable(true)
        .front(front)
        .back(back.pass_op(StencilOp::INCREMENT_AND_CLAMP));
    let mut facing = column(3, 0.5, 1.0);
    facing.reverse();
    let vertices = [column(0, 0.5, 1.0), column(1, 0.5, 2.0), column(1, 0.25, 3.0), column(2, 1.0, 4.0), facing];
    assert_eq!(&draw(&gpu, &graphics, &vertices.concat())[..4], "12..");
    assert_eq!(stencil(&gpu, &graphics)[..4], [1, 0xfe, 0xff, 0x70]);
}
