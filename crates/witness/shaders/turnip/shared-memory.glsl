// groups: 1
layout(local_size_x = 256) in;
shared uint sums[256];
shared uvec4 rows[256];
shared uint16_t shorts[256];
void main() {
    sums[ID] = WORD(0);
    rows[ID] = uvec4(WORD(1), WORD(2), ID, 7);
    shorts[ID] = uint16_t(WORD(3));
    for (uint span = 128; span > 0; span /= 2) {
        barrier();
        if (ID < span) sums[ID] += sums[ID + span];
    }
    barrier();
    uvec4 row = rows[255 - ID];
    EXACT(0, sums[0]); EXACT(1, row.x + row.w); EXACT(2, row.y ^ row.z); EXACT(3, shorts[ID ^ 77u]);
}
