//! The grammar of generated programs. Each template is well defined whatever its holes hold, so any hole can be
//! refilled, and any statement dropped, without making a program's result depend on the driver.
//!
//! `$t` is an expression of the type with the letter t, and `@t` a variable of it. `#n` is a number below 2^n, and `#w`
//! any dword. `$A` is an element of a `uint` array, `$F` a call, `$B` a block, `$L` a loop's body and `$K` its counter.
//! `$W(index, #w)` computes the index, or a smaller one, in a way that may wrap.

pub struct Type {
    pub letter: char,
    pub name: &'static str,
    /// Makes a value from the `uint` `X`.
    pub from_uint: &'static str,
    /// Makes a `uint` from the value `X`.
    pub to_uint: &'static str,
    pub templates: &'static [&'static str],
}

const fn ty(
    letter: char,
    name: &'static str,
    [from_uint, to_uint]: [&'static str; 2],
    templates: &'static [&'static str],
) -> Type {
    Type { letter, name, from_uint, to_uint, templates }
}

#[rustfmt::skip]
pub static TYPES: [Type; 14] = [
    ty('u', "uint", ["X", "X"], &[
        "($u + $u)", "($u + $u)", "($u - $u)", "($u * $u)", "($u * #w + $u)", "($u & $u)", "($u | $u)", "($u ^ $u)",
        "($u ^ $u)", "(~$u)", "($u << ($u & 31u))", "($u >> ($u & 31u))", "($u << #5)", "($u >> #5)", "(($u >> #5) & #9)",
        "(($u << #5) | $u)", "(($u & #9) * ($u & 0xffffu))", "($u / ($u | 1u))", "($u % (($u & 255u) + 1u))",
        "($u / (#9 + 1u))", "($u % (#w | 1u))", "min($u, $u)", "max($u, $u)", "($b ? $u : $u)", "mix($u, $u, $b)",
        "uint($b)", "uint($i)", "uint($i)", "uint(int($f * 4.0))", "uint(abs($f))", "uint(int($h))", "uint($w)",
        "uint(int($s))", "uint($c)", "uint($l)", "uint($l >> 32)", "uint(bitCount($u))", "uint(findMSB($u))",
        "uint(findLSB($u))", "bitfieldReverse($u)", "bitfieldExtract($u, int($u & 15u), int($u & 15u))",
        "bitfieldInsert($u, $u, int(#4), int($u & 15u))", "$v.x", "$v.w", "$v[$u & 3u]", "$A", "$A", "$F",
        "table[$u & 15u][#2]", "pushed[$u & 7u]", "record.items[$u % 3u]", "pack32(u16vec2($w, $w))",
        "(packHalf2x16(vec2($f, $f) + 0.125))", "BYTE(texelFetch(textures[1], ivec2($u & 15u, #4), int(#1)).g)",
        "table[$W($u & 15u, #w)].y", "pushed[$W($u & 7u, #w)]", "packet.count", "packet.words[$u & 1u]",
        "rows[$W($u % 3u, #w)].high", "BYTE(textureProjLod(textures[1], vec3($u & 31u, #5, 32.0) + vec3(0.5, 0.5, 0.0), 0.0).r)",
        "triples[$W($u % 5u, #w)].y", "uint(unpack8($u).z)", "uint(int(unpack8($i).y))",
        // Each of these has a float that would lose bits if the relaxed one beside it made it half. The shift
        // drops the sign of a zero, which is open.
        "uint(strict($m) + float($u & 0xfffffu) + 16.0)", "uint($b ? strict(abs($m)) : float($u >> 8))",
        "(($b ? floatBitsToUint($m) : $u) << 1)", "uint(float($u & 0xffffu) > strict($m) * 2049.0)",
    ]),
    // Lavapipe gets `findMSB` wrong for a negative number that it knows came from a float.
    ty('i', "int", ["int(X)", "uint(X)"], &[
        "int($u)", "($i + $i)", "($i - $i)", "($i * $i)", "(-$i)", "abs($i | 1)", "sign($i)", "($i >> ($u & 31u))",
        "($i >> #5)", "min($i, $i)", "max($i, $i)", "clamp($i, -int(#9), int(#9))", "($i / int(($u & 0xffffu) + 1u))",
        "($i / -int(#9 + 2u))", "(($i >> 9) * ($i >> 20))", "findMSB($i ^ int(pushed[#3]))", "bitfieldExtract($i, int(#4), int($u & 15u))",
        "int($f)", "int($s)", "int(int8_t($c))", "int($q >> #6)", "($b ? $i : $i)",
    ]),
    ty('b', "bool", ["((X & 4u) != 0u)", "uint(X)"], &[
        "($u < $u)", "($u >= #w)", "(($u & 3u) == #2)", "(($u & #4) != 0u)", "($i <= $i)", "($i > 0)", "($f < $f)",
        "($f >= 0.0)", "($f != $f)", "($h > $h)", "($s < $s)", "($w >= $w)", "($c < $c)", "($l < $l)", "($q >= $q)",
        "($b && $b)", "($b || $b)", "($b != $b)", "(!$b)", "any(lessThan($v, $v))", "all(greaterThan($g, vec4($f)))",
        "packet.flag", "($m < $m)", "($m == $m)", "($m >= 2.0)", "($m > $f)",
    ]),
    ty('f', "float", ["REAL(X)", "uint(int(X * 4.0))"], &[
        "REAL($u)", "WRAP($f + $f)", "WRAP($f - abs($f))", "WRAP($f * $f)", "WRAP($f * $f + $f)", "WRAP(fma(-$f, $f, $f))",
        "(-$f)", "abs($f)", "min($f, $f)", "max($f, -$f)", "clamp($f, 0.0, 1.0)", "floor($f)", "ceil($f)", "trunc($f)",
        "roundEven($f)", "fract($f)", "sign($f)", "step($f, $f)", "($b ? $f : $f)", "float($h)", "float($b)",
        "float($i >> 26)", "WRAP(dot($g, $g))", "$g[$u & 3u]", "weights[$u % 5u]", "record.weight",
        "round(sqrt(float($u & 1023u)))", "round(exp2(float($u & 3u)))", "round(log2(float(($u & 63u) + 1u)))",
        "round(float($u & 127u) / 3.0)", "round(sin(float($u & 3u)) * 8.0)", "WRAP(mix($f, $f, 0.25))",
        "grid[$u % 3u][$u & 1u]", "grid[$W($u % 3u, #w)].y", "strict($m)", "($f * ($b ? -1.0 : 1.0))",
        "float(unpack8($u & 0x3f3f3f3fu).y)",
    ]),
    ty('h', "float16_t", ["HALF(X)", "uint(int(X))"], &[
        "HALF($u)", "clamp($h + $h, -16.0hf, 16.0hf)", "floor(($h * $h + $h) * 0.03125hf)", "(-$h)", "abs($h)",
        "min($h, $h)", "float16_t(floor($f * 0.25))", "($b ? $h : $h)", "float16_t($s >> 11s)", "trunc(($h - $h) * 0.5hf)",
        "packet.halves[$u % 3u]", "float16_t($m)",
    ]),
    ty('m', "mediump float", ["MEDIUM(X)", "uint(int(X))"], &[
        "MEDIUM($u)", "clamp($m + $m, -16.0, 16.0)", "floor(($m * $m + $m) * 0.03125)", "trunc(($m - $m) * 0.5)", "(-$m)",
        "abs($m)", "min($m, $m)", "max($m, -$m)", "clamp($m, 0.0, 1.0)", "sign($m)", "step($m, $m)", "($b ? $m : $m)",
        "($m < $m ? $m : $m)", "mix($m, $m, $m > $m)", "ceil(mix($m, $m, 0.25))", "(fract($m * 0.125) * 8.0)",
        "round($m / 3.0)", "round(sqrt(abs($m)))", "round(inversesqrt(abs($m) + 1.0) * 8.0)", "round(log2(abs($m) + 1.0))",
        "round(exp2(min(abs($m), 4.0)))", "round(sin(clamp($m, -3.0, 3.0)) * 8.0)", "floor(dot($n, $n) * 0.015625)", "$n.y",
        "$n[$u & 3u]", "levels[$u % 5u]", "relax(floor($f * 0.25))", "relax(float($h))", "relax(float($b))",
    ]),
    ty('n', "mediump vec4", ["vec4(MEDIUM(X), 1.0, MEDIUM(X >> 9), -3.0)", "uint(int(dot(X, vec4(1, 3, 5, 7))))"], &[
        "vec4($m, $m, $m, $m)", "floor(($n * $m + $n) * 0.03125)", "clamp($n - $n, -16.0, 16.0)", "max($n, $n)", "(-$n.wxyz)",
        "($b ? $n : $n)", "mix($n, $n, lessThan($n, $n))",
        "round(texelFetch(relaxed_textures[1], ivec2($u & 15u, #4), 0) * 15.0)",
        "round(textureLod(relaxed_textures[1], ($n.xz + 16.5) * 0.03125, 0.0) * 15.0)",
    ]),
    ty('w', "uint16_t", ["uint16_t(X)", "uint(X)"], &[
        "uint16_t($u)", "uint16_t($u >> 16)", "($w + $w)", "($w - $w)", "($w * $w)", "($w ^ $w)", "(~$w)", "max($w, $w)",
        "($w << ($w & 15us))", "($w >> ($w & 15us))", "($w / ($w | 1us))", "uint16_t($s)", "uint16_t($c)", "($b ? $w : $w)",
        "rows[$u % 3u].low",
    ]),
    ty('s', "int16_t", ["int16_t(X)", "uint(int(X))"], &[
        "int16_t($i)", "int16_t($w)", "($s + $s)", "($s * $s)", "(-$s)", "min($s, $s)", "($s >> int16_t(#4))", "int16_t($h)",
        "int16_t(int8_t($c))",
    ]),
    ty('c', "uint8_t", ["uint8_t(X)", "uint(X)"], &[
        "uint8_t($u)", "uint8_t($w)", "($c + $c)", "($c - $c)", "($c * $c)", "(~$c)", "min($c, $c)", "($c >> uint8_t(#3))",
        "($c << uint8_t(#3))", "uint8_t(int8_t($c) >> int8_t(#3))", "uint8_t(max(int8_t($c), int8_t($c)))",
        "packet.bytes[$u & 1u]",
    ]),
    ty('l', "uint64_t", ["(uint64_t(X) * 0x100000101ul)", "uint(X ^ X >> 32)"], &[
        "uint64_t($u)", "packUint2x32(uvec2($u, $u))", "($l + $l)", "($l - $l)", "($l * $l)", "($l ^ $l)", "min($l, $l)",
        "($l << ($u & 63u))", "($l >> ($u & 63u))", "($l >> #6)", "uint64_t($q)", "($b ? $l : $l)", "rows[$u % 3u].wide",
    ]),
    ty('q', "int64_t", ["int64_t(int(X))", "uint(X ^ X >> 32)"], &[
        "int64_t($i)", "int64_t($l)", "(-$q)", "($q >> ($u & 63u))", "max($q, $q)", "($q * int64_t($i))",
    ]),
    ty('v', "uvec4", ["(uvec4(1, 3, 5, 7) * X)", "(X.x + X.y * 3u ^ X.z + X.w * 5u)"], &[
        "uvec4($u, $u, $u, $u)", "($v + $v)", "($v ^ uvec4($u))", "($v * $u)", "$v.yzwx", "$v.wzzx", "uvec4($v.zw, $v.xy)",
        "table[$u & 15u]", "table[#4]", "mix($v, $v, lessThan($v, $v))", "($b ? $v : $v)",
    ]),
    ty('g', "vec4", ["vec4(REAL(X), 1.0, REAL(X >> 9), -2.5)", "uint(int(dot(X, vec4(4, 12, 20, 28))))"], &[
        "vec4($f, $f, $f, $f)", "WRAP($g * $f + $g)", "max($g, $g)", "(-$g.wxyz)", "floor($g)", "vec4($v & 63u)",
    ]),
];

/// `uint`s that read memory which helper invocations may not be given.
#[rustfmt::skip]
pub static LOADS: &[&str] = &[
    "words[$u & 1023u]", "words[$W($u & 1023u, #w)]", "Pointer(words_address).at[$W($u & 1023u, #w)]",
    "View(packUint2x32(words_address) + uint64_t($u & 1020u)).at[#3]", "texelFetch(texels, int($u & 255u)).x",
    "uint(int(by_rows[$W($u & 7u, #w)][$u & 3u][$u % 3u] * 64.0))", "uint(int(by_columns[#3][$u % 3u].z * 64.0))",
];

/// The macros that `$W` stands for.
pub static INDEXINGS: &[&str] =
    &["PLAIN", "PLAIN", "PLAIN", "BIASED", "FLAGGED", "MIRRORED", "DOUBLED", "SCALED", "TRIPLED", "SIGNED", "SHORT"];

/// The aggregates of every function: a name, its declaration, and its value as a `uint`.
#[rustfmt::skip]
pub static AGGREGATES: &[[&str; 3]] = &[
    ["weights", "float weights[] = float[](1.0, REAL(seed), -3.5, 0.25, 8.0);", "uint(int(weights[seed % 5u] * 4.0))"],
    ["levels", "mediump float levels[] = float[](1.0, MEDIUM(seed), -3.0, 0.0, 16.0);", "uint(int(levels[seed % 5u]))"],
    ["record", "Record record = Record(seed, 0.5, uint[](1u, seed, 3u));", "record.key + record.items[seed % 3u]"],
    [
        "packet",
        "Packet packet = Packet(float16_t[](1.0hf, HALF(seed), 3.0hf), seed, uint8_t[](uint8_t(seed), uint8_t(9)), seed > 99u, uint[](5u, ~seed));",
        "uint(int(packet.halves[seed % 3u])) + packet.count + packet.bytes[1] + uint(packet.flag) + packet.words[0]",
    ],
    [
        "rows",
        "Row rows[] = Row[](Row(1us, 2ul, seed), Row(uint16_t(seed), 0x500000004ul, 6u), Row(7us, uint64_t(seed) << 20, 8u));",
        "rows[seed % 3u].low + uint(rows[1].wide >> 16) + rows[seed & 1u].high",
    ],
    ["grid", "mat3x2 grid = mat3x2(1.0, 2.0, REAL(seed), -4.0, 0.5, 6.0);", "uint(int(grid[seed % 3u].x * 4.0 + grid[1].y * 12.0))"],
];

/// `uint`s that are the same in all invocations.
pub static UNIFORM_LEAVES: &[&str] = &["#w", "#3", "#9", "pushed[#3]", "table[#4][#2]", "table[#4][#2]"];

#[rustfmt::skip]
pub static ASSIGNMENTS: &[&str] = &[
    "@u = $u;", "@u = $u;", "@u += $u;", "@u ^= $u;", "@u ^= $u;", "@i = $i;", "@i -= $i;", "@b = $b;", "@f = $f;", "@f = $f;",
    "@h = $h;", "@w += $w;", "@s = $s;", "@c += $c;", "@l += $l;", "@q = $q;", "@v = $v;", "@v.zx += uvec2($u, $u);",
    "@v[$u & 3u] = $u;", "@g = $g;", "@g.y = $f;", "$A = $u;", "$A += $u;", "weights[$u % 5u] = $f;", "global0 += $u;",
    "global1 ^= global0 + $u;", "record.items[$u % 3u] = $u;", "record = Record($u, $f, record.items);",
    "{ uint t = u0; u0 = u1; u1 = u2; u2 = t; }", "@u = uaddCarry($u, $u, @u);", "umulExtended($u, $u, @u, @u);",
    "imulExtended($i, $i, @i, @i);", "@u += $F;", "packet.halves[$u % 3u] = $h;", "packet.bytes[$u & 1u] += $c;",
    "packet.words[$W($u & 1u, #w)] = $u;", "packet.flag = $b;", "rows[$W($u % 3u, #w)].low = $w;", "rows[$u % 3u].wide += $l;",
    "rows[$u % 3u] = rows[$u % 3u];", "grid[$u % 3u][$u & 1u] = $f;", "grid[$W($u % 3u, #w)] = $g.zx;",
    "{ uint t = $u >> ($u & 31u); if (t < 5u) @v.xyz += triples[t]; }", "{ int t = $i >> 28; if (t > 1) @u ^= triples[min(t, 6) - 2].z; }",
    "{ uint t = $u & 0x80000007u; @u += t - 3u < 5u ? triples[t - 3u][$u % 3u] : $u; }",
];

/// Relaxed work becomes half only in long stretches, so some programs have mostly these.
#[rustfmt::skip]
pub static RELAXED_ASSIGNMENTS: &[&str] = &[
    "@m = $m;", "@m = $m;", "@m = $m;", "@n = $n;", "@n = $n;", "@n.zx = $n.yw;", "@n[$u & 3u] = $m;", "levels[$u % 5u] = $m;",
    "{ mediump float t = m0; m0 = m1; m1 = t; }", "if ($m < $m) @m = $m;", "@f = $m;", "@h = float16_t($m);",
    "{ float t = float($u >> 8); if ($b) t = abs($m); @u += uint(t); }",
];

/// Statements with a variable that is set on only some paths, and that matters only on those.
#[rustfmt::skip]
pub static PARTLY_SET: &[&str] = &[
    "{ bool t = $b, m; if (!t) { m = $b; $B } @u += uint(t || m); }",
    "{ bool t = $b, m; if (t) { $B m = $b; } if (t && m) $B }",
    "{ bool t = $b; uint m; if (t) { m = $u & 15u; $B } @u += (m | (t ? 0u : ~0u)) >> #2; }",
    "{ bool t = $b; uint m; if (t) { m = $u >> #5; $B } @u ^= m & (t ? 0xffffu : 0u); }",
    "{ bool t = $b; uint8_t m; if (t) $B else m = $c; @c += t ? $c : m; }",
    "{ bool t = $b; uint64_t m; if (t) { m = $l; $B } @l ^= t ? m : $l; }",
    "{ uint n = $u & 3u; bool m; for ($K = 0u; $K < n; $K++) m = $b; @b = n == 0u || m; }",
    "{ uint m[4], t = $u & 3u; m[t] = $u; $B @u += m[t]; }",
];

/// Statements of compute shaders. Each invocation has its own results and cells; the last 16 results are common.
#[rustfmt::skip]
pub static COMPUTE_EFFECTS: &[&str] = &[
    "results[16u * id + 8u + ($u & 7u)] += $u;", "@u += results[16u * id + 8u + #3];", "atomicAdd(results[8176u + ($u & 3u)], $u);",
    "atomicMax(results[8180u + #2], $u);", "Pointer(results_address).at[16u * id + 6u + #1] ^= $u;",
    "@u += atomicExchange(results[16u * id + 8u + #3], $u);", "cells[2u * gl_LocalInvocationIndex + ($u & 1u)] += $u;",
    "@u ^= cells[2u * gl_LocalInvocationIndex + #1];", "imageAtomicAdd(counts, ivec2($u & 31u, #5), $u);",
    "{ uint t = subgroupAdd($u); if (subgroupElect()) atomicAdd(results[8184u + #2], t); }",
    "{ uint t = $u & 3u; for (;;) { uint first = subgroupBroadcastFirst(t); if (first == t) { @u += first; break; } } }",
    "{ bool t = $b; @u += uint(subgroupAny(t) && t) + uint(subgroupAll(t) || t); }",
    "{ uint t = $u & 3u; while (subgroupAny(t != 0u)) if (t != 0u) @u += t--; }",
    "{ bool t = $b; if (!subgroupAll(t)) { if (!t) @u += #w; } }",
    "results[$W(16u * id + 8u + #3, 0u) | 16u * id + 8u] ^= $u;", "{ uint t = $u; results[BIASED(16u * id + 8u + #3, #w)] += t; }",
    "{ uint t = $u; watched[16u * id + 8u + #3] += t; }", "@u ^= watched[16u * id + 8u + ($u & 7u)];",
    "{ uint t = $u; ATOMIC_STORE(results[16u * id + 8u + #3], t); }", "@u += ATOMIC_LOAD(results[16u * id + 8u + #3]);",
    "{ uint t = 16u * id + 8u + #3; while ((watched[t] & 3u) != 0u) atomicAdd(results[t], 1u); }",
    "while ((atomicAdd(cells[2u * gl_LocalInvocationIndex + #1], 1u) & 3u) != 0u) {}",
    "{ View view = View(results_address); uint t = 16u * id + 6u, old = view.at[t]; Pointer(results_address).at[t + #1] = old + #w; @u += view.at[t]; }",
    "imageStore(relaxed_picture, ivec2(id & 31u, id >> 5), min(abs($n), 6.0) * 0.0625);",
];

/// Stands only where the whole workgroup is together. The index comes first, since it may call what writes to `cells`.
pub static EXCHANGE: &str = "{ uint t = $u % cells.length(); barrier(); t = cells[t]; barrier(); @u += t; }";

pub static FRAGMENT_EFFECTS: &[&str] = &["if (($u & 7u) == 0u) demote;", "atomicAdd(results[#3], $u);"];

/// Stand only where the whole quad is together.
#[rustfmt::skip]
pub static DERIVATIVES: &[&str] = &[
    "@f = WRAP(dFdxFine($f));", "@f = WRAP(dFdyFine($f) + $f);", "@g = WRAP(fwidthFine($g));",
    "@u += uint(round(dFdx(place.x * float(#3)) * 16.0 + dFdy(place.y + gl_FragCoord.y) * 32.0));",
    "@u += BYTE(texture(textures[1], place).r);", "@u ^= BYTE(texture(textures[1], place.yx + vec2($u & 7u) * 0.125).b);",
    "@m = clamp(dFdxFine($m), -16.0, 16.0);", "@m = max(round(shade), $m);", "@u += uint(shade + 0.5 > $m);",
    "@n = round(texture(relaxed_textures[1], ($n.yx + 16.5) * 0.03125) * 15.0);",
];

#[rustfmt::skip]
pub static CONTROL: &[&str] = &[
    "if ($b) $B", "if ($b) $B", "if ($b) $B else $B", "if ($b) $B else $B", "if ($b) $B else if ($b) $B else $B",
    "for ($K = 0u; $K < #2 + 1u; $K++) $L", "for ($K = 0u; $K < ($u & 3u); $K++) $L", "for ($K = $u & 7u; $K < 6u; $K += 2u) $L",
    "{ $K = 0u; do $L while (++$K < 4u && $b); }", "{ $K = 0u; while (true) { if ($K++ > ($u & 3u)) break; $L } }",
    "switch ($u & 3u) { case 0u: $B break; case 1u: $B case 2u: $B break; default: $B }",
    "switch ($i >> 29) { case -2: case 3: $B if ($b) break; default: $B break; case 1: $B }",
];
