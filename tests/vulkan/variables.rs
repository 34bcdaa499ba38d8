//! Local variables of mixed widths, variables that are not always set, and indices whose arithmetic wraps.

use crate::harness::*;

fn kernel(declarations: &str, body: &str) -> Shader {
    let header = "#extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_control_flow_attributes : require
        layout(binding = 0) buffer Data { uint data[]; };";
    glsl("comp", &format!("{header}\n{declarations}\nvoid main() {{ {body} }}"))
}

#[test]
fn an_indexed_store_leaves_members_of_other_widths_alone() {
    for gpu in each_gpu() {
        for (element, other) in [("uint16_t", "uint"), ("uint", "uint8_t"), ("float16_t", "uint64_t")] {
            let shader = kernel(
                &format!("struct Mixed {{ {other} before; {element} items[3]; {other} after; }};"),
                &format!(
                    "Mixed mixed = Mixed({other}(data[1]), {element}[]({element}(1), {element}(2), {element}(3)), {other}(9));
                    for (uint i = 0; i < data[0]; i++) mixed.items[i] = {element}(40 + i);
                    data[0] = uint(mixed.before); data[1] = uint(mixed.items[1]);
                    data[2] = uint(mixed.items[2]); data[3] = uint(mixed.after);"
                ),
            );
            assert_eq!(gpu.compute_both_ways(&shader, &[2, 77, 0, 0], &[]), [77, 41, 3, 9], "{element} {other}");
        }
    }
}

#[test]
fn a_variable_that_was_not_set_spoils_no_result_that_ignores_it() {
    let cases = [
        ("bool", "data[1] > 5", "uint(skipped || maybe)", 1),
        ("bool", "data[1] > 5", "uint(!skipped && maybe)", 0),
        ("uint", "data[1] & 3u", "maybe & (skipped ? 0u : 3u)", 0),
        ("uint", "data[1] >> 28", "(maybe | (skipped ? 15u : 0u)) & 15u", 15),
        ("uint8_t", "uint8_t(data[1])", "uint(maybe | (skipped ? uint8_t(255) : uint8_t(0)))", 255),
    ];
    for gpu in each_gpu() {
        for (ty, value, result, expected) in cases {
            let body = format!(
                "data[3] = data[1] * data[2];
                bool skipped = data[0] == 0;
                {ty} maybe;
                if (!skipped) {{ maybe = {value}; data[2] = 1; }}
                data[0] = {result};"
            );
            assert_eq!(gpu.compute_both_ways(&kernel("", &body), &[0, 999, 999, 0], &[])[0], expected, "{result}");
        }
    }
}

#[test]
fn an_index_may_wrap_on_its_way_into_range() {
    // Each is 2.
    let indices = [
        (0x8000_0001, "x << 1"),
        (0x8000_0002, "x - 0x80000000u"),
        (0x4000_0002, "x + 0xc0000000u"),
        (0x5555_5556, "x * 3u"),
        (0x1000_0002, "int(x) - 0x10000000"),
        (0xffff_ffff, "1u - x"),
    ];
    let declarations = "layout(binding = 1) uniform Table { uvec4 table[4]; }; shared uint cells[4];";
    for gpu in each_gpu() {
        let table = Resource::Uniform(gpu.buffer(&Vec::from_iter(100..116u32)));
        for (x, index) in indices {
            let body = format!(
                "uint x = data[0], small[4] = uint[](data[1], 11, 12, 13), large[80];
                for (uint i = 0; i < data[1]; i++) {{ large[i] = 20 + i; cells[i] = 30 + i; }}
                data[3] = data[{index}]; data[4] = table[{index}].y; data[5] = small[{index}];
                data[6] = large[{index}]; data[7] = cells[{index}];
                small[{index}] = 5; data[{index}] = small[2];"
            );
            let words = gpu.compute_both_ways(&kernel(declarations, &body), &[x, 4, 66, 0, 0, 0, 0, 0], &[table]);
            assert_eq!(words[2..], [5, 66, 109, 12, 22, 32], "{index}");
        }
    }
}

#[test]
fn a_private_variable_has_its_initialiser_even_if_the_entry_point_omits_it() {
    let shader = crate::constructs::compute_module(
        "",
        "",
        "%to_private = OpTypePointer Private %uint
        %hidden = OpVariable %to_private Private %u10",
        "%value = OpLoad %uint %hidden
        OpStore %mine %value",
        "",
    );
    assert_eq!(Gpu::unvalidated().compute_both_ways(&shader, &[0; 4], &[]), [10; 4]);
}

#[test]
fn hundreds_of_uniform_results_keep_their_values() {
    const ROWS: usize = 70;
    let table = Vec::from_iter(100..100 + 4 * ROWS as u32);
    // The first result puts the vectors after it out of step with the consts' rows.
    let mut body = "uvec4 sum = uvec4(data[gl_LocalInvocationIndex]); sum.x ^= table[0].x / 7u;".to_owned();
    let mut expected = [5 ^ (table[0] / 7), 5, 5, 5];
    for row in 0..ROWS {
        let (factor, addend) = (ROWS - 1 - row, 7 * row % ROWS);
        body += &format!("sum = (sum * 3u) ^ (table[{row}] * table[{factor}].wzyx + table[{addend}].yzwx);");
        for (at, sum) in expected.iter_mut().enumerate() {
            let term = table[4 * row + at] * table[4 * factor + 3 - at] + table[4 * addend + (at + 1) % 4];
            *sum = sum.wrapping_mul(3) ^ term;
        }
    }
    body += "for (int i = 0; i < 4; i++) data[4 * gl_LocalInvocationIndex + i + 2] = sum[i];";
    let header = format!("layout(local_size_x = 2) in; layout(binding = 1) uniform Table {{ uvec4 table[{ROWS}]; }};");
    let gpu = Gpu::new();
    let words = gpu.compute_both_ways(&kernel(&header, &body), &[5; 10], &[Resource::Uniform(gpu.buffer(&table))]);
    assert_eq!(words[2..], expected.repeat(2));
}

#[test]
fn an_array_in_registers_of_its_own_is_sorted_with_another_index_in_each_fiber() {
    const FIBERS: u32 = 8;
    const LENGTH: u32 = 20;
    let shader = kernel(
        "layout(local_size_x = 8) in; struct Entry { uint key; uint16_t place; };",
        "uint first = 20 * gl_LocalInvocationID.x;
        Entry entries[20];
        [[dont_unroll]] for (uint count = 0; count < 20; count++) {
            Entry entry = Entry(data[first + count], uint16_t(count));
            uint place = count;
            for (; place > 0 && entries[place - 1].key > entry.key; place--) entries[place] = entries[place - 1];
            entries[place] = entry;
        }
        [[dont_unroll]] for (uint i = 0; i < 20; i++) data[first + i] = entries[i].key * 100 + entries[i].place;
        data[first] += entries[19].key << 20;",
    );
    let keys: Vec<u32> = (0..FIBERS * LENGTH).map(|index| index * index * 31 % 211).collect();
    let sorted = |keys: &[u32]| {
        let mut entries: Vec<u32> = keys.iter().zip(0..).map(|(key, place)| key * 100 + place).collect();
        entries.sort();
        entries[0] += keys.iter().max().unwrap() << 20;
        entries
    };
    let expected: Vec<u32> = keys.chunks(LENGTH as usize).flat_map(sorted).collect();
    for gpu in each_gpu() {
        assert_eq!(gpu.compute_both_ways(&shader, &keys, &[]), expected);
    }
}

#[test]
fn a_store_far_outside_an_array_harms_no_other_variable() {
    let body = "uint items[24], kept = data[1] * 3;
        [[dont_unroll]] for (uint i = 0; i < 24; i++) items[i] = i;
        [[dont_unroll]] for (int step = -80; step < 80; step++) items[int(data[0]) + step] += 1;
        data[0] = items[data[1]];
        data[1] = kept;";
    for gpu in each_gpu() {
        assert_eq!(gpu.compute_both_ways(&kernel("", body), &[0, 5], &[])[1], 15);
    }
}

#[test]
fn constant_arrays_beyond_the_const_file_are_read_at_any_index() {
    let list = |entry: fn(u32) -> String| (0..800).map(entry).collect::<Vec<_>>().join(", ");
    let declarations = format!(
        "layout(local_size_x = 2) in; layout(binding = 1) uniform Given {{ uint given; }};
        const uvec3 triples[] = {{ {} }};
        const float16_t halves[] = {{ {} }};",
        list(|index| format!("uvec3({index}, {}, 7)", 1000 * index)),
        list(|index| format!("{index}.0hf")),
    );
    let body = "uint id = gl_LocalInvocationID.x, index = data[id];
        uvec3 triple = triples[index + 1];
        data[id] = triple.x + triple.y + triple.z;
        data[id + 2] = uint(halves[799 - index]) + triples[given].y + triples[798].x;";
    for gpu in each_gpu() {
        let given = [Resource::Uniform(gpu.buffer(&[5u32; 4]))];
        let results = gpu.compute_both_ways(&kernel(&declarations, body), &[u32::MAX, 798, 0, 0], &given);
        assert_eq!([results[0], results[1], results[3]], [7, 799_799 + 7, 1 + 5000 + 798]);
    }
}
