// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0), b = WORD(1);
    if ((a & 1u) != 0u) { EXACT(0, a ^ b); b += 3u; } else { EXACT(1, a - b); b *= 5u; }
    if (b < 0x80000000u) EXACT(2, b);
    if (a > b) {} else EXACT(3, a);
    EXACT(4, b);
}
