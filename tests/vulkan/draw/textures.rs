//! The texture unit, as shaders see it.

use super::*;
use vk::{Filter, Format, ImageViewType as View, SamplerAddressMode as Wrap};

/// Texel (x, y, z) of level l holds 1000·l + 100·z + 10·y + x.
fn numbered(gpu: &Gpu, format: Format, view_type: View, extent: [u32; 3], levels: u32) -> Image {
    let image = gpu.image(ImageSpec { format, view_type, extent, levels, samples: 1 });
    for level in 0..levels {
        let [width, height, depth] = extent.map(|size| (size >> level).max(1));
        let depth = if view_type == View::TYPE_3D { depth } else { extent[2] };
        let value = |n: u32| (1000 * level + 100 * (n / width / height) + 10 * (n / width % height) + n % width) as f32;
        let scale = if format == Format::D32_SFLOAT { 1.0 / 64.0 } else { 1.0 };
        gpu.upload(image, level, &(0..width * height * depth).map(|n| scale * value(n)).collect::<Vec<_>>());
    }
    image
}

fn nearest() -> vk::SamplerCreateInfo<'static> {
    vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE)
}

fn linear() -> vk::SamplerCreateInfo<'static> {
    nearest().mag_filter(Filter::LINEAR).min_filter(Filter::LINEAR).mipmap_mode(vk::SamplerMipmapMode::LINEAR)
}

/// The value of `expression` over a 4 by 4 target. It reads `t`, whose type is `kind`.
fn over_screen(gpu: &Gpu, image: Image, sampler: vk::SamplerCreateInfo, kind: &str, expression: &str) -> Vec<Pixel> {
    let declarations = format!("layout(location = 0) in vec2 uv; layout(binding = 0) uniform {kind} t;");
    let shaders = [glsl("vert", FULL_SCREEN), fragment(&declarations, &format!("color = vec4({expression});"))];
    Graphics::new(&shaders, &gpu.bind(&[Resource::Combined(image, gpu.sampler(sampler))]), gpu.target(4)).draw(gpu, 3)
}

#[test]
fn each_type_of_image_finds_its_texel() {
    let gpu = Gpu::new();
    for (view, extent, kind, place, expected) in [
        (View::TYPE_1D, [4, 1, 1], "sampler1D", "0.5", 1.5),
        (View::TYPE_1D_ARRAY, [4, 1, 3], "sampler1DArray", "vec2(0.5, 1.6)", 201.5),
        (View::TYPE_2D, [4, 4, 1], "sampler2D", "vec2(0.5, 0.25)", 6.5),
        (View::TYPE_2D_ARRAY, [4, 4, 3], "sampler2DArray", "vec3(0.5, 0.25, 7)", 206.5),
        (View::TYPE_3D, [4, 4, 4], "sampler3D", "vec3(0.5, 0.25, 0.75)", 256.5),
        (View::CUBE, [2, 2, 6], "samplerCube", "vec3(0.5, -1, 0.5)", 301.0),
        (View::CUBE_ARRAY, [2, 2, 12], "samplerCubeArray", "vec4(0, 0, -1, 1)", 1105.5),
    ] {
        let image = numbered(&gpu, Format::R32_SFLOAT, view, extent, 1);
        let pixels = over_screen(&gpu, image, linear(), kind, &format!("texture(t, {place})"));
        assert_eq!(pixels[0], [expected, 0.0, 0.0, 1.0], "{kind}");
    }
}

#[test]
fn the_level_comes_from_derivatives_a_bias_gradients_or_the_shader() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::R32_SFLOAT, View::TYPE_2D, [16, 16, 1], 5);
    let four = "texture(t, uv).r, texture(t, uv, -1.0).r, textureGrad(t, uv, vec2(0.5, 0), vec2(0)).r, textureLod(t, uv, 9.0).r";
    assert_eq!(
        over_screen(&gpu, image, nearest(), "sampler2D", &four.replace("uv", "(uv + 0.01)"))[6],
        [2012.0, 1035.0, 3001.0, 4000.0]
    );
    assert_close(
        &over_screen(&gpu, image, linear().mip_lod_bias(1.5), "sampler2D", "texture(t, uv)")[5][..1],
        &[3501.375],
        0.01,
    );
    let queries = "textureQueryLod(t, uv), textureSize(t, 1).x, textureQueryLevels(t)";
    assert_eq!(over_screen(&gpu, image, linear().max_lod(1.0), "sampler2D", queries)[0], [1.0, 2.0, 8.0, 5.0]);
}

#[test]
fn only_gradients_see_the_length_of_a_cube_direction() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::R32_SFLOAT, View::CUBE, [16, 16, 6], 5);
    let long = "vec3(uv - 0.5, 1) * (8 + uv.x)";
    let implicit = format!("texture(t, normalize({long})).r, texture(t, vec3(uv - 0.5, 1)).r");
    let gradient = |direction: &str| format!("textureGrad(t, {direction}, vec3(0.5, 0, 0), vec3(0)).r");
    let four = format!("{implicit}, {}, {}", gradient(&format!("normalize({long})")), gradient(long));
    let [normalized, plain, of_unit, of_long] = over_screen(&gpu, image, nearest(), "samplerCube", &four)[5];
    assert_eq!(normalized, plain);
    assert_eq!([of_unit, of_long].map(|texel| texel as u32 / 1000), [2, 0]);
}

#[test]
fn anisotropy_reads_a_finer_level() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::R32_SFLOAT, View::TYPE_2D, [16, 16, 1], 5);
    let level =
        |sampler| over_screen(&gpu, image, sampler, "sampler2D", "texture(t, uv * vec2(2, 0.5))")[0][0] as u32 / 1000;
    assert_eq!([level(linear()), level(linear().anisotropy_enable(true).max_anisotropy(16.0))], [3, 1]);
}

#[test]
fn wrap_modes_and_borders_apply_outside_the_image() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::R32_SFLOAT, View::TYPE_2D, [5, 2, 1], 1);
    for (wrap, expected) in [
        (Wrap::REPEAT, [13.0, 11.0]),
        (Wrap::MIRRORED_REPEAT, [11.0, 13.0]),
        (Wrap::CLAMP_TO_EDGE, [10.0, 14.0]),
        (Wrap::MIRROR_CLAMP_TO_EDGE, [11.0, 14.0]),
        (Wrap::CLAMP_TO_BORDER, [1.0, 1.0]),
    ] {
        let sampler = nearest().address_mode_u(wrap).border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE);
        let both = "texture(t, vec2(-0.3, 0.7)).r, texture(t, vec2(1.3, 0.7)).r, 0, 0";
        assert_eq!(over_screen(&gpu, image, sampler, "sampler2D", both)[0][..2], expected, "{wrap:?}");
    }
}

#[test]
fn gathers_offsets_fetches_and_projection_name_the_right_texels() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::R32_SFLOAT, View::TYPE_2D, [4, 4, 1], 2);
    let read = |expression| over_screen(&gpu, image, nearest(), "sampler2D", expression)[5];
    assert_eq!(read("textureGather(t, vec2(0.5))"), [21.0, 22.0, 12.0, 11.0]);
    assert_eq!(read("textureGatherOffset(t, vec2(0.5), ivec2(gl_FragCoord.x, -1))"), [12.0, 13.0, 3.0, 2.0]);
    let others = "textureOffset(t, uv, ivec2(2, -1)).r, texelFetch(t, ivec2(1, 0), 1).r,
        texelFetchOffset(t, ivec2(gl_FragCoord.xy), 0, ivec2(1, 2)).r, textureProj(t, vec3(uv, 2)).r";
    assert_eq!(read(others), [3.0, 1001.0, 32.0, 0.0]);
}

#[test]
fn a_comparison_is_filtered_after_it_is_made() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::D32_SFLOAT, View::TYPE_2D, [4, 4, 1], 1);
    let sampler = linear().compare_enable(true).compare_op(vk::CompareOp::LESS);
    let read = |expression| over_screen(&gpu, image, sampler, "sampler2DShadow", expression)[0];
    assert_eq!(read("texture(t, vec3(0.5, 0.5, 11.5 / 64.0))"), [0.75; 4]);
    assert_eq!(read("textureGather(t, vec2(0.5), 21.5 / 64.0)"), [0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn srgb_is_decoded_before_the_filter_and_the_swizzle_comes_last() {
    use vk::ComponentSwizzle as Take;
    let gpu = Gpu::new();
    let image = gpu.image(ImageSpec::new(Format::R8G8B8A8_SRGB, 2, 1));
    gpu.upload(image, 0, &[[0u8, 188, 0, 0], [255, 188, 0, 51]]);
    let info = vk::ImageViewCreateInfo::default()
        .image(image.handle)
        .view_type(View::TYPE_2D)
        .format(image.spec.format)
        .components(vk::ComponentMapping { r: Take::A, g: Take::ONE, b: Take::R, a: Take::G })
        .subresource_range(image.spec.whole());
    let view = gpu.own(unsafe { gpu.device.create_image_view(&info, None) }, ash::Device::destroy_image_view);
    let pixels = over_screen(&gpu, Image { view, ..image }, linear(), "sampler2D", "texture(t, vec2(0.5))");
    assert_close(&pixels[0], &[0.1, 1.0, 0.5, 0.5029], 1e-4);
}

#[test]
fn each_family_of_compressed_formats_decodes() {
    let gpu = Gpu::new();
    let astc = [0xfc, 0xfd, 255, 255, 255, 255, 255, 255, 255, 255, 0x33, 0x33, 0, 0, 255, 255];
    let blocks: [(Format, &[u8], Pixel); 4] = [
        // Red and blue ends, and the second end everywhere.
        (Format::BC1_RGB_UNORM_BLOCK, &[0, 0xf8, 0x1f, 0, 0x55, 0x55, 0x55, 0x55], [0.0, 0.0, 1.0, 1.0]),
        // Two halves of one colour, and the smallest modifier, which is 2.
        (Format::ETC2_R8G8B8_UNORM_BLOCK, &[0xff, 0x33, 0, 0, 0, 0, 0, 0], [1.0, 53.0 / 255.0, 2.0 / 255.0, 1.0]),
        // Without a multiplier the modifier, -3, counts in the last of 11 bits.
        (Format::EAC_R11_UNORM_BLOCK, &[128, 0, 0, 0, 0, 0, 0, 0], [1025.0 / 2047.0, 0.0, 0.0, 1.0]),
        // A block of one colour.
        (Format::ASTC_4X4_UNORM_BLOCK, &astc, [1.0, 0.2, 0.0, 1.0]),
    ];
    for (format, block, expected) in blocks {
        let image = gpu.image(ImageSpec::new(format, 4, 4));
        gpu.upload(image, 0, block);
        assert_close(&over_screen(&gpu, image, nearest(), "sampler2D", "texture(t, uv)")[6], &expected, 1e-4);
    }
}

#[test]
fn a_sample_at_a_uniform_place_is_magnified_in_the_preamble() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::R32_SFLOAT, View::TYPE_2D, [4, 4, 1], 3);
    let reads =
        "texture(t, vec2(0.5, 0.25), 9.0).r, textureLod(t, vec2(0.3), 1.0).r, texelFetch(t, ivec2(1, 2), 0).r, 0";
    // Only the magnifying filter is linear, and no bias raises the level of a point.
    let sampler = nearest().mag_filter(Filter::LINEAR).mip_lod_bias(0.25);
    assert_eq!(over_screen(&gpu, image, sampler, "sampler2D", reads)[5], [6.5, 1000.0, 21.0, 0.0]);
    assert_eq!(over_screen(&gpu, image, nearest().min_lod(2.0), "sampler2D", "texture(t, vec2(0.5))")[0][0], 2000.0);

    let shaders = [
        glsl("vert", FULL_SCREEN),
        fragment("layout(binding = 0) uniform sampler2D t;", &format!("color = vec4({reads});")),
    ];
    let graphics =
        Graphics::new(&shaders, &gpu.bind(&[Resource::Combined(image, gpu.sampler(sampler))]), gpu.target(4));
    assert_eq!(gpu.statistics(graphics.inspectable().create(&gpu))[1]["cat5 instructions"], 0);
}

#[test]
fn a_prefetch_takes_its_sampler_from_another_set() {
    let gpu = Gpu::new();
    let image = numbered(&gpu, Format::R32_SFLOAT, View::TYPE_2D, [2, 2, 1], 1);
    let declarations = "layout(location = 0) in vec2 uv;
        layout(set = 1, binding = 0) uniform texture2D t;
        layout(set = 2, binding = 0) uniform sampler s;";
    let shaders = [glsl("vert", FULL_SCREEN), fragment(declarations, "color = texture(sampler2D(t, s), uv);")];
    let samplers = [nearest(), linear()].map(|info| Resource::Sampler(gpu.sampler(info)));
    let bindings = gpu.bind_at(&[(0, 0, samplers[0]), (1, 0, Resource::Texture(image)), (2, 0, samplers[1])]);
    let graphics = Graphics::new(&shaders, &bindings, gpu.target(4)).inspectable();
    assert_eq!(graphics.draw::<Pixel>(&gpu, 3)[5][0], 2.75);
    assert_eq!(gpu.statistics(graphics.create(&gpu))[1]["Prefetched samples"], 1);
}

#[test]
fn a_prefetch_can_do_without_perspective() {
    let ports = "layout(location = 0) noperspective PORT vec2 flat_uv; layout(location = 1) PORT vec2 deep_uv;";
    let vertex = "void main() {
        flat_uv = deep_uv = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0;
        gl_Position = vec4(flat_uv * 2.0 - 1.0, 0.5, 1.0) * (1.0 + flat_uv.x);
    }";
    let declarations = ports.replace("PORT", "in") + "layout(binding = 0) uniform sampler2D t;";
    let shaders = [
        glsl("vert", &(ports.replace("PORT", "out") + vertex)),
        fragment(&declarations, "color = vec4(texture(t, flat_uv).x, texture(t, deep_uv).x, 0.0, 0.0);"),
    ];
    for gpu in each_gpu() {
        let image = numbered(&gpu, Format::R32_SFLOAT, View::TYPE_2D, [4, 4, 1], 1);
        let bindings = gpu.bind(&[Resource::Combined(image, gpu.sampler(nearest()))]);
        let graphics = Graphics::new(&shaders, &bindings, gpu.target(4)).inspectable();
        assert_eq!(graphics.draw::<Pixel>(&gpu, 3)[3][..2], [3.0, 1.0]);
        assert_eq!(gpu.statistics(graphics.create(&gpu))[1]["Prefetched samples"], 1);
    }
}
