// vertices: 24576
// A lit, mipmapped landscape of 8,192 triangles in perspective, on 1,024 by 1,024 pixels.
// stage: vert
layout(location = 0) out vec2 place;
layout(location = 1) out vec3 normal;
void main() {
    uint cell = gl_VertexIndex / 6, corner = gl_VertexIndex % 6;
    place = vec2(cell % 64u + (0x32u >> corner & 1u), cell / 64u + (0x2cu >> corner & 1u)) / 64.0;
    vec2 phase = place * vec2(19.0, 23.0);
    float height = 0.08 * sin(phase.x) * cos(phase.y), depth = 1.0 + 3.0 * place.y;
    normal = vec3(-cos(phase.x) * cos(phase.y), 1.5, sin(phase.x) * sin(phase.y));
    gl_Position = vec4(place.x * 8.0 - 4.0, 1.1 - 5.0 * place.y - height, depth - 0.9, depth);
}
// stage: frag
layout(location = 0) in vec2 place;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec4 color;
void main() {
    float facing = max(dot(normalize(normal), normalize(vec3(0.3, 0.8, 0.5))), 0.0);
    color = vec4(texture(textures[0], place * 0.5).rgb * (0.2 + 0.8 * facing) + 0.3 * pow(facing, 16.0), 1.0);
}
