// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec3 place;
layout(location = 1) out float height;
void main() {
    gl_Position = CORNER(noise, gl_VertexIndex);
    place = vec3(gl_Position.xy * 0.25, 0.3);
    height = textureGrad(textures[0], place.xy, vec2(0.0625, 0), vec2(0, 0.0625)).r;
}
// stage: frag
layout(location = 0) in vec3 place;
layout(location = 1) in float height;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(texture(cube, place).r, texture(volume, place).g, texture(layers, vec3(place.xy, 4.0)).b,
                 texture(shadows, vec4(place.xy, 2.0, 0.5)) * height);
}
