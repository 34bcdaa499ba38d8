//! The common kind of 2D sample, for many lanes at a time, in loops that become vector instructions.
//!
//! It gives what [`Sampler::sample`] gives, up to rounding.

use super::filter::Sampler;
use super::lod::Footprint;
use super::{Request, Results};
use crate::simd;
use crate::texel::srgb;
use neep_hw::descriptor::{Filter, Reduction, TextureKind, Wrap};
use neep_hw::format::{Format, Numeric, Swap};

const LANES: usize = 16;

type Lanes<T> = [T; LANES];
type Colors = [Lanes<f32>; 4];

#[inline(always)]
fn lanes<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

#[inline(always)]
fn mix(from: &Colors, to: &Colors, weights: &Lanes<f32>) -> Colors {
    let mut mixed = *from;
    for (mixed, to) in mixed.iter_mut().zip(to) {
        // Without the test, an infinity that has no weight would give NaN.
        *mixed = lanes(|lane| match weights[lane] {
            0.0 => mixed[lane],
            weight => mixed[lane] * (1.0 - weight) + to[lane] * weight,
        });
    }
    mixed
}

/// The two texels around each lane's coordinate along one axis, and the weight of the second.
#[inline(always)]
fn neighbours(
    coordinates: &Lanes<f32>,
    sizes: &Lanes<f32>,
    linear: &Lanes<f32>,
    wrap: Wrap,
) -> ([Lanes<u32>; 2], Lanes<f32>) {
    let places = lanes(|lane| coordinates[lane] * sizes[lane] - 0.5 * linear[lane]);
    let floors = lanes(|lane| places[lane].floor());
    let weights = lanes(|lane| crate::texel::saturate(places[lane] - floors[lane]) * linear[lane]);
    let mut indices = [[0; LANES]; 2];
    for (step, indices) in indices.iter_mut().enumerate() {
        *indices = lanes(|lane| {
            let (mut index, size) = (floors[lane] + step as f32, sizes[lane]);
            if wrap == Wrap::Repeat {
                index -= size * ((index + 0.5) / size).floor();
            }
            let index = if index > 0.0 { index } else { 0.0 };
            // Adding 2^23 leaves the integer in the low bits.
            (if index < size { index } else { size - 1.0 } + 8_388_608.0).to_bits() & 0xffff
        });
    }
    (indices, weights)
}

/// The operands of some lanes.
struct Batch<'a> {
    sampler: &'a Sampler<'a>,
    coordinates: [Lanes<f32>; 2],
    layers: Lanes<u32>,
    references: Option<Lanes<f32>>,
    /// 1 in the lanes that filter linearly, and 0 in the others.
    linear: Lanes<f32>,
}

impl Batch<'_> {
    #[inline(always)]
    fn filter(&self, levels: &Lanes<u32>) -> Colors {
        let level = |lane: usize| &self.sampler.view.levels[levels[lane] as usize % 16];
        let wrap = self.sampler.state.wrap;
        let (widths, heights) =
            (lanes(|lane| level(lane).extent[0] as f32), lanes(|lane| level(lane).extent[1] as f32));
        let (columns, across) = neighbours(&self.coordinates[0], &widths, &self.linear, wrap[0]);
        let (rows, down) = neighbours(&self.coordinates[1], &heights, &self.linear, wrap[1]);
        let mut taps = [[[0.0; LANES]; 4]; 4];
        let count = if self.linear == [0.0; LANES] { 1 } else { 4 };
        for (tap, colors) in taps.iter_mut().enumerate().take(count) {
            self.fetch(levels, &columns[tap % 2], &rows[tap / 2], colors);
            if let Some(references) = &self.references {
                let compare = self.sampler.state.compare;
                let passes = lanes(|lane| f32::from(compare.holds(references[lane], colors[0][lane])));
                *colors = [passes, [0.0; LANES], [0.0; LANES], [1.0; LANES]];
            }
        }
        if count == 1 {
            taps[0]
        } else {
            mix(&mix(&taps[0], &taps[1], &across), &mix(&taps[2], &taps[3], &across), &down)
        }
    }

    #[inline(always)]
    fn fetch(&self, levels: &Lanes<u32>, columns: &Lanes<u32>, rows: &Lanes<u32>, colors: &mut Colors) {
        let view = self.sampler.view;
        let level = |lane: usize| &view.levels[levels[lane] as usize % 16];
        let encoding = view.descriptor.encoding;
        if !matches!((encoding.format, encoding.swap), (Format::Rgba8Unorm | Format::R32Float, Swap::Rgba | Swap::Bgra))
        {
            for lane in 0..LANES {
                let color = level(lane).color([columns[lane], rows[lane], self.layers[lane]], 0);
                (0..4).for_each(|channel| colors[channel][lane] = color[channel]);
            }
            return;
        }
        let words = lanes(|lane| {
            let texels = level(lane);
            let row = self.layers[lane] as usize * texels.layer_stride + rows[lane] as usize * texels.pitch;
            texels.load_dword(row + 4 * columns[lane] as usize)
        });
        if encoding.format == Format::R32Float {
            *colors = [lanes(|lane| f32::from_bits(words[lane])), [0.0; LANES], [0.0; LANES], [1.0; LANES]];
            return;
        }
        for (byte, channel) in encoding.swap.order().into_iter().enumerate() {
            let code = |lane: usize| (words[lane] >> (8 * byte)) as u8;
            colors[channel] = if encoding.srgb && channel < 3 {
                let table = srgb::decoding_table();
                lanes(|lane| table[usize::from(code(lane))])
            } else {
                lanes(|lane| srgb::from_unorm(code(lane)))
            };
        }
    }
}

/// Whether [`sample`] can answer the request.
pub fn suits(sampler: &Sampler, request: &Request) -> bool {
    let (state, descriptor) = (&sampler.state, &sampler.view.descriptor);
    let plain_request = !request.offset && request.first[0].len().is_multiple_of(LANES);
    let plain_sampler = state.reduction == Reduction::Average && state.anisotropy_log2 == 0 && !state.unnormalized;
    let plain_wrap = state.wrap[..2].iter().all(|wrap| matches!(wrap, Wrap::Repeat | Wrap::ClampToEdge));
    plain_request && plain_sampler && plain_wrap && descriptor.kind == TextureKind::D2 && descriptor.samples == 1
}

/// `footprint` is asked once for each quad if `per_quad`, and otherwise once for each lane.
#[inline(always)]
pub fn sample(
    sampler: &Sampler,
    request: &Request,
    per_quad: bool,
    footprint: impl Fn(usize) -> Footprint,
    out: &mut Results,
) {
    let view = sampler.view;
    for start in (0..request.first[0].len()).step_by(LANES) {
        let active = (request.lanes >> start) as u16;
        if active == 0 {
            continue;
        }
        let (mut first, mut weights, mut linear) = ([0; LANES], [0.0; LANES], [0.0; LANES]);
        let step = if per_quad { 4 } else { 1 };
        for lane in (0..LANES).step_by(step).filter(|lane| active >> lane & ((1 << step) - 1) != 0) {
            let levels = sampler.levels(&footprint(start + lane));
            first[lane..lane + step].fill(levels.first as u32);
            weights[lane..lane + step].fill(levels.next_weight);
            linear[lane..lane + step].fill(f32::from(levels.filter == Filter::Linear));
        }
        let row = |index: usize| lanes(|lane| f32::from_bits(request.first[index][start..][..LANES][lane]));
        let (last_layer, normalised) = (view.descriptor.extent[2] - 1, view.codec().numeric == Numeric::Unorm);
        let batch = Batch {
            sampler,
            coordinates: [row(0), row(1)],
            layers: if request.array {
                row(request.layer_row()).map(|layer| (layer as u32).min(last_layer))
            } else {
                [0; LANES]
            },
            references: request.shadow.then(|| row(2).map(|it| if normalised { it.clamp(0.0, 1.0) } else { it })),
            linear,
        };
        finish(&batch, &first, &weights, active, start, out);
    }
}

#[inline(never)]
fn finish(batch: &Batch, first: &Lanes<u32>, weights: &Lanes<f32>, active: u16, start: usize, out: &mut Results) {
    simd::widest(
        #[inline(always)]
        || {
            let view = batch.sampler.view;
            let mut colors = [[0.0; LANES]; 4];
            for pass in 0..1 + u32::from(*weights != [0.0; LANES]) {
                let filtered = batch.filter(&lanes(|lane| first[lane] + pass * u32::from(weights[lane] > 0.0)));
                colors = if pass == 0 { filtered } else { mix(&colors, &filtered, weights) };
            }
            let sources = [colors[0], colors[1], colors[2], colors[3], [0.0; LANES], [view.codec().one(); LANES]];
            for (row, source) in out.iter_mut().zip(view.descriptor.swizzle) {
                let (row, source) = (&mut row[start..][..LANES], &sources[source as usize]);
                let merged = lanes(|lane| if active >> lane & 1 != 0 { source[lane].to_bits() } else { row[lane] });
                row.copy_from_slice(&merged);
            }
        },
    );
}
