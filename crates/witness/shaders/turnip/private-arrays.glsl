// groups: 4
layout(local_size_x = 64) in;
void main() {
    uvec2 items[100];
    for (uint index = 0; index < 100; index++) items[index] = uvec2(words[ID + index], index);
    for (uint round = 0; round < 4; round++) items[WORD(round) % 100u] += items[WORD(round + 4) % 100u].yx;
    EXACT(0, items[WORD(0) % 100u].x); EXACT(1, items[WORD(2) % 100u].y);
}
