// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec4 tint;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); tint = unpackUnorm4x8(noise.w); }
// stage: frag
layout(location = 0) in vec4 tint;
layout(location = 0) out vec4 color;
void main() {
    f16vec4 base = f16vec4(tint), texel = f16vec4(textureLod(textures[0], tint.xy * 0.125, 0.0));
    color = vec4(mix(base, texel, 0.375hf) * inversesqrt(1.0hf + base.x));
}
