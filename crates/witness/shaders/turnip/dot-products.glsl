// groups: 4
layout(local_size_x = 64) in;
#define DOT(opcode) spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = opcode)
DOT(4450) int signed_dot(uint a, uint b, spirv_literal int packed);
DOT(4451) uint unsigned_dot(uint a, uint b, spirv_literal int packed);
DOT(4452) int mixed_dot(uint a, uint b, spirv_literal int packed);
DOT(4455) int saturating_dot(uint a, uint b, int sum, spirv_literal int packed);
DOT(4453) int signed_saturating_dot(uint a, uint b, int sum, spirv_literal int packed);
DOT(4454) uint unsigned_saturating_dot(uint a, uint b, uint sum, spirv_literal int packed);
void main() {
    uint a = WORD(0), b = WORD(1), c = WORD(2);
    EXACT(0, signed_dot(a, b, 0)); EXACT(1, unsigned_dot(a, c, 0) + b); EXACT(2, mixed_dot(b, c, 0));
    EXACT(3, saturating_dot(a, c, int(b | 0x7fffe000u), 0));
    EXACT(4, signed_saturating_dot(a, b, int(c & 0x80001fffu), 0)); EXACT(5, unsigned_saturating_dot(b, c, a | 0xffff0000u, 0));
}
