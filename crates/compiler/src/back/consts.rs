//! The const file: what the driver puts there, and what the preamble loads or computes into it.

use crate::analysis::Liveness;
use crate::ir::{Function, Op, Output, Scope, Space, Terminator, Value, Width};
use crate::shader::ConstWord;
use rustc_hash::FxHashMap;

const PUSH_DWORDS: u32 = 64;
/// Dwords that the preamble leaves for parameters and literals.
const RESERVED: usize = 48;
/// `ldc.k` counts in blocks of 4 vec4, and copies at most 256 vec4.
const COPY_ALIGNMENT: u32 = 4;
const LONGEST_COPY: u32 = 256;
/// The unused vec4 that one `ldc.k` spans rather than start another.
const LONGEST_GAP: u32 = 8;
/// Fewer vec4 than this are cheaper through `ldc` and `stc`.
const FEWEST_COPIED: usize = 5;
/// Fewer products of two consts than this are cheaper through `mov`.
const FEWEST_LOADED: usize = 8;

/// Part of a uniform buffer that `ldc.k` copies. All but `slot` count vec4.
#[derive(Clone, Copy)]
pub struct UniformCopy {
    pub set: u8,
    pub descriptor: u32,
    pub first: u32,
    pub count: u32,
    pub slot: u16,
}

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
}

/// A dword of a uniform buffer: the set, the descriptor and the byte offset.
type UniformPlace = (u8, u32, u32);

pub struct Consts {
    pub words: Vec<ConstWord>,
    limit: usize,
    literals: FxHashMap<u32, u16>,
    /// For each value.
    pub slots: Vec<Slot>,
    /// What the preamble stores, from slot 0 on.
    pub stored: Vec<Value>,
    /// The values that the preamble may need, in order.
    pub early: Vec<Value>,
    pub copies: Vec<UniformCopy>,
    pub push_base: u16,
    pub table_bases: Vec<u16>,
}

const WANTED: u8 = 1;
const EARLY: u8 = 2;

impl Consts {
    /// `limit` is in vec4.
    pub fn plan(
        function: &Function,
        liveness: &Liveness,
        outputs: &[(Output, Value)],
        limit: u32,
        has_preamble: bool,
    ) -> Self {
        let mut this = Self {
            words: Vec::new(),
            limit: 4 * limit as usize,
            literals: FxHashMap::default(),
            slots: vec![Slot::None; function.insts.len()],
            stored: Vec::new(),
            early: Vec::new(),
            copies: Vec::new(),
            push_base: 0,
            table_bases: Vec::new(),
        };
        let tables: usize = function.tables.iter().map(Vec::len).sum();
        let budget = this.limit.saturating_sub(tables + PUSH_DWORDS as usize + RESERVED);
        let mut room = if has_preamble { budget / 2 } else { 0 };
        let mut marks = vec![0u8; function.insts.len()];
        let conditions = function.blocks.iter().filter_map(|data| Terminator::condition(data.terminator));
        conditions.chain(outputs.iter().map(|&(_, value)| value)).for_each(|value| marks[value.index()] = WANTED);
        let phi_args = function.block_ids().flat_map(|block| function.phis(block)).filter(|&phi| liveness.is_live(phi));
        phi_args.flat_map(|phi| function.args(phi)).for_each(|arg| marks[arg.index()] = WANTED);

        let (mut uniforms, mut given, mut indexes_push) = (Vec::new(), Vec::new(), false);
        for value in function.values().rev().filter(|&value| liveness.is_live(value)) {
            let inst = &function[value];
            let mut passed = if inst.scope == Scope::Fiber { WANTED } else { marks[value.index()] };
            match inst.op {
                Op::Const | Op::Undefined => {}
                Op::Parameter(parameter) => given.push((value, ConstWord::Parameter(parameter))),
                Op::Load(memory) if memory.space == Space::Push && inst.arg(0) == Value::ZERO => {
                    given.push((value, ConstWord::PushConstant((inst.imm / 4 % PUSH_DWORDS) as u16)));
                }
                _ if inst.scope == Scope::Fiber => {}
                Op::Load(memory) if memory.space == Space::Uniform && inst.arg(1) == Value::ZERO && has_preamble => {
                    uniforms.push(((memory.set, function[inst.arg(0)].imm, inst.imm), value));
                }
                // These become modifiers of their users.
                Op::FNeg | Op::FAbs if inst.width == Width::Full => {}
                _ if passed & WANTED != 0 && room > 0 => {
                    (room, passed) = (room - 1, EARLY);
                    this.stored.push(value);
                }
                _ => {}
            }
            indexes_push |=
                matches!(inst.op, Op::Load(memory) if memory.space == Space::Push && inst.arg(0) != Value::ZERO);
            if passed & EARLY != 0 && !inst.op.is_floating() {
                this.early.push(value);
            }
            function.args(value).iter().for_each(|arg| marks[arg.index()] |= passed);
        }
        this.stored.reverse();
        this.place_uniforms(uniforms, &marks, budget);
        this.early.sort_unstable();
        this.early.dedup();
        this.choose_loaded(function);
        this.place_given(function, given, indexes_push);
        this
    }

    fn place_uniforms(&mut self, mut uniforms: Vec<(UniformPlace, Value)>, marks: &[u8], budget: usize) {
        uniforms.sort_unstable();
        let vector = |&((.., offset), _): &(UniformPlace, Value)| offset / 16;
        let mut room = budget.saturating_sub(self.stored.len() + 4 * COPY_ALIGNMENT as usize);
        let mut copied = Vec::new();
        let is_near = |a: &(UniformPlace, Value), b: &(UniformPlace, Value)| {
            (a.0.0, a.0.1) == (b.0.0, b.0.1)
                && vector(b) - vector(a) <= LONGEST_GAP
                && vector(a) / LONGEST_COPY == vector(b) / LONGEST_COPY
        };
        for run in uniforms.chunk_by(is_near) {
            let ((set, descriptor, _), _) = run[0];
            let first = vector(&run[0]) / COPY_ALIGNMENT * COPY_ALIGNMENT;
            let count = (vector(&run[run.len() - 1]) + 1 - first).next_multiple_of(COPY_ALIGNMENT);
            if run.chunk_by(|a, b| vector(a) == vector(b)).count() >= FEWEST_COPIED && 4 * count as usize <= room {
                room -= 4 * count as usize;
                copied.push((UniformCopy { set, descriptor, first, count, slot: 0 }, run));
                continue;
            }
            for &(_, value) in run.iter().filter(|(_, value)| marks[value.index()] & WANTED != 0).take(room) {
                room -= 1;
                self.stored.push(value);
                self.early.push(value);
            }
        }
        (0..).zip(&self.stored).for_each(|(slot, value)| self.slots[value.index()] = Slot::Stored(slot));
        self.words.resize(self.stored.len(), ConstWord::Unset);
        for (copy, run) in copied {
            let slot = self.words.len().next_multiple_of(4 * COPY_ALIGNMENT as usize);
            self.words.resize(slot + 4 * copy.count as usize, ConstWord::Unset);
            for &((.., offset), value) in run {
                self.slots[value.index()] = Slot::Copied((slot as u32 + offset / 4 - 4 * copy.first) as u16);
            }
            self.copies.push(UniformCopy { slot: slot as u16, ..copy });
        }
    }

    /// An instruction reads one const. Where the preamble multiplies two, it loads the one whose uses lie closer together.
    fn choose_loaded(&mut self, function: &Function) {
        let is_copied = |slots: &[Slot], value: Value| matches!(slots[value.index()], Slot::Copied(_));
        let factors = |value: Value| [0, 1].map(|side| function[value].arg(side));
        let is_pair = |&value: &Value| {
            function[value].op == Op::FMul && factors(value).iter().all(|&it| is_copied(&self.slots, it))
        };
        let products: Vec<Value> = self.early.iter().copied().filter(is_pair).collect();
        if products.len() < FEWEST_LOADED {
            return;
        }
        let (mut latest, mut gaps) = (vec![0; function.insts.len()], vec![u32::MAX; function.insts.len()]);
        for (place, &product) in (1..).zip(&products) {
            for factor in factors(product).map(Value::index) {
                let before = std::mem::replace(&mut latest[factor], place);
                gaps[factor] = gaps[factor].min(if before == 0 { u32::MAX } else { place - before });
            }
        }
        for [first, second] in products.into_iter().map(factors) {
            let loaded = if gaps[first.index()] <= gaps[second.index()] { first } else { second };
            if let (Slot::Copied(slot), true) =
                (self.slots[loaded.index()], is_copied(&self.slots, first) && is_copied(&self.slots, second))
            {
                self.slots[loaded.index()] = Slot::CopiedAndLoaded(slot);
            }
        }
    }

    fn place_given(&mut self, function: &Function, given: Vec<(Value, ConstWord)>, indexes_push: bool) {
        let start = self.words.len();
        self.push_base = start as u16;
        if indexes_push {
            self.words.extend((0..PUSH_DWORDS as u16).map(ConstWord::PushConstant));
        }
        for (value, word) in given.into_iter().rev() {
            let known = self.words[start..].iter().position(|&other| other == word);
            self.slots[value.index()] = Slot::Given(known.map_or(self.words.len(), |offset| start + offset) as u16);
            self.words.extend(known.is_none().then_some(word));
        }
        for entries in &function.tables {
            self.table_bases.push(self.words.len() as u16);
            self.words.extend(entries.iter().copied().map(ConstWord::Literal));
        }
    }

    /// A slot that holds these bits, if there is room.
    pub fn literal(&mut self, bits: u32) -> Option<u16> {
        if let Some(&slot) = self.literals.get(&bits) {
            return Some(slot);
        }
        let slot = (self.words.len() < self.limit).then_some(self.words.len() as u16)?;
        self.words.push(ConstWord::Literal(bits));
        self.literals.insert(bits, slot);
        Some(slot)
    }

    /// In vec4.
    pub fn length(&self) -> u32 {
        self.words.len().div_ceil(16) as u32 * 4
    }
}
