// groups: 4
layout(local_size_x = 64) in;
layout(binding = 1) buffer Signed { int signed_results[]; };
void main() {
    uint a = WORD(0), own = 16u * ID;
    atomicAdd(results[8 + (a & 1u)], a); atomicMax(results[10], a); atomicOr(results[11], a & 0x10101u); atomicXor(results[12], a);
    atomicMin(signed_results[13], int(a)); atomicMax(signed_results[14], int(a));
    EXACT(1, atomicExchange(results[own], a & 1u)); EXACT(2, atomicCompSwap(results[own], 1u, a));
    EXACT(3, atomicAnd(results[own], WORD(1))); EXACT(4, atomicMin(results[own], WORD(2)));
}
