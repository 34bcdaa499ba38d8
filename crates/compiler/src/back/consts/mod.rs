//! The const file: what the driver puts there, and what the preamble loads or computes into it.
//!
//! From slot 0 on it holds the values that the preamble stores, the parts of uniform buffers that it copies, push
//! constants and driver parameters, constant tables, and last the literals that selection asks for. A slot is a dword.

mod indexed;
mod survey;
mod uniforms;

pub use indexed::{Element, IndexedLoad, factorize};

use crate::analysis::Liveness;
use crate::ir::{Function, Output, Program, Value};
use crate::shader::{ConstWord, Parameter};
use rustc_hash::FxHashMap;
use std::ops::Range;
use survey::Survey;

const PUSH_DWORDS: u32 = 64;
/// Dwords that the preamble leaves for parameters and literals.
const RESERVED: usize = 48;
/// A stage's const length is a multiple of this many vec4.
const LENGTH_STEP: u32 = 4;

/// The vec4 that the command processor fills for an indirect draw. It cannot be the first.
const DRAW_PARAMETERS: [ConstWord; 4] = [
    ConstWord::Parameter(Parameter::DrawId),
    ConstWord::Parameter(Parameter::BaseVertex),
    ConstWord::Parameter(Parameter::BaseInstance),
    ConstWord::Unset,
];

/// Part of a uniform buffer that `ldc.k` copies. `first` and `count` are in vec4.
#[derive(Clone, Copy)]
pub struct UniformCopy {
    pub set: u8,
    pub descriptor: u32,
    pub first: u32,
    pub count: u32,
    pub slot: u16,
}

/// Where in the const file a value is, and how it gets there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slot {
    None,
    /// The driver fills it.
    Given(u16),
    /// The preamble copies it from a uniform buffer before all else.
    Copied(u16),
    /// It is copied, but the preamble itself needs it in a register, where one `ldc` brings four.
    CopiedAndLoaded(u16),
    /// The preamble stores it, so only the main code can read it.
    Stored(u16),
    /// It is read from the copy of an array, as the entry of `Consts::indexed` with this number says.
    Indexed(u16),
}

pub struct Consts {
    pub words: Vec<ConstWord>,
    /// In dwords.
    limit: usize,
    literals: FxHashMap<u32, u16>,
    /// For each value.
    pub slots: Vec<Slot>,
    /// What the preamble stores, from slot 0 on.
    pub stored: Vec<Value>,
    /// The values that the preamble may need, in order.
    pub preamble_values: Vec<Value>,
    pub copies: Vec<UniformCopy>,
    /// The slots that those fill.
    pub copied: Range<usize>,
    /// In program order.
    pub indexed: Vec<IndexedLoad>,
    /// Where the push constants start, if the shader indexes them.
    pub push_base: u16,
    pub table_bases: Vec<u16>,
}

/// The dwords that uniforms and literals are likely to take. The copies of uniforms have gaps.
fn other_dwords(function: &Function, liveness: &Liveness, survey: &Survey) -> usize {
    let literals = function.values().filter(|&value| liveness.is_live(value) && function.constant(value).is_some());
    2 * survey.uniforms.len() + literals.count()
}

impl Consts {
    /// `limit` is in vec4.
    pub fn plan(
        program: &Program,
        liveness: &Liveness,
        outputs: &[(Output, Value)],
        limit: u32,
        has_preamble: bool,
    ) -> Self {
        let function = &program.function;
        let limit = 4 * limit as usize;
        let tables: usize = function.tables.iter().map(Vec::len).sum();
        let preamble_budget = limit.saturating_sub(tables + PUSH_DWORDS as usize + RESERVED);
        let survey_for =
            |most_computed: usize| Survey::new(function, liveness, outputs, has_preamble.then_some(most_computed));
        // Computed values are sure of half of it. They get more only if uniform buffers and literals leave that.
        let mut survey = survey_for(preamble_budget / 2);
        if survey.stored.len() == preamble_budget / 2 && survey.indexed.is_empty() {
            let left = preamble_budget.saturating_sub(other_dwords(function, liveness, &survey));
            if left > survey.stored.len() {
                survey = survey_for(left);
            }
        }
        let mut this = Self {
            words: Vec::with_capacity(RESERVED),
            limit,
            literals: FxHashMap::default(),
            slots: vec![Slot::None; function.insts.len()],
            stored: survey.stored,
            preamble_values: survey.preamble_values,
            copies: Vec::new(),
            copied: 0..0,
            indexed: Vec::new(),
            push_base: 0,
            table_bases: Vec::new(),
        };
        this.place_preamble_results(survey.uniforms, &survey.needs, preamble_budget);
        this.place_indexed(function, &program.indexed_uniforms, &survey.indexed, preamble_budget);
        this.preamble_values.sort();
        this.preamble_values.dedup();
        this.load_factors(function);
        this.place_given(&survey.given, survey.indexes_push);
        this.place_tables(function);
        this
    }

    /// `given` lists the last value first.
    fn place_given(&mut self, given: &[(Value, ConstWord)], indexes_push: bool) {
        let start = self.words.len();
        if given.iter().any(|(_, word)| DRAW_PARAMETERS[..3].contains(word)) {
            self.words.resize(start.next_multiple_of(4).max(4), ConstWord::Unset);
            self.words.extend(DRAW_PARAMETERS);
        }
        self.push_base = self.words.len() as u16;
        if indexes_push {
            self.words.extend((0..PUSH_DWORDS as u16).map(ConstWord::PushConstant));
        }
        for &(value, word) in given.iter().rev() {
            let slot = match self.words[start..].iter().position(|&other| other == word) {
                Some(offset) => (start + offset) as u16,
                None => self.push(word),
            };
            self.slots[value.index()] = Slot::Given(slot);
        }
    }

    fn place_tables(&mut self, function: &Function) {
        for entries in &function.tables {
            self.table_bases.push(self.words.len() as u16);
            self.words.extend(entries.iter().copied().map(ConstWord::Literal));
        }
    }

    fn push(&mut self, word: ConstWord) -> u16 {
        let slot = self.words.len() as u16;
        self.words.push(word);
        slot
    }

    /// A slot that holds these bits, unless the file is full.
    pub fn literal(&mut self, bits: u32) -> Option<u16> {
        if let Some(&slot) = self.literals.get(&bits) {
            return Some(slot);
        }
        if self.words.len() >= self.limit {
            return None;
        }
        let slot = self.push(ConstWord::Literal(bits));
        self.literals.insert(bits, slot);
        Some(slot)
    }

    /// In vec4.
    pub fn length(&self) -> u32 {
        (self.words.len().div_ceil(4) as u32).next_multiple_of(LENGTH_STEP)
    }
}
