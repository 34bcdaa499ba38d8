// groups: 4
layout(local_size_x = 64) in;
layout(buffer_reference, buffer_reference_align = 16) buffer Rows { uvec4 at[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Record { uint first, second, third; };
void main() {
    Pointer from = Pointer(words_address), to = Pointer(results_address);
    Rows(results_address).at[4u * ID] = Rows(words_address).at[WORD(0) & 255u];
    Record record = Record(packUint2x32(words_address) + uint64_t(12u * ID));
    to.at[16u * ID + 4u] = from.at[ID + 5u] + record.third;
    atomicAdd(to.at[15], record.second);
    EXACT(6, atomicExchange(to.at[16u * ID + 5u], ID & 1u)); EXACT(7, atomicCompSwap(to.at[16u * ID + 5u], 1u, record.first));
}
