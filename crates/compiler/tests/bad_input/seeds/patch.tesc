#version 460

layout(vertices = 4) out;
layout(location = 0) in vec3 given[][2];
layout(location = 0) out vec2 passed[];
layout(location = 1) patch out Shared { float weights[3]; int id; } whole;

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_PatchVerticesIn - 1].gl_Position;
    passed[gl_InvocationID] = given[gl_InvocationID][gl_PrimitiveID & 1].yz;
    barrier();
    whole.weights[gl_InvocationID % 3] = passed[3 - gl_InvocationID].x;
    gl_TessLevelOuter[gl_InvocationID] = whole.weights[0];
    gl_TessLevelInner = float[](2, whole.id);
}
