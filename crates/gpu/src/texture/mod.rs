//! The texture unit: cat5 instructions, and typed access to storage images.

mod batch;
mod cube;
mod filter;
mod level_filter;
mod lod;
mod sampler;
mod storage;
mod view;

#[cfg(test)]
mod tests;

pub use storage::StorageImage;
pub use view::Unit;

use crate::Fault;
use crate::mask::lanes_of;
use crate::simd::{Buffer, Row};
use crate::texel::Color;
use filter::Lookup;
use lod::{Footprint, Gradients};
use neep_hw::descriptor::TextureKind;
use neep_hw::format::Numeric;
use sampler::Sampler;
use view::View;

/// The four components of a result, for every lane of a wave.
pub type Results = [Buffer; 4];

/// `getlod` gives its levels in units of one over this.
const LOD_STEPS: f32 = 256.0;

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
    /// s2 ends with the least level of detail.
    pub clamp: bool,
    /// s1. An implicit level of detail reads all four lanes of a quad, active or not.
    pub first: &'a [&'a Row],
    /// s2.
    pub second: &'a [&'a Row],
    /// The components of the result that are wanted. The others may be left as they are.
    pub mask: u8,
    pub lanes: u128,
    /// The results of other lanes must be kept, since they have had other descriptors.
    pub is_part: bool,
}

impl Request<'_> {
    /// The registers in s1 and in s2.
    #[cfg(test)]
    pub fn operand_counts(&self) -> (usize, usize) {
        let coordinates = self.layer_row() + usize::from(self.array);
        let options = self.offset_count() + usize::from(self.clamp);
        match self.op {
            Op::Sample | Op::Fetch | Op::Gather(_) => (coordinates, options),
            Op::SampleBias | Op::SampleLod | Op::FetchLod => (coordinates, options + 1),
            Op::SampleGradients => (self.gradient_row() + 2 * self.axes(), options),
            Op::FetchSample => (coordinates + 1, options),
            Op::Lod => (self.axes(), 0),
            Op::Size => (1, 0),
            Op::BufferSize | Op::Info => (0, 0),
        }
    }

    /// The registers of the texel offset, which start s2.
    pub(crate) fn offset_count(&self) -> usize {
        if self.offset { self.axes() } else { 0 }
    }

    fn compares(&self) -> bool {
        self.shadow && !matches!(self.op, Op::Fetch | Op::FetchLod | Op::FetchSample)
    }

    #[inline(always)]
    fn axes(&self) -> usize {
        2 + usize::from(self.three_d)
    }

    /// s1 has the coordinates, the reference of a comparison, the layer, and then gradients or a sample.
    fn layer_row(&self) -> usize {
        self.axes() + usize::from(self.shadow)
    }

    /// What comes before the gradients is padded to four registers.
    fn gradient_row(&self) -> usize {
        (self.layer_row() + usize::from(self.array)).max(4)
    }

    #[inline(always)]
    fn float(&self, row: usize, lane: usize) -> f32 {
        f32::from_bits(self.first[row][lane])
    }

    /// Two or three consecutive registers.
    #[inline(always)]
    fn vector(&self, rows: &[&Row], lane: usize) -> [u32; 3] {
        [rows[0][lane], rows[1][lane], if self.three_d { rows[2][lane] } else { 0 }]
    }

    #[inline(always)]
    fn coordinate(&self, lane: usize) -> [f32; 3] {
        let [x, y, z] = self.vector(self.first, lane);
        [f32::from_bits(x), f32::from_bits(y), f32::from_bits(z)]
    }

    #[inline(always)]
    fn offsets(&self, lane: usize) -> [i32; 3] {
        if self.offset { self.vector(self.second, lane).map(u32::cast_signed) } else { [0; 3] }
    }

    /// The level or the bias, which follows the offset.
    #[inline(always)]
    fn level_operand(&self, lane: usize) -> u32 {
        self.second[self.offset_count()][lane]
    }

    #[inline(always)]
    fn least_lod(&self, lane: usize) -> f32 {
        self.second.last().filter(|_| self.clamp).map_or(0.0, |row| f32::from_bits(row[lane]))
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
    #[inline(always)]
    fn quad_gradients(&self, lane: usize) -> Gradients {
        let first_lane = lane & !3;
        let origin = self.coordinate(first_lane);
        let right = self.coordinate(first_lane + 1);
        let below = self.coordinate(first_lane + 2);
        let from_origin = |[x, y, z]: [f32; 3]| [x - origin[0], y - origin[1], z - origin[2]];
        [from_origin(right), from_origin(below)]
    }

    fn given_gradients(&self, lane: usize) -> Gradients {
        [0, self.axes()].map(|row| self.vector(&self.first[self.gradient_row() + row..], lane).map(f32::from_bits))
    }

    /// Sets the result of each active lane.
    #[inline(always)]
    fn answer(&self, out: &mut Results, mut result: impl FnMut(usize) -> [u32; 4]) {
        for lane in lanes_of(self.lanes) {
            let values = result(lane);
            for component in 0..4 {
                out[component][lane] = values[component];
            }
        }
    }
}

/// Runs `request` with the descriptors at `texture` and `sampler`. A null descriptor gives zeros. It tells whether the
/// results are known to have no denormal, as normalised texels that nothing has blended have none.
pub fn execute(unit: &Unit, texture: u64, sampler: u64, request: &Request, out: &mut Results) -> Result<bool, Fault> {
    let Some(view) = View::load(unit, texture)? else {
        request.answer(out, |_| [0; 4]);
        return Ok(true);
    };
    let descriptor = &view.descriptor;
    let is_normalised = view.codec().numeric == Numeric::Unorm;
    match request.op {
        Op::Size => request.answer(out, |lane| view.size(request.first[0][lane])),
        Op::BufferSize => request.answer(out, |_| [descriptor.extent[0], 0, 0, 0]),
        Op::Info => request.answer(out, |_| [0, 0, descriptor.levels, descriptor.samples]),
        Op::Fetch | Op::FetchLod | Op::FetchSample => {
            let rest = Request { lanes: batch::fetch(&view, request, out), ..*request };
            rest.answer(out, |lane| view.swizzle(fetch(&view, request, lane)).map(f32::to_bits));
            return Ok(is_normalised);
        }
        _ => {
            let needs_three_d = matches!(descriptor.kind, TextureKind::Cube | TextureKind::D3);
            if descriptor.kind == TextureKind::Buffer || request.three_d != needs_three_d {
                let message = format!("the instruction's coordinates do not suit a {:?} texture", descriptor.kind);
                return Err(Fault::new("descriptor", message));
            }
            let sampler = Sampler::load(unit, sampler, &view)?;
            let lanes = match request.op {
                Op::Lod => request.lanes,
                Op::Gather(component) => batch::gather(&sampler, request, component.into(), out),
                _ => batch::sample(&sampler, request, out),
            };
            if lanes != 0 {
                sample(&sampler, &Request { lanes, ..*request }, out);
            }
            return Ok(is_normalised && request.op != Op::Lod && sampler.takes_single_texels());
        }
    }
    Ok(false)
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
        Op::FetchSample => {
            let sample_row = request.layer_row() + usize::from(request.array);
            view.fetch(texel, 0, request.first[sample_row][lane])
        }
        _ => view.fetch(texel, 0, 0),
    }
}

/// The footprints that follow from the derivatives of the coordinate, for lanes in order.
struct ImplicitFootprints<'a> {
    sampler: &'a Sampler<'a>,
    request: &'a Request<'a>,
    /// Lanes that differ only in these bits have the same footprint.
    shared_bits: usize,
    /// The last lane that `footprint` holds for.
    valid_to: Option<usize>,
    footprint: Footprint,
}

impl<'a> ImplicitFootprints<'a> {
    fn new(sampler: &'a Sampler<'a>, request: &'a Request<'a>) -> Self {
        // The lanes of a quad share a footprint, except on a cube, where each may face another way.
        let shared_bits = if sampler.view.descriptor.kind == TextureKind::Cube { 0 } else { 3 };
        ImplicitFootprints { sampler, request, shared_bits, valid_to: None, footprint: Footprint::at(0.0) }
    }

    #[inline]
    fn of(&mut self, lane: usize) -> Footprint {
        let valid_to = Some(lane | self.shared_bits);
        if self.valid_to != valid_to {
            self.valid_to = valid_to;
            self.footprint = self.sampler.footprint(self.request.coordinate(lane), self.request.quad_gradients(lane));
        }
        self.footprint
    }
}

/// All that goes through a sampler, lane by lane.
fn sample(sampler: &Sampler, request: &Request, out: &mut Results) {
    let level_operand = |lane: usize| f32::from_bits(request.level_operand(lane));
    let mut implicit = ImplicitFootprints::new(sampler, request);
    match request.op {
        Op::Gather(component) => {
            request.answer(out, |lane| sampler.gather(&request.lookup(lane), component.into()).map(f32::to_bits));
        }
        Op::Lod => request.answer(out, |lane| {
            let to_fixed_point = |value: f32| (value * LOD_STEPS).round() as i32 as u32;
            let [level, lod] = sampler.query(&implicit.of(lane)).map(to_fixed_point);
            [level, lod, 0, 0]
        }),
        op => request.answer(out, |lane| {
            let footprint = match op {
                Op::SampleLod => Footprint::at(level_operand(lane)),
                Op::SampleGradients => sampler.footprint(request.coordinate(lane), request.given_gradients(lane)),
                Op::SampleBias => implicit.of(lane).biased(level_operand(lane)),
                _ => implicit.of(lane),
            };
            sampler.sample(&request.lookup(lane), &footprint.at_least(request.least_lod(lane))).map(f32::to_bits)
        }),
    }
}
