// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0), b = WORD(1), c = WORD(2);
    int x = int(a), y = int(b);
    EXACT(0, a + b); EXACT(1, a - b); EXACT(2, a + b + c); EXACT(3, -x); EXACT(4, abs(y));
    EXACT(5, min(a, b)); EXACT(6, max(a, c)); EXACT(7, min(x, y)); EXACT(8, max(x, y)); EXACT(9, sign(x));
    EXACT(10, a - b + c); EXACT(11, clamp(x >> 20, -500, 700)); EXACT(12, -abs(x));
}
