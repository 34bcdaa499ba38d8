// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint lane = gl_SubgroupInvocationID;
    uvec4 odd = subgroupBallot((lane & 1u) != 0u);
    EXACT(0, odd.x & 255u); EXACT(1, gl_SubgroupSize / subgroupBallotBitCount(odd)); EXACT(2, gl_SubgroupSize - subgroupBallotFindMSB(odd));
    EXACT(3, subgroupBallotExclusiveBitCount(odd) == lane / 2u); EXACT(4, subgroupInverseBallot(odd));
    EXACT(5, subgroupBroadcast(lane * 3u, 6u)); EXACT(6, subgroupBroadcast(lane + 1u, pushed[0] & 7u));
}
