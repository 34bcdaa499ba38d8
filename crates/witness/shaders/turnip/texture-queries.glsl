// groups: 4
layout(local_size_x = 64) in;
void main() {
#ifdef LAVAPIPE
    EXACT(0, textureSize(textures[0], 0).y >> (WORD(0) & 3u));
#else
    EXACT(0, textureSize(textures[0], int(WORD(0) & 3u)).y);
#endif
    EXACT(1, textureQueryLevels(textures[0]));
    EXACT(2, textureSize(layers, 0).z); EXACT(3, textureSize(volume, 0).z); EXACT(4, textureSize(cube, 0).x);
    EXACT(5, textureSize(texels)); EXACT(6, textureSamples(samples));
}
