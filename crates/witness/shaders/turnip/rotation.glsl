// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0), b = WORD(1), c = WORD(2), d = WORD(3);
    for (uint round = 0; round < (WORD(4) & 7u); round++) {
        uint first = a;
        a = b; b = c; c = d; d = first;
    }
    EXACT(0, a); EXACT(1, b); EXACT(2, c); EXACT(3, d);
}
