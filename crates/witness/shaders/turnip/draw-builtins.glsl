// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); }
// stage: frag
layout(location = 0) out vec4 color;
void main() {
    color = vec4((gl_FragCoord.x + gl_FragCoord.y) / 128.0, gl_FragCoord.z, gl_FragCoord.w, gl_FrontFacing ? 0.25 : 0.75);
    gl_FragDepth = (uint(gl_FragCoord.x) & 8u) != 0u ? gl_FragCoord.z : 1.0 - gl_FragCoord.z;
}
