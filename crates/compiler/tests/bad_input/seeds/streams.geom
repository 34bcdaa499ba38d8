#version 460

layout(triangles, invocations = 2) in;
layout(points, max_vertices = 5) out;
layout(location = 0) in vec2 given[];
layout(location = 0, stream = 0) out vec2 first;
layout(location = 1, stream = 1, xfb_buffer = 2, xfb_offset = 8, xfb_stride = 24) out float second[2];

void main() {
    for (int i = gl_InvocationID; i < 3; i++) {
        gl_Position = gl_in[i].gl_Position;
        gl_Layer = gl_PrimitiveIDIn;
        first = given[i];
        EmitStreamVertex(0);
    }
    EndStreamPrimitive(0);
    second[gl_InvocationID] = given[1].y;
    EmitStreamVertex(1);
}
