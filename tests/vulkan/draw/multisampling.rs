//! Samples, their masks and their resolve.

use super::*;

fn multisampled(gpu: &Gpu, samples: u32, shader: Shader) -> Graphics {
    let spec = ImageSpec { samples, ..ImageSpec::new(vk::Format::R32G32B32A32_SFLOAT, 4, 4) };
    scene_in(gpu, &[glsl("vert", PLACED), shader], Target::new(gpu.image(spec)))
}

/// The red of each sample in the first row, pixel by pixel.
fn samples(gpu: &Gpu, graphics: &Graphics, vertices: &[Vertex]) -> Vec<f32> {
    run(gpu, graphics, vertices);
    let read = "
        layout(binding = 0) buffer Reds { float reds[]; };
        layout(binding = 1) uniform sampler2DMS image;
        void main() {
            int count = textureSamples(image);
            for (int i = 0; i < 4 * count; i++) reds[i] = texelFetch(image, ivec2(i / count, 0), i % count).r;
        }";
    let image = graphics.target.color;
    let reds = vec![-1.0; 4 * image.spec.samples as usize];
    gpu.compute(&glsl("comp", read), &reds, &[Resource::Combined(image, gpu.sampler(Default::default()))])
}

#[test]
fn samples_lie_at_the_standard_places_and_resolve_to_their_mean() {
    let gpu = Gpu::new();
    let shape = rectangle([0.5, 0.0, 2.25, 4.0], 0.5, 8.0);
    assert_eq!(digits(samples(&gpu, &multisampled(&gpu, 2, glsl("frag", SHADED)), &shape)), "8.88 ....");
    let graphics = multisampled(&gpu, 4, glsl("frag", SHADED));
    assert_eq!(digits(samples(&gpu, &graphics, &shape)), ".8.8 8888 ..8. ....");

    let source = graphics.target.color;
    let target = gpu.target(4).color;
    let layers = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
    let region = vk::ImageResolve::default().src_subresource(layers).dst_subresource(layers);
    let region = region.extent(vk::Extent3D { width: 4, height: 4, depth: 1 });
    let layout = vk::ImageLayout::GENERAL;
    gpu.submit(|commands| unsafe {
        gpu.device.cmd_resolve_image(commands, source.handle, layout, target.handle, layout, &[region])
    });
    assert_eq!(picture(&gpu, target), "482. 482. 482. 482.");
}

#[test]
fn a_pixel_is_shaded_once_unless_samples_are_asked_for() {
    let gpu = Gpu::new();
    let ramp = whole(0.5, 0.0).map(|[x, y, z, _]| [x, y, z, 8.0 * x]);
    let first_pixel = |graphics: &Graphics| digits(samples(&gpu, graphics, &ramp))[..4].to_owned();
    let mut graphics = multisampled(&gpu, 4, glsl("frag", SHADED));
    assert_eq!(first_pixel(&graphics), "4444");
    graphics.multisample = graphics.multisample.sample_shading_enable(true).min_sample_shading(1.0);
    assert_eq!(first_pixel(&graphics), "3715");
    let with = |declarations, body| first_pixel(&multisampled(&gpu, 4, fragment(declarations, body)));
    assert_eq!(with("layout(location = 0) sample in float shade;", "color = vec4(shade);"), "3715");
    assert_eq!(with("layout(location = 0) in float shade;", "color = vec4(interpolateAtSample(shade, 1));"), "7777");
    assert_eq!(with("", "color = vec4(8.0 * gl_SamplePosition.y + gl_SampleID);"), "147a");
    assert_eq!(with("", "color = vec4(gl_SampleMaskIn[0] + 0 * gl_SampleID);"), "1248");
}

#[test]
fn a_centroid_stays_inside_the_primitive() {
    let gpu = Gpu::new();
    let sliver = [[0.75, -8.0, 0.5, 6.0], [8.0, 0.0, 0.5, 64.0], [0.75, 8.0, 0.5, 6.0]];
    let shader = fragment("layout(location = 0) centroid in float shade;", "color = vec4(shade);");
    assert_eq!(&digits(samples(&gpu, &multisampled(&gpu, 4, shader), &sliver))[..9], ".7.. cccc");
}

#[test]
fn the_pipeline_and_the_shader_both_mask_samples() {
    let gpu = Gpu::new();
    let mut graphics =
        multisampled(&gpu, 4, fragment("", "gl_SampleMask[0] = 0xf << int(gl_FragCoord.x); color = vec4(1);"));
    graphics.multisample = graphics.multisample.sample_mask(&[0b1011]);
    assert_eq!(digits(samples(&gpu, &graphics, &whole(0.5, 0.0))), "11.1 .1.1 ...1 ...1");
}

#[test]
fn alpha_gives_coverage() {
    let gpu = Gpu::new();
    let mut graphics = multisampled(&gpu, 4, fragment("", "color = vec4(1, 0, 0, floor(gl_FragCoord.x) / 2.0);"));
    graphics.multisample = graphics.multisample.alpha_to_coverage_enable(true);
    let covered: Vec<f32> = samples(&gpu, &graphics, &whole(0.5, 0.0)).chunks(4).map(|it| it.iter().sum()).collect();
    assert_eq!(covered, [0.0, 2.0, 4.0, 4.0]);
}
