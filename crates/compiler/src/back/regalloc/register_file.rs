//! The register file over time, as a matrix of bits: a row for each register, and a column for each position.
//!
//! It stands in for an interference graph. One `and` tests 64 positions of a live range against all that a register
//! already holds.

use crate::back::mir::Class;
use std::ops::Range;

/// Only the lower part of the file has half names.
pub const HALF_REGISTERS: i32 = neep_isa::operand::FIRST_SHARED as i32;
/// The positions in one word of a row.
pub const WORD: u32 = u64::BITS;

/// What happens to one register over the positions of a word, a bit for each.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub live: u64,
    pub written: u64,
    /// A write here would need a sync flag.
    pub shadowed: u64,
}

impl Usage {
    /// Whether two values can share a register, and need no flag for it.
    fn is_clear_of(&self, other: &Usage) -> bool {
        (self.live & other.live) | self.writes_in_shadow(other) == 0
    }

    /// The positions at which one of two values is written in the other's shadow.
    fn writes_in_shadow(&self, other: &Usage) -> u64 {
        (self.shadowed & other.written) | (self.written & other.shadowed)
    }

    fn add(&mut self, other: &Usage) {
        self.live |= other.live;
        self.written |= other.written;
        self.shadowed |= other.shadowed;
    }
}

/// One word of the live range of a bundle's member.
#[derive(Clone, Copy)]
pub struct RangeWord {
    /// The member's offset in the bundle.
    pub offset: i32,
    pub word: u32,
    pub usage: Usage,
}

/// How well a bundle fits at a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Interferes,
    /// One of two values would be written in the other's shadow.
    NeedsSync,
    Free,
}

/// The words that a range touches, each with its bits.
pub fn words(range: Range<u32>) -> impl Iterator<Item = (u32, u64)> {
    let touched = if range.is_empty() { 0..0 } else { range.start / WORD..range.end.div_ceil(WORD) };
    touched.map(move |word| (word, bits_within(word, range.clone())))
}

/// The bits that a range has in a word that it touches.
pub fn bits_within(word: u32, range: Range<u32>) -> u64 {
    let before_start = range.start.saturating_sub(WORD * word);
    let after_end = (WORD * (word + 1)).saturating_sub(range.end);
    (u64::MAX << before_start) & (u64::MAX >> after_end)
}

/// Adds `usage` to the first register of `N` rows that is clear of it.
fn occupy_first<const N: usize>(rows: &mut [Usage], usage: &Usage) -> Option<usize> {
    let (registers, _) = rows.as_chunks_mut::<N>();
    let number = registers.iter().position(|register| register.iter().all(|row| row.is_clear_of(usage)))?;
    registers[number].iter_mut().for_each(|row| row.add(usage));
    Some(number)
}

pub struct RegisterFile {
    /// By word and then by row, so that a search through the registers reads memory in order.
    usages: Vec<Usage>,
    rows: usize,
    /// A row is a half register if the shader has any, and otherwise a full one.
    rows_per_full: i32,
}

impl RegisterFile {
    /// `registers` is in vec4.
    pub fn new(registers: u32, positions: u32, has_halves: bool) -> Self {
        let rows_per_full = if has_halves { 2 } else { 1 };
        let rows = 4 * registers as usize * rows_per_full as usize;
        let usages = vec![Usage::default(); rows * positions.div_ceil(WORD) as usize];
        Self { usages, rows, rows_per_full }
    }

    /// The rows that one register of a class takes.
    pub fn rows_of(&self, class: Class) -> usize {
        debug_assert!(class.is_per_fiber());
        if class == Class::Full { self.rows_per_full as usize } else { 1 }
    }

    /// Where `part` lies if its bundle's offset 0 is the register `base`, and a register has `rows` rows.
    fn index(&self, part: &RangeWord, base: i32, rows: usize) -> usize {
        debug_assert!(base + part.offset >= 0, "a member lies below r0.x");
        part.word as usize * self.rows + (base + part.offset) as usize * rows
    }

    /// The first of `bases` at which `part` meets nothing in its first row. Most places fail there.
    pub fn first_candidate(&self, part: &RangeWord, bases: Range<i32>, rows: usize) -> Option<i32> {
        bases.into_iter().find(|&base| self.usages[self.index(part, base, rows)].live & part.usage.live == 0)
    }

    pub fn fit(&self, parts: &[RangeWord], base: i32, rows: usize) -> Fit {
        let mut in_shadow = 0;
        for part in parts {
            let first = self.index(part, base, rows);
            let mut held = self.usages[first];
            if rows > 1 {
                held.add(&self.usages[first + 1]);
            }
            if held.live & part.usage.live != 0 {
                return Fit::Interferes;
            }
            in_shadow |= held.writes_in_shadow(&part.usage);
        }
        if in_shadow == 0 { Fit::Free } else { Fit::NeedsSync }
    }

    /// The positions, up to a word or two, for which a bundle's register stays free after its last range has ended.
    pub fn gap_after(&self, parts: &[RangeWord], base: i32, rows: usize) -> u32 {
        let Some(last) = parts.iter().rfind(|part| part.usage.live != 0) else { return 0 };
        let index = self.index(last, base, rows);
        let live_at =
            |index: usize| self.usages.get(index).map_or(0, |low| low.live | self.usages[index + rows - 1].live);
        let end = WORD - last.usage.live.leading_zeros();
        let later = (u128::from(live_at(index + self.rows)) << WORD | u128::from(live_at(index))) >> end;
        later.trailing_zeros()
    }

    pub fn occupy(&mut self, parts: &[RangeWord], base: i32, rows: usize) {
        debug_assert!(self.fit(parts, base, rows) != Fit::Interferes);
        for part in parts {
            let first = self.index(part, base, rows);
            self.usages[first].add(&part.usage);
            if rows > 1 {
                self.usages[first + 1].add(&part.usage);
            }
        }
    }

    /// Gives a full scalar that has only this word the lowest register below `end` that suits it without a flag.
    #[inline]
    pub fn occupy_lowest(&mut self, only: &RangeWord, end: usize) -> Option<usize> {
        let rows = &mut self.usages[only.word as usize * self.rows..];
        match self.rows_per_full {
            1 => occupy_first::<1>(&mut rows[..end], &only.usage),
            _ => occupy_first::<2>(&mut rows[..2 * end], &only.usage),
        }
    }

    /// The first position of a range at which a register is taken, or else the range's end.
    pub fn free_until(&self, number: u8, class: Class, range: Range<u32>) -> u32 {
        let rows = self.rows_of(class);
        for (word, bits) in words(range.clone()) {
            let first = word as usize * self.rows + usize::from(number) * rows;
            let taken = (self.usages[first].live | self.usages[first + rows - 1].live) & bits;
            if taken != 0 {
                return word * WORD + taken.trailing_zeros();
            }
        }
        range.end
    }

    pub fn occupy_range(&mut self, number: u8, class: Class, range: Range<u32>) {
        for (word, live) in words(range) {
            let part = RangeWord { offset: 0, word, usage: Usage { live, ..Usage::default() } };
            self.occupy(&[part], number.into(), self.rows_of(class));
        }
    }

    /// Whether nothing is live in a register after a position.
    pub fn is_free(&self, number: u8, class: Class, position: u32) -> bool {
        self.free_until(number, class, position..position + 1) > position
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_cut_at_the_ends_of_words() {
        assert_eq!(words(62..129).collect::<Vec<_>>(), [(0, 0b11 << 62), (1, u64::MAX), (2, 1)]);
        assert_eq!(words(5..5).count(), 0);
    }

    #[test]
    fn a_half_register_blocks_the_full_one_that_it_overlays() {
        let mut file = RegisterFile::new(1, 8, true);
        let part = RangeWord { offset: 0, word: 0, usage: Usage { live: 0b10, ..Usage::default() } };
        file.occupy(&[part], 3, file.rows_of(Class::Half));
        assert!(!file.is_free(1, Class::Full, 1));
        assert!(file.is_free(1, Class::Full, 2) && file.is_free(0, Class::Full, 1) && file.is_free(2, Class::Half, 1));
    }
}
