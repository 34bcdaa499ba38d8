use super::*;
use crate::{AddressSpace, Allocation, Memory};
use neep_hw::descriptor::{Compare, FastBorder, Filter, Reduction, SamplerDescriptor, TextureDescriptor, Wrap};
use neep_hw::format::Format;
use neep_hw::image::ImageLayout;

/// An image of floats, in which texel (x, y, z) of level l holds 1000·l + 100·z + 10·y + x.
struct Fixture {
    memory: Memory,
    block: Allocation,
}

const SAMPLER: u64 = 64;
const BORDERS: u64 = 128;
const TEXELS: u64 = 4096;

impl Fixture {
    fn new(kind: TextureKind, extent: [u32; 3], levels: u32) -> Fixture {
        let layout = ImageLayout::new(Format::R32Float, extent, kind == TextureKind::D3, levels, 1);
        let space = AddressSpace::new();
        let block = space.allocate(TEXELS + layout.size()).unwrap();
        let (address, encoding) = (block.address() + TEXELS, layout.format.into());
        let fixture = Fixture { memory: space.view(), block };
        for (index, level) in (0..).zip(layout.all_levels()) {
            let surface = layout.surface(address, encoding, index, 0, level.extent[2]);
            let texels = crate::texel::Texels::new(&fixture.memory, &surface).unwrap();
            let [width, height, depth] = level.extent;
            for [x, y, z] in (0..width * height * depth).map(|n| [n % width, n / width % height, n / width / height]) {
                let value = (1000 * index + 100 * z + 10 * y + x) as f32;
                texels.store(texels.offset([x, y, z], 0), value.to_bits().into());
            }
        }
        fixture.write(0, &TextureDescriptor::image(kind, address, &layout, encoding, 0..levels, 0..extent[2]).pack());
        fixture.write(BORDERS, &[(-5f32).to_bits()]);
        fixture
    }

    fn unit(&self) -> Unit<'_> {
        Unit {
            gpu: &neep_hw::gpu::A660,
            memory: &self.memory,
            border_colors: self.block.address() + BORDERS,
            gmem: None,
        }
    }

    fn write(&self, offset: u64, words: &[u32]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.memory.write(self.block.address() + offset, &bytes).unwrap();
    }

    /// The first lane's result. Each row of `first` has the four lanes of a quad.
    fn run(&self, sampler: SamplerDescriptor, request: Request, first: &[[f32; 4]], second: &[f32]) -> [f32; 4] {
        self.write(SAMPLER, &SamplerDescriptor { max_lod: 15.0, ..sampler }.pack());
        let rows: Vec<[u32; 4]> = first.iter().map(|row| row.map(f32::to_bits)).collect();
        let levels: Vec<[u32; 4]> = second.iter().map(|value| [value.to_bits(); 4]).collect();
        let first: Vec<&[u32]> = rows.iter().map(|row| &row[..]).collect();
        let second: Vec<&[u32]> = levels.iter().map(|row| &row[..]).collect();
        let request = Request { first: &first, second: &second, ..request };
        assert_eq!(request.operand_counts(), (first.len(), second.len()));
        let (base, mut out) = (self.block.address(), [[0; 128]; 4]);
        execute(&self.unit(), base, base + SAMPLER, &request, &mut out).unwrap();
        out.map(|row| f32::from_bits(row[0]))
    }

    fn at(&self, sampler: SamplerDescriptor, request: Request, operands: &[f32]) -> [f32; 4] {
        self.run(sampler, request, &operands.iter().map(|&value| [value; 4]).collect::<Vec<_>>(), &[])
    }
}

fn request(op: Op) -> Request<'static> {
    let (first, second) = (&[], &[]);
    Request { op, three_d: false, array: false, shadow: false, offset: false, clamp: false, first, second, lanes: 1 }
}

fn linear() -> SamplerDescriptor {
    SamplerDescriptor { mag: Filter::Linear, min: Filter::Linear, mip: Filter::Linear, ..Default::default() }
}

#[test]
fn a_shader_clamps_the_level_after_its_bias() {
    let image = Fixture::new(TextureKind::D2, [8, 1, 1], 4);
    let clamped = Request { clamp: true, ..request(Op::SampleBias) };
    // The coordinate moves by one texel for each pixel.
    let quad = [[0.0, 0.125, 0.0, 0.125], [0.0; 4]];
    let red = |bias: f32, least: f32| image.run(SamplerDescriptor::default(), clamped, &quad, &[bias, least])[0];
    assert_eq!([red(1.0, 2.0), red(3.0, 2.0)], [2000.0, 3000.0]);
}

#[test]
fn a_border_colour_comes_from_the_field_of_the_format() {
    let image = Fixture::new(TextureKind::D2, [4, 1, 1], 1);
    image.write(BORDERS + 32, &[0xfffe, 0, 0, 0, 0x33]);
    let sampler = SamplerDescriptor { wrap: [Wrap::ClampToBorder; 3], ..Default::default() };
    let border = |format: Format, sampler| {
        let view = TextureDescriptor::unpack(&image.memory.load_dwords(image.block.address()).unwrap()).unwrap();
        image.write(0, &TextureDescriptor { encoding: format.into(), ..view }.pack());
        image.at(sampler, request(Op::Sample), &[-1.0, 0.5])[0]
    };
    assert_eq!([border(Format::R32Float, sampler), border(Format::R8Unorm, sampler)], [-5.0, 0.2]);
    assert_eq!(border(Format::R8Sint, sampler).to_bits().cast_signed(), -2);
    let white = SamplerDescriptor { fast_border: Some(FastBorder { opaque: true, white: true }), ..sampler };
    assert_eq!(border(Format::R8Sint, white).to_bits(), 1);
}

#[test]
fn the_cubic_filter_weighs_four_texels() {
    let image = Fixture::new(TextureKind::D2, [4, 1, 1], 1);
    let cubic = SamplerDescriptor { mag: Filter::Cubic, ..Default::default() };
    // Halfway between texels 0 and 1 the weights are -1, 9, 9 and -1 sixteenths, and the first tap wraps to texel 3.
    assert_eq!(image.at(cubic, request(Op::Sample), &[0.25, 0.5])[0], 0.25);
    assert_eq!(
        image.at(SamplerDescriptor { reduction: Reduction::Max, ..cubic }, request(Op::Sample), &[0.25, 0.5])[0],
        3.0
    );
}

#[test]
fn each_wrap_mode_finds_its_texel() {
    let image = Fixture::new(TextureKind::D2, [5, 1, 1], 1);
    let modes = [Wrap::Repeat, Wrap::ClampToEdge, Wrap::MirrorRepeat, Wrap::ClampToBorder, Wrap::MirrorClampToEdge];
    let read = |s: f32| {
        modes.map(|mode| {
            image.at(SamplerDescriptor { wrap: [mode; 3], ..Default::default() }, request(Op::Sample), &[s, 0.5])[0]
        })
    };
    assert_eq!(read(-0.3), [3.0, 0.0, 1.0, -5.0, 1.0]);
    assert_eq!(read(1.3), [1.0, 4.0, 3.0, -5.0, 4.0]);
}

#[test]
fn filters_comparisons_and_gathers_read_the_same_four_texels() {
    let image = Fixture::new(TextureKind::D2, [4, 4, 2], 1);
    let array = |op| Request { array: true, ..request(op) };
    let place = [0.4375, 0.5, 9.0];
    assert_eq!(image.at(linear(), array(Op::Sample), &place), [116.25, 0.0, 0.0, 1.0]);
    assert_eq!(image.at(linear(), array(Op::Gather(0)), &place), [121.0, 122.0, 112.0, 111.0]);
    let most = SamplerDescriptor { reduction: Reduction::Max, ..linear() };
    assert_eq!(image.at(most, array(Op::Sample), &place)[0], 122.0);
    let less = SamplerDescriptor { compare: Compare::Less, ..linear() };
    assert_eq!(image.at(less, Request { shadow: true, ..array(Op::Sample) }, &[0.4375, 0.5, 121.5, 1.5])[0], 0.125);
}

#[test]
fn the_quad_and_the_bias_choose_the_level() {
    let image = Fixture::new(TextureKind::D2, [16, 16, 1], 5);
    let quad = [[0.0, 0.25, 0.0, 0.25], [0.0, 0.0, 0.0625, 0.0625]];
    let nearest = SamplerDescriptor { mip: Filter::Linear, ..Default::default() };
    assert_eq!(image.run(nearest, request(Op::Sample), &quad, &[])[0], 2000.0);
    assert_eq!(image.run(nearest, request(Op::SampleBias), &quad, &[0.5])[0], 2500.0);
    assert_eq!(image.run(nearest, request(Op::SampleLod), &quad, &[9.0])[0], 4000.0);
    let anisotropic = SamplerDescriptor { anisotropy_log2: 1, ..linear() };
    assert_eq!(image.run(anisotropic, request(Op::Lod), &quad, &[])[1].to_bits(), 256);
}

#[test]
fn a_cube_filters_across_its_edges() {
    let cube = Fixture::new(TextureKind::Cube, [2, 2, 6], 1);
    let read = |op, direction: [f32; 3]| cube.at(linear(), Request { three_d: true, ..request(op) }, &direction);
    // The right column of +Z meets the left column of +X.
    assert_eq!(read(Op::Gather(0), [0.9, 0.0, 1.0]), [411.0, 10.0, 0.0, 401.0]);
    // Above them lies the last texel of +Y.
    assert_eq!(read(Op::Gather(0), [0.9, 0.9, 1.0]), [401.0, 0.0, 204.0, 211.0]);
}

#[test]
fn what_is_out_of_range_reads_zero() {
    let volume = Fixture::new(TextureKind::D3, [4, 4, 4], 2);
    let fetch = |texel: [u32; 3], level: u32| {
        let rows = texel.map(|index| [f32::from_bits(index); 4]);
        volume.run(linear(), Request { three_d: true, ..request(Op::FetchLod) }, &rows, &[f32::from_bits(level)])
    };
    assert_eq!(fetch([1, 0, 1], 1), [1101.0, 0.0, 0.0, 1.0]);
    assert_eq!([fetch([1, 0, 2], 1), fetch([0, 0, 0], 2), fetch([!0, 0, 0], 0)], [[0.0, 0.0, 0.0, 1.0]; 3]);
    volume.write(0, &[0; 16]);
    assert_eq!(fetch([1, 0, 1], 1), [0.0; 4]);
}

#[test]
fn a_whole_wave_gets_what_its_quads_would_get_alone() {
    let image = Fixture::new(TextureKind::D2, [12, 5, 3], 4);
    let mut seed = 1u32;
    let mut random = |scale: f32| {
        seed = seed.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        scale * ((seed >> 8) as f32 / (1 << 23) as f32 - 1.0)
    };
    for case in 0..256usize {
        let choose = |bit: usize| case >> bit & 1;
        let [mag, min, mip] = [0, 1, 2].map(|bit| [Filter::Nearest, Filter::Linear][choose(bit)]);
        let wrap = [3, 4, 4].map(|bit| [Wrap::Repeat, Wrap::ClampToEdge][choose(bit)]);
        let sampler = SamplerDescriptor { mag, min, mip, wrap, compare: Compare::Less, ..Default::default() };
        let (op, shadow) = ([Op::Sample, Op::SampleBias, Op::SampleLod][case / 64 % 3], choose(5) == 1);
        let spreads = if shadow { &[0.3, 0.3, 3000.0, 4.0, 3.0][..] } else { &[0.3, 0.3, 4.0, 3.0] };
        let mut quad_row = |&spread: &f32| [random(3.0); 4].map(|centre| centre + random(spread));
        let quads = [(); 4].map(|()| spreads.iter().map(&mut quad_row).collect::<Vec<_>>());
        let (count, request) = (spreads.len() - 1, Request { array: true, shadow, ..request(op) });
        let levels = usize::from(op != Op::Sample);
        let alone: Vec<_> =
            quads.iter().map(|rows| image.run(sampler, request, &rows[..count], &rows[count][..levels])).collect();

        let row = |index: usize| quads.iter().flat_map(|rows| rows[index].map(f32::to_bits)).collect::<Vec<_>>();
        let rows: Vec<_> = (0..=count).map(row).collect();
        let rows: Vec<&[u32]> = rows.iter().map(Vec::as_slice).collect();
        let request = Request { first: &rows[..count], second: &rows[count..][..levels], lanes: 0x1111, ..request };
        let (base, mut out) = (image.block.address(), [[7; 128]; 4]);
        execute(&image.unit(), base, base + SAMPLER, &request, &mut out).unwrap();
        for (quad, expected) in alone.into_iter().enumerate() {
            assert_eq!(out.map(|row| f32::from_bits(row[4 * quad])), expected, "case {case}");
            assert_eq!(out[0][4 * quad + 1], 7);
        }
    }
}
