//! Damages modules an instruction at a time, and compiles whatever comes of it. The fuzzer shares this file.

use fastrand::Rng;
use neep_compiler::gpu::GPUS;
use neep_compiler::{ErrorKind, Options, Source, compile, entry_points, infer_layout};

const HEADER_WORDS: usize = 5;
const EDGES: [u32; 12] = [0, 1, 2, 3, 4, 8, 16, 64, 255, 0x1_0000, 0x8000_0000, u32::MAX];

/// The words of the header that hold the generator's number and the id bound.
const GENERATOR: usize = 2;
const ID_BOUND: usize = 3;
/// The core opcodes of SPIR-V 1.4 end here.
const OPCODES: u32 = 404;
/// How many instructions away a neighbour may be.
const NEARBY: usize = 8;

/// The instructions after the header, up to one that overruns the module.
fn split_instructions(mut rest: &[u32]) -> Vec<Vec<u32>> {
    let mut instructions = Vec::new();
    while let Some(first) = rest.first() {
        let length = (first >> 16).max(1) as usize;
        let Some((instruction, after)) = rest.split_at_checked(length) else { break };
        instructions.push(instruction.to_vec());
        rest = after;
    }
    instructions
}

/// Makes one change that keeps the instructions' framing, so that it gets past the scan.
pub fn mutate(words: &[u32], random: &mut Rng) -> Vec<u32> {
    let Some((header, body)) = words.split_at_checked(HEADER_WORDS) else { return words.to_vec() };
    let mut header = header.to_vec();
    let mut instructions = split_instructions(body);
    if instructions.is_empty() {
        return header;
    }
    let index = random.usize(..instructions.len());
    let neighbour = random.usize(index.saturating_sub(NEARBY)..instructions.len().min(index + NEARBY + 1));
    let donor = instructions[if random.bool() { neighbour } else { random.usize(..instructions.len()) }].clone();
    let inst = &mut instructions[index];
    let operand = if inst.len() > 1 { random.usize(1..inst.len()) } else { 0 };
    match random.u8(..12) {
        0 => inst[operand] = EDGES[random.usize(..EDGES.len())],
        1 => inst[operand] = inst[operand].wrapping_add_signed(random.i32(-4..=4)),
        2 => inst[operand] = random.u32(..=header[ID_BOUND]),
        3 | 4 => inst[operand] = donor[operand.min(donor.len() - 1)],
        5 => inst[0] = inst[0].wrapping_add_signed(random.i32(-8..=8)),
        6 => inst[0] = if random.bool() { donor[0] } else { random.u32(..OPCODES) },
        7 => inst.push(donor[random.usize(..donor.len())]),
        8 if inst.len() > 1 => _ = inst.remove(operand),
        8 | 9 => _ = instructions.remove(index),
        10 => instructions.swap(index, neighbour),
        _ if random.u8(..4) == 0 => header[GENERATOR] = random.u8(..).into(),
        _ => instructions.insert(index, donor),
    }
    for inst in &mut instructions {
        let opcode = inst[0] & 0xffff;
        inst[0] = (inst.len() as u32) << 16 | opcode;
    }
    [header, instructions.concat()].concat()
}

/// Compiles each entry point alone, with settings taken from the generator's word, and gives how many compiled.
/// Panics if one of the compiler's own checks fails.
pub fn compile_any(words: &[u32]) -> usize {
    let (Ok(entries), Ok(layout)) = (entry_points(words), infer_layout(&[words])) else { return 0 };
    let setting = |bit: u32| words[GENERATOR] >> bit & 1 != 0;
    let mut options = Options::new(GPUS[usize::from(setting(4))]);
    options.validate = true;
    options.partial = !setting(5);
    options.capture_ir = setting(6);
    let compiles = |entry: &&neep_compiler::EntryPoint| {
        let mut source = Source::new(entry.stage, words, &entry.name);
        source.key.unoptimized = setting(2);
        source.key.robust = setting(0);
        let outcome = compile(&[source], &layout, &options);
        outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).is_ok()
    };
    entries.iter().take(2).filter(compiles).count()
}
