use super::*;
use crate::{AddressSpace, Allocation, Memory};
use neep_hw::descriptor::{Compare, FastBorder, Filter, Reduction, SamplerDescriptor, TextureDescriptor, Wrap};
use neep_hw::format::{Encoding, Format, Swap, Swizzle};
use neep_hw::gpu::A660;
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
        Unit { gpu: &A660, memory: &self.memory, border_colors: self.block.address() + BORDERS, gmem: None }
    }

    fn write(&self, offset: u64, words: &[u32]) {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.memory.write(self.block.address() + offset, &bytes).unwrap();
    }

    /// The first lane's result. Each row of `first` has the four lanes of a quad.
    fn run(&self, sampler: SamplerDescriptor, request: Request, first: &[[f32; 4]], second: &[f32]) -> [f32; 4] {
        self.write(SAMPLER, &SamplerDescriptor { max_lod: 15.0, ..sampler }.pack());
        let rows: Vec<Row> = first.iter().map(|quad| std::array::from_fn(|lane| quad[lane % 4].to_bits())).collect();
        let levels: Vec<Row> = second.iter().map(|value| [value.to_bits(); 128]).collect();
        let (first, second): (Vec<_>, Vec<_>) = (rows.iter().collect(), levels.iter().collect());
        let request = Request { first: &first, second: &second, ..request };
        assert_eq!(request.operand_counts(), (first.len(), second.len()));
        let (base, mut out) = (self.block.address(), Results::default());
        execute(&self.unit(), base, base + SAMPLER, &request, &mut out).unwrap();
        out.map(|row| f32::from_bits(row[0]))
    }

    fn at(&self, sampler: SamplerDescriptor, request: Request, operands: &[f32]) -> [f32; 4] {
        self.run(sampler, request, &operands.iter().map(|&value| [value; 4]).collect::<Vec<_>>(), &[])
    }
}

fn request(op: Op) -> Request<'static> {
    let (first, second) = (&[], &[]);
    Request {
        op,
        three_d: false,
        array: false,
        shadow: false,
        offset: false,
        clamp: false,
        first,
        second,
        mask: 0b1111,
        lanes: 1,
        is_part: false,
    }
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

/// An image of noise with a random shape, format and swizzle.
fn random_image(random: &mut fastrand::Rng) -> (Fixture, TextureKind) {
    use Format::*;
    let formats =
        [Rgba8Unorm, Rgba8Unorm, R16Unorm, Rg8Snorm, Rgba16Float, Rg11B10Float, R32Float, Rg16Sint, Bc3, Astc5x4];
    let format = random.choice(formats).unwrap();
    let kind =
        random.choice([TextureKind::D1, TextureKind::D2, TextureKind::D2, TextureKind::Cube, TextureKind::D3]).unwrap();
    let [width, height] = [(); 2].map(|()| random.choice([8, 13, 32, 50]).unwrap());
    let extent = match kind {
        TextureKind::D1 => [width, 1, 3],
        TextureKind::Cube => [width, width, 12],
        _ => [width, height, 3],
    };
    let levels = random.u32(1..=4);
    let layout = ImageLayout::new(format, extent, kind == TextureKind::D3, levels, 1);
    let layout = if random.bool() { layout.tiled(&A660, false) } else { layout };
    let space = AddressSpace::new();
    let block = space.allocate(TEXELS + layout.size()).unwrap();
    let mut noise = vec![0; block.size() as usize];
    random.fill(&mut noise);
    block.span().write(0, &noise).unwrap();
    let encoding = Encoding { format, swap: Swap::Rgba, srgb: format == Rgba8Unorm && random.bool() };
    let mut view = TextureDescriptor::image(kind, block.address() + TEXELS, &layout, encoding, 0..levels, 0..extent[2]);
    if random.bool() {
        let [red, green, blue, alpha] = Swizzle::IDENTITY;
        view.swizzle = [(); 4].map(|()| random.choice([red, green, blue, alpha, Swizzle::Zero, Swizzle::One]).unwrap());
    }
    let fixture = Fixture { memory: space.view(), block };
    fixture.write(0, &view.pack());
    (fixture, kind)
}

fn random_sampler(random: &mut fastrand::Rng) -> SamplerDescriptor {
    let [mag, min, mip] = [(); 3].map(|()| if random.u8(..3) == 0 { Filter::Nearest } else { Filter::Linear });
    let modes =
        [Wrap::Repeat, Wrap::Repeat, Wrap::ClampToEdge, Wrap::ClampToEdge, Wrap::MirrorRepeat, Wrap::ClampToBorder];
    SamplerDescriptor {
        mag,
        min,
        mip,
        wrap: [(); 3].map(|()| random.choice(modes).unwrap()),
        anisotropy_log2: random.choice([0, 0, 2]).unwrap(),
        max_lod: random.choice([0.0, 1.5, 15.0, 15.0]).unwrap(),
        compare: random.choice(Compare::ALL).unwrap(),
        ..Default::default()
    }
}

/// Small integers, or floats that lie near each other within a quad. A few are wild.
fn random_row(random: &mut fastrand::Rng, is_integer: bool) -> Row {
    let spread = random.choice([0.0, 0.05, 0.4]).unwrap();
    let mut centre = 0.0;
    let row: Row = std::array::from_fn(|lane| {
        if lane % 4 == 0 {
            centre = 3.0 * random.f32() - 1.0;
        }
        match random.u8(..50) {
            0 => random.u32(..),
            _ if is_integer => random.i32(-1..4) as u32,
            _ => (centre + spread * random.f32()).to_bits(),
        }
    });
    if random.u8(..6) == 0 { [row[0]; 128] } else { row }
}

#[test]
fn a_whole_wave_gets_what_its_lanes_would_get_alone() {
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..1500 {
        let (image, kind) = random_image(&mut random);
        image.write(SAMPLER, &random_sampler(&mut random).pack());
        let ops = [
            Op::Sample,
            Op::SampleBias,
            Op::SampleLod,
            Op::SampleGradients,
            Op::Gather(random.u8(..4)),
            Op::Fetch,
            Op::FetchLod,
        ];
        let op = random.choice(ops).unwrap();
        let fetches = matches!(op, Op::Fetch | Op::FetchLod);
        let shape = Request {
            three_d: matches!(kind, TextureKind::Cube | TextureKind::D3),
            array: kind != TextureKind::D3 && random.bool(),
            shadow: !fetches && random.u8(..4) == 0,
            offset: random.u8(..4) == 0,
            clamp: !fetches && !matches!(op, Op::Gather(_)) && random.u8(..4) == 0,
            mask: random.u8(1..16),
            lanes: (random.u128(..) | random.u128(..)) >> random.choice([0, 64]).unwrap(),
            is_part: random.bool(),
            ..request(op)
        };
        let (first, second) = shape.operand_counts();
        let offsets = first..first + shape.offset_count();
        let rows: Vec<Row> =
            (0..first + second).map(|row| random_row(&mut random, fetches || offsets.contains(&row))).collect();
        let rows: Vec<&Row> = rows.iter().collect();
        let request = Request { first: &rows[..first], second: &rows[first..], ..shape };

        let base = image.block.address();
        let [mut together, mut alone] = [(); 2].map(|()| Results::default());
        let are_flushed = execute(&image.unit(), base, base + SAMPLER, &request, &mut together).unwrap();
        for lane in lanes_of(request.lanes) {
            execute(&image.unit(), base, base + SAMPLER, &Request { lanes: 1 << lane, ..request }, &mut alone).unwrap();
        }
        for component in crate::mask::components(request.mask).map(usize::from) {
            for lane in lanes_of(if request.is_part { u128::MAX } else { request.lanes }) {
                let [got, expected] = [&together, &alone].map(|results| results[component][lane]);
                assert!(!are_flushed || crate::float::flush(got) == got, "case {case} gives a denormal");
                let are_nan = [got, expected].iter().all(|&bits| f32::from_bits(bits).is_nan());
                assert!(got == expected || are_nan, "case {case}, lane {lane}: {got:x} for {expected:x} in {shape:?}");
            }
        }
    }
}

#[test]
fn a_descriptor_that_has_been_decoded_still_needs_its_memory() {
    let image = Fixture::new(TextureKind::D2, [64, 64, 1], 3);
    let descriptor: [u32; 16] = image.memory.load_dwords(image.block.address()).unwrap();
    assert!(View::load(&image.unit(), image.block.address()).is_ok());
    // In another address space, the same address has too little room for the later levels.
    let space = AddressSpace::new();
    let block = space.allocate(TEXELS + 64 * 64 * 4).unwrap();
    let small = Fixture { memory: space.view(), block };
    small.write(0, &descriptor);
    assert_eq!(View::load(&small.unit(), small.block.address()).err().unwrap().rule(), "memory");
}
