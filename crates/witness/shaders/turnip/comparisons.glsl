// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0) & 0x80000003u, b = WORD(1) & 0x80000003u;
    float x = floor(REAL(0)), y = floor(REAL(1)), odd = uintBitsToFloat(WORD(2) | 0x7f000000u);
    EXACT(0, a < b); EXACT(1, a >= b); EXACT(2, int(a) <= int(b)); EXACT(3, int(a) > int(b)); EXACT(4, a == b);
    EXACT(5, x < y); EXACT(6, x >= y); EXACT(7, x == y); EXACT(8, x != y); EXACT(9, isnan(odd)); EXACT(10, isinf(odd));
    EXACT(11, a < b && x > y); EXACT(12, a != b || x <= 0.0); EXACT(13, (a < b) != (x < y) ? WORD(3) : 5u);
    NEAR(0, a == b ? -x : y);
}
