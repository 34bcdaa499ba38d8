// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint a = WORD(0), b = WORD(1);
    if ((a & 1u) != 0u) {
        EXACT(0, words[b & 255u]);
        if ((a & 2u) != 0u && b > 0x40000000u) {
            for (uint round = 0; round < (b & 3u); round++) a = a * 5u + words[round];
        } else {
            EXACT(1, b / (a | 1u));
        }
    } else if (a < 0x20000000u || (b & 4u) != 0u) {
        for (uint round = 0; round < (a >> 30); round++) EXACT(4 + round, b + round);
        return;
    }
        bool even = (b & 2u) == 0u, large = a > 0x30000000u;
    if (even && large) for (uint round = 0; round < (a & 3u); round++) EXACT(8 + round, a);
    if (!(even && b < a)) for (uint round = 0; round < (b >> 30); round++) EXACT(12 + round, b);
    EXACT(2, a);
}
