// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) flat out uint pattern;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); pattern = noise.w; }
// stage: frag
layout(location = 0) flat in uint pattern;
layout(location = 0) out vec4 color;
void main() {
    uvec2 pixel = uvec2(gl_FragCoord.xy);
    if ((pattern >> (pixel.x & 15u) & 3u) == 0u) demote;
    float slope = dFdxFine(gl_FragCoord.x * gl_FragCoord.x) / 128.0;
    for (uint round = 0; round < (pixel.y & 3u); round++) {
        if ((words[pixel.x + round] & 7u) == 0u) discard;
    }
    color = vec4(unpackUnorm4x8(pattern).rgb, slope);
}
