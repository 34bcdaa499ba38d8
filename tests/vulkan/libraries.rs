//! Graphics pipeline libraries.

use crate::harness::*;
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, PipelineCreateFlags as Flags};

const VERTEX: &str = "
    layout(location = 0) out float unread;
    layout(location = 5) flat out uint passed;
    layout(set = 0, binding = 0) uniform In { uint value; };
    void main() {
        unread = sqrt(float(gl_VertexIndex));
        passed = value;
        gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.5, 1.0);
    }";

const FRAGMENT: &str = "
    layout(location = 5) flat in uint passed;
    layout(location = 0) out uint color;
    layout(set = 1, binding = 0) uniform In { uint value; };
    void main() { color = passed + value; }";

const PARTS: [Parts; 4] = [
    Parts::VERTEX_INPUT_INTERFACE,
    Parts::PRE_RASTERIZATION_SHADERS,
    Parts::FRAGMENT_SHADER,
    Parts::FRAGMENT_OUTPUT_INTERFACE,
];

/// Its one pixel is 100 from the vertex shader's set and 23 from the fragment shader's. Both buffers are dynamic.
fn sum(gpu: &Gpu) -> Graphics {
    let number = |value: u32| Resource::DynamicUniform(gpu.buffer(&[[0; 16], [value; 16]]), 4);
    let bindings = Bindings { dynamic_offsets: vec![64; 2], ..gpu.bind_at(&[(0, 0, number(100)), (1, 0, number(23))]) };
    let target = Target::new(gpu.image(ImageSpec::new(vk::Format::R32_UINT, 1, 1)));
    Graphics::new(&[glsl("vert", VERTEX), glsl("frag", FRAGMENT)], &bindings, target).inspectable()
}

fn library(gpu: &Gpu, graphics: &Graphics, parts: Parts) -> vk::Pipeline {
    let mut graphics = graphics.clone();
    graphics.flags |= Flags::LIBRARY_KHR | Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT;
    graphics
        .shaders
        .retain(|shader| parts.contains(PARTS[1 + usize::from(shader.stage == vk::ShaderStageFlags::FRAGMENT)]));
    gpu.check(graphics.with_info(gpu, |info| {
        // The attachments' formats belong to the output interface, and older validation layers refuse them elsewhere.
        let info = if parts.contains(PARTS[3]) {
            info
        } else {
            vk::GraphicsPipelineCreateInfo { p_next: std::ptr::null(), ..info }
        };
        let mut library = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts);
        gpu.own_pipeline(unsafe {
            gpu.device.create_graphics_pipelines(graphics.cache, &[info.push_next(&mut library)], None)
        })
    }))
}

fn link(gpu: &Gpu, graphics: &Graphics, libraries: &[vk::Pipeline], flags: Flags) -> Result<vk::Pipeline, vk::Result> {
    let mut list = vk::PipelineLibraryCreateInfoKHR::default().libraries(libraries);
    let info = vk::GraphicsPipelineCreateInfo::default().flags(graphics.flags | flags).layout(graphics.bindings.layout);
    gpu.own_pipeline(unsafe {
        gpu.device.create_graphics_pipelines(graphics.cache, &[info.push_next(&mut list)], None)
    })
}

fn pixel(gpu: &Gpu, graphics: &Graphics, pipeline: vk::Pipeline) -> u32 {
    gpu.submit(|commands| {
        graphics.record(gpu, commands, pipeline, || unsafe { gpu.device.cmd_draw(commands, 3, 1, 0, 0) })
    });
    gpu.download(graphics.target.color, 0)[0]
}

#[test]
fn a_fast_link_compiles_nothing() {
    let gpu = Gpu::new();
    let graphics = sum(&gpu);
    let libraries = PARTS.map(|parts| library(&gpu, &graphics, parts));
    let linked = gpu.check(link(&gpu, &graphics, &libraries, Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED));
    assert_eq!(gpu.executables(linked), [gpu.executables(libraries[1]), gpu.executables(libraries[2])].concat());
    assert!(gpu.executables(linked)[0].assembly.contains("sqrt"));
    assert_eq!(pixel(&gpu, &graphics, linked), 123);
}

#[test]
fn link_time_optimisation_gives_the_code_of_a_whole_pipeline() {
    let gpu = Gpu::new();
    let graphics = sum(&gpu);
    let libraries = PARTS.map(|parts| library(&gpu, &graphics, parts));
    let linked = gpu.check(link(&gpu, &graphics, &libraries, Flags::LINK_TIME_OPTIMIZATION_EXT));
    assert!(!gpu.executables(linked)[0].assembly.contains("sqrt"));
    assert_eq!(gpu.executables(linked), gpu.executables(graphics.create(&gpu)));
    assert_eq!(pixel(&gpu, &graphics, linked), 123);
}

/// Each library's layout lacks the set of the other's shader.
fn assert_links_from_independent_sets(gpu: &Gpu, graphics: &Graphics, [vertex_set, fragment_set]: [usize; 2]) {
    let without = |absent: Option<usize>| {
        let mut sets = graphics.bindings.set_layouts.clone();
        absent.inspect(|&set| sets[set] = vk::DescriptorSetLayout::null());
        let ranges = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::ALL).size(128)];
        let info = vk::PipelineLayoutCreateInfo::default().flags(vk::PipelineLayoutCreateFlags::INDEPENDENT_SETS_EXT);
        let layout =
            unsafe { gpu.device.create_pipeline_layout(&info.set_layouts(&sets).push_constant_ranges(&ranges), None) };
        let mut graphics = graphics.clone();
        graphics.bindings.layout = gpu.own(layout, ash::Device::destroy_pipeline_layout);
        graphics
    };
    let before = library(gpu, &without(Some(fragment_set)), PARTS[0] | PARTS[1]);
    let after = library(gpu, &without(Some(vertex_set)), PARTS[2] | PARTS[3]);
    let graphics = without(None);
    for flags in [Flags::empty(), Flags::LINK_TIME_OPTIMIZATION_EXT] {
        assert_eq!(pixel(gpu, &graphics, gpu.check(link(gpu, &graphics, &[after, before], flags))), 123);
    }
}

#[test]
fn with_independent_sets_each_library_knows_only_its_own() {
    // The validation layer of Debian 12 reads through the null set layouts that this allows.
    let gpu = Gpu::unvalidated();
    assert_links_from_independent_sets(&gpu, &sum(&gpu), [0, 1]);
}

#[test]
fn a_library_finds_its_last_set_without_knowing_the_size_of_the_one_before() {
    // The validation layer of Debian 12 reads through null set layouts.
    let gpu = Gpu::unvalidated();
    let number = |value: u32| Resource::Uniform(gpu.buffer(&[value]));
    let padding = vec![(5, 1, number(0)); 200];
    let bindings = gpu.bind_at(&[&[(5, 0, number(100))], &padding[..], &[(6, 0, number(23))]].concat());
    let shaders =
        [glsl("vert", &VERTEX.replace("set = 0", "set = 5")), glsl("frag", &FRAGMENT.replace("set = 1", "set = 6"))];
    let graphics = Graphics::new(&shaders, &bindings, sum(&gpu).target);
    assert_links_from_independent_sets(&gpu, &graphics, [5, 6]);
}

#[test]
fn dynamic_state_of_a_library_is_set_by_commands() {
    let gpu = Gpu::new();
    let graphics = Graphics { dynamic: vec![vk::DynamicState::CULL_MODE], ..sum(&gpu) };
    let linked = gpu.check(link(&gpu, &graphics, &PARTS.map(|parts| library(&gpu, &graphics, parts)), Flags::empty()));
    for (culled, expected) in [(vk::CullModeFlags::FRONT_AND_BACK, 0), (vk::CullModeFlags::NONE, 123)] {
        gpu.submit(|commands| unsafe {
            gpu.device.cmd_set_cull_mode(commands, culled);
            graphics.record(&gpu, commands, linked, || gpu.device.cmd_draw(commands, 3, 1, 0, 0));
        });
        assert_eq!(gpu.download::<u32>(graphics.target.color, 0), [expected]);
    }
}
