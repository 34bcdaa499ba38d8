#version 460
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(location = 0) rayPayloadInEXT Ray ray;

void main() {
    ray.color = mix(vec3(0.8, 0.85, 0.9), vec3(0.15, 0.35, 0.8), sqrt(max(gl_WorldRayDirectionEXT.y, 0)));
}
