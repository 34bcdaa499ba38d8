//! Samples of images whose luma and chroma lie in planes of their own.

use super::Translator;
use crate::emit::{Emitter, Values};
use crate::error::Result;
use crate::front::image::{Handle, Resource};
use crate::ir::{Number, Rounding, Texture, TextureForm, Value, Width};
use crate::ycbcr::Conversion;

impl Translator<'_> {
    /// Vulkan has a shader choose such an image by constants alone.
    pub fn conversion_of(&self, resource: Resource) -> Option<Conversion> {
        if self.layout.conversions().is_empty() {
            return None;
        }
        let set = self.b.as_constant(resource.image.set)?;
        let slot = self.b.as_constant(resource.image.index)?;
        self.layout.conversions().iter().copied().find(|it| (u32::from(it.hardware_set), it.slot) == (set, slot))
    }

    /// `op`, `s1` and `s2` are what would sample an ordinary image.
    pub fn sample_planes(
        &mut self,
        luma: Resource,
        conversion: Conversion,
        op: Texture,
        s1: &[Value],
        s2: &[Value],
    ) -> Result<[Value; 4]> {
        let is_plain = !op.form.intersects(TextureForm::SHADOW | TextureForm::THREE_D);
        ensure!(is_plain && s1.len() >= 2, "an image with planes is sampled as a plain 2D one");
        let chroma_s1 = self.chroma_place(luma, conversion, s1);
        let mut channels = Values::new();
        for (slot, count) in conversion.planes() {
            let index = self.b.iadd_imm(luma.image.index, slot);
            let plane = Resource { image: Handle { index, ..luma.image }, ..luma };
            let texel = self.texture(plane, op, Width::Full, if slot == 0 { s1 } else { &chroma_s1 }, s2);
            channels.extend(texel.into_iter().take(count));
        }
        Ok(conversion.matrix().map(|row| apply(&mut self.b, row, &channels)))
    }

    /// Chroma that lies on the even luma texels is found half such a texel further on.
    fn chroma_place(&mut self, luma: Resource, conversion: Conversion, s1: &[Value]) -> Values {
        let mut place = Values::from_slice(s1);
        for axis in (0..2).filter(|&axis| conversion.cosited[axis]) {
            let texels = self.texture_size(luma, Value::ZERO).get(axis).copied().unwrap_or(Value::ONE);
            let size = self.b.convert(texels, Number::Unsigned, Number::Float, Width::Full, Rounding::Zero);
            place[axis] = ir!(self.b, fadd(place[axis], scale(rcp(size), 0.5)));
        }
        place
    }
}

/// One row of the conversion's matrix.
fn apply(b: &mut Emitter, [factors @ .., term]: [f32; 4], channels: &[Value]) -> Value {
    let mut sum = b.float(Width::Full, term);
    for (&channel, factor) in channels.iter().zip(factors).filter(|&(_, factor)| factor != 0.0) {
        sum = ir!(b, fmad(channel, like(channel, factor), sum));
    }
    sum
}
