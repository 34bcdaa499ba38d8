// vertices: 72
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec4 tint;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); tint = unpackUnorm4x8(noise.w); }
// stage: geom
layout(triangles, invocations = 2) in;
layout(triangle_strip, max_vertices = 6) out;
layout(location = 0) in vec4 tints[];
layout(location = 0) out vec4 tint;
void main() {
    for (int copy = 0; copy <= (gl_PrimitiveIDIn & 1); copy++) {
        for (int corner = 0; corner < 3; corner++) {
            gl_Position = gl_in[corner].gl_Position;
            gl_Position.xy = (gl_Position.xy + (vec2(copy, gl_InvocationID) * 2.0 - 1.0) * gl_Position.w) * 0.5;
            tint = copy == 0 ? tints[corner] : tints[2 - corner].abgr;
            EmitVertex();
        }
        EndPrimitive();
    }
}
// stage: frag
layout(location = 0) in vec4 tint;
layout(location = 0) out vec4 color;
void main() { color = tint; }
