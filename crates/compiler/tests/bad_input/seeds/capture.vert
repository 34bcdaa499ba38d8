#version 460
#extension GL_EXT_multiview : require

layout(binding = 0) uniform Scene { mat4 views[2]; vec3 light; float scale; } scene;
layout(location = 0) in mat2x3 frame;
layout(location = 2) in uvec2 joints;
layout(location = 0, xfb_buffer = 1, xfb_stride = 64) out Captured {
    layout(xfb_offset = 4) vec3 normal;
    float skipped[2];
    layout(xfb_offset = 32) mat2 turn;
} captured;
out gl_PerVertex { invariant vec4 gl_Position; float gl_ClipDistance[3]; };

void main() {
    vec4 table[20];
    for (int i = 0; i < 20; i++) table[i] = vec4(frame[i & 1], i);
    precise vec4 place = table[joints.x] * scene.scale + float(gl_VertexIndex - gl_BaseVertex);
    gl_Position = inverse(scene.views[gl_ViewIndex]) * place;
    gl_ClipDistance[joints.y] = distance(place.xyz, scene.light);
    captured.normal = normalize(cross(frame[0], frame[1]));
    captured.turn = outerProduct(place.xy, place.zw);
}
