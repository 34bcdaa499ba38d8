// groups: 4
layout(local_size_x = 64) in;
void main() {
    float a = REAL(0), positive = abs(REAL(1)) + 0.125;
    NEAR(0, a / positive); NEAR(1, inversesqrt(positive)); NEAR(2, sqrt(positive)); NEAR(3, exp2(a)); NEAR(4, log2(positive));
    NEAR(5, sin(a)); NEAR(6, cos(a * 3.0)); NEAR(7, pow(positive, a)); NEAR(8, exp(a)); NEAR(9, atan(a, positive));
    NEAR(10, tanh(a)); NEAR(11, asin(a * 0.2));
}
