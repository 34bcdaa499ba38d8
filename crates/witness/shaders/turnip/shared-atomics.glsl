// groups: 2
layout(local_size_x = 128) in;
shared uint cells[8], own[128];
shared int least;
void main() {
    uint me = gl_LocalInvocationIndex, a = WORD(0);
    if (me < 8) cells[me] = me == 3 || me == 6 ? ~0u : 0u;
    if (me == 0) least = 0;
    own[me] = a & 1u;
    barrier();
    atomicAdd(cells[a & 1u], a); atomicMax(cells[2], a); atomicAnd(cells[3], a | 0xfffffu); atomicOr(cells[4], a & 0x1111u);
    atomicXor(cells[5], a); atomicMin(cells[6], a); atomicMin(least, int(a));
    EXACT(0, atomicCompSwap(own[me], 1u, a)); EXACT(1, atomicExchange(own[me], 9u));
    barrier();
    EXACT(2, cells[me & 7u]); EXACT(3, least);
}
