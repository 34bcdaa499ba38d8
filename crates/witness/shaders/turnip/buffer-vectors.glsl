// groups: 4
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Rows { uvec4 rows[]; };
layout(binding = 1) buffer Written { uvec4 written[]; };
void main() {
    written[4u * ID] = rows[WORD(0) & 255u].wzyx;
    written[4u * ID + 1u].yz = rows[ID + 3u].xy;
    memoryBarrierBuffer();
    written[4u * ID + 2u] = written[4u * ID + (WORD(1) & 1u)] + uint(rows.length());
    EXACT(12, results.length()); EXACT(13, results[16u * ID + (WORD(2) & 7u)]);
}
