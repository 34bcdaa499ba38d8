//! Stages that want more of the const file than there is.

use super::*;

/// The value of pixel 5, and the statistics of the vertex and the fragment shader.
fn draw_with(vertex: Shader, fragment: Shader) -> (f32, [impl Fn(&str) -> u64; 2]) {
    let gpu = Gpu::new();
    let numbers: Vec<f32> = (0..4 * 408).map(|number| number as f32).collect();
    let bindings = gpu.bind(&[Resource::Uniform(gpu.buffer(&numbers))]);
    let graphics = Graphics::new(&[vertex, fragment], &bindings, gpu.target(4)).inspectable();
    let mut statistics = gpu.statistics(graphics.create(&gpu)).into_iter();
    let stages = [(); 2].map(|()| statistics.next().unwrap()).map(|stage| move |name: &str| stage[name]);
    (graphics.draw::<Pixel>(&gpu, 3)[5][0], stages)
}

/// It passes on `count - 1` times 4, from an indexed array of `count` vec4.
fn vertex_with_array(count: u32) -> Shader {
    let source = format!(
        "layout(binding = 0) uniform Numbers {{ vec4 numbers[{count}]; }};
        layout(location = 0) flat out float passed;
        void main() {{
            gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
            passed = numbers[{count} - 1 - gl_VertexIndex].x;
        }}"
    );
    glsl("vert", &source)
}

#[test]
fn a_large_table_keeps_its_place_beside_a_greedy_vertex_shader() {
    let entries: Vec<String> = (0..1200).map(|index| format!("{}.0", 3 * index)).collect();
    let declarations =
        format!("layout(location = 0) flat in float passed; const float table[] = {{ {} }};", entries.join(", "));
    let body = "int x = int(gl_FragCoord.x); color = vec4(passed + table[1199 * (x & 1)] + table[x + 7]);";
    let (value, [vertex, fragment]) = draw_with(vertex_with_array(280), fragment(&declarations, body));
    assert_eq!(value, (4 * 279 + 3 * 1199 + 3 * 8) as f32);
    assert_eq!(fragment("STP Count"), 0);
    assert!(vertex("Const file size") + fragment("Const file size") <= 512);
}

#[test]
fn a_vertex_shader_takes_what_the_fragment_shader_leaves() {
    let plain = fragment("layout(location = 0) flat in float passed;", "color = vec4(passed);");
    let (value, [vertex, _]) = draw_with(vertex_with_array(408), plain);
    assert_eq!(value, (4 * 407) as f32);
    assert!(vertex("Const file size") >= 408);
}

#[test]
fn literals_take_all_that_the_vertex_shader_is_not_sure_of() {
    let terms: Vec<String> = (0..2400).map(|index| format!("sum = max(sum, x * {}.0);", index + 5)).collect();
    let body = format!("float x = floor(gl_FragCoord.x), sum = passed; {} color = vec4(sum);", terms.join(" "));
    let (value, [vertex, fragment]) =
        draw_with(vertex_with_array(40), fragment("layout(location = 0) flat in float passed;", &body));
    assert_eq!(value, 2404.0);
    assert!(vertex("Const file size") >= 40);
    assert_eq!(fragment("Const file size"), 512 - 100);
}

#[test]
fn tables_that_do_not_fit_are_read_from_memory_in_each_stage() {
    let table = |count: u32, step: u32| {
        let entries: Vec<String> = (0..count).map(|index| format!("vec2({index}, {})", step * index)).collect();
        format!("const vec2 table[] = {{ {} }};", entries.join(", "))
    };
    let vertex = format!(
        "{} layout(location = 0) flat out float passed;
        void main() {{
            vec2 corner = table[gl_VertexIndex];
            gl_Position = vec4(corner.x == 1 ? 3 : -1, corner.y == 10 ? 3 : -1, 0, 1);
            passed = table[299 - gl_VertexIndex].y;
        }}",
        table(300, 5)
    );
    let declarations = format!("layout(location = 0) flat in float passed; {}", table(1000, 3));
    let body = "int x = int(gl_FragCoord.x); vec2 last = table[999 * (x & 1)];
        float wild = table[x * 1000000].x;
        color = vec4(passed + last.x + last.y + table[x + 7].y, wild, 0, 0);";
    let (value, [vertex, fragment]) = draw_with(glsl("vert", &vertex), fragment(&declarations, body));
    assert_eq!(value, (5 * 299 + 4 * 999 + 3 * 8) as f32);
    assert_eq!([vertex("STP Count"), fragment("STP Count")], [0, 0]);
}

#[test]
fn a_varying_of_uniforms_is_computed_by_the_fragment_shader() {
    let vertex = "layout(binding = 0) uniform Numbers { vec4 numbers[280]; };
        layout(location = 0) out float passed;
        void main() {
            gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
            passed = numbers[2].y * numbers[200].x + 0.5;
        }";
    let reader = fragment("layout(location = 0) in float passed;", "color = vec4(passed);");
    let (value, [_, fragment]) = draw_with(glsl("vert", vertex), reader);
    assert_eq!(value, 9.0 * 800.0 + 0.5);
    assert_eq!(fragment("cat2 instructions"), 0);
}
