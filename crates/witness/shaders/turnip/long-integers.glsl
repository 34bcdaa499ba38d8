// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint64_t a = packUint2x32(uvec2(WORD(0), WORD(1))), b = packUint2x32(uvec2(WORD(2), WORD(3)));
    uint n = WORD(4) & 63u;
    uint64_t values[] = { a + b, a - b, a * b, a << n, b >> n, uint64_t(int64_t(a) >> n), min(a, b), uint64_t(abs(int64_t(b))) };
    for (uint index = 0; index < 8; index++) {
        EXACT(2 * index, values[index]); EXACT(2 * index + 1, values[index] >> 32);
    }
}
