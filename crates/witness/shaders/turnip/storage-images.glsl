// groups: 4
layout(local_size_x = 64) in;
void main() {
    ivec2 own = ivec2(ID % 16u, ID / 16u);
    imageStore(picture, own, unpackUnorm4x8(WORD(0)));
    imageStore(counts, own, uvec4(WORD(1) & 1u));
    memoryBarrierImage();
    imageAtomicAdd(counts, ivec2(WORD(2) & 7u, 20), WORD(3));
    EXACT(0, packUnorm4x8(imageLoad(picture, own))); EXACT(1, imageAtomicCompSwap(counts, own, 1u, WORD(4)));
    EXACT(2, imageSize(picture).x + imageSize(counts).y);
}
