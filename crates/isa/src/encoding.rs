//! Instructions to words and back.

use std::sync::LazyLock;

use crate::instruction::{Flags, Instruction};
use crate::layout::{CATEGORY_BIT, Wire, describe, describe_three_sources, describe_two_sources};
use crate::opcode::Opcode;
use crate::operand::{Marks, Operand};
use neep_hw::Generation;

/// An instruction has an operand, a flag or a number for which its encoding has no room.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no encoding for `{0}`{hint}", hint = if .0.has(Flags::SS) && matches!(.0.opcode.category(), 5 | 6) { " (H13)" } else { "" })]
pub struct EncodeError(pub Box<Instruction>);

/// A word is no instruction that Neep knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:016x} is not an {generation} instruction that Neep knows", generation = .1.name())]
pub struct DecodeError(pub u64, pub Generation);

/// The hardware fetches instructions in lines of this many, and up to `FETCHED_AHEAD` beyond the last that it runs.
pub const LINE: usize = 16;
const FETCHED_AHEAD: usize = 4;

const fn ones(width: u32) -> u64 {
    (1 << width) - 1
}

#[derive(Default)]
struct Encoder {
    word: u64,
    /// The bits that are the same in every instruction of the opcode.
    fixed: u64,
    rejected: bool,
}

impl Wire for Encoder {
    #[inline]
    fn field(&mut self, low: u32, width: u32, value: u32) -> u32 {
        let fitted = u64::from(value) & ones(width);
        self.word |= fitted << low;
        fitted as u32
    }

    #[inline]
    fn fixed(&mut self, low: u32, width: u32, value: u32) {
        self.word |= u64::from(value) << low;
        self.fixed |= ones(width) << low;
    }

    fn reject(&mut self) {
        self.rejected = true;
    }
}

struct Decoder {
    word: u64,
    /// The set bits that no field has explained yet.
    unread: u64,
    rejected: bool,
}

impl Wire for Decoder {
    #[inline]
    fn field(&mut self, low: u32, width: u32, _: u32) -> u32 {
        self.unread &= !(ones(width) << low);
        (self.word >> low & ones(width)) as u32
    }

    #[inline]
    fn fixed(&mut self, low: u32, width: u32, value: u32) {
        self.rejected |= self.field(low, width, 0) != value;
    }

    fn reject(&mut self) {
        self.rejected = true;
    }
}

/// The bits by which an opcode is known.
struct Pattern {
    mask: u64,
    bits: u64,
    opcode: Opcode,
}

/// The patterns of each category, found by encoding a blank instruction of each opcode. They hold in every generation.
static PATTERNS: LazyLock<[Vec<Pattern>; 8]> = LazyLock::new(|| {
    let mut by_category = [const { Vec::new() }; 8];
    for &opcode in Opcode::ALL {
        let mut wire = Encoder::default();
        describe(&mut wire, &Instruction::new(opcode), Generation::A7xx);
        let pattern = Pattern { mask: wire.fixed, bits: wire.word & wire.fixed, opcode };
        by_category[usize::from(opcode.category())].push(pattern);
    }
    by_category
});

impl Instruction {
    /// The instruction's word. Nothing that affects its meaning is dropped to make it fit.
    pub fn encode(&self, generation: Generation) -> Result<u64, EncodeError> {
        let exact = match self.opcode.category() {
            2 | 4 => self.exact_word(|wire| describe_two_sources(wire, self, generation)),
            3 => self.exact_word(|wire| describe_three_sources(wire, self, generation)),
            _ => None,
        };
        exact.map_or_else(|| self.encode_any(generation), Ok)
    }

    /// The word, if every field comes back from it as it is.
    #[inline(always)]
    fn exact_word(&self, describe: impl FnOnce(&mut Encoder) -> Instruction) -> Option<u64> {
        let mut wire = Encoder::default();
        let fitted = describe(&mut wire);
        (!wire.rejected && fitted == *self).then_some(wire.word)
    }

    #[inline(never)]
    fn encode_any(&self, generation: Generation) -> Result<u64, EncodeError> {
        let mut wire = Encoder::default();
        let fitted = describe(&mut wire, self, generation);
        // The first comparison only saves time.
        if !wire.rejected && (fitted == *self || fitted.essence() == self.essence()) {
            Ok(wire.word)
        } else {
            Err(EncodeError(Box::new(*self)))
        }
    }

    pub fn decode(word: u64, generation: Generation) -> Result<Instruction, DecodeError> {
        let category = (word >> CATEGORY_BIT) as usize;
        // Several opcodes may match. The word is the first whose fields explain every set bit.
        for pattern in PATTERNS[category].iter().filter(|pattern| word & pattern.mask == pattern.bits) {
            let mut wire = Decoder { word, unread: word, rejected: false };
            let instruction = describe(&mut wire, &Instruction::new(pattern.opcode), generation);
            if !wire.rejected && wire.unread == 0 {
                return Ok(instruction);
            }
        }
        Err(DecodeError(word, generation))
    }

    /// The instruction without the marks that say nothing: the width of what has none, `(r)` without a repeat.
    fn essence(&self) -> Instruction {
        let plain = |operand: Operand| {
            let has_width = !(operand.is_immediate() || operand.is_address() || operand.is_predicate());
            let advances = operand.has(Marks::ADVANCES) && self.repeat > 0;
            operand.with_half(operand.half && has_width).with(Marks::ADVANCES, advances)
        };
        Instruction { dst: plain(self.dst), src: self.src.map(plain), ..*self }
    }
}

/// The number of words of a program of `instructions` instructions, with the nops that the hardware may fetch.
pub fn padded_length(instructions: usize) -> usize {
    (instructions + FETCHED_AHEAD).max(instructions.next_multiple_of(LINE))
}

/// A program's words, with the nops that must follow it.
pub fn encode_program(program: &[Instruction], generation: Generation) -> Result<Vec<u64>, EncodeError> {
    let length = padded_length(program.len());
    let mut words = Vec::with_capacity(length);
    for instruction in program {
        words.push(instruction.encode(generation)?);
    }
    words.resize(length, 0);
    Ok(words)
}

/// A program's instructions, without the nops that follow it.
pub fn decode_program(words: &[u64], generation: Generation) -> Result<Vec<Instruction>, DecodeError> {
    let length = words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1);
    let mut program = Vec::with_capacity(length);
    for &word in &words[..length] {
        program.push(Instruction::decode(word, generation)?);
    }
    Ok(program)
}
