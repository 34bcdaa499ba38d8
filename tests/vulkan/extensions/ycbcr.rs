//! Images with planes of luma and chroma.

use super::*;
use vk::{Format, ImageAspectFlags as Aspects, SamplerYcbcrModelConversion as Model, SamplerYcbcrRange as Range};

/// The four columns of a 4 by 2 image.
const LUMA: [u8; 4] = [81, 81, 200, 200];
const BLUE_CHROMA: [u8; 2] = [90, 160];
const RED_CHROMA: [u8; 2] = [240, 100];

fn planar_image(gpu: &Gpu, format: Format) -> vk::Image {
    let info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width: 4, height: 2, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST);
    let image = gpu.own(unsafe { gpu.device.create_image(&info, None) }, ash::Device::destroy_image);
    unsafe { gpu.device.bind_image_memory(image, gpu.memory(gpu.device.get_image_memory_requirements(image)), 0) }
        .unwrap();
    let mut planes = vec![(Aspects::PLANE_0, LUMA.repeat(2))];
    if format == Format::G8_B8R8_2PLANE_420_UNORM {
        planes.push((Aspects::PLANE_1, vec![BLUE_CHROMA[0], RED_CHROMA[0], BLUE_CHROMA[1], RED_CHROMA[1]]));
    } else {
        planes.extend([(Aspects::PLANE_1, BLUE_CHROMA.to_vec()), (Aspects::PLANE_2, RED_CHROMA.to_vec())]);
    }
    gpu.submit(|commands| {
        gpu.transition(commands, image, ImageSpec::new(format, 4, 2).whole(), [vk::ImageLayout::UNDEFINED, GENERAL]);
        for (aspect, texels) in &planes {
            let height = if *aspect == Aspects::PLANE_0 { 2 } else { 1 };
            let extent = vk::Extent3D { width: 2 * height, height, depth: 1 };
            let region = vk::BufferImageCopy::default().image_subresource(layers(*aspect)).image_extent(extent);
            unsafe {
                gpu.device.cmd_copy_buffer_to_image(commands, gpu.buffer(texels).handle, image, GENERAL, &[region])
            };
        }
    });
    image
}

/// The colours at the centres of the first row, in 255ths.
fn sample_row(gpu: &Gpu, info: vk::SamplerYcbcrConversionCreateInfo) -> Vec<[f32; 4]> {
    sample_row_in_set(gpu, info, 1)
}

fn sample_row_in_set(gpu: &Gpu, info: vk::SamplerYcbcrConversionCreateInfo, number: u32) -> Vec<[f32; 4]> {
    let device = &gpu.device;
    let conversion = gpu.own(
        unsafe { device.create_sampler_ycbcr_conversion(&info, None) },
        ash::Device::destroy_sampler_ycbcr_conversion,
    );
    let mut chained = vk::SamplerYcbcrConversionInfo::default().conversion(conversion);
    let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let sampler = vk::SamplerCreateInfo::default().mag_filter(info.chroma_filter).min_filter(info.chroma_filter);
    let samplers =
        [gpu.sampler(sampler.address_mode_u(edge).address_mode_v(edge).address_mode_w(edge).push_next(&mut chained))];
    let view = vk::ImageViewCreateInfo::default()
        .image(planar_image(gpu, info.format))
        .view_type(vk::ImageViewType::TYPE_2D)
        .format(info.format)
        .subresource_range(ImageSpec::new(info.format, 4, 2).whole())
        .push_next(&mut chained);
    let image_view = gpu.own(unsafe { device.create_image_view(&view, None) }, ash::Device::destroy_image_view);

    let ty = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
    let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(ty).stage_flags(vk::ShaderStageFlags::ALL);
    let planar =
        gpu.set_layout(vk::DescriptorSetLayoutCreateInfo::default().bindings(&[binding.immutable_samplers(&samplers)]));
    let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: 3 }];
    let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
    let pool = gpu.own(unsafe { device.create_descriptor_pool(&pool, None) }, ash::Device::destroy_descriptor_pool);
    let set = unsafe {
        device.allocate_descriptor_sets(
            &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&[planar]),
        )
    }
    .unwrap()[0];
    let images = [vk::DescriptorImageInfo { image_view, image_layout: GENERAL, ..Default::default() }];
    unsafe {
        device.update_descriptor_sets(
            &[vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(ty).image_info(&images)],
            &[],
        )
    };

    let colors = gpu.buffer(&[[0f32; 4]; 4]);
    let first = gpu.bind_at(&[(number - 1, 0, Resource::Storage(colors))]);
    let bindings =
        Bindings { sets: [first.sets, vec![set]].concat(), ..gpu.layout([first.set_layouts, vec![planar]].concat()) };
    let source = "layout(local_size_x = 4) in;
         layout(set = NUMBER - 1, binding = 0) buffer Data { vec4 colors[]; };
         layout(set = NUMBER, binding = 0) uniform sampler2D video;
         void main() {
             uint x = gl_LocalInvocationIndex;
             colors[x] = 255 * textureLod(video, vec2((x + 0.5) / 4, 0.25), 0);
         }";
    Compute::new(&glsl("comp", &source.replace("NUMBER", &number.to_string())), &bindings).run(gpu, [1; 3]);
    colors.read()
}

#[track_caller]
fn assert_near(seen: [f32; 4], expected: [f32; 4]) {
    assert!(seen.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1.0), "{seen:?} is not {expected:?}");
}

#[test]
fn each_model_and_range_gives_its_colours() {
    let gpu = Gpu::offering(&[]);
    let cases = [
        (Model::RGB_IDENTITY, Range::ITU_FULL, [240.0, 81.0, 90.0, 255.0]),
        (Model::YCBCR_IDENTITY, Range::ITU_FULL, [112.0, 81.0, -38.0, 255.0]),
        // This is the red of the colour bars.
        (Model::YCBCR_601, Range::ITU_NARROW, [254.4, -0.5, -1.0, 255.0]),
        (Model::YCBCR_709, Range::ITU_FULL, [257.4, 35.7, 10.5, 255.0]),
        (Model::YCBCR_2020, Range::ITU_FULL, [246.2, 23.3, 9.5, 255.0]),
    ];
    for format in [Format::G8_B8R8_2PLANE_420_UNORM, Format::G8_B8_R8_3PLANE_420_UNORM] {
        let info = vk::SamplerYcbcrConversionCreateInfo::default().format(format);
        let midpoint = info.x_chroma_offset(vk::ChromaLocation::MIDPOINT).y_chroma_offset(vk::ChromaLocation::MIDPOINT);
        for (model, range, expected) in cases {
            assert_near(sample_row(&gpu, midpoint.ycbcr_model(model).ycbcr_range(range))[1], expected);
        }
        let swapped = vk::ComponentMapping::default().r(vk::ComponentSwizzle::B).b(vk::ComponentSwizzle::R);
        assert_near(sample_row(&gpu, midpoint.components(swapped))[3], [160.0, 200.0, 100.0, 255.0]);
        assert_near(sample_row_in_set(&gpu, midpoint.components(swapped), 6)[3], [160.0, 200.0, 100.0, 255.0]);
    }
}

#[test]
fn filtered_chroma_lies_where_the_conversion_says() {
    let gpu = Gpu::offering(&[]);
    let info = vk::SamplerYcbcrConversionCreateInfo::default()
        .format(Format::G8_B8R8_2PLANE_420_UNORM)
        .chroma_filter(vk::Filter::LINEAR);
    assert_near(
        sample_row(&gpu, info.x_chroma_offset(vk::ChromaLocation::COSITED_EVEN))[1],
        [170.0, 81.0, 125.0, 255.0],
    );
    assert_near(sample_row(&gpu, info.x_chroma_offset(vk::ChromaLocation::MIDPOINT))[1], [205.0, 81.0, 107.5, 255.0]);
}
