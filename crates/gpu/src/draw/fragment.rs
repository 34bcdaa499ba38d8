//! Packs quads into waves, runs the fragment shader on them, and takes its outputs to the attachments.

use super::depth::Exports;
use super::raster::{Coverage, EACH_PIXEL, Quad, Rasterizer, Tally};
use super::stage::{preload, wrong_stop};
use super::varyings::{Storage, WaveVaryings};
use crate::texel::{Color, saturate};
use crate::{Fault, Launch, Stop, Surroundings, Varyings, Wave};
use half::f16;
use neep_hw::format::Numeric;
use neep_hw::stage::{Barycentric, ColorSource, FragmentInterface, RegisterNumber};

const MAX_LANES: usize = 128;
/// The centre of a pixel, in sixteenths.
const CENTRE: [u8; 2] = [8, 8];

type Row = [u32; MAX_LANES];

pub struct FragmentStage<'a> {
    pub launch: Launch<'a>,
    pub interface: &'a FragmentInterface,
    pub wave_size: usize,
}

/// One thread's quads, on their way from the rasteriser.
pub struct Fragments<'a> {
    rasterizer: &'a Rasterizer<'a>,
    storage: &'a Storage<'a>,
    wave: &'a mut Wave,
    /// The tests come before the shader, because it asks for that or cannot tell.
    early_tests: bool,
    /// The quads of the next wave, which may belong to several primitives.
    quads: Vec<Quad<'a>>,
    /// For each of them, what the rasteriser covered, and the sample that it is shaded for.
    inputs: Vec<(Coverage, u8)>,
    tally: Tally,
}

/// A bit for each pixel that has a sample in `coverage`.
#[inline(always)]
fn pixels(coverage: Coverage) -> u8 {
    let any = (coverage | coverage >> 1 | coverage >> 2 | coverage >> 3) & EACH_PIXEL;
    (any | any >> 3 | any >> 6 | any >> 9) as u8 & 0xf
}

impl<'a> Fragments<'a> {
    pub fn new(rasterizer: &'a Rasterizer<'a>, storage: &'a Storage<'a>, wave: &'a mut Wave) -> Fragments<'a> {
        let early_tests = rasterizer.shader.is_none_or(|FragmentStage { interface, .. }| {
            let exports = interface.depth.or(interface.stencil_reference).or(interface.sample_mask_out).is_some();
            let drops = interface.has_kill || rasterizer.state.multisample.alpha_to_coverage;
            interface.early_tests || !(exports || drops || interface.writes_memory)
        });
        let (quads, inputs) = (Vec::with_capacity(MAX_LANES / 4), Vec::with_capacity(MAX_LANES / 4));
        Fragments { rasterizer, storage, wave, early_tests, quads, inputs, tally: Tally::default() }
    }

    #[inline]
    pub fn push(&mut self, mut quad: Quad<'a>) -> Result<(), Fault> {
        let covered = quad.coverage;
        if self.early_tests {
            quad.coverage = self.rasterizer.depth.test(&quad, &Exports::default());
            self.tally.samples_passed += u64::from(quad.coverage.count_ones());
        }
        let Some(shader) = self.rasterizer.shader else {
            return Ok(());
        };
        let per_sample = shader.interface.per_sample;
        for sample in 0..if per_sample { self.rasterizer.positions.len() as u8 } else { 1 } {
            let shaded = if per_sample { EACH_PIXEL << sample } else { !0 };
            if quad.coverage & shaded != 0 {
                self.quads.push(Quad { coverage: quad.coverage & shaded, ..quad });
                self.inputs.push((covered & shaded, sample));
                if 4 * self.quads.len() == shader.wave_size {
                    self.shade(shader)?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Tally, Fault> {
        if let Some(shader) = self.rasterizer.shader.filter(|_| !self.quads.is_empty()) {
            self.shade(shader)?;
        }
        Ok(self.tally)
    }

    fn shade(&mut self, shader: &FragmentStage) -> Result<(), Fault> {
        let live = self.quads.iter().rev().fold(0, |lanes: u128, quad| lanes << 4 | u128::from(pixels(quad.coverage)));
        let active =
            if shader.interface.needs_helpers { super::stage::first_lanes(4 * self.quads.len()) } else { live };
        self.tally.invocations += u64::from(live.count_ones());
        self.wave.start(&shader.launch, active, active & !live);
        self.preload_weights(shader)?;
        self.preload_system_values(shader.interface)?;

        let varyings = WaveVaryings { storage: self.storage, quads: &self.quads };
        let samples = self.rasterizer.positions.len() as u32;
        let stop =
            self.wave.run(&shader.launch, &mut Surroundings { local: &mut [], varyings: Some(&varyings), samples })?;
        if stop != Stop::End {
            return Err(wrong_stop(stop, Stop::End));
        }

        self.drop_samples(shader.interface)?;
        if !self.early_tests {
            self.test_late(shader.interface)?;
        }
        self.write_colors()?;
        self.quads.clear();
        self.inputs.clear();
        Ok(())
    }

    /// The covered samples of a lane's pixel, before any test.
    fn covered(&self, lane: usize) -> u32 {
        u32::from(self.inputs[lane / 4].0 >> (4 * (lane % 4)) & 0xf)
    }

    /// Where in its pixel a lane is shaded.
    #[inline(always)]
    fn shaded_at(&self, lane: usize, per_sample: bool) -> [u8; 2] {
        if per_sample { self.rasterizer.positions[usize::from(self.inputs[lane / 4].1)] } else { CENTRE }
    }

    fn centroid(&self, lane: usize) -> [u8; 2] {
        let (covered, positions) = (self.covered(lane), self.rasterizer.positions);
        let partly = covered != 0 && covered.count_ones() as usize != positions.len();
        if partly { positions[covered.trailing_zeros() as usize] } else { CENTRE }
    }

    /// A pair of values for each lane, from its quad and its place relative to the shape's planes.
    #[inline(always)]
    fn evaluate(&self, within: impl Fn(usize) -> [u8; 2], value: impl Fn(&Quad, [f64; 2]) -> [f64; 2]) -> [Row; 2] {
        let mut rows = [[0; MAX_LANES]; 2];
        for (index, quad) in self.quads.iter().enumerate().take(MAX_LANES / 4) {
            for pixel in 0..4 {
                let lane = 4 * index + pixel;
                [rows[0][lane], rows[1][lane]] =
                    value(quad, quad.place(pixel, within(lane))).map(|value| (value as f32).to_bits());
            }
        }
        rows
    }

    fn weights(&self, kind: Barycentric, per_sample: bool) -> [Row; 2] {
        use Barycentric::*;
        let linear = matches!(kind, LinearPixel | LinearCentroid | LinearSample);
        let weights = |quad: &Quad, place: [f64; 2]| {
            let planes = &quad.shape.planes;
            let scales =
                if linear { quad.shape.source.w.map(f64::from) } else { [1.0 / planes.reciprocal_w.at(place); 2] };
            [0, 1].map(|axis| planes.weights[axis].at(place) * scales[axis])
        };
        match kind {
            PerspectivePixel | LinearPixel => self.evaluate(|_| CENTRE, weights),
            PerspectiveCentroid | LinearCentroid if !per_sample => self.evaluate(|lane| self.centroid(lane), weights),
            _ => self.evaluate(|lane| self.shaded_at(lane, per_sample), weights),
        }
    }

    fn preload_pair(&mut self, register: RegisterNumber, rows: &[Row; 2]) -> Result<(), Fault> {
        (register..).zip(rows).try_for_each(|(register, row)| preload(self.wave, Some(register), row.iter().copied()))
    }

    /// Preloads each (i, j) that the shader asks for, and runs its prefetches.
    fn preload_weights(&mut self, shader: &FragmentStage) -> Result<(), Fault> {
        use Barycentric::*;
        let interface = shader.interface;
        for kind in
            [PerspectiveCentroid, PerspectiveSample, LinearPixel, LinearCentroid, LinearSample, PerspectivePixel]
        {
            let Some(register) = interface.barycentrics[kind as usize] else { continue };
            let rows = self.weights(kind, interface.per_sample);
            self.preload_pair(register, &rows)?;
            for prefetch in interface.prefetches.iter().filter(|_| kind == PerspectivePixel) {
                let varyings = WaveVaryings { storage: self.storage, quads: &self.quads };
                let [s, t] = [0, 1].map(|axis| {
                    let mut row = [0; MAX_LANES];
                    varyings.interpolate(prefetch.location + axis, &rows[0], &rows[1], &mut row);
                    row
                });
                self.wave.prefetch(&shader.launch, prefetch, &s[..shader.wave_size], &t[..shader.wave_size])?;
            }
        }
        if !interface.prefetches.is_empty() && interface.barycentrics[PerspectivePixel as usize] != Some(0) {
            return Err(super::bad_state("a prefetch needs the pixel's (i, j) in r0.x"));
        }
        Ok(())
    }

    fn preload_system_values(&mut self, interface: &FragmentInterface) -> Result<(), Fault> {
        let (per_sample, lanes) = (interface.per_sample, 4 * self.quads.len());
        let row = |value: &dyn Fn(usize) -> u32| -> Row {
            std::array::from_fn(|lane| if lane < lanes { value(lane) } else { 0 })
        };
        if let Some(register) = interface.frag_coord_xy {
            let sixteenths = |lane: usize, axis: usize| {
                16 * self.quads[lane / 4].texel(lane % 4)[axis] + u32::from(self.shaded_at(lane, per_sample)[axis])
            };
            self.preload_pair(register, &[0, 1].map(|axis| row(&|lane| sixteenths(lane, axis))))?;
        }
        if let Some(register) = interface.frag_coord_zw {
            let zw = |quad: &Quad, place| [quad.shape.planes.depth.at(place), quad.shape.planes.reciprocal_w.at(place)];
            self.preload_pair(register, &self.evaluate(|lane| self.shaded_at(lane, per_sample), zw))?;
        }
        if interface.center_rhw.is_some() {
            let [values, _] = self.evaluate(|_| CENTRE, |quad, place| [quad.shape.planes.reciprocal_w.at(place), 0.0]);
            preload(self.wave, interface.center_rhw, values.into_iter())?;
        }
        if interface.sample_mask_in.is_some() {
            // A pixel that has failed the early tests is a helper, and helpers have no samples.
            let is_live = |lane: usize| pixels(self.quads[lane / 4].coverage) >> (lane % 4) & 1 != 0;
            let masks = row(&|lane| if is_live(lane) { self.covered(lane) } else { 0 });
            preload(self.wave, interface.sample_mask_in, masks.into_iter())?;
        }
        if let Some(register) = interface.face {
            let is_back = |lane: usize| self.quads.get(lane / 4).is_some_and(|quad| quad.shape.source.back);
            self.wave.preload_half(register, |lane| if is_back(lane) { u16::MAX } else { 0 })?;
        }
        if let Some(register) = interface.sample_id {
            self.wave.preload_half(register, |lane| self.inputs.get(lane / 4).map_or(0, |input| input.1.into()))?;
        }
        Ok(())
    }

    /// Keeps only the samples that `mask` gives for each lane.
    fn keep(quads: &mut [Quad], mask: impl Fn(usize) -> u32) {
        for (index, quad) in quads.iter_mut().enumerate() {
            quad.coverage &=
                (0..4).map(|pixel| (mask(4 * index + pixel) as Coverage & 0xf) << (4 * pixel)).sum::<Coverage>();
        }
    }

    /// Applies `kill`, the shader's sample mask and alpha to coverage.
    fn drop_samples(&mut self, interface: &FragmentInterface) -> Result<(), Fault> {
        let killed = self.wave.killed();
        if killed != 0 {
            Self::keep(&mut self.quads, |lane| if killed >> lane & 1 == 0 { 0xf } else { 0 });
        }
        if let Some(register) = interface.sample_mask_out {
            let masks = self.wave.output(register)?;
            Self::keep(&mut self.quads, |lane| masks[lane]);
        }
        if let Some(source) = interface.colors[0].filter(|_| self.rasterizer.state.multisample.alpha_to_coverage) {
            let (mut colors, samples) = ([[0.0; 4]; MAX_LANES], self.rasterizer.positions.len() as f32);
            self.read_colors(source, Numeric::Float, &mut colors)?;
            Self::keep(&mut self.quads, |lane| (1 << (saturate(colors[lane][3]) * samples + 0.5) as u32) - 1);
        }
        Ok(())
    }

    fn test_late(&mut self, interface: &FragmentInterface) -> Result<(), Fault> {
        let output = |register: Option<RegisterNumber>| {
            register.map(|register| self.wave.output(register).map(<[u32]>::to_vec)).transpose()
        };
        let (depths, references) = (output(interface.depth)?, output(interface.stencil_reference)?);
        for (index, quad) in self.quads.iter_mut().enumerate() {
            let of_quad = |row: &Vec<u32>| -> [u32; 4] { std::array::from_fn(|pixel| row[4 * index + pixel]) };
            let exports = Exports {
                depth: depths.as_ref().map(|row| of_quad(row).map(f32::from_bits)),
                stencil_reference: references.as_ref().map(|row| of_quad(row).map(|value| value as u8)),
            };
            quad.coverage = self.rasterizer.depth.test(quad, &exports);
            self.tally.samples_passed += u64::from(quad.coverage.count_ones());
        }
        Ok(())
    }

    /// Reads a colour output for an attachment of `numeric` values. Without an alpha it is opaque.
    fn read_colors(
        &mut self,
        source: ColorSource,
        numeric: Numeric,
        colors: &mut [Color; MAX_LANES],
    ) -> Result<(), Fault> {
        let colors = &mut colors[..4 * self.quads.len()];
        for channel in 0..4 {
            let register = source.register.wrapping_add(channel as u8);
            if source.mask >> channel & 1 == 0 {
                colors.iter_mut().for_each(|color| color[channel] = f32::from(channel == 3));
            } else if source.half {
                let half = self.wave.output_half(register)?;
                for (lane, color) in colors.iter_mut().enumerate() {
                    color[channel] = match numeric {
                        Numeric::Uint => f32::from_bits(half(lane).into()),
                        Numeric::Sint => f32::from_bits(half(lane) as i16 as u32),
                        _ => f16::from_bits(half(lane)).to_f32(),
                    };
                }
            } else {
                colors
                    .iter_mut()
                    .zip(self.wave.output(register)?)
                    .for_each(|(color, &bits)| color[channel] = f32::from_bits(bits));
            }
        }
        Ok(())
    }

    fn write_colors(&mut self) -> Result<(), Fault> {
        let rasterizer = self.rasterizer;
        let mut sources = [[[0.0; 4]; MAX_LANES]; 2];
        for blender in &rasterizer.blenders {
            let codec = &blender.texels.codec;
            for (source, colors) in
                [Some(blender.source), blender.second_source].into_iter().flatten().zip(&mut sources)
            {
                self.read_colors(source, codec.numeric, colors)?;
                if rasterizer.state.multisample.alpha_to_one && !codec.is_integer() {
                    colors.iter_mut().for_each(|color| color[3] = 1.0);
                }
            }
            for (quad, (first, second)) in self.quads.iter().zip(sources[0].chunks(4).zip(sources[1].chunks(4))) {
                blender.write(quad, first, second);
            }
        }
        Ok(())
    }
}
