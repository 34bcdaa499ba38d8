//! Each way that a descriptor reaches a shader.

use crate::harness::*;
use ash::vk::{self, DescriptorType as Type};

pub const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

pub fn binding(binding: u32, ty: Type, count: u32) -> vk::DescriptorSetLayoutBinding<'static> {
    let layout = vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(vk::ShaderStageFlags::COMPUTE);
    layout.descriptor_type(ty).descriptor_count(count)
}

pub fn whole(buffer: Buffer) -> vk::DescriptorBufferInfo {
    vk::DescriptorBufferInfo::default().buffer(buffer.handle).range(vk::WHOLE_SIZE)
}

pub fn pool(gpu: &Gpu, sets: u32, sizes: &[(Type, u32)]) -> vk::DescriptorPool {
    let sizes: Vec<_> =
        sizes.iter().map(|&(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count }).collect();
    let mut inline = vk::DescriptorPoolInlineUniformBlockCreateInfo::default().max_inline_uniform_block_bindings(
        sizes.iter().filter(|size| size.ty == Type::INLINE_UNIFORM_BLOCK).count() as u32,
    );
    let flags = vk::DescriptorPoolCreateFlags::FREE_DESCRIPTOR_SET | vk::DescriptorPoolCreateFlags::UPDATE_AFTER_BIND;
    let info =
        vk::DescriptorPoolCreateInfo::default().flags(flags).max_sets(sets).pool_sizes(&sizes).push_next(&mut inline);
    gpu.own(unsafe { gpu.device.create_descriptor_pool(&info, None) }, ash::Device::destroy_descriptor_pool)
}

pub fn allocate(
    gpu: &Gpu,
    pool: vk::DescriptorPool,
    layout: vk::DescriptorSetLayout,
    variable_count: u32,
) -> Result<vk::DescriptorSet, vk::Result> {
    let (layouts, counts) = ([layout], [variable_count]);
    let mut counts = vk::DescriptorSetVariableDescriptorCountAllocateInfo::default().descriptor_counts(&counts);
    let info =
        vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts).push_next(&mut counts);
    unsafe { gpu.device.allocate_descriptor_sets(&info) }.map(|sets| sets[0])
}

#[test]
fn an_empty_set_may_lie_between_two_that_are_used() {
    let gpu = Gpu::new();
    let shader = glsl(
        "comp",
        "layout(set = 0, binding = 3) uniform In { uint value; };
        layout(set = 2, binding = 1) buffer Out { uint result; };
        void main() { result = value + 1; }",
    );
    let out = gpu.buffer(&[0u32]);
    let bindings = gpu.bind_at(&[(0, 3, Resource::Uniform(gpu.buffer(&[41u32]))), (2, 1, Resource::Storage(out))]);
    Compute::new(&shader, &bindings).run(&gpu, [1; 3]);
    assert_eq!(out.read::<u32>(), [42]);
}

#[test]
fn dynamic_offsets_follow_the_order_of_sets_bindings_and_elements() {
    for model in MODELS {
        let gpu = Gpu::on(Driver::Neep(model));
        let shader = glsl(
            "comp",
            "layout(set = 0, binding = 1) uniform A { uint value; } a[2];
            layout(set = 1, binding = 0) buffer Out { uint results[]; };
            layout(set = 3, binding = 0) uniform B { uint value; } b;
            void main() { results[0] = a[0].value; results[1] = a[1].value; results[2] = b.value; results[3] = results.length(); }",
        );
        let numbers = Resource::DynamicUniform(gpu.buffer(&Vec::from_iter(0..64u32)), 4);
        let out = gpu.buffer(&[0u32; 32]);
        let mut bindings = gpu.bind_at(&[
            (0, 1, numbers),
            (0, 1, numbers),
            (1, 0, Resource::DynamicStorage(out, 20)),
            (3, 0, numbers),
        ]);
        bindings.dynamic_offsets = vec![128, 0, 64, 192];
        Compute::new(&shader, &bindings).run(&gpu, [1; 3]);
        assert_eq!(out.read::<u32>()[15..21], [0, 32, 0, 48, 5, 0]);
    }
}

#[test]
fn templates_and_copies_run_on_into_the_next_binding_and_fill_inline_blocks() {
    let gpu = Gpu::new();
    let shader = glsl(
        "comp",
        "layout(binding = 0) buffer A { uint value; } a[2];
        layout(binding = 2) buffer Out { uvec4 result; };
        layout(binding = 3) uniform Inline { uvec4 numbers[5]; };
        void main() { result = uvec4(a[0].value, a[1].value, numbers[0].y, numbers[4].w); }",
    );
    let entries = [
        binding(3, Type::INLINE_UNIFORM_BLOCK, 80),
        binding(2, Type::STORAGE_BUFFER, 1),
        binding(0, Type::STORAGE_BUFFER, 2),
    ];
    let layout = gpu.set_layout(vk::DescriptorSetLayoutCreateInfo::default().bindings(&entries));
    let pool =
        pool(&gpu, 2, &[(Type::STORAGE_BUFFER, 6), (Type::INLINE_UNIFORM_BLOCK, 80), (Type::INLINE_UNIFORM_BLOCK, 80)]);
    let [written, copied] = [(); 2].map(|()| allocate(&gpu, pool, layout, 0).unwrap());

    #[repr(C)]
    struct Data([vk::DescriptorBufferInfo; 3], [u32; 19]);
    let out = gpu.buffer(&[0u32; 4]);
    let data = Data(
        [gpu.buffer(&[7u32]), gpu.buffer(&[8u32]), out].map(whole),
        std::array::from_fn(|index| 100 + index as u32),
    );
    let entry = vk::DescriptorUpdateTemplateEntry::default();
    let entries = [
        entry.descriptor_type(Type::STORAGE_BUFFER).descriptor_count(3).stride(24),
        entry
            .descriptor_type(Type::INLINE_UNIFORM_BLOCK)
            .dst_binding(3)
            .dst_array_element(4)
            .descriptor_count(76)
            .offset(72),
    ];
    let info = vk::DescriptorUpdateTemplateCreateInfo::default()
        .descriptor_update_entries(&entries)
        .descriptor_set_layout(layout);
    let copy = vk::CopyDescriptorSet::default().src_set(written).dst_set(copied);
    unsafe {
        let template = gpu.own(
            gpu.device.create_descriptor_update_template(&info, None),
            ash::Device::destroy_descriptor_update_template,
        );
        gpu.device.update_descriptor_set_with_template(written, template, (&raw const data).cast());
        gpu.device.update_descriptor_sets(
            &[],
            &[copy.descriptor_count(3), copy.src_binding(3).dst_binding(3).descriptor_count(80)],
        );
    }
    Compute::new(&shader, &Bindings { sets: vec![copied], ..gpu.layout(vec![layout]) }).run(&gpu, [1; 3]);
    assert_eq!(out.read::<u32>(), [7, 8, 100, 118]);
}

#[test]
fn a_push_changes_only_its_own_bindings_and_only_later_dispatches() {
    let gpu = Gpu::new();
    let shader = glsl(
        "comp",
        "layout(binding = 0) buffer Out { uint digits; };
        layout(binding = 1) uniform In { uint digit; };
        void main() { digits = 10 * digits + digit; }",
    );
    let entries = [binding(0, Type::STORAGE_BUFFER, 1), binding(1, Type::UNIFORM_BUFFER, 1)];
    let info =
        vk::DescriptorSetLayoutCreateInfo::default().flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
    let compute = Compute::new(&shader, &gpu.layout(vec![gpu.set_layout(info.bindings(&entries))]));
    let pipeline = compute.create(&gpu);
    let out = gpu.buffer(&[0u32]);
    let api = ash::khr::push_descriptor::Device::new(&gpu.instance, &gpu.device);
    gpu.submit(|commands| {
        let push = |index: usize, buffer| {
            let buffers = [whole(buffer)];
            let write = vk::WriteDescriptorSet::default()
                .dst_binding(index as u32)
                .descriptor_type(entries[index].descriptor_type);
            unsafe {
                api.cmd_push_descriptor_set(
                    commands,
                    COMPUTE,
                    compute.bindings.layout,
                    0,
                    &[write.buffer_info(&buffers)],
                )
            };
        };
        push(0, out);
        for digit in 1..4u32 {
            push(1, gpu.buffer(&[digit]));
            compute.record(&gpu, commands, pipeline, [1; 3]);
            gpu.barrier(commands);
        }
    });
    assert_eq!(out.read::<u32>(), [123]);
}

#[test]
fn a_pool_tells_fragmentation_from_exhaustion_and_joins_what_is_freed() {
    let gpu = Gpu::unvalidated();
    let [one, two, three] = [1, 2, 3].map(|count| {
        gpu.set_layout(vk::DescriptorSetLayoutCreateInfo::default().bindings(&[binding(
            0,
            Type::UNIFORM_BUFFER,
            count,
        )]))
    });
    let pool = pool(&gpu, 8, &[(Type::UNIFORM_BUFFER, 3)]);
    let sets = [(); 3].map(|()| allocate(&gpu, pool, one, 0).unwrap());
    assert_eq!(allocate(&gpu, pool, one, 0), Err(vk::Result::ERROR_OUT_OF_POOL_MEMORY));
    unsafe { gpu.device.free_descriptor_sets(pool, &[sets[2], sets[0]]) }.unwrap();
    assert_eq!(allocate(&gpu, pool, two, 0), Err(vk::Result::ERROR_FRAGMENTED_POOL));
    unsafe { gpu.device.free_descriptor_sets(pool, &[sets[1]]) }.unwrap();
    assert!(allocate(&gpu, pool, three, 0).is_ok());
}

#[test]
fn each_fiber_reads_and_writes_its_own_level_of_a_storage_image() {
    let gpu = Gpu::with(Config { extensions: vec![ash::amd::shader_image_load_store_lod::NAME], ..Config::default() });
    let shader = glsl(
        "comp",
        "#extension GL_AMD_shader_image_load_store_lod : require
        layout(local_size_x = 3) in;
        layout(binding = 0, r32ui) uniform uimage2D images[2];
        void main() {
            int level = int(gl_LocalInvocationIndex);
            imageStoreLodAMD(images[1], ivec2(0), 2 - level, imageLoadLodAMD(images[0], ivec2(0), level) + 1);
        }",
    );
    let images = [(); 2].map(|()| gpu.image(ImageSpec { levels: 3, ..ImageSpec::new(vk::Format::R32_UINT, 4, 4) }));
    (0..3).for_each(|level| gpu.upload(images[0], level, &[10 * level; 16]));
    Compute::new(&shader, &gpu.bind_at(&images.map(|image| (0, 0, Resource::StorageImage(image))))).run(&gpu, [1; 3]);
    assert_eq!([0, 1, 2].map(|level| gpu.download::<u32>(images[1], level)[0]), [21, 11, 1]);
}

#[test]
fn a_view_of_three_channel_texels_may_start_at_any_channel() {
    let gpu = Gpu::unvalidated();
    let shader = glsl(
        "comp",
        "#extension GL_EXT_samplerless_texture_functions : require
        layout(binding = 0) buffer Out { uvec4 texel; uint size; };
        layout(binding = 1) uniform utextureBuffer texels;
        void main() { texel = texelFetch(texels, 1); size = textureSize(texels); }",
    );
    let buffer = gpu.buffer(&Vec::from_iter(0..40u32));
    for first in 0..20 {
        let info = vk::BufferViewCreateInfo::default().buffer(buffer.handle).format(vk::Format::R32G32B32_UINT);
        let view = unsafe { gpu.device.create_buffer_view(&info.offset(4 * u64::from(first)).range(36), None) };
        let view = Resource::UniformTexels(gpu.own(view, ash::Device::destroy_buffer_view));
        assert_eq!(gpu.compute(&shader, &[0u32; 5], &[view]), [first + 3, first + 4, first + 5, 1, 3]);
    }
}

#[test]
fn robust_accesses_read_zero_and_write_nothing_outside_their_range() {
    let gpu = Gpu::with(Config { robust: true, ..Config::default() });
    let shader = glsl(
        "comp",
        "layout(binding = 0) buffer Out { uint results[]; };
        layout(binding = 1) buffer Short { uint cells[]; };
        layout(binding = 2) uniform Small { uvec4 rows[64]; };
        layout(binding = 3, r32ui) uniform uimage2D image;
        layout(binding = 4) buffer Null { uint nothing[]; };
        layout(push_constant) uniform Push { int far; };
        void main() {
            results[0] = cells[far]; results[1] = rows[far].x; results[2] = rows[9].x;
            results[3] = imageLoad(image, ivec2(far, 0)).x; results[4] = nothing[0] + nothing.length();
            results[5] = cells[far - 1] + rows[far - 2].x;
            cells[far] = 1;
        }",
    );
    let out = gpu.buffer(&[9u32; 6]);
    let cells = gpu.buffer(&[5u32; 64]);
    let image = gpu.image(ImageSpec::new(vk::Format::R32_UINT, 2, 2));
    gpu.upload(image, 0, &[5u32; 4]);
    let null = Buffer { handle: vk::Buffer::null(), ..out };
    let ranges = [Resource::DynamicStorage(cells, 8), Resource::DynamicUniform(gpu.buffer(&[6u32; 256]), 16)];
    let resources =
        [Resource::Storage(out), ranges[0], ranges[1], Resource::StorageImage(image), Resource::Storage(null)];
    let bindings = Bindings { dynamic_offsets: vec![0; 2], ..gpu.bind(&resources).push(&[2]) };
    Compute::new(&shader, &bindings).run(&gpu, [1; 3]);
    assert_eq!(out.read::<u32>(), [0, 0, 0, 0, 0, 11]);
    assert_eq!(cells.read::<u32>(), [5; 64]);
}
