// groups: 4
layout(local_size_x = 64) in;
void main() {
    float a = floor(REAL(0) * 4.0) * 0.25;
    NEAR(0, floor(a)); NEAR(1, ceil(a)); NEAR(2, trunc(a)); NEAR(3, roundEven(a)); NEAR(4, fract(a)); NEAR(5, sign(a));
    NEAR(6, mod(a, 2.0)); NEAR(7, step(REAL(1), a)); NEAR(8, ldexp(a, int(WORD(0) & 7u)));
}
