// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec2 place;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); place = gl_Position.xy; }
// stage: frag
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 color;
void main() {
    vec2 at = gl_FragCoord.xy / 8.0 + 0.01 * place;
    color = vec4(texture(textures[0], at).r, texture(textures[0], at, 1.0).g, textureQueryLod(textures[0], at).y / 4.0,
                 textureProj(textures[0], vec3(at, 2.0)).a);
}
