//! Fragment shaders whose work is done in 16 bits, or by the vertex shader.

use super::*;
use vk::Format;

/// A 4 by 4 target, drawn with a texture `t` whose texel (x, y) is (x, y, 1, 2) / 4.
fn over_screen(gpu: &Gpu, declarations: &str, body: &str) -> Vec<Pixel> {
    let image = gpu.image(ImageSpec::new(Format::R32G32B32A32_SFLOAT, 4, 4));
    let texels: Vec<Pixel> = places().map(|[x, y]| [x / 4.0, y / 4.0, 0.25, 0.5]).collect();
    gpu.upload(image, 0, &texels);
    let sampler = gpu.sampler(vk::SamplerCreateInfo::default());
    let declarations =
        format!("{declarations} layout(location = 0) in highp vec2 uv; layout(binding = 0) uniform sampler2D t;");
    let shaders = [glsl("vert", FULL_SCREEN), fragment(&declarations, body)];
    Graphics::new(&shaders, &gpu.bind(&[Resource::Combined(image, sampler)]), gpu.target(4)).draw(gpu, 3)
}

/// The column and the row of each pixel.
fn places() -> impl Iterator<Item = [f32; 2]> {
    (0..16).map(|index| [(index % 4) as f32, (index / 4) as f32])
}

const RELAXED: &str = "precision mediump float; precision mediump sampler2D;";

#[test]
fn relaxed_work_is_done_in_halves_and_stays_close() {
    for gpu in each_gpu() {
        let body = "vec4 a = texture(t, uv), b = texture(t, uv.yx); color = (a * b + 0.1) * (a + b) + a.w;";
        let pixels = over_screen(&gpu, RELAXED, body);
        for (pixel, [x, y]) in pixels.iter().zip(places()) {
            let pairs = [[x / 4.0, y / 4.0], [y / 4.0, x / 4.0], [0.25; 2], [0.5; 2]];
            assert_close(pixel, &pairs.map(|[a, b]| (a * b + 0.1) * (a + b) + 0.5), 4e-3);
            assert!(pixel.iter().all(|channel| channel.to_bits().trailing_zeros() >= 13), "{pixel:?} are not halves");
        }
    }
}

#[test]
fn a_long_vector_is_normalised_in_full_before_relaxed_work_takes_it() {
    let body = "highp vec3 far = vec3(uv * 1e6, 1e6); highp vec3 unit = normalize(far);
        vec3 direction = unit, light = texture(t, uv).zww;
        color = (texture(t, uv).wwww * dot(direction, light) + 0.25) * light.xyzx;";
    for (pixel, [x, y]) in over_screen(&Gpu::new(), RELAXED, body).iter().zip(places()) {
        let [u, v] = [x, y].map(|place| (place + 0.5) / 4.0);
        let shade = 0.5 * (0.25 * u + 0.5 * v + 0.5) / (u * u + v * v + 1.0).sqrt() + 0.25;
        assert_close(pixel, &[0.25, 0.5, 0.5, 0.25].map(|light| light * shade), 2e-3);
    }
}

#[test]
fn affine_work_and_coordinates_give_the_same_from_the_vertex_shader() {
    for gpu in each_gpu() {
        let body = "color = vec4(texture(t, vec2(1.0 - uv.y, 0.6)).xy, uv.x * 8.0 - uv.y * 16.0 + 3.0, 1.0);";
        for (pixel, [x, y]) in over_screen(&gpu, "", body).iter().zip(places()) {
            assert_close(pixel, &[(3.0 - y) / 4.0, 0.5, 2.0 * x - 4.0 * y + 2.0, 1.0], 1e-5);
        }
    }
}

#[test]
fn relaxed_coordinates_find_their_texels() {
    let body = "vec2 at = uv, place = vec2(1.0) - at * 0.9;
        color = vec4(texture(t, place).x, textureLod(t, vec2(place.y, at.x), 0.0).y,
            texture(t, place, at.y).y, textureGather(t, at * 0.5 + 0.125, 0).y);";
    for gpu in each_gpu() {
        for (pixel, [x, y]) in over_screen(&gpu, RELAXED, body).iter().zip(places()) {
            let right_of_gather = (x / 2.0 + 1.25).floor();
            assert_eq!(*pixel, [3.0 - x, x, 3.0 - y, right_of_gather].map(|texel| texel / 4.0));
        }
    }
}

#[test]
fn relaxed_angles_and_guards_stay_close() {
    let body = "vec4 texel = texture(t, uv);
        float angle = 8.0 * texel.x + texel.y;
        color = vec4(sin(angle), cos(angle) * texel.w, texel.x / max(texel.x, 1e-6), step(0.3, texel.y * texel.y));";
    for gpu in each_gpu() {
        for (pixel, [x, y]) in over_screen(&gpu, RELAXED, body).iter().zip(places()) {
            let angle = 2.0 * x + y / 4.0;
            assert_close(pixel, &[angle.sin(), angle.cos() / 2.0, x.min(1.0), f32::from(y == 3.0)], 4e-3);
        }
    }
}
