// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec4 tint;
out float gl_ClipDistance[2];
void main() {
    gl_Position = CORNER(noise, gl_VertexIndex);
    // Turnip's interpolation at an offset is exact only where w is constant.
    gl_Position *= 2.0 / gl_Position.w;
    gl_ClipDistance[0] = gl_Position.x + 0.5 * gl_Position.w; gl_ClipDistance[1] = 0.75 * gl_Position.w - gl_Position.y;
    tint = unpackUnorm4x8(words[gl_VertexIndex]);
}
// stage: frag
layout(location = 0) in vec4 tint;
layout(location = 0) out vec4 color;
void main() { color = tint; color.a = interpolateAtOffset(tint.a, vec2(0.25, -0.375)); }
