#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_demote_to_helper_invocation : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require

layout(buffer_reference, buffer_reference_align = 4) buffer Pointer { uint at[]; };

// Noise.
layout(binding = 0) readonly buffer Words { uint words[]; };
// Zero at first.
layout(binding = 1) buffer Results { uint results[]; };
// Noise, then the addresses of the two buffers above.
layout(binding = 2) uniform Uniforms { uvec4 table[16]; uvec2 words_address, results_address; };
// One RGBA8 image of noise: with trilinear filtering, and then its first level alone without filtering.
layout(binding = 3) uniform sampler2D textures[2];
layout(binding = 4, r32ui) uniform uimage2D counts;
layout(binding = 5, rgba8) uniform image2D picture;
// The same bytes as `words`.
layout(binding = 6) uniform usamplerBuffer texels;
// Multiples of 1/64 between -4 and 4.
layout(binding = 7) readonly buffer Reals { float reals[]; };
layout(push_constant) uniform Push { uint pushed[8]; };
