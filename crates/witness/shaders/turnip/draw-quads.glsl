// gpus: a660
// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); }
// stage: frag
layout(location = 0) out vec4 color;
void main() {
    float own = float((uint(gl_FragCoord.x) * 37u + uint(gl_FragCoord.y) * 101u) & 255u) / 255.0;
    color = vec4(subgroupQuadSwapHorizontal(own), subgroupQuadSwapVertical(own), subgroupQuadBroadcast(own, 3u),
                 subgroupQuadSwapDiagonal(float(gl_HelperInvocation)));
}
