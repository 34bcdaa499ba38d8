// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint lane = gl_SubgroupInvocationID, a = WORD(0), before = 0, all = 0, most = 0;
    for (uint other = 0; other < gl_SubgroupSize; other++) {
        uint theirs = words[8u * (ID - lane + other)];
        if (theirs % 3u == 0u) continue;
        all += theirs;
        if (other < lane) before += theirs;
        if (other <= lane) most = max(most, theirs);
    }
    if (a % 3u != 0u) {
        EXACT(0, subgroupAdd(a) - all + 1u); EXACT(1, subgroupExclusiveAdd(a) - before + 2u); EXACT(2, subgroupInclusiveMax(a) - most + 3u);
    }
    NEAR(0, subgroupAdd(float(lane & 3u)) / float(gl_SubgroupSize));
#ifdef LAVAPIPE
    uint first = 8u * (ID & ~3u);
    EXACT(3, words[first] ^ words[first + 8u] ^ words[first + 16u] ^ words[first + 24u]);
#else
    EXACT(3, subgroupClusteredXor(a, 4));
#endif
}
