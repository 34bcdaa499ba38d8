// groups: 2
layout(local_size_x = 128) in;
void main() {
    float a = REAL(0), b = REAL(1), c = REAL(2);
    NEAR(0, a + b); NEAR(1, a - abs(c)); NEAR(2, a * -b); NEAR(3, a * b + c); NEAR(4, min(a, b)); NEAR(5, max(b, -c));
    NEAR(6, clamp(a * 0.5, 0.0, 1.0)); NEAR(7, -abs(b)); NEAR(8, mix(a, b, c)); NEAR(9, smoothstep(-2.0, 3.0, a));
    NEAR(10, a * 3.14159265 + 2.0); NEAR(11, b * 0.69314718); NEAR(12, c + 2.71828183); NEAR(13, c * 4.0); NEAR(14, a * 0.31830989);
}
