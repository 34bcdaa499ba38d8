#version 450

layout(constant_id = 0) const float AMBIENT = 0.1;

layout(set = 0, binding = 1) uniform sampler2D albedo;

layout(location = 0) in vec3 surface_normal;
layout(location = 1) in vec3 to_light;
layout(location = 2) in vec2 surface_uv;

layout(location = 0) out vec4 color;

void main() {
    vec4 base = texture(albedo, surface_uv);
    float diffuse = max(dot(normalize(surface_normal), normalize(to_light)), 0.0);
    color = vec4(base.rgb * (AMBIENT + diffuse), base.a);
}
