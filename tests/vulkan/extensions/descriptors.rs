//! Descriptor buffers, mutable descriptors, and the newer commands that bind and push.

use super::*;
use vk::{DescriptorSetLayoutCreateFlags as LayoutFlags, DescriptorType as Type, ShaderStageFlags as Stages};

fn binding(number: u32, ty: Type, count: u32) -> vk::DescriptorSetLayoutBinding<'static> {
    vk::DescriptorSetLayoutBinding::default()
        .binding(number)
        .descriptor_type(ty)
        .descriptor_count(count)
        .stage_flags(Stages::ALL)
}

fn whole(buffer: Buffer) -> [vk::DescriptorBufferInfo; 1] {
    [vk::DescriptorBufferInfo { buffer: buffer.handle, offset: 0, range: vk::WHOLE_SIZE }]
}

fn one_texel(gpu: &Gpu, value: u32) -> Image {
    let image = gpu.image(ImageSpec::new(vk::Format::R32_UINT, 1, 1));
    gpu.upload(image, 0, &[value]);
    image
}

fn image_info(image: Image, sampler: vk::Sampler) -> vk::DescriptorImageInfo {
    vk::DescriptorImageInfo { sampler, image_view: image.view, image_layout: GENERAL }
}

const EVERY_KIND: &str = "
    layout(set = FIRST, binding = 0) buffer Data { uint seen[7]; };
    layout(set = FIRST, binding = 1) uniform Inline { uint inlined; };
    layout(set = FIRST, binding = 2) uniform Table { uint entry; } tables[2];
    layout(set = FIRST, binding = 3) uniform usampler2D combined;
    layout(set = FIRST, binding = 4) uniform usamplerBuffer texels;
    layout(set = FIRST, binding = 5, r32ui) uniform uimage2D storage;
    layout(set = FIRST, binding = 6) uniform utexture2D plain;
    layout(set = FIRST + 1, binding = 0) uniform sampler embedded;
    void main() {
        uint sampled = textureLod(usampler2D(plain, embedded), vec2(0.5), 0).r;
        seen = uint[](inlined, tables[0].entry, tables[1].entry, textureLod(combined, vec2(0.5), 0).r,
                      texelFetch(texels, 1).r, imageLoad(storage, ivec2(0)).r, sampled);
    }";

#[test]
fn a_buffer_holds_descriptors_of_every_kind() {
    assert_a_buffer_holds_every_kind(0);
}

#[test]
fn the_last_of_seven_sets_are_in_a_buffer() {
    assert_a_buffer_holds_every_kind(5);
}

fn assert_a_buffer_holds_every_kind(first_set: u32) {
    const SET_OFFSET: usize = 1024;
    let gpu = Gpu::offering(&[ext::descriptor_buffer::NAME]);
    let api = ext::descriptor_buffer::Device::new(&gpu.instance, &gpu.device);
    let mut sizes = vk::PhysicalDeviceDescriptorBufferPropertiesEXT::default();
    unsafe {
        gpu.instance.get_physical_device_properties2(
            gpu.physical,
            &mut vk::PhysicalDeviceProperties2::default().push_next(&mut sizes),
        )
    };
    let entries = [
        binding(0, Type::STORAGE_BUFFER, 1),
        binding(1, Type::INLINE_UNIFORM_BLOCK, 16),
        binding(2, Type::UNIFORM_BUFFER, 2),
        binding(3, Type::COMBINED_IMAGE_SAMPLER, 1),
        binding(4, Type::UNIFORM_TEXEL_BUFFER, 1),
        binding(5, Type::STORAGE_IMAGE, 1),
        binding(6, Type::SAMPLED_IMAGE, 1),
    ];
    let in_buffer = vk::DescriptorSetLayoutCreateInfo::default().flags(LayoutFlags::DESCRIPTOR_BUFFER_EXT);
    let layout = gpu.set_layout(in_buffer.bindings(&entries));
    let samplers = [gpu.sampler(Default::default())];
    let embedded = in_buffer.flags(in_buffer.flags | LayoutFlags::EMBEDDED_IMMUTABLE_SAMPLERS_EXT);
    let embedded = gpu.set_layout(embedded.bindings(&[binding(0, Type::SAMPLER, 1).immutable_samplers(&samplers)]));

    let mut set = vec![0xcd; unsafe { api.get_descriptor_set_layout_size(layout) } as usize];
    let start = |number| unsafe { api.get_descriptor_set_layout_binding_offset(layout, number) } as usize;
    set[start(1)..][..4].copy_from_slice(&11u32.to_le_bytes());
    let mut put = |number: u32, element: usize, size: usize, data| unsafe {
        let info = vk::DescriptorGetInfoEXT::default().ty(entries[number as usize].descriptor_type).data(data);
        api.get_descriptor(&info, &mut set[start(number) + element * size..][..size]);
    };
    let range =
        |buffer: Buffer| vk::DescriptorAddressInfoEXT::default().address(buffer.address).range(buffer.size as u64);
    let seen = gpu.buffer(&[0u32; 7]);
    use vk::DescriptorDataEXT as Data;
    put(0, 0, sizes.storage_buffer_descriptor_size, Data { p_storage_buffer: &range(seen) });
    for (element, value) in [22u32, 33].into_iter().enumerate() {
        put(
            2,
            element,
            sizes.uniform_buffer_descriptor_size,
            Data { p_uniform_buffer: &range(gpu.buffer(&[value; 4])) },
        );
    }
    let [combined, storage, plain] = [44, 66, 77].map(|value| image_info(one_texel(&gpu, value), samplers[0]));
    put(3, 0, sizes.combined_image_sampler_descriptor_size, Data { p_combined_image_sampler: &combined });
    let texels = range(gpu.buffer(&[0u32, 55])).format(vk::Format::R32_UINT);
    put(4, 0, sizes.uniform_texel_buffer_descriptor_size, Data { p_uniform_texel_buffer: &texels });
    put(5, 0, sizes.storage_image_descriptor_size, Data { p_storage_image: &storage });
    put(6, 0, sizes.sampled_image_descriptor_size, Data { p_sampled_image: &plain });

    use vk::BufferUsageFlags as Usage;
    let usage =
        Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT | Usage::SAMPLER_DESCRIPTOR_BUFFER_EXT | Usage::SHADER_DEVICE_ADDRESS;
    let descriptors = gpu.buffer_for(usage, &[vec![0; SET_OFFSET], set].concat());
    let bindings = gpu.layout([vec![gpu.set_layout(in_buffer); first_set as usize], vec![layout, embedded]].concat());
    let compute = Compute {
        flags: vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT,
        ..Compute::new(&glsl("comp", &EVERY_KIND.replace("FIRST", &first_set.to_string())), &bindings)
    };
    let pipeline = compute.create(&gpu);
    gpu.submit(|commands| unsafe {
        api.cmd_bind_descriptor_buffers(
            commands,
            &[vk::DescriptorBufferBindingInfoEXT::default().address(descriptors.address).usage(usage)],
        );
        api.cmd_set_descriptor_buffer_offsets(
            commands,
            COMPUTE,
            bindings.layout,
            first_set,
            &[0],
            &[SET_OFFSET as u64],
        );
        api.cmd_bind_descriptor_buffer_embedded_samplers(commands, COMPUTE, bindings.layout, first_set + 1);
        compute.record(&gpu, commands, pipeline, [1; 3]);
    });
    assert_eq!(seen.read::<u32>(), [11, 22, 33, 44, 55, 66, 77]);
}

#[test]
fn a_command_rewrites_a_bound_set_that_is_shorter_than_its_layout() {
    use vk::BufferUsageFlags as Usage;
    let gpu = Gpu::offering(&[ext::descriptor_buffer::NAME]);
    let api = ext::descriptor_buffer::Device::new(&gpu.instance, &gpu.device);
    let mut sizes = vk::PhysicalDeviceDescriptorBufferPropertiesEXT::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut sizes);
    unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut properties) };
    let in_buffer = vk::DescriptorSetLayoutCreateInfo::default().flags(LayoutFlags::DESCRIPTOR_BUFFER_EXT);
    let flags = [vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT];
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let heap = gpu.set_layout(in_buffer.bindings(&[binding(0, Type::STORAGE_BUFFER, 100_000)]).push_next(&mut flags));
    let bindings = gpu.layout([vec![gpu.set_layout(in_buffer); 4], vec![heap]].concat());
    let shader = glsl("comp", "layout(set = 4, binding = 0) buffer Data { uint count; }; void main() { count++; }");
    let compute = Compute { flags: vk::PipelineCreateFlags::DESCRIPTOR_BUFFER_EXT, ..Compute::new(&shader, &bindings) };
    let pipeline = compute.create(&gpu);

    let counts = [10u32, 20].map(|count| gpu.buffer(&[count]));
    let [first, second] = counts.map(|count| {
        let range = vk::DescriptorAddressInfoEXT::default().address(count.address).range(4);
        let data = vk::DescriptorDataEXT { p_storage_buffer: &range };
        let mut bytes = vec![0; sizes.storage_buffer_descriptor_size];
        unsafe {
            api.get_descriptor(&vk::DescriptorGetInfoEXT::default().ty(Type::STORAGE_BUFFER).data(data), &mut bytes)
        };
        bytes
    });
    let usage = Usage::RESOURCE_DESCRIPTOR_BUFFER_EXT | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_DST;
    let descriptors = gpu.buffer_for(usage, &first);
    gpu.submit(|commands| unsafe {
        let bound = vk::DescriptorBufferBindingInfoEXT::default().address(descriptors.address).usage(usage);
        api.cmd_bind_descriptor_buffers(commands, &[bound]);
        api.cmd_set_descriptor_buffer_offsets(commands, COMPUTE, bindings.layout, 4, &[0], &[0]);
        compute.record(&gpu, commands, pipeline, [1; 3]);
        gpu.barrier(commands);
        gpu.device.cmd_update_buffer(commands, descriptors.handle, 0, &second);
        gpu.barrier(commands);
        gpu.device.cmd_dispatch(commands, 1, 1, 1);
    });
    assert_eq!(counts.map(|count| count.read::<u32>()[0]), [11, 21]);
}

/// One set, whose binding 0 is an array of four mutable descriptors.
fn mutable_array(gpu: &Gpu, types: &[Type]) -> (vk::DescriptorSetLayout, Vec<vk::DescriptorSet>) {
    let lists = [vk::MutableDescriptorTypeListEXT::default().descriptor_types(types)];
    let mut mutations = vk::MutableDescriptorTypeCreateInfoEXT::default().mutable_descriptor_type_lists(&lists);
    let layout = gpu.set_layout(
        vk::DescriptorSetLayoutCreateInfo::default()
            .bindings(&[binding(0, Type::MUTABLE_EXT, 4)])
            .push_next(&mut mutations),
    );
    let sizes = [vk::DescriptorPoolSize { ty: Type::MUTABLE_EXT, descriptor_count: 4 }];
    let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
    let pool = gpu.own(unsafe { gpu.device.create_descriptor_pool(&pool, None) }, ash::Device::destroy_descriptor_pool);
    let sets = unsafe {
        gpu.device.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&[layout]),
        )
    }
    .unwrap();
    (layout, sets)
}

#[test]
fn a_chosen_array_of_buffers_has_the_stride_of_its_binding() {
    // With both extensions, a mutable descriptor has room for every level of an image.
    let config = Config::offering(&[ext::mutable_descriptor_type::NAME, ash::amd::shader_image_load_store_lod::NAME]);
    // Recent validators refuse to choose among arrays of blocks, which older ones allow and CTS 1.3.4 requires.
    let gpu = Gpu::with(Config { validation: false, ..config });
    let (layout, sets) = mutable_array(&gpu, &[Type::STORAGE_BUFFER, Type::STORAGE_IMAGE]);
    let buffers = [21u32, 22].map(|word| whole(gpu.buffer(&[0, word]))[0]);
    let write = vk::WriteDescriptorSet::default().dst_set(sets[0]).descriptor_type(Type::STORAGE_BUFFER);
    unsafe { gpu.device.update_descriptor_sets(&[write.buffer_info(&buffers)], &[]) };
    let data = gpu.buffer(&[1u32, 0, 0, 1]);
    let storage = |word: u32| Resource::Storage(gpu.buffer(&[0, word]));
    let plain = gpu.bind_at(&[(0, 0, Resource::Storage(data)), (0, 1, storage(11)), (0, 1, storage(12))]);
    let bindings = Bindings { sets: vec![plain.sets[0], sets[0]], ..gpu.layout(vec![plain.set_layouts[0], layout]) };
    Compute::new(&crate::constructs::choice_of_buffer_arrays(), &bindings).run(&gpu, [1; 3]);
    assert_eq!(data.read::<u32>(), [12, 11, 21, 22]);
}

#[test]
fn one_mutable_array_holds_several_types() {
    let gpu = Gpu::offering(&[ext::mutable_descriptor_type::NAME]);
    let types = [Type::STORAGE_BUFFER, Type::UNIFORM_BUFFER, Type::STORAGE_IMAGE];
    let (layout, sets) = mutable_array(&gpu, &types);
    let seen = gpu.buffer(&[0u32; 3]);
    let (storage, uniform) = (whole(seen), whole(gpu.buffer(&[5u32; 4])));
    let images = [image_info(one_texel(&gpu, 6), vk::Sampler::null())];
    let write = |element: u32| {
        vk::WriteDescriptorSet::default()
            .dst_set(sets[0])
            .dst_array_element(element)
            .descriptor_type(types[element as usize])
    };
    let plain = gpu.bind(&[Resource::Uniform(gpu.buffer(&[7u32; 4]))]);
    let copy = vk::CopyDescriptorSet::default()
        .src_set(plain.sets[0])
        .dst_set(sets[0])
        .dst_array_element(3)
        .descriptor_count(1);
    unsafe {
        gpu.device.update_descriptor_sets(
            &[write(0).buffer_info(&storage), write(1).buffer_info(&uniform), write(2).image_info(&images)],
            &[copy],
        )
    };
    let shader = glsl(
        "comp",
        "layout(binding = 0) buffer Data { uint seen[3]; } buffers[4];
         layout(binding = 0) uniform Table { uint entry; } tables[4];
         layout(binding = 0, r32ui) uniform uimage2D images[4];
         void main() { buffers[0].seen = uint[](tables[1].entry, imageLoad(images[2], ivec2(0)).r, tables[3].entry); }",
    );
    Compute::new(&shader, &Bindings { sets, ..gpu.layout(vec![layout]) }).run(&gpu, [1; 3]);
    assert_eq!(seen.read::<u32>(), [5, 6, 7]);
}

#[test]
fn one_command_binds_for_graphics_and_for_compute() {
    let gpu = Gpu::offering(&[khr::maintenance6::NAME]);
    let api = khr::maintenance6::Device::new(&gpu.instance, &gpu.device);
    let sum = gpu.buffer(&[0u32]);
    let bound = gpu.bind(&[Resource::Storage(sum)]);
    let pushed = vk::DescriptorSetLayoutCreateInfo::default().flags(LayoutFlags::PUSH_DESCRIPTOR_KHR);
    let pushed = gpu.set_layout(pushed.bindings(&[binding(0, Type::UNIFORM_BUFFER, 1)]));
    let bindings = gpu.layout(vec![bound.set_layouts[0], pushed]);
    let source = "layout(binding = 0) buffer Data { uint sum; };
                  layout(set = 1, binding = 0) uniform Table { uint entry; };
                  layout(push_constant) uniform Pushed { layout(offset = 8) uint factor; };
                  void main() { atomicAdd(sum, entry * factor); }";
    let compute = Compute::new(&glsl("comp", source), &bindings).create(&gpu);
    let mut graphics = Graphics { bindings: bindings.clone(), ..one_pixel(&gpu, glsl("frag", source)) };
    graphics.blend.color_write_mask = vk::ColorComponentFlags::empty();
    let pipeline = graphics.create(&gpu);
    let table = whole(gpu.buffer(&[7u32; 4]));
    let writes = [vk::WriteDescriptorSet::default().descriptor_type(Type::UNIFORM_BUFFER).buffer_info(&table)];
    let (layout, both) = (bindings.layout, Stages::FRAGMENT | Stages::COMPUTE);
    gpu.submit(|commands| unsafe {
        let sets =
            vk::BindDescriptorSetsInfoKHR::default().stage_flags(both).layout(layout).descriptor_sets(&bound.sets);
        api.cmd_bind_descriptor_sets2(commands, &sets);
        let push =
            vk::PushDescriptorSetInfoKHR::default().stage_flags(both).layout(layout).set(1).descriptor_writes(&writes);
        api.cmd_push_descriptor_set2(commands, &push);
        let constants =
            vk::PushConstantsInfoKHR::default().stage_flags(Stages::ALL).layout(layout).offset(8).values(&[3, 0, 0, 0]);
        api.cmd_push_constants2(commands, &constants);
        gpu.device.cmd_bind_pipeline(commands, COMPUTE, compute);
        gpu.device.cmd_dispatch(commands, 1, 1, 1);
        gpu.barrier(commands);
        graphics.target.render(&gpu, commands, || {
            gpu.device.cmd_bind_pipeline(commands, GRAPHICS, pipeline);
            gpu.device.cmd_draw(commands, 3, 1, 0, 0);
        });
    });
    assert_eq!(sum.read::<u32>(), [42]);
}
