// groups: 4
layout(local_size_x = 64) in;
void main() {
    u8vec4 a = unpack8(WORD(0));
    i8vec4 x = unpack8(int(WORD(1)));
    EXACT(0, a.x + a.y); EXACT(1, int(x.x - x.w)); EXACT(2, a.z * a.w); EXACT(3, int(min(x.y, x.z))); EXACT(4, a.x < a.w);
    EXACT(5, pack32(a.wzyx)); EXACT(6, int(x.z >> int8_t(2))); NEAR(0, a.y); NEAR(1, x.y); EXACT(7, uint8_t(abs(REAL(0)) * 50.0));
}
