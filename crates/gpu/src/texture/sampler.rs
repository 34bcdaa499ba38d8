//! A sampler descriptor, resolved against the texture that it reads.

use super::view::View;
use crate::texel::Color;
use crate::{Fault, Memory};
use neep_hw::descriptor::{BORDER_COLOR_BYTES, Filter, SamplerDescriptor, TextureKind, Wrap};

/// A sampler, bound to the texture that it reads.
pub struct Sampler<'a> {
    pub view: &'a View<'a>,
    pub state: SamplerDescriptor,
    /// As a texel of the view's format would give it.
    pub border: Color,
    /// Beyond the edge of a cube's face lies the next face, whatever the wrap modes say.
    pub seamless: bool,
}

impl<'a> Sampler<'a> {
    pub fn load(memory: &Memory, address: u64, border_colors: u64, view: &'a View<'a>) -> Result<Sampler<'a>, Fault> {
        let mut state = SamplerDescriptor::unpack(&memory.load_dwords(address)?);
        let codec = view.codec();
        let seamless = view.descriptor.kind == TextureKind::Cube && !state.cube_seams;
        // The table of border colours need not exist unless this sampler can reach its border.
        let mut border = [0.0; 4];
        if !seamless && state.wrap[..view.axes()].contains(&Wrap::ClampToBorder) {
            let entry = border_colors + u64::from(state.border_color) * u64::from(BORDER_COLOR_BYTES);
            let color = memory.load_dwords(entry)?.map(f32::from_bits);
            border = codec.complete(codec.clamp(color));
        }
        // Integers cannot be blended.
        if codec.is_integer() {
            state.mag = Filter::Nearest;
            state.min = Filter::Nearest;
            state.mip = Filter::Nearest;
            state.anisotropy_log2 = 0;
        }
        Ok(Sampler { view, state, border, seamless })
    }
}
