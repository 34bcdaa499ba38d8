// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0) >> (WORD(3) & 31u), b = WORD(1);
    int offset = int(WORD(2) & 15u), bits = int(WORD(2) >> 28);
    EXACT(0, bitCount(b)); EXACT(1, findMSB(a)); EXACT(2, findMSB(int(b) >> (a & 31u))); EXACT(3, findLSB(a));
    EXACT(4, bitfieldReverse(b)); EXACT(5, bitfieldExtract(b, offset, bits)); EXACT(6, bitfieldExtract(int(b), offset, bits));
    EXACT(7, bitfieldInsert(a, b, offset, bits));
}
