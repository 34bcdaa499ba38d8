// groups: 4
layout(local_size_x = 64) in;
void main() {
    uint mixed = table[1].x * table[2].y + (pushed[3] >> 4), sum = 0;
    float scale = inversesqrt(float(table[3].z >> 24) + 1.0);
    for (uint round = 0; round < (pushed[1] & 3u) + gl_WorkGroupID.x; round++) sum = sum * 3u + table[round].w;
    if (gl_WorkGroupID.x == (pushed[2] & 3u)) EXACT(3, words[gl_WorkGroupID.x]);
    EXACT(0, mixed + WORD(0)); EXACT(1, sum ^ ID); EXACT(2, table[gl_WorkGroupID.x + 5u].z << 2); NEAR(0, scale * REAL(0));
}
