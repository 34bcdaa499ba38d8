#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_scalar_block_layout : require

layout(local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 1) const int COUNT = 3;
layout(buffer_reference) buffer Node;
layout(buffer_reference, scalar) buffer Node { Node next; int64_t key; u8vec3 bytes; f16vec2 halves; };
layout(push_constant) uniform Push { Node first; uint16_t small[4]; } push;
layout(binding = 0, scalar) buffer Data { layout(row_major) mat3x2 matrix; int8_t tiny[5]; float rest[]; } data;

struct Pair { float16_t weight; ivec2 place[6]; };
shared uint totals[COUNT * 2];

int64_t walk(Node node, inout Pair pair) {
    for (int step = 0; step < COUNT; step++) {
        if (node.key < 0) return node.key / int64_t(node.bytes.y);
        pair.place[node.bytes.x].y += step;
        node = node.next + 1;
    }
    return int64_t(pair.weight) << 40;
}

void main() {
    Pair pair, other;
    other.weight = push.first.halves.y;
    pair = data.tiny[1] > 0 ? other : pair;
    uint own = gl_GlobalInvocationID.x, high, low;
    umulExtended(own, push.small[own & 3], high, low);
    low += atomicAdd(totals[own % COUNT], high);
    int exponent;
    switch (walk(push.first, pair) % 5 == 0 ? high : low) {
    case 1: data.tiny[own] = int8_t(bitfieldExtract(int(own), 2, pair.place[1].y));
    default: data.rest[own] = frexp(determinant(transpose(data.matrix) * data.matrix), exponent); break;
    case 7: case 9: data.rest[data.rest.length() - 1] = atan(unpackHalf2x16(own).x, float(findMSB(low)));
    }
    push.first.bytes = unpack8(packSnorm4x8(vec4(refract(vec2(own), data.matrix[own], 0.5), exponent, 1))).xzy;
}
