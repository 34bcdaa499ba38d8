// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0), b = WORD(1) >> (WORD(2) & 31u) | 1u;
    int x = int(a), y = int(b >> 1) + 2;
    EXACT(0, a / b); EXACT(1, a % b); EXACT(2, x / y); EXACT(3, x / -y); EXACT(4, abs(x) % y);
    EXACT(5, a / 7u); EXACT(6, a % 1000u); EXACT(7, x / 12); EXACT(8, x / -8);
}
