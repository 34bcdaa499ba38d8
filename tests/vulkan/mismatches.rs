//! Stages that do not fit each other, or the pipeline's state, are refused when the pipeline is created.

use crate::harness::*;
use ash::vk::PrimitiveTopology as Topology;

const VERTEX: (&str, &str) = ("vert", FULL_SCREEN);
const FRAGMENT: (&str, &str) = ("frag", "layout(location = 0) out vec4 color; void main() { color = vec4(1); }");
const CONTROL: (&str, &str) = ("tesc", "layout(vertices = 3) out; void main() { gl_TessLevelOuter[0] = 1; }");
const EVALUATION: (&str, &str) = ("tese", "layout(triangles) in; void main() { gl_Position = vec4(1); }");
const FROM_LINES: (&str, &str) = ("geom", "layout(lines) in; layout(points, max_vertices = 1) out; void main() {}");

#[track_caller]
fn assert_refused(stages: &[(&str, &str)], change: impl FnOnce(&mut Graphics), parts: &[&str]) {
    let gpu = Gpu::unvalidated();
    let shaders: Vec<Shader> = stages.iter().map(|(stage, source)| glsl(stage, source)).collect();
    let mut graphics = Graphics::new(&shaders, &gpu.bind(&[]), gpu.target(4));
    change(&mut graphics);
    assert!(graphics.try_create(&gpu).is_err());
    gpu.assert_reports(parts);
}

fn patches(graphics: &mut Graphics) {
    graphics.topology = Topology::PATCH_LIST;
}

#[test]
fn the_topology_must_be_what_the_shaders_take() {
    assert_refused(&[VERTEX, FROM_LINES, FRAGMENT], |_| {}, &["TRIANGLE_LIST", "geometry shader takes lines"]);
    assert_refused(&[VERTEX, FRAGMENT], patches, &["PATCH_LIST", "no tessellation shaders"]);
    assert_refused(&[VERTEX, CONTROL, EVALUATION, FRAGMENT], |_| {}, &["need PATCH_LIST"]);
    let empty_patches =
        |graphics: &mut Graphics| (graphics.topology, graphics.patch_points) = (Topology::PATCH_LIST, 0);
    assert_refused(&[VERTEX, CONTROL, EVALUATION, FRAGMENT], empty_patches, &["patchControlPoints is 0"]);
}

#[test]
fn the_stages_must_be_complete() {
    assert_refused(&[FRAGMENT], |_| {}, &["no vertex shader"]);
    assert_refused(&[VERTEX, CONTROL, FRAGMENT], patches, &["no evaluation shader"]);
    assert_refused(&[VERTEX, EVALUATION, FRAGMENT], patches, &["no control shader"]);
    assert_refused(&[VERTEX, ("comp", "void main() {}")], |_| {}, &["cannot have a COMPUTE stage"]);
}

#[test]
fn neighbours_must_agree() {
    assert_refused(&[VERTEX, CONTROL, EVALUATION, FROM_LINES, FRAGMENT], patches, &["lines", "triangles"]);
    let integers =
        "layout(location = 0) flat in ivec2 uv; layout(location = 0) out vec4 color; void main() { color = uv.xyxy; }";
    assert_refused(&[VERTEX, ("frag", integers)], |_| {}, &["location 0"]);
}

#[test]
fn a_dynamic_topology_is_checked_at_the_draw() {
    let gpu = Gpu::unvalidated();
    let shaders = [VERTEX, FROM_LINES, FRAGMENT].map(|(stage, source)| glsl(stage, source));
    let mut graphics = Graphics::new(&shaders, &gpu.bind(&[]), gpu.target(4));
    graphics.dynamic.push(ash::vk::DynamicState::PRIMITIVE_TOPOLOGY);
    let pipeline = graphics.create(&gpu);
    let outcome = gpu.try_submit(|commands| {
        graphics.record(&gpu, commands, pipeline, || unsafe {
            gpu.device.cmd_set_primitive_topology(commands, Topology::POINT_LIST);
            gpu.device.cmd_draw(commands, 3, 1, 0, 0);
        })
    });
    assert!(outcome.is_err());
    gpu.assert_reports(&["POINT_LIST", "geometry shader takes lines"]);
}
