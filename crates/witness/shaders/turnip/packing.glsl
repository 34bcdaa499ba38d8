// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0);
    vec4 x = vec4(REAL(0), REAL(1), REAL(2), REAL(3)), bytes = unpackUnorm4x8(a);
    EXACT(0, packHalf2x16(x.xy + 1.0 / 128.0)); EXACT(1, packUnorm4x8(bytes.wzyx)); EXACT(2, packSnorm2x16(unpackSnorm2x16(a | 0x10001u).yx));
    EXACT(3, packUnorm4x8(x * 0.25 + 1.0 / 4096.0));
    NEAR(0, unpackHalf2x16(a & 0xcfffcfffu).x); NEAR(1, unpackHalf2x16(a & 0xcfffcfffu).y); NEAR(2, unpackSnorm4x8(a).z); NEAR(3, bytes.y);
}
