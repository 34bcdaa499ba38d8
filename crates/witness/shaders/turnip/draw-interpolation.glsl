// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) flat out uvec2 bits;
layout(location = 1) noperspective out float linear;
layout(location = 2) centroid out float inner;
void main() {
    gl_Position = CORNER(noise, gl_VertexIndex);
    bits = noise.zw + gl_InstanceIndex; linear = float(noise.w & 255u) / 255.0; inner = float(noise.w >> 24) / 255.0;
}
// stage: frag
layout(location = 0) flat in uvec2 bits;
layout(location = 1) noperspective in float linear;
layout(location = 2) centroid in float inner;
layout(location = 0) out vec4 color;
void main() { color = vec4(unpackUnorm4x8(bits.x).g, unpackUnorm4x8(bits.y).b, linear, inner); }
