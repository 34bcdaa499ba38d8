//! The 2D engine: clears, copies, scaled blits and resolves.

use crate::texel::{Color, Texels, mix};
use crate::{Fault, Memory};
use neep_hw::blit::{Blit, BlitSource, Resolve};
use neep_hw::descriptor::Filter;
use neep_hw::format::{Format, Numeric};

/// The bit at which `Z24UnormS8Uint` keeps its stencil.
const STENCIL_SHIFT: u32 = 24;

/// Runs one operation of the 2D engine.
pub fn blit(memory: &Memory, blit: &Blit) -> Result<(), Fault> {
    let target = Target::new(memory, blit)?;
    let codec = target.texels.codec;
    if target.count.contains(&0) {
        return Ok(());
    }
    if target.texels.block.is_some() && !matches!(blit.source, BlitSource::Copy { .. }) {
        return Err(Fault::new("blit", "a compressed surface can only be copied to"));
    }
    match blit.source {
        BlitSource::Solid(value) => {
            let stencil = if codec.format == Format::Z24UnormS8Uint { value[1] << STENCIL_SHIFT } else { 0 };
            target.fill(codec.pack(value.map(f32::from_bits)) | u128::from(stencil))
        }
        BlitSource::Copy { surface, origin } => target.copy(&Texels::whole(memory, &surface)?, origin),
        BlitSource::Scaled { surface, start, end, filter, opaque } => {
            let source = Texels::whole(memory, &surface)?;
            let step = [0, 1, 2].map(|axis| f64::from(end[axis] - start[axis]) / f64::from(blit.region.extent[axis]));
            // Equal encodings move their bits, which keeps the stencil of a packed format.
            let exact = filter == Filter::Nearest && surface.encoding == blit.target.encoding;
            target.scale(&source, &Scaling { start: start.map(f64::from), step, filter, exact, opaque });
            Ok(())
        }
        BlitSource::Resolved { surface, origin, mode } => {
            target.resolve(&Texels::whole(memory, &surface)?, origin, mode);
            Ok(())
        }
    }
}

/// How a scaled blit reads its source.
struct Scaling {
    /// The place in the source of the corner of the target's region.
    start: [f64; 3],
    /// How far one texel of the target moves in the source. It is negative along a mirrored axis.
    step: [f64; 3],
    filter: Filter,
    /// Bits are moved without conversion.
    exact: bool,
    /// Alpha reads as 1.
    opaque: bool,
}

/// The elements that an operation writes: texels, or the blocks of a compressed surface.
struct Target<'a> {
    texels: Texels<'a>,
    origin: [u32; 3],
    count: [u32; 3],
    /// The bits of an element that change, unless all do.
    mask: Option<u128>,
}

/// The elements that `texels` texels take along each axis.
fn elements(surface: &Texels, texels: [u32; 3]) -> [u32; 3] {
    let [width, height] = surface.block.unwrap_or([1, 1]);
    [texels[0].div_ceil(width), texels[1].div_ceil(height), texels[2]]
}

/// The part of `count` elements from `origin` that lies in the surface.
fn fitting(surface: &Texels, origin: [u32; 3], count: [u32; 3]) -> [u32; 3] {
    let limit = elements(surface, surface.extent);
    [0, 1, 2].map(|axis| count[axis].min(limit[axis].saturating_sub(origin[axis])))
}

/// The y and z of each row of a box.
fn rows(count: [u32; 3]) -> impl Iterator<Item = (u32, u32)> {
    (0..count[2]).flat_map(move |z| (0..count[1]).map(move |y| (y, z)))
}

fn moved(origin: [u32; 3], by: [u32; 3]) -> [u32; 3] {
    [0, 1, 2].map(|axis| origin[axis] + by[axis])
}

impl<'a> Target<'a> {
    fn new(memory: &'a Memory, blit: &Blit) -> Result<Target<'a>, Fault> {
        let texels = Texels::whole(memory, &blit.target)?;
        let origin = elements(&texels, blit.region.origin);
        let count = fitting(&texels, origin, elements(&texels, blit.region.extent));
        let written: [u8; 16] = std::array::from_fn(|byte| if blit.bytes >> byte & 1 != 0 { 0xff } else { 0 });
        let mask = written[..texels.codec.bytes].contains(&0).then_some(u128::from_le_bytes(written));
        Ok(Target { texels, origin, count, mask })
    }

    /// Where an element starts, given its place in the region.
    #[inline(always)]
    fn offset(&self, relative: [u32; 3], sample: u32) -> usize {
        self.texels.offset(moved(self.origin, relative), sample)
    }

    /// Sets each sample to the bits that `value` gives for its place in the region.
    fn write_each(&self, value: impl Fn([u32; 3], u32) -> u128) {
        for (y, z) in rows(self.count) {
            for x in 0..self.count[0] {
                for sample in 0..self.texels.samples {
                    let offset = self.offset([x, y, z], sample);
                    let bits = value([x, y, z], sample);
                    match self.mask {
                        Some(mask) => self.texels.store_masked(offset, bits, mask),
                        None => self.texels.store(offset, bits),
                    }
                }
            }
        }
    }

    fn fill(&self, bits: u128) -> Result<(), Fault> {
        if self.mask.is_some() || !self.texels.has_rows() {
            self.write_each(|_, _| bits);
            return Ok(());
        }
        let element = &bits.to_le_bytes()[..self.texels.codec.bytes];
        let row = element.repeat((self.count[0] * self.texels.samples) as usize);
        for (y, z) in rows(self.count) {
            self.texels.span.write(self.offset([0, y, z], 0), &row)?;
        }
        Ok(())
    }

    fn scale(&self, source: &Texels, scaling: &Scaling) {
        let Scaling { start, step, filter, exact, opaque } = *scaling;
        let codec = self.texels.codec;
        let is_linear = filter == Filter::Linear && !codec.is_integer();
        self.write_each(|relative, sample| {
            let centre = [0, 1, 2].map(|axis| start[axis] + (f64::from(relative[axis]) + 0.5) * step[axis]);
            let sample = sample.min(source.samples - 1);
            let nearest = || clamped(source, centre.map(f64::floor));
            if exact {
                return source.load(source.offset(nearest(), sample));
            }
            let [red, green, blue, alpha] =
                if is_linear { filtered(source, centre) } else { source.color(nearest(), sample) };
            codec.pack([red, green, blue, if opaque { 1.0 } else { alpha }])
        });
    }

    fn resolve(&self, source: &Texels, origin: [u32; 3], mode: Resolve) {
        let codec = self.texels.codec;
        let has_stencil = codec.format == Format::Z24UnormS8Uint;
        self.write_each(|relative, _| {
            let texel = clamped(source, moved(origin, relative).map(f64::from));
            let stencil = if has_stencil { resolved_stencil(source, texel, mode) } else { 0 };
            codec.pack(resolved(source, texel, mode)) | stencil << STENCIL_SHIFT
        });
    }

    fn copy(self, source: &Texels, origin: [u32; 3]) -> Result<(), Fault> {
        let origin = elements(source, origin);
        let target = Target { count: fitting(source, origin, self.count), ..self };
        let from = source.codec;
        let to = target.texels.codec;
        let bits = |relative, sample| source.load(source.offset(moved(origin, relative), sample));
        if source.samples != target.texels.samples {
            return Err(Fault::new("blit", "a copy changes the count of samples"));
        }
        match (from.format, to.format) {
            // A byte that is copied from or to the packed format is its stencil.
            (Format::Z24UnormS8Uint, _) if to.bytes == 1 => {
                target.write_each(|at, sample| bits(at, sample) >> STENCIL_SHIFT)
            }
            (_, Format::Z24UnormS8Uint) if from.bytes == 1 => {
                target.write_each(|at, sample| bits(at, sample) << STENCIL_SHIFT)
            }
            _ if from.bytes != to.bytes => return Err(Fault::new("blit", "a copy changes the size of an element")),
            _ if target.mask.is_some() || !source.has_rows() || !target.texels.has_rows() => target.write_each(bits),
            _ => {
                let mut row = vec![0; (target.count[0] * source.samples) as usize * from.bytes];
                for (y, z) in rows(target.count) {
                    source.span.read(source.offset(moved(origin, [0, y, z]), 0), &mut row)?;
                    target.texels.span.write(target.offset([0, y, z], 0), &row)?;
                }
            }
        }
        Ok(())
    }
}

/// The nearest texel that the surface has. The conversion takes a negative index to 0.
fn clamped(source: &Texels, texel: [f64; 3]) -> [u32; 3] {
    [0, 1, 2].map(|axis| (texel[axis] as u32).min(source.extent[axis].saturating_sub(1)))
}

/// The linear filter, clamped to the edges.
fn filtered(source: &Texels, place: [f64; 3]) -> Color {
    let low = place.map(|value| (value - 0.5).floor());
    let [across, down, deep] = [0, 1, 2].map(|axis| (place[axis] - 0.5 - low[axis]) as f32);
    let at = |x: f64, y: f64, z: f64| source.color(clamped(source, [low[0] + x, low[1] + y, low[2] + z]), 0);
    let row = |y: f64, z: f64| mix(at(0.0, y, z), at(1.0, y, z), across);
    let slice = |z: f64| mix(row(0.0, z), row(1.0, z), down);
    if deep > 0.0 { mix(slice(0.0), slice(1.0), deep) } else { slice(0.0) }
}

fn resolved(source: &Texels, texel: [u32; 3], mode: Resolve) -> Color {
    let less = |a: f32, b: f32| match source.codec.numeric {
        Numeric::Uint => a.to_bits() < b.to_bits(),
        Numeric::Sint => a.to_bits().cast_signed() < b.to_bits().cast_signed(),
        _ => a < b,
    };
    let fold = |combine: &dyn Fn(f32, f32) -> f32| {
        let mut combined = source.color(texel, 0);
        for sample in 1..source.samples {
            let next = source.color(texel, sample);
            combined = std::array::from_fn(|channel| combine(combined[channel], next[channel]));
        }
        combined
    };
    match mode {
        Resolve::Average if !source.codec.is_integer() => fold(&|a, b| a + b).map(|sum| sum / source.samples as f32),
        Resolve::Min => fold(&|a, b| if less(b, a) { b } else { a }),
        Resolve::Max => fold(&|a, b| if less(a, b) { b } else { a }),
        _ => source.color(texel, 0),
    }
}

fn resolved_stencil(source: &Texels, texel: [u32; 3], mode: Resolve) -> u128 {
    let mut stencils = (0..source.samples).map(|sample| source.load(source.offset(texel, sample)) >> STENCIL_SHIFT);
    let stencil = match mode {
        Resolve::Min => stencils.min(),
        Resolve::Max => stencils.max(),
        _ => stencils.next(),
    };
    stencil.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AddressSpace, Allocation};
    use neep_hw::blit::{ALL_BYTES, Region, STENCIL_BYTES};
    use neep_hw::image::{Surface, Tiling};

    fn row(space: &AddressSpace, format: Format, samples: u32, bytes: &[u8]) -> (Allocation, Surface) {
        let block = space.allocate(bytes.len() as u64).unwrap();
        block.span().write(0, bytes).unwrap();
        let extent = [bytes.len() as u32 / format.bytes() / samples, 1, 1];
        let surface = Surface {
            address: block.address(),
            encoding: format.into(),
            extent,
            samples,
            pitch: 64,
            layer_stride: 0,
            tiling: Tiling::Linear,
        };
        (block, surface)
    }

    fn run(space: &AddressSpace, source: BlitSource, format: Format, bytes: u16) -> [u8; 4] {
        let (block, target) = row(space, format, 1, &[9; 4]);
        let region = Region { origin: [0; 3], extent: target.extent };
        blit(&space.view(), &Blit { source, target, region, bytes }).unwrap();
        block.span().load::<u32>(0).unwrap().to_le_bytes()
    }

    #[test]
    fn scales_mirrors_and_resolves() {
        let space = AddressSpace::new();
        let (_block, surface) = row(&space, Format::R8Unorm, 1, &[0, 200]);
        let mirrored =
            BlitSource::Scaled { surface, start: [2, 0, 0], end: [0, 1, 1], filter: Filter::Linear, opaque: false };
        assert_eq!(run(&space, mirrored, Format::R8Unorm, ALL_BYTES), [200, 150, 50, 0]);

        let (_block, surface) = row(&space, Format::R8Unorm, 2, &[0, 200, 7, 7, 30, 10, 255, 253]);
        let resolve =
            |mode| run(&space, BlitSource::Resolved { surface, origin: [0; 3], mode }, Format::R8Unorm, ALL_BYTES);
        assert_eq!([resolve(Resolve::Average), resolve(Resolve::Min)], [[100, 7, 20, 254], [0, 7, 10, 253]]);
    }

    #[test]
    fn stencil_is_written_without_its_depth() {
        let space = AddressSpace::new();
        let clear = BlitSource::Solid([1f32.to_bits(), 0x42, 0, 0]);
        assert_eq!(run(&space, clear, Format::Z24UnormS8Uint, ALL_BYTES), [255, 255, 255, 0x42]);
        assert_eq!(run(&space, clear, Format::Z24UnormS8Uint, STENCIL_BYTES), [9, 9, 9, 0x42]);
        let (_block, surface) = row(&space, Format::R8Uint, 1, &[7]);
        let copy = BlitSource::Copy { surface, origin: [0; 3] };
        assert_eq!(run(&space, copy, Format::Z24UnormS8Uint, STENCIL_BYTES), [9, 9, 9, 7]);
    }
}
