#version 450

layout(set = 0, binding = 0) uniform Scene {
    mat4 view_projection;
    vec4 light_position;
} scene;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;

layout(location = 0) out vec3 surface_normal;
layout(location = 1) out vec3 to_light;
layout(location = 2) out vec2 surface_uv;

void main() {
    gl_Position = scene.view_projection * vec4(position, 1.0);
    surface_normal = normal;
    to_light = scene.light_position.xyz - position;
    surface_uv = uv;
}
