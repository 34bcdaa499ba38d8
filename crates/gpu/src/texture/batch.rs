//! The common kind of 2D sample, for many lanes at a time, in loops that become vector instructions.
//!
//! It gives what [`Sampler::sample`] gives, up to rounding.

use super::lod::Footprint;
use super::sampler::Sampler;
use super::view::MAX_LEVELS;
use super::{Request, Results};
use crate::simd;
use crate::texel::{ROUNDER, Texels, saturate, srgb};
use neep_hw::descriptor::{Filter, Reduction, TextureKind, Wrap};
use neep_hw::format::{Format, Numeric, Swap};

/// The lanes of one batch: as many floats as the widest vector holds.
const LANES: usize = 16;
/// How many consecutive lanes share a footprint.
pub const PER_LANE: usize = 1;
pub const PER_QUAD: usize = 4;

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

/// The colours of a format that has only red.
#[inline(always)]
fn red(values: Lanes<f32>) -> Colors {
    [values, [0.0; LANES], [0.0; LANES], [1.0; LANES]]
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
    // Multiplying by `linear` makes the same steps serve the nearest filter, without a branch.
    let places = lanes(|lane| coordinates[lane] * sizes[lane] - 0.5 * linear[lane]);
    let floors = lanes(|lane| places[lane].floor());
    let weights = lanes(|lane| saturate(places[lane] - floors[lane]) * linear[lane]);
    let mut indices = [[0; LANES]; 2];
    for (step, indices) in indices.iter_mut().enumerate() {
        *indices = lanes(|lane| {
            let size = sizes[lane];
            let mut index = floors[lane] + step as f32;
            if wrap == Wrap::Repeat {
                index -= size * ((index + 0.5) / size).floor();
            }
            // Unlike `clamp`, these tests take NaN to a texel.
            let index = if index > 0.0 { index } else { 0.0 };
            let index = if index < size { index } else { size - 1.0 };
            (index + ROUNDER).to_bits() & 0xffff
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
    first_levels: Lanes<u32>,
    /// The weight of the level after the first.
    next_weights: Lanes<f32>,
}

impl Batch<'_> {
    #[inline(always)]
    fn level(&self, level: u32) -> &Texels<'_> {
        // The remainder changes nothing, but spares a check of the index.
        &self.sampler.view.levels[level as usize % MAX_LEVELS]
    }

    /// The colours, before the swizzle.
    #[inline(always)]
    fn colors(&self) -> Colors {
        let passes = if self.next_weights == [0.0; LANES] { 1 } else { 2 };
        let mut colors = [[0.0; LANES]; 4];
        // A loop, so that `filter` is inlined only once.
        for pass in 0..passes {
            // A lane that needs no second level may not have one, and reads its first again.
            let levels = lanes(|lane| self.first_levels[lane] + pass * u32::from(self.next_weights[lane] > 0.0));
            let filtered = self.filter(&levels);
            colors = if pass == 0 { filtered } else { mix(&colors, &filtered, &self.next_weights) };
        }
        colors
    }

    /// The colours within one level for each lane.
    #[inline(always)]
    fn filter(&self, levels: &Lanes<u32>) -> Colors {
        let wrap = self.sampler.state.wrap;
        let widths = lanes(|lane| self.level(levels[lane]).extent[0] as f32);
        let heights = lanes(|lane| self.level(levels[lane]).extent[1] as f32);
        let (columns, across) = neighbours(&self.coordinates[0], &widths, &self.linear, wrap[0]);
        let (rows, down) = neighbours(&self.coordinates[1], &heights, &self.linear, wrap[1]);

        let mut taps = [[[0.0; LANES]; 4]; 4];
        let all_nearest = self.linear == [0.0; LANES];
        let count = if all_nearest { 1 } else { 4 };
        for (tap, colors) in taps.iter_mut().enumerate().take(count) {
            self.fetch(levels, &columns[tap % 2], &rows[tap / 2], colors);
            if let Some(references) = &self.references {
                let compare = self.sampler.state.compare;
                *colors = red(lanes(|lane| f32::from(compare.holds(references[lane], colors[0][lane]))));
            }
        }
        if all_nearest {
            return taps[0];
        }
        let top = mix(&taps[0], &taps[1], &across);
        let bottom = mix(&taps[2], &taps[3], &across);
        mix(&top, &bottom, &down)
    }

    /// One texel for each lane.
    #[inline(always)]
    fn fetch(&self, levels: &Lanes<u32>, columns: &Lanes<u32>, rows: &Lanes<u32>, colors: &mut Colors) {
        let encoding = self.sampler.view.descriptor.encoding;
        let is_common = matches!(
            (encoding.format, encoding.swap),
            (Format::Rgba8Unorm | Format::R32Float, Swap::Rgba | Swap::Bgra)
        );
        if !is_common {
            for lane in 0..LANES {
                let color = self.level(levels[lane]).color([columns[lane], rows[lane], self.layers[lane]], 0);
                for (channel, value) in colors.iter_mut().zip(color) {
                    channel[lane] = value;
                }
            }
            return;
        }
        // The common formats are loaded lane by lane, and then decoded as vectors.
        let words = lanes(|lane| {
            let texels = self.level(levels[lane]);
            texels.load_dword(texels.offset([columns[lane], rows[lane], self.layers[lane]], 0))
        });
        if encoding.format == Format::R32Float {
            *colors = red(lanes(|lane| f32::from_bits(words[lane])));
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
    let plain_request = !request.offset && !request.clamp && request.first[0].len().is_multiple_of(LANES);
    let plain_sampler = state.reduction == Reduction::Average && state.anisotropy_log2 == 0 && !state.unnormalized;
    let plain_filters = state.mag != Filter::Cubic && state.min != Filter::Cubic;
    let plain_wrap = state.wrap[..2].iter().all(|wrap| matches!(wrap, Wrap::Repeat | Wrap::ClampToEdge));
    let plain_texture = descriptor.kind == TextureKind::D2 && descriptor.samples == 1;
    plain_request && plain_sampler && plain_filters && plain_wrap && plain_texture
}

/// `footprint` is asked once for every `sharing` lanes: [`PER_LANE`] or [`PER_QUAD`].
#[inline(always)]
pub fn sample(
    sampler: &Sampler,
    request: &Request,
    sharing: usize,
    footprint: impl Fn(usize) -> Footprint,
    out: &mut Results,
) {
    debug_assert!(suits(sampler, request));
    let last_layer = sampler.view.descriptor.extent[2] - 1;
    let clamps_references = sampler.view.codec().numeric == Numeric::Unorm;
    for start in (0..request.first[0].len()).step_by(LANES) {
        let active = (request.lanes >> start) as u16;
        if active == 0 {
            continue;
        }
        let row = |index: usize| lanes(|lane| f32::from_bits(request.first[index][start..][..LANES][lane]));
        let layers = if request.array {
            row(request.layer_row()).map(|layer| (layer as u32).min(last_layer))
        } else {
            [0; LANES]
        };
        let clamp = |reference: f32| if clamps_references { reference.clamp(0.0, 1.0) } else { reference };
        let mut batch = Batch {
            sampler,
            coordinates: [row(0), row(1)],
            layers,
            references: request.shadow.then(|| row(2).map(clamp)),
            linear: [0.0; LANES],
            first_levels: [0; LANES],
            next_weights: [0.0; LANES],
        };
        for lane in (0..LANES).step_by(sharing) {
            let active_sharers = active >> lane & ((1 << sharing) - 1);
            if active_sharers != 0 {
                let levels = sampler.levels(&footprint(start + lane));
                batch.first_levels[lane..lane + sharing].fill(levels.first as u32);
                batch.next_weights[lane..lane + sharing].fill(levels.next_weight);
                batch.linear[lane..lane + sharing].fill(f32::from(levels.filter == Filter::Linear));
            }
        }
        answer(&batch, active, start, out);
    }
}

/// Filters a batch, and writes its `active` lanes to those of `out` from `start` on.
#[inline(never)]
fn answer(batch: &Batch, active: u16, start: usize, out: &mut Results) {
    simd::widest(
        #[inline(always)]
        || {
            let view = batch.sampler.view;
            let [red, green, blue, alpha] = batch.colors();
            // In the order of `Swizzle`.
            let sources = [red, green, blue, alpha, [0.0; LANES], [view.codec().one(); LANES]];
            for (row, swizzle) in out.iter_mut().zip(view.descriptor.swizzle) {
                let row = &mut row[start..][..LANES];
                let source = &sources[swizzle as usize];
                let merged = lanes(|lane| if active >> lane & 1 != 0 { source[lane].to_bits() } else { row[lane] });
                row.copy_from_slice(&merged);
            }
        },
    );
}
