// vertices: 72
// stage: vert
layout(location = 0) in uvec4 noise;
layout(location = 0) out vec4 tint;
void main() { gl_Position = CORNER(noise, gl_VertexIndex); tint = unpackUnorm4x8(noise.w); }
// stage: tesc
layout(vertices = 4) out;
layout(location = 0) in vec4 tints[];
layout(location = 0) out vec4 corner_tints[];
layout(location = 1) patch out vec4 wash;
void main() {
    int corner = min(gl_InvocationID, 2);
    vec4 position = gl_in[corner].gl_Position / gl_in[corner].gl_Position.w;
    gl_out[gl_InvocationID].gl_Position = gl_InvocationID < 3 ? position : vec4(position.yx, position.zw);
    corner_tints[gl_InvocationID] = tints[2 - corner];
    barrier();
    if (gl_InvocationID == 0) wash = corner_tints[1].abgr;
    gl_TessLevelOuter[gl_InvocationID] = float(2 << (gl_PrimitiveID & 1));
    if (gl_InvocationID < 2) gl_TessLevelInner[gl_InvocationID] = float(2 << (gl_PrimitiveID & 1));
}
// stage: tese
layout(quads, equal_spacing, ccw) in;
layout(location = 0) in vec4 corner_tints[];
layout(location = 1) patch in vec4 wash;
layout(location = 0) out vec4 tint;
#define BLEND(a, b, c, d) mix(mix(a, b, gl_TessCoord.x), mix(c, d, gl_TessCoord.x), gl_TessCoord.y)
void main() {
    vec4 position = BLEND(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position, gl_in[3].gl_Position);
    // Each patch has a cell of its own.
    vec2 cell = vec2(gl_PrimitiveID % 8, gl_PrimitiveID / 8 * 2) + gl_TessCoord.xy * vec2(1, 2);
    gl_Position = vec4(cell / 4.0 - 1.0, 0.5, 1.0);
    tint = BLEND(corner_tints[0], corner_tints[1], corner_tints[2], corner_tints[3]) * 0.5 + wash * 0.25 + abs(position) * 0.25;
}
// stage: frag
layout(location = 0) in vec4 tint;
layout(location = 0) out vec4 color;
void main() { color = tint; }
