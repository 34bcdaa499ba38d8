struct Globals {
    camera: mat4x4<f32>,
    light: mat4x4<f32>,
    eye: vec4<f32>,
    sun: vec4<f32>,
    sky: vec4<f32>,
}

@group(0) @binding(0) var<uniform> globals: Globals;
@group(0) @binding(1) var materials: texture_2d_array<f32>;
@group(0) @binding(2) var trilinear: sampler;
@group(0) @binding(3) var shadow_map: texture_depth_2d;
@group(0) @binding(4) var nearer: sampler_comparison;

struct Vertex {
    @location(0) position: vec3<f32>,
    @location(1) normal: vec3<f32>,
    @location(2) uv: vec2<f32>,
    @location(3) layer: u32,
}

struct Surface {
    @builtin(position) clip: vec4<f32>,
    @location(0) position: vec3<f32>,
    @location(1) normal: vec3<f32>,
    @location(2) uv: vec2<f32>,
    @location(3) @interpolate(flat) layer: u32,
}

@vertex
fn cast_shadow(vertex: Vertex) -> @builtin(position) vec4<f32> {
    return globals.light * vec4(vertex.position, 1.0);
}

@vertex
fn place(vertex: Vertex) -> Surface {
    return Surface(globals.camera * vec4(vertex.position, 1.0), vertex.position, vertex.normal, vertex.uv, vertex.layer);
}

// The part of four places around a point that the sun reaches.
fn sunlight(position: vec3<f32>) -> f32 {
    let seen = (globals.light * vec4(position, 1.0)).xyz;
    let uv = seen.xy * vec2(0.5, -0.5) + 0.5;
    let texel = 1.0 / vec2<f32>(textureDimensions(shadow_map));
    var sum = 0.0;
    for (var tap = 0; tap < 4; tap++) {
        let step = vec2(f32(tap & 1), f32(tap >> 1u)) * 1.5 - 0.75;
        sum += textureSampleCompareLevel(shadow_map, nearer, uv + step * texel, seen.z);
    }
    return select(sum / 4.0, 1.0, any(abs(seen.xy) > vec2(1.0)));
}

@fragment
fn shade(surface: Surface, @builtin(front_facing) front: bool) -> @location(0) vec4<f32> {
    let albedo = textureSample(materials, trilinear, surface.uv, surface.layer).rgb;
    let normal = normalize(select(-surface.normal, surface.normal, front));
    let to_eye = globals.eye.xyz - surface.position;
    let halfway = normalize(normalize(to_eye) + globals.sun.xyz);
    let gloss = select(0.25, 0.0, surface.layer == 0u) * pow(max(dot(normal, halfway), 0.0001), 40.0);
    let direct = sunlight(surface.position + 0.04 * normal) * max(dot(normal, globals.sun.xyz), 0.0);
    let color = albedo * globals.sky.rgb * (0.38 + 0.1 * normal.y) + (albedo + gloss) * direct * vec3(0.95, 0.88, 0.75);
    return vec4(mix(color, globals.sky.rgb, smoothstep(9.0, 26.0, length(to_eye))), 1.0);
}
