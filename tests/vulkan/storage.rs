//! Shaders' loads, stores and atomics, in each kind of memory.

use crate::harness::*;
use ash::vk;

fn on_each_gpu(test: impl Fn(&Gpu)) {
    MODELS.into_iter().for_each(|model| test(&Gpu::on(Driver::Neep(model))));
}

#[test]
fn a_store_of_a_byte_or_a_short_never_loses_its_neighbours() {
    // The parts of one dword are stored by different workgroups, which run on different threads.
    for (kind, bytes) in [("uint8_t", 1), ("uint16_t", 2)] {
        let source = format!(
            "#extension GL_EXT_shader_explicit_arithmetic_types : require
            layout(local_size_x = 128) in;
            layout(binding = 0) buffer Data {{ {kind} values[]; }};
            void main() {{
                uint index = gl_LocalInvocationIndex * gl_NumWorkGroups.x + gl_WorkGroupID.x;
                if (index % 5 != 0) values[index] += {kind}(index % 100);
            }}"
        );
        let shader = glsl("comp", &source);
        on_each_gpu(|gpu| {
            let data = gpu.buffer(&vec![7u8; 128 * 16 * bytes]);
            Compute::new(&shader, &gpu.bind(&[Resource::Storage(data)])).run(gpu, [16, 1, 1]);
            let added = |at: usize| {
                if at.is_multiple_of(bytes) && !(at / bytes).is_multiple_of(5) { at / bytes % 100 } else { 0 }
            };
            assert_eq!(data.read::<u8>(), Vec::from_iter((0..data.size).map(|at| 7 + added(at) as u8)), "{kind}");
        });
    }
}

#[test]
fn scalar_layout_and_push_constants_are_read_at_their_own_alignment() {
    let shader = glsl(
        "comp",
        "#extension GL_EXT_scalar_block_layout : require
        layout(binding = 0, scalar) buffer Out { uvec3 results[3]; };
        layout(binding = 1, scalar) uniform In { uint pick; uvec3 rows[3]; };
        layout(push_constant, scalar) uniform Push { uint first; uvec3 pushed[2]; };
        void main() { results = uvec3[](rows[0], rows[pick], pushed[first]); }",
    );
    on_each_gpu(|gpu| {
        let out = gpu.buffer(&[0u32; 9]);
        let uniform = gpu.buffer(&[2u32, 11, 12, 13, 21, 22, 23, 31, 32, 33]);
        let bindings = gpu.bind(&[Resource::Storage(out), Resource::Uniform(uniform)]).push(&[1u32, 2, 3, 4, 5, 6, 7]);
        Compute::new(&shader, &bindings).run(gpu, [1; 3]);
        assert_eq!(out.read::<u32>(), [11, 12, 13, 31, 32, 33, 5, 6, 7]);
    });
}

#[test]
fn device_addresses_link_a_list() {
    let shader = glsl(
        "comp",
        "#extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint value, last; };
        layout(binding = 0) buffer Head { Node head; };
        void main() {
            for (Node node = head; node.last == 0; node = node.next) node.next.value += node.value;
        }",
    );
    on_each_gpu(|gpu| {
        let tail = gpu.buffer(&[0u64, 1 << 32 | 300]);
        let middle = gpu.buffer(&[tail.address, 20]);
        gpu.compute(&shader, &[gpu.buffer(&[middle.address, 1]).address], &[]);
        assert_eq!([middle, tail].map(|node| node.read::<u32>()[2]), [21, 321]);
    });
}

#[test]
fn atomics_count_exactly_in_shared_memory_buffers_and_images() {
    let shader = glsl(
        "comp",
        "layout(local_size_x = 300) in;
        layout(binding = 0) buffer Out { uint total; int least; uint winners, lock; };
        layout(binding = 1, r32ui) uniform uimage2D histogram;
        shared uint partial;
        void main() {
            uint id = gl_LocalInvocationIndex;
            if (id == 0) partial = 0;
            barrier();
            atomicAdd(partial, id);
            barrier();
            if (id == 299) atomicAdd(total, partial);
            atomicMin(least, 10 - int(gl_GlobalInvocationID.x));
            if (atomicCompSwap(lock, 0, id + 1) == 0) atomicAdd(winners, 1);
            imageAtomicAdd(histogram, ivec2(id % 2, id / 200), 1);
        }",
    );
    on_each_gpu(|gpu| {
        let out = gpu.buffer(&[0i32; 4]);
        let image = gpu.image(ImageSpec::new(vk::Format::R32_UINT, 2, 2));
        gpu.upload(image, 0, &[0u32; 4]);
        Compute::new(&shader, &gpu.bind(&[Resource::Storage(out), Resource::StorageImage(image)])).run(gpu, [5, 1, 1]);
        assert_eq!(out.read::<i32>()[..3], [5 * (0..300).sum::<i32>(), 10 - 1499, 1]);
        assert_eq!(gpu.download::<u32>(image, 0), [500, 500, 250, 250]);
    });
}

#[test]
fn storage_images_and_texel_buffers_convert_formats() {
    let shader = glsl(
        "comp",
        "layout(binding = 0, rgba8_snorm) uniform readonly imageBuffer source;
        layout(binding = 1, rgba16) uniform writeonly image2D target;
        void main() { imageStore(target, ivec2(1, 0), imageLoad(source, 1) * vec4(1, -1, 1, 2)); }",
    );
    on_each_gpu(|gpu| {
        let source = gpu.buffer_view(gpu.buffer(&[[0i8; 4], [127, -128, -50, 100]]), vk::Format::R8G8B8A8_SNORM);
        let target = gpu.image(ImageSpec::new(vk::Format::R16G16B16A16_UNORM, 2, 1));
        gpu.upload(target, 0, &[5u16; 8]);
        let bindings = gpu.bind(&[Resource::StorageTexels(source), Resource::StorageImage(target)]);
        Compute::new(&shader, &bindings).run(gpu, [1; 3]);
        assert_eq!(gpu.download::<[u16; 4]>(target, 0), [[5; 4], [0xffff, 0xffff, 0, 0xffff]]);
    });
}

#[test]
fn the_size_of_a_storage_image_is_read_for_each_dispatch() {
    let shader = glsl(
        "comp",
        "layout(local_size_x = 2) in;
        layout(binding = 0) buffer Data { int data[]; };
        layout(binding = 1, r32ui) uniform uimage2D picture;
        void main() { data[gl_LocalInvocationIndex] += imageSize(picture).x * 100 / imageSize(picture).y; }",
    );
    on_each_gpu(|gpu| {
        let data = gpu.buffer(&[0i32, 1]);
        for (width, height) in [(6, 3), (1, 4)] {
            let picture = gpu.image(ImageSpec::new(vk::Format::R32_UINT, width, height));
            let bindings = gpu.bind(&[Resource::Storage(data), Resource::StorageImage(picture)]);
            Compute::new(&shader, &bindings).run(gpu, [1; 3]);
        }
        assert_eq!(data.read::<i32>(), [225, 226]);
    });
}

#[test]
fn a_sparse_read_with_a_level_compiles() {
    // The device has no sparse images, so the validation layer would refuse the capability.
    let extensions = vec![ash::amd::shader_image_load_store_lod::NAME];
    let gpu = Gpu::with(Config { validation: false, extensions, ..Config::default() });
    let shader = glsl(
        "comp",
        "#extension GL_ARB_sparse_texture2 : require
        #extension GL_AMD_shader_image_load_store_lod : require
        layout(binding = 0) buffer Data { uint level, resident; };
        layout(binding = 1, r32ui) uniform uimage2D picture;
        void main() {
            uvec4 texel;
            resident = uint(sparseTexelsResidentARB(sparseImageLoadLodAMD(picture, ivec2(0), int(level), texel)));
            level = texel.r;
        }",
    );
    let image = gpu.image(ImageSpec { levels: 2, ..ImageSpec::new(vk::Format::R32_UINT, 2, 2) });
    gpu.upload(image, 1, &[42u32]);
    assert_eq!(gpu.compute(&shader, &[1u32, 0], &[Resource::StorageImage(image)]), [42, 1]);
}

#[test]
fn a_small_branch_stores_to_an_indexed_local_only_for_its_own_fibers() {
    // The short array lives in registers, and the long one in private memory.
    for length in [5, 200] {
        let source = format!(
            "layout(local_size_x = 4) in;
            layout(binding = 0) buffer Data {{ uint data[]; }};
            void main() {{
                uint given = data[gl_LocalInvocationIndex], table[{length}];
                table[0] = given;
                table[1] = given + 10;
                if ((given & 1) != 0) table[0] += 100;
                data[gl_LocalInvocationIndex] = table[given / 2];
            }}"
        );
        on_each_gpu(|gpu| assert_eq!(gpu.compute(&glsl("comp", &source), &[0u32, 1, 2, 3], &[]), [0, 101, 12, 13]));
    }
}

#[test]
fn atomics_on_64_bits_carry_between_their_words() {
    let shader = glsl(
        "comp",
        "#extension GL_EXT_shader_atomic_int64 : require
        #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
        layout(local_size_x = 100) in;
        layout(binding = 0) buffer Data { uint64_t sum, most; int64_t least; uint64_t swapped, kept, seen; };
        void main() {
            uint64_t id = gl_LocalInvocationID.x;
            atomicAdd(sum, 0xffffffffUL);
            atomicMax(most, id << 32 | 99 - id);
            atomicMin(least, -int64_t(id << 30));
            atomicCompSwap(kept, 5UL, id);
            if (id == 7) seen = atomicCompSwap(swapped, 3UL << 32, 9UL) + atomicExchange(kept, 5UL << 40 | 5);
        }",
    );
    let results = Gpu::on(Driver::Neep("a740")).compute(&shader, &[1i64, 0, 0, 3 << 32, 1 << 32 | 5, 0], &[]);
    assert_eq!(results, [1 + 100 * 0xffff_ffff, 99 << 32, -99 << 30, 9, 5 << 40 | 5, 4 << 32 | 5]);
}

#[test]
fn updates_of_one_record_keep_their_order() {
    let shader = glsl(
        "comp",
        "layout(local_size_x = 4) in;
        struct Record { uvec4 first, second, third; };
        layout(binding = 0) buffer Records { Record records[]; };
        layout(binding = 1) buffer Steps { uint step, self[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            records[i].second += step;
            records[i].second *= 2;
            records[i].first += records[i].second.wzyx;
            records[i].third.x += records[self[i]].first.x;
            records[i].first.x = 7;
            records[i].third.y += records[i].first.y;
        }",
    );
    on_each_gpu(|gpu| {
        let records = gpu.buffer(&[[1u32, 2, 3, 4, 10, 20, 30, 40, 100, 200, 300, 400]; 4]);
        let steps = gpu.buffer(&[5u32, 0, 1, 2, 3]);
        Compute::new(&shader, &gpu.bind(&[Resource::Storage(records), Resource::Storage(steps)])).run(gpu, [1; 3]);
        assert_eq!(records.read::<[u32; 12]>(), [[7, 72, 53, 34, 30, 50, 70, 90, 191, 272, 300, 400]; 4]);
    });
}

#[test]
fn relaxed_images_are_read_and_written_as_halves() {
    let shader = glsl(
        "comp",
        "layout(binding = 0, rgba8) uniform readonly mediump image2D gains;
        layout(binding = 1, rgba32f) uniform mediump image2D target;
        void main() {
            ivec2 place = ivec2(gl_GlobalInvocationID.xy);
            mediump vec3 color = imageLoad(target, place).rgb * imageLoad(gains, place).rgb;
            imageStore(target, place, vec4(color + 0.5, 2));
        }",
    );
    on_each_gpu(|gpu| {
        let gains = gpu.image(ImageSpec::new(vk::Format::R8G8B8A8_UNORM, 1, 1));
        let target = gpu.image(ImageSpec::new(vk::Format::R32G32B32A32_SFLOAT, 1, 1));
        gpu.upload(gains, 0, &[255u8, 0, 255, 0]);
        gpu.upload(target, 0, &[1.25f32, 7.0, -3.0, 9.0]);
        let compute = Compute::new(&shader, &gpu.bind(&[gains, target].map(Resource::StorageImage)));
        compute.run(gpu, [1; 3]);
        assert_eq!(gpu.download::<[f32; 4]>(target, 0), [[1.75, 0.5, -2.5, 2.0]]);
        let assembly = &gpu.executables(compute.inspectable().create(gpu))[0].assembly;
        assert!(!assembly.contains("f32"), "{assembly}");
    });
}
