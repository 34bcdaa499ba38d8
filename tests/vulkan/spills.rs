//! More live values than the registers hold.

use crate::harness::*;

/// An instruction reaches 1,024 slots from its base, so the larger counts need several bases.
#[test]
fn spilled_values_come_back_from_any_distance() {
    let gpu = Gpu::new();
    for count in [300, 1250, 2600] {
        // Each value needs the one before, and the last is needed first, so no order of the code frees any.
        let made: String =
            (1..=count).map(|it| format!("uint v{it} = (v{0} ^ v{0} >> 7) + {it}u;\n", it - 1)).collect();
        let used = |it: u32| match it % 50 {
            0 => format!("if (x % 3u == 0u) {{ x += v{it}; data = x; }}\n"),
            _ => format!("x = (x ^ x << 5) + v{it};\n"),
        };
        let used: String = (0..count).rev().map(used).collect();
        let source = format!(
            "layout(binding = 0) buffer Data {{ uint data; }};
            void main() {{ uint v0 = data; {made} uint x = v{count}; {used} data = x; }}"
        );

        let mut values = vec![7u32];
        for it in 1..=count {
            let last = values[it as usize - 1];
            values.push((last ^ last >> 7).wrapping_add(it));
        }
        let expected = (0..count as usize).rev().fold(values[count as usize], |x, it| match it % 50 {
            0 if x % 3 != 0 => x,
            0 => x.wrapping_add(values[it]),
            _ => (x ^ x << 5).wrapping_add(values[it]),
        });
        assert_eq!(gpu.compute(&glsl("comp", &source), &[7u32], &[]), [expected], "{count}");
    }
}

#[test]
fn a_loop_may_carry_more_values_than_there_are_registers() {
    let gpu = Gpu::new();
    for count in [200u32, 256, 400] {
        let each = |statement: &dyn Fn(u32) -> String| (0..count).map(statement).collect::<String>();
        let source = format!(
            "layout(binding = 0) buffer Data {{ uint data[]; }};
            void main() {{ {} for (uint trip = 0; trip < data[0]; trip++) {{ {} }} {} }}",
            each(&|it| format!("uint sum{it} = 0;\n")),
            each(&|it| format!("sum{it} += data[1 + trip] ^ {it}u;\n")),
            each(&|it| format!("data[{}] = sum{it};\n", 3 + it)),
        );
        let mut data = vec![2, 0x1234, 0x0f0f];
        let expected: Vec<u32> =
            data.iter().copied().chain((0..count).map(|it| (0x1234 ^ it) + (0x0f0f ^ it))).collect();
        data.resize(expected.len(), 0);
        assert_eq!(gpu.compute(&glsl("comp", &source), &data, &[]), expected, "{count}");
    }
}

/// A tile of a matrix product, in which each sum is updated several times a trip.
#[test]
fn a_tile_just_beyond_the_registers_spills_little_and_reloads_in_batches() {
    let gpu = Gpu::new();
    let (count, steps) = (200u32, 4u32);
    let each = |statement: &dyn Fn(u32) -> String| (0..count).map(statement).collect::<String>();
    let step = |step: u32| {
        let updates = each(&|it| format!("sum{it} = (sum{it} ^ term{step}) + {it}u;\n"));
        format!("uint term{step} = data[1 + trip] + {step}u; {updates} barrier();")
    };
    let source = format!(
        "layout(binding = 0) buffer Data {{ uint data[]; }};
        void main() {{ {} for (uint trip = 0; trip < data[0]; trip++) {{ {} }} {} }}",
        each(&|it| format!("uint sum{it} = 0;\n")),
        (0..steps).map(step).collect::<String>(),
        each(&|it| format!("data[{}] = sum{it};\n", 3 + it)),
    );
    let shader = glsl("comp", &source);
    let mut data = vec![2, 0x1234, 0x0f0f];
    let terms = [0x1234u32, 0x0f0f].into_iter().flat_map(|term| term..term + steps);
    let sums = (0..count).map(|it| terms.clone().fold(0, |sum, term| (sum ^ term) + it));
    let expected: Vec<u32> = data.iter().copied().chain(sums).collect();
    data.resize(expected.len(), 0);
    assert_eq!(gpu.compute(&shader, &data, &[]), expected);

    let statistics = gpu.executable(&shader).statistics;
    assert!((1..200).contains(&statistics["LDP Count"]), "{statistics:?}");
    assert!(statistics["Instructions with SY sync bit"] < statistics["LDP Count"] / 3, "{statistics:?}");
}

/// Each spilled variable is still read after its next value has been computed.
#[test]
fn spilled_variables_may_trade_places_in_a_loop() {
    let gpu = Gpu::new();
    let count = 240usize;
    let each = |statement: &dyn Fn(usize) -> String| (0..count).map(statement).collect::<String>();
    let source = format!(
        "layout(binding = 0) buffer Data {{ uint data[]; }};
        void main() {{ {} for (uint trip = 0; trip < data[0]; trip++) {{ {} {} }} {} }}",
        each(&|it| format!("uint v{it} = data[{}];\n", 1 + it)),
        each(&|it| format!("uint next{it} = v{it} * 3u + v{};\n", (it + 100) % count)),
        each(&|it| if it % 3 == 0 { format!("v{it} = v{};\n", it + 1) } else { format!("v{it} = next{it};\n") }),
        each(&|it| format!("data[{}] = v{it};\n", 1 + it)),
    );
    let trip = |old: Vec<u32>| {
        let next = |it: usize| if it.is_multiple_of(3) { old[it + 1] } else { old[it] * 3 + old[(it + 100) % count] };
        (0..count).map(next).collect::<Vec<u32>>()
    };
    let start: Vec<u32> = (0..count as u32).map(|it| it * it).collect();
    let data = [&[3], &start[..]].concat();
    assert_eq!(gpu.compute(&glsl("comp", &source), &data, &[])[1..], trip(trip(trip(start))));
}

/// The largest workgroup leaves each fiber 32 scalars. Its values are needed in turn, so registers come free.
#[test]
fn a_free_register_keeps_a_reloaded_value_for_its_later_uses() {
    let gpu = Gpu::new();
    let (count, uses) = (36u32, 4);
    let each = |statement: &dyn Fn(u32) -> String| (0..count).map(statement).collect::<String>();
    let mix = |it: u32| format!("x += v{it}; x ^= x << 5; x += 3u; x ^= x >> 7; x += 9u; x ^= x << 3;\n");
    let source = format!(
        "layout(local_size_x = 1024) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        void main() {{
            uint id = gl_LocalInvocationIndex; {}
            memoryBarrierBuffer(); barrier();
            uint x = data[id]; {} data[id] = x;
        }}",
        each(&|it| format!("uint v{it} = data[(id + {it}u) % 1024u];\n")),
        each(&|it| mix(it).repeat(uses)),
    );
    let mix = |mut x: u32, value: u32| {
        x = x.wrapping_add(value);
        x = (x ^ x << 5).wrapping_add(3);
        x = (x ^ x >> 7).wrapping_add(9);
        x ^ x << 3
    };
    let data: Vec<u32> = (0..1024).map(|it| it * it).collect();
    let terms = |id: u32| (0..count).flat_map(move |it| vec![((id + it) % 1024).pow(2); uses]);
    let expected: Vec<u32> = (0..1024).map(|id| terms(id).fold(id * id, mix)).collect();
    let shader = glsl("comp", &source);
    assert_eq!(gpu.compute(&shader, &data, &[]), expected);

    let statistics = gpu.executable(&shader).statistics;
    assert!(statistics["STP Count"] > 0, "{statistics:?}");
    assert_eq!(statistics["LDP Count"], statistics["STP Count"]);
}
