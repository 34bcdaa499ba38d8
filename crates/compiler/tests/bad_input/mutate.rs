//! Damages modules an instruction at a time, and compiles whatever comes of it. The fuzzer shares this file.

use neep_compiler::{ErrorKind, Options, Source, compile, entry_points, infer_layout};
use neep_hw::gpu::GPUS;

const HEADER_WORDS: usize = 5;
const EDGES: [u32; 12] = [0, 1, 2, 3, 4, 8, 16, 64, 255, 0x1_0000, 0x8000_0000, u32::MAX];

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }
}

/// Makes one change that keeps the instructions' framing, so that it gets past the scan.
pub fn mutate(words: &[u32], random: &mut Random) -> Vec<u32> {
    let Some((header, mut rest)) = words.split_at_checked(HEADER_WORDS) else { return words.to_vec() };
    let (mut header, mut instructions): (Vec<u32>, Vec<Vec<u32>>) = (header.to_vec(), Vec::new());
    while let Some((inst, after)) = rest.first().and_then(|first| rest.split_at_checked((first >> 16).max(1) as usize))
    {
        instructions.push(inst.to_vec());
        rest = after;
    }
    if instructions.is_empty() {
        return header;
    }
    let index = random.below(instructions.len());
    let near = (index + random.below(17)).saturating_sub(8).min(instructions.len() - 1);
    let other = instructions[if random.below(2) == 0 { near } else { random.below(instructions.len()) }].clone();
    let inst = &mut instructions[index];
    let operand = random.below(inst.len()).max(1).min(inst.len() - 1);
    match random.below(12) {
        0 => inst[operand] = EDGES[random.below(EDGES.len())],
        1 => inst[operand] = inst[operand].wrapping_add(random.below(9) as u32).wrapping_sub(4),
        2 => inst[operand] = random.below(header[3] as usize + 1) as u32,
        3 | 4 => inst[operand] = other[operand.min(other.len() - 1)],
        5 => inst[0] = inst[0].wrapping_add(random.below(17) as u32).wrapping_sub(8),
        6 => inst[0] = if random.below(2) == 0 { other[0] } else { random.below(404) as u32 },
        7 => inst.push(other[random.below(other.len())]),
        8 if inst.len() > 1 => _ = inst.remove(operand),
        8 | 9 => _ = instructions.remove(index),
        10 => instructions.swap(index, near),
        _ if random.below(4) == 0 => header[2] = random.below(1 << 8) as u32,
        _ => instructions.insert(index, other),
    }
    instructions.iter_mut().for_each(|inst| inst[0] = (inst.len() as u32) << 16 | inst[0] & 0xffff);
    [header, instructions.concat()].concat()
}

/// Compiles each entry point alone, with settings taken from the generator's word, and gives how many compiled.
/// Panics if one of the compiler's own checks fails.
pub fn compile_any(words: &[u32]) -> usize {
    let (Ok(entries), Ok(layout)) = (entry_points(words), infer_layout(&[words])) else { return 0 };
    let setting = |bit: u32| words[2] >> bit & 1 != 0;
    let mut options = Options::new(GPUS[usize::from(setting(4))]);
    (options.validate, options.partial, options.capture_ir) = (true, !setting(5), setting(6));
    let compiles = |entry: &&neep_compiler::EntryPoint| {
        let mut source = Source::new(entry.stage, words, &entry.name);
        (source.key.unoptimized, source.key.robust) = (setting(2), setting(0));
        let outcome = compile(&[source], &layout, &options);
        outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).is_ok()
    };
    entries.iter().take(2).filter(compiles).count()
}
