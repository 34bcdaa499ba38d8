// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec4 tint;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); tint = unpackUnorm4x8(noise.w); }
// stage: frag
layout(location = 0) in vec4 tint;
layout(location = 0) out vec4 color;
void main() { color = tint; }
