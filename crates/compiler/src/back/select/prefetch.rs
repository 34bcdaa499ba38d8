//! Chooses the texture samples that the hardware makes before a fragment shader starts.
//!
//! Such a sample must be a plain 2D one with constant descriptors, at two consecutive varyings.

use super::Selector;
use crate::back::mir::Ref;
use crate::ir::{Block, Input, Op, TextureKind, Value, Width};
use crate::shader::Varying;
use neep_hw::stage::{Barycentric, Location, Prefetch};

pub struct PrefetchPort {
    pub value: Value,
    pub prefetch: Prefetch,
    /// One of its results, if any is asked for.
    pub part: Option<Ref>,
}

impl Selector<'_> {
    pub(super) fn choose_prefetches(&self) -> Vec<PrefetchPort> {
        if !self.task.prefetches {
            return Vec::new();
        }
        // A sample in a later block may never be needed.
        let values = self.function[Block::ENTRY].values().filter(|&value| self.task.liveness.is_live(value));
        let ports =
            values.filter_map(|value| Some(PrefetchPort { value, prefetch: self.as_prefetch(value)?, part: None }));
        ports.take(self.task.gpu.limits.prefetches as usize).collect()
    }

    /// Its register and its mask are not known yet.
    fn as_prefetch(&self, value: Value) -> Option<Prefetch> {
        let inst = &self.function[value];
        let Op::Texture(texture) = inst.op else { return None };
        let &[texture_index, sampler_index, s, t] = self.function.args(value) else { return None };
        if texture.kind != TextureKind::Sample {
            return None;
        }
        let location = self.coordinate_location(s)?;
        if self.coordinate_location(t)? != location + 1 {
            return None;
        }
        let constant_index = |index: Value| u16::try_from(self.function.constant(index)?).ok();
        Some(Prefetch {
            location,
            sets: Some([texture.texture_set, texture.sampler_set]),
            texture: constant_index(texture_index)?,
            sampler: constant_index(sampler_index)?,
            register: 0,
            mask: 0,
            half: inst.width == Width::Half,
        })
    }

    /// The location of a coordinate that is a varying, interpolated with perspective at the pixel's centre.
    fn coordinate_location(&self, coordinate: Value) -> Option<Location> {
        let inst = &self.function[coordinate];
        let Op::Interpolate(varying @ (Varying::Generic(_) | Varying::PointCoord(_))) = inst.op else { return None };
        let is_at_pixel = |axis: u8| {
            let weight = inst.arg(axis.into());
            self.function[weight].op == Op::Input(Input::Barycentric(Barycentric::PerspectivePixel, axis))
        };
        (is_at_pixel(0) && is_at_pixel(1)).then(|| self.location(varying))
    }
}
