//! Reads and converts one texel for each lane of a wave, in loops that become vector instructions.
//!
//! The conversions give the bits that [`Codec`] gives for one texel.

use neep_hw::format::{Format, Numeric};
use neep_isa::Rounding;

use super::compressed::Blocks;
use super::scattered::{Words, gather};
use super::{Codec, Texels, srgb, to_unorm};
use crate::float;
use crate::mask::{components, lanes_of};
use crate::simd::{self, Buffer, Row, lanewise};

/// Red, green, blue and alpha.
pub type ColorRows = [Buffer<f32>; 4];

const QUIET_NAN: u32 = 1 << 22;

#[inline(always)]
pub fn borrowed(colors: &ColorRows) -> [&Row<f32>; 4] {
    [&colors[0], &colors[1], &colors[2], &colors[3]]
}

/// Some texels on their way between memory and colours.
#[derive(Default)]
pub struct Transit {
    pub offsets: Buffer,
    pub words: Words,
}

impl Texels<'_> {
    /// The lanes whose x, y and z lie within the extent.
    pub fn lanes_inside(&self, [x, y, z]: [&Row; 3], wide: bool) -> u128 {
        let [width, height, depth] = self.extent;
        // Mostly all are. An index beyond either end sets the top bit.
        let beyond = |index: u32, size: u32| index | size.wrapping_sub(1).wrapping_sub(index);
        if simd::union(
            wide,
            #[inline(always)]
            move |lane| beyond(x[lane], width) | beyond(y[lane], height) | beyond(z[lane], depth),
        ) >> 31
            == 0
        {
            return u128::MAX;
        }
        simd::select_by(
            wide,
            #[inline(always)]
            move |lane| (x[lane] < width) & (y[lane] < height) & (z[lane] < depth),
        )
    }

    /// The `channels` of the texels at x, y and z. Those of `lanes` must lie within the extent.
    pub fn colors(&self, texels: [&Row; 3], channels: u8, lanes: u128, transit: &mut Transit, out: &mut ColorRows) {
        let wide = simd::is_wide(lanes);
        if let Some(block) = self.block {
            return self.decompress(texels, block, lanes, transit, out);
        }
        self.offsets(texels, &mut transit.offsets, wide);
        gather(self.span, self.codec.bytes, &transit.offsets, &mut transit.words, wide);
        unpack(&self.codec, channels, &transit.words, out, wide);
    }

    fn decompress(
        &self,
        [x, y, z]: [&Row; 3],
        [width, height]: [u32; 2],
        lanes: u128,
        transit: &mut Transit,
        out: &mut ColorRows,
    ) {
        let wide = simd::is_wide(lanes);
        let Transit { offsets, words: [columns, rows, within, _] } = transit;
        // A division by multiplying, which is exact for any coordinate that an image has.
        let divided = |size: u32| {
            let factor = (1u32 << 24).div_ceil(size);
            move |index: u32| ((u64::from(index) * u64::from(factor)) >> 24) as u32
        };
        let (column_of, row_of) = (divided(width), divided(height));
        lanewise!(columns, wide, |x| column_of(x));
        lanewise!(rows, wide, |y| row_of(y));
        lanewise!(within, wide, |x, y, columns, rows| {
            let line = y.wrapping_sub(rows.wrapping_mul(height));
            line.wrapping_mul(width).wrapping_add(x.wrapping_sub(columns.wrapping_mul(width)))
        });
        self.offsets([columns, rows, z], offsets, wide);
        let [red, green, blue, alpha] = out;
        Blocks::with(|mut blocks| {
            let mut left = lanes_of(lanes).peekable();
            // Neighbouring lanes mostly read the same block.
            while let Some(&first) = left.peek() {
                let colors = blocks.texels(&self.codec, self.load(offsets[first] as usize));
                while let Some(lane) = left.next_if(|&lane| offsets[lane] == offsets[first]) {
                    [red[lane], green[lane], blue[lane], alpha[lane]] = colors[within[lane] as usize];
                }
            }
        });
    }
}

/// Where a channel lies in a texel. None reaches across two dwords.
#[derive(Clone, Copy)]
struct Field {
    dword: usize,
    shift: u32,
    width: u32,
    max: u32,
}

impl Field {
    fn of(codec: &Codec, channel: usize) -> Option<Field> {
        let (first, width) = codec.place_of(channel)?;
        Some(Field { dword: first as usize / 32, shift: first % 32, width, max: u32::MAX >> (32 - width) })
    }
}

/// Decodes the `channels` of each lane's texel.
pub fn unpack(codec: &Codec, channels: u8, words: &Words, out: &mut ColorRows, wide: bool) {
    if channels == 0b1111 && codec.has_four_bytes() && !codec.srgb {
        let [red, green, blue, alpha] = out;
        let (first, third) = if codec.place_of(0) == Some((0, 8)) { (red, blue) } else { (blue, red) };
        return unpack_bytes(&words[0], first, green, third, alpha, wide);
    }
    for channel in components(channels).map(usize::from) {
        let out: &mut Row<f32> = &mut out[channel];
        match Field::of(codec, channel) {
            Some(field) => unpack_field(codec, channel, field, &words[field.dword], out, wide),
            None => simd::fill(out, wide, codec.complete([0.0; 4])[channel]),
        }
    }
}

simd::vectorised! {
    /// The most common format, in one step.
    fn unpack_bytes(words: &Row, a: &mut Row<f32>, b: &mut Row<f32>, c: &mut Row<f32>, d: &mut Row<f32>, wide: bool) {
        simd::for_lanes!(lane in wide => {
            a[lane] = srgb::from_unorm(words[lane] as u8);
            b[lane] = srgb::from_unorm((words[lane] >> 8) as u8);
            c[lane] = srgb::from_unorm((words[lane] >> 16) as u8);
            d[lane] = srgb::from_unorm((words[lane] >> 24) as u8);
        });
    }
}

fn unpack_field(codec: &Codec, channel: usize, field: Field, word: &Row, out: &mut Row<f32>, wide: bool) {
    let Field { shift, width, max, .. } = field;
    let signed = move |word: u32| (word << (32 - width - shift)) as i32 >> (32 - width);
    match (codec.numeric, width) {
        _ if codec.format == Format::Rgb9E5Float => {
            simd::for_lanes!(lane in wide => { out[lane] = codec.unpack(word[lane].into())[channel] });
        }
        (Numeric::Unorm, 8) if codec.srgb && channel < 3 => {
            // Hidden, the table's address stays in a register, and is not loaded again for each lane.
            let (table, byte) = (std::hint::black_box(srgb::decoding_table()), shift as usize / 8 % 4);
            let bytes: &Row<[u8; 4]> = bytemuck::cast_ref(word);
            simd::for_lanes!(lane in wide => { out[lane] = table[usize::from(bytes[lane][byte])] });
        }
        (Numeric::Unorm, 8) => lanewise!(out, wide, |word| srgb::from_unorm((word >> shift) as u8)),
        (Numeric::Unorm, ..32) => lanewise!(out, wide, |word| (word >> shift & max) as i32 as f32 / max as f32),
        (Numeric::Unorm, _) => lanewise!(out, wide, |word| word as f32 / max as f32),
        (Numeric::Snorm, _) => lanewise!(out, wide, |word| (signed(word) as f32 / (max >> 1) as f32).max(-1.0)),
        (Numeric::Sint, _) => lanewise!(out, wide, |word| f32::from_bits(signed(word) as u32)),
        (Numeric::Uint, _) | (Numeric::Float, 32) => lanewise!(out, wide, |word| f32::from_bits(word >> shift & max)),
        (Numeric::Float, _) => {
            // The unsigned floats are halves without the sign and the low bits.
            let missing = 15u32.saturating_sub(width);
            lanewise!(out, wide, |word| from_half((word >> shift & max) << missing));
        }
    }
}

/// A half as a float. A NaN comes out quiet.
#[inline(always)]
pub fn from_half(half: u32) -> f32 {
    let bits = float::widen(half);
    f32::from_bits(if f32::from_bits(bits).is_nan() { bits | QUIET_NAN } else { bits })
}

/// Encodes each lane's colour.
pub fn pack(codec: &Codec, colors: [&Row<f32>; 4], words: &mut Words, wide: bool) {
    let has_halves_or_floats = codec.place_of(0).is_some_and(|(_, width)| width >= 16);
    let is_regular = match codec.numeric {
        Numeric::Unorm | Numeric::Uint => true,
        Numeric::Float => has_halves_or_floats,
        Numeric::Snorm | Numeric::Sint => false,
    };
    if !is_regular {
        simd::for_lanes!(lane in wide => {
            let bits = codec.pack(colors.map(|row| row[lane]));
            for (dword, row) in words.iter_mut().enumerate() {
                row[lane] = (bits >> (32 * dword)) as u32;
            }
        });
        return;
    }
    for row in &mut words[..codec.bytes.div_ceil(4)] {
        simd::fill(row, wide, 0);
    }
    for (channel, values) in colors.iter().enumerate() {
        if let Some(field) = Field::of(codec, channel) {
            pack_field(codec, channel, field, values, &mut words[field.dword], wide);
        }
    }
}

fn pack_field(codec: &Codec, channel: usize, field: Field, value: &Row<f32>, out: &mut Row, wide: bool) {
    let Field { shift, width, max, .. } = field;
    match (codec.numeric, width) {
        (Numeric::Unorm, 8) if codec.srgb && channel < 3 => {
            let encode = srgb::encoder();
            lanewise!(out, wide, |word; value| word | u32::from(encode(value)) << shift);
        }
        _ if codec.has_four_bytes() => {
            lanewise!(out, wide, |word; value| word | u32::from(srgb::to_unorm(value)) << shift);
        }
        (Numeric::Unorm, _) => lanewise!(out, wide, |word; value| word | to_unorm(value, max) << shift),
        (Numeric::Float, 16) => {
            lanewise!(out, wide, |word; value| word | float::narrow(value.to_bits(), Rounding::Even) << shift);
        }
        _ => lanewise!(out, wide, |word; value| word | value.to_bits().min(max) << shift),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use neep_hw::format::{Encoding, Swap};

    #[test]
    fn rows_convert_as_single_texels_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut words, mut colors) = (Words::default(), ColorRows::default());
        for &format in Format::ALL.iter().filter(|format| !format.is_compressed()) {
            for (swap, srgb) in Swap::ALL.into_iter().flat_map(|swap| [(swap, false), (swap, true)]) {
                let codec = Codec::new(Encoding { format, swap, srgb });
                let used = u128::MAX >> (128 - 8 * codec.bytes);
                let texel = |words: &Words, lane: usize| {
                    words.iter().rev().fold(0, |bits, row| bits << 32 | u128::from(row[lane])) & used
                };
                let color = |colors: &ColorRows, lane: usize| colors.each_ref().map(|row| row[lane]);

                words.iter_mut().for_each(|row| row.fill_with(|| random.u32(..)));
                unpack(&codec, 0b1111, &words, &mut colors, true);
                for lane in 0..128 {
                    let expected = codec.unpack(texel(&words, lane)).map(f32::to_bits);
                    assert_eq!(color(&colors, lane).map(f32::to_bits), expected, "{codec:?}");
                }

                for row in &mut colors {
                    row[..48].fill_with(|| f32::from_bits(random.u32(..)));
                    row[48..96].fill_with(|| random.u32(..1100) as f32 / 1020.0);
                }
                pack(&codec, borrowed(&colors), &mut words, true);
                for lane in 0..128 {
                    assert_eq!(texel(&words, lane), codec.pack(color(&colors, lane)), "{codec:?}");
                }
            }
        }
    }
}
