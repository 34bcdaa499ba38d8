//! Chooses the texture samples that the hardware makes before a fragment shader starts.
//!
//! Such a sample must be a plain 2D one with constant descriptors, at two consecutive varyings. The hardware
//! interpolates all with the pair of barycentrics that it puts in r0.x.

use super::Selector;
use crate::back::mir::Ref;
use crate::ir::{Block, Input, Op, TextureKind, Value, Width};
use crate::shader::Varying;
use neep_hw::stage::{Barycentric, Location, Prefetch};

pub struct PrefetchPort {
    pub value: Value,
    pub prefetch: Prefetch,
    pub barycentric: Barycentric,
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
        let mut ports = values.filter_map(|value| self.as_prefetch(value)).peekable();
        let barycentric = ports.peek().map(|first| first.barycentric);
        let alike = ports.filter(|port| Some(port.barycentric) == barycentric);
        alike.take(self.task.gpu.limits.prefetches as usize).collect()
    }

    /// Its register and its mask are not known yet.
    fn as_prefetch(&self, value: Value) -> Option<PrefetchPort> {
        let inst = &self.function[value];
        let Op::Texture(texture) = inst.op else { return None };
        let &[texture_index, sampler_index, s, t] = self.function.args(value) else { return None };
        if texture.kind != TextureKind::Sample {
            return None;
        }
        let (location, barycentric) = self.coordinate_source(s)?;
        if self.coordinate_source(t)? != (location + 1, barycentric) {
            return None;
        }
        let constant_index = |index: Value| u16::try_from(self.function.constant(index)?).ok();
        let prefetch = Prefetch {
            location,
            sets: Some([texture.texture_set, texture.sampler_set]),
            texture: constant_index(texture_index)?,
            sampler: constant_index(sampler_index)?,
            register: 0,
            mask: 0,
            half: inst.width == Width::Half,
        };
        Some(PrefetchPort { value, prefetch, barycentric, part: None })
    }

    /// Where a coordinate that is a varying lies, and what it is interpolated with, if that is at the pixel's centre.
    fn coordinate_source(&self, coordinate: Value) -> Option<(Location, Barycentric)> {
        let inst = &self.function[coordinate];
        let Op::Interpolate(varying @ (Varying::Generic(_) | Varying::PointCoord(_))) = inst.op else { return None };
        let weights = [0, 1].map(|axis| self.function[inst.arg(axis)].op);
        let is_used = |&kind: &Barycentric| weights == [0, 1].map(|axis| Op::Input(Input::Barycentric(kind, axis)));
        let barycentric = [Barycentric::PerspectivePixel, Barycentric::LinearPixel].into_iter().find(is_used)?;
        Some((self.location(varying), barycentric))
    }
}
