// groups: 4
layout(local_size_x = 64) in;
void main() {
    vec3 at = vec3(REAL(0), REAL(1), REAL(2)) + vec3(1, 3, 5) / 512.0;
    ROUGH(0, textureLod(layers, at, 0.0).r); ROUGH(1, textureLod(cube, at, 0.0).g); ROUGH(2, textureLod(volume, at, 0.0).b);
    ROUGH(3, textureGrad(shadows, vec4(at, REAL(3) / 8.0 + 0.5), vec2(0), vec2(0)));
    ROUGH(4, textureGrad(volume, at, vec3(0.01, 0, 0), vec3(0, 0.01, 0)).a); ROUGH(5, textureLodOffset(volume, at, 0.0, ivec3(1, -2, 3)).r);
}
