// groups: 4
layout(local_size_x = 64) in;
void main() {
    uvec4 row = table[WORD(0) & 15u];
    EXACT(0, row.x); EXACT(1, row.y + row.w); EXACT(2, pushed[WORD(1) & 7u]); EXACT(3, table[WORD(2) & 15u][WORD(3) & 3u]);
}
