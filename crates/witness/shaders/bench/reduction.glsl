// groups: 4096
// The sum of four million dwords: four for each invocation, a tree for each workgroup, and an atomic.
layout(local_size_x = 256) in;
shared uint sums[256];
void main() {
    uint own = gl_LocalInvocationIndex, first = gl_WorkGroupID.x * 1024 + own;
    sums[own] = words[first] + words[first + 256] + words[first + 512] + words[first + 768];
    for (uint span = 128; span > 0; span /= 2) {
        barrier();
        if (own < span) sums[own] += sums[own + span];
    }
    if (own == 0) atomicAdd(results[0], sums[0]);
}
