// groups: 4
layout(local_size_x = 64) in;
void main() {
    vec3 at = vec3(REAL(0), REAL(1), REAL(2)) + 1.0 / 256.0;
    EXACT(0, packUnorm4x8(textureGather(textures[0], at.xy, 0))); EXACT(1, packUnorm4x8(textureGather(textures[0], at.xy, 1)));
    EXACT(2, packUnorm4x8(textureGather(layers, at, 2))); EXACT(3, packUnorm4x8(textureGatherOffset(textures[0], at.xy, ivec2(-1, 4), 3)));
    EXACT(4, packUnorm4x8(textureGather(shadows, at, REAL(3) / 8.0 + 0.5)));
}
