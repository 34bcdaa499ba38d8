// gpus: a660
// groups: 4
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Shorts { uint16_t shorts[]; };
layout(binding = 1) buffer Written { u16vec4 written[]; };
void main() {
    written[8u * ID] = u16vec4(shorts[ID], shorts[3u * ID + 1u], shorts[WORD(0) & 511u], 77);
    written[8u * ID + 1u].y = written[8u * ID + (WORD(1) & 1u)].z + 1us;
}
