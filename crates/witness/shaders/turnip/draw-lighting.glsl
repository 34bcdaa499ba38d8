// vertices: 48
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec3 normal;
layout(location = 1) out vec3 position;
void main() {
    mat3 turn = mat3(unpackSnorm4x8(table[0].x).xyz, unpackSnorm4x8(table[0].y).xyz, unpackSnorm4x8(table[0].z).xyz);
    gl_Position = CORNER(noise, gl_VertexIndex);
    normal = turn * unpackSnorm4x8(noise.w).xyz * 0.25 + vec3(0, 0, 1);
    position = gl_Position.xyz;
}
// stage: frag
layout(location = 0) in vec3 normal;
layout(location = 1) in vec3 position;
layout(location = 0) out vec4 color;
void main() {
    color = vec4(0.05, 0.05, 0.05, 1.0);
    for (uint light = 0; light < (pushed[0] & 1u) + 2u; light++) {
        vec3 towards = normalize(unpackSnorm4x8(table[light + 1].x).xyz + vec3(0, 0, 4) - position);
        float facing = max(dot(normalize(normal), towards), 0.0);
        color.rgb += unpackUnorm4x8(table[light + 1].y).rgb * (facing + pow(facing, 12.0)) * 0.3;
    }
}
