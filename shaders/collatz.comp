#version 450
#extension GL_EXT_buffer_reference : require

// Counts the Collatz steps from each number down to 1. Neighbours need different counts, so waves diverge.

layout(local_size_x = 128) in;

layout(buffer_reference, buffer_reference_align = 4) writeonly buffer Steps { uint of[]; };
layout(push_constant) uniform Arguments { Steps steps; };

void main() {
    uint number = gl_GlobalInvocationID.x + 1u;
    uint count = 0u;
    while (number != 1u) {
        number = (number & 1u) == 0u ? number >> 1 : 3u * number + 1u;
        count++;
    }
    steps.of[gl_GlobalInvocationID.x] = count;
}
