// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0);
    float x = REAL(0) * 100.0;
    EXACT(0, int(x)); EXACT(1, abs(x)); EXACT(2, int(int16_t(x))); EXACT(3, floatBitsToUint(float(a >> 8)));
    EXACT(4, floatBitsToUint(float(int(a) >> 8))); EXACT(5, int(float16_t(REAL(1)))); EXACT(6, float16BitsToUint16(float16_t(a & 2047u)));
    NEAR(0, a); NEAR(1, int(a)); NEAR(2, int16_t(a)); NEAR(3, uint16_t(a)); NEAR(4, a > 0x80000000u);
}
