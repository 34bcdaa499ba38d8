#version 460
#extension GL_GOOGLE_include_directive : require
#include "scene.glsl"

layout(location = 0) rayPayloadInEXT Ray ray;
layout(location = 1) rayPayloadEXT Ray next;
layout(location = 2) callableDataEXT Paint paint;
layout(shaderRecordEXT) buffer Material { vec3 color; float shine; };

void main() {
    bool is_floor = gl_HitKindEXT != 0;
    vec3 place = gl_WorldRayOriginEXT + gl_HitTEXT * gl_WorldRayDirectionEXT;
    // Not a hit attribute, which lavapipe 26.2 gets wrong in a sphere's reflection of another.
    vec3 normal = is_floor ? vec3(0, 1, 0) : place - gl_ObjectToWorldEXT[3];
    paint = Paint(place, color);
    if (is_floor) executeCallableEXT(0, 2);

    // The sky colours a ray to the sun, unless something is in the way.
    next.color = vec3(0);
    uint any_hit = gl_RayFlagsTerminateOnFirstHitEXT | gl_RayFlagsSkipClosestHitShaderEXT;
    traceRayEXT(scene, any_hit, 0xff, 0, 0, 0, place, 0.01, SUN, 100, 1);
    vec3 lit = paint.color * (0.15 + (next.color.b > 0 ? 0.85 * max(dot(normal, SUN), 0) : 0));

    if (ray.bounces < 3) {
        next.bounces = ray.bounces + 1;
        traceRayEXT(scene, 0, 0xff, 0, 0, 0, place, 0.01, reflect(gl_WorldRayDirectionEXT, normal), 100, 1);
        lit = mix(lit, next.color, shine);
    }
    ray.color = lit;
}
