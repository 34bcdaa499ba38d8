//! Layouts of seven descriptor sets, of which the a6xx keeps three as copies.

use crate::descriptors::{COMPUTE, allocate, binding, pool, whole};
use crate::harness::*;
use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Type};

const GRAPHICS: vk::PipelineBindPoint = vk::PipelineBindPoint::GRAPHICS;

fn number(gpu: &Gpu, value: u32) -> Resource {
    Resource::Uniform(gpu.buffer(&[value]))
}

/// Adds the number in set 5 to the total in set 0.
fn adder(gpu: &Gpu, total: Buffer, value: u32) -> Compute {
    let source = "layout(binding = 0) buffer Out { uint total; };
                  layout(set = 5, binding = 0) uniform In { uint value; };
                  void main() { total += value; }";
    Compute::new(&glsl("comp", source), &gpu.bind_at(&[(0, 0, Resource::Storage(total)), (5, 0, number(gpu, value))]))
}

/// The same layout, with another in the place of set 5.
fn with_set_5(gpu: &Gpu, bindings: &Bindings, set_layout: vk::DescriptorSetLayout) -> Bindings {
    Bindings { sets: bindings.sets[..5].to_vec(), ..gpu.layout([&bindings.set_layouts[..5], &[set_layout]].concat()) }
}

#[test]
fn each_set_holds_plain_dynamic_and_indexed_descriptors() {
    let declare = |set| {
        format!(
            "layout(set = {set}, binding = 0) uniform Plain{set} {{ uint value; }} plain{set};
             layout(set = {set}, binding = 1) uniform Moved{set} {{ uint value; }} moved{set}[2];
             layout(set = {set}, binding = 2) uniform usampler2D images{set}[2];"
        )
    };
    let read = |set| {
        let sampled = format!("textureLod(images{set}[one], vec2(0.5), 0).r");
        format!("seen[{set}] = uvec4(plain{set}.value, moved{set}[0].value, moved{set}[one].value, {sampled});")
    };
    let source = format!(
        "layout(push_constant) uniform Pushed {{ uint one; }};
         layout(set = 6, binding = 3) buffer Out {{ uvec4 seen[7]; }};
         {} void main() {{ {} }}",
        String::from_iter((0..7).map(declare)),
        String::from_iter((0..7).map(read)),
    );
    for gpu in each_gpu() {
        let counting = Resource::DynamicUniform(gpu.buffer(&Vec::from_iter(0..256u32)), 4);
        let sampler = gpu.sampler(Default::default());
        let texel = |value: u32| {
            let image = gpu.image(ImageSpec::new(vk::Format::R32_UINT, 1, 1));
            gpu.upload(image, 0, &[value]);
            Resource::Combined(image, sampler)
        };
        let seen = gpu.buffer(&[[0u32; 4]; 7]);
        let mut resources = Vec::new();
        for set in 0..7 {
            resources.extend([(set, 0, number(&gpu, 1000 + set)), (set, 1, counting), (set, 1, counting)]);
            resources.extend([(set, 2, texel(0)), (set, 2, texel(2000 + set))]);
        }
        resources.push((6, 3, Resource::Storage(seen)));
        let dynamic_offsets = (0..14).map(|index| 64 * index).collect();
        let bindings = Bindings { dynamic_offsets, ..gpu.bind_at(&resources) }.push(&[1u32]);
        Compute::new(&glsl("comp", &source), &bindings).run(&gpu, [1; 3]);
        let expected = Vec::from_iter((0..7).map(|set| [1000 + set, 32 * set, 32 * set + 16, 2000 + set]));
        assert_eq!(seen.read::<[u32; 4]>(), expected);
    }
}

#[test]
fn a_set_stays_bound_while_others_change_and_a_dispatch_comes_between() {
    let fragment = "layout(set = 4, binding = 0) uniform Moved { float moved; };
                    layout(set = 5, binding = 0) uniform Changed { uint changed; };
                    layout(set = 6, binding = 0) uniform Kept { uint kept; };
                    layout(location = 0) out vec4 color;
                    void main() { color = vec4(moved, changed, kept, 1); }";
    for tiles in ["off", "on"] {
        let gpu = Gpu::with(Config { tiles: Some(tiles), ..Config::default() });
        let moved = Resource::DynamicUniform(gpu.buffer(&[[1f32; 16], [10.0; 16]]), 4);
        let with = |changed| gpu.bind_at(&[(4, 0, moved), (5, 0, number(&gpu, changed)), (6, 0, number(&gpu, 7))]);
        let (bindings, other) = (Bindings { dynamic_offsets: vec![0], ..with(2) }, with(200));
        let mut graphics =
            Graphics::new(&[glsl("vert", FULL_SCREEN), glsl("frag", fragment)], &bindings, gpu.target(1));
        let one = vk::BlendFactor::ONE;
        graphics.blend = graphics.blend.blend_enable(true).src_color_blend_factor(one).dst_color_blend_factor(one);
        let total = gpu.buffer(&[0u32]);
        let compute = adder(&gpu, total, 5000);
        let (drawing, adding) = (graphics.create(&gpu), compute.create(&gpu));
        gpu.submit(|commands| unsafe {
            let draw = || gpu.device.cmd_draw(commands, 3, 1, 0, 0);
            let bind = |first, sets, offsets| {
                gpu.device.cmd_bind_descriptor_sets(commands, GRAPHICS, bindings.layout, first, sets, offsets)
            };
            graphics.record(&gpu, commands, drawing, draw);
            compute.record(&gpu, commands, adding, [1; 3]);
            gpu.barrier(commands);
            graphics.target.render(&gpu, commands, || {
                draw();
                bind(5, &other.sets[5..6], &[]);
                draw();
                bind(4, &bindings.sets[4..5], &[64]);
                draw();
            });
        });
        assert_eq!(gpu.download::<[f32; 4]>(graphics.target.color, 0)[0][..3], [12.0, 402.0, 21.0]);
        assert_eq!(total.read::<u32>(), [5000]);
    }
}

#[test]
fn a_secondary_buffer_has_its_own_sets() {
    let gpu = Gpu::new();
    let device = &gpu.device;
    let total = gpu.buffer(&[0u32]);
    let [outer, inner] = [1, 10].map(|value| adder(&gpu, total, value));
    let pipeline = outer.create(&gpu);
    let add = |compute: &Compute, commands| {
        compute.record(&gpu, commands, pipeline, [1; 3]);
        gpu.barrier(commands);
    };
    unsafe {
        let pool = gpu.own(device.create_command_pool(&Default::default(), None), ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let secondary = device.allocate_command_buffers(&info.level(vk::CommandBufferLevel::SECONDARY)).unwrap()[0];
        let inherited = Default::default();
        device
            .begin_command_buffer(secondary, &vk::CommandBufferBeginInfo::default().inheritance_info(&inherited))
            .unwrap();
        add(&inner, secondary);
        device.end_command_buffer(secondary).unwrap();
        gpu.submit(|commands| {
            add(&outer, commands);
            device.cmd_execute_commands(commands, &[secondary]);
            add(&outer, commands);
        });
    }
    assert_eq!(total.read::<u32>(), [12]);
}

#[test]
fn descriptors_are_pushed_between_dispatches() {
    let gpu = Gpu::new();
    let api = ash::khr::push_descriptor::Device::new(&gpu.instance, &gpu.device);
    let total = gpu.buffer(&[0u32]);
    let mut compute = adder(&gpu, total, 0);
    let info =
        vk::DescriptorSetLayoutCreateInfo::default().flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
    let pushed = gpu.set_layout(info.bindings(&[binding(0, Type::UNIFORM_BUFFER, 1)]));
    compute.bindings = with_set_5(&gpu, &compute.bindings, pushed);
    let pipeline = compute.create(&gpu);
    let values = [3u32, 40].map(|value| [whole(gpu.buffer(&[value]))]);
    gpu.submit(|commands| {
        for value in &values {
            let write = vk::WriteDescriptorSet::default().descriptor_type(Type::UNIFORM_BUFFER).buffer_info(value);
            unsafe { api.cmd_push_descriptor_set(commands, COMPUTE, compute.bindings.layout, 5, &[write]) };
            compute.record(&gpu, commands, pipeline, [1; 3]);
            gpu.barrier(commands);
        }
    });
    assert_eq!(total.read::<u32>(), [43]);
}

#[test]
fn a_set_of_variable_size_is_updated_after_it_is_bound() {
    const ALLOCATED: u32 = 300;
    let gpu = Gpu::new();
    let source = format!(
        "layout(binding = 0) buffer Out {{ uint total; }};
         layout(set = 5, binding = 0) uniform Inline {{ uint inlined; }};
         layout(set = 5, binding = 1) buffer Heap {{ uint value; }} heap[{ALLOCATED}];
         void main() {{ total += inlined * heap[{ALLOCATED} - 1].value; }}"
    );
    let entries = [binding(0, Type::INLINE_UNIFORM_BLOCK, 4), binding(1, Type::STORAGE_BUFFER, 100_000)];
    let flags = [Flags::empty(), Flags::UPDATE_AFTER_BIND | Flags::PARTIALLY_BOUND | Flags::VARIABLE_DESCRIPTOR_COUNT];
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let info =
        vk::DescriptorSetLayoutCreateInfo::default().flags(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL);
    let heap = gpu.set_layout(info.bindings(&entries).push_next(&mut flags));
    let pool = pool(&gpu, 1, &[(Type::INLINE_UNIFORM_BLOCK, 4), (Type::STORAGE_BUFFER, ALLOCATED)]);
    let set = gpu.check(allocate(&gpu, pool, heap, ALLOCATED));
    let write = vk::WriteDescriptorSet::default().dst_set(set);
    let mut bytes = vk::WriteDescriptorSetInlineUniformBlock::default().data(&[2, 0, 0, 0]);
    let inline = write.descriptor_type(Type::INLINE_UNIFORM_BLOCK).descriptor_count(4).push_next(&mut bytes);
    unsafe { gpu.device.update_descriptor_sets(&[inline], &[]) };

    let total = gpu.buffer(&[0u32]);
    let mut bindings = with_set_5(&gpu, &adder(&gpu, total, 0).bindings, heap);
    bindings.sets.push(set);
    let compute = Compute::new(&glsl("comp", &source), &bindings);
    let pipeline = compute.create(&gpu);
    let recorded = [gpu.record(|commands| compute.record(&gpu, commands, pipeline, [1; 3]))];
    for value in [3u32, 40] {
        let buffers = [whole(gpu.buffer(&[value]))];
        let last = write.dst_binding(1).dst_array_element(ALLOCATED - 1).descriptor_type(Type::STORAGE_BUFFER);
        unsafe {
            gpu.device.update_descriptor_sets(&[last.buffer_info(&buffers)], &[]);
            let submit = vk::SubmitInfo::default().command_buffers(&recorded);
            gpu.check(gpu.device.queue_submit(gpu.queue, &[submit], vk::Fence::null()));
            gpu.check(gpu.device.queue_wait_idle(gpu.queue));
        }
    }
    assert_eq!(total.read::<u32>(), [86]);
}

#[test]
fn rays_find_their_scene_in_the_last_set() {
    let gpu = Gpu::with(Config::for_rays(Driver::Neep("a660")));
    let generation = "layout(set = 4, binding = 0) buffer Out { float distance; };
        layout(set = 6, binding = 0) uniform accelerationStructureEXT scene;
        layout(location = 0) rayPayloadEXT float value;
        void main() {
            traceRayEXT(scene, 0, 0xff, 0, 1, 0, vec3(0), 0, vec3(0, 0, 1), 100, 0);
            distance = value;
        }";
    let ends = "layout(location = 0) rayPayloadInEXT float value; void main() { value = gl_RayTmaxEXT; }";
    let wall = gpu.structure(Geometry::Triangles(&[[[-1.0, -1.0, 8.0], [3.0, -1.0, 8.0], [-1.0, 3.0, 8.0]]]), true);
    let scene = gpu.structure(Geometry::Instances(&[wall.instance([0.0; 3], 0)]), false);
    let distance = gpu.buffer(&[0f32]);
    let resources = [(4, 0, Resource::Storage(distance)), (6, 0, Resource::AccelerationStructure(scene.handle))];
    let groups = [("rgen", generation), ("rmiss", ends), ("rchit", ends)].map(|shader| group(&[shader]));
    gpu.ray_pipeline(&groups, &gpu.bind_at(&resources), 1, false).trace(&gpu, [1, 1]);
    assert_eq!(distance.read::<f32>(), [8.0]);
}
