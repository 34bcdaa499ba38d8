//! From the gradients of a coordinate to the levels that are read.
//!
//! It follows the scale factor and level-of-detail operations of the Vulkan specification, with the true length of each
//! gradient where the specification allows an approximation.

use super::cube;
use super::sampler::Sampler;
use neep_hw::descriptor::{Filter, TextureKind};

/// The change of a coordinate for a step in x, and for one in y.
pub type Gradients = [[f32; 3]; 2];

/// The limit on the sum of the sampler's bias and the shader's.
const MAX_BIAS: f32 = 4095.0 / 256.0;
/// Stands for the logarithm of zero.
const LOWEST_LOD: f32 = -128.0;

/// What a pixel covers of a texture.
#[derive(Clone, Copy)]
pub struct Footprint {
    lod: f32,
    bias: f32,
    /// The shader's own clamp, which applies after the biases.
    least_lod: f32,
    /// Anisotropic filtering takes this many samples, spread along `major`.
    pub taps: u32,
    pub major: [f32; 3],
}

impl Footprint {
    pub fn at(lod: f32) -> Footprint {
        Footprint { lod, bias: 0.0, least_lod: 0.0, taps: 1, major: [0.0; 3] }
    }

    pub fn biased(self, bias: f32) -> Footprint {
        Footprint { bias, ..self }
    }

    pub fn at_least(self, least_lod: f32) -> Footprint {
        Footprint { least_lod, ..self }
    }
}

/// The levels that a sample reads.
pub struct Levels {
    pub filter: Filter,
    pub first: usize,
    /// The weight of the level after `first`.
    pub next_weight: f32,
}

impl Sampler<'_> {
    #[inline]
    pub fn footprint(&self, coordinate: [f32; 3], gradients: Gradients) -> Footprint {
        let [along_x, along_y] = gradients.map(|gradient| self.squared_texels(coordinate, gradient));
        let (longer, shorter, major) =
            if along_x > along_y { (along_x, along_y, gradients[0]) } else { (along_y, along_x, gradients[1]) };
        // The lengths are squared, which halving the logarithm undoes.
        let lod = (0.5 * longer.log2()).max(LOWEST_LOD);
        if self.state.anisotropy_log2 == 0 || longer <= 1.0 || longer.is_nan() {
            return Footprint::at(lod);
        }
        let most_taps = (1 << self.state.anisotropy_log2) as f32;
        // No more taps than texels, since more would only blur.
        let ratio = (longer / shorter.max(1.0)).sqrt().min(most_taps);
        Footprint { lod: lod - ratio.log2(), bias: 0.0, least_lod: 0.0, taps: ratio.ceil() as u32, major }
    }

    /// The square of a gradient's length, in texels of the first level.
    #[inline]
    fn squared_texels(&self, coordinate: [f32; 3], mut gradient: [f32; 3]) -> f32 {
        if self.view.descriptor.kind == TextureKind::Cube {
            let face = cube::face_of(coordinate);
            let [s, t, major] = cube::onto_face(face, coordinate);
            let [ds, dt, dmajor] = cube::onto_face(face, gradient);
            // The quotient rule, for the place on the face: s / (2 · major) + 1/2.
            gradient =
                [ds * major - s * dmajor, dt * major - t * dmajor, 0.0].map(|value| 0.5 * value / (major * major));
        }
        let extent = self.view.descriptor.extent;
        (0..self.view.axes()).map(|axis| gradient[axis] * extent[axis] as f32).map(|texels| texels * texels).sum()
    }

    #[inline(always)]
    fn biased_lod(&self, footprint: &Footprint) -> f32 {
        footprint.lod + (footprint.bias + self.state.lod_bias).clamp(-MAX_BIAS, MAX_BIAS)
    }

    #[inline(always)]
    pub fn levels(&self, footprint: &Footprint) -> Levels {
        let lod = self.biased_lod(footprint).min(self.state.max_lod).max(self.state.min_lod).max(footprint.least_lod);
        let last_level = (self.view.descriptor.levels - 1) as f32;
        let level = lod.max(self.view.descriptor.min_lod).min(last_level);
        let filter = if lod > 0.0 { self.state.min } else { self.state.mag };
        let first = level as u8;
        let fraction = level - f32::from(first);
        match self.state.mip {
            Filter::Nearest => {
                let nearest = usize::from(first) + usize::from(fraction > 0.5);
                Levels { filter, first: nearest, next_weight: 0.0 }
            }
            Filter::Linear | Filter::Cubic => Levels { filter, first: first.into(), next_weight: fraction },
        }
    }

    /// The level that would be read, and the level of detail before it is clamped.
    pub fn query(&self, footprint: &Footprint) -> [f32; 2] {
        let levels = self.levels(footprint);
        [levels.first as f32 + levels.next_weight, self.biased_lod(footprint)]
    }
}
