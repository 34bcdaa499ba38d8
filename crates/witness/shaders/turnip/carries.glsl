// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint a = WORD(0), b = WORD(1), carry, borrow;
    EXACT(0, uaddCarry(a, b, carry)); EXACT(1, carry); EXACT(2, usubBorrow(a, b, borrow)); EXACT(3, borrow);
    EXACT(4, a + min(b, ~a)); EXACT(5, max(a, b) - b); EXACT(6, (a & b) + ((a ^ b) >> 1));
}
