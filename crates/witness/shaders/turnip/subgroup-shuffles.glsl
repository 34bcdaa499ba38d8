// gpus: a660
// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint lane = gl_SubgroupInvocationID, a = WORD(0), up = subgroupShuffleUp(a, 2u), down = subgroupShuffleDown(a, 1u);
    EXACT(0, subgroupShuffleXor(a, 5u)); EXACT(1, (lane & 7u) >= 2u ? up : 0u); EXACT(2, (lane & 7u) < 7u ? down : 0u);
    EXACT(3, subgroupShuffle(a, lane & ~7u | WORD(1) & 7u));
}
