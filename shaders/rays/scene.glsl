// What the shaders of the scene share.
#extension GL_EXT_ray_tracing : require

layout(binding = 0) buffer Picture { uint pixels[]; };
layout(binding = 1) uniform accelerationStructureEXT scene;

struct Ray { vec3 color; int bounces; };
struct Paint { vec3 place, color; };

const vec3 SUN = normalize(vec3(-0.5, 0.8, -0.4));
