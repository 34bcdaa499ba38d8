// groups: 4
layout(local_size_x = 64) in;
void main() {
    ivec3 at = ivec3(WORD(0) & 3u, WORD(1) & 3u, WORD(2) & 3u);
    EXACT(0, packUnorm4x8(texelFetch(textures[0], at.xy, 0))); EXACT(1, packUnorm4x8(texelFetch(textures[0], at.xy, at.z)));
    EXACT(2, packUnorm4x8(texelFetchOffset(textures[0], at.xy, 1, ivec2(2, 5)))); EXACT(3, packUnorm4x8(texelFetch(layers, at, 0)));
    EXACT(4, packUnorm4x8(texelFetch(volume, at, 0))); EXACT(5, texelFetch(texels, int(WORD(3) & 1023u)).x);
    EXACT(6, packUnorm4x8(texelFetch(samples, at.xy, at.z)));
}
