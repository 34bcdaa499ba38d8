//! Draws whose pictures are small enough to write out.

mod bins;
mod blending;
mod consts;
mod depth_stencil;
mod feedback;
mod geometry;
mod multisampling;
mod passes;
mod precision;
mod primitives;
mod tessellation;
mod textures;
mod varyings;

use crate::harness::*;
use ash::vk;

/// x and y in the pixels of a 4 by 4 target, the depth, and a shade.
type Vertex = [f32; 4];
type Pixel = [f32; 4];

const PLACED: &str = "
    layout(location = 0) in vec4 vertex;
    layout(location = 0) out float shade;
    void main() {
        gl_Position = vec4(vertex.xy / 2.0 - 1.0, vertex.z, 1.0);
        gl_PointSize = 1.0;
        shade = vertex.w;
    }";

const SHADED: &str = "
    layout(location = 0) in float shade;
    layout(location = 0) out vec4 color;
    void main() { color = vec4(shade); }";

/// A pipeline that takes [`Vertex`]es.
fn scene_in(gpu: &Gpu, shaders: &[Shader], target: Target) -> Graphics {
    let attributes = vec![(vk::Format::R32G32B32A32_SFLOAT, 0)];
    Graphics { attributes, stride: 16, ..Graphics::new(shaders, &gpu.bind(&[]), target) }
}

/// Draws each vertex's shade.
fn scene(gpu: &Gpu) -> Graphics {
    scene_in(gpu, &[glsl("vert", PLACED), glsl("frag", SHADED)], gpu.target(4))
}

/// A fragment shader that sets `color`.
fn fragment(declarations: &str, body: &str) -> Shader {
    glsl("frag", &format!("{declarations}\nlayout(location = 0) out vec4 color;\nvoid main() {{ {body} }}"))
}

/// Two triangles, clockwise on the screen.
fn rectangle([left, top, right, bottom]: [f32; 4], depth: f32, shade: f32) -> [Vertex; 6] {
    let corners = [[left, top], [right, top], [left, bottom], [right, top], [right, bottom], [left, bottom]];
    corners.map(|[x, y]| [x, y, depth, shade])
}

fn whole(depth: f32, shade: f32) -> [Vertex; 6] {
    rectangle([0.0, 0.0, 4.0, 4.0], depth, shade)
}

/// Records `draws` with `vertices` in buffer 0.
fn run_with<T: bytemuck::Pod>(gpu: &Gpu, graphics: &Graphics, vertices: &[T], draws: impl FnOnce(vk::CommandBuffer)) {
    let buffer = gpu.buffer(vertices);
    graphics.run(gpu, |commands| {
        unsafe { gpu.device.cmd_bind_vertex_buffers(commands, 0, &[buffer.handle], &[0]) };
        draws(commands);
    });
}

fn run(gpu: &Gpu, graphics: &Graphics, vertices: &[Vertex]) {
    run_with(gpu, graphics, vertices, |commands| unsafe {
        gpu.device.cmd_draw(commands, vertices.len() as u32, 1, 0, 0)
    });
}

/// Rows of four values, each rounded to a digit, or a dot for zero.
fn digits(values: impl IntoIterator<Item = f32>) -> String {
    let digit = |value: f32| if value == 0.0 { '.' } else { char::from_digit(value.round() as u32, 36).unwrap_or('#') };
    let all: Vec<char> = values.into_iter().map(digit).collect();
    all.chunks(4).map(String::from_iter).collect::<Vec<_>>().join(" ")
}

/// The red channel of a target of floats.
fn picture(gpu: &Gpu, image: Image) -> String {
    digits(gpu.download::<Pixel>(image, 0).into_iter().map(|pixel| pixel[0]))
}

fn draw(gpu: &Gpu, graphics: &Graphics, vertices: &[Vertex]) -> String {
    run(gpu, graphics, vertices);
    picture(gpu, graphics.target.color)
}

/// Adds each fragment to what is there.
fn additive(graphics: Graphics) -> Graphics {
    let one = vk::BlendFactor::ONE;
    let blend = graphics.blend.blend_enable(true).src_color_blend_factor(one).dst_color_blend_factor(one);
    Graphics { blend, ..graphics }
}

/// A 4 by 4 target of floats with several layers.
fn layered(gpu: &Gpu, layers: u32) -> Target {
    let flat = ImageSpec::new(vk::Format::R32G32B32A32_SFLOAT, 4, 4);
    Target::new(gpu.image(ImageSpec { view_type: vk::ImageViewType::TYPE_2D_ARRAY, extent: [4, 4, layers], ..flat }))
}

#[track_caller]
fn assert_close(seen: &[f32], expected: &[f32], tolerance: f32) {
    let close = seen.len() == expected.len() && seen.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{seen:?} is not within {tolerance} of {expected:?}");
}
