// groups: 2
layout(local_size_x = 128) in;
// Drivers differ in the size of a subgroup, so the subgroup cases give what does not depend on it.
void main() {
    uint lane = gl_SubgroupInvocationID;
    EXACT(0, subgroupAny(lane == 5u)); EXACT(1, subgroupAll(lane != 3u)); EXACT(2, subgroupAll(lane < gl_SubgroupSize));
    EXACT(3, subgroupElect() == (lane == 0u)); EXACT(4, subgroupAllEqual(gl_SubgroupID)); EXACT(5, gl_NumSubgroups * gl_SubgroupSize);
    if ((lane & 3u) == 2u) {
        EXACT(6, subgroupBroadcastFirst(lane + 10u)); EXACT(7, subgroupAny(lane == 5u)); EXACT(8, subgroupElect() == (lane == 2u));
    }
}
