//! The texture unit: cat5 instructions, and typed access to storage images.

mod batch;
mod cube;
mod filter;
mod lod;
mod storage;
mod view;

#[cfg(test)]
mod tests;

pub use storage::StorageImage;

use crate::texel::Color;
use crate::{Fault, Memory};
use filter::{Lookup, Sampler};
use lod::{Footprint, Gradients};
use neep_hw::descriptor::TextureKind;
use view::View;

/// The four components of a result, for every lane of a wave.
pub type Results = [[u32; 128]; 4];

/// What a cat5 instruction asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `sam`.
    Sample,
    /// `samb`.
    SampleBias,
    /// `saml`.
    SampleLod,
    /// `samgq`.
    SampleGradients,
    /// `isam`.
    Fetch,
    /// `isaml`.
    FetchLod,
    /// `isamm`.
    FetchSample,
    /// `gather4r` to `gather4a`.
    Gather(u8),
    /// `getsize`.
    Size,
    /// `getbuf`.
    BufferSize,
    /// `getinfo`.
    Info,
    /// `getlod`.
    Lod,
}

/// One cat5 instruction, for lanes that share their descriptors. Each row is one register, widened to 32 bits.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub op: Op,
    pub three_d: bool,
    pub array: bool,
    pub shadow: bool,
    pub offset: bool,
    /// s1. An implicit level of detail reads all four lanes of a quad, active or not.
    pub first: &'a [&'a [u32]],
    /// s2.
    pub second: &'a [&'a [u32]],
    pub lanes: u128,
}

impl Request<'_> {
    /// The registers in s1 and in s2.
    pub fn operand_counts(&self) -> (usize, usize) {
        let coordinates = self.layer_row() + usize::from(self.array);
        let offsets = if self.offset { self.axes() } else { 0 };
        match self.op {
            Op::Sample | Op::Fetch | Op::Gather(_) => (coordinates, offsets),
            Op::SampleBias | Op::SampleLod | Op::FetchLod => (coordinates, offsets + 1),
            Op::SampleGradients => (self.gradient_row() + 2 * self.axes(), offsets),
            Op::FetchSample => (coordinates + 1, offsets),
            Op::Lod => (self.axes(), 0),
            Op::Size => (1, 0),
            Op::BufferSize | Op::Info => (0, 0),
        }
    }

    fn axes(&self) -> usize {
        2 + usize::from(self.three_d)
    }

    fn layer_row(&self) -> usize {
        self.axes() + usize::from(self.shadow)
    }

    fn gradient_row(&self) -> usize {
        (self.layer_row() + usize::from(self.array)).max(4)
    }

    fn active(&self) -> impl Iterator<Item = usize> {
        let mut left = self.lanes;
        std::iter::from_fn(move || {
            let lane = (left != 0).then(|| left.trailing_zeros() as usize);
            left &= left.wrapping_sub(1);
            lane
        })
    }

    #[inline(always)]
    fn float(&self, row: usize, lane: usize) -> f32 {
        f32::from_bits(self.first[row][lane])
    }

    /// Two or three consecutive registers.
    #[inline(always)]
    fn vector(&self, rows: &[&[u32]], lane: usize) -> [u32; 3] {
        [rows[0][lane], rows[1][lane], if self.three_d { rows[2][lane] } else { 0 }]
    }

    #[inline(always)]
    fn coordinate(&self, lane: usize) -> [f32; 3] {
        self.vector(self.first, lane).map(f32::from_bits)
    }

    #[inline(always)]
    fn offsets(&self, lane: usize) -> [i32; 3] {
        if self.offset { self.vector(self.second, lane).map(u32::cast_signed) } else { [0; 3] }
    }

    /// The level or the bias, which ends s2.
    #[inline(always)]
    fn level_operand(&self, lane: usize) -> u32 {
        self.second[if self.offset { self.axes() } else { 0 }][lane]
    }

    #[inline(always)]
    fn lookup(&self, lane: usize) -> Lookup {
        Lookup {
            coordinate: self.coordinate(lane),
            layer: if self.array { self.float(self.layer_row(), lane) as u32 } else { 0 },
            reference: self.shadow.then(|| self.float(self.axes(), lane)),
            offset: self.offsets(lane),
        }
    }

    /// The coarse derivatives of the coordinate in the quad of `lane`.
    #[inline]
    fn quad_gradients(&self, lane: usize) -> Gradients {
        let origin = self.coordinate(lane & !3);
        [1, 2].map(|step| {
            let next = self.coordinate((lane & !3) + step);
            std::array::from_fn(|axis| next[axis] - origin[axis])
        })
    }

    fn given_gradients(&self, lane: usize) -> Gradients {
        [0, self.axes()].map(|row| self.vector(&self.first[self.gradient_row() + row..], lane).map(f32::from_bits))
    }

    /// Sets the result of each active lane.
    #[inline(always)]
    fn answer(&self, out: &mut Results, mut result: impl FnMut(usize) -> [u32; 4]) {
        for lane in self.active() {
            let values = result(lane);
            for component in 0..4 {
                out[component][lane] = values[component];
            }
        }
    }
}

/// Runs `request` with the descriptors at `texture` and `sampler`. A null descriptor gives zeros.
pub fn execute(
    memory: &Memory,
    texture: u64,
    sampler: u64,
    border_colors: u64,
    request: &Request,
    out: &mut Results,
) -> Result<(), Fault> {
    let Some(view) = View::load(memory, texture)? else {
        request.answer(out, |_| [0; 4]);
        return Ok(());
    };
    let descriptor = &view.descriptor;
    match request.op {
        Op::Size => request.answer(out, |lane| view.size(request.first[0][lane])),
        Op::BufferSize => request.answer(out, |_| [descriptor.extent[0], 0, 0, 0]),
        Op::Info => request.answer(out, |_| [0, 0, descriptor.levels, descriptor.samples]),
        Op::Fetch | Op::FetchLod | Op::FetchSample => {
            request.answer(out, |lane| view.swizzle(fetch(&view, request, lane)).map(f32::to_bits));
        }
        _ => {
            let directed = matches!(descriptor.kind, TextureKind::Cube | TextureKind::D3);
            if descriptor.kind == TextureKind::Buffer || request.three_d != directed {
                let message = format!("the instruction's coordinates do not suit a {:?} texture", descriptor.kind);
                return Err(Fault::new("descriptor", message));
            }
            sample(&Sampler::load(memory, sampler, border_colors, &view)?, request, out);
        }
    }
    Ok(())
}

fn fetch(view: &View, request: &Request, lane: usize) -> Color {
    let mut texel = request.vector(request.first, lane);
    if request.array {
        texel[2] = request.first[request.layer_row()][lane];
    }
    let offsets = request.offsets(lane);
    let texel = std::array::from_fn(|axis| texel[axis].wrapping_add_signed(offsets[axis]));
    match request.op {
        Op::FetchLod => view.fetch(texel, request.level_operand(lane), 0),
        Op::FetchSample => view.fetch(texel, 0, request.first[request.operand_counts().0 - 1][lane]),
        _ => view.fetch(texel, 0, 0),
    }
}

fn sample(sampler: &Sampler, request: &Request, out: &mut Results) {
    let filtered =
        |lane: usize, footprint: &Footprint| sampler.sample(&request.lookup(lane), footprint).map(f32::to_bits);
    let level_operand = |lane: usize| f32::from_bits(request.level_operand(lane));
    // The lanes of a quad share a footprint, except on a cube, where each may face another way.
    let shared_bits = if sampler.view.descriptor.kind == TextureKind::Cube { 0 } else { 3 };
    let mut last = (usize::MAX, Footprint::at(0.0));
    let mut implicit = |lane: usize| {
        if last.0 != lane | shared_bits {
            last = (lane | shared_bits, sampler.footprint(request.coordinate(lane), request.quad_gradients(lane)));
        }
        last.1
    };
    let of_quad = |lane: usize| sampler.footprint([0.0; 3], request.quad_gradients(lane));
    match request.op {
        Op::Sample if batch::suits(sampler, request) => batch::sample(sampler, request, true, of_quad, out),
        Op::SampleBias if batch::suits(sampler, request) => {
            batch::sample(sampler, request, false, |lane| of_quad(lane).biased(level_operand(lane)), out);
        }
        Op::SampleLod if batch::suits(sampler, request) => {
            batch::sample(sampler, request, false, |lane| Footprint::at(level_operand(lane)), out);
        }
        Op::Gather(component) => {
            request.answer(out, |lane| sampler.gather(&request.lookup(lane), component.into()).map(f32::to_bits));
        }
        Op::Lod => request.answer(out, |lane| {
            let [level, lod] = sampler.query(&implicit(lane)).map(|value| (value * 256.0).round() as i32 as u32);
            [level, lod, 0, 0]
        }),
        op => request.answer(out, |lane| {
            let footprint = match op {
                Op::SampleLod => Footprint::at(level_operand(lane)),
                Op::SampleGradients => sampler.footprint(request.coordinate(lane), request.given_gradients(lane)),
                Op::SampleBias => implicit(lane).biased(level_operand(lane)),
                _ => implicit(lane),
            };
            filtered(lane, &footprint)
        }),
    }
}
