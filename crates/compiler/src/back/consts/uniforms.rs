//! Brings the parts of uniform buffers that a shader reads at constant places into the const file.
//!
//! A dense stretch is copied whole with `ldc.k`. Scattered dwords go through registers, with `ldc` and `stc`. What
//! finds no space is loaded by the main code.

use super::survey::{IN_MAIN, UniformLoad};
use super::{Consts, Slot, UniformCopy};
use crate::ir::{Function, Op, Value};
use crate::rules::rule;
use crate::shader::ConstWord;

/// `ldc.k` counts in blocks of 4 vec4, and copies at most 256 vec4.
pub const COPY_ALIGNMENT: u32 = 4;
const COPY_ALIGNMENT_DWORDS: usize = 4 * COPY_ALIGNMENT as usize;
pub const LONGEST_COPY: u32 = 256;
/// The unused vec4 that one `ldc.k` spans rather than start another.
const LONGEST_GAP: u32 = 8;
/// Fewer vec4 than this are cheaper through `ldc` and `stc`.
const FEWEST_COPIED: usize = 4;
/// Fewer products of two consts than this are cheaper through `mov`.
const FEWEST_LOADED: usize = 8;

impl UniformLoad {
    fn vec4(&self) -> u32 {
        self.offset / 16
    }

    /// Whether one `ldc.k` should span this load and the next.
    fn is_near(&self, next: &UniformLoad) -> bool {
        self.set == next.set
            && self.descriptor == next.descriptor
            && next.vec4() - self.vec4() <= LONGEST_GAP
            && self.vec4() / LONGEST_COPY == next.vec4() / LONGEST_COPY
    }
}

/// The copy that covers a stretch of loads. It has no slot yet.
fn covering_copy(stretch: &[UniformLoad]) -> UniformCopy {
    let UniformLoad { set, descriptor, .. } = stretch[0];
    let first = stretch[0].vec4() / COPY_ALIGNMENT * COPY_ALIGNMENT;
    let end = stretch[stretch.len() - 1].vec4() + 1;
    let count = (end - first).next_multiple_of(COPY_ALIGNMENT);
    debug_assert!(count <= LONGEST_COPY);
    UniformCopy { set, descriptor, first, count, slot: 0 }
}

impl Consts {
    /// Decides how each load is served, and gives slots to all that the preamble writes. `budget` is in dwords.
    pub(super) fn place_preamble_results(&mut self, mut loads: Vec<UniformLoad>, needs: &[u8], budget: usize) {
        // They come in a few long runs, which a stable sort merges.
        loads.sort();
        // The first copy may need padding before it.
        let mut free = budget.saturating_sub(self.stored.len() + COPY_ALIGNMENT_DWORDS);
        let mut copied = Vec::new();
        for stretch in loads.chunk_by(UniformLoad::is_near) {
            let copy = covering_copy(stretch);
            let dwords = 4 * copy.count as usize;
            let used_vec4s = stretch.chunk_by(|first, second| first.vec4() == second.vec4()).count();
            if used_vec4s >= FEWEST_COPIED && dwords <= free && rule("consts_copy_uniforms") {
                free -= dwords;
                copied.push((copy, stretch));
                continue;
            }
            for load in stretch {
                if free > 0 && needs[load.value.index()] & IN_MAIN != 0 {
                    free -= 1;
                    self.stored.push(load.value);
                    self.preamble_values.push(load.value);
                }
            }
        }

        debug_assert!(self.words.is_empty(), "stored values start at slot 0");
        for (slot, value) in (0..).zip(&self.stored) {
            self.slots[value.index()] = Slot::Stored(slot);
        }
        self.words.resize(self.stored.len(), ConstWord::Unset);
        for (copy, stretch) in copied {
            self.place_copy(copy, stretch);
        }
        debug_assert!(self.words.len() <= budget);
    }

    /// Gives a copy the next slots that suit it, and gives the first.
    pub(super) fn reserve_copy(&mut self, copy: UniformCopy) -> usize {
        let start = self.words.len().next_multiple_of(COPY_ALIGNMENT_DWORDS);
        self.words.resize(start + 4 * copy.count as usize, ConstWord::Unset);
        self.copied = if self.copies.is_empty() { start } else { self.copied.start }..self.words.len();
        self.copies.push(UniformCopy { slot: start as u16, ..copy });
        start
    }

    fn place_copy(&mut self, copy: UniformCopy, stretch: &[UniformLoad]) {
        let start = self.reserve_copy(copy);
        for load in stretch {
            let dword = load.offset / 4 - 4 * copy.first;
            self.slots[load.value.index()] = Slot::Copied(start as u16 + dword as u16);
        }
    }

    /// An instruction reads one const. Where the preamble multiplies many pairs of them, as in a product of matrices,
    /// it loads one of each pair into a register: the one whose uses lie closer together.
    pub(super) fn load_factors(&mut self, function: &Function) {
        let mut products = Vec::new();
        for &value in &self.preamble_values {
            let inst = &function[value];
            if matches!(inst.op, Op::FMul) && self.are_copied([inst.arg(0), inst.arg(1)]) {
                products.push([inst.arg(0), inst.arg(1)]);
            }
        }
        if products.len() < FEWEST_LOADED {
            return;
        }
        let gaps = shortest_gaps(&products, function.insts.len());
        for [first, second] in products {
            let loaded = if gaps[first.index()] <= gaps[second.index()] { first } else { second };
            // An earlier product may have loaded one of the two already.
            if self.are_copied([first, second])
                && let Slot::Copied(slot) = self.slots[loaded.index()]
            {
                self.slots[loaded.index()] = Slot::CopiedAndLoaded(slot);
            }
        }
    }

    fn are_copied(&self, factors: [Value; 2]) -> bool {
        factors.iter().all(|factor| matches!(self.slots[factor.index()], Slot::Copied(_)))
    }
}

/// For each value, the least distance between two products that have it as a factor.
fn shortest_gaps(products: &[[Value; 2]], values: usize) -> Vec<u32> {
    let mut latest_uses = vec![None; values];
    let mut gaps = vec![u32::MAX; values];
    for (index, factors) in (0u32..).zip(products) {
        for factor in factors.map(Value::index) {
            if let Some(previous) = latest_uses[factor] {
                gaps[factor] = gaps[factor].min(index - previous);
            }
            latest_uses[factor] = Some(index);
        }
    }
    gaps
}
