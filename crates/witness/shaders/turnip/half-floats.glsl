// groups: 2
layout(local_size_x = 128) in;
void main() {
    float16_t a = float16_t(REAL(0)), b = float16_t(REAL(1)), c = float16_t(REAL(2)), positive = abs(c) + 0.5hf;
    ROUGH(0, a + b); ROUGH(1, a * b); ROUGH(2, a * b + c); ROUGH(3, min(a, -c)); ROUGH(4, floor(b)); ROUGH(5, a / positive);
    ROUGH(6, inversesqrt(positive)); ROUGH(7, exp2(a)); ROUGH(8, log2(positive)); ROUGH(9, sqrt(positive)); ROUGH(10, sin(b * 0.5hf));
    ROUGH(11, a < b ? c : 1.25hf); ROUGH(12, a * float16_t(table[1].x & 7u)); ROUGH(13, clamp(a, 0.0hf, 1.0hf)); ROUGH(14, b * 0.3hf + 0.7hf);
}
