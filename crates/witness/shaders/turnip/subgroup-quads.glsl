// gpus: a660
// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint a = WORD(0);
    EXACT(0, subgroupQuadSwapHorizontal(a)); EXACT(1, subgroupQuadSwapVertical(a)); EXACT(2, subgroupQuadSwapDiagonal(a));
    EXACT(3, subgroupQuadBroadcast(a, 2u));
}
