#extension GL_KHR_memory_scope_semantics : require

// Floats stay multiples of 1/4 within 64, and halves and relaxed floats whole numbers within 16. Then every sum and
// product is exact, however a driver fuses, orders or narrows them.
#define REAL(x) (float(int((x) & 511u) - 256) * 0.25)
#define HALF(x) float16_t(int((x) & 31u) - 16)
#define MEDIUM(x) relax(float(int((x) & 31u) - 16))
#define WRAP(x) (floor(fract((x) * 0.0078125) * 512.0) * 0.25 - 64.0)
#define BYTE(x) uint((x) * 255.0 + 0.5)

// An operation has the highest precision among its operands, which these set.
mediump float relax(mediump float x) { return x; }
highp float strict(highp float x) { return x; }

// The identity, which no compiler can know: the constant is the first push constant's value.
#define HIDE(x) ((x) ^ pushed[0] ^ 0x50972803u)
// Each gives the index i, or a smaller one, by arithmetic that wraps for most k.
#define PLAIN(i, k) (i)
#define BIASED(i, k) (HIDE((i) + (k)) - (k))
#define FLAGGED(i, k) (HIDE((i) | 0x80000000u) - 0x80000000u)
#define MIRRORED(i, k) ((k) - HIDE((k) - (i)))
#define DOUBLED(i, k) (HIDE((i) >> 1 | (k) << 31) << 1)
#define SCALED(i, k) (HIDE((i) >> 2 | (k) << 30) * 4u)
#define TRIPLED(i, k) (HIDE((i) * 0xaaaaaaabu) * 3u)
#define SIGNED(i, k) (int(HIDE((i) - (k))) + int(k))
#define SHORT(i, k) uint(uint16_t(HIDE((i) - (k))) + uint16_t(k))

#define ATOMIC_LOAD(place) atomicLoad(place, gl_ScopeDevice, 0, gl_SemanticsRelaxed)
#define ATOMIC_STORE(place, value) atomicStore(place, value, gl_ScopeDevice, 0, gl_SemanticsRelaxed)

struct Record { uint key; float weight; uint items[3]; };
struct Packet { float16_t halves[3]; uint count; uint8_t bytes[2]; bool flag; uint words[2]; };
struct Row { uint16_t low; uint64_t wide; uint high; };

// Other views of `results`, `textures`, `picture` and `reals`.
layout(binding = 1) volatile buffer Watched { uint watched[]; };
layout(binding = 3) uniform mediump sampler2D relaxed_textures[2];
layout(binding = 5, rgba8) uniform mediump image2D relaxed_picture;
layout(binding = 7) readonly buffer Matrices { layout(row_major) mat4x3 by_rows[8]; mat3 by_columns[8]; };
layout(buffer_reference, buffer_reference_align = 4) readonly buffer View { uint at[]; };

const uvec3 triples[] = uvec3[](uvec3(2, 3, 5), uvec3(7, 11, 13), uvec3(17, 19, 23), uvec3(29, 31, 37), uvec3(41, 43, 47));

uint global0 = 7u, global1 = 0x80000000u;
