// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint items[12];
    float16_t halves[10];
    for (uint index = 0; index < 12; index++) items[index] = ID * index;
    for (uint index = 0; index < 10; index++) halves[index] = float16_t(index);
    for (uint round = 0; round < (WORD(7) & 3u) + 1u; round++) {
        items[WORD(round) % 12u] += items[WORD(round + 1) % 12u] + round;
        halves[WORD(round) % 10u] += 1.0hf;
    }
    EXACT(0, items[WORD(5) % 12u]); EXACT(1, items[3]); NEAR(0, halves[WORD(0) % 10u]);
}
