// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0), b = WORD(1), c = WORD(2), n = WORD(3) & 31u;
    EXACT(0, a & b); EXACT(1, a | c); EXACT(2, a ^ b); EXACT(3, ~a); EXACT(4, a & ~c); EXACT(5, b & c | a);
    EXACT(6, a << n); EXACT(7, b >> n); EXACT(8, int(c) >> n);
    EXACT(9, a >> 5 & b); EXACT(10, b << 3 & c); EXACT(11, c >> n | a); EXACT(12, c << n | b); EXACT(13, a >> 7 & 63u);
}
