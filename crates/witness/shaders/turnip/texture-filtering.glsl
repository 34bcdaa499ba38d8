// groups: 4
layout(local_size_x = 64) in;
void main() {
    vec2 at = vec2(REAL(0), REAL(1)) + 1.0 / 256.0;
    vec4 smoothed = textureLod(textures[0], at, abs(REAL(2)));
    ROUGH(0, smoothed.r); ROUGH(1, smoothed.a); ROUGH(2, textureLodOffset(textures[0], at, 1.0, ivec2(-3, 2)).g);
    ROUGH(3, textureGrad(textures[0], at, vec2(0.125, 0.0), vec2(0.0, 0.03125)).b);
    ROUGH(4, textureGradOffset(textures[0], at, vec2(0.03125, 0.0), vec2(0.0, 0.0625), ivec2(1, 2)).r);
    ROUGH(5, textureProjLod(textures[0], vec3(at, 2.0), 0.0).r); ROUGH(6, f16vec4(textureLod(textures[0], at.yx, 0.0)).g * 0.5hf);
    ROUGH(7, textureLod(textures[nonuniformEXT(WORD(0) & 1u)], at, 0.0).r); ROUGH(8, textureLod(textures[gl_WorkGroupID.x & 1u], at, 0.0).b);
}
