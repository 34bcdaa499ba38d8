//! The descriptor of a sampler (`A6XX_TEX_SAMP`).

use super::fields::{Lod, LodBias};
use crate::bits::{Bits, Reserved, bitfields, codes};

/// The base 2 logarithm of the greatest anisotropy.
const MAX_ANISOTROPY_LOG2: u8 = 4;

/// How texels are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
    /// Catmull-Rom, within a level. Between levels it counts as linear.
    Cubic,
}

/// What a coordinate outside the image reads, in the hardware's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wrap {
    #[default]
    Repeat,
    ClampToEdge,
    MirrorRepeat,
    ClampToBorder,
    MirrorClampToEdge,
}

/// A comparison of a new or reference value with a stored one (`adreno_compare_func`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Compare {
    #[default]
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

impl Compare {
    /// Every comparison, by hardware number, which is also Vulkan's.
    pub const ALL: [Compare; 8] = {
        use Compare::*;
        [Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always]
    };

    /// Whether its outcome depends on the stored value.
    pub fn reads_stored(self) -> bool {
        !matches!(self, Compare::Never | Compare::Always)
    }

    /// Whether `reference` stands in this relation to `stored`.
    #[inline]
    pub fn holds<T: PartialOrd>(self, reference: T, stored: T) -> bool {
        match self {
            Compare::Never => false,
            Compare::Less => reference < stored,
            Compare::Equal => reference == stored,
            Compare::LessOrEqual => reference <= stored,
            Compare::Greater => reference > stored,
            Compare::NotEqual => reference != stored,
            Compare::GreaterOrEqual => reference >= stored,
            Compare::Always => true,
        }
    }
}

/// What a filter makes of its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Reduction {
    #[default]
    Average,
    Min,
    Max,
}

/// A sampler. Levels of detail are kept in steps of 1/256.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SamplerDescriptor {
    pub mag: Filter,
    pub min: Filter,
    pub mip: Filter,
    pub wrap: [Wrap; 3],
    /// The base 2 logarithm of the greatest anisotropy, 0 to 4.
    pub anisotropy_log2: u8,
    pub lod_bias: f32,
    pub min_lod: f32,
    pub max_lod: f32,
    /// Applies when the instruction has a reference value.
    pub compare: Compare,
    pub unnormalized: bool,
    /// A cube's faces are filtered each by itself, under `wrap`.
    pub cube_seams: bool,
    pub reduction: Reduction,
    /// An index into the table of border colours.
    pub border_color: u32,
    /// Takes the place of the table's entry.
    pub fast_border: Option<FastBorder>,
}

codes! {
    impl Wrap { Repeat = 0, ClampToEdge = 1, MirrorRepeat = 2, ClampToBorder = 3, MirrorClampToEdge = 4 }
    impl Compare {
        Never = 0, Less = 1, Equal = 2, LessOrEqual = 3, Greater = 4, NotEqual = 5, GreaterOrEqual = 6, Always = 7,
    }
    impl Reduction { Average = 0, Min = 1, Max = 2 }
}

codes! {
    /// The filter within a level.
    enum LevelFilter { Nearest = 0, Linear = 1, Anisotropic = 2, Cubic = 3 }
}

bitfields! {
    /// A border colour whose channels are each 0 or 1.
    struct FastBorder { opaque: bool = 0, white: bool = 1 }

    struct FilterWord {
        blends_levels: bool = 0,
        mag: LevelFilter = 1..=2,
        min: LevelFilter = 3..=4,
        wrap_s: Wrap = 5..=7,
        wrap_t: Wrap = 8..=10,
        wrap_r: Wrap = 11..=13,
        anisotropy_log2: u8 = 14..=16,
        lod_bias: LodBias = 19..=31,
    }
    struct LodWord {
        compare: Compare = 1..=3,
        cube_seams: bool = 4,
        unnormalized: bool = 5,
        max_lod: Lod = 8..=19,
        min_lod: Lod = 20..=31,
    }
    struct BorderWord {
        reduction: Reduction = 0..=1,
        fast_border: FastBorder = 2..=3,
        has_fast_border: bool = 4,
        border_color: u32 = 7..=31,
    }
}

impl SamplerDescriptor {
    /// The first four dwords of the slot.
    pub fn pack(&self) -> [u32; 4] {
        let SamplerDescriptor { anisotropy_log2, compare, cube_seams, unnormalized, .. } = *self;
        let filter = |filter: Filter| match filter {
            Filter::Nearest => LevelFilter::Nearest,
            Filter::Linear if anisotropy_log2 > 0 => LevelFilter::Anisotropic,
            Filter::Linear => LevelFilter::Linear,
            Filter::Cubic => LevelFilter::Cubic,
        };
        let (mag, min) = (filter(self.mag), filter(self.min));
        let [wrap_s, wrap_t, wrap_r] = self.wrap;
        let blends_levels = self.mip != Filter::Nearest;
        let lod_bias = LodBias(self.lod_bias);
        let filters = FilterWord { blends_levels, mag, min, wrap_s, wrap_t, wrap_r, anisotropy_log2, lod_bias };
        let lods =
            LodWord { compare, cube_seams, unnormalized, max_lod: Lod(self.max_lod), min_lod: Lod(self.min_lod) };
        let border = BorderWord {
            reduction: self.reduction,
            fast_border: self.fast_border.unwrap_or(FastBorder { opaque: false, white: false }),
            has_fast_border: self.fast_border.is_some(),
            border_color: self.border_color,
        };
        [filters.pack(), lods.pack(), border.pack(), 0]
    }

    /// Reads the first four dwords of a slot.
    pub fn unpack(words: &[u32; 4]) -> Result<SamplerDescriptor, Reserved> {
        let filters = FilterWord::unpack(words[0])?;
        let lods = LodWord::unpack(words[1])?;
        let border = BorderWord::unpack(words[2])?;
        let filter = |filter| match filter {
            LevelFilter::Nearest => Filter::Nearest,
            LevelFilter::Linear | LevelFilter::Anisotropic => Filter::Linear,
            LevelFilter::Cubic => Filter::Cubic,
        };
        Ok(SamplerDescriptor {
            mag: filter(filters.mag),
            min: filter(filters.min),
            mip: if filters.blends_levels { Filter::Linear } else { Filter::Nearest },
            wrap: [filters.wrap_s, filters.wrap_t, filters.wrap_r],
            anisotropy_log2: filters.anisotropy_log2.min(MAX_ANISOTROPY_LOG2),
            lod_bias: filters.lod_bias.0,
            min_lod: lods.min_lod.0,
            max_lod: lods.max_lod.0,
            compare: lods.compare,
            unnormalized: lods.unnormalized,
            cube_seams: lods.cube_seams,
            reduction: border.reduction,
            border_color: border.border_color,
            fast_border: border.has_fast_border.then_some(border.fast_border),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sampler_has_the_hardware_bits() {
        let sampler = SamplerDescriptor {
            min: Filter::Linear,
            wrap: [Wrap::MirrorClampToEdge, Wrap::ClampToBorder, Wrap::ClampToEdge],
            anisotropy_log2: 3,
            lod_bias: -1.25,
            max_lod: 7.5,
            compare: Compare::Greater,
            border_color: 5,
            fast_border: Some(FastBorder { opaque: true, white: false }),
            ..Default::default()
        };
        assert_eq!(sampler.pack(), [0xf600_cb90, 0x0007_8008, 0x294, 0]);
        assert_eq!(SamplerDescriptor::unpack(&sampler.pack()), Ok(sampler));
    }
}
