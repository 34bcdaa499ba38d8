//! Operations on each GPU, with and without optimisation, against the host's own results.

use crate::harness::*;
use ash::vk::PipelineCreateFlags as Flags;

/// A GLSL expression of the `uint`s `a` and `b`, and what it must give.
type Case = (&'static str, fn(u32, u32) -> u32);

const EDGES: [u32; 16] =
    [0, 1, 2, 7, 31, 0x80, 0xff, 0x7fff, 0x8000, 0x1_0001, 0x0100_0003, 0x7fff_ffff, 0x8000_0001, 0xdead_beef, !6, !0];

/// Runs every case on every pair of [`EDGES`].
fn check(cases: &[Case]) {
    let store =
        |(index, (expression, _)): (usize, &Case)| format!("results[{index} * 256 + id] = uint({expression});\n");
    let source = format!(
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 256) in;
        layout(binding = 0) buffer Results {{ uint results[]; }};
        layout(binding = 1) readonly buffer Edges {{ uint edges[]; }};
        void main() {{
            uint id = gl_LocalInvocationIndex, a = edges[id / 16], b = edges[id % 16];
            int i = int(a), j = int(b);
            {}
        }}",
        String::from_iter(cases.iter().enumerate().map(store))
    );
    let shader = glsl("comp", &source);
    for model in MODELS {
        let gpu = Gpu::on(Driver::Neep(model));
        for flags in [Flags::empty(), Flags::DISABLE_OPTIMIZATION] {
            let results = gpu.buffer(&vec![0u32; 256 * cases.len()]);
            let bindings = gpu.bind(&[Resource::Storage(results), Resource::Storage(gpu.buffer(&EDGES))]);
            Compute { flags, ..Compute::new(&shader, &bindings) }.run(&gpu, [1; 3]);
            for (index, result) in results.read::<u32>().into_iter().enumerate() {
                let (expression, expected) = cases[index / 256];
                let a = EDGES[index / 16 % 16];
                let b = EDGES[index % 16];
                assert_eq!(result, expected(a, b), "{expression} of {a:#x} and {b:#x} on the {model}, {flags:?}");
            }
        }
    }
}

#[test]
fn integers_of_32_bits() {
    check(&[
        ("a + b", u32::wrapping_add),
        ("a - b", u32::wrapping_sub),
        ("a * b", u32::wrapping_mul),
        ("a / max(b, 1)", |a, b| a / b.max(1)),
        ("a % max(b, 1)", |a, b| a % b.max(1)),
        ("i / (j | 1)", |a, b| (a as i32 / (b as i32 | 1)) as u32),
        ("a / 7", |a, _| a / 7),
        ("i / -10", |a, _| (a as i32 / -10) as u32),
        ("a << (b & 31)", |a, b| a << (b & 31)),
        ("i >> (b & 31)", |a, b| (a as i32 >> (b & 31)) as u32),
        ("min(i, j)", |a, b| (a as i32).min(b as i32) as u32),
        ("abs(i) * sign(j)", |a, b| ((a as i32).abs() * (b as i32).signum()) as u32),
        ("a < b != i < j", |a, b| ((a < b) != ((a as i32) < b as i32)).into()),
        ("bitCount(a ^ b)", |a, b| (a ^ b).count_ones()),
        ("findMSB(a)", |a, _| a.checked_ilog2().unwrap_or(!0)),
        ("findLSB(a)", |a, _| if a == 0 { !0 } else { a.trailing_zeros() }),
        ("bitfieldReverse(a)", |a, _| a.reverse_bits()),
        ("bitfieldExtract(i, j & 15, 9)", |a, b| ((a as i32 >> (b & 15)) << 23 >> 23) as u32),
        ("bitfieldInsert(a, b, 4, 12)", |a, b| a & !0xfff0 | b << 4 & 0xfff0),
    ]);
}

#[test]
fn uniform_factors_are_gathered() {
    check(&[
        ("a * edges[3] * edges[13]", |a, _| a.wrapping_mul(7).wrapping_mul(0xdead_beef)),
        ("(a + 3) * edges[13] ^ (a - 1) * edges[13]", |a, _| {
            a.wrapping_add(3).wrapping_mul(0xdead_beef) ^ a.wrapping_sub(1).wrapping_mul(0xdead_beef)
        }),
    ]);
}

/// The loads keep the outer branches from becoming selections.
#[test]
fn conditions_that_a_branch_has_settled() {
    check(&[
        ("a < b ? edges[a < b ? 2 : 3] + edges[a >= b ? 4 : 5] : edges[a < b ? 6 : 7]", |a, b| {
            if a < b { 0x82 } else { 0x7fff }
        }),
        ("a > 7 && b > 7 ? edges[a > 7 ? 2 : 3] : edges[a > 7 ? 4 : 5]", |a, b| match (a > 7, b > 7) {
            (true, true) => 2,
            (true, false) => 31,
            (false, _) => 0x80,
        }),
        ("i > 7 || j > 7 ? edges[j > 7 ? 2 : 3] : edges[j <= 7 ? 4 : 5]", |a, b| match (a as i32 > 7, b as i32 > 7) {
            (_, true) => 2,
            (true, false) => 7,
            (false, false) => 31,
        }),
    ]);
}

#[test]
fn integers_of_8_16_and_64_bits() {
    fn long(a: u32, b: u32) -> u64 {
        u64::from(a) << 32 | u64::from(b)
    }
    check(&[
        ("uint8_t(a) * uint8_t(b)", |a, b| (a as u8).wrapping_mul(b as u8).into()),
        ("int(int8_t(i) >> (b & 7))", |a, b| (a as i8 >> (b & 7)) as u32),
        ("int8_t(i) < int8_t(j)", |a, b| ((a as i8) < b as i8).into()),
        ("uint16_t(a) - uint16_t(b)", |a, b| (a as u16).wrapping_sub(b as u16).into()),
        ("int(max(int16_t(i), int16_t(j)))", |a, b| (a as i16).max(b as i16) as u32),
        ("uint16_t(a) / uint16_t(b | 1)", |a, b| (a as u16 / (b as u16 | 1)).into()),
        ("uint64_t(a) * b >> 32", |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        ("int64_t(i) * j >> 32", |a, b| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32),
        ("pack64(uvec2(b, a)) + pack64(uvec2(a, b)) >> 32", |a, b| (long(a, b).wrapping_add(long(b, a)) >> 32) as u32),
        ("pack64(uvec2(b, a)) >> (b & 63)", |a, b| (long(a, b) >> (b & 63)) as u32),
        ("pack64(uvec2(b, a)) / (uint64_t(b) * 3 + 1)", |a, b| (long(a, b) / (u64::from(b) * 3 + 1)) as u32),
    ]);
}

/// Only operations whose result Vulkan fixes exactly.
#[test]
fn floats() {
    check(&[
        ("floatBitsToUint(float(i >> 8))", |a, _| ((a as i32 >> 8) as f32).to_bits()),
        ("float(a >> 20) * float(b >> 20)", |a, b| (a >> 20) * (b >> 20)),
        ("int(floor(float(i >> 8) * 0.125))", |a, _| (a as i32 >> 11) as u32),
        ("int(roundEven(float(i >> 8) * 0.5))", |a, _| ((a as i32 >> 8) as f32 * 0.5).round_ties_even() as i32 as u32),
        ("256.0 * fract(float(a & 0xffff) * 0.00390625)", |a, _| a & 0xff),
        ("int(clamp(float(i >> 8), -5.0, float(b & 0xff)))", |a, b| (a as i32 >> 8).clamp(-5, b as i32 & 0xff) as u32),
        ("ldexp(float(a & 0xff), j & 7)", |a, b| (a & 0xff) << (b & 7)),
        ("int(round(1000.0 * tanh(float(i) / 8.0)))", |a, _| {
            (1000.0 * (a as i32 as f32 / 8.0).tanh()).round() as i32 as u32
        }),
        ("float16_t(a & 31) * float16_t(b & 63)", |a, b| (a & 31) * (b & 63)),
        ("packUnorm4x8(unpackUnorm4x8(a).wzyx)", |a, _| a.swap_bytes()),
        ("unpackHalf2x16(packHalf2x16(vec2(a & 1023, b & 1023))).y", |_, b| b & 1023),
    ]);
}

#[test]
fn anything_to_the_power_of_zero_is_one() {
    check(&[
        ("round(pow(float(a & 7), float(b & 3)))", |a, b| (a & 7).pow(b & 3)),
        ("round(pow(float(a & 7), float(edges[0])))", |_, _| 1),
        ("isnan(pow(-1.0 - float(a & 7), float(b & 3)))", |_, b| (b & 3 != 0).into()),
        ("round(pow(float16_t(a & 3), float16_t(b & 3)))", |a, b| (a & 3).pow(b & 3)),
    ]);
}

#[test]
fn halves_of_a_word() {
    /// Two small whole numbers as halves, in a word that the compiler cannot see through.
    const PAIR: &str = "unpackFloat2x16(packHalf2x16(vec2(a & 31, b & 31)) + edges[0])";
    let of_pair = |expression: &str| &*expression.replace("PAIR", PAIR).leak();
    check(&[
        (of_pair("PAIR.x * PAIR.y + PAIR.x"), |a, b| (a & 31) * (b & 31) + (a & 31)),
        (of_pair("abs(PAIR.y - PAIR.x)"), |a, b| (a & 31).abs_diff(b & 31)),
        (of_pair("float(PAIR.y) * 64.0 + float(PAIR.x)"), |a, b| (b & 31) * 64 + (a & 31)),
        (of_pair("PAIR.x < PAIR.y"), |a, b| (a & 31 < b & 31).into()),
        ("floatBitsToUint(float(a >> 16))", |a, _| ((a >> 16) as f32).to_bits()),
        ("floatBitsToUint(float(j & 0xffff))", |_, b| ((b & 0xffff) as f32).to_bits()),
        ("floatBitsToUint(float(i + j >> 16))", |a, b| ((a.wrapping_add(b) as i32 >> 16) as f32).to_bits()),
        ("floatBitsToUint(float(uint(j >> 16)))", |_, b| ((b as i32 >> 16) as u32 as f32).to_bits()),
        ("int(unpack16(i).x) + int(unpack16(j).y)", |a, b| (i32::from(a as i16) + (b as i32 >> 16)) as u32),
    ]);
}

#[test]
fn arctangent_of_the_largest_and_smallest_floats() {
    /// In eighths of a radian, for sides of 4 to 7.
    fn angle(a: u32, b: u32) -> u32 {
        (8.0 * ((a % 4 + 4) as f32).atan2((b % 4 + 4) as f32)).round() as u32
    }
    check(&[
        ("round(8.0 * atan(ldexp(float(a % 4 + 4), 125), ldexp(float(b % 4 + 4), 125)))", angle),
        ("round(8.0 * atan(ldexp(float(a % 4 + 4), -128), ldexp(float(b % 4 + 4), -128)))", angle),
    ]);
}

#[test]
fn divergent_loops_switches_and_calls() {
    let shader = glsl(
        "comp",
        "layout(local_size_x = 200) in;
        layout(binding = 0) buffer Data { uint values[]; };
        uint steps(uint n) {
            uint seen[4] = uint[](0, 0, 0, 0);
            for (uint count = 0; count < 60; count++) {
                if (n == 1) return count + 100 * seen[count % 4];
                seen[n % 4]++;
                switch (n % 2) {
                    case 0: n /= 2; continue;
                    default: n = 3 * n + 1;
                }
            }
            return 0;
        }
        void main() { values[gl_LocalInvocationIndex] = steps(values[gl_LocalInvocationIndex]); }",
    );
    let steps = |mut n: u32| {
        let mut seen = [0; 4];
        for count in 0..60 {
            if n == 1 {
                return count + 100 * seen[count as usize % 4];
            }
            seen[n as usize % 4] += 1;
            n = if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 };
        }
        0
    };
    for model in MODELS {
        let results = Gpu::on(Driver::Neep(model)).compute(&shader, &Vec::from_iter(1..=200u32), &[]);
        assert_eq!(results, Vec::from_iter((1..=200).map(steps)), "{model}");
    }
}

#[test]
fn subgroup_operations_see_only_the_active_fibers() {
    let shader = glsl(
        "comp",
        "#extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_ballot : require
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Data { uvec4 results[]; };
        void main() {
            uint id = gl_LocalInvocationIndex;
            if (id % 3 == 1) {
                uint below = subgroupBallotExclusiveBitCount(subgroupBallot(true));
                results[id] = uvec4(subgroupInclusiveAdd(id), subgroupMax(id), subgroupBroadcastFirst(id), below);
            }
        }",
    );
    let expected = |id: u32| if id % 3 == 1 { [(1..=id).step_by(3).sum(), 61, 1, id / 3] } else { [0; 4] };
    for model in MODELS {
        let results = Gpu::on(Driver::Neep(model)).compute(&shader, &[[0u32; 4]; 64], &[]);
        assert_eq!(results, Vec::from_iter((0..64).map(expected)), "{model}");
    }
}

/// The compiler reassociates these. Lavapipe does too, in its own way, so they agree only closely.
#[test]
fn matrix_chains_and_normalised_vectors() {
    let expressions = [
        "m[0] * m[1] * m[2] * v",
        "v * m[0] * m[1] * m[2]",
        "m[2] * (m[0] * (transpose(m[1]) * v))",
        "m[0] * m[1] * (m[2] * v.x + m[1]) * m[2] * v",
        "vec4(mat3(m[0] * m[1]) * mat3(m[2]) * v.xyz, 0)",
        "(m[0] * m[1] * m[2])[int(v.x) & 3]",
        "vec4(reflect(-normalize(v.xyz), normalize(m[0][0].xyz + v.wzy)), 0)",
        "vec4(dot(normalize(v), normalize(v.wzyx * 2)), dot(normalize(v), m[1][2]), length(normalize(v) * v.y), 0)",
        "min(max(v * 0.1, 0) * (v.x > 3 ? 2 : 0.5), 1) + float(v.y > 0) * 3",
    ];
    let matrices: Vec<f32> = (0..48).map(|index| (index as f32 * 1.7).sin()).collect();
    for expression in expressions {
        let source = format!(
            "layout(local_size_x = 8) in;
            layout(binding = 0) buffer Data {{ vec4 values[]; }};
            layout(binding = 1) uniform Matrices {{ mat4 m[3]; }};
            void main() {{ vec4 v = values[gl_LocalInvocationIndex]; values[gl_LocalInvocationIndex] = {expression}; }}"
        );
        let vectors: Vec<f32> = (0..32).map(|index| 5.0 * (index as f32).cos()).collect();
        let [ours, theirs] = [Driver::Neep("a660"), Driver::Lavapipe].map(|driver| {
            let gpu = Gpu::on(driver);
            gpu.compute(&glsl("comp", &source), &vectors, &[Resource::Uniform(gpu.buffer(&matrices))])
        });
        let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-3 * b.abs().max(1.0);
        assert!(ours.iter().zip(&theirs).all(is_near), "{expression}: {ours:?}, not {theirs:?}");
    }
}

/// A direction that depends on the low bits of `a`, as GLSL writes it below.
fn direction(a: u32, z: f32) -> [f32; 3] {
    let vector = [(a & 7) as f32 - 3.0, (a >> 3 & 7) as f32 - 2.0, z];
    vector.map(|component| component / dot(vector, vector).sqrt())
}

fn dot(x: [f32; 3], y: [f32; 3]) -> f32 {
    x[0] * y[0] + x[1] * y[1] + x[2] * y[2]
}

#[test]
fn cosines_of_normalised_and_reflected_vectors() {
    fn percent(number: f32) -> u32 {
        (100.0 * number.max(0.0) + 0.3) as u32
    }
    check(&[
        (
            "0.3 + 100 * max(dot(normalize(vec3(a & 7, a >> 3 & 7, 1) - vec3(3, 2, 0)),
                normalize(vec3(b & 7, b >> 3 & 7, 2) - vec3(3, 2, 0))), 0)",
            |a, b| percent(dot(direction(a, 1.0), direction(b, 2.0))),
        ),
        (
            "0.3 + 100 * max(dot(reflect(-normalize(vec3(a & 7, a >> 3 & 7, 1) - vec3(3, 2, 0)),
                normalize(vec3(b & 7, b >> 3 & 7, 2) - vec3(3, 2, 0))),
                normalize(vec3(a + b & 7, a + b >> 3 & 7, 3) - vec3(3, 2, 0))), 0)",
            |a, b| {
                let [light, normal, view] = [direction(a, 1.0), direction(b, 2.0), direction(a.wrapping_add(b), 3.0)];
                percent(2.0 * dot(normal, light) * dot(normal, view) - dot(light, view))
            },
        ),
        // Another vector's reciprocal length does not normalise, so this is no cosine.
        (
            "0.3 + 100 * max(dot(vec2(a & 7, b & 7) * inversesqrt(float(4 << 2 * (a & 1))),
                vec2(b & 7, a & 7) * inversesqrt(float(4 << 2 * (b & 1)))), 0)",
            |a, b| percent((2 * (a & 7) * (b & 7)) as f32 / (4 << ((a & 1) + (b & 1))) as f32),
        ),
    ]);
}
