//! A sampler descriptor, resolved against the texture that it reads.

use super::view::{Unit, View};
use crate::Fault;
use crate::texel::{Color, read_texel};
use neep_hw::border::{BORDER_COLOR_BYTES, BorderField};
use neep_hw::descriptor::{FastBorder, Filter, SamplerDescriptor, TextureKind, Wrap};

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
    pub fn load(unit: &Unit, address: u64, view: &'a View<'a>) -> Result<Sampler<'a>, Fault> {
        let unpacked = SamplerDescriptor::unpack(&unit.memory.load_dwords(address)?);
        let mut state = unpacked.map_err(|reserved| Fault::new("descriptor", format!("in a sampler, {reserved}")))?;
        let codec = view.codec();
        let seamless = view.descriptor.kind == TextureKind::Cube && !state.cube_seams;
        // The table of border colours need not exist unless this sampler can reach its border.
        let mut border = [0.0; 4];
        if !seamless && state.wrap[..view.axes()].contains(&Wrap::ClampToBorder) {
            border = codec.complete(codec.clamp(border_color(unit, &state, view)?));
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

    /// Whether each sample is one texel of the view, and no blend or border colour.
    pub fn takes_single_texels(&self) -> bool {
        let SamplerDescriptor { mag, min, mip, anisotropy_log2, wrap, .. } = self.state;
        let blends_levels = mip != Filter::Nearest && self.view.descriptor.levels > 1;
        let blends = mag != Filter::Nearest || min != Filter::Nearest || blends_levels || anisotropy_log2 > 0;
        !blends && !wrap.contains(&Wrap::ClampToBorder)
    }
}

fn border_color(unit: &Unit, state: &SamplerDescriptor, view: &View) -> Result<Color, Fault> {
    if let Some(FastBorder { white, opaque }) = state.fast_border {
        return Ok([white, white, white, opaque].map(|is_one| if is_one { view.codec().one() } else { 0.0 }));
    }
    let field = BorderField::of(view.descriptor.encoding);
    let offset = u64::from(state.border_color) * u64::from(BORDER_COLOR_BYTES) + u64::from(field.offset);
    read_texel(unit.memory, unit.border_colors.wrapping_add(offset), field.format.into())
}
