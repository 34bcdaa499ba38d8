// groups: 2
layout(local_size_x = 128) in;
void main() {
    uint value = WORD(0) & 255u, steps = 0, sum = 0;
    while (value > 1u && steps < 40u) {
        value = (value & 1u) != 0u ? 3u * value + 1u : value / 2u;
        steps++;
        if (value % 5u == 0u) continue;
        for (uint inner = 0; inner < (value & 3u); inner++) {
            sum += words[value + inner & 1023u];
            if ((sum & 15u) == 0u) break;
        }
    }
    EXACT(0, steps); EXACT(1, sum);
}
