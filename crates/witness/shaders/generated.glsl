// Floats stay multiples of 1/4 within 64, and halves whole numbers within 16. Then every sum and product is exact,
// however a driver fuses or orders them.
#define REAL(x) (float(int((x) & 511u) - 256) * 0.25)
#define HALF(x) float16_t(int((x) & 31u) - 16)
#define WRAP(x) (floor(fract((x) * 0.0078125) * 512.0) * 0.25 - 64.0)
#define BYTE(x) uint((x) * 255.0 + 0.5)

struct Record { uint key; float weight; uint items[3]; };

uint global0 = 7u, global1 = 0x80000000u;
