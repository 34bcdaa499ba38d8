// groups: 32 32 1
// The product of two matrices of 512 by 512, through tiles in shared memory.
layout(local_size_x = 16, local_size_y = 16) in;
const uint SIDE = 512;
shared float left[16][16], right[16][16];
void main() {
    uvec2 own = gl_LocalInvocationID.xy, at = gl_GlobalInvocationID.xy;
    float sum = 0.0;
    for (uint tile = 0; tile < SIDE; tile += 16) {
        left[own.y][own.x] = reals[at.y * SIDE + tile + own.x];
        right[own.y][own.x] = reals[(SIDE + tile + own.y) * SIDE + at.x];
        barrier();
        for (uint k = 0; k < 16; k++) sum += left[own.y][k] * right[k][own.x];
        barrier();
    }
    results[4096 + at.y * SIDE + at.x] = floatBitsToUint(sum);
}
