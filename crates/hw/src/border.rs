//! An entry in the table of border colours. It holds the colour once for each class of format, and the texture unit
//! reads the field of the texture's class.

use crate::format::{Encoding, Format, Numeric};

/// The bytes of one entry.
pub const BORDER_COLOR_BYTES: u32 = 128;

/// One copy of the colour, as a texel of `format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BorderField {
    pub offset: u32,
    pub format: Format,
}

const fn field(offset: u32, format: Format) -> BorderField {
    BorderField { offset, format }
}

const FLOAT32: BorderField = field(0, Format::Rgba32Float);
const UNORM16: BorderField = field(16, Format::Rgba16Unorm);
const SNORM16: BorderField = field(24, Format::Rgba16Snorm);
const FLOAT16: BorderField = field(32, Format::Rgba16Float);
const RGB565: BorderField = field(40, Format::R5G6B5Unorm);
const RGB5A1: BorderField = field(42, Format::Rgb5A1Unorm);
const RGBA4: BorderField = field(44, Format::Rgba4Unorm);
const UNORM8: BorderField = field(48, Format::Rgba8Unorm);
const SNORM8: BorderField = field(52, Format::Rgba8Snorm);
const RGB10A2: BorderField = field(56, Format::Rgb10A2Unorm);
const DEPTH24: BorderField = field(60, Format::Z24UnormS8Uint);
/// Linear values, for textures on the sRGB curve.
const SRGB: BorderField = field(64, Format::Rgba16Float);

impl BorderField {
    /// The fields that a colour of floats fills.
    pub const OF_FLOATS: [BorderField; 12] =
        [FLOAT32, UNORM16, SNORM16, FLOAT16, RGB565, RGB5A1, RGBA4, UNORM8, SNORM8, RGB10A2, DEPTH24, SRGB];
    /// Integers of 32 bits, signed or not.
    pub const WIDE_INTEGERS: BorderField = field(FLOAT32.offset, Format::Rgba32Uint);
    /// Their low halves, for all narrower integers.
    pub const NARROW_INTEGERS: BorderField = field(FLOAT16.offset, Format::Rgba16Uint);

    /// The field that a texture reads. For compressed formats the choice is a guess, by their precision.
    pub fn of(Encoding { format, srgb, .. }: Encoding) -> BorderField {
        let element = format.element();
        let widest = element.bits.into_iter().fold(0, u8::max);
        let is_precise = widest == 16 || format.is_compressed() && element.bits[2] == 0;
        match (element.numeric, widest) {
            (Numeric::Uint | Numeric::Sint, 32) => Self::WIDE_INTEGERS,
            (Numeric::Uint, _) => Self::NARROW_INTEGERS,
            (Numeric::Sint, _) => field(Self::NARROW_INTEGERS.offset, Format::Rgba16Sint),
            (Numeric::Float, 32) => FLOAT32,
            (Numeric::Float, _) => FLOAT16,
            (Numeric::Snorm, _) if is_precise => SNORM16,
            (Numeric::Snorm, _) => SNORM8,
            (Numeric::Unorm, _) if srgb => SRGB,
            (Numeric::Unorm, _) if is_precise => UNORM16,
            (Numeric::Unorm, 4) => RGBA4,
            (Numeric::Unorm, 5) => RGB5A1,
            (Numeric::Unorm, 6) => RGB565,
            (Numeric::Unorm, 10) => RGB10A2,
            (Numeric::Unorm, 24) => DEPTH24,
            (Numeric::Unorm, _) => UNORM8,
        }
    }
}
