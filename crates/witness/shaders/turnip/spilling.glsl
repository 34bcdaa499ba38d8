// groups: 4
layout(local_size_x = 64) in;
#define FOUR(F, n) F(n) F(n + 1) F(n + 2) F(n + 3)
#define SIXTEEN(F, n) FOUR(F, n) FOUR(F, n + 4) FOUR(F, n + 8) FOUR(F, n + 12)
#define ALL(F) SIXTEEN(F, 0) SIXTEEN(F, 16) SIXTEEN(F, 32) SIXTEEN(F, 48)
#define START(n) live[n] = seed * (n);
#define STEP(n) live[n] ^= seed; seed += live[n].yzwx;
void main() {
    uvec4 seed = uvec4(WORD(0), WORD(1), WORD(2), WORD(3));
    uvec4 live[64];
    ALL(START)
    for (uint round = 0; round < (WORD(4) & 1u) + 2u; round++) { ALL(STEP) }
    EXACT(0, seed.x); EXACT(1, seed.y); EXACT(2, seed.z); EXACT(3, seed.w);
}
