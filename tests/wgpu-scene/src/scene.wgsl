struct View {
    camera: mat4x4<f32>,
    light: mat4x4<f32>,
    eye: vec4<f32>,
    to_light: vec4<f32>,
}

@group(0) @binding(0) var<uniform> view: View;
@group(1) @binding(0) var tiles: texture_2d<f32>;
@group(1) @binding(1) var trilinear: sampler;
@group(1) @binding(2) var shadow_map: texture_depth_2d;
@group(1) @binding(3) var comparison: sampler_comparison;

struct Surface {
    @builtin(position) clip: vec4<f32>,
    @location(0) position: vec3<f32>,
    @location(1) normal: vec3<f32>,
    @location(2) uv: vec2<f32>,
    @location(3) @interpolate(flat) tint: vec3<f32>,
}

@vertex
fn cast_shadow(@location(0) position: vec3<f32>) -> @builtin(position) vec4<f32> {
    return view.light * vec4(position, 1.0);
}

@vertex
fn place(
    @location(0) position: vec3<f32>,
    @location(1) normal: vec3<f32>,
    @location(2) uv: vec2<f32>,
    @location(3) tint: vec3<f32>,
) -> Surface {
    return Surface(view.camera * vec4(position, 1.0), position, normal, uv, tint);
}

fn sunlight(position: vec3<f32>) -> f32 {
    let seen = view.light * vec4(position, 1.0);
    let uv = seen.xy * vec2(0.5, -0.5) + 0.5;
    let texel = 1.0 / vec2<f32>(textureDimensions(shadow_map));
    var sum = 0.0;
    for (var y = -1; y <= 1; y++) {
        for (var x = -1; x <= 1; x++) {
            sum += textureSampleCompareLevel(shadow_map, comparison, uv + vec2(f32(x), f32(y)) * texel, seen.z);
        }
    }
    return sum / 9.0;
}

@fragment
fn shade(surface: Surface) -> @location(0) vec4<f32> {
    let normal = normalize(surface.normal);
    let albedo = textureSample(tiles, trilinear, surface.uv).rgb * surface.tint;
    let halfway = normalize(view.to_light.xyz + normalize(view.eye.xyz - surface.position));
    let diffuse = max(dot(normal, view.to_light.xyz), 0.0);
    let gloss = 0.5 * pow(max(dot(normal, halfway), 0.0), 48.0);
    let sky = mix(vec3(0.08, 0.07, 0.06), vec3(0.18, 0.22, 0.3), 0.5 + 0.5 * normal.y);
    let sun = vec3(1.0, 0.93, 0.8) * sunlight(surface.position + 0.03 * normal);
    return vec4(albedo * sky + sun * diffuse * (albedo + gloss), 1.0);
}
