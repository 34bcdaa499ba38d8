// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint a = WORD(0), b = WORD(1), c = WORD(2), high, low;
    int signed_high, signed_low;
    umulExtended(a, b, high, low);
    imulExtended(int(a), int(c), signed_high, signed_low);
    EXACT(0, a * b); EXACT(1, a * 77u + c); EXACT(2, high); EXACT(3, low); EXACT(4, signed_high);
    EXACT(5, (a & 0xffffu) * (b & 0xffffu)); EXACT(6, (a >> 9) * (b >> 12) + c); EXACT(7, (int(a) >> 8) * (int(b) >> 8));
        EXACT(10, words[(c & 63u) * 12u + (b & 7u)]); EXACT(11, (int(a) >> 12) * (int(c) >> 16) + int(b));
    EXACT(8, table[a & 15u].y); EXACT(9, (a & 0xffffffu) * (c & 0xffffffu));
}
