#version 460
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_demote_to_helper_invocation : require
#extension GL_ARB_sparse_texture_clamp : require

layout(binding = 0) uniform texture2D textures[];
layout(binding = 1) uniform samplerCubeArray cubes;
layout(binding = 2) uniform sampler2DShadow shadow;
layout(binding = 3) uniform isampler1DArray rows;
layout(binding = 4) uniform samplerBuffer texels;
layout(set = 1, binding = 0) uniform sampler plain;
layout(set = 1, binding = 1, input_attachment_index = 0) uniform subpassInputMS earlier;
layout(location = 0) in vec4 places[2];
layout(location = 2, component = 1) flat in int index;
layout(location = 3) noperspective centroid in vec2 screen;
layout(location = 0) out vec4 color;
layout(location = 1) out ivec2 other[2];

vec4 lookUp(texture2D image, vec2 place) {
    return textureProjOffset(sampler2D(image, plain), vec3(place, 2), ivec2(1, -1), 0.5);
}

void main() {
    const float weights[5] = float[](0.1, 0.2, 0.4, 0.2, 0.1);
    color = lookUp(textures[nonuniformEXT(index)], interpolateAtOffset(places[index].zw, screen)) * weights[index];
    if (color.a < 0.5) demote;
    color += textureGradClampARB(cubes, places[0], dFdxFine(color.xyz), fwidth(color.yzw), 1.0);
    color += textureGatherOffsets(shadow, screen, gl_FragCoord.w, ivec2[](ivec2(1), ivec2(2), ivec2(3), ivec2(4)));
    if (helperInvocationEXT() != gl_FrontFacing) discard;
    other[index] = texelFetch(rows, textureSize(rows, index), textureQueryLevels(rows)).xy;
    gl_FragDepth = texelFetch(texels, index).x + subpassLoad(earlier, gl_SampleID).y + textureQueryLod(shadow, screen).y;
}
