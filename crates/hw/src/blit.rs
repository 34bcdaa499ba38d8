//! The state of the 2D engine, which clears, copies, scales and resolves.

use crate::descriptor::Filter;
use crate::image::Surface;

/// A box of texels. The third axis counts layers or slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    pub origin: [u32; 3],
    pub extent: [u32; 3],
}

/// The bytes of a texel that are written, a bit for each. It parts the depth of `Z24UnormS8Uint` from its stencil.
pub type ByteMask = u16;
/// Writes whole texels.
pub const ALL_BYTES: ByteMask = 0xffff;
/// Writes the depth of `Z24UnormS8Uint`.
pub const DEPTH_BYTES: ByteMask = 0b0111;
/// Writes the stencil of `Z24UnormS8Uint`.
pub const STENCIL_BYTES: ByteMask = 0b1000;

/// What becomes of the samples of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolve {
    /// Integer formats take the first sample instead.
    Average,
    FirstSample,
    Min,
    Max,
}

/// Where the texels come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlitSource {
    /// One colour for every sample, as the bits of floats or of integers, whichever the target's format holds. For
    /// `Z24UnormS8Uint` the first is the depth, a float, and the second the stencil.
    Solid([u32; 4]),
    /// The bytes of each element, unchanged. Compressed surfaces are copied in whole blocks: the target's region says
    /// how many. A buffer is a surface too. Elements of one byte go to or from the stencil of `Z24UnormS8Uint`.
    Copy { surface: Surface, origin: [u32; 3] },
    /// Colours, converted and scaled. `start` maps to the target region's low corner and `end` to its high corner, so a
    /// `start` beyond `end` mirrors. With `opaque`, the source's alpha reads as one.
    Scaled { surface: Surface, start: [i32; 3], end: [i32; 3], filter: Filter, opaque: bool },
    /// One value from the samples of each texel.
    Resolved { surface: Surface, origin: [u32; 3], mode: Resolve },
}

/// One operation of the 2D engine. It writes only the part of `region` that lies in `target`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blit {
    pub source: BlitSource,
    pub target: Surface,
    pub region: Region,
    pub bytes: ByteMask,
}
