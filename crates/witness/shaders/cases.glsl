#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_clustered : require

// Noise, with linear filtering; but the image of four samples has one colour.
layout(binding = 8) uniform sampler2DArray layers;
layout(binding = 9) uniform samplerCube cube;
layout(binding = 10) uniform sampler2DArrayShadow shadows;
layout(binding = 11) uniform sampler3D volume;
layout(binding = 12) uniform sampler2DMS samples;

// Up to 256 invocations each have 16 results that must be exact, and 16 floats that must be within a thousandth.
#define ID (gl_WorkGroupID.x * gl_WorkGroupSize.x * gl_WorkGroupSize.y * gl_WorkGroupSize.z + gl_LocalInvocationIndex)
#define EXACT(n, value) results[16u * ID + (n)] = uint(value)
#define NEAR(n, value) results[4096u + 16u * ID + (n)] = floatBitsToUint(float(value))
// Filtering and 16-bit floats are sixteen times less precise.
#define ROUGH(n, value) NEAR(n, float(value) / 16.0)
#define WORD(n) words[8u * ID + (n)]
#define REAL(n) reals[8u * ID + (n)]

// A corner of a triangle, from noise. Its arithmetic is exact, so that all drivers cover the same pixels.
#define CORNER(noise, index) \
    (vec4(vec2(noise.xy & 63u) / 32.0 - 1.0, float((index) / 3 * 7 % 32) / 32.0, 1.0) * float((noise.z & 1u) + 1u))
