// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint16_t a = uint16_t(WORD(0)), b = uint16_t(WORD(1)), c = uint16_t(WORD(2));
    int16_t x = int16_t(a), y = int16_t(b);
    EXACT(0, a + b); EXACT(1, int(x - y)); EXACT(2, a * b); EXACT(3, a * b + c); EXACT(4, (a + 3us * c + b + uint16_t(WORD(3))) >> 1us); EXACT(5, min(a, c));
    EXACT(6, int(max(x, y))); EXACT(7, a << (c & 15us)); EXACT(8, b >> (c & 15us)); EXACT(9, int(x >> 3s));
    EXACT(10, x < y ? a : c); EXACT(11, int(abs(y))); EXACT(12, ~a ^ b); EXACT(13, a / (c | 1us)); EXACT(14, a >= c);
}
