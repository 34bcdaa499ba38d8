#version 460

layout(quads, fractional_odd_spacing, cw) in;
layout(location = 0) in vec2 passed[];
layout(location = 1) patch in float weights[3];
layout(location = 0) out vec3 color;

void main() {
    gl_Position = mix(gl_in[0].gl_Position, gl_in[gl_PrimitiveID].gl_Position, gl_TessCoord.x);
    color = vec3(passed[2], weights[gl_PrimitiveID]) * gl_TessLevelOuter[gl_PrimitiveID] + gl_TessCoord;
}
