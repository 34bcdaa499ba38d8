//! What the back end does only for some shapes of code. Each test sees that it was done, and checks the values.

use crate::harness::*;
use ash::vk;

const FIBERS: u32 = 32;

fn shader(declarations: &str, body: &str) -> Shader {
    let source = format!(
        "layout(local_size_x = {FIBERS}) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        {declarations}
        void main() {{ uint id = gl_LocalInvocationID.x; {body} }}"
    );
    glsl("comp", &source)
}

fn assembly(gpu: &Gpu, shader: &Shader, other: Resource) -> String {
    let bindings = gpu.bind(&[Resource::Storage(gpu.buffer(&[0u32])), other]);
    gpu.executables(Compute::new(shader, &bindings).inspectable().create(gpu)).remove(0).assembly
}

/// What follows the preamble.
fn main_code(assembly: &str) -> &str {
    assembly.rsplit("shpe").next().unwrap()
}

#[test]
fn indexed_uniforms_are_read_from_the_const_file() {
    let uniforms = "struct Item { uvec4 a, b, c; };
        layout(binding = 1) uniform Uniforms { uvec4 head; uvec4 near[8]; Item items[50]; uvec4 far[40]; };";
    // Each word holds its own number.
    let near = |index: u32, component: u32| 4 * (1 + index) + component;
    let item = |index: u32, word: u32| 4 * (9 + 3 * index) + word;
    let far = |index: u32, component: u32| 4 * (159 + index) + component;
    let cases: [(&str, &dyn Fn(u32) -> u32); 7] = [
        ("near[i & 7].y * 1000 + near[i >> 2].w", &|i| near(i & 7, 1) * 1000 + near(i >> 2, 3)),
        ("items[i].c.z * 1000 + items[i + 18].a.x", &|i| item(i, 10) * 1000 + item(i + 18, 0)),
        ("far[39 - i].x + near[i & 3].x + head.y", &|i| far(39 - i, 0) + near(i & 3, 0) + 1),
        ("far[i][i & 3]", &|i| far(i, i & 3)),
        // The index is negative until its constant is added, and the next wraps on its way into the array.
        ("far[int(data[id] ^ 0xffffffffu) + 32].z", &|i| far(31 - i, 2)),
        ("far[(i + 0x40000000u) * 4 % 32].y", &|i| far(i * 4 % 32, 1)),
        // The guard may be flattened, so that fibers read far outside the array.
        ("i < 2 ? far[i * 30].w : 5", &|i| if i < 2 { far(i * 30, 3) } else { 5 }),
    ];
    let indices: Vec<u32> = (0..FIBERS).collect();
    for gpu in each_gpu() {
        let words = gpu.buffer(&(0..4 * 199).collect::<Vec<u32>>());
        for (expression, expected) in cases {
            let shader = shader(uniforms, &format!("uint i = data[id]; data[id] = {expression};"));
            assert!(assembly(&gpu, &shader, Resource::Uniform(words)).contains("c<a0.x"), "{expression}");
            let expected: Vec<u32> = (0..FIBERS).map(expected).collect();
            assert_eq!(gpu.compute_both_ways(&shader, &indices, &[Resource::Uniform(words)]), expected, "{expression}");
        }
    }
}

#[test]
fn a_uniform_at_a_dynamic_component_is_right_in_every_place() {
    let cases: [(&str, &dyn Fn(u32) -> u32); 4] = [
        ("packed[i >> 2][i & 3]", &|i| 4 + i),
        ("packed[7 - (i >> 2)][3 - (i & 3)] * 100 + packed[i & 1].y", &|i| (35 - i) * 100 + 5 + 4 * (i & 1)),
        // The preamble reads this one.
        ("packed[head.y][head.z] + i", &|i| 10 + i),
        ("head[i & 3]", &|i| i & 3),
    ];
    let indices: Vec<u32> = (0..FIBERS).collect();
    for gpu in each_gpu() {
        // Each word holds its own number. The longer array does not fit the const file.
        let words = gpu.buffer(&(0..4 * 1001).collect::<Vec<u32>>());
        for (length, (expression, expected)) in [8, 1000].into_iter().flat_map(|length| cases.map(|it| (length, it))) {
            let uniforms = format!("layout(binding = 1) uniform Uniforms {{ uvec4 head; uvec4 packed[{length}]; }};");
            let shader = shader(&uniforms, &format!("uint i = data[id]; data[id] = {expression};"));
            if length == 8 {
                assert!(!main_code(&assembly(&gpu, &shader, Resource::Uniform(words))).contains("sel"));
            }
            let expected: Vec<u32> = (0..FIBERS).map(expected).collect();
            assert_eq!(gpu.compute_both_ways(&shader, &indices, &[Resource::Uniform(words)]), expected, "{expression}");
        }
    }
}

#[test]
fn guarded_loads_go_out_together_wherever_their_indices_point() {
    let padded = "layout(binding = 1) readonly buffer Row { uint row[]; };
        uint padded(uint at) { return at < 8 ? row[at] : 100; }";
    let shader =
        shader(padded, "uint at = data[id]; data[id] = padded(at - 1) + padded(at) * 3 + padded(at * 0x1234567);");
    let padded = |at: u32| if at < 8 { 10 + at } else { 100 };
    let indices: Vec<u32> = (0..FIBERS).collect();
    let sum = |&at: &u32| padded(at.wrapping_sub(1)) + padded(at) * 3 + padded(at.wrapping_mul(0x1234567));
    for gpu in each_gpu() {
        let row = Resource::Storage(gpu.buffer(&(10..18).collect::<Vec<u32>>()));
        let listing = assembly(&gpu, &shader, row);
        assert!(!listing.contains("br "), "{listing}");
        assert_eq!(gpu.compute_both_ways(&shader, &indices, &[row]), indices.iter().map(sum).collect::<Vec<_>>());
    }
}

/// The preamble makes both loads, though the first lies before the buffer.
#[test]
fn a_uniform_load_is_right_beside_one_that_its_guard_rules_out() {
    let row = "layout(binding = 1) readonly buffer Row { uint row[]; };";
    let bodies = [
        "uint at = row[7]; data[id] = (at > 0 ? row[at - 1] : 100) + row[at];",
        "uint at = row[7] - 1; data[id] = row[at + 1]; if (at < 8) data[id] *= row[at]; else data[id] += 100;",
    ];
    for gpu in each_gpu() {
        let words = Resource::Storage(gpu.buffer(&[10u32, 11, 12, 13, 14, 15, 16, 0]));
        for body in bodies {
            assert_eq!(gpu.compute(&shader(row, body), &[0u32; FIBERS as usize], &[words]), [110; FIBERS as usize]);
        }
    }
}

#[test]
fn the_preamble_takes_the_consts_that_uniforms_leave() {
    const WEIGHTS: u32 = 640;
    let terms: String = (0..WEIGHTS).map(|index| format!("sum = (sum ^ weights[{index}]) + id;")).collect();
    let buffer = "layout(binding = 1) readonly buffer Weights { uint weights[]; };";
    let shader = shader(buffer, &format!("uint sum = data[id]; {terms} data[id] = sum;"));
    let gpu = Gpu::new();
    let weights = Resource::Storage(gpu.buffer(&(0..WEIGHTS).collect::<Vec<u32>>()));
    assert!(!main_code(&assembly(&gpu, &shader, weights)).contains("isam"));
    let sum = |id: u32| (0..WEIGHTS).fold(0, |sum, weight| (sum ^ weight) + id);
    let expected: Vec<u32> = (0..FIBERS).map(sum).collect();
    assert_eq!(gpu.compute(&shader, &[0u32; FIBERS as usize], &[weights]), expected);
}

#[test]
fn a_column_of_a_row_major_matrix_reaches_all_its_rows() {
    let gpu = Gpu::new();
    let words = gpu.buffer(&(0..16).map(|word| word as f32).collect::<Vec<_>>());
    let uniforms = "layout(binding = 1, row_major) uniform Uniforms { mat4 matrix; };";
    let shader = shader(uniforms, "vec4 column = matrix[data[id] & 3]; data[id] = uint(column.w * 100 + column.y);");
    let indices: Vec<u32> = (0..FIBERS).collect();
    let expected: Vec<u32> = indices.iter().map(|i| (12 + i % 4) * 100 + 4 + i % 4).collect();
    assert_eq!(gpu.compute_both_ways(&shader, &indices, &[Resource::Uniform(words)]), expected);
}

#[test]
fn an_image_that_is_only_read_is_fetched_through_the_texture_cache() {
    let read = "data[id] = imageLoad(image, ivec2(id % 8, id / 8)).x;";
    let write = "imageStore(image, ivec2(id % 8, id / 8), uvec4(7 * id + 1));";
    let add = "imageAtomicAdd(image, ivec2(id % 8, id / 8), 0);";
    let texels: Vec<u32> = (0..FIBERS).map(|texel| 7 * texel + 1).collect();
    let cases = [
        ("readonly", "", true),
        ("", "", true),
        ("coherent", "", false),
        ("", write, false),
        ("layout(r32ui)", add, false),
        ("", "mark(image);", false),
    ];
    let mark = "void mark(writeonly uimage2D it) { imageStore(it, ivec2(0), uvec4(1)); }";
    for gpu in each_gpu() {
        let image = gpu.image(ImageSpec::new(vk::Format::R32_UINT, 8, 4));
        gpu.upload(image, 0, &texels);
        for (qualifier, before, is_fetched) in cases {
            let declaration = format!(
                "#extension GL_EXT_shader_image_load_formatted : require
                layout(binding = 1) {qualifier} uniform uimage2D image; {mark}"
            );
            let shader = shader(&declaration, &format!("{before} {read}"));
            let listing = assembly(&gpu, &shader, Resource::StorageImage(image));
            assert_eq!(listing.contains("isam"), is_fetched, "{qualifier} {before}");
            assert_eq!(gpu.compute(&shader, &[0u32; FIBERS as usize], &[Resource::StorageImage(image)]), texels);
        }
    }
}

/// Each order of updates to four neighbours, among them reads of what a store that is still to merge has written.
#[test]
fn merged_loads_and_stores_pass_each_other_only_where_they_do_not_overlap() {
    let gpu = Gpu::new();
    let orders: [&[(usize, usize)]; 4] = [
        &[(0, 0), (1, 1), (2, 2), (3, 3)],
        &[(3, 3), (2, 2), (1, 1), (0, 0)],
        &[(2, 3), (3, 0), (0, 2), (1, 1)],
        &[(1, 0), (2, 1), (3, 2), (0, 3)],
    ];
    for order in orders {
        let update = |(to, from): &(usize, usize)| format!("data[4 * id + {to}] = data[4 * id + {from}] * 3 + 1;");
        let shader = shader("", &order.iter().map(update).collect::<String>());
        let start: Vec<u32> = (0..4 * FIBERS).collect();
        let mut expected = start.clone();
        for own in expected.chunks_mut(4) {
            order.iter().for_each(|&(to, from)| own[to] = own[from] * 3 + 1);
        }
        assert_eq!(gpu.compute(&shader, &start, &[]), expected, "{order:?}");
    }
}

#[test]
fn a_bound_of_equal_numbers_needs_no_scan() {
    let extension = "#extension GL_KHR_shader_subgroup_arithmetic : require";
    let shader = shader(extension, "if (id % 3 != 0) data[id] = subgroupMax(data[id]) * 100 + subgroupAnd(data[id]);");
    for gpu in each_gpu() {
        // Fiber 0 takes no part, and fiber 31 does.
        for (last, combined) in [(7, 707), (9, 901)] {
            let mut numbers = [7u32; FIBERS as usize];
            (numbers[0], numbers[31]) = (50, last);
            let expected: Vec<u32> = (0..32).map(|id| if id % 3 == 0 { numbers[id] } else { combined }).collect();
            assert_eq!(gpu.compute_both_ways(&shader, &numbers, &[]), expected);
        }
        let listing = assembly(&gpu, &shader, Resource::Uniform(gpu.buffer(&[0u32])));
        assert!(listing.contains("ball"), "no vote leads past the scan in {listing}");
    }
}

#[test]
fn signed_division_by_a_power_of_two_rounds_towards_zero() {
    let gpu = Gpu::new();
    let numbers: Vec<i32> = (-14..14).chain([i32::MIN, i32::MIN + 1, i32::MAX, -(1 << 23) - 1]).collect();
    for divisor in [1, 2, 8, 1 << 23, 1 << 24, i32::MIN] {
        let shader = shader("", &format!("data[id] = int(data[id]) / int({}u);", divisor as u32));
        let expected: Vec<i32> = numbers.iter().map(|number| number / divisor).collect();
        assert_eq!(gpu.compute(&shader, &numbers, &[]), expected, "{divisor}");
    }
}

/// Only half of the register file has half names, so the larger count must spill though the file is not full.
#[test]
fn half_registers_are_spilled_only_past_their_own_limit() {
    let gpu = Gpu::new();
    for (count, spills) in [(170u32, false), (230, true)] {
        let each = |statement: &dyn Fn(u32) -> String| (0..count).map(statement).collect::<String>();
        let source = format!(
            "#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
            layout(binding = 0) buffer Data {{ uint data[]; }};
            void main() {{
                {}
                for (uint trip = 0; trip < data[0]; trip++) {{ uint16_t term = uint16_t(data[1 + trip]); {} }}
                {}
            }}",
            each(&|it| format!("uint16_t sum{it} = uint16_t({it});\n")),
            each(&|it| format!("sum{it} = (sum{it} ^ term) + uint16_t({it});\n")),
            each(&|it| format!("data[{}] = uint(sum{it});\n", 3 + it)),
        );
        let shader = glsl("comp", &source);
        assert_eq!(gpu.executable(&shader).statistics["STP Count"] > 0, spills, "{count}");
        let mut data = vec![2, 0x1234, 0x0f0f];
        let sums = (0..count).map(|it| data[1..].iter().fold(it, |sum, term| (sum ^ term) + it));
        let expected: Vec<u32> = data.iter().copied().chain(sums).collect();
        data.resize(expected.len(), 0);
        assert_eq!(gpu.compute(&shader, &data, &[]), expected, "{count}");
    }
}

/// Words beyond the half registers must be unpacked after all.
#[test]
fn packed_halves_are_read_in_place_while_they_have_names() {
    const ONE_AND_TWO: u32 = 0x4000_3c00;
    const THREE_AND_FOUR: u32 = 0x4400_4200;
    let gpu = Gpu::new();
    for (count, unpacks) in [(8u32, false), (120, true)] {
        let each = |statement: &dyn Fn(u32) -> String| (0..count).map(statement).collect::<String>();
        let source = format!(
            "layout(binding = 0) buffer Data {{ uint data[]; }};
            void main() {{
                {}
                vec2 sum = vec2(0.0);
                for (uint trip = 0; trip < data[0]; trip++) {{ {} }}
                data[0] = uint(sum.x + 1000.0 * sum.y);
            }}",
            each(&|it| format!("uint word{it} = data[2 + {it}];\n")),
            each(&|it| format!("sum += unpackHalf2x16(word{it}); word{it} ^= data[1];\n")),
        );
        let shader = glsl("comp", &source);
        assert_eq!(gpu.executable(&shader).assembly.contains("shr.b h"), unpacks, "{count}");
        let mut data = vec![2, ONE_AND_TWO ^ THREE_AND_FOUR];
        data.resize(2 + count as usize, ONE_AND_TWO);
        assert_eq!(gpu.compute(&shader, &data, &[])[0], count * 6004, "{count}");
    }
}

#[test]
fn the_a750_uses_its_early_preamble_aliases_and_last_uses() {
    let fragment = "layout(binding = 0) uniform Uniforms { float a, b, c; };
        layout(binding = 1) uniform sampler2D image;
        layout(location = 0) out vec4 color;
        void main() {
            float texel = texelFetch(image, ivec2(gl_FragCoord.x, 1), 0).x;
            color = vec4(texel * sqrt(a * b + c), texel + gl_FragCoord.y, 0.25, 1);
        }";
    let gpu = Gpu::on(Driver::Neep("a750"));
    let image = gpu.image(ImageSpec::new(vk::Format::R32_SFLOAT, 2, 2));
    gpu.upload(image, 0, &[1f32, 2.0, 3.0, 4.0]);
    let uniforms = Resource::Uniform(gpu.buffer(&[3f32, 4.0, 4.0]));
    let bindings = gpu.bind(&[uniforms, Resource::Combined(image, gpu.sampler(Default::default()))]);
    let target = Target::new(gpu.image(ImageSpec::new(vk::Format::R32G32B32A32_SFLOAT, 2, 1)));
    let graphics = Graphics::new(&[glsl("vert", FULL_SCREEN), glsl("frag", fragment)], &bindings, target).inspectable();
    assert_eq!(graphics.draw::<[f32; 4]>(&gpu, 3), [[12.0, 3.5, 0.25, 1.0], [16.0, 4.5, 0.25, 1.0]]);

    let executables = gpu.executables(graphics.create(&gpu));
    let shader = executables.iter().find(|executable| executable.name == "FS").unwrap();
    assert_eq!(shader.statistics["Early preamble"], 1, "{}", shader.assembly);
    for form in ["alias.tex", "alias.rt", "(last)"] {
        assert!(shader.assembly.contains(form), "{form}: {}", shader.assembly);
    }
}
