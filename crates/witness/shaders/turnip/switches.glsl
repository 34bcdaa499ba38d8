// groups: 4
layout(local_size_x = 64) in;
uint choose(uint selector, inout uint value) {
    switch (selector) {
        case 0: value += words[value & 63u];
        case 1: value ^= 0x55u; break;
        case 2: return value * 3u;
        case 5: if ((value & 8u) != 0u) break; value = words[value >> 24];
        default: value -= 9u;
    }
    return selector;
}
void main() {
    uint value = WORD(0);
    for (uint round = 0; round < (pushed[0] & 1u) + 3u; round++) EXACT(round, choose(WORD(1 + round) & 7u, value));
    EXACT(8, value);
}
